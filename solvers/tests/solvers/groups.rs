//! The solvers on a group of devices.

use crate::support::{hetsolve, opencl};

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
