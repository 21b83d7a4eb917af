//! Tries to make one `for` loop a kernel: lower it, find its reductions, and look for dependences.

use super::clauses::Clauses;
use super::lower::{HostPath, Lowerer, Probe, Target, describer, spelling};
use super::scope::{Kind, Scope, name};
use super::update::Matcher;
use super::{obstacle, prepare, reduce, roles};
use crate::analysis::prove::{Obstacle, Verdict, Why, classify};
use crate::ir::{Capture, CaptureId, ExprKind, Iter, Kernel, Reducer, Role};
use crate::neighbours::Neighbours;
use crate::report::{Extent, MARK_SEQ, Report};
use crate::syntax::{Syntax, hidden};
use quote::{quote, quote_spanned};

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub scope: &'a Scope,
    pub neighbours: &'a Neighbours,
}

#[derive(Clone)]
pub struct Candidate {
    pub kernel: Kernel,
    pub syntax: Syntax,
    pub probe: Probe,
    /// The probe's copy of the loop.
    pub probe_loop: syn::ExprForLoop,
    /// One for each capture.
    pub paths: Vec<HostPath>,
    /// Each array that needs atomics, and whether iterations hit it at places that the prover cannot follow.
    pub contended: Vec<(String, bool)>,
}

pub enum Attempt {
    Independent(Candidate),
    /// A kernel only thanks to atomics. The report says what they are needed for.
    Atomic(Candidate, Report),
    Refused(Report),
}

pub fn attempt(repeat: &syn::ExprForLoop, clauses: &Clauses, context: Context) -> Attempt {
    let mut probe_loop = repeat.clone();
    prepare::peel_head(&mut probe_loop);
    prepare::adopt_closures(&mut probe_loop, context.scope);
    let mut lowerer = Lowerer::new(Some(context.scope), context.neighbours);
    let mut nest = lowerer.for_loop(&mut probe_loop, Target::Kernel);
    let Lowerer { names, mut syntax, mut probe, mut report, captures: paths, stand_ins, .. } = lowerer;
    if is_sequential(&nest.iter) {
        let reason = "this iterator cannot be split: only closures at its very end may `map` or `filter`";
        report.refuse(Extent::of(&repeat.expr), reason, format!("do that in the loop's body, or {MARK_SEQ}"));
    }
    if stand_ins > 0 || is_sequential(&nest.iter) {
        return Attempt::Refused(report);
    }

    let reductions = reduce::recognise_reductions(&mut nest, Matcher(&syntax));
    for comparison in &reductions.need_total_order {
        let (describer, operand) = (describer(), &probe.operands[comparison]);
        probe.checks.push(quote!(#describer.totally_ordered(#operand);));
    }
    for (capture, _) in reductions.roles.iter().filter(|(_, role)| *role == Role::Reduced(Reducer::Mul)) {
        let HostPath { root, tokens, .. } = &paths[capture.index()];
        let (describer, slot) = (describer(), hidden(&format!("__product{}", capture.0)));
        probe.slots.push(slot.clone());
        probe.ties.push(quote!(#slot.pin_ref(&#tokens);));
        probe.checks.push(quote_spanned!(root.span()=> #describer.multiplied(#slot);));
    }
    let captures = roles::assign(&nest, &paths, &reductions, context, &mut syntax, &mut report);
    nest.clauses.constant = constants(clauses, &paths, &captures, &mut report);
    let explanation = String::new();
    let kernel =
        Kernel { name: String::new(), names, captures, nest, depth: 1, fast_math: false, explanation };
    let mut candidate = Candidate { kernel, syntax, probe, probe_loop, paths, contended: Vec::new() };

    // Sums into a fixed array are reductions, so they are no reason to prefer an inner loop.
    let is_fixed = |path: &HostPath| {
        let binding = context.scope.lookup(&name(&path.root));
        path.fields.is_empty() && matches!(binding.map(|binding| &binding.kind), Some(Kind::Fixed))
    };
    let verdict = candidate.accumulate_where(classify(&candidate.kernel), is_fixed);
    let contended = |obstacle: &Obstacle| {
        (
            candidate.paths[obstacle.capture.index()].name.clone(),
            matches!(obstacle.why, Why::FromData | Why::Beyond),
        )
    };
    candidate.contended = verdict.obstacles.iter().map(contended).collect();
    let needs_atomics = obstacle::explain(&verdict.obstacles, &candidate);
    let verdict = candidate.accumulate_where(verdict, |_| true);
    report.append(obstacle::explain(&verdict.obstacles, &candidate));
    if report.is_empty() {
        candidate.kernel.depth = verdict.depth;
        candidate.kernel.explanation = candidate.explain(&verdict);
        candidate.check_clauses(clauses, &mut report);
    }
    match (report.is_empty(), needs_atomics.is_empty()) {
        (true, true) => Attempt::Independent(candidate),
        (true, false) => Attempt::Atomic(candidate, needs_atomics),
        (false, _) => Attempt::Refused(report),
    }
}

/// The captures that a `constant` clause names, and those that are fields of what it names.
fn constants(
    clauses: &Clauses,
    paths: &[HostPath],
    captures: &[Capture],
    report: &mut Report,
) -> Vec<CaptureId> {
    let mut all = Vec::new();
    for value in &clauses.constant {
        let written = spelling(value);
        let is_part = |&index: &usize| {
            let rest =
                paths[index].name.trim_start_matches('*').strip_prefix(written.trim_start_matches('*'));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let parts: Vec<_> = (0..paths.len()).filter(is_part).collect();
        if parts.is_empty() || parts.iter().any(|&index| captures[index].role != Role::Read) {
            let reason = format!("`{written}` is not a value from outside the kernel that it only reads");
            report.refuse(
                Extent::of(value),
                reason,
                "correct the `constant` clause, or delete it: it is optional",
            );
        }
        all.extend(parts.into_iter().map(|index| CaptureId(index as u32)));
    }
    all
}

fn is_sequential(head: &Iter) -> bool {
    match head {
        Iter::Map(..) | Iter::Filter(..) => true,
        Iter::Zip(first, second) => is_sequential(first) || is_sequential(second),
        Iter::Rev(inner) | Iter::Enumerate(inner) | Iter::Copied(inner) => is_sequential(inner),
        Iter::StepBy(inner, _) | Iter::Skip(inner, _) | Iter::Take(inner, _) => is_sequential(inner),
        Iter::Range { .. } | Iter::Elements { .. } | Iter::Windows { .. } | Iter::Chunks { .. } => false,
    }
}

impl Candidate {
    /// Removes the obstacles in the `chosen` arrays that accumulation can remove.
    fn accumulate_where(&mut self, verdict: Verdict, chosen: impl Fn(&HostPath) -> bool) -> Verdict {
        let mut changed = false;
        for array in verdict.obstacles.iter().map(|obstacle| obstacle.capture) {
            if chosen(&self.paths[array.index()])
                && self.kernel.captures[array.index()].role == Role::Written
                && let Some((nest, reducer)) =
                    reduce::accumulate(&self.kernel.nest, array, Matcher(&self.syntax))
            {
                self.kernel.nest = nest;
                self.kernel.captures[array.index()].role = Role::Accumulated(reducer);
                changed = true;
            }
        }
        if changed { classify(&self.kernel) } else { verdict }
    }

    fn check_clauses(&self, clauses: &Clauses, report: &mut Report) {
        if let (Some(count), Some(Some(wanted))) = (&clauses.collapse, self.kernel.nest.clauses.collapse)
            && (wanted == 0 || wanted > self.kernel.depth)
        {
            report.refuse(
                Extent::of(count),
                format!("cannot collapse {wanted} loops: this nest has {} that can be", self.kernel.depth),
                "collapsed loops must be independent, with nothing but `let` statements between them",
            );
        }
        if let Some(vector) = clauses.vector.filter(|_| clauses.gang.is_none() && self.has_gang()) {
            report.refuse(vector, "a `vector` loop cannot enclose a `gang` loop", "exchange the two clauses");
        }
        for (declared, variable) in &clauses.reductions {
            let written = spelling(variable);
            let index = self.paths.iter().position(|path| path.name.trim_start_matches('*') == written);
            let reason = match index.and_then(|index| self.reducer(CaptureId(index as u32))) {
                Some(found) if found == *declared => continue,
                Some(found) => format!("the loop reduces `{written}` with `{}`", symbol(found)),
                None => format!("the loop does not reduce `{written}`"),
            };
            report.refuse(Extent::of(variable), reason, "correct the clause, or delete it: it is optional");
        }
    }

    fn has_gang(&self) -> bool {
        let mut found = false;
        self.kernel
            .nest
            .walk(&mut |expr| found |= matches!(&expr.kind, ExprKind::For(inner) if inner.clauses.gang));
        found
    }

    fn reducer(&self, capture: CaptureId) -> Option<Reducer> {
        use crate::ir::BinaryOp::{Le, Lt};
        if let Role::Reduced(reducer) | Role::Accumulated(reducer) =
            self.kernel.captures[capture.index()].role
        {
            return Some(reducer);
        }
        let mut found = None;
        self.kernel.nest.walk(&mut |expr| match expr.kind {
            ExprKind::Best { key, order: Lt | Le, .. } if key == capture => found = Some(Reducer::Min),
            ExprKind::Best { key, .. } if key == capture => found = Some(Reducer::Max),
            _ => {}
        });
        found
    }

    fn explain(&self, verdict: &Verdict) -> String {
        let mut parts = vec![match verdict.depth {
            1 => "a kernel: its iterations are independent".to_string(),
            depth => format!("a kernel over {depth} collapsed loops: their iterations are independent"),
        }];
        if self.kernel.nest.clauses.independent {
            parts.push("the author vouches for that".into());
        } else if verdict.checked_at_launch {
            parts.push("that depends on run-time values, and is checked at launch".into());
        }
        for (index, capture) in self.kernel.captures.iter().enumerate() {
            let (name, with) = (&capture.name, self.reducer(CaptureId(index as u32)).map(symbol));
            parts.extend(match (capture.role, with) {
                (Role::Read, _) => None,
                (Role::Written, _) => Some(format!("writes `{name}`")),
                (Role::Accumulated(_), Some(with)) => {
                    Some(format!("accumulates into `{name}` with `{with}`, atomically or in private copies"))
                }
                (_, Some(with)) => Some(format!("reduces `{name}` with `{with}`")),
                (_, None) => Some(format!("keeps the `{name}` of the best iteration")),
            });
        }
        parts.join("; ")
    }
}

fn symbol(reducer: Reducer) -> &'static str {
    ["+", "*", "&", "|", "^", "min", "max"][reducer as usize]
}
