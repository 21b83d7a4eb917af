//! The cavity against published flows, against itself on every device, and as a command.

mod obstacles;
mod reference;

use crate::support::{device, hetsolve, parallel_versions};
use hetsolve::cavity::{Collision, Flow, Params, Streaming};
use hetsolve::{Float, Kernels};

/// Both components after `steps`, which are taken in an odd and an even stretch.
fn velocity<T: Float>(params: &Params, kernels: Kernels, steps: u64) -> Vec<T> {
    let mut flow = Flow::<T>::new(params, kernels).unwrap();
    flow.advance(3).unwrap();
    flow.advance(steps - 3).unwrap();
    flow.measure().unwrap();
    [flow.velocity().ux, flow.velocity().uy].concat()
}

/// Checks every way to stream, on every device, against plain Rust with two arrays, and returns that.
fn agreed<T: Float>(params: &Params, steps: u64) -> Vec<T> {
    use Streaming::{InPlace, LocalRows, LocalTiles, TwoArrays};
    let serial = device("seq").run(|| velocity::<T>(params, Kernels::SingleSource, steps));
    for (device, kernels) in parallel_versions() {
        for streaming in [TwoArrays, InPlace, LocalRows, LocalTiles] {
            let params = Params { streaming, ..params.clone() };
            let found = device.run(|| velocity::<T>(&params, kernels, steps));
            assert!(found == serial, "{device}, {kernels:?}, {streaming:?}");
        }
    }
    serial
}

#[test]
fn every_version_gives_the_same_bits() {
    // Wider than any twin's work-group, and no multiple of a vector or a tile.
    let params = Params { nx: Some(517), ny: Some(6), re: 700.0, density: 2.7, ..Params::default() };
    assert!(agreed::<f32>(&params, 9)[..517 * 6].iter().all(|&u| u != 0.0), "the lid is felt everywhere");
}

/// In a few steps nothing reaches the lid's right-hand corner from far away, so it is that of a small cavity.
#[test]
#[ignore = "fills the best OpenCL device"]
fn a_cavity_may_fill_four_fifths_of_a_device() {
    use hetdsl::interop::{self, ocl::enums};
    // SAFETY: no buffer is touched and nothing is enqueued.
    let ask =
        || unsafe { interop::with(|cl| Ok(cl.queue().device().info(enums::DeviceInfo::GlobalMemSize)?)) };
    let Ok(enums::DeviceInfoResult::GlobalMemSize(memory)) = device("opencl").run(ask) else {
        panic!("no size")
    };
    for (streaming, bytes_a_cell) in [(Streaming::TwoArrays, 80), (Streaming::InPlace, 44)] {
        let corner = |side: usize| {
            let params =
                Params { nx: Some(side), re: side as f64, lid: 0.0625, streaming, ..Params::default() };
            let mut flow = Flow::<f32>::new(&params, Kernels::SingleSource).unwrap();
            flow.advance(20).unwrap();
            flow.measure().unwrap();
            flow.velocity()
                .ux
                .rchunks(side)
                .take(16)
                .flat_map(|row| row[side - 16..].to_vec())
                .collect::<Vec<_>>()
        };
        let (side, before) = ((memory / 5 * 4 / bytes_a_cell).isqrt() as usize, hetdsl::stats());
        assert!(device("opencl").run(|| corner(side)) == device("seq").run(|| corner(48)), "{streaming:?}");
        assert_eq!(hetdsl::stats().bytes_to_device, before.bytes_to_device, "{streaming:?} was streamed");
    }
}

#[test]
fn the_velocity_does_not_depend_on_the_density() {
    let at = |density| {
        let params = Params { nx: Some(9), re: 10.0, density, ..Params::default() };
        device("seq").run(|| velocity::<f64>(&params, Kernels::SingleSource, 50))
    };
    assert!(at(1.0).iter().zip(at(1000.0)).all(|(a, b)| (a - b).abs() < 1e-13));
}

/// What TRT is for: at one Reynolds number, the steady flow does not depend on the relaxation time.
#[test]
fn with_trt_the_walls_do_not_move_with_the_viscosity() {
    let spread = |collision| {
        let [thin, thick] = [2e-6, 2e-5].map(|lid| {
            let params = Params { nx: Some(6), re: 1e-4, lid, collision, ..Params::default() };
            device("seq").run(|| velocity::<f64>(&params, Kernels::SingleSource, 400))
        });
        thin.iter().zip(thick).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max)
    };
    let (bgk, trt) = (spread(Collision::Bgk), spread(Collision::Trt));
    assert!(bgk > 0.05 && trt < 1e-3, "{bgk} and {trt}");
}

fn distance(flags: &str) -> f64 {
    hetsolve(&format!("cavity --json {flags}")).json()["reference_distance"].as_f64().unwrap()
}

#[test]
fn a_coarse_grid_is_near_ghia() {
    for collision in ["bgk", "trt"] {
        assert!(
            distance(&format!("--nx 24 --re 100 --tolerance 2e-3 --device seq --collision {collision}"))
                < 0.02
        );
    }
}

#[test]
#[ignore = "takes a minute, and needs --release"]
fn fine_grids_match_the_published_flows() {
    for collision in ["bgk", "trt"] {
        for (flags, allowed) in
            [("--nx 128 --re 100", 0.012), ("--nx 128 --re 400", 0.012), ("--nx 256 --re 1000", 0.005)]
        {
            assert!(distance(&format!("{flags} --collision {collision}")) < allowed, "{flags}, {collision}");
        }
    }
}

/// Stokes flow's least u on the centre line is −0.2078. In the first two the lid's usual speed would make τ 8 and 16.
#[test]
fn slow_flows_are_right_under_both_collisions() {
    for flags in ["--re 1", "--re 0.5 --collision trt", "--re 1e-6", "--re 10 --collision trt"] {
        let run = hetsolve(&format!("cavity --nx 25 {flags} --device seq --json"));
        let least = run.array("ux.npy").data.chunks(25).map(|row| row[12]).fold(0.0, f64::min);
        assert!((least + 0.207).abs() < 0.002, "{flags}: {least}");
        assert!(run.json()["tau"].as_f64().unwrap() < 1.001 && run.json()["steps"].as_u64() < Some(2000));
        assert_eq!(run.warnings(), "");
    }
    let slipping = hetsolve("cavity --nx 25 --re 1 --lid 0.1 --steps 2");
    assert!(slipping.warnings().contains("without --lid"));
}

#[test]
fn a_grid_that_is_too_coarse_fails_with_one_that_works() {
    for (flags, grid, cause) in [
        ("--re 400 --steps 1300", "--nx 24", "noise"),
        ("--re 400 --steps 4000", "--nx 16", "diverged"),
        ("--re 100 --collision trt --tolerance 2e-3", "--nx 8", "thinner than a cell"),
    ] {
        let run = hetsolve(&format!("cavity {flags} {grid} --device seq"));
        run.assert_fails(1, cause);
        let message = String::from_utf8_lossy(&run.output.stderr);
        let advised = message.rsplit_once("; use ").unwrap().1.split_once(',').unwrap().0;
        if cause != "diverged" {
            assert_eq!(hetsolve(&format!("cavity {flags} {advised} --device seq")).warnings(), "");
        }
    }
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
    hetsolve("cavity --nx 5 --re 10 --tolerance 1e-17 --precision f64 --device seq")
        .assert_fails(1, "raise --tolerance");
}

#[test]
fn bad_flags_are_named() {
    for flags in [
        "--nx 1",
        "--re -5",
        "--re nan",
        "--lid 0.9",
        "--lid 0",
        "--density 0",
        "--steps 0",
        "--tolerance 0",
        "--streaming sideways",
    ] {
        hetsolve(&format!("cavity {flags}")).assert_fails(2, flags.split(' ').next().unwrap());
    }
    hetsolve("cavity --steps 5 --tolerance 1e-3").assert_fails(2, "not both");
}
