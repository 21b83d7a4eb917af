//! The comparison. It fails if any two versions disagree, so these also test every twin and baseline.

use crate::support::{hetsolve, opencl};

const MICRO: &str = "triad dot gemv matmul transpose jacobi exp divergent launch transfer";

#[test]
fn on_the_cpu_there_is_no_twin() {
    let run = hetsolve("compare cavity triad --quick --size 13,16 --skip serial --json");
    let summary = run.json();
    let rows = summary["rows"].as_array().unwrap();
    assert_eq!((rows.len(), &rows[3]["name"], &rows[3]["size"]), (4, &"triad".into(), &16.into()));
    for seconds in rows.iter().map(|row| &row["seconds"]) {
        assert!(seconds["rayon"].is_f64() && seconds["single_source"].is_f64() && seconds["copy"].is_f64());
        assert!(seconds["serial"].is_null() && seconds["hand_written"].is_null());
    }
    assert!(run.bytes("compare.png").starts_with(b"\x89PNG"));
}

#[test]
fn all_versions_agree_at_a_prime_size() {
    let device = opencl().map_or("cpu".into(), |device| device.to_string());
    let run = hetsolve(&format!("compare cavity mandelbrot {MICRO} --quick --size 67 --device {device}"));
    for name in MICRO.split(' ') {
        assert!(run.stdout().contains(&format!("\n{name}, 67")), "{name}");
    }
    assert_eq!(run.stdout().contains("hand-written"), device != "cpu");
}

#[test]
fn the_twins_aligned_paths_agree() {
    let Some(device) = opencl() else { return };
    let run = hetsolve(&format!(
        "compare gemv matmul jacobi --quick --size 128 --skip serial,copy --device {device}"
    ));
    assert!(run.stdout().contains("hand-written"));
}

#[test]
fn an_unknown_name_lists_the_known() {
    hetsolve("compare triadd").assert_fails(2, "transpose");
}
