//! Drops the variables, parameters, arrays and faults that the code no longer mentions, so that nothing is
//! passed or moved for them.

use crate::low::{self, Expr, Kernel, Stmt};
use std::ops::Range;

/// The entries of a table that are in use, in their old order.
struct Renumbering(Vec<Option<usize>>);

impl Renumbering {
    fn retain<T>(&mut self, table: &mut Vec<T>) {
        self.0.iter_mut().flatten().zip(0..).for_each(|(new, n)| *new = n);
        let mut used = self.0.iter();
        table.retain(|_| used.next().is_some_and(Option::is_some));
    }
}

const VARS: usize = 0;
const PARAMS: usize = 1;
const ARRAYS: usize = 2;
const FAULTS: usize = 3;

/// The parameters that are `kept` stay even if they are not used.
pub fn compact(kernel: &mut Kernel, kept: Option<Range<usize>>) {
    let lens = [kernel.vars.len(), kernel.params.len(), kernel.arrays.len(), kernel.faults.len()];
    let mut tables = lens.map(|len| Renumbering(vec![None; len]));
    each_index(&mut kernel.body, &mut |table, index| tables[table].0[*index] = Some(0));
    kept.into_iter().flatten().for_each(|param| tables[PARAMS].0[param] = Some(0));
    let residents = kernel.reductions.iter().filter_map(|reduction| reduction.resident.as_ref());
    residents.for_each(|resident| tables[ARRAYS].0[resident.0] = Some(0));
    tables[VARS].retain(&mut kernel.vars);
    tables[PARAMS].retain(&mut kernel.params);
    tables[ARRAYS].retain(&mut kernel.arrays);
    tables[FAULTS].retain(&mut kernel.faults);
    each_index(&mut kernel.body, &mut |table, index| *index = tables[table].0[*index].expect("it is in use"));

    for resident in kernel.reductions.iter_mut().filter_map(|reduction| reduction.resident.as_mut()) {
        resident.0 = tables[ARRAYS].0[resident.0].expect("it is in use");
    }
    low::walk_mut(&mut kernel.body, &mut |stmt| {
        if let Stmt::For(low::For { clauses, .. }) = stmt {
            clauses.cache = clauses
                .cache
                .iter()
                .filter_map(|array| tables[ARRAYS].0[array.0].map(low::ArrayId))
                .collect();
        }
    });
    kernel.vars.iter_mut().filter(|var| var.name.is_empty()).for_each(|var| var.name.push('t'));
}

/// Visits every mention of an entry, with the table that it is in.
fn each_index(body: &mut [Stmt], visit: &mut dyn FnMut(usize, &mut usize)) {
    low::walk_mut(body, &mut |stmt| {
        match stmt {
            Stmt::Let(var, _) | Stmt::Declare(var, _) | Stmt::Assign(var, _) => visit(VARS, &mut var.0),
            Stmt::For(low::For { counter: var, .. }) | Stmt::Scan { before: var, .. } => {
                visit(VARS, &mut var.0)
            }
            Stmt::Call { results, .. } => results.iter_mut().for_each(|var| visit(VARS, &mut var.0)),
            Stmt::DeclareArray(array) => visit(ARRAYS, &mut array.0),
            Stmt::Store(place, _) | Stmt::Atomic(_, place, _) => visit(ARRAYS, &mut place.array.0),
            Stmt::Check { fault, .. } => visit(FAULTS, &mut fault.0),
            _ => {}
        }
        stmt.exprs_mut(&mut |expr| {
            expr.rewrite(&mut |expr| match expr {
                Expr::Var(var) => visit(VARS, &mut var.0),
                Expr::Param(param) => visit(PARAMS, &mut param.0),
                Expr::Load(place) => visit(ARRAYS, &mut place.array.0),
                _ => {}
            });
        });
    });
}
