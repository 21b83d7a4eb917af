//! Builds expression trees again, by moving each temporary to where it is used.
//!
//! A small index or condition is repeated in the checks and the places that use it, so that no trace of it
//! is left once a back end has proved those checks.

use super::{Draft, is_atom, substitute};
use crate::ir::{BinaryOp, UnaryOp};
use crate::low::{Expr, Kernel, Stmt, VarId, fold};
use crate::types::Scalar;

/// The most nodes in an expression that is repeated anywhere, repeated in indices and checks, or moved.
const TINY: usize = 3;
const SMALL: usize = 16;
const LINE: usize = 48;

#[derive(Clone, Default)]
struct Uses {
    /// Statements are numbered in source order.
    defined: usize,
    /// The last statement before which the value is needed; a use in a loop needs it to the loop's end.
    last: usize,
    assigned: Vec<usize>,
    in_inner_loop: bool,
    /// Uses in an index or a check, and other uses.
    incidental: usize,
    essential: usize,
}

pub fn inline(draft: &mut Draft) {
    let mut body = std::mem::take(&mut draft.kernel.body);
    let mut uses = vec![Uses::default(); draft.kernel.vars.len()];
    locate(&body, &mut 0, &mut Vec::new(), &mut uses);
    count(&body, &mut uses);
    Inline { values: vec![None; uses.len()], uses, draft }.block(&mut body);
    draft.kernel.body = body;
}

/// `loops` holds the first and the last statement of each enclosing loop, outermost first.
fn locate(body: &[Stmt], now: &mut usize, loops: &mut Vec<(usize, usize)>, uses: &mut [Uses]) {
    for stmt in body {
        *now += 1;
        let (here, is_loop) = (*now, matches!(stmt, Stmt::For(_) | Stmt::Loop(..)));
        let mut end = here;
        if is_loop {
            stmt.blocks().for_each(|block| crate::low::walk(block, &mut |_| end += 1));
        }
        // A loop's count must mean the same all through it.
        let needed = if is_loop { end + 1 } else { here };
        stmt.exprs(&mut |expr| {
            expr.each_var(&mut |var| {
                let uses = &mut uses[var.0];
                let entered = loops.iter().find(|(start, _)| *start > uses.defined);
                uses.in_inner_loop |= entered.is_some();
                uses.last = uses.last.max(entered.map_or(needed, |(_, end)| end + 1));
            });
        });
        match stmt {
            Stmt::Let(var, _) => uses[var.0].defined = here,
            Stmt::Assign(var, _) => uses[var.0].assigned.push(here),
            _ => {}
        }
        loops.extend(is_loop.then_some((here, end)));
        stmt.blocks().for_each(|block| locate(block, now, loops, uses));
        loops.truncate(loops.len() - usize::from(is_loop));
    }
}

fn count(body: &[Stmt], uses: &mut [Uses]) {
    for stmt in body.iter().rev() {
        stmt.blocks().for_each(|block| count(block, uses));
        let essential = match stmt {
            Stmt::Check { .. } | Stmt::Let(_, Expr::Load(_)) => None,
            Stmt::Let(var, value) => Some(value).filter(|_| uses[var.0].essential > 0),
            Stmt::Store(_, value) | Stmt::Atomic(.., value) => Some(value),
            _ => {
                stmt.exprs(&mut |expr| expr.each_var(&mut |var| uses[var.0].essential += 1));
                continue;
            }
        };
        stmt.exprs(&mut |expr| {
            let is_essential = essential.is_some_and(|value| std::ptr::eq(value, expr));
            expr.each_var(&mut |var| {
                *if is_essential { &mut uses[var.0].essential } else { &mut uses[var.0].incidental } += 1
            });
        });
    }
}

struct Inline<'a> {
    draft: &'a mut Draft,
    uses: Vec<Uses>,
    values: Vec<Option<Expr>>,
}

impl Inline<'_> {
    fn block(&mut self, body: &mut Vec<Stmt>) {
        body.retain_mut(|stmt| {
            substitute(stmt, &self.values);
            stmt.exprs_mut(&mut |expr| expr.rewrite(&mut |expr| polish(&self.draft.kernel, expr)));
            stmt.blocks_mut().for_each(|block| self.block(block));
            match stmt {
                Stmt::Let(var, value) if self.should_move(*var, value) => {
                    self.draft.bequeath(*var, value);
                    self.values[var.0] = Some(value.clone());
                    false
                }
                _ => true,
            }
        });
    }

    fn should_move(&self, var: VarId, value: &Expr) -> bool {
        let uses = &self.uses[var.0];
        let (mut size, mut outdated) = (0, false);
        value.walk(&mut |expr| {
            size += 1;
            if let Expr::Var(read) = expr {
                outdated |=
                    self.uses[read.0].assigned.iter().any(|at| (uses.defined..uses.last).contains(at));
            }
        });
        if outdated || matches!(value, Expr::Load(_)) {
            return false;
        }
        if self.draft.written[var.0] {
            // The user's name passes to the variable that brought a block's value.
            return matches!(value, Expr::Var(source) if !self.draft.written[source.0]);
        }
        let is_cheap = !self.draft.kernel.vars[var.0].ty.is_float() || matches!(value, Expr::Unary(..));
        let limit = match (uses.essential, uses.incidental) {
            _ if uses.in_inner_loop => TINY,
            (0, 1) | (1, 0) => LINE,
            (0 | 1, _) => SMALL,
            _ => TINY,
        };
        is_atom(value) || size <= limit && (is_cheap || limit > TINY)
    }
}

/// Rewrites the top of `expr`, without changing any result, as a person would have put it.
fn polish(kernel: &Kernel, expr: &mut Expr) {
    use BinaryOp::*;
    let simpler = match &*expr {
        Expr::Unary(outer, operand) => match (outer, &**operand) {
            (_, Expr::Unary(inner, operand)) if inner == outer => Some(Expr::clone(operand)),
            (UnaryOp::Not, Expr::Binary(op, left, right)) => {
                // A NaN is neither less than a number nor at least that number.
                let pairs = [(Eq, Ne), (Lt, Ge), (Gt, Le)];
                let pairs = &pairs[..if kernel.type_of(left).is_float() { 1 } else { 3 }];
                let opposite = pairs.iter().flat_map(|&(a, b)| [(a, b), (b, a)]).find(|(from, _)| from == op);
                opposite.map(|(_, op)| Expr::Binary(op, left.clone(), right.clone()))
            }
            _ => None,
        },
        // An `f64` holds any narrower number exactly, so `T::of(k as f64)` needs none where `T` is `f32`.
        Expr::Cast(Scalar::F32, operand) => match &**operand {
            Expr::Cast(Scalar::F64, narrow) => match kernel.type_of(narrow) {
                Scalar::F32 => Some(Expr::clone(narrow)),
                ty => (ty.bytes() < 8).then(|| Expr::Cast(Scalar::F32, narrow.clone())),
            },
            _ => None,
        },
        Expr::Binary(op @ (Add | Sub), left, right) => {
            let negated = match &**right {
                Expr::Unary(UnaryOp::Neg, operand) if kernel.type_of(operand).is_float() => {
                    Some(Expr::clone(operand))
                }
                &Expr::Const(ty, leaf)
                    if ty.is_signed() && (ty.limits().0 + 1..0).contains(&fold::integer(ty, leaf)) =>
                {
                    Some(Expr::Const(ty, fold::unary(UnaryOp::Neg, ty, leaf)))
                }
                _ => None,
            };
            negated.map(|right| Expr::Binary(if *op == Add { Sub } else { Add }, left.clone(), right.into()))
        }
        _ => None,
    };
    if let Some(simpler) = simpler {
        *expr = simpler;
    }
}
