//! How a launch is cut over the ranks, and the merging of what several of them may have written.
//!
//! Such an element goes to the lowest of those ranks. The others send it their private copies after the launch.

use super::job::Job;
use super::owners::{self, ByRank};
use super::ranks;
use crate::Error;
use crate::blocks::{Block, Contest, LoopArray, Merge, PrivateCopy};
use crate::memory::{IndexSet, Writer};
use std::sync::Arc;

pub(super) struct RankSlabs {
    pub own: Option<Arc<Block>>,
    /// By array.
    pub uses: Vec<RankUse>,
}

pub(super) struct RankUse {
    pub needed: Arc<ByRank>,
    /// What each rank owns afterwards.
    pub written: Arc<ByRank>,
    /// Here `incoming` is what this rank may write and the peer is to own, and `outgoing` the reverse.
    contests: Vec<owners::Link>,
}

impl RankSlabs {
    /// A loop that cannot be split is rank 0's.
    pub fn new(job: &Job) -> RankSlabs {
        let all = 0..job.iterations();
        let even = job.kernel.obstacle.is_none().then(|| job.slabs(all.clone(), &vec![1.0; ranks::size()]));
        let blocks = even.flatten().unwrap_or_else(|| {
            (0..ranks::size()).map(|rank| (rank == 0).then(|| job.block(all.clone()))).collect()
        });
        let contested = job.contested(blocks.iter().flatten());
        let of_array = |n: usize| {
            let of_each = |set: fn(&Block, usize) -> &IndexSet| -> ByRank {
                blocks
                    .iter()
                    .map(|block| block.as_ref().map(|block| set(block, n).clone()).unwrap_or_default())
                    .collect()
            };
            let (written, mut taken) = (of_each(|block, n| &block.uses[n].written), IndexSet::default());
            let first_come = |rank| {
                let own = written.of(rank).without(&taken);
                taken.extend(own.runs());
                own
            };
            let owned: ByRank = (0..ranks::size()).map(first_come).collect();
            let needed = of_each(|block, n| &block.uses[n].needed).map(|rank, needed| {
                match job.kernel.merges[job.arrays[n].index] {
                    Some(Merge::Fold(..)) => needed.and(owned.of(rank)),
                    _ => needed.runs().chain(written.of(rank).and(&contested[n]).runs()).collect(),
                }
            });
            RankUse {
                contests: owners::links(&owned, &written),
                needed: needed.into(),
                written: owned.into(),
            }
        };
        RankSlabs { uses: (0..job.arrays.len()).map(of_array).collect(), own: blocks[ranks::rank()].clone() }
    }

    pub fn is_contested(&self) -> bool {
        self.uses.iter().any(|uses| !uses.contests.is_empty())
    }

    /// To be called once the halos have come. Gives, by array, the contest for the elements that this rank is to own.
    pub fn begin(&self, job: &Job) -> Result<Vec<Option<Contest>>, Error> {
        let begin = |(array, uses): (&LoopArray, &RankUse)| {
            let Some(merge) = job.kernel.merges[array.index].filter(|_| !uses.contests.is_empty()) else {
                return Ok(None);
            };
            uses.contests
                .iter()
                .try_for_each(|link| Contest::cede(array.section, array.size, &link.incoming, merge))?;
            let own = uses.contests.iter().flat_map(|link| link.outgoing.runs()).collect();
            Contest::begin(array.section, array.size, own, merge).map(Some)
        };
        job.arrays.iter().zip(&self.uses).map(begin).collect()
    }

    /// Merges the contested elements, and notes who has written what. No block may be running.
    pub fn end(&self, job: &Job, contests: &[Option<Contest>]) -> Result<(), Error> {
        for ((array, uses), contest) in job.arrays.iter().zip(&self.uses).zip(contests) {
            let (Some(contest), section, size) = (contest, array.section, array.size) else { continue };
            uses.contests.iter().try_for_each(|link| section.fetch(&link.incoming))?;
            contest.collect()?;
            let (world, mut copies, mut messages) = (ranks::world()?, Vec::new(), Vec::new());
            for link in &uses.contests {
                for run in link.incoming.runs() {
                    let first = section.address(size).wrapping_add(run.start * size);
                    // SAFETY: the host holds the run, and nothing changes it before the messages end.
                    unsafe { world.send(link.peer, first, run.len() * size, &mut messages) };
                }
                for run in link.outgoing.runs() {
                    let mut bytes = vec![0; run.len() * size];
                    // SAFETY: the bytes stay where they are, and unused, until the messages end.
                    unsafe { world.receive(link.peer, bytes.as_mut_ptr(), bytes.len(), &mut messages) };
                    copies.push(PrivateCopy { run, bytes });
                }
            }
            drop(messages);
            // SAFETY: the elements have just been collected.
            copies.iter().for_each(|copy| unsafe { contest.merge(copy) });
            uses.contests.iter().for_each(|link| section.commit(Writer::Remote, &link.incoming));
        }
        job.arrays.iter().zip(&self.uses).for_each(|(array, uses)| array.section.ranks_wrote(&uses.written));
        Ok(())
    }
}
