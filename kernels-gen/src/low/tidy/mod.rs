//! Turns code of one operation a statement into what a person might have written.
//!
//! In a [`Draft`], a mutable variable is read only as the whole value of a `Let`, and so is an array. Every other
//! expression therefore means the same wherever it stands, which is what lets the transformations move it.

mod compact;
mod inline;
mod settle;
mod share;
mod structure;
mod sweep;

use super::{Expr, Kernel, Label, Stmt, VarId, validate};
use crate::types::Scalar;
use std::ops::Range;

#[derive(Clone)]
pub struct Draft {
    /// A variable that has no name yet has an empty one.
    pub kernel: Kernel,
    /// Whether the user wrote each variable; the others are temporaries.
    pub written: Vec<bool>,
    pub labels: usize,
}

impl Draft {
    /// Finds the structure in what the linker has emitted. Each access to an array that the user wrote stays.
    pub fn shape(&mut self) {
        // Dead code would make an `if` seem too large to become a `Select`.
        self.sweep();
        structure::structure(self);
        settle::settle(self);
        share::share(self, false);
        self.sweep();
        self.passed("link");
    }

    /// Removes what cannot affect a global array, a reduction, a panic or whether the code ends.
    pub fn sweep(&mut self) {
        sweep::sweep(&mut self.kernel);
    }

    /// Drops each load of a value that has just been stored.
    pub fn forward_stores(&mut self) {
        share::share(self, true);
    }

    /// Folds constants, and drops each load of a value that is at hand.
    pub fn simplify(&mut self) {
        settle::settle(self);
        share::share(self, true);
        settle::settle(self);
        self.sweep();
    }

    /// The form that back ends are given.
    pub fn finish(mut self) -> Kernel {
        self.simplify();
        inline::inline(&mut self);
        compact::compact(&mut self.kernel, None);
        self.passed("tidy");
        self.kernel
    }

    /// Like [`Self::finish`], for a function, which keeps exactly these parameters.
    pub fn finish_with(mut self, params: Range<usize>) -> Kernel {
        self.simplify();
        inline::inline(&mut self);
        compact::compact(&mut self.kernel, Some(params));
        self.kernel
    }

    /// Shows the code after a pass, if that is asked for, and checks it in a debug build.
    pub fn passed(&self, pass: &str) {
        crate::dump::after(pass, &self.kernel.name, || self.kernel.to_string());
        if cfg!(debug_assertions) {
            validate(&self.kernel).unwrap_or_else(|fault| panic!("after {pass}, {fault}\n{}", self.kernel));
        }
    }

    /// The same tables, with another body.
    pub fn with_body(&self, body: Vec<Stmt>) -> Draft {
        let Kernel { name, params, arrays, vars, reductions, faults, functions, depth, fast_math, .. } =
            &self.kernel;
        let kernel = Kernel {
            name: name.clone(),
            params: params.clone(),
            arrays: arrays.clone(),
            vars: vars.clone(),
            reductions: reductions.clone(),
            faults: faults.clone(),
            functions: functions.clone(),
            body,
            depth: *depth,
            fast_math: *fast_math,
        };
        Draft { kernel, written: self.written.clone(), labels: self.labels }
    }

    pub fn var(&mut self, name: impl Into<String>, ty: Scalar) -> VarId {
        self.written.push(false);
        self.kernel.var(name, ty)
    }

    /// A new variable with the name and the type of another.
    pub fn var_like(&mut self, other: VarId) -> VarId {
        self.written.push(self.written[other.0]);
        self.kernel.var(self.kernel.vars[other.0].name.clone(), self.kernel.vars[other.0].ty)
    }

    pub fn label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels - 1)
    }

    /// Appends a `Let` of a new temporary to `block`.
    pub fn define(&mut self, value: Expr, block: &mut Vec<Stmt>) -> Expr {
        let var = self.var("", self.kernel.type_of(&value));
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
