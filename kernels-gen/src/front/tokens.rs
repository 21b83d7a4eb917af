//! Reads and builds small pieces of syntax.

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use std::cell::RefCell;
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{BinOp, Expr, Pat, Token, Type};

const PRIMITIVES: [&str; 14] =
    ["bool", "char", "u8", "u16", "u32", "u64", "usize", "i8", "i16", "i32", "i64", "isize", "f32", "f64"];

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

/// A variable that the user's code cannot see or shadow.
pub fn hidden(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

/// An identifier without `r#`.
pub fn name(ident: &Ident) -> String {
    ident.unraw().to_string()
}

pub fn last_name(path: &syn::Path) -> String {
    path.segments.last().map(|last| name(&last.ident)).unwrap_or_default()
}

pub fn is_capitalised(name: &str) -> bool {
    name.starts_with(char::is_uppercase)
}

pub fn is_primitive(name: &str) -> bool {
    PRIMITIVES.contains(&name)
}

/// Whether a path's last name belongs to a type or a trait, and not to a module.
pub fn is_associated(path: &syn::ExprPath) -> bool {
    let owner = path.path.segments.iter().rev().nth(1).map(|segment| name(&segment.ident));
    path.qself.is_some() || owner.is_some_and(|owner| is_capitalised(&owner) || is_primitive(&owner))
}

/// Tokens as a person would write a path or a type.
pub fn spelling(tokens: &impl ToTokens) -> String {
    let text = tokens.to_token_stream().to_string().replace(" as ", "\0").replace("mut ", "mut\u{1}");
    text.split_whitespace().collect::<String>().replace('\0', " as ").replace('\u{1}', " ")
}

/// `expr` without the parentheses and invisible groups round it.
pub fn bare(expr: &Expr) -> &Expr {
    match expr {
        Expr::Paren(inner) => bare(&inner.expr),
        Expr::Group(inner) => bare(&inner.expr),
        _ => expr,
    }
}

pub fn bare_mut(expr: &mut Expr) -> &mut Expr {
    match expr {
        Expr::Paren(inner) => bare_mut(&mut inner.expr),
        Expr::Group(inner) => bare_mut(&mut inner.expr),
        _ => expr,
    }
}

pub fn bare_type(ty: &Type) -> &Type {
    match ty {
        Type::Paren(inner) => bare_type(&inner.elem),
        Type::Group(inner) => bare_type(&inner.elem),
        _ => ty,
    }
}

/// The last name of a type's path, behind any references, with its type arguments.
pub fn named_type(ty: &Type) -> Option<(String, Vec<&Type>)> {
    let last = match bare_type(ty) {
        Type::Reference(reference) => return named_type(&reference.elem),
        Type::Path(path) => path.path.segments.last()?,
        _ => return None,
    };
    let syn::PathArguments::AngleBracketed(arguments) = &last.arguments else {
        return Some((name(&last.ident), Vec::new()));
    };
    let types = arguments
        .args
        .iter()
        .filter_map(|arg| if let syn::GenericArgument::Type(ty) = arg { Some(ty) } else { None });
    Some((name(&last.ident), types.collect()))
}

pub fn as_ident(expr: &Expr) -> Option<&Ident> {
    match bare(expr) {
        Expr::Path(path) if path.qself.is_none() => path.path.get_ident(),
        _ => None,
    }
}

/// A literal, and whether a minus stands before it.
pub fn as_literal(expr: &Expr) -> Option<(&syn::Lit, bool)> {
    match bare(expr) {
        Expr::Lit(literal) => Some((&literal.lit, false)),
        Expr::Unary(syn::ExprUnary { op: syn::UnOp::Neg(_), expr, .. }) => match bare(expr) {
            Expr::Lit(literal) => Some((&literal.lit, true)),
            _ => None,
        },
        _ => None,
    }
}

/// `x`, given `*x`.
pub fn as_dereference(expr: &Expr) -> Option<&Expr> {
    if let Expr::Unary(syn::ExprUnary { op: syn::UnOp::Deref(_), expr, .. }) = bare(expr) {
        Some(expr)
    } else {
        None
    }
}

/// The two parts of `array[a..b]`.
pub fn as_sliced(expr: &Expr) -> Option<(&Expr, &Expr)> {
    match bare(expr) {
        Expr::Index(index) if matches!(bare(&index.index), Expr::Range(_)) => {
            Some((&index.expr, &index.index))
        }
        _ => None,
    }
}

/// A pattern that is one variable, bound by value, and its type if that is written.
pub fn as_variable(pat: &Pat) -> Option<(&syn::PatIdent, Option<&Type>)> {
    match pat {
        Pat::Type(typed) => Some((as_variable(&typed.pat)?.0, Some(&typed.ty))),
        Pat::Ident(variable) if variable.by_ref.is_none() && variable.subpat.is_none() => {
            Some((variable, None))
        }
        _ => None,
    }
}

pub fn is_compound(op: &BinOp) -> bool {
    use BinOp::*;
    let is_arithmetic =
        matches!(op, AddAssign(_) | SubAssign(_) | MulAssign(_) | DivAssign(_) | RemAssign(_));
    is_arithmetic
        || matches!(op, BitAndAssign(_) | BitOrAssign(_) | BitXorAssign(_) | ShlAssign(_) | ShrAssign(_))
}

/// Whether the left side of an assignment takes a value apart.
pub fn is_pattern(left: &Expr) -> bool {
    matches!(bare(left), Expr::Tuple(_) | Expr::Array(_) | Expr::Struct(_) | Expr::Call(_) | Expr::Infer(_))
}

/// The variable that `x.a.b` starts from, and the names of its fields. Dereferences are looked through.
pub fn field_path(expr: &Expr) -> Option<(&Ident, Vec<String>)> {
    let Expr::Field(field) = bare(expr) else {
        return as_dereference(expr).map_or_else(|| Some((as_ident(expr)?, Vec::new())), field_path);
    };
    let (root, mut fields) = field_path(&field.base)?;
    fields.push(member_name(&field.member));
    Some((root, fields))
}

/// The variable that a chain of fields, indices and dereferences starts from, and whether it has an index.
pub fn place_root(expr: &Expr) -> Option<(&Ident, bool)> {
    match bare(expr) {
        Expr::Index(index) => Some((place_root(&index.expr)?.0, true)),
        Expr::Field(field) => place_root(&field.base),
        other => as_dereference(other).map_or_else(|| Some((as_ident(other)?, false)), place_root),
    }
}

pub fn member_name(member: &syn::Member) -> String {
    match member {
        syn::Member::Named(ident) => name(ident),
        syn::Member::Unnamed(index) => index.index.to_string(),
    }
}

/// The names in a pattern, and whether each is `mut`. Constants in it look the same and are included.
pub fn pattern_variables(pat: &Pat) -> Vec<(Ident, bool)> {
    struct Variables(Vec<(Ident, bool)>);
    impl Visit<'_> for Variables {
        fn visit_pat_ident(&mut self, pat: &syn::PatIdent) {
            self.0.push((pat.ident.clone(), pat.mutability.is_some()));
            visit::visit_pat_ident(self, pat);
        }
    }
    let mut variables = Variables(Vec::new());
    variables.visit_pat(pat);
    variables.0
}

/// The names that the patterns in an expression bind.
pub fn bound_names(expr: &Expr) -> Vec<String> {
    struct Bound(Vec<String>);
    impl Visit<'_> for Bound {
        fn visit_pat(&mut self, pat: &Pat) {
            self.0.extend(pattern_variables(pat).iter().map(|(ident, _)| name(ident)));
        }
    }
    let mut bound = Bound(Vec::new());
    bound.visit_expr(expr);
    bound.0
}

/// Every identifier among some tokens that could be a variable, with those that a format string holds.
pub fn mentioned_names(tokens: &impl ToTokens) -> Vec<String> {
    let (mut names, mut dots) = (Vec::new(), 0);
    for token in tokens.to_token_stream() {
        match &token {
            TokenTree::Ident(ident) if dots != 1 => names.push(name(ident)),
            TokenTree::Group(group) => names.extend(mentioned_names(&group.stream())),
            TokenTree::Literal(literal) => {
                let word =
                    |rest: &str| rest.chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect();
                names.extend(literal.to_string().split('{').skip(1).map(word));
            }
            _ => {}
        }
        dots = if matches!(&token, TokenTree::Punct(dot) if dot.as_char() == '.') { dots + 1 } else { 0 };
    }
    names
}

/// The names that an expression mentions and never binds.
pub fn free_names(expr: &Expr) -> Vec<String> {
    let bound = bound_names(expr);
    mentioned_names(expr).into_iter().filter(|name| !bound.contains(name)).collect()
}

/// Whether a closure compiles only where rustc tells it the types of its parameters, as it does for a call's argument
/// but not for one that has passed through another function.
pub fn needs_signature(closure: &syn::ExprClosure) -> bool {
    struct Inspected(Vec<String>);
    impl Visit<'_> for Inspected {
        fn visit_expr(&mut self, expr: &Expr) {
            if let Expr::MethodCall(syn::ExprMethodCall { receiver: base, .. })
            | Expr::Field(syn::ExprField { base, .. })
            | Expr::Index(syn::ExprIndex { expr: base, .. })
            | Expr::Unary(syn::ExprUnary { expr: base, .. })
            | Expr::Call(syn::ExprCall { func: base, .. }) = expr
            {
                self.0.extend(mentioned_names(base));
            }
            visit::visit_expr(self, expr);
        }
    }
    let mut inspected = Inspected(Vec::new());
    inspected.visit_expr(&closure.body);
    closure.inputs.iter().filter(|pat| !matches!(pat, Pat::Type(_))).any(|pat| {
        spelling(pat).contains('&')
            || pattern_variables(pat).iter().any(|(ident, _)| inspected.0.contains(&name(ident)))
    })
}

pub fn macro_arguments(mac: &syn::Macro) -> syn::Result<Vec<Expr>> {
    mac.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated).map(Vec::from_iter)
}

/// The two parts of `vec![element; len]`.
pub fn repetition(mac: &syn::Macro) -> syn::Result<(Expr, Expr)> {
    mac.parse_body_with(|input: ParseStream| {
        let element = input.parse()?;
        input.parse::<Token![;]>()?;
        Ok((element, input.parse()?))
    })
}

/// The subject of `matches!`, and the pattern and guard after its comma.
pub fn matches_arguments(mac: &syn::Macro) -> syn::Result<(Expr, TokenStream)> {
    mac.parse_body_with(|input: ParseStream| {
        let subject = input.parse()?;
        input.parse::<Token![,]>()?;
        let pattern = Pat::parse_multi_with_leading_vert(input)?;
        let guard = input.parse::<Option<Token![if]>>()?.map(|_| input.parse::<Expr>()).transpose()?;
        input.parse::<Option<Token![,]>>()?;
        let guard = guard.map(|guard| quote!(if #guard));
        Ok((subject, quote!(#pattern #guard)))
    })
}

/// Moves `expr` out, to be put back inside something larger without being parsed again.
pub fn take(expr: &mut Expr) -> Expr {
    std::mem::replace(expr, Expr::PLACEHOLDER)
}

/// Makes `expr` the last argument of `call`, which is a call or a method call.
pub fn pass_through(expr: &mut Expr, call: Expr) {
    let argument = std::mem::replace(expr, call);
    match expr {
        Expr::Call(syn::ExprCall { args, .. }) | Expr::MethodCall(syn::ExprMethodCall { args, .. }) => {
            args.push(argument)
        }
        _ => unreachable!("only a call has arguments"),
    }
}

pub fn reference(place: Expr, mutable: bool) -> Expr {
    let mutability = mutable.then(Default::default);
    syn::ExprReference { attrs: Vec::new(), and_token: Default::default(), mutability, expr: place.into() }
        .into()
}

/// `(*pointer)`.
pub fn dereference(pointer: Expr) -> Expr {
    let op = syn::UnOp::Deref(Default::default());
    parenthesise(syn::ExprUnary { attrs: Vec::new(), op, expr: pointer.into() }.into())
}

pub fn parenthesise(expr: Expr) -> Expr {
    syn::ExprParen { attrs: Vec::new(), paren_token: Default::default(), expr: expr.into() }.into()
}

/// Makes `expr` a block that runs `first` before it.
pub fn preface(expr: &mut Expr, first: impl IntoIterator<Item = syn::Stmt>) {
    let stmts = first.into_iter().chain([syn::Stmt::Expr(take(expr), None)]).collect();
    *expr = syn::ExprBlock {
        attrs: Vec::new(),
        label: None,
        block: syn::Block { brace_token: Default::default(), stmts },
    }
    .into();
}
