//! The CPU back end against the plain Rust that it came from.

mod across;
mod faults;
mod lanes;
mod shortcuts;
mod threads;

use hetdsl::Device;
use std::fmt::Debug;

fn device(name: &str) -> Device {
    name.parse().expect("needs nothing installed")
}

/// Checks that `run` gives the same on the CPU back end as in serial order.
#[track_caller]
fn agree<T: PartialEq + Debug>(run: impl Fn() -> T) -> T {
    let expected = device("seq").run(&run);
    assert_eq!(device("cpu").run(&run), expected);
    expected
}

/// Numbers below `limit` with no pattern that a kernel could rely on.
fn noise(len: usize, limit: u32) -> Vec<u32> {
    let mix = |k: usize| {
        (k as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(29).wrapping_mul(0xBF58_476D_1CE4_E5B9)
    };
    (0..len).map(|k| (mix(k) >> 32) as u32 % limit).collect()
}

/// Small whole numbers, whose sums are exact in any order.
fn floats(len: usize) -> Vec<f32> {
    noise(len, 9).into_iter().map(|value| value as f32 - 4.0).collect()
}
