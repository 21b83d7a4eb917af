//! Lowers patterns, and brings their variables into scope.

use super::expr::{as_literal, is_inclusive, is_option_variant};
use super::lower::Lowerer;
use super::scope::{is_capitalised, member_name, name};
use crate::ir::{Constant, Pat, Var};
use crate::report::Extent;
use quote::ToTokens;
use syn::Pat as S;

/// The variables of the pattern being lowered, which the alternatives of `|` share.
struct Bound {
    vars: Vec<(String, Var)>,
    refutable: bool,
}

impl Lowerer<'_> {
    /// In a `refutable` pattern a capitalised name is a constant. rustc checks that when it fills the hole.
    pub fn pattern(&mut self, pat: &S, refutable: bool) -> Pat {
        let mut bound = Bound { vars: Vec::new(), refutable };
        let lowered = self.part(pat, &mut bound);
        self.locals.append(&mut bound.vars);
        lowered
    }

    fn part(&mut self, pat: &S, bound: &mut Bound) -> Pat {
        match pat {
            S::Wild(_) => Pat::Wild,
            S::Paren(inner) => self.part(&inner.pat, bound),
            S::Type(typed) => Pat::Typed(Box::new(self.part(&typed.pat, bound)), self.snippet(&typed.ty)),
            S::Ident(variable) => self.variable(variable, bound),
            S::Path(path) if is_option_variant(&path.path, "None") => Pat::None,
            S::Path(path) => Pat::Value(self.named(path)),
            S::Lit(literal) => self.bound_of(&literal.clone().into()).map_or(Pat::Wild, Pat::Value),
            S::Range(range) => Pat::Range {
                start: range.start.as_ref().and_then(|start| self.bound_of(start)),
                end: range.end.as_ref().and_then(|end| self.bound_of(end)),
                inclusive: is_inclusive(&range.limits),
            },
            S::Reference(reference) => {
                let inner = Box::new(self.part(&reference.pat, bound));
                Pat::Ref { mutable: reference.mutability.is_some(), inner }
            }
            S::Or(choice) => Pat::Or(choice.cases.iter().map(|case| self.part(case, bound)).collect()),
            S::Tuple(tuple) => {
                let (items, rest) = self.sequence(&tuple.elems, bound);
                Pat::Tuple { items, rest }
            }
            S::Slice(array) => {
                let (items, rest) = self.sequence(&array.elems, bound);
                Pat::Array { items, rest }
            }
            S::TupleStruct(record) => match self.sequence(&record.elems, bound) {
                (mut items, _) if is_option_variant(&record.path, "Some") => {
                    Pat::Some(Box::new(items.pop().unwrap_or(Pat::Wild)))
                }
                (items, rest) if rest.is_none_or(|rest| rest == items.len()) => {
                    let fields =
                        items.into_iter().enumerate().map(|(n, item)| (n.to_string(), item)).collect();
                    Pat::Struct { path: self.snippet(&record.path), fields }
                }
                _ => self.unmatched(pat),
            },
            S::Struct(record) => {
                let field =
                    |field: &syn::FieldPat| (member_name(&field.member), self.part(&field.pat, bound));
                let fields = record.fields.iter().map(field).collect();
                Pat::Struct { path: self.snippet(&record.path), fields }
            }
            _ => self.unmatched(pat),
        }
    }

    fn variable(&mut self, variable: &syn::PatIdent, bound: &mut Bound) -> Pat {
        let written = name(&variable.ident);
        let plain = variable.by_ref.is_none() && variable.mutability.is_none() && variable.subpat.is_none();
        if written == "None" {
            return Pat::None;
        }
        if plain && bound.refutable && is_capitalised(&written) {
            return Pat::Value(self.named(&variable.ident));
        }
        let var = bound.vars.iter().find(|(name, _)| *name == written).map(|(_, var)| *var);
        let var = var.unwrap_or_else(|| self.declare(&variable.ident));
        bound.vars.push((written, var));
        let mutable = variable.mutability.is_some();
        let by_ref = variable.by_ref.map(|_| mutable);
        let sub = variable.subpat.as_ref().map(|(_, sub)| Box::new(self.part(sub, bound)));
        Pat::Bind { var, mutable: mutable && by_ref.is_none(), by_ref, sub }
    }

    fn sequence<'p>(
        &mut self,
        pats: impl IntoIterator<Item = &'p S>,
        bound: &mut Bound,
    ) -> (Vec<Pat>, Option<usize>) {
        let (mut items, mut rest) = (Vec::new(), None);
        for pat in pats {
            match pat {
                S::Rest(_) => rest = Some(items.len()),
                _ => items.push(self.part(pat, bound)),
            }
        }
        (items, rest)
    }

    /// A literal or a constant: a whole pattern, or one end of a range.
    fn bound_of(&mut self, expr: &syn::Expr) -> Option<Constant> {
        let Some((literal, negative)) = as_literal(expr) else {
            return Some(self.named(expr));
        };
        let signed = |digits: &str| format!("{}{digits}", if negative { "-" } else { "" });
        let constant = match literal {
            syn::Lit::Bool(value) => Some(Constant::Bool(value.value)),
            syn::Lit::Byte(byte) => Some(Constant::Int(byte.value().into())),
            syn::Lit::Int(digits) if !digits.suffix().starts_with('f') => {
                signed(digits.base10_digits()).parse().ok().map(Constant::Int)
            }
            syn::Lit::Int(digits) => Some(Constant::Float(signed(digits.base10_digits()))),
            syn::Lit::Float(digits) => Some(Constant::Float(signed(digits.base10_digits()))),
            _ => None,
        };
        if constant.is_none() {
            self.unsupported(literal.span(), "this literal");
        }
        constant
    }

    fn named(&mut self, path: &impl ToTokens) -> Constant {
        Constant::Named { value: self.constant(path.to_token_stream()), source: self.snippet(path) }
    }

    fn unmatched(&mut self, pat: &S) -> Pat {
        self.unsupported(Extent::of(pat), "this pattern");
        Pat::Wild
    }
}
