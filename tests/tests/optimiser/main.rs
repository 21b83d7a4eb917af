//! The schedules of the OpenCL back end against plain Rust, and the text of a few of them.

mod faults;
mod gangs;
mod items;
mod ranges;
mod reductions;
mod text;
mod tiles;

use hetdsl::__private::with_variant;
use hetdsl::Device;
use std::fmt::Debug;

/// Checks that `run` gives what plain Rust gives under one schedule after another, until each of these words has
/// been in the description of one. Compiling is slow, so it goes on to the last only if `ALL_VARIANTS` is set.
#[track_caller]
fn agrees<R: PartialEq + Debug>(words: &[&str], run: impl Fn() -> R) {
    let Some(device) = hetdsl_tests::opencl() else { return };
    let expected = "seq".parse::<Device>().unwrap().run(&run);
    let all = std::env::var_os("ALL_VARIANTS").is_some();
    let mut missing = words.to_vec();
    for index in 0.. {
        let (found, Some(schedule)) = with_variant(index, || device.run(&run)) else { break };
        assert!(found == expected, "under {schedule}\n{found:?}\nis not\n{expected:?}");
        missing.retain(|word| !schedule.contains(word));
        if missing.is_empty() && !all {
            break;
        }
    }
    assert!(missing.is_empty(), "no schedule has {missing:?}");
}

/// Small whole numbers, whose float sums are exact in any order.
fn numbers<T: From<u8>>(len: usize, seed: u32) -> Vec<T> {
    (0..len as u32).map(|i| T::from(((i + seed).wrapping_mul(2_654_435_761) >> 20) as u8 % 7)).collect()
}

/// The OpenCL text of the first kernel that `run` launches.
fn text_of(run: impl FnOnce()) -> String {
    hetdsl::inspect(run).swap_remove(0).opencl
}
