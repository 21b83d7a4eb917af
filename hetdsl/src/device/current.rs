//! Which back end each thread's kernels go to.

use super::Backend;
use super::parse::parse;
use crate::{Error, variable};
use crossbeam_utils::atomic::AtomicCell;
use std::cell::Cell;
use std::sync::LazyLock;

thread_local! {
    /// The device of the innermost `run`.
    static CHOSEN: Cell<Option<Backend>> = const { Cell::new(None) };
}

/// What `set_default` was last given. Every launch reads it, and a read of this cell writes no shared memory.
pub(super) static DEFAULT: AtomicCell<Option<Backend>> = AtomicCell::new(None);

static FROM_ENVIRONMENT: LazyLock<Result<Backend, Error>> = LazyLock::new(|| {
    parse(&variable("HETDSL_DEVICE").unwrap_or("auto".into()).to_string_lossy())
        .map_err(|error| error.within("HETDSL_DEVICE"))
});

impl Backend {
    /// Where this thread's kernels run now.
    #[inline]
    pub fn current() -> Result<Backend, Error> {
        CHOSEN.get().or_else(|| DEFAULT.load()).map_or_else(|| FROM_ENVIRONMENT.clone(), Ok)
    }

    /// Calls `body` with this thread's kernels going to this back end.
    pub fn choose_for<R>(self, body: impl FnOnce() -> R) -> R {
        let _outer = scopeguard::guard(CHOSEN.replace(Some(self)), |outer| CHOSEN.set(outer));
        body()
    }
}
