//! What stands beside an `impl` block so that kernels can find the core of each method and operator.

use super::probe::{quiet, register};
use super::routine::{Options, describe, input_types, lenient, with_named_generics};
use crate::builtins;
use crate::front::clauses::{Strip, is_offload};
use crate::front::hints::has_free_types;
use crate::front::lower::OPERATORS;
use crate::front::lower::chains::SUM;
use crate::front::tokens::{hidden, last_name, mentioned_names, name, named_type, runtime, spelling};
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{FnArg, GenericParam, ImplItem, Type, parse_quote};

/// A method that cannot be a routine is no error until a kernel calls it, so a type's constructors and its printing
/// may share the block.
pub fn routines_of_impl(mut block: syn::ItemImpl, options: &Options) -> TokenStream {
    let (original, mut impls) = (block.clone(), TokenStream::new());
    let mut associated = Associated(Vec::new());
    for item in &block.items {
        if let ImplItem::Type(item) = item {
            associated.0.push((item.ident.clone(), item.ty.clone()));
        }
    }
    let implemented = original.trait_.as_ref().and_then(|(_, path, _)| path.segments.last());
    if let Some(syn::PathSegment { arguments, .. }) = implemented.filter(|last| last.ident == "IndexMut") {
        associated
            .0
            .push((parse_quote!(Output), parse_quote!(<Self as ::core::ops::Index #arguments>::Output)));
    }
    if implemented.is_some_and(|last| last.ident == "DerefMut") {
        associated.0.push((parse_quote!(Target), parse_quote!(<Self as ::core::ops::Deref>::Target)));
    }
    let is_blanket = original
        .generics
        .type_params()
        .any(|param| named_type(&original.self_ty).is_some_and(|(own, _)| param.ident == own));
    for item in &mut block.items {
        let ImplItem::Fn(method) = item else { continue };
        if !method.attrs.iter().any(is_offload) {
            let mut routine = method.clone();
            associated.visit_impl_item_fn_mut(&mut routine);
            method.block.strip_clauses();
            method.attrs.push(lenient());
            let routine = implemented.and_then(|last| summation(last, &routine)).unwrap_or(routine);
            let provided =
                implemented.map(|last| provided(last, &routine.sig, &original)).unwrap_or_default();
            impls.extend(
                provided
                    .into_iter()
                    .chain([routine])
                    .filter(|_| !is_blanket)
                    .filter_map(|routine| routine_of(&original, &routine, options)),
            );
        }
    }
    let (block, quiet) = ((!options.is_foreign).then_some(block), quiet());
    quote!(#block #quiet const _: () = { pub struct __HetdslBlock; #impls };)
}

fn routine_of(block: &syn::ItemImpl, method: &syn::ImplItemFn, options: &Options) -> Option<TokenStream> {
    let (runtime, self_ty, describer, known) =
        (runtime(), &block.self_ty, hidden("__describer"), hidden("known"));
    let (signature, path) =
        (with_named_generics(&method.sig), block.trait_.as_ref().map(|(_, path, _)| path));
    let (function, implemented) = (name(&signature.ident), path.map(last_name));
    let (key, owner) = (builtins::key(&function), implemented.as_deref().map_or(0, builtins::key));
    let (generics, inputs, result) = keyed_by_types(block, &signature)?;
    let (impl_generics, _, where_clause) = generics.split_for_impl();
    let arguments =
        inputs.as_ref().map_or(quote!(__HetdslAny), |inputs| quote!(#runtime::Pair<#inputs, #result>));

    let is_value = named_type(self_ty)
        .and_then(|(name, _)| options.hints.type_item(&name))
        .is_some_and(|item| item.derives.iter().any(|it| it == "Copy"));
    let demanded = is_value
        && function != SUM
        && !has_free_types(&block.generics)
        && !has_free_types(&signature.generics);
    let (verdict, described, refusal) = match describe(&signature, &method.block, demanded, options) {
        Ok(described) => (quote!(#runtime::Found), described, quote!()),
        Err(report) => {
            let reason = format!("call `{function}`, in which {}", report.refusals[0].reason);
            let message = format!("a kernel cannot {reason}").replace('{', "{{").replace('}', "}}");
            let (refused, why) = (format_ident!("Refused_{function}"), format_ident!("Routine_{function}"));
            let refusal = quote! {
                pub struct #refused;
                #[diagnostic::on_unimplemented(message = #message, label = "called here")]
                pub trait #why {}
                impl<T: ?Sized + #why, Q> #runtime::Usable<T, Q> for #refused {}
            };
            (quote!(#refused), quote!(#runtime::Filling::Unusable(#reason.into())), refusal)
        }
    };
    let is_general =
        signature.generics.type_params().count() + signature.generics.const_params().count() == 0;
    let is_hidden = path.filter(|path| is_general && may_be_hidden(path, &function, options)).map(|path| {
        let ident = &signature.ident;
        quote!(fn is_hidden() -> bool { use #path as _; !#runtime::is_same(&<Self>::#ident, &<Self as #path>::#ident) })
    });
    let is_operator = OPERATORS
        .iter()
        .any(|known| Some(known.1) == implemented.as_deref().map(|it| it.trim_end_matches("Assign")));
    let is_registered = is_general
        && implemented.is_some_and(|it| !["From", "Index", "IndexMut", "Sum"].contains(&&*it))
        && (!is_operator || block.generics.params.is_empty());
    let registration = is_registered.then(|| {
        let mut inputs = inputs.map(|inputs| syn::parse2::<Type>(inputs).unwrap_or(parse_quote!(())));
        inputs.iter_mut().for_each(|inputs| Unself(self_ty).visit_type_mut(inputs));
        let (is_exact, inputs) = (inputs.is_some(), inputs.unwrap_or(parse_quote!(())));
        register(
            &block.generics,
            &quote!(#known.method::<#key, #owner, __HetdslBlock, #inputs, #self_ty>(#is_exact);),
        )
    });
    Some(quote! {
        #refusal
        impl #impl_generics #runtime::Method<#key, #runtime::Owner<#owner>, __HetdslBlock, #arguments> for #self_ty #where_clause {
            type Verdict = #verdict;
            fn describe(#describer: &mut #runtime::Describer) -> #runtime::Filling { #described }
            #is_hidden
        }
        #registration
    })
}

/// The generics of a method's impl, and the types of the arguments and of the result that it is found by, if it is.
/// Only those count that choose among routines, since the others may be coerced. Absent if nothing tells a parameter.
fn keyed_by_types(
    block: &syn::ItemImpl,
    signature: &syn::Signature,
) -> Option<(syn::Generics, Option<TokenStream>, TokenStream)> {
    let (runtime, mut generics) = (runtime(), block.generics.clone());
    generics.params.extend(signature.generics.params.iter().cloned());
    generics
        .make_where_clause()
        .predicates
        .extend(signature.generics.where_clause.iter().flat_map(|clause| clause.predicates.clone()));
    let names = |generics: &syn::Generics| -> Vec<_> {
        generics
            .type_params()
            .map(|param| name(&param.ident))
            .chain(generics.const_params().map(|param| name(&param.ident)))
            .collect()
    };
    let path = block.trait_.as_ref().and_then(|(_, path, _)| path.segments.last());
    let is_operator = |name: String| {
        name.starts_with("Partial")
            || OPERATORS.iter().any(|known| known.1 == name.trim_end_matches("Assign"))
    };
    let is_overloaded = path.is_some_and(|last| {
        !last.arguments.is_none()
            || signature.ident == SUM
            || is_operator(name(&last.ident)) && signature.ident != "partial_cmp"
    });
    let (own, mut told, mut free) = (names(&signature.generics), mentioned_names(&block.self_ty), Vec::new());
    let mut position = |ty: &Type, is_exact: bool| {
        if is_exact || mentioned_names(ty).iter().any(|word| own.contains(word)) {
            told.extend(mentioned_names(ty));
            return quote!(#ty);
        }
        free.push(format_ident!("__HetdslAny{}", free.len()));
        let last = &free[free.len() - 1];
        quote!(#last)
    };
    let inputs = input_types(signature).fold(quote!(()), |before, ty| {
        let ty = position(ty, is_overloaded);
        quote!(#runtime::Pair<#before, #ty>)
    });
    let unit = parse_quote!(());
    let result =
        position(if let syn::ReturnType::Type(_, ty) = &signature.output { ty } else { &unit }, false);
    names(&generics).iter().all(|param| told.contains(param)).then_some(())?;
    let is_keyed = is_overloaded || !own.is_empty();
    generics.params.extend(
        if is_keyed { free } else { vec![format_ident!("__HetdslAny")] }
            .iter()
            .map(|any| -> GenericParam { parse_quote!(#any) }),
    );
    let mut params = Vec::from_iter(std::mem::take(&mut generics.params));
    params.sort_by_key(|param| !matches!(param, GenericParam::Lifetime(_)));
    generics.params.extend(params);
    Some((generics, is_keyed.then_some(inputs), result))
}

/// Whether rustc can be asked if an inherent method of the same name comes before a trait's. It cannot where the bare
/// name might be ambiguous.
fn may_be_hidden(path: &syn::Path, function: &str, options: &Options) -> bool {
    let others = options
        .hints
        .functions(function, false)
        .filter_map(|known| known.block.as_ref()?.implemented.as_ref());
    let is_standard = [
        "clone",
        "default",
        "fmt",
        "next",
        "hash",
        "deref",
        "deref_mut",
        "borrow",
        "not",
        "sum",
        "product",
        SUM,
    ]
    .contains(&function);
    path.segments.iter().all(|segment| segment.arguments.is_none())
        && others.into_iter().all(|other| *other == last_name(path))
        && !(is_standard
            || builtins::is_method(function)
            || builtins::is_constructor(function)
            || function.ends_with("_assign"))
        && OPERATORS.iter().all(|known| known.1 != last_name(path))
}

/// The comparisons that a trait of `std` provides by way of `method`, apart from those that the block has.
fn provided(
    implemented: &syn::PathSegment,
    method: &syn::Signature,
    block: &syn::ItemImpl,
) -> Vec<syn::ImplItemFn> {
    let Some(FnArg::Typed(syn::PatType { ty: other, .. })) = method.inputs.last() else { return Vec::new() };
    let ordered = |name: TokenStream, orders: &[TokenStream]| {
        parse_quote! {
            fn #name(&self, other: #other) -> bool {
                match self.partial_cmp(other) { #(Some(::core::cmp::Ordering::#orders))|* => true, _ => false }
            }
        }
    };
    let mut methods: Vec<syn::ImplItemFn> = match (&*name(&implemented.ident), &*name(&method.ident)) {
        ("PartialEq", "eq") => vec![parse_quote!(fn ne(&self, other: #other) -> bool { !(*self == *other) })],
        ("PartialOrd", "partial_cmp") => vec![
            ordered(quote!(lt), &[quote!(Less)]),
            ordered(quote!(le), &[quote!(Less), quote!(Equal)]),
            ordered(quote!(gt), &[quote!(Greater)]),
            ordered(quote!(ge), &[quote!(Greater), quote!(Equal)]),
        ],
        _ => Vec::new(),
    };
    methods.retain(|method| {
        !block
            .items
            .iter()
            .any(|item| matches!(item, ImplItem::Fn(written) if written.sig.ident == method.sig.ident))
    });
    methods
}

/// A `Sum` that is one `fold`, as the routine [`SUM`].
fn summation(implemented: &syn::PathSegment, method: &syn::ImplItemFn) -> Option<syn::ImplItemFn> {
    let [syn::Stmt::Expr(syn::Expr::MethodCall(fold), None)] = &method.block.stmts[..] else { return None };
    let (FnArg::Typed(items), &[start, step]) = (method.sig.inputs.first()?, &Vec::from_iter(&fold.args)[..])
    else {
        return None;
    };
    (implemented.ident == "Sum" && fold.method == "fold" && spelling(&fold.receiver) == spelling(&items.pat))
        .then_some(())?;
    let ty = match &implemented.arguments {
        syn::PathArguments::AngleBracketed(written) => written.args.first()?.clone(),
        _ => parse_quote!(Self),
    };
    let (name, [is_first, total, item]) =
        (format_ident!("{SUM}"), ["__is_first", "__total", "__item"].map(hidden));
    Some(parse_quote! {
        fn #name(#is_first: bool, #total: Self, #item: #ty) -> Self {
            if #is_first { #start } else { (0..1).map(|_| #item).fold(#total, #step) }
        }
    })
}

/// Replaces `Self::Output` and its like by what the impl block says, as they mean nothing outside it.
struct Associated(Vec<(Ident, Type)>);

impl VisitMut for Associated {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        match self.0.iter().find(|(name, _)| spelling(ty) == format!("Self::{name}")) {
            Some((_, definition)) => *ty = definition.clone(),
            None => visit_mut::visit_type_mut(self, ty),
        }
    }
}

/// Replaces `Self`, for use outside any impl block.
struct Unself<'a>(&'a Type);

impl VisitMut for Unself<'_> {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        if spelling(ty) == "Self" { *ty = self.0.clone() } else { visit_mut::visit_type_mut(self, ty) }
    }

    fn visit_lifetime_mut(&mut self, lifetime: &mut syn::Lifetime) {
        *lifetime = parse_quote!('_);
    }
}
