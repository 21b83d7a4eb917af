//! Plausible values for a kernel's symbols, guessed from how each is used.
//!
//! Sizes are powers of two on a ladder with wide rungs, so that one on a higher rung exceeds a product of those
//! below. The samples are seeded: a program always gets the same verdict.

use super::interpret::Interpreter;
use super::value::{Function, Root};
use crate::analysis::prove::encode::Encoder;
use crate::analysis::prove::model::{Effect, Loop, Node, Op, Term};
use crate::ir::{CaptureId, ExprKind};

/// Fewer iterations than this could hide a dependence.
const FEWEST_ITERATIONS: i128 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    /// The length of the array in question, which holds every index.
    Length,
    /// What an index is reduced by, in an array that is only accumulated into: it is there to make iterations
    /// meet, and atomics can deal with that.
    Bins,
    Slope,
    Shift,
    Mask,
    /// In the count of a loop.
    Extent,
    /// A stride, an offset or anything else.
    Other,
}

pub struct Sampler<'a> {
    run: &'a Interpreter<'a>,
    uses: Vec<(usize, Use)>,
    /// The counts of the loops around the accesses, outermost first, and the symbols in each.
    counts: Vec<(Term, Vec<usize>)>,
    /// The symbols that something is divided by. As 1, they would hide that neighbours share a quotient.
    divisors: Vec<usize>,
    drawn: usize,
    seed: u64,
}

impl<'a> Sampler<'a> {
    /// For the terms of some accesses to one array in a loop.
    pub fn new(run: &'a Interpreter<'a>, level: &Loop, array: CaptureId, roots: Vec<Term>) -> Self {
        let terms = &run.model.terms;
        let followed = |node: &Node| !matches!(node, Node::Opaque { one_to_one: false, .. });
        let symbols_in = |root: Term| -> Vec<usize> {
            let parts = terms.parts([root], |node| followed(node) && !matches!(node, Node::Counter { .. }));
            parts
                .into_iter()
                .filter_map(|part| if let Node::Symbol(s) = terms[part] { Some(s) } else { None })
                .collect()
        };
        let mut parts = terms.parts(roots.into_iter().chain([level.counter]), followed);
        parts.sort_unstable();

        let (mut counts, mut hints, mut divisors) = (Vec::new(), Vec::new(), Vec::new());
        for &part in &parts {
            match terms[part] {
                Node::Counter { count, .. } => counts.push((count, symbols_in(count))),
                Node::Table(_, exponent) => {
                    hints.extend(symbols_in(exponent).into_iter().map(|s| (s, Use::Shift)))
                }
                Node::Binary(Op::Div | Op::DivEuclid, _, divisor) => divisors.extend(symbols_in(divisor)),
                Node::Binary(Op::BitAnd, left, right) => {
                    let masks = [left, right].into_iter().filter_map(|side| match terms[side] {
                        Node::Symbol(symbol) => Some((symbol, Use::Mask)),
                        _ => None,
                    });
                    hints.extend(masks);
                }
                _ => {}
            }
        }
        hints.extend(counts.iter().flat_map(|count| &count.1).map(|&symbol| (symbol, Use::Extent)));
        let mut bins: Vec<usize> = moduli(run, array).into_iter().flat_map(symbols_in).collect();
        bins.retain(|symbol| !counts.iter().any(|count| count.1.contains(symbol)));
        let uses = parts.iter().filter_map(|&part| {
            let Node::Symbol(symbol) = terms[part] else { return None };
            let kind = match &run.symbols[symbol].0 {
                _ if bins.contains(&symbol) => Use::Bins,
                Function::Size(root, method) if *root == Root::Capture(array) && method == "len" => {
                    Use::Length
                }
                Function::Slope(_) => Use::Slope,
                _ => hints.iter().find(|hint| hint.0 == symbol).map_or(Use::Other, |hint| hint.1),
            };
            Some((symbol, kind))
        });
        Self { run, uses: uses.collect(), counts, divisors, drawn: 0, seed: 0x9e37_79b9_7f4a_7c15 }
    }

    /// How many samples are worth drawing.
    pub fn attempts(&self) -> usize {
        [1, 4, 12, 24].get(self.uses.len()).copied().unwrap_or(48)
    }

    /// The same sample with every table's entries distinct, under which more guards can hold.
    pub fn with_slopes(&self, sample: &[i128]) -> Vec<i128> {
        let mut sample = sample.to_vec();
        self.uses.iter().filter(|(_, kind)| *kind == Use::Slope).for_each(|&(symbol, _)| sample[symbol] = 1);
        sample
    }

    fn below(&mut self, limit: usize) -> usize {
        self.seed = self.seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.seed >> 33) as usize % limit
    }

    /// The first is the usual case, of small extents and ever larger strides. Of the rest, some keep to
    /// neighbouring powers of two, as the sizes in an FFT do.
    pub fn draw(&mut self) -> Vec<i128> {
        let mut sample = vec![1; self.run.symbols.len()];
        let (round, mut rung) = (self.drawn, 0);
        for position in 0..self.uses.len() {
            let (symbol, kind) = self.uses[position];
            sample[symbol] = match kind {
                Use::Length => 1 << 56,
                Use::Slope => i128::from(round == 0 || self.below(3) == 0),
                Use::Shift => 4 + if round % 4 == 1 || round == 0 { 0 } else { 4 * self.below(2) as i128 },
                Use::Mask => 15,
                Use::Bins => 1,
                Use::Extent if round == 0 => 16,
                Use::Other if round == 0 => {
                    rung += 1;
                    16 << (6 * (1 + rung % 6))
                }
                Use::Extent if round % 4 == 1 => 16 << [0, 1, 6][self.below(3)],
                Use::Other if round % 4 == 1 => 16 << [0, 0, 1][self.below(3)],
                Use::Extent => [1, 16, 16, 16, 1 << 10, 1 << 16][self.below(6)],
                Use::Other => [1, 16, 1 << 12, 1 << 18, 1 << 24, 1 << 30, 1 << 36][self.below(7)],
            };
        }
        self.drawn += 1;
        self.lengthen_loops(&mut sample);
        self.divisors.iter().for_each(|&divisor| sample[divisor] = sample[divisor].max(2));
        sample
    }

    /// Grows or shrinks symbols until every loop has several iterations, if its count allows that.
    fn lengthen_loops(&self, sample: &mut [i128]) {
        let longest =
            |count, sample: &[i128]| Encoder::new(&self.run.model.terms, sample, 0).range(count).high;
        for _ in 0..8 {
            let mut moves = self.counts.iter().filter_map(|(count, symbols)| {
                let now = longest(*count, sample);
                if now >= FEWEST_ITERATIONS {
                    return None;
                }
                let free = symbols.iter().filter(|&&symbol| self.uses.contains(&(symbol, Use::Extent)));
                let grown = free.map(|&symbol| (symbol, sample[symbol] << 6));
                let shrunk = symbols.iter().map(|&symbol| (symbol, (sample[symbol] / 4).max(1)));
                let tried = grown.chain(shrunk).map(|(symbol, value)| {
                    let mut moved = sample.to_vec();
                    moved[symbol] = value.min(1 << 56);
                    (longest(*count, &moved), symbol, moved[symbol])
                });
                // A minimum of two short counts gains nothing from the first move.
                let best = tried
                    .filter(|tried| tried.0 >= now)
                    .max_by_key(|&(count, symbol, value)| (count, value > sample[symbol], -value));
                best.map(|(_, symbol, value)| (symbol, value))
            });
            let Some((symbol, value)) = moves.next() else { return };
            sample[symbol] = value;
        }
    }
}

/// The last divisor or mask of each index into an array, if nothing but `+=` and its like touches it.
fn moduli(run: &Interpreter, array: CaptureId) -> Vec<Term> {
    let accesses = || run.model.accesses.iter().filter(|access| access.array == array.index());
    let mut accumulates = accesses().all(|access| access.effect == Effect::Write);
    run.kernel.nest.walk(&mut |expr| {
        if let ExprKind::Assign { place, .. } = &expr.kind {
            accumulates &= !matches!(place.root().kind, ExprKind::Capture(id) if id == array);
        }
    });
    let terms = &run.model.terms;
    let indices = accesses().filter(|_| accumulates).flat_map(|access| &access.index);
    let modulus = |&index: &Term| match terms[index] {
        Node::Binary(Op::Rem | Op::RemEuclid | Op::BitAnd, _, modulus) if terms.depth(modulus) == 0 => {
            Some(modulus)
        }
        _ => None,
    };
    indices.filter_map(modulus).collect()
}
