//! Has rustc settle each `#[cfg]` inside an item before the macro looks at it.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::punctuated::Punctuated;
use syn::visit::Visit;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Item};

/// The first condition inside an item, and the item as it is where that holds and where it does not.
pub fn split(item: &Item) -> Option<(TokenStream, [Item; 2])> {
    struct First(Option<TokenStream>);
    impl Visit<'_> for First {
        fn visit_attribute(&mut self, attr: &Attribute) {
            self.0 = self.0.take().or_else(|| Some(condition(attr)?.0));
        }
    }
    let mut first = First(None);
    first.visit_item(item);
    let settled = |holds| {
        let mut item = item.clone();
        Settler { condition: first.0.as_ref().map(ToString::to_string).unwrap_or_default(), holds }
            .visit_item_mut(&mut item);
        item
    };
    let items = first.0.is_some().then(|| [true, false].map(settled))?;
    Some((first.0?, items))
}

/// The condition of a `cfg`, or that of a `cfg_attr` and what it applies.
fn condition(attr: &Attribute) -> Option<(TokenStream, Option<TokenStream>)> {
    let mut tokens = attr.meta.require_list().ok()?.tokens.clone().into_iter();
    let condition = tokens
        .by_ref()
        .take_while(|token| !matches!(token, TokenTree::Punct(comma) if comma.as_char() == ','))
        .collect();
    let applied: TokenStream = tokens.collect();
    let is_relevant = attr.path().is_ident("cfg_attr")
        && ["offload", "cfg", "derive"].iter().any(|name| applied.to_string().contains(name));
    (attr.path().is_ident("cfg") || is_relevant).then_some((condition, is_relevant.then_some(applied)))
}

struct Settler {
    condition: String,
    holds: bool,
}

impl Settler {
    /// Whether a node starts with a `cfg` that does not hold.
    fn is_absent(&self, node: &impl ToTokens) -> bool {
        let parse = |input: syn::parse::ParseStream| {
            Ok((input.call(Attribute::parse_outer)?, input.parse::<TokenStream>()?).0)
        };
        let attrs = if self.holds {
            Vec::new()
        } else {
            syn::parse::Parser::parse2(parse, node.to_token_stream()).unwrap_or_default()
        };
        attrs
            .iter()
            .filter_map(condition)
            .any(|(found, applied)| applied.is_none() && found.to_string() == self.condition)
    }

    fn retain<T: ToTokens, P: Default>(&self, list: &mut Punctuated<T, P>) {
        if list.iter().any(|node| self.is_absent(node)) {
            *list = std::mem::take(list).into_iter().filter(|node| !self.is_absent(node)).collect();
            if !list.is_empty() {
                list.push_punct(P::default());
            }
        }
    }
}

macro_rules! lists {
    ($($visit:ident($node:ident).$list:ident $retain:ident;)*) => {$(
        fn $visit(&mut self, node: &mut syn::$node) {
            lists!(@$retain self, node.$list);
            visit_mut::$visit(self, node);
        }
    )*};
    (@vec $this:ident, $list:expr) => { $list.retain(|node| !$this.is_absent(node)) };
    (@punctuated $this:ident, $list:expr) => { $this.retain(&mut $list) };
}

impl VisitMut for Settler {
    fn visit_attributes_mut(&mut self, attrs: &mut Vec<Attribute>) {
        let settle =
            |attr: Attribute| match condition(&attr).filter(|found| found.0.to_string() == self.condition) {
                None => vec![attr],
                Some((_, Some(applied))) if self.holds => {
                    let metas = syn::parse::Parser::parse2(
                        Punctuated::<syn::Meta, syn::Token![,]>::parse_terminated,
                        applied,
                    );
                    metas.into_iter().flatten().map(|meta| Attribute { meta, ..attr.clone() }).collect()
                }
                // What is left of an absent node, in a place that is not listed below, is rustc's to remove.
                Some((_, None)) if !self.holds => vec![syn::parse_quote!(#[cfg_attr(all(), r#cfg(any()))])],
                Some(_) => Vec::new(),
            };
        *attrs = std::mem::take(attrs).into_iter().flat_map(settle).collect();
    }

    lists! {
        visit_block_mut(Block).stmts vec;
        visit_expr_match_mut(ExprMatch).arms vec;
        visit_item_impl_mut(ItemImpl).items vec;
        visit_item_trait_mut(ItemTrait).items vec;
        visit_item_enum_mut(ItemEnum).variants punctuated;
        visit_fields_named_mut(FieldsNamed).named punctuated;
        visit_fields_unnamed_mut(FieldsUnnamed).unnamed punctuated;
        visit_signature_mut(Signature).inputs punctuated;
        visit_expr_struct_mut(ExprStruct).fields punctuated;
        visit_pat_struct_mut(PatStruct).fields punctuated;
        visit_expr_array_mut(ExprArray).elems punctuated;
        visit_expr_tuple_mut(ExprTuple).elems punctuated;
        visit_expr_call_mut(ExprCall).args punctuated;
        visit_expr_method_call_mut(ExprMethodCall).args punctuated;
        visit_expr_closure_mut(ExprClosure).inputs punctuated;
    }
}
