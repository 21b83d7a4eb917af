//! From a launch to the jobs that run it.
//!
//! A launch's facts and [`Profile`] name its class, and each class has a plan: a schedule, or a pipeline of other
//! kernels that each have an executor of their own.

use super::blocks::Blocks;
use super::force::{self, Forced};
use super::job::{Fault, Job};
use super::memory::MEMORY;
use super::programs::{History, Programs, Request, inputs};
use super::scratch::{self, Scratch};
use crate::{Error, lock};
use kernels_gen::analysis::range::{Analyser, Claim, Facts, Ranges};
use kernels_gen::cpu::{self, Choice, Hints, Isa, Nest, Pipeline, Profile, Surveyor, Way};
use kernels_gen::low::{ArrayId, Expr, Kernel, fold};
use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, OnceLock};

/// As many sizes as the range analysis remembers.
const REMEMBERED: usize = 32;

pub(crate) struct Executor {
    kernel: Arc<Kernel>,
    /// If it is a stage of a pipeline, what the rewrite knows of it.
    hints: Option<Hints>,
    analyses: OnceLock<(Analyser, Surveyor)>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    plans: HashMap<(Mode, Facts, Profile), Arc<Plan>>,
    /// The last few sizes, one of which the next launch most often has.
    recent: VecDeque<Recent>,
    programs: Programs,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Mode {
    Serial,
    Fastest,
    /// The variant that a test asks for.
    Forced(usize),
}

struct Plan {
    isa: Isa,
    profile: Profile,
    way: Way<Stages>,
    forced: Option<Forced>,
}

struct Stages {
    executors: Vec<Executor>,
    /// The bytes of each scratch array.
    scratch: Vec<Expr>,
}

struct Recent {
    ranges: Arc<Ranges>,
    mode: Mode,
    plan: Arc<Plan>,
    job: Option<Arc<Job>>,
    history: History,
}

/// A launch that has all its code.
pub(crate) struct Prepared<'a> {
    kernel: &'a Kernel,
    params: &'a [u64],
    jobs: Jobs,
}

enum Jobs {
    One(Arc<Job>),
    /// With the bytes of each scratch array.
    Many(Vec<Arc<Job>>, Vec<usize>),
}

impl Executor {
    pub fn new(kernel: Arc<Kernel>) -> Executor {
        Executor { kernel, hints: None, analyses: OnceLock::new(), state: Mutex::default() }
    }

    fn analyses(&self) -> &(Analyser, Surveyor) {
        self.analyses.get_or_init(|| (Analyser::new(&self.kernel), Surveyor::new(&self.kernel)))
    }

    pub fn ranges(&self, params: &[u64]) -> Option<Arc<Ranges>> {
        self.analyses().0.analyse(params)
    }

    /// Compiles what a launch needs. `ranges` must be those of `params`. If it `is_serial`, one scalar iteration
    /// runs after another on the calling thread. The error says why no code can run here.
    pub fn prepare<'a>(
        &'a self,
        params: &'a [u64],
        ranges: &Arc<Ranges>,
        is_serial: bool,
    ) -> Result<Prepared<'a>, Error> {
        let mode =
            if is_serial { Mode::Serial } else { force::variant().map_or(Mode::Fastest, Mode::Forced) };
        Ok(Prepared { kernel: &self.kernel, params, jobs: self.jobs(params, ranges, mode)? })
    }

    fn jobs(&self, params: &[u64], ranges: &Arc<Ranges>, mode: Mode) -> Result<Jobs, Error> {
        let state = &mut *lock(&self.state);
        let known =
            state.recent.iter().position(|recent| Arc::ptr_eq(&recent.ranges, ranges) && recent.mode == mode);
        if known.is_none() {
            let (plan, ranges) = (self.plan(state, params, ranges, mode)?, ranges.clone());
            state.recent.truncate(REMEMBERED - 1);
            state.recent.push_front(Recent { ranges, mode, plan, job: None, history: History::default() });
        }
        let Recent { plan, job, history, .. } = &mut state.recent[known.unwrap_or(0)];
        plan.forced.iter().filter(|_| self.hints.is_none()).for_each(force::note);
        let choice = match &plan.way {
            Way::Direct(choice) => choice,
            Way::Staged(stages) => return self.staged(stages, params, ranges, mode),
        };
        let has_earned = history.spend(choice.cycles);
        if let Some(job) = job.as_ref().filter(|job| !has_earned && job.program.takes(inputs(params, ranges)))
        {
            return Ok(Jobs::One(job.clone()));
        }
        let knows = |claim: &Claim| self.analyses().0.knows(&ranges.facts, claim);
        let nest = Nest {
            kernel: &self.kernel,
            isa: plan.isa,
            memory: *MEMORY,
            profile: &plan.profile,
            knows: &knows,
        };
        let forced = plan.forced.as_ref().map(|forced| forced.specialises);
        let program = state.programs.get(Request {
            nest,
            schedule: &choice.schedule,
            params,
            ranges,
            history,
            forced,
        })?;
        let blocks = Blocks::new(choice, ranges, forced.is_some());
        Ok(Jobs::One(
            job.insert(Arc::new(Job {
                kernel: self.kernel.clone(),
                ranges: ranges.clone(),
                program,
                blocks,
            }))
            .clone(),
        ))
    }

    fn staged(&self, stages: &Stages, params: &[u64], ranges: &Ranges, mode: Mode) -> Result<Jobs, Error> {
        let jobs = |stage: &Executor| {
            stage.jobs(params, &stage.ranges(params).expect("it has its kernel's head"), mode)
        };
        if let ([only], []) = (&stages.executors[..], &stages.scratch[..]) {
            return jobs(only);
        }
        let prepare = |stage| match jobs(stage)? {
            Jobs::One(job) => Ok(job),
            Jobs::Many(..) => unreachable!("one stage of several has no stages"),
        };
        let head = |var| ranges.head.iter().find(|(known, _)| *known == var).map(|&(_, leaf)| leaf);
        let bytes = |bytes| {
            fold::evaluate(&self.kernel, bytes, params, &head).expect("the head has all it needs") as usize
        };
        let jobs = stages.executors.iter().map(prepare).collect::<Result<_, Error>>()?;
        Ok(Jobs::Many(jobs, stages.scratch.iter().map(bytes).collect()))
    }

    fn plan(
        &self,
        state: &mut State,
        params: &[u64],
        ranges: &Ranges,
        mode: Mode,
    ) -> Result<Arc<Plan>, Error> {
        let ((analyser, surveyor), hints) = (self.analyses(), self.hints.as_ref());
        let class = (mode, ranges.facts.clone(), surveyor.profile(&self.kernel, params, ranges, hints));
        if let Some(plan) = state.plans.get(&class) {
            return Ok(plan.clone());
        }
        let (sets, knows) =
            (force::instruction_sets()?, |claim: &Claim| analyser.knows(&ranges.facts, claim));
        let nest =
            Nest { kernel: &self.kernel, isa: sets[0], memory: *MEMORY, profile: &class.2, knows: &knows };
        let (isa, way, forced) = match mode {
            Mode::Serial => (nest.isa, Way::Direct(Choice::default()), None),
            Mode::Fastest => (nest.isa, cpu::fastest_way(nest, hints, rayon::current_num_threads), None),
            Mode::Forced(index) => force::pick(nest, sets, hints, index),
        };
        let way = match way {
            Way::Direct(choice) => Way::Direct(choice),
            Way::Staged(Pipeline { stages, scratch }) => {
                let execute =
                    |(kernel, hints)| Executor { hints: Some(hints), ..Executor::new(Arc::new(kernel)) };
                Way::Staged(Stages { executors: stages.into_iter().map(execute).collect(), scratch })
            }
        };
        let plan = Arc::new(Plan { isa, profile: class.2.clone(), way, forced });
        Ok(state.plans.entry(class).or_insert(plan).clone())
    }
}

impl Prepared<'_> {
    /// `array` gives the lowest address of each global array. `reductions` has their leaves before and after.
    ///
    /// # Safety
    /// The arrays have the lengths and the strides that the parameters say, and nothing else touches them meanwhile
    /// but to read those that the kernel only reads. Unless the order is serial, the iterations are independent.
    pub unsafe fn run(
        &self,
        array: &dyn Fn(ArrayId) -> *mut u8,
        reductions: &mut [u64],
    ) -> Result<Option<Fault>, Error> {
        let (jobs, sizes) = match &self.jobs {
            // SAFETY: passed on to the caller.
            Jobs::One(job) => return unsafe { job.run(self.params, array, reductions) },
            Jobs::Many(jobs, sizes) => (jobs, sizes.iter().map(|bytes| bytes.next_multiple_of(64))),
        };
        let mut scratch = Scratch::take(&scratch::ARRAYS, sizes.clone().sum())?;
        let first = scratch.as_mut_ptr();
        let array = |id: ArrayId| match id.0.checked_sub(self.kernel.arrays.len()) {
            Some(own) => first.wrapping_add(sizes.clone().take(own).sum()),
            None => array(id),
        };
        for job in jobs {
            // SAFETY: a stage is as sound as its kernel, given scratch arrays of the sizes that its pipeline asks for.
            if let Some(fault) =
                unsafe { job.run(self.params, &array, &mut reductions[..job.kernel.reductions.len()]) }?
            {
                return Ok(Some(fault));
            }
        }
        Ok(None)
    }
}
