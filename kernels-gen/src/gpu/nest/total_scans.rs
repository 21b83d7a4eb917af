//! The first of a scan's two kernels: each work-group adds up the terms of its run of iterations.

use super::Nest;
use crate::gpu::code::{self, Stmt};
use crate::low::{ArrayId, Expr, VarId};
use std::collections::HashSet;

/// What precedes the nest's last scan, with each scan as a plain reduction, and without what needs a scan's value.
pub fn total_scans(nest: &Nest) -> Nest {
    let end = nest.body.iter().rposition(|stmt| matches!(stmt, Stmt::Scan(..))).map_or(0, |last| last + 1);
    let (mut body, mut vars, mut arrays) =
        (nest.body[..end].to_vec(), HashSet::<VarId>::new(), HashSet::<ArrayId>::new());
    loop {
        let known = vars.len() + arrays.len();
        code::expand(&mut body, &mut |stmt, out| {
            let mut is_unknown = matches!(stmt, Stmt::Assign(var, _) if vars.contains(&var));
            stmt.exprs(&mut |expr| {
                is_unknown |= expr.any(|part| match part {
                    Expr::Var(var) => vars.contains(var),
                    Expr::Load(place) => arrays.contains(&place.array),
                    _ => false,
                });
            });
            match stmt {
                Stmt::Scan(before, into, term) => {
                    vars.insert(before);
                    out.push(Stmt::Reduce(vec![into], vec![term]));
                }
                _ if is_unknown => {
                    vars.extend(stmt.defined().iter().copied().chain(code::assigned_vars(stmt.alone())));
                    arrays.extend(code::changed_arrays(stmt.alone()));
                }
                _ => out.push(stmt),
            }
        });
        if known == vars.len() + arrays.len() {
            return Nest { body, ..nest.clone() };
        }
    }
}
