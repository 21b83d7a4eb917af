//! Rust's `as`, and reinterpreting bits, from the conversions that each instruction set has.

use super::term::lane_of;
use super::{Form, Lane, Node, Op, Term, Ty, Unary};
use crate::cpu::Isa;
use crate::low::fold;
use crate::types::Scalar::{self, Bool, F32, F64, I32, I64, U32, U64};

const TWO_32: f64 = (1u64 << 32) as f64;

impl<'a> Term<'a> {
    /// One [`Op::Convert`] for each register of the result.
    pub(super) fn converted(self, ty: Scalar, lane: Lane, signed: bool) -> Self {
        let from = self.register();
        let node = |high, a, b| {
            let op = Op::Convert { from: from.lane, signed, high };
            self.code.make(Node { op, ty: Ty { lane, ..from }, args: [Some(a), b, None, None] })
        };
        let (id, high) = match (self.high, self.varies && lane.is_wide()) {
            (None, true) => (node(false, self.id, None), Some(node(true, self.id, None))),
            (Some(high), true) => (node(false, self.id, None), Some(node(false, high, None))),
            (high, false) => (node(false, self.id, high), None),
        };
        Term { ty, id, high, ..self }
    }

    /// `to_bits` and `from_bits`.
    pub fn reinterpret(self, to: Scalar) -> Self {
        match self.leaf() {
            _ if self.ty.is_float() == to.is_float() => self.cast(to),
            _ if self.varies => self.retyped(to),
            Some(leaf) => self.code.constant(to, leaf),
            None => self.retyped(to).map(Op::Transfer, [self]),
        }
    }

    pub fn cast(self, to: Scalar) -> Self {
        let from = self.ty;
        match self.leaf() {
            _ if from == to => self,
            Some(leaf) if !self.varies => self.code.constant(to, fold::cast(from, to, leaf)),
            _ if from == Bool && self.varies => {
                self.select(self.code.constant(to, fold::cast(Bool, to, 1)), 0)
            }
            _ if to == Bool => (self & 1).differs(0),
            _ if from.is_float() && to.is_float() => self.converted(to, lane_of(to), true),
            _ if from.is_float() && self.varies && to.bytes() == 8 && self.code.isa == Isa::Avx2 => {
                // Such a number is mostly an index, which fits the conversion that there is.
                let raised = if to.is_signed() { self } else { self.extreme(true, 0) };
                let are_small = raised.abs().lt(1i128 << 31).all();
                self.code.choose(are_small, 0.95, self.code.constant(to, 0).spread(), |are_small| {
                    if are_small { raised.truncate(I32).cast(to) } else { self.saturate(to) }
                })
            }
            _ if from.is_float() => self.saturate(to),
            _ if to.is_float() => self.round_to(to),
            _ if from.bytes() < 8 && to.bytes() == 8 => self.converted(to, Lane::I64, from.is_signed()),
            _ if from.bytes() == 8 && to.bytes() < 8 => self.low_half().retyped(to).wrapped(),
            _ if to.limits().0 <= from.limits().0 && from.limits().1 <= to.limits().1 => self.retyped(to),
            _ => self.retyped(to).wrapped(),
        }
    }

    fn low_half(self) -> Self {
        let narrowed = self.converted(U32, Lane::I32, false);
        let is_undone = narrowed.id < self.id;
        if is_undone || !self.varies || !self.code.isa.has_mask_registers() {
            return narrowed;
        }
        let evens = self.code.words(|word| 2 * word as u32);
        let ty = Ty { lane: Lane::I32, form: Form::Vector };
        Term {
            id: self.code.make(Node::new(Op::Permute, ty, [self.id, evens, self.high.unwrap_or(self.id)])),
            ..narrowed
        }
    }

    /// Whether one instruction converts between this term's form of `integer` and of `float`.
    fn converts(self, integer: Scalar, float: Scalar) -> bool {
        match self.code.isa {
            Isa::Avx512 => true,
            Isa::Avx2 => integer == I32 || integer == I64 && !self.varies,
            Isa::Neon => !self.varies || integer.bytes() <= float.bytes(),
        }
    }

    /// An integer as a float.
    fn round_to(self, to: Scalar) -> Self {
        let whole = if self.ty.bytes() < 4 { self.retyped(I32) } else { self };
        match (whole.ty, to) {
            (from, _) if self.converts(from, to) => whole.converted(to, lane_of(to), from.is_signed()),
            (U32, _) if !self.varies => whole.cast(I64).round_to(to),
            (U32, F64) => (whole.retyped(I32) ^ i128::from(i32::MIN)).cast(F64) + TWO_32 / 2.0,
            // Each part is exact, so only the sum rounds.
            (U32, _) => {
                (whole >> 16).retyped(I32).cast(to).mul_add(65536.0, (whole & 0xffff).retyped(I32).cast(to))
            }
            (from, F64) => {
                let high = (whole.with_sign(false) >> 32).cast(if from == I64 { I32 } else { U32 });
                high.cast(F64).mul_add(TWO_32, whole.cast(U32).cast(F64))
            }
            (from, _) => {
                // An `f64` would round the lowest 11 bits of a large number, so one bit above them stands for them.
                let sticky = (whole | ((whole & 0x7ff) + 0x7ff)) & !0x7ff;
                let offset = if from == I64 { whole + (1 << 53) } else { whole };
                offset
                    .with_sign(false)
                    .lt(if from == I64 { 1 << 54 } else { 1 << 53 })
                    .select(whole, sticky)
                    .cast(F64)
                    .cast(F32)
            }
        }
    }

    /// A float as an integer, which is the nearest limit if it does not fit, and zero for a NaN.
    fn saturate(self, to: Scalar) -> Self {
        let (least, greatest) = to.limits();
        let or_zero = |whole: Self| if least < 0 { self.equals(self).select(whole, 0) } else { whole };
        let raised = self.extreme(true, least);
        match self.code.isa {
            _ if to.bytes() < 4 => or_zero(raised.extreme(false, greatest).truncate(I32).retyped(to)),
            Isa::Neon => self.truncate(to),
            // Too large a number gives all ones here.
            Isa::Avx512 if least == 0 => raised.truncate(to),
            _ => or_zero(
                self.ge(greatest + 1).select(self.code.constant(to, greatest as u64), raised.truncate(to)),
            ),
        }
    }

    /// A float as an integer of 32 or 64 bits, which it must fit.
    pub fn truncate(self, to: Scalar) -> Self {
        match to {
            _ if self.varies && self.ty == F32 && to.bytes() == 8 => self.cast(F64).truncate(to),
            _ if self.converts(to, self.ty) => self.converted(to, lane_of(to), to.is_signed()),
            U32 if !self.varies => self.truncate(I64).cast(to),
            I64 | U64 if self.varies => {
                // Adding this to a number below 2⁵¹ leaves that number in the low bits.
                let magic = self.like(1.5 * (1u64 << 52) as f64);
                let bits = |part: Self| (part + magic).reinterpret(to) - magic.reinterpret(to);
                let whole = self.unary(Unary::Trunc);
                let high = (whole * (1.0 / TWO_32)).unary(Unary::Floor);
                (bits(high) << 32) + bits(high.mul_add(-TWO_32, whole))
            }
            _ => {
                let half = 1i128 << (8 * to.bytes() - 1);
                let is_large = self.ge(half);
                let rest = is_large
                    .select(self - half, self)
                    .truncate(if to == U32 { I32 } else { I64 })
                    .retyped(to);
                is_large.select(rest ^ half, rest)
            }
        }
    }
}
