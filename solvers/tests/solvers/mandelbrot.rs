//! Mandelbrot counts against complex arithmetic, against themselves on every device, and as a command.

use crate::support::{device, hetsolve, parallel_versions};
use hetdsl::Complex;
use hetsolve::mandelbrot::{Params, count};
use hetsolve::{Float, Kernels};

fn serial<T: Float>(params: &Params) -> Vec<u32> {
    device("seq").run(|| count::<T>(params, Kernels::SingleSource)).unwrap().totals.to_vec()
}

fn small() -> Params {
    Params {
        width: 37,
        height: Some(19),
        iterations: 150,
        center: (-0.5, 0.1),
        zoom: 1.25,
        ..Params::default()
    }
}

#[test]
fn counts_follow_the_definition() {
    let expected = (0..19 * 37).map(|k| {
        let across = |index: usize, count: f64| 3.2 * ((index as f64 + 0.5) / count - 0.5);
        let c = Complex::new(-0.5 + across(k % 37, 37.0), 0.1 + across(k / 37, 19.0));
        let orbit = std::iter::successors(Some(Complex::new(0.0, 0.0)), |z| Some(z * z + c));
        orbit.take(150).take_while(|z| z.norm() <= 2.0).count() as u32
    });
    assert_eq!(serial::<f64>(&small()), expected.collect::<Vec<_>>());
}

#[test]
fn samples_are_the_pixels_of_a_finer_picture() {
    let fine = serial::<f32>(&Params { width: 74, height: Some(38), ..small() });
    let blocks = (0..19 * 37)
        .map(|k| [0, 1, 74, 75].iter().map(|offset| fine[k / 37 * 148 + k % 37 * 2 + offset]).sum());
    assert_eq!(serial::<f32>(&Params { samples: 2, ..small() }), blocks.collect::<Vec<u32>>());
}

fn agrees_everywhere<T: Float>(samples: usize) {
    let expected = serial::<T>(&Params { samples, ..small() });
    for (device, kernels) in parallel_versions() {
        for uniform in [false, true] {
            let found = device.run(|| count::<T>(&Params { samples, uniform, ..small() }, kernels)).unwrap();
            assert!(found.totals[..] == expected[..], "{device}, {kernels:?}, uniform: {uniform}");
        }
    }
}

#[test]
fn every_version_and_mode_gives_the_same_counts() {
    agrees_everywhere::<f32>(2);
    agrees_everywhere::<f64>(1);
}

#[test]
fn the_command_writes_mean_counts() {
    let run =
        hetsolve("mandelbrot --width 5 --height 3 --iterations 40 --center -1,0 --samples 2 --zoom 2 --json");
    let (summary, means) = (run.json(), run.array("iterations.npy"));
    assert_eq!((&means.shape[..], means.data[7]), (&[3, 5][..], 40.0));
    assert_eq!(summary["total_iterations"].as_f64(), Some(4.0 * means.data.iter().sum::<f64>()));
    assert!(run.bytes("mandelbrot.png").starts_with(b"\x89PNG"));
}

#[test]
fn bad_flags_are_named() {
    for flags in [
        "--width 0",
        "--samples 0",
        "--samples 9000",
        "--iterations 0",
        "--zoom -1",
        "--center 1",
        "--center nan,0",
    ] {
        hetsolve(&format!("mandelbrot {flags}")).assert_fails(2, flags.split(' ').next().unwrap());
    }
    hetsolve("mandelbrot --center -0.75,0.1 --zoom 1e9").assert_fails(2, "--precision f64");
}
