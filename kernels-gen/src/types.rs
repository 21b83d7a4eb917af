//! The types of the low form. A scalar's value is passed about as a *leaf*, a `u64`: signed integers are
//! sign-extended, and floats are their own bits.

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
    Scalar(Scalar),
    Array(Arc<Type>, usize),
    Record(Arc<Record>),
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

impl Type {
    pub fn size(&self) -> usize {
        match self {
            Type::Scalar(scalar) => scalar.bytes(),
            Type::Array(element, len) => element.size() * len,
            Type::Record(record) => record.size,
        }
    }

    pub fn align(&self) -> usize {
        match self {
            Type::Scalar(scalar) => scalar.bytes(),
            Type::Array(element, _) => element.align(),
            Type::Record(record) => record.align,
        }
    }

    pub fn leaves(&self) -> Vec<Scalar> {
        match self {
            Type::Scalar(scalar) => vec![*scalar],
            Type::Array(element, len) => element.leaves().repeat(*len),
            Type::Record(record) => record.fields.iter().flat_map(|field| field.ty.leaves()).collect(),
        }
    }
}
