//! Turns the checks that remain into a flag, so that straight-line code keeps no branches.
//!
//! The first check to fail notes its number and its values. From then on the item loads nothing, divides by
//! nothing, stores nothing and leaves each loop, and at its end it reports the fault.

use crate::gpu::code::build::{and, equal, less, uint, unequal};
use crate::gpu::code::{self, Check, Code, Stmt, has_checks};
use crate::gpu::nest::Nest;
use crate::low::{Expr, Label, VarId};
use crate::types::Scalar;

/// The flag of a lane that stops because another lane of its gang has faulted, and so reports nothing.
pub const BYSTANDER: u64 = u32::MAX as u64;

/// Stands for the step of a fault that has not happened.
pub const NEVER: u64 = u64::MAX;

/// What an item knows of its fault.
#[derive(Clone, Debug)]
pub struct Flag {
    /// Zero, or one more than the fault's index.
    pub fault: VarId,
    values: Vec<VarId>,
    /// If some check is in a loop that lanes share, the step at which it failed.
    pub step: Option<VarId>,
}

/// Gives `None` if there is no check.
pub fn guard_checks(nest: &mut Nest) -> Option<Flag> {
    let (code, mut most, mut widest) = (&mut nest.code, None, None);
    code::walk(&nest.body, &mut |stmt| {
        if let Stmt::Check(check) = stmt {
            most = most.max(Some(check.values.len()));
            widest = widest.max(check.step.as_ref().map(|step| code.type_of(step)));
        }
    });
    let values = (0..most?).map(|_| code.var("culprit", Scalar::U64)).collect();
    let flag = Flag {
        fault: code.var("fault", Scalar::U32),
        values,
        step: widest.map(|ty| code.var("fault_step", ty)),
    };
    let vars = || std::iter::once(flag.fault).chain(flag.values.iter().copied());
    let mut body: Vec<_> = vars().map(|var| Stmt::Declare(var, Expr::Const(code.ty(var), 0))).collect();
    body.extend(flag.step.map(|step| Stmt::Declare(step, code.cast(code.ty(step), Expr::usize(NEVER)))));
    body.extend(Guard { code, flag: &flag }.block(std::mem::take(&mut nest.body), &mut false));
    let fault = Expr::Var(flag.fault);
    let report = std::iter::once(nest.rank.clone()).chain(vars().map(Expr::Var)).collect();
    let is_own = flag.step.map_or(Expr::TRUE, |_| less(&fault, &uint(BYSTANDER)));
    body.push(Stmt::when(unequal(&fault, &uint(0)) & is_own, vec![Stmt::Report(report)]));
    nest.body = body;
    Some(flag)
}

struct Guard<'a> {
    code: &'a mut Code,
    flag: &'a Flag,
}

impl Guard<'_> {
    fn sound(&self) -> Expr {
        equal(&Expr::Var(self.flag.fault), &uint(0))
    }

    /// `doubt` says whether a check may have failed, before the block and then after it.
    fn block(&mut self, body: Vec<Stmt>, doubt: &mut bool) -> Vec<Stmt> {
        let mut out = Vec::new();
        for mut stmt in body {
            if *doubt {
                stmt.exprs_mut(&mut |expr| self.code.defuse(expr, &self.sound()));
            }
            let after = *doubt || has_checks(stmt.alone());
            match &mut stmt {
                Stmt::Check(Check { holds, fault, values, step }) => {
                    let failed = if *doubt { and(&self.sound(), &!holds.clone()) } else { !holds.clone() };
                    let notes = self.flag.values.iter().zip(values.drain(..));
                    let mut notes: Vec<_> =
                        notes.map(|(var, value)| Stmt::Assign(*var, self.code.leaf(value))).collect();
                    let step = self.flag.step.zip(step.take());
                    notes.extend(
                        step.map(|(var, step)| Stmt::Assign(var, self.code.cast(self.code.ty(var), step))),
                    );
                    notes.push(Stmt::Assign(self.flag.fault, uint(fault.0 as u64 + 1)));
                    out.push(Stmt::when(failed, notes));
                }
                // A function may never return from arguments that a check would have refused.
                Stmt::Call(..) if *doubt => {
                    let call = self.code.declare_results(stmt, &mut out);
                    out.push(Stmt::when(self.sound(), call));
                }
                Stmt::Store(..) | Stmt::Atomic(..) | Stmt::Ticket(..) if *doubt => match out.last_mut() {
                    Some(Stmt::If(condition, stores, _)) if *condition == self.sound() => stores.push(stmt),
                    _ => out.push(Stmt::when(self.sound(), vec![stmt])),
                },
                Stmt::For(code::For { label, body, .. }) | Stmt::Loop(label, body) => {
                    *body = self.loop_body(*label, std::mem::take(body), *doubt);
                    out.push(stmt);
                }
                _ => {
                    stmt.blocks_mut()
                        .for_each(|block| *block = self.block(std::mem::take(block), &mut { *doubt }));
                    out.push(stmt);
                }
            }
            *doubt = after;
        }
        out
    }

    /// A step leaves just after its last check, so that the rest of it, and the next step, have no doubt.
    fn loop_body(&mut self, label: Label, mut body: Vec<Stmt>, doubt: bool) -> Vec<Stmt> {
        let faulted = !self.sound();
        let leave = || Stmt::when(faulted.clone(), vec![Stmt::Break(label)]);
        let checked = body.iter().rposition(|stmt| has_checks(stmt.alone())).map_or(0, |last| last + 1);
        let rest = body.split_off(checked);
        let mut out: Vec<_> = doubt.then(leave).into_iter().collect();
        out.extend(self.block(body, &mut false));
        out.extend((checked > 0).then(leave));
        out.extend(rest);
        out
    }
}
