//! The attribute's pipeline, for each kind of item that it can stand on.

use crate::front::clauses::{Strip, is_offload};
use crate::front::hints::Hints;
use crate::front::host::{self, Decision, Root};
use crate::front::report::{Extent, Report, nearest};
use crate::front::tokens::{self, runtime};
use crate::front::{cfg, groups, shown};
use crate::glue;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote};
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Item, Token, parse_quote};

/// All that the compiler made of one item.
#[derive(Default)]
pub struct Expansion {
    /// The item's replacement. Even if it is refused, this is an item that the rest of the crate can use.
    pub tokens: TokenStream,
    /// Each kernel's OpenCL C, if that was asked for.
    pub opencl: Vec<String>,
    pub decisions: Vec<Decision>,
    pub report: Report,
}

/// Expands `#[offload(arguments)] item` for rustc, in a crate that may have `renamed` its dependency on hetdsl.
pub fn expand(arguments: TokenStream, item: TokenStream, renamed: Option<String>) -> TokenStream {
    tokens::rename_runtime(renamed);
    let item = groups::made_visible(item);
    if let Some((condition, [with, without])) = syn::parse2(item.clone()).ok().as_ref().and_then(cfg::split) {
        let runtime = runtime();
        let again = quote!(#[#runtime::offload(#arguments)]);
        return quote!(#[cfg(#condition)] #again #with #[cfg(not(#condition))] #again #without);
    }
    let hints = Span::call_site().local_file().map(|file| Hints::of_file(&file)).unwrap_or_default();
    // Scheduling and printing take most of the macro's time, so they are left out unless someone will read the text.
    let is_read = std::env::args_os().any(|argument| argument.to_string_lossy().contains("unpretty"));
    let Expansion { tokens, report, .. } = compile(arguments, item, &hints, is_read);
    quote!(#report #tokens)
}

/// Expands every `#[offload]` item of a file, in order. If they are to be `shown`, kernels come with their OpenCL C.
pub fn compile_file(source: &str, hints: &Hints, shown: bool) -> syn::Result<Vec<Expansion>> {
    let mut finder = Finder { hints, shown, expansions: Vec::new() };
    finder.visit_file_mut(&mut syn::parse_file(source)?);
    Ok(finder.expansions)
}

/// The kernels of some expansions as one translation unit.
pub fn translation_unit(expansions: &[Expansion]) -> String {
    shown::translation_unit(expansions.iter().flat_map(|expansion| &expansion.opencl).map(String::as_str))
}

fn compile(arguments: TokenStream, item: TokenStream, hints: &Hints, shown: bool) -> Expansion {
    let mut expansion = Expansion::default();
    let report = &mut expansion.report;
    let Arguments { routine, fast_math, foreign, is_unsafe, mirrored, aliases } =
        Arguments::parse(arguments, report);
    let options = glue::Options { fast_math, is_foreign: foreign, hints };
    expansion.tokens = match (syn::parse2(item.clone()), mirrored) {
        (Ok(Item::Fn(function)), Some(foreign)) => {
            glue::foreign_routine(&function, &foreign, &options, report)
        }
        (Ok(Item::Fn(function)), _) if routine => glue::free_routine(function, &options, report),
        (Ok(Item::Fn(function)), _) => return offload_function(function, &options, shown, expansion),
        (Ok(Item::Impl(block)), _) => glue::routines_of_impl(block, &options),
        (Ok(Item::Struct(record)), Some(foreign)) => {
            if !is_unsafe {
                report.refuse(
                    Span::call_site(),
                    "kernels trust a description of a layout",
                    "write `unsafe(foreign = ..)`",
                );
            }
            item.into_iter().chain(glue::foreign_record(&record, &foreign, &aliases)).collect()
        }
        (Ok(Item::Struct(record)), None) => {
            item.into_iter().chain(glue::record(&record, hints, report)).collect()
        }
        (Ok(Item::Enum(choice)), _) => {
            item.into_iter().chain(glue::enumeration(&choice, hints, report)).collect()
        }
        // rustc reports its own syntax errors better.
        (Err(_), _) if !item.to_string().starts_with("for") => item,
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
    shown: bool,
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
        let is_idle = !calls_anything(&function.block);
        let host::Outcome { sites, decisions, report } =
            host::offload(&mut function, options.fast_math, options.hints);
        let text =
            |site: &host::Site| (shown && site.root != Root::Closure).then(|| shown::opencl(&site.candidate));
        let texts: Vec<_> = sites.iter().map(text).collect();
        if report.is_empty() {
            glue::write_sites(&mut function.block, &sites, &texts);
            let is_deliberate = decisions.iter().any(|decision| decision.text.contains("`seq`"));
            function.block.stmts.splice(
                0..0,
                (is_idle && sites.is_empty() && !is_deliberate)
                    .then(|| idle_warning(&function.sig.ident, &decisions)),
            );
        }
        let mut texts: Vec<_> =
            sites.iter().map(|site| site.candidate.lowered.body.positions[0]).zip(texts).collect();
        texts.sort();
        expansion = Expansion {
            opencl: texts.into_iter().filter_map(|(_, text)| text).collect(),
            decisions,
            ..expansion
        };
        expansion.report.append(report);
    }
    function.block.strip_clauses();
    function.attrs.push(parse_quote!(#[allow(clippy::needless_range_loop, clippy::manual_memcpy)]));
    Expansion { tokens: function.into_token_stream(), ..expansion }
}

/// Whether a body calls anything that might launch a kernel.
fn calls_anything(body: &syn::Block) -> bool {
    struct Calls(bool);
    impl syn::visit::Visit<'_> for Calls {
        fn visit_expr(&mut self, expr: &syn::Expr) {
            self.0 |= match expr {
                syn::Expr::MethodCall(call) => {
                    !crate::builtins::is_method(&call.method.to_string())
                        || call.method == "fill"
                        || call.method == "copy_from_slice"
                }
                _ => matches!(expr, syn::Expr::Call(_)),
            };
            syn::visit::visit_expr(self, expr);
        }
    }
    let mut calls = Calls(false);
    syn::visit::Visit::visit_block(&mut calls, body);
    calls.0
}

/// Stable Rust gives a macro no warnings of its own, so this uses something that is deprecated.
fn idle_warning(function: &Ident, decisions: &[Decision]) -> syn::Stmt {
    let why = decisions.first().map_or("it has no loop".into(), |first| {
        format!("the loop on line {} stays {}", first.line, first.text)
    });
    let note = format!(
        "`{function}` has `#[offload]` but no kernel: {why}; if kernels are to call it, write `#[offload(routine)]`"
    );
    let used = quote::quote_spanned!(function.span()=> let _ = nothing_is_offloaded;);
    parse_quote!({ #[deprecated(note = #note)] #[allow(non_upper_case_globals)] const nothing_is_offloaded: () = (); #used })
}

#[derive(Default)]
struct Arguments {
    routine: bool,
    fast_math: bool,
    foreign: bool,
    is_unsafe: bool,
    /// What `unsafe(foreign = Type)` or `foreign = function` names.
    mirrored: Option<syn::Type>,
    aliases: Vec<glue::Alias>,
}

impl Arguments {
    fn parse_foreign(input: ParseStream) -> syn::Result<Arguments> {
        let named = |input: ParseStream| {
            let (word, _): (Ident, Token![=]) = (input.parse()?, input.parse()?);
            if word == "foreign" { input.parse() } else { Err(input.error("")) }
        };
        let is_unsafe = input.parse::<Option<Token![unsafe]>>()?.is_some();
        let mirrored = Some(if is_unsafe {
            let inner;
            syn::parenthesized!(inner in input);
            named(&inner)?
        } else {
            named(input)?
        });
        let mut aliases = Vec::new();
        while input.parse::<Option<Token![,]>>()?.is_some() && !input.is_empty() {
            aliases.push((input.parse()?, input.parse::<Token![=]>().and_then(|_| input.parse())?));
        }
        Ok(Arguments { is_unsafe, mirrored, aliases, ..Arguments::default() })
    }

    fn parse(tokens: TokenStream, report: &mut Report) -> Arguments {
        let mut arguments = Arguments::default();
        if let Ok(described) = Arguments::parse_foreign.parse2(tokens.clone()) {
            return described;
        }
        let way_out = "an item takes `routine`, `fast_math` and `foreign`; clauses go on loops";
        let Ok(words) = Punctuated::<Ident, Token![,]>::parse_terminated.parse2(tokens.clone()) else {
            report.refuse(Extent::of(&tokens), "unknown arguments", way_out);
            return arguments;
        };
        for word in words {
            match word.to_string().as_str() {
                "routine" => arguments.routine = true,
                "fast_math" => arguments.fast_math = true,
                "foreign" => arguments.foreign = true,
                other => {
                    let guess = nearest(other, ["routine", "fast_math", "foreign"]).unwrap_or_default();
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
    hints: &'a Hints,
    shown: bool,
    expansions: Vec<Expansion>,
}

impl Finder<'_> {
    fn expand<T: ToTokens>(&mut self, item: &mut T, attrs: fn(&mut T) -> Option<&mut Vec<Attribute>>) {
        let marked = |attrs: &mut Vec<Attribute>| Some(attrs.remove(attrs.iter().position(is_offload)?));
        if let Some(attr) = attrs(item).and_then(marked) {
            let arguments = attr.meta.require_list().map(|list| list.tokens.clone()).unwrap_or_default();
            self.expansions.push(compile(arguments, item.to_token_stream(), self.hints, self.shown));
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
