//! Finds each work-item its iterations: wraps the code of an iteration in what defines its counters.

use super::reuse_loads::reuse_loads;
use crate::gpu::code::build::{add, all, div, equal, less, min, mul, rem, sub, uint};
use crate::gpu::code::flow::substitute;
use crate::gpu::code::jam::{Seed, jam};
use crate::gpu::code::{Code, For, Input, Query, Stmt, has_checks};
use crate::gpu::nest::{Level, Nest};
use crate::gpu::schedule::sectors;
use crate::gpu::schedule::{Axis, Machine, Mapping, Schedule, Walk};
use crate::low::{Expr, VarId};
use crate::types::Scalar;

/// A work-group's place in the iteration space.
pub struct Grid<'a> {
    pub schedule: &'a Schedule,
    /// By axis.
    pub levels: Vec<Level>,
    /// By axis, the first iteration of the block in hand.
    pub bases: Vec<VarId>,
    /// How much later than the group's a row's block starts, if rows are realigned.
    pub shift: Option<Expr>,
    /// The work-item's index within its group, a `U32`.
    pub lane: Expr,
    /// The work-group's index, a `U32`.
    pub group: Expr,
    /// Which points of the box are iterations.
    pub inside: Expr,
    /// The dimension along which the work-groups may start from the end, and a group's place along it.
    reversed: Option<(usize, Expr)>,
    /// Defines `lane` and `group`, and does what the kernel does once.
    pub prologue: Vec<Stmt>,
}

/// From this many iterations for each compute unit on, a launch's arrays may be too large for the device's cache.
const UNCACHED: u64 = 1 << 13;

/// A launch that starts where the one before it ended finds that part of its arrays in the cache. This gives the
/// dimension along which that can be done.
fn reversible_dimension(nest: &Nest, schedule: &Schedule, machine: &Machine) -> Option<usize> {
    let streams = machine.has_cache && schedule.walk == Walk::Direct && schedule.mapping == Mapping::Items;
    (streams && nest.iterations() >= UNCACHED * machine.compute_units && !has_checks(&nest.body))
        .then(|| schedule.axes.len().min(3) - 1)
}

impl<'a> Grid<'a> {
    pub fn new(nest: &mut Nest, schedule: &'a Schedule, machine: &Machine) -> Self {
        let reversible = reversible_dimension(nest, schedule, machine);
        let shift = schedule.realigned.then(|| sectors::shift(nest, schedule.axes[0].level, schedule.skew));
        let code = &mut nest.code;
        let levels: Vec<_> = schedule.axes.iter().map(|axis| nest.levels[axis.level].clone()).collect();
        let bases = levels
            .iter()
            .map(|level| code.var(format!("{}_base", code.name(level.counter)), code.ty(level.counter)));
        let bases = bases.collect();
        let (mut lane, mut group, mut prologue) = (uint(0), uint(0), Vec::new());
        let mut reversed = None;
        for (dimension, lanes) in schedule.local_size().into_iter().enumerate().rev() {
            let [local, mut id, groups] = [Query::LocalId, Query::GroupId, Query::Groups]
                .map(|query| code.query(query, dimension, Scalar::U32));
            if reversible == Some(dimension) {
                let is_forwards = equal(&code.input(Input::Backwards, "is_backwards", Scalar::U32), &uint(0));
                id = code.define(
                    "turn",
                    is_forwards.select(id.clone(), sub(&sub(&groups, &uint(1)), &id)),
                    &mut prologue,
                );
                reversed = Some((dimension, id.clone()));
            }
            lane = if lanes > 1 { add(&mul(&lane, &uint(lanes)), &local) } else { lane };
            group = if dimension < levels.len() { add(&mul(&group, &groups), &id) } else { group };
        }
        let lane = code.define("lane", lane, &mut prologue);
        let group = code.define("group", group, &mut prologue);
        prologue.push(Stmt::when(
            equal(&group, &uint(0)) & equal(&lane, &uint(0)),
            std::mem::take(&mut nest.once),
        ));
        Self { schedule, levels, bases, shift, lane, group, inside: nest.inside.clone(), reversed, prologue }
    }

    /// By axis.
    pub fn counters(&self) -> Vec<VarId> {
        self.levels.iter().map(|level| level.counter).collect()
    }

    /// A work-item's place along an axis of its group, a `U32`.
    pub fn lane_along(&self, code: &mut Code, axis: usize) -> Expr {
        if self.schedule.axes[axis].lanes == 1 {
            uint(0)
        } else {
            code.query(Query::LocalId, axis + usize::from(self.schedule.gang().is_some()), Scalar::U32)
        }
    }

    /// A work-item's place in its gang, a `U32`.
    pub fn member(&self, code: &mut Code) -> Expr {
        if self.schedule.axes[0].lanes == 1 {
            self.lane.clone()
        } else {
            code.query(Query::LocalId, 0, Scalar::U32)
        }
    }

    /// The iteration that lies `offset` into the block along an axis. Before the first, it wraps round.
    pub fn at(&self, code: &Code, axis: usize, offset: Expr) -> Expr {
        let ty = code.ty(self.bases[axis]);
        let place = add(&Expr::Var(self.bases[axis]), &code.cast(ty, offset));
        sub(&place, &Expr::Const(ty, self.schedule.skew_of(axis)))
    }

    /// The same, or the last iteration if that one lies past the end.
    pub fn clamped(&self, code: &Code, axis: usize, offset: Expr) -> Expr {
        let count = &self.levels[axis].count;
        match self.schedule.axes[axis].span() {
            1 => Expr::Var(self.bases[axis]),
            _ => min(self.at(code, axis, offset), sub(count, &code.number(1, count))),
        }
    }

    /// The code of a block in which each work-item runs `body` for its own iterations.
    pub fn items(&self, code: &mut Code, body: Vec<Stmt>) -> Vec<Stmt> {
        let axes = &self.schedule.axes;
        if axes.iter().all(|axis| axis.copies == 1) {
            return self.guarded(code, body, |_| uint(0));
        }
        let (mut seeds, mut whole, mut out) = (Vec::<Seed>::new(), Vec::new(), Vec::new());
        for (index, (axis, level)) in axes.iter().zip(&self.levels).enumerate() {
            let (first, name) = (self.first(code, index), code.name(level.counter).to_owned());
            let first = code.define(format!("{name}_first"), first, &mut out);
            let values: Vec<_> =
                (0..axis.copies).map(|copy| self.position(code, index, &first, &uint(copy))).collect();
            // Under a skew the first copy may have wrapped below zero.
            let skew = self.schedule.skew_of(index);
            let most_shift = code.number(if self.shift.is_some() { skew } else { 0 }, &first);
            whole.extend((skew > 0).then(|| less(&first, &level.count)));
            whole.extend(values.last().map(|last| less(&add(last, &most_shift), &level.count)));
            seeds.push((code.var(name, code.ty(level.counter)), values));
        }
        let mut insides = vec![self.inside.clone()];
        for (level, (_, values)) in
            self.levels.iter().zip(&seeds).filter(|(level, _)| self.inside.mentions(level.counter))
        {
            let at = |inside: &Expr, value: &Expr| substitute(inside, &[(level.counter, value.clone())]);
            insides =
                insides.iter().flat_map(|inside| values.iter().map(move |value| at(inside, value))).collect();
        }
        whole.extend(insides);
        let counters =
            self.levels.iter().zip(&seeds).enumerate().rev().map(|(index, (level, (place, _)))| {
                Stmt::Let(level.counter, self.shifted(code, index, Expr::Var(*place)))
            });
        let iteration: Vec<_> = counters.chain(body.clone()).collect();
        let mut jammed = jam(code, &iteration, &seeds);
        reuse_loads(code, &mut jammed);
        out.push(Stmt::If(all(whole), jammed, vec![self.one_by_one(code, body)]));
        out
    }

    /// At the edge, runs those of a work-item's copies that exist, in the order in which they are jammed.
    fn one_by_one(&self, code: &mut Code, body: Vec<Stmt>) -> Stmt {
        let (axes, copy) = (&self.schedule.axes, code.var("copy", Scalar::U32));
        let below = |index: usize| axes[..index].iter().map(|axis| axis.copies).product();
        let along = |index: usize| match (div(&Expr::Var(copy), &uint(below(index))), axes[index].copies) {
            (rest, copies) if copies > 1 && below(index + 1) == below(axes.len()) => rest,
            (rest, copies) => rem(&rest, &uint(copies)),
        };
        let body = self.guarded(code, body, along);
        Stmt::For(For { body, ..code.range(copy, uint(0), uint(below(axes.len())), uint(1)) })
    }

    /// Moves a place along an axis by its row's shift. The other axes' counters must be defined.
    fn shifted(&self, code: &Code, index: usize, place: Expr) -> Expr {
        let shift = self.shift.clone().filter(|_| index == 0).unwrap_or(uint(0));
        add(&place, &code.cast(code.type_of(&place), shift))
    }

    /// The iteration of a work-item's first copy along an axis.
    fn first(&self, code: &mut Code, index: usize) -> Expr {
        let (Axis { lanes, copies, .. }, ty) = (self.schedule.axes[index], code.ty(self.bases[index]));
        let is_plain = self.schedule.walk == Walk::Direct && self.schedule.gang().is_none();
        let is_reversed = self.reversed.as_ref().is_some_and(|(dimension, _)| *dimension == index);
        if is_plain && !is_reversed && copies == 1 && lanes > 1 && self.has_dimension(index) {
            return sub(
                &code.query(Query::GlobalId, index, ty),
                &Expr::Const(ty, self.schedule.skew_of(index)),
            );
        }
        let lane = self.lane_along(code, index);
        self.at(code, index, mul(&lane, &uint(if index == 0 { self.schedule.run } else { copies })))
    }

    /// Runs of copies lie a group's width apart along the first axis, so that each is coalesced, and side by side along
    /// the others, so that they share a stencil's rows.
    fn position(&self, code: &Code, index: usize, first: &Expr, copy: &Expr) -> Expr {
        let (run, lanes) = if index == 0 { (self.schedule.run, self.schedule.axes[0].lanes) } else { (1, 1) };
        let offset = add(&mul(&div(copy, &uint(run)), &uint(lanes * run)), &rem(copy, &uint(run)));
        add(first, &code.cast(code.type_of(first), offset))
    }

    fn guarded(&self, code: &mut Code, body: Vec<Stmt>, copy: impl Fn(usize) -> Expr) -> Vec<Stmt> {
        let (mut out, mut inside) = (Vec::new(), Vec::new());
        for (index, level) in self.levels.iter().enumerate().rev() {
            let first = self.first(code, index);
            let place = self.position(code, index, &first, &copy(index));
            out.push(Stmt::Let(level.counter, self.shifted(code, index, place)));
            if self.schedule.axes[index].span() > 1 {
                inside.push(less(&Expr::Var(level.counter), &level.count));
            }
        }
        out.push(Stmt::when(all(inside) & self.inside.clone(), body));
        out
    }

    /// Runs the code of a block for each of the work-group's blocks, which come in serial order.
    pub fn walk(&self, code: &mut Code, mut block: Vec<Stmt>) -> Vec<Stmt> {
        let mut order: Vec<_> = (0..self.levels.len()).collect();
        order.sort_by_key(|&index| self.schedule.axes[index].level);
        for index in order.into_iter().rev() {
            let (base, level) = (self.bases[index], &self.levels[index]);
            let (ty, name) = (code.ty(base), code.name(level.counter).to_owned());
            let span = Expr::Const(ty, self.schedule.axes[index].span());
            let (place, groups) = self.group_along(code, index, ty);
            let end = add(&level.count, &Expr::Const(ty, self.schedule.skew_of(index)));
            let (vectorised, mut before) = (self.schedule.vectorised && index == 0, Vec::new());
            let blocks = match self.schedule.walk {
                Walk::Direct => {
                    block.insert(0, Stmt::Let(base, mul(&place, &span)));
                    continue;
                }
                Walk::Strided(_) => {
                    // Given a constant count of one block, LLVM splits off a loop without an exit for a step that
                    // wraps to zero. Between barriers, PoCL 3.1 then drops the real loop or hangs.
                    let end = if end.leaf().is_some() {
                        add(&end, &code.input(Input::Zero, "zero", ty))
                    } else {
                        end
                    };
                    code.range(base, mul(&place, &span), end, mul(&groups, &span))
                }
                Walk::Chunked(_) => {
                    let chunk = code.input(Input::Chunk(index), format!("{name}_chunk"), ty);
                    let start = mul(&place, &chunk);
                    let mut end = min(add(&start, &chunk), end);
                    // PoCL 5 cannot count a loop that calls `min` in its test.
                    if vectorised {
                        end = code.define(format!("{name}_end"), end, &mut before);
                    }
                    code.range(base, start, end, span)
                }
            };
            before.push(Stmt::For(For { body: block, vectorised, ..blocks }));
            block = before;
        }
        block
    }

    /// Whether an axis has a dimension of the OpenCL grid to itself.
    fn has_dimension(&self, index: usize) -> bool {
        index < 2 || self.levels.len() == 3
    }

    fn group_id(&self, code: &mut Code, dimension: usize, ty: Scalar) -> Expr {
        match &self.reversed {
            Some((reversed, id)) if *reversed == dimension => code.cast(ty, id.clone()),
            _ => code.query(Query::GroupId, dimension, ty),
        }
    }

    /// The work-group's place along an axis, and how many lie along it.
    fn group_along(&self, code: &mut Code, index: usize, ty: Scalar) -> (Expr, Expr) {
        if self.has_dimension(index) {
            return (self.group_id(code, index, ty), code.query(Query::Groups, index, ty));
        }
        let mut place = self.group_id(code, 2, ty);
        let mut groups = |index: usize| {
            code.input(Input::Groups(index), format!("{}_groups", code.name(self.levels[index].counter)), ty)
        };
        for inner in 2..index {
            place = div(&place, &groups(inner));
        }
        (rem(&place, &groups(index)), groups(index))
    }
}

/// Leaves the whole kernel's code in the nest's body, for work-items that share nothing.
pub fn deal_items(nest: &mut Nest, grid: &Grid) {
    let block = grid.items(&mut nest.code, std::mem::take(&mut nest.body));
    nest.body = vec![Stmt::Phase(grid.walk(&mut nest.code, block))];
}
