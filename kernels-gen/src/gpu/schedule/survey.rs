//! Measures the traits of a nest that the choice of a schedule turns on.

use crate::gpu::code::build::constant;
use crate::gpu::code::flow::{Stride, Strides};
use crate::gpu::code::{self, Access, For, Home, Stmt};
use crate::gpu::nest::Nest;
use crate::gpu::nest::inner_loops::SHORTEST_SHARED;
use crate::gpu::nest::shared_loops::carried;
use crate::gpu::nest::sizes::Sizes;
use crate::ir::BinaryOp;
use crate::low::{Expr, Label, Place, VarId};
use std::cmp::Reverse;
use std::collections::HashSet;

/// The most expression nodes in a body that is worth copying.
const SMALL: usize = 400;

pub struct Survey {
    /// The levels, starting with the one along which the most accesses are contiguous.
    pub order: Vec<usize>,
    /// What one iteration reads from different arrays.
    pub bytes_loaded: u64,
    /// The value that the user's variable starts from along the fastest level, if that is a constant.
    pub start: u64,
    pub loads_in_loops: usize,
    pub is_small: bool,
    /// Whether copies of the body are at least worth timing.
    pub is_copiable: bool,
    /// How many copies along each side of a tile leave its accumulators in registers.
    pub most_copies: u64,
    pub has_loops: bool,
    /// Whether some loop runs until a condition is met.
    pub diverges: bool,
    /// Whether a gang would have to run some long loop as if it had one lane.
    pub has_serial_loops: bool,
    pub has_vector_loops: bool,
    pub vector_length: Option<u64>,
    pub asks_for_tiles: bool,
    /// The outermost inner loops that lanes could share.
    pub rows: Vec<Row>,
    /// Whether sharing them, or the `vector` loops, regroups float arithmetic.
    pub carries_floats: bool,
}

pub struct Row {
    pub label: Label,
    pub trips: u64,
    /// Whether it runs along memory that neighbouring iterations of the nest do not.
    pub is_contiguous: bool,
}

impl Survey {
    pub fn new(nest: &Nest, sizes: &Sizes) -> Self {
        let (code, body) = (&nest.code, &nest.body[..]);
        let mut loops = Vec::new();
        code::walk(body, &mut |stmt| {
            if let Stmt::For(inner) = stmt {
                loops.push(inner);
            }
        });
        let clauses =
            || nest.levels.iter().map(|level| &level.clauses).chain(loops.iter().map(|inner| &inner.clauses));
        let order = order(nest, sizes);
        let (across, outermost) = (Strides::new(body, nest.levels[order[0]].counter), outermost_loops(body));
        let rows: Vec<_> = outermost.iter().filter_map(|stmt| row(stmt, nest, sizes, &across)).collect();
        let is_brief = |stmt: &Stmt| matches!(stmt, Stmt::For(inner) if trips(inner, sizes) < SHORTEST_SHARED && !code::any(&inner.body, &Stmt::is_loop));
        let is_row = |stmt: &Stmt| {
            rows.iter().any(|row| Some(row.label) == stmt.label() && row.trips >= SHORTEST_SHARED)
        };
        let shared = loops
            .iter()
            .filter(|inner| inner.clauses.vector || rows.iter().any(|row| row.label == inner.label));
        let (mut size, mut carried_bytes) = (0, 0);
        code::walk_exprs(body, &mut |_| size += 1);
        code::walk(body, &mut |stmt| match stmt {
            Stmt::Declare(var, _) => carried_bytes += code.ty(*var).bytes(),
            Stmt::DeclareArray(_) => size += SMALL,
            _ => {}
        });
        // Several reads of one array are mostly of neighbours, which come from the cache.
        let reads = global(nest, body).filter(|(_, access)| *access == Access::Read);
        let streams: HashSet<_> =
            reads.map(|(place, _)| (place.array, &place.path, place.ty.bytes())).collect();
        let in_loop =
            |stmt: &Stmt| global(nest, stmt.alone()).filter(|(_, access)| *access == Access::Read).count();
        Self {
            bytes_loaded: streams.iter().map(|&(.., bytes)| bytes as u64).sum(),
            loads_in_loops: body
                .iter()
                .filter(|stmt| code::any(stmt.alone(), &Stmt::is_loop))
                .map(in_loop)
                .sum(),
            start: body.iter().find_map(|stmt| start(stmt, nest.levels[order[0]].counter)).unwrap_or(0),
            is_small: size <= SMALL,
            is_copiable: size <= 4 * SMALL,
            most_copies: match carried_bytes {
                0..=4 if size <= SMALL / 4 => 8,
                0..=16 if size <= SMALL / 2 => 4,
                _ => 2,
            },
            has_loops: code::any(body, &Stmt::is_loop),
            diverges: code::any(body, &|stmt| {
                stmt.is_loop() && stmt.blocks().any(|block| code::jumps_out(block))
            }),
            has_serial_loops: !outermost.iter().all(|stmt| is_brief(stmt) || is_row(stmt)),
            has_vector_loops: loops.iter().any(|inner| inner.clauses.vector),
            vector_length: clauses().find_map(|clauses| clauses.vector_length).map(|lanes| lanes as u64),
            asks_for_tiles: clauses().any(|clauses| !clauses.tile.is_empty() || !clauses.cache.is_empty()),
            carries_floats: shared
                .filter_map(|inner| carried(inner))
                .flatten()
                .any(|(var, _)| code.ty(var).is_float()),
            order,
            rows,
        }
    }
}

fn global<'a>(nest: &'a Nest, body: &'a [Stmt]) -> impl Iterator<Item = (&'a Place, Access)> {
    code::accesses(body)
        .into_iter()
        .filter(|(place, _)| matches!(nest.code.home(place.array), Home::Global(_)))
}

fn start(stmt: &Stmt, counter: VarId) -> Option<u64> {
    match stmt {
        Stmt::Let(_, Expr::Binary(BinaryOp::Add, start, turn)) if **turn == Expr::Var(counter) => {
            constant(start)
        }
        _ => None,
    }
}

fn order(nest: &Nest, sizes: &Sizes) -> Vec<usize> {
    let score = |level: usize| {
        let strides = Strides::new(&nest.body, nest.levels[level].counter);
        let weigh = |stmt: &Stmt| {
            let near = global(nest, stmt.alone()).map(|(place, access)| match strides.of_place(place) {
                Stride::Step(1 | -1) if access == Access::Read => 2,
                Stride::Step(1 | -1) => 3,
                stride => u64::from(stride.is_near()),
            });
            near.sum::<u64>() * if stmt.is_loop() { 8 } else { 1 }
        };
        (sizes.extents[level] > 1, nest.body.iter().map(weigh).sum::<u64>())
    };
    let mut order: Vec<_> = (0..nest.levels.len()).rev().collect();
    order.sort_by_cached_key(|&level| Reverse(score(level)));
    order
}

fn trips(inner: &For, sizes: &Sizes) -> u64 {
    let likely = sizes.trips.iter().find(|(label, _)| *label == inner.label).map(|(_, trips)| *trips);
    constant(&inner.end).or(likely).unwrap_or(0)
}

/// The loops of `body` that are in no other.
fn outermost_loops(body: &[Stmt]) -> Vec<&Stmt> {
    let inside = |stmt| {
        if Stmt::is_loop(stmt) {
            vec![stmt]
        } else {
            stmt.blocks().flat_map(|block| outermost_loops(block)).collect()
        }
    };
    body.iter().flat_map(inside).collect()
}

fn row(stmt: &Stmt, nest: &Nest, sizes: &Sizes, across: &Strides) -> Option<Row> {
    let Stmt::For(inner) = stmt else { return None };
    let independent = inner.independent || code::changed_arrays(&inner.body).is_empty();
    carried(inner).filter(|_| independent && !inner.clauses.seq)?;
    let along = Strides::new(&inner.body, inner.counter);
    let apart = |place| across.of_place(place) != Stride::Fixed && !across.of_place(place).is_near();
    let is_contiguous =
        global(nest, &inner.body).any(|(place, _)| along.of_place(place).is_near() && apart(place));
    Some(Row { label: inner.label, trips: trips(inner, sizes), is_contiguous })
}

/// The most iterations of any `vector` loop in `body`.
pub fn longest_shared_loop(body: &[Stmt], sizes: &Sizes) -> u64 {
    let mut longest = 1;
    code::walk(body, &mut |stmt| match stmt {
        Stmt::For(inner) if inner.clauses.vector => longest = longest.max(trips(inner, sizes)),
        _ => {}
    });
    longest.min(u32::MAX.into())
}
