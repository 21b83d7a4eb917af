//! The methods that [`builtins`](crate::builtins) names, each chosen by its receiver's real type.

mod array;
mod complex;
mod float;
mod integer;
mod ndarray;
mod option;

use super::term::Term;
use super::ty::{Field, Struct, Ty};
use super::value::{Kind, Value};
use super::{Flow, Linker};
use crate::builtins;
use crate::ir::{BinaryOp, Expr, Hole, Op, UnaryOp};
use crate::low::{Intrinsic, Math, fold};
use crate::types::Scalar;

/// The methods of the operator traits.
const OPERATORS: [(&str, BinaryOp); 11] = {
    use BinaryOp::*;
    [
        ("add", Add),
        ("sub", Sub),
        ("mul", Mul),
        ("div", Div),
        ("rem", Rem),
        ("eq", Eq),
        ("ne", Ne),
        ("lt", Lt),
        ("le", Le),
        ("gt", Gt),
        ("ge", Ge),
    ]
};

/// The methods of `num_traits::ToPrimitive`.
const CONVERSIONS: [(&str, Scalar); 12] = {
    use Scalar::*;
    [
        ("to_u8", U8),
        ("to_u16", U16),
        ("to_u32", U32),
        ("to_u64", U64),
        ("to_usize", U64),
        ("to_i8", I8),
        ("to_i16", I16),
        ("to_i32", I32),
        ("to_i64", I64),
        ("to_isize", I64),
        ("to_f32", F32),
        ("to_f64", F64),
    ]
};

/// The functions of `num_traits::FloatConst`. Each rounds to `f32`'s own constant.
const FLOAT_CONSTANTS: [(&str, f64); 8] = {
    use std::f64::consts::*;
    [
        ("PI", PI),
        ("TAU", TAU),
        ("E", E),
        ("SQRT_2", SQRT_2),
        ("LN_2", LN_2),
        ("LN_10", LN_10),
        ("FRAC_PI_2", FRAC_PI_2),
        ("FRAC_1_PI", FRAC_1_PI),
    ]
};

fn operator(name: &str) -> Option<BinaryOp> {
    OPERATORS.iter().find(|(known, _)| *known == name).map(|(_, op)| *op)
}

impl<'a> Linker<'a> {
    pub(super) fn method_call(
        &mut self,
        receiver: &'a Expr,
        name: &str,
        args: &'a [Expr],
        [callee, ty]: [Option<Hole>; 2],
    ) -> Flow<Value<'a>> {
        let mutates = builtins::mutates(name);
        let place = if mutates { self.mutable_place(receiver)? } else { self.place(receiver)? };
        let place = self.peel(&place);
        let place =
            self.behind_deref(place, callee, mutates || matches!(receiver.op, Op::Ref { mutable: true }))?;
        let place = self.peel(&place);
        // The arguments may change a receiver that is taken by value.
        let borrows =
            mutates || name == "as_ref" || matches!(self.kind(&place), Some(Kind::Array(..) | Kind::Growing));
        let receiver = if borrows { place } else { self.read(&place)? };
        let args = self.eval_all(args)?;
        self.method(&receiver, name, &args, ty)
    }

    fn method(
        &mut self,
        receiver: &Value<'a>,
        name: &str,
        args: &[Value<'a>],
        ty: Option<Hole>,
    ) -> Flow<Value<'a>> {
        if let (Some(op), [right]) = (operator(name), args) {
            return self.binary(op, receiver, right);
        }
        match (name, args, self.kind(receiver)) {
            ("clone", [], Some(Kind::Array(..))) if self.len(receiver)?.leaf().is_none() => {
                self.refuse("copy an array whose length is not fixed: it has no heap")
            }
            // What `cmp` and `partial_cmp` order a value by is the value itself.
            ("clone" | "key", [], _) => self.read(receiver),
            ("into" | "as_", [], _) => self.associated("from", std::slice::from_ref(receiver), ty),
            ("fitted", [], _) => self.fitted(receiver, ty),
            ("elements", [], Some(Kind::Array(..))) => Ok(receiver.clone().borrowed()),
            ("elements", ..) => self.cannot(receiver, "loop over this value"),
            ("as_shape", [], _) => match self.copied(receiver)? {
                shape if shape.is_plain(&|leaf| matches!(leaf, Value::Scalar(_))) => {
                    Ok(Value::parts(Kind::Tuple, shape.terms()))
                }
                other => self.cannot(&other, "take this for a shape"),
            },
            ("note_order", [], _) => match self.scalar(receiver)? {
                is_same if is_same.is(1) => Ok(Value::unit()),
                is_same => self.note(crate::low::Fault::SAME_ORDER, &[is_same]).map(|()| Value::unit()),
            },
            ("collected", [item], _) => {
                self.scalar(receiver).and_then(|len| self.collected(len, item.clone()))
            }
            ("expect_shape", [other], _) => {
                self.assume_same(&receiver.terms(), &other.terms()).map(|()| Value::unit())
            }
            ("push", [row], Some(Kind::Owner(_))) => self.push_row(receiver, row).map(|()| Value::unit()),
            ("volume" | "unflatten" | "pattern", _, Some(Kind::Tuple)) => {
                self.shape_method(receiver, name, args)
            }
            ("rank", [is_stable, is_reversed], _) => self.rank(receiver, is_stable, is_reversed),
            ("neg", [], _) => self.unary(UnaryOp::Neg, receiver),
            ("min" | "max", [other], _) => self.min_or_max(name, receiver, other),
            ("cmp", [other], _) => self.ordering(receiver, other).map(|sign| self.as_ordering(sign)),
            ("partial_cmp", [other], _) => {
                let ordering = self.ordering(receiver, other)?;
                let is_ordered = ordering.ne(0) | self.compare(BinaryOp::Eq, receiver, other)?;
                Ok(Value::option(is_ordered, self.as_ordering(ordering)))
            }
            ("then" | "then_some", [make], None) => self.then(receiver, name, make),
            (.., Some(Kind::Option)) => self.option_method(receiver, name, args),
            (.., Some(Kind::Array(..))) => self.array_method(receiver, name, args),
            (.., Some(Kind::Complex)) => self.complex_method(receiver, name, args),
            (.., Some(Kind::Growing)) => self.growing_method(receiver, name, args),
            (.., Some(Kind::Range(inclusive))) => self.range_method(receiver, inclusive, name, args),
            (.., Some(Kind::Code(code))) if *code == *super::ty::ORDERING => {
                self.ordering_method(receiver, name, args)
            }
            (.., Some(_)) => self.unknown(name, "a struct, an enum or a tuple"),
            (.., None) => {
                let x = self.scalar(receiver)?;
                let args = args.iter().map(|arg| self.scalar(arg)).collect::<Flow<Vec<_>>>()?;
                if let Some((_, to)) = CONVERSIONS.iter().find(|(known, _)| *known == name) {
                    return Ok(self.convert(x, *to));
                }
                match name {
                    "is_zero" => Ok(x.eq(0).into()),
                    "is_one" => Ok(x.eq(1).into()),
                    // How often a length must be halved, rounding up, to leave 1.
                    "halvings" => {
                        let zeros = (x.max(1) - 1).call(Intrinsic::LeadingZeros, &[]);
                        Ok((self.usize(64) - zeros.cast(Scalar::U64)).into())
                    }
                    // What `total_cmp` orders a number by.
                    "total_key" => Ok(float::total_key(x).into()),
                    "to_le_bytes" | "to_be_bytes" => Ok(to_bytes(x, name == "to_be_bytes")),
                    _ if x.ty.is_float() => self.float_method(x, name, &args),
                    _ => self.integer_method(x, name, &args),
                }
            }
        }
    }

    /// The place of a key among those of all iterations, in the order that `derive` or `partial_cmp` gives.
    fn rank(&mut self, key: &Value<'a>, is_stable: &Value<'a>, is_reversed: &Value<'a>) -> Flow<Value<'a>> {
        fn has_variants(value: &Value) -> bool {
            matches!(value, Value::Parts(kind, parts) if matches!(kind, Kind::Option | Kind::Enum(_)) || parts.iter().any(has_variants))
        }
        let (key, is_reversed) = (self.copied(key)?, self.scalar(is_reversed)?.is(1));
        if has_variants(&key) || !key.is_plain(&|leaf| matches!(leaf, Value::Scalar(_))) {
            return self.refuse("sort by a key that is not made of numbers alone");
        }
        let unsigned = |part: Term<'a>| {
            // Adding zero makes the two zeros one.
            let part = if part.ty.is_float() { float::total_key(part + 0.0) } else { part };
            let part = if part.ty.is_signed() { part ^ part.ty.limits().0 } else { part }.with_sign(false);
            if is_reversed { !part } else { part }
        };
        let parts: Vec<_> = key.terms().into_iter().map(unsigned).collect();
        Ok(self.scalar(is_stable)?.call(Intrinsic::Rank, &parts).into())
    }

    fn range_method(
        &mut self,
        range: &Value<'a>,
        inclusive: bool,
        name: &str,
        args: &[Value<'a>],
    ) -> Flow<Value<'a>> {
        let below = if inclusive { BinaryOp::Le } else { BinaryOp::Lt };
        Ok(match (name, args, self.ends(range)?) {
            ("contains", [item], (start, end)) => {
                let (x, always) = (self.scalar(item)?, self.bool(true));
                start.map_or(always, |start| start.le(x)) & end.map_or(always, |end| x.binary(below, end))
            }
            ("is_empty", [], (Some(start), Some(end))) => !start.binary(below, end),
            ("len", [], (Some(start), Some(end))) => super::items::range_count(start, end, inclusive, false),
            ("start" | "end", [], _) => return self.field(range, name).map(Value::borrowed),
            _ => return self.unknown(name, "a range"),
        }
        .into())
    }

    fn ordering_method(&mut self, ordering: &Value<'a>, name: &str, args: &[Value<'a>]) -> Flow<Value<'a>> {
        let sign = self.scalar(ordering)?;
        match (name, args) {
            ("reverse", []) => Ok(self.as_ordering(-sign)),
            ("then", [next]) => self.pick(sign.eq(0), next.clone(), ordering.clone()),
            ("then_with", [next]) => {
                self.either(sign.eq(0), |this| this.apply(next, &[]), |_| Ok(ordering.clone()))
            }
            _ => match name.strip_prefix("is_").and_then(operator) {
                Some(op) => Ok(sign.binary(op, 0).into()),
                None => self.unknown(name, "an `Ordering`"),
            },
        }
    }

    /// `Some(x as to)`, unless that would saturate or wrap.
    fn convert(&self, x: Term<'a>, to: Scalar) -> Value<'a> {
        let (least, greatest) = to.limits();
        let fits = if to.is_float() {
            self.bool(true)
        } else if x.ty.is_float() {
            // Both limits are zero or a power of two, which a float holds exactly.
            x.math(Math::Trunc).ge(least) & x.lt(greatest + 1)
        } else {
            x.ge(least.max(x.ty.limits().0)) & x.le(greatest.min(x.ty.limits().1))
        };
        Value::option(fits, x.cast(to))
    }

    /// `value.try_into().unwrap()`
    fn fitted(&mut self, value: &Value<'a>, ty: Option<Hole>) -> Flow<Value<'a>> {
        let failure = |error| format!("called `Result::unwrap()` on an `Err` value: {error}(())");
        match (value, self.frame().ty(ty)) {
            (Value::Scalar(x), Some(&Ty::Scalar(to))) if x.ty.is_integer() && to.is_integer() => {
                let fits = self.is_some(&self.convert(*x, to))?;
                self.check(fits, &failure("TryFromIntError"), &[]).map(|()| x.cast(to).into())
            }
            (_, Some(&Ty::Array(_, len))) if matches!(self.kind(value), Some(Kind::Array(..))) => {
                let fits = self.len(value)?.eq(self.usize(len));
                self.check(fits, &failure("TryFromSliceError"), &[])?;
                let items =
                    (0..len).map(|n| self.element(value, self.usize(n)).and_then(|item| self.read(&item)));
                Ok(Value::Parts(Kind::ARRAY, items.collect::<Flow<_>>()?))
            }
            _ => self.refuse("try to convert anything but an integer to another, or a slice to an array"),
        }
    }

    fn unknown<T>(&self, name: &str, receiver: &str) -> Flow<T> {
        self.refuse(format_args!("call `{name}` on {receiver}"))
    }

    /// `Type::name(args)`, which gives a `ty`.
    pub(super) fn associated(
        &mut self,
        name: &str,
        args: &[Value<'a>],
        hole: Option<Hole>,
    ) -> Flow<Value<'a>> {
        match (name, args) {
            ("::from_fn", [make]) => {
                let items = (0..self.array_len(hole)?).map(|n| self.apply(make, &[self.usize(n).into()]));
                return Ok(Value::Parts(Kind::ARRAY, items.collect::<Flow<_>>()?));
            }
            ("::swap", [first, second]) => {
                let (first, second) = (self.target(first), self.target(second));
                let Some((first, second)) = first.zip(second) else {
                    return self.unknown("swap", "these values");
                };
                return self.swap(&first, &second).map(|()| Value::unit());
            }
            ("::replace" | "::take", [place, given @ ..]) => {
                let new = given
                    .first()
                    .cloned()
                    .or_else(|| self.frame().ty(hole).map(|ty| Value::zero(self.code, ty)));
                let Some((place, new)) = self.target(place).zip(new) else {
                    return self.unknown(&name[2..], "this value");
                };
                let old = self.read(&place)?;
                return self.write(&place, &new).map(|()| old);
            }
            ("::identity" | "::black_box", [value]) => return Ok(value.clone()),
            ("::min" | "::max", [left, right]) => return self.min_or_max(&name[2..], left, right),
            ("::transmute_copy", [source]) => return self.rewrap(source, hole),
            ("::sum", [is_first, total, item]) => {
                return if self.scalar(is_first)?.is(1) {
                    self.associated("empty_sum", &[], hole)
                } else {
                    self.binary(BinaryOp::Add, total, item)
                };
            }
            ("::Axis", [axis]) => return Ok(Value::parts(Kind::Tuple, [axis.clone()])),
            _ => {}
        }
        let Some(ty) = self.frame().ty(hole).filter(|_| builtins::is_constructor(name)) else {
            let Some((receiver, args)) = args.split_first() else { return self.unknown(name, "this type") };
            let receiver = self.peel(receiver);
            return self.method(&receiver, name, args, hole);
        };
        let args = args.iter().map(|arg| self.plain(arg)).collect::<Flow<Vec<_>>>()?;
        let blank = Value::zero(self.code, ty);
        match (ty, name, &args[..]) {
            (Ty::Scalar(ty), ..) => self.scalar_constructor(*ty, name, &args).map(Value::from),
            _ if self.kind(&blank) == Some(Kind::Complex) => {
                self.complex_constructor(&blank, if name == "empty_sum" { "zero" } else { name }, &args)
            }
            (Ty::Enum(option), _, [Value::Scalar(x)]) if option.is_option() => {
                match option.variant(1).fields[0].ty {
                    Ty::Scalar(to) => Ok(self.convert(*x, to)),
                    _ => self.unknown(name, "this type"),
                }
            }
            (Ty::Array(..), "from", [Value::Parts(Kind::Tuple, parts)]) => {
                Ok(Value::Parts(Kind::ARRAY, parts.clone()))
            }
            (Ty::Code(code), "from", [Value::Scalar(x)]) if code.name == "char" => {
                Ok(Value::parts(Kind::Code(code), [x.cast(code.scalar)]))
            }
            (_, "from", [same]) if self.kind(same) == self.kind(&blank) => Ok(same.clone()),
            _ => self.unknown(name, "this type, unless its `impl` has `#[offload]`"),
        }
    }

    /// Puts a struct or a number into a struct that has no other field, or takes a struct out.
    fn rewrap(&mut self, source: &Value<'a>, ty: Option<Hole>) -> Flow<Value<'a>> {
        let wraps = |outer: &Struct, inner: &Struct| {
            outer.size == inner.size
                && matches!(&outer.fields[..], [Field { ty: Ty::Struct(only), .. }] if **only == *inner)
        };
        let source = self.plain(source)?;
        match (self.kind(&source), self.frame().ty(ty)) {
            (Some(Kind::Struct(from)), Some(Ty::Struct(to))) if wraps(from, to) => self.part(&source, 0),
            (Some(Kind::Struct(from)), Some(Ty::Struct(to))) if wraps(to, from) => {
                Ok(Value::parts(Kind::Struct(to), [source]))
            }
            (None, Some(Ty::Struct(to))) if matches!((&source, &to.fields[..]), (Value::Scalar(number), [only]) if only.ty == Ty::Scalar(number.ty) && only.ty.size() == to.size) => {
                Ok(Value::parts(Kind::Struct(to), [source]))
            }
            _ => self.refuse("transmute anything but a struct to or from its only field"),
        }
    }

    fn scalar_constructor(&mut self, ty: Scalar, name: &str, args: &[Value<'a>]) -> Flow<Term<'a>> {
        let code = self.code;
        let float = |single: f32, double: f64| {
            code.constant(ty, fold::round(ty, if ty == Scalar::F32 { single.into() } else { double }))
        };
        Ok(match (name, args) {
            ("of" | "from", [Value::Scalar(x)]) => x.cast(ty),
            ("from", [character @ Value::Parts(Kind::Code(code), _)]) if code.name == "char" => {
                self.scalar(character)?.cast(ty)
            }
            ("empty_sum", []) => code.constant(ty, fold::identity(crate::ir::Reducer::Add, ty)),
            ("from_bits", [Value::Scalar(bits)]) => bits.call(Intrinsic::Reinterpret(ty), &[]),
            ("from_le_bytes" | "from_be_bytes", [bytes]) => {
                let mut bytes = self.split(bytes)?;
                if name == "from_be_bytes" {
                    bytes.reverse();
                }
                let mut bits = code.constant(ty, 0).with_sign(false);
                for (byte, n) in bytes.iter().zip(0..) {
                    bits = bits | self.scalar(byte)?.cast(bits.ty) << (8 * n as i128);
                }
                if ty.is_float() { bits.call(Intrinsic::Reinterpret(ty), &[]) } else { bits.cast(ty) }
            }
            ("zero", []) => code.number(ty, 0),
            ("one", []) => code.number(ty, 1),
            ("min_value", []) if !ty.is_float() => code.number(ty, ty.limits().0),
            ("max_value", []) if !ty.is_float() => code.number(ty, ty.limits().1),
            ("min_value", []) => float(f32::MIN, f64::MIN),
            ("max_value", []) => float(f32::MAX, f64::MAX),
            ("min_positive_value", []) => float(f32::MIN_POSITIVE, f64::MIN_POSITIVE),
            ("epsilon", []) => float(f32::EPSILON, f64::EPSILON),
            ("infinity", []) => float(f32::INFINITY, f64::INFINITY),
            ("neg_infinity", []) => float(f32::NEG_INFINITY, f64::NEG_INFINITY),
            ("nan", []) => float(f32::NAN, f64::NAN),
            ("neg_zero", []) => float(-0.0, -0.0),
            _ => match FLOAT_CONSTANTS.iter().find(|known| known.0 == name) {
                Some(&(_, value)) => float(value as f32, value),
                None => return self.unknown(name, "a number"),
            },
        })
    }

    /// Raises `base` to an unsigned power by squaring, in the order that `std` and compiler-rt share.
    /// `multiply` is told whether its left operand is the running product, which starts as `one`.
    fn power(
        &mut self,
        [one, base]: [Value<'a>; 2],
        exponent: Term<'a>,
        multiply: &mut dyn FnMut(&mut Self, &Value<'a>, &Value<'a>, bool) -> Flow<Value<'a>>,
    ) -> Flow<Value<'a>> {
        let (product, base) = (self.temporary(&one, "power")?, self.temporary(&base, "base")?);
        let left = self.cell(exponent, "exponent");
        self.block(|this, end| {
            let mut step = |this: &mut Self| {
                let bits = this.get(left);
                this.when((bits & 1).ne(0), |this| {
                    multiply(this, &product, &base, true).and_then(|it| this.write(&product, &it))
                })?;
                this.leave_if(bits.le(1), end, Value::unit())?;
                this.set(left, bits >> 1);
                multiply(this, &base, &base, false).and_then(|square| this.write(&base, &square))
            };
            if exponent.leaf().is_none() {
                return this.forever(step);
            }
            loop {
                step(this)?;
            }
        })?;
        self.read(&product)
    }
}

fn to_bytes(x: Term<'_>, big_endian: bool) -> Value<'_> {
    let (bits, len) = (x.with_sign(false), x.bits() / 8);
    let byte = |n| (bits >> (8 * if big_endian { len - 1 - n } else { n })).cast(Scalar::U8);
    Value::parts(Kind::ARRAY, (0..len).map(byte))
}
