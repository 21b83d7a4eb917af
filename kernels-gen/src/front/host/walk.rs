//! Walks host code while keeping track of the variables in scope. Each host pass is a [`Walk`].

use super::site::site_number;
use crate::front::scope::Scope;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Local, Stmt};

pub trait Walk: Sized {
    fn scope(&mut self) -> &mut Scope;

    /// Calls [`Walk::children`] for whatever it does not treat itself.
    fn expr(&mut self, expr: &mut Expr);

    /// Walks the value, and then binds the variables.
    fn local(&mut self, local: &mut Local) {
        self.initialiser(local);
        self.scope().bind_pattern(&local.pat);
    }

    /// An expression whose value is thrown away.
    fn statement(&mut self, expr: &mut Expr) {
        self.expr(expr);
    }

    /// The last expression of a block.
    fn tail(&mut self, expr: &mut Expr) {
        self.expr(expr);
    }

    fn initialiser(&mut self, local: &mut Local) {
        if let Some(init) = &mut local.init {
            self.expr(&mut init.expr);
            init.diverge.iter_mut().for_each(|(_, otherwise)| self.expr(otherwise));
        }
    }

    fn scoped<T>(&mut self, walk: impl FnOnce(&mut Self) -> T) -> T {
        let mark = self.scope().enter();
        let result = walk(self);
        self.scope().leave(mark);
        result
    }

    fn block(&mut self, block: &mut Block) {
        self.statements(block);
    }

    fn statements(&mut self, block: &mut Block) {
        self.scoped(|this| block.stmts.iter_mut().for_each(|stmt| this.stmt(stmt)));
    }

    fn stmt(&mut self, stmt: &mut Stmt) {
        match stmt {
            Stmt::Local(local) => self.local(local),
            Stmt::Expr(expr, Some(_)) => self.statement(expr),
            Stmt::Expr(expr, None) => self.tail(expr),
            Stmt::Macro(call) => {
                let mut expr = syn::ExprMacro { attrs: call.attrs.clone(), mac: call.mac.clone() }.into();
                self.statement(&mut expr);
                match expr {
                    Expr::Macro(walked) if site_number(&walked.clone().into()).is_none() => {
                        (call.attrs, call.mac) = (walked.attrs, walked.mac)
                    }
                    other => *stmt = Stmt::Expr(other, call.semi_token.or(Some(Default::default()))),
                }
            }
            Stmt::Item(_) => {}
        }
    }

    fn children(&mut self, expr: &mut Expr) {
        match expr {
            Expr::ForLoop(repeat) => {
                self.expr(&mut repeat.expr);
                self.loop_body(repeat);
            }
            Expr::Closure(closure) => self.scoped(|this| {
                closure.inputs.iter().for_each(|param| this.scope().bind_pattern(param));
                this.expr(&mut closure.body);
            }),
            Expr::If(branch) => {
                self.scoped(|this| {
                    this.expr(&mut branch.cond);
                    this.block(&mut branch.then_branch);
                });
                branch.else_branch.iter_mut().for_each(|(_, otherwise)| self.expr(otherwise));
            }
            Expr::While(repeat) => self.scoped(|this| {
                this.expr(&mut repeat.cond);
                this.block(&mut repeat.body);
            }),
            Expr::Let(test) => {
                self.expr(&mut test.expr);
                self.scope().bind_pattern(&test.pat);
            }
            Expr::Match(choice) => {
                self.expr(&mut choice.expr);
                choice.arms.iter_mut().for_each(|arm| self.arm(arm));
            }
            // rustc does not always keep the grouping of a `$e:expr` in what a macro gives back.
            Expr::Group(group) if !matches!(*group.expr, Expr::Path(_) | Expr::Lit(_)) => {
                *expr = crate::front::tokens::parenthesise(crate::front::tokens::take(&mut group.expr));
                self.children(expr);
            }
            Expr::Struct(record) => {
                for field in &mut record.fields {
                    self.expr(&mut field.expr);
                    if !matches!(field.expr, Expr::Path(_)) {
                        field.colon_token.get_or_insert_default();
                    }
                }
                record.rest.iter_mut().for_each(|rest| self.expr(rest));
            }
            _ => visit_mut::visit_expr_mut(&mut Children(self), expr),
        }
    }

    fn arm(&mut self, arm: &mut syn::Arm) {
        self.scoped(|this| {
            this.scope().bind_pattern(&arm.pat);
            arm.guard.iter_mut().for_each(|(_, guard)| this.expr(guard));
            this.expr(&mut arm.body);
        });
    }

    fn loop_body(&mut self, repeat: &mut syn::ExprForLoop) {
        self.scoped(|this| {
            this.scope().bind_pattern(&repeat.pat);
            this.block(&mut repeat.body);
        });
    }
}

struct Children<'w, W>(&'w mut W);

impl<W: Walk> VisitMut for Children<'_, W> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        self.0.expr(expr);
    }

    fn visit_block_mut(&mut self, block: &mut Block) {
        self.0.block(block);
    }

    fn visit_type_mut(&mut self, _: &mut syn::Type) {}

    fn visit_attribute_mut(&mut self, _: &mut syn::Attribute) {}
}
