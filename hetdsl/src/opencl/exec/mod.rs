//! Runs a linked kernel on an OpenCL device.
//!
//! A launch's facts and rounded sizes name its class. Each class has a list of schedules, of which the
//! [`Tuner`] picks one, and each schedule is compiled when it is first picked.

mod force;
mod tune;
mod variant;

pub use force::with_variant;

use super::{Gpu, Ticket};
use crate::{Error, error, lock};
use kernels_gen::ir::CaptureId;
use kernels_gen::low::Kernel;
use kernels_gen::opencl::{self, Effort, Judge, Nest, Schedule, Sizes, Target, Verdicts};

use kernels_gen::range::{Analyser, Facts, Ranges};
use ocl::core::Mem;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Instant;
use tune::Tuner;
use variant::{Launch, Partials, Variant};

pub(crate) struct Executor {
    kernel: Arc<Kernel>,
    analyser: Analyser,
    judge: Judge,
    /// Held while a launch is enqueued, since an OpenCL kernel's arguments are shared.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    classes: Vec<Class>,
    by_key: HashMap<Key, usize>,
    /// The last launch, which the next is most often like.
    last: Option<(Arc<Ranges>, usize)>,
    /// By device and text. Classes often come to the same text.
    variants: HashMap<(usize, String), Arc<Variant>>,
    warned: HashSet<String>,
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
    target: Target,
    schedules: Vec<(Schedule, Option<Arc<Variant>>)>,
    tuner: Tuner,
    /// The kernel that combines partial results.
    finisher: Option<(Schedule, Variant)>,
}

impl Executor {
    pub fn new(kernel: Arc<Kernel>) -> Executor {
        Executor {
            analyser: Analyser::new(&kernel),
            judge: Judge::new(&kernel),
            kernel,
            state: Mutex::default(),
        }
    }

    pub fn ranges(&self, params: &[u64]) -> Option<Arc<Ranges>> {
        self.analyser.analyse(params)
    }

    pub fn source(&self, params: &[u64], ranges: &Ranges) -> String {
        opencl::source(&self.kernel, &self.analyser, params, ranges)
    }

    /// `arrays` gives each array's memory, the element at which it starts there, and its length.
    /// Waits for the device only if there are reductions, whose leaves are in `reductions` before and after.
    pub fn run<'a>(
        &self,
        gpu: &'static Gpu,
        params: &[u64],
        ranges: &Arc<Ranges>,
        arrays: &dyn Fn(CaptureId) -> (&'a Mem, i64, usize),
        reductions: &mut [u64],
    ) -> Result<Option<Ticket>, Error> {
        // Facts say nothing of code that no iteration reaches, so it must not be started.
        if ranges.extents[0] == 0 {
            return Ok(None);
        }
        let mut state = lock(&self.state);
        let forced = force::variant();
        let effort = if forced.is_some() { Effort::Everything } else { Effort::for_launch(ranges) };
        let class = self.classify(&mut state, gpu, params, ranges, effort);
        let (choice, timed) = match forced {
            Some(wanted) => (
                force::pick(wanted, state.classes[class].schedules.iter().map(|(schedule, _)| schedule)),
                false,
            ),
            None => state.classes[class].tuner.next(ranges.work),
        };
        let (choice, timed, variant) = match self.variant(&mut state, gpu, class, choice) {
            // A schedule that the driver cannot build is only one fewer to choose from.
            Err(_) if choice > 0 && forced.is_none() => {
                state.classes[class].tuner.reject(choice);
                (0, false, self.variant(&mut state, gpu, class, 0)?)
            }
            built => (choice, timed, built?),
        };
        let Class { schedules, tuner, .. } = &mut state.classes[class];
        let launch =
            Launch { gpu, params, extents: &ranges.extents, ranges, arrays, schedule: &schedules[choice].0 };
        let start = timed.then(|| gpu.finish().map(|()| Instant::now())).transpose()?;
        let (ticket, partials) = variant.enqueue(&launch)?;
        if let Some(start) = start {
            gpu.finish()?;
            tuner.record(choice, start.elapsed(), ranges.work);
        }
        let partials = match partials {
            Some(many) if many.rows > state.classes[class].target.most_rows() => {
                self.finish(&mut state.classes[class], gpu, ranges, &many)?
            }
            few => few,
        };
        drop(state);
        if let Some(partials) = partials {
            opencl::combine_rows(&self.kernel, &partials.read(gpu)?, reductions);
        }
        Ok(ticket)
    }

    fn classify(
        &self,
        state: &mut State,
        gpu: &Gpu,
        params: &[u64],
        ranges: &Arc<Ranges>,
        effort: Effort,
    ) -> usize {
        let verdicts = self.judge.verdicts(&self.kernel, params, ranges, effort);
        if let Some((last, class)) = &state.last
            && let key = &state.classes[*class].key
            && Arc::ptr_eq(last, ranges)
            && (key.device, &key.verdicts, key.sizes.effort) == (gpu.index, &verdicts, effort)
        {
            return *class;
        }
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
            state.classes.push(self.class(gpu, ranges, key.clone()));
            state.classes.len() - 1
        });
        state.last = Some((ranges.clone(), class));
        class
    }

    fn class(&self, gpu: &Gpu, ranges: &Ranges, key: Key) -> Class {
        let info = gpu.info;
        let mut target = Target {
            is_gpu: info.is_gpu,
            compute_units: info.compute_units as u64,
            max_lanes: info.max_group as u64,
            local_bytes: info.local_bytes as u64,
        };
        if key.sizes.effort == Effort::Everything && !info.is_gpu {
            target = force::small_gpu(target);
        }
        let nest = Nest::new(&self.kernel, &self.analyser, ranges, &key.verdicts);
        let schedules = opencl::choose(&nest, &key.sizes, &target);
        let name = || {
            let text = opencl::compile(&nest, &schedules[0], &target).text;
            format!("{}\n{:?}\n{schedules:?}\n{text}", info.identity, key.sizes)
        };
        let tuner = Tuner::new(schedules.len(), name);
        Class {
            schedules: schedules.into_iter().map(|schedule| (schedule, None)).collect(),
            key,
            nest,
            target,
            tuner,
            finisher: None,
        }
    }

    fn variant(
        &self,
        state: &mut State,
        gpu: &'static Gpu,
        class: usize,
        choice: usize,
    ) -> Result<Arc<Variant>, Error> {
        let Class { nest, target, schedules, .. } = &mut state.classes[class];
        let (schedule, slot) = &mut schedules[choice];
        if let Some(variant) = slot {
            return Ok(variant.clone());
        }
        let source = opencl::compile(nest, schedule, target);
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
                let (nest, schedule) = opencl::finish(&class.nest, &class.target);
                let source = opencl::compile(&nest, &schedule, &class.target);
                unbuilt.insert((schedule, Variant::build(gpu, self.kernel.clone(), source)?))
            }
        };
        let (rows, arrays) = (&[many.rows as u64], &|_| (many.memory.mem(), 0, many.rows));
        Ok(variant.enqueue(&Launch { gpu, params: rows, extents: rows, ranges, arrays, schedule })?.1)
    }

    fn warn(&self, warned: &mut HashSet<String>, message: &str) {
        if warned.insert(message.to_owned()) {
            error::warn(format_args!("in `{}`, {message}", self.kernel.name));
        }
    }
}
