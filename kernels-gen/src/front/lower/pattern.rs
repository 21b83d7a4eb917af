//! Lowers patterns to tests and bindings, and brings their variables into scope.

use super::expr::{is_none, number};
use super::{Local, Lowerer};
use crate::front::report::Extent;
use crate::front::scope::Name;
use crate::front::tokens::{as_literal, as_variable, is_capitalised, last_name, member_name, name};
use crate::ir::{BinaryOp, Expr, Op, Var};
use syn::{Pat as S, parse_quote};

/// A place that a pattern is matched against, with those round it. If one of these is a reference, names bind by
/// reference.
#[derive(Clone)]
struct Subject {
    place: Expr,
    enclosing: Vec<Expr>,
    is_refutable: bool,
}

impl Subject {
    fn part(&self, place: Expr) -> Subject {
        Subject {
            place,
            enclosing: [&self.enclosing[..], std::slice::from_ref(&self.place)].concat(),
            ..*self
        }
    }
}

/// A variable, whether it is `mut`, and its value.
type Bound = (syn::Ident, bool, Expr);

impl Lowerer<'_> {
    pub(super) fn declare(&mut self, ident: &syn::Ident) -> Var {
        let var = self.var(name(ident).trim_start_matches("__"));
        self.locals.push(Local { name: Name::of(ident), var, is_range: false });
        var
    }

    /// The statements of `let pat = value`. If it is `kept`, generated code shows a variable's name.
    pub(super) fn bind(&mut self, pat: &mut S, value: Expr, kept: bool) -> Vec<Expr> {
        let (var, statements) = match as_variable(pat) {
            Some((variable, _)) => {
                let var = self.declare(&variable.ident);
                (var, vec![Op::Let { var, mutable: variable.mutability.is_some(), kept }.of([value])])
            }
            None => {
                let (subject, mut bound) = (self.var(""), Vec::new());
                self.matches(
                    pat,
                    &Subject { place: subject.into(), enclosing: Vec::new(), is_refutable: false },
                    &mut bound,
                );
                (subject, [vec![Op::Alias(subject).of([value])], self.declare_all(bound)].concat())
            }
        };
        if let S::Type(typed) = pat {
            self.out.annotations.push((var, (*typed.ty).clone()));
        }
        statements
    }

    /// Whether a place matches a pattern, and the statements that bind its variables if so.
    pub(super) fn test(&mut self, pat: &mut S, place: Expr) -> (Expr, Vec<Expr>) {
        let mut bound = Vec::new();
        let matches =
            self.matches(pat, &Subject { place, enclosing: Vec::new(), is_refutable: true }, &mut bound);
        (matches, self.declare_all(bound))
    }

    fn declare_all(&mut self, bound: Vec<Bound>) -> Vec<Expr> {
        bound
            .into_iter()
            .map(|(ident, mutable, value)| {
                Op::Let { var: self.declare(&ident), mutable, kept: true }.of([value])
            })
            .collect()
    }

    fn matches(&mut self, pat: &mut S, subject: &Subject, bound: &mut Vec<Bound>) -> Expr {
        let place = || subject.place.clone();
        match pat {
            S::Wild(_) | S::Rest(_) => true.into(),
            S::Paren(syn::PatParen { pat, .. }) | S::Type(syn::PatType { pat, .. }) => {
                self.matches(pat, subject, bound)
            }
            S::Ident(variable) if self.is_constant(variable, subject) => {
                self.equals(place(), BinaryOp::Eq, &parse_quote!(#variable))
            }
            S::Ident(variable) => self.variable(variable, subject, bound),
            S::Path(path) => self.equals(place(), BinaryOp::Eq, &path.clone().into()),
            S::Lit(literal) => self.equals(place(), BinaryOp::Eq, &literal.clone().into()),
            S::Range(range) => {
                let below = if matches!(range.limits, syn::RangeLimits::Closed(_)) {
                    BinaryOp::Le
                } else {
                    BinaryOp::Lt
                };
                let ends = [(&range.start, BinaryOp::Ge), (&range.end, below)]
                    .into_iter()
                    .filter_map(|(end, op)| Some((end.as_ref()?, op)));
                ends.fold(true.into(), |all: Expr, (end, op)| all.and(self.equals(place(), op, end)))
            }
            S::Reference(inner) => self.matches(
                &mut inner.pat,
                &Subject { place: place().dereferenced(), enclosing: Vec::new(), ..*subject },
                bound,
            ),
            S::Or(choice) => self.alternatives(choice.cases.iter_mut(), subject, bound),
            S::Tuple(tuple) => self.elements(tuple.elems.iter_mut().collect(), place(), subject, bound),
            S::Slice(slice) => {
                let fixed = slice.elems.iter().filter(|pat| !is_rest(pat)).count();
                let fits = count(place())
                    .compare(if fixed < slice.elems.len() { BinaryOp::Ge } else { BinaryOp::Eq }, fixed);
                fits.and(self.elements(slice.elems.iter_mut().collect(), place(), subject, bound))
            }
            S::TupleStruct(record) => {
                let (is_it, fields) = variant(&record.path, place());
                is_it.and(self.elements(record.elems.iter_mut().collect(), fields, subject, bound))
            }
            S::Struct(record) => {
                let (is_it, fields) = variant(&record.path, place());
                record.fields.iter_mut().fold(is_it, |all, field| {
                    field.colon_token.get_or_insert_default();
                    all.and(self.matches(
                        &mut field.pat,
                        &subject.part(fields.clone().field(member_name(&field.member))),
                        bound,
                    ))
                })
            }
            _ => self.unsupported(Extent::of(pat), "this pattern"),
        }
    }

    /// A capitalised name must be a constant for its hole to compile, and another a variable for `name @ _` to.
    fn is_constant(&self, variable: &syn::PatIdent, subject: &Subject) -> bool {
        let (written, is_plain) = (
            name(&variable.ident),
            variable.by_ref.is_none() && variable.mutability.is_none() && variable.subpat.is_none(),
        );
        is_plain
            && subject.is_refutable
            && (is_capitalised(&written) || self.hints.constant(None, &written).is_some())
    }

    fn variable(&mut self, variable: &mut syn::PatIdent, subject: &Subject, bound: &mut Vec<Bound>) -> Expr {
        let (mutable, place) = (variable.mutability.is_some(), subject.place.clone());
        let value = match variable.by_ref {
            Some(_) => place.borrowed(mutable),
            None if mutable => place,
            None => Op::Bind.with([place].into_iter().chain(subject.enclosing.clone())),
        };
        bound.push((variable.ident.clone(), mutable && variable.by_ref.is_none(), value));
        match &mut variable.subpat {
            Some((_, inner)) => self.matches(inner, subject, bound),
            absent => {
                *absent = subject.is_refutable.then(|| (Default::default(), Box::new(parse_quote!(_))));
                true.into()
            }
        }
    }

    fn alternatives<'p>(
        &mut self,
        mut cases: impl Iterator<Item = &'p mut S>,
        subject: &Subject,
        bound: &mut Vec<Bound>,
    ) -> Expr {
        let (Some(case), mut first, mut rest) = (cases.next(), Vec::new(), Vec::new()) else {
            return false.into();
        };
        let (matches, others) =
            (self.matches(case, subject, &mut first), self.alternatives(cases, subject, &mut rest));
        bound.extend(first.into_iter().map(|(ident, mutable, value)| {
            match rest.iter().find(|other| other.0 == ident) {
                Some(other) => (ident, mutable, matches.clone().choose(value, other.2.clone())),
                None => (ident, mutable, value),
            }
        }));
        matches.or(others)
    }

    /// Matches the elements of `whole`. Those after a `..` count from its end.
    fn elements(
        &mut self,
        pats: Vec<&mut S>,
        whole: Expr,
        subject: &Subject,
        bound: &mut Vec<Bound>,
    ) -> Expr {
        let (len, rest) = (pats.len(), pats.iter().position(|pat| is_rest(pat)).unwrap_or(usize::MAX));
        pats.into_iter().enumerate().fold(true.into(), |all: Expr, (n, pat)| {
            let place = match n.cmp(&rest) {
                std::cmp::Ordering::Less => Op::Element.of([whole.clone(), n.into()]),
                std::cmp::Ordering::Equal => Op::Subslice
                    .of([whole.clone(), n.into(), count(whole.clone()) - (len - 1)])
                    .dereferenced(),
                std::cmp::Ordering::Greater => {
                    Op::Element.of([whole.clone(), count(whole.clone()) - (len - n)])
                }
            };
            all.and(self.matches(pat, &subject.part(place), bound))
        })
    }

    /// Compares a place with a literal or a constant.
    fn equals(&mut self, place: Expr, op: BinaryOp, value: &syn::Expr) -> Expr {
        let value = match (as_literal(value), value) {
            (_, syn::Expr::Path(path)) if is_none(&path.path) => return Op::Is("None".into()).of([place]),
            (Some((syn::Lit::Bool(truth), _)), _) => truth.value.into(),
            (Some((literal, negative)), _) => match number(literal, negative) {
                Some(number) => number.of([]),
                None => return self.unsupported(literal.span(), "this literal"),
            },
            (None, _) => self.constant_beside(value.clone()),
        };
        Op::Matches(op).of([place, value])
    }
}

fn count(whole: Expr) -> Expr {
    Op::Count { stops_early: false }.of([whole])
}

fn is_rest(pat: &S) -> bool {
    matches!(pat, S::Rest(_))
        || matches!(pat, S::Ident(syn::PatIdent { subpat: Some((_, inner)), .. }) if is_rest(inner))
}

/// Whether a place holds a variant, and the place of its fields.
fn variant(path: &syn::Path, place: Expr) -> (Expr, Expr) {
    (Op::Is(last_name(path)).of([place.clone()]), Op::Payload(last_name(path)).of([place]))
}
