//! Warnings. Each is printed when it arises, and is kept for the summary of the run on this thread.

use std::cell::RefCell;

thread_local! {
    /// `None` outside a run, as when the service only checks a request.
    static GIVEN: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

/// A warning that this run has already given is not repeated.
pub fn warn(warning: String) {
    GIVEN.with_borrow_mut(|given| {
        if let Some(given) = given.as_mut().filter(|given| !given.contains(&warning)) {
            if hetdsl::cluster::rank() == 0 {
                eprintln!("warning: {warning}");
            }
            given.push(warning);
        }
    });
}

/// What `run` returns, and the warnings that it gave.
pub fn collect<R>(run: impl FnOnce() -> R) -> (R, Vec<String>) {
    GIVEN.set(Some(Vec::new()));
    (run(), GIVEN.take().unwrap_or_default())
}
