//! The trait impls that make a struct or an enum usable in kernels and in arrays.

use super::probe::{quiet, register};
use crate::front::hints::Hints;
use crate::front::report::{Extent, Report};
use crate::front::tokens::{hidden, member_name, mentioned_names, name, runtime, spelling};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::parse_quote;

const DERIVES: [&str; 4] = ["Clone", "PartialEq", "PartialOrd", "Ord"];

/// The type of a field as the runtime finds it, which is opaque if kernels cannot hold it.
fn field_type(field: &syn::Field) -> TokenStream {
    let (runtime, ty) = (runtime(), &field.ty);
    quote!(#runtime::Slot::<#ty>::new().keyed().ty().get())
}

/// A field that another crate's type has through `Deref`, and the fields and indices that lead to it.
pub type Alias = (Ident, syn::Expr);

/// The layout of `Self`, whose fields lie as those of `item` do.
fn layout(item: &syn::ItemStruct, aliases: &[Alias]) -> TokenStream {
    let (runtime, ident, label, (_, generics, _)) =
        (runtime(), &item.ident, name(&item.ident), item.generics.split_for_impl());
    let (members, types) = (item.fields.members(), item.fields.iter().map(field_type));
    let labels = item.fields.members().map(|member| member_name(&member));
    let aliases = aliases.iter().map(|(field, path)| {
        let (field, path) = (name(field), spelling(path).replace('[', ".").replace(']', ""));
        quote!((#field, #path))
    });
    quote!(#runtime::record::<Self>(#label, &[#(#aliases),*], [#((#labels, ::core::mem::offset_of!(#ident #generics, #members), #types)),*].into()))
}

pub fn record(item: &syn::ItemStruct, hints: &Hints, report: &mut Report) -> TokenStream {
    if let Some(attr) = representation(&item.attrs, "packed") {
        report.refuse(
            Extent::of(attr),
            "a packed struct cannot be offloaded: devices need aligned fields",
            "",
        );
        return quote!();
    }
    let (runtime, [loan, args, element]) = (runtime(), ["loan", "args", "element"].map(hidden));
    let (members, labels): (Vec<_>, Vec<_>) =
        item.fields.members().map(|member| (member.clone(), member_name(&member))).unzip();
    let lend = quote! {
        if #args.is_taken_apart(#loan, #element, &[#(#labels),*]) {
            #(#runtime::lend!(#args, #loan.field(unsafe { &raw mut (*#loan.pointer()).#members }));)*
        }
    };
    let described = Described {
        ident: &item.ident,
        generics: &item.generics,
        attrs: &item.attrs,
        fields: item.fields.iter().collect(),
    };
    described.impls(&layout(item, &[]), &lend, hints)
}

/// `item` mirrors the layout of `foreign`, a type from another crate.
pub fn foreign_record(item: &syn::ItemStruct, foreign: &syn::Type, aliases: &[Alias]) -> TokenStream {
    let (runtime, quiet, ident, known) = (runtime(), quiet(), &item.ident, hidden("known"));
    let ((impl_generics, generics, where_clause), layout) =
        (item.generics.split_for_impl(), layout(item, aliases));
    let registration = register(&item.generics, &quote!(#known.foreign::<#foreign, _>();));
    quote! {
        #quiet
        const _: () = {
            unsafe impl #impl_generics #runtime::Foreign<#ident #generics> for #foreign #where_clause {
                fn ty() -> #runtime::Ty {
                    const { ::core::assert!(::core::mem::size_of::<Self>() == ::core::mem::size_of::<#ident #generics>(), "the two types differ in size") };
                    #layout
                }
            }
            #registration
        };
    }
}

pub fn enumeration(item: &syn::ItemEnum, hints: &Hints, report: &mut Report) -> TokenStream {
    let (runtime, label, has_fields) = (
        runtime(),
        name(&item.ident),
        item.variants.iter().any(|variant| !matches!(variant.fields, syn::Fields::Unit)),
    );
    if !has_fields && item.variants.len() < 2 && representation(&item.attrs, "").is_none()
        || item.variants.is_empty()
    {
        report.refuse(
            item.ident.span(),
            "an offloaded enum must take up memory",
            "give it a second variant, or `#[repr(u8)]`",
        );
        return quote!();
    }
    if let Some(attr) = representation(&item.attrs, "align").or(representation(&item.attrs, "128")) {
        report.refuse(
            Extent::of(attr),
            "an offloaded enum must be laid out as an integer of at most 64 bits",
            "",
        );
        return quote!();
    }
    let (idents, labels): (Vec<_>, Vec<_>) =
        item.variants.iter().map(|variant| (&variant.ident, name(&variant.ident))).unzip();
    let variants = item.variants.iter().map(variant);
    let ty = match has_fields {
        true => quote!(#runtime::enumeration::<Self>(#label, [#(#variants),*].into())),
        false => quote!(#runtime::code::<Self>(#label, &[#((#labels, Self::#idents as i128)),*])),
    };
    let [loan, args, element] = ["loan", "args", "element"].map(hidden);
    let fields = item.variants.iter().flat_map(|variant| &variant.fields).collect();
    Described { ident: &item.ident, generics: &item.generics, attrs: &item.attrs, fields }.impls(
        &ty,
        &quote!(#args.value(#loan, #element)),
        hints,
    )
}

/// A variant's name and fields, with the means to make a sample of it and to find its fields in that.
fn variant(variant: &syn::Variant) -> TokenStream {
    let (runtime, ident, label, samples) =
        (runtime(), &variant.ident, name(&variant.ident), hidden("samples"));
    let (members, labels): (Vec<_>, Vec<_>) =
        variant.fields.members().map(|member| (member.clone(), member_name(&member))).unzip();
    let (types, parts): (_, Vec<_>) = (
        variant.fields.iter().map(field_type),
        (0..members.len()).map(|n| format_ident!("part{n}")).collect(),
    );
    quote! {
        #runtime::Variant {
            name: #label,
            fields: [#((#labels, #types)),*].into(),
            make: |#samples| Self::#ident { #(#members: unsafe { #samples.next() }),* },
            locate: |sample| match sample { Self::#ident { #(#members: #parts),* } => [#(::core::ptr::from_ref(#parts).addr()),*].into(), _ => [].into() },
        }
    }
}

/// The `#[repr(..)]` that mentions `word`.
fn representation<'a>(attrs: &'a [syn::Attribute], word: &str) -> Option<&'a syn::Attribute> {
    attrs
        .iter()
        .find(|attr| attr.path().is_ident("repr") && attr.meta.to_token_stream().to_string().contains(word))
}

struct Described<'a> {
    ident: &'a Ident,
    generics: &'a syn::Generics,
    attrs: &'a [syn::Attribute],
    fields: Vec<&'a syn::Field>,
}

impl Described<'_> {
    fn impls(&self, layout: &TokenStream, lend: &TokenStream, hints: &Hints) -> TokenStream {
        let (runtime, quiet, ident, [loan, args, element, known]) =
            (runtime(), quiet(), self.ident, ["loan", "args", "element", "known"].map(hidden));
        let (impl_generics, type_generics, where_clause) = self.generics.split_for_impl();
        let (ty, params): (_, Vec<_>) =
            (quote!(#ident #type_generics), self.generics.type_params().map(|param| &param.ident).collect());
        let bounded = self.where_all(params.iter().map(|param| parse_quote!(#param: #runtime::DeviceType)));
        let families = DERIVES.map(|family| format_ident!("{family}"));
        let derived = self.derives(hints).into_iter().map(|family| {
            // The unused lifetime makes a bound that does not hold a condition, where it would be an error.
            let bound = |syn::Field { ty, .. }: &&syn::Field| parse_quote!(for<'__any> #ty: #runtime::Builtin<#runtime::family::#family, #ty>);
            let fields = self.where_all(self.fields.iter().map(bound));
            let families = [family.clone()].into_iter().chain((family == "Ord").then(|| format_ident!("Extreme")));
            quote!(#(impl #impl_generics #runtime::Builtin<#runtime::family::#families, Self> for #ty #fields {})*)
        });
        let registration = register(
            self.generics,
            &quote!(#known.ty::<#ty>([#(#runtime::Slot::<#runtime::Pair<#ty, #runtime::family::#families>>::new().derives()),*]);),
        );
        quote! {
            #quiet
            const _: () = {
                unsafe impl #impl_generics #runtime::Composite for #ty #where_clause {
                    fn ty() -> #runtime::Ty { #layout }
                }

                unsafe impl #impl_generics #runtime::DeviceType for #ty #bounded {
                    fn ty() -> #runtime::Ty {
                        #(#runtime::introduce::<#params>();)*
                        <Self as #runtime::Composite>::ty()
                    }
                }

                impl #impl_generics #runtime::Capture for #ty #where_clause {
                    type Item = Self;
                    fn lend(#loan: #runtime::Loan<Self>, #element: #runtime::Element, #args: &mut #runtime::Args) { #lend }
                }

                #(#derived)*
                #registration
            };
        }
    }

    fn where_all(&self, predicates: impl Iterator<Item = syn::WherePredicate>) -> syn::WhereClause {
        let mut clause = self.generics.clone().make_where_clause().clone();
        clause.predicates.extend(predicates);
        clause
    }

    /// A `derive` that stands above `#[offload]` is gone by the time that the macro runs, but is still in the file.
    fn derives(&self, hints: &Hints) -> Vec<Ident> {
        let below = self.attrs.iter().filter(|attr| attr.path().is_ident("derive")).flat_map(mentioned_names);
        let named: Vec<_> =
            hints.type_items().iter().filter(|item| item.is_offloaded && *self.ident == item.name).collect();
        let above = named
            .first()
            .into_iter()
            .flat_map(|first| &first.derives)
            .filter(|it| named.iter().all(|other| other.derives.contains(it)));
        let all: Vec<_> = below.chain(above.cloned()).collect();
        DERIVES
            .iter()
            .filter(|known| all.iter().any(|derive| derive == *known))
            .map(|known| format_ident!("{known}"))
            .collect()
    }
}
