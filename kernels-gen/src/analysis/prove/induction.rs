//! Variables that a loop moves by a fixed step: a running index, or the counter of a `while`.
//!
//! A model builder first rehearses the body with each variable unknown. What the rehearsal leaves in a variable
//! shows how one iteration moves it, and so what it can hold after any number of them.

use super::form::Interval;
use super::model::{Node, Op, Term, Terms};

/// A variable as one way through an iteration leaves it, and what holds on that way.
pub struct Ending<'a> {
    pub value: Term,
    pub guards: &'a [Term],
}

/// No iteration does more to the variable than move it by one step.
#[derive(Clone, Copy)]
pub struct Motion {
    /// `Add` or `Sub`.
    op: Op,
    step: Term,
    /// Whether every iteration moves it.
    always: bool,
    /// The furthest value from which it is ever moved, if a guard gives one.
    limit: Option<Term>,
    /// Its type's, if it wraps.
    range: Option<Interval>,
}

impl Terms {
    /// How a variable that began an iteration as `before` moves, in a loop that `depth` others enclose.
    pub fn motion(
        &mut self,
        before: Term,
        endings: &[Ending],
        range: Option<Interval>,
        depth: usize,
    ) -> Option<Motion> {
        let (mut moves, mut limits, mut always) = (Vec::new(), Vec::new(), true);
        for ending in endings {
            let (known, mut pending) = (moves.len(), vec![ending.value]);
            // Selects share their parts, so the paths through them are too many to follow each.
            let mut seen = Vec::new();
            while let Some(value) = pending.pop() {
                match self[value] {
                    _ if seen.contains(&value) => continue,
                    _ if value == before => always = false,
                    Node::Select(_, then, otherwise) => pending.extend([then, otherwise]),
                    _ => moves.push(self.step(before, value, range).filter(|it| self.depth(it.1) <= depth)?),
                }
                seen.push(value);
            }
            if let Some(&(op, _)) = moves.get(known) {
                let mut guards = ending.guards.iter();
                limits.push(guards.find_map(|&guard| self.limit(before, op, guard, true, range, depth)));
            }
        }
        let (op, step) = moves.first().copied().filter(|first| moves.iter().all(|other| other == first))?;
        let limit = limits[0].filter(|_| limits.iter().all(|other| *other == limits[0]));
        Some(Motion { op, step, always, limit, range })
    }

    fn step(&self, before: Term, after: Term, range: Option<Interval>) -> Option<(Op, Term)> {
        let exact = match (&self[after], range) {
            (&Node::Wrap(wrapped, exact), Some(range)) if wrapped == range => exact,
            (_, Some(_)) => return None,
            (_, None) => after,
        };
        match self[exact] {
            Node::Binary(op @ (Op::Add | Op::Sub), left, step) if left == before => Some((op, step)),
            Node::Binary(Op::Add, step, right) if right == before => Some((Op::Add, step)),
            _ => None,
        }
    }

    /// How far in the direction of `op` the variable can be where `guard` is `holds`.
    fn limit(
        &mut self,
        variable: Term,
        op: Op,
        guard: Term,
        holds: bool,
        range: Option<Interval>,
        depth: usize,
    ) -> Option<Term> {
        match self[guard] {
            Node::Not(inner) => self.limit(variable, op, inner, !holds, range, depth),
            Node::Binary(join @ (Op::Both | Op::Either), left, right) if (join == Op::Both) == holds => {
                [left, right].into_iter().find_map(|part| self.limit(variable, op, part, holds, range, depth))
            }
            Node::Binary(Op::Less, left, right) => {
                let (own, bound) = if (op == Op::Add) == holds { (left, right) } else { (right, left) };
                let gap = i128::from(holds) * if op == Op::Add { -1 } else { 1 };
                (own == variable && self.depth(bound) <= depth).then(|| self.with(bound, Op::Add, gap))
            }
            Node::Binary(Op::Equal, own, least) if own == variable && op == Op::Sub && !holds => {
                let is_least = self[least] == Node::Const(range.map_or(0, |range| range.low));
                is_least.then(|| self.with(least, Op::Add, 1))
            }
            _ => None,
        }
    }

    /// What the variable holds after at most `turns` iterations, or exactly that many if they are `whole`.
    pub fn after(&mut self, start: Term, motion: Motion, turns: Term, whole: bool, depth: usize) -> Term {
        let moves = if whole && motion.always {
            turns
        } else {
            let some = self.unknown(Interval::new(0, u64::MAX.into()), depth);
            self.binary(Op::Min, some, turns)
        };
        let distance = self.binary(Op::Mul, moves, motion.step);
        let exact = self.binary(motion.op, start, distance);
        motion.range.map_or(exact, |range| self.add(Node::Wrap(range, exact)))
    }

    /// What holds of the variable's `value` after any number of iterations: it is a whole number of steps from
    /// `start`, and no more than one past the limit. That is so unless such a step can wrap.
    pub fn invariant(&mut self, value: Term, start: Term, motion: Motion) -> Term {
        use crate::ir::BinaryOp::{Ge, Le};
        let Motion { op, step, limit, range, .. } = motion;
        let (onward, furthest) = if op == Op::Add { (Le, Op::Max) } else { (Ge, Op::Min) };
        let distance = self.binary(Op::Sub, value, start);
        let rest = self.binary(Op::RemEuclid, distance, step);
        let mut facts = vec![self.compare(onward, start, value), self.with(rest, Op::Equal, 0)];
        let last = limit.map(|limit| self.binary(op, limit, step));
        if let Some(last) = last {
            let end = self.binary(furthest, start, last);
            facts.push(self.compare(onward, value, end));
        }
        let facts = self.all(&facts);
        let Some(range) = range else { return facts };
        let Some(last) = last else { return self.constant(1) };
        let (edge, zero) =
            (self.constant(if op == Op::Add { range.high } else { range.low }), self.constant(0));
        let fits = [self.compare(onward, last, edge), self.compare(Le, zero, step)];
        let fits = self.all(&fits);
        let wraps = self.not(fits);
        self.binary(Op::Either, wraps, facts)
    }
}
