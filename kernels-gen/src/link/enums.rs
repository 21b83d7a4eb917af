//! Structs and enums: making them, telling variants apart, and finding an enum's fields in memory.
//!
//! A device sees an enum in an array as some unsigned words, out of which its tag and fields are cut.

use super::term::Term;
use super::ty::{self, Enum, Struct, Tag, Ty, of};
use super::value::{Kind, Step, Value};
use super::{Flow, Linker};
use crate::ir::{Expr, Hole, Op};
use crate::low::Stmt;
use crate::types::Scalar;

type Fields<'f, 'a> = &'f dyn Fn(&mut Linker<'a>, &str) -> Flow<Value<'a>>;

impl<'a> Linker<'a> {
    pub(super) fn none(&self) -> Value<'a> {
        Value::option(self.bool(false), Value::Undefined)
    }

    pub(super) fn construct(&mut self, ty: Hole, variant: &str, field: Fields<'_, 'a>) -> Flow<Value<'a>> {
        let fields = |this: &mut Self, record: &'a Struct| {
            let parts = record.fields.iter().map(|known| field(this, &known.name));
            Ok(Value::Parts(Kind::of(record), parts.collect::<Flow<_>>()?))
        };
        match self.frame().ty(Some(ty)) {
            Some(Ty::Struct(record)) => fields(self, record),
            Some(Ty::Enum(choice)) if choice.is_option() => {
                Ok(Value::option(self.bool(true), field(self, "0")?))
            }
            Some(Ty::Enum(choice)) if choice.position(variant).is_some() => {
                let n = choice.position(variant).unwrap_or(0);
                let blank = |ty: &'a Ty| {
                    if ty.obstacle().is_none() { Value::zero(self.code, ty) } else { Value::Undefined }
                };
                let mut parts: Vec<_> =
                    [Value::Undefined].into_iter().chain(choice.variants.iter().map(blank)).collect();
                (parts[0], parts[1 + n]) = (self.usize(n).into(), fields(self, choice.variant(n))?);
                Ok(Value::parts(Kind::Enum(choice), parts))
            }
            _ => self.refuse(format_args!("make a `{variant}`, unless its type has `#[offload]`")),
        }
    }

    pub(super) fn variant(&mut self, expr: &'a Expr) -> Flow<Value<'a>> {
        let (Op::Is(name) | Op::Payload(name)) = &expr.op else { unreachable!("not about a variant") };
        let (whole, is_test) = (self.peeled(&expr.args[0])?, matches!(expr.op, Op::Is(_)));
        match self.kind(&whole) {
            Some(Kind::Option) if is_test => Ok(self.is_some(&whole)?.eq(self.bool(name != "None")).into()),
            Some(Kind::Option) => Ok(Value::parts(Kind::Tuple, [self.part(&whole, 1)?])),
            Some(Kind::Enum(choice)) => match choice.position(name) {
                Some(n) if is_test => Ok(self.selector(&whole)?.eq(n as i128).into()),
                Some(n) => self.part(&whole, 1 + n),
                None => self.refuse(format_args!("tell which variant `{name}` is; write its own name")),
            },
            Some(Kind::Code(code)) if is_test => match code.variants.iter().find(|variant| variant.0 == name)
            {
                Some(&(_, discriminant)) => Ok(self.scalar(&whole)?.eq(discriminant).into()),
                None => self.refuse(format_args!("tell which variant `{name}` is; write its own name")),
            },
            _ if is_test => Ok(self.bool(true).into()),
            _ => Ok(whole),
        }
    }

    pub(super) fn is_some(&mut self, option: &Value<'a>) -> Flow<Term<'a>> {
        let selector = self.selector(option)?;
        Ok(if selector.ty == Scalar::Bool { selector } else { selector.ne(0) })
    }

    /// The position of an enum's variant. That of an `Option` may be a `bool`.
    pub(super) fn selector(&mut self, place: &Value<'a>) -> Flow<Term<'a>> {
        let selector = match place {
            Value::Memory { ty: Ty::Enum(choice), .. } => {
                let Some(Tag { offset, read, values, .. }) = &choice.tag else {
                    unreachable!("it has been refused")
                };
                let stored = self.scalar(&packed(place, choice, *offset, of(*read)))?;
                let other = values.iter().position(Option::is_none).unwrap_or(values.len() - 1);
                let tagged = values.iter().enumerate().filter(|(n, _)| *n != other);
                let pick = |selector, (n, value): (usize, &Option<u64>)| {
                    stored.eq(i128::from(value.unwrap_or(0))).select(self.usize(n), selector)
                };
                let selector = tagged.fold(self.usize(other), pick);
                return Ok(if choice.is_option() { selector.ne(0) } else { selector });
            }
            Value::Choice(selector, options) => {
                self.branch(*selector, options, &mut |this, option| Ok(this.selector(option)?.into()))?
            }
            _ => self.part(place, 0)?,
        };
        self.scalar(&selector)
    }

    /// Part `n` of an enum in memory, as [`Kind::Enum`] and [`Kind::Option`] count them.
    pub(super) fn variant_in_memory(
        &mut self,
        place: &Value<'a>,
        choice: &'a Enum,
        n: usize,
    ) -> Flow<Value<'a>> {
        match n {
            0 => self.selector(place).map(Value::from),
            _ if choice.is_option() => self.part(&packed(place, choice, 0, &choice.variants[1]), 0),
            _ => Ok(packed(place, choice, 0, &choice.variants[n - 1])),
        }
    }

    pub(super) fn write_enum(&mut self, place: &Value<'a>, choice: &'a Enum, source: &Value<'a>) -> Flow<()> {
        let Some(tag) = &choice.tag else { unreachable!("it has been refused") };
        let source = &self.plain(source)?;
        let selector = self.selector(source)?.cast(Scalar::U64);
        for (n, value) in tag.values.iter().enumerate() {
            self.when(selector.eq(n as i128), |this| {
                if let Some(value) = value {
                    let value = this.code.constant(tag.written, *value);
                    this.write(&packed(place, choice, tag.offset, of(tag.written)), &value.into())?;
                }
                if choice.variant(n).fields.is_empty() {
                    return Ok(());
                }
                let part = if choice.is_option() { 1 } else { 1 + n };
                let (to, from) = (this.part(place, part)?, this.part(source, part)?);
                this.write(&to, &from)
            })?;
        }
        Ok(())
    }

    /// The word that holds a scalar inside an enum, and how many bits lie below the scalar there.
    fn word(&self, place: &Value<'a>) -> Option<(Value<'a>, i128)> {
        let Value::Memory { array, index, path, ty: Ty::Scalar(_), packed: Some((word, offset)) } = place
        else {
            return None;
        };
        let path = [&path[..], &[Step::Element(self.usize(offset / word.bytes()))]].concat();
        let holder = Value::Memory { array: *array, index: *index, path, ty: of(*word), packed: None };
        Some((holder, 8 * (offset % word.bytes()) as i128))
    }

    pub(super) fn read_packed(&mut self, place: &Value<'a>) -> Flow<Option<Term<'a>>> {
        let (Some((word, shift)), Value::Memory { ty: Ty::Scalar(ty), .. }) = (self.word(place), place)
        else {
            return Ok(None);
        };
        let bits = (self.scalar(&word)? >> shift).cast(ty::unsigned(ty.bytes()));
        Ok(Some(bits.of_leaf(*ty)))
    }

    /// Says whether the place was a scalar inside an enum.
    pub(super) fn write_packed(&mut self, place: &Value<'a>, source: &Value<'a>) -> Flow<bool> {
        let Some((word, shift)) = self.word(place) else { return Ok(false) };
        let (value, address) = (self.scalar(source)?, self.address(&word).expect("a word is a scalar"));
        let mut bits = value.with_sign(false).cast(address.ty) << shift;
        if value.ty.bytes() < address.ty.bytes() {
            bits = bits | self.scalar(&word)? & !(((1i128 << value.bits()) - 1) << shift);
        }
        self.code.emit(Stmt::Store(address, bits.expr()));
        Ok(true)
    }
}

/// What lies at `offset` in the enum at `place`.
fn packed<'a>(place: &Value<'a>, choice: &Enum, offset: usize, part: &'a Ty) -> Value<'a> {
    let mut place = place.clone();
    if let Value::Memory { ty, packed, .. } = &mut place {
        let (word, start) = packed.unwrap_or((choice.word(), 0));
        (*ty, *packed) = (part, Some((word, start + offset)));
    }
    place
}
