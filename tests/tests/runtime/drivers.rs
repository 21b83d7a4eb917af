//! Drivers that are missing, and one with the limits and failures that the OpenCL specification allows.
#![expect(clippy::redundant_closure, reason = "`Process` finds the test by its closure's name")]

use crate::support::{FLAWED, Process, device, folder, has_opencl, is_on_pocl, message_of};
use hetdsl::{Buffer, Device, offload};
use hetdsl_unchecked::{bump, ramp, total};
use std::fs;

fn run_flawed(process: &Process, flaw: &str, value: &str) -> String {
    process.run(&[("LD_PRELOAD", &FLAWED), (flaw, value)])
}

fn without_opencl() {
    assert_eq!(hetdsl::devices(), [device("cpu")]);
    assert_eq!(total(&[1, 2]), 3);
    eprintln!("{}", "gpu".parse::<Device>().unwrap_err());
}

#[test]
fn a_program_runs_without_a_loader_or_a_driver_and_says_what_is_missing() {
    let process = Process::of(|| without_opencl());
    let scratch = folder("no-drivers");
    let path = scratch.to_str().unwrap();
    // Files that are not libraries hide the real ones.
    fs::write(scratch.join("libnvidia-opencl.so.1"), "").unwrap();
    let says = |words: &str| {
        let printed =
            process.run(&[("OCL_ICD_VENDORS", path), ("OCL_ICD_FILENAMES", ""), ("LD_LIBRARY_PATH", path)]);
        assert!(printed.contains(words), "{printed}");
    };
    if has_opencl() {
        says("found cpu; the OpenCL loader found no driver");
    }
    fs::write(scratch.join("gone.icd"), "libgone.so\n").unwrap();
    says("gone.icd names the driver libgone.so, which is not installed");
    fs::write(scratch.join("libamdocl64.so"), "").unwrap();
    says(&format!("libamdocl64.so is installed but not registered: write its name to {path}/amdocl64.icd"));
    says("NVIDIA's driver is installed, and found no hardware");
    for name in ["libOpenCL.so.1", "libOpenCL.so"] {
        fs::write(scratch.join(name), "").unwrap();
    }
    says(&format!("the OpenCL loader could not be loaded ({path}/libOpenCL.so.1: "));
}

#[test]
fn a_driver_that_works_is_not_said_to_be_missing() {
    if is_on_pocl() {
        let refusal = "opencl:99".parse::<Device>().unwrap_err().to_string();
        assert!(!refusal.contains("libpocl"), "{refusal}");
    }
}

#[test]
fn a_device_that_is_too_old_is_named_with_the_reason() {
    let process = Process::of(|| without_opencl());
    if has_opencl() {
        let printed = run_flawed(&process, "FLAW_OLD", "1");
        assert!(printed.contains("lacks OpenCL 1.2"), "{printed}");
    }
}

#[test]
fn no_fill_reaches_past_31_bits() {
    const EDGE: usize = 1 << 31;
    #[offload]
    fn weigh_the_end(a: &[u16]) -> u64 {
        (EDGE / 2 - 500..a.len()).map(|i| u64::from(a[i]) * (i % 1000) as u64).sum()
    }
    // Only the pages that are touched ever exist.
    let process = Process::of(|| {
        let expected = (EDGE / 2 - 500..EDGE / 2 + 333).map(|i| 0x0102 * (i % 1000) as u64).sum();
        assert_eq!(device("opencl").run(|| weigh_the_end(&Buffer::filled(0x0102, EDGE / 2 + 333))), expected);
    });
    if has_opencl() {
        process.run(&[("LD_PRELOAD", &FLAWED)]);
    }
}

/// Large enough for staged transfers, and for many work-groups to share the sum.
const SIDE: usize = 512;

#[offload]
fn add_and_sum(a: &mut [u32], b: &[u32]) -> u64 {
    let mut sum = 0;
    for j in 0..SIDE {
        for i in 0..SIDE {
            a[j * SIDE + i] += b[i];
            sum += a[j * SIDE + i] as u64;
        }
    }
    sum
}

/// Runs `body` on OpenCL or, if that is an error, which is printed, on the CPU.
fn somewhere<R>(mut body: impl FnMut() -> R) -> R {
    device("opencl").try_run(&mut body).unwrap_or_else(|error| {
        eprintln!("refused: {error}");
        device("cpu").run(body)
    })
}

/// The first kernel leaves the only copy of `a` on the device, where the second changes it.
fn two_kernels() {
    let (mut a, b) = (Buffer::from(ramp(SIDE * SIDE)), ramp(SIDE));
    let expected: Vec<_> = a.iter().map(|x| x + 1 + x % SIDE as u32).collect();
    somewhere(|| bump(&mut a));
    assert_eq!(somewhere(|| add_and_sum(&mut a, &b)), expected.iter().map(|x| u64::from(*x)).sum());
    assert!(a == expected);
}

#[test]
fn whichever_allocation_fails_the_error_is_clear_and_nothing_is_lost() {
    let process = Process::of(|| two_kernels());
    if !has_opencl() {
        return;
    }
    let refusals = (0..12).map(|buffers| run_flawed(&process, "FLAW_BUFFERS", &buffers.to_string()));
    let refusals: Vec<_> = refusals.filter(|printed| printed.contains("refused")).collect();
    assert!((2..12).contains(&refusals.len()), "{refusals:?}");
    for printed in refusals {
        assert!(printed.contains("cannot allocate") && printed.contains("out of memory"), "{printed}");
    }
}

#[test]
fn work_groups_keep_to_the_limit_of_each_dimension() {
    let process = Process::of(|| two_kernels());
    if has_opencl() {
        assert_eq!(run_flawed(&process, "FLAW_HEIGHT", "1"), "");
    }
}

#[test]
fn a_work_group_that_the_driver_refuses_is_made_smaller() {
    let process = Process::of(|| two_kernels());
    if has_opencl() {
        assert_eq!(run_flawed(&process, "FLAW_GROUP", "100"), "");
    }
}

#[test]
fn without_long_atomics_the_first_fault_is_still_the_one_raised() {
    #[offload]
    fn gather(a: &[u8], out: &mut [u8], rows: usize, columns: usize, bad: [usize; 2]) {
        // Work-items follow memory, and so meet the later fault first.
        for column in 0..columns {
            for row in 0..rows {
                let k = row * columns + column;
                out[k] = a[if k == bad[0] || k == bad[1] { (1 << 40) + k } else { 0 }];
            }
        }
    }
    let process = Process::of(|| {
        // The second size has more iterations than a 32-bit word can rank.
        for (rows, columns) in [(50, 90), (5000, 4000)] {
            let bad = [columns - 1, rows * columns - 2];
            let message = message_of(|| {
                device("gpu").run(|| gather(&[0], &mut vec![0; rows * columns], rows, columns, bad))
            });
            assert_eq!(
                message,
                format!("index out of bounds: the len is 1 but the index is {}", (1 << 40) + bad[1])
            );
        }
    });
    if has_opencl() {
        run_flawed(&process, "FLAW_SHORT_ATOMICS", "1");
    }
}

#[test]
fn a_long_launch_is_cut_into_pieces_under_a_watchdog() {
    #[offload]
    fn halve(steps: &mut [u32], width: usize) -> (u64, usize) {
        let (mut total, mut most, mut at) = (7u64, 0, 0);
        for row in 0..steps.len() / width {
            for column in 0..width {
                let (k, mut count) = (row * width + column, 0u32);
                while (k % 1000) >> count > 0 {
                    count += 1;
                }
                steps[k] = count;
                total += count as u64;
                if count >= most {
                    most = count;
                    at = k;
                }
            }
        }
        (total, at)
    }
    let process = Process::of(|| {
        let [found, expected] = ["gpu", "seq"].map(|name| {
            let mut steps = vec![0; 700 * 1001];
            (device(name).run(|| halve(&mut steps, 1001)), steps)
        });
        assert!(found == expected);
    });
    if has_opencl() {
        assert!(run_flawed(&process, "FLAW_DELAY_MS", "0").matches("delayed a launch").count() > 2);
    }
}

#[test]
fn a_discrete_gpu_comes_first_unless_it_lacks_the_precision() {
    let process = Process::of(|| {
        let names = ["gpu", "opencl", "gpu:f64", "opencl:f64"].map(|name| device(name).to_string());
        assert_eq!(names, ["opencl:1", "opencl:1", "opencl:0", "opencl:0"]);
    });
    if is_on_pocl() {
        process.run(&[("LD_PRELOAD", &FLAWED), ("FLAW_LAPTOP", "1"), ("POCL_DEVICES", "pthread pthread")]);
    }
}

#[test]
fn auto_leaves_a_gpu_that_proves_slow() {
    #[offload]
    fn settle(a: &mut [f32]) {
        for x in a {
            for _ in 0..200 {
                *x = (*x + 2.0).sqrt();
            }
        }
    }
    let process = Process::of(|| {
        let mut a = Buffer::filled(0.0, 1 << 18);
        (0..100).for_each(|_| settle(&mut a));
        assert!(a.iter().all(|x| (x - 2.0).abs() < 1e-6));
    });
    if has_opencl() {
        let tried = run_flawed(&process, "FLAW_DELAY_MS", "500").matches("delayed a launch").count();
        assert!((2..=4).contains(&tried), "{tried} launches went to the GPU");
    }
}
