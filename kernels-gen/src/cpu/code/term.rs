//! Values of Rust's scalar types, for one iteration or for a strip of them, with Rust's operations.

use super::{Arith, Builder, Form, Id, Lane, Node, Op, Relation, Test, Ty, Unary};
use crate::ir::{BinaryOp, Reducer};
use crate::low::{Intrinsic, fold};
use crate::types::Scalar;

#[derive(Clone, Copy)]
pub struct Term<'a> {
    pub code: &'a Builder,
    pub ty: Scalar,
    /// Whether it has a value for each lane of a strip. A `Bool` is then a mask.
    pub varies: bool,
    pub(super) id: Id,
    /// The second register of 64-bit lanes, or of a mask for them.
    pub(super) high: Option<Id>,
}

impl PartialEq for Term<'_> {
    fn eq(&self, other: &Self) -> bool {
        (self.id, self.high) == (other.id, other.high)
    }
}

/// A term, or a number that takes the other operand's type.
pub trait Operand<'a>: Copy {
    fn beside(self, other: Term<'a>) -> Term<'a>;
}

impl<'a> Operand<'a> for Term<'a> {
    fn beside(self, _: Term<'a>) -> Term<'a> {
        self
    }
}

impl<'a> Operand<'a> for i128 {
    fn beside(self, other: Term<'a>) -> Term<'a> {
        let ty = other.ty;
        other
            .code
            .constant(ty, if ty.is_float() { fold::round(ty, self as f64) } else { fold::wrap(ty, self) })
    }
}

impl<'a> Operand<'a> for f64 {
    fn beside(self, other: Term<'a>) -> Term<'a> {
        other.code.constant(other.ty, fold::round(other.ty, self))
    }
}

pub(super) fn lane_of(ty: Scalar) -> Lane {
    match ty {
        Scalar::F32 => Lane::F32,
        Scalar::F64 => Lane::F64,
        Scalar::U64 | Scalar::I64 => Lane::I64,
        _ => Lane::I32,
    }
}

/// The integer type of this many bytes.
pub(super) fn integer(bytes: usize, signed: bool) -> Scalar {
    use Scalar::*;
    [[U8, U16, U32, U64], [I8, I16, I32, I64]][usize::from(signed)][bytes.ilog2() as usize]
}

impl Builder {
    pub fn constant(&self, ty: Scalar, leaf: u64) -> Term<'_> {
        self.scalar(ty, self.code.borrow_mut().constant(Ty::scalar(lane_of(ty)), leaf))
    }

    pub fn usize(&self, value: usize) -> Term<'_> {
        self.constant(Scalar::U64, value as u64)
    }

    pub fn bool(&self, truth: bool) -> Term<'_> {
        self.constant(Scalar::Bool, truth.into())
    }

    pub(super) fn scalar(&self, ty: Scalar, id: Id) -> Term<'_> {
        Term { code: self, ty, varies: false, id, high: None }
    }

    pub(super) fn make(&self, node: Node) -> Id {
        self.code.borrow_mut().make(node)
    }
}

impl<'a> Term<'a> {
    pub(super) fn ids(self) -> impl Iterator<Item = Id> + use<> {
        [self.id].into_iter().chain(self.high)
    }

    /// The type of each of its registers.
    pub(super) fn register(self) -> Ty {
        match (self.varies, self.ty) {
            (false, ty) => Ty::scalar(lane_of(ty)),
            (true, Scalar::Bool) => {
                Ty { lane: if self.high.is_some() { Lane::I64 } else { Lane::I32 }, form: Form::Mask }
            }
            (true, ty) => Ty { lane: lane_of(ty), form: Form::Vector },
        }
    }

    /// Its value, if that is one constant in all lanes.
    pub fn leaf(self) -> Option<u64> {
        let bits =
            self.code.code.borrow().bits(self.id).filter(|_| self.high.is_none_or(|high| high == self.id))?;
        Some(if self.ty.is_float() { bits } else { fold::wrap(self.ty, bits.into()) })
    }

    pub fn like(self, number: impl Operand<'a>) -> Self {
        number.beside(self)
    }

    /// The same registers, which must be right for the other type too.
    pub fn retyped(self, ty: Scalar) -> Self {
        Term { ty, ..self }
    }

    pub fn with_sign(self, signed: bool) -> Self {
        self.retyped(integer(self.ty.bytes().max(4), signed))
    }

    /// The same value in each lane.
    pub fn spread(self) -> Self {
        match (self.ty, self.leaf()) {
            _ if self.varies => self,
            (Scalar::Bool, Some(leaf)) => {
                let ty = Ty { lane: Lane::I32, form: Form::Mask };
                Term {
                    varies: true,
                    id: self.code.code.borrow_mut().constant(ty, leaf.wrapping_neg()),
                    ..self
                }
            }
            (Scalar::Bool, None) => self.retyped(Scalar::I32).spread().gt(0),
            _ => {
                let ty = Ty { form: Form::Vector, ..self.register() };
                let id = self.code.make(Node::new(Op::Splat, ty, [self.id]));
                Term { varies: true, id, high: ty.lane.is_wide().then_some(id), ..self }
            }
        }
    }

    /// A mask for 64-bit lanes if `is_pair`, and otherwise for 32-bit ones. Other terms stay as they are.
    pub fn resized(self, is_pair: bool) -> Self {
        if self.ty != Scalar::Bool || !self.varies || self.high.is_some() == is_pair {
            return self;
        }
        self.converted(Scalar::Bool, if is_pair { Lane::I64 } else { Lane::I32 }, true)
    }

    /// Two operands in one form.
    fn level(self, other: impl Operand<'a>) -> (Self, Self) {
        let other = other.beside(self);
        if !self.varies && !other.varies {
            return (self, other);
        }
        let is_pair =
            [self, other].iter().all(|side| side.high.is_some() || !side.varies || side.leaf().is_some());
        (self.spread().resized(is_pair), other.spread().resized(is_pair))
    }

    /// Makes a node of this term's type from each register of the operands, which have its form.
    pub(super) fn map<const N: usize>(self, op: Op, operands: [Self; N]) -> Self {
        let node = |ids| self.code.make(Node::new(op, self.register(), ids));
        let id = node(operands.map(|operand| operand.id));
        Term {
            id,
            high: self.high.map(|_| node(operands.map(|operand| operand.high.unwrap_or(operand.id)))),
            ..self
        }
    }

    pub(super) fn arith(self, op: Arith, other: impl Operand<'a>) -> Self {
        let (a, b) = self.level(other);
        a.map(Op::Arith(op), [a, b])
    }

    pub fn unary(self, op: Unary) -> Self {
        self.map(Op::Unary(op), [self])
    }

    /// Brings a narrow integer back into its type.
    pub(super) fn wrapped(self) -> Self {
        let (unused, word) = (32 - 8 * self.ty.bytes() as i128, self.with_sign(self.ty.is_signed()));
        match self.ty {
            Scalar::I8 | Scalar::I16 => (word << unused >> unused).retyped(self.ty),
            Scalar::U8 | Scalar::U16 => (word & self.ty.limits().1).retyped(self.ty),
            _ => self,
        }
    }

    /// As `low` means it, except that a float has no `Rem` here, and that 64-bit lanes divide only by constants.
    pub fn binary(self, op: BinaryOp, other: impl Operand<'a>) -> Self {
        use BinaryOp::*;
        let (other, signed) = (other.beside(self), self.ty.is_signed());
        if let (Some(a), Some(b), false) = (self.leaf(), other.leaf(), self.varies || other.varies) {
            let is_bitwise = matches!(op, BitAnd | BitOr | BitXor);
            let leaf = fold::binary(op, if is_bitwise { Scalar::U64 } else { self.ty }, a, b);
            return self.code.constant(if op.is_comparison() { Scalar::Bool } else { self.ty }, leaf);
        }
        match op {
            Add => self.arith(Arith::Add, other).wrapped(),
            Sub => self.arith(Arith::Sub, other).wrapped(),
            Mul if self.ty.is_float() => self.arith(Arith::Mul, other),
            Mul => self.multiply(other).wrapped(),
            Div if self.ty.is_float() => self.divide_floats(other),
            Div | Rem => self.divide(op, other),
            BitAnd => self.arith(Arith::And, other),
            BitOr => self.arith(Arith::Or, other),
            BitXor => self.arith(Arith::Xor, other),
            Shl | Shr => {
                let amount = other.cast(self.with_sign(false).ty) & (8 * self.ty.bytes() as i128 - 1);
                match op {
                    Shl => self.arith(Arith::Shl, amount).wrapped(),
                    _ if signed && self.is_poor_pair(amount) => {
                        let sign = self.code.constant(Scalar::U64, 1 << 63) >> amount;
                        (((self.with_sign(false) >> amount) ^ sign) - sign).retyped(self.ty)
                    }
                    _ => self.arith(Arith::Shr { signed }, amount),
                }
            }
            _ if self.ty == Scalar::Bool => match op {
                Eq => !(self ^ other),
                Ne => self ^ other,
                Lt => !self & other,
                Le => !self | other,
                _ => other.binary(if op == Gt { Lt } else { Le }, self),
            },
            Eq => self.compare(Relation::Equal, other),
            Ne => !self.compare(Relation::Equal, other),
            Lt => self.compare(Relation::Less { signed }, other),
            Le if self.ty.is_float() => self.compare(Relation::AtMost, other),
            Le => !other.lt(self),
            Gt => other.lt(self),
            Ge => other.le(self),
        }
    }

    /// Whether an operation on the two is on 64-bit lanes, for which only AVX-512 has a full set of instructions.
    pub(super) fn is_poor_pair(self, other: Self) -> bool {
        (self.varies || other.varies) && self.ty.bytes() == 8 && !self.code.isa.has_mask_registers()
    }

    fn multiply(self, other: Self) -> Self {
        match (self.leaf(), other.leaf()) {
            (Some(_), None) => other.retyped(self.ty).multiply(self),
            (_, Some(factor)) if factor.is_power_of_two() => {
                self.arith(Arith::Shl, i128::from(factor.ilog2()))
            }
            (_, factor) if self.is_poor_pair(other) => {
                let [a, b] = [self, other].map(|side| side.with_sign(false));
                let crossed = (a >> 32).multiply_halves(b);
                let is_short = factor.is_some_and(|factor| factor >> 32 == 0);
                let crossed = if is_short { crossed } else { crossed + a.multiply_halves(b >> 32) };
                (a.multiply_halves(b) + (crossed << 32)).retyped(self.ty)
            }
            _ => self.arith(Arith::Mul, other),
        }
    }

    /// The product of the low halves of 64-bit lanes.
    pub fn multiply_halves(self, other: Self) -> Self {
        self.spread().arith(Arith::MulHalves, other)
    }

    fn compare(self, mut relation: Relation, other: Self) -> Self {
        let (mut a, mut b) = self.level(other);
        if relation == (Relation::Less { signed: false })
            && a.varies
            && self.code.isa == super::Isa::Avx2
            && !a.ty.is_float()
        {
            relation = Relation::Less { signed: true };
            if a.ty.bytes() >= 4 {
                [a, b] = [a, b].map(|side| side ^ (1 << (8 * self.ty.bytes() - 1)));
            }
        }
        a.retyped(Scalar::Bool).map(Op::Compare(Test { relation, ty: a.register(), negated: false }), [a, b])
    }

    /// `if self { then } else { otherwise }`.
    pub fn select(self, then: Self, otherwise: impl Operand<'a>) -> Self {
        let otherwise = otherwise.beside(then);
        if let Some(truth) = self.leaf() {
            return if truth != 0 { then } else { otherwise };
        }
        if then.ty == Scalar::Bool {
            return if then == otherwise { then } else { (self & then) | (!self & otherwise) };
        }
        if !(self.varies || then.varies || otherwise.varies) {
            let (test, [a, b]) = self.code.code.borrow_mut().as_test(self.id);
            let args = [a, b, Some(then.id), Some(otherwise.id)];
            return Term {
                id: self.code.make(Node { op: Op::Select(test), ty: then.register(), args }),
                ..then
            };
        }
        let (a, b) = (then.spread(), otherwise.spread());
        let mask = self.spread().resized(a.high.is_some());
        let blend = |args| self.code.make(Node { op: Op::Blend, ty: a.register(), args });
        let id = blend([Some(a.id), Some(b.id), None, Some(mask.id)]);
        Term { id, high: a.high.map(|_| blend([a.high, b.high, None, mask.high])), ..a }
    }

    /// `if self < other { self } else { other }`, or with `is_max` the same for `>`.
    pub fn extreme(self, is_max: bool, other: impl Operand<'a>) -> Self {
        let (other, signed) = (other.beside(self), self.ty.is_signed());
        let is_direct = self.ty.is_float() || (self.varies || other.varies) && !self.is_poor_pair(other);
        match is_max {
            _ if self == other => self,
            _ if self.ty == Scalar::Bool => {
                self.binary(if is_max { BinaryOp::BitOr } else { BinaryOp::BitAnd }, other)
            }
            false if is_direct => self.arith(Arith::Min { signed }, other),
            true if is_direct => self.arith(Arith::Max { signed }, other),
            _ => if is_max { self.gt(other) } else { self.lt(other) }.select(self, other),
        }
    }

    /// Rust's `min` or `max`, which pass over a NaN.
    fn rust_extreme(self, is_max: bool, other: Self) -> Self {
        let is_number = |term: Self| term.leaf().is_some_and(|leaf| !fold::float(term.ty, leaf).is_nan());
        match self.ty.is_float() {
            true if is_number(other) => self.extreme(is_max, other),
            true if !is_number(self) => self.equals(self).select(other.extreme(is_max, self), other),
            _ => other.extreme(is_max, self),
        }
    }

    pub fn min(self, other: impl Operand<'a>) -> Self {
        self.rust_extreme(false, other.beside(self))
    }

    pub fn max(self, other: impl Operand<'a>) -> Self {
        self.rust_extreme(true, other.beside(self))
    }

    pub fn combine(self, reducer: Reducer, other: Self) -> Self {
        match reducer {
            Reducer::Add => self + other,
            Reducer::Mul => self * other,
            Reducer::And => self & other,
            Reducer::Or => self | other,
            Reducer::Xor => self ^ other,
            Reducer::Min => self.min(other),
            Reducer::Max => self.max(other),
        }
    }

    /// `self * factor + addend`, rounded once.
    pub fn mul_add(self, factor: impl Operand<'a>, addend: impl Operand<'a>) -> Self {
        let operands = [self, factor.beside(self), addend.beside(self)];
        let [(a, x), (b, y), (c, negates_addend)] = operands.map(Term::without_negation);
        let varies = operands.iter().any(|operand| operand.varies);
        let operands = [a, b, c].map(|operand| if varies { operand.spread() } else { operand });
        operands[0].map(Op::Fma { negates_product: x != y, negates_addend }, operands)
    }

    /// A float that is this one, or else its negation, and which of the two.
    fn without_negation(self) -> (Self, bool) {
        let (code, sign) = (self.code.code.borrow(), fold::round(self.ty, -0.0));
        let inner = |id| {
            code.with_constant(id, Arith::Xor, self.register()).filter(|&(_, c)| code.bits(c) == Some(sign))
        };
        match (inner(self.id), self.high.map(inner)) {
            (None, _) | (_, Some(None)) => (self, false),
            (Some((id, _)), high) => (Term { id, high: high.flatten().map(|(id, _)| id), ..self }, true),
        }
    }

    pub fn abs(self) -> Self {
        self & self.code.constant(self.ty, !fold::round(self.ty, -0.0) & lane_of(self.ty).ones())
    }

    pub fn copysign(self, sign: Self) -> Self {
        self.abs() | (sign & -0.0)
    }

    /// Whether `self op other` does not fit.
    pub fn overflows(self, op: BinaryOp, other: Self) -> Self {
        let (signed, result) = (self.ty.is_signed(), self.binary(op, other));
        match op {
            _ if self.ty.bytes() < 4 => self.with_sign(signed).binary(op, other).differs(result),
            BinaryOp::Add if signed => ((result ^ self) & (result ^ other)).lt(0),
            BinaryOp::Sub if signed => ((self ^ other) & (self ^ result)).lt(0),
            BinaryOp::Add => result.lt(self),
            BinaryOp::Sub => self.lt(other),
            _ => self.multiply_high(other).differs(if signed { result >> 63 } else { result.like(0) }),
        }
    }

    /// `CountOnes`, `LeadingZeros` or `TrailingZeros`.
    pub fn count(self, intrinsic: Intrinsic) -> Self {
        let bits = 8 * self.ty.bytes() as i128;
        let x = self.cast(integer(self.ty.bytes(), false));
        let (word, unused) = (x.with_sign(false), (32 - bits).max(0));
        let count = match intrinsic {
            Intrinsic::LeadingZeros if !x.varies => word.unary(Unary::LeadingZeros) - unused,
            Intrinsic::LeadingZeros => {
                return (!(0..bits.ilog2()).fold(x, |x, step| x | x >> (1 << step)))
                    .count(Intrinsic::CountOnes);
            }
            Intrinsic::TrailingZeros if !x.varies && unused == 0 => word.unary(Unary::TrailingZeros),
            Intrinsic::TrailingZeros => return (!x & (x - 1)).count(Intrinsic::CountOnes),
            _ if !x.varies => word.unary(Unary::CountOnes),
            _ => {
                let every = |byte: i128| byte * 0x0101_0101_0101_0101;
                let pairs = word - (word >> 1 & every(0x55));
                let nibbles = (pairs & every(0x33)) + (pairs >> 2 & every(0x33));
                let bytes = (nibbles + (nibbles >> 4)) & every(0x0f);
                (3..bits.ilog2()).fold(bytes, |sum, step| sum + (sum >> (1 << step))) & 0x7f
            }
        };
        count.cast(Scalar::U32)
    }
}

macro_rules! comparisons {
    ($($method:ident $op:ident),*) => {
        impl<'a> Term<'a> {$(
            pub fn $method(self, other: impl Operand<'a>) -> Self {
                self.binary(BinaryOp::$op, other)
            }
        )*}
    };
}

comparisons!(equals Eq, differs Ne, lt Lt, le Le, gt Gt, ge Ge);

macro_rules! operators {
    ($($method:ident $op:ident),*) => {$(
        impl<'a, T: Operand<'a>> std::ops::$op<T> for Term<'a> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(BinaryOp::$op, other)
            }
        }
    )*};
}

operators!(add Add, sub Sub, mul Mul, div Div, rem Rem, bitand BitAnd, bitor BitOr, bitxor BitXor, shl Shl, shr Shr);

impl std::ops::Neg for Term<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        if self.ty.is_float() { self ^ -0.0 } else { self.like(0) - self }
    }
}

impl std::ops::Not for Term<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self ^ -1
    }
}
