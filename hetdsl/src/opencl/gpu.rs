//! An open device: its queue, and the state that is built on the queue.

use super::exit;
use super::fault::FaultLog;
use super::pool::Pool;
use super::queue::Queue;
use super::staging::Staging;
use std::ops::Deref;

/// An OpenCL device of any kind that is ready for use. It lives until the process ends.
pub(crate) struct Gpu {
    commands: &'static Queue,
    pub pool: &'static Pool,
    pub(super) staging: Staging,
    pub(super) fault_log: FaultLog,
}

impl Gpu {
    pub(super) fn new(queue: Queue) -> Gpu {
        let commands = &*Box::leak(Box::new(queue));
        exit::note_opened(commands);
        let pool = &*Box::leak(Box::new(Pool::new(commands)));
        Gpu { commands, pool, staging: Staging::new(commands), fault_log: FaultLog::new(pool) }
    }
}

impl Deref for Gpu {
    type Target = Queue;

    #[inline]
    fn deref(&self) -> &Queue {
        self.commands
    }
}
