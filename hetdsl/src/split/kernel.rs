//! What is kept from one split launch of a kernel to the next.

use super::balance::Balance;
use super::ranks;
use super::schedule::Schedule;
use crate::blocks::{Merge, Windowed};
use crate::device::{Backend, Group};
use crate::error::warn;
use crate::launch::{Instance, Linked, offload};
use crate::memory::{Holder, Section};
use crate::{Device, Error, cpu, lock};
use kernels_gen::analysis::range::Ranges;
use kernels_gen::gpu::payloads;
use kernels_gen::ir::BinaryOp;
use kernels_gen::low::{self, ArrayId, ReductionKind, Stmt};
use std::sync::{Arc, Mutex, OnceLock};

/// A choice of one device is made again after this many launches.
const RECONSIDER_AFTER: u32 = 256;

pub(super) struct SplitKernel {
    name: String,
    pub on_cpu: cpu::Executor,
    /// Why no launch of the kernel can be split.
    pub obstacle: Option<&'static str>,
    /// Whether it has a loop whose length the analysis cannot know.
    pub is_uneven: bool,
    /// By array, how private copies of it are merged, if they can be.
    pub merges: Vec<Option<Merge>>,
    unsplit_name: OnceLock<String>,
    learnt: Mutex<Learnt>,
}

#[derive(Default)]
struct Learnt {
    /// For each group, how launches are shared whose arrays do not say.
    balances: Vec<Arc<Balance>>,
    /// The devices that cannot run the kernel, and why.
    excluded: Vec<(Device, Error)>,
    last: Option<Arc<Ranges>>,
    sole_device: Option<SoleDevice>,
}

/// The decision that one device runs launches like the last. Deciding anew takes as long as a small launch.
struct SoleDevice {
    balance: Arc<Balance>,
    version: u64,
    schedule: Arc<dyn Schedule>,
    ranges: Arc<Ranges>,
    choice: (Holder, Arc<Ranges>),
    left: u32,
}

impl SplitKernel {
    pub fn of(linked: &Linked) -> &SplitKernel {
        let state =
            linked.windowed().split_state.get_or_init(|| Box::new(SplitKernel::new(linked.windowed())));
        state.downcast_ref().expect("only this function sets the state")
    }

    fn new(Windowed { kernel, .. }: &Windowed) -> SplitKernel {
        // A block that finds nothing cannot be told from one that finds a tie.
        let wants_last = |(key, reduction): (usize, &low::Reduction)| {
            matches!(reduction.kind, ReductionKind::Key(BinaryOp::Le | BinaryOp::Ge))
                && payloads(kernel, key).count() > 0
        };
        let obstacle = if low::any(&kernel.body, &|stmt| matches!(stmt, Stmt::Scan { .. })) {
            Some("it keeps a running total")
        } else {
            kernel
                .reductions
                .iter()
                .enumerate()
                .any(wants_last)
                .then_some("it finds the last of equal extremes")
        };
        SplitKernel {
            name: kernel.name.clone(),
            on_cpu: cpu::Executor::new(kernel.clone()),
            obstacle,
            is_uneven: low::any(&kernel.body, &|stmt| matches!(stmt, Stmt::Loop(..) | Stmt::Break(_))),
            merges: (0..kernel.arrays.len()).map(|array| Merge::of(kernel, ArrayId(array))).collect(),
            unsplit_name: OnceLock::new(),
            learnt: Mutex::default(),
        }
    }

    /// The kernel's name in the profile when it is not split, with the first reason that there has been.
    pub fn unsplit_name(&self, why: &str) -> &str {
        self.unsplit_name.get_or_init(|| format!("{} (not split: {why})", self.name))
    }

    /// Where a member keeps its data, if it can run the kernel.
    pub fn admit(&self, linked: &Linked, backend: Backend) -> Result<Holder, Error> {
        let Some(adapter) = backend.adapter() else { return Ok(Holder::Host) };
        if let Some((_, error)) = lock(&self.learnt).excluded.iter().find(|(device, _)| device.0 == backend) {
            return Err(error.clone());
        }
        let gpu = adapter.open()?;
        gpu.require_not_lost()?;
        offload::admit_kernel(gpu.info, linked).map(|()| Holder::Device(gpu))
    }

    /// Leaves a device out of this kernel's launches, and says so once.
    pub fn exclude(&self, instance: &Instance, device: Device, error: &Error) {
        let learnt = &mut *lock(&self.learnt);
        if !learnt.excluded.iter().any(|(known, _)| *known == device) {
            warn(format_args!(
                "{instance} goes on without {device:?}, whose share the other devices take: {error}"
            ));
            learnt.excluded.push((device, error.clone()));
            learnt.sole_device = None;
        }
    }

    /// The balance of the launch's largest array that has one, and whether any array was on devices before. Each
    /// array comes with the size of its elements.
    pub fn balance_for(
        &self,
        group: &'static Group,
        arrays: impl Iterator<Item = (Section, usize)> + Clone,
    ) -> (Arc<Balance>, bool) {
        let is_ours = |balance: &Arc<Balance>| std::ptr::eq(balance.group, group);
        let known = arrays
            .clone()
            .filter_map(|(section, size)| Some((section.len * size, section.balance().filter(is_ours)?)));
        let balance =
            known.max_by_key(|(bytes, _)| *bytes).map(|(_, balance)| balance).unwrap_or_else(|| {
                let balances = &mut lock(&self.learnt).balances;
                balances.iter().find(|balance| is_ours(balance)).cloned().unwrap_or_else(|| {
                    balances.push(Arc::new(Balance::new(group)));
                    balances[balances.len() - 1].clone()
                })
            });
        let is_resident = arrays.fold(false, |any, (section, _)| section.set_balance(&balance) | any);
        (balance, is_resident)
    }

    /// Whether the times of earlier launches say how long this one takes.
    pub fn resembles_last(&self, ranges: &Arc<Ranges>) -> bool {
        let last = lock(&self.learnt).last.replace(ranges.clone());
        !self.is_uneven || last.is_some_and(|last| Arc::ptr_eq(&last, ranges))
    }

    pub fn remember_sole_device(
        &self,
        balance: Arc<Balance>,
        schedule: &Arc<dyn Schedule>,
        ranges: &Arc<Ranges>,
        choice: (Holder, Arc<Ranges>),
    ) {
        let (version, schedule, ranges) = (balance.version(), schedule.clone(), ranges.clone());
        lock(&self.learnt).sole_device =
            Some(SoleDevice { balance, version, schedule, ranges, choice, left: RECONSIDER_AFTER });
    }

    /// If this launch is the same as the last, which one device ran alone: that device, and the windowed ranges.
    pub fn sole_device(
        &self,
        group: &Group,
        schedule: &Arc<dyn Schedule>,
        ranges: &Arc<Ranges>,
    ) -> Option<(Holder, Arc<Ranges>)> {
        let mut learnt = lock(&self.learnt);
        let sole_device = learnt.sole_device.as_mut()?;
        sole_device.left = sole_device.left.saturating_sub(1);
        let is_same = std::ptr::eq(sole_device.balance.group, group)
            && Arc::ptr_eq(&sole_device.schedule, schedule)
            && Arc::ptr_eq(&sole_device.ranges, ranges);
        let holds = sole_device.left > 0
            && sole_device.version == sole_device.balance.version()
            && !ranks::is_joined();
        (is_same && holds).then(|| sole_device.choice.clone())
    }
}
