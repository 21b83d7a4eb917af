//! Waves whose behaviour is known, and time steps that are not stable.

use super::{Scene, error, peak, tone};
use crate::support::hetsolve;
use hetdsl::Complex;
use std::f64::consts::TAU;

const WATER: &str = "sound_speed = 1500, density = 1000";

fn pulse(cells: f64) -> f64 {
    (-(cells / 4.0).powi(2)).exp()
}

#[test]
fn a_pulse_splits_in_two_and_leaves_through_the_layer() {
    let scene = Scene::new(&format!(
        "grid = {{ shape = [128], spacing = 1e-4 }}\nmedium = {{ {WATER} }}
         source = {{ p0 = 'p0.npy', smooth_p0 = false }}\nsensor = {{ mask = 'mask.npy', record = ['p', 'p_final'] }}"
    ));
    let run = scene
        .with("p0", &[128], |x| pulse(x as f64 - 64.0))
        .marking("mask", &[128], &[94])
        .run("--precision f64");
    // By default sound moves 0.3 cells in a step, and crosses the grid once.
    assert_eq!((run.json()["steps"].as_u64(), run.warnings()), (Some(427), String::new()));
    let expected: Vec<_> = (0..427).map(|step| 0.5 * pulse(0.3 * step as f64 - 30.0)).collect();
    assert!(error(&run.array("p.npy").data, &expected) < 1e-5);
    assert!(peak(run.array("p_final.npy").data) < 1e-5);
}

#[test]
fn smoothing_keeps_the_peak_and_drops_the_shortest_wave() {
    let scene = Scene::new(&format!(
        "grid = {{ shape = [8], spacing = 1e-4, pml_size = 0 }}\ntime = {{ steps = 1, dt = 1e-8 }}
         medium = {{ {WATER} }}\nsource = {{ p0 = 'p0.npy' }}"
    ));
    // Blackman's window at whole radii is three cosines, so a point becomes their coefficients.
    let smooth = scene
        .with("p0", &[8], |x| if x == 3 { -0.42 } else { 0.0 })
        .run("--precision f64")
        .array("p_final.npy");
    assert!(error(&smooth.data, &[0.0, -0.04, -0.25, -0.42, -0.25, -0.04, 0.0, 0.0]) < 1e-14);
}

/// The amplitudes of the first two harmonics of a tone, 30 cells from its source and 130.
fn harmonics(medium: &str, amplitude: f64) -> [[f64; 2]; 2] {
    let scene = Scene::new(&format!(
        "grid = {{ shape = [200], spacing = 1e-4 }}\ntime = {{ steps = 900, dt = 2e-8 }}\nmedium = {{ {WATER}, {medium} }}
         source = {{ p_mask = 'from.npy', p = 'p.npy' }}\nsensor = {{ mask = 'to.npy', record_start_index = 801 }}"
    ));
    let scene = scene.marking("from", &[200], &[30]).marking("to", &[200], &[60, 160]);
    let p = scene.with("p", &[900], tone(amplitude, 2e-8)).run("--precision f64").array("p.npy").data;
    let wave = |row: &[f64], n: f64| -> Complex<f64> {
        row.iter()
            .enumerate()
            .map(|(step, p)| Complex::from_polar(p / 50.0, TAU * n * step as f64 / 50.0))
            .sum()
    };
    [&p[..100], &p[100..]].map(|row| [1.0, 2.0].map(|n| wave(row, n).norm()))
}

#[test]
fn a_tone_is_absorbed_by_its_power_law() {
    for power in [1.5, 2.0] {
        let [[near, _], [far, _]] = harmonics(&format!("alpha_coeff = 0.8, alpha_power = {power}"), 1.0);
        let decibels = 20.0 * (near / far).log10();
        assert!((decibels / 0.8 - 1.0).abs() < 0.02, "{decibels} dB in a centimetre at the power {power}");
    }
}

#[test]
fn a_loud_tone_grows_fubinis_second_harmonic() {
    let [[first, _], [_, second]] = harmonics("BonA = 6", 1e6);
    assert!((first / 1e6 - 1.0).abs() < 0.01, "the source gives {first} Pa");
    // The distance over that at which a shock forms.
    let sigma = 0.013 * (1.0 + 6.0 / 2.0) * TAU * 1e6 * 1e6 / (1000.0 * 1500f64.powi(3));
    assert!((second / (1e6 * sigma / 2.0) - 1.0).abs() < 0.05, "{second} Pa");
}

fn air_over_water(time: &str) -> Scene {
    let either = |water: f64, air: f64| move |x: usize| if x < 40 { water } else { air };
    let scene = Scene::new(&format!(
        "{time}\ngrid = {{ shape = [64], spacing = 1e-4, pml_size = 10 }}
         medium = {{ sound_speed = 'c.npy', density = 'rho.npy' }}\nsource = {{ p0 = 'p0.npy' }}
         sensor = {{ mask = 'mask.npy' }}"
    ));
    let scene = scene.with("c", &[64], either(1500.0, 343.0)).with("rho", &[64], either(1000.0, 1.2));
    scene.with("p0", &[64], |x| pulse(x as f64 - 24.0)).marking("mask", &[64], &[24])
}

#[test]
fn the_default_step_is_shortened_between_water_and_air() {
    let run = air_over_water("").run("");
    assert!(run.warnings().contains("unstable in this medium") && run.json()["dt"].as_f64() < Some(2e-8));
    // Half of the pulse comes back, upside down.
    let p = run.array("p.npy").data;
    assert!(peak(p.iter().copied()) < 1.001 && (p.iter().copied().fold(0.0, f64::min) + 0.5).abs() < 0.05);
}

#[test]
fn a_given_step_that_is_unstable_is_refused_with_one_that_is_not() {
    let run = air_over_water("time = { steps = 3, dt = 2e-8 }").run("");
    run.assert_fails(1, "diverges in this medium at dt = 2e-8 s; a step of ");
    let message = String::from_utf8_lossy(&run.output.stderr);
    let stable = message.split_once("a step of ").unwrap().1.split_once(' ').unwrap().0;
    let run = air_over_water(&format!("time = {{ steps = 1000, dt = {stable} }}")).run("");
    assert!(run.json()["max_pressure"].as_f64() < Some(1.0));
}

#[test]
fn a_shock_that_the_grid_cannot_hold_ends_the_run() {
    let scene = Scene::new(&format!(
        "grid = {{ shape = [64], spacing = 1e-4 }}\nmedium = {{ {WATER}, BonA = 6 }}\nsource = {{ p0 = 'p0.npy' }}"
    ));
    scene.with("p0", &[64], |x| 1e11 * pulse(x as f64 - 32.0)).run("").assert_fails(1, "diverged within");
}

#[test]
fn the_built_in_case_runs_on_any_grid() {
    for shape in ["1", "2,1", "7", "19,17", "1,1,1", "5,3,4"] {
        let run = hetsolve(&format!("acoustic --shape {shape} --steps 30 --json"));
        assert!(run.json()["max_pressure"].as_f64() > Some(0.0), "{shape}");
        assert_eq!(run.array("p.npy").shape, [1, 30]);
    }
}

/// The comparison fails if its versions differ.
#[test]
fn the_versions_of_the_comparison_agree() {
    let run = hetsolve("compare acoustic acoustic-cube --quick --size 17");
    assert!(run.stdout().contains("acoustic-cube, 17³"));
}

/// The reference has neither a line long enough for three stages, nor a large prime.
#[test]
fn the_twin_agrees_on_long_lines_and_primes() {
    let Some(device) = crate::support::opencl() else { return };
    let [expected, found] =
        [String::new(), format!("--device {device} --kernels hand-written")].map(|flags| {
            hetsolve(&format!("acoustic --shape 17,288 --steps 8 {flags}")).array("p_final.npy").data
        });
    assert!(error(&found, &expected) < 1e-5);
}
