//! Removes each mutable variable that is assigned only in the block that declares it, as after unrolling:
//! every read of it is of one known assignment. Plain copies go too, and what is constant folds.

use super::{Draft, is_atom, substitute};
use crate::low::{self, Expr, Stmt};

pub fn settle(draft: &mut Draft) {
    let mut body = std::mem::take(&mut draft.kernel.body);
    let count = draft.kernel.vars.len();
    let mut varying = vec![false; count];
    find_varying(&body, 0, &mut vec![0; count], &mut varying);
    replace(&mut body, draft, &varying, &mut vec![None; count]);
    low::expand(&mut body, &mut |stmt, out| match stmt {
        _ if matches!(out.last(), Some(Stmt::Break(_) | Stmt::Continue(_))) => {}
        Stmt::If { condition: Expr::Const(_, taken), then, otherwise } => {
            out.extend(if taken != 0 { then } else { otherwise })
        }
        _ => out.push(stmt),
    });
    draft.kernel.body = body;
}

fn find_varying(body: &[Stmt], depth: usize, declared: &mut [usize], varying: &mut [bool]) {
    for stmt in body {
        match stmt {
            Stmt::Declare(var, _) => declared[var.0] = depth,
            Stmt::Assign(var, _) => varying[var.0] |= declared[var.0] != depth,
            _ => stmt.blocks().for_each(|block| find_varying(block, depth + 1, declared, varying)),
        }
    }
}

fn replace(body: &mut Vec<Stmt>, draft: &mut Draft, varying: &[bool], values: &mut [Option<Expr>]) {
    body.retain_mut(|stmt| {
        substitute(stmt, values);
        stmt.exprs_mut(&mut Expr::simplify);
        stmt.blocks_mut().for_each(|block| replace(block, draft, varying, values));
        let (var, value) = match stmt {
            Stmt::Declare(var, value) if !varying[var.0] => (*var, value),
            Stmt::Assign(var, value) if !varying[var.0] => {
                // Each value takes the variable's name, but is not worth a line of its own.
                draft.written[var.0] = false;
                if let Expr::Var(heir) = *value
                    && !draft.written[heir.0]
                    && !draft.kernel.vars[var.0].name.is_empty()
                {
                    draft.kernel.vars[heir.0].name.clear();
                }
                (*var, value)
            }
            Stmt::Let(_, Expr::Var(source)) if varying[source.0] => return true,
            Stmt::Let(var, value) if is_atom(value) => (*var, value),
            _ => return true,
        };
        draft.bequeath(var, value);
        values[var.0] = Some(value.clone());
        false
    });
}
