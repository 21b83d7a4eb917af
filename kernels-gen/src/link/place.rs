//! Goes from a place to a part of it: through references, to fields, elements and sub-slices.

use super::term::Term;
use super::ty::Ty;
use super::value::{Kind, Step, Value};
use super::{Flow, Linker, RetryReason, Stop};
use crate::types::Scalar;

/// The longest array that is indexed by comparing the index with each position, rather than in memory: if it
/// is a variable, and if it would have to be copied to memory at each use.
const CHOSEN: usize = 4;
const CHOSEN_TEMPORARY: usize = 32;

impl<'a> Linker<'a> {
    /// What a reference points to; absent if `place` holds none.
    pub(super) fn target(&mut self, place: &Value<'a>) -> Option<Value<'a>> {
        match place {
            Value::Ref(target) => Some(Value::clone(target)),
            Value::Slot(slot) => self.target(&self.read_slot(*slot)),
            Value::Choice(selector, options) => {
                let targets: Vec<_> = options.iter().map(|option| self.target(option)).collect();
                let any = targets.iter().any(Option::is_some);
                let each =
                    targets.into_iter().zip(&**options).map(|(to, from)| to.unwrap_or_else(|| from.clone()));
                any.then(|| Value::Choice(*selector, each.collect()))
            }
            _ => None,
        }
    }

    /// Follows all references.
    pub(super) fn peel(&mut self, place: &Value<'a>) -> Value<'a> {
        match (place, self.target(place)) {
            (_, Some(target)) => self.peel(&target),
            (Value::Slot(slot), None) => self.read_slot(*slot),
            _ => place.clone(),
        }
    }

    /// The value behind all references.
    pub(super) fn plain(&mut self, place: &Value<'a>) -> Flow<Value<'a>> {
        let place = self.peel(place);
        self.read(&place)
    }

    /// Like [`Self::plain`], also behind the references in it. Such a copy reads the same.
    pub(super) fn copied(&mut self, place: &Value<'a>) -> Flow<Value<'a>> {
        match self.plain(place)? {
            Value::Parts(kind, parts) => {
                Ok(Value::Parts(kind, parts.iter().map(|part| self.copied(part)).collect::<Flow<_>>()?))
            }
            value => Ok(value),
        }
    }

    pub(super) fn scalar(&mut self, place: &Value<'a>) -> Flow<Term<'a>> {
        match self.plain(place)? {
            Value::Scalar(term) => Ok(term),
            Value::Parts(Kind::Code(_), parts) => self.scalar(&parts[0]),
            other => self.cannot(&other, "use this value as a number"),
        }
    }

    /// Refuses to do something to `value`, unless the code that would do it never runs.
    pub(super) fn cannot<T>(&self, value: &Value<'a>, what: impl std::fmt::Display) -> Flow<T> {
        match value {
            Value::Undefined => Err(Stop::Diverged),
            Value::Opaque(ty) => self.refuse(format_args!("use a `{ty}`")),
            Value::Parts(Kind::Growing, _) => self.refuse("look into a `Vec` that it pushes to"),
            _ => self.refuse(what),
        }
    }

    /// What sort of aggregate a place is, if it is one.
    pub(super) fn kind(&self, place: &Value<'a>) -> Option<Kind<'a>> {
        match place {
            Value::Parts(kind, _) => Some(*kind),
            Value::Memory { ty: Ty::Struct(record), .. } => Some(Kind::of(record)),
            Value::Memory { ty: Ty::Enum(choice), .. } => Some(Kind::of_enum(choice)),
            Value::Memory { ty: Ty::Code(code), .. } => Some(Kind::Code(code)),
            Value::Memory { ty: Ty::Array(..), .. } | Value::Repeat(..) | Value::Table(..) => {
                Some(Kind::ARRAY)
            }
            Value::Slot(slot) => self.kind(&self.read_slot(*slot)),
            Value::Slice { .. } | Value::Strided { .. } => Some(Kind::ARRAY),
            Value::Choice(_, options) => self.kind(&options[0]),
            _ => None,
        }
    }

    /// The number of an array's elements, or of a record's fields.
    pub(super) fn len(&self, place: &Value<'a>) -> Flow<Term<'a>> {
        Ok(match place {
            Value::Parts(Kind::Growing, _) => return self.cannot(place, ""),
            Value::Parts(_, parts) => self.usize(parts.len()),
            Value::Memory { ty: Ty::Struct(record), .. } => self.usize(record.fields.len()),
            Value::Memory { ty: Ty::Code(_), .. } => self.usize(1),
            Value::Memory { ty: Ty::Enum(choice), .. } => {
                self.usize(choice.variants.len() + usize::from(!choice.is_option()))
            }
            Value::Memory { ty: Ty::Array(_, len), .. } | Value::Repeat(_, len) | Value::Table(_, len) => {
                self.usize(*len)
            }
            Value::Slot(slot) => return self.len(&self.read_slot(*slot)),
            Value::Slice { len, .. } => *len,
            Value::Strided { axes, .. } => axes.iter().fold(self.usize(1), |all, [len, _]| all * *len),
            Value::Choice(selector, options) => {
                let mut len = self.len(&options[0])?;
                for (n, option) in options.iter().enumerate().skip(1) {
                    len = selector.eq(n as i128).select(self.len(option)?, len);
                }
                len
            }
            _ => return self.cannot(place, "take this value apart"),
        })
    }

    /// The places of all fields or elements.
    pub(super) fn split(&mut self, place: &Value<'a>) -> Flow<Vec<Value<'a>>> {
        let Some(len) = self.len(place)?.leaf() else {
            return self.refuse("use the whole of a slice whose length is not a constant here");
        };
        (0..len as usize).map(|n| self.part(place, n)).collect()
    }

    /// The n-th field or element. An `Option`'s payload is its part 1.
    pub(super) fn part(&mut self, place: &Value<'a>, n: usize) -> Flow<Value<'a>> {
        match place {
            Value::Undefined => Ok(Value::Undefined),
            Value::Parts(_, parts) => Ok(parts[n].clone()),
            Value::Memory { ty: Ty::Struct(record), .. } => {
                Ok(below(place, Some(Step::Field(n)), record.fields[n].offset, &record.fields[n].ty))
            }
            Value::Memory { ty: Ty::Code(code), .. } => Ok(below(place, None, 0, super::ty::of(code.scalar))),
            Value::Memory { ty: Ty::Enum(choice), .. } => self.variant_in_memory(place, choice, n),
            Value::Slot(slot) => self.part(&self.read_slot(*slot), n),
            Value::Choice(selector, options) => {
                self.each_option(*selector, options, |this, one| this.part(one, n))
            }
            _ => self.element(place, self.usize(n)),
        }
    }

    pub(super) fn field(&mut self, place: &Value<'a>, name: &str) -> Flow<Value<'a>> {
        let place = self.peel(place);
        match self.kind(&place).and_then(|kind| kind.position(name)) {
            Some(n) => self.part(&place, n),
            None if matches!(place, Value::Undefined) => Ok(place),
            None => match self.alias(&place, name) {
                Some(path) => path.split('.').try_fold(place, |whole, step| self.field(&whole, step)),
                None => self.cannot(&place, format_args!("reach the field `{name}` of this value")),
            },
        }
    }

    fn alias(&self, place: &Value<'a>, field: &str) -> Option<&'static str> {
        let Kind::Struct(record) = self.kind(place)? else { return None };
        record.aliases.iter().find(|alias| alias.0 == field).map(|alias| alias.1)
    }

    fn each_option(
        &mut self,
        selector: Term<'a>,
        options: &[Value<'a>],
        project: impl Fn(&mut Self, &Value<'a>) -> Flow<Value<'a>>,
    ) -> Flow<Value<'a>> {
        Ok(Value::Choice(selector, options.iter().map(|option| project(self, option)).collect::<Flow<_>>()?))
    }

    /// An element, at an index that is in bounds. An ndarray's are in logical order.
    pub(super) fn element(&mut self, array: &Value<'a>, index: Term<'a>) -> Flow<Value<'a>> {
        match array {
            Value::Parts(kind @ Kind::Array(..), parts) => match index.leaf() {
                Some(n) => {
                    self.loops.profit(index);
                    // Out of bounds only where this array is not the one that a `Choice` picks.
                    Ok(parts.get(n as usize).or(parts.last()).cloned().unwrap_or(Value::Undefined))
                }
                None => self.any_element(array, *kind, parts, index),
            },
            Value::Repeat(element, _) => Ok(Value::clone(element)),
            Value::Lazy(id) => self.lazy_element(*id, index),
            Value::Whole(array, ty) => {
                Ok(Value::Memory { array: *array, index, path: Vec::new(), ty, packed: None })
            }
            Value::Memory { ty: Ty::Array(_, len), packed: Some(_), .. } if index.leaf().is_none() => {
                let parts = (0..*len).map(|n| self.part(array, n));
                Ok(Value::Choice(index, parts.collect::<Flow<_>>()?))
            }
            Value::Memory { ty: Ty::Array(element, _), .. } => {
                let offset = index.leaf().unwrap_or(0) as usize * element.size();
                Ok(below(array, Some(Step::Element(index)), offset, element))
            }
            Value::Rows { base, width, lens } => {
                let len = lens.map_or(Ok(*width), |lens| self.scalar(&Value::Entry(lens, index)))?;
                // No row is longer than the width, which lets the prover keep rows apart.
                Ok(Value::Slice { base: base.clone(), start: index * *width, len: len.min(*width) }
                    .borrowed())
            }
            Value::Slot(slot) => self.element(&self.read_slot(*slot), index),
            Value::Strided { base, origin, is_standard: true, .. } => {
                self.element(base, origin.cast(Scalar::U64) + index)
            }
            Value::Table(element, len) => Ok(element.map_terms(&mut |row| row * *len as i128 + index)),
            Value::Slice { base, start, .. } => self.element(base, *start + index),
            Value::Strided { base, origin, axes, .. } => {
                let indices = unflatten(index, &axes.iter().map(|[len, _]| *len).collect::<Vec<_>>());
                self.element(base, offset(*origin, axes, &indices))
            }
            Value::Choice(selector, options) => {
                self.each_option(*selector, options, |this, option| this.element(option, index))
            }
            _ => self.cannot(array, "index this value"),
        }
    }

    /// An element of an array that has been split into scalars, at an index that is not constant.
    fn any_element(
        &mut self,
        array: &Value<'a>,
        kind: Kind<'a>,
        parts: &[Value<'a>],
        index: Term<'a>,
    ) -> Flow<Value<'a>> {
        let Kind::Array(name, site) = kind else { return self.refuse("index this value") };
        let storable = array.is_plain(&|_| true);
        let table = match site {
            _ if parts.is_empty() => return Err(Stop::Diverged),
            _ if array.is_constant() => self.constant_table(array, name)?,
            Some(site) if storable && (parts.len() > CHOSEN || self.loops.in_vector() || site.0 == 0) => {
                return Err(Stop::Retry(RetryReason::InMemory(site)));
            }
            None if storable && parts.len() > CHOSEN_TEMPORARY => self.private_copy(array, name)?,
            _ => return Ok(Value::Choice(index, parts.into())),
        };
        self.element(&table, index)
    }

    /// `array[index]`.
    pub(super) fn index(&mut self, array: &Value<'a>, index: &Value<'a>) -> Flow<Value<'a>> {
        let index = &self.peel(index);
        if let Some(Kind::Range(inclusive)) = self.kind(index) {
            let (start, end) = self.ends(index)?;
            return self.slice(array, start.unwrap_or(self.usize(0)), end, inclusive);
        }
        match array {
            Value::Strided { base, origin, axes, .. } => {
                let (indices, inside) = self.coordinates(axes, index)?;
                self.check_coordinates(inside, axes, &indices, index)?;
                self.element(base, offset(*origin, axes, &indices))
            }
            Value::Choice(selector, options) if matches!(options[0], Value::Strided { .. }) => {
                let mut borrow = |this: &mut Self, option: &_| Ok(this.index(option, index)?.borrowed());
                let element = self.branch(*selector, options, &mut borrow)?;
                Ok(self.peel(&element))
            }
            _ => {
                let (index, len) = (self.scalar(index)?, self.len(array)?);
                self.check(
                    index.lt(len),
                    "index out of bounds: the len is {0} but the index is {1}",
                    &[len, index],
                )?;
                self.element(array, index)
            }
        }
    }

    /// The parts of an ndarray's index, and whether all are in bounds.
    pub(super) fn coordinates(
        &mut self,
        axes: &[[Term<'a>; 2]],
        index: &Value<'a>,
    ) -> Flow<(Vec<Term<'a>>, Term<'a>)> {
        let indices = match self.plain(index)? {
            Value::Scalar(only) => vec![only],
            several => self.split(&several)?.iter().map(|part| self.scalar(part)).collect::<Flow<_>>()?,
        };
        let inside =
            axes.iter().zip(&indices).fold(self.bool(true), |all, ([len, _], index)| all & index.lt(*len));
        Ok((indices, inside))
    }

    /// ndarray says more when `debug_assertions` is on.
    fn check_coordinates(
        &mut self,
        inside: Term<'a>,
        axes: &[[Term<'a>; 2]],
        indices: &[Term<'a>],
        written: &Value<'a>,
    ) -> Flow<()> {
        if !self.frame().instance.overflow_checks {
            return self.check(inside, "ndarray: index out of bounds", &[]);
        }
        let list = |first: usize| {
            (first..first + axes.len()).map(|n| format!("{{{n}}}")).collect::<Vec<_>>().join(", ")
        };
        let index = match self.kind(written) {
            Some(Kind::Tuple) => format!("({})", list(0)),
            Some(_) => format!("[{}]", list(0)),
            None => list(0),
        };
        let format =
            format!("ndarray: index {index} is out of bounds for array of shape [{}]", list(axes.len()));
        let values: Vec<_> = indices.iter().copied().chain(axes.iter().map(|[len, _]| *len)).collect();
        self.check(inside, &format, &values)
    }

    /// `array[start..end]`, or `array[start..=end]`.
    fn slice(
        &mut self,
        array: &Value<'a>,
        start: Term<'a>,
        end: Option<Term<'a>>,
        inclusive: bool,
    ) -> Flow<Value<'a>> {
        let len = self.len(array)?;
        self.check(
            start.le(len),
            "range start index {0} out of range for slice of length {1}",
            &[start, len],
        )?;
        let Some(end) = end else { return Ok(subslice(array, start, len - start)) };
        let inside = if inclusive { end.lt(len) } else { end.le(len) };
        self.check(inside, "range end index {0} out of range for slice of length {1}", &[end, len])?;
        let end = end + i128::from(inclusive);
        self.check(start.le(end), "slice index starts at {0} but ends at {1}", &[start, end])?;
        Ok(subslice(array, start, end - start))
    }
}

/// `len` elements from `start`, all of which are in bounds.
pub fn subslice<'a>(array: &Value<'a>, start: Term<'a>, len: Term<'a>) -> Value<'a> {
    match array {
        Value::Slice { base, start: outer, .. } => {
            Value::Slice { base: base.clone(), start: *outer + start, len }
        }
        Value::Choice(selector, options) => {
            Value::Choice(*selector, options.iter().map(|option| subslice(option, start, len)).collect())
        }
        _ => Value::Slice { base: array.clone().into(), start, len },
    }
}

/// How far an ndarray's element is from the lowest address.
pub fn offset<'a>(origin: Term<'a>, axes: &[[Term<'a>; 2]], indices: &[Term<'a>]) -> Term<'a> {
    let steps = axes.iter().zip(indices).map(|([_, stride], index)| index.cast(Scalar::I64) * *stride);
    steps.fold(origin, |sum, step| sum + step).cast(Scalar::U64)
}

/// A part of something in memory, which is `offset` bytes into it.
fn below<'a>(memory: &Value<'a>, step: Option<Step<'a>>, offset: usize, part: &'a Ty) -> Value<'a> {
    let mut memory = memory.clone();
    if let Value::Memory { path, ty, packed, .. } = &mut memory {
        match packed {
            Some((_, start)) => *start += offset,
            None => path.extend(step),
        }
        *ty = part;
    }
    memory
}

/// The position of the element that is `flat` from the first in logical order.
pub fn unflatten<'a>(flat: Term<'a>, lens: &[Term<'a>]) -> Vec<Term<'a>> {
    let mut indices = vec![flat; lens.len()];
    for axis in (1..lens.len()).rev() {
        // An axis may be empty where this code never runs, but can be hoisted to.
        let len = lens[axis].max(1);
        (indices[axis - 1], indices[axis]) = (indices[axis] / len, indices[axis] % len);
    }
    indices
}
