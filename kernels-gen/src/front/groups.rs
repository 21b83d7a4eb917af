//! Turns the invisible group round a macro's `$e:expr` into parentheses, since rustc ignores it in our output.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Item};

pub fn made_visible(item: TokenStream) -> TokenStream {
    let Ok(mut parsed) = syn::parse2::<Item>(item.clone()) else { return item };
    let mut groups = Groups { has_changed: false };
    groups.visit_item_mut(&mut parsed);
    if groups.has_changed { parsed.into_token_stream() } else { item }
}

struct Groups {
    has_changed: bool,
}

impl Groups {
    /// Among a macro's arguments a group may be a type or a pattern, and only these read the same in parentheses.
    fn in_tokens(&mut self, tokens: TokenStream) -> TokenStream {
        let rewrite = |token| {
            let TokenTree::Group(group) = token else { return token };
            let is_loose = group.delimiter() == Delimiter::None
                && matches!(syn::parse2(group.stream()), Ok(Expr::Binary(_) | Expr::Cast(_)));
            self.has_changed |= is_loose;
            let delimiter = if is_loose { Delimiter::Parenthesis } else { group.delimiter() };
            let mut rewritten = Group::new(delimiter, self.in_tokens(group.stream()));
            rewritten.set_span(if is_loose { Span::mixed_site() } else { group.span() });
            rewritten.into()
        };
        tokens.into_iter().map(rewrite).collect()
    }
}

impl VisitMut for Groups {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        use Expr::{Binary, Cast, Closure, Range, Reference, Unary};
        visit_mut::visit_expr_mut(self, expr);
        if let Expr::Group(group) = expr
            && matches!(*group.expr, Binary(_) | Cast(_) | Closure(_) | Range(_) | Reference(_) | Unary(_))
        {
            let paren_token = syn::token::Paren(Span::mixed_site());
            *expr = syn::ExprParen { attrs: Vec::new(), paren_token, expr: group.expr.clone() }.into();
            self.has_changed = true;
        }
    }

    fn visit_macro_mut(&mut self, mac: &mut syn::Macro) {
        mac.tokens = self.in_tokens(std::mem::take(&mut mac.tokens));
    }
}
