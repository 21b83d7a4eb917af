//! A site's instances and captures, and a kernel's launch on one device. `dispatch` puts these steps in order.

pub(crate) mod advice;
mod arg;
pub(crate) mod auto;
mod borrowed;
pub(crate) mod choose;
mod held;
mod history;
pub(crate) mod inspect;
pub(crate) mod keep;
pub(crate) mod layout;
pub(crate) mod lend;
pub(crate) mod offload;
pub(crate) mod on_cpu;
pub(crate) mod short;
pub(crate) mod site;
pub(crate) mod values;
pub(crate) mod verify;

pub(crate) use arg::{Arg, Home};
pub(crate) use held::Held;
pub(crate) use offload::{Params, Request};
pub(crate) use site::{Instance, Linked};
