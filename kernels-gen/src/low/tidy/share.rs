//! Drops each check that is known to hold, and each read of an array or a variable whose value is at hand.
//!
//! Equal expressions are found by giving every value a number. Arithmetic that repeats is left as the user
//! wrote it: the OpenCL compiler shares that, but cannot tell that arrays do not overlap.

use super::{Draft, substitute};
use crate::ir::BinaryOp;
use crate::low::{self, Expr, Stmt};
use std::collections::HashMap;

/// A load takes the value of an earlier store only if the pass `forwards`.
pub fn share(draft: &mut Draft, forwards: bool) {
    let mut body = std::mem::take(&mut draft.kernel.body);
    let vars = draft.kernel.vars.len();
    let mut share = Share {
        numbers: HashMap::new(),
        of_var: vec![None; vars],
        var_versions: vec![0; vars],
        array_versions: vec![0; draft.kernel.arrays.len()],
        facts: HashMap::new(),
        learned: Vec::new(),
        replaced: vec![None; vars],
        forwards,
        draft,
    };
    share.block(&mut body, None);
    draft.kernel.body = body;
}

/// A value's number. It stands in a key as a variable would.
type Number = usize;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Fact {
    Holds,
    IsAtHand,
}

struct Share<'a> {
    draft: &'a mut Draft,
    /// By an operation on numbers, and the version of the variable or the array that it reads.
    numbers: HashMap<(Expr, usize), Number>,
    of_var: Vec<Option<Number>>,
    var_versions: Vec<usize>,
    array_versions: Vec<usize>,
    /// The conditions that hold here, and the reads that are at hand, with their values.
    facts: HashMap<(Fact, Number), Expr>,
    /// The keys of `facts`, oldest first.
    learned: Vec<(Fact, Number)>,
    replaced: Vec<Option<Expr>>,
    forwards: bool,
}

impl Share<'_> {
    fn number(&mut self, expr: &Expr) -> Number {
        let version = match expr {
            Expr::Var(var) => match self.of_var[var.0] {
                Some(number) => return number,
                None => self.var_versions[var.0],
            },
            Expr::Load(place) => self.array_versions[place.array.0],
            _ => 0,
        };
        let mut key = expr.clone();
        key.children_mut(&mut |child| *child = Expr::Var(low::VarId(self.number(child))));
        let next = self.numbers.len();
        *self.numbers.entry((key, version)).or_insert(next)
    }

    /// Records the value of `expr`, or returns the one on record.
    fn learn(&mut self, fact: Fact, expr: &Expr, value: Expr) -> Option<Expr> {
        let number = (fact, self.number(expr));
        let known = self.facts.get(&number).cloned();
        if known.is_none() {
            self.facts.insert(number, value);
            self.learned.push(number);
        }
        known
    }

    fn block(&mut self, body: &mut Vec<Stmt>, given: Option<&Expr>) {
        let mark = self.learned.len();
        given.map(|condition| self.learn(Fact::Holds, condition, Expr::TRUE));
        body.retain_mut(|stmt| self.is_needed(stmt));
        for number in self.learned.drain(mark..) {
            self.facts.remove(&number);
        }
    }

    fn is_needed(&mut self, stmt: &mut Stmt) -> bool {
        substitute(stmt, &self.replaced);
        self.outdate(stmt);
        match stmt {
            Stmt::Let(var, value) => {
                if matches!(value, Expr::Load(_) | Expr::Var(_))
                    && let Some(known) = self.learn(Fact::IsAtHand, value, Expr::Var(*var))
                {
                    self.draft.bequeath(*var, &known);
                    self.replaced[var.0] = Some(known);
                    return false;
                }
                self.of_var[var.0] = Some(self.number(value));
            }
            Stmt::Store(place, value) if self.forwards => {
                _ = self.learn(Fact::IsAtHand, &Expr::Load(place.clone().into()), value.clone())
            }
            Stmt::Check { holds, .. } => {
                return *holds != Expr::TRUE && self.learn(Fact::Holds, holds, Expr::TRUE).is_none();
            }
            Stmt::If { condition, then, otherwise } => {
                self.block(then, Some(condition));
                self.block(otherwise, None);
            }
            Stmt::For(low::For { counter, count, body, .. }) => {
                low::walk(body, &mut |stmt| self.outdate(stmt));
                self.block(
                    body,
                    Some(&Expr::Binary(BinaryOp::Lt, Expr::Var(*counter).into(), count.clone().into())),
                );
            }
            Stmt::Loop(_, body) => {
                low::walk(body, &mut |stmt| self.outdate(stmt));
                self.block(body, None);
            }
            Stmt::Block(_, body) => self.block(body, None),
            _ => {}
        }
        true
    }

    /// Forgets what the statement changes.
    fn outdate(&mut self, stmt: &Stmt) {
        match stmt {
            Stmt::Assign(var, _) => self.var_versions[var.0] += 1,
            Stmt::Store(place, _) | Stmt::Atomic(_, place, _) => self.array_versions[place.array.0] += 1,
            _ => {}
        }
    }
}
