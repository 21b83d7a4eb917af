//! Moves a chain that is kept in a variable to the one place where it is used.
//!
//! Making an iterator reads no element, so it may be put off, as long as nothing that it names changes meanwhile.

use super::{is_adapter, is_chain, source_of};
use crate::front::tokens::*;
use syn::visit::{self, Visit};
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Stmt};

pub fn inline_chain_variables(body: &mut syn::Block) {
    struct Inliner;
    impl VisitMut for Inliner {
        fn visit_block_mut(&mut self, block: &mut syn::Block) {
            let mut position = 0;
            while position < block.stmts.len() {
                position += usize::from(inline(&mut block.stmts, position).is_none());
            }
            visit_mut::visit_block_mut(self, block);
        }

        fn visit_item_mut(&mut self, _: &mut syn::Item) {}
    }
    Inliner.visit_block_mut(body);
}

fn inline(stmts: &mut Vec<Stmt>, position: usize) -> Option<()> {
    let Stmt::Local(syn::Local { attrs, pat, init: Some(init), .. }) = &stmts[position] else { return None };
    let (syn::Pat::Ident(variable), chain) = (pat, &*init.expr) else { return None };
    let is_lazy = attrs.is_empty()
        && !matches!(bare(chain), Expr::Range(_))
        && (is_chain(chain, &|_| false) || super::is_zip(chain));
    (is_lazy && !Calls::of(|calls| calls.visit_expr(chain))).then_some(())?;
    let (ident, chain, named) = (variable.ident.clone(), chain.clone(), free_names(chain));
    let uses = |stmt: &Stmt| mentioned_names(stmt).iter().filter(|name| ident == name).count();
    let rest = &mut stmts[position + 1..];
    let user =
        rest.iter().position(|stmt| uses(stmt) > 0).filter(|_| rest.iter().map(uses).sum::<usize>() == 1)?;
    let is_harmless = |stmt: &Stmt| {
        let Stmt::Local(local) = stmt else {
            return mentioned_names(stmt).iter().all(|name| !named.contains(name));
        };
        let rebinds = pattern_variables(&local.pat).iter().any(|(bound, _)| named.contains(&name(bound)));
        !rebinds
            && (!Calls::of(|calls| calls.visit_local(local))
                || mentioned_names(stmt).iter().all(|name| !named.contains(name)))
    };
    rest[..user].iter().all(is_harmless).then_some(())?;
    let head = match &mut rest[user] {
        Stmt::Local(syn::Local { init: Some(init), .. }) => &mut *init.expr,
        Stmt::Expr(expr, _) => expr,
        _ => return None,
    };
    *first_use(head, &ident)? = parenthesise(chain);
    stmts.remove(position);
    Some(())
}

/// Where a variable is used as an iterator, by code that runs once and in the variable's own scope.
fn first_use<'e>(expr: &'e mut Expr, variable: &syn::Ident) -> Option<&'e mut Expr> {
    if as_ident(expr) == Some(variable) {
        return Some(expr);
    }
    let parts: Vec<&mut Expr> = match expr {
        Expr::ForLoop(repeat) => vec![&mut repeat.expr],
        Expr::MethodCall(call) => [&mut *call.receiver].into_iter().chain(&mut call.args).collect(),
        Expr::Call(call) => call.args.iter_mut().collect(),
        Expr::Assign(syn::ExprAssign { left, right, .. })
        | Expr::Binary(syn::ExprBinary { left, right, .. }) => vec![left, right],
        Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Cast(syn::ExprCast { expr, .. }) => vec![expr],
        Expr::Return(syn::ExprReturn { expr: Some(expr), .. }) => vec![expr],
        _ => return None,
    };
    parts.into_iter().find_map(|part| first_use(part, variable))
}

/// Whether code outside closures assigns, or calls anything but a chain's methods and the built-in ones.
struct Calls(bool);

impl Calls {
    fn of(visit: impl FnOnce(&mut Calls)) -> bool {
        let mut calls = Calls(false);
        visit(&mut calls);
        calls.0
    }
}

impl Visit<'_> for Calls {
    fn visit_expr(&mut self, expr: &Expr) {
        self.0 |= match expr {
            Expr::Closure(_) => return,
            _ if source_of(expr).is_some() || super::is_zip(expr) => false,
            Expr::MethodCall(call) => {
                is_adapter(call).is_none() && !crate::builtins::is_method(&name(&call.method))
            }
            Expr::Macro(call) => !matches!(&*last_name(&call.mac.path), "s" | "vec"),
            Expr::Call(call) => as_ident(&call.func).is_none_or(|function| function != "Axis"),
            Expr::Binary(binary) => is_compound(&binary.op),
            _ => matches!(expr, Expr::Assign(_)),
        };
        visit::visit_expr(self, expr);
    }
}
