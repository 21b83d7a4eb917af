//! Makes a site of each closure that is passed to another function, so that the kernels there can call it.

use super::closures::adopt_closures;
use super::site::{Root, Site, placeholder};
use crate::front::attempt::Candidate;
use crate::front::hints::{Callee, Hints};
use crate::front::lower::Lowerer;
use crate::front::lower::captures::Need;
use crate::front::scope::Scope;
use crate::front::tokens::*;
use syn::{Expr, parse_quote};

/// Readies the closures that a call gives to what may be an `#[offload]` function.
pub fn pass_closures(
    expr: &mut Expr,
    scope: &Scope,
    hints: &Hints,
    may_be_unsafe: bool,
    sites: &mut Vec<Site>,
) {
    let (callee, free, count) = match bare(expr) {
        Expr::Call(call) => match bare(&call.func) {
            Expr::Path(path)
                if !["std", "core", "rayon", "thread"]
                    .iter()
                    .any(|root| path.path.segments[0].ident == root) =>
            {
                (last_name(&path.path), !is_associated(path), call.args.len())
            }
            _ => return,
        },
        Expr::MethodCall(call) => (name(&call.method), false, call.args.len()),
        _ => return,
    };

    let may_launch = hints
        .may_launch(&callee)
        .unwrap_or(free && !is_capitalised(&callee) && scope.spelled(&callee).is_none());
    let (original, mut wrapped) = (bare(expr).clone(), Vec::new());
    for n in (0..count).filter(|_| may_launch || hints.callee(&callee, free) == Some(Callee::Offloaded)) {
        let mut copy = original.clone();
        // The glue can tell a closure its signature from a safe function's own type, once the arguments before it are known.
        let is_told = !may_be_unsafe
            && matches!(&original, Expr::Call(call) if call.args.iter().skip(n).all(|arg| matches!(arg, Expr::Closure(_))));
        let borrows = hints.functions(&callee, free).any(|known| {
            ["Fn(&", "FnMut(&"].iter().any(|bound| known.signature.replace(' ', "").contains(bound))
        });
        let is_untyped = |closure: &syn::ExprClosure| {
            needs_signature(closure)
                || borrows && closure.inputs.iter().any(|pat| !matches!(pat, syn::Pat::Type(_)))
        };
        if !is_told && matches!(argument(&mut copy, n), Expr::Closure(closure) if is_untyped(closure)) {
            continue;
        }
        let argument = argument(&mut copy, n);
        adopt_closures(argument, scope, false);
        let Expr::Closure(closure) = argument else { continue };
        let lowered = Lowerer::new(Some(scope), hints, callee.clone(), closure.or1_token.span.into())
            .passed_closure(closure);
        if lowered.report.is_empty() && lowered.paths.iter().all(|path| path.need <= Need::Given) {
            wrapped.push((
                n,
                is_told,
                Candidate { lowered, copy, plan: Err(String::new()), unseen: Vec::new() },
            ));
        }
    }
    for (offset, (n, is_told, _)) in wrapped.iter().enumerate() {
        let (passed, argument) = (Site::passed(sites.len() + offset), argument(expr, *n));
        let value = take(argument);
        *argument = match value {
            _ if *is_told => parse_quote!(#passed.tell(#value)),
            Expr::Closure(_) => parse_quote!(#passed.pass(#value)),
            _ => parse_quote!(*#passed.pass_named(&#value)),
        };
    }
    for (.., candidate) in wrapped {
        sites.push(Site { is_nested: true, ..Site::new(candidate, Root::Closure, take(expr)) });
        *expr = parenthesise(placeholder(sites.len() - 1));
    }
}

/// The `n`-th argument of a call, behind any `&`.
fn argument(call: &mut Expr, n: usize) -> &mut Expr {
    let (Expr::Call(syn::ExprCall { args, .. }) | Expr::MethodCall(syn::ExprMethodCall { args, .. })) =
        bare_mut(call)
    else {
        unreachable!("only a call has arguments")
    };
    match bare_mut(&mut args[n]) {
        Expr::Reference(borrow) => bare_mut(&mut borrow.expr),
        other => other,
    }
}
