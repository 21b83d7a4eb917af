//! Turns the checks that remain into a flag, so that straight-line code keeps no branches.
//!
//! The first check to fail notes its number and its values. From then on the item loads nothing, divides by
//! nothing, stores nothing and leaves each loop, and at its end it reports the fault.

use crate::gpu::code::build::{and, equal, less, not, select, uint, unequal};
use crate::gpu::code::{self, Code, Stmt, has_checks, is_risky_divisor};
use crate::gpu::nest::Nest;
use crate::ir::BinaryOp;
use crate::low::{Expr, Label, VarId};
use crate::types::Scalar;

/// The flag of a lane that stops because another lane of its gang has faulted, and so reports nothing.
pub const BYSTANDER: u64 = u32::MAX as u64;

/// What an item knows of its fault.
#[derive(Clone, Debug)]
pub struct Flag {
    /// Zero, or one more than the fault's index.
    pub fault: VarId,
    pub values: Vec<VarId>,
}

/// Gives `None` if there is no check.
pub fn guard_checks(nest: &mut Nest) -> Option<Flag> {
    let mut most = None;
    code::walk(&nest.body, &mut |stmt| {
        if let Stmt::Check(_, _, values) = stmt {
            most = most.max(Some(values.len()));
        }
    });
    let code = &mut nest.code;
    let values = (0..most?).map(|_| code.var("culprit", Scalar::U64)).collect();
    let flag = Flag { fault: code.var("fault", Scalar::U32), values };
    let vars = || std::iter::once(flag.fault).chain(flag.values.iter().copied());
    let mut body: Vec<_> = vars().map(|var| Stmt::Declare(var, Expr::Const(code.ty(var), 0))).collect();
    body.extend(Guard { code, flag: &flag }.block(std::mem::take(&mut nest.body), &mut false));
    let fault = Expr::Var(flag.fault);
    let report = std::iter::once(nest.rank.clone()).chain(vars().map(Expr::Var)).collect();
    let mut faulted = unequal(&fault, &uint(0));
    if code::has_vector_loop(&body) {
        faulted = and(&faulted, &less(&fault, &uint(BYSTANDER)));
    }
    body.push(Stmt::when(faulted, vec![Stmt::Report(report)]));
    nest.body = body;
    Some(flag)
}

struct Guard<'a> {
    code: &'a Code,
    flag: &'a Flag,
}

impl Guard<'_> {
    fn sound(&self) -> Expr {
        equal(&Expr::Var(self.flag.fault), &uint(0))
    }

    /// `doubt` says whether a check may have failed, before the block and then after it.
    fn block(&self, body: Vec<Stmt>, doubt: &mut bool) -> Vec<Stmt> {
        let mut out = Vec::new();
        for mut stmt in body {
            if *doubt {
                stmt.exprs_mut(&mut |expr| expr.rewrite(&mut |part| self.defuse(part)));
            }
            let after = *doubt || has_checks(stmt.alone());
            match &mut stmt {
                Stmt::Check(holds, fault, values) => {
                    let failed =
                        if *doubt { and(&self.sound(), &not(holds.clone())) } else { not(holds.clone()) };
                    let notes = self.flag.values.iter().zip(values.drain(..));
                    let mut notes: Vec<_> =
                        notes.map(|(var, value)| Stmt::Assign(*var, self.code.leaf(value))).collect();
                    notes.push(Stmt::Assign(self.flag.fault, uint(fault.0 as u64 + 1)));
                    out.push(Stmt::when(failed, notes));
                }
                Stmt::Store(..) | Stmt::Atomic(..) if *doubt => match out.last_mut() {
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
    fn loop_body(&self, label: Label, mut body: Vec<Stmt>, doubt: bool) -> Vec<Stmt> {
        let leave = || Stmt::when(not(self.sound()), vec![Stmt::Break(label)]);
        let checked = body.iter().rposition(|stmt| has_checks(stmt.alone())).map_or(0, |last| last + 1);
        let rest = body.split_off(checked);
        let mut out: Vec<_> = doubt.then(leave).into_iter().collect();
        out.extend(self.block(body, &mut false));
        out.extend((checked > 0).then(leave));
        out.extend(rest);
        out
    }

    /// Makes an operation harmless whose check may have failed.
    fn defuse(&self, expr: &mut Expr) {
        match expr {
            Expr::Load(place) => {
                let nothing = Expr::Const(place.ty, 0);
                *expr = select(self.sound(), expr.clone(), nothing);
            }
            Expr::Binary(BinaryOp::Div | BinaryOp::Rem, _, divisor)
                if is_risky_divisor(self.code, divisor) =>
            {
                **divisor = select(self.sound(), (**divisor).clone(), self.code.number(1, divisor));
            }
            _ => {}
        }
    }
}
