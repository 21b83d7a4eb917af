//! Arrays whose elements may be on the host, on devices, or both.
//!
//! A [`Store`](store::Store) knows where each element of one array is up to date. [`Buffer`] and [`Local`] own a
//! store and its host memory; a guard lends one to borrowed memory for a call; [`Slice`] is a view of any.

mod array;
mod buffer;
mod bulk;
mod index;
mod local;
mod ranges;
mod residency;
mod scan;
mod slice;
mod store;
mod table;
mod traits;

pub use array::{Array, ArrayMut, Lent, LentMut};
pub use buffer::Buffer;
pub use local::Local;
pub use slice::Slice;
pub(crate) use store::{Handle, Part, Standing};
pub(crate) use table::Owner;

/// How the host is about to use some elements.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}
