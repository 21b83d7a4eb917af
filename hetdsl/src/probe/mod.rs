//! How generated code asks rustc for the types, constants and callees that the macro cannot see.
//!
//! The macro writes an unreachable copy of a body in which each expression of interest passes through a [`Slot`]. Type
//! inference fixes every slot's type, a question on the slot gives an [`Answer`], and a [`Describer`] collects those.
//!
//! A question compiles for any type. It is a method that each *tier* of the slot has for some types: rustc takes the
//! first tier whose bounds hold, and each dereferences to the next. Where bounds show nothing, as for a bare type
//! parameter, the last tier looks the type up in the [`Registry`] at run time.

mod answer;
mod builtin;
mod callee;
mod constant;
mod describer;
mod enums;
mod guard;
pub(crate) mod leaves;
mod registry;
mod routine;
mod slot;
mod types;

pub use answer::*;
pub use builtin::{Builtin, family};
pub use callee::*;
pub use describer::*;
pub(crate) use enums::bytes_of;
pub use enums::{Samples, Variant, enumeration};
pub use guard::{Number, Unopposed};
pub use registry::*;
pub use routine::*;
pub use slot::*;
pub(crate) use types::for_tuples;
pub use types::*;

/// The macros that kernels know, for generated code to confirm that a name means one of them.
pub mod macros {
    pub use std::{assert, assert_eq, assert_ne, cfg, debug_assert, debug_assert_eq, debug_assert_ne};
    pub use std::{matches, panic, todo, unimplemented, unreachable};
}
