//! The attribute's pipeline, for each kind of item that it can stand on.

use crate::front::clauses::{Strip, is_offload};
use crate::glue;
use crate::host::{self, Decision};
use crate::neighbours::Neighbours;
use crate::report::{Extent, Report, nearest};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::parse::Parser;
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Item, Token, parse_quote};

/// All that the compiler made of one item.
#[derive(Default)]
pub struct Expansion {
    /// The item's replacement. Even if it is refused, this is an item that the rest of the crate can use.
    pub tokens: TokenStream,
    /// Each kernel's outline in OpenCL C.
    pub opencl: Vec<String>,
    pub decisions: Vec<Decision>,
    pub report: Report,
}

/// Expands `#[offload(arguments)] item` for rustc, in a crate that may have `renamed` its dependency on hetdsl.
pub fn expand(arguments: TokenStream, item: TokenStream, renamed: Option<String>) -> TokenStream {
    crate::syntax::rename_runtime(renamed);
    let neighbours =
        Span::call_site().local_file().map(|file| Neighbours::of_file(&file)).unwrap_or_default();
    let Expansion { tokens, report, .. } = compile(arguments, item, &neighbours);
    quote!(#report #tokens)
}

/// Expands every `#[offload]` item of a file, in order.
pub fn compile_file(source: &str, neighbours: &Neighbours) -> syn::Result<Vec<Expansion>> {
    let mut finder = Finder { neighbours, expansions: Vec::new() };
    finder.visit_file_mut(&mut syn::parse_file(source)?);
    Ok(finder.expansions)
}

pub fn compile(arguments: TokenStream, item: TokenStream, neighbours: &Neighbours) -> Expansion {
    let mut expansion = Expansion::default();
    let report = &mut expansion.report;
    let Arguments { routine, fast_math } = Arguments::parse(arguments, report);
    let options = glue::Options { fast_math, neighbours };
    expansion.tokens = match syn::parse2(item.clone()) {
        Ok(Item::Fn(function)) if routine => glue::free_routine(function, &options, report),
        Ok(Item::Fn(function)) => return offload_function(function, &options, expansion),
        Ok(Item::Impl(block)) => glue::routines_of_impl(block, &options, report),
        Ok(Item::Struct(record)) => {
            item.into_iter().chain(glue::record(&record, neighbours, report)).collect()
        }
        Ok(Item::Enum(choice)) => {
            item.into_iter().chain(glue::enumeration(&choice, neighbours, report)).collect()
        }
        // rustc reports its own syntax errors better.
        Err(_) if !item.to_string().starts_with("for") => item,
        _ => {
            let way_out = "on a loop it is a clause, which needs `#[offload]` on the enclosing function too";
            let reason = "`#[offload]` goes on a function with a body, a struct, an enum or an `impl` block";
            report.refuse(Span::call_site(), reason, way_out);
            item
        }
    };
    expansion
}

fn offload_function(
    mut function: syn::ItemFn,
    options: &glue::Options,
    mut expansion: Expansion,
) -> Expansion {
    if let Some(qualifier) = function.sig.constness {
        let reason = "a `const fn` cannot launch kernels";
        expansion.report.refuse(
            qualifier.span,
            reason,
            "write `#[offload(routine)]` to call it from kernels",
        );
    } else {
        let outcome = host::offload(&mut function, options.fast_math, options.neighbours);
        expansion.opencl = outcome.kernels.into_iter().map(|placed| placed.opencl).collect();
        expansion.decisions = outcome.decisions;
        expansion.report.append(outcome.report);
    }
    function.block.strip_clauses();
    function.attrs.push(parse_quote!(#[allow(clippy::needless_range_loop)]));
    Expansion { tokens: function.into_token_stream(), ..expansion }
}

#[derive(Default)]
struct Arguments {
    routine: bool,
    fast_math: bool,
}

impl Arguments {
    fn parse(tokens: TokenStream, report: &mut Report) -> Arguments {
        let mut arguments = Arguments::default();
        let way_out = "an item takes `routine` and `fast_math`; clauses go on loops";
        let Ok(words) = Punctuated::<Ident, Token![,]>::parse_terminated.parse2(tokens.clone()) else {
            report.refuse(Extent::of(&tokens), "unknown arguments", way_out);
            return arguments;
        };
        for word in words {
            match word.to_string().as_str() {
                "routine" => arguments.routine = true,
                "fast_math" => arguments.fast_math = true,
                other => {
                    let guess = nearest(other, ["routine", "fast_math"]).unwrap_or_default();
                    report.refuse(
                        word.span(),
                        format!("unknown argument `{other}`; did you mean `{guess}`?"),
                        way_out,
                    );
                }
            }
        }
        arguments
    }
}

struct Finder<'a> {
    neighbours: &'a Neighbours,
    expansions: Vec<Expansion>,
}

impl Finder<'_> {
    fn expand<T: ToTokens>(&mut self, item: &mut T, attrs: fn(&mut T) -> Option<&mut Vec<Attribute>>) {
        let marked = |attrs: &mut Vec<Attribute>| Some(attrs.remove(attrs.iter().position(is_offload)?));
        if let Some(attr) = attrs(item).and_then(marked) {
            let arguments = attr.meta.require_list().map(|list| list.tokens.clone()).unwrap_or_default();
            self.expansions.push(compile(arguments, item.to_token_stream(), self.neighbours));
        }
    }
}

impl VisitMut for Finder<'_> {
    fn visit_item_mut(&mut self, item: &mut Item) {
        self.expand(item, |item| match item {
            Item::Fn(syn::ItemFn { attrs, .. })
            | Item::Impl(syn::ItemImpl { attrs, .. })
            | Item::Struct(syn::ItemStruct { attrs, .. })
            | Item::Enum(syn::ItemEnum { attrs, .. }) => Some(attrs),
            _ => None,
        });
        visit_mut::visit_item_mut(self, item);
    }

    fn visit_impl_item_fn_mut(&mut self, method: &mut syn::ImplItemFn) {
        self.expand(method, |method| Some(&mut method.attrs));
        visit_mut::visit_impl_item_fn_mut(self, method);
    }

    fn visit_trait_item_fn_mut(&mut self, method: &mut syn::TraitItemFn) {
        self.expand(method, |method| Some(&mut method.attrs));
        visit_mut::visit_trait_item_fn_mut(self, method);
    }
}
