//! The cavity against published flows, against itself on every device, and as a command.

use crate::support::{device, hetsolve, parallel_versions};
use hetsolve::cavity::{Flow, Params};
use hetsolve::{Float, Kernels};

fn velocity<T: Float>(params: &Params, kernels: Kernels, steps: u64) -> Vec<T> {
    let mut flow = Flow::<T>::new(params, kernels).unwrap();
    flow.advance(steps).unwrap();
    flow.measure().unwrap();
    [flow.velocity().ux, flow.velocity().uy].concat()
}

fn agrees_everywhere<T: Float>() {
    let params = Params { nx: 37, ny: Some(11), re: 50.0, density: 2.7, ..Params::default() };
    let serial = device("seq").run(|| velocity::<T>(&params, Kernels::SingleSource, 41));
    assert!(serial.iter().all(|u| !u.is_zero()), "the lid is felt everywhere");
    for (device, kernels) in parallel_versions() {
        assert!(device.run(|| velocity::<T>(&params, kernels, 41)) == serial, "{device}, {kernels:?}");
    }
}

#[test]
fn every_version_gives_the_same_bits() {
    agrees_everywhere::<f32>();
    agrees_everywhere::<f64>();
}

#[test]
fn the_velocity_does_not_depend_on_the_density() {
    let at = |density| {
        let params = Params { nx: 9, re: 10.0, density, ..Params::default() };
        device("seq").run(|| velocity::<f64>(&params, Kernels::SingleSource, 50))
    };
    assert!(at(1.0).iter().zip(at(1000.0)).all(|(a, b)| (a - b).abs() < 1e-13));
}

fn distance(flags: &str) -> f64 {
    hetsolve(&format!("cavity --json {flags}")).json()["reference_distance"].as_f64().unwrap()
}

#[test]
fn a_coarse_grid_is_near_ghia() {
    assert!(distance("--nx 24 --re 100 --tolerance 2e-3 --device seq") < 0.02);
}

#[test]
#[ignore = "takes a minute, and needs --release"]
fn fine_grids_match_the_published_flows() {
    assert!(distance("--nx 128 --re 100") < 0.012);
    assert!(distance("--nx 128 --re 400") < 0.012);
    assert!(distance("--nx 256 --re 1000") < 0.005);
}

#[test]
fn the_command_writes_its_files() {
    let run = hetsolve("cavity --nx 7 --ny 12 --re 10 --steps 75 --precision f64 --json");
    let summary = run.json();
    assert_eq!(run.bytes("summary.json"), run.stdout().as_bytes());
    assert_eq!((&summary["steps"], &summary["device"]), (&75.into(), &"cpu".into()));
    assert!(summary["mlups"].as_f64().unwrap() > 0.0 && summary["seconds"].is_f64());

    let ux = run.array("ux.npy");
    assert_eq!((&ux.shape[..], &run.array("uy.npy").shape[..]), (&[12, 7][..], &[12, 7][..]));
    let line = String::from_utf8(run.bytes("u_centerline.csv")).unwrap();
    let rows: Vec<_> = line.lines().collect();
    assert_eq!((rows.len(), rows[0], rows[1], rows[14]), (15, "y,u", "0,0", "1,1"));
    let top: f64 = rows[13].split_once(',').unwrap().1.parse().unwrap();
    assert!(top > 0.5 && (top - ux.data[11 * 7 + 3]).abs() < 1e-12);
    assert!(run.bytes("v_centerline.csv").starts_with(b"x,v\n0,0\n"));
    assert!(run.bytes("cavity.vtk").starts_with(b"# vtk"));
    assert!(run.bytes("cavity.png").starts_with(b"\x89PNG"));
}

#[test]
fn a_run_that_goes_wrong_says_what_to_change() {
    hetsolve("cavity --nx 12 --re 1e6 --lid 0.3").assert_fails(1, "lower --re");
    hetsolve("cavity --nx 2 --re 1e-4 --tolerance 1e-12 --precision f64 --device seq")
        .assert_fails(1, "raise --tolerance");
}

#[test]
fn bad_flags_are_named() {
    for flags in ["--nx 1", "--re -5", "--re nan", "--lid 0.9", "--density 0", "--steps 0", "--tolerance 0"] {
        hetsolve(&format!("cavity {flags}")).assert_fails(2, flags.split(' ').next().unwrap());
    }
    hetsolve("cavity --steps 5 --tolerance 1e-3").assert_fails(2, "not both");
}
