//! Runs one body on every back end, with plain Rust as the oracle.

use crate::devices;
use hetdsl::Device;
use std::fmt::Debug;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, PoisonError};

/// Gives `check` the result on each back end and the serial one, which it also returns.
///
/// A loop that fell back to serial order would pass any comparison, so each run must launch a kernel. The
/// count of launches is the whole process's, so runs take turns.
#[track_caller]
pub fn compare<R>(body: impl Fn() -> R, check: impl Fn(Device, &R, &R)) -> R {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let devices = devices();
    let expected = devices[0].run(&body);
    for &backend in &devices[1..] {
        let before = hetdsl::stats().launches;
        check(backend, &backend.run(&body), &expected);
        assert!(hetdsl::stats().launches > before, "{backend} launched no kernel");
    }
    expected
}

/// Asserts that every back end gives what plain Rust does, and returns that.
///
/// Results are compared as `Debug` text, which tells the two zeros apart and takes all NaNs for equal.
#[track_caller]
pub fn agree<R: Debug>(body: impl Fn() -> R) -> R {
    compare(body, |backend, got, expected| {
        let (got, expected) = (format!("{got:?}"), format!("{expected:?}"));
        let same = got.chars().zip(expected.chars()).take_while(|(a, b)| a == b).count();
        let near = |text: &str| text.chars().skip(same.saturating_sub(120)).take(160).collect::<String>();
        assert!(
            got == expected,
            "{backend} gave\n..{}..\nand plain Rust\n..{}..",
            near(&got),
            near(&expected)
        );
    })
}

/// Like [`agree`], for numbers that may differ by `tolerance`, relative to their size if that is over one.
#[track_caller]
pub fn agree_within<T: Copy + Into<f64>>(tolerance: f64, body: impl Fn() -> Vec<T>) -> Vec<T> {
    compare(body, |backend, got, expected| {
        assert_eq!(got.len(), expected.len(), "on {backend}");
        for (n, (&got, &expected)) in got.iter().zip(expected).enumerate() {
            let (got, expected): (f64, f64) = (got.into(), expected.into());
            let close = expected.is_finite() && (got - expected).abs() <= tolerance * expected.abs().max(1.0);
            let same = got == expected || got.is_nan() && expected.is_nan();
            assert!(close || same, "{backend} gave {got} at {n}, and plain Rust {expected}");
        }
    })
}

/// What `body` returns, or the message that it panics with.
pub fn outcome<R>(body: impl FnOnce() -> R) -> Result<R, String> {
    catch_unwind(AssertUnwindSafe(body)).map_err(|payload| match payload.downcast::<String>() {
        Ok(message) => *message,
        Err(payload) => payload.downcast_ref::<&str>().expect("a panic has a message").to_string(),
    })
}

/// Asserts that `body` panics with the same message on every back end, and returns it.
#[track_caller]
pub fn panics_alike<R: Debug>(body: impl Fn() -> R) -> String {
    agree(|| outcome(&body)).expect_err("plain Rust must panic")
}
