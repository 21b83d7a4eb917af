//! Stores to the fields of adjacent records, as in `z[2 * i]` and `z[2 * i + 1]`, or `p[i].x` and `p[i].y`.
//!
//! Each would be a scatter. So they are put off while nothing could tell, and then shuffled into whole vectors.

use super::{Entry, Vectoriser};
use crate::cpu::code::{Address, Term};
use crate::low::{ArrayId, Expr, Place, Stmt};
use crate::types::Scalar;

/// The lanes of one strip's access: the first one's address, and the number of values from each to the next.
#[derive(Clone, Copy)]
pub struct Field<'a> {
    array: ArrayId,
    strip: usize,
    ty: Scalar,
    first: Address<'a>,
    step: i64,
}

impl Field<'_> {
    /// The number of values from `other` on to it, if that is the same in all lanes.
    fn place_after(&self, other: &Self) -> Option<i64> {
        let is_alike = |field: &Self| (field.array, field.strip, field.ty, field.step);
        let (bytes, size) = (self.first.distance(other.first)?, self.ty.bytes() as i64);
        (is_alike(self) == is_alike(other) && bytes % size == 0).then_some(bytes / size)
    }

    /// Different lanes and strips never meet, since they are independent.
    fn may_meet(&self, other: &Self) -> bool {
        (self.array, self.strip) == (other.array, other.strip)
            && self.place_after(other).is_none_or(|place| place == 0)
    }
}

/// The stores that are put off. No two touch one byte.
pub type Pending<'a> = Vec<(Field<'a>, Term<'a>)>;

impl<'a> Vectoriser<'a> {
    /// Absent unless all lanes are active, and a few values apart.
    fn fields(&self, place: &Place) -> Option<Vec<Field<'a>>> {
        let field =
            |entry: Entry| {
                let (first, step, holds) = self.line(place, entry)?;
                let is_dense = (2..=self.code.isa.dense_step()).contains(&step) && place.ty != Scalar::Bool;
                (is_dense && holds.leaf() == Some(1) && self.mask_of(entry).leaf() == Some(1))
                    .then_some(Field { array: place.array, strip: entry.index, ty: place.ty, first, step })
            };
        (!self.group.masks.is_empty()).then(|| Entry::all(self.group.masks.len()).map(field).collect())?
    }

    /// Whether it has put the statement off. If not, the statement is free to run.
    pub(super) fn puts_off(&self, stmt: &Stmt, pending: &mut Pending<'a>) -> bool {
        if !pending.is_empty() && !self.may_overtake(stmt, pending) {
            self.store_pending(pending);
        }
        let Stmt::Store(place, value) = stmt else { return false };
        let Some(fields) = self.fields(place) else { return false };
        let values = self.evaluate(value);
        let own = |entry: Entry| entry.of(&values).term.spread();
        pending.extend(fields.into_iter().zip(Entry::all(self.group.masks.len()).map(own)));
        true
    }

    fn may_overtake(&self, stmt: &Stmt, pending: &Pending<'a>) -> bool {
        let is_apart = |place: &Place| {
            let meets = |field: &Field| pending.iter().any(|(other, _)| field.may_meet(other));
            pending.iter().all(|(field, _)| field.array != place.array)
                || self.fields(place).is_some_and(|fields| !fields.iter().any(meets))
        };
        let mut may = match stmt {
            Stmt::Check { holds, .. } => return self.is_proved(holds),
            Stmt::Store(place, _) => is_apart(place),
            _ => matches!(stmt, Stmt::Let(..) | Stmt::Declare(..) | Stmt::Assign(..) | Stmt::Reduce(..)),
        };
        stmt.exprs(&mut |expr| {
            may = may && !expr.any(|part| matches!(part, Expr::Load(place) if !is_apart(place)))
        });
        may
    }

    pub(super) fn store_pending(&self, pending: &mut Pending<'a>) {
        while let Some(&(mut lowest, _)) = pending.first() {
            for (field, _) in pending.iter() {
                if field.place_after(&lowest).is_some_and(|place| place < 0) {
                    lowest = *field;
                }
            }
            let mut record = vec![None; lowest.step as usize];
            pending.retain(|(field, value)| {
                let slot = field.place_after(&lowest).and_then(|place| record.get_mut(place as usize));
                slot.map(|slot| *slot = Some(*value)).is_none()
            });
            self.store_records(lowest, &record);
        }
    }

    /// `record` has the values of those fields that are stored, from `lowest` on.
    fn store_records(&self, Field { array, ty, first, .. }: Field<'a>, record: &[Option<Term<'a>>]) {
        let (code, lanes, step) = (self.code, self.code.isa.lanes(), record.len());
        let stored: Vec<_> = (0..step).filter(|&field| record[field].is_some()).collect();
        let values: Vec<_> = record.iter().flatten().copied().collect();
        let at = |place: usize| first.shifted((place * ty.bytes()) as i64);
        if stored.len() < step && !code.isa.has_mask_registers() {
            let places = code.per_lane(Scalar::I32, |lane| (lane * step) as u64);
            let scatter = |(&field, value)| code.scatter(at(field), places, value, code.bool(true));
            return stored.iter().zip(values).for_each(scatter);
        }
        for start in (0..step * lanes).step_by(lanes) {
            let source = |lane: usize| stored.iter().position(|&field| field == (start + lane) % step);
            let vector =
                Term::shuffle(&values, |lane| source(lane).unwrap_or(0) * lanes + (start + lane) / step);
            let mask = match stored.len() == step {
                true => code.bool(true),
                false => code.per_lane(Scalar::I32, |lane| source(lane).is_some().into()).differs(0),
            };
            self.store_adjacent(array, at(start), vector, mask);
        }
    }
}
