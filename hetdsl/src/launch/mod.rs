//! A kernel's instances and captures, and its launch on one device. `dispatch` puts these steps in order.

pub(crate) mod advice;
mod arg;
pub(crate) mod auto;
mod borrowed;
mod capture;
mod history;
pub(crate) mod inspect;
mod keep;
mod layout;
pub(crate) mod offload;
mod params;
mod site;
pub(crate) mod verify;

pub use arg::Arg;
pub(crate) use arg::Home;
pub use capture::{Capture, CaptureMut, Viewed, ViewedMut, read, reduced, written};
pub use keep::Keep;
pub(crate) use offload::Request;
pub(crate) use params::Params;
pub use site::Site;
pub(crate) use site::{Instance, Linked};
