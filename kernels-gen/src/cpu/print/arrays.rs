//! Prints the uses of captures. An array that the kernel writes is the runtime's `Shared`, and its elements
//! and parts are reached through raw pointers, so that no thread borrows more of it than the source names.

use super::Printer;
use crate::ir::{At, CaptureId, Expr, ExprKind, Role};
use crate::syntax::Usage;
use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};

impl Printer<'_> {
    /// The `Shared` for `expr`, if it is a written array or a slice of one.
    pub fn shared(&self, expr: &Expr) -> Option<TokenStream> {
        match &expr.kind {
            ExprKind::Capture(id) if self.is_shared(*id) => {
                let name = self.located(self.capture(*id), expr.at);
                Some(quote!(#name))
            }
            ExprKind::Deref(inner) | ExprKind::Ref { place: inner, .. } => self.shared(inner),
            ExprKind::Slice { base, .. } => {
                let (base, range) = (self.shared(base)?, self.range(expr));
                Some(quote_spanned!(self.span(expr.at)=> #base.slice(#range)))
            }
            _ => None,
        }
    }

    /// `expr` where it is borrowed or dereferenced. An array capture is then the array, not a reference to it.
    pub fn place(&self, expr: &Expr) -> TokenStream {
        let span = self.span(expr.at);
        match (&expr.kind, self.shared(expr)) {
            (_, Some(shared)) => quote_spanned!(span=> (*#shared.whole())),
            (ExprKind::Capture(id), _) if self.is_array(*id) => {
                let name = self.located(self.capture(*id), expr.at);
                quote_spanned!(span=> (*#name))
            }
            _ => self.expr(expr),
        }
    }

    pub(super) fn capture_value(&self, id: CaptureId, at: At) -> TokenStream {
        let (name, span) = (self.located(self.capture(id), at), self.span(at));
        match (self.role(id), self.syntax.capture(id).usage) {
            _ if self.is_shared(id) => quote_spanned!(span=> (&mut *#name.whole())),
            (Role::Read, Usage::Unknown) => quote_spanned!(span=> (*#name)),
            _ => quote!(#name),
        }
    }

    pub(super) fn deref(&self, operand: &Expr, at: At) -> TokenStream {
        if matches!(operand.kind, ExprKind::Capture(id) if self.is_array(id)) {
            return self.place(operand);
        }
        let operand = self.expr(operand);
        quote_spanned!(self.span(at)=> (*#operand))
    }

    pub fn index(&self, base: &Expr, index: TokenStream, at: At) -> TokenStream {
        let span = self.span(at);
        match self.shared(base) {
            Some(shared) => quote_spanned!(span=> (*#shared.at(#index))),
            None => {
                let base = self.expr(base);
                quote_spanned!(span=> #base[#index])
            }
        }
    }

    pub(super) fn slice(&self, slice: &Expr, base: &Expr) -> TokenStream {
        if self.shared(base).is_some() {
            return self.place(slice);
        }
        self.index(base, self.range(slice), slice.at)
    }

    fn range(&self, slice: &Expr) -> TokenStream {
        let ExprKind::Slice { start, end, inclusive, .. } = &slice.kind else { unreachable!("not a slice") };
        let [start, end] = [start, end].map(|bound| bound.as_ref().map(|bound| self.expr(bound)));
        if *inclusive { quote!(#start..=#end) } else { quote!(#start..#end) }
    }

    /// The methods of a written array that need no borrow of all of it.
    pub(super) fn shared_method(
        &self,
        receiver: &Expr,
        name: &str,
        args: &[Expr],
        at: At,
    ) -> Option<TokenStream> {
        let (shared, span) = (self.shared(receiver)?, self.span(at));
        match (name, args) {
            ("len", []) => Some(quote_spanned!(span=> #shared.size())),
            ("is_empty", []) => Some(quote_spanned!(span=> (#shared.size() == 0))),
            ("swap", [first, second]) => {
                let (first, second) = (self.expr(first), self.expr(second));
                Some(quote_spanned!(span=> (match (#shared, #first, #second) {
                    (__array, __i, __j) => ::core::ptr::swap(__array.at(__i), __array.at(__j)),
                })))
            }
            _ => None,
        }
    }
}
