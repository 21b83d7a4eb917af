//! Recognises the comparators that order items by a number, such as `|a, b| a.mass.total_cmp(&b.mass)`.

use crate::front::tokens::*;
use crate::ir::{Expr, Op};
use proc_macro2::TokenTree;
use quote::ToTokens;
use syn::{Expr as S, parse_quote};

const COMPARISONS: [&str; 3] = ["cmp", "partial_cmp", "total_cmp"];

/// If both sides of a comparator are the same function of an item, says whether the second item comes first.
/// A path such as `f64::total_cmp` becomes the closure that it stands for.
pub fn direction(comparator: &mut S) -> Option<bool> {
    if is_comparison(comparator) {
        let (a, b) = (hidden("__left"), hidden("__right"));
        *comparator = parse_quote!(|#a, #b| #comparator(#a, #b));
    }
    let S::Closure(closure) = bare(comparator) else { return None };
    let [first, second] = Vec::from_iter(&closure.inputs)[..] else { return None };
    let names = |pat| pattern_variables(pat).iter().map(|(ident, _)| name(ident)).collect::<Vec<_>>();
    let (firsts, seconds) = (names(first), names(second));
    (anonymous(first, &firsts) == anonymous(second, &seconds)).then_some(())?;
    let (left, right) = sides(&closure.body)?;
    let is_of = |side: &S, own: &[String], other: &[String]| {
        (!free_names(side).iter().any(|name| other.contains(name))).then(|| anonymous(unborrowed(side), own))
    };
    let is_ordered =
        |a: &[String], b: &[String]| is_of(left, a, b).is_some_and(|key| Some(key) == is_of(right, b, a));
    [(false, is_ordered(&firsts, &seconds)), (true, is_ordered(&seconds, &firsts))]
        .into_iter()
        .find(|it| it.1)
        .map(|it| it.0)
}

fn is_comparison(function: &S) -> bool {
    matches!(bare(function), S::Path(it) if is_associated(it) && COMPARISONS.contains(&&*last_name(&it.path)))
}

/// The two operands of the comparison that an expression is, apart from what it does about a NaN.
fn sides(body: &S) -> Option<(&S, &S)> {
    match bare(body) {
        S::Block(block) => {
            if let [syn::Stmt::Expr(only, None)] = &block.block.stmts[..] {
                sides(only)
            } else {
                None
            }
        }
        S::MethodCall(call) if COMPARISONS.iter().any(|known| call.method == known) => {
            Some((&call.receiver, call.args.first()?))
        }
        S::Call(call) if is_comparison(&call.func) => call.args.first().zip(call.args.get(1)),
        S::MethodCall(call) if ["unwrap", "unwrap_or", "expect"].iter().any(|known| call.method == known) => {
            sides(&call.receiver)
        }
        _ => None,
    }
}

fn unborrowed(expr: &S) -> &S {
    if let S::Reference(borrow) = bare(expr) { unborrowed(&borrow.expr) } else { bare(expr) }
}

/// Some tokens, with each of `names` replaced by its position.
fn anonymous(tokens: &dyn ToTokens, names: &[String]) -> String {
    let word = |token: TokenTree| match token {
        TokenTree::Ident(ident) => {
            names.iter().position(|known| ident == known).map_or(ident.to_string(), |n| format!("${n}"))
        }
        TokenTree::Group(group) => format!("{:?}<{}>", group.delimiter(), anonymous(&group.stream(), names)),
        other => other.to_string(),
    };
    tokens.to_token_stream().into_iter().map(word).collect::<Vec<_>>().join(" ")
}

/// Makes a lowered comparator for which there is a [`direction`] give the key of its left side.
pub fn to_key(comparator: &mut Expr) {
    match &mut comparator.op {
        Op::Call { name, .. } if COMPARISONS.contains(&&**name) => {
            *name = if name == "total_cmp" { "total_key" } else { "key" }.into();
            comparator.args.truncate(1);
        }
        Op::Call { .. } => {
            *comparator = comparator.args.remove(0);
            to_key(comparator);
        }
        _ => comparator.args.last_mut().into_iter().for_each(to_key),
    }
}
