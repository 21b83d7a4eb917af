//! The host side of an `#[offload]` function: which loops and chains become kernels, and where their data lives.

mod closures;
mod handles;
mod head;
mod keep;
mod kinds;
mod lifetimes;
mod passed;
mod place;
mod regions;
mod signature;
mod site;
mod survey;
mod walk;
mod worth;

pub use site::{Decision, Kept, Outcome, Root, Site, site_number};

use super::hints::Hints;
use super::lower::chains::inline_chain_variables;

/// Rewrites `function` in place, unless the outcome has refusals.
pub fn offload(function: &mut syn::ItemFn, fast_math: bool, hints: &Hints) -> Outcome {
    let (mut body, signature) = ((*function.block).clone(), &function.sig);
    inline_chain_variables(&mut body);
    let parameters = signature::parameters(signature, hints);
    let (mut outcome, mut wanted) = place::place_kernels(&mut body, signature, &parameters, fast_math, hints);
    if !outcome.report.is_empty() {
        return outcome;
    }
    // A future can be forgotten, so nothing that borrows may wait for its end to be written back.
    match signature.asyncness {
        Some(_) => wanted.retain(|name| parameters.iter().all(|parameter| parameter.name() != name)),
        None => keep::keep_arrays(&mut body, &parameters, &mut outcome.sites, hints),
    }
    let mut plain = signature::escaping(signature);
    let bindings = loop {
        let plan = handles::Plan { wanted: &wanted, plain: &plain, hints };
        let bindings: Vec<_> = parameters.iter().map(|parameter| plan.with_form(parameter.clone())).collect();
        match handles::rewrite(body.clone(), outcome.sites.clone(), &bindings, plan) {
            Ok(rewritten) => {
                (*function.block, outcome.sites) = rewritten;
                break bindings;
            }
            Err(more) => plain.extend(more),
        }
    };
    signature::widen(function, &bindings, hints);
    outcome
}
