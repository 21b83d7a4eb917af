//! Every schedule of the OpenCL back end against plain Rust, and the text of a few of them.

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

/// Checks that `run` gives what plain Rust gives under every schedule, and that these words are among the
/// descriptions of the schedules.
#[track_caller]
fn agrees<R: PartialEq + Debug>(expected_schedules: &[&str], run: impl Fn() -> R) {
    let Some(device) = hetdsl_tests::opencl() else { return };
    let expected = "seq".parse::<Device>().unwrap().run(&run);
    assert_eq!(device.run(&run), expected, "under the device's own schedule");
    let mut tried = String::new();
    for index in 0.. {
        let (found, Some(schedule)) = with_variant(index, || device.run(&run)) else { break };
        assert!(found == expected, "under {schedule}\n{found:?}\nis not\n{expected:?}");
        tried += &format!("{schedule}\n");
    }
    for word in expected_schedules {
        assert!(tried.contains(word), "no `{word}` among\n{tried}");
    }
}

/// Small whole numbers, whose float sums are exact in any order.
fn numbers<T: From<u8>>(len: usize, seed: u32) -> Vec<T> {
    (0..len as u32).map(|i| T::from(((i + seed).wrapping_mul(2_654_435_761) >> 20) as u8 % 7)).collect()
}

/// The OpenCL text of the first kernel that `run` launches.
fn text_of(run: impl FnOnce()) -> String {
    hetdsl::inspect(run).swap_remove(0).opencl
}
