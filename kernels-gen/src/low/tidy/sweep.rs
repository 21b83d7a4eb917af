//! Removes what cannot affect a global array, a reduction, a panic or whether the kernel ends.

use crate::low::{Expr, Kernel, Space, Stmt};

pub fn sweep(kernel: &mut Kernel) {
    let arrays = kernel.arrays.iter().map(|array| matches!(array.space, Space::Global(_))).collect();
    let mut live = Live { vars: vec![false; kernel.vars.len()], arrays, grew: true };
    while std::mem::take(&mut live.grew) {
        live.mark(&kernel.body);
    }
    live.retain(&mut kernel.body);
}

struct Live {
    vars: Vec<bool>,
    arrays: Vec<bool>,
    grew: bool,
}

impl Live {
    /// Whether a statement is needed, given whether any inside it is.
    fn needs(&self, stmt: &Stmt, inside: bool) -> bool {
        match stmt {
            Stmt::Let(var, _) | Stmt::Declare(var, _) | Stmt::Assign(var, _) => self.vars[var.0],
            Stmt::DeclareArray(array) => self.arrays[array.0],
            Stmt::Store(place, _) => self.arrays[place.array.0],
            Stmt::If { .. } | Stmt::Block(..) => inside,
            Stmt::For(inner) => inside || inner.parallel,
            _ => true,
        }
    }

    /// Marks what the needed statements use, and says whether there are any.
    fn mark(&mut self, body: &[Stmt]) -> bool {
        let mut any = false;
        for stmt in body.iter().rev() {
            let inside = stmt.blocks().filter(|block| self.mark(block)).count() > 0;
            if self.needs(stmt, inside) {
                any = true;
                stmt.exprs(&mut |expr| expr.walk(&mut |expr| self.uses(expr)));
            }
        }
        any
    }

    fn uses(&mut self, expr: &Expr) {
        let live = match expr {
            Expr::Var(var) => &mut self.vars[var.0],
            Expr::Load(place) => &mut self.arrays[place.array.0],
            _ => return,
        };
        self.grew |= !std::mem::replace(live, true);
    }

    fn retain(&self, body: &mut Vec<Stmt>) {
        body.retain_mut(|stmt| {
            stmt.blocks_mut().for_each(|block| self.retain(block));
            self.needs(stmt, stmt.blocks().any(|block| !block.is_empty()))
        });
    }
}
