//! Large indices, and too little memory.

use crate::support::{Process, device, has_opencl, message_of, on_every_device};
use hetdsl::{Buffer, offload};
use hetdsl_unchecked::{bump, total};

#[test]
fn indices_past_32_bits_reach_the_right_elements() {
    #[offload]
    fn mark(a: &mut [u8], from: usize, to: usize) {
        for i in from..to {
            a[i] += (i >> 31) as u8 + 1;
        }
    }
    // Only the pages that are touched ever exist.
    on_every_device(|| {
        for (edge, expected) in [(1 << 31, [0, 1, 1, 2, 2, 0]), (1 << 32, [0, 2, 2, 3, 3, 0])] {
            let mut a = vec![0; edge + 3];
            match hetdsl::Device::default().try_run(|| mark(&mut a, edge - 2, edge + 2)) {
                Ok(()) => assert_eq!((&a[edge - 3..], &a[..2]), (&expected[..], &[0, 0][..])),
                Err(error) => {
                    assert!(error.to_string().contains("cannot allocate"), "{error}");
                    eprintln!("skipped: {error}");
                }
            }
        }
    });
}

#[test]
fn a_failed_allocation_is_an_error_that_loses_nothing() {
    /// Any iteration may use any element, so no cut makes it fit.
    #[offload]
    fn look_up(table: &[u32], x: &mut [u32]) {
        for i in 0..x.len() {
            x[i] = table[x[i] as usize];
        }
    }
    let process = Process::of(|| {
        let (mut small, mut huge) = (Buffer::filled(0, 10), Buffer::filled(1, 1 << 29));
        let mut both = || {
            bump(&mut small);
            look_up(&huge, &mut small);
        };
        let error = device("opencl").try_run(&mut both).unwrap_err().to_string();
        for words in ["`look_up`", "cannot allocate 21474836", "`table`"] {
            assert!(error.contains(words), "{error}");
        }
        assert_eq!(message_of(|| device("opencl").run(both)), format!("hetdsl: {error}"));
        assert_eq!((device("opencl").run(|| total(&small)), huge[0]), (20, 1));
        // A slice needs room only for itself.
        device("opencl").run(|| bump(huge.slice_mut(..10)));
        assert_eq!((huge[9], huge[10]), (2, 1));
    });
    if has_opencl() && is_pocl() {
        process.run(&[("POCL_MEMORY_LIMIT", "1")]);
    }
}

/// Only PoCL can be told to have little memory.
fn is_pocl() -> bool {
    let is_pocl = ["pthread", "cpu-"].iter().any(|driver| device("opencl").name().starts_with(driver));
    if !is_pocl {
        eprintln!("skipped: the OpenCL device is not PoCL's");
    }
    is_pocl
}

#[test]
#[cfg(target_os = "linux")]
fn a_filled_buffer_takes_no_host_memory_until_it_is_looked_at() {
    let process = Process::of(|| {
        use hetdsl_tests::resident_kilobytes;
        let before = resident_kilobytes();
        let ones = Buffer::filled(1u64, 1 << 25);
        assert_eq!(ones[1 << 24], 1);
        assert!(resident_kilobytes() < before + 20_000);
    });
    process.run(&[]);
}
