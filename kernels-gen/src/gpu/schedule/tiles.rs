//! Finds the reads that are worth staging in local memory.
//!
//! Those are what an inner loop reads that several items share, as in a matrix product or a sum over all
//! pairs, and reads that run across the direction in which the items lie, as in a transpose.

use super::Schedule;
use crate::gpu::code::flow::{Definitions, Stride, Strides, mentions};
use crate::gpu::code::{self, Code, For, Home, Stmt, has_checks, is_risky_divisor};
use crate::gpu::nest::Nest;
use crate::ir::BinaryOp;
use crate::low::{ArrayId, Expr, Label, Place, Step, VarId};

/// The largest element that is worth staging, in bytes.
const LARGEST_ELEMENT: usize = 32;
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

/// The elements of one array that one index expression names.
#[derive(Clone, Debug)]
pub struct Tile {
    pub array: ArrayId,
    /// The loop that reads it, or none for a transposed read.
    pub within: Option<Label>,
    /// Outermost first, as laid out in local memory.
    pub sides: Vec<Along>,
    /// Closed: see [`Definitions::close`].
    pub index: Expr,
    /// Which of `sides` is contiguous in global memory.
    pub fastest: usize,
    /// The variables that are loaded from it, with their places.
    pub reads: Vec<(VarId, Place)>,
    /// Whether no read is sure to happen, so that the index may be out of bounds.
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

    /// A tile that is filled across its rows has them lengthened, so that a column falls in different banks.
    pub fn padding(&self) -> u64 {
        match self.within {
            None => 1,
            Some(_) if self.fastest + 1 < self.sides.len() => RUN,
            Some(_) => 0,
        }
    }

    pub fn bytes(&self, code: &Code, schedule: &Schedule, depth: u64) -> u64 {
        let lengths = self.lengths(schedule, depth);
        let row = lengths.get(1).map_or(1, |row| row + self.padding());
        lengths[0] * row * code.arrays[self.array.0].element.size() as u64
    }
}

/// What could be staged, given the counters of the grid's axes.
pub fn find(nest: &Nest, counters: &[VarId]) -> Vec<Tile> {
    // A fault or an endless loop in one item would keep it from the barriers.
    if has_checks(&nest.body) || code::any(&nest.body, &|stmt| matches!(stmt, Stmt::Loop(..))) {
        return Vec::new();
    }
    let counters = &counters[..counters.len().min(2)];
    let (definitions, written) = (Definitions::new(&nest.body), code::changed_arrays(&nest.body));
    let finder = Finder { nest, counters, definitions, written };
    let (mut tiles, wanted) = (Vec::new(), cached(nest));
    for stmt in &nest.body {
        match stmt {
            Stmt::For(inner) if finder.is_in_step(inner) => {
                for part in &inner.body {
                    code::walk(part.alone(), &mut |read| {
                        finder.note(read, Some(inner), !std::ptr::eq(read, part), &mut tiles)
                    });
                }
            }
            _ => finder.note(stmt, None, false, &mut tiles),
        }
    }
    tiles.retain(|tile| wanted.is_empty() || wanted.contains(&tile.array));
    tiles
}

/// The arrays that `cache` clauses name.
fn cached(nest: &Nest) -> Vec<ArrayId> {
    let mut arrays: Vec<_> = nest.levels.iter().flat_map(|level| level.clauses.cache.clone()).collect();
    code::walk(&nest.body, &mut |stmt| {
        if let Stmt::For(inner) = stmt {
            arrays.extend(&inner.clauses.cache);
        }
    });
    arrays
}

/// Warns of each `cache` clause that cannot be followed.
pub fn warn_of_cache(nest: &mut Nest, counters: &[VarId]) {
    let tiles = find(nest, counters);
    for array in cached(nest).into_iter().filter(|&array| tiles.iter().all(|tile| tile.array != array)) {
        let name = &nest.code.arrays[array.0].name;
        nest.code.warnings.push(format!(
            "`cache({name})` has no effect: it needs an inner `for` that reads the same elements of `{name}` in \
             several iterations of the kernel, no `while` loop, and no check that depends on data"
        ));
    }
}

struct Finder<'a> {
    nest: &'a Nest,
    counters: &'a [VarId],
    definitions: Definitions<'a>,
    written: Vec<ArrayId>,
}

impl Finder<'_> {
    /// Whether all the items of a group run the whole loop, the same number of times.
    fn is_in_step(&self, inner: &For) -> bool {
        let shared = |end: Expr| !self.counters.iter().any(|&counter| mentions(&end, counter));
        self.definitions.close(&inner.end).is_some_and(shared) && !code::jumps_out(&inner.body)
    }

    fn note(&self, stmt: &Stmt, within: Option<&For>, speculative: bool, tiles: &mut Vec<Tile>) {
        let Some(tile) = self.tile(stmt, within, speculative) else { return };
        match tiles
            .iter_mut()
            .find(|known| (known.array, known.within, &known.index) == (tile.array, tile.within, &tile.index))
        {
            Some(known) => {
                known.reads.extend(tile.reads);
                known.speculative &= speculative;
            }
            None => tiles.push(tile),
        }
    }

    fn tile(&self, stmt: &Stmt, within: Option<&For>, speculative: bool) -> Option<Tile> {
        let (Stmt::Let(var, Expr::Load(place)), code) = (stmt, &self.nest.code) else { return None };
        let index = self.definitions.close(&place.index)?;
        let foreign = |part: &Expr| match part {
            Expr::Var(var) => {
                self.definitions.loops.contains_key(var) && within.is_none_or(|inner| inner.counter != *var)
            }
            Expr::Binary(BinaryOp::Div | BinaryOp::Rem, _, divisor) => {
                speculative && is_risky_divisor(code, divisor)
            }
            _ => false,
        };
        let varies = |step: &Step| matches!(step, Step::Element(at) if !matches!(at, Expr::Const(..)));
        let constant =
            matches!(code.home(place.array), Home::Global(_)) && !self.written.contains(&place.array);
        let small = code.arrays[place.array.0].element.size() <= LARGEST_ELEMENT;
        if !constant || !small || index.any(foreign) || place.path.iter().any(varies) {
            return None;
        }
        let stride = |counter| {
            Strides::new(&[], counter).of_place(&Place { index: index.clone(), ..(**place).clone() })
        };
        let axes: Vec<_> =
            (0..self.counters.len()).filter(|&axis| mentions(&index, self.counters[axis])).collect();
        let (sides, fastest) = match (within, &axes[..]) {
            (Some(inner), _) if !mentions(&index, inner.counter) || axes.len() == self.counters.len() => {
                return None;
            }
            (Some(_), []) => (vec![Along::Loop], 0),
            (Some(_), &[axis]) => {
                (vec![Along::Loop, Along::Axis(axis)], stride(self.counters[axis]).is_near().into())
            }
            (None, [_, _])
                if !stride(self.counters[0]).is_near()
                    && matches!(stride(self.counters[1]), Stride::Step(1 | -1)) =>
            {
                (vec![Along::Axis(0), Along::Axis(1)], 1)
            }
            _ => return None,
        };
        let (within, reads) = (within.map(|inner| inner.label), vec![(*var, (**place).clone())]);
        Some(Tile { array: place.array, within, sides, index, fastest, reads, speculative })
    }
}
