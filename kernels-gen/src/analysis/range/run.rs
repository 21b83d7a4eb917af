//! Runs a graph's steps under one launch's parameters, and gathers the [`Ranges`].

use super::cover::{self, Span};
use super::graph::{Graph, Id, Step, Target};
use super::interval::Interval;
use super::planes::planes;
use super::values::Values;
use super::{Claim, Facts, Footprint, Ranges};
use crate::low::{Kernel, ParamId, Source, Stmt, VarId, fold};
use crate::types::Scalar;
use std::collections::HashMap;
use std::ops::Range;

/// The guess at how often a loop runs where nothing bounds it.
const UNKNOWN_TRIPS: u64 = 32;
const TIGHT_BOUND: i128 = 1024;

pub fn run(graph: &Graph, params: &[u64], dissects: bool) -> Option<Ranges> {
    let kernel = &graph.head;
    let head = evaluate_head(kernel, params)?;
    let mut values = Values::new(graph);
    let known_params = graph.relevant.iter().map(|param| (graph.params[param.0], params[param.0]));
    let known_vars = graph.head_vars.iter().zip(&head).map(|((_, id), (_, leaf))| (*id, *leaf));
    for (id, leaf) in known_params.chain(known_vars) {
        values.define(id, Interval::point(fold::integer(graph.nodes[id].0, leaf)));
    }
    let mut facts = vec![true; graph.claims.len()];
    for (index, param) in kernel.params.iter().enumerate() {
        if matches!(param.source, Source::Stride(_)) {
            facts[graph.claims[&Claim::Unit(ParamId(index))]] =
                values.get(graph.params[index]).single() == Some(1);
        }
    }
    let footprints = vec![Footprint::default(); kernel.arrays.len()];
    let ranges = Ranges {
        extents: Vec::new(),
        footprints,
        work: 0,
        head,
        trips: Vec::new(),
        counts: Vec::new(),
        may_fault: false,
        facts: Facts(facts),
    };
    let spans = kernel.arrays.iter().map(|_| Vec::new()).collect();
    let mut runner = Runner { values, ranges, spans, joins: HashMap::new(), dissects };
    runner.steps(&graph.steps, Repeats { times: 1.0, regular: true });
    Some(runner.finish(kernel))
}

/// The host alone evaluates the head, so that a device that rounds otherwise cannot disagree about a count.
fn evaluate_head(kernel: &Kernel, params: &[u64]) -> Option<Vec<(VarId, u64)>> {
    let mut head: Vec<(VarId, u64)> = Vec::new();
    for stmt in &kernel.body {
        let known = |var| head.iter().find(|(defined, _)| *defined == var).map(|(_, leaf)| *leaf);
        match stmt {
            Stmt::Let(var, value) => head.push((*var, fold::evaluate(kernel, value, params, &known)?)),
            Stmt::Check { holds, .. } if fold::evaluate(kernel, holds, params, &known)? != 0 => {}
            _ => return None,
        }
    }
    Some(head)
}

/// How often a block runs.
#[derive(Clone, Copy)]
struct Repeats {
    times: f64,
    /// Whether every enclosing loop has one known count.
    regular: bool,
}

struct Runner<'a> {
    values: Values<'a>,
    ranges: Ranges,
    /// By array.
    spans: Vec<Vec<Span<'a>>>,
    joins: HashMap<Id, Interval>,
    /// Whether to list each access's range.
    dissects: bool,
}

impl<'a> Runner<'a> {
    /// Returns whether the end can be reached.
    fn steps(&mut self, steps: &'a [Step], repeats: Repeats) -> bool {
        steps.iter().all(|step| self.step(step, repeats))
    }

    fn step(&mut self, step: &'a Step, repeats: Repeats) -> bool {
        match *step {
            Step::Check { holds, claim } => {
                let sure = self.values.get(holds).lo == 1;
                self.ranges.facts.0[claim] &= sure;
                self.ranges.may_fault |= !sure;
                return self.values.assume(holds, true);
            }
            Step::Fits { value, claim } => {
                let fact = &mut self.ranges.facts.0[claim];
                *fact = *fact && self.values.get(value).within(Interval::of(Scalar::I32));
            }
            Step::Read(Target { site, array, index }) => {
                let footprint = &mut self.ranges.footprints[array.0];
                widen(&mut footprint.read, self.values.get(index));
                if self.dissects {
                    footprint.loads.extend(
                        planes(&mut self.values, index).into_iter().map(|plane| (site, elements(plane))),
                    );
                }
            }
            Step::Write { target: Target { site, array, index }, ref sure } => {
                let footprint = &mut self.ranges.footprints[array.0];
                widen(&mut footprint.written, self.values.get(index));
                if self.dissects {
                    footprint.stores.extend(
                        planes(&mut self.values, index).into_iter().map(|plane| (site, elements(plane))),
                    );
                }
                if let Some(path) = sure.as_ref().filter(|_| repeats.regular && footprint.read.is_empty()) {
                    let elements = cover::consecutive(&mut self.values, index);
                    self.spans[array.0].extend(elements.map(|elements| Span { path, elements }));
                }
            }
            Step::Feed { join, value } => {
                let value = self.values.get(value);
                let all = self.joins.entry(join).and_modify(|all| *all = all.hull(value)).or_insert(value);
                self.values.define(join, *all);
            }
            Step::If { condition, taken, ref then, ref otherwise } => {
                self.ranges.facts.0[taken] &= self.values.get(condition).lo == 1;
                let share = if self.values.get(condition).single().is_some() { 1.0 } else { 0.5 };
                let repeats = Repeats { times: repeats.times * share, ..repeats };
                let ends = [(true, then), (false, otherwise)].map(|(truth, branch)| {
                    self.scoped(|this| this.values.assume(condition, truth) && this.steps(branch, repeats))
                });
                return if ends[0] == ends[1] { ends[0] } else { self.values.assume(condition, ends[0]) };
            }
            Step::For { label, count, is_from_data, uniform, ref body } => {
                let counts = self.values.get(count);
                let regular = counts.single().is_some();
                // That a row's end has been checked against an array's length says little of the row.
                let bounded = regular || counts.hi < if is_from_data { TIGHT_BOUND } else { i32::MAX.into() };
                let trips = if bounded { ((counts.lo + counts.hi + 1) / 2) as u64 } else { UNKNOWN_TRIPS };
                // Loops whose bounds come from an array mostly share out another, as the rows of a sparse matrix do.
                let share =
                    if bounded { 0 } else { (self.longest_array() as f64 / repeats.times.max(1.0)) as u64 };
                self.ranges.trips.push((label, if share > 1 { share } else { trips }));
                self.ranges.counts.push(counts.lo as u64..=counts.hi as u64);
                if let Some(claim) = uniform {
                    self.ranges.extents.push(counts.hi as u64);
                    self.ranges.facts.0[claim] = regular && trips > 0;
                }
                let repeats =
                    Repeats { times: repeats.times * trips as f64, regular: repeats.regular && regular };
                let entered = Interval::new(1, self.values.longest(count).max(1));
                self.scoped(|this| this.values.restrict(count, entered) && this.steps(body, repeats));
            }
            Step::Loop(ref body) => {
                let repeats = Repeats { times: repeats.times * UNKNOWN_TRIPS as f64, regular: false };
                self.scoped(|this| this.steps(body, repeats));
            }
            Step::Block(ref body) => _ = self.scoped(|this| this.steps(body, repeats)),
            Step::Jump => return false,
            Step::Work(cost) => {
                self.ranges.work = self.ranges.work.saturating_add((repeats.times * f64::from(cost)) as u64);
            }
        }
        true
    }

    /// Of those whose length matters to the kernel.
    fn longest_array(&mut self) -> u64 {
        let graph = self.values.graph;
        let lens =
            graph.relevant.iter().filter(|param| matches!(graph.head.params[param.0].source, Source::Len(_)));
        lens.map(|param| self.values.get(graph.params[param.0]).lo as u64).max().unwrap_or(0)
    }

    /// Forgets afterwards what `run` assumed.
    fn scoped(&mut self, run: impl FnOnce(&mut Self) -> bool) -> bool {
        let mark = self.values.mark();
        let ends = run(self);
        self.values.undo(mark);
        ends
    }

    fn finish(mut self, kernel: &Kernel) -> Ranges {
        for &claim in &self.values.graph.levels[self.ranges.extents.len()..] {
            self.ranges.extents.push(0);
            self.ranges.facts.0[claim] = false;
        }

        let arrays = kernel.arrays.iter().zip(&mut self.ranges.footprints).zip(&mut self.spans);
        for ((array, footprint), spans) in arrays.filter(|(_, spans)| !spans.is_empty()) {
            footprint.overwritten = footprint.read.is_empty()
                && cover::covers(spans, &footprint.written, array.element.leaves().len());
        }
        for resident in kernel.reductions.iter().filter_map(|reduction| reduction.resident) {
            let footprint = &mut self.ranges.footprints[resident.0];
            footprint.overwritten = footprint.written.is_empty() && footprint.read.is_empty();
            widen(&mut footprint.written, Interval::point(0));
        }
        self.ranges
    }
}

fn elements(index: Interval) -> Range<u64> {
    index.lo as u64..(index.hi as u64).saturating_add(1)
}

/// Makes `range` hold `index`.
fn widen(range: &mut Range<u64>, index: Interval) {
    let Range { start, end } = elements(index);
    *range = if range.is_empty() { start..end } else { range.start.min(start)..range.end.max(end) };
}
