//! The types that the source spells out, and what follows from them at a glance.

use super::Printer;
use crate::ir::{Expr, ExprKind as K, Iter};
use quote::ToTokens;

pub fn c_type(rust: &str) -> String {
    let c = match rust {
        "f32" => "float",
        "f64" => "double",
        "i8" => "char",
        "u8" => "uchar",
        "i16" => "short",
        "u16" => "ushort",
        "i32" => "int",
        "u32" => "uint",
        "i64" | "isize" => "long",
        "u64" | "usize" => "ulong",
        "bool" => "bool",
        other => return format!("${}", other.split_whitespace().collect::<String>()),
    };
    c.into()
}

/// The type of the parameter `name`, or of its elements.
pub fn parameter(signature: &syn::Signature, name: &str) -> Option<String> {
    signature.inputs.iter().find_map(|input| match input {
        syn::FnArg::Typed(typed)
            if typed.pat.to_token_stream().to_string().trim_start_matches("mut ") == name =>
        {
            element(&typed.ty)
        }
        _ => None,
    })
}

fn element(ty: &syn::Type) -> Option<String> {
    match ty {
        syn::Type::Reference(syn::TypeReference { elem, .. }) => element(elem),
        syn::Type::Slice(syn::TypeSlice { elem, .. }) | syn::Type::Array(syn::TypeArray { elem, .. }) => {
            Some(c_type(&elem.to_token_stream().to_string()))
        }
        syn::Type::Path(path) => path.path.get_ident().map(|ident| c_type(&ident.to_string())),
        _ => None,
    }
}

impl Printer<'_> {
    /// The type of `expr`, or of its elements.
    pub(super) fn type_of(&self, expr: &Expr) -> Option<String> {
        let is_primitive = |ty: &String| !ty.starts_with('$');
        match &expr.kind {
            K::Bool(_) | K::And(..) | K::Or(..) => Some("bool".into()),
            K::Binary { op, .. } if op.is_comparison() => Some("bool".into()),
            K::Int { ty, .. } | K::Float { ty, .. } | K::Cast { ty, .. } | K::Struct { ty, .. } => {
                Some(&self.kernel.names.holes[ty.index()])
                    .filter(|name| !name.is_empty())
                    .map(|name| c_type(name))
            }
            K::Var(var) => self.var_types.get(var).cloned(),
            K::Capture(capture) => self.capture_types[capture.index()].clone(),
            K::Method { name, .. } if name == "len" => Some("ulong".into()),
            K::Index(base, _) | K::Slice { base, .. } | K::Deref(base) | K::Ref { place: base, .. } => {
                self.type_of(base).filter(|ty| !ty.starts_with("$["))
            }
            K::Unary { operand, .. } => self.type_of(operand).filter(is_primitive),
            K::Binary { left, right, .. } => match (self.type_of(left), self.type_of(right)) {
                (Some(left), right) if right.as_ref().is_none_or(is_primitive) => {
                    Some(left).filter(is_primitive)
                }
                (None, right) if matches!(left.kind, K::Int { .. } | K::Float { .. }) => {
                    right.filter(is_primitive)
                }
                _ => None,
            },
            _ => None,
        }
    }

    pub(super) fn item_type(&self, iter: &Iter) -> Option<String> {
        match iter {
            Iter::Range { start, end, .. } => self.type_of(end).or_else(|| self.type_of(start)),
            Iter::Elements { array, .. } | Iter::Windows { array, .. } | Iter::Chunks { array, .. } => {
                self.type_of(array)
            }
            Iter::Rev(inner) | Iter::Copied(inner) | Iter::Filter(inner, _) => self.item_type(inner),
            Iter::StepBy(inner, _) | Iter::Skip(inner, _) | Iter::Take(inner, _) => self.item_type(inner),
            Iter::Zip(..) | Iter::Enumerate(_) | Iter::Map(..) => None,
        }
    }
}
