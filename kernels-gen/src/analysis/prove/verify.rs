//! Proves, for a typed kernel and one launch's parameters, that a loop's iterations are independent.
//!
//! This is the only analysis that the absence of races rests on. Pairs of accesses that are safe by their form
//! are set aside once; the rest are decided at launch, and the answer is kept for the parameters that it used.

use super::conflict::Conflict;
use super::decide::Decider;
use super::model::{Model, Node, Pair};
use super::trace::trace;
use crate::low::fold::integer;
use crate::low::{self, ArrayId, For, Kernel, Label, Stmt};
use crate::types::Scalar;
use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

/// Some milliseconds for one pair of accesses.
const BUDGET: usize = 100_000;
/// A factorisation launches with a new pivot each time, so the answers must not pile up.
const MOST_REMEMBERED: usize = 4096;

pub struct Verifier {
    pub(super) model: Model,
    /// Each loop that has something to prove, with the pairs in doubt.
    pub(super) questions: Vec<(usize, Vec<Pair>)>,
    /// The parameters that the questions depend on.
    relevant: Vec<(usize, Scalar)>,
    array_names: Vec<String>,
    memo: Mutex<Memo>,
}

#[derive(Default)]
struct Memo {
    /// Reused, so that a hit allocates nothing.
    key: Vec<u64>,
    /// The array that iterations may share, if any.
    answers: HashMap<Vec<u64>, Option<ArrayId>>,
}

impl Verifier {
    /// For the whole parallel index space. Variables that the levels carry are the caller's to look for.
    pub fn new(kernel: &Kernel) -> Self {
        Self::for_loops(kernel, &kernel.levels(), true)
    }

    /// For the innermost level alone, given that the others are independent.
    pub fn innermost(kernel: &Kernel) -> Self {
        Self::for_loops(kernel, &kernel.levels()[kernel.depth - 1..], true)
    }

    /// For one inner `For`, within any one iteration of the loops around it. Private arrays that are declared
    /// outside it count; variables that it assigns, and jumps out of it, are the caller's to look for.
    pub fn inner(kernel: &Kernel, label: Label) -> Self {
        let mut found = Vec::new();
        low::walk(&kernel.body, &mut |stmt| match stmt {
            Stmt::For(inner) if inner.label == label => found.push(inner),
            _ => {}
        });
        assert_eq!(found.len(), 1, "the label names one `For`");
        Self::for_loops(kernel, &found, false)
    }

    /// With `repeats_head`, every iteration also runs what stands before the loop.
    fn for_loops(kernel: &Kernel, loops: &[&For], repeats_head: bool) -> Self {
        let unvouched: Vec<_> = loops.iter().filter(|level| !level.clauses.independent).collect();
        let (mut model, mut ids) =
            if unvouched.is_empty() { Default::default() } else { trace(kernel, false) };
        let parts =
            model.terms.parts(model.accesses.iter().flat_map(|access| access.index.clone()), |_| true);
        if parts.into_iter().any(|part| matches!(model.terms[part], Node::Unknown { .. })) {
            (model, ids) = trace(kernel, true);
        }
        let mut questions = Vec::new();
        let mut roots = Vec::new();
        for &id in unvouched.iter().filter_map(|level| ids.get(&level.label)) {
            let level = &model.loops[id];
            let start = if repeats_head { 0 } else { level.accesses.start };
            let pairs = model.suspects(level, start..level.accesses.end);
            if !pairs.is_empty() {
                roots.extend(model.terms_of(&pairs).into_iter().chain([level.counter]));
                questions.push((id, pairs));
            }
        }
        let parts = model.terms.parts(roots, |node| !matches!(node, Node::Opaque { .. }));
        let relevant = parts.into_iter().filter_map(|term| match model.terms[term] {
            Node::Symbol(param) => Some((param, kernel.params[param].ty)),
            _ => None,
        });
        let array_names = kernel.arrays.iter().map(|array| array.name.clone()).collect();
        Self { relevant: relevant.collect(), model, questions, array_names, memo: Mutex::default() }
    }

    /// Leaves out the arrays that have been proved safe in some other way.
    pub fn without(mut self, is_safe: impl Fn(ArrayId) -> bool) -> Self {
        for (_, pairs) in &mut self.questions {
            pairs.retain(|pair| !is_safe(ArrayId(self.model.accesses[pair.write].array)));
        }
        self
    }

    /// Whether the answer may differ from one launch to the next.
    pub fn depends_on_launch(&self) -> bool {
        !self.relevant.is_empty()
    }

    /// The error says what the iterations may share.
    pub fn check(&self, params: &[u64]) -> Result<(), String> {
        if self.questions.is_empty() {
            return Ok(());
        }
        let Memo { key, answers } = &mut *self.memo.lock().unwrap_or_else(PoisonError::into_inner);
        key.clear();
        key.extend(self.relevant.iter().map(|&(param, _)| params[param]));
        let shared = answers.get(key).copied().unwrap_or_else(|| {
            if answers.len() == MOST_REMEMBERED {
                answers.clear();
            }
            *answers.entry(key.clone()).or_insert(self.conflicts(params).first().map(|found| found.array))
        });
        shared.map_or(Ok(()), |array| {
            let name = &self.array_names[array.0];
            Err(format!("two iterations may touch one element of `{name}`, and one of them writes it"))
        })
    }

    /// One conflict for each array that has any.
    pub fn conflicts(&self, params: &[u64]) -> Vec<Conflict> {
        let mut symbols = vec![0; params.len()];
        for &(param, ty) in &self.relevant {
            symbols[param] = integer(ty, params[param]);
        }
        let mut found: Vec<Conflict> = Vec::new();
        for (id, pairs) in &self.questions {
            let level = &self.model.loops[*id];
            let mut decider = Decider::new(&self.model, level, &symbols, BUDGET);
            for &pair in pairs {
                let is_known =
                    found.iter().any(|known| known.array.0 == self.model.accesses[pair.write].array);
                if !is_known && !decider.keeps_apart(pair) {
                    found.push(Conflict::new(&self.model, level, pair));
                }
            }
        }
        found
    }
}
