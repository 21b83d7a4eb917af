//! What rustc knows and the macro does not: the types, constants and callees of a body, and what its captures are.

use super::ty::Ty;
use crate::ir::{Body, CaptureId};
use crate::low::Source;
use std::sync::Arc;

/// A body with rustc's answers for one instantiation of it.
#[derive(Clone, Debug, Default)]
pub struct Instance {
    pub body: Body,
    pub file: &'static str,
    /// Whether `debug_assertions` is on in the crate that holds the body.
    pub overflow_checks: bool,
    /// One for each of the body's holes.
    pub holes: Vec<Filling>,
    /// Present if a name does not mean what the macro assumed. It completes "a kernel cannot".
    pub objection: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Filling {
    Type(Ty),
    /// A constant, as its leaves.
    Value(Ty, Vec<u64>),
    /// A callee, or what works out a constant.
    Routine(Arc<Instance>),
    /// A routine that is named as a value.
    Function(Arc<Instance>),
    /// A callee that is the language's own, or a type that the linker need not know.
    Builtin,
    /// The same, of what the operand dereferences to. These are its `deref` and its `deref_mut`.
    Dereferenced(Box<[Filling; 2]>),
    /// A constant of this type, or a callee that gives it, which is defined where the macro cannot see.
    Unseen(Ty),
    /// Something that kernels cannot use. The text completes "a kernel cannot".
    Unusable(String),
}

/// What a host variable holds. Its values and arrays are the launch's arguments, which the low form calls captures.
#[derive(Clone, Debug)]
pub enum Shape {
    /// A number, or another type that owns nothing.
    Value(Argument),
    /// A slice, a `Vec` or a `Buffer` of the argument's type, or a fixed array of this length.
    Slice(Argument, Option<usize>),
    /// A `Vec` that may be pushed to. The second argument is its length.
    Growing(Argument, CaptureId),
    /// An ndarray. If it `is_standard`, its elements lie in logical order with no gaps.
    Strided {
        array: Argument,
        rank: usize,
        is_standard: bool,
    },
    /// Nested `Vec`s, as an ndarray that is as wide as the longest. If the innermost differ, `lens` has their lengths.
    Rows {
        array: Argument,
        rank: usize,
        lens: Option<CaptureId>,
    },
    /// A reference, a `Box`, or anything else that dereferences to this.
    Pointer(Box<Shape>),
    /// A struct that owns arrays, or a tuple of them.
    Struct(Vec<(&'static str, Shape)>),
    Range(Box<[Shape; 2]>, bool),
    /// A routine, or a closure with its captures.
    Function(Arc<Instance>, Vec<Shape>),
    /// Where the value of an iterator chain goes.
    Output(CaptureId),
    /// A type that kernels cannot use, by its name.
    Opaque(&'static str),
}

#[derive(Clone, Debug)]
pub struct Argument {
    pub id: CaptureId,
    /// Of the value, or of an element.
    pub ty: Ty,
    pub is_mutable: bool,
}

/// A parameter whose value one link may take for granted.
pub type Known = (CaptureId, Source, u64);
