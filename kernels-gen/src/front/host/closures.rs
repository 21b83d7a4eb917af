//! Lets kernels call the host's closures, by declaring them again where the kernel can see them.

use crate::front::scope::{Binding, Kind, Scope};
use crate::front::tokens::{bound_names, free_names, preface};
use syn::{Expr, Stmt, parse_quote};

/// Declares at the top of a loop's body, or of each closure in a chain, the host closures that it uses and whose free
/// variables still mean what they did. A `move` closure may have taken those for good, so one is adopted only if
/// the kernel is `demanded`.
pub fn adopt_closures(root: &mut Expr, scope: &Scope, demanded: bool) {
    let mut adopter = Adopter { scope, demanded, shadowing: Vec::new(), seen: Vec::new(), lets: Vec::new() };
    match root {
        Expr::ForLoop(repeat) => {
            let pat = &repeat.pat;
            adopter.shadowing = bound_names(&parse_quote!(|#pat| ()));
            let body = &repeat.body;
            free_names(&parse_quote!(#body)).iter().for_each(|name| adopter.adopt(name));
            repeat.body.stmts.splice(0..0, adopter.lets);
        }
        Expr::Closure(closure) => {
            let inputs = &closure.inputs;
            adopter.shadowing = bound_names(&parse_quote!(|#inputs| ()));
            free_names(&closure.clone().into()).iter().for_each(|name| adopter.adopt(name));
            if !adopter.lets.is_empty() {
                preface(&mut closure.body, adopter.lets);
            }
        }
        Expr::MethodCall(call) => [&mut *call.receiver]
            .into_iter()
            .chain(&mut call.args)
            .for_each(|part| adopt_closures(part, scope, demanded)),
        Expr::Call(call) => call.args.iter_mut().for_each(|arg| adopt_closures(arg, scope, demanded)),
        Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Reference(syn::ExprReference { expr, .. }) => {
            adopt_closures(expr, scope, demanded)
        }
        // A closure that is passed by its name.
        Expr::Path(_) => {
            if let Some(closure) = scope.variable(root).and_then(|binding| adopter.definition(binding.name()))
            {
                *root = closure.into();
                adopt_closures(root, scope, demanded);
            }
        }
        _ => {}
    }
}

struct Adopter<'a> {
    scope: &'a Scope,
    demanded: bool,
    shadowing: Vec<String>,
    seen: Vec<String>,
    lets: Vec<Stmt>,
}

impl Adopter<'_> {
    fn definition(&self, name: &str) -> Option<syn::ExprClosure> {
        let Kind::Closure(closure) = &self.scope.spelled(name)?.kind else { return None };
        let is_unchanged = closure.free.iter().all(|(name, then)| {
            let now = self.scope.spelled(name);
            // A `move` closure holds the value that a variable had when it was made.
            let is_stale = |binding: &Binding| {
                binding.mutable || !(self.demanded || binding.is_scalar() || binding.borrows() == Some(false))
            };
            now.map(|binding| &binding.id) == then.as_ref()
                && !(closure.expr.capture.is_some() && now.is_some_and(is_stale))
                && !self.shadowing.contains(name)
        });
        // One that changes what it has captured still borrows that.
        (is_unchanged && !self.scope.spelled(name)?.mutable)
            .then(|| syn::ExprClosure { capture: None, ..closure.expr.clone() })
    }

    fn adopt(&mut self, name: &String) {
        if self.seen.contains(name) || self.shadowing.contains(name) {
            return;
        }
        self.seen.push(name.clone());
        if let (Some(expr), Some(Binding { ident, kind: Kind::Closure(closure), .. })) =
            (self.definition(name), self.scope.spelled(name))
        {
            closure.free.iter().for_each(|(name, _)| self.adopt(name));
            self.lets.push(parse_quote!(let #ident = #expr;));
        }
    }
}
