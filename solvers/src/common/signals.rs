//! Ctrl-C and SIGTERM, as a request to save a checkpoint and stop. Only the command listens for them: a program
//! that uses the library keeps its own handlers.

use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

static RECEIVED: AtomicI32 = AtomicI32::new(0);

/// The number of the signal that asked the run to stop, or 0.
pub(crate) fn received() -> i32 {
    RECEIVED.load(Relaxed)
}

/// Takes over both signals. A later one ends the process as usual, unless it comes within a second of the first:
/// `timeout` and batch systems signal both a process and its group.
#[cfg(unix)]
pub fn listen() -> std::io::Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM};
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    let wait = move || {
        let mut first = None;
        for signal in signals.forever() {
            RECEIVED.store(signal, Relaxed);
            if first.get_or_insert_with(std::time::Instant::now).elapsed().as_secs() >= 1 {
                _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        }
    };
    std::thread::Builder::new().spawn(wait).map(drop)
}

/// Other systems end the process at once, and the last checkpoint is whole.
#[cfg(not(unix))]
pub fn listen() -> std::io::Result<()> {
    Ok(())
}
