//! Sums a launch up as a [`Profile`]. Launches of about one size share it, so a launch gets the same schedule, and its
//! float reductions the same grouping, whatever ran before it.

use super::independent::{self, Candidate};
use crate::analysis::range::Ranges;
use crate::cpu::layout::Layout;
use crate::ir::Reducer;
use crate::low::{ArrayId, Expr, Kernel, Label, Place, Space, Stmt, VarId, fold};

/// Counts up to this are kept exactly, and so are strides up to this many bytes.
pub const EXACT: u64 = 128;
/// What stands for a longer stride.
pub const FAR: i64 = 4096;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Profile {
    pub premises: Premises,
    /// The likely count of each `For` that is reached.
    pub trips: Vec<(Label, u64)>,
    /// For each access in the order of the text, its likely stride in bytes along each `For` around it, from the outermost.
    pub strides: Vec<Vec<i64>>,
    /// By array, at least the number of elements up to the last that is touched.
    pub ends: Vec<u64>,
    /// About how many bytes of global arrays are touched.
    pub bytes: u64,
    /// The loops whose iterations may run in lanes, and the variables that each reduces into.
    pub independent: Vec<(Label, Vec<(VarId, Reducer)>)>,
}

/// What generated code takes for granted, besides the range analysis's facts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Premises {
    pub may_fault: bool,
    /// The arrays that may be touched 2³⁰ bytes or more from their starts, each with the power of two that it is not.
    distant: Vec<(ArrayId, u32)>,
}

impl Premises {
    /// Whether fewer than 2³⁰ values of this many bytes lie before the last that is touched in an array.
    pub fn is_near(&self, array: ArrayId, bytes: usize) -> bool {
        !self.distant.iter().any(|&(distant, power)| distant == array && power > 30 + bytes.ilog2())
    }
}

impl Profile {
    pub fn trips(&self, label: Label) -> Option<u64> {
        self.trips.iter().find(|(known, _)| *known == label).map(|&(_, trips)| trips)
    }

    pub fn reductions(&self, label: Label) -> Option<&[(VarId, Reducer)]> {
        self.independent.iter().find(|(known, _)| *known == label).map(|(_, reductions)| &reductions[..])
    }
}

/// Up to three significant bits.
fn round_up(number: u64) -> u64 {
    if number <= EXACT { number } else { number.min(1 << 62).next_multiple_of(1 << (number.ilog2() - 2)) }
}

/// What a rewrite knows of a kernel that it has made.
#[derive(Clone, Debug, Default)]
pub struct Hints {
    /// The arrays of which each iteration of the outermost level has its own part to combine into.
    pub owned: Vec<ArrayId>,
    /// The usual counts of loops whose last part is shorter.
    pub trips: Vec<(Label, u64)>,
    /// Whether it goes through as many rows of memory at once as it should, so that no more are to run together.
    pub has_its_rows: bool,
    /// Only for the single stage of a pipeline without scratch arrays.
    pub may_be_rewritten: bool,
}

/// Profiles the launches of one kernel.
pub struct Surveyor {
    candidates: Vec<Candidate>,
}

impl Surveyor {
    pub fn new(kernel: &Kernel) -> Surveyor {
        Surveyor { candidates: independent::candidates(kernel) }
    }

    pub fn profile(
        &self,
        kernel: &Kernel,
        params: &[u64],
        ranges: &Ranges,
        hints: Option<&Hints>,
    ) -> Profile {
        let hinted = |label| hints?.trips.iter().find(|(known, _)| *known == label).map(|&(_, trips)| trips);
        let mut sampler = Sampler {
            kernel,
            params,
            ranges,
            values: vec![Vec::new(); kernel.vars.len()],
            depth: 0,
            strides: Vec::new(),
        };
        sampler.block(&kernel.body);
        let touched = ranges.footprints.iter().map(|footprint| [&footprint.read, &footprint.written]);
        let bytes = touched.clone().zip(&kernel.arrays).map(|(ranges, array)| {
            ranges.iter().map(|range| range.end - range.start).fold(0, u64::max).min(1 << 40)
                * array.element.size().min(1 << 16) as u64
        });
        let distant =
            touched.clone().zip(&kernel.arrays).enumerate().map(|(id, ([read, written], array))| {
                let end = match &array.space {
                    Space::Global(_) => read.end.max(written.end),
                    Space::Constant(leaves) => leaves.len() as u64,
                    Space::Private(len) => (*len as u64).saturating_mul(16),
                };
                (ArrayId(id), 64 - end.saturating_mul(array.element.size() as u64).leading_zeros())
            });
        let independent = self.candidates.iter().filter(|candidate| candidate.holds(params));
        Profile {
            premises: Premises {
                may_fault: ranges.may_fault,
                distant: distant.filter(|&(_, power)| power > 30).collect(),
            },
            trips: ranges
                .trips
                .iter()
                .zip(&ranges.counts)
                .map(|(&(label, trips), counts)| {
                    (label, hinted(label).unwrap_or(round_up(trips.min(*counts.end()))))
                })
                .collect(),
            strides: sampler.strides,
            ends: touched.map(|[read, written]| round_up(read.end.max(written.end).max(EXACT))).collect(),
            bytes: round_up(bytes.fold(0, u64::saturating_add).max(1 << 12)),
            independent: independent
                .map(|candidate| (candidate.label, candidate.reductions.clone()))
                .collect(),
        }
    }
}

/// Runs each statement once, in the middle of its loops, and again one step further along each of them.
struct Sampler<'a> {
    kernel: &'a Kernel,
    params: &'a [u64],
    ranges: &'a Ranges,
    /// By variable, its leaf in the middle and then after each step.
    values: Vec<Vec<u64>>,
    /// How many `For`s are around the statement.
    depth: usize,
    strides: Vec<Vec<i64>>,
}

/// Stands for a value that cannot be known, and that neighbouring iterations do not have in sequence.
fn scramble(number: u64) -> u64 {
    number.wrapping_mul(37) % 1009 + 1
}

impl Sampler<'_> {
    fn sample(&self, expr: &Expr) -> Vec<u64> {
        let at = |step: usize| {
            let known = |var: VarId| self.values[var.0].get(step).or(self.values[var.0].first()).copied();
            fold::evaluate(self.kernel, expr, self.params, &known).unwrap_or(1)
        };
        (0..=self.depth).map(at).collect()
    }

    /// Notes the strides, and gives the addresses.
    fn access(&mut self, place: &Place) -> Vec<u64> {
        let mut addresses = vec![0u64; self.depth + 1];
        for (index, bytes) in Layout::of(self.kernel, place).indices {
            addresses
                .iter_mut()
                .zip(self.sample(index))
                .for_each(|(sum, index)| *sum = sum.wrapping_add(index.wrapping_mul(bytes as u64)));
        }
        let stride = |address: &u64| {
            Some(address.wrapping_sub(addresses[0]) as i64).filter(|bytes| bytes.unsigned_abs() <= EXACT)
        };
        self.strides.push(addresses[1..].iter().map(|address| stride(address).unwrap_or(FAR)).collect());
        addresses
    }

    fn block(&mut self, body: &[Stmt]) {
        for stmt in body {
            match stmt {
                Stmt::Let(var, Expr::Load(place)) => {
                    self.values[var.0] = self.access(place).into_iter().map(scramble).collect()
                }
                Stmt::Let(var, value) => self.values[var.0] = self.sample(value),
                Stmt::Declare(var, value) => {
                    self.values[var.0] = self.sample(value).into_iter().map(scramble).collect()
                }
                Stmt::Store(place, _) | Stmt::Atomic(_, place, _) => _ = self.access(place),
                Stmt::For(inner) => {
                    let trips = self
                        .ranges
                        .trips
                        .iter()
                        .find(|(label, _)| *label == inner.label)
                        .map_or(0, |&(_, trips)| trips);
                    self.depth += 1;
                    self.values[inner.counter.0] =
                        (0..=self.depth).map(|step| trips / 3 + u64::from(step == self.depth)).collect();
                    self.block(&inner.body);
                    self.depth -= 1;
                }
                _ => stmt.blocks().for_each(|block| self.block(block)),
            }
        }
    }
}
