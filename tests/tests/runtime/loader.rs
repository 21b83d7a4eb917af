//! Sharing OpenCL with the system's loader, with other code in the program, and with child processes.

use crate::support::{FLAWED, Process, device, folder, has_opencl, is_on_pocl, on_opencl};
use hetdsl::interop::{self, ocl};
use hetdsl_unchecked::total;
use std::ffi::c_void;
use std::fs;
use std::process::Command;

#[link(name = "OpenCL")]
unsafe extern "system" {
    fn clCreateCommandQueueWithProperties(
        context: *mut c_void,
        device: *mut c_void,
        properties: *const u64,
        status: *mut i32,
    ) -> *mut c_void;
}

#[test]
fn other_code_can_call_a_function_that_hetdsl_does_not_use() {
    on_opencl(|| {
        // SAFETY: no buffer is used.
        let shared = unsafe { interop::with(|cl| Ok(cl.queue().clone())) }.unwrap();
        let (context, device, mut status) = (shared.context(), shared.device(), -1);
        // SAFETY: the handles are live, and the new queue has one owner.
        let own = unsafe {
            let raw = clCreateCommandQueueWithProperties(
                context.as_ptr(),
                device.as_core().as_raw(),
                std::ptr::null(),
                &mut status,
            );
            assert_eq!(status, 0);
            ocl::core::CommandQueue::from_raw_create_ptr(raw)
        };
        ocl::core::finish(&own).unwrap();
    });
}

#[test]
fn a_child_process_inherits_the_whole_list_of_drivers() {
    let process = Process::of(|| {
        hetdsl::devices();
        let inherited = Command::new("printenv").arg("OCL_ICD_FILENAMES").output().unwrap().stdout;
        assert_eq!(String::from_utf8(inherited).unwrap(), "liba.so:libb.so:libc2.so\n");
    });
    if has_opencl() {
        process.run(&[
            ("LD_PRELOAD", &FLAWED),
            ("FLAW_CUT", "1"),
            ("OCL_ICD_FILENAMES", "liba.so:libb.so:libc2.so"),
        ]);
    }
}

#[test]
fn nvidias_driver_is_used_once_whether_or_not_a_loader_knows_it() {
    let process = Process::of(|| {
        let devices = hetdsl::devices();
        devices.iter().for_each(|device| assert_eq!(device.run(|| total(&[1, 2])), 3));
        if devices.len() > 1 {
            let own = ocl::ProQue::builder().src("kernel void nothing() {}").build().unwrap();
            assert_eq!(own.device().name().unwrap(), device("opencl").name());
        }
        eprint!("{}", devices.len() - 1);
    });
    if !is_on_pocl() {
        return;
    }
    // A library that only leads to PoCL stands in for it.
    let (scratch, maps) = (folder("unregistered"), fs::read_to_string("/proc/self/maps").unwrap());
    let pocl = maps.split_whitespace().find(|word| word.contains("/libpocl.so")).unwrap();
    let mut link = Command::new("cc");
    link.args(["-shared", "-Wl,--no-as-needed", pocl, "-o"]).arg(scratch.join("libnvidia-opencl.so.1"));
    assert!(link.status().unwrap().success());
    let path = scratch.to_str().unwrap();
    let count = |vendors: &str| {
        process.run(&[
            ("LD_LIBRARY_PATH", path),
            ("OCL_ICD_VENDORS", vendors),
            ("OCL_ICD_FILENAMES", ""),
            ("POCL_DEVICES", "pthread"),
        ])
    };
    assert_eq!(count(path), "1", "unregistered");
    assert_eq!(count("another.icd"), "0", "left out by the user");
    fs::write(scratch.join("nvidia.icd"), "libnvidia-opencl.so.1\n").unwrap();
    assert_eq!(count(path), "1", "registered");
    ["libOpenCL.so.1", "libOpenCL.so"].iter().for_each(|name| fs::write(scratch.join(name), "").unwrap());
    assert_eq!(count(path), "1", "with no loader");
}
