//! Rust's types as the linker sees them, with the layouts that they have in host memory.
//!
//! A value crosses from the host as its *leaves*: its scalars in declaration order, each in a `u64`. Signed integers
//! are sign-extended and floats are their own bits. An enum with fields is the position of its variant, and then the
//! leaves of every variant, of which all but one are zeros.

use crate::types::{self, Scalar, Type};
use std::sync::{Arc, LazyLock};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ty {
    Scalar(Scalar),
    /// An integer that takes only some values: an enum without fields, a `char` or an address.
    Code(Arc<Code>),
    Array(Arc<Ty>, usize),
    /// A struct, a tuple or a `Complex`.
    Struct(Arc<Struct>),
    /// An enum with fields, such as `Option`.
    Enum(Arc<Enum>),
    /// A type that kernels cannot hold, by its name.
    Opaque(&'static str),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Code {
    pub name: &'static str,
    pub scalar: Scalar,
    /// The least and the greatest value.
    pub valid: (i128, i128),
    /// An enum's variants, with their discriminants.
    pub variants: Vec<(&'static str, i128)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Struct {
    /// Without generic arguments, and with a path only if the linker knows the type. Empty for a tuple.
    pub name: String,
    pub size: usize,
    pub align: usize,
    /// In declaration order, which need not be the order of their offsets.
    pub fields: Vec<Field>,
    /// The fields that another crate's type has through `Deref`, each with the path at which it lies.
    pub aliases: &'static [(&'static str, &'static str)],
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    pub offset: usize,
    pub ty: Ty,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Enum {
    pub name: String,
    pub size: usize,
    pub align: usize,
    /// Each is a struct of the enum's own size.
    pub variants: Vec<Ty>,
    /// Absent if the layout could not be found out. Such an enum can only be made inside a kernel.
    pub tag: Option<Tag>,
}

/// The unsigned integer that tells an enum's variants apart in memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tag {
    pub offset: usize,
    /// What may be read of it, and what is written, which may take in padding.
    pub read: Scalar,
    pub written: Scalar,
    /// Each variant's. One that has none keeps a field there, and is meant by any other value.
    pub values: Vec<Option<u64>>,
}

impl Struct {
    pub fn position(&self, field: &str) -> Option<usize> {
        self.fields.iter().position(|known| known.name == field)
    }
}

impl Enum {
    pub fn is_option(&self) -> bool {
        self.name == "core::option::Option"
    }

    pub fn variant(&self, n: usize) -> &Struct {
        let Ty::Struct(fields) = &self.variants[n] else { unreachable!("a variant is a struct") };
        fields
    }

    pub fn position(&self, variant: &str) -> Option<usize> {
        (0..self.variants.len()).find(|&n| self.variant(n).name == variant)
    }

    /// Devices see the enum as an array of these.
    pub fn word(&self) -> Scalar {
        unsigned(self.align.min(8))
    }
}

/// A scalar's type, to be borrowed for any time.
pub fn of(scalar: Scalar) -> &'static Ty {
    macro_rules! each {
        ($($name:ident)*) => { match scalar { $(Scalar::$name => const { &Ty::Scalar(Scalar::$name) },)* } };
    }
    each!(Bool U8 U16 U32 U64 I8 I16 I32 I64 F32 F64)
}

/// The unsigned integer of so many bytes.
pub fn unsigned(bytes: usize) -> Scalar {
    [Scalar::U8, Scalar::U16, Scalar::U32, Scalar::U64][bytes.ilog2() as usize]
}

impl Ty {
    pub fn size(&self) -> usize {
        match self {
            Ty::Scalar(scalar) => scalar.bytes(),
            Ty::Code(code) => code.scalar.bytes(),
            Ty::Array(element, len) => element.size() * len,
            Ty::Struct(record) => record.size,
            Ty::Enum(choice) => choice.size,
            Ty::Opaque(_) => 0,
        }
    }

    pub fn align(&self) -> usize {
        match self {
            Ty::Array(element, _) => element.align(),
            Ty::Struct(record) => record.align,
            Ty::Enum(choice) => choice.align,
            _ => self.size().max(1),
        }
    }

    /// The types directly inside this one.
    fn parts(&self) -> Vec<&Ty> {
        match self {
            Ty::Array(element, _) => vec![element],
            Ty::Struct(record) => record.fields.iter().map(|field| &field.ty).collect(),
            Ty::Enum(choice) => choice.variants.iter().collect(),
            _ => Vec::new(),
        }
    }

    pub fn leaves(&self) -> usize {
        let inside = self.parts().into_iter().map(Ty::leaves).sum::<usize>();
        match self {
            Ty::Scalar(_) | Ty::Code(_) => 1,
            Ty::Array(_, len) => inside.saturating_mul(*len),
            Ty::Enum(_) => 1 + inside,
            _ => inside,
        }
    }

    /// The name of a type in this one that cannot pass between the host and a kernel.
    pub fn obstacle(&self) -> Option<&str> {
        match self {
            Ty::Opaque(name) => Some(name),
            Ty::Code(code) if code.is_address() => Some(code.name),
            _ => self.parts().into_iter().find_map(Ty::obstacle).or(match self {
                Ty::Enum(choice) if choice.tag.is_none() => Some(&choice.name),
                _ => None,
            }),
        }
    }

    /// Whether any bytes at all are a valid value.
    pub fn is_plain(&self) -> bool {
        match self {
            Ty::Scalar(scalar) => *scalar != Scalar::Bool,
            Ty::Array(..) | Ty::Struct(_) => self.parts().into_iter().all(Ty::is_plain),
            _ => false,
        }
    }

    /// The type as the back ends see it.
    pub fn in_memory(&self) -> Type {
        match self {
            Ty::Scalar(scalar) => Type::Scalar(*scalar),
            Ty::Code(code) => Type::Scalar(code.scalar),
            Ty::Array(element, len) => Type::Array(element.in_memory().into(), *len),
            Ty::Enum(choice) => {
                Type::Array(Type::Scalar(choice.word()).into(), choice.size / choice.word().bytes())
            }
            Ty::Struct(record) => {
                let field = |Field { name, offset, ty }: &Field| types::Field {
                    name: name.clone(),
                    offset: *offset,
                    ty: ty.in_memory(),
                };
                let name = record.name.rsplit("::").next().unwrap_or_default().into();
                let fields = record.fields.iter().map(field).collect();
                Type::Record(types::Record { name, size: record.size, align: record.align, fields }.into())
            }
            Ty::Opaque(name) => unreachable!("`{name}` has been refused"),
        }
    }
}

pub static ORDERING: LazyLock<Code> = LazyLock::new(|| Code {
    name: "Ordering",
    scalar: Scalar::I8,
    valid: (-1, 1),
    variants: vec![("Less", -1), ("Equal", 0), ("Greater", 1)],
});

/// A reference, which can only be the result of a chain.
pub static ADDRESS: LazyLock<Code> = LazyLock::new(|| Code {
    name: "reference",
    scalar: Scalar::U64,
    valid: (1, u64::MAX.into()),
    variants: Vec::new(),
});

impl Code {
    pub fn is_address(&self) -> bool {
        *self == *ADDRESS
    }
}
