//! The statements and variables that the linker has emitted so far.
//!
//! It is shared by every [`Term`](super::term::Term), so that arithmetic on terms can be written with
//! operators.

use super::tidy::Draft;
use crate::low::{self, Expr, Label, Stmt, VarId, Variable};
use crate::types::Scalar;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;

#[derive(Default)]
pub struct Code {
    block: RefCell<Vec<Stmt>>,
    vars: RefCell<Vec<Variable>>,
    written: RefCell<Vec<bool>>,
    /// Mutable variables that are yet to be declared, by the variable to declare them beside.
    late: RefCell<HashMap<VarId, Vec<Stmt>>>,
    labels: Cell<usize>,
    size: Cell<usize>,
}

impl Code {
    pub fn emit(&self, stmt: Stmt) {
        self.size.set(self.size.get() + 1);
        self.block.borrow_mut().push(stmt);
    }

    /// Appends statements that were emitted between [`Self::open`] and [`Self::close`].
    pub fn splice(&self, stmts: Vec<Stmt>) {
        self.block.borrow_mut().extend(stmts);
    }

    /// Starts a block, and returns the enclosing one for [`Self::close`].
    pub fn open(&self) -> Vec<Stmt> {
        self.block.take()
    }

    pub fn close(&self, enclosing: Vec<Stmt>) -> Vec<Stmt> {
        self.block.replace(enclosing)
    }

    /// How many statements have been emitted.
    pub fn size(&self) -> usize {
        self.size.get()
    }

    pub fn label(&self) -> Label {
        Label(self.labels.replace(self.labels.get() + 1))
    }

    pub fn var(&self, ty: Scalar) -> VarId {
        let var = self.next_var();
        self.vars.borrow_mut().push(Variable { name: String::new(), ty });
        self.written.borrow_mut().push(false);
        var
    }

    /// A new mutable variable with the scope and the name of an earlier one.
    pub fn declare_beside(&self, earlier: VarId, ty: Scalar) -> VarId {
        let var = self.var(ty);
        self.name(var, &self.variable(earlier).name);
        self.late.borrow_mut().entry(earlier).or_default().push(Stmt::Declare(var, Expr::Const(ty, 0)));
        var
    }

    pub fn next_var(&self) -> VarId {
        VarId(self.vars.borrow().len())
    }

    pub fn variable(&self, var: VarId) -> Variable {
        self.vars.borrow()[var.0].clone()
    }

    /// Names a variable that the user wrote, and that therefore stays in the output.
    pub fn name(&self, var: VarId, name: &str) {
        if !std::mem::replace(&mut self.written.borrow_mut()[var.0], true) {
            self.vars.borrow_mut()[var.0].name = name.into();
        }
    }

    /// Names a temporary, in case it has to stay.
    pub fn hint(&self, var: VarId, name: &str) {
        let current = &mut self.vars.borrow_mut()[var.0].name;
        if current.is_empty() {
            name.clone_into(current);
        }
    }

    pub fn finish(&self, tables: low::Kernel) -> Draft {
        let mut body = self.block.take();
        insert_declarations(&mut body, &mut self.late.take());
        Draft { kernel: low::Kernel { vars: self.vars.take(), body, ..tables }, written: self.written.take() }
    }
}

fn insert_declarations(body: &mut Vec<Stmt>, late: &mut HashMap<VarId, Vec<Stmt>>) {
    if late.is_empty() {
        return;
    }
    for mut stmt in std::mem::take(body) {
        if let Stmt::Declare(var, _) = stmt {
            body.extend(late.remove(&var).unwrap_or_default());
        }
        stmt.blocks_mut().for_each(|block| insert_declarations(block, late));
        body.push(stmt);
    }
}
