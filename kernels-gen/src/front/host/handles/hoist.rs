//! Makes up for the two-phase borrows that a slice has and a handle lacks.

use super::{Handle, Rewriter, as_handle};
use crate::front::host::walk::Walk;
use crate::front::tokens::{bare, bare_mut, hidden, is_compound, mentioned_names, place_root};
use syn::{Expr, parse_quote};

impl Rewriter<'_> {
    /// A slice may be read while it is borrowed to be changed, as in `a[a.len() - 1] = a[0]`, but a handle
    /// may not. Takes the operands that read it out of `expr`, to be evaluated first under new names.
    pub(super) fn hoist(&mut self, expr: &mut Expr) -> Vec<(syn::Ident, Expr)> {
        let is_method = matches!(expr, Expr::MethodCall(_));
        let (place, mut operands): (_, Vec<&mut Expr>) = match expr {
            Expr::Assign(assign) => (&mut assign.left, vec![&mut *assign.right]),
            Expr::Binary(binary) if is_compound(&binary.op) => (&mut binary.left, vec![&mut *binary.right]),
            Expr::Reference(borrow) if borrow.mutability.is_some() => (&mut borrow.expr, Vec::new()),
            Expr::MethodCall(call) => (&mut call.receiver, call.args.iter_mut().collect()),
            _ => return Vec::new(),
        };
        let root = place_root(place).and_then(|(root, _)| self.scope.lookup(root));
        let Some(root) = root
            .filter(|root| matches!(as_handle(root), Some(Handle::Vec | Handle::Slice { mutable: true })))
        else {
            return Vec::new();
        };
        let root = root.name().to_owned();
        let mut indices = Vec::new();
        indices_of(place, &mut indices);
        if is_method {
            indices.append(&mut operands);
            operands = indices;
        } else {
            operands.append(&mut indices);
        }
        let reads = |operand: &Expr| {
            !matches!(bare(operand), Expr::Closure(_)) && mentioned_names(operand).contains(&root)
        };
        let count = operands.iter().rposition(|operand| reads(operand)).map_or(0, |last| last + 1);
        let movable = operands
            .into_iter()
            .take(count)
            .filter(|operand| !matches!(bare(operand), Expr::Closure(_) | Expr::Lit(_)));
        let hoist = |(n, operand): (usize, &mut Expr)| {
            let variable = hidden(&format!("__early{n}"));
            self.expr(operand);
            (variable.clone(), std::mem::replace(operand, parse_quote!(#variable)))
        };
        movable.enumerate().map(hoist).collect()
    }
}

/// The indices in a place, in evaluation order. A range counts as its two ends.
fn indices_of<'e>(place: &'e mut Expr, found: &mut Vec<&'e mut Expr>) {
    match bare_mut(place) {
        Expr::Index(index) => {
            indices_of(&mut index.expr, found);
            match bare_mut(&mut index.index) {
                Expr::Range(range) => {
                    found.extend(range.start.iter_mut().chain(&mut range.end).map(|end| &mut **end))
                }
                index => found.push(index),
            }
        }
        Expr::Field(field) => indices_of(&mut field.base, found),
        _ => {}
    }
}
