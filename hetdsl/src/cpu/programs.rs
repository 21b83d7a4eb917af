//! A kernel's machine code, and which of its inputs that code takes for constants.
//!
//! Constant strides and divisors make much better code, but each set of them must be compiled. So an integer is a
//! constant for as long as it has had one value: in all launches, or in those of one size once they have run for long.

use super::executable::Executable;
use crate::Error;
use kernels_gen::analysis::range::{Facts, Ranges};
use kernels_gen::cpu::{self, Isa, Nest, Premises, Schedule};
use kernels_gen::low::Kernel;
use std::sync::Arc;

/// Launches of one size get code of their own once they have taken this many cycles, a few times what compiling does.
const WORTH_SPECIALISING: f64 = 3e7;
/// No more sizes than this do.
const MOST_SPECIALISED: usize = 24;

/// The leaves of the parameters, and then those of the head's variables.
pub(super) fn inputs<'a>(params: &'a [u64], ranges: &'a Ranges) -> impl Iterator<Item = u64> + Clone {
    // The analysis names the outermost count too, and lists it last.
    params.iter().copied().chain(ranges.head[..ranges.head.len() - 1].iter().map(|&(_, leaf)| leaf))
}

/// By input, its value if it is a constant.
type Constants = Vec<Option<u64>>;

/// Machine code, and the launches that it is right for.
pub(super) struct Program {
    pub code: Executable,
    schedule: Schedule,
    premises: (Isa, Facts, Premises),
    constants: Constants,
}

impl Program {
    pub fn takes(&self, inputs: impl Iterator<Item = u64>) -> bool {
        self.constants
            .iter()
            .zip(inputs)
            .all(|(constant, input)| constant.is_none_or(|constant| constant == input))
    }
}

/// What some launches have had in common, and how long they have run.
#[derive(Default)]
pub(super) struct History {
    steady: Option<Constants>,
    cycles: f64,
}

impl History {
    /// Gives whether these are the cycles that make the launches worth code of their own.
    pub fn spend(&mut self, cycles: f64) -> bool {
        let before = self.cycles;
        self.cycles += cycles;
        before < WORTH_SPECIALISING && self.cycles >= WORTH_SPECIALISING
    }

    fn meet(&mut self, integers: &Constants) -> Constants {
        let steady = self.steady.get_or_insert_with(|| integers.clone());
        steady.iter_mut().zip(integers).for_each(|(old, new)| *old = old.filter(|_| old == new));
        steady.clone()
    }
}

#[derive(Default)]
pub(super) struct Programs {
    all: Vec<Arc<Program>>,
    history: History,
    specialised: usize,
}

/// A launch that wants code.
pub(super) struct Request<'a> {
    pub nest: Nest<'a>,
    pub schedule: &'a Schedule,
    pub params: &'a [u64],
    pub ranges: &'a Ranges,
    /// Of the launches of its size.
    pub history: &'a mut History,
    /// Whether a test asks for all integers to be constants, or for none.
    pub forced: Option<bool>,
}

impl Programs {
    pub fn get(
        &mut self,
        Request { nest, schedule, params, ranges, history, forced }: Request,
    ) -> Result<Arc<Program>, Error> {
        let integers = integers(nest.kernel, inputs(params, ranges));
        let (shared, own) = (self.history.meet(&integers), history.meet(&integers));
        let is_special =
            history.cycles >= WORTH_SPECIALISING && self.specialised < MOST_SPECIALISED && own != shared;
        let constants = match forced {
            Some(all) => integers.iter().map(|leaf| leaf.filter(|_| all)).collect(),
            None => {
                if is_special {
                    own
                } else {
                    shared
                }
            }
        };
        let premises = (nest.isa, ranges.facts.clone(), nest.profile.premises.clone());
        let is_as_good = |program: &&Arc<Program>| {
            let mut pairs = program.constants.iter().zip(&constants);
            let is_as_special =
                pairs.all(|(has, wanted)| has == wanted || wanted.is_none() && forced.is_none());
            program.schedule == *schedule
                && program.premises == premises
                && is_as_special
                && program.takes(inputs(params, ranges))
        };
        if let Some(program) = self.all.iter().rev().find(is_as_good) {
            return Ok(program.clone());
        }
        let compiled = cpu::compile(nest, schedule, &constants)
            .ok_or_else(|| Error::new("its code would be too large"))?;
        let program = Arc::new(Program {
            code: Executable::new(compiled)?,
            schedule: schedule.clone(),
            premises,
            constants,
        });
        self.specialised += usize::from(is_special);
        self.all.push(program.clone());
        Ok(program)
    }
}

fn integers(kernel: &Kernel, inputs: impl Iterator<Item = u64>) -> Constants {
    let head = cpu::head(kernel).into_iter().map(|var| kernel.vars[var.0].ty);
    let types = kernel.params.iter().map(|param| param.ty).chain(head);
    types.zip(inputs).map(|(ty, leaf)| (!ty.is_float()).then_some(leaf)).collect()
}
