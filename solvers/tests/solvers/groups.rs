//! The solvers on a group of devices.

use crate::support::{assert_fails, hetsolve, opencl};
use std::path::Path;
use std::process::{Command, Output};

#[test]
fn every_schedule_gives_one_devices_files() {
    let Some(device) = opencl() else { return };
    let cases = [
        ("cavity --nx 32 --ny 48 --re 50 --steps 30", "ux.npy"),
        ("mandelbrot --width 60", "iterations.npy"),
    ];
    for (case, file) in cases {
        let alone = hetsolve(&format!("{case} --device cpu")).bytes(file);
        for schedule in ["even", "weighted:1,3", "probe", "blocks:5", "dynamic"] {
            let shared = hetsolve(&format!("{case} --device cpu,{device} --schedule {schedule}"));
            assert!(shared.bytes(file) == alone, "{case}, {schedule}");
        }
    }
}

#[test]
fn the_other_solvers_take_a_group_too() {
    let Some(device) = opencl() else { return };
    let cases = [
        ("potential --elements 60", "flux"),
        ("water --atoms 900", "coulomb_energy"),
        ("bioheat --shape 16,16 --steps 3", "ms_per_step"),
        ("acoustic --shape 16 --steps 3", "ms_per_step"),
    ];
    for (case, key) in cases {
        let [alone, shared] = ["cpu".into(), format!("cpu,{device} --schedule even")]
            .map(|devices| hetsolve(&format!("{case} --json --device {devices}")).json());
        let gap = alone[key].as_f64().unwrap() / shared[key].as_f64().unwrap() - 1.0;
        assert!(gap.abs() < 1e-4 || shared["device_spec"] == "cpu", "{case}: {gap}");
    }
}

#[test]
fn a_schedule_that_does_not_suit_is_refused() {
    hetsolve("mandelbrot --schedule fastest").assert_fails(2, "--schedule: `fastest` is not a schedule");
    hetsolve("compare schedules --device cpu").assert_fails(2, "needs a group");
    let Some(device) = opencl() else { return };
    hetsolve(&format!("mandelbrot --device cpu,{device} --schedule weighted:1,2,3"))
        .assert_fails(2, "3 weights");
    hetsolve(&format!("cavity --device cpu,{device} --kernels hand-written")).assert_fails(2, "one device");
}

#[test]
fn the_comparison_gives_each_schedules_efficiency_on_both_loads() {
    let Some(device) = opencl() else { return };
    let summary =
        hetsolve(&format!("compare schedules --quick --size 16 --json --device cpu,{device}")).json();
    let records = summary["schedules"].as_array().unwrap();
    assert_eq!(
        (records.len(), &records[9]["load"], &records[9]["schedule"]),
        (10, &"uniform".into(), &"dynamic".into())
    );
    assert!(records.iter().all(|record| record["efficiency"].as_f64().unwrap() > 0.0));
}

/// Runs the command on the first `count` of PoCL's devices, unless the machine's OpenCL is another.
fn on_pocl(count: usize, words: &str, folder: &Path, variables: &[(&str, &str)]) -> Option<Output> {
    opencl().filter(|device| ["pthread", "cpu-"].iter().any(|kind| device.name().starts_with(kind)))?;
    let devices: Vec<_> = (0..count).map(|index| format!("opencl:{index}")).collect();
    let mut command = Command::new(env!("CARGO_BIN_EXE_hetsolve"));
    command.args(words.split(' ')).args(["--device", &devices.join(","), "--out", "."]).current_dir(folder);
    Some(
        command
            .env("POCL_DEVICES", vec!["pthread"; count].join(" "))
            .envs(variables.iter().copied())
            .output()
            .unwrap(),
    )
}

#[test]
#[cfg(target_os = "linux")]
fn every_way_to_stream_runs_a_cavity_that_fits_on_no_one_device() {
    let (case, folder) = ("cavity --nx 95 --ny 300 --re 50 --steps 5", tempfile::tempdir().unwrap());
    let (alone, flawed) =
        (hetsolve(&format!("{case} --device seq")).bytes("ux.npy"), folder.path().join("flawed.so"));
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/tests/runtime/flawed.c");
    let flags = ["-shared", "-fPIC", source, "-Wl,--no-as-needed", "-l:libOpenCL.so.1", "-o"];
    assert!(opencl().is_none() || Command::new("cc").args(flags).arg(&flawed).status().unwrap().success());
    for (streaming, bytes_a_cell, count) in
        [("two-arrays", 80, 2), ("in-place", 44, 3), ("local-rows", 80, 3), ("local-tiles", 80, 4)]
    {
        let memory = (96 * 300 * bytes_a_cell * 3 / 2 / count).to_string();
        let capped =
            [("LD_PRELOAD", flawed.to_str().unwrap()), ("FLAW_MEMORY", &memory), ("HETDSL_PROFILE", "1")];
        let run = |count| on_pocl(count, &format!("{case} --streaming {streaming}"), folder.path(), &capped);
        let (Some(one), Some(all)) = (run(1), run(count)) else { return };
        assert_fails(&one, 2, "not enough memory");
        let printed = String::from_utf8_lossy(&all.stderr);
        assert!(
            all.status.success() && !printed.contains("not split") && !printed.contains("warning"),
            "{printed}"
        );
        assert!(std::fs::read(folder.path().join("ux.npy")).unwrap() == alone, "{streaming}");
    }
}

/// The comparison fails if any two versions disagree.
#[test]
fn two_opencl_devices_are_compared_with_every_partition_of_the_twin() {
    let folder = tempfile::tempdir().unwrap();
    let Some(output) = on_pocl(2, "compare cavity --quick --size 21 --skip rayon", folder.path(), &[]) else {
        return;
    };
    let table = String::from_utf8_lossy(&output.stdout);
    for twin in ["sub-buffers", "copies", "offsets"]
        .map(|name| [format!("{name}, 1 context"), format!("{name}, 2 contexts")])
        .concat()
    {
        assert!(table.contains(&twin), "no {twin} in {table}{}", String::from_utf8_lossy(&output.stderr));
    }
}
