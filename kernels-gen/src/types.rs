//! What rustc knows and the macro does not: types, layouts, constants and callees.
//!
//! A value crosses this boundary as its *leaves*: its scalars in declaration order, each in a `u64`.
//! Signed integers are sign-extended, floats are their own bits, an enum is its discriminant, and an
//! `Option` is a `bool` followed by its payload's leaves (zeros for `None`).

use crate::ir;
use std::sync::Arc;

/// `usize` and `isize` are `U64` and `I64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Scalar {
    Bool,
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
}

impl Scalar {
    pub fn bytes(self) -> usize {
        match self {
            Self::Bool | Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    pub fn is_integer(self) -> bool {
        !self.is_float() && self != Self::Bool
    }

    /// The least and the greatest value of an integer type or of `bool`.
    pub fn limits(self) -> (i128, i128) {
        let bits = 8 * self.bytes();
        match self {
            Self::Bool => (0, 1),
            _ if self.is_signed() => (-(1 << (bits - 1)), (1 << (bits - 1)) - 1),
            _ => (0, (1 << bits) - 1),
        }
    }
}

/// A type, with the layout that it has in host memory. Device arrays are byte copies of host arrays.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// A fieldless enum is the integer of its size that holds its discriminant.
    Scalar(Scalar),
    Array(Arc<Type>, usize),
    /// A struct, a tuple or a `Complex`.
    Record(Arc<Record>),
    Option(Arc<Optional>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Record {
    /// Without its path or generic arguments; empty for a tuple.
    pub name: String,
    pub size: usize,
    pub align: usize,
    /// In declaration order, which need not be the order of their offsets.
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    pub name: String,
    pub offset: usize,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Optional {
    pub payload: Type,
    pub size: usize,
    pub align: usize,
    /// Absent if the layout could not be found out; such an `Option` cannot be an array's element.
    pub tag: Option<Tag>,
}

/// How an `Option` tells `None` from `Some` in memory: by an integer at offset 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tag {
    pub ty: Scalar,
    pub none: u64,
    /// Absent if the tag shares the payload's bytes, so that storing a payload makes a `Some`.
    pub some: Option<u64>,
    pub payload_offset: usize,
}

impl Type {
    pub fn size(&self) -> usize {
        match self {
            Type::Scalar(scalar) => scalar.bytes(),
            Type::Array(element, len) => element.size() * len,
            Type::Record(record) => record.size,
            Type::Option(option) => option.size,
        }
    }

    pub fn leaves(&self) -> Vec<Scalar> {
        match self {
            Type::Scalar(scalar) => vec![*scalar],
            Type::Array(element, len) => element.leaves().repeat(*len),
            Type::Record(record) => record.fields.iter().flat_map(|field| field.ty.leaves()).collect(),
            Type::Option(option) => [vec![Scalar::Bool], option.payload.leaves()].concat(),
        }
    }
}

/// What a capture is, behind any references.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shape {
    /// Passed by value, as leaves. A small fixed array is one, if it is only read or only accumulated into.
    Value(Type),
    /// A slice, a `Vec`, a `Buffer`, or a fixed array, whose length is then in `fixed`.
    Slice { element: Type, fixed: Option<usize> },
    /// An ndarray.
    Strided { element: Type, rank: usize },
}

/// rustc's answers for one instantiation of a kernel or a routine.
#[derive(Clone, Debug, Default)]
pub struct Description {
    pub file: &'static str,
    /// Whether `debug_assertions` is on in the crate that holds the body.
    pub overflow_checks: bool,
    /// One for each of a kernel's captures.
    pub captures: Vec<Shape>,
    /// The index and the leaves of each capture whose value this link may take for granted.
    pub constants: Vec<(usize, Vec<u64>)>,
    pub holes: Vec<Filling>,
}

#[derive(Clone, Debug)]
pub enum Filling {
    Type(Type),
    Value(Type, Vec<u64>),
    Routine(Arc<(ir::Routine, Description)>),
    /// A callee that is the language's own. Also a `ty` hole whose value holds a reference, where the
    /// linker knows the type from the operands.
    Builtin,
    /// A routine that is already being described further up: it calls itself.
    Recursive,
}

/// The number that stands for a method's name in the runtime's traits: its FNV-1a hash.
pub fn name_key(name: &str) -> u64 {
    name.bytes()
        .fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}
