//! Forms addresses, so that what a loop does not change is summed outside it and neighbours share their registers.

use super::{Access, Arith, Builder, Code, Id, Lane, Node, Op, Term, Ty};
use crate::types::Scalar;

/// How many operations of an index are looked into. Sharing makes an index exponential as a tree.
const FUEL: u32 = 40;
const WORD: Ty = Ty::scalar(Lane::I64);

/// Accesses to different regions do not overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Region {
    /// Does not change while the code runs.
    Constant,
    Array(usize),
    Frame,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Address<'a> {
    pub(super) base: Term<'a>,
    pub(super) index: Option<(Id, u8)>,
    pub(super) offset: i32,
    pub region: Region,
}

impl<'a> Address<'a> {
    pub fn new(base: Term<'a>, region: Region) -> Self {
        Address { base, index: None, offset: 0, region }
    }

    /// This many bytes further on.
    pub fn shifted(self, bytes: i64) -> Self {
        let total = i64::from(self.offset).wrapping_add(bytes);
        // An emitter may add a little more.
        match i32::try_from(total).ok().filter(|offset| offset.unsigned_abs() < 1 << 30) {
            Some(offset) => Address { offset, ..self },
            None => Address { base: self.base + i128::from(total), offset: 0, ..self },
        }
    }

    /// Further on by each scalar `U64` times its number of bytes.
    pub fn indexed(self, indices: &[(Term<'a>, i64)]) -> Self {
        let (builder, mut sum) = (self.base.code, Sum { terms: Vec::new(), constant: 0, fuel: FUEL });
        {
            let code = &mut *builder.code.borrow_mut();
            let own = self.index.map(|(id, scale)| (id, scale.into()));
            for (id, factor) in indices.iter().map(|(index, bytes)| (index.id, *bytes)).chain(own) {
                sum.add(code, id, factor);
            }
            sum.terms.retain(|&(_, factor)| factor != 0);
            sum.terms.sort_by_key(|&(id, _)| (code.sites[id].floor, id));
        }
        let scaled = |(id, factor): (Id, i64)| builder.scalar(Scalar::U64, id) * i128::from(factor);
        let index = sum.terms.pop().map(|(id, factor)| match factor {
            1 | 2 | 4 | 8 => (id, factor as u8),
            _ => (scaled((id, factor)).id, 1),
        });
        let base = sum.terms.into_iter().fold(self.base, |base, term| base + scaled(term));
        Address { base, index, ..self }.shifted(sum.constant)
    }

    pub(super) fn without_index(self) -> Self {
        let index = self.index.map(|(id, scale)| self.base.code.scalar(Scalar::U64, id) * i128::from(scale));
        Address { base: index.map_or(self.base, |index| self.base + index), index: None, ..self }
    }

    /// The bytes from `other` to here, if they are known.
    pub fn distance(self, other: Self) -> Option<i64> {
        ((self.base, self.index) == (other.base, other.index))
            .then(|| i64::from(self.offset) - i64::from(other.offset))
    }

    pub fn value(self) -> Term<'a> {
        self.without_index().base + i128::from(self.offset)
    }

    /// The node of an access to values of type `ty` here.
    pub(super) fn node(self, op: fn(Access) -> Op, ty: Scalar, register: Ty, rest: [Option<Id>; 2]) -> Node {
        let (Address { offset, region, .. }, scale) = (self, self.index.map_or(1, |(_, scale)| scale));
        let access = Access {
            bytes: ty.bytes() as u8,
            signed: ty.is_signed() && ty.bytes() < 4,
            scale,
            offset,
            region,
        };
        Node {
            op: op(access),
            ty: register,
            args: [Some(self.base.id), self.index.map(|(id, _)| id), rest[0], rest[1]],
        }
    }
}

/// `constant + Σ factor * node`.
struct Sum {
    terms: Vec<(Id, i64)>,
    constant: i64,
    fuel: u32,
}

impl Sum {
    fn add(&mut self, code: &mut Code, id: Id, factor: i64) {
        if let Some(bits) = code.bits(id) {
            self.constant = self.constant.wrapping_add(factor.wrapping_mul(bits as i64));
        } else if self.expand(code, id, factor).is_none() {
            match self.terms.iter_mut().find(|(known, _)| *known == id) {
                Some((_, total)) => *total = total.wrapping_add(factor),
                None => self.terms.push((id, factor)),
            }
        }
    }

    fn expand(&mut self, code: &mut Code, id: Id, factor: i64) -> Option<()> {
        self.fuel = self.fuel.checked_sub(1)?;
        let Node { op: Op::Arith(op), ty: WORD, args: [Some(a), Some(b), ..] } = code.nodes[id] else {
            return None;
        };
        let parts = match (op, code.bits(b)) {
            (Arith::Add, _) => [(a, 1), (b, 1)],
            (Arith::Sub, _) => [(a, 1), (b, -1)],
            (Arith::Mul, Some(by)) => [(a, by as i64), (a, 0)],
            (Arith::Shl, Some(by)) => [(a, 1 << by), (a, 0)],
            // The rows before and after `y * n` are a fixed distance from it.
            (Arith::Mul, None) => {
                let split = |sum, other| Some((code.with_constant(sum, Arith::Add, WORD)?, other));
                let ((x, c), other) = split(a, b).or_else(|| split(b, a))?;
                [(code.arith(Arith::Mul, WORD, x, other), 1), (other, code.bits(c)? as i64)]
            }
            _ => return None,
        };
        for (part, by) in parts.into_iter().filter(|&(_, by)| by != 0) {
            self.add(code, part, factor.wrapping_mul(by));
        }
        Some(())
    }
}

impl Builder {
    /// The address that the code is called with.
    pub fn frame(&self, region: Region) -> Address<'_> {
        Address::new(self.scalar(Scalar::U64, self.make(Node::new(Op::Frame, WORD, []))), region)
    }

    /// Room in the frame for a few vectors.
    pub fn buffer(&self, bytes: usize) -> Address<'_> {
        let start = self.code.borrow().above.next_multiple_of(self.isa.vector_bytes());
        self.code.borrow_mut().above = start + bytes;
        self.frame(Region::Frame).shifted(start as i64)
    }

    /// Room of any size. It lies below the frame's address, so that the offsets of what is above stay short.
    pub fn allocate(&self, bytes: usize, region: Region) -> Address<'_> {
        let below = self.code.borrow().below.saturating_add(bytes).min(1 << 62).next_multiple_of(64);
        self.code.borrow_mut().below = below;
        self.frame(region).shifted(-(below as i64))
    }

    /// A copy of `bytes` beside the code.
    pub fn embed(&self, bytes: Vec<u8>) -> Address<'_> {
        let table = self.code.borrow_mut().table(bytes);
        Address::new(
            self.scalar(Scalar::U64, self.make(Node::new(Op::TableAddress(table), WORD, []))),
            Region::Constant,
        )
    }
}
