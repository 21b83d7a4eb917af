//! What all subcommands share.

use crate::support::{hetsolve, hetsolve_with, opencl};
use hetsolve::{Kernels, Options, cavity, mandelbrot};

#[test]
fn devices_lists_specs_that_parse() {
    let listed = hetsolve("devices --json").json();
    let specs: Vec<_> =
        listed["devices"].as_array().unwrap().iter().map(|entry| entry["spec"].as_str().unwrap()).collect();
    assert_eq!(specs[0], "cpu");
    assert!(opencl().is_none_or(|device| specs.contains(&&*device.to_string())));
}

#[test]
fn a_device_that_cannot_do_the_job_is_bad_input() {
    hetsolve("cavity --device opencl:99").assert_fails(2, "opencl:99");
    hetsolve("cavity --device cpu --kernels hand-written").assert_fails(2, "--device opencl");
}

#[test]
fn a_case_past_memory_is_refused_at_once() {
    hetsolve("cavity --nx 3000000").assert_fails(2, "not enough memory");
    hetsolve("cavity --nx 18446744073709551615").assert_fails(2, "not enough memory");
    hetsolve("mandelbrot --width 9000000").assert_fails(2, "not enough memory");
    hetsolve("compare matmul --size 9000000").assert_fails(2, "not enough memory");
}

#[test]
fn flags_are_read_as_scripts_write_them() {
    let summary = hetsolve("cavity --nx 8.0 --steps 1e1 --re 10 --collision TRT --json").json();
    assert_eq!(
        (&summary["nx"], &summary["steps"], &summary["collision"]),
        (&8.into(), &10.into(), &"trt".into())
    );
    hetsolve("water --atoms 2.5").assert_fails(2, "expected a whole number");
    hetsolve("cavity --steps 1.000").assert_fails(2, "write 1000 or 1");
    hetsolve("mandelbrot --center -0,75").assert_fails(2, "write -0.75,0 or");
    let center = &hetsolve("mandelbrot --width 2 --center -.75,.1 --json").json()["center"];
    assert_eq!(*center, serde_json::json!([-0.75, 0.1]));
    hetsolve("mandelbrot --iterations 1e10").assert_fails(2, "too large");
    hetsolve("water --cutof 9").assert_fails(2, "--cutoff");
}

#[test]
#[cfg(target_os = "linux")]
fn a_path_in_another_encoding_is_read_and_reported() {
    use std::os::unix::ffi::OsStrExt;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(std::ffi::OsStr::from_bytes(b"eau sal\xe9e.xyz"));
    std::fs::write(&path, "3\n\nO 0 0 0\nH 1 0 0\nH 0 1 0\n").unwrap();
    let summary = hetsolve_with("water {} --json", &[&path]).json();
    assert!(summary["file"].as_str().unwrap().ends_with("e.xyz") && summary["cutoff"] == 10.0);
}

#[test]
fn json_parameters_have_the_flags_names_and_defaults() {
    let params: cavity::Params = serde_json::from_str(r#"{"nx": 256, "re": 400}"#).unwrap();
    assert_eq!((params.nx, params.re, params.density), (Some(256), 400.0, 1.0));
    let options: Options = serde_json::from_str(r#"{"kernels": "hand-written"}"#).unwrap();
    assert_eq!(options.kernels, Kernels::HandWritten);
    let typo = serde_json::from_str::<mandelbrot::Params>(r#"{"widht": 1}"#).unwrap_err();
    assert!(typo.to_string().contains("widht"));
}
