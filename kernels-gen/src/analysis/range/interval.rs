//! Arithmetic on ranges of integers. Results are mathematical; [`Interval::wrap`] brings them into a type.

use crate::ir::BinaryOp;
use crate::types::Scalar;

/// The integers from `lo` to `hi`, both included. Never empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub lo: i128,
    pub hi: i128,
}

impl Interval {
    pub const ANY: Self = Self::new(i128::MIN, i128::MAX);

    pub const fn new(lo: i128, hi: i128) -> Self {
        Self { lo, hi }
    }

    pub fn point(value: i128) -> Self {
        Self::new(value, value)
    }

    pub fn of(ty: Scalar) -> Self {
        let (lo, hi) = ty.limits();
        Self::new(lo, hi)
    }

    pub fn single(self) -> Option<i128> {
        (self.lo == self.hi).then_some(self.lo)
    }

    pub fn within(self, other: Self) -> bool {
        other.lo <= self.lo && self.hi <= other.hi
    }

    pub fn hull(self, other: Self) -> Self {
        Self::new(self.lo.min(other.lo), self.hi.max(other.hi))
    }

    pub fn meet(self, other: Self) -> Option<Self> {
        let both = Self::new(self.lo.max(other.lo), self.hi.min(other.hi));
        (both.lo <= both.hi).then_some(both)
    }

    /// What wrapping into `ty` adds to a value of `exact` to bring it into this interval, if only one
    /// multiple of the type's period can.
    pub fn offset_from(self, exact: Self, ty: Scalar) -> Option<i128> {
        let (least, greatest) = ty.limits();
        if least <= exact.lo && exact.hi <= greatest {
            return Some(0);
        }
        // A saturated end is no longer exact.
        let gap = Some(self.minus(exact)).filter(|gap| gap.within(Self::new(-1 << 126, 1 << 126)))?;
        let period = greatest - least + 1;
        let offset = gap.hi - gap.hi.rem_euclid(period);
        (offset >= gap.lo && offset - period < gap.lo).then_some(offset)
    }

    pub fn wrap(self, ty: Scalar) -> Self {
        Self::of(ty).offset_from(self, ty).map_or(Self::of(ty), |offset| self.plus(Self::point(offset)))
    }

    pub fn plus(self, other: Self) -> Self {
        Self::new(self.lo.saturating_add(other.lo), self.hi.saturating_add(other.hi))
    }

    pub fn minus(self, other: Self) -> Self {
        Self::new(self.lo.saturating_sub(other.hi), self.hi.saturating_sub(other.lo))
    }

    pub fn times(self, other: Self) -> Self {
        self.corners(other, i128::saturating_mul)
    }

    /// For an operation that is monotonic in each operand.
    fn corners(self, other: Self, op: impl Fn(i128, i128) -> i128) -> Self {
        let (a, b, c, d) =
            (op(self.lo, other.lo), op(self.lo, other.hi), op(self.hi, other.lo), op(self.hi, other.hi));
        Self::new(a.min(b).min(c).min(d), a.max(b).max(c).max(d))
    }

    /// An operator that is not a comparison, on operands of type `ty`.
    pub fn apply(self, op: BinaryOp, other: Self, ty: Scalar) -> Self {
        let natural = self.lo >= 0 && other.lo >= 0;
        let amount = other.within(Self::new(0, 8 * ty.bytes() as i128 - 1));
        match op {
            BinaryOp::Add => self.plus(other),
            BinaryOp::Sub => self.minus(other),
            BinaryOp::Mul => self.times(other),
            BinaryOp::Div if other.lo >= 0 => {
                self.corners(Self::new(other.lo.max(1), other.hi.max(1)), |a, b| a / b)
            }
            BinaryOp::Rem if natural && self.hi < other.lo => self,
            BinaryOp::Rem
                if natural && other.single().is_some_and(|by| by > 0 && self.lo / by == self.hi / by) =>
            {
                Self::new(self.lo % other.lo, self.hi % other.lo)
            }
            BinaryOp::Rem => {
                let most = (other.lo.abs().max(other.hi.abs()) - 1).max(0);
                Self::new(self.lo.clamp(-most, 0), self.hi.clamp(0, most))
            }
            BinaryOp::BitAnd if ty == Scalar::Bool => Self::new(self.lo & other.lo, self.hi & other.hi),
            BinaryOp::BitAnd if natural => Self::new(0, self.hi.min(other.hi)),
            BinaryOp::BitAnd if self.lo >= 0 => Self::new(0, self.hi),
            BinaryOp::BitAnd if other.lo >= 0 => Self::new(0, other.hi),
            BinaryOp::BitOr | BinaryOp::BitXor if natural => {
                let ones = ((self.hi.max(other.hi) + 1) as u128).next_power_of_two() as i128 - 1;
                let least = if op == BinaryOp::BitOr { self.lo.max(other.lo) } else { 0 };
                Self::new(least, ones.min(self.hi + other.hi))
            }
            BinaryOp::Shl if amount => self.corners(other, |a, b| a << b),
            BinaryOp::Shr if amount => self.corners(other, |a, b| a >> b),
            BinaryOp::Shr => self.hull(Self::point(0)),
            _ => Self::ANY,
        }
    }

    /// The values of this interval that stand in relation `op` to some value of `other`.
    pub fn such_that(self, op: BinaryOp, other: Self) -> Option<Self> {
        self.meet(match op {
            BinaryOp::Lt => Self::new(self.lo, other.hi - 1),
            BinaryOp::Le => Self::new(self.lo, other.hi),
            BinaryOp::Gt => Self::new(other.lo + 1, self.hi),
            BinaryOp::Ge => Self::new(other.lo, self.hi),
            BinaryOp::Eq => other,
            _ if other.single() == Some(self.lo) => Self::new(self.lo + 1, self.hi),
            _ if other.single() == Some(self.hi) => Self::new(self.lo, self.hi - 1),
            _ => self,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::low::fold;
    use BinaryOp::*;

    #[test]
    fn every_result_lies_in_its_interval() {
        for ty in [Scalar::U8, Scalar::I8] {
            let ends = [-128, -9, -1, 0, 1, 3, 7, 8, 127, 250, 255];
            let short = ends.iter().flat_map(|&lo| [0, 1, 5].map(|width| Interval::new(lo, lo + width)));
            let intervals: Vec<_> = short.filter(|interval| interval.within(Interval::of(ty))).collect();
            for op in [Add, Sub, Mul, Div, Rem, BitAnd, BitOr, BitXor, Shl, Shr] {
                for (a, b) in intervals.iter().flat_map(|a| intervals.iter().map(move |b| (*a, *b))) {
                    let bound = a.apply(op, b, ty).wrap(ty);
                    let pairs = (a.lo..=a.hi).flat_map(|x| (b.lo..=b.hi).map(move |y| (x, y)));
                    for (x, y) in pairs.filter(|&(_, y)| y != 0 || !matches!(op, Div | Rem)) {
                        let value = fold::integer(ty, fold::binary(op, ty, x as u64, y as u64));
                        assert!(Interval::point(value).within(bound), "{x} {op:?} {y} is not in {bound:?}");
                    }
                }
            }
        }
    }
}
