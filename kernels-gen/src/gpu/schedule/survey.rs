//! Measures the traits of a nest that the shapes of its schedules turn on.

use crate::gpu::code::flow::{Stride, Strides};
use crate::gpu::code::{self, Access, For, Home, Stmt};
use crate::gpu::nest::Nest;
use crate::gpu::nest::shared_loops::is_shareable;
use crate::ir::BinaryOp;
use crate::low::{Expr, Place, VarId};
use std::cmp::Reverse;
use std::collections::HashSet;

pub struct Survey {
    /// The levels, starting with the one along which the most accesses are contiguous.
    pub order: Vec<usize>,
    /// What one iteration reads from different arrays.
    pub bytes_loaded: u64,
    /// The value that the user's variable starts from along the fastest level, if that is a constant.
    pub start: u64,
    /// The expression nodes of the body.
    pub size: u64,
    /// The bytes of the variables that change.
    pub carried_bytes: u64,
    /// The bytes of the arrays that an iteration, or a function, declares.
    pub private_bytes: u64,
    pub has_loops: bool,
    /// Whether some loop runs until a condition is met.
    pub diverges: bool,
    pub vector_length: Option<u64>,
    pub asks_for_tiles: bool,
}

impl Survey {
    pub fn new(nest: &Nest) -> Self {
        let (code, body, order) = (&nest.code, &nest.body[..], order(nest));
        let loops = code::loops(body);
        let clauses =
            || nest.levels.iter().map(|level| &level.clauses).chain(loops.iter().map(|inner| &inner.clauses));
        let private = code
            .arrays
            .iter()
            .map(|array| if let Home::Private(len) = array.home { len * array.element.size() } else { 0 });
        // Several reads of one array are mostly of neighbours, which come from the cache.
        let reads = in_memory(nest, body).filter(|(_, access)| *access == Access::Load);
        let streams: HashSet<_> =
            reads.map(|(place, _)| (place.array, &place.path, place.ty.bytes())).collect();
        Self {
            bytes_loaded: streams.iter().map(|&(.., bytes)| bytes as u64).sum(),
            start: body.iter().find_map(|stmt| start(stmt, nest.levels[order[0]].counter)).unwrap_or(0),
            size: code::size(body),
            carried_bytes: code::tidy::mutable_vars(body)
                .into_iter()
                .map(|var| code.ty(var).bytes() as u64)
                .sum(),
            private_bytes: private.sum::<usize>() as u64,
            has_loops: code::any(body, &|stmt| stmt.is_loop() || matches!(stmt, Stmt::Call(..))),
            diverges: code::any(body, &|stmt| {
                stmt.is_loop() && stmt.blocks().any(|block| code::jumps_out(block))
            }),
            vector_length: clauses().find_map(|clauses| clauses.vector_length).map(|lanes| lanes as u64),
            asks_for_tiles: clauses().any(|clauses| !clauses.tile.is_empty() || !clauses.cache.is_empty()),
            order,
        }
    }
}

fn in_memory<'a>(nest: &'a Nest, body: &'a [Stmt]) -> impl Iterator<Item = (&'a Place, Access)> {
    code::accesses(body).into_iter().filter(|(place, _)| nest.code.is_in_memory(place.array))
}

fn start(stmt: &Stmt, counter: VarId) -> Option<u64> {
    match stmt {
        Stmt::Let(_, Expr::Binary(BinaryOp::Add, start, turn)) if **turn == Expr::Var(counter) => {
            start.leaf()
        }
        _ => None,
    }
}

fn order(nest: &Nest) -> Vec<usize> {
    let score = |level: usize| {
        let strides = Strides::new(&nest.body, nest.levels[level].counter);
        let weigh = |stmt: &Stmt| {
            let near = in_memory(nest, stmt.alone()).map(|(place, access)| match strides.of_place(place) {
                Stride::Step(1 | -1) if access == Access::Load => 2,
                Stride::Step(1 | -1) => 3,
                stride => u64::from(stride.is_near()),
            });
            near.sum::<u64>() * if code::any(stmt.alone(), &Stmt::is_loop) { 8 } else { 1 }
        };
        (nest.levels[level].likely > 1, nest.body.iter().map(weigh).sum::<u64>())
    };
    let mut order: Vec<_> = (0..nest.levels.len()).rev().collect();
    order.sort_by_cached_key(|&level| Reverse(score(level)));
    order
}

/// The loops of at least `shortest` steps that lanes could share: the outermost of them, or else the innermost.
pub fn shareable_loops(body: &[Stmt], shortest: u64, outermost: bool) -> Vec<&For> {
    let mut found = Vec::new();
    for stmt in body {
        let own = stmt.as_for().filter(|inner| inner.trips.likely >= shortest && is_shareable(inner));
        let blocks = stmt.blocks().filter(|_| !(outermost && own.is_some()));
        let inside: Vec<_> = blocks.flat_map(|block| shareable_loops(block, shortest, outermost)).collect();
        found.extend(own.filter(|_| inside.is_empty()).into_iter().chain(inside));
    }
    found
}
