//! What an array remembers of split loops: how they were balanced, and which rank of a cluster has which elements.
//!
//! An element is either *common*, with the same value on every rank, or owned by the rank that last wrote it.
//! All ranks run the same program, so each keeps the same record without being told, and works out for itself
//! what to send and what it will receive.

use super::balance::Balance;
use super::ranks::{self, Message};
use crate::Error;
use crate::memory::{
    Access, Distribution, Holder, IndexSet, ReadAhead, Residency, Section, StoreState, bulk,
};
use crate::opencl::fault::PendingFaults;
use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

#[derive(Default)]
pub(super) struct Slabs {
    /// How the last loop that used the array was shared among devices.
    balance: Option<Arc<Balance>>,
    /// By rank. It is empty if all elements are common.
    owned: Vec<IndexSet>,
    /// By rank, which of this rank's elements it has been sent since they were written.
    sent: Vec<IndexSet>,
    /// Which of the other ranks' elements this rank has been sent since they were written.
    received: IndexSet,
    /// The residency's own read-ahead depends on what this rank holds, so ranks would not agree on it.
    pub read_ahead: ReadAhead,
}

impl Distribution for Slabs {
    fn common_prefix(&self) -> usize {
        self.owned.iter().filter_map(IndexSet::first).min().unwrap_or(usize::MAX)
    }

    fn touch(
        &mut self,
        residency: &mut Residency,
        mut range: Range<usize>,
        access: Access,
    ) -> Result<(), Error> {
        if self.owned.is_empty() {
            return residency.touch(range, access);
        }
        if self.has_owner(&range) {
            range = self.read_ahead.widen(range, residency.all().end, residency.size);
            self.broadcast(residency, range.clone())?;
        }
        residency.fetch(range.clone())?;
        if access == Access::Write {
            residency.wrote(Holder::Host, range);
        }
        Ok(())
    }

    fn broadcast(&mut self, residency: &mut Residency, range: Range<usize>) -> Result<(), Error> {
        if !self.has_owner(&range) {
            return Ok(());
        }
        self.exchange_now(residency, &vec![range.clone().into(); self.owned.len()])?;
        self.mark_common(range);
        Ok(())
    }

    fn mark_common(&mut self, range: Range<usize>) {
        self.forget(&range.into());
        if self.owned.iter().all(IndexSet::is_empty) {
            *self = Slabs { balance: self.balance.take(), ..Slabs::default() };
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

    /// By rank.
    fn owned_within(&self, range: Range<usize>) -> Vec<IndexSet> {
        let range = IndexSet::from(range);
        self.owned.iter().map(|owned| range.and(owned)).collect()
    }

    fn has_owner(&self, range: &Range<usize>) -> bool {
        self.owned.iter().any(|owned| owned.next_held(range.clone()).is_some())
    }

    fn forget(&mut self, elements: &IndexSet) {
        for set in self.owned.iter_mut().chain(&mut self.sent).chain([&mut self.received]) {
            *set = set.without(elements);
        }
    }

    /// Notes what each rank has written. The sets do not overlap.
    pub fn ranks_wrote(&mut self, residency: &mut Residency, written: &[IndexSet]) {
        let all: IndexSet = written.iter().flat_map(IndexSet::runs).collect();
        if all.is_empty() {
            return;
        }
        self.owned.resize(written.len(), IndexSet::default());
        self.sent.resize(written.len(), IndexSet::default());
        self.forget(&all);
        self.owned.iter_mut().zip(written).for_each(|(owned, new)| owned.extend(new.runs()));
        all.without(&written[ranks::rank()]).runs().for_each(|run| residency.wrote(Holder::Remote, run));
    }

    pub fn exchange_now(&mut self, residency: &mut Residency, wanted: &[IndexSet]) -> Result<(), Error> {
        let mut messages = Vec::new();
        // SAFETY: the messages end before the lock on the array does.
        let coming = unsafe { self.exchange(residency, wanted, &mut messages) }?;
        drop(messages);
        residency.arrived(&coming);
        Ok(())
    }

    /// Starts the messages that give each rank what it wants, and gives what is coming here.
    ///
    /// # Safety
    /// The array must stay borrowed, and what is coming unused, until the messages are dropped.
    pub unsafe fn exchange(
        &mut self,
        residency: &mut Residency,
        wanted: &[IndexSet],
        messages: &mut Vec<Message>,
    ) -> Result<IndexSet, Error> {
        let mut coming = IndexSet::default();
        if self.owned.is_empty() {
            return Ok(coming);
        }
        let (me, world) = (ranks::rank(), ranks::world()?);
        world.collect_finished();
        for peer in (0..wanted.len()).filter(|peer| *peer != me) {
            for run in wanted[me].and(&self.owned[peer]).without(&self.received).runs() {
                // SAFETY: the host does not hold another rank's elements, so nothing refers to them.
                unsafe {
                    world.receive(peer, residency.address(run.start), run.len() * residency.size, messages)
                };
                coming.insert(run);
            }
            for run in wanted[peer].and(&self.owned[me]).without(&self.sent[peer]).runs() {
                residency.fetch(run.clone()).unwrap_or_else(|error| ranks::abort(error));
                // SAFETY: the host holds the run.
                unsafe {
                    world.send(peer, residency.address(run.start), run.len() * residency.size, messages)
                };
                self.sent[peer].insert(run);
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
    let (mut on_devices, mut rest, mut inputs) =
        (Vec::new(), IndexSet::from(source.all()), PendingFaults::new());
    let mut from = source.state();
    inputs.merge(&from.pending);
    let (slabs, residency) = Slabs::of(&mut from);
    let (balance, owned) = (slabs.balance.clone(), slabs.owned_within(source.all()));
    for (_, theirs) in owned.iter().enumerate().filter(|(rank, _)| *rank != ranks::rank()) {
        rest = rest.without(theirs);
    }
    for replica in residency.devices() {
        while let Some(run) = rest.and(&replica.held).runs().next() {
            let (segment, run) = replica.locate(run);
            rest.remove(run.clone());
            on_devices.push((replica.gpu, segment.clone(), run));
        }
    }
    drop(from);
    let base = source.update(|state| {
        rest.runs().try_for_each(|run| state.residency.fetch(run)).map(|()| state.residency.base)
    })?;

    let in_target = |run: &Range<usize>| target.absolute(run.start - source.start..run.end - source.start);
    target.update(|state| {
        state.pending.merge(&inputs);
        let (slabs, residency) = Slabs::of(state);
        slabs.balance = balance;
        slabs.mark_common(target.all());
        let size = residency.size;
        for (gpu, from, run) in on_devices {
            let to = residency.reserve(gpu, in_target(&run), 0)?;
            gpu.copy_elements((&from, &run), (&to, &in_target(&run)), size)?;
            residency.wrote(Holder::Device(gpu), in_target(&run));
            gpu.throttle()?;
        }
        for run in rest.runs() {
            let (from, to) = (base.wrapping_add(run.start * size), residency.address(in_target(&run).start));
            // SAFETY: the host holds the source's run, and the target's is borrowed mutably.
            unsafe { bulk::copy(from, to, run.len() * size) };
            residency.wrote(Holder::Host, in_target(&run));
        }
        let written: Vec<_> = owned.iter().map(|set| set.moved(source.start, target.start)).collect();
        slabs.ranks_wrote(residency, &written);
        Ok(())
    })
}
