//! Runs a linked kernel on an OpenCL device.

use super::{Gpu, Ticket};
use crate::Error;
use kernels_gen::ir::CaptureId;
use kernels_gen::low;
use kernels_gen::range::{Analyser, Ranges};
use ocl::core::Mem;
use std::sync::Arc;

pub(crate) struct Executor {
    analyser: Analyser,
}

impl Executor {
    pub fn new(kernel: Arc<low::Kernel>) -> Executor {
        Executor { analyser: Analyser::new(&kernel) }
    }

    pub fn ranges(&self, params: &[u64]) -> Option<Arc<Ranges>> {
        self.analyser.analyse(params)
    }

    pub fn source(&self, _ranges: &Ranges) -> String {
        todo!()
    }

    pub fn run<'a>(
        &self,
        _gpu: &'static Gpu,
        _params: &[u64],
        _ranges: &Arc<Ranges>,
        _arrays: &dyn Fn(CaptureId) -> (&'a Mem, i64),
        _reductions: &mut [u64],
    ) -> Result<Option<Ticket>, Error> {
        todo!()
    }
}
