//! Sorts a kernel's launches into classes, and keeps each class's plans and what has been compiled of them.

use super::force;
use super::tune::Tuner;
use super::variant::{Enqueued, Memory, Variant};
use crate::opencl::{Gpu, Info};
use crate::{Error, error};
use kernels_gen::analysis::range::{Analyser, Facts, Ranges};
use kernels_gen::gpu::{
    self, Alignment, Effort, InnerLoops, Launch, Machine, Nest, Plan, Program, Sizes, Verdicts, WIDEST,
};
use kernels_gen::low::{ArrayId, Kernel, Space};
use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::Instant;

/// How many launches are remembered, one of which the next is most often like.
const REMEMBERED: usize = 8;

pub(super) struct Classes {
    kernel: Arc<Kernel>,
    analyser: Arc<Analyser>,
    inner_loops: InnerLoops,
    all: Vec<Class>,
    by_key: HashMap<Key, usize>,
    recent: VecDeque<Recent>,
    /// By device and text. Classes often come to the same text.
    programs: HashMap<(usize, String), ocl::Program>,
    warned: HashSet<String>,
}

/// What a launch's class depends on besides its parameters.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Setting {
    device: usize,
    effort: Effort,
    is_cut: bool,
}

struct Recent {
    ranges: Arc<Ranges>,
    params: Vec<u64>,
    /// A bit for each array that is aligned, if alignment counts.
    aligned: Option<u64>,
    class: usize,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    setting: Setting,
    facts: Facts,
    sizes: Sizes,
    verdicts: Verdicts,
}

struct Class {
    key: Key,
    nest: Nest,
    machine: Machine,
    plans: Vec<(Plan, Option<Variant>)>,
    /// The first plan's program, until it is built.
    first: Option<Program>,
    tuner: Tuner,
}

impl Class {
    fn new(info: &Info, key: Key, nest: Nest, machine: Machine) -> Class {
        let choices = gpu::choose(&nest, &key.sizes, &machine);
        let first = (key.setting.effort != Effort::Everything)
            .then(|| gpu::compile(choices.plans[0].clone(), &machine));
        let name = || {
            let plans: Vec<_> = choices.plans.iter().map(Plan::to_string).collect();
            format!(
                "{}\n{:?}\n{plans:?}\n{}",
                info.identity,
                key.sizes,
                first.as_ref().map_or("", |first| &first.text)
            )
        };
        let tuner = Tuner::new(choices.plans.len(), choices.is_doubtful, name);
        Class {
            key,
            nest,
            machine,
            plans: choices.plans.into_iter().map(|plan| (plan, None)).collect(),
            first,
            tuner,
        }
    }

    /// Chooses again, for a device that has proved to be less than it said.
    fn retreat(&mut self, info: &Info, machine: Machine) {
        *self = Class::new(info, self.key.clone(), self.nest.clone(), machine);
    }
}

pub(super) fn machine(info: &Info) -> Machine {
    Machine {
        is_gpu: info.is_gpu,
        vectorises_items: !info.is_gpu,
        vectorises_loops: info.is_pocl && !info.is_gpu,
        has_ptx: info.has_ptx,
        has_long_atomics: info.has_long_atomics,
        has_cache: info.is_gpu,
        compute_units: info.compute_units as u64,
        max_lanes: info.max_group as u64,
        local_bytes: info.local_bytes as u64,
        spill_bytes: info.max_alloc.min(info.memory / 16) as u64,
    }
}

impl Classes {
    pub fn new(kernel: Arc<Kernel>, analyser: Arc<Analyser>) -> Self {
        let (inner_loops, (all, by_key, recent, programs, warned)) =
            (InnerLoops::new(&kernel), Default::default());
        Self { kernel, analyser, inner_loops, all, by_key, recent, programs, warned }
    }

    /// How many programs have been built.
    pub fn built(&self) -> usize {
        self.programs.len()
    }

    /// How many parallel levels a class's box has, and about how many of its iterations keep the device busy.
    pub fn shape(&self, class: usize) -> (usize, u64) {
        let Class { nest, machine, plans, tuner, .. } = &self.all[class];
        let (stage, schedule) = &plans[tuner.best()].0.kernels[0];
        let parts = stage.iterations().div_ceil(nest.iterations());
        (nest.levels.len(), (machine.compute_units * schedule.span()).div_ceil(parts))
    }

    /// A launch that `is_windowed` runs other parameters than these, so nothing may rest on their alignment.
    pub fn classify(
        &mut self,
        memory: &Memory,
        params: &[u64],
        ranges: &Arc<Ranges>,
        is_windowed: bool,
        is_cut: bool,
    ) -> usize {
        let (gpu, kernel) = (memory.gpu, &self.kernel);
        let effort = if force::is_on() { Effort::Everything } else { Effort::for_launch(ranges) };
        let setting = Setting { device: gpu.index, effort, is_cut };
        let is_aligned = |index: &usize| match &kernel.arrays[*index].space {
            Space::Global(capture) => ((memory.arrays)(*capture).1 as usize)
                .wrapping_mul(kernel.arrays[*index].element.size())
                .is_multiple_of(WIDEST),
            _ => false,
        };
        let counts =
            !is_windowed && (effort == Effort::Everything || effort == Effort::Best && gpu.info.is_gpu);
        let arrays = || (0..kernel.arrays.len().min(64)).filter(is_aligned);
        let aligned = counts.then(|| arrays().map(|index| 1 << index).sum());
        let prove = || self.inner_loops.prove(kernel, params, ranges, effort);
        let is_like = |recent: &&Recent| {
            let key = &self.all[recent.class].key;
            Arc::ptr_eq(&recent.ranges, ranges)
                && (key.setting, recent.aligned) == (setting, aligned)
                && (recent.params == params || key.verdicts == prove())
        };
        if let Some(recent) = self.recent.iter().find(is_like) {
            return recent.class;
        }
        let alignment = || {
            if counts {
                Alignment::new(kernel, params, ranges, arrays().map(ArrayId).collect())
            } else {
                Alignment::default()
            }
        };
        let key = Key {
            setting,
            facts: ranges.facts.clone(),
            sizes: Sizes::new(ranges, effort, alignment),
            verdicts: prove(),
        };
        for (_, why) in &key.verdicts.refused {
            warn(kernel, &mut self.warned, &format!("a `vector` loop runs in order, because {why}"));
        }
        let class = *self.by_key.entry(key).or_insert_with_key(|key| {
            let mut nest = force::waive(Nest::new(kernel, &self.analyser, ranges, &key.sizes, &key.verdicts));
            if is_cut {
                nest.cut_into_pieces();
            }
            let is_pretended = effort == Effort::Everything && !gpu.info.is_gpu;
            let machine = if is_pretended { force::small_gpu(machine(gpu.info)) } else { machine(gpu.info) };
            self.all.push(Class::new(gpu.info, key.clone(), nest, machine));
            self.all.len() - 1
        });
        self.recent.truncate(REMEMBERED - 1);
        self.recent.push_front(Recent { ranges: ranges.clone(), params: params.to_vec(), aligned, class });
        class
    }

    /// Enqueues a launch under the class's best plan, or if it `may_tune`, under one that is on trial.
    pub fn enqueue(
        &mut self,
        index: usize,
        memory: &Memory,
        launch: &Launch,
        may_tune: bool,
    ) -> Result<Enqueued, Error> {
        let (gpu, work) = (memory.gpu, launch.ranges.work);
        loop {
            let class = &mut self.all[index];
            let is_forced = class.key.setting.effort == Effort::Everything;
            let (choice, is_timed) = match () {
                _ if is_forced => (force::pick(class.plans.iter().map(|(plan, _)| plan)), false),
                _ if may_tune => class.tuner.next(work),
                _ => (class.tuner.best(), false),
            };
            // A plan that the driver cannot build or start is only one fewer to choose from.
            let (is_optional, machine) = (choice > 0 && !is_forced, class.machine);
            let started = self.variant(gpu, index, choice).and_then(|variant| {
                let start = is_timed.then(|| gpu.finish().map(|()| Instant::now())).transpose()?;
                Ok((start, variant.enqueue(memory, launch)?))
            });
            let class = &mut self.all[index];
            let (plan, variant) = &class.plans[choice];
            let lanes = plan.kernels.iter().map(|(_, schedule)| schedule.lanes()).max().unwrap_or(1);
            match started {
                Ok((start, enqueued)) => {
                    if let Some(start) = start {
                        // The kernel has begun to change its arrays. An error that was returned would have it run again elsewhere.
                        gpu.finish().unwrap_or_else(|error| error.raise());
                        class.tuner.record(choice, start.elapsed(), work);
                    }
                    return Ok(enqueued);
                }
                Err(_) if is_optional => class.tuner.reject(choice),
                Err(_) if variant.is_none() && machine.has_ptx && !is_forced => {
                    class.retreat(gpu.info, Machine { has_ptx: false, ..machine })
                }
                Err(error) if is_too_large(&error) && lanes > 1 => {
                    class.retreat(gpu.info, Machine { max_lanes: 1 << (lanes - 1).ilog2(), ..machine })
                }
                Err(error) => return Err(error),
            }
        }
    }

    fn variant(&mut self, gpu: &'static Gpu, class: usize, choice: usize) -> Result<&mut Variant, Error> {
        let Class { machine, plans, first, .. } = &mut self.all[class];
        let (plan, slot) = &mut plans[choice];
        if let Some(variant) = slot {
            return Ok(variant);
        }
        let program = first.take_if(|_| choice == 0).unwrap_or_else(|| gpu::compile(plan.clone(), machine));
        program.warnings().iter().for_each(|warning| warn(&self.kernel, &mut self.warned, warning));
        let key = (gpu.index, program.text.clone());
        if !self.programs.contains_key(&key) {
            self.programs.insert(key.clone(), Variant::build(gpu, &program)?);
        }
        Ok(slot.insert(Variant::new(gpu, self.kernel.clone(), program, &self.programs[&key])?))
    }
}

fn warn(kernel: &Kernel, warned: &mut HashSet<String>, message: &str) {
    if warned.insert(message.to_owned()) {
        error::warn(format_args!("in `{}`, {message}", kernel.name));
    }
}

/// Whether a driver refused a launch for the size of its work-groups. Each kernel has a limit of its own, which
/// not every driver reports truly, so only a launch tells.
fn is_too_large(error: &Error) -> bool {
    use ocl::ffi::{CL_INVALID_WORK_GROUP_SIZE, CL_INVALID_WORK_ITEM_SIZE, CL_OUT_OF_RESOURCES};
    matches!(error.status, Some(CL_INVALID_WORK_GROUP_SIZE | CL_INVALID_WORK_ITEM_SIZE | CL_OUT_OF_RESOURCES))
}
