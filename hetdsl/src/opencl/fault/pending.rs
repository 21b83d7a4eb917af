//! The set of launches whose faults an array, or a thread, has yet to answer for.

use super::{DeviceFault, Ticket};
use crate::Error;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// A set keeps its earliest faults, up to this many. Later ones stay with the arrays that they wrote.
const MAX_FOUND: usize = 64;

/// It stays small however many launches are added: a device has one open page, and closed pages leave only
/// their faults behind.
#[derive(Default)]
pub(crate) struct PendingFaults {
    /// At most one for a page.
    tickets: Vec<Ticket>,
    /// Earliest first.
    found: Vec<Arc<DeviceFault>>,
}

impl PendingFaults {
    pub const fn new() -> PendingFaults {
        PendingFaults { tickets: Vec::new(), found: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.tickets.is_empty() && self.found.is_empty()
    }

    pub fn clear(&mut self) {
        self.tickets.clear();
        self.found.clear();
    }

    pub fn add(&mut self, ticket: &Ticket) {
        match self.tickets.iter_mut().find(|own| Arc::ptr_eq(&own.page, &ticket.page)) {
            Some(own) => own.launches |= ticket.launches,
            None => {
                self.tickets.push(ticket.clone());
                self.shrink();
            }
        }
    }

    #[inline]
    pub fn merge(&mut self, other: &PendingFaults) {
        other.tickets.iter().for_each(|ticket| self.add(ticket));
        if !other.found.is_empty() {
            self.found.extend(other.found.iter().cloned());
            self.shrink();
        }
    }

    fn shrink(&mut self) {
        self.collect_finished();
        self.found.truncate(MAX_FOUND);
    }

    /// Replaces the tickets of closed pages with their faults.
    fn collect_finished(&mut self) {
        self.tickets
            .retain(|ticket| ticket.faults().map(|faults| self.found.extend(faults.cloned())).is_none());
        self.found.retain(|fault| !fault.is_reported());
        self.found.sort_by_key(|fault| fault.launch);
        self.found.dedup_by_key(|fault| fault.launch);
    }

    /// Waits for the launches, and gives the earliest fault that has not been reported.
    pub fn first(&mut self) -> Result<Option<Arc<DeviceFault>>, Error> {
        self.tickets.iter().try_for_each(|ticket| ticket.page.close())?;
        self.collect_finished();
        Ok(self.found.first().cloned())
    }

    /// [`PendingFaults::first`], for the caller to raise. That answers for the later faults too, since plain Rust
    /// would not have come to them.
    pub fn take(&mut self) -> Result<Option<Arc<DeviceFault>>, Error> {
        if self.is_empty() {
            return Ok(None);
        }
        self.first()?;
        let mut unreported = self.found.drain(..).filter(|fault| !fault.reported.swap(true, Relaxed));
        let first = unreported.next();
        unreported.for_each(drop);
        Ok(first)
    }
}
