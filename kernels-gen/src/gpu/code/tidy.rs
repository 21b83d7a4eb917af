//! Clean-ups that change no behaviour. They let later passes see a loop's real shape, and make the text read
//! as if a person wrote it.

use crate::gpu::code::{self, Code, Home, Stmt};
use crate::low::{ArrayId, Expr, Label, Place, VarId};
use std::collections::{HashMap, HashSet};

/// Turns early exits into `if`/`else` where it can, and starts each block at its first exit.
pub fn untangle(body: &mut Vec<Stmt>) {
    code::expand(body, &mut |stmt, out| match stmt {
        Stmt::Block(label, mut inner) => {
            fall_through(&mut inner, label);
            let first_exit = inner.iter().position(|stmt| code::breaks_to(stmt.alone(), label));
            let rest = inner.split_off(first_exit.unwrap_or(inner.len()));
            out.extend(inner);
            out.extend(first_exit.map(|_| Stmt::Block(label, rest)));
        }
        _ => out.push(stmt),
    });
}

/// Removes the jumps to `end` from a body that `end` directly follows.
fn fall_through(body: &mut Vec<Stmt>, end: Label) {
    let exits = |branch: &[Stmt]| matches!(branch.last(), Some(Stmt::Break(label)) if *label == end);
    let early = |stmt: &Stmt| matches!(stmt, Stmt::If(..)) && stmt.blocks().any(|branch| exits(branch));
    if let Some(at) = body.iter().position(early) {
        let rest = body.split_off(at + 1);
        if let Some(branch) = body[at].blocks_mut().find(|branch| !exits(branch)) {
            branch.extend(rest);
        }
    }
    if exits(body) {
        body.pop();
    } else if let Some(last @ (Stmt::If(..) | Stmt::Block(..))) = body.last_mut() {
        last.blocks_mut().for_each(|block| fall_through(block, end));
    }
}

/// Replaces each constant that only renames another variable or a number. The later name is the more telling, unless the
/// earlier is the user's own.
pub fn drop_aliases(code: &mut Code, body: &mut [Stmt]) {
    let mut aliases: HashMap<VarId, Expr> = HashMap::new();
    let mutable = mutable_vars(body);
    code::walk(body, &mut |stmt| match *stmt {
        Stmt::Let(alias, Expr::Var(var)) if !mutable.contains(&var) && !code.is_query(var) => {
            let value = aliases.get(&var).cloned().unwrap_or(Expr::Var(var));
            if let Expr::Var(var) = value
                && is_temporary(code, var)
                && !is_temporary(code, alias)
            {
                code.kernel.vars[var.0].name = code.name(alias).to_owned();
            }
            aliases.insert(alias, value);
        }
        Stmt::Let(alias, Expr::Const(ty, leaf)) if is_temporary(code, alias) => {
            _ = aliases.insert(alias, Expr::Const(ty, leaf))
        }
        _ => {}
    });
    code::rewrite_exprs(body, &mut |expr| {
        if let Expr::Var(var) = expr
            && let Some(value) = aliases.get(var)
        {
            *expr = value.clone();
        }
    });
}

pub fn mutable_vars(body: &[Stmt]) -> HashSet<VarId> {
    let mut vars = HashSet::new();
    code::walk(body, &mut |stmt| {
        if let Stmt::Declare(var, _) | Stmt::Assign(var, _) = stmt {
            vars.insert(*var);
        }
    });
    vars
}

/// Whether the user gave the variable no name of its own.
pub fn is_temporary(code: &Code, var: VarId) -> bool {
    let name = code.name(var);
    name.is_empty() || code.arrays.iter().any(|array| array.name == name)
}

/// How often each variable is read.
pub fn uses(code: &Code, body: &[Stmt]) -> Vec<u32> {
    let mut uses = vec![0; code.kernel.vars.len()];
    code::walk_exprs(body, &mut |expr| {
        if let Expr::Var(var) = expr {
            uses[var.0] += 1;
        }
    });
    uses
}

/// Removes what computes values that nothing needs.
pub fn drop_dead(code: &Code, body: &mut Vec<Stmt>) {
    loop {
        let mut read = vec![false; code.arrays.len()];
        code::walk_exprs(body, &mut |expr| {
            if let Expr::Load(place) = expr {
                read[place.array.0] = true;
            }
        });
        let unread = |array: ArrayId| !read[array.0] && matches!(code.home(array), Home::Private(_));
        let (live, mut changed) = (live_vars(code, body), false);
        code::expand(body, &mut |stmt, out| match stmt {
            Stmt::Let(var, _) | Stmt::Declare(var, _) | Stmt::Assign(var, _) if !live[var.0] => {
                changed = true
            }
            Stmt::Shuffle(var, ..) if !live[var.0] => changed = true,
            Stmt::DeclareArray(array) | Stmt::Store(Place { array, .. }, _) if unread(array) => {
                changed = true
            }
            Stmt::If(..) | Stmt::For(_) | Stmt::Phase(_) if stmt.blocks().all(Vec::is_empty) => {
                changed = true
            }
            Stmt::If(Expr::Const(_, leaf), then, otherwise) => {
                out.extend(if leaf != 0 { then } else { otherwise })
            }
            Stmt::If(condition, then, otherwise) if then.is_empty() => {
                out.push(Stmt::when(!condition, otherwise))
            }
            _ => out.push(stmt),
        });
        if !changed {
            return;
        }
    }
}

/// The variables that an effect or a branch depends on.
fn live_vars(code: &Code, body: &[Stmt]) -> Vec<bool> {
    let (mut sources, mut pending) = (vec![Vec::new(); code.kernel.vars.len()], Vec::new());
    code::walk(body, &mut |stmt| {
        let readers = match stmt {
            Stmt::Let(var, _) | Stmt::Declare(var, _) | Stmt::Assign(var, _) | Stmt::Shuffle(var, ..) => {
                &mut sources[var.0]
            }
            _ => &mut pending,
        };
        stmt.exprs(&mut |expr| {
            expr.walk(&mut |part| {
                if let Expr::Var(var) = part {
                    readers.push(*var);
                }
            });
        });
    });
    let mut live = vec![false; sources.len()];
    while let Some(var) = pending.pop() {
        live[var.0] = true;
        pending.append(&mut sources[var.0]);
    }
    live
}

/// Moves each unnamed value that is used once to that use, if nothing that could change it lies between.
/// Until the last pass has run, `loads` is false, so that each load stays a statement.
pub fn inline_temporaries(code: &Code, body: &mut Vec<Stmt>, loads: bool) {
    let uses = uses(code, body);
    inline_in(body, &|var, value| {
        let named_after =
            |array: ArrayId| code.name(var).starts_with(&format!("{}_", code.arrays[array.0].name));
        uses[var.0] == 1
            && match value {
                Expr::Load(place) => loads && (is_temporary(code, var) || named_after(place.array)),
                _ => is_temporary(code, var),
            }
    });
}

fn inline_in(body: &mut Vec<Stmt>, movable: &dyn Fn(VarId, &Expr) -> bool) {
    for mut stmt in std::mem::take(body) {
        stmt.blocks_mut().for_each(|block| inline_in(block, movable));
        // A loop's head is evaluated again and again.
        if !stmt.is_loop() {
            stmt.exprs_mut(&mut |expr| {
                expr.rewrite(&mut |part| {
                    let Expr::Var(used) = *part else { return };
                    let mut lets = body.iter().enumerate().rev().take_while(|(_, stmt)| matches!(stmt, Stmt::Let(..)));
                    let found = lets.find(|(_, stmt)| matches!(stmt, Stmt::Let(var, value) if *var == used && movable(used, value)));
                    if let Some(Stmt::Let(_, value)) = found.map(|(at, _)| at).map(|at| body.remove(at)) {
                        *part = value;
                    }
                });
            });
        }
        body.push(stmt);
    }
}
