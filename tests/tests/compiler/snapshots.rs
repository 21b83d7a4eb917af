//! The code generated for `kernels/sample.rs`, which is also compiled and run here. `cargo insta review`
//! records changes.

#[path = "kernels/sample.rs"]
mod sample;

use hetdsl_tests::on_every_device;
use insta::assert_snapshot;
use kernels_gen::{Expansion, Hints, compile_file};

fn expansions() -> Vec<Expansion> {
    let source = include_str!("kernels/sample.rs");
    compile_file(source, &Hints::of_source(source), true).expect("the sample is valid Rust")
}

fn run_sample() -> (Vec<f32>, f32) {
    let (mut y, mut smooth) = (vec![1.0; 16], vec![0.0; 16]);
    sample::saxpy(2.0, &(0..16).map(|i| i as f32).collect::<Vec<_>>(), &mut y);
    let change = sample::smooth(&y, &mut smooth, 4, 3);
    (smooth, change)
}

#[test]
fn the_sample_runs() {
    on_every_device(|| {
        let (smooth, change) = run_sample();
        assert_eq!((&smooth[..4], change), (&[3.0, 3.0, 5.0, 5.0][..], 2.0));
    });
}

#[test]
fn decisions() {
    let decisions = expansions().into_iter().flat_map(|expansion| expansion.decisions);
    assert_snapshot!(decisions.map(|found| format!("{}: {}\n", found.line, found.text)).collect::<String>());
}

#[test]
fn expanded_opencl() {
    assert_snapshot!(
        expansions().into_iter().flat_map(|expansion| expansion.opencl).collect::<Vec<_>>().join("\n")
    );
}

#[test]
#[cfg_attr(not(debug_assertions), ignore = "recorded with overflow checks")]
fn linked_opencl() {
    let kernels = hetdsl::inspect(|| _ = run_sample());
    assert_snapshot!(kernels.into_iter().map(|kernel| kernel.opencl).collect::<Vec<_>>().join("\n"));
}
