//! What an array remembers of split loops: how they were balanced, and which rank of a cluster has which elements.
//!
//! An element is either *common*, with the same value on every rank, or owned by the rank that last wrote it.
//! All ranks run the same program, so each keeps the same record without being told, and works out for itself
//! what to send and what it will receive.

use super::balance::Balance;
use super::owners::{self, ByRank, Handover, Link, Memo};
use super::ranks::{self, Message};
use crate::Error;
use crate::memory::{Access, Distribution, IndexSet, ReadAhead, Residency, Section, StoreState, Writer};
use std::any::Any;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

#[derive(Default)]
pub(super) struct Slabs {
    /// How the last loop that used the array was shared among devices.
    balance: Option<Arc<Balance>>,
    owned: Arc<ByRank>,
    /// By rank, which of this rank's elements it has been sent since they were written.
    sent: BTreeMap<usize, IndexSet>,
    /// Which of the other ranks' elements this rank has been sent since they were written.
    received: IndexSet,
    /// The residency's own read-ahead depends on what this rank holds, so ranks would not agree on it.
    read_ahead: ReadAhead,
    links: Memo<Vec<Link>>,
    handovers: Memo<Handover>,
}

impl Distribution for Slabs {
    fn common_prefix(&self) -> usize {
        self.owned.all.first().unwrap_or(usize::MAX)
    }

    fn touch(
        &mut self,
        residency: &mut Residency,
        mut range: Range<usize>,
        access: Access,
    ) -> Result<(), Error> {
        if self.owned.all.is_empty() {
            return residency.touch(range, access);
        }
        if self.has_owner(&range) {
            range = self.read_ahead.widen(range, residency.all().end, residency.size);
            self.broadcast(residency, range.clone())?;
        }
        residency.fetch(range.clone())?;
        if access == Access::Write {
            residency.wrote(Writer::Host, range);
        }
        Ok(())
    }

    fn broadcast(&mut self, residency: &mut Residency, range: Range<usize>) -> Result<(), Error> {
        if !self.has_owner(&range) {
            return Ok(());
        }
        self.exchange_now(residency, &self.owned.map(|_, _| range.clone().into()))?;
        self.mark_common(range);
        Ok(())
    }

    fn mark_common(&mut self, range: Range<usize>) {
        if self.has_owner(&range) {
            let range = range.into();
            self.owned = self.owned.map(|_, owned| owned.without(&range)).into();
            self.forget_messages(&range);
        }
    }

    fn copier(&self) -> fn(Section, Section) -> Result<(), Error> {
        copy_slabs
    }
}

impl Slabs {
    pub fn existing(distribution: &mut Option<Box<dyn Distribution>>) -> Option<&mut Slabs> {
        (distribution.as_deref_mut()? as &mut dyn Any).downcast_mut()
    }

    /// Gives the array a distribution if it has none.
    pub fn of(state: &mut StoreState) -> (&mut Slabs, &mut Residency) {
        state.distribution.get_or_insert_with(|| Box::new(Slabs::default()));
        (
            Slabs::existing(&mut state.distribution).expect("no other type is a distribution"),
            &mut state.residency,
        )
    }

    fn has_owner(&self, range: &Range<usize>) -> bool {
        self.owned.all.next_held(range.clone()).is_some()
    }

    fn forget_messages(&mut self, elements: &IndexSet) {
        self.sent.values_mut().chain([&mut self.received]).for_each(|set| *set = set.without(elements));
        self.sent.retain(|_, sent| !sent.is_empty());
    }

    /// Notes that the owners of `range` may change it, and gives those of its elements that no other rank owns.
    pub fn forget_copies(&mut self, residency: &mut Residency, range: Range<usize>) -> IndexSet {
        let range = IndexSet::from(range);
        range.and(&self.received).runs().for_each(|run| residency.wrote(Writer::Remote, run));
        self.forget_messages(&range);
        range.without(&self.owned.of_others())
    }

    /// Notes what each rank has written, counting from the element `start`. The sets do not overlap.
    pub fn ranks_wrote(&mut self, residency: &mut Residency, written: &Arc<ByRank>, start: usize) {
        if written.all.is_empty() {
            return;
        }
        let Handover { owned, written, lost } = &*self.handovers.handover(&self.owned, written, start);
        let stale = self.received.and(written).without(owned.of(ranks::rank()));
        lost.runs().chain(stale.runs()).for_each(|run| residency.wrote(Writer::Remote, run));
        self.forget_messages(written);
        self.owned = owned.clone();
    }

    pub fn exchange_now(&mut self, residency: &mut Residency, wanted: &ByRank) -> Result<(), Error> {
        let mut messages = Vec::new();
        // SAFETY: the messages end before the lock on the array does.
        let coming = unsafe { self.exchange(residency, &owners::links(&self.owned, wanted), &mut messages) }?;
        drop(messages);
        residency.arrived(&coming);
        Ok(())
    }

    /// [`Slabs::exchange`] for what the ranks' slabs of a launch need, counting from the element `start`.
    ///
    /// # Safety
    /// As for that.
    pub unsafe fn exchange_halos(
        &mut self,
        residency: &mut Residency,
        wanted: &Arc<ByRank>,
        start: usize,
        messages: &mut Vec<Message>,
    ) -> Result<IndexSet, Error> {
        self.read_ahead = ReadAhead::default();
        let links = self.links.links(&self.owned, wanted, start);
        // SAFETY: by the caller's promise.
        unsafe { self.exchange(residency, &links, messages) }
    }

    /// Starts the messages of `links`, and gives what is coming here.
    ///
    /// # Safety
    /// The array must stay borrowed, and what is coming unused, until the messages are dropped.
    unsafe fn exchange(
        &mut self,
        residency: &mut Residency,
        links: &[Link],
        messages: &mut Vec<Message>,
    ) -> Result<IndexSet, Error> {
        let mut coming = IndexSet::default();
        if self.owned.all.is_empty() {
            return Ok(coming);
        }
        let world = ranks::world()?;
        world.collect_finished();
        for &Link { peer, ref incoming, ref outgoing } in links {
            for run in incoming.without(&self.received).runs() {
                residency.make_writable(&run).unwrap_or_else(|error| ranks::abort(error));
                // SAFETY: the host does not hold another rank's elements, so nothing refers to them.
                unsafe {
                    world.receive(peer, residency.address(run.start), run.len() * residency.size, messages)
                };
                coming.insert(run);
            }
            let sent = self.sent.entry(peer).or_default();
            for run in outgoing.without(sent).runs() {
                residency.fetch(run.clone()).unwrap_or_else(|error| ranks::abort(error));
                // SAFETY: the host holds the run.
                unsafe {
                    world.send(peer, residency.address(run.start), run.len() * residency.size, messages)
                };
                sent.insert(run);
            }
        }
        self.received.extend(coming.runs());
        Ok(coming)
    }
}

impl Section {
    pub(super) fn balance(&self) -> Option<Arc<Balance>> {
        Slabs::existing(&mut self.state().distribution)?.balance.clone()
    }

    /// Notes how the array's loops are shared, and says whether it was in use on devices before.
    pub(super) fn set_balance(&self, balance: &Arc<Balance>) -> bool {
        let state = &mut *self.state();
        let (slabs, residency) = Slabs::of(state);
        residency.is_device_type = true;
        slabs.balance.replace(balance.clone()).is_some() || residency.is_resident()
    }
}

/// Each device and each rank copies what it has of `source`.
fn copy_slabs(source: Section, target: Section) -> Result<(), Error> {
    let all = IndexSet::from(source.all());
    let (balance, owned) = {
        let mut state = source.state();
        let (slabs, _) = Slabs::of(&mut state);
        (slabs.balance.clone(), slabs.owned.map(|_, owned| all.and(owned)))
    };
    target.update(|state| {
        let (slabs, _) = Slabs::of(state);
        slabs.balance = balance;
        slabs.mark_common(target.all());
    });
    target.copy_piecewise(source, all.without(&owned.of_others()))?;
    let written = Arc::new(owned.map(|_, owned| owned.moved(source.start, 0)));
    target.update(|state| {
        let (slabs, residency) = Slabs::of(state);
        slabs.ranks_wrote(residency, &written, target.start);
    });
    Ok(())
}
