//! Finds the parallelism in a linked nest, and brings it to one normal form for both back ends.
//!
//! The linker gives a serial loop with scalar code round it. A [`Region`] does the same work with kernels. What is
//! legal depends on run-time values, so a region is planned for one launch, and each later one checks that it holds.
//! The macro plans too, with plausible sizes, to choose which loops are kernels.

mod accumulate;
mod carry;
mod champion;
mod checks;
mod chunks;
mod compact;
mod counters;
mod cursors;
mod distribute;
mod edit;
mod exact;
mod flags;
mod fold;
mod fuse;
mod interchange;
mod leaders;
mod levels;
mod marks;
mod notes;
mod obstacle;
mod planner;
mod privatise;
mod promote;
mod radix;
mod radix_gangs;
mod recompute;
mod region;
mod scalars;
mod scan;
mod select;
mod sequence;
mod slice;
mod sort;
mod specialise;
mod unblock;
mod unflatten;
mod updates;

pub use obstacle::Obstacle;
pub use planner::{Nest, Sizes};
pub use region::{Launch, Region, Step, Traits};

use crate::analysis::prove::Conflict;
use crate::low::{For, Stmt};
use planner::Planner;

/// Without `sizes`, this is optimistic about them.
pub fn plan(nest: &Nest, sizes: Option<Sizes>) -> Result<Region, Obstacle> {
    let mut planner = Planner::new(nest, sizes);
    planner.drop_rehearsals().ok_or_else(|| Obstacle::new("collecting its items may panic", ""))?;
    match &nest.body[..] {
        [Stmt::For(root)] if root.body.iter().any(sort::is_rank) => {
            planner.plan_sort(root).ok_or_else(|| Obstacle::new("working out a key has an effect", ""))?
        }
        [Stmt::For(root)] if root.parallel && nest.names.len() < 2 => planner.plan_loop(&mut root.clone())?,
        body => planner
            .plan_sequence(body)
            .ok_or_else(|| Obstacle::new("its loops are launched each by itself", ""))?,
    }
    planner.assume_outer_orders();
    planner.into_region()
}

impl Planner<'_> {
    /// Makes kernels of a loop. An obstacle is that of the loop as it is written.
    fn plan_loop(&mut self, root: &mut For) -> Result<(), Obstacle> {
        if self.plan_unflattened(root).is_some() {
            return Ok(());
        }
        self.assume_inner_orders(root);
        self.assume_whole_chunks(root);
        let unblocked =
            |this: &mut Self, root| this.unblock(root).and_then(|mut root| this.plan_loop(&mut root).ok());
        if self.is_blocked(root) && self.attempt(root, unblocked).is_some() {
            return Ok(());
        }
        self.reduce_into_fixed_elements(root);
        let mut obstacle = None;
        type Reading<'a> = fn(&mut Planner<'a>, &mut For) -> Option<()>;
        let readings: [Reading; 4] =
            [Self::carry_previous_elements, |_, _| Some(()), Self::reduce_flags, Self::follow_leaders];
        let planned = readings.iter().enumerate().find_map(|(n, read)| {
            self.attempt(root, |this, mut root| {
                read(this, &mut root)?;
                let outcome = this.break_carried_variables(&mut root).and_then(|()| this.schedule(root));
                outcome.map_err(|why| obstacle = (n == 1).then_some(why).or(obstacle.take())).ok()
            })
        });
        planned.ok_or_else(|| obstacle.expect("the loop has been tried as it is written"))
    }

    /// Leaves no variable that one iteration passes to the next.
    fn break_carried_variables(&mut self, root: &mut For) -> Result<(), Obstacle> {
        self.expose_updates(root);
        self.recognise_search(root)?;
        self.carry_champions_keys(root);
        self.recognise_selections(root)?;
        self.recognise_folds(root);
        self.privatise_variables(root);
        self.follows_order |= !self.carried(root).is_empty();
        self.recognise_scans(root)?;
        self.restore_snapshots(root);
        let reason = "`reduce` treats the first item otherwise than the rest";
        self.confirm_first_items(root)
            .ok_or_else(|| Obstacle::new(reason, "`map` the items first, or use `fold`"))
    }

    /// Makes kernels of a loop that carries no variable.
    fn schedule(&mut self, root: For) -> Result<(), Obstacle> {
        let conflicts = self.conflicts(&root);
        let Some(&first) = conflicts.first() else { return self.launch(root) };
        type Remedy<'a> = fn(&mut Planner<'a>, For, &[Conflict]) -> Option<()>;
        let remedies: [Remedy; 7] = [
            Self::privatise_arrays,
            Self::interchange_root,
            Self::interchange_whole_chunks,
            Self::distribute,
            Self::accumulate_atomically,
            Self::store_alike,
            Self::deal_into_bins,
        ];
        let remedied = remedies
            .iter()
            .find_map(|remedy| self.attempt(&root, |this, root| remedy(this, root, &conflicts)));
        remedied.ok_or_else(|| self.blame_array(first))
    }

    /// Makes a kernel of a loop whose iterations are independent.
    fn launch(&mut self, mut root: For) -> Result<(), Obstacle> {
        self.collapse_levels(&mut root);
        self.promote_elements(&mut root);
        self.emit(root, None)
    }
}
