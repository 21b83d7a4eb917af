//! An open device: its queue, and the state that is built on the queue.

use super::exit;
use super::fault::FaultLog;
use super::pool::Pool;
use super::queue::Queue;
use super::staging::Staging;
use crate::Error;
use std::ops::Deref;
use std::sync::OnceLock;

/// An OpenCL device of any kind that is ready for use. It lives until the process ends.
pub(crate) struct Gpu {
    commands: &'static Queue,
    pub pool: &'static Pool,
    pub(super) staging: Staging,
    pub(super) fault_log: FaultLog,
    second_queue: OnceLock<Result<Box<Gpu>, Error>>,
}

impl Gpu {
    pub(super) fn new(queue: Queue) -> Gpu {
        let commands = &*Box::leak(Box::new(queue));
        exit::note_opened(commands);
        let pool = &*Box::leak(Box::new(Pool::new(commands)));
        let (staging, fault_log) = (Staging::new(commands), FaultLog::new(pool));
        Gpu { commands, pool, staging, fault_log, second_queue: OnceLock::new() }
    }

    /// The same device behind another queue, for transfers that run beside a kernel. Nothing orders the two queues,
    /// so the caller must wait for one before the other touches the same memory.
    pub fn second_queue(&self) -> Result<&Gpu, Error> {
        let open = || {
            let queue = ocl::Queue::new(&self.context, self.queue.device(), None)?;
            Ok(Box::new(Gpu::new(Queue::new(self.index, self.info, queue))))
        };
        self.second_queue.get_or_init(open).as_deref().map_err(Error::clone)
    }
}

impl Deref for Gpu {
    type Target = Queue;

    #[inline]
    fn deref(&self) -> &Queue {
        self.commands
    }
}
