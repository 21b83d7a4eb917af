//! Turns terms into linear forms, for two iterations of one loop and for known values of the symbols.
//!
//! What is not linear becomes a new variable, with bounds and a formula that defines it. A definition can be
//! met whatever its operands are, so leaving one out or adding one never hides a conflict.

use super::form::{Form, Formula, Interval};
use super::model::{Bits, Node, Op, Term, Terms};
use super::space::Space;

/// The first or the second of the two iterations.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    First,
    Second,
}

pub struct Encoder<'a> {
    terms: &'a Terms,
    symbols: &'a [i128],
    /// The two iterations agree on terms of this depth or less.
    shared: usize,
    forms: Vec<[Option<Form>; 2]>,
    /// Whether a loop over `start..end` has its position for a variable, and not its counter. Either is right, but the
    /// digits of a flattened index come apart only in the variables that the index was written in.
    pub by_position: bool,
    pub space: Space,
}

impl<'a> Encoder<'a> {
    pub fn new(terms: &'a Terms, symbols: &'a [i128], shared: usize) -> Self {
        let forms = vec![[None, None]; terms.count()];
        Self { terms, symbols, shared, forms, by_position: false, space: Space::default() }
    }

    pub fn form(&mut self, term: Term, side: Side) -> Form {
        let side = if self.terms.depth(term) <= self.shared { Side::First } else { side };
        if let Some(form) = &self.forms[term.index()][side as usize] {
            return form.clone();
        }
        let form = self.encode(term, side);
        self.forms[term.index()][side as usize] = Some(form.clone());
        form
    }

    pub fn range(&mut self, term: Term) -> Interval {
        let form = self.form(term, Side::First);
        self.space.range(&form)
    }

    fn encode(&mut self, term: Term, side: Side) -> Form {
        match self.terms[term] {
            Node::Const(value) => value.into(),
            Node::Symbol(symbol) => self.symbols[symbol].into(),
            Node::Counter { count, .. } => match self.terms.start(count).filter(|_| self.by_position) {
                Some(start) => {
                    let (start, count) = (self.form(start, side), self.form(count, side));
                    self.space.counter_from(&start, &count)
                }
                None => {
                    let last = self.range(count).high - 1;
                    self.space.fresh(Interval::new(0, last.max(0)))
                }
            },
            Node::Unknown { range, .. } | Node::Opaque { range, .. } => self.space.fresh(range),
            Node::Not(_) | Node::Binary(Op::Less | Op::Equal | Op::Both | Op::Either, ..) => {
                let cases =
                    [true, false].map(|holds| (self.formula(term, side, holds), i128::from(holds).into()));
                self.space.choose(cases.into())
            }
            Node::Binary(op, left, right) => {
                let (left, right) = (self.form(left, side), self.form(right, side));
                self.space.binary(op, &left, &right)
            }
            Node::Select(condition, then, otherwise) => {
                let mut cases = Vec::new();
                for (holds, value) in [(true, then), (false, otherwise)] {
                    let when = self.formula(condition, side, holds);
                    if !when.is_false() {
                        cases.push((when, self.form(value, side)));
                    }
                }
                self.space.choose(cases)
            }
            Node::Wrap(range, inner) => {
                let inner = self.form(inner, side);
                self.space.wrap(&inner, range)
            }
            Node::Table(ref entries, index) => {
                let index = self.form(index, side);
                self.space.look_up(entries, &index)
            }
            Node::CountBits(bits, operand) => match (self.form(operand, side).as_constant(), bits) {
                (None, _) => self.space.fresh(Interval::new(0, 64)),
                (Some(value), Bits::Ones) => i128::from(value.count_ones()).into(),
                (Some(value), Bits::Significant) => i128::from(i128::BITS - value.leading_zeros()).into(),
                (Some(value), Bits::TrailingZeros(most)) => {
                    i128::from(value.trailing_zeros().min(most)).into()
                }
            },
        }
    }

    /// The formula that says that a condition holds, or that it does not.
    pub fn formula(&mut self, condition: Term, side: Side, holds: bool) -> Formula {
        match self.terms[condition] {
            Node::Not(inner) => self.formula(inner, side, !holds),
            Node::Binary(op @ (Op::Both | Op::Either), left, right) => {
                let parts = [left, right].map(|part| self.formula(part, side, holds));
                if (op == Op::Both) == holds { Formula::all(parts) } else { Formula::any(parts) }
            }
            // Below both ends of a tile that is cut at the edge, which needs no cases.
            Node::Binary(Op::Less, left, right) if holds && is_min(&self.terms[right]) => {
                let (left, ends) = (self.form(left, side), self.terms.parts([right], is_min));
                let terms = self.terms;
                let ends = ends.into_iter().filter(|&end| !is_min(&terms[end]));
                let ends: Vec<Form> = ends.map(|end| self.form(end, side)).collect();
                Formula::all(ends.iter().map(|end| self.space.less(&left, end)))
            }
            Node::Binary(op @ (Op::Less | Op::Equal), left, right) => {
                let (left, right) = (self.form(left, side), self.form(right, side));
                match (op, holds) {
                    (Op::Less, true) => self.space.less(&left, &right),
                    (Op::Less, false) => self.space.at_most(&right, &left),
                    (_, true) => self.space.equal(&left, &right),
                    (_, false) => self.space.differ(&left, &right),
                }
            }
            _ => {
                let (value, zero) = (self.form(condition, side), Form::default());
                if holds { self.space.less(&zero, &value) } else { self.space.at_most(&value, &zero) }
            }
        }
    }
}

fn is_min(node: &Node) -> bool {
    matches!(node, Node::Binary(Op::Min, ..))
}
