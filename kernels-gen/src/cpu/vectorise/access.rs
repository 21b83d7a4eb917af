//! Loads, stores and atomics, each by the cheapest means that the lanes' addresses allow.

use super::value::Value;
use super::{Entry, Vectoriser};
use crate::analysis::effects::Effects;
use crate::cpu::code::{Address, Region, Term};
use crate::cpu::layout::Layout;
use crate::ir::Reducer;
use crate::low::{ArrayId, Place, Space};
use crate::types::Scalar;

pub struct Storage<'a> {
    /// One, or for a private array one for each strip.
    copies: Vec<Address<'a>>,
    /// Whether each element is followed by the same element of the strip's other lanes.
    is_interleaved: bool,
}

/// The addresses of one entry's lanes: `start`, plus each varying index times its bytes.
struct Lanes<'a> {
    start: Address<'a>,
    indices: Vec<(Value<'a>, i64)>,
    ty: Scalar,
    /// Whether an `I32` can count the values of this type in the array.
    is_near: bool,
}

impl PartialEq for Lanes<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.start == other.start
            && self
                .indices
                .iter()
                .map(|(index, _)| index.term)
                .eq(other.indices.iter().map(|(index, _)| index.term))
    }
}

impl<'a> Lanes<'a> {
    /// The first lane's address and the number of values from each lane to the next, and whether they are so.
    fn line(&self) -> Option<(Address<'a>, i64, Term<'a>)> {
        let (mut firsts, mut step, mut holds) =
            (Vec::new(), 0i64, self.indices.first()?.0.term.code.bool(true));
        for (index, bytes) in &self.indices {
            let line = index.line()?;
            firsts.push((line.first, *bytes));
            (step, holds) = (step.checked_add(line.step.checked_mul(*bytes)?)?, holds & line.holds);
        }
        let size = self.ty.bytes() as i64;
        (step % size == 0 && step.unsigned_abs() < 1 << 26)
            .then(|| (self.start.indexed(&firsts), step / size, holds))
    }

    /// Each lane's distance from the start in values, or if that is not `near` in bytes.
    fn offsets(&self, zero: Term<'a>) -> Term<'a> {
        let size = if self.is_near { self.ty.bytes() as i64 } else { 1 };
        let part = |&(index, bytes): &(Value<'a>, i64)| if self.is_near { index.low } else { index.term } * i128::from(bytes / size);
        self.indices.iter().map(part).reduce(|a, b| a + b).unwrap_or(zero.cast(if self.is_near {
            Scalar::I32
        } else {
            Scalar::U64
        }))
    }

    /// The address of a lane with this offset.
    fn at(&self, offset: Term<'a>) -> Address<'a> {
        self.start.at(offset, if self.is_near { self.ty } else { Scalar::U8 })
    }
}

impl<'a> Vectoriser<'a> {
    pub(super) fn locate_arrays(&self) -> Vec<Storage<'a>> {
        let changed = Effects::of(self.body.stmts).changed;
        let locate = |(n, array): (usize, &crate::low::Array)| {
            let region = if changed.contains(&ArrayId(n)) { Region::Array(n) } else { Region::Constant };
            let bytes = |leaf: &u64| leaf.to_le_bytes().into_iter().take(array.element.size());
            let copies = match &array.space {
                Space::Global(_) => {
                    vec![Address::new(self.fixed_word(self.header.arrays + n, Scalar::U64), region)]
                }
                Space::Constant(leaves) => vec![self.code.embed(leaves.iter().flat_map(bytes).collect())],
                Space::Private(_) => Vec::new(),
            };
            Storage { copies, is_interleaved: false }
        };
        self.kernel.arrays.iter().enumerate().map(locate).collect()
    }

    pub(super) fn declare_array(&mut self, id: ArrayId) {
        let (array, is_interleaved) = (&self.kernel.arrays[id.0], !self.group.masks.is_empty());
        let Space::Private(len) = array.space else { unreachable!("only a private array is declared") };
        let bytes =
            len.saturating_mul(array.element.size() * if is_interleaved { self.code.isa.lanes() } else { 1 });
        let copies =
            (0..self.group.strips()).map(|_| self.code.allocate(bytes, Region::Array(id.0))).collect();
        self.arrays[id.0] = Storage { copies, is_interleaved };
    }

    fn lanes(&self, place: &Place, entry: Entry) -> Lanes<'a> {
        let (layout, storage) = (Layout::of(self.kernel, place), &self.arrays[place.array.0]);
        let (size, spread) =
            (place.ty.bytes() as i64, if storage.is_interleaved { self.code.isa.lanes() as i64 } else { 1 });
        let indices =
            layout.indices.iter().map(|&(index, bytes)| (self.value(index, entry), bytes as i64 * spread));
        let own = storage.is_interleaved.then(|| (Value::counting_from(self.code.usize(0)), size));
        let (indices, uniform): (Vec<_>, Vec<_>) =
            indices.chain(own).partition(|(index, _)| index.term.varies);
        let uniform: Vec<_> = uniform.into_iter().map(|(index, bytes)| (index.term, bytes)).collect();
        let is_near = self.nest.profile.premises.is_near(place.array, place.ty.bytes())
            && indices.iter().all(|(_, bytes)| bytes % size == 0);
        Lanes {
            start: entry.of(&storage.copies).shifted(layout.offset as i64).indexed(&uniform),
            indices,
            ty: place.ty,
            is_near,
        }
    }

    /// As [`Lanes::line`].
    pub(super) fn line(&self, place: &Place, entry: Entry) -> Option<(Address<'a>, i64, Term<'a>)> {
        self.lanes(place, entry).line()
    }

    /// The first lane's address, if the others are likely to follow it.
    pub(super) fn adjacent(&self, place: &Place, entry: Entry) -> Option<Address<'a>> {
        self.line(place, entry).filter(|&(_, step, _)| step == 1).map(|(first, ..)| first)
    }

    /// `count` is the number of entries that the place's indices have.
    pub(super) fn load(&self, place: &Place, count: usize) -> Vec<Value<'a>> {
        let mut loaded: Vec<(Lanes, Term, Value)> = Vec::new();
        for entry in Entry::all(count.max(self.arrays[place.array.0].copies.len())) {
            let (lanes, mask) = (self.lanes(place, entry), self.mask_of(entry));
            // The rows of a group often read the same.
            let known = loaded
                .iter()
                .find(|(others, same, _)| *others == lanes && *same == mask)
                .map(|&(.., value)| value);
            let value = known.unwrap_or_else(|| match lanes.indices[..] {
                [] => self.if_active(entry, &[place.ty], || vec![self.code.load(lanes.start, place.ty)])[0]
                    .into(),
                _ => self.load_lanes(&lanes, mask).into(),
            });
            loaded.push((lanes, mask, value));
        }
        loaded.into_iter().map(|(.., value)| value).collect()
    }

    fn load_lanes(&self, lanes: &Lanes<'a>, mask: Term<'a>) -> Term<'a> {
        let (code, ty) = (self.code, lanes.ty);
        let gather = || match lanes.offsets(code.usize(0)) {
            offsets if lanes.is_near => code.gather(lanes.start, offsets, ty, mask),
            offsets => code
                .each_lane(mask, &[offsets], &[ty], true, |lane| vec![code.load(lanes.at(lane[0]), ty)])[0],
        };
        let Some((first, step, holds)) = lanes.line() else { return gather() };
        let is_dense = step.abs() <= code.isa.dense_step() && ty != Scalar::Bool;
        if step != 1 && !is_dense && holds.leaf().is_none() {
            return gather();
        }
        if step > 0 && is_dense {
            self.prefetch(first, step as usize * ty.bytes() * code.isa.lanes());
        }
        let blank = code.constant(ty, 0).spread();
        code.choose(if is_dense && step != 1 { holds & mask.all() } else { holds }, 0.9, blank, |is_line| {
            match step {
                _ if !is_line => gather(),
                0 => code.load(first, ty),
                1 => code.load_lanes(first, ty, mask),
                _ if is_dense => self.load_dense(first, step, ty),
                _ => code.gather(
                    first,
                    code.per_lane(Scalar::I32, |lane| (lane as i64 * step) as u64),
                    ty,
                    mask,
                ),
            }
        })
    }

    /// Loads all from the lowest lane to the highest, and no more.
    fn load_dense(&self, first: Address<'a>, step: i64, ty: Scalar) -> Term<'a> {
        let (code, lanes) = (self.code, self.code.isa.lanes() as i64);
        let (lowest, span) = ((step * (lanes - 1)).min(0), step.abs() * (lanes - 1) + 1);
        let starts: Vec<_> = (0..span).step_by(lanes as usize).map(|start| start.min(span - lanes)).collect();
        let load = |start: &i64| {
            code.load_lanes(first.shifted((lowest + start) * ty.bytes() as i64), ty, code.bool(true))
        };
        Term::shuffle(&starts.iter().map(load).collect::<Vec<_>>(), |lane| {
            let place = lane as i64 * step - lowest;
            (place / lanes * lanes + place - starts[(place / lanes) as usize]) as usize
        })
    }

    pub(super) fn store(&self, place: &Place, values: &[Value<'a>]) {
        let code = self.code;
        for entry in Entry::all(self.entries_storing(place, values)) {
            let (lanes, value, mask) = (self.lanes(place, entry), entry.of(values).term, self.mask_of(entry));
            let scatter = || match lanes.offsets(code.usize(0)) {
                offsets if lanes.is_near => code.scatter(lanes.start, offsets, value, mask),
                offsets => self
                    .each_address(&lanes, offsets, value, mask, |address, value| code.store(address, value)),
            };
            match lanes.line() {
                _ if self.group.masks.is_empty() => code.store(lanes.start, value),
                Some((first, 1, holds)) => code.either(holds, 0.9, |is_line| {
                    if is_line { self.store_adjacent(place.array, first, value, mask) } else { scatter() }
                }),
                Some((first, -1, holds)) if value.ty != Scalar::Bool => {
                    code.either(holds & mask.all(), 0.9, |is_line| {
                        let last = code.isa.lanes() - 1;
                        let lowest = first.shifted(-((last * value.ty.bytes()) as i64));
                        if is_line {
                            code.store_lanes(
                                lowest,
                                Term::shuffle(&[value.spread()], |lane| last - lane),
                                code.bool(true),
                            )
                        } else {
                            scatter()
                        }
                    })
                }
                Some((first, step, holds)) if holds.leaf() == Some(1) => {
                    code.scatter(
                        first,
                        code.per_lane(Scalar::I32, |lane| (lane as i64 * step) as u64),
                        value,
                        mask,
                    );
                }
                _ => scatter(),
            }
        }
    }

    /// Scalar rows that all store the same need do so only once.
    fn entries_storing(&self, place: &Place, values: &[Value]) -> usize {
        let mut count = values.len().max(self.group.masks.len()).max(self.arrays[place.array.0].copies.len());
        place.indices(&mut |index| index.each_var(&mut |var| count = count.max(self.vars[var.0].len())));
        count
    }

    pub(super) fn atomic(&self, reducer: Reducer, place: &Place, values: &[Value<'a>]) {
        let (code, is_shared) = (self.code, self.schedule.shared.contains(&place.array));
        let update = |address, value: Term<'a>| match is_shared {
            true => code.combine_atomically(address, reducer, value),
            false => code.store(address, code.load(address, value.ty).combine(reducer, value)),
        };
        for entry in Entry::all(self.group.strips()) {
            let (lanes, value, mask) = (self.lanes(place, entry), entry.of(values).term, self.mask_of(entry));
            let singly = || self.each_address(&lanes, lanes.offsets(code.usize(0)), value, mask, update);
            match lanes.line() {
                _ if self.group.masks.is_empty() => update(lanes.start, value),
                Some((first, 1, holds)) if !is_shared => code.either(holds, 0.9, |is_line| match is_line {
                    true => code.store_lanes(
                        first,
                        code.load_lanes(first, place.ty, mask).combine(reducer, value),
                        mask,
                    ),
                    false => singly(),
                }),
                _ => singly(),
            }
        }
    }

    fn each_address(
        &self,
        lanes: &Lanes<'a>,
        offsets: Term<'a>,
        value: Term<'a>,
        mask: Term<'a>,
        visit: impl Fn(Address<'a>, Term<'a>),
    ) {
        self.code.each_lane(mask, &[offsets, value], &[], true, |lane| {
            visit(lanes.at(lane[0]), lane[1]);
            Vec::new()
        });
    }
}
