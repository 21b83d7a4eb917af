//! Branches and jumps. Those that all lanes take alike are real ones; the others switch lanes off and on.

use super::{Entry, Vectoriser};
use crate::analysis::range::Claim;
use crate::cpu::code::{Label, Term};
use crate::cpu::diverge::Target;
use crate::low::{self, Expr, Intrinsic, Kernel, Stmt};

/// An arm of up to this many operations runs under its mask without a test for whether any lane takes it.
const CHEAP: usize = 10;

impl<'a> Vectoriser<'a> {
    pub(super) fn masks(&self) -> Vec<Term<'a>> {
        self.group.masks.iter().map(|&mask| self.code.get(mask)).collect()
    }

    pub(super) fn set_masks(&self, masks: impl IntoIterator<Item = Term<'a>>) {
        self.group.masks.iter().zip(masks).for_each(|(&mask, lanes)| self.code.set(mask, lanes));
    }

    pub(super) fn any_active(&self) -> Term<'a> {
        self.mask_of(Entry::ONLY).any()
    }

    /// Some lane is active at each statement, unless the group may be idle.
    pub(super) fn block(&mut self, body: &'a [Stmt]) {
        let code = self.code;
        code.block(|end| {
            let (mut masks, mut pending) = (self.masks(), Vec::new());
            for stmt in body.iter().take_while(|_| code.is_reachable()) {
                if masks != self.masks() && !self.group.may_be_idle {
                    code.jump_if(!self.any_active(), 0.05, end);
                }
                masks = self.masks();
                if !self.puts_off(stmt, &mut pending) {
                    self.statement(stmt, end);
                }
                if let Stmt::Check { .. } = stmt {
                    masks = self.masks();
                }
            }
            self.store_pending(&mut pending);
        });
    }

    pub(super) fn branch(&mut self, stmt: &Stmt, condition: &Expr, arms: [&'a [Stmt]; 2]) {
        let code = self.code;
        let is_taken = (self.nest.knows)(&Claim::Taken(condition.clone()));
        let truths = if is_taken { vec![code.bool(true).into()] } else { self.evaluate(condition) };
        // An arm that leaves a loop is seldom taken.
        let leaves = arms.map(|arm| f64::from(u8::from(matches!(arm.last(), Some(Stmt::Break(_))))));
        let chance = 0.5 + 0.45 * (leaves[1] - leaves[0]);
        if !self.group.by_lane.forks_at(stmt) {
            return code.either(truths[0].term, chance, |truth| self.block(arms[usize::from(!truth)]));
        }
        let (before, was_idle) = (self.masks(), self.group.may_be_idle);
        let (mut after, mut is_whole) = (vec![code.bool(false); before.len()], true);
        self.group.partings += 1;
        for (arm, is_then) in arms.into_iter().zip([true, false]) {
            let truth = |entry: Entry| if is_then { entry.of(&truths).term } else { !entry.of(&truths).term };
            self.set_masks(Entry::all(before.len()).map(|entry| entry.of(&before) & truth(entry)));
            let entered = self.masks();
            self.group.may_be_idle = is_cheap(self.kernel, arm);
            code.when(if self.group.may_be_idle { code.bool(true) } else { self.any_active() }, 0.5, || {
                self.block(arm)
            });
            is_whole &= self.masks() == entered;
            after.iter_mut().zip(self.masks()).for_each(|(all, own)| *all = *all | own);
        }
        (self.group.partings, self.group.may_be_idle) = (self.group.partings - 1, was_idle);
        self.set_masks(if is_whole { before } else { after });
    }

    /// Builds the construct that has these statements, and that a jump to `target` leaves.
    pub(super) fn target(&mut self, target: Target, body: &[Stmt], build: impl FnOnce(&mut Self, Label)) {
        let (code, before) = (self.code, self.masks());
        let gathers = self.group.by_lane.gathers_at(target);
        code.block(|_| {
            let nobody = code.bool(false).spread().resized(self.group.is_wide);
            let waiting: Vec<_> = before.iter().filter(|_| gathers).map(|_| code.declare(nobody)).collect();
            self.group.partings += usize::from(gathers);
            code.block(|end| {
                self.targets.push((target, end, waiting.clone()));
                build(self, end);
                self.targets.pop();
            });
            self.group.partings -= usize::from(gathers);
            if gathers && self.loses_lanes(body) {
                self.set_masks(
                    self.masks().into_iter().zip(waiting).map(|(mask, waiting)| mask | code.get(waiting)),
                );
            } else if gathers {
                self.set_masks(before);
            }
        });
    }

    /// Whether some lanes may leave `body` for a target that is now around it, or by a fault, while others go on.
    pub(super) fn loses_lanes(&self, body: &[Stmt]) -> bool {
        low::any(body, &|stmt| match (stmt, Target::of(stmt)) {
            (Stmt::Check { holds, .. }, _) => self.group.by_lane.forks_at(stmt) && !self.is_proved(holds),
            (_, target) => {
                self.targets.iter().any(|(open, _, waiting)| Some(*open) == target && !waiting.is_empty())
            }
        })
    }

    pub(super) fn jump(&mut self, target: Target) {
        let (_, label, waiting) =
            self.targets.iter().rfind(|(open, ..)| *open == target).expect("a jump is inside its target");
        if waiting.is_empty() {
            return self.code.jump(*label);
        }
        self.hold_back(target, |_| self.code.bool(true));
    }

    /// Makes the lanes for which `leaves` holds wait at `target`.
    pub(super) fn hold_back(&self, target: Target, leaves: impl Fn(Entry) -> Term<'a>) {
        let (.., waiting) =
            self.targets.iter().rfind(|(open, ..)| *open == target).expect("a jump is inside its target");
        for entry in Entry::all(waiting.len()) {
            let (waiting, mask, leaves) = (entry.of(waiting), entry.of(&self.group.masks), leaves(entry));
            self.code.set(waiting, self.code.get(waiting) | (self.code.get(mask) & leaves));
            self.code.set(mask, self.code.get(mask) & !leaves);
        }
    }
}

fn is_cheap(kernel: &Kernel, arm: &[Stmt]) -> bool {
    let mut cost = 0;
    low::walk(arm, &mut |stmt| {
        cost += match stmt {
            Stmt::Let(..) | Stmt::Declare(..) | Stmt::Break(_) | Stmt::Continue(_) => 0,
            // A store with no lanes takes hundreds of cycles if nothing has been written to its page.
            Stmt::Store(place, _) if kernel.is_global(place.array) => CHEAP + 1,
            Stmt::Assign(..) | Stmt::Store(..) | Stmt::Reduce(..) | Stmt::If { .. } => 1,
            _ => CHEAP + 1,
        };
        stmt.exprs(&mut |expr| {
            expr.walk(&mut |part| {
                cost += match part {
                    Expr::Const(..) | Expr::Var(_) | Expr::Param(_) => 0,
                    Expr::Binary(crate::ir::BinaryOp::Div | crate::ir::BinaryOp::Rem, _, by)
                        if by.leaf().is_none() =>
                    {
                        CHEAP
                    }
                    Expr::Call(Intrinsic::Math(_), _) => CHEAP,
                    Expr::Load(_) => 3,
                    _ => 1,
                }
            });
        });
    });
    cost <= CHEAP
}
