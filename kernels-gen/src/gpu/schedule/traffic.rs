//! Sums up what an iteration computes and moves, for the cost model. Nothing here is a proof.

use crate::analysis::affine::{Forms, Polynomial};
use crate::gpu::code::flow::{self, Stride, Strides};
use crate::gpu::code::{self, Access, Stmt, WIDEST};
use crate::gpu::nest::Nest;
use crate::gpu::nest::shared_loops::carried;
use crate::ir::BinaryOp;
use crate::low::{ArrayId, Expr, Intrinsic, Label, Math, Place, VarId};
use crate::types::{Scalar, Type};
use std::collections::HashMap;

/// The guess at how often a loop runs of which nothing is known.
const UNKNOWN_TRIPS: f64 = 32.0;
/// The most streams of one block that a further access is compared with.
const COMPARED: usize = 32;

/// Straight-line code, with the branches in it counted at half, and the loops that stand in it.
#[derive(Default)]
pub struct Block {
    pub streams: Vec<Stream>,
    /// Instructions, by the set of levels that their values depend on, a bit for each.
    pub instructions: HashMap<u64, f64>,
    /// The longest chain of loads of which each needs the one before.
    pub depth: u32,
    pub loops: Vec<Repeated>,
}

pub struct Repeated {
    pub label: Label,
    pub trips: f64,
    /// Whether the data give its count, so that it is each item's own.
    pub is_from_data: bool,
    /// Whether the loads of several steps can be in flight together without being batched.
    pub overlaps: bool,
    /// How many variables lanes that share it have to combine.
    pub folds: usize,
    pub body: Block,
}

/// Accesses of one kind to one array that lie fixed distances apart, as a stencil's do.
pub struct Stream {
    pub array: ArrayId,
    pub access: Access,
    /// In bytes.
    pub element: u64,
    /// By level, and by enclosing loop from the outermost.
    pub strides: Vec<Stride>,
    pub steps: Vec<Stride>,
    /// Each access's distance from the first: in iterations of each level, and then in elements.
    pub offsets: Vec<Vec<i64>>,
    /// How likely it is to be reached.
    pub share: f64,
    /// Whether the copies of an item load an element once between them.
    pub is_reusable: bool,
    /// Whether its neighbouring elements can be moved in wide accesses as it is, and the level along which that
    /// holds for neighbouring iterations.
    pub is_wide: bool,
    pub widens_along: Option<usize>,
    form: Polynomial,
}

impl Block {
    pub fn new(nest: &Nest) -> Self {
        let levels = nest.levels.iter().map(|level| Strides::new(&nest.body, level.counter)).collect();
        let (forms, written) = (flow::forms(&nest.code, &nest.body), code::changed_arrays(&nest.body));
        let mut block = Block::default();
        Reader { nest, levels, loops: Vec::new(), forms, written, depths: HashMap::new() }
            .read(&nest.body, 1.0, &mut block);
        block
    }

    pub fn all_streams(&self) -> Vec<&Stream> {
        self.streams.iter().chain(self.loops.iter().flat_map(|inner| inner.body.all_streams())).collect()
    }

    /// Whether neighbouring iterations load some of the same elements.
    pub fn is_shared_by_neighbours(&self) -> bool {
        let is_shared =
            |stream: &&Stream| stream.offsets.len() > 1 || stream.strides.contains(&Stride::Fixed);
        self.all_streams().into_iter().filter(|stream| stream.is_reusable).any(|stream| is_shared(&stream))
    }
}

struct Reader<'a> {
    nest: &'a Nest,
    levels: Vec<Strides>,
    loops: Vec<Strides>,
    forms: Forms,
    written: Vec<ArrayId>,
    /// For each variable, the chain of loads that it waits for in its own block.
    depths: HashMap<VarId, u32>,
}

impl Reader<'_> {
    fn read(&mut self, body: &[Stmt], share: f64, block: &mut Block) {
        for stmt in body {
            let (mut depth, mut levels, mut instructions) = (0, 0, 0.0);
            stmt.exprs(&mut |expr| {
                expr.each_var(&mut |var| depth = depth.max(self.depths.get(&var).copied().unwrap_or(0)));
                levels |= self
                    .levels
                    .iter()
                    .enumerate()
                    .map(|(level, strides)| u64::from(strides.of(expr) != Stride::Fixed) << level.min(63))
                    .fold(0, |all, bit| all | bit);
                expr.walk(&mut |part| instructions += self.instructions(part));
            });
            for (place, access) in code::own_accesses(stmt) {
                if self.nest.code.is_in_memory(place.array) {
                    depth += u32::from(access == Access::Load);
                    self.note(place, access, share, block);
                } else {
                    instructions += 1.0;
                }
            }
            let levels = if matches!(stmt, Stmt::Let(..)) { levels } else { u64::MAX };
            instructions += if let Stmt::Call(..) = stmt { 200.0 } else { 0.0 };
            *block.instructions.entry(levels).or_default() += share * instructions;
            block.depth = block.depth.max(depth);
            self.depths.extend(stmt.defined().iter().map(|var| (*var, depth)));
            match stmt {
                Stmt::For(code::For { label, body, .. }) | Stmt::Loop(label, body) => {
                    let (inner, mut own, depths) =
                        (stmt.as_for(), Block::default(), std::mem::take(&mut self.depths));
                    // No variable has the last number, so nothing moves with a loop that has no counter.
                    self.loops
                        .push(Strides::new(body, inner.map_or(VarId(usize::MAX), |inner| inner.counter)));
                    self.read(body, 1.0, &mut own);
                    self.loops.pop();
                    self.depths = depths;
                    let changed = code::changed_arrays(body);
                    let rereads = code::accesses(body)
                        .iter()
                        .any(|(place, access)| *access == Access::Load && changed.contains(&place.array));
                    block.loops.push(Repeated {
                        label: *label,
                        trips: share * inner.map_or(UNKNOWN_TRIPS, |inner| inner.trips.likely as f64),
                        is_from_data: inner.is_none_or(|inner| inner.trips.most.is_none()),
                        overlaps: inner.is_some()
                            && !rereads
                            && !code::has_checks(body)
                            && !code::jumps_out(body)
                            && own.loops.is_empty(),
                        folds: inner.and_then(carried).map_or(0, |folds| folds.len()),
                        body: own,
                    });
                }
                Stmt::If(_, then, otherwise) if otherwise.is_empty() && code::any(then, &Stmt::is_loop) => {
                    self.read(then, share, block)
                }
                Stmt::If(..) => stmt.blocks().for_each(|branch| self.read(branch, share / 2.0, block)),
                _ => stmt.blocks().for_each(|inner| self.read(inner, share, block)),
            }
        }
    }

    /// What one operation takes. Most integer arithmetic is of addresses, which the device's compiler shares.
    fn instructions(&self, expr: &Expr) -> f64 {
        let code = &self.nest.code;
        let ty = code.type_of(expr);
        let count = match expr {
            Expr::Const(..) | Expr::Var(_) | Expr::Param(_) | Expr::Load(_) => 0.0,
            _ if code.may_trap(expr) => 20.0,
            _ if ty.is_integer() => return 0.25,
            Expr::Binary(BinaryOp::Mul, ..) if code.kernel.fast_math => 0.0,
            Expr::Binary(BinaryOp::Div | BinaryOp::Rem, ..) | Expr::Call(Intrinsic::Math(Math::Sqrt), _) => {
                10.0
            }
            Expr::Call(Intrinsic::Math(function), _) if !function.is_exact() => 16.0,
            _ => 1.0,
        };
        count * if ty == Scalar::F64 { 2.0 } else { 1.0 }
    }

    fn note(&mut self, place: &Place, access: Access, share: f64, block: &mut Block) {
        let (code, form) = (&self.nest.code, self.forms.of(&place.index));
        let counters: Vec<_> = self.nest.levels.iter().map(|level| level.counter).collect();
        let pitches: Vec<_> = counters
            .iter()
            .map(|counter| self.forms.stride(&place.index, *counter).unwrap_or_default())
            .collect();
        for known in block
            .streams
            .iter_mut()
            .rev()
            .take(COMPARED)
            .filter(|known| (known.array, known.access, known.share) == (place.array, access, share))
        {
            if let Some(offset) = decompose(form.minus(&known.form), &pitches) {
                known.offsets.extend((!known.offsets.contains(&offset)).then_some(offset));
                return;
            }
        }
        let element = &code.arrays[place.array.0].element;
        let (run, rest) = ((WIDEST / element.size().max(1)).min(4) as u64, form.split_constant().0);
        let is_aligned = |multiples: &[VarId]| {
            matches!(element, Type::Scalar(_))
                && access != Access::Atomic
                && share == 1.0
                && code.alignment.arrays.contains(&place.array)
                && code.is_multiple(&self.forms, &rest, run, multiples)
        };
        let widens =
            |level: &usize| pitches[*level].as_constant() == Some(1) && is_aligned(&[counters[*level]]);
        block.streams.push(Stream {
            array: place.array,
            access,
            element: element.size().max(1) as u64,
            strides: self.levels.iter().map(|strides| strides.of_place(place)).collect(),
            steps: self.loops.iter().map(|strides| strides.of_place(place)).collect(),
            offsets: vec![vec![0; counters.len() + 1]],
            share,
            is_reusable: access == Access::Load && share == 1.0 && !self.written.contains(&place.array),
            is_wide: is_aligned(&[]),
            widens_along: (0..counters.len()).find(widens),
            form,
        });
    }
}

/// A gap as so many of each pitch and a few elements, if it is that.
fn decompose(mut gap: Polynomial, pitches: &[Polynomial]) -> Option<Vec<i64>> {
    const FARTHEST: i64 = 64;
    let leading = |pitch: &Polynomial| {
        pitch
            .terms()
            .map(|(atoms, factor)| (atoms.len(), factor.unsigned_abs(), atoms.to_vec(), factor))
            .max()
    };
    let mut order: Vec<_> =
        pitches.iter().enumerate().filter_map(|(level, pitch)| Some((leading(pitch)?, level))).collect();
    order.sort();
    let mut offset = vec![0; pitches.len()];
    for ((.., atoms, factor), level) in order.into_iter().rev() {
        let own = gap.terms().find(|(other, _)| *other == atoms).map_or(0, |(_, own)| own);
        // A short constant pitch is an item's own row, whose elements are no other item's.
        let is_row = atoms.is_empty() && (2..=FARTHEST as u64).contains(&factor.unsigned_abs());
        offset[level] = if is_row { 0 } else { (own as f64 / factor as f64).round() as i64 };
        gap = gap.minus(&pitches[level].times(&Polynomial::constant(offset[level])));
    }
    offset.push(gap.as_constant()?);
    offset.iter().all(|along| along.unsigned_abs() <= FARTHEST as u64).then_some(offset)
}
