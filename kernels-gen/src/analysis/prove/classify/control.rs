//! The abstract interpreter's branches, loops and closures.

use super::interpret::Interpreter;
use super::value::{Closure, Function, Value};
use crate::analysis::prove::induction::{Ending, Motion};
use crate::analysis::prove::model::{Node, Op, Term};
use crate::builtins;
use crate::ir::{Arm, Block, Expr, ExprKind, For, Var};
use std::collections::BTreeMap;

/// The place that an expression may change, if it is an assignment, a `&mut` or a call that may take one.
pub fn changed(expr: &Expr) -> Option<&Expr> {
    match &expr.kind {
        ExprKind::Assign { place, .. } | ExprKind::Compound { place, .. } => Some(place),
        ExprKind::Ref { mutable: true, place } => Some(place),
        ExprKind::Method { receiver, name, .. } if may_mutate(name) => Some(receiver),
        _ => None,
    }
}

pub fn may_mutate(method: &str) -> bool {
    builtins::mutates(method) || !builtins::is_method(method)
}

impl<'k> Interpreter<'k> {
    pub fn control(&mut self, expr: &'k Expr) -> Value<'k> {
        use ExprKind as K;
        let unit = Value::list([]);
        match &expr.kind {
            K::Block(block) => self.block(block),
            K::If { condition, then, otherwise } => {
                let condition = self.number(condition);
                let otherwise =
                    |this: &mut Self| otherwise.as_ref().map_or(unit, |otherwise| this.value(otherwise));
                self.branch(condition, |this| this.block(then), otherwise)
            }
            K::And(left, right) | K::Or(left, right) => {
                let (is_and, left) = (matches!(expr.kind, K::And(..)), self.number(left));
                let goes_on = if is_and { left } else { self.model.terms.not(left) };
                let right = self.within(goes_on, |this| this.number(right));
                Value::Term(self.model.terms.binary(if is_and { Op::Both } else { Op::Either }, left, right))
            }
            K::Is { pat, value } => {
                let value = self.evaluate(value);
                Value::Term(self.bind(pat, value))
            }
            K::Match { value, arms } => {
                let value = self.evaluate(value);
                self.arms(&value, arms)
            }
            K::For(inner) => {
                self.for_loop(inner);
                unit
            }
            K::Labelled(_, body) | K::Loop { body, .. } | K::While { body, .. } => {
                self.repeat(None, &|visit| expr.walk(visit), &|this, _| this.uncounted(expr, body));
                Value::Term(self.unknown())
            }
            K::Break { .. } | K::Continue(_) | K::Return { .. } | K::Panic { .. } => {
                self.unfollowed(expr);
                self.gone = true;
                unit
            }
            _ => self.unfollowed(expr),
        }
    }

    /// A sample must not make a loop look independent by turning part of it off, so a condition that is fixed
    /// for the launch is left open.
    pub fn assume(&mut self, condition: Term) {
        let guard = self.opened(condition);
        if self.model.terms[guard] != Node::Const(1) && !self.guards.contains(&guard) {
            self.guards.push(guard);
        }
    }

    fn opened(&mut self, condition: Term) -> Term {
        match self.model.terms[condition] {
            Node::Const(_) => condition,
            Node::Not(inner) => {
                let inner = self.opened(inner);
                self.model.terms.not(inner)
            }
            Node::Binary(op @ (Op::Both | Op::Either), left, right) => {
                let (left, right) = (self.opened(left), self.opened(right));
                self.model.terms.binary(op, left, right)
            }
            _ if self.model.terms.depth(condition) == 0 => self.apply(Function::Flag, vec![condition]),
            _ => condition,
        }
    }

    /// Runs something under a condition; control comes back from it whatever it does.
    pub fn within<T>(&mut self, condition: Term, run: impl FnOnce(&mut Self) -> T) -> T {
        let (guards, gone) = (self.guards.len(), self.gone);
        self.assume(condition);
        let result = run(self);
        self.guards.truncate(guards);
        self.gone = gone;
        result
    }

    pub fn branch(
        &mut self,
        condition: Term,
        then: impl FnOnce(&mut Self) -> Value<'k>,
        otherwise: impl FnOnce(&mut Self) -> Value<'k>,
    ) -> Value<'k> {
        let (before, opposite) = (self.variables.clone(), self.model.terms.not(condition));
        let (first, first_gone) = self.within(condition, |this| (then(this), this.gone));
        let after_first = std::mem::replace(&mut self.variables, before);
        let (second, second_gone) = self.within(opposite, |this| (otherwise(this), this.gone));
        self.gone = first_gone && second_gone;
        if first_gone {
            self.assume(opposite);
            return second;
        }
        if second_gone {
            self.assume(condition);
            self.variables = after_first;
            return first;
        }
        for (var, value) in after_first {
            let merged = match self.variables.remove(&var) {
                Some(other) if other != value => self.merge(condition, value, other),
                _ => value,
            };
            self.variables.insert(var, merged);
        }
        self.merge(condition, first, second)
    }

    fn arms(&mut self, value: &Value<'k>, arms: &'k [Arm]) -> Value<'k> {
        let Some((arm, rest)) = arms.split_first() else { return Value::list([]) };
        let mut matches = self.bind(&arm.pat, value.clone());
        if let Some(guard) = &arm.guard {
            let guard = self.within(matches, |this| this.number(guard));
            matches = self.model.terms.binary(Op::Both, matches, guard);
        }
        if rest.is_empty() {
            return self.value(&arm.body);
        }
        self.branch(matches, |this| this.value(&arm.body), |this| this.arms(value, rest))
    }

    /// Arguments that are not given are unknown.
    pub fn call(&mut self, closure: Value<'k>, args: Vec<Value<'k>>) -> Value<'k> {
        let Value::Closure(Closure(Expr { kind: ExprKind::Closure { params, body, .. }, .. })) = closure
        else {
            return self.call_unseen(Function::Other(String::new()), args);
        };
        let mut args = args.into_iter();
        for param in params {
            let arg = args.next().unwrap_or_else(|| Value::Term(self.unknown()));
            self.bind(param, arg);
        }
        let always = self.model.terms.constant(1);
        self.within(always, |this| this.value(body))
    }

    fn uncounted(&mut self, repeat: &'k Expr, body: &'k Block) {
        if let ExprKind::While { condition, .. } = &repeat.kind {
            let condition = self.number(condition);
            self.assume(condition);
        }
        let result = self.block(body);
        self.escape(result);
    }

    pub fn for_loop(&mut self, nest: &'k For) {
        let sequence = self.sequence(&nest.iter);
        self.loops.insert(nest.label, self.model.loops.len());
        self.repeat(Some(sequence.count), &|visit| nest.walk(visit), &|this, counter| {
            let item = this.item(&sequence, counter);
            this.bind(&nest.pat, item);
            this.block(&nest.body);
        });
    }

    /// Runs `body` as any iteration of the loop that `expr` hides.
    pub fn counted(&mut self, count: Term, expr: &'k Expr, body: &dyn Fn(&mut Self, Term)) {
        self.repeat(Some(count), &|visit| expr.walk(visit), body);
    }

    /// `body` is given the counter, if there is a `count`.
    fn repeat(&mut self, count: Option<Term>, walk: &Walk<'k>, body: &dyn Fn(&mut Self, Term)) {
        let (start, always) = (self.variables.clone(), self.model.terms.constant(1));
        let opened = count.map(|count| self.model.open_loop(count, self.depth));
        let counter = opened.map(|(id, _)| self.model.loops[id].counter);
        let body = |this: &mut Self| body(this, counter.unwrap_or(always));
        self.depth += 1;
        self.forget_all(walk);
        let motions = if self.follows_steps { self.rehearse(&start, &body) } else { Vec::new() };
        self.within(opened.map_or(always, |(_, guard)| guard), |this| {
            this.advance(&motions, counter);
            body(this);
        });
        self.depth -= 1;
        self.forget_all(walk);
        self.advance(&motions, count);
        opened.into_iter().for_each(|(id, _)| self.model.close_loop(id));
    }

    /// The variables that `body` moves by steps, each with its value at the `start`. Jumps are not followed.
    fn rehearse(&mut self, start: &BTreeMap<Var, Value<'k>>, body: &dyn Fn(&mut Self)) -> Vec<Stepped> {
        let before = self.variables.clone();
        if before == *start {
            return Vec::new();
        }
        let (accesses, loops, always) =
            (self.model.accesses.len(), self.model.loops.len(), self.model.terms.constant(1));
        let guards = self.within(always, |this| {
            body(this);
            this.guards.clone()
        });
        self.model.accesses.truncate(accesses);
        self.sites.truncate(accesses);
        self.model.loops.truncate(loops);
        let after = std::mem::replace(&mut self.variables, before);
        let stepped = start.iter().filter_map(|(&var, first)| {
            let (&Value::Term(before), &Value::Term(value)) = (&self.variables[&var], after.get(&var)?)
            else {
                return None;
            };
            let ending = Ending { value, guards: &guards };
            let motion = self.model.terms.motion(before, &[ending], None, self.depth - 1)?;
            Some((var, self.term(first.clone()), motion))
        });
        stepped.collect()
    }

    /// Says where the `motions` have taken their variables, in so many `turns` if those are counted.
    fn advance(&mut self, motions: &[Stepped], turns: Option<Term>) {
        for &(var, start, motion) in motions {
            let value = match turns {
                Some(turns) => self.model.terms.after(start, motion, turns, true, self.depth),
                None => {
                    let value = self.unknown();
                    self.guards.push(self.model.terms.invariant(value, start, motion));
                    value
                }
            };
            self.variables.insert(var, Value::Term(value));
        }
    }

    fn forget_all(&mut self, walk: &Walk<'k>) {
        if !self.variables.is_empty() {
            walk(&mut |expr| changed(expr).into_iter().for_each(|place| self.forget(place)));
        }
    }
}

/// Visits the expressions of a loop.
type Walk<'k> = dyn Fn(&mut dyn FnMut(&'k Expr)) + 'k;

/// A variable, what it held before a loop, and how the loop moves it.
type Stepped = (Var, Term, Motion);
