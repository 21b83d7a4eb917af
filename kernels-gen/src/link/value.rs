//! Symbolic values and places.
//!
//! One type serves for both, since an immutable variable is just its value: a place is a tree in which some
//! leaves are storage, and [reading](super::Linker::read) it replaces those by what they hold now. A large
//! array that cannot change stays a place even when read.

use super::Site;
use super::code::Code;
use super::term::{Atom, Term};
use crate::ir;
use crate::low::{ArrayId, ReductionId, VarId};
use crate::types::{Record, Scalar, Type};
use std::rc::Rc;

#[derive(Clone)]
pub enum Value<'a> {
    /// The payload of a `None` whose type is not known, or a reference that has not been set. Code that looks
    /// at one never runs.
    Undefined,
    Scalar(Term<'a>),
    Parts(Kind<'a>, Rc<[Value<'a>]>),
    /// `[value; len]`.
    Repeat(Rc<Value<'a>>, usize),
    Ref(Rc<Value<'a>>),
    Closure(&'a ir::Expr),

    /// A mutable scalar.
    Cell(VarId),
    /// A mutable reference: an index into `Linker::slots`.
    Slot(usize),
    /// A leaf of a fixed array that is only accumulated into.
    Total(ReductionId),
    /// An element of a captured array, or a part of one.
    Memory {
        array: ArrayId,
        index: Term<'a>,
        path: Vec<Step<'a>>,
        ty: &'a Type,
    },
    /// All elements of a captured array; only ever the base of a `Slice` or a `Strided`.
    Whole(ArrayId, &'a Type),
    /// A scalar in a private or constant array.
    Entry(ArrayId, Term<'a>),
    /// A fixed array that has one private or constant array for each leaf of its element. Its element `i` is
    /// the given one, with each entry's index `k` changed to `k * len + i`.
    Table(Rc<Value<'a>>, usize),
    Slice {
        base: Rc<Value<'a>>,
        start: Term<'a>,
        len: Term<'a>,
    },
    /// An ndarray, with the length and the stride of each axis.
    Strided {
        base: Rc<Value<'a>>,
        origin: Term<'a>,
        axes: Vec<[Term<'a>; 2]>,
    },
    /// The place that a `U64` picks.
    Choice(Term<'a>, Rc<[Value<'a>]>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind<'a> {
    Tuple,
    Struct(&'a Record),
    Complex,
    /// A `bool` and a payload.
    Option,
    /// With the name of the constant or the variable that holds it, and where a variable is declared.
    Array(&'a str, Option<Site>),
}

/// [`low::Step`](crate::low::Step) over terms.
#[derive(Clone, Copy)]
pub enum Step<'a> {
    Field(usize),
    Element(Term<'a>),
    Payload,
}

impl<'a> Kind<'a> {
    pub const ARRAY: Self = Kind::Array("table", None);

    pub fn of(record: &'a Record) -> Self {
        let fields = record.fields.iter().map(|field| field.name.as_str());
        match record.name.as_str() {
            "" => Kind::Tuple,
            "Complex" if fields.eq(["re", "im"]) => Kind::Complex,
            _ => Kind::Struct(record),
        }
    }

    pub fn position(self, field: &str) -> Option<usize> {
        match self {
            Kind::Struct(record) => record.fields.iter().position(|known| known.name == field),
            Kind::Complex => ["re", "im"].iter().position(|known| *known == field),
            _ => field.parse().ok(),
        }
    }

    /// A name for a part of something called `whole`.
    pub fn name(self, whole: &str, part: usize) -> String {
        match self {
            Kind::Struct(record) => format!("{whole}_{}", record.fields[part].name),
            Kind::Complex => format!("{whole}_{}", ["re", "im"][part]),
            Kind::Option => format!("{whole}{}", ["_is_some", ""][part]),
            Kind::Tuple | Kind::Array(..) => format!("{whole}_{part}"),
        }
    }
}

impl<'a> From<Term<'a>> for Value<'a> {
    fn from(term: Term<'a>) -> Self {
        Value::Scalar(term)
    }
}

impl<'a> Value<'a> {
    pub fn parts(kind: Kind<'a>, parts: impl IntoIterator<Item = impl Into<Self>>) -> Self {
        Value::Parts(kind, parts.into_iter().map(Into::into).collect())
    }

    pub fn unit() -> Self {
        Value::Parts(Kind::Tuple, Rc::new([]))
    }

    pub fn pair(first: impl Into<Self>, second: impl Into<Self>) -> Self {
        Value::parts(Kind::Tuple, [first.into(), second.into()])
    }

    pub fn option(is_some: Term<'a>, payload: impl Into<Self>) -> Self {
        Value::parts(Kind::Option, [is_some.into(), payload.into()])
    }

    pub fn borrowed(self) -> Self {
        Value::Ref(self.into())
    }

    /// A value of this type, from `leaf(type, name)` for each of its leaves in order.
    pub fn build(ty: &'a Type, name: &str, leaf: &mut dyn FnMut(Scalar, &str) -> Self) -> Self {
        let flag = const { &Type::Scalar(Scalar::Bool) };
        let (kind, types): (_, Vec<&Type>) = match ty {
            Type::Scalar(scalar) => return leaf(*scalar, name),
            Type::Array(element, len) => (Kind::ARRAY, vec![element; *len]),
            Type::Record(record) => (Kind::of(record), record.fields.iter().map(|field| &field.ty).collect()),
            Type::Option(option) => (Kind::Option, vec![flag, &option.payload]),
        };
        let part_name = |n| if name.is_empty() { String::new() } else { kind.name(name, n) };
        Value::parts(kind, types.into_iter().enumerate().map(|(n, ty)| Self::build(ty, &part_name(n), leaf)))
    }

    pub fn zero(code: &'a Code, ty: &'a Type) -> Self {
        match ty {
            Type::Array(element, len) => Value::Repeat(Self::zero(code, element).into(), *len),
            _ => Self::build(ty, "", &mut |ty, _| code.constant(ty, 0).into()),
        }
    }

    /// Whether a value has only scalars in it, and only such as pass `test`.
    pub fn is_plain(&self, test: &dyn Fn(&Self) -> bool) -> bool {
        match self {
            Value::Parts(_, parts) => parts.iter().all(|part| part.is_plain(test)),
            Value::Repeat(element, _) => element.is_plain(test),
            Value::Undefined | Value::Ref(_) | Value::Closure(_) | Value::Slot(_) | Value::Total(_) => false,
            _ => test(self),
        }
    }

    /// The same shape, with `change` applied to each term in order.
    pub fn map_terms(&self, change: &mut dyn FnMut(Term<'a>) -> Term<'a>) -> Self {
        let mut value = self.clone();
        let inner =
            |value: &mut Rc<Self>, change: &mut dyn FnMut(_) -> _| *value = value.map_terms(change).into();
        match &mut value {
            Value::Scalar(term) | Value::Entry(_, term) => *term = change(*term),
            Value::Parts(_, parts) => *parts = parts.iter().map(|part| part.map_terms(change)).collect(),
            Value::Repeat(one, _) | Value::Ref(one) | Value::Table(one, _) => inner(one, change),
            Value::Memory { index, path, .. } => {
                *index = change(*index);
                for step in path {
                    if let Step::Element(index) = step {
                        *index = change(*index);
                    }
                }
            }
            Value::Slice { base, start, len } => {
                inner(base, change);
                (*start, *len) = (change(*start), change(*len));
            }
            Value::Strided { base: _, origin, axes } => {
                *origin = change(*origin);
                axes.iter_mut().for_each(|axis| *axis = axis.map(&mut *change));
            }
            Value::Choice(selector, options) => {
                *selector = change(*selector);
                *options = options.iter().map(|option| option.map_terms(change)).collect();
            }
            Value::Undefined | Value::Closure(_) | Value::Cell(_) | Value::Slot(_) | Value::Total(_) => {}
            Value::Whole(..) => {}
        }
        value
    }

    pub fn terms(&self) -> Vec<Term<'a>> {
        let mut terms = Vec::new();
        self.map_terms(&mut |term| {
            terms.push(term);
            term
        });
        terms
    }

    pub fn is_constant(&self) -> bool {
        self.is_plain(&|leaf| matches!(leaf, Value::Scalar(Term { atom: Atom::Const(_), .. })))
    }

    /// Whether two values of one type differ only in their terms.
    pub fn same_shape(&self, other: &Self) -> bool {
        use Value::*;
        let all =
            |a: &[Self], b: &[Self]| a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.same_shape(b));
        let route = |path: &[Step]| -> Vec<_> {
            path.iter().map(|step| if let Step::Field(field) = step { Some(*field) } else { None }).collect()
        };
        match (self, other) {
            (Undefined, Undefined) | (Scalar(_), Scalar(_)) => true,
            (Parts(_, a), Parts(_, b)) | (Choice(_, a), Choice(_, b)) => all(a, b),
            (Repeat(a, m), Repeat(b, n)) | (Table(a, m), Table(b, n)) => m == n && a.same_shape(b),
            (Ref(a), Ref(b)) | (Slice { base: a, .. }, Slice { base: b, .. }) => a.same_shape(b),
            (Strided { base: a, .. }, Strided { base: b, .. }) => a.same_shape(b),
            (Closure(a), Closure(b)) => a.at == b.at,
            (Cell(a), Cell(b)) => a == b,
            (Slot(a), Slot(b)) => a == b,
            (Whole(a, _), Whole(b, _)) | (Entry(a, _), Entry(b, _)) => a == b,
            (Memory { array: a, path: p, .. }, Memory { array: b, path: q, .. }) => {
                a == b && route(p) == route(q)
            }
            _ => false,
        }
    }
}
