//! The interval of each node, under the conditions that are assumed at one point of the kernel.
//!
//! Intervals are worked out on demand and cached. An assumption starts a new epoch, in which cached intervals
//! still hold but are tightened when next asked for; a trail undoes all of it when the guard's scope ends.

use super::graph::{Graph, Id, Node};
use super::interval::Interval;
use crate::ir::{BinaryOp, UnaryOp};
use crate::low::{Intrinsic, fold};
use crate::types::Scalar;

/// How many nested `Select`s assume their conditions. Each level evaluates what is below it twice.
const SELECT_DEPTH: usize = 2;

#[derive(Clone, Copy)]
struct Entry {
    interval: Interval,
    epoch: u32,
}

/// A point to return to.
#[derive(Clone, Copy)]
pub struct Mark {
    trail: usize,
    epoch: u32,
}

pub struct Values<'a> {
    pub graph: &'a Graph,
    entries: Vec<Entry>,
    trail: Vec<(Id, Entry)>,
    epoch: u32,
    epochs: u32,
    selects: usize,
}

impl<'a> Values<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let entries = graph.nodes.iter().map(|(ty, _)| Entry { interval: Interval::of(*ty), epoch: 0 });
        Self { graph, entries: entries.collect(), trail: Vec::new(), epoch: 1, epochs: 1, selects: 0 }
    }

    /// Gives an input its interval for good. Nothing may have asked for it yet.
    pub fn define(&mut self, id: Id, interval: Interval) {
        self.entries[id].interval = interval;
    }

    pub fn mark(&self) -> Mark {
        Mark { trail: self.trail.len(), epoch: self.epoch }
    }

    pub fn undo(&mut self, mark: Mark) {
        for (id, entry) in self.trail.drain(mark.trail..).rev() {
            self.entries[id] = entry;
        }
        self.epoch = mark.epoch;
    }

    fn set(&mut self, id: Id, interval: Interval) {
        self.trail.push((id, self.entries[id]));
        self.entries[id] = Entry { interval, epoch: self.epoch };
    }

    pub fn get(&mut self, id: Id) -> Interval {
        let Entry { interval, epoch } = self.entries[id];
        let (ty, node) = &self.graph.nodes[id];
        if epoch == self.epoch || interval.lo == interval.hi || matches!(node, Node::Input) {
            return interval;
        }
        // The two are disjoint only in code that cannot be reached.
        let interval = self.unwrapped(id).wrap(*ty).meet(interval).unwrap_or(interval);
        self.set(id, interval);
        interval
    }

    /// A node's interval before it wraps into its type.
    fn unwrapped(&mut self, id: Id) -> Interval {
        let (ty, node) = &self.graph.nodes[id];
        match *node {
            Node::Const(leaf) => Interval::point(fold::integer(*ty, leaf)),
            Node::Input => self.entries[id].interval,
            Node::Counter(count) => Interval::new(0, (self.get(count).hi - 1).max(0)),
            Node::Unary(UnaryOp::Neg, operand) => Interval::point(0).minus(self.get(operand)),
            Node::Unary(UnaryOp::Not, operand) => Interval::point(-1).minus(self.get(operand)),
            Node::Cast(operand) => self.get(operand),
            Node::Binary(op, left, right) if op.is_comparison() => self.compare(op, left, right),
            Node::Binary(op, left, right) => self.arithmetic(op, left, right),
            Node::Select([condition, then, otherwise]) => {
                let sides = [self.given(condition, true, then), self.given(condition, false, otherwise)];
                sides.into_iter().flatten().reduce(Interval::hull).unwrap_or(Interval::ANY)
            }
            Node::Call(intrinsic, ref operands) => self.call(intrinsic, operands),
        }
    }

    fn arithmetic(&mut self, op: BinaryOp, left: Id, right: Id) -> Interval {
        let (ty, a, b) = (self.graph.nodes[left].0, self.get(left), self.get(right));
        match (op, a.single(), b.single()) {
            (BinaryOp::Sub, None, _) => self.sum(left, -1, right),
            (BinaryOp::Add, None, None) => self.sum(left, 1, right),
            (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, ..) => a.apply(op, b, ty),
            (_, Some(a), Some(b)) => {
                Interval::point(fold::integer(ty, fold::binary(op, ty, a as u64, b as u64)))
            }
            _ => a.apply(op, b, ty),
        }
    }

    fn compare(&mut self, op: BinaryOp, left: Id, right: Id) -> Interval {
        let decide = |gap: Interval| {
            let possible = |op| i128::from(gap.such_that(op, Interval::point(0)).is_some());
            Interval::new(1 - possible(op.negated()), possible(op))
        };
        let plain = decide(self.get(left).minus(self.get(right)));
        if plain.single().is_some() { plain } else { decide(self.sum(left, -1, right)) }
    }

    fn call(&mut self, intrinsic: Intrinsic, operands: &[Id]) -> Interval {
        let ty = self.graph.nodes[operands[0]].0;
        let (a, b) = (self.get(operands[0]), self.get(operands[operands.len() - 1]));
        match intrinsic {
            Intrinsic::Min => Interval::new(a.lo.min(b.lo), a.hi.min(b.hi)),
            Intrinsic::Max => Interval::new(a.lo.max(b.lo), a.hi.max(b.hi)),
            Intrinsic::Overflows(op) => {
                let fits = self.arithmetic(op, operands[0], operands[1]).within(Interval::of(ty));
                Interval::new(0, (!fits).into())
            }
            Intrinsic::CountOnes | Intrinsic::LeadingZeros | Intrinsic::TrailingZeros => match a.single() {
                Some(a) => Interval::point(fold::call(intrinsic, ty, &[a as u64]).into()),
                None => Interval::new(0, 8 * ty.bytes() as i128),
            },
            Intrinsic::Reinterpret(_) | Intrinsic::Math(_) | Intrinsic::Rank => Interval::ANY,
        }
    }

    /// The interval of `value` where `condition` is `truth`, if it can be.
    fn given(&mut self, condition: Id, truth: bool, value: Id) -> Option<Interval> {
        if let Some(known) = self.get(condition).single() {
            return (known == truth.into()).then(|| self.get(value));
        }
        if self.selects == SELECT_DEPTH {
            return Some(self.get(value));
        }
        let mark = self.mark();
        self.selects += 1;
        let interval = self.assume(condition, truth).then(|| self.get(value));
        self.selects -= 1;
        self.undo(mark);
        interval
    }

    /// Returns false if the condition cannot have that value.
    pub fn assume(&mut self, condition: Id, truth: bool) -> bool {
        self.restrict(condition, Interval::point(truth.into()))
    }

    /// Assumes that a node lies in `allowed`, with what follows for its operands. Returns false if it cannot.
    pub fn restrict(&mut self, id: Id, allowed: Interval) -> bool {
        let before = self.get(id);
        let Some(now) = before.meet(allowed) else { return false };
        if now == before {
            return true;
        }
        self.epochs += 1;
        self.epoch = self.epochs;
        self.set(id, now);
        let (ty, node) = &self.graph.nodes[id];
        let truth = now.lo != 0;
        match *node {
            Node::Unary(UnaryOp::Not, operand) if *ty == Scalar::Bool => self.assume(operand, !truth),
            Node::Binary(op, left, right) if op.is_comparison() => {
                self.relate(if truth { op } else { op.negated() }, left, right)
            }
            Node::Binary(op @ (BinaryOp::BitAnd | BinaryOp::BitOr), left, right) if *ty == Scalar::Bool => {
                let both = truth == (op == BinaryOp::BitAnd);
                !both || self.assume(left, truth) && self.assume(right, truth)
            }
            Node::Select([condition, then, otherwise]) => {
                let possible = [then, otherwise].map(|side| self.get(side).meet(now).is_some());
                match possible {
                    [true, true] => true,
                    [true, false] => self.assume(condition, true) && self.restrict(then, now),
                    [false, _] => self.assume(condition, false) && self.restrict(otherwise, now),
                }
            }
            Node::Cast(operand) => self.unwrap(id, now).is_none_or(|exact| self.restrict(operand, exact)),
            Node::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), left, right) => {
                let Some(exact) = self.unwrap(id, now) else { return true };
                let (a, b) = (self.get(left), self.get(right));
                match op {
                    BinaryOp::Add => {
                        self.restrict(left, exact.minus(b)) && self.restrict(right, exact.minus(a))
                    }
                    _ => self.restrict(left, exact.plus(b)) && self.restrict(right, a.minus(exact)),
                }
            }
            _ => true,
        }
    }

    /// What a node that lies in `wrapped` was before it wrapped.
    fn unwrap(&mut self, id: Id, wrapped: Interval) -> Option<Interval> {
        let offset = wrapped.offset_from(self.unwrapped(id), self.graph.nodes[id].0)?;
        Some(wrapped.minus(Interval::point(offset)))
    }

    fn relate(&mut self, op: BinaryOp, left: Id, right: Id) -> bool {
        let (a, b) = (self.get(left), self.get(right));
        match (a.such_that(op, b), b.such_that(op.mirrored(), a)) {
            (Some(a), Some(b)) => self.restrict(left, a) && self.restrict(right, b),
            _ => false,
        }
    }
}
