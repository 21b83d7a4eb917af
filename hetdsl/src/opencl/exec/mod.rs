//! Runs a linked kernel on an OpenCL device.
//!
//! A launch's facts and rounded sizes name its class. Each class has a list of plans, of which a tuner picks one,
//! and each plan is compiled when it is first picked.

mod class;
mod force;
mod pieces;
#[cfg(test)]
mod tests;
mod tune;
mod variant;

pub(crate) use force::is_on as is_forced;
pub use force::with_variant;

use super::Gpu;
use super::fault::Ticket;
use crate::{Error, lock};
use class::Classes;
use kernels_gen::analysis::range::{Analyser, Ranges};
use kernels_gen::gpu::{self, Launch};
use kernels_gen::ir::CaptureId;
use kernels_gen::low::Kernel;
use ocl::core::Mem;
use pieces::Pace;
use std::sync::{Arc, Mutex};
use variant::{Enqueued, Memory};

pub(crate) struct Executor {
    kernel: Arc<Kernel>,
    analyser: Arc<Analyser>,
    /// Held while a launch is enqueued, since an OpenCL kernel's arguments are shared.
    state: Mutex<(Classes, Pace)>,
}

/// A launch that has been enqueued.
#[must_use]
pub(crate) struct Started<'a> {
    kernel: &'a Kernel,
    gpu: &'static Gpu,
    enqueued: Enqueued,
    /// The reductions' leaves, if the host has them already.
    known: Vec<u64>,
    /// Whether the kernel is new to the device, whose driver may then still be compiling it.
    pub is_first: bool,
}

impl Started<'_> {
    /// Puts the results of the reductions that are not resident in `reductions`, and waits only if there are any.
    pub fn results(self, reductions: &mut [u64]) -> Result<Option<Ticket>, Error> {
        let leaves = self.enqueued.read_results(self.gpu, reductions.len())?.unwrap_or(self.known);
        for ((reduction, result), leaf) in self.kernel.reductions.iter().zip(reductions).zip(leaves) {
            *result = if reduction.resident.is_none() { leaf } else { *result };
        }
        Ok(self.enqueued.ticket)
    }
}

impl Executor {
    pub fn new(kernel: Arc<Kernel>) -> Executor {
        let analyser = Arc::new(Analyser::new(&kernel));
        let state = Mutex::new((Classes::new(kernel.clone(), analyser.clone()), Pace::new(&kernel)));
        Executor { kernel, analyser, state }
    }

    pub fn analyser(&self) -> &Analyser {
        &self.analyser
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

    /// `starts` are the leaves that the reductions start from. `arrays` gives each array's memory, the element at which
    /// it starts there, and its length. With a `window`, those parameters are run instead, by the code that suits the
    /// whole launch. It waits for the device only to time a plan, or between the pieces of a very long launch.
    /// An error means that the kernel has not run.
    pub fn start<'a>(
        &self,
        gpu: &'static Gpu,
        params: &[u64],
        ranges: &Arc<Ranges>,
        starts: &[u64],
        window: Option<(&[u64], &Ranges)>,
        arrays: &dyn Fn(CaptureId) -> (&'a Mem, i64, usize),
    ) -> Result<Started<'_>, Error> {
        let (memory, (own_params, part)) = (Memory { gpu, arrays }, window.unwrap_or((params, ranges)));
        let len = |capture| arrays(capture).2 as u64;
        let launch = Launch {
            params: own_params,
            ranges: part,
            starts,
            first: &[],
            extents: &part.extents,
            len: &len,
        };
        let mut started = Started {
            kernel: &self.kernel,
            gpu,
            enqueued: Enqueued::default(),
            known: Vec::new(),
            is_first: false,
        };
        // Facts say nothing of code that no iteration reaches, so it must not be started.
        if ranges.extents[0] == 0 {
            return pieces::store_residents(&self.kernel, &memory, starts).map(|()| started);
        }
        let (classes, pace) = &mut *lock(&self.state);
        let (is_cut, built) = (pace.must_cut(gpu, part), classes.built());
        let class = classes.classify(&memory, params, ranges, window.is_some(), is_cut);
        if is_cut {
            (started.enqueued.ticket, started.known) =
                pace.run_in_pieces(&self.kernel, classes, class, &memory, &launch)?;
        } else {
            started.enqueued = classes.enqueue(class, &memory, &launch, window.is_none())?;
        }
        started.is_first = classes.built() > built;
        Ok(started)
    }
}
