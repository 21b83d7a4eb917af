//! The versions of a free routine that kernels with lanes call in its place.
//!
//! The host must get the routine as it was written, so these stand beside it, on the struct of its name. The
//! *scalar* version calls the float functions that vectorise. If the routine has a loop that lanes leave at
//! different times, the *lane* version runs it for a whole group. A caller cannot see which a routine needs,
//! so every routine has both entry points, and they lead back to the original where they would not help.

use super::print::{PACK, Printer, SCALAR, is_vector_math, lanes_are_built};
use super::tree::{self, block, node};
use super::{lanes, normalise};
use crate::ir::{Expr, ExprKind as K, For, Iter, Kernel, Pat, Routine, Stmt, Var};
use crate::syntax::{Syntax, hidden, runtime};
use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};

/// A routine that the front end has accepted.
pub struct Lowered {
    pub routine: Routine,
    pub syntax: Syntax,
    /// Statements that declare the slots of its body and give them their types.
    pub slots: TokenStream,
}

/// Items for the scope in which `instance`, a type for each instantiation of the routine, is declared.
pub fn versions(
    signature: &syn::Signature,
    instance: &TokenStream,
    lowered: Option<&Lowered>,
) -> TokenStream {
    let (rt, gate, syn::Signature { ident, output, .. }) = (runtime(), lanes_are_built(), signature);
    let (generics, _, bounds) = signature.generics.split_for_impl();
    let typed =
        |input: &syn::FnArg| if let syn::FnArg::Typed(typed) = input { Some(typed.ty.clone()) } else { None };
    let types: Vec<_> = signature.inputs.iter().filter_map(typed).collect();
    let args: Vec<_> = (0..types.len()).map(|position| hidden(&format!("__argument{position}"))).collect();
    let parameters = signature.generics.params.iter().filter_map(|parameter| match parameter {
        syn::GenericParam::Type(syn::TypeParam { ident, .. })
        | syn::GenericParam::Const(syn::ConstParam { ident, .. }) => Some(ident),
        syn::GenericParam::Lifetime(_) => None,
    });
    let original = quote!(#ident::<#(#parameters),*>(#(#args),*));
    let scalar = match lowered.and_then(|lowered| scalar_body(lowered, &args)) {
        Some(body) => quote!(#[cfg(#gate)] return #body; #[cfg(not(#gate))] return #original;),
        None => original,
    };

    let result = if let syn::ReturnType::Type(_, ty) = output { ty.to_token_stream() } else { quote!(()) };
    let (packed, mask, groups) = (hidden("__packed"), hidden("__mask"), hidden("__groups"));
    let in_lanes = lowered.filter(|_| holds_only_data(signature, &types, &result));
    let (kind, fields, values, lane_version) =
        match in_lanes.and_then(|lowered| lane_body(lowered, [&packed, &mask, &groups])) {
            Some(body) => {
                let fields = quote!((#(#types,)*));
                let version = quote! {
                    #[cfg(not(#gate))]
                    impl #generics #rt::cpu::InLanes<#fields, #result> for #instance #bounds {}
                    #[cfg(#gate)]
                    impl #generics #rt::cpu::InLanes<#fields, #result> for #instance #bounds {
                        const EXISTS: bool = true;

                        #[inline(always)]
                        unsafe fn run(
                            #packed: &#rt::cpu::Varying<#fields>,
                            #mask: #rt::cpu::Bits,
                            #groups: &mut #rt::cpu::Groups,
                        ) -> #rt::cpu::Varying<#result> #body
                    }
                };
                (instance.clone(), fields, quote!((#(#args,)*)), version)
            }
            None => (quote!(#rt::cpu::LaneByLane), quote!(()), quote!(()), quote!()),
        };
    let [scalar_name, pack] = [SCALAR, PACK].map(|name| format_ident!("{name}"));
    quote! {
        impl #ident {
            #[doc(hidden)]
            #[cfg_attr(not(debug_assertions), inline(always))]
            pub fn #scalar_name #generics(#(#args: #types),*) #output #bounds {
                #scalar
            }

            #[doc(hidden)]
            #[inline(always)]
            pub fn #pack #generics(#(#args: #types),*) -> (::core::marker::PhantomData<#kind>, #fields) #bounds {
                (::core::marker::PhantomData, #values)
            }
        }
        #lane_version
    }
}

/// Whether the signature shows that the arguments and the result are `Copy` and borrow nothing.
fn holds_only_data(signature: &syn::Signature, types: &[Box<syn::Type>], result: &TokenStream) -> bool {
    let is_copy = |bound: &syn::TypeParamBound| match bound {
        syn::TypeParamBound::Trait(bound) => {
            bound.path.segments.last().is_some_and(|last| last.ident == "Real" || last.ident == "Copy")
        }
        _ => false,
    };
    let spelling = quote!(#(#types)* #result).to_string();
    !spelling.contains(['&', '\'', '!'])
        && !spelling.contains("View")
        && signature.generics.type_params().all(|parameter| parameter.bounds.iter().any(is_copy))
}

/// The passes work on kernels, so a routine's body poses as the body of one.
fn as_kernel(routine: &Routine, stmts: Vec<Stmt>) -> Kernel {
    let (at, label) = (routine.body.at, routine.label);
    let iter = Iter::Range { start: tree::unit(at), end: tree::unit(at), inclusive: false };
    let nest = For { label, pat: Pat::Wild, iter, body: block(stmts, None), clauses: Default::default(), at };
    let Routine { name, names, fast_math, .. } = routine.clone();
    Kernel { name, names, captures: Vec::new(), nest, depth: 1, fast_math, explanation: String::new() }
}

fn scalar_body(
    Lowered { routine, syntax, slots }: &Lowered,
    args: &[proc_macro2::Ident],
) -> Option<TokenStream> {
    let differs = |expr: &Expr| match &expr.kind {
        K::Method { name, .. } => is_vector_math(name),
        kind => matches!(kind, K::Call { .. }),
    };
    if !routine.fast_math && !routine.body.any(differs) {
        return None;
    }
    let kernel = as_kernel(routine, Vec::new());
    let printer = Printer::vectorised(&kernel, syntax, &[]);
    let (imports, body) = (printer.imports(), printer.expr(&routine.body));
    let params = routine.params.iter().map(|pat| printer.pattern(pat));
    Some(quote!({ #imports #slots #(let #params = #args;)* #body }))
}

/// Whether the optimiser would fail to vectorise this by itself, where the lane compiler would not.
fn diverges(expr: &Expr) -> bool {
    match &expr.kind {
        K::While { .. } | K::Loop { .. } => true,
        K::Method { name, .. } => lanes::is_wave(name),
        K::For(nest) => {
            let mut varies = expr.any(|part| matches!(part.kind, K::Break { .. } | K::Return { .. }));
            if let Iter::Range { start, end, .. } = &nest.iter {
                varies |= [start, end].iter().any(|bound| !tree::mentions(bound).is_empty());
            }
            varies
        }
        _ => false,
    }
}

fn lane_body(
    Lowered { routine, syntax, slots }: &Lowered,
    [packed, mask, groups]: [&proc_macro2::Ident; 3],
) -> Option<TokenStream> {
    if !routine.body.any(diverges) || routine.body.any(|expr| matches!(expr.kind, K::Try { .. })) {
        return None;
    }
    let (at, mut names) = (routine.body.at, routine.names.clone());
    let [arguments, result] = [0, 1].map(|offset| Var(names.vars.len() as u32 + offset));
    names.vars.extend(["arguments".into(), "result".into()]);
    let field =
        |position: usize| node(K::Field(Box::new(node(K::Var(arguments), at)), position.to_string()), at);
    let lets = routine.params.iter().enumerate().map(|(position, pat)| Stmt::Let {
        pat: pat.clone(),
        value: field(position),
        otherwise: None,
    });
    let body =
        Stmt::Expr(tree::assign(result, tree::returning_by_break(routine.body.clone(), routine.label)));
    let (kernel, syntax, fresh) =
        normalise(&Kernel { names, ..as_kernel(routine, lets.chain([body]).collect()) }, syntax);
    let printer = Printer::vectorised(&kernel, &syntax, &[]);
    let (imports, code) = (
        printer.imports(),
        lanes::compile_routine(&printer, &fresh, arguments, result, [packed, mask, groups])?,
    );
    Some(quote!({ #imports #slots #[allow(dangerous_implicit_autorefs)] unsafe #code }))
}
