//! Folds constants and applies identities to each node as it is made.
//!
//! An integer's constant term is kept outermost, so that neighbouring elements share all but an address's offset.

use super::{Arith, Code, Form, Id, Lane, Node, Op, Relation, Site, Test, Ty};
use crate::ir::BinaryOp;
use crate::low::fold;
use crate::types::Scalar;

impl Code {
    /// A node with the value of `node`, which has no effect.
    pub(super) fn make(&mut self, node: Node) -> Id {
        self.simpler(node).unwrap_or_else(|| self.intern(node))
    }

    pub(super) fn arith(&mut self, op: Arith, ty: Ty, a: Id, b: Id) -> Id {
        self.make(Node::new(Op::Arith(op), ty, [a, b]))
    }

    fn simpler(&mut self, node: Node) -> Option<Id> {
        let Node { op, ty, args: [a, b, c, d] } = node;
        match op {
            Op::Arith(op) if !ty.lane.is_float() => self.integer(op, ty, a?, b?),
            Op::Compare(test) => self.decide(test, a?, b).map(|truth| self.truth(ty, truth)),
            Op::Blend => self.blend(ty, a?, b?, d?),
            Op::Select(_) if c == d => c,
            Op::Splat => self.splat(ty, a?),
            Op::Convert { from, signed, high } => self.convert(ty, (from, signed, high), a?, b),
            _ => None,
        }
    }

    fn truth(&mut self, ty: Ty, truth: bool) -> Id {
        self.constant(ty, if ty.is_scalar() { truth.into() } else { u64::from(truth).wrapping_neg() })
    }

    /// The operands of `id`, if it is this operation in this type, on all lanes.
    pub(super) fn operands(&self, id: Id, op: Arith, ty: Ty) -> Option<(Id, Id)> {
        let node = &self.nodes[id];
        (node.op == Op::Arith(op) && node.ty == ty && node.args[3].is_none())
            .then(|| (node.arg(0), node.arg(1)))
    }

    /// `(x, c)` such that `id` is `x op c` for a constant `c`.
    pub(super) fn with_constant(&self, id: Id, op: Arith, ty: Ty) -> Option<(Id, Id)> {
        self.operands(id, op, ty).filter(|&(_, right)| self.bits(right).is_some())
    }

    /// The mask that `id` is the opposite of.
    fn complement(&self, id: Id) -> Option<Id> {
        let ty = self.nodes[id].ty;
        self.with_constant(id, Arith::Xor, ty).filter(|_| ty.form == Form::Mask).map(|(mask, _)| mask)
    }

    fn integer(&mut self, op: Arith, ty: Ty, a: Id, b: Id) -> Option<Id> {
        use Arith::*;
        let ones = ty.lane.ones();
        match (op, self.bits(a), self.bits(b)) {
            (_, Some(a), Some(b)) => evaluate(op, ty.lane, a, b).map(|bits| self.constant(ty, bits)),
            (Add | Mul | And | Or | Xor, Some(_), _) => Some(self.arith(op, ty, b, a)),
            (Add | Sub | Or | Xor | Shl | Shr { .. }, _, Some(0)) | (Mul, _, Some(1)) => Some(a),
            (Mul | And, _, Some(0)) => Some(b),
            (And | Or, _, Some(bits)) if bits == ones => Some(if op == And { a } else { b }),
            (And | Or | Min { .. } | Max { .. }, ..) if a == b => Some(a),
            (Sub | Xor | AndNot, ..) if a == b => Some(self.constant(ty, 0)),
            (Sub, _, Some(bits)) => {
                let negated = self.constant(ty, bits.wrapping_neg());
                Some(self.arith(Add, ty, a, negated))
            }
            (Add | Sub, ..) => self.sum(op, ty, a, b),
            (Mul | Shl, _, Some(_)) => {
                let (x, c) = self.with_constant(a, Add, ty)?;
                let [x, c] = [x, c].map(|term| self.arith(op, ty, term, b));
                Some(self.arith(Add, ty, x, c))
            }
            (Xor, _, Some(bits)) => match self.nodes[a] {
                Node { op: Op::Compare(test), args: [.., None], .. }
                    if if ty.is_scalar() { bits == 1 } else { self.isa.has_mask_registers() } =>
                {
                    let op = Op::Compare(Test { negated: !test.negated, ..test });
                    Some(self.intern(Node { op, ..self.nodes[a] }))
                }
                _ => self.with_constant(a, Xor, ty).filter(|&(_, c)| c == b).map(|(x, _)| x),
            },
            (And, ..) if ty.form == Form::Mask => self.both(ty, a, b).or_else(|| self.both(ty, b, a)),
            _ => None,
        }
    }

    fn sum(&mut self, op: Arith, ty: Ty, a: Id, b: Id) -> Option<Id> {
        if let Some((x, c)) = self.with_constant(a, Arith::Add, ty) {
            let (inner, outer) = if self.bits(b).is_some() { (c, x) } else { (x, c) };
            let inner = self.arith(op, ty, inner, b);
            return Some(self.arith(Arith::Add, ty, inner, outer));
        }
        if let Some((x, c)) = self.with_constant(b, Arith::Add, ty) {
            let inner = self.arith(op, ty, a, x);
            return Some(self.arith(op, ty, inner, c));
        }
        let (x, y) = self.operands(a, Arith::Add, ty).filter(|_| op == Arith::Sub)?;
        [(x, y), (y, x)].into_iter().find(|&(cancelled, _)| cancelled == b).map(|(_, rest)| rest)
    }

    /// A cheaper form of the mask `a & b`.
    fn both(&mut self, ty: Ty, a: Id, b: Id) -> Option<Id> {
        if let Some(opposite) = self.complement(b) {
            return Some(self.arith(Arith::AndNot, ty, opposite, a));
        }
        // A comparison that is made less often than the mask changes is better left where it is.
        let is_fresh = self.isa.has_mask_registers() && self.sites[b].floor >= self.sites[a].floor;
        let Node { op: op @ Op::Compare(_), args: [x, y, _, None], .. } = self.nodes[b] else { return None };
        is_fresh.then(|| self.intern(Node { op, ty, args: [x, y, None, Some(a)] }))
    }

    fn decide(&self, test: Test, a: Id, b: Option<Id>) -> Option<bool> {
        let truth = match (test.relation, self.bits(a), b.and_then(|b| self.bits(b))) {
            _ if test.ty.lane.is_float() => return None,
            (Relation::Any, bits, _) => bits? != 0,
            (relation, ..) if Some(a) == b => relation == Relation::Equal,
            (Relation::Less { signed: false }, _, Some(0)) => false,
            (Relation::Less { signed }, Some(a), Some(b)) => {
                let ty = integer_type(test.ty.lane, signed);
                fold::binary(BinaryOp::Lt, ty, fold::wrap(ty, a.into()), fold::wrap(ty, b.into())) != 0
            }
            (_, a, b) => a? == b?,
        };
        Some(truth != test.negated)
    }

    fn blend(&mut self, ty: Ty, then: Id, otherwise: Id, mask: Id) -> Option<Id> {
        if let Some(bits) = self.bits(mask).or((then == otherwise).then_some(0)) {
            return Some(if bits == 0 { otherwise } else { then });
        }
        if let Some(opposite) = self.complement(mask) {
            return Some(self.make(Node {
                op: Op::Blend,
                ty,
                args: [Some(otherwise), Some(then), None, Some(opposite)],
            }));
        }
        // An update in some lanes is one instruction.
        let Node { op: op @ Op::Arith(arith), ty: own, args: [a, b, _, None] } = self.nodes[then] else {
            return None;
        };
        let is_update = self.isa.has_mask_registers() && own == ty && [a, b].contains(&Some(otherwise));
        (is_update && arith != Arith::Div)
            .then(|| self.intern(Node { op, ty, args: [a, b, Some(otherwise), Some(mask)] }))
    }

    fn splat(&mut self, ty: Ty, scalar: Id) -> Option<Id> {
        let Site { is_pinned, floor, .. } = self.sites[scalar];
        match self.nodes[scalar] {
            Node { op: Op::Const(bits), .. } => Some(self.constant(ty, bits)),
            Node { op: Op::Load(access), args, .. }
                if !is_pinned && usize::from(access.bytes) == ty.lane.bytes() =>
            {
                Some(self.intern_under(Node { op: Op::LoadSplat(access), ty, args }, floor))
            }
            _ => None,
        }
    }

    fn convert(
        &mut self,
        ty: Ty,
        (from, signed, high): (Lane, bool, bool),
        a: Id,
        b: Option<Id>,
    ) -> Option<Id> {
        if from.is_float() || ty.lane.is_float() {
            return None;
        }
        if let Some(bits) = self.bits(a).filter(|_| b.is_none_or(|b| a == b)) {
            return Some(self.constant(ty, fold::wrap(integer_type(from, signed), bits.into())));
        }
        let half = |id: Id, wanted| match self.nodes[id] {
            Node { op: Op::Convert { from: Lane::I32, high, .. }, ty, args }
                if ty.lane == from && high == wanted =>
            {
                args[0]
            }
            _ => None,
        };
        // Narrowing undoes widening, and for masks the reverse holds too.
        match self.nodes[a] {
            _ if from.is_wide() => {
                half(a, false).filter(|&whole| b.is_none_or(|b| half(b, true) == Some(whole)))
            }
            Node { op: Op::Convert { .. }, args, .. } if ty.form == Form::Mask => args[usize::from(high)],
            _ => None,
        }
    }
}

fn integer_type(lane: Lane, signed: bool) -> Scalar {
    [[Scalar::U32, Scalar::I32], [Scalar::U64, Scalar::I64]][usize::from(lane.is_wide())][usize::from(signed)]
}

fn evaluate(op: Arith, lane: Lane, a: u64, b: u64) -> Option<u64> {
    let op = match op {
        Arith::Add => BinaryOp::Add,
        Arith::Sub => BinaryOp::Sub,
        Arith::Mul => BinaryOp::Mul,
        Arith::And => BinaryOp::BitAnd,
        Arith::Or => BinaryOp::BitOr,
        Arith::Xor => BinaryOp::BitXor,
        Arith::Shl => BinaryOp::Shl,
        _ => return None,
    };
    Some(fold::binary(op, integer_type(lane, false), a, b))
}
