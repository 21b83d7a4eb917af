//! What can be known of a [`low::Kernel`](crate::low::Kernel) without changing it. The transformations and both
//! back ends ask here.

pub mod affine;
pub mod effects;
pub mod prove;
pub mod range;
