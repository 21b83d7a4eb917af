//! The schedules of the OpenCL back end against plain Rust, and the text of a few of them.

mod contractions;
mod faults;
mod gangs;
mod items;
mod limits;
mod ranges;
mod reductions;
mod rows;
mod text;
mod tiles;
mod wide;

use hetdsl::__private::with_variant;
use hetdsl::Device;
use std::fmt::Debug;

/// Checks that `run` gives what plain Rust gives under the likeliest plan that has each of these words in its
/// description. Compiling is slow, so it tries all plans only if `ALL_VARIANTS` is set.
#[track_caller]
fn agrees<R: PartialEq + Debug>(words: &[&'static str], run: impl Fn() -> R) {
    let Some(device) = hetdsl_tests::opencl() else { return };
    let expected = "seq".parse::<Device>().unwrap().run(&run);
    let check = |word, index| {
        let (found, plan) = with_variant((word, index), || device.run(&run));
        plan.inspect(|plan| assert!(found == expected, "under {plan}\n{found:?}\nis not\n{expected:?}"))
            .is_some()
    };
    for word in words {
        assert!(check(word, 0), "no plan has `{word}`");
    }
    if std::env::var_os("ALL_VARIANTS").is_some() {
        (0..).take_while(|&index| check("", index)).for_each(drop);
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
