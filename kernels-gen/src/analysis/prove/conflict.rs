//! Says why a pair of accesses could not be kept apart, in terms that a user can act on.

use super::model::{Effect, Loop, Model, Node, Op, Origin, Pair, Term};
use crate::low::ArrayId;

/// An array of which two iterations may touch one element, one of them writing it.
#[derive(Clone, Copy, Debug)]
pub struct Conflict {
    pub array: ArrayId,
    pub why: Why,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Why {
    /// An iteration reads what another writes.
    Carried,
    /// Some iterations write the same element.
    Overlap,
    /// Every iteration writes the same elements.
    OneElement,
    /// An index comes from an array's contents.
    FromData,
    /// An index is not of a form that the prover follows.
    Beyond,
    /// An index comes from a routine or a table that the macro cannot see, or needs the real sizes.
    Unseen,
}

impl Conflict {
    pub(super) fn new(model: &Model, level: &Loop, pair: Pair) -> Self {
        let (terms, write, other) = (&model.terms, &model.accesses[pair.write], &model.accesses[pair.other]);
        let varies = |term| terms.depth(term) > level.depth;
        let parts = terms.parts(write.index.iter().chain(&other.index).copied(), |_| true);
        let has = |wanted| {
            let is_it = |&part: &Term| matches!(terms[part], Node::Opaque { origin, .. } if origin == wanted);
            parts.iter().filter(|&&part| varies(part) || wanted == Origin::Unseen).any(is_it)
        };
        let is_beyond = |&part: &Term| match terms[part] {
            Node::Unknown { .. } | Node::Opaque { .. } => varies(part),
            Node::Binary(Op::Mul | Op::BitAnd | Op::BitOr | Op::BitXor, left, right) => {
                varies(left) && varies(right)
            }
            Node::Binary(Op::Div | Op::Rem | Op::DivEuclid | Op::RemEuclid, _, divisor) => varies(divisor),
            _ => false,
        };
        let moves = terms.parts(write.index.iter().copied(), |_| true).contains(&level.counter);
        let why = if has(Origin::Data) {
            Why::FromData
        } else if has(Origin::Unseen) && moves {
            Why::Unseen
        } else if parts.iter().any(is_beyond) {
            Why::Beyond
        } else if other.effect == Effect::Read {
            Why::Carried
        } else if moves {
            Why::Overlap
        } else {
            Why::OneElement
        };
        Conflict { array: ArrayId(write.array), why }
    }
}
