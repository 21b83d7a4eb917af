//! The parts of each node, in evaluation order, for passes that treat most nodes alike.

use super::{Expr, For, Label, Place, Step, Stmt, VarId};

macro_rules! parts {
    ($children:ident, $indices:ident, $exprs:ident, $blocks:ident, $($mutable:tt)?) => {
        impl Expr {
            /// Visits the direct operands; those of a load are its place's indices.
            pub fn $children<'a>(&'a $($mutable)? self, visit: &mut dyn FnMut(&'a $($mutable)? Expr)) {
                match self {
                    Expr::Const(..) | Expr::Var(_) | Expr::Param(_) => {}
                    Expr::Load(place) => place.$indices(visit),
                    Expr::Unary(_, operand) | Expr::Cast(_, operand) => visit(operand),
                    Expr::Binary(_, left, right) => {
                        visit(left);
                        visit(right);
                    }
                    Expr::Select(parts) => (& $($mutable)? **parts).into_iter().for_each(visit),
                    Expr::Call(_, args) => args.into_iter().for_each(visit),
                }
            }
        }

        impl Place {
            /// Visits the element's index, and then those of the fixed arrays inside it.
            pub fn $indices<'a>(&'a $($mutable)? self, visit: &mut dyn FnMut(&'a $($mutable)? Expr)) {
                visit(& $($mutable)? self.index);
                for step in & $($mutable)? self.path {
                    if let Step::Element(index) = step {
                        visit(index);
                    }
                }
            }
        }

        impl Stmt {
            /// Visits the statement's own expressions, its place's indices included, but not its blocks'.
            pub fn $exprs<'a>(&'a $($mutable)? self, visit: &mut dyn FnMut(&'a $($mutable)? Expr)) {
                match self {
                    Stmt::Let(_, value) | Stmt::Declare(_, value) | Stmt::Assign(_, value)
                    | Stmt::Reduce(_, value) | Stmt::Scan { term: value, .. }
                    | Stmt::If { condition: value, .. } => visit(value),
                    Stmt::Call { args, .. } => args.into_iter().for_each(visit),
                    Stmt::Store(place, value) | Stmt::Atomic(_, place, value) => {
                        place.$indices(visit);
                        visit(value);
                    }
                    Stmt::Best { value, payload, .. } => {
                        visit(value);
                        payload.into_iter().for_each(|(_, value)| visit(value));
                    }
                    Stmt::Check { holds, values, .. } => {
                        visit(holds);
                        values.into_iter().for_each(visit);
                    }
                    Stmt::For(inner) => visit(& $($mutable)? inner.count),
                    Stmt::DeclareArray(_) | Stmt::Loop(..) | Stmt::Block(..) | Stmt::Break(_)
                    | Stmt::Continue(_) => {}
                }
            }

            /// The blocks directly inside the statement.
            pub fn $blocks(& $($mutable)? self) -> impl Iterator<Item = & $($mutable)? Vec<Stmt>> {
                let blocks = match self {
                    Stmt::If { then, otherwise, .. } => [Some(then), Some(otherwise)],
                    Stmt::For(inner) => [Some(& $($mutable)? inner.body), None],
                    Stmt::Loop(_, body) | Stmt::Block(_, body) => [Some(body), None],
                    _ => [None, None],
                };
                blocks.into_iter().flatten()
            }
        }
    };
}

parts!(children, indices, exprs, blocks,);
parts!(children_mut, indices_mut, exprs_mut, blocks_mut, mut);

impl Expr {
    /// Visits this expression and all below it, parents first.
    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Expr)) {
        visit(self);
        self.children(&mut |child| child.walk(visit));
    }

    /// Visits this expression and all below it, children first, so that `visit` may replace them.
    pub fn rewrite(&mut self, visit: &mut dyn FnMut(&mut Expr)) {
        self.children_mut(&mut |child| child.rewrite(visit));
        visit(self);
    }

    pub fn each_var(&self, visit: &mut dyn FnMut(VarId)) {
        self.walk(&mut |expr| {
            if let Expr::Var(var) = expr {
                visit(*var);
            }
        });
    }

    pub fn mentions(&self, var: VarId) -> bool {
        self.any(|part| *part == Expr::Var(var))
    }

    /// Whether this expression or one below it passes `test`.
    pub fn any(&self, test: impl Fn(&Expr) -> bool) -> bool {
        let mut found = false;
        self.walk(&mut |expr| found = found || test(expr));
        found
    }
}

impl Stmt {
    /// The variables that the statement brings into scope.
    pub fn defined(&self) -> &[VarId] {
        match self {
            Stmt::Let(var, _)
            | Stmt::Declare(var, _)
            | Stmt::Scan { before: var, .. }
            | Stmt::For(For { counter: var, .. }) => std::slice::from_ref(var),
            Stmt::Call { results, .. } => results,
            _ => &[],
        }
    }

    pub fn label(&self) -> Option<Label> {
        match self {
            Stmt::For(For { label, .. }) | Stmt::Loop(label, _) | Stmt::Block(label, _) => Some(*label),
            _ => None,
        }
    }
}

/// Visits the statements of `body` and all inside them, in source order.
pub fn walk<'a>(body: &'a [Stmt], visit: &mut dyn FnMut(&'a Stmt)) {
    for stmt in body {
        visit(stmt);
        stmt.blocks().for_each(|block| walk(block, visit));
    }
}

/// Like [`walk`], but `visit` may change each statement before its blocks are entered.
pub fn walk_mut(body: &mut [Stmt], visit: &mut dyn FnMut(&mut Stmt)) {
    for stmt in body {
        visit(stmt);
        stmt.blocks_mut().for_each(|block| walk_mut(block, visit));
    }
}

/// Whether a statement of `body`, or one inside them, passes `test`.
pub fn any(body: &[Stmt], test: &dyn Fn(&Stmt) -> bool) -> bool {
    body.iter().any(|stmt| test(stmt) || stmt.blocks().any(|block| any(block, test)))
}

/// Lets `visit` put any number of statements in the place of each, innermost first.
pub fn expand(body: &mut Vec<Stmt>, visit: &mut dyn FnMut(Stmt, &mut Vec<Stmt>)) {
    for mut stmt in std::mem::take(body) {
        stmt.blocks_mut().for_each(|block| expand(block, visit));
        visit(stmt, body);
    }
}

/// Lets `visit` replace every expression in `body` and every part of one, children first.
pub fn rewrite_exprs(body: &mut [Stmt], visit: &mut dyn FnMut(&mut Expr)) {
    walk_mut(body, &mut |stmt| stmt.exprs_mut(&mut |expr| expr.rewrite(visit)));
}
