//! The tokens and spans behind a body's IR, for the passes that write Rust or report errors.

use crate::ir::{At, CaptureId, Hole, Snippet};
use crate::report::Extent;
use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use std::cell::RefCell;

#[derive(Clone, Default)]
pub struct Syntax {
    pub spans: Vec<Extent>,
    pub snippets: Vec<TokenStream>,
    pub captures: Vec<CaptureSyntax>,
}

#[derive(Clone)]
pub struct CaptureSyntax {
    /// A host place expression that holds the capture: `n`, `self.grid.h`, `*a`.
    pub place: TokenStream,
    pub usage: Usage,
}

/// What a capture's uses reveal about its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Usage {
    /// It is an array: the place implements the runtime's `Capture` with an array's shape. Every use is as
    /// the base of an index or a slice, as an iterator's source, as a receiver, under `&`, or (for what the
    /// user sees as a `&[T]`) as a value, so any use may be given a `&[T]` or a view of an ndarray instead.
    Array,
    /// Nothing is known, and it must keep its type. It may be a reference to an array, or sit under `&` and
    /// be a `Vec` or a `Buffer`.
    Unknown,
    /// It is an operand somewhere, so it is `Copy`. Its type may still be an unresolved `{float}`.
    Operand,
}

impl Syntax {
    pub fn span(&self, at: At) -> Span {
        self.extent(at).0
    }

    pub fn extent(&self, at: At) -> Extent {
        self.spans[at.index()]
    }

    pub fn snippet(&self, snippet: Snippet) -> &TokenStream {
        &self.snippets[snippet.index()]
    }

    pub fn capture(&self, capture: CaptureId) -> &CaptureSyntax {
        &self.captures[capture.index()]
    }
}

/// A name that the user's code cannot see or shadow.
pub fn hidden(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

/// The variable that holds the `Slot<T>` of a `ty` hole. It is in scope wherever a kernel's code is placed,
/// and `slot.pin(value)` returns the value, forcing it to be a `T`.
pub fn slot(hole: Hole) -> Ident {
    hidden(&format!("__slot{}", hole.0))
}

thread_local! {
    /// What the crate being compiled calls `hetdsl`, if it has renamed the dependency.
    static RENAMED: RefCell<Option<String>> = const { RefCell::new(None) };
}

pub fn rename_runtime(name: Option<String>) {
    RENAMED.set(name);
}

/// The path of the runtime's hidden module.
pub fn runtime() -> TokenStream {
    let name = RENAMED.with_borrow(|name| Ident::new(name.as_deref().unwrap_or("hetdsl"), Span::call_site()));
    quote!(::#name::__private)
}
