//! Lowers expressions, apart from calls, control flow and macros.

use super::captures::Need;
use super::probe::{Callee, pointee, signature};
use super::{Lowerer, Meaning};
use crate::builtins::Family;
use crate::front::report::Extent;
use crate::front::scope::Binding;
use crate::front::tokens::*;
use crate::ir::{BinaryOp, Expr, Op, UnaryOp};
use quote::quote;
use syn::spanned::Spanned;
use syn::{BinOp, Expr as S, parse_quote};

/// Each operator, with its trait. The method's name is the trait's in lower case.
pub const OPERATORS: [(BinaryOp, &str); 10] = {
    use BinaryOp::*;
    [
        (Add, "Add"),
        (Sub, "Sub"),
        (Mul, "Mul"),
        (Div, "Div"),
        (Rem, "Rem"),
        (BitAnd, "BitAnd"),
        (BitOr, "BitOr"),
        (BitXor, "BitXor"),
        (Shl, "Shl"),
        (Shr, "Shr"),
    ]
};
const COMPARISONS: [(BinaryOp, &str); 6] = {
    use BinaryOp::*;
    [(Eq, "eq"), (Ne, "ne"), (Lt, "lt"), (Le, "le"), (Gt, "gt"), (Ge, "ge")]
};

impl Lowerer<'_> {
    pub(super) fn expr(&mut self, expr: &mut S) -> Expr {
        self.place(expr, Need::Shared)
    }

    pub(super) fn list<'e>(&mut self, exprs: impl IntoIterator<Item = &'e mut S>) -> Vec<Expr> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    /// `need` says what may be done to the place that `expr` names, if it names one.
    pub(super) fn place(&mut self, expr: &mut S, need: Need) -> Expr {
        if let S::Group(marked) = expr
            && !marked.attrs.is_empty()
        {
            *expr = take(&mut marked.expr);
            return if let S::ForLoop(repeat) = expr {
                self.for_loop(repeat, true)
            } else {
                self.consumed(expr, true).0
            };
        }
        let (extent, expr) = (Extent::of_expr(expr), bare_mut(expr));
        let lowered = self.capture(expr, need).unwrap_or_else(|| self.lower(expr, need, extent));
        self.located(extent, lowered)
    }

    fn lower(&mut self, expr: &mut S, need: Need, extent: Extent) -> Expr {
        if let Some((literal, negative)) = as_literal(expr) {
            return self.literal(&literal.clone(), negative, expr);
        }
        // A part of something is changed if the whole may be, and only copied if it is given away.
        let of_whole = if need >= Need::Mutable { Need::Mutable } else { Need::Shared };
        match expr {
            S::Path(_) => self.path(expr),
            S::Tuple(tuple) => Op::Tuple.with(self.list(&mut tuple.elems)),
            S::Array(array) => Op::Array.with(self.list(&mut array.elems)),
            S::Repeat(repeat) => {
                let (value, len) = (self.expr(&mut repeat.expr), spelling(&repeat.len));
                Op::Repeat(self.type_of(expr, len)).of([value])
            }
            S::Struct(record) => {
                record.fields.iter_mut().for_each(|field| _ = field.colon_token.get_or_insert_default());
                let fields = record.fields.iter().map(|field| member_name(&field.member)).collect();
                let values =
                    record.fields.iter_mut().map(|field| &mut field.expr).chain(record.rest.as_deref_mut());
                let (values, variant, written) =
                    (self.list(values), last_name(&record.path), spelling(&record.path));
                Op::Construct { ty: self.type_of(expr, written), variant, fields }.with(values)
            }
            S::Range(range) => {
                let ends = [&mut range.start, &mut range.end]
                    .map(|end| end.as_mut().map_or_else(Expr::unit, |end| self.expr(end)));
                Op::Range { inclusive: matches!(range.limits, syn::RangeLimits::Closed(_)) }.of(ends)
            }
            S::Field(field) => self.place(&mut field.base, of_whole).field(member_name(&field.member)),
            S::Index(index) => self.index(index, of_whole),
            S::Reference(borrow) => {
                let mutable = borrow.mutability.is_some();
                self.place(&mut borrow.expr, if mutable { Need::Mutable } else { Need::Shared })
                    .borrowed(mutable)
            }
            S::Unary(unary) => self.unary(unary, of_whole),
            S::Binary(binary) => self.binary(binary),
            // A literal takes its type from the cast, which a slot between the two would hide.
            S::Cast(cast) if as_literal(&cast.expr).is_some() => self.constant(expr, true),
            S::Cast(cast) => {
                let (operand, written) = (self.expr(&mut cast.expr), spelling(&cast.ty));
                Op::Cast(self.type_of(expr, written)).of([operand])
            }
            S::Assign(assign) if is_pattern(&assign.left) => {
                *expr = destructure(assign);
                self.expr(expr)
            }
            S::Assign(assign) => {
                let value = self.expr(&mut assign.right);
                self.place(&mut assign.left, Need::Mutable).assign(value)
            }
            S::Const(_) => self.constant(expr, true),
            S::Closure(closure) => self.closure(closure),
            S::Call(_) => self.call(expr, extent),
            S::MethodCall(_) => self.method(expr, of_whole, false),
            S::Macro(_) => self.macro_call(expr, extent),
            _ => self.control(expr, need, extent),
        }
    }

    fn index(&mut self, indexing: &mut syn::ExprIndex, need: Need) -> Expr {
        let is_array = matches!(as_ident(&indexing.expr).map(|base| self.meaning(base)), Some(Meaning::Host(it)) if Binding::is_array(it));
        let operands = [self.place(&mut indexing.expr, need), self.expr(&mut indexing.index)];
        if is_array {
            return Op::Index(None).of(operands);
        }
        let base = self.slot_of_place(&mut indexing.expr, indexing.bracket_token.span.join());
        let index = self.slot_of(&mut indexing.index);
        let (name, from) = if need == Need::Mutable { ("index_mut", "IndexMut") } else { ("index", "Index") };
        let callee = Callee::new(name, pointee(&base), signature(&[quote!(#index)], None));
        let callee = Callee { family: Family::Index, from: Some(from), other: quote!(#index), ..callee };
        Op::Index(Some(self.ask(name.into(), callee.answer(), Some(("index", &base))))).of(operands)
    }

    fn literal(&mut self, literal: &syn::Lit, negative: bool, expr: &mut S) -> Expr {
        let suffix = match literal {
            syn::Lit::Bool(value) => return value.value.into(),
            syn::Lit::ByteStr(_) => return self.constant(expr, false),
            syn::Lit::Byte(_) => "u8",
            syn::Lit::Char(_) => "char",
            _ => literal.suffix(),
        };
        match number(literal, negative) {
            Some(Op::Int(value, _)) => Op::Int(value, Some(self.type_of(expr, suffix.into()))).of([]),
            Some(Op::Float(digits, _)) => Op::Float(digits, Some(self.type_of(expr, suffix.into()))).of([]),
            _ => self.unsupported(
                literal.span(),
                if matches!(literal, syn::Lit::Int(_)) { "a 128-bit integer" } else { "text" },
            ),
        }
    }

    fn path(&mut self, expr: &mut S) -> Expr {
        if let Some(Meaning::Local(var, _)) = as_ident(expr).map(|ident| self.meaning(ident)) {
            return var.into();
        }
        let S::Path(syn::ExprPath { path, .. }) = expr else { unreachable!("the caller matched a path") };
        let (last, extent) = (last_name(path), Extent::of(path));
        if is_none(path) {
            let slot = self.slot_of(expr);
            self.assume_named(&slot, &["core::option::Option<"], "None");
            return Expr::none();
        }
        match self.hints.constant(None, &last) {
            Some(known) if known.value.is_none() => self.unsupported(extent, "a `static mut`"),
            None if self.is_unsafe
                && path.segments.len() == 1
                && last == last.to_uppercase()
                && last.len() > 1 =>
            {
                self.refuse(extent, format!("`{last}` may be a `static mut`, as it is in an `unsafe` block"))
            }
            // A name in lower case is likely to be a routine's, which only the runtime can tell.
            _ => self.constant(expr, is_capitalised(&last)),
        }
    }

    fn unary(&mut self, unary: &mut syn::ExprUnary, need: Need) -> Expr {
        let (op, from) = match unary.op {
            syn::UnOp::Neg(_) => (UnaryOp::Neg, "Neg"),
            syn::UnOp::Not(_) => (UnaryOp::Not, "Not"),
            _ => {
                let pointer = self.place(&mut unary.expr, need);
                let slot = self.slot_of_place(&mut unary.expr, unary.op.span());
                let name = if need == Need::Mutable { "deref_mut" } else { "deref" };
                return Op::Deref(Some(self.ask(name.into(), quote!(#slot.pointer()), None))).of([pointer]);
            }
        };
        // As a place, the operand is not expected to have the result's type, which a reference has not.
        let (operand, slot, name) = (
            self.expr(&mut unary.expr),
            self.slot_of_place(&mut unary.expr, unary.op.span()),
            from.to_lowercase(),
        );
        let callee = Callee {
            family: Family::Arithmetic,
            from: Some(from),
            ..Callee::new(&name, quote!(#slot), signature(&[], None))
        };
        Op::Unary(op, Some(self.ask(name.clone(), callee.answer(), Some(("operator", &slot))))).of([operand])
    }

    fn binary(&mut self, binary: &mut syn::ExprBinary) -> Expr {
        let (symbol, span, assigns) = (spelling(&binary.op), binary.op.span(), is_compound(&binary.op));
        let left = self.place(&mut binary.left, if assigns { Need::Mutable } else { Need::Shared });
        let right = self.expr(&mut binary.right);
        if let Some(&(op, name)) = COMPARISONS.iter().find(|(op, _)| op.symbol() == symbol) {
            let slots = [&mut binary.left, &mut binary.right].map(|side| self.slot_of_place(side, span));
            let callee = comparison(name, pointee(&slots[0]), pointee(&slots[1]));
            return Op::Binary(
                op,
                Some(self.ask(name.into(), callee.answer(), Some(("comparison", &slots[0])))),
            )
            .of([left, right]);
        }
        let Some(&(op, from)) = OPERATORS.iter().find(|(op, _)| op.symbol() == symbol.trim_end_matches('='))
        else {
            return if matches!(binary.op, BinOp::And(_)) {
                left.choose(right, false.into())
            } else {
                left.or(right)
            };
        };
        let subject = self.slot(span);
        if assigns {
            super::probe::pin_place(&mut binary.left, &subject)
        } else {
            super::probe::pin(&mut binary.left, &subject)
        }
        let other = self.slot_of(&mut binary.right);
        let (name, from) = (
            from.to_lowercase() + if assigns { "_assign" } else { "" },
            from.to_owned() + if assigns { "Assign" } else { "" },
        );
        let callee = Callee::new(&name, quote!(#subject), signature(&[quote!(#other)], None));
        let callee =
            Callee { family: Family::Arithmetic, from: Some(&from), other: quote!(#other), ..callee };
        let hole = Some(self.ask(name.clone(), callee.answer(), Some(("operator", &subject))));
        if assigns { Op::Compound(op, hole) } else { Op::Binary(op, hole) }.of([left, right])
    }
}

pub fn is_comparison(op: &BinOp) -> bool {
    COMPARISONS.iter().any(|(known, _)| known.symbol() == spelling(op))
}

/// `eq`, `lt` or one of their kin, between the types in two slots.
pub(super) fn comparison(
    name: &str,
    left: proc_macro2::TokenStream,
    right: proc_macro2::TokenStream,
) -> Callee<'_> {
    let from = if matches!(name, "eq" | "ne") { "PartialEq" } else { "PartialOrd" };
    Callee {
        from: Some(from),
        other: right.clone(),
        ..Callee::new(name, left, signature(&[quote!(#right.borrowed())], None))
    }
}

/// A number or a character, without a hole for its type.
pub(super) fn number(literal: &syn::Lit, negative: bool) -> Option<Op> {
    let signed = |digits: &str| format!("{}{digits}", if negative { "-" } else { "" });
    Some(match literal {
        syn::Lit::Byte(byte) => Op::Int(byte.value().into(), None),
        syn::Lit::Char(character) => Op::Int(u32::from(character.value()).into(), None),
        syn::Lit::Int(digits) if digits.suffix().starts_with('f') => {
            Op::Float(signed(digits.base10_digits()), None)
        }
        syn::Lit::Int(digits) if !digits.suffix().ends_with("128") => {
            Op::Int(signed(digits.base10_digits()).parse().ok()?, None)
        }
        syn::Lit::Float(digits) => Op::Float(signed(digits.base10_digits()), None),
        _ => return None,
    })
}

/// Whether `path` is `None`, bare or under `Option`.
pub(super) fn is_none(path: &syn::Path) -> bool {
    let mut names = path.segments.iter().rev().map(|segment| &segment.ident);
    names.next().is_some_and(|last| last == "None") && names.next().is_none_or(|owner| owner == "Option")
}

/// Spells `(a, b) = value` out as plain assignments.
fn destructure(assign: &syn::ExprAssign) -> S {
    let (mut pattern, mut places) = ((*assign.left).clone(), Vec::new());
    name_places(&mut pattern, &mut places);
    let (value, parts) = (&assign.right, (0..places.len()).map(part));
    parse_quote!({ let #pattern = #value; #(#places = #parts;)* })
}

fn part(n: usize) -> syn::Ident {
    hidden(&format!("__part{n}"))
}

/// Replaces each place in the left side of an assignment by a new variable, which makes it a pattern.
fn name_places(left: &mut S, places: &mut Vec<S>) {
    match bare_mut(left) {
        S::Tuple(syn::ExprTuple { elems, .. })
        | S::Array(syn::ExprArray { elems, .. })
        | S::Call(syn::ExprCall { args: elems, .. }) => {
            elems.iter_mut().for_each(|element| name_places(element, places))
        }
        S::Struct(record) => {
            for field in &mut record.fields {
                field.colon_token.get_or_insert_default();
                name_places(&mut field.expr, places);
            }
        }
        S::Infer(_) | S::Range(_) => {}
        place => {
            let part = part(places.len());
            places.push(std::mem::replace(place, parse_quote!(#part)));
        }
    }
}
