//! Plans a region of several loops, which may be the body of a time loop: fuses neighbours, and drops the stores to
//! arrays that only carried values between them.

use super::planner::Planner;
use super::region::Step;
use super::scalars::{Scalars, Stage, affected, is_loop};
use crate::analysis::effects::Effects;
use crate::low::tidy::Draft;
use crate::low::{self, ArrayId, For, Stmt};
use std::collections::BTreeSet;

impl Planner<'_> {
    /// Absent if the loops must be launched each by itself.
    pub(super) fn plan_sequence(&mut self, body: &[Stmt]) -> Option<()> {
        match body {
            [Stmt::For(time)] if !time.parallel => self.plan_time_loop(time),
            _ => {
                let mut body = body.to_vec();
                let mut scalars = self.hoist_early_code(&mut body, false)?;
                let stages = self.stages(&body, &mut scalars, false)?;
                self.finish.append(&mut scalars.pending);
                self.launch_stages(stages)
            }
        }
    }

    /// A `Vec` whose items are worked out where they are used leaves a loop that only raises its panics. Absent unless
    /// there can be none.
    pub(super) fn drop_rehearsals(&mut self) -> Option<()> {
        let is_rehearsal = |stmt: &mut Stmt| !self.nest.names.is_empty() && Effects::of_one(stmt).has_loops;
        for stmt in Vec::from_iter(self.setup.extract_if(.., is_rehearsal)) {
            let Stmt::For(mut rehearsal) = stmt else { return None };
            Effects::of(&rehearsal.body).changes_nothing().then_some(())?;
            self.strip_checks(&mut rehearsal)?;
            (!Effects::of(&rehearsal.body).may_fault).then_some(())?;
        }
        Some(())
    }

    fn plan_time_loop(&mut self, time: &For) -> Option<()> {
        let mut body =
            Some(time.body.clone()).filter(|body| !Effects::of(body).read.contains(&time.counter))?;
        let mut scalars = self.hoist_early_code(&mut body, true)?;
        let state = self.state(&scalars);
        self.keep_state(&state, &scalars, &[], "start")?;
        let first = self.steps.len();

        scalars.pending = self.load_state(&state);
        let stages = self.stages(&body, &mut scalars, true)?;
        let results: Vec<_> = stages.iter().flat_map(|stage| stage.cells.clone()).collect();
        self.launch_stages(stages)?;
        self.keep_state(&state, &scalars, &results, "step")?;

        self.repeat_steps(first, time.count.clone());
        let mut last = self.load_state(&state);
        self.finish.append(&mut last);
        Some(())
    }

    fn keep_state(
        &mut self,
        state: &[(low::VarId, low::Place)],
        scalars: &Scalars,
        results: &[ArrayId],
        suffix: &str,
    ) -> Option<()> {
        let (root, swaps) = self.store_state(state, scalars, results);
        if !root.body.is_empty() {
            self.emit(root, Some(suffix)).ok()?;
        }
        for [first, second] in swaps {
            self.steps.push(Step::Swap([self.capture_of(first)?, self.capture_of(second)?]));
        }
        Some(())
    }

    fn stages(&mut self, body: &[Stmt], scalars: &mut Scalars, repeats: bool) -> Option<Vec<Stage>> {
        let (mut stages, mut names) = (Vec::<Stage>::new(), self.nest.names.iter());
        for (position, stmt) in body.iter().enumerate() {
            let (Stmt::For(root), rest) = (stmt, &body[position + 1..]) else {
                scalars.pending.push(stmt.clone());
                continue;
            };
            let later = Effects::of(&rest.iter().filter(|stmt| is_loop(stmt)).cloned().collect::<Vec<_>>());
            let used = &later.read | &later.assigned;
            let mut stage = self.stage(root.clone(), scalars, |var| {
                !repeats && affected(rest, [var].into()).is_disjoint(&used)
            })?;
            stage.names.push(names.next()?.clone());
            if stages.last_mut().is_none_or(|last| !self.absorb(last, &mut stage)) {
                stages.push(stage);
            }
        }
        Some(stages)
    }

    /// Fuses `next` into `stage` if it can, and notes either way what became of them.
    fn absorb(&mut self, stage: &mut Stage, next: &mut Stage) -> bool {
        let (loaded, mut trial) = (Effects::of(&next.root.body).loaded, self.clone());
        let mut fused = match stage.cells.iter().any(|cell| loaded.contains(cell)) {
            true => Err("it needs the result of that one's reduction"),
            false => trial.fuse(&stage.root, &next.root),
        };
        let mut other = self.clone();
        if fused.is_err()
            && let Some(root) = other.recompute(&stage.root, &next.root)
        {
            other
                .traits
                .joining
                .push(format!("`{}` works out again what it needs of the loop before", next.names[0]));
            trial = other.clone();
            fused = trial.fuse(&stage.root, &root);
            if fused.is_err()
                && Effects::of(&stage.root.body).changed.iter().all(|&array| self.is_unread(array))
            {
                (*self, next.root) = (other, root);
                self.traits.is_fused = true;
            }
        }
        let (before, name) = (&stage.names[stage.names.len() - 1], &next.names[0]);
        match fused {
            Ok(root) => {
                *self = trial;
                self.traits.joining.push(format!("`{name}` is fused with `{before}`"));
                (stage.root, self.traits.is_fused) = (root, true);
                stage.cells.extend(&next.cells);
                stage.names.push(name.clone());
                true
            }
            Err(why) => {
                self.traits.joining.push(format!("`{name}` is not fused with `{before}`, because {why}"));
                false
            }
        }
    }

    /// Whether nothing outside the region reads an array.
    pub(super) fn is_unread(&self, array: ArrayId) -> bool {
        self.capture_of(array).is_some_and(|capture| self.nest.unread.contains(&capture))
    }

    fn launch_stages(&mut self, stages: Vec<Stage>) -> Option<()> {
        let loaded: BTreeSet<_> =
            stages.iter().flat_map(|stage| Effects::of(&stage.root.body).loaded).collect();
        let changed: BTreeSet<_> =
            stages.iter().flat_map(|stage| Effects::of(&stage.root.body).changed).collect();
        let in_host_code = Effects::of(self.nest.finish()).loaded;
        let dead: Vec<_> = changed
            .into_iter()
            .filter(|array| {
                self.is_unread(*array) && !loaded.contains(array) && !in_host_code.contains(array)
            })
            .collect();
        let Planner { traits, draft, .. } = self;
        traits.joining.extend(
            dead.iter().map(|array| format!("`{}` never reaches memory", draft.kernel.arrays[array.0].name)),
        );
        traits.joining.extend(traits.has_cells.then(|| "the scalars between them stay on the device".into()));
        for Stage { mut root, names, .. } in stages {
            low::expand(&mut root.body, &mut |stmt, out| {
                out.extend(
                    (!matches!(&stmt, Stmt::Store(place, _) if dead.contains(&place.array))).then_some(stmt),
                );
            });
            self.tidy(&mut root, Draft::sweep);
            let is_idle = |this: &mut Self, mut root: For| {
                Effects::of(&root.body).changes_nothing().then_some(())?;
                this.strip_checks(&mut root)?;
                Some(Effects::of(&root.body)).filter(|effects| !effects.may_fault && !effects.may_hang)
            };
            if !dead.is_empty() && self.attempt(&root, is_idle).is_some() {
                continue;
            }
            self.draft.kernel.name = match &names[..] {
                [first, .., last] => format!("{first}_to_{}", last.rsplit('_').next().unwrap_or(last)),
                _ => names.concat(),
            };
            self.schedule(root).ok()?;
        }
        Some(())
    }
}
