//! Arrays whose elements may be on the host, on devices, or both.
//!
//! A [`Store`](store::Store) knows where each element of one array is up to date. [`Buffer`] and [`Local`] own a
//! store and its host memory; a guard lends one to borrowed memory for a call; [`Slice`] is a view of any.

mod array;
mod buffer;
pub(crate) mod bulk;
mod copy;
mod fresh;
mod index;
mod index_set;
mod local;
mod read_ahead;
mod replica;
mod reservation;
mod residency;
mod sets;
mod slice;
mod store;
mod table;
mod traits;

pub use array::{Array, ArrayMut, Lent, LentMut};
pub use buffer::Buffer;
pub use fresh::Fresh;
pub(crate) use index_set::IndexSet;
pub use local::Local;
pub(crate) use read_ahead::ReadAhead;
pub(crate) use replica::Segment;
pub(crate) use reservation::HAS_OTHER_RANKS;
pub(crate) use residency::{Holder, Residency, Upload, Writer};
pub use slice::Slice;
pub(crate) use store::{Distribution, IS_IN_SPLIT_BLOCK, Section, StoreState, TransferCost};
pub(crate) use table::StoreOwner;

/// How the host is about to use some elements.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}
