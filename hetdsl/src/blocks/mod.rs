//! A launch cut into blocks of its outermost loop, each of which needs memory only for the elements that it uses.
//!
//! That is how one device runs a loop whose arrays exceed an allocation, or the device, and how `split` gives each
//! device its share. A [`Loop`] says what each [`Block`] uses, a [`Room`] is a block's memory on a device, and a
//! [`Series`] runs blocks in turn.

mod block;
mod contest;
mod parts;
mod room;
mod series;
mod whole;
mod windowed;

pub(crate) use block::{Block, clamp};
pub(crate) use contest::{Contest, Merge, PrivateCopy};
pub(crate) use room::{Room, RoomSize};
pub(crate) use series::{Progress, Series};
pub(crate) use whole::{Loop, LoopArray};
pub(crate) use windowed::Windowed;
