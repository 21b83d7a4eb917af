//! Against k-Wave 1.4.1's kspaceFirstOrder.

use super::{Scene, error, versions};
use crate::support::{hetsolve_with, published};
use hetsolve::io::npy;
use std::f64::consts::TAU;

const SENSOR: &str = "mask = 'mask.npy', record = ['p_max', 'p_rms']";

/// As a share of the file's largest magnitude. The final pressure may be a faint remainder.
fn tolerance(precision: &str, file: &str) -> f64 {
    match (precision, file) {
        ("f64", _) => 1e-11,
        (_, "p_final.npy") => 3e-4,
        _ => 3e-5,
    }
}

/// With k-Wave's figures for each sensor.
#[track_caller]
fn check(scene: &Scene, p_max: &[f64], p_rms: &[f64]) {
    for precision in ["f64", "f32"] {
        let run = scene.run(&format!("--precision {precision}"));
        for (file, expected) in [("p_max.npy", p_max), ("p_rms.npy", p_rms)] {
            let error = error(&run.array(file).data, expected);
            assert!(error < tolerance(precision, file), "{file} is off by {error:e} in {precision}");
        }
    }
}

#[test]
fn a_loud_tone_through_a_denser_layer_is_k_waves() {
    let scene = Scene::new(&format!(
        "grid = {{ shape = [128], spacing = 1e-4 }}\ntime = {{ steps = 400, dt = 2e-8 }}
         medium = {{ sound_speed = 1500, density = 'rho.npy', alpha_coeff = 0.5, alpha_power = 2, BonA = 6 }}
         source = {{ p_mask = 'from.npy', p = 'p.npy' }}\nsensor = {{ {SENSOR}, record_start_index = 301 }}"
    ))
    .with("rho", &[128], |x| if x < 76 { 1000.0 } else { 1200.0 })
    .with("p", &[400], |step| 1e7 * (step as f64 / 50.0).min(1.0) * (TAU * step as f64 / 50.0).sin())
    .marking("from", &[128], &[24])
    .marking("mask", &[128], &[30, 60, 90, 105]);
    check(
        &scene,
        &[1.076049536427e7, 1.057951086289e7, 1.047150413590e7, 1.039621344656e7],
        &[7.318625282735e6, 7.477946309857e6, 7.409572627738e6, 6.931766418906e6],
    );
}

#[test]
fn a_pulse_in_absorbing_layers_is_k_waves() {
    let scene = Scene::new(&format!(
        "grid = {{ shape = [128], spacing = 1e-4, pml_size = 12, pml_alpha = 1.5 }}\ntime = {{ steps = 300, dt = 1.5e-8 }}
         medium = {{ sound_speed = 'c.npy', density = 'rho.npy', alpha_coeff = 0.75, alpha_power = 1.5 }}
         source = {{ p0 = 'p0.npy', smooth_p0 = false }}\nsensor = {{ {SENSOR} }}"
    ))
    .with("c", &[128], |x| 0.3 * x as f64 + if x < 45 { 2000.0 } else { 1500.0 })
    .with("rho", &[128], |x| x as f64 + if x < 85 { 1000.0 } else { 1500.0 })
    .with("p0", &[128], |x| if (62..=66).contains(&x) { 1e5 } else { 0.0 })
    .marking("mask", &[128], &[5, 30, 64, 95, 127]);
    check(
        &scene,
        &[4.400133460636e4, 5.871313692948e4, 1.099744855450e5, 6.696296531219e4, 6.202967197654e2],
        &[1.093218046224e4, 1.447540704616e4, 1.993716795643e4, 1.573720669292e4, 1.514467732233e2],
    );
}

#[test]
fn a_disc_with_every_default_is_k_waves() {
    let disc = |cell: usize| match (cell / 48, cell % 48) {
        (30, 22) => 5e4,
        (x, y) if x.abs_diff(25).pow(2) + y.abs_diff(24).pow(2) <= 5 => 1e5,
        _ => 0.0,
    };
    let sensors = [[6, 23], [21, 26], [25, 24], [27, 41], [31, 27], [32, 21]].map(|[x, y]| 48 * x + y);
    let scene = Scene::new(&format!(
        "grid = {{ shape = [54, 48], spacing = 1e-4 }}\nmedium = {{ sound_speed = 1500, density = 1000 }}
         source = {{ p0 = 'p0.npy' }}\nsensor = {{ {SENSOR} }}"
    ));
    check(
        &scene.with("p0", &[54, 48], disc).marking("mask", &[54, 48], &sensors),
        &[1.981494017765e4, 3.196096250219e3, 1e5, 2.585756074282e4, 2.206374935641e4, 3.352357045195e3],
        &[
            4.274169038505e3,
            7.007283877825e2,
            1.610723199660e4,
            5.563340304472e3,
            4.697701976532e3,
            7.536294794549e2,
        ],
    );
}

/// A debug build keeps to the CPU and to `f64`.
#[test]
fn the_published_cases_are_k_waves_in_every_value() {
    let Some(cases) = published("acoustic") else { return };
    let all = versions()
        .into_iter()
        .flat_map(|version| ["f64", "f32"].map(|precision| (version.clone(), precision)));
    for (version, precision) in all.take(if cfg!(debug_assertions) { 1 } else { usize::MAX }) {
        for folder in std::fs::read_dir(&cases).unwrap().map(|entry| entry.unwrap().path()) {
            let words = format!("acoustic {{}} --json {version} --precision {precision}");
            let run = hetsolve_with(&words, &[&folder.join("case.toml")]);
            assert_eq!(run.json()["bus_bytes"], 0, "{} with {words}", folder.display());
            for file in std::fs::read_dir(folder.join("expected")).unwrap().map(|entry| entry.unwrap()) {
                let name = file.file_name().into_string().unwrap();
                let (found, expected) = (run.array(&name), npy::read(&file.path()).unwrap());
                assert_eq!(found.shape, expected.shape);
                let error = error(&found.data, &expected.data);
                assert!(
                    error < tolerance(precision, &name),
                    "{} is off by {error:e} with {words}",
                    file.path().display()
                );
            }
        }
    }
}
