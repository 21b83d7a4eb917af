//! Naming devices, and doing without them.

use crate::arrays::agrees_with_vectors;
use crate::support::{Process, device, has_opencl};
use hetdsl::{Buffer, Device};
use hetdsl_unchecked::{bump, total};
use std::fs;

fn refusal(name: &str) -> String {
    name.parse::<Device>().unwrap_err().to_string()
}

#[test]
fn a_device_prints_as_what_parses_to_it() {
    assert_eq!(hetdsl::devices()[0], device(" CPU "));
    for each in hetdsl::devices().into_iter().chain([device("seq"), device("auto")]) {
        assert_eq!(device(&each.to_string()), each);
        assert!(!each.name().is_empty());
    }
}

#[test]
fn a_bad_name_is_refused_with_its_cause() {
    assert!(hetdsl::devices().iter().all(|found| refusal("opencl:99").contains(found.name())));
    for name in ["cuda", "", "opencl:", "opencl:-1"] {
        assert!(refusal(name).contains("expected auto, seq, cpu, gpu, opencl, opencl:N, all"));
    }
}

#[test]
fn a_missing_device_in_the_environment_is_no_fallback() {
    let process = Process::of(|| bump(&mut [0]));
    let (succeeded, printed) = process.try_run(&[("HETDSL_DEVICE", "opencl:99")]);
    assert!(!succeeded && printed.contains("HETDSL_DEVICE: there is no device `opencl:99`"), "{printed}");
}

#[test]
#[cfg(target_os = "linux")]
fn small_jobs_and_the_cpu_never_load_opencl() {
    let process = Process::of(|| {
        let mut a = Buffer::filled(0, 1000);
        bump(&mut a);
        hetdsl::wait();
        assert!(hetdsl::inspect(|| total(&a))[0].opencl.contains("kernel"));
        assert!(!fs::read_to_string("/proc/self/maps").unwrap().contains("libOpenCL"));
    });
    for name in ["auto", "cpu", "seq"] {
        process.run(&[("HETDSL_DEVICE", name)]);
    }
}

#[test]
fn buffers_move_between_all_devices() {
    let process = Process::of(|| agrees_with_vectors(&hetdsl::devices()));
    if has_opencl() {
        process.run(&[("POCL_DEVICES", "pthread pthread")]);
    }
}
