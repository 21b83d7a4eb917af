//! Refusals. All of a function's are collected, and each says what, why and the way out.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};
use syn::Expr;

/// The first and the last token of a piece of source, since spans cannot be joined on stable Rust.
#[derive(Clone, Copy)]
pub struct Extent(pub Span, pub Span);

impl Extent {
    pub fn of(tokens: &impl ToTokens) -> Extent {
        let mut tokens = tokens.to_token_stream().into_iter();
        let first = tokens.next().as_ref().map_or_else(Span::call_site, TokenTree::span);
        Extent(first, tokens.last().as_ref().map_or(first, TokenTree::span))
    }

    /// Like [`Extent::of`], without printing large expressions; a block is known by its keyword.
    pub fn of_expr(expr: &Expr) -> Extent {
        let first = |expr| Extent::of_expr(expr).0;
        match expr {
            Expr::Assign(e) => Extent(first(&e.left), Extent::of_expr(&e.right).1),
            Expr::Binary(e) => Extent(first(&e.left), Extent::of_expr(&e.right).1),
            Expr::Index(e) => Extent(first(&e.expr), e.bracket_token.span.join()),
            Expr::Call(e) => Extent(first(&e.func), e.paren_token.span.join()),
            Expr::MethodCall(e) => Extent(first(&e.receiver), e.paren_token.span.join()),
            Expr::Paren(e) => e.paren_token.span.join().into(),
            Expr::Block(e) => e.block.brace_token.span.open().into(),
            Expr::If(e) => e.if_token.span.into(),
            Expr::Match(e) => e.match_token.span.into(),
            Expr::ForLoop(e) => e.for_token.span.into(),
            Expr::While(e) => e.while_token.span.into(),
            Expr::Loop(e) => e.loop_token.span.into(),
            _ => Extent::of(expr),
        }
    }
}

impl From<Span> for Extent {
    fn from(span: Span) -> Extent {
        Extent(span, span)
    }
}

#[derive(Clone)]
pub struct Refusal {
    pub extent: Extent,
    pub reason: String,
    pub way_out: String,
}

#[derive(Clone, Default)]
pub struct Report {
    pub refusals: Vec<Refusal>,
}

/// The way out of any refusal inside a loop.
pub const MARK_SEQ: &str = "mark the loop `#[offload(seq)]` to run it in order on the host";

impl Report {
    /// `way_out` may be empty.
    pub fn refuse(&mut self, at: impl Into<Extent>, reason: impl Into<String>, way_out: impl Into<String>) {
        self.refusals.push(Refusal { extent: at.into(), reason: reason.into(), way_out: way_out.into() });
    }

    pub fn syntax(&mut self, error: &syn::Error) {
        self.refuse(error.span(), error.to_string(), "");
    }

    pub fn is_empty(&self) -> bool {
        self.refusals.is_empty()
    }

    pub fn append(&mut self, mut other: Report) {
        self.refusals.append(&mut other.refusals);
    }
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self.way_out.as_str() {
            "" => f.write_str(&self.reason),
            way_out => write!(f, "{}\nhelp: {way_out}", self.reason),
        }
    }
}

impl ToTokens for Report {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        for refusal in &self.refusals {
            let (Extent(first, last), message) = (&refusal.extent, refusal.to_string());
            tokens.extend(quote_spanned!(*first=> ::core::compile_error!));
            tokens.extend(quote_spanned!(*last=> { #message }));
        }
    }
}

/// The candidate that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    candidates.into_iter().min_by_key(|candidate| strsim::damerau_levenshtein(word, candidate))
}
