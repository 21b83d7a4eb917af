//! Tries to make one loop or chain a kernel: lowers it, links it with guessed types, and plans it.

use super::clauses::Clauses;
use super::guess::{Guessed, guess};
use super::hints::Hints;
use super::lower::captures::Need;
use super::lower::{Lowered, Lowerer};
use super::report::{Extent, MARK_SEQ, Report};
use super::scope::{Binding, Scope};
use super::tokens::{as_literal, name, spelling};
use crate::analysis::effects::Effects;
use crate::ir::{CaptureId, Op};
use crate::transform::{self, Nest, Obstacle, Region};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub scope: &'a Scope,
    pub hints: &'a Hints,
    pub signature: &'a syn::Signature,
    pub fast_math: bool,
}

#[derive(Clone)]
pub struct Candidate {
    pub lowered: Lowered,
    /// The probe's copy of the loop or the chain.
    pub copy: syn::Expr,
    /// Or why only the runtime can tell whether it is a kernel.
    pub plan: Result<Rc<(Nest, Region)>, String>,
    /// The functions from other files that it calls.
    pub unseen: Vec<String>,
}

pub enum Attempt {
    Kernel(Box<Candidate>),
    /// It changes nothing and reduces nothing.
    Idle,
    Refused(Report),
}

pub fn attempt(mut copy: syn::Expr, clauses: &Clauses, context: Context) -> Attempt {
    let whole = Extent::of_expr(&copy);
    let lowerer = Lowerer::new(
        Some(context.scope),
        context.hints,
        name(&context.signature.ident),
        anchor(&copy).into(),
    );
    let mut lowered = match &mut copy {
        syn::Expr::ForLoop(repeat) => lowerer.root_loop(repeat),
        chain => lowerer.root_chain(chain),
    };
    lowered.body.fast_math = context.fast_math;
    name_constants(&mut lowered, clauses);
    if !lowered.report.is_empty() {
        return Attempt::Refused(lowered.report);
    }
    // Wrong guesses can give the linker types that rustc would never let through.
    let planned = catch_unwind(AssertUnwindSafe(|| plan(&lowered, context, whole)));
    let (plan, unseen) =
        match planned.unwrap_or_else(|_| Ok((Err("its types are not known".into()), Vec::new()))) {
            Ok(planned) => planned,
            Err(report) => return Attempt::Refused(report),
        };
    let (candidate, mut report) = (Candidate { lowered, copy, plan, unseen }, Report::default());
    candidate.check_clauses(clauses, &mut report);
    match candidate.region() {
        _ if !report.is_empty() => Attempt::Refused(report),
        Some(region) if !acts(region) && candidate.unseen.is_empty() && !candidate.may_stop() => {
            Attempt::Idle
        }
        _ => Attempt::Kernel(candidate.into()),
    }
}

/// `copy` is a block or a time loop whose kernels are marked, and have these `names`. It has a value if it `gives` one.
pub fn attempt_region(
    mut copy: syn::Expr,
    names: Vec<String>,
    gives: bool,
    at: Extent,
    is_unread: &dyn Fn(&Binding) -> bool,
    context: Context,
) -> Option<Candidate> {
    let mut lowered =
        Lowerer::new(Some(context.scope), context.hints, names[0].clone(), at).region(&mut copy, gives);
    lowered.report.is_empty().then_some(())?;
    let unread = (0..)
        .zip(&lowered.paths)
        .filter(|(_, path)| path.fields.is_empty() && path.binding.as_ref().is_some_and(is_unread));
    lowered.body.unread = unread.map(|(id, _)| CaptureId(id)).collect();
    (lowered.body.parts, lowered.body.fast_math) = (names, context.fast_math);
    let (plan, unseen) = catch_unwind(AssertUnwindSafe(|| plan(&lowered, context, at))).ok()?.ok()?;
    Some(Candidate { lowered, copy, plan, unseen })
}

/// The token by which a loop or a chain is known.
pub fn anchor(expr: &syn::Expr) -> proc_macro2::Span {
    if let syn::Expr::MethodCall(call) = expr { call.method.span() } else { Extent::of_expr(expr).0 }
}

type Planned = (Result<Rc<(Nest, Region)>, String>, Vec<String>);

fn plan(lowered: &Lowered, context: Context, whole: Extent) -> Result<Planned, Report> {
    let (Guessed { instance, shapes, owners, growing, unseen }, mut report) =
        (guess(lowered, context.signature, context.hints), Report::default());
    let nest = match crate::link::link(&instance, &shapes, &[]) {
        Ok(draft) => Nest::new(draft, owners.len()),
        Err(refusal) if refusal.is_of_callee => {
            report.refuse(
                lowered.extents[refusal.at.index()],
                format!("a kernel cannot {}", refusal.what),
                MARK_SEQ,
            );
            return Err(report);
        }
        Err(refusal) => return Ok((Err(format!("it may have to {}", refusal.what)), unseen)),
    };
    let Some(mut nest) = nest else { return Ok((Err("it may never be reached".into()), unseen)) };
    (nest.growing, nest.names) = (growing, lowered.body.parts.clone());
    let is_unread = |node: &usize| lowered.body.unread.contains(&CaptureId(owners[*node] as u32));
    nest.unread = (0..owners.len()).filter(is_unread).map(|node| CaptureId(node as u32)).collect();
    let Obstacle { reason, way_out, capture, is_of_variable } = match transform::plan(&nest, None) {
        Ok(region) => return Ok((Ok(Rc::new((nest, region))), unseen)),
        Err(obstacle) => obstacle,
    };
    match (lowered.exit, capture.and_then(|capture| owners.get(capture.index()))) {
        // What looks like a recurrence may be a reduction, or a setter, once the callee can be seen.
        _ if is_of_variable && !unseen.is_empty() => return Ok((Err(reason), unseen)),
        (Some((at, keyword)), None) => report.refuse(
            at,
            format!("`{keyword}` ends this loop early, so each iteration depends on every earlier iteration"),
            format!("use `continue` and record the outcome in a reduction, or {MARK_SEQ}"),
        ),
        (_, owner) => report.refuse(
            owner.and_then(|&owner| first_change(lowered, owner)).unwrap_or(whole),
            reason,
            format!("{way_out}, or {MARK_SEQ}"),
        ),
    }
    Err(report)
}

/// Where a capture is first assigned to or borrowed mutably, or else first used.
fn first_change(lowered: &Lowered, capture: usize) -> Option<Extent> {
    let is_it = |expr: &crate::ir::Expr| matches!(expr.root().op, Op::Capture(id) if id.index() == capture);
    let (mut changes, mut uses) = (Vec::new(), Vec::new());
    lowered.body.value.walk(&mut |expr| match expr.op {
        Op::Assign | Op::Compound(..) | Op::Ref { mutable: true } if is_it(&expr.args[0]) => {
            changes.extend(expr.args[0].at)
        }
        _ => uses.extend(expr.at.filter(|_| is_it(expr))),
    });
    changes.into_iter().chain(uses).next().map(|at| lowered.extents[at.index()])
}

fn acts(region: &Region) -> bool {
    region.launches().any(|launch| {
        let effects = Effects::of(&launch.kernel.body);
        effects.reduces || effects.changed.iter().any(|array| launch.kernel.is_global(*array))
    })
}

/// Finds the captures that a `constant` clause names, and those that are fields of what it names.
fn name_constants(lowered: &mut Lowered, clauses: &Clauses) {
    for value in &clauses.constant {
        let written = spelling(value);
        let is_part = |&index: &usize| {
            lowered.paths[index]
                .name()
                .strip_prefix(written.trim_start_matches('*'))
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let parts: Vec<_> = (0..lowered.paths.len()).filter(is_part).collect();
        if parts.is_empty() || parts.iter().any(|&index| lowered.paths[index].need > Need::Given) {
            let reason = format!("`{written}` is not a value from outside the kernel that it only reads");
            lowered.report.refuse(
                Extent::of(value),
                reason,
                "correct the `constant` clause, or delete it: it is optional",
            );
        }
        lowered.body.constants.extend(parts.into_iter().map(|index| CaptureId(index as u32)));
    }
}

impl Candidate {
    pub fn region(&self) -> Option<&Region> {
        self.plan.as_ref().ok().map(|plan| &plan.1)
    }

    pub fn explanation(&self) -> String {
        self.plan.as_ref().map_or_else(
            |doubt| format!("a kernel if its first launch finds that it can be: {doubt}"),
            |plan| plan.1.explanation.clone(),
        )
    }

    /// Whether its work shows, apart from what functions of other files may do.
    pub fn acts(&self) -> bool {
        self.region().is_some_and(acts)
    }

    fn may_stop(&self) -> bool {
        self.lowered.exit.is_some() || self.lowered.body.value.any(&|expr| matches!(expr.op, Op::Panic(_)))
    }

    fn check_clauses(&self, clauses: &Clauses, report: &mut Report) {
        let has_gang =
            self.lowered.body.value.any(&|expr| matches!(&expr.op, Op::For(head) if head.clauses.gang));
        if let Some(vector) = clauses.vector.filter(|_| clauses.gang.is_none() && has_gang) {
            report.refuse(vector, "a `vector` loop cannot enclose a `gang` loop", "exchange the two clauses");
        }
        let Some(region) = self.region() else { return };
        let depth = region.launches().map(|launch| launch.kernel.depth).max().unwrap_or(1);
        if let Some((count, Some((syn::Lit::Int(digits), _)))) =
            clauses.collapse.as_ref().map(|count| (count, as_literal(count)))
            && digits.base10_parse().is_ok_and(|wanted: usize| wanted == 0 || wanted > depth)
        {
            let reason = format!("cannot collapse {digits} loops: this nest has {depth} that can be");
            report.refuse(
                Extent::of(count),
                reason,
                "collapsed loops must be independent, with nothing but `let` statements between them",
            );
        }
        for (declared, variable) in &clauses.reductions {
            let written = spelling(variable);
            let linked = written.trim_start_matches('*').trim_start_matches("self.").replace('.', "_");
            let is_it = |(name, _): &&(String, _)| {
                name.strip_prefix(&linked).is_some_and(|rest| rest.is_empty() || rest.starts_with('_'))
            };
            let reason = match region.traits.reduced.iter().find(is_it) {
                Some((_, found)) if found == declared => continue,
                Some((_, found)) => format!("the loop reduces `{written}` with `{}`", found.symbol()),
                None => format!("the loop does not reduce `{written}`"),
            };
            report.refuse(Extent::of(variable), reason, "correct the clause, or delete it: it is optional");
        }
    }
}
