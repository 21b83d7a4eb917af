//! Which schedule shares each thread's loops.

use super::{Schedule, parse};
use crate::{Error, variable};
use scopeguard::guard;
use std::cell::RefCell;
use std::sync::{Arc, LazyLock};

thread_local! {
    static CHOSEN: RefCell<Option<Arc<dyn Schedule>>> = const { RefCell::new(None) };
}

static FROM_ENVIRONMENT: LazyLock<Result<Arc<dyn Schedule>, Error>> = LazyLock::new(|| {
    parse(&variable("HETDSL_SCHEDULE").unwrap_or("dynamic".into()).to_string_lossy())
        .map_err(|error| error.within("HETDSL_SCHEDULE"))
});

/// Calls `body` with this thread's split loops shared by `schedule`.
pub fn with<R>(schedule: Arc<dyn Schedule>, body: impl FnOnce() -> R) -> R {
    let _outer = guard(CHOSEN.replace(Some(schedule)), |outer| CHOSEN.set(outer));
    body()
}

pub(crate) fn get() -> Result<Arc<dyn Schedule>, Error> {
    let chosen = CHOSEN.try_with(|chosen| chosen.borrow().clone()).ok().flatten();
    chosen.map_or_else(|| FROM_ENVIRONMENT.clone(), Ok)
}
