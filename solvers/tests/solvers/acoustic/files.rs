//! Case files with mistakes in them, results, and checkpoints.

use super::{Scene, tone};
use crate::checkpoints::{assert_same, signal_after_a_checkpoint};
use crate::support::{as_people_save, damaged, hetsolve_in, hetsolve_with};
use hetsolve::io::hdf5;

const CASE: &str = "[grid]
shape = [12, 10]
spacing = 1e-4
pml_size = 2
[time]
steps = 20
dt = 2e-8
[medium]
sound_speed = 1500
density = 1000
alpha_coeff = 0.75
alpha_power = 1.5
[source]
p_mask = 'pair.npy'
p = 'tone.npy'
[sensor]
mask = 'pair.npy'
record = ['p', 'p_max', 'p_rms', 'p_final']
";
const ARRAYS: [&str; 4] = ["p.npy", "p_max.npy", "p_rms.npy", "p_final.npy"];

fn scene(case: &str) -> Scene {
    let masks = Scene::new(case).marking("pair", &[12, 10], &[36, 54]).marking("edge", &[12, 10], &[15]);
    let signals = masks.with("tone", &[20], tone(1.0, 2e-8)).with("columns", &[20, 2], |_| 1.0);
    signals.marking("nothing", &[12, 10], &[]).with("broken", &[5], |step| 1.0 / (step as f64 - 3.0))
}

#[test]
fn mistakes_are_named() {
    let signal = "p_mask = 'pair.npy'\np = 'tone.npy'";
    for (from, to, cause) in [
        ("pml_size = 2", "", "2 × 20 cells do not fit the 12 of axis 0"),
        ("pml_size = 2", "pml_size = [2, 2, 2]", "a list of 2"),
        ("pml_size = 2", "pml_size = 1.5", "a whole number from 0 up"),
        ("spacing = 1e-4", "spacing = [1e-4, 2e-4]", "needs `p_normal`"),
        ("p = 'tone.npy'", "p = 'tone.npy'\np_normal = 2", "an axis from 0 to 1"),
        (
            "p_mask = 'pair.npy'",
            "p_mask = 'edge.npy'",
            "line 14: p_mask has the cell [1, 5] in the absorbing layer",
        ),
        ("p_mask = 'pair.npy'", "p_mask = 'nothing.npy'", "marks no cell"),
        ("p_mask = 'pair.npy'", "", "needs `p_mask`"),
        ("p_mask = 'pair.npy'", "p0 = 'pair.npy'", "cannot be given together with p"),
        (signal, "p0 = 'edge.npy'", "has its peak in the absorbing layer"),
        (signal, "", "needs `p0`"),
        (signal, "u_mask = 'pair.npy'", "needs `ux`"),
        (signal, "u_mask = 'pair.npy'\nuz = 'tone.npy'", "an axis that a grid of shape [12, 10] lacks"),
        ("'tone.npy'", "'columns.npy'", "2 points, and columns.npy has shape [20, 2]; transpose it"),
        ("'tone.npy'", "'broken.npy'", "inf at sample 3"),
        ("'tone.npy'", "1e6", "must be a signal"),
        ("[time]\nsteps = 20\ndt = 2e-8\n", "", "needs `time`"),
        ("power = 1.5", "power = 1", "and not 1"),
        ("power = 1.5", "power = 1.01", "shifts the speed of sound"),
        ("alpha_power = 1.5", "", "needs `alpha_power`"),
        ("density = 1000", "density = 0", "density must be positive"),
        ("density = 1000", "density = 1000\nbona = 6", "did you mean `BonA`?"),
        ("'p_rms'", "'p_min'", "must be a list of"),
        ("[sensor]", "[sensor]\nrecord_start_index = 21", "at most the number of steps, which is 20"),
        ("[sensor]", "[heating]\nfrequency = 1e6\n[sensor]", "which are 300 steps; the case has 20"),
        ("[sensor]", "[heating]\nfrequency = 1e9\n[sensor]", "four steps in a period"),
    ] {
        assert!(CASE.contains(from), "{from}");
        scene(&CASE.replace(from, to)).run("").assert_fails(2, cause);
    }
    scene(CASE).run("--steps 5").assert_fails(2, "for the built-in case");
    let warnings = scene(&CASE.replace("\nmask = 'pair.npy'", "\nmask = 'edge.npy'")).run("").warnings();
    assert!(warnings.contains("1 of the 1 sensors lie in the absorbing layer"));
}

#[test]
fn a_case_is_read_however_it_was_saved_and_damage_is_never_a_crash() {
    let scene = scene(CASE);
    let (clean, rewrite) =
        (scene.run("").bytes("p.npy"), |text| std::fs::write(scene.path("case.toml"), text).unwrap());
    for text in as_people_save(CASE) {
        rewrite(text);
        assert_eq!(scene.run("").bytes("p.npy"), clean);
    }
    for seed in 0..60 {
        rewrite(damaged(CASE, seed));
        assert!(matches!(scene.run("").output.status.code(), Some(0..=2)), "seed {seed}");
    }
}

#[test]
fn the_results_are_those_recorded_and_none_of_an_earlier_run() {
    let scene = scene(CASE);
    let (run, out) =
        (|scene: &Scene| hetsolve_in(scene.0.path(), "acoustic case.toml"), scene.path("out/acoustic"));
    assert!(run(&scene).status.success());
    let dataset = |name| hdf5::read(&out.join("result.h5"), name).unwrap();
    assert_eq!((dataset("/p").shape, dataset("/time").data[1]), (vec![2, 20], 2e-8));
    // x varies fastest, so the cell [5, 4] comes before [3, 6].
    assert!(super::error(&dataset("/sensor_positions").data, &[5e-4, 4e-4, 3e-4, 6e-4]) < 1e-15);

    std::fs::write(out.join("Q.npy"), "the user's own").unwrap();
    let scene = scene.stating(&CASE.replace("'p', 'p_max', 'p_rms', 'p_final'", "'p_max'"));
    assert!(run(&scene).status.success());
    let mut files: Vec<_> =
        std::fs::read_dir(&out).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    files.sort();
    assert_eq!(files, ["Q.npy", "acoustic.png", "acoustic.vtk", "p_max.npy", "result.h5", "summary.json"]);
}

#[test]
fn a_finished_run_can_be_taken_further_but_not_into_another_case() {
    let scene = scene(&CASE.replace("steps = 20", "steps = 9"));
    let [case, file] = ["case.toml", "state"].map(|name| scene.path(name));
    hetsolve_with("acoustic {} --checkpoint {}", &[&case, &file]).stdout();
    let resume = || hetsolve_with("acoustic {} --json --resume {}", &[&case, &file]);
    let scene = scene.stating(CASE);
    assert_same(&resume(), &scene.run(""), &ARRAYS, &["steps"]);
    let _scene = scene.stating(&CASE.replace("0.75", "0.7"));
    resume().assert_fails(2, "`alpha_coeff` is 0.75 in it and 0.7 here");
}

#[test]
fn a_run_that_is_stopped_while_its_heat_is_measured_goes_on_to_the_same_bits() {
    let scene =
        scene(&(CASE.replace("steps = 20", "steps = 1600") + "[heating]\nfrequency = 1e6\nperiods = 16"));
    let [case, file] = ["case.toml", "state"].map(|name| scene.path(name));
    signal_after_a_checkpoint("TERM", &["acoustic", "case.toml", "--device", "cpu"], &file);
    let resumed = hetsolve_with("acoustic {} --json --resume {}", &[&case, &file]);
    assert!(resumed.json()["resumed_at"].as_u64() > Some(0));
    assert_same(&resumed, &scene.run(""), &[&ARRAYS[..], &["Q.npy"]].concat(), &["unsteadiness"]);
}
