//! The state of planning one nest: the host's code so far, the kernels so far, and the questions that passes ask.

use super::obstacle::Obstacle;
use super::region::{self, Launch, Region, Step, Traits};
use super::scalars::is_loop;
use crate::analysis::effects::{Effects, tainted};
use crate::analysis::prove::{Conflict, Verifier, Why};
use crate::analysis::range::{Analyser, Claim};
use crate::ir::CaptureId;
use crate::low::tidy::Draft;
use crate::low::{
    self, ArrayId, Expr, Fault, FaultId, For, Kernel, Param, ParamId, Reduction, ReductionId, ReductionKind,
    Source, Space, Stmt, VarId,
};
use crate::types::{Scalar, Type};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// A linked nest, taken apart.
pub struct Nest {
    /// Its body is empty.
    pub(super) tables: Draft,
    pub(super) setup: Vec<Stmt>,
    /// One loop, or several with scalar code between them, or a time loop round those.
    pub(super) body: Vec<Stmt>,
    finish: Vec<Stmt>,
    /// The name of each loop, if there are several.
    pub names: Vec<String>,
    /// The first capture that is free for scratch.
    pub scratch: CaptureId,
    /// The values that nothing but this loop ever reads.
    pub unread: Vec<CaptureId>,
    /// The arrays that are pushed to, which have yet to be made.
    pub growing: Vec<CaptureId>,
}

/// Runs scalar code with its tables, and then gives a kernel's parameters for the launch at hand.
pub type Sizes<'a> = &'a dyn Fn(&Kernel, &[Stmt], &Kernel) -> Vec<u64>;

impl Nest {
    /// Absent if the loop is never reached, or only under a condition.
    pub fn new(mut tables: Draft, captures: usize) -> Option<Nest> {
        let mut setup = std::mem::take(&mut tables.kernel.body);
        let has_loop = |stmt: &Stmt| low::any(std::slice::from_ref(stmt), &is_loop);
        let finish = setup.split_off(setup.iter().rposition(has_loop)? + 1);
        let body = setup.split_off(setup.iter().position(has_loop)?);
        body.iter().all(|stmt| matches!(stmt, Stmt::For(_)) || !has_loop(stmt)).then_some(())?;
        let (scratch, (names, unread, growing)) = (CaptureId(captures as u32), Default::default());
        Some(Nest { tables, setup, body, finish, names, scratch, unread, growing })
    }

    pub(super) fn finish(&self) -> &[Stmt] {
        &self.finish
    }

    pub fn tables(&self) -> &Kernel {
        &self.tables.kernel
    }

    pub fn setup(&self) -> &[Stmt] {
        &self.setup
    }

    /// Of its first loop, in terms of the setup.
    pub fn first_count(&self) -> &Expr {
        let Stmt::For(first) = &self.body[0] else { unreachable!("the body starts with a loop") };
        &first.count
    }
}

#[derive(Clone)]
pub(super) struct Planner<'a> {
    pub nest: &'a Nest,
    sizes: Option<Sizes<'a>>,
    /// The tables. Its body is empty between passes.
    pub draft: Draft,
    pub setup: Vec<Stmt>,
    pub steps: Vec<Step>,
    /// What comes before the nest's own code after the loop: checks, and then stores.
    pub finish: Vec<Stmt>,
    pub stores: Vec<Stmt>,
    /// The host's variable for each reduction.
    pub totals: Vec<VarId>,
    pub until: Option<ReductionId>,
    /// The arrays in which a pass has proved that iterations keep apart.
    pub vouched: Vec<ArrayId>,
    /// Whether a loop has passed on more than a reduction from one iteration to the next.
    pub follows_order: bool,
    pub traits: Traits,
    pub notes: Vec<String>,
    /// A description of each kernel that does the user's own work.
    kernels: Vec<String>,
    faultless: Vec<Arc<Kernel>>,
    proofs: Vec<Arc<(Kernel, Verifier)>>,
    scratch: CaptureId,
}

impl<'a> Planner<'a> {
    pub fn new(nest: &'a Nest, sizes: Option<Sizes<'a>>) -> Self {
        Planner {
            nest,
            sizes,
            draft: nest.tables.clone(),
            setup: nest.setup.clone(),
            steps: Vec::new(),
            finish: Vec::new(),
            stores: Vec::new(),
            totals: Vec::new(),
            until: None,
            vouched: Vec::new(),
            follows_order: false,
            traits: Traits::default(),
            notes: Vec::new(),
            kernels: Vec::new(),
            faultless: Vec::new(),
            proofs: Vec::new(),
            scratch: nest.scratch,
        }
    }

    /// Tries something on a copy of the loop. Nothing has changed if it fails.
    pub fn attempt<T>(&mut self, root: &For, change: impl FnOnce(&mut Self, For) -> Option<T>) -> Option<T> {
        let mut trial = self.clone();
        let outcome = change(&mut trial, root.clone())?;
        *self = trial;
        Some(outcome)
    }

    /// Shows the loop after a pass, if that is asked for.
    pub fn show(&self, pass: &str, root: &For) {
        let text = || self.draft.with_body(vec![Stmt::For(root.clone())]).kernel.to_string();
        crate::dump::after(pass, &self.draft.kernel.name, text);
    }

    pub fn name(&self, var: VarId) -> &str {
        &self.draft.kernel.vars[var.0].name
    }

    pub fn ty(&self, var: VarId) -> Scalar {
        self.draft.kernel.vars[var.0].ty
    }

    pub fn is_global(&self, array: ArrayId) -> bool {
        self.draft.kernel.is_global(array)
    }

    /// Whether the statements change a global array or reduce anything.
    pub fn acts(&self, effects: &Effects) -> bool {
        effects.reduces || effects.changed.iter().any(|&array| self.is_global(array))
    }

    /// The variables that the loop passes from one iteration to the next.
    pub fn carried(&self, root: &For) -> BTreeSet<VarId> {
        Effects::of(&root.body).assigned
    }

    /// The parameter that a variable of the host starts from.
    pub fn origin(&self, var: VarId) -> Option<&Param> {
        self.setup.iter().find_map(|stmt| match stmt {
            Stmt::Declare(declared, Expr::Param(param)) if *declared == var => {
                Some(&self.draft.kernel.params[param.0])
            }
            _ => None,
        })
    }

    pub fn is_seeded(&self, var: VarId) -> bool {
        self.origin(var).is_some_and(|param| param.source == Source::Seed)
    }

    /// A new variable of the host.
    pub fn host_var(&mut self, name: &str, start: Expr) -> VarId {
        let var = self.draft.var(name, self.draft.kernel.type_of(&start));
        self.setup.push(Stmt::Declare(var, start));
        var
    }

    /// What a variable of the host holds before the loop.
    pub fn start_of(&mut self, var: VarId) -> Expr {
        self.draft.define(Expr::Var(var), &mut self.setup)
    }

    pub fn reduction(&mut self, total: VarId, kind: ReductionKind) -> ReductionId {
        let (name, ty) = (self.name(total).to_owned(), self.ty(total));
        let name = if name.is_empty() { "total".into() } else { name };
        self.draft.kernel.reductions.push(Reduction { name, ty, kind, resident: None });
        self.totals.push(total);
        ReductionId(self.totals.len() - 1)
    }

    /// How many elements a captured array's memory has.
    pub fn span(&mut self, array: ArrayId) -> Expr {
        let low::Array { name, space: Space::Global(capture), .. } = &self.draft.kernel.arrays[array.0]
        else {
            unreachable!("only a capture has a span")
        };
        let param =
            Param { name: format!("{name}_span"), ty: Scalar::U64, capture: *capture, source: Source::Span };
        self.draft.kernel.params.push(param);
        Expr::Param(ParamId(self.draft.kernel.params.len() - 1))
    }

    pub fn array(&mut self, name: String, element: Type, space: Space) -> ArrayId {
        self.draft.kernel.arrays.push(low::Array { name, element, space });
        ArrayId(self.draft.kernel.arrays.len() - 1)
    }

    /// A global array that lasts for the launch.
    pub fn scratch(&mut self, name: String, element: Type, len: Expr) -> ArrayId {
        let capture = self.scratch;
        self.scratch.0 += 1;
        self.steps.push(Step::Allocate { capture, element: element.clone(), len });
        self.array(name, element, Space::Global(capture))
    }

    /// Has the steps from the `first` on run `count` times. Their arrays are made once, beforehand.
    pub fn repeat_steps(&mut self, first: usize, count: Expr) {
        let (arrays, steps): (Vec<_>, _) =
            self.steps.drain(first..).partition(|step| matches!(step, Step::Allocate { .. }));
        self.steps.extend(arrays.into_iter().chain([Step::Repeat { count, steps }]));
    }

    pub fn fault(&mut self, format: &str) -> FaultId {
        let faults = &mut self.draft.kernel.faults;
        FaultId(faults.iter().position(|known| known.format == format).unwrap_or_else(|| {
            faults.push(Fault { format: format.into(), values: Vec::new(), file: "", line: 0, column: 0 });
            faults.len() - 1
        }))
    }

    /// A check that the range analysis must prove for each launch.
    pub fn assume(&mut self, holds: Expr) -> Stmt {
        Stmt::Check { holds, fault: self.fault(Fault::ASSUMPTION), values: Vec::new() }
    }

    /// A check after whose failure the host runs the user's own loop.
    pub fn give_up_unless(&mut self, holds: Expr) -> Stmt {
        Stmt::Check { holds, fault: self.fault(Fault::GIVES_UP), values: Vec::new() }
    }

    /// Runs a pass of the tidying on the loop, where the host's variables are out of its reach.
    pub fn tidy(&mut self, root: &mut For, pass: impl FnOnce(&mut Draft)) {
        let carried = self.carried(root);
        // What the loop leaves in a variable is needed, as what is reduced is.
        let needed = carried.iter().map(|&var| Stmt::Reduce(ReductionId(0), Expr::Var(var)));
        self.draft.kernel.body =
            [Stmt::For(For { parallel: true, ..root.clone() })].into_iter().chain(needed).collect();
        pass(&mut self.draft);
        if let Stmt::For(tidied) = std::mem::take(&mut self.draft.kernel.body).swap_remove(0) {
            root.body = tidied.body;
        }
    }

    /// The loop as a kernel of its own. It repeats what the host works out from parameters alone, so that the
    /// analyses see how those values are related, and takes the host's other variables as parameters.
    fn extract(&self, root: &For) -> Draft {
        let mut body = vec![Stmt::For(For { parallel: true, ..root.clone() })];
        let (mut pure, mut needed) = (BTreeSet::new(), Effects::of(&body).read);
        for stmt in &self.setup {
            if let Stmt::Let(var, value) = stmt
                && !value.any(|part| {
                    matches!(part, Expr::Load(_)) || matches!(part, Expr::Var(read) if !pure.contains(read))
                })
            {
                pure.insert(*var);
            }
        }
        for stmt in self.setup.iter().rev() {
            if let Stmt::Let(var, value) = stmt
                && pure.contains(var)
                && needed.remove(var)
            {
                value.each_var(&mut |read| _ = needed.insert(read));
                body.insert(0, stmt.clone());
            }
        }
        let mut draft = self.draft.with_body(body);
        let Kernel { params, vars, body, .. } = &mut draft.kernel;
        let mut param = |var: VarId| {
            let name =
                Some(vars[var.0].name.clone()).filter(|name| !name.is_empty()).unwrap_or("given".into());
            params.push(Param { name, ty: vars[var.0].ty, capture: CaptureId(0), source: Source::Host(var) });
            (var, ParamId(params.len() - 1))
        };
        let given: BTreeMap<_, _> = needed.into_iter().map(&mut param).collect();
        low::rewrite_exprs(body, &mut |expr| match expr {
            Expr::Var(var) if given.contains_key(var) => *expr = Expr::Param(given[var]),
            _ => {}
        });
        draft.kernel.depth = draft.kernel.levels().len();
        draft
    }

    /// The macro plans without them.
    pub fn has_sizes(&self) -> bool {
        self.sizes.is_some()
    }

    fn params(&self, kernel: &Kernel) -> Option<Vec<u64>> {
        self.sizes.map(|sizes| sizes(&self.draft.kernel, &self.setup, kernel))
    }

    /// The value of an expression of the host's for the launch at hand.
    pub fn value(&mut self, expr: &Expr) -> Option<u64> {
        let result = self.draft.var("", Scalar::U64);
        let kernel = self.extract(&For::new(low::Label(0), result, expr.clone(), Vec::new())).kernel;
        let (params, mut vars) = (self.params(&kernel)?, BTreeMap::new());
        for stmt in &kernel.body {
            let (Stmt::Let(var, value) | Stmt::For(For { counter: var, count: value, .. })) = stmt else {
                continue;
            };
            vars.insert(*var, low::fold::evaluate(&kernel, value, &params, &|var| vars.get(&var).copied())?);
        }
        vars.get(&result).copied()
    }

    /// The arrays in which the iterations of the loop's innermost level may meet.
    pub fn conflicts(&mut self, root: &For) -> Vec<Conflict> {
        self.ask(root, Verifier::innermost)
    }

    /// Whether the iterations of all the loop's levels are.
    pub fn is_independent(&mut self, root: &For) -> bool {
        self.ask(root, Verifier::new).is_empty()
    }

    /// Makes the plan hold only where that is so, for a loop that is not itself launched. Absent if it is not so now.
    pub fn require_independence(&mut self, root: &For) -> Option<()> {
        self.is_independent(root).then_some(())?;
        let kernel = self.extract(root).kernel;
        let verifier = Verifier::new(&kernel);
        self.proofs.extend(verifier.depends_on_launch().then(|| Arc::new((kernel, verifier))));
        Some(())
    }

    fn ask(&mut self, root: &For, question: fn(&Kernel) -> Verifier) -> Vec<Conflict> {
        let kernel = self.extract(root).kernel;
        let verifier = question(&kernel).without(|array| self.vouched.contains(&array));
        let mut conflicts = match self.params(&kernel) {
            Some(params) => verifier.conflicts(&params),
            #[cfg(feature = "front")]
            None => verifier.likely_conflicts(&kernel),
            #[cfg(not(feature = "front"))]
            None => unreachable!("only the macro plans without sizes"),
        };
        self.traits.is_unsure |= conflicts.iter().any(|conflict| conflict.why == Why::Unseen);
        conflicts.retain(|conflict| conflict.why != Why::Unseen);
        conflicts
    }

    /// The conditions of the loop's checks that may fail. Without sizes, those are the ones that depend on data.
    pub fn doubts(&mut self, root: &For) -> Vec<(FaultId, Expr)> {
        let kernel = self.extract(root).kernel;
        let (analyser, params) = (Analyser::new(&kernel), self.params(&kernel));
        let ranges = params.as_ref().and_then(|params| analyser.analyse(params));
        let data = tainted(&kernel.body, |value| matches!(value, Expr::Load(_)));
        let mut doubts = Vec::new();
        let mut originals = Vec::new();
        low::walk(&root.body, &mut |stmt| {
            originals.extend(matches!(stmt, Stmt::Check { .. }).then_some(stmt))
        });
        let mut originals = originals.into_iter();
        low::walk(&kernel.body, &mut |stmt| {
            let Stmt::Check { holds, fault, .. } = stmt else { return };
            let is_proved = match &ranges {
                Some(ranges) => analyser.knows(&ranges.facts, &Claim::Holds(holds.clone())),
                None => {
                    params.is_none()
                        && !holds.any(|part| matches!(part, Expr::Var(var) if data.contains(var)))
                }
            };
            if let Some(Stmt::Check { holds, .. }) = originals.next().filter(|_| !is_proved) {
                doubts.push((*fault, holds.clone()));
            }
        });
        doubts
    }

    /// Whether all that the loop assumes is so.
    pub fn confirms(&mut self, root: &For) -> Option<()> {
        let assumption = self.fault(Fault::ASSUMPTION);
        let assumes =
            low::any(&root.body, &|stmt| matches!(stmt, Stmt::Check { fault, .. } if *fault == assumption));
        (!assumes || self.doubts(root).iter().all(|doubt| doubt.0 != assumption)).then_some(())
    }

    /// Takes the checks out of a loop that is to be reordered, which would change the panic that comes first. Absent
    /// if one of them may fail.
    pub fn strip_checks(&mut self, root: &mut For) -> Option<()> {
        let assumption = self.fault(Fault::ASSUMPTION);
        let is_real = |stmt: &Stmt| matches!(stmt, Stmt::Check { fault, .. } if *fault != assumption);
        if low::any(&root.body, &is_real) {
            self.doubts(root).is_empty().then_some(())?;
            let mut draft = self.extract(root);
            keep_used_reductions(&mut draft.kernel);
            self.faultless.push(draft.finish().into());
            low::expand(&mut root.body, &mut |stmt, out| out.extend((!is_real(&stmt)).then_some(stmt)));
        }
        Some(())
    }

    /// Adds the loop to the region as a kernel, with a name of its own if it only serves another.
    pub fn emit(&mut self, root: For, suffix: Option<&str>) -> Result<(), Obstacle> {
        let effects = Effects::of(&root.body);
        if let Some(array) = effects
            .loaded
            .iter()
            .chain(&effects.changed)
            .find(|array| matches!(self.draft.kernel.arrays[array.0].space, Space::Private(_)))
        {
            let reason = format!(
                "the array `{}` passes from one iteration to the next",
                self.draft.kernel.arrays[array.0].name
            );
            return Err(Obstacle::new(
                reason,
                "write this as a `for` loop over an array that is declared before it",
            ));
        }
        let mut draft = self.extract(&root);
        draft.kernel.name.extend(suffix.map(|suffix| format!("_{suffix}")));
        let used = keep_used_reductions(&mut draft.kernel);
        let capture = |kernel: &Kernel, array: ArrayId| match kernel.arrays[array.0].space {
            Space::Global(capture) => Some(capture),
            _ => None,
        };
        let vouched: Vec<_> = self.vouched.iter().map(|&array| capture(&draft.kernel, array)).collect();
        let verifier = |kernel: &Kernel| {
            Verifier::new(kernel).without(|array| vouched.contains(&capture(kernel, array)))
        };
        let mut launch = Launch::new(draft, used.iter().map(|id| self.totals[id.0]).collect(), verifier);
        launch.until = used.iter().position(|id| Some(*id) == self.until).map(ReductionId);
        if suffix.is_none() {
            self.describe(&launch);
        }
        self.steps.push(Step::Launch(launch));
        Ok(())
    }

    fn describe(&mut self, Launch { kernel, verifier, .. }: &Launch) {
        let mut parts = vec![match kernel.depth {
            1 => "a kernel: its iterations are independent".to_string(),
            depth => format!("a kernel over {depth} collapsed loops: their iterations are independent"),
        }];
        if kernel.levels()[0].clauses.independent {
            parts.push("the author vouches for that".into());
        } else if verifier.depends_on_launch() || !region::assumptions(kernel).is_empty() {
            parts.push("that depends on run-time values, and is checked at launch".into());
        }
        let mut stored = BTreeSet::new();
        low::walk(&kernel.body, &mut |stmt| match stmt {
            Stmt::Store(place, _) if kernel.is_global(place.array) => {
                stored.insert(format!("writes `{}`", kernel.arrays[place.array.0].name));
            }
            _ => {}
        });
        self.kernels.push(parts.into_iter().chain(stored).collect::<Vec<_>>().join("; "));
    }

    pub fn into_region(mut self) -> Result<Region, Obstacle> {
        let gives_up = self.fault(Fault::GIVES_UP);
        self.finish.extend(self.stores.iter().chain(&self.nest.finish).cloned());
        let Planner { draft, setup, steps, finish, faultless, proofs, mut traits, kernels, notes, .. } = self;
        let explanation = [kernels.join("; and then ")]
            .into_iter()
            .chain(notes)
            .chain(traits.joining.clone())
            .collect::<Vec<_>>()
            .join("; ");
        let mut region = Region {
            host: draft.kernel,
            setup,
            steps,
            finish,
            faultless,
            proofs,
            traits: traits.clone(),
            explanation,
        };
        let may_give_up = |kernel: &Kernel| kernel.faults.iter().any(|fault| fault.format == Fault::GIVES_UP);
        let launches: Vec<_> = region.launches().collect();
        let in_finish =
            low::any(&region.finish, &|stmt| matches!(stmt, Stmt::Check { fault, .. } if *fault == gives_up));
        let last = launches.iter().rposition(|launch| may_give_up(&launch.kernel));
        traits.speculated = if in_finish { launches.len() } else { last.map_or(0, |last| last + 1) };
        let changes = |launch: &&Launch| {
            let is_users = |array: &ArrayId| matches!(launch.kernel.arrays[array.0].space, Space::Global(capture) if capture < self.nest.scratch);
            Effects::of(&launch.kernel.body).changed.iter().any(is_users)
        };
        if launches[..traits.speculated].iter().any(changes) {
            let reason = "this loop changes an array, and would have to run code that Rust may skip";
            return Err(Obstacle::new(reason, "find the result in a loop of its own"));
        }
        region.traits = traits;
        Ok(region)
    }
}

/// Drops the reductions that the body does not mention, and returns the old numbers of the others.
fn keep_used_reductions(kernel: &mut Kernel) -> Vec<ReductionId> {
    fn each(body: &mut [Stmt], visit: &mut dyn FnMut(&mut ReductionId)) {
        low::walk_mut(body, &mut |stmt| match stmt {
            Stmt::Reduce(reduction, _) | Stmt::Scan { reduction, .. } => visit(reduction),
            Stmt::Best { key, payload, .. } => {
                payload.iter_mut().map(|part| &mut part.0).chain([key]).for_each(&mut *visit)
            }
            _ => {}
        });
    }
    let mut used = BTreeSet::new();
    each(&mut kernel.body, &mut |id| _ = used.insert(*id));
    let used = Vec::from_iter(used);
    let mut renumber =
        |id: &mut ReductionId| id.0 = used.binary_search(id).expect("a key is used with its payload");
    each(&mut kernel.body, &mut renumber);
    kernel.reductions = used.iter().map(|id| kernel.reductions[id.0].clone()).collect();
    for reduction in &mut kernel.reductions {
        if let ReductionKind::Payload(key) = &mut reduction.kind {
            renumber(key);
        }
    }
    used
}
