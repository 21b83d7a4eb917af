//! The cost model: what a kernel's loops would cost in cycles, in order or in lanes, as a tree that `choose` searches.
//!
//! The figures are round ones for a recent core, which starts two vector or three scalar operations in a cycle.

use super::survey::{EXACT, FAR};
use crate::analysis::effects::{Effects, accesses};
use crate::analysis::range::Claim;
use crate::cpu::Nest;
use crate::cpu::diverge::Divergence;
use crate::ir::{BinaryOp, Reducer};
use crate::low::{self, Expr, For, Intrinsic, Label, Math, Place, Space, Stmt, VarId};
use crate::types::Scalar;
use rustc_hash::FxHashMap;

/// The guess at how often a loop runs that has no count.
const UNKNOWN_TRIPS: u64 = 32;
/// However many tests stand before some code, it runs this often. Otherwise scalar code would seem never to reach it.
const LEAST_CHANCE: f64 = 0.2;
/// A loop is unrolled if it has at most this many iterations, and they have at most this many operations in all.
const UNROLLED: (u64, u64) = (16, 700);
/// The most bytes of private arrays that one strip may have.
const PRIVATE_BYTES: usize = 256 << 10;

/// An amount, split by how often a group incurs it: once, for each column of strips, for each row, or for each strip.
#[derive(Clone, Copy, Default)]
pub struct Amount([f64; 4]);

impl Amount {
    pub fn of_group(self, rows: usize, strips: usize) -> f64 {
        self.0.iter().zip([1, strips, rows, rows * strips]).map(|(amount, times)| amount * times as f64).sum()
    }
}

/// A loop, run in one way.
#[derive(Default)]
pub struct Repeat {
    pub label: Option<Label>,
    pub trips: u64,
    /// The chance that an iteration of the loop around it gets here.
    pub chance: f64,
    /// Cycles in all, and in each iteration apart from its `loops`.
    pub setup: Amount,
    pub cycles: Amount,
    pub loops: Vec<Repeat>,
    /// The cycles that an iteration takes at least, since the next waits for it.
    pub latency: f64,
    /// The vector registers that are wanted throughout an iteration.
    pub registers: Amount,
    /// The operations in its text.
    pub size: f64,
    pub is_unrolled: bool,
    pub has_lanes: bool,
    /// Whether lanes would regroup a float reduction that is not the kernel's own.
    pub regroups: bool,
    /// The same loop in lanes, if it can be.
    pub in_lanes: Option<Box<Repeat>>,
}

/// The nest as a loop of one iteration, in which the iterations of the loop `rows` may run together.
pub fn estimate(nest: Nest, rows: Option<&For>) -> Repeat {
    let places = accesses(&nest.kernel.body).into_iter().map(|(place, _)| std::ptr::from_ref(place).addr());
    let by_row =
        rows.map(|rows| Divergence::of(rows.label, &rows.body, [rows.counter], &Divergence::default()));
    let mut estimator = Estimator {
        nest,
        strides: places.zip(nest.profile.strides.iter().map(|strides| &strides[..])).collect(),
        changed: Effects::of(&nest.kernel.body).changed,
        rows: rows.map(|rows| rows.label),
        by_row: by_row.unwrap_or_default(),
        by_lane: Divergence::default(),
        open: vec![Open { repeat: Repeat { trips: 1, chance: 1.0, ..Repeat::default() }, ..Open::default() }],
        facts: vec![Facts::default(); nest.kernel.vars.len()],
        chance: 1.0,
    };
    estimator.block(&nest.kernel.body[nest.kernel.body.len() - 1..]);
    estimator.open.swap_remove(0).repeat
}

/// A loop around the statement.
#[derive(Default)]
struct Open {
    repeat: Repeat,
    is_counted: bool,
    /// Whether it could run in another way, so that all its costs must stay its own.
    is_choice: bool,
    /// The arrays through which each iteration waits for the last.
    recurrent: Vec<low::ArrayId>,
}

/// What is known of a value.
#[derive(Clone, Copy, Default)]
struct Facts {
    /// A bit for each open loop in which it changes.
    loops: u64,
    /// If it waits for the last iteration of a loop: that loop's depth, and the cycles since this iteration began.
    ready: Option<(usize, f64)>,
    /// An index into an [`Amount`].
    spread: usize,
    is_loaded: bool,
}

impl Facts {
    fn and(self, other: Facts) -> Facts {
        let ready = if other.ready > self.ready { other.ready } else { self.ready };
        Facts {
            loops: self.loops | other.loops,
            ready,
            spread: self.spread | other.spread,
            is_loaded: self.is_loaded | other.is_loaded,
        }
    }

    fn varies(self) -> bool {
        self.spread & 1 == 1
    }
}

struct Estimator<'a> {
    nest: Nest<'a>,
    /// By a place's address.
    strides: FxHashMap<usize, &'a [i64]>,
    changed: std::collections::BTreeSet<low::ArrayId>,
    rows: Option<Label>,
    by_row: Divergence,
    by_lane: Divergence,
    open: Vec<Open>,
    facts: Vec<Facts>,
    /// That the innermost loop's iteration gets to the statement.
    chance: f64,
}

fn registers(ty: Scalar) -> f64 {
    if ty.bytes() == 8 { 2.0 } else { 1.0 }
}

impl Estimator<'_> {
    fn innermost(&mut self) -> &mut Repeat {
        &mut self.open.last_mut().expect("the nest itself is open").repeat
    }

    /// The depth of the innermost loop that is not unrolled.
    fn rolled(&self) -> usize {
        self.open.iter().rposition(|open| !open.repeat.is_unrolled).unwrap_or(0)
    }

    /// The facts of a statement with an effect, which every strip runs in every iteration.
    fn everywhere(&self) -> Facts {
        let is_in =
            |wanted: &dyn Fn(&Repeat) -> bool| usize::from(self.open.iter().any(|open| wanted(&open.repeat)));
        let spread = is_in(&|repeat| repeat.has_lanes)
            | is_in(&|repeat| repeat.label.is_some() && repeat.label == self.rows) << 1;
        Facts { loops: u64::MAX, spread, ..Facts::default() }
    }

    /// Charges an operation to the innermost loop in which it changes.
    fn charge(&mut self, mut facts: Facts, mut cycles: f64, latency: f64) -> Facts {
        let copies: u64 = self.open[self.rolled() + 1..].iter().map(|open| open.repeat.trips).product();
        facts.ready = facts.ready.map(|(depth, ready)| (depth, ready + latency * copies as f64));
        cycles *= self.chance;
        self.innermost().size += 1.0;
        for (depth, Open { repeat, is_choice, .. }) in self.open.iter_mut().enumerate().rev() {
            let changes = depth == 0 || facts.loops >> depth.min(63) & 1 == 1;
            match (changes, *is_choice) {
                (true, false) if repeat.is_unrolled => cycles *= repeat.trips as f64 * repeat.chance,
                (false, false) => cycles *= repeat.chance,
                _ => {
                    if changes { &mut repeat.cycles } else { &mut repeat.setup }.0[facts.spread] += cycles;
                    break;
                }
            }
        }
        facts
    }

    fn expr(&mut self, expr: &Expr) -> Facts {
        let (mut facts, mut ty) = (Facts::default(), self.nest.kernel.type_of(expr));
        match expr {
            Expr::Const(..) | Expr::Param(_) => return facts,
            Expr::Var(var) => return self.facts[var.0],
            Expr::Load(place) => return self.access(place, Facts::default(), false),
            _ => expr.children(&mut |child| facts = facts.and(self.expr(child))),
        }
        if let Expr::Binary(_, operand, _) = expr {
            ty = self.nest.kernel.type_of(operand);
        }
        let lanes = self.nest.isa.lanes() as f64;
        let is_long = ty.is_integer() && ty.bytes() == 8;
        // In scalars, in a strip, and the latency.
        let (scalar, strip, latency) = match expr {
            // An index is worked out once for all lanes, mostly as part of an address.
            Expr::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, ..) | Expr::Cast(..)
                if is_long && !facts.is_loaded =>
            {
                (0.05, 0.05, 1.0)
            }
            Expr::Binary(BinaryOp::Rem, ..) if ty.is_float() => (10.0, 5.0 + 0.9 * lanes, 35.0),
            Expr::Binary(BinaryOp::Div, ..) | Expr::Call(Intrinsic::Math(Math::Sqrt), _) if ty.is_float() => {
                (4.0, 0.9 * lanes, 15.0)
            }
            Expr::Binary(BinaryOp::Div | BinaryOp::Rem, _, by) => match by.leaf() {
                Some(by) if by.is_power_of_two() => (0.4, 0.5, 1.0),
                Some(_) => (1.5, 5.0, 7.0),
                None => (8.0, if is_long && facts.is_loaded { 6.0 * lanes } else { 8.0 }, 25.0),
            },
            Expr::Binary(BinaryOp::Mul, ..) if ty.is_integer() => {
                (1.0, registers(ty) * 1.2, if facts.varies() { 12.0 } else { 3.0 })
            }
            Expr::Binary(BinaryOp::Mul, ..) if self.nest.kernel.fast_math => (0.0, 0.0, 0.0),
            Expr::Call(Intrinsic::Math(function), _) if !function.is_exact() => {
                match crate::cpu::vectorise::is_polynomial(*function) {
                    true => (14.0, 14.0, 60.0),
                    false => (50.0, 30.0 * lanes / registers(ty), 50.0),
                }
            }
            Expr::Call(Intrinsic::CountOnes | Intrinsic::LeadingZeros | Intrinsic::TrailingZeros, _) => {
                (1.0, 12.0, 3.0)
            }
            Expr::Call(Intrinsic::Min | Intrinsic::Max, _) if ty.is_float() => (1.2, 1.2, 8.0),
            Expr::Cast(_, operand) if self.nest.kernel.type_of(operand).is_float() => (2.0, 2.0, 10.0),
            _ if ty.is_float() => (0.5, 0.5, 4.0),
            _ => (0.35, 0.5, 1.5),
        };
        self.charge(facts, if facts.varies() { strip * registers(ty) } else { scalar }, latency)
    }

    /// The bytes from each lane's element to the next one's.
    fn stride_of_lanes(&self, place: &Place) -> i64 {
        let mut counted = self
            .open
            .iter()
            .filter(|open| open.is_counted)
            .zip(self.strides[&std::ptr::from_ref(place).addr()]);
        counted.find(|(open, _)| open.repeat.has_lanes).map_or(0, |(_, stride)| *stride)
    }

    fn access(&mut self, place: &Place, mut facts: Facts, is_store: bool) -> Facts {
        place.indices(&mut |index| facts = facts.and(self.expr(index)));
        let (kernel, size, lanes) = (self.nest.kernel, place.ty.bytes() as i64, self.nest.isa.lanes() as f64);
        let strides = self.strides[&std::ptr::from_ref(place).addr()];
        let counted =
            || self.open.iter().filter(|open| open.is_counted).map(|open| &open.repeat).zip(strides);
        let mut stride = self.stride_of_lanes(place);
        if self.by_lane.owns(place.array) {
            (facts.spread, stride) =
                (facts.spread | self.everywhere().spread, if facts.varies() { FAR } else { size });
        }
        let mut cycles = match stride.abs() / size {
            _ if !facts.varies() => 0.5,
            0 | 1 if stride != 0 || !facts.is_loaded => 0.8 * registers(place.ty),
            step if step <= self.nest.isa.dense_step() && stride != 0 => {
                1.5 * step as f64 * registers(place.ty)
            }
            _ => 4.0 + lanes * self.nest.memory.lane_cycles[usize::from(is_store)],
        };
        // Going down a column of a large array, each step waits for new cache lines.
        let is_large = self.nest.profile.ends[place.array.0].saturating_mul(size as u64) > 256 << 10;
        if is_large
            && counted()
                .filter(|(repeat, _)| !repeat.is_unrolled)
                .last()
                .is_some_and(|(_, stride)| *stride == FAR)
        {
            cycles += 2.0
                * if facts.varies() { (lanes * stride.abs() as f64 / 64.0).clamp(1.0, lanes) } else { 1.0 };
        }
        if self.changed.contains(&place.array)
            || matches!(kernel.arrays[place.array.0].space, Space::Private(_))
        {
            facts.loops = u64::MAX;
        }
        let depth = self.rolled();
        if !is_store && self.open[depth].recurrent.contains(&place.array) {
            facts = facts.and(Facts { ready: Some((depth, 0.0)), ..facts });
        }
        if facts.spread == 1 && self.everywhere().spread == 3 {
            self.open[depth].repeat.registers.0[1] = registers(place.ty);
        }
        let facts = Facts { is_loaded: true, ..self.charge(facts, cycles, if is_store { 0.0 } else { 5.0 }) };
        if is_store && self.open[depth].recurrent.contains(&place.array) {
            self.waits_for(facts);
        }
        facts
    }

    /// Notes that the next iteration needs this value.
    fn waits_for(&mut self, facts: Facts) {
        if let Some((depth, ready)) = facts.ready.filter(|&(depth, _)| depth == self.rolled()) {
            let repeat = &mut self.open[depth].repeat;
            repeat.latency = repeat.latency.max(ready * self.chance.max(0.5));
        }
    }

    fn define(&mut self, var: VarId, facts: Facts) {
        let spread =
            usize::from(self.by_lane.var_varies(var)) | usize::from(self.by_row.var_varies(var)) << 1;
        self.facts[var.0] = Facts { spread: spread | facts.spread, ..facts };
    }

    fn block(&mut self, body: &[Stmt]) {
        body.iter().for_each(|stmt| self.stmt(stmt));
    }

    fn stmt(&mut self, stmt: &Stmt) {
        let (everywhere, lanes) = (self.everywhere(), self.nest.isa.lanes() as f64);
        let singly = if everywhere.varies() { lanes } else { 1.0 };
        match stmt {
            Stmt::Check { holds, .. } if (self.nest.knows)(&Claim::Holds(holds.clone())) => {}
            Stmt::Let(var, value) | Stmt::Declare(var, value) => {
                let facts = self.expr(value);
                self.define(*var, facts);
            }
            Stmt::Assign(var, value) => {
                let (facts, is_carried) = (self.expr(value), self.facts[var.0].ready.is_some());
                self.define(*var, Facts { loops: u64::MAX, is_loaded: true, ..facts });
                is_carried.then(|| self.waits_for(facts));
            }
            Stmt::Store(place, value) => {
                let facts = self.expr(value);
                self.access(place, facts.and(everywhere), true);
            }
            Stmt::DeclareArray(array) => {
                let array = &self.nest.kernel.arrays[array.0];
                let is_large = matches!(array.space, Space::Private(len) if (len * array.element.size()) as f64 * singly > PRIVATE_BYTES as f64);
                self.charge(
                    everywhere,
                    if is_large && everywhere.spread != 0 { f64::INFINITY } else { 0.0 },
                    0.0,
                );
            }
            Stmt::If { condition, then, otherwise } => {
                let (facts, forks) = (self.expr(condition), self.by_lane.forks_at(stmt));
                // Rows outside lanes have no masks, and a scalar branch on data is often guessed wrong.
                let cycles = match self.by_row.forks_at(stmt) {
                    true if !everywhere.varies() => f64::INFINITY,
                    _ => {
                        if facts.is_loaded && !forks {
                            2.0
                        } else {
                            1.0
                        }
                    }
                };
                self.charge(facts, cycles, 0.0);
                if forks && !Effects::of_one(stmt).jumps.is_empty() {
                    self.waits_for(Facts {
                        ready: facts.ready.map(|(depth, ready)| (depth, ready + 6.0)),
                        ..facts
                    });
                }
                let outside = self.chance;
                self.chance = (outside * if forks { 0.85 } else { 0.5 }).max(LEAST_CHANCE);
                self.block(then);
                self.block(otherwise);
                self.chance = outside;
            }
            Stmt::For(inner) => self.for_loop(stmt, inner),
            Stmt::Loop(_, body) => {
                // Lanes wait for the slowest among them.
                let trips = UNKNOWN_TRIPS + if everywhere.varies() { UNKNOWN_TRIPS / 2 } else { 0 };
                let repeat = self.repeat(
                    Open { repeat: Repeat { trips, ..Repeat::default() }, ..Open::default() },
                    None,
                    body,
                );
                self.innermost().loops.push(repeat);
            }
            Stmt::Block(_, body) => self.block(body),
            _ => {
                let mut facts = Facts::default();
                stmt.exprs(&mut |expr| facts = facts.and(self.expr(expr)));
                stmt.defined()
                    .iter()
                    .for_each(|&var| self.define(var, Facts { loops: u64::MAX, is_loaded: true, ..facts }));
                let (cycles, latency) = match stmt {
                    Stmt::Atomic(_, place, _) if self.stride_of_lanes(place) == place.ty.bytes() as i64 => {
                        (2.0 * registers(place.ty), 0.0)
                    }
                    // Each lane's index and value come back through memory.
                    Stmt::Atomic(..) => (if everywhere.varies() { 3.0 * lanes } else { 1.5 }, 0.0),
                    Stmt::Scan { before, .. } if everywhere.varies() => {
                        (1.5 * (lanes.log2() + 2.0) * registers(self.nest.kernel.vars[before.0].ty), 1.0)
                    }
                    Stmt::Call { .. } => (100.0 * singly, 0.0),
                    Stmt::Best { payload, .. } => (2.0 + payload.len() as f64, 6.0),
                    Stmt::Reduce(total, _) if self.nest.kernel.reductions[total.0].ty.is_float() => {
                        (0.7, 6.0)
                    }
                    _ => (0.7, 0.0),
                };
                self.charge(everywhere, cycles, 0.0);
                self.waits_for(Facts { ready: Some((self.rolled(), latency)), ..facts });
            }
        }
    }

    fn for_loop(&mut self, stmt: &Stmt, inner: &For) {
        let (count, profile) = (self.expr(&inner.count), self.nest.profile);
        let trips = profile.trips(inner.label).unwrap_or(0);
        let holds_rows =
            low::any(std::slice::from_ref(stmt), &|stmt| self.rows.is_some() && stmt.label() == self.rows);
        let reductions =
            profile.reductions(inner.label).filter(|_| !self.everywhere().varies() && !holds_rows);
        let in_lanes = reductions.map(|reductions| {
            let seeds = reductions.iter().map(|&(var, _)| var).chain([inner.counter]);
            self.by_lane = Divergence::of(inner.label, &inner.body, seeds, &self.by_row);
            let is_inexact = |&(var, reducer): &(VarId, _)| {
                self.nest.kernel.vars[var.0].ty.is_float() && matches!(reducer, Reducer::Add | Reducer::Mul)
            };
            let mut repeat = Repeat {
                trips,
                has_lanes: true,
                regroups: reductions.iter().any(is_inexact),
                ..Repeat::default()
            };
            // Each reduction ends by combining its lanes.
            repeat.setup.0[self.everywhere().spread] =
                2.0 + 6.0 * (reductions.len() + usize::from(Effects::of(&inner.body).reduces)) as f64;
            let facts = self.facts.clone();
            let repeat =
                self.repeat(Open { repeat, is_choice: true, ..Open::default() }, Some(inner), &inner.body);
            (self.by_lane, self.facts) = (Divergence::default(), facts);
            Box::new(repeat)
        });

        let is_ragged = self.by_lane.forks_at(stmt);
        let is_cut = inner.parallel && !self.everywhere().varies();
        let is_unrolled = count.loops == 0
            && !is_ragged
            && !is_cut
            && Some(inner.label) != self.rows
            && self.is_short(inner);
        let mut repeat = Repeat {
            trips: if is_ragged { trips + trips / 3 } else { trips },
            is_unrolled,
            ..Repeat::default()
        };
        if self.by_row.forks_at(stmt) && !self.everywhere().varies() {
            repeat.setup.0[0] = f64::INFINITY;
        }
        let effects = Effects::of(&inner.body);
        let recurrent = effects
            .changed
            .intersection(&effects.loaded)
            .copied()
            .filter(|_| profile.reductions(inner.label).is_none());
        let open =
            Open { repeat, is_choice: in_lanes.is_some(), recurrent: recurrent.collect(), ..Open::default() };
        let repeat = Repeat { in_lanes, ..self.repeat(open, Some(inner), &inner.body) };
        self.innermost().loops.push(repeat);
    }

    fn is_short(&self, inner: &For) -> bool {
        fn size(body: &[Stmt], nest: Nest) -> u64 {
            let one = |stmt: &Stmt| match stmt {
                Stmt::For(inner) => nest
                    .profile
                    .trips(inner.label)
                    .unwrap_or(0)
                    .min(EXACT)
                    .saturating_mul(size(&inner.body, nest)),
                Stmt::Loop(..) | Stmt::DeclareArray(_) => UNROLLED.1,
                Stmt::Check { holds, .. } => {
                    if (nest.knows)(&Claim::Holds(holds.clone())) {
                        0
                    } else {
                        20
                    }
                }
                _ => {
                    let mut operations = stmt
                        .blocks()
                        .map(|block| size(block, nest))
                        .fold(1, u64::saturating_add)
                        .min(1 << 20);
                    stmt.exprs(&mut |expr| {
                        expr.walk(&mut |part| match part {
                            Expr::Call(Intrinsic::Math(function), _) if !function.is_exact() => {
                                operations += 30
                            }
                            Expr::Const(..) | Expr::Var(_) | Expr::Param(_) => {}
                            _ => operations += u64::from(nest.kernel.type_of(part) != Scalar::U64),
                        });
                    });
                    operations
                }
            };
            body.iter().map(one).fold(0, u64::saturating_add)
        }
        let trips = self.nest.profile.trips(inner.label).unwrap_or(0);
        (1..=UNROLLED.0).contains(&trips) && trips.saturating_mul(size(&inner.body, self.nest)) <= UNROLLED.1
    }

    fn repeat(&mut self, mut open: Open, counted: Option<&For>, body: &[Stmt]) -> Repeat {
        let (depth, outside) = (self.open.len(), std::mem::replace(&mut self.chance, 1.0));
        (open.is_counted, open.repeat.label, open.repeat.chance) =
            (counted.is_some(), counted.map(|inner| inner.label), outside);
        let carried = Effects::of(body).assigned;
        for &var in &carried {
            let (facts, ty) = (self.facts[var.0], self.nest.kernel.vars[var.0].ty);
            let ready = if open.repeat.is_unrolled { facts.ready } else { Some((depth, 0.0)) };
            self.define(var, Facts { loops: u64::MAX, ready, is_loaded: true, ..facts });
            let facts = self.facts[var.0];
            open.repeat.registers.0[facts.spread] +=
                if facts.varies() { registers(ty) } else { f64::from(u8::from(ty.is_float())) };
        }
        self.open.push(open);
        counted.inspect(|inner| {
            self.define(inner.counter, Facts { loops: 1 << depth.min(63), ..Facts::default() })
        });
        self.block(body);
        let repeat = self.open.pop().expect("it was pushed").repeat;
        for var in carried.into_iter().filter(|_| !repeat.is_unrolled) {
            self.facts[var.0].ready = None;
        }
        self.innermost().size += repeat.size
            * if repeat.is_unrolled { repeat.trips as f64 } else { 1.0 }
            * f64::from(u8::from(!repeat.has_lanes));
        self.chance = outside;
        repeat
    }
}
