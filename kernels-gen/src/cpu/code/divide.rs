//! Division. No vector unit divides integers and the scalar one is slow, so they are multiplied where that is exact.

use super::term::integer;
use super::{Arith, Term};
use crate::ir::BinaryOp;
use crate::low::fold;
use crate::types::Scalar;

impl<'a> Term<'a> {
    pub(super) fn divide_floats(self, divisor: Self) -> Self {
        let is_exact = |by: f64| by.to_bits() << 12 == 0 && (1e-30..1e30).contains(&by.abs());
        match divisor.leaf().map(|leaf| fold::float(self.ty, leaf)) {
            Some(by) if is_exact(by) => self * by.recip(),
            _ => self.arith(Arith::Div, divisor),
        }
    }

    /// `Div` or `Rem` of integers.
    pub(super) fn divide(self, op: BinaryOp, divisor: Self) -> Self {
        let (signed, varies) = (self.ty.is_signed(), self.varies || divisor.varies);
        let (x, divisor) = (self.with_sign(signed), divisor.with_sign(signed));
        let quotient = match divisor.leaf().filter(|&leaf| leaf != 0).map(|leaf| fold::integer(x.ty, leaf)) {
            Some(by) if !signed && by.count_ones() == 1 && op == BinaryOp::Rem => return self & (by - 1),
            Some(by) if by < 0 => -x.divide_by(-by),
            Some(by) => x.divide_by(by),
            None if varies => {
                // Half a unit keeps the product clear of whole numbers by more than its two roundings.
                let exact = x.cast(Scalar::F64);
                let middle = exact + if signed { exact.like(0.5).copysign(exact) } else { exact.like(0.5) };
                (middle * (exact.like(1) / divisor.cast(Scalar::F64))).truncate(x.ty)
            }
            None if op == BinaryOp::Rem => {
                return x.arith(Arith::Remainder { signed }, divisor).retyped(self.ty);
            }
            None => x.arith(Arith::Quotient { signed }, divisor),
        };
        if op == BinaryOp::Rem { x - quotient * divisor } else { quotient }.retyped(self.ty)
    }

    /// By a positive constant, after Granlund and Montgomery (1994).
    fn divide_by(self, by: i128) -> Self {
        let bits = 8 * self.ty.bytes() as i128;
        let log = i128::from((by as u128).next_power_of_two().ilog2());
        let magic = |shift: i128| (u128::MAX >> (128 - bits - shift)) / by as u128 + 1;
        match (self.ty.is_signed(), by.count_ones()) {
            _ if by == 1 => self,
            (false, 1) => self >> log,
            (true, 1) => (self + ((self >> (bits - 1)).with_sign(false) >> (bits - log))) >> log,
            (true, _) => {
                ((self.multiply_high(self.like(magic(log - 1) as i128)) + self) >> (log - 1))
                    - (self >> (bits - 1))
            }
            (false, _) if magic(log - 1) * by as u128 - (1 << (bits + log - 1)) <= 1 << (log - 1) => {
                self.multiply_high(self.like(magic(log - 1) as i128)) >> (log - 1)
            }
            (false, _) => {
                let high = self.multiply_high(self.like(magic(log) as i128));
                (((self - high) >> 1) + high) >> (log - 1)
            }
        }
    }

    /// The upper half of the full product of integers of 32 or 64 bits.
    pub(super) fn multiply_high(self, other: Self) -> Self {
        let (signed, bits) = (self.ty.is_signed(), 8 * self.ty.bytes() as i128);
        let [a, b] = [self, other].map(|side| side.with_sign(false));
        match (self.varies || other.varies, bits) {
            (false, 64) => self.arith(Arith::MulHigh { signed }, other),
            (false, _) => {
                ((self.cast(integer(8, signed)) * other.cast(integer(8, signed))) >> 32).cast(self.ty)
            }
            _ if signed => {
                let excess = ((self >> (bits - 1)) & other) + ((other >> (bits - 1)) & self);
                a.multiply_high(b).retyped(self.ty) - excess
            }
            (true, 64) => {
                let middle = (a >> 32).multiply_halves(b) + (a.multiply_halves(b) >> 32);
                let carry = (a.multiply_halves(b >> 32) + (middle & 0xffff_ffff)) >> 32;
                (a >> 32).multiply_halves(b >> 32) + (middle >> 32) + carry
            }
            _ => {
                // Seen as 64-bit lanes, one register holds the even lanes in its low halves and the odd in its high.
                let [a, b] = [a, b].map(|side| side.spread().retyped(Scalar::U64));
                let odd = if other.varies { b >> 32 } else { b };
                ((a.multiply_halves(b) >> 32) | ((a >> 32).multiply_halves(odd) & -1 << 32)).retyped(self.ty)
            }
        }
    }
}
