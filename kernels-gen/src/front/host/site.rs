//! A place in a function where a kernel is launched, or where a closure is readied for one.

use crate::analysis::effects::Effects;
use crate::front::attempt::Candidate;
use crate::front::lower::chains::Yield;
use crate::front::report::Report;
use crate::front::tokens::{bare, hidden, mentioned_names, spelling};
use crate::transform::{Region, Step};
use proc_macro2::{Ident, TokenStream};

/// The macro that stands for a site until its glue is written. Its argument is the site's number.
pub const PLACEHOLDER: &str = "__hetdsl_site";

/// All that is made of a function's body.
pub struct Outcome {
    /// A placeholder stands for each, in the body or in another's fallback.
    pub sites: Vec<Site>,
    pub decisions: Vec<Decision>,
    pub report: Report,
}

/// What became of a loop or a chain, and why.
#[derive(Clone)]
pub struct Decision {
    pub line: usize,
    pub text: String,
}

#[derive(Clone)]
pub struct Site {
    pub candidate: Candidate,
    pub root: Root,
    /// The user's own code, which runs if the kernel does not.
    pub fallback: syn::Expr,
    /// A loop or a chain just as the user wrote it.
    pub original: Option<syn::Expr>,
    /// Whether there are sites in the fallback.
    pub is_nested: bool,
    /// Whether rustc must find that kernels can use all its types and callees.
    pub is_demanded: bool,
    /// The `if(..)` clause.
    pub condition: Option<syn::Expr>,
    /// For each capture, what may keep it on the device between launches.
    pub kept: Vec<Option<Kept>>,
    /// The written type of a `Vec` that is collected straight into a handle, and so stays where it is made.
    pub held_as: Option<syn::Type>,
    /// Statements that give the captures the user's own types in the probe, and in the fallback.
    pub real_in_probe: TokenStream,
    pub real_in_fallback: TokenStream,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Root {
    Loop,
    Chain(Yield),
    /// The fallback is a call that passes a closure, through the variable [`Site::passed`].
    Closure,
}

#[derive(Clone)]
pub struct Kept {
    pub guard: Ident,
    /// Stands for the variable, in paths that the guard is given.
    pub root: String,
    /// Whether an array that the variable only borrows may be kept too.
    pub may_borrow: bool,
}

impl Site {
    pub fn new(candidate: Candidate, root: Root, fallback: syn::Expr) -> Site {
        let (kept, (real_in_probe, real_in_fallback)) =
            (vec![None; candidate.lowered.paths.len()], Default::default());
        Site {
            candidate,
            root,
            fallback,
            original: None,
            is_nested: false,
            is_demanded: false,
            condition: None,
            kept,
            held_as: None,
            real_in_probe,
            real_in_fallback,
        }
    }

    /// The user's own code, if a region may hold it: it is one plain kernel that allocates nothing.
    pub fn joinable(&self) -> Option<&syn::Expr> {
        self.plain(|region| matches!(region.steps[..], [Step::Launch(_)]))
    }

    /// The user's own code, if it collects one item for each position, with no loop in working that out.
    pub fn simple_map(&self) -> Option<&syn::Expr> {
        self.plain(|region| match &region.steps[..] {
            [Step::Allocate { .. }, Step::Launch(launch)] if self.root == Root::Chain(Yield::Items) => {
                !Effects::of(&launch.kernel.levels()[0].body).has_loops
            }
            _ => false,
        })
    }

    /// The user's own code, if it has no clause, needs no transformation, and has a plan that `suits`.
    fn plain(&self, suits: impl Fn(&Region) -> bool) -> Option<&syn::Expr> {
        let region = self.candidate.region().filter(|region| suits(region))?;
        let is_plain = !self.is_nested && !region.traits.is_transformed && region.traits.speculated == 0;
        let has_clause = |code: &syn::Expr| mentioned_names(code).iter().any(|word| word == "offload");
        self.original
            .as_ref()
            .filter(|code| is_plain && self.candidate.lowered.exit.is_none() && !has_clause(code))
    }

    pub fn passed(number: usize) -> Ident {
        hidden(&format!("__passed{number}"))
    }
}

pub fn placeholder(number: usize) -> syn::Expr {
    let name = hidden(PLACEHOLDER);
    syn::parse_quote!(#name!(#number))
}

pub fn site_number(expr: &syn::Expr) -> Option<usize> {
    let syn::Expr::Macro(call) = expr else { return None };
    call.mac
        .path
        .is_ident(PLACEHOLDER)
        .then(|| call.mac.parse_body::<syn::LitInt>().ok()?.base10_parse().ok())?
}

/// The site that an expression is, apart from what has been moved out of its head.
pub fn launched_by(expr: &syn::Expr) -> Option<usize> {
    match bare(expr) {
        syn::Expr::Match(syn::ExprMatch { arms, .. }) if matches!(&arms[..], [only] if spelling(&only.pat).starts_with("mut __")) => {
            launched_by(&arms[0].body)
        }
        other => site_number(other),
    }
}
