//! Makes a loop's head borrow the arrays that it names bare, as in `for x in a` and `.zip(b)`. Such a head
//! may move its array, which a launch still needs, and it does not say whether the elements are written.

use super::expr::is_compound;
use super::iter::is_chain;
use super::scope::{Kind, Scope, bare, bare_mut, field_path, name, pattern_variables, place_root};
use crate::syntax::runtime;
use syn::visit::{self, Visit};
use syn::{Expr, ExprForLoop, Pat, parse_quote};

/// Spells out how each bare array is iterated, where its declaration or the loop's body shows that.
pub fn borrow_sources(repeat: &mut ExprForLoop, scope: &Scope) {
    let changed = changed_through(&repeat.body);
    bare_sources(&mut repeat.expr, &repeat.pat, &mut |source, items| {
        let written = pattern_variables(items)
            .iter()
            .any(|(item, by_value)| !by_value && changed.contains(&name(item)));
        let array = bare(source);
        *source = match scope.variable(array).map(|binding| &binding.kind) {
            Some(Kind::Vec { .. }) => parse_quote!(#array.iter().copied()),
            Some(Kind::Slice { mutable: true, .. }) => parse_quote!(#array.iter_mut()),
            Some(Kind::Slice { .. }) => parse_quote!(#array.iter()),
            _ if written => parse_quote!(#array.iter_mut()),
            _ => return,
        };
    });
}

/// Has the runtime iterate, without moving them, the bare arrays that [`borrow_sources`] left.
pub fn spare_sources(repeat: &mut ExprForLoop) {
    let runtime = runtime();
    bare_sources(&mut repeat.expr, &repeat.pat, &mut |source, _| {
        *source = parse_quote!(#runtime::Spared::items(&#source))
    });
}

/// Visits each bare array in `head`, with the part of the pattern that takes its items.
fn bare_sources(head: &mut Expr, pat: &Pat, visit: &mut dyn FnMut(&mut Expr, &Pat)) {
    if field_path(head).is_some() {
        return visit(head, pat);
    }
    let (chain, part) = (is_chain(head), |n: usize| match pat {
        Pat::Tuple(pair) if pair.elems.len() == 2 => &pair.elems[n],
        _ => pat,
    });
    let (true, Expr::MethodCall(call)) = (chain, bare_mut(head)) else { return };
    match call.method.to_string().as_str() {
        "into_iter" => bare_sources(&mut call.receiver, pat, visit),
        "zip" => {
            bare_sources(&mut call.receiver, part(0), visit);
            call.args.iter_mut().for_each(|other| bare_sources(other, part(1), visit));
        }
        "enumerate" => bare_sources(&mut call.receiver, part(1), visit),
        _ if is_chain(&call.receiver) => bare_sources(&mut call.receiver, pat, visit),
        _ => {}
    }
}

/// The variables through which a block changes something: `*x = ..`, `x.mass += ..`, `x.push_on();`.
pub fn changed_through(block: &syn::Block) -> Vec<String> {
    struct Changed(Vec<String>);
    impl Changed {
        fn note(&mut self, place: &Expr) {
            self.0.extend(place_root(place).map(|(root, _)| name(root)));
        }
    }
    impl Visit<'_> for Changed {
        fn visit_stmt(&mut self, stmt: &syn::Stmt) {
            if let syn::Stmt::Expr(Expr::MethodCall(call), Some(_)) = stmt {
                self.note(&call.receiver);
            }
            visit::visit_stmt(self, stmt);
        }

        fn visit_expr(&mut self, expr: &Expr) {
            match expr {
                Expr::Assign(assign) => self.note(&assign.left),
                Expr::Binary(binary) if is_compound(&binary.op) => self.note(&binary.left),
                Expr::Reference(borrow) if borrow.mutability.is_some() => self.note(&borrow.expr),
                _ => {}
            }
            visit::visit_expr(self, expr);
        }
    }
    let mut changed = Changed(Vec::new());
    changed.visit_block(block);
    changed.0
}
