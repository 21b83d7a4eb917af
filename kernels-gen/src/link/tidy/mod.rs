//! Turns the linker's output, one operation a statement, into code that a person might have written.
//!
//! Until [`inline`], a mutable variable is read only as the whole value of a `Let`, and assigned only a
//! constant, a parameter or an immutable variable. So every other expression means the same wherever it is.

mod compact;
mod inline;
mod settle;
mod share;
mod structure;
mod sweep;

use crate::low::{Expr, Kernel, Stmt, VarId, Variable};
use crate::types::Scalar;

pub struct Draft {
    /// A variable that has no name yet has an empty one.
    pub kernel: Kernel,
    /// Whether the user wrote each variable; the others are temporaries.
    pub written: Vec<bool>,
}

pub fn tidy(mut draft: Draft) -> Kernel {
    // Dead code would make an `if` seem too large to become a `Select`.
    sweep::sweep(&mut draft.kernel);
    structure::structure(&mut draft);
    settle::settle(&mut draft);
    share::share(&mut draft);
    sweep::sweep(&mut draft.kernel);
    inline::inline(&mut draft);
    compact::compact(&mut draft.kernel);
    draft.kernel
}

impl Draft {
    /// Appends a `Let` of a new temporary to `block`.
    fn define(&mut self, ty: Scalar, value: Expr, block: &mut Vec<Stmt>) -> Expr {
        let var = VarId(self.kernel.vars.len());
        self.kernel.vars.push(Variable { name: String::new(), ty });
        self.written.push(false);
        block.push(Stmt::Let(var, value));
        Expr::Var(var)
    }

    /// Gives the name of `var` to the value that replaces it, unless that has as good a one.
    fn bequeath(&mut self, var: VarId, heir: &Expr) {
        let Expr::Var(heir) = *heir else { return };
        if !self.written[heir.0] && (self.written[var.0] || self.kernel.vars[heir.0].name.is_empty()) {
            self.kernel.vars[heir.0].name = self.kernel.vars[var.0].name.clone();
            self.written[heir.0] = self.written[var.0];
        }
    }
}

/// Replaces each variable in the statement's own expressions by its entry in `values`, if it has one.
fn substitute(stmt: &mut Stmt, values: &[Option<Expr>]) {
    stmt.exprs_mut(&mut |expr| {
        expr.rewrite(&mut |expr| {
            if let Expr::Var(var) = expr
                && let Some(value) = &values[var.0]
            {
                *expr = value.clone();
            }
        });
    });
}

fn is_atom(expr: &Expr) -> bool {
    matches!(expr, Expr::Const(..) | Expr::Var(_) | Expr::Param(_))
}
