//! Shares the long inner loops of a few iterations among many work-items or work-groups each.
//!
//! Work-groups cannot wait for each other, so the nest becomes several, which are started in turn. Each long loop is
//! one, with a further level for the parts that its steps are dealt into. What stands around the loops makes the
//! others, and combines what the parts have accumulated. Variables pass from each to the next through memory.

use super::shared_loops::carried;
use super::{Level, Nest, position};
use crate::gpu::code::build::{add, equal, load, min, mul, sub, uint};
use crate::gpu::code::{self, Code, For, Scratch, Stmt, Trips, has_checks, tidy};
use crate::ir::Reducer;
use crate::low::{ArrayId, Expr, Label, Place, VarId};
use crate::types::Scalar;
use std::collections::{BTreeMap, BTreeSet, HashSet};

/// A part's run of steps is a multiple of this, so that it starts a cache line if the loop does.
const GRAIN: u64 = 32;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Split {
    /// Shareable loops that stand directly in the body, in order.
    pub loops: Vec<Label>,
    pub parts: u64,
    /// Whether the parts take the steps in turn, and not a run each. Faults then have no order, so there must be no check.
    pub interleaved: bool,
}

impl Split {
    /// Whether the body allows it. The ranks of keys do not tell stages apart, so only the last may have any.
    pub fn suits(&self, body: &[Stmt]) -> bool {
        let last =
            body.iter().rposition(|stmt| stmt.label().is_some_and(|label| self.loops.contains(&label)));
        let has_key = |stmt: &Stmt| matches!(stmt, Stmt::Reduce(_, values) if values.len() > 1);
        last.is_some_and(|last| !code::any(&body[..last], &has_key))
            && !body.iter().any(|stmt| matches!(stmt, Stmt::DeclareArray(_)))
            && !(self.interleaved && has_checks(body))
    }

    /// How many ranks the faults of one iteration need.
    pub fn ranks(&self) -> u64 {
        (2 * self.loops.len() as u64 + 1) * self.parts
    }
}

/// Gives the stages in order. The ranks of the nest's iterations must lie [`Split::ranks`] apart.
pub fn split_loops(nest: &Nest, split: &Split) -> Vec<Nest> {
    let (mut common, mut between, mut loops) = (Vec::new(), vec![Vec::new()], Vec::new());
    let (mut code, mut varying) = (nest.code.clone(), HashSet::new());
    let ranked = nest
        .body
        .iter()
        .position(|stmt| stmt.defined().iter().any(|var| nest.rank.mentions(*var)))
        .map_or(0, |at| at + 1);
    common.extend_from_slice(&nest.body[..ranked]);
    for stmt in nest.body[ranked..].iter().cloned() {
        let is_common = |value: &Expr| {
            code.is_harmless(value)
                && !value.any(|part| matches!(part, Expr::Var(var) if varying.contains(var)))
        };
        match stmt {
            // What depends on nothing but the counters is worked out again in each stage.
            Stmt::Let(_, ref value) if is_common(value) => common.push(stmt),
            Stmt::For(inner) if split.loops.contains(&inner.label) => {
                loops.push(inner);
                between.push(Vec::new());
            }
            _ => {
                varying.extend(stmt.defined().iter().copied());
                between[loops.len()].push(stmt);
            }
        }
    }
    let iteration = code.define("iteration", position(&code, &nest.levels, Scalar::U32), &mut common);
    let mut splitter = Splitter { nest, split, code, iteration };

    // The usual start, a few loads, is cheaper to run twice than to start a kernel for.
    let mut between = between.into_iter();
    let (mut start, mut stages) = (between.next().unwrap_or_default(), Vec::new());
    let conflicts =
        code::changed_arrays(&loops[0].body).into_iter().any(|array| code::touches(&start, array));
    if conflicts || code::has_effects(&start) || code::any(&start, &Stmt::is_loop) {
        stages.push(Stage { body: std::mem::take(&mut start), part: None });
    }
    for (inner, after) in loops.into_iter().zip(between) {
        let (stage, gathers) = splitter.deal(start.clone(), inner);
        stages.extend([
            stage,
            Stage { body: [std::mem::take(&mut start), gathers, after].concat(), part: None },
        ]);
    }
    splitter.relay_variables(&mut stages);
    if has_checks(&nest.body) {
        splitter.stop_after_faults(&mut stages);
    }
    stages.retain(|stage| code::has_effects(&stage.body) || has_checks(&stage.body));
    (0..).zip(stages).map(|(number, stage)| splitter.nest(number, &common, stage)).collect()
}

struct Stage {
    body: Vec<Stmt>,
    /// The counter of the parts, in a stage that is a long loop.
    part: Option<VarId>,
}

struct Splitter<'a> {
    nest: &'a Nest,
    split: &'a Split,
    code: Code,
    /// The iteration's place in the nest, a `U32`.
    iteration: Expr,
}

impl Splitter<'_> {
    /// An array with an element for each iteration, or for each of `parts` of it.
    fn relay(&mut self, name: String, ty: Scalar, parts: u64) -> ArrayId {
        self.code.scratch(name, ty, mul(&self.nest.most_iterations(), &uint(parts)), Scratch::Relay)
    }

    fn slot(&self, relay: ArrayId, part: Option<Expr>) -> Place {
        self.code.element(
            relay,
            add(&mul(&part.unwrap_or(uint(0)), &self.nest.most_iterations()), &self.iteration),
        )
    }

    /// The loop that combines into `var` what each part has left in `relay`.
    fn gather(&mut self, var: VarId, reducer: Reducer, relay: ArrayId) -> Stmt {
        let (part, mut body) = (self.code.var("part", Scalar::U32), Vec::new());
        let value = self.code.define("", load(self.slot(relay, Some(Expr::Var(part)))), &mut body);
        body.push(Stmt::Assign(var, Expr::Var(var).combine(reducer, value)));
        Stmt::For(For { body, ..self.code.range(part, uint(0), uint(self.split.parts), uint(1)) })
    }

    /// The stage in which the parts share a loop, after `start`, and the loops that then combine its sums.
    fn deal(&mut self, mut body: Vec<Stmt>, mut inner: For) -> (Stage, Vec<Stmt>) {
        let (folds, part) = (carried(&inner).unwrap_or_default(), self.code.var("part", Scalar::U32));
        for (&var, &reducer) in &folds {
            let (identity, is_known) =
                (Expr::identity(reducer, self.code.ty(var)), body.iter().any(|stmt| stmt.defined() == [var]));
            body.push(if is_known { Stmt::Assign(var, identity) } else { Stmt::Declare(var, identity) });
        }
        let (code, counter, parts) = (&mut self.code, inner.counter, self.split.parts);
        let (ty, name) = (code.ty(counter), code.name(counter).to_owned());
        let (own, count) =
            (code.cast(ty, Expr::Var(part)), code.define(format!("{name}_count"), inner.end, &mut body));
        inner.counter = code.var(format!("{name}_step"), ty);
        let (turn, steps) = if self.split.interleaved {
            let turn = add(&own, &mul(&Expr::Var(inner.counter), &Expr::Const(ty, parts)));
            (turn, code.div_ceil(&sub(&count, &min(own, count.clone())), parts))
        } else {
            let run = code.define(
                format!("{name}_run"),
                code.div_ceil(&count, GRAIN * parts) * Expr::Const(ty, GRAIN),
                &mut body,
            );
            let first = code.define(format!("{name}_first"), min(mul(&own, &run), count.clone()), &mut body);
            (add(&first, &Expr::Var(inner.counter)), min(run, sub(&count, &first)))
        };
        inner.end = code.define(format!("{name}_steps"), steps, &mut body);
        inner.body.insert(0, Stmt::Let(counter, turn));
        let share = |trips: u64| trips.div_ceil(parts);
        inner.trips = Trips {
            likely: share(inner.trips.likely),
            most: inner.trips.most.map(|most| share(most).max(GRAIN)),
            least: 0,
        };
        body.push(Stmt::For(For { level: None, ..inner }));
        let mut gathers = Vec::new();
        for (var, reducer) in folds {
            let relay = self.relay(format!("{}_parts", self.code.name(var)), self.code.ty(var), parts);
            body.push(Stmt::Store(self.slot(relay, Some(Expr::Var(part))), Expr::Var(var)));
            gathers.push(self.gather(var, reducer, relay));
        }
        (Stage { body, part: Some(part) }, gathers)
    }

    /// Has each stage load the variables that it uses from earlier ones, and store those that later ones use.
    fn relay_variables(&mut self, stages: &mut [Stage]) {
        let defined = |stage: &Stage| {
            stage
                .body
                .iter()
                .filter(|stmt| !stmt.is_loop())
                .flat_map(Stmt::defined)
                .copied()
                .collect::<BTreeSet<_>>()
        };
        let used = |stage: &Stage| {
            code::read_vars(&stage.body)
                .into_iter()
                .chain(code::assigned_vars(&stage.body))
                .collect::<BTreeSet<_>>()
        };
        let free: Vec<_> = stages.iter().map(|stage| &used(stage) - &defined(stage)).collect();
        let (mutable, mut relays) = (tidy::mutable_vars(&self.nest.body), BTreeMap::new());
        for (number, stage) in stages.iter_mut().enumerate() {
            let mut changed = defined(stage);
            changed.extend(code::assigned_vars(&stage.body));
            changed.retain(|var| {
                stage.part.is_none() && free[number + 1..].iter().any(|later| later.contains(var))
            });
            let mut restores = Vec::new();
            for (&var, &relay) in relays.iter().filter(|(var, _)| free[number].contains(var)) {
                let value = self.code.define("", load(self.slot(relay, None)), &mut restores);
                restores.push(if mutable.contains(&var) {
                    Stmt::Declare(var, value)
                } else {
                    Stmt::Let(var, value)
                });
            }
            stage.body.splice(..0, restores);
            // A new array each time, since the lanes of a gang may still be reading the old one.
            for var in changed {
                relays
                    .insert(var, self.relay(format!("{}_relay", self.code.name(var)), self.code.ty(var), 1));
                stage.body.push(Stmt::Store(self.slot(relays[&var], None), Expr::Var(var)));
            }
        }
    }

    /// Runs each stage of an iteration only if the one before came to its end. An item that faults stores nothing more.
    fn stop_after_faults(&mut self, stages: &mut [Stage]) {
        let (mut earlier, last) = (None, stages.len() - 1);
        for (number, stage) in stages.iter_mut().enumerate() {
            let (sound, mut body) = (self.code.var("sound", Scalar::U32), Vec::new());
            match earlier {
                Some((ended, true)) => {
                    body.extend([Stmt::Declare(sound, uint(1)), self.gather(sound, Reducer::And, ended)])
                }
                Some((ended, false)) => body.push(Stmt::Let(sound, load(self.slot(ended, None)))),
                None => {}
            }
            let runs = earlier.map_or(Expr::TRUE, |_| equal(&Expr::Var(sound), &uint(1)));
            if number < last {
                let ended =
                    self.relay("ended".into(), Scalar::U32, stage.part.map_or(1, |_| self.split.parts));
                let note = |value| Stmt::Store(self.slot(ended, stage.part.map(Expr::Var)), uint(value));
                body.push(note(0));
                stage.body.push(note(1));
                earlier = Some((ended, stage.part.is_some()));
            }
            body.push(Stmt::when(runs, std::mem::take(&mut stage.body)));
            stage.body = body;
        }
    }

    /// In serial order a fault in an earlier stage comes first, and then one in an earlier part.
    fn nest(&self, number: u64, common: &[Stmt], Stage { body, part }: Stage) -> Nest {
        let (code, parts) = (self.code.clone(), self.split.parts);
        let levels =
            part.map(|part| Level::new(part, uint(parts), parts)).into_iter().chain(self.nest.levels.clone());
        let turn = add(&uint(number * parts), &part.map_or(uint(0), Expr::Var));
        let rank = add(&self.nest.rank, &code.cast(Scalar::U64, turn));
        Nest {
            code,
            levels: levels.collect(),
            inside: self.nest.inside.clone(),
            body: [common, &body].concat(),
            rank,
            once: Vec::new(),
            rows: None,
        }
    }
}
