//! Values as sums of multiples of other values. Intervals alone cannot see that `(j + 1) * n - j * n` is `n`,
//! or that `j + 1 + c` is below `n` when `c` counts to `n - j - 1`.

use super::graph::{Id, Node};
use super::interval::Interval;
use super::values::Values;
use crate::ir::BinaryOp;

/// How many nodes one question may look through. Sharing makes the graph exponential as a tree.
const FUEL: u32 = 48;
/// Keeps every product of a factor and a 64-bit value, and their sums, inside an `i128`.
const LARGEST_FACTOR: u128 = 1 << 48;

/// `constant + Σ factor * node`, equal to what it stands for as an integer, not only modulo a type.
#[derive(Default)]
pub struct Affine {
    pub constant: i128,
    pub terms: Vec<(Id, i128)>,
    spent: u32,
}

impl Values<'_> {
    pub fn affine(&mut self, id: Id) -> Affine {
        let mut form = Affine::default();
        self.add(&mut form, id, 1);
        form
    }

    /// The interval of `left + sign * right`.
    pub fn sum(&mut self, left: Id, sign: i128, right: Id) -> Interval {
        let plain = self.get(left).plus(self.get(right).times(Interval::point(sign)));
        let mut form = self.affine(left);
        self.add(&mut form, right, sign);
        let negated = form.terms.iter().map(|&(id, factor)| (id, -factor)).collect();
        let least = -self.greatest(Affine { constant: -form.constant, terms: negated, spent: 0 });
        plain.meet(Interval::new(least, self.greatest(form))).unwrap_or(plain)
    }

    /// An upper bound of a loop's count. That of a range which may be empty, as `start..end.min(n)` is, would otherwise
    /// seem to wrap around.
    pub fn longest(&mut self, count: Id) -> i128 {
        let nodes = &self.graph.nodes;
        let ends = match nodes[count].1 {
            Node::Select([ordered, then, otherwise]) => {
                match (&nodes[ordered].1, &nodes[then].1, &nodes[otherwise].1) {
                    (&Node::Binary(BinaryOp::Lt, start, end), difference, Node::Const(0)) => {
                        (*difference == Node::Binary(BinaryOp::Sub, end, start)).then_some((start, end))
                    }
                    _ => None,
                }
            }
            _ => None,
        };
        ends.map_or(i128::MAX, |(start, end)| self.sum(end, -1, start).hi)
    }

    fn add(&mut self, form: &mut Affine, id: Id, factor: i128) {
        if let Some(value) = self.get(id).single() {
            form.constant += factor * value;
        } else if self.expand(form, id, factor).is_none() {
            match form.terms.iter_mut().find(|(known, _)| *known == id) {
                Some((_, sum)) => *sum += factor,
                None => form.terms.push((id, factor)),
            }
        }
    }

    /// Adds a node's operands in its stead, if it is linear in them.
    fn expand(&mut self, form: &mut Affine, id: Id, factor: i128) -> Option<()> {
        form.spent += 1;
        let (ty, node) = &self.graph.nodes[id];
        let parts = match *node {
            _ if form.spent > FUEL => return None,
            Node::Cast(operand) => [(operand, 1), (operand, 0)],
            Node::Binary(BinaryOp::Add, left, right) => [(left, 1), (right, 1)],
            Node::Binary(BinaryOp::Sub, left, right) => [(left, 1), (right, -1)],
            Node::Binary(BinaryOp::Mul, left, right) => match self.get(left).single() {
                Some(by) => [(right, by), (left, 0)],
                None => [(left, self.get(right).single()?), (right, 0)],
            },
            Node::Binary(BinaryOp::Shl, left, right) => {
                let amount = self.get(right).single()?.rem_euclid(8 * ty.bytes() as i128);
                [(left, 1 << amount), (right, 0)]
            }
            Node::Select([condition, then, otherwise]) => {
                let side = if self.get(condition).single()? != 0 { then } else { otherwise };
                [(side, 1), (side, 0)]
            }
            _ => return None,
        };
        if parts.iter().any(|(_, by)| (factor * by).unsigned_abs() > LARGEST_FACTOR) {
            return None;
        }
        let [a, b] = parts.map(|(part, by)| self.get(part).times(Interval::point(by)));
        form.constant += factor * self.get(id).offset_from(a.plus(b), *ty)?;
        for (part, by) in parts.into_iter().filter(|&(_, by)| by != 0) {
            self.add(form, part, factor * by);
        }
        Some(())
    }

    /// An upper bound. A counter whose count varies gives way to that count, innermost first.
    fn greatest(&mut self, mut form: Affine) -> i128 {
        let mut bound = i128::MAX;
        loop {
            let (mut sum, mut innermost) = (form.constant, None);
            for (at, &(id, factor)) in form.terms.iter().enumerate() {
                sum += self.get(id).times(Interval::point(factor)).hi;
                if let Node::Counter(count) = self.graph.nodes[id].1
                    && factor > 0
                    && self.get(count).single().is_none()
                {
                    innermost = innermost.max(Some((id, at, count)));
                }
            }
            bound = bound.min(sum);
            let Some((_, at, count)) = innermost else { return bound };
            let (_, factor) = form.terms.swap_remove(at);
            (form.constant, form.spent) = (form.constant - factor, 0);
            self.add(&mut form, count, factor);
        }
    }
}
