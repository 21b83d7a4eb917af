//! Reads what a host variable is from its declaration. The code that relies on it is checked by rustc.

use crate::front::guess::rank_of;
use crate::front::hints::Hints;
use crate::front::lower::chains;
use crate::front::scope::{Binding, Closure, Kind, Scope};
use crate::front::tokens::*;
use syn::{Expr, Pat, Type, parse_quote};

#[derive(Clone, Copy)]
pub struct Kinds<'a> {
    pub hints: &'a Hints,
    /// The last name of `Self`.
    pub owner: &'a str,
}

impl Kinds<'_> {
    /// The variables of `let pat = value`, in the pattern's order.
    pub fn declared(self, pat: &Pat, value: Option<&Expr>, scope: &Scope) -> Vec<Binding> {
        match (as_variable(pat), pat, value.map(bare)) {
            (Some((variable, ty)), ..) => {
                let kind =
                    ty.map(of_type).or(value.map(|value| self.of_value(value, scope))).unwrap_or(Kind::Other);
                let ty = ty.cloned().or_else(|| self.type_of(value?, scope)).map(Into::into);
                vec![Binding { kind, ty, ..Binding::new(&variable.ident, variable.mutability.is_some()) }]
            }
            (_, Pat::Tuple(pats), Some(Expr::Tuple(values))) if pats.elems.len() == values.elems.len() => {
                pats.elems
                    .iter()
                    .zip(&values.elems)
                    .flat_map(|(pat, value)| self.declared(pat, Some(value), scope))
                    .collect()
            }
            _ => self.parts(pat, value.and_then(|value| self.type_of(value, scope))),
        }
    }

    /// The variables of a pattern that takes a value of this type apart.
    pub fn parts(self, pat: &Pat, ty: Option<Type>) -> Vec<Binding> {
        let field = |name: String| self.field(ty.as_ref()?, &name);
        match pat {
            Pat::Type(typed) => self.parts(&typed.pat, Some((*typed.ty).clone())),
            Pat::Ident(variable) if variable.subpat.is_none() => {
                vec![Binding {
                    ty: ty.map(Into::into),
                    ..Binding::new(&variable.ident, variable.mutability.is_some())
                }]
            }
            Pat::Tuple(tuple) => tuple
                .elems
                .iter()
                .enumerate()
                .flat_map(|(n, part)| self.parts(part, field(n.to_string())))
                .collect(),
            Pat::Struct(record) => {
                // The fields may be bound by reference, so only their own types are kept.
                let owned = |ty: Type| if let Type::Reference(reference) = ty { *reference.elem } else { ty };
                record
                    .fields
                    .iter()
                    .flat_map(|part| self.parts(&part.pat, field(member_name(&part.member)).map(owned)))
                    .collect()
            }
            _ => {
                pattern_variables(pat).iter().map(|(ident, mutable)| Binding::new(ident, *mutable)).collect()
            }
        }
    }

    fn of_value(self, value: &Expr, scope: &Scope) -> Kind {
        let kind = |expr| scope.variable(expr).map_or(Kind::Other, |binding| binding.kind.clone());
        match bare(value) {
            Expr::Macro(call) if call.mac.path.is_ident("vec") && !self.hints.defines_macro("vec") => {
                Kind::Vec
            }
            Expr::MethodCall(call) => match (
                &*name(&call.method),
                kind(&call.receiver),
                call.turbofish.as_ref().and_then(|it| it.args.first()),
            ) {
                ("to_vec", ..) if !self.hints.has_method("to_vec") => Kind::Vec,
                ("clone", kind @ (Kind::Vec | Kind::Range), _) => kind,
                ("collect", _, Some(syn::GenericArgument::Type(ty))) => of_type(ty),
                _ => Kind::Other,
            },
            Expr::Reference(borrow) => {
                match (as_sliced(&borrow.expr).map(|it| kind(it.0)), as_dereference(&borrow.expr).map(kind)) {
                    (Some(Kind::Slice { .. } | Kind::Vec), _) | (_, Some(Kind::Slice { .. })) => {
                        Kind::Slice { mutable: borrow.mutability.is_some() }
                    }
                    _ => Kind::Other,
                }
            }
            Expr::Range(syn::ExprRange { start: Some(_), end: Some(_), .. }) => Kind::Range,
            Expr::Closure(closure) => {
                let meaning =
                    |name: String| (name.clone(), scope.spelled(&name).map(|binding| binding.id.clone()));
                let free = free_names(value).into_iter().map(meaning).collect();
                Kind::Closure(Closure { expr: closure.clone(), free }.into())
            }
            other => kind(other),
        }
    }

    /// A guess, with `_` for what is unknown.
    pub fn type_of(self, value: &Expr, scope: &Scope) -> Option<Type> {
        let of = |expr: &Expr| self.type_of(expr, scope);
        let or_any = |ty: Option<Type>| ty.unwrap_or(parse_quote!(_));
        match bare(value) {
            Expr::Lit(literal) if matches!(literal.lit, syn::Lit::Bool(_)) => Some(parse_quote!(bool)),
            Expr::Lit(literal) => syn::parse_str(literal.lit.suffix()).ok(),
            Expr::Path(path) => match scope.variable(value) {
                Some(binding) => binding.ty.as_deref().cloned(),
                None => self
                    .hints
                    .constant(None, &last_name(&path.path))
                    .map_or_else(|| owner_of(path), |known| syn::parse_str(&known.ty).ok()),
            },
            Expr::Cast(cast) => Some((*cast.ty).clone()),
            Expr::Field(field) => self.field(&of(&field.base)?, &member_name(&field.member)),
            Expr::Reference(syn::ExprReference { mutability, expr, .. }) => {
                Some(or_any(of(expr))).map(|ty| parse_quote!(&#mutability #ty))
            }
            Expr::Unary(unary) => of(&unary.expr).map(referent),
            Expr::Binary(binary) if crate::front::lower::is_comparison(&binary.op) => {
                Some(parse_quote!(bool))
            }
            Expr::Binary(binary) => of(&binary.left).or_else(|| of(&binary.right)).map(referent),
            Expr::Index(index) if as_sliced(value).is_some() => {
                Some(or_any(element(&of(&index.expr)?))).map(|ty| parse_quote!([#ty]))
            }
            Expr::Index(index) => element(&of(&index.expr)?),
            Expr::Repeat(syn::ExprRepeat { expr, len, .. }) => {
                Some(or_any(of(expr))).map(|ty| parse_quote!([#ty; #len]))
            }
            Expr::Array(array) => Some((or_any(array.elems.iter().find_map(of)), array.elems.len()))
                .map(|(ty, len)| parse_quote!([#ty; #len])),
            Expr::Tuple(tuple) => {
                Some(tuple.elems.iter().map(|part| or_any(of(part)))).map(|parts| parse_quote!((#(#parts,)*)))
            }
            Expr::Range(range) => Some(or_any(range.start.iter().chain(&range.end).find_map(|end| of(end))))
                .map(|ty| parse_quote!(Range<#ty>)),
            Expr::Struct(syn::ExprStruct { path, .. }) => Some(parse_quote!(#path)),
            Expr::Macro(call) if call.mac.path.is_ident("vec") => {
                let first = repetition(&call.mac)
                    .map(|it| it.0)
                    .ok()
                    .or_else(|| macro_arguments(&call.mac).ok()?.pop());
                Some(or_any(first.as_ref().and_then(of))).map(|ty| parse_quote!(Vec<#ty>))
            }
            Expr::Call(call) => match bare(&call.func) {
                Expr::Path(path) if is_associated(path) => owner_of(path),
                Expr::Path(path) => self.result(&last_name(&path.path), true),
                _ => None,
            },
            Expr::MethodCall(call) => {
                match (&*name(&call.method), call.turbofish.as_ref().and_then(|it| it.args.first())) {
                    (_, Some(syn::GenericArgument::Type(ty))) => Some(ty.clone()),
                    ("len" | "nrows" | "ncols" | "len_of" | "count", _) => Some(parse_quote!(usize)),
                    ("to_vec", _) => {
                        Some(or_any(element(&of(&call.receiver)?))).map(|ty| parse_quote!(Vec<#ty>))
                    }
                    (
                        "clone" | "to_owned" | "view" | "view_mut" | "slice" | "slice_mut" | "t" | "mapv"
                        | "min" | "max" | "abs",
                        _,
                    ) => of(&call.receiver).map(referent),
                    (method, _) if crate::builtins::is_float_method(method) => {
                        of(&call.receiver).map(referent)
                    }
                    (method, _) => self.result(method, false),
                }
            }
            _ => None,
        }
    }

    fn result(self, function: &str, free: bool) -> Option<Type> {
        match syn::parse_str::<syn::Signature>(&self.hints.functions(function, free).next()?.signature)
            .ok()?
            .output
        {
            syn::ReturnType::Type(_, ty) => Some(*ty),
            syn::ReturnType::Default => None,
        }
    }

    fn field(self, whole: &Type, field: &str) -> Option<Type> {
        if let Type::Tuple(tuple) = bare_type(whole) {
            return tuple.elems.iter().nth(field.parse().ok()?).cloned();
        }
        let owner = named_type(whole)?.0;
        let item: syn::ItemStruct =
            syn::parse_str(&self.hints.type_item(if owner == "Self" { self.owner } else { &owner })?.text)
                .ok()?;
        item.fields
            .members()
            .zip(&item.fields)
            .find(|(member, _)| member_name(member) == field)
            .map(|(_, field)| field.ty.clone())
    }

    pub fn is_ndarray(self, expr: &Expr, scope: &Scope) -> bool {
        let is_it = |ty: &Type| {
            named_type(ty)
                .is_some_and(|(name, _)| rank_of(&name).is_some() && self.hints.type_item(&name).is_none())
        };
        self.type_of(expr, scope)
            .is_some_and(|ty| is_it(&ty) || self.aliased(&ty).is_some_and(|ty| is_it(&ty)))
    }

    fn aliased(self, ty: &Type) -> Option<Type> {
        syn::parse_str::<syn::ItemType>(&self.hints.type_item(&named_type(ty)?.0)?.text)
            .ok()
            .map(|alias| *alias.ty)
    }

    pub fn is_array(self, expr: &Expr, scope: &Scope) -> bool {
        self.type_of(expr, scope).as_ref().and_then(element).is_some()
    }

    pub fn is_chain(self, expr: &Expr, scope: &Scope) -> bool {
        chains::is_chain(expr, &|ident| {
            scope.lookup(ident).is_some_and(|binding| matches!(binding.kind, Kind::Range))
        })
    }
}

fn of_type(ty: &Type) -> Kind {
    match (bare_type(ty), named_type(ty)) {
        (Type::Reference(reference), _) if matches!(bare_type(&reference.elem), Type::Slice(_)) => {
            Kind::Slice { mutable: reference.mutability.is_some() }
        }
        (Type::Path(_), Some((name, args))) if name == "Vec" && args.len() == 1 => Kind::Vec,
        (Type::Path(_), Some((name, _))) if name == "Range" || name == "RangeInclusive" => Kind::Range,
        _ => Kind::Other,
    }
}

/// `T`, given `T::name`.
fn owner_of(path: &syn::ExprPath) -> Option<Type> {
    let mut owner = is_associated(path).then(|| path.path.clone()).filter(|_| path.qself.is_none())?;
    owner.segments.pop();
    owner.segments.pop_punct();
    Some(parse_quote!(#owner))
}

fn referent(ty: Type) -> Type {
    if let Type::Reference(reference) = ty { *reference.elem } else { ty }
}

fn element(array: &Type) -> Option<Type> {
    match bare_type(array) {
        Type::Reference(reference) => element(&reference.elem),
        Type::Slice(syn::TypeSlice { elem, .. }) | Type::Array(syn::TypeArray { elem, .. }) => {
            Some((**elem).clone())
        }
        other => {
            let (_, args) = named_type(other)
                .filter(|(name, _)| matches!(&**name, "Vec" | "Buffer") || rank_of(name).is_some())?;
            Some(args.first().map_or(parse_quote!(_), |&ty| ty.clone()))
        }
    }
}
