//! What is kept from one split launch of a kernel to the next.

use super::job::{Blocks, Job};
use crate::device::Target;
use crate::error::warn;
use crate::group::Group;
use crate::launch::offload;
use crate::launch::site::{Link, Linked};
use crate::memory::Holder;
use crate::opencl::exec::Executor;
use crate::schedule::{Balance, Schedule};
use crate::{Device, Error, cluster, lock};
use kernels_gen::gpu::payloads;
use kernels_gen::ir::BinaryOp;
use kernels_gen::low::{self, Kernel, ReductionKind, Space, Stmt};
use kernels_gen::range::Ranges;
use std::sync::{Arc, Mutex, OnceLock};

/// A choice of one device is made again after this many launches.
const HABIT: u32 = 256;

pub(in crate::launch) struct Splitter {
    /// With a window.
    pub(super) kernel: Arc<Kernel>,
    pub(super) executor: Executor,
    /// Why no launch of it can be split.
    pub(super) obstacle: Option<&'static str>,
    /// Whether it has a loop whose length the analysis cannot know.
    pub(super) is_uneven: bool,
    pub(super) blocks: Mutex<Blocks>,
    unsplit_name: OnceLock<String>,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    /// For each group, how launches are shared whose arrays do not say.
    balances: Vec<Arc<Balance>>,
    /// The devices that cannot run the kernel, and why.
    excluded: Vec<(Device, Error)>,
    last: Option<Arc<Ranges>>,
    habit: Option<Habit>,
}

/// That one device runs launches like the last. Deciding takes as long as a small launch does.
struct Habit {
    balance: Arc<Balance>,
    version: u64,
    schedule: Arc<dyn Schedule>,
    ranges: Arc<Ranges>,
    choice: (Holder, Arc<Ranges>),
    left: u32,
}

impl Splitter {
    pub(in crate::launch) fn new(kernel: &Kernel) -> Splitter {
        let kernel = Arc::new(low::windowed(kernel));
        let is_shared = |stmt: &Stmt| matches!(stmt, Stmt::Atomic(_, place, _) if matches!(kernel.arrays[place.array.0].space, Space::Global(_)));
        // A block that finds nothing cannot be told from one that finds a tie.
        let wants_last = |(key, reduction): (usize, &low::Reduction)| {
            matches!(reduction.kind, ReductionKind::Key(BinaryOp::Le | BinaryOp::Ge))
                && payloads(&kernel, key).count() > 0
        };
        let obstacle = if low::any(&kernel.body, &is_shared) {
            Some("its iterations update the same elements")
        } else {
            kernel
                .reductions
                .iter()
                .enumerate()
                .any(wants_last)
                .then_some("it finds the last of equal extremes")
        };
        Splitter {
            executor: Executor::new(kernel.clone()),
            obstacle,
            is_uneven: low::any(&kernel.body, &|stmt| matches!(stmt, Stmt::Loop(..) | Stmt::Break(_))),
            blocks: Mutex::default(),
            unsplit_name: OnceLock::new(),
            memory: Mutex::default(),
            kernel,
        }
    }

    /// The kernel's name in the profile when it is not split, with the first reason that there has been.
    pub(super) fn unsplit_name(&self, why: &str) -> &str {
        self.unsplit_name.get_or_init(|| format!("{} (not split: {why})", self.kernel.name))
    }

    /// Where a member keeps its data, if it can run the kernel.
    pub(super) fn admit(&self, linked: &Linked, target: Target) -> Result<Holder, Error> {
        let Some(adapter) = target.adapter() else { return Ok(Holder::Host) };
        if let Some((_, error)) = lock(&self.memory).excluded.iter().find(|(device, _)| device.0 == target) {
            return Err(error.clone());
        }
        let gpu = adapter.open()?;
        gpu.require_sound()?;
        offload::admit_kernel(gpu.info, linked).map(|()| Holder::Device(gpu))
    }

    /// Leaves a device out of this kernel's launches, and says so once.
    pub(super) fn exclude(&self, link: &Link, device: Device, error: &Error) {
        let memory = &mut *lock(&self.memory);
        if !memory.excluded.iter().any(|(known, _)| *known == device) {
            warn(format_args!(
                "{link} goes on without {device:?}, whose share the other devices take: {error}"
            ));
            memory.excluded.push((device, error.clone()));
            memory.habit = None;
        }
    }

    /// The balance of the launch's largest array that has one, and whether any array was on devices before.
    pub(super) fn follow(&self, group: &'static Group, job: &Job) -> (Arc<Balance>, bool) {
        let is_ours = |balance: &Arc<Balance>| std::ptr::eq(balance.group, group);
        let known = job
            .arrays
            .iter()
            .filter_map(|array| Some((array.part.len * array.size, array.part.balance().filter(is_ours)?)));
        let balance =
            known.max_by_key(|(bytes, _)| *bytes).map(|(_, balance)| balance).unwrap_or_else(|| {
                let balances = &mut lock(&self.memory).balances;
                balances.iter().find(|balance| is_ours(balance)).cloned().unwrap_or_else(|| {
                    balances.push(Arc::new(Balance::new(group)));
                    balances[balances.len() - 1].clone()
                })
            });
        let is_resident = job.arrays.iter().fold(false, |any, array| array.part.follow(&balance) | any);
        (balance, is_resident)
    }

    /// Whether the times of earlier launches say how long this one takes.
    pub(super) fn was_like(&self, ranges: &Arc<Ranges>) -> bool {
        let last = lock(&self.memory).last.replace(ranges.clone());
        !self.is_uneven || last.is_some_and(|last| Arc::ptr_eq(&last, ranges))
    }

    pub(super) fn form_habit(
        &self,
        balance: Arc<Balance>,
        schedule: &Arc<dyn Schedule>,
        ranges: &Arc<Ranges>,
        choice: (Holder, Arc<Ranges>),
    ) {
        let (version, schedule, ranges) = (balance.version(), schedule.clone(), ranges.clone());
        lock(&self.memory).habit = Some(Habit { balance, version, schedule, ranges, choice, left: HABIT });
    }

    /// Who ran the last launch alone, and its ranges with a window, if this one is the same.
    pub(super) fn habit(
        &self,
        group: &Group,
        schedule: &Arc<dyn Schedule>,
        ranges: &Arc<Ranges>,
    ) -> Option<(Holder, Arc<Ranges>)> {
        let mut memory = lock(&self.memory);
        let habit = memory.habit.as_mut()?;
        habit.left = habit.left.saturating_sub(1);
        let is_same = std::ptr::eq(habit.balance.group, group)
            && Arc::ptr_eq(&habit.schedule, schedule)
            && Arc::ptr_eq(&habit.ranges, ranges);
        let holds = habit.left > 0 && habit.version == habit.balance.version() && !cluster::is_joined();
        (is_same && holds).then(|| habit.choice.clone())
    }
}
