//! Finds the accesses that can go through local memory.
//!
//! Three kinds gain by it: what an inner loop reads that several items share, as in a matrix product or a sum over
//! all pairs; an item's own row, which it walks while its neighbours walk theirs, as in a recurrence along memory;
//! and reads that run across the direction in which the items lie, as in a transpose.

use super::Schedule;
use crate::analysis::affine::Forms;
use crate::gpu::code::flow::{self, Definitions, Stride, Strides};
use crate::gpu::code::{self, Access, Code, For, Stmt, has_checks};
use crate::gpu::nest::Nest;
use crate::low::{ArrayId, Expr, Label, Place, Step, VarId};
use crate::types::Type;
use std::collections::HashMap;
use std::sync::Arc;

/// The largest element that is worth staging, and the most that a tile holds for one step of one item, in bytes.
const LARGEST_ELEMENT: usize = 32;
const LARGEST_ENTRY: u64 = 256;
/// The fewest steps of a loop within a loop that repay the barriers of tiling it.
const SHORTEST_NESTED: u64 = 16;
/// How many of an item's copies lie side by side, so that one wide load from local memory serves them.
pub const RUN: u64 = 4;

/// A direction in which a tile extends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Along {
    /// The first or second axis of the grid.
    Axis(usize),
    /// The inner loop.
    Loop,
}

/// The elements of one array that one index expression names, with those a small constant further on.
#[derive(Clone, Debug)]
pub struct Tile {
    pub array: ArrayId,
    /// The loop that touches it, or none for a transposed read.
    pub within: Option<Label>,
    /// Outermost first, as laid out in local memory.
    pub sides: Vec<Along>,
    /// Closed: see [`Definitions::close`].
    pub index: Expr,
    /// Which of `sides` is contiguous in global memory.
    pub fastest: usize,
    /// Each access, with how many elements beyond `index` it lies.
    pub places: Vec<(Place, u64)>,
    /// Whether several items read each element.
    pub is_shared: bool,
    pub is_read: bool,
    pub is_written: bool,
    /// Whether some of it may not be read at all, so that the index may be out of bounds.
    pub speculative: bool,
}

impl Tile {
    pub fn lengths(&self, schedule: &Schedule, depth: u64) -> Vec<u64> {
        let length = |side: &Along| match *side {
            Along::Axis(axis) => schedule.axes[axis].span() + schedule.skew_of(axis),
            Along::Loop => depth,
        };
        self.sides.iter().map(length).collect()
    }

    /// How many consecutive elements it holds at each point.
    pub fn width(&self) -> u64 {
        1 + self.places.iter().map(|(_, offset)| *offset).max().unwrap_or(0)
    }

    /// The different scalars that it holds at each point.
    pub fn parts(&self) -> Vec<&(Place, u64)> {
        let is_first = |(at, (place, offset)): &(usize, &(Place, u64))| {
            self.places[..*at].iter().all(|(known, other)| (&known.path, other) != (&place.path, offset))
        };
        self.places.iter().enumerate().filter(is_first).map(|(_, part)| part).collect()
    }

    /// The element and the length of its local array. A tile that is filled across its rows has them lengthened, so
    /// that a column falls in different banks.
    pub fn layout(&self, code: &Code, schedule: &Schedule, depth: u64) -> (Type, usize) {
        let padding = match self.within {
            Some(_) if self.fastest + 1 == self.sides.len() => 0,
            Some(_) if self.is_shared => RUN,
            _ => 1,
        };
        let (lengths, width) = (self.lengths(schedule, depth), self.width());
        let entry = (width > 1).then(|| width.next_multiple_of(if width > 2 { RUN } else { 1 }));
        let nested = entry.into_iter().chain(lengths.get(1).map(|row| row + padding));
        let element = nested.fold(code.arrays[self.array.0].element.clone(), |inner, len| {
            Type::Array(Arc::new(inner), len as usize)
        });
        (element, lengths[0] as usize)
    }
}

/// The local memory that tiles take. Those of different loops share an array where their layouts agree.
pub fn local_bytes(code: &Code, tiles: &[Tile], schedule: &Schedule, depth: u64) -> u64 {
    let (mut counts, mut most) = (HashMap::new(), HashMap::new());
    for tile in tiles {
        let layout = tile.layout(code, schedule, depth);
        let count = counts.entry((tile.within, layout.clone())).and_modify(|count| *count += 1).or_insert(1);
        let most = most.entry((tile.within.is_some(), layout)).or_insert(0);
        *most = (*count).max(*most);
    }
    most.into_iter().map(|((_, (element, len)), count)| (element.size() * len * count) as u64).sum()
}

/// What a schedule stages.
pub fn staged(nest: &Nest, schedule: &Schedule, ahead: bool) -> Vec<Tile> {
    let sides = 1 + usize::from(schedule.axes.get(1).is_some_and(|axis| axis.span() > 1));
    let levels: Vec<_> = schedule.axes[..sides].iter().map(|axis| axis.level).collect();
    find(nest, &levels, ahead)
}

/// What can be staged by work-groups that extend along these one or two levels. Rows that the items already walk
/// side by side count only if they are to be fetched `ahead`.
pub fn find(nest: &Nest, levels: &[usize], ahead: bool) -> Vec<Tile> {
    // A fault or an endless loop in one item would keep it from the barriers.
    let is_whole = nest.inside == Expr::TRUE;
    let may_stall =
        |stmt: &Stmt| matches!(stmt, Stmt::Loop(..)) || !is_whole && matches!(stmt, Stmt::Call(..));
    if has_checks(&nest.body) || code::any(&nest.body, &may_stall) {
        return Vec::new();
    }
    let counters = levels.iter().map(|&level| nest.levels[level].counter).collect();
    let (definitions, forms) = (Definitions::new(&nest.body), flow::forms(&nest.code, &[]));
    let (written, wanted) = (code::changed_arrays(&nest.body), cached(nest));
    let mut finder = Finder {
        code: &nest.code,
        counters,
        definitions,
        forms,
        written,
        wanted,
        is_whole,
        ahead,
        around: Vec::new(),
    };
    let mut tiles = Vec::new();
    for stmt in &nest.body {
        if let Stmt::Let(_, Expr::Load(place)) = stmt {
            finder.note(place, Access::Load, None, !is_whole, &mut tiles);
        }
    }
    tiles.extend(finder.in_loops(&nest.body));
    tiles
}

/// Warns of each `cache` clause that no schedule like this one can follow.
pub fn warn_of_cache(nest: &mut Nest, schedule: &Schedule) {
    let levels: Vec<_> = schedule.axes.iter().take(2).map(|axis| axis.level).collect();
    for array in cached(nest) {
        if (1..=levels.len())
            .all(|sides| find(nest, &levels[..sides], false).iter().all(|tile| tile.array != array))
        {
            let name = &nest.code.arrays[array.0].name;
            nest.code.warnings.push(format!(
                "`cache({name})` has no effect: it needs an inner `for` that reads the same elements of `{name}` in \
                 several iterations of the kernel, no `while` loop, and no check that depends on data"
            ));
        }
    }
}

/// The arrays that `cache` clauses name.
fn cached(nest: &Nest) -> Vec<ArrayId> {
    let levels = nest.levels.iter().map(|level| &level.clauses);
    levels
        .chain(code::loops(&nest.body).into_iter().map(|inner| &inner.clauses))
        .flat_map(|clauses| clauses.cache.clone())
        .collect()
}

/// Whether the bounds of a loop differ among the items of a group whose counters these are.
pub fn is_ragged(bounds: &[Expr; 2], counters: &[VarId]) -> bool {
    bounds.iter().any(|bound| counters.iter().any(|counter| bound.mentions(*counter)))
}

struct Finder<'a> {
    code: &'a Code,
    counters: Vec<VarId>,
    definitions: Definitions<'a>,
    forms: Forms,
    written: Vec<ArrayId>,
    /// If any, the only arrays to stage.
    wanted: Vec<ArrayId>,
    /// Whether every point of the box is an iteration.
    is_whole: bool,
    ahead: bool,
    /// The counters of the loops that enclose the one in hand.
    around: Vec<VarId>,
}

impl Finder<'_> {
    /// The tiles of the loops that stand directly in `body`, or else of the loops directly in those.
    fn in_loops(&mut self, body: &[Stmt]) -> Vec<Tile> {
        let mut all = Vec::new();
        for inner in body.iter().filter_map(Stmt::as_for).filter(|inner| !code::jumps_out(&inner.body)) {
            let close = |bound| self.definitions.close(bound).filter(|bound| self.code.is_harmless(bound));
            let (Some(start), Some(end)) = (close(&inner.start), close(&inner.end)) else { continue };
            let is_ragged = is_ragged(&[start, end], &self.counters);
            if !self.around.is_empty() && inner.trips.likely < SHORTEST_NESTED {
                continue;
            }
            self.around.push(inner.counter);
            let mut tiles = if is_ragged { Vec::new() } else { self.in_loops(&inner.body) };
            if tiles.is_empty() {
                tiles = self.in_loop(inner, is_ragged || !self.is_whole);
            }
            self.around.pop();
            all.extend(tiles);
        }
        all
    }

    /// If `is_partial`, some items of a group skip steps that others take.
    fn in_loop(&mut self, inner: &For, is_partial: bool) -> Vec<Tile> {
        let (mut tiles, mut unstaged) = (Vec::new(), Vec::new());
        for part in &inner.body {
            code::walk(part.alone(), &mut |stmt| {
                for (place, access) in code::own_accesses(stmt) {
                    let is_sure = std::ptr::eq(stmt, part) && !is_partial;
                    if self.note(place, access, Some(inner), !is_sure, &mut tiles).is_none() {
                        unstaged.push(place.array);
                    }
                }
            });
        }
        // If the loop changes an array, one tile must hold all that it touches of it, and no two steps may share a part.
        for array in code::changed_arrays(&inner.body) {
            let own: Vec<_> = tiles.iter().filter(|tile| tile.array == array).collect();
            let stride = own.first().and_then(|tile| self.forms.stride(&tile.index, inner.counter));
            let moves = stride.is_some_and(|stride| self.code.is_nonzero(&self.forms, &stride));
            if !(moves && own.len() == 1 && own[0].parts().len() == 1) || unstaged.contains(&array) {
                tiles.retain(|tile| tile.array != array);
            }
        }
        tiles
    }

    /// Adds an access to a tile, if it can have one.
    fn note(
        &mut self,
        place: &Place,
        access: Access,
        within: Option<&For>,
        speculative: bool,
        tiles: &mut Vec<Tile>,
    ) -> Option<()> {
        let tile = self.tile(place, access, within, speculative)?;
        let (size, form) = (self.code.arrays[tile.array.0].element.size() as u64, self.forms.of(&tile.index));
        for known in tiles.iter_mut().filter(|known| (known.array, known.within) == (tile.array, tile.within))
        {
            let gap = form
                .minus(&self.forms.of(&known.index))
                .as_constant()
                .and_then(|gap| u64::try_from(gap).ok());
            // One test of bounds serves only one element, and only a short side leaves room for long entries.
            let is_near = |gap: &u64| {
                *gap == 0
                    || !speculative
                        && !known.speculative
                        && known.sides.len() == 1
                        && gap.saturating_add(1).saturating_mul(size) <= LARGEST_ENTRY
            };
            if let Some(gap) = gap.filter(|gap| {
                is_near(gap) && self.code.type_of(&known.index) == self.code.type_of(&tile.index)
            }) {
                known.places.push((place.clone(), gap));
                known.speculative &= speculative;
                known.is_read |= tile.is_read && !known.is_written;
                known.is_written |= tile.is_written;
                return Some(());
            }
        }
        tiles.push(tile);
        Some(())
    }

    fn tile(&self, place: &Place, access: Access, within: Option<&For>, speculative: bool) -> Option<Tile> {
        let (code, index) = (self.code, self.definitions.close(&place.index)?);
        let foreign = |part: &Expr| match part {
            Expr::Var(var) => self.definitions.loops.contains_key(var) && !self.around.contains(var),
            _ => speculative && code.may_trap(part),
        };
        let varies = |step: &Step| matches!(step, Step::Element(at) if at.leaf().is_none());
        let is_wanted = self.wanted.is_empty() || self.wanted.contains(&place.array);
        // What no item is sure to read may be another group's to write.
        let may_race = self.written.contains(&place.array) && (speculative || within.is_none());
        let is_fit = code.is_global(place.array)
            && code.arrays[place.array.0].element.size() <= LARGEST_ELEMENT
            && access != Access::Atomic;
        if !is_fit || !is_wanted || may_race || index.any(foreign) || place.path.iter().any(varies) {
            return None;
        }
        let stride = |counter| Strides::new(&[], counter).of(&index);
        let axes: Vec<_> =
            (0..self.counters.len()).filter(|&axis| index.mentions(self.counters[axis])).collect();
        let is_shared = within.is_some() && axes.len() < self.counters.len();
        let (sides, fastest) = match (within, &axes[..]) {
            (Some(inner), _) if !index.mentions(inner.counter) || is_shared && access == Access::Store => {
                return None;
            }
            (Some(_), []) => (vec![Along::Loop], 0),
            (Some(inner), &[axis]) => {
                let is_coalesced = stride(self.counters[axis]).is_near();
                let gains =
                    is_shared || if is_coalesced { self.ahead } else { stride(inner.counter).is_near() };
                (gains.then(|| vec![Along::Loop, Along::Axis(axis)])?, is_coalesced.into())
            }
            (None, [_, _])
                if !stride(self.counters[0]).is_near()
                    && matches!(stride(self.counters[1]), Stride::Step(1 | -1)) =>
            {
                (vec![Along::Axis(0), Along::Axis(1)], 1)
            }
            _ => return None,
        };
        let (within, places, is_read) =
            (within.map(|inner| inner.label), vec![(place.clone(), 0)], access == Access::Load);
        Some(Tile {
            array: place.array,
            within,
            sides,
            index,
            fastest,
            places,
            is_shared,
            is_read,
            is_written: !is_read,
            speculative,
        })
    }
}
