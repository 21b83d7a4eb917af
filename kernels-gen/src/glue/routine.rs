//! What stands beside a free routine so that kernels can find its core: a struct of the same name.

use super::probe::{answers, ask_rustc, encoded, quiet, register};
use crate::front::clauses::Strip;
use crate::front::hints::{Hints, has_free_types};
use crate::front::report::Report;
use crate::front::routine::{Routine, lower_routine};
use crate::front::tokens::{hidden, runtime};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{FnArg, GenericParam, Type, parse_quote};

pub struct Options<'a> {
    pub fast_math: bool,
    /// Whether an `impl` block only describes another crate's.
    pub is_foreign: bool,
    pub hints: &'a Hints,
}

pub fn free_routine(mut function: syn::ItemFn, options: &Options, report: &mut Report) -> TokenStream {
    let signature = with_named_generics(&function.sig);
    let described = describe(&signature, &function.block, !has_free_types(&signature.generics), options);
    function.block.strip_clauses();
    function.attrs.push(lenient());
    if signature.receiver().is_some()
        || options.hints.own(&function.sig).is_some_and(|own| own.block.is_some())
    {
        let reason = "a function in an `impl` block cannot be marked `routine` by itself";
        report.refuse(signature.ident.span(), reason, "put `#[offload]` on the `impl` block");
        return quote!(#function);
    }
    let (runtime, quiet, describer, known, vis) =
        (runtime(), quiet(), hidden("__describer"), hidden("known"), &function.vis);
    // A refused routine still has its struct, so that its callers raise no further error.
    let described =
        described.map_err(|refusals| report.append(refusals)).unwrap_or(quote!(#runtime::Filling::Builtin));
    let syn::Signature { ident, output, unsafety, generics, .. } = &signature;
    let inputs: Vec<_> = input_types(&signature).collect();
    let (impl_generics, _, where_clause) = generics.split_for_impl();
    let types: Vec<_> = generics.type_params().map(|param| &param.ident).collect();
    let declared = |param: &GenericParam| match param {
        GenericParam::Type(syn::TypeParam { ident, .. }) => Some((quote!(#ident: ?Sized), ident.clone())),
        GenericParam::Const(syn::ConstParam { ident, ty, .. }) => {
            Some((quote!(const #ident: #ty), ident.clone()))
        }
        GenericParam::Lifetime(_) => None,
    };
    let (params, args): (Vec<_>, Vec<_>) = generics.params.iter().filter_map(declared).unzip();
    let (instance, pointer) =
        (quote!(__HetdslInstance<#(#args),*>), quote!(#unsafety fn(#(#inputs),*) #output));
    let registration = args
        .is_empty()
        .then(|| register(&syn::Generics::default(), &quote!(#known.routine::<#instance, _>(#ident);)));
    quote! {
        #function

        #[doc(hidden)]
        #quiet
        #vis struct #ident {}

        #quiet
        const _: () = {
            pub struct __HetdslInstance<#(#params),*>(#(::core::marker::PhantomData<#types>),*);

            impl #ident {
                /// Passes the routine through, which tells the slot its generic arguments.
                #[doc(hidden)]
                pub fn __hetdsl_tie #impl_generics(_: #runtime::Slot<#instance>, routine: #pointer) -> #pointer #where_clause {
                    routine
                }
            }

            impl #impl_generics #runtime::Routine for #instance #where_clause {
                fn describe(#describer: &mut #runtime::Describer) -> #runtime::Filling {
                    #described
                }
            }

            #registration
        };
    }
}

/// `function` stands for `foreign`, a function of another crate.
pub fn foreign_routine(
    function: &syn::ItemFn,
    foreign: &Type,
    options: &Options,
    report: &mut Report,
) -> TokenStream {
    let (runtime, quiet, [describer, known]) = (runtime(), quiet(), ["__describer", "known"].map(hidden));
    if !function.sig.generics.params.is_empty() {
        report.refuse(
            function.sig.ident.span(),
            "a generic function is described once for each set of types",
            "",
        );
    }
    let Ok(described) =
        describe(&function.sig, &function.block, true, options).map_err(|refusals| report.append(refusals))
    else {
        return quote!();
    };
    let (registration, output) = (
        register(&syn::Generics::default(), &quote!(#known.routine::<__HetdslInstance, _>(#foreign);)),
        &function.sig.output,
    );
    let inputs = input_types(&function.sig);
    quote! {
        #quiet
        const _: () = {
            const _: unsafe fn(#(#inputs),*) #output = #foreign;
            struct __HetdslInstance;
            impl #runtime::Routine for __HetdslInstance {
                fn describe(#describer: &mut #runtime::Describer) -> #runtime::Filling { #described }
            }
            #registration
        };
    }
}

/// Those of the parameters after the receiver.
pub(super) fn input_types(signature: &syn::Signature) -> impl Iterator<Item = &Type> {
    signature
        .inputs
        .iter()
        .filter_map(|input| if let FnArg::Typed(typed) = input { Some(&*typed.ty) } else { None })
}

/// Allows the loops that kernels are written with.
pub(super) fn lenient() -> syn::Attribute {
    parse_quote!(#[allow(clippy::needless_range_loop, clippy::manual_memcpy)])
}

/// A signature with a type parameter in place of each `impl Trait` among its inputs.
pub(super) fn with_named_generics(signature: &syn::Signature) -> syn::Signature {
    struct Namer(Vec<GenericParam>);
    impl VisitMut for Namer {
        fn visit_type_mut(&mut self, ty: &mut Type) {
            visit_mut::visit_type_mut(self, ty);
            if let Type::ImplTrait(syn::TypeImplTrait { bounds, .. }) = ty {
                let name = format_ident!("__HetdslImpl{}", self.0.len());
                self.0.push(parse_quote!(#name: #bounds));
                *ty = parse_quote!(#name);
            }
        }
    }
    let (mut signature, mut namer) = (signature.clone(), Namer(Vec::new()));
    signature.inputs.iter_mut().for_each(|input| namer.visit_fn_arg_mut(input));
    signature.generics.params.extend(namer.0);
    signature
}

/// The body of the function that describes a routine.
pub(super) fn describe(
    signature: &syn::Signature,
    body: &syn::Block,
    demanded: bool,
    options: &Options,
) -> Result<TokenStream, Report> {
    let Routine { mut lowered, params, output, body } = lower_routine(signature, body, options.hints);
    if !lowered.report.is_empty() {
        return Err(lowered.report);
    }
    lowered.body.fast_math = options.fast_math;
    let (unsafety, (patterns, types)): (_, (Vec<_>, Vec<_>)) =
        (&signature.unsafety, params.into_iter().unzip());

    let copy = quote!(#(let #patterns: #types = loop {};)* (|| -> #output { loop {} #unsafety #body })(););
    let (ask, answers, core, describer) = (
        ask_rustc(&lowered.probe, &quote!(), &copy),
        answers(&lowered.probe, demanded),
        encoded(&lowered),
        hidden("__describer"),
    );
    Ok(quote!(#ask #describer.routine(#core, #answers)))
}
