//! A set of elements for each rank, and a memory of what follows from two such.
//!
//! A time loop meets the same few at every step. So what a rank has to send, and who owns what afterwards, are
//! worked out once, and a step costs a rank the same however many others there are.

use super::ranks;
use crate::memory::IndexSet;
use std::collections::VecDeque;
use std::sync::Arc;

/// Enough for the kernels of a time step.
const REMEMBERED: usize = 32;

#[derive(Default, PartialEq)]
pub(super) struct ByRank {
    /// Empty if all of them would be.
    sets: Vec<IndexSet>,
    pub all: IndexSet,
}

impl FromIterator<IndexSet> for ByRank {
    fn from_iter<I: IntoIterator<Item = IndexSet>>(sets: I) -> ByRank {
        let sets: Vec<_> = sets.into_iter().collect();
        let all: IndexSet = sets.iter().flat_map(IndexSet::runs).collect();
        if all.is_empty() { ByRank::default() } else { ByRank { sets, all } }
    }
}

impl ByRank {
    pub fn of(&self, rank: usize) -> &IndexSet {
        self.sets.get(rank).unwrap_or(&self.all)
    }

    pub fn map(&self, change: impl Fn(usize, &IndexSet) -> IndexSet) -> ByRank {
        (0..ranks::size()).map(|rank| change(rank, self.of(rank))).collect()
    }

    /// Those that are not this rank's.
    pub fn of_others(&self) -> IndexSet {
        self.all.without(self.of(ranks::rank()))
    }
}

/// What passes between this rank and one other, unless it has already.
pub(super) struct Link {
    pub peer: usize,
    pub incoming: IndexSet,
    pub outgoing: IndexSet,
}

/// The links that give each rank what it wants of the others' elements.
pub(super) fn links(owned: &ByRank, wanted: &ByRank) -> Vec<Link> {
    let me = ranks::rank();
    let link = |peer| Link {
        peer,
        incoming: wanted.of(me).and(owned.of(peer)),
        outgoing: wanted.of(peer).and(owned.of(me)),
    };
    let all = (0..ranks::size()).filter(|peer| *peer != me).map(link);
    all.filter(|link| !link.incoming.is_empty() || !link.outgoing.is_empty()).collect()
}

/// What a launch's writes do to an array's owners.
pub(super) struct Handover {
    pub owned: Arc<ByRank>,
    pub written: IndexSet,
    /// What other ranks have written of the elements that were common, or this rank's.
    pub lost: IndexSet,
}

/// Who owned what, a launch's sets, and the element of the store from which those count.
type Question = (Arc<ByRank>, Arc<ByRank>, usize);

/// Answers to recent questions, which are told apart by their addresses.
pub(super) struct Memo<T>(VecDeque<(Question, Arc<T>)>);

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Memo(VecDeque::new())
    }
}

impl<T> Memo<T> {
    /// `answer` is given the sets as they lie in the store.
    fn get(&mut self, question: Question, answer: impl FnOnce(&Self, &ByRank) -> T) -> Arc<T> {
        let (owned, sets, start) = &question;
        let is_it = |(known, _): &&(Question, _)| {
            Arc::ptr_eq(&known.0, owned) && Arc::ptr_eq(&known.1, sets) && known.2 == *start
        };
        if let Some((_, known)) = self.0.iter().find(is_it) {
            return known.clone();
        }
        let new = Arc::new(answer(self, &sets.map(|_, set| set.moved(0, *start))));
        self.0.truncate(REMEMBERED - 1);
        self.0.push_front((question, new.clone()));
        new
    }
}

impl Memo<Vec<Link>> {
    pub fn links(&mut self, owned: &Arc<ByRank>, wanted: &Arc<ByRank>, start: usize) -> Arc<Vec<Link>> {
        self.get((owned.clone(), wanted.clone(), start), |_, wanted| links(owned, wanted))
    }
}

impl Memo<Handover> {
    /// No two ranks have written one element.
    pub fn handover(&mut self, owned: &Arc<ByRank>, written: &Arc<ByRank>, start: usize) -> Arc<Handover> {
        self.get((owned.clone(), written.clone(), start), |memo, written| {
            let new = owned
                .map(|rank, old| old.without(&written.all).runs().chain(written.of(rank).runs()).collect());
            // Owners that have been met before must have their old address.
            let mut known = std::iter::once(owned).chain(memo.0.iter().map(|(_, handover)| &handover.owned));
            Handover {
                lost: written.of_others().without(&owned.of_others()),
                owned: known.find(|known| ***known == new).cloned().unwrap_or_else(|| new.into()),
                written: written.all.clone(),
            }
        })
    }
}
