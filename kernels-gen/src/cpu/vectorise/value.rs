//! A value in each of the forms that may turn out to be wanted. Those that are not cost nothing.

use crate::cpu::code::Term;
use crate::ir::BinaryOp;
use crate::low::fold;
use crate::types::Scalar;

#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub term: Term<'a>,
    /// The low half of a 64-bit integer, as an `I32`, computed without the high half where that can be done.
    pub low: Term<'a>,
    /// Whether the 64-bit integer is its low half extended with zeros, and whether with its sign, in active lanes.
    pub extends: [bool; 2],
    line: Option<Line<'a>>,
    /// The factors of a float that is a product.
    pub factors: Option<(Term<'a>, Term<'a>)>,
}

/// If `holds`, an integer is `first + step * lane` in each active lane, wrapped into its type.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub first: Term<'a>,
    pub step: i64,
    pub holds: Term<'a>,
}

/// Keeps the span of a strip far from wrapping.
const LONGEST_STEP: u64 = 1 << 24;

pub fn is_long(ty: Scalar) -> bool {
    matches!(ty, Scalar::U64 | Scalar::I64)
}

impl<'a> From<Term<'a>> for Value<'a> {
    fn from(term: Term<'a>) -> Self {
        let extends =
            term.leaf().map_or([false; 2], |leaf| [leaf >> 32 == 0, i32::try_from(leaf as i64).is_ok()]);
        let low = if is_long(term.ty) { term.cast(Scalar::I32) } else { term };
        Value { term, low, extends: extends.map(|does| does && is_long(term.ty)), line: None, factors: None }
    }
}

impl<'a> Value<'a> {
    /// `first + lane`, for a `U64`.
    pub fn counting_from(first: Term<'a>) -> Self {
        let lanes = |ty| first.code.per_lane(ty, |lane| lane as u64);
        let line = Some(Line { first, step: 1, holds: first.code.bool(true) });
        Value {
            low: lanes(Scalar::I32) + first.cast(Scalar::I32),
            line,
            ..(lanes(Scalar::U64) + first).into()
        }
    }

    /// The 64-bit integer that extends `low`.
    pub fn extending(low: Term<'a>, ty: Scalar) -> Self {
        let extends = [!low.ty.is_signed(), low.ty.is_signed() || low.ty.bytes() < 4];
        Value { term: low.cast(ty), low: low.with_sign(true), extends, line: None, factors: None }
    }

    /// Notes that an `i32` would hold this 64-bit integer.
    pub fn fitting(self) -> Self {
        let term = if self.term.varies { self.low.cast(self.term.ty) } else { self.term };
        Value { term, extends: [self.extends[0] || !term.ty.is_signed(), true], ..self }
    }

    pub fn line(self) -> Option<Line<'a>> {
        if self.term.varies {
            self.line
        } else {
            Some(Line { first: self.term, step: 0, holds: self.term.code.bool(true) })
        }
    }

    fn along(self, line: Option<Line<'a>>) -> Self {
        let is_whole = self.term.ty.is_integer() && self.term.ty.bytes() >= 4;
        Value { line: line.filter(|line| is_whole && line.step.unsigned_abs() <= LONGEST_STEP), ..self }
    }

    /// The 32-bit type in which two 64-bit integers can be compared and divided.
    fn short_type(self, other: Self) -> Option<Scalar> {
        let both = |signed: usize| self.extends[signed] && other.extends[signed];
        let signed = both(1) && (both(0) || self.term.ty.is_signed());
        if signed { Some(Scalar::I32) } else { both(0).then_some(Scalar::U32) }
    }

    /// Whether lanes must divide one at a time.
    pub fn divides_singly(self, divisor: Self) -> bool {
        let varies = self.term.varies || divisor.term.varies;
        varies
            && is_long(self.term.ty)
            && divisor.term.leaf().is_none()
            && self.short_divisor(divisor).is_none()
    }

    /// `i32::MIN / -1` needs 64 bits.
    fn short_divisor(self, divisor: Self) -> Option<Scalar> {
        self.short_type(divisor).filter(|_| self.extends[0] || divisor.extends[0])
    }

    /// `fits` says that an `i32` would hold the result.
    pub fn binary(self, op: BinaryOp, other: Self, fits: bool) -> Self {
        use BinaryOp::*;
        let (a, b, ty) = (self.term, other.term, self.term.ty);
        let short = if matches!(op, Div | Rem) { self.short_divisor(other) } else { self.short_type(other) };
        let in_short = |short| self.low.retyped(short).binary(op, other.low.retyped(short));
        let mut result: Value = match (op, short) {
            (Mul, _) if ty.is_float() => Value { factors: Some((a, b)), ..(a * b).into() },
            _ if !is_long(ty) || !(a.varies || b.varies) => a.binary(op, b).into(),
            (Div | Rem, Some(short)) => Value::extending(in_short(short), ty),
            (_, Some(short)) if op.is_comparison() => in_short(short).into(),
            (Mul, _)
                if self.extends[0] && other.extends[0] && b.leaf().is_none_or(|by| !by.is_power_of_two()) =>
            {
                Value { low: self.low * other.low, ..a.multiply_halves(b).into() }
            }
            (Add | Sub | Mul | BitAnd | BitOr | BitXor, _) => {
                Value { low: in_short(Scalar::I32), ..a.binary(op, b).into() }
            }
            (Shl, _) if b.leaf().is_some_and(|by| by < 32) => Value { low: self.low << b, ..(a << b).into() },
            (Shr, _) if b.leaf().is_some_and(|by| by < 32) && self.extends[0] => {
                Value::extending(self.low.with_sign(false) >> b, ty)
            }
            _ => a.binary(op, b).into(),
        };
        let is_high_half = op == Shr && !ty.is_signed() && b.leaf().is_some_and(|by| by % 64 >= 32);
        result.extends[0] |=
            is_long(ty) && (is_high_half || op == BitAnd && (self.extends[0] || other.extends[0]));
        let result = if fits { result.fitting() } else { result };
        if !result.term.varies || !ty.is_integer() || ty.bytes() < 4 {
            return result;
        }
        let Some((x, y)) = self.line().zip(other.line()) else { return result };
        let line = |step: Option<i64>| {
            step.map(|step| Line { first: x.first.binary(op, y.first), step, holds: x.holds & y.holds })
        };
        let constant = |line: Line| line.first.leaf().filter(|_| line.step == 0).map(|leaf| leaf as i64);
        match op {
            Add => result.along(line(Some(x.step + y.step))),
            Sub => result.along(line(Some(x.step - y.step))),
            _ if x.step == 0 && y.step == 0 && !matches!(op, Div | Rem) && !op.is_comparison() => {
                result.along(line(Some(0)))
            }
            Mul => result.along(line(
                constant(y)
                    .map_or(constant(x).and_then(|by| by.checked_mul(y.step)), |by| by.checked_mul(x.step)),
            )),
            Shl => result.along(line(constant(y).filter(|by| (0..24).contains(by)).map(|by| x.step << by))),
            // Between two multiples of the divisor, the remainder counts on and the quotient stands still.
            Div | Rem
                if !b.varies
                    && x.step > 0
                    && b.leaf().is_none_or(|by| by >= 2 * a.code.isa.lanes() as u64) =>
            {
                let ([first, by], span) = ([x.first, b].map(|term| term.with_sign(false)), x.span());
                let (by, limit) = (by.max(1), ty.limits().1);
                let holds = x.holds & first.le(limit - span) & by.le(limit) & (first % by + span).lt(by);
                result.along(Some(Line {
                    first: first.binary(op, by).retyped(ty),
                    step: if op == Rem { x.step } else { 0 },
                    holds,
                }))
            }
            BitAnd if y.step == 0 && b.leaf().is_none_or(|bits| bits >= 2 * a.code.isa.lanes() as u64) => {
                result.likely(x.step)
            }
            _ => result,
        }
    }

    /// Gives an integer that often goes up by `step` a line, which holds where it does.
    fn likely(self, step: i64) -> Self {
        if !self.term.varies || !self.term.ty.is_integer() || self.term.ty.bytes() < 4 || step == 0 {
            return self;
        }
        let ty = self.term.ty;
        let lanes = if self.extends[1] {
            self.low
        } else if self.extends[0] {
            self.low.with_sign(false)
        } else {
            self.term
        };
        let steps = lanes.code.per_lane(lanes.ty, |lane| (lane as i64 * step) as u64);
        let line = Line { first: lanes.first(), step, holds: !lanes.differs(steps + lanes.first()).any() };
        self.along(Some(if lanes.ty == ty { line } else { line.widened(ty) }))
    }

    /// The step of a choice between two values, if it is the one that counts most of the time.
    fn usual_step(self, other: Self) -> i64 {
        let steps = [self, other].map(|value| value.line().map(|line| line.step));
        if let [Some(a), Some(b)] = steps { if a == 0 { b } else { a } } else { 0 }
    }

    pub fn extreme(self, is_max: bool, other: Self) -> Self {
        let pick = |a: Term<'a>, b| if is_max { a.max(b) } else { a.min(b) };
        let (a, b) = (self.term, other.term);
        let mut result = match self.short_type(other).filter(|_| a.varies || b.varies) {
            Some(short) => Value::extending(pick(self.low.retyped(short), other.low.retyped(short)), a.ty),
            None => pick(a, b).into(),
        };
        result.extends = [0, 1].map(|signed| self.extends[signed] && other.extends[signed]);
        result.likely(self.usual_step(other))
    }

    pub fn select(self, then: Self, otherwise: Self, fits: bool) -> Self {
        if let Some(truth) = self.term.leaf() {
            return if truth != 0 { then } else { otherwise };
        }
        let mut result = Value::from(self.term.select(then.term, otherwise.term));
        if is_long(result.term.ty) && result.term.varies {
            result.low = self.term.select(then.low, otherwise.low);
        }
        result.extends = [0, 1].map(|signed| then.extends[signed] && otherwise.extends[signed]);
        let result = if fits { result.fitting() } else { result };
        match then.line().zip(otherwise.line()) {
            Some((x, y)) if !self.term.varies && x.step == y.step => {
                let [first, holds] =
                    [(x.first, y.first), (x.holds, y.holds)].map(|(x, y)| self.term.select(x, y));
                result.along(Some(Line { first, step: x.step, holds }))
            }
            _ => result.likely(then.usual_step(otherwise)),
        }
    }

    pub fn cast(self, to: Scalar, fits: bool) -> Self {
        let from = self.term.ty;
        let result = match self.short_type(self) {
            _ if is_long(from) && is_long(to) => Value { term: self.term.retyped(to), ..self },
            _ if from.is_integer() && is_long(to) => Value::extending(self.term, to),
            _ if is_long(from) && to.is_integer() => self.low.cast(to).into(),
            Some(short) if self.term.varies => self.low.retyped(short).cast(to).into(),
            _ => self.term.cast(to).into(),
        };
        let result = if fits { result.fitting() } else { result };
        result.along(self.line.filter(|_| to.is_integer()).map(|line| match from.bytes() < to.bytes() {
            // Active lanes lie in 0..2³¹, so a first lane that is a few steps lower has not wrapped.
            true if fits && to == Scalar::U64 && line.step >= 0 => {
                Line { first: line.first.with_sign(true).cast(to), ..line }
            }
            true => line.widened(to),
            false => Line { first: line.first.cast(to), ..line },
        }))
    }
}

impl Line<'_> {
    /// From the first lane to the last.
    fn span(self) -> i128 {
        i128::from(self.step) * (self.first.code.isa.lanes() as i128 - 1)
    }

    /// The line of the same numbers in 64 bits, which holds only where they do not wrap.
    fn widened(self, to: Scalar) -> Self {
        let (ty, span) = (self.first.ty, self.span());
        let edge = self
            .first
            .code
            .constant(ty, fold::wrap(ty, if span < 0 { ty.limits().0 } else { ty.limits().1 } - span));
        let has_room = if span < 0 { self.first.ge(edge) } else { self.first.le(edge) };
        Line { first: self.first.cast(to), holds: self.holds & has_room, ..self }
    }
}
