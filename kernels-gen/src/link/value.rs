//! Symbolic values and places.
//!
//! One type serves for both, since an immutable variable is just its value: a place is a tree in which some
//! leaves are storage, and [reading](super::Linker::read) it replaces those by what they hold now. A large
//! array that cannot change stays a place even when read.

use super::answers::{Instance, Shape};
use super::code::Code;
use super::term::{Atom, Term};
use super::ty::{self, Ty};
use crate::ir::{self, CaptureId};
use crate::low::{ArrayId, VarId};
use crate::types::Scalar;
use std::rc::Rc;

/// Names a piece of the source in the same way in each attempt: a body's address, and an index in it. A capture's
/// address is zero.
pub type Site = (usize, u32);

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
    /// With the frame that made it.
    Closure(&'a ir::Expr, usize),
    /// A routine, or a closure from another function, with its captures.
    Function(&'a Instance, Rc<[Value<'a>]>),
    /// Something that kernels cannot use, by its type's name.
    Opaque(&'a str),

    /// A mutable scalar.
    Cell(VarId),
    /// A variable that holds a reference or had no value at first: an index into `Linker::slots`.
    Slot(usize),
    /// Where the value of an iterator chain goes.
    Output(CaptureId),
    /// An element of a captured array, or a part of one.
    Memory {
        array: ArrayId,
        index: Term<'a>,
        path: Vec<Step<'a>>,
        ty: &'a Ty,
        /// Inside an enum, the type of its words and the offset in bytes. The path then ends at the enum.
        packed: Option<(Scalar, usize)>,
    },
    /// All elements of a captured array; only ever the base of a `Slice` or a `Strided`.
    Whole(ArrayId, &'a Ty),
    /// Likewise those of an array that the kernel [makes](super::lazy), by its number.
    Lazy(usize),
    /// The `Vec`s of a slice of them, which start `width` apart. They are that long unless there are `lens`.
    Rows {
        base: Rc<Value<'a>>,
        width: Term<'a>,
        lens: Option<ArrayId>,
    },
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
        /// Whether the elements are known to be adjacent, in logical order.
        is_standard: bool,
    },
    /// The place that a `U64` picks.
    Choice(Term<'a>, Rc<[Value<'a>]>),
}

#[derive(Clone, Copy)]
pub enum Kind<'a> {
    Tuple,
    Struct(&'a ty::Struct),
    /// A captured struct that owns arrays.
    Owner(&'a [(&'static str, Shape)]),
    Complex,
    /// A `bool` and a payload.
    Option,
    /// The position of the variant, and then the fields of each variant.
    Enum(&'a ty::Enum),
    /// The one integer of a `char` or of an enum without fields.
    Code(&'a ty::Code),
    /// A start and an end, and whether that is included.
    Range(bool),
    /// A `Vec` that is pushed to: the new elements, the old length, and a cell that counts the new ones.
    Growing,
    /// With the name of the constant or the variable that holds it, and where a variable is declared.
    Array(&'a str, Option<Site>),
}

/// Kinds are equal if they are the same variant.
impl PartialEq for Kind<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::mem::discriminant(self) == std::mem::discriminant(other)
    }
}

/// [`low::Step`](crate::low::Step) over terms.
#[derive(Clone, Copy)]
pub enum Step<'a> {
    Field(usize),
    Element(Term<'a>),
}

impl<'a> Kind<'a> {
    pub const ARRAY: Self = Kind::Array("table", None);

    pub fn of(record: &'a ty::Struct) -> Self {
        match record.name.as_str() {
            "" => Kind::Tuple,
            "num_complex::Complex" => Kind::Complex,
            "core::ops::Range" => Kind::Range(false),
            _ => Kind::Struct(record),
        }
    }

    pub fn of_enum(choice: &'a ty::Enum) -> Self {
        if choice.is_option() { Kind::Option } else { Kind::Enum(choice) }
    }

    pub fn position(self, field: &str) -> Option<usize> {
        let among = |names: [&str; 2]| names.iter().position(|known| *known == field);
        match self {
            Kind::Struct(record) => record.position(field),
            Kind::Owner(fields) => fields.iter().position(|(known, _)| *known == field),
            Kind::Complex => among(["re", "im"]),
            Kind::Range(_) => among(["start", "end"]),
            _ => field.parse().ok(),
        }
    }

    /// A name for a part of something called `whole`.
    pub fn name(self, whole: &str, part: usize) -> String {
        match self {
            _ if whole.is_empty() => String::new(),
            Kind::Struct(record) => format!("{whole}_{}", record.fields[part].name),
            Kind::Complex => format!("{whole}_{}", ["re", "im"][part]),
            Kind::Range(_) => format!("{whole}_{}", ["start", "end"][part]),
            Kind::Option => format!("{whole}{}", ["_is_some", ""][part]),
            Kind::Code(_) => whole.into(),
            _ => format!("{whole}_{part}"),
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
    pub fn build(ty: &'a Ty, name: &str, leaf: &mut dyn FnMut(Scalar, &str) -> Self) -> Self {
        let scalar = ty::of;
        let (kind, types): (_, Vec<&Ty>) = match ty {
            Ty::Scalar(scalar) => return leaf(*scalar, name),
            Ty::Opaque(_) => return Value::Undefined,
            Ty::Code(code) => (Kind::Code(code), vec![scalar(code.scalar)]),
            Ty::Array(element, len) => (Kind::ARRAY, vec![element; *len]),
            Ty::Struct(record) => (Kind::of(record), record.fields.iter().map(|field| &field.ty).collect()),
            Ty::Enum(choice) if choice.is_option() => {
                (Kind::Option, vec![scalar(Scalar::Bool), &choice.variant(1).fields[0].ty])
            }
            Ty::Enum(choice) => {
                (Kind::Enum(choice), [scalar(Scalar::U64)].into_iter().chain(&choice.variants).collect())
            }
        };
        Value::parts(
            kind,
            types.into_iter().enumerate().map(|(n, ty)| Self::build(ty, &kind.name(name, n), leaf)),
        )
    }

    pub fn zero(code: &'a Code, ty: &'a Ty) -> Self {
        match ty {
            Ty::Array(element, len) => Value::Repeat(Self::zero(code, element).into(), *len),
            _ => Self::build(ty, "", &mut |ty, _| code.constant(ty, 0).into()),
        }
    }

    /// The mutable scalars of a place, or of what it points to, in order.
    pub fn cells(&self) -> Vec<VarId> {
        match self {
            Value::Cell(cell) => vec![*cell],
            Value::Parts(_, parts) => parts.iter().flat_map(Value::cells).collect(),
            Value::Ref(target) => target.cells(),
            _ => Vec::new(),
        }
    }

    /// Whether a value has only scalars in it, and only such as pass `test`.
    pub fn is_plain(&self, test: &dyn Fn(&Self) -> bool) -> bool {
        match self {
            Value::Parts(_, parts) => parts.iter().all(|part| part.is_plain(test)),
            Value::Repeat(element, _) => element.is_plain(test),
            Value::Undefined | Value::Ref(_) | Value::Closure(..) | Value::Function(..) => false,
            Value::Slot(_) | Value::Opaque(_) | Value::Output(_) => false,
            _ => self.newest_lazy().is_none() && test(self),
        }
    }

    /// The last made of the arrays that the kernel makes, and that this holds or points into.
    pub fn newest_lazy(&self) -> Option<usize> {
        match self {
            Value::Lazy(id) => Some(*id),
            Value::Parts(_, parts) | Value::Choice(_, parts) => {
                parts.iter().filter_map(Value::newest_lazy).max()
            }
            Value::Ref(one)
            | Value::Repeat(one, _)
            | Value::Slice { base: one, .. }
            | Value::Strided { base: one, .. } => one.newest_lazy(),
            _ => None,
        }
    }

    /// Whether it is an ndarray or a `Vec` that the kernel makes, which cannot be copied element by element.
    pub fn is_whole(&self) -> bool {
        matches!(self, Value::Strided { .. })
            || matches!(self, Value::Slice { .. }) && self.newest_lazy().is_some()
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
            Value::Strided { origin, axes, .. } => {
                *origin = change(*origin);
                axes.iter_mut().for_each(|axis| *axis = axis.map(&mut *change));
            }
            Value::Choice(selector, options) => {
                *selector = change(*selector);
                *options = options.iter().map(|option| option.map_terms(change)).collect();
            }
            _ => {}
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
            (Strided { base: a, is_standard: p, .. }, Strided { base: b, is_standard: q, .. }) => {
                p == q && a.same_shape(b)
            }
            (Rows { base: a, .. }, Rows { base: b, .. }) => a.same_shape(b),
            (Closure(a, _), Closure(b, _)) => std::ptr::eq(*a, *b),
            (Cell(a), Cell(b)) => a == b,
            (Slot(a), Slot(b)) | (Lazy(a), Lazy(b)) => a == b,
            (Whole(a, _), Whole(b, _)) | (Entry(a, _), Entry(b, _)) => a == b,
            (Memory { array: a, path: p, packed: x, .. }, Memory { array: b, path: q, packed: y, .. }) => {
                a == b && route(p) == route(q) && x == y
            }
            _ => false,
        }
    }
}
