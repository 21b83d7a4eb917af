//! Runs a linked kernel on an OpenCL device.
//!
//! A launch's facts and rounded sizes name its class. Each class has a list of schedules, of which the
//! [`Tuner`] picks one, and each schedule is compiled when it is first picked.

mod force;
mod tune;
mod variant;

pub use force::with_variant;

use super::Gpu;
use super::fault::Ticket;
use crate::{Error, error, lock};
use kernels_gen::gpu::{self, Effort, InnerLoops, Machine, Nest, Schedule, Sizes, Verdicts};
use kernels_gen::ir::CaptureId;
use kernels_gen::low::Kernel;
use kernels_gen::range::{Analyser, Facts, Ranges};
use ocl::core::Mem;
use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Instant;
use tune::Tuner;
use variant::{LaunchInputs, Partials, Variant};

pub(crate) struct Executor {
    kernel: Arc<Kernel>,
    analyser: Analyser,
    inner_loops: InnerLoops,
    /// Held while a launch is enqueued, since an OpenCL kernel's arguments are shared.
    state: Mutex<Compiled>,
}

#[derive(Default)]
struct Compiled {
    classes: Vec<Class>,
    by_key: HashMap<Key, usize>,
    /// The last few launches, one of which the next is most often like.
    recent: VecDeque<Recent>,
    /// By device and text. Classes often come to the same text.
    variants: HashMap<(usize, String), Arc<Variant>>,
    warned: HashSet<String>,
}

struct Recent {
    ranges: Arc<Ranges>,
    params: Vec<u64>,
    class: usize,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    device: usize,
    facts: Facts,
    sizes: Sizes,
    verdicts: Verdicts,
}

struct Class {
    key: Key,
    nest: Nest,
    machine: Machine,
    schedules: Vec<(Schedule, Option<Arc<Variant>>)>,
    tuner: Tuner,
    /// The kernel that combines partial results.
    finisher: Option<(Schedule, Variant)>,
}

/// A launch that has been enqueued.
#[must_use]
pub(crate) struct Started<'a> {
    kernel: &'a Kernel,
    gpu: &'static Gpu,
    ticket: Option<Ticket>,
    partials: Option<Partials>,
    /// Whether the kernel is new to the device, whose driver may then still be compiling it.
    pub is_first: bool,
}

impl Started<'_> {
    /// Waits for the device only if there are reductions, whose leaves are in `reductions` before and after.
    pub fn results(self, reductions: &mut [u64]) -> Result<Option<Ticket>, Error> {
        if let Some(partials) = self.partials {
            gpu::combine_rows(self.kernel, &partials.read(self.gpu)?, reductions);
        }
        Ok(self.ticket)
    }
}

impl Executor {
    pub fn new(kernel: Arc<Kernel>) -> Executor {
        Executor {
            analyser: Analyser::new(&kernel),
            inner_loops: InnerLoops::new(&kernel),
            kernel,
            state: Mutex::default(),
        }
    }

    pub fn ranges(&self, params: &[u64]) -> Option<Arc<Ranges>> {
        self.analyser.analyse(params)
    }

    pub fn dissect(&self, params: &[u64]) -> Option<Ranges> {
        self.analyser.dissect(params)
    }

    pub fn source(&self, params: &[u64], ranges: &Ranges) -> String {
        gpu::source(&self.kernel, &self.analyser, params, ranges)
    }

    /// `arrays` gives each array's memory, the element at which it starts there, and its length.
    /// With a `window`, those parameters are run instead, by the code that suits the whole launch.
    /// It waits for the device only to time a schedule. An error means that the kernel has not run.
    pub fn start<'a>(
        &self,
        gpu: &'static Gpu,
        params: &[u64],
        ranges: &Arc<Ranges>,
        window: Option<(&[u64], &Ranges)>,
        arrays: &dyn Fn(CaptureId) -> (&'a Mem, i64, usize),
    ) -> Result<Started<'_>, Error> {
        // Facts say nothing of code that no iteration reaches, so it must not be started.
        if ranges.extents[0] == 0 {
            return Ok(Started { kernel: &self.kernel, gpu, ticket: None, partials: None, is_first: false });
        }
        let mut state = lock(&self.state);
        let forced = force::variant();
        let effort = if forced.is_some() { Effort::Everything } else { Effort::for_launch(ranges) };
        let class = self.classify(&mut state, gpu, params, ranges, effort);
        let built = state.variants.len();
        let (choice, start, (ticket, partials)) = loop {
            let Class { schedules, tuner, .. } = &mut state.classes[class];
            let (choice, timed) = match forced {
                Some(wanted) => (force::pick(wanted, schedules.iter().map(|(schedule, _)| schedule)), false),
                None if window.is_some() => (tuner.best(), false),
                None => tuner.next(ranges.work),
            };
            // A schedule that the driver cannot build or start is only one fewer to choose from.
            let is_optional = choice > 0 && forced.is_none();
            let variant = match self.variant(&mut state, gpu, class, choice) {
                Err(_) if is_optional => {
                    state.classes[class].tuner.reject(choice);
                    continue;
                }
                built => built?,
            };
            let class = &mut state.classes[class];
            let schedule = &class.schedules[choice].0;
            let (params, part) = window.unwrap_or((params, ranges));
            let launch = LaunchInputs { gpu, params, extents: &part.extents, ranges: part, arrays, schedule };
            let start = timed.then(|| gpu.finish().map(|()| Instant::now())).transpose()?;
            match variant.enqueue(&launch) {
                Err(error) if is_too_large(&error) && is_optional => class.tuner.reject(choice),
                Err(error) if is_too_large(&error) && schedule.lanes() > 1 => {
                    let max_lanes = 1 << (schedule.lanes() - 1).ilog2();
                    *class = self.class(gpu, ranges, class.key.clone(), max_lanes);
                }
                started => break (choice, start, started?),
            }
        };
        // The kernel has begun to change its arrays. An error that was returned would have it run again elsewhere.
        let (is_first, class) = (state.variants.len() > built, &mut state.classes[class]);
        if let Some(start) = start {
            gpu.finish().unwrap_or_else(|error| error.raise());
            class.tuner.record(choice, start.elapsed(), ranges.work);
        }
        let partials = match partials {
            // If the device has no room to combine the rows, the host does it.
            Some(many) if many.rows > class.machine.most_rows() => {
                self.finish(class, gpu, ranges, &many).unwrap_or(Some(many))
            }
            few => few,
        };
        Ok(Started { kernel: &self.kernel, gpu, ticket, partials, is_first })
    }

    fn classify(
        &self,
        state: &mut Compiled,
        gpu: &Gpu,
        params: &[u64],
        ranges: &Arc<Ranges>,
        effort: Effort,
    ) -> usize {
        const REMEMBERED: usize = 8;
        let prove = || self.inner_loops.prove(&self.kernel, params, ranges, effort);
        let is_like = |recent: &&Recent| {
            let key = &state.classes[recent.class].key;
            Arc::ptr_eq(&recent.ranges, ranges)
                && (key.device, key.sizes.effort) == (gpu.index, effort)
                && (recent.params == params || key.verdicts == prove())
        };
        if let Some(recent) = state.recent.iter().find(is_like) {
            return recent.class;
        }
        let verdicts = prove();
        for (_, why) in &verdicts.refused {
            self.warn(&mut state.warned, &format!("a `vector` loop runs in order, because {why}"));
        }
        let key = Key {
            device: gpu.index,
            facts: ranges.facts.clone(),
            sizes: Sizes::new(ranges, effort),
            verdicts,
        };
        let class = *state.by_key.entry(key).or_insert_with_key(|key| {
            state.classes.push(self.class(gpu, ranges, key.clone(), gpu.info.max_group as u64));
            state.classes.len() - 1
        });
        state.recent.truncate(REMEMBERED - 1);
        state.recent.push_front(Recent { ranges: ranges.clone(), params: params.to_vec(), class });
        class
    }

    fn class(&self, gpu: &Gpu, ranges: &Ranges, key: Key, max_lanes: u64) -> Class {
        let info = gpu.info;
        let mut machine = Machine {
            is_gpu: info.is_gpu,
            vectorises_items: !info.is_gpu,
            compute_units: info.compute_units as u64,
            max_lanes,
            local_bytes: info.local_bytes as u64,
        };
        if key.sizes.effort == Effort::Everything && !info.is_gpu {
            machine = force::small_gpu(machine);
        }
        let nest = force::waive(Nest::new(&self.kernel, &self.analyser, ranges, &key.verdicts));
        let schedules = gpu::choose(&nest, &key.sizes, &machine);
        let name = || {
            let text = gpu::compile(&nest, &mut schedules[0].clone(), &machine).text;
            format!("{}\n{:?}\n{schedules:?}\n{text}", info.identity, key.sizes)
        };
        let tuner = Tuner::new(schedules.len(), name);
        Class {
            schedules: schedules.into_iter().map(|schedule| (schedule, None)).collect(),
            key,
            nest,
            machine,
            tuner,
            finisher: None,
        }
    }

    fn variant(
        &self,
        state: &mut Compiled,
        gpu: &'static Gpu,
        class: usize,
        choice: usize,
    ) -> Result<Arc<Variant>, Error> {
        let Class { nest, machine, schedules, .. } = &mut state.classes[class];
        let (schedule, slot) = &mut schedules[choice];
        if let Some(variant) = slot {
            return Ok(variant.clone());
        }
        let source = gpu::compile(nest, schedule, machine);
        source.warnings.iter().for_each(|warning| self.warn(&mut state.warned, warning));
        let key = (gpu.index, source.text.clone());
        // Equal texts may still take different inputs under the same names.
        let variant =
            match state.variants.get(&key).filter(|known| known.source.arguments == source.arguments) {
                Some(known) => known.clone(),
                None => Arc::new(Variant::build(gpu, self.kernel.clone(), source)?),
            };
        state.variants.insert(key, variant.clone());
        Ok(slot.insert(variant).clone())
    }

    /// Combines many rows of partial results into few.
    fn finish(
        &self,
        class: &mut Class,
        gpu: &'static Gpu,
        ranges: &Ranges,
        many: &Partials,
    ) -> Result<Option<Partials>, Error> {
        let (schedule, variant) = match &mut class.finisher {
            Some(built) => built,
            unbuilt => {
                let (nest, mut schedule) = gpu::finish(&class.nest, &class.machine);
                let source = gpu::compile(&nest, &mut schedule, &class.machine);
                unbuilt.insert((schedule, Variant::build(gpu, self.kernel.clone(), source)?))
            }
        };
        let (rows, arrays) = (&[many.rows as u64], &|_| (many.memory.mem(), 0, many.rows));
        Ok(variant.enqueue(&LaunchInputs { gpu, params: rows, extents: rows, ranges, arrays, schedule })?.1)
    }

    fn warn(&self, warned: &mut HashSet<String>, message: &str) {
        if warned.insert(message.to_owned()) {
            error::warn(format_args!("in `{}`, {message}", self.kernel.name));
        }
    }
}

/// Whether a driver refused a launch for the size of its work-groups. Each kernel has a limit of its own, which
/// not every driver reports truly, so only a launch tells.
fn is_too_large(error: &Error) -> bool {
    use ocl::ffi::{CL_INVALID_WORK_GROUP_SIZE, CL_INVALID_WORK_ITEM_SIZE, CL_OUT_OF_RESOURCES};
    matches!(error.status, Some(CL_INVALID_WORK_GROUP_SIZE | CL_INVALID_WORK_ITEM_SIZE | CL_OUT_OF_RESOURCES))
}
