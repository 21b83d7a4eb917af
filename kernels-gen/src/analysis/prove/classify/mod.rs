//! Decides at compile time whether a nest is worth making a kernel, and how many of its loops to collapse.
//!
//! Neither types nor sizes are known yet, so this is optimistic: a loop passes if it is independent for some
//! plausible sample of its symbols. Each launch then checks the real ones.

mod collapse;
mod control;
mod interpret;
mod iterate;
mod method;
mod sample;
mod value;

use super::decide::Decider;
use super::model::{Effect, Loop, Node, Op, Pair};
use crate::ir::{At, CaptureId, For, Kernel};
use interpret::Interpreter;
use sample::Sampler;
use value::{Function, Root};

/// Small, because the macro runs unoptimised and a loop that really is dependent pays for every sample.
const BUDGET: usize = 5_000;

#[derive(Clone, Debug)]
pub struct Verdict {
    /// How many loops, from the outermost, form the parallel index space. At least 1.
    pub depth: usize,
    /// At most one for each array. With none, the outermost loop is a kernel.
    pub obstacles: Vec<Obstacle>,
    /// Whether independence rests on values that only a launch knows.
    pub checked_at_launch: bool,
}

/// Two accesses, perhaps the same one, by which different iterations may reach one element.
#[derive(Clone, Copy, Debug)]
pub struct Obstacle {
    pub capture: CaptureId,
    pub write: At,
    pub other: At,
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
}

/// Looks only at the captures whose role is `Written`, and ignores `kernel.depth`.
pub fn classify(kernel: &Kernel) -> Verdict {
    let attempt = |follows_steps| {
        let run = Interpreter::run(kernel, follows_steps);
        let outermost: Vec<Obstacle> = obstacles(&run, &kernel.nest).collect();
        (run, outermost)
    };
    let (mut run, mut outermost) = attempt(false);
    if outermost.iter().any(|obstacle| obstacle.why == Why::Beyond) {
        (run, outermost) = attempt(true);
    }
    if !outermost.is_empty() {
        return Verdict { depth: 1, obstacles: outermost, checked_at_launch: false };
    }
    let mut levels = collapse::candidates(&run);
    let independent = levels[1..].iter().take_while(|level| obstacles(&run, level).next().is_none()).count();
    levels.truncate(1 + independent);
    levels.truncate(collapse::worthwhile(&run, &levels));
    let checked_at_launch = levels.iter().any(|level| !suspects(&run, level).is_empty());
    Verdict { depth: levels.len(), obstacles: Vec::new(), checked_at_launch }
}

fn suspects(run: &Interpreter, nest: &For) -> Vec<Pair> {
    let level = collapse::loop_of(run, nest);
    if nest.clauses.independent { Vec::new() } else { run.model.suspects(level, level.accesses.clone()) }
}

/// Each array gets its own samples, since a lucky one for all at once is so much rarer.
fn obstacles<'r>(run: &'r Interpreter, nest: &For) -> impl Iterator<Item = Obstacle> + 'r {
    let (level, suspects) = (collapse::loop_of(run, nest), suspects(run, nest));
    (0..run.kernel.captures.len()).filter_map(move |array| {
        let capture = CaptureId(array as u32);
        let mut pairs = suspects.clone();
        pairs.retain(|pair| run.model.accesses[pair.write].array == array);
        let pair = conflict(run, level, capture, pairs)?;
        Some(Obstacle {
            capture,
            write: run.sites[pair.write],
            other: run.sites[pair.other],
            why: why(run, level, pair),
        })
    })
}

/// A pair that is to blame, unless some sample keeps all of them apart.
fn conflict(run: &Interpreter, level: &Loop, array: CaptureId, mut pairs: Vec<Pair>) -> Option<Pair> {
    let model = &run.model;
    if pairs.is_empty() {
        return None;
    }
    if let Some(&pair) =
        pairs.iter().find(|pair| pair.write == pair.other && is_same_each_time(run, level, pair.write))
    {
        return Some(pair);
    }
    let accesses = Pair::accesses(&pairs);
    let mut sampler = Sampler::new(run, level, array, model.terms_of(&pairs));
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
        let sample = sampler.with_slopes(&sample);
        let mut decider = Decider::new(model, level, &sample, BUDGET);
        let is_vacuous = accesses.iter().any(|&access| {
            decider.happens_once(access)
                && *repeats[access].get_or_insert_with(|| can_repeat(run, level, array, access))
        });
        if !is_vacuous {
            return None;
        }
    }
    pairs.into_iter().zip(failures).max_by_key(|&(_, failures)| failures).map(|(pair, _)| pair)
}

/// Whether nothing about an access tells the iterations apart, as in a time loop. No sample can help then.
fn is_same_each_time(run: &Interpreter, level: &Loop, access: usize) -> bool {
    let (terms, access) = (&run.model.terms, &run.model.accesses[access]);
    let own_bound = Node::Binary(Op::Less, level.counter, level.count);
    let guards = access.guards.iter().filter(|&&guard| terms[guard] != own_bound);
    !terms.parts(access.index.iter().chain(guards).copied(), |_| true).contains(&level.counter)
}

fn can_repeat(run: &Interpreter, level: &Loop, array: CaptureId, access: usize) -> bool {
    let mut sampler = Sampler::new(run, level, array, run.model.accesses[access].guards.clone());
    (0..sampler.attempts())
        .any(|_| !Decider::new(&run.model, level, &sampler.draw(), BUDGET).happens_once(access))
}

fn why(run: &Interpreter, level: &Loop, pair: Pair) -> Why {
    let (terms, write, other) =
        (&run.model.terms, &run.model.accesses[pair.write], &run.model.accesses[pair.other]);
    let varies = |term| terms.depth(term) > level.depth;
    let parts = terms.parts(write.index.iter().chain(&other.index).copied(), |_| true);
    let parts = || parts.iter().copied().filter(|&part| varies(part) && !run.sweeps.contains(&part));
    let is_data = |part| match terms[part] {
        Node::Opaque { function, .. } => matches!(run.functions[function], Function::Load(Root::Capture(_))),
        _ => false,
    };
    let is_beyond = |part| match terms[part] {
        Node::Unknown { .. } | Node::Opaque { one_to_one: false, .. } => true,
        Node::Binary(Op::Mul | Op::BitAnd | Op::BitOr | Op::BitXor, left, right) => {
            varies(left) && varies(right)
        }
        Node::Binary(Op::Div | Op::Rem | Op::DivEuclid | Op::RemEuclid, _, divisor) => varies(divisor),
        _ => false,
    };
    let moves = terms.parts(write.index.iter().copied(), |_| true).contains(&level.counter);
    if parts().any(is_data) {
        Why::FromData
    } else if parts().any(is_beyond) {
        Why::Beyond
    } else if other.effect == Effect::Read {
        Why::Carried
    } else if moves {
        Why::Overlap
    } else {
        Why::OneElement
    }
}
