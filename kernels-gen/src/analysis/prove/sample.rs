//! Looks for conflicts before any launch, when no size is known.
//!
//! This is optimistic: an array passes if it has no conflict for some plausible sample of the parameters. Sizes are
//! powers of two on a ladder with wide rungs, so that one on a higher rung exceeds a product of those below. The
//! samples are seeded: a program always gets the same verdict.

use super::conflict::{Conflict, Why};
use super::decide::Decider;
use super::encode::Encoder;
use super::model::{Effect, Loop, Model, Node, Op, Pair, Term};
use super::verify::Verifier;
use crate::low::{Kernel, Source, Space};
use std::collections::BTreeMap;

/// Small, because the macro runs unoptimised and a loop that really is dependent pays for every sample.
const BUDGET: usize = 5_000;
/// Fewer iterations than this could hide a dependence.
const FEWEST_ITERATIONS: i128 = 4;
const LONGEST_ARRAY: i128 = 1 << 56;

impl Verifier {
    /// Like [`Verifier::conflicts`], for whatever sizes suit. Each array gets its own samples, since a lucky one for
    /// all at once is so much rarer.
    pub fn likely_conflicts(&self, kernel: &Kernel) -> Vec<Conflict> {
        let mut found = Vec::new();
        for (id, pairs) in &self.questions {
            let mut by_array = BTreeMap::<usize, Vec<Pair>>::new();
            pairs.iter().for_each(|&pair| {
                by_array.entry(self.model.accesses[pair.write].array).or_default().push(pair)
            });
            let question = Question { kernel, model: &self.model, level: &self.model.loops[*id] };
            let blamed = by_array.into_values().filter_map(|pairs| question.blame(pairs));
            found.extend(blamed.map(|pair| question.conflict(pair)));
        }
        found
    }
}

#[derive(Clone, Copy)]
struct Question<'a> {
    kernel: &'a Kernel,
    model: &'a Model,
    level: &'a Loop,
}

impl Question<'_> {
    /// Where an index wraps in a narrow type, plausible sizes tell too little, and the launch must decide.
    fn conflict(self, pair: Pair) -> Conflict {
        let (Model { terms, accesses, .. }, conflict) =
            (self.model, Conflict::new(self.model, self.level, pair));
        let indices = accesses[pair.write].index.iter().chain(&accesses[pair.other].index);
        let is_narrow = |part: Term| matches!(terms[part], Node::Wrap(range, _) | Node::Unknown { range, .. } if (3..=1 << 16).contains(&range.size()));
        let is_read = accesses
            .iter()
            .any(|access| access.effect == Effect::Read && access.array != accesses[pair.write].array);
        let is_delicate = conflict.why != Why::FromData
            && !is_read
            && terms.parts(indices.copied(), |_| true).into_iter().any(is_narrow);
        if is_delicate { Conflict { why: Why::Unseen, ..conflict } } else { conflict }
    }

    /// A pair that is to blame, unless some sample keeps all of them apart.
    fn blame(self, mut pairs: Vec<Pair>) -> Option<Pair> {
        let Question { model, level, .. } = self;
        if pairs.iter().any(|pair| pair.write == pair.other && self.is_same_each_time(pair.write)) {
            return pairs.into_iter().find(|pair| self.is_same_each_time(pair.write));
        }
        let (accesses, array) = (Pair::accesses(&pairs), model.accesses[pairs[0].write].array);
        let mut sampler = Sampler::new(self, array, model.terms_of(&pairs));
        // How many samples each pair has failed. The worst is tried first, and takes the blame.
        let mut failures = vec![0; pairs.len()];
        let mut repeats = vec![None; model.accesses.len()];
        for _ in 0..sampler.attempts() {
            let sample = sampler.draw();
            let mut decider = Decider::new(model, level, &sample, BUDGET);
            if let Some(failed) = pairs.iter().position(|&pair| !decider.keeps_apart(pair)) {
                failures[failed] += 1;
                pairs[..=failed].rotate_right(1);
                failures[..=failed].rotate_right(1);
                continue;
            }
            // A sample proves nothing if it merely keeps an access from happening twice, where another would not.
            let is_vacuous = accesses.iter().any(|&access| {
                decider.happens_once(access)
                    && *repeats[access].get_or_insert_with(|| self.can_repeat(access))
            });
            if !is_vacuous {
                return None;
            }
        }
        pairs.into_iter().zip(failures).max_by_key(|&(_, failures)| failures).map(|(pair, _)| pair)
    }

    /// Whether nothing about an access tells the iterations apart, as in a time loop. No sample can help then.
    fn is_same_each_time(self, access: usize) -> bool {
        let access = &self.model.accesses[access];
        let conditions = access.guards.iter().filter(|guard| !self.model.bounds.contains(guard));
        !self
            .model
            .terms
            .parts(access.index.iter().chain(conditions).copied(), |_| true)
            .contains(&self.level.counter)
    }

    fn can_repeat(self, access: usize) -> bool {
        let found = &self.model.accesses[access];
        let mut sampler = Sampler::new(self, found.array, found.guards.clone());
        (0..sampler.attempts())
            .any(|_| !Decider::new(self.model, self.level, &sampler.draw(), BUDGET).happens_once(access))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    /// The length of an array that must hold every index.
    Length,
    Shift,
    Mask,
    /// In the count of a loop.
    Extent,
    /// A stride, an offset or anything else.
    Other,
}

struct Sampler<'a> {
    question: Question<'a>,
    uses: Vec<(usize, Use)>,
    /// The counts of the loops around the accesses, outermost first, and the symbols in each.
    counts: Vec<(Term, Vec<usize>)>,
    /// The symbols that something is divided by. As 1, they would hide that neighbours share a quotient.
    divisors: Vec<usize>,
    drawn: usize,
    seed: u64,
}

impl<'a> Sampler<'a> {
    /// For the terms of some accesses to one array.
    fn new(question: Question<'a>, array: usize, roots: Vec<Term>) -> Self {
        let (kernel, terms) = (question.kernel, &question.model.terms);
        let followed = |node: &Node| !matches!(node, Node::Opaque { .. });
        let symbols_in = |root: Term| -> Vec<usize> {
            let parts = terms.parts([root], |node| followed(node) && !matches!(node, Node::Counter { .. }));
            let symbol = |part| if let Node::Symbol(symbol) = terms[part] { Some(symbol) } else { None };
            parts.into_iter().filter_map(symbol).collect()
        };
        let mut parts = terms.parts(roots.into_iter().chain([question.level.counter]), followed);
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
                    let masks =
                        [left, right].into_iter().filter(|&side| matches!(terms[side], Node::Symbol(_)));
                    hints.extend(masks.flat_map(symbols_in).map(|symbol| (symbol, Use::Mask)));
                }
                _ => {}
            }
        }
        hints.extend(counts.iter().flat_map(|count| &count.1).map(|&symbol| (symbol, Use::Extent)));
        let has_axes = |capture| {
            kernel.params.iter().any(|other| (other.capture, other.source) == (capture, Source::Len(1)))
        };
        let uses = parts.iter().filter_map(|&part| {
            let Node::Symbol(symbol) = terms[part] else { return None };
            let (param, hint) = (&kernel.params[symbol], hints.iter().find(|hint| hint.0 == symbol));
            let is_own =
                matches!(kernel.arrays[array].space, Space::Global(capture) if capture == param.capture);
            let is_length =
                param.source == Source::Len(0) && !has_axes(param.capture) && (is_own || hint.is_none());
            Some((symbol, if is_length { Use::Length } else { hint.map_or(Use::Other, |hint| hint.1) }))
        });
        Self { question, uses: uses.collect(), counts, divisors, drawn: 0, seed: 0x9e37_79b9_7f4a_7c15 }
    }

    /// How many samples are worth drawing.
    fn attempts(&self) -> usize {
        [1, 4, 12, 24]
            .get(self.uses.iter().filter(|used| used.1 != Use::Length).count())
            .copied()
            .unwrap_or(48)
    }

    fn below(&mut self, limit: usize) -> usize {
        self.seed = self.seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.seed >> 33) as usize % limit
    }

    /// The first is the usual case, of small extents and ever larger strides. Of the rest, some keep to
    /// neighbouring powers of two, as the sizes in an FFT do.
    fn draw(&mut self) -> Vec<i128> {
        let mut sample = vec![1; self.question.kernel.params.len()];
        let (round, mut rung) = (self.drawn, 0);
        for position in 0..self.uses.len() {
            let (symbol, kind) = self.uses[position];
            sample[symbol] = match kind {
                Use::Length => LONGEST_ARRAY,
                Use::Shift => 4 + if round % 4 == 1 || round == 0 { 0 } else { 4 * self.below(2) as i128 },
                Use::Mask => 15,
                Use::Extent if round == 0 => 16,
                Use::Other if round == 0 => {
                    rung += 1;
                    16 << (6 * (1 + rung % 6))
                }
                Use::Extent if round % 4 == 1 => 16 << [0, 1, 6][self.below(3)],
                Use::Other if round % 4 == 1 => 16 << [0, 0, 1][self.below(3)],
                Use::Extent => [1, 16, 16, 16, 1 << 10, 1 << 16][self.below(6)],
                Use::Other => [1, 16, 1 << 12, 1 << 18, 1 << 24, 1 << 30, 1 << 36][self.below(7)],
            }
            .min(self.largest(symbol));
        }
        self.drawn += 1;
        self.lengthen_loops(&mut sample);
        self.divisors.iter().for_each(|&divisor| sample[divisor] = sample[divisor].max(2));
        sample
    }

    /// It leaves room in a narrow type for some products.
    fn largest(&self, symbol: usize) -> i128 {
        let ty = self.question.kernel.params[symbol].ty;
        if ty.bytes() == 8 { LONGEST_ARRAY } else { ty.limits().1.min(1 << (4 * ty.bytes())) }
    }

    /// Grows or shrinks symbols until every loop has several iterations, if its count allows that.
    fn lengthen_loops(&self, sample: &mut [i128]) {
        let longest =
            |count, sample: &[i128]| Encoder::new(&self.question.model.terms, sample, 0).range(count).high;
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
                    moved[symbol] = value.min(self.largest(symbol));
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
