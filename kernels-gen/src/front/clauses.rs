//! Parses `#[offload(..)]` on a loop.

use super::report::{Extent, Report, nearest};
use super::tokens::name;
use crate::ir::Reducer;
use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::visit_mut::VisitMut;
use syn::{Attribute, Expr, Token};

const NAMES: [&str; 12] = [
    "parallel",
    "seq",
    "collapse",
    "tile",
    "gang",
    "vector",
    "vector_length",
    "reduction",
    "cache",
    "constant",
    "if",
    "unsafe",
];

#[derive(Clone, Default)]
pub struct Clauses {
    pub parallel: Option<Span>,
    pub seq: Option<Span>,
    pub gang: Option<Span>,
    pub vector: Option<Span>,
    /// The span of the user's `unsafe`.
    pub independent: Option<Span>,
    pub collapse: Option<Expr>,
    pub vector_length: Option<Expr>,
    pub condition: Option<Expr>,
    pub tile: Vec<Expr>,
    pub cache: Vec<Expr>,
    pub constant: Vec<Expr>,
    pub reductions: Vec<(Reducer, Expr)>,
}

pub fn is_offload(attr: &Attribute) -> bool {
    attr.path().segments.last().is_some_and(|segment| segment.ident == "offload")
}

/// Something in which loops may carry clauses.
pub trait Strip {
    /// Removes the clauses, which rustc would not accept.
    fn strip_clauses(&mut self);
}

struct Stripper;

impl VisitMut for Stripper {
    fn visit_attributes_mut(&mut self, attrs: &mut Vec<Attribute>) {
        attrs.retain(|attr| !is_offload(attr));
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}

impl Strip for syn::Block {
    fn strip_clauses(&mut self) {
        Stripper.visit_block_mut(self);
    }
}

impl Strip for Expr {
    fn strip_clauses(&mut self) {
        Stripper.visit_expr_mut(self);
    }
}

impl Clauses {
    /// Reads a loop's clauses. A faulty one is reported and left out.
    pub fn parse(attrs: &[Attribute], report: &mut Report) -> Clauses {
        let mut clauses = Clauses::default();
        for attr in attrs.iter().filter(|attr| is_offload(attr)) {
            let syn::Meta::List(list) = &attr.meta else {
                clauses.parallel = Some(Extent::of(attr.path()).1);
                continue;
            };
            match Punctuated::<Clause, Token![,]>::parse_terminated.parse2(list.tokens.clone()) {
                Ok(list) => list.into_iter().for_each(|clause| clauses.add(clause, report)),
                Err(error) => report.syntax(&error),
            }
        }
        if let (Some(seq), true) = (clauses.seq, clauses.demands_kernel() || clauses.vector.is_some()) {
            report.refuse(seq, "`seq` contradicts this loop's other clauses", "keep one or the other");
        }
        clauses
    }

    /// Checks the clauses of a `while` or a `loop`.
    pub fn only_seq(attrs: &[Attribute], report: &mut Report) {
        let clauses = Clauses::parse(attrs, report);
        if let Some(attr) = attrs.iter().find(|attr| is_offload(attr) && clauses.seq.is_none()) {
            report.refuse(Extent::of(attr), "only a `for` loop can run in parallel", "write it as a `for`");
        }
    }

    /// Whether the loop must run in parallel, if no loop round it does.
    pub fn demands_kernel(&self) -> bool {
        self.pins_kernel() || self.collapse.is_some() || !self.tile.is_empty() || self.independent.is_some()
    }

    /// Whether the kernel must start at this very loop.
    pub fn pins_kernel(&self) -> bool {
        self.parallel.is_some()
            || self.gang.is_some()
            || self.condition.is_some()
            || !self.constant.is_empty()
    }

    fn add(&mut self, Clause { word, args }: Clause, report: &mut Report) {
        let span = word.span();
        let list = |args| Punctuated::<Expr, Token![,]>::parse_terminated.parse2(args).map(Vec::from_iter);
        let flag = match (name(&word).as_str(), &args) {
            ("parallel", None) => Some(&mut self.parallel),
            ("seq", None) => Some(&mut self.seq),
            ("gang", None) => Some(&mut self.gang),
            ("vector", None) => Some(&mut self.vector),
            ("unsafe", Some(args)) if args.to_string() == "independent" => Some(&mut self.independent),
            _ => None,
        };
        if let Some(flag) = flag {
            *flag = Some(span);
            return;
        }
        let done = match (name(&word).as_str(), args) {
            ("collapse", Some(args)) => syn::parse2(args).map(|count| self.collapse = Some(count)),
            ("vector_length", Some(args)) => syn::parse2(args).map(|size| self.vector_length = Some(size)),
            ("if", Some(args)) => syn::parse2(args).map(|condition| self.condition = Some(condition)),
            ("tile", Some(args)) if !args.is_empty() => list(args).map(|sizes| self.tile = sizes),
            ("cache", Some(args)) if !args.is_empty() => list(args).map(|arrays| self.cache.extend(arrays)),
            ("constant", Some(args)) if !args.is_empty() => {
                list(args).map(|values| self.constant.extend(values))
            }
            ("reduction", Some(args)) => reduction.parse2(args).map(|found| self.reductions.extend(found)),
            (other, _) => return misspelt(other, span, report),
        };
        if let Err(error) = done {
            report.refuse(
                span,
                format!("malformed clause: {error}"),
                format!("write `{}`", usage(&name(&word))),
            );
        }
    }
}

fn misspelt(word: &str, span: Span, report: &mut Report) {
    match word {
        "independent" => report.refuse(
            span,
            "`independent` is a promise that the compiler cannot check",
            "write `unsafe(independent)`",
        ),
        _ if NAMES.contains(&word) => {
            report.refuse(span, format!("malformed clause `{word}`"), format!("write `{}`", usage(word)));
        }
        _ => {
            let guess =
                nearest(word, NAMES.into_iter().chain(["independent"])).map(usage).unwrap_or_default();
            report.refuse(span, format!("unknown clause `{word}`; did you mean `{guess}`?"), "");
        }
    }
}

fn usage(word: &str) -> &str {
    match word {
        "collapse" => "collapse(n)",
        "tile" => "tile(a, b, ..)",
        "vector_length" => "vector_length(n)",
        "reduction" => "reduction(op: x)",
        "cache" => "cache(array)",
        "constant" => "constant(x, ..)",
        "if" => "if(condition)",
        "unsafe" | "independent" => "unsafe(independent)",
        _ => word,
    }
}

fn reduction(input: ParseStream) -> syn::Result<Vec<(Reducer, Expr)>> {
    let mut op = String::new();
    while !input.peek(Token![:]) {
        op += &input.parse::<TokenTree>()?.to_string();
    }
    input.parse::<Token![:]>()?;
    let reducer = match op.as_str() {
        "+" | "-" => Reducer::Add,
        "*" => Reducer::Mul,
        "&" | "&&" => Reducer::And,
        "|" | "||" => Reducer::Or,
        "^" => Reducer::Xor,
        "min" => Reducer::Min,
        "max" => Reducer::Max,
        _ => return Err(input.error("the operator is one of `+ - * & | ^ && || min max`")),
    };
    let variables = Punctuated::<Expr, Token![,]>::parse_separated_nonempty(input)?;
    Ok(variables.into_iter().map(|variable| (reducer, variable)).collect())
}

struct Clause {
    word: Ident,
    args: Option<TokenStream>,
}

impl syn::parse::Parse for Clause {
    fn parse(input: ParseStream) -> syn::Result<Clause> {
        let word = Ident::parse_any(input)?;
        let args = input.peek(syn::token::Paren).then(|| input.parse::<proc_macro2::Group>()).transpose()?;
        Ok(Clause { word, args: args.map(|group| group.stream()) })
    }
}
