//! The statements and variables that the linker has emitted so far.
//!
//! It is shared by every [`Term`](super::term::Term), so that arithmetic on terms can be written with
//! operators.

use crate::low::tidy::Draft;
use crate::low::{self, ArrayId, Expr, Label, Stmt, VarId, Variable};
use crate::types::Scalar;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Mutable {
    Scalar(VarId),
    Array(ArrayId),
}

#[derive(Default)]
pub struct Code {
    block: RefCell<Vec<Stmt>>,
    vars: RefCell<Vec<Variable>>,
    written: RefCell<Vec<bool>>,
    /// Mutable variables that are yet to be declared, by the variable to declare them beside.
    late: RefCell<HashMap<VarId, Vec<Stmt>>>,
    labels: Cell<usize>,
    size: Cell<usize>,
    /// The size at which each was last changed.
    changed: RefCell<HashMap<Mutable, usize>>,
}

impl Code {
    pub fn emit(&self, stmt: Stmt) {
        self.size.set(self.size.get() + 1);
        let changed = match &stmt {
            Stmt::Assign(var, _) => Some(Mutable::Scalar(*var)),
            Stmt::Store(place, _) => Some(Mutable::Array(place.array)),
            _ => None,
        };
        self.changed.borrow_mut().extend(changed.map(|changed| (changed, self.size())));
        self.block.borrow_mut().push(stmt);
    }

    /// Whether any statement has changed it since the code had this size.
    pub fn has_changed(&self, mutable: Mutable, size: usize) -> bool {
        self.changed.borrow().get(&mutable).is_some_and(|last| *last > size)
    }

    /// Takes the last statement back, if it has this label.
    pub fn retract(&self, label: Label) {
        self.block.borrow_mut().pop_if(|last| last.label() == Some(label));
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

    /// Adds declarations that have the scope of an earlier variable.
    pub fn declare_beside(&self, earlier: VarId, declarations: Vec<Stmt>) {
        self.late.borrow_mut().entry(earlier).or_default().extend(declarations);
    }

    /// Changes the starting value of a variable that was declared beside an earlier one.
    pub fn start_from(&self, earlier: VarId, cell: VarId, start: Expr) {
        for stmt in self.late.borrow_mut().entry(earlier).or_default() {
            if matches!(stmt, Stmt::Declare(var, _) if *var == cell) {
                *stmt = Stmt::Declare(cell, start.clone());
            }
        }
    }

    pub fn next_var(&self) -> VarId {
        VarId(self.vars.borrow().len())
    }

    pub fn variable(&self, var: VarId) -> Variable {
        self.vars.borrow()[var.0].clone()
    }

    /// Names a variable that the user wrote, and that therefore stays in the output.
    pub fn name(&self, var: VarId, name: &str) {
        if !name.is_empty() && !std::mem::replace(&mut self.written.borrow_mut()[var.0], true) {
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

    /// Puts the late declarations of the variables that `body` declares in their places.
    pub fn complete(&self, body: &mut Vec<Stmt>) {
        insert_declarations(body, &mut self.late.borrow_mut());
    }

    pub fn finish(&self, tables: low::Kernel) -> Draft {
        let mut body = self.block.take();
        self.complete(&mut body);
        let kernel = low::Kernel { vars: self.vars.take(), body, ..tables };
        Draft { kernel, written: self.written.take(), labels: self.labels.get() }
    }
}

fn insert_declarations(body: &mut Vec<Stmt>, late: &mut HashMap<VarId, Vec<Stmt>>) {
    if late.is_empty() {
        return;
    }
    for mut stmt in std::mem::take(body) {
        if let Stmt::Declare(var, _) = stmt {
            let mut beside = late.remove(&var).unwrap_or_default();
            insert_declarations(&mut beside, late);
            body.extend(beside);
        }
        stmt.blocks_mut().for_each(|block| insert_declarations(block, late));
        body.push(stmt);
    }
}
