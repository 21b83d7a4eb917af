//! Loads before an inner loop what each of its steps would load again, such as an item's own row of a table.
//!
//! The device's compiler cannot, since it knows neither that the loop has a step nor that barriers change nothing.

use crate::gpu::code::{self, Code, Stmt, has_checks};
use crate::low::{ArrayId, Expr, VarId};
use std::collections::HashSet;

/// The most bytes that are kept in registers across one loop.
const MOST_BYTES: usize = 512;

pub fn hoist_invariant_loads(code: &Code, body: &mut Vec<Stmt>) {
    code::expand(body, &mut |mut stmt, out| {
        if let Stmt::For(inner) = &mut stmt
            && inner.trips.least > 0
            && !inner.clauses.vector
            && inner.level.is_none()
        {
            let varying = code::assigned_vars(&inner.body).into_iter().chain([inner.counter]).collect();
            let hoisted = invariant(code, &inner.body, varying, &code::changed_arrays(&inner.body));
            let moves = |stmt: &Stmt| matches!(stmt, Stmt::Let(var, _) if hoisted.contains(var));
            let (moved, kept): (Vec<_>, _) = std::mem::take(&mut inner.body).into_iter().partition(moves);
            out.extend(moved);
            inner.body = kept;
        }
        out.push(stmt);
    });
}

/// The loads that every step makes alike, and the `Let`s of their indices.
fn invariant(code: &Code, step: &[Stmt], mut varying: HashSet<VarId>, written: &[ArrayId]) -> HashSet<VarId> {
    let (mut lets, mut bytes) = (Vec::new(), 0);
    // What follows a check or a jump may not be safe to run.
    for stmt in step.iter().take_while(|stmt| !has_checks(stmt.alone()) && !code::jumps_out(stmt.alone())) {
        match stmt {
            Stmt::Let(var, value)
                if !value.any(|part| match part {
                    Expr::Var(var) => varying.contains(var),
                    Expr::Load(place) => {
                        !code.is_global(place.array) || written.contains(&place.array) || bytes >= MOST_BYTES
                    }
                    _ => false,
                }) =>
            {
                bytes += if matches!(value, Expr::Load(_)) { code.ty(*var).bytes() } else { 0 };
                lets.push((*var, value));
            }
            _ => varying.extend(stmt.defined()),
        }
    }
    let mut hoisted = HashSet::new();
    for (var, value) in lets.into_iter().rev() {
        if matches!(value, Expr::Load(_)) || hoisted.contains(&var) {
            hoisted.insert(var);
            value.each_var(&mut |operand| _ = hoisted.insert(operand));
        }
    }
    hoisted
}
