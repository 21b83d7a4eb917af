//! Whether a loop that could be a kernel is worth a launch.

use super::site::Site;
use super::survey::Survey;
use crate::front::attempt::Candidate;
use crate::front::lower::captures::Need;
use crate::front::lower::chains::{self, Source};
use crate::front::tokens::*;
use syn::Expr;

/// A loop or a chain with a literal count of at most this is not worth a launch of its own inside another loop.
const SHORT: u64 = 32;

/// A loop whose only work is in other files' functions is a time loop, unless it gives them its variable. One
/// that only keeps count is not worth a launch either.
pub fn is_worth_launching(candidate: &Candidate, expr: &Expr, survey: &Survey) -> bool {
    let Expr::ForLoop(repeat) = expr else { return true };
    let uses_item = uses_item(repeat);
    match candidate.plan {
        _ if !candidate.unseen.is_empty() && (survey.called_for_effect || !candidate.acts()) => uses_item,
        Ok(_) => {
            survey.has_work()
                || survey.reads_array
                || candidate.lowered.paths.iter().any(|path| path.need > Need::Given)
        }
        Err(_) => {
            survey.has_work()
                || uses_item && candidate.lowered.paths.iter().any(|path| path.need > Need::Shared)
        }
    }
}

pub fn uses_item(repeat: &syn::ExprForLoop) -> bool {
    let mentioned = mentioned_names(&repeat.body);
    pattern_variables(&repeat.pat).iter().any(|(ident, _)| mentioned.contains(&name(ident)))
}

/// Whether making kernels of the `inner` loops does away with the atomics that an outer one needs. It does not if it
/// only leaves those updates to the host, with a launch or more for each: as a search for a point's cluster would, or
/// a loop over the three components of a force.
pub fn spares_atomics(contended: &[(String, bool)], inner: &[Site]) -> bool {
    let stores = |site: &Site, array: &String| {
        let is_plain = |region: &&crate::transform::Region| {
            region.traits.contended.is_empty() && !is_short(&site.fallback)
        };
        site.candidate
            .region()
            .filter(is_plain)
            .is_some_and(|region| region.explanation.contains(&format!("writes `{array}`")))
    };
    let (covered, left): (Vec<_>, Vec<_>) =
        contended.iter().partition(|(array, _)| inner.iter().any(|site| stores(site, array)));
    !covered.is_empty() && left.iter().all(|(_, is_scattered)| !is_scattered)
}

/// Whether a loop or a chain, and every loop in it, is over a few literal items.
pub fn is_short(root: &Expr) -> bool {
    fn is_few(head: &Expr) -> bool {
        match bare(head) {
            Expr::Range(range) => {
                matches!(range.end.as_deref().and_then(as_literal), Some((syn::Lit::Int(end), _)) if end.base10_parse().is_ok_and(|end: u64| end <= SHORT))
            }
            Expr::Array(_) => true,
            Expr::MethodCall(call) => {
                (chains::source_of(head) != Some(Source::Several)) && is_few(&call.receiver)
            }
            _ => false,
        }
    }
    struct Loops(bool);
    impl syn::visit::Visit<'_> for Loops {
        fn visit_expr(&mut self, expr: &Expr) {
            match expr {
                Expr::ForLoop(repeat) => self.0 &= is_few(&repeat.expr),
                Expr::MethodCall(call) if chains::is_consumer(call) && call.method != "len" => {
                    self.0 &= is_few(&call.receiver)
                }
                Expr::Macro(_) | Expr::While(_) | Expr::Loop(_) => self.0 = false,
                _ => {}
            }
            syn::visit::visit_expr(self, expr);
        }
    }
    let mut loops = Loops(matches!(root, Expr::ForLoop(_)) || is_few(root));
    syn::visit::Visit::visit_expr(&mut loops, root);
    loops.0
}
