//! From a transducer's pressure to heat, and on to a lesion.

use super::{Scene, error, tone};
use crate::support::hetsolve_in;
use hetsolve::io::{hdf5, npy};
use std::path::Path;
use std::process::Command;

/// A plane wave of 1 MPa from cell 30. A period is not a whole number of steps.
fn beam(samples: usize) -> Scene {
    let scene = Scene::new(
        "grid = { shape = [128], spacing = 1e-4 }\ntime = { steps = 900, dt = 1.9e-8 }\nheating = { frequency = 1e6 }
         medium = { sound_speed = 1500, density = 1000, alpha_coeff = 0.8, alpha_power = 2 }
         source = { p_mask = 'from.npy', p = 'p.npy' }",
    );
    scene.marking("from", &[128], &[30]).with("p", &[samples], tone(1e6, 1.9e-8))
}

#[test]
fn the_heat_is_what_the_beam_loses_and_bioheat_takes_it() {
    let scene = beam(900);
    let run = scene.run("");
    assert_eq!(run.warnings(), "");
    let (nepers, heat) = (0.8 * 100.0 / 8.686, run.array("Q.npy"));
    let lost =
        |x: usize| 2.0 * nepers * 1e12 / (2.0 * 1.5e6) * (-2.0 * nepers * 1e-4 * (x - 30) as f64).exp();
    assert!(error(&heat.data[45..100], &(45..100).map(lost).collect::<Vec<_>>()) < 0.01);
    assert_eq!(hdf5::read(&run.path("result.h5"), "/Q").unwrap(), heat);

    std::fs::copy(run.path("Q.npy"), scene.path("Q.npy")).unwrap();
    let scene = scene.stating(
        "grid = { shape = [128], spacing = 1e-4, boundary = 'insulating' }\nphase = { steps = 5, dt = 0.1 }
         medium = { density = 1000, specific_heat = 4000, thermal_conductivity = 0.5 }\nsource = { T0 = 37, Q = 'Q.npy' }",
    );
    assert!(hetsolve_in(scene.0.path(), "bioheat case.toml").status.success());
    let rise = npy::read(&scene.path("out/bioheat/T.npy")).unwrap().data[70] - 37.0;
    assert!((rise / (0.5 * lost(70) / 4e6) - 1.0).abs() < 0.01, "{rise} K");
}

#[test]
fn a_wave_that_is_not_steady_is_warned_of() {
    assert!(beam(600).run("").warnings().contains("not steady"));
}

/// A debug build only begins each run.
#[test]
fn the_worked_example_runs() {
    let (folder, example) =
        (tempfile::tempdir().unwrap(), Path::new(env!("CARGO_MANIFEST_DIR")).join("problems/lesion"));
    let cuts = [
        ("steps = 1500", "steps = 8"),
        ("frequency = 1e6", "frequency = 6.25e6\nperiods = 1"),
        ("00\ndt = 0.1", "\ndt = 1e-3"),
    ];
    for name in ["arrays.py", "acoustic.toml", "bioheat.toml"] {
        let text = std::fs::read_to_string(example.join(name)).unwrap();
        let cuts = cuts.iter().filter(|_| cfg!(debug_assertions));
        std::fs::write(folder.path().join(name), cuts.fold(text, |text, (from, to)| text.replace(from, to)))
            .unwrap();
    }
    if !Command::new("python3")
        .args(["-c", "import numpy"])
        .output()
        .is_ok_and(|python| python.status.success())
    {
        assert!(std::env::var_os("CI").is_none(), "CI needs NumPy");
        return eprintln!("skipped: there is no NumPy");
    }
    assert!(Command::new("python3").arg(folder.path().join("arrays.py")).status().unwrap().success());
    for words in ["acoustic acoustic.toml", "bioheat bioheat.toml"] {
        let output = hetsolve_in(folder.path(), words);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
    let dose = npy::read(&folder.path().join("out/bioheat/cem43.npy")).unwrap().data;
    assert_eq!(
        (dose[150 * 192 + 96] >= 240.0, dose[100 * 192 + 96] >= 240.0),
        (!cfg!(debug_assertions), false)
    );
}
