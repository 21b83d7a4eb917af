//! Gives variables their storage, and reads and writes places.

use super::term::Term;
use super::ty::Ty;
use super::value::{Kind, Site, Step, Value};
use super::{Flow, Linker, RetryReason};
use crate::low::{self, ArrayId, Expr, Space, Stmt};
use crate::types::{Scalar, Type};

/// An array with more leaves than this is not split into scalars if that can be helped.
pub const LARGE: usize = 128;

/// The macro lends a kernel mutably only what it sees the kernel change.
const CHANGES_SHARED: &str = "change this, since nothing in the loop itself shows that it is changed; \
                              write `(&mut variable)` for the variable there";

impl<'a> Linker<'a> {
    /// The place of a new variable that starts as `value`.
    pub(super) fn variable(
        &mut self,
        value: &Value<'a>,
        name: &str,
        array: Kind<'a>,
        mutable: bool,
    ) -> Flow<Value<'a>> {
        let is_array = matches!(self.kind(value), Some(Kind::Array(..)));
        let is_captured = matches!(array, Kind::Array(_, Some((0, _))));
        if is_array && !is_captured && value.is_plain(&|_| true) && self.len(value)?.leaf().is_some() {
            let indexed = |site: Site| self.lessons.contains(&RetryReason::InMemory(site));
            if matches!(array, Kind::Array(_, Some(site)) if indexed(site))
                || mutable && self.is_large(value)?
            {
                return self.private_copy(value, name);
            }
        }
        let (kind, parts) = match value {
            Value::Scalar(term) if mutable => return Ok(Value::Cell(self.cell(*term, name))),
            Value::Parts(kind, parts) => (if is_array { array } else { *kind }, parts.to_vec()),
            Value::Closure(..) | Value::Function(..) | Value::Opaque(_) => return Ok(value.clone()),
            _ if !mutable || value.is_whole() => return Ok(value.clone()),
            _ if is_array => (array, self.split(value)?),
            _ => return self.slot(value, name, array),
        };
        let part = |(n, part)| {
            let part = self.read(part)?;
            self.variable(&part, &kind.name(name, n), array, mutable)
        };
        Ok(Value::Parts(kind, parts.iter().enumerate().map(part).collect::<Flow<_>>()?))
    }

    /// A mutable place that the user gave no name.
    pub(super) fn temporary(&mut self, value: &Value<'a>, name: &'a str) -> Flow<Value<'a>> {
        // Variables' sites count up from zero.
        self.variable(value, name, Kind::Array(name, Some(self.frame().site(!self.frame().at.0))), true)
    }

    /// A value of the place's type that costs no code. Each array in it is a `Repeat`, unless it is empty.
    pub(super) fn blank(&self, place: &Value<'a>) -> Flow<Value<'a>> {
        let zero = |ty| self.code.constant(ty, 0).into();
        let array = |element, len| Ok(Value::Repeat(self.blank(element)?.into(), len));
        Ok(match place {
            Value::Scalar(term) => zero(term.ty),
            Value::Cell(cell) => zero(self.code.variable(*cell).ty),
            Value::Entry(array, _) => zero(self.entry_type(*array)),
            Value::Memory { ty, .. } => Value::zero(self.code, ty),
            Value::Whole(_, ty) => Value::Repeat(Value::zero(self.code, ty).into(), 0),
            Value::Parts(Kind::Array(..), parts) if !parts.is_empty() => array(&parts[0], parts.len())?,
            Value::Parts(kind, parts) => {
                Value::Parts(*kind, parts.iter().map(|part| self.blank(part)).collect::<Flow<_>>()?)
            }
            Value::Repeat(element, len) | Value::Table(element, len) => array(element, *len)?,
            Value::Slice { base, len, .. } => match self.blank(base)? {
                Value::Repeat(element, _) => Value::Repeat(element, len.leaf().unwrap_or(0) as usize),
                empty => empty,
            },
            Value::Choice(_, options) => self.blank(&options[0])?,
            Value::Ref(_) => Value::Undefined,
            _ => place.clone(),
        })
    }

    fn is_large(&self, array: &Value<'a>) -> Flow<bool> {
        fn leaves(blank: &Value) -> usize {
            match blank {
                Value::Repeat(element, len) => leaves(element) * len,
                Value::Parts(_, parts) => parts.iter().map(leaves).sum(),
                _ => 1,
            }
        }
        Ok(leaves(&self.blank(array)?) > LARGE)
    }

    /// Whether the place is in a captured array that the kernel only reads.
    pub(super) fn is_frozen(&self, place: &Value<'a>) -> bool {
        match place {
            Value::Whole(array, _) | Value::Memory { array, .. } => self.inputs.is_frozen(*array),
            Value::Slice { base, .. } => self.is_frozen(base),
            _ => false,
        }
    }

    pub(super) fn private_copy(&mut self, array: &Value<'a>, name: &str) -> Flow<Value<'a>> {
        let table = self.table(&self.blank(array)?, name, 1, &mut |this, name, ty, len| {
            let array = this.array(name, Type::Scalar(ty), Space::Private(len));
            this.code.emit(Stmt::DeclareArray(array));
            array
        });
        self.write(&table, array)?;
        Ok(table)
    }

    pub(super) fn constant_table(&mut self, array: &Value<'a>, name: &str) -> Flow<Value<'a>> {
        let mut columns = Vec::new();
        gather(array, 0, &mut columns);
        let mut columns = columns.into_iter();
        Ok(self.table(&self.blank(array)?, name, 1, &mut |this, name, ty, _| {
            let (element, leaves) = (Type::Scalar(ty), columns.next().unwrap_or_default());
            let same = |known: &low::Array| {
                known.element == element && matches!(&known.space, Space::Constant(known) if *known == leaves)
            };
            let known = this.out.arrays.iter().position(same).map(ArrayId);
            known.unwrap_or_else(|| this.array(name, element, Space::Constant(leaves)))
        }))
    }

    /// Lays `count` values like `blank` out in one `column(name, type, len)` for each leaf.
    fn table(
        &mut self,
        blank: &Value<'a>,
        name: &str,
        count: usize,
        column: &mut dyn FnMut(&mut Self, &str, Scalar, usize) -> ArrayId,
    ) -> Value<'a> {
        match blank {
            Value::Scalar(term) => Value::Entry(column(self, name, term.ty, count), self.usize(0)),
            Value::Repeat(element, len) if *len > 0 => {
                Value::Table(self.table(element, name, count * len, column).into(), *len)
            }
            Value::Parts(kind, parts) => {
                let part = |(n, part)| self.table(part, &kind.name(name, n), count, column);
                Value::parts(*kind, parts.iter().enumerate().map(part))
            }
            _ => blank.clone(),
        }
    }

    fn entry_type(&self, array: ArrayId) -> Scalar {
        self.out.arrays[array.0].element.leaves()[0]
    }

    /// Where a scalar is, if it is in an array.
    pub(super) fn address(&self, place: &Value<'a>) -> Option<low::Place> {
        match place {
            Value::Entry(array, index) => Some(address(*array, *index, &[], self.entry_type(*array))),
            Value::Memory { array, index, path, ty: Ty::Scalar(ty), packed: None } => {
                Some(address(*array, *index, path, *ty))
            }
            _ => None,
        }
    }

    fn load(&self, place: low::Place) -> Term<'a> {
        let index =
            if let Expr::Var(index) = place.index { self.code.variable(index).name } else { String::new() };
        let name = format!(
            "{}_{}",
            self.out.arrays[place.array.0].name,
            if index.is_empty() { "item" } else { &index }
        );
        self.code.define(place.ty, Expr::Load(place.into())).hint(&name)
    }

    /// What a place holds now.
    pub(super) fn read(&mut self, place: &Value<'a>) -> Flow<Value<'a>> {
        if let Some(address) = self.address(place) {
            return Ok(self.load(address).into());
        }
        if let Some(term) = self.read_packed(place)? {
            return Ok(term.into());
        }
        let kind = match (place, self.kind(place)) {
            _ if place.is_whole() => return Ok(place.clone()),
            (Value::Cell(cell), _) => return Ok(self.get(*cell).into()),
            (Value::Slot(slot), _) => return self.read(&self.read_slot(*slot)),
            (Value::Slice { len, .. }, _) if len.leaf().is_none() => return Ok(place.clone()),
            (Value::Parts(Kind::Owner(_) | Kind::Growing, _), _) => return Ok(place.clone()),
            (Value::Choice(selector, options), _) => return self.branch(*selector, options, &mut Self::read),
            (Value::Repeat(..), _) | (_, None) => return Ok(place.clone()),
            (_, Some(Kind::Array(..))) if self.is_frozen(place) && self.is_large(place)? => {
                return Ok(place.clone());
            }
            (_, Some(Kind::Array(name, _))) => Kind::Array(name, None),
            (_, Some(kind)) => kind,
        };
        Ok(Value::Parts(kind, self.split(place)?.iter().map(|part| self.read(part)).collect::<Flow<_>>()?))
    }

    /// Copies `source`, a value or a place that does not overlap `place`.
    pub(super) fn write(&mut self, place: &Value<'a>, source: &Value<'a>) -> Flow<()> {
        if self.is_frozen(place) {
            return self.refuse(CHANGES_SHARED);
        }
        if place.is_whole() || source.is_whole() {
            return self.refuse("replace or change a whole array in this way: it has no heap");
        }
        if matches!(source, Value::Undefined) || self.write_packed(place, source)? {
            return Ok(());
        }
        if let Some(address) = self.address(place) {
            let value = self.scalar(source)?;
            self.code.emit(Stmt::Store(address, value.expr()));
            return Ok(());
        }
        match (place, self.kind(place)) {
            (Value::Slot(slot), _) => {
                self.read(source).and_then(|reference| self.write_slot(*slot, &reference))
            }
            (Value::Output(capture), _) => self.store_output(*capture, source),
            (Value::Scalar(_), _) => self.refuse(CHANGES_SHARED),
            (Value::Cell(cell), _) => self.scalar(source).map(|value| self.set(*cell, value)),
            (Value::Choice(selector, options), _) => {
                let mut write =
                    |this: &mut Self, option: &_| this.write(option, source).map(|()| Value::unit());
                self.branch(*selector, options, &mut write).map(drop)
            }
            (_, None | Some(Kind::Owner(_) | Kind::Growing)) => self.cannot(place, "assign to this place"),
            (Value::Memory { ty: Ty::Enum(choice), .. }, _) => self.write_enum(place, choice, source),
            (_, Some(kind)) => {
                let source = &self.peel(source);
                let in_scalars = [place, source].iter().any(|side| matches!(side, Value::Parts(..)));
                if matches!(kind, Kind::Array(..)) && !in_scalars {
                    return self.count(self.len(place)?, &mut |this, n| {
                        let (to, from) = (this.element(place, n)?, this.element(source, n)?);
                        this.write(&to, &from)
                    });
                }
                let len = self.len(place)?.leaf().or(self.len(source)?.leaf()).unwrap_or(0);
                (0..len as usize).try_for_each(|n| {
                    let (to, from) = (self.part(place, n)?, self.part(source, n)?);
                    self.write(&to, &from)
                })
            }
        }
    }
}

fn address(array: ArrayId, index: Term, path: &[Step], ty: Scalar) -> low::Place {
    let step = |step: &Step| match step {
        Step::Field(n) => low::Step::Field(*n),
        Step::Element(index) => low::Step::Element(index.expr()),
    };
    low::Place { array, index: index.expr(), path: path.iter().map(step).collect(), ty }
}

/// Appends a constant's leaves to the columns from `first` on, and returns the column after its last.
fn gather(constant: &Value, first: usize, columns: &mut Vec<Vec<u64>>) -> usize {
    match constant {
        Value::Scalar(term) => {
            columns.resize(columns.len().max(first + 1), Vec::new());
            columns[first].extend(term.leaf());
            first + 1
        }
        Value::Parts(Kind::Array(..), parts) => {
            parts.iter().fold(first, |_, part| gather(part, first, columns))
        }
        Value::Repeat(element, len) => (0..*len).fold(first, |_, _| gather(element, first, columns)),
        Value::Parts(_, parts) => parts.iter().fold(first, |next, part| gather(part, next, columns)),
        _ => first,
    }
}
