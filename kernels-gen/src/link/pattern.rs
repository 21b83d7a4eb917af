//! Patterns: whether one matches, and the variables that it binds.

use super::term::{Atom, Term};
use super::value::{Kind, Value};
use super::{Flow, Linker};
use crate::ir::{self, Constant, Pat};
use crate::types::Scalar;

/// Whether the variables of a pattern should stay in the output even where they are used only once.
#[derive(Clone, Copy, PartialEq)]
pub enum Binding {
    Let,
    Parameter,
}

impl<'a> Linker<'a> {
    pub(super) fn matches(&mut self, pat: &'a Pat, place: &Value<'a>) -> Flow<Term<'a>> {
        Ok(match pat {
            Pat::Wild | Pat::Bind { sub: None, .. } => self.bool(true),
            Pat::Bind { sub: Some(inner), .. } | Pat::Typed(inner, _) | Pat::Ref { inner, .. } => {
                self.matches(inner, place)?
            }
            Pat::Value(constant) => {
                let value = self.plain(place)?;
                let constant = self.pattern_constant(constant, &value)?;
                self.compare(ir::BinaryOp::Eq, &value, &constant)?
            }
            Pat::Range { start, end, inclusive } => {
                let value = self.plain(place)?;
                let upper = if *inclusive { ir::BinaryOp::Le } else { ir::BinaryOp::Lt };
                let mut inside = self.bool(true);
                for (op, bound) in [(ir::BinaryOp::Ge, start), (upper, end)] {
                    if let Some(bound) = bound {
                        let bound = self.pattern_constant(bound, &value)?;
                        inside = inside & self.compare(op, &value, &bound)?;
                    }
                }
                inside
            }
            Pat::Or(options) => options
                .iter()
                .try_fold(self.bool(false), |any, option| Ok(any | self.matches(option, place)?))?,
            Pat::None => {
                let option = self.peel(place);
                !self.is_some(&option)?
            }
            Pat::Some(_) | Pat::Tuple { .. } | Pat::Array { .. } | Pat::Struct { .. } => {
                let whole = self.peel(place);
                let fits = match pat {
                    Pat::Some(_) => self.is_some(&whole)?,
                    Pat::Array { items, rest: Some(_) } => self.len(&whole)?.ge(items.len() as i128),
                    Pat::Array { items, rest: None } => self.len(&whole)?.eq(items.len() as i128),
                    _ => self.bool(true),
                };
                self.and(fits, |this| {
                    let parts = this.subpatterns(pat, &whole)?;
                    parts
                        .into_iter()
                        .try_fold(this.bool(true), |all, (pat, part)| Ok(all & this.matches(pat, &part)?))
                })?
            }
        })
    }

    fn pattern_constant(&mut self, constant: &Constant, matched: &Value<'a>) -> Flow<Value<'a>> {
        Ok(match constant {
            Constant::Named { value, .. } => self.constant(*value)?,
            Constant::Bool(value) => self.bool(*value).into(),
            Constant::Int(value) => self.scalar(matched)?.like(*value).into(),
            Constant::Float(digits) => {
                let ty = self.scalar(matched)?.ty;
                self.float_literal(ty, digits)?.into()
            }
        })
    }

    pub(super) fn float_literal(&self, ty: Scalar, digits: &str) -> Flow<Term<'a>> {
        let leaf = match ty {
            Scalar::F32 => digits.parse().map(|value: f32| value.to_bits().into()),
            _ => digits.parse().map(f64::to_bits),
        };
        leaf.map(|leaf| self.code.constant(ty, leaf))
            .or_else(|_| self.refuse(format_args!("read the literal `{digits}`")))
    }

    /// The patterns directly inside one that takes `whole` apart, each with its part.
    fn subpatterns(&mut self, pat: &'a Pat, whole: &Value<'a>) -> Flow<Vec<(&'a Pat, Value<'a>)>> {
        match pat {
            Pat::Some(inner) => Ok(vec![(inner, self.part(whole, 1)?)]),
            Pat::Struct { fields, .. } => {
                fields.iter().map(|(name, pat)| Ok((pat, self.field(whole, name)?))).collect()
            }
            Pat::Tuple { items, rest } | Pat::Array { items, rest } => {
                let item = |(n, pat)| {
                    let position = match rest {
                        Some(rest) if n >= *rest => self.len(whole)? - (items.len() - n) as i128,
                        _ => self.usize(n),
                    };
                    match position.leaf() {
                        Some(position) => Ok((pat, self.part(whole, position as usize)?)),
                        None => Ok((pat, self.element(whole, position)?)),
                    }
                };
                items.iter().enumerate().map(item).collect()
            }
            _ => Ok(Vec::new()),
        }
    }

    /// Binds the variables of a pattern that matches.
    pub(super) fn bind(&mut self, pat: &'a Pat, place: &Value<'a>, binding: Binding) -> Flow<()> {
        let mut values = Vec::new();
        self.destructure(pat, place, false, &mut values)?;
        values.into_iter().try_for_each(|(var, mutable, value)| self.declare(var, mutable, &value, binding))
    }

    /// `borrowed` is Rust's default binding mode: whether a reference has been looked through.
    fn destructure(
        &mut self,
        pat: &'a Pat,
        place: &Value<'a>,
        borrowed: bool,
        values: &mut Vec<(ir::Var, bool, Value<'a>)>,
    ) -> Flow<()> {
        match pat {
            Pat::Wild | Pat::None | Pat::Value(_) | Pat::Range { .. } => Ok(()),
            Pat::Bind { var, mutable, by_ref, sub } => {
                let by_ref = by_ref.is_some() || borrowed && !mutable;
                values.push((
                    *var,
                    *mutable,
                    if by_ref { place.clone().borrowed() } else { self.read(place)? },
                ));
                sub.iter().try_for_each(|sub| self.destructure(sub, place, borrowed, values))
            }
            Pat::Typed(inner, _) => self.destructure(inner, place, borrowed, values),
            Pat::Ref { inner, .. } => {
                let target = self.target(place);
                self.destructure(inner, target.as_ref().unwrap_or(place), false, values)
            }
            Pat::Some(_) | Pat::Tuple { .. } | Pat::Array { .. } | Pat::Struct { .. } => {
                let target = self.target(place);
                let whole = self.peel(target.as_ref().unwrap_or(place));
                let parts = self.subpatterns(pat, &whole)?;
                parts.iter().try_for_each(|(pat, part)| {
                    self.destructure(pat, part, borrowed || target.is_some(), values)
                })
            }
            Pat::Or(options) => {
                let mut vars = Vec::new();
                let joined = self.block(|this, end| {
                    for (n, option) in options.iter().enumerate() {
                        let taken = if n + 1 == options.len() {
                            this.bool(true)
                        } else {
                            this.matches(option, place)?
                        };
                        this.when(taken, |this| {
                            vars.clear();
                            this.destructure(option, place, borrowed, &mut vars)?;
                            vars.sort_by_key(|(var, ..)| *var);
                            this.leave(
                                end,
                                Value::parts(Kind::Tuple, vars.iter().map(|(.., value)| value.clone())),
                            )
                        })?;
                    }
                    Ok(Value::Undefined)
                })?;
                values.extend(
                    vars.iter()
                        .zip(self.split(&joined)?)
                        .map(|((var, mutable, _), value)| (*var, *mutable, value)),
                );
                Ok(())
            }
        }
    }

    pub(super) fn declare(
        &mut self,
        var: ir::Var,
        mutable: bool,
        value: &Value<'a>,
        binding: Binding,
    ) -> Flow<()> {
        let name = &self.frame.names.vars[var.index()];
        if !mutable {
            self.name(value, name, binding);
        }
        let array = Kind::Array(name, Some(self.frame.site(var.0)));
        self.frame.vars[var.index()] = self.variable(value, name, array, mutable)?;
        Ok(())
    }

    fn name(&self, value: &Value<'a>, name: &str, binding: Binding) {
        match value {
            Value::Scalar(Term { atom: Atom::Var(var), .. }) if binding == Binding::Let => {
                self.code.name(*var, name)
            }
            Value::Scalar(term) => _ = term.hint(name),
            Value::Parts(kind, parts) if !value.is_constant() => {
                parts.iter().enumerate().for_each(|(n, part)| self.name(part, &kind.name(name, n), binding));
            }
            Value::Ref(target) => match **target {
                Value::Slice { start, len, .. } => {
                    _ = (start.hint(&format!("{name}_start")), len.hint(&format!("{name}_len")))
                }
                Value::Memory { index, .. } => _ = index.hint(&format!("{name}_index")),
                _ => {}
            },
            _ => {}
        }
    }
}
