//! The types of the generated programs.

use fastrand::Rng;
use std::fmt;

pub const INTEGERS: [&str; 10] = ["u8", "u16", "u32", "u64", "usize", "i8", "i16", "i32", "i64", "isize"];

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    Bool,
    Integer(&'static str),
    Float(&'static str),
    /// The parameter `T: Real`.
    Real,
    Complex(&'static str),
    Tuple(Box<[Type; 2]>),
    Array(Box<Type>, usize),
    Option(Box<Type>),
    Pair(Box<Type>),
    Kind,
    Mixed,
    Point,
}

pub const USIZE: Type = Type::Integer("usize");

impl Type {
    pub fn integer(random: &mut Rng) -> Self {
        Type::Integer(INTEGERS[random.usize(..INTEGERS.len())])
    }

    pub fn float(random: &mut Rng) -> Self {
        Type::Float(if random.bool() { "f32" } else { "f64" })
    }

    pub fn number(random: &mut Rng) -> Self {
        if random.u8(..3) == 0 { Self::float(random) } else { Self::integer(random) }
    }

    pub fn any(random: &mut Rng, generic: bool) -> Self {
        let part = |random: &mut Rng| Box::new(Self::any(random, generic));
        match random.u8(..40) {
            0..3 => Type::Bool,
            3 | 4 => Type::Tuple(Box::new([*part(random), *part(random)])),
            5..8 => Type::Array(part(random), random.usize(1..5)),
            8 | 9 => Type::Option(part(random)),
            10 => Type::Pair(part(random)),
            11 => Type::Kind,
            12 => Type::Mixed,
            13 => Type::Point,
            14 => Type::Complex(if random.bool() { "f32" } else { "f64" }),
            15..25 if generic => Type::Real,
            _ => Self::number(random),
        }
    }

    /// The ways to reach a part of such a value, as suffixes.
    pub fn parts(&self) -> Vec<(String, Type)> {
        let fields = match self {
            Type::Array(element, len) => {
                return (0..*len).map(|i| (format!("[{i}]"), (**element).clone())).collect();
            }
            Type::Tuple(parts) => vec![("0", parts[0].clone()), ("1", parts[1].clone())],
            Type::Pair(part) => vec![("left", (**part).clone()), ("right", (**part).clone())],
            Type::Complex(part) => vec![("re", Type::Float(part)), ("im", Type::Float(part))],
            Type::Point => vec![("0", Type::Float("f32")), ("1", Type::Float("f32"))],
            Type::Mixed => vec![
                ("flag", Type::Bool),
                ("wide", Type::Float("f64")),
                ("small", Type::Integer("i8")),
                ("kind", Type::Kind),
            ],
            _ => Vec::new(),
        };
        fields.into_iter().map(|(name, ty)| (format!(".{name}"), ty)).collect()
    }

    /// An `Option` in a captured array must have a tag of its own at its start, or hold just a `bool` or an enum.
    pub fn fits_arrays(&self) -> bool {
        fn is_numbers(ty: &Type) -> bool {
            !matches!(ty, Type::Bool | Type::Kind | Type::Option(_) | Type::Point)
                && ty.parts().iter().all(|part| is_numbers(&part.1))
        }
        match self {
            Type::Option(payload) => matches!(**payload, Type::Bool | Type::Kind) || is_numbers(payload),
            _ => self.parts().iter().all(|part| part.1.fits_arrays()),
        }
    }

    pub fn is_primitive(&self) -> bool {
        matches!(self, Type::Bool | Type::Integer(_) | Type::Float(_))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Type::Bool => write!(f, "bool"),
            Type::Integer(name) | Type::Float(name) => write!(f, "{name}"),
            Type::Real => write!(f, "T"),
            Type::Complex(part) => write!(f, "Complex<{part}>"),
            Type::Tuple(parts) => write!(f, "({}, {})", parts[0], parts[1]),
            Type::Array(element, len) => write!(f, "[{element}; {len}]"),
            Type::Option(part) => write!(f, "Option<{part}>"),
            Type::Pair(part) => write!(f, "Pair<{part}>"),
            Type::Kind | Type::Mixed | Type::Point => write!(f, "{self:?}"),
        }
    }
}
