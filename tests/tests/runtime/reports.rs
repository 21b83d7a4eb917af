//! What the runtime tells: warnings, `inspect`, `HETDSL_PROFILE` and `HETDSL_VERIFY`.

use crate::support::{Process, folder, has_opencl, on};
use hetdsl::interop::{self, ocl};
use hetdsl::{Buffer, Real, offload};
use hetdsl_unchecked::{bump, ramp, total};
use ndarray::{Array2, s};

const OPENCL: (&str, &str) = ("HETDSL_DEVICE", "opencl");
const CPU: (&str, &str) = ("HETDSL_DEVICE", "cpu");
const SEQ: (&str, &str) = ("HETDSL_DEVICE", "seq");
const VERIFY: (&str, &str) = ("HETDSL_VERIFY", "1");
const PROFILE: (&str, &str) = ("HETDSL_PROFILE", "1");

fn warnings(printed: &str) -> Vec<&str> {
    printed.lines().filter(|line| line.starts_with("hetdsl:")).collect()
}

/// The number of calls, and the bytes, in a row of the profile's table.
fn row(table: &str, name: &str) -> (usize, usize) {
    let line = table.lines().find_map(|line| line.strip_prefix(name)).unwrap_or_else(|| panic!("{table}"));
    let cells: Vec<_> = line.split_whitespace().collect();
    (cells[1].parse().unwrap(), cells[4].parse().unwrap())
}

#[test]
fn a_loop_that_fails_its_check_runs_serially_with_one_warning() {
    #[offload]
    fn stamp(out: &mut [usize], pitch: usize) {
        for j in 0..2 {
            for i in 0..3 {
                out[j * pitch + i] = out[j * pitch + i] * 10 + j + 1;
            }
        }
    }
    let process = Process::of(|| {
        let mut out = Buffer::filled(0, 6);
        [3, 2, 2].into_iter().for_each(|pitch| stamp(&mut out, pitch));
        assert_eq!(out, [111, 111, 11212, 222, 222, 2]);
    });
    let printed = process.run(&[if has_opencl() { OPENCL } else { CPU }]);
    assert!(
        matches!(warnings(&printed)[..], [one] if one.contains("`stamp`") && one.contains("serial")),
        "{printed}"
    );
}

#[test]
fn a_kernel_that_cannot_be_linked_runs_serially_with_one_warning() {
    #[offload]
    fn apply(a: &mut [u32], change: impl Fn(u32) -> u32) {
        for i in 0..a.len() {
            a[i] = change(a[i]);
        }
    }
    let process = Process::of(|| {
        let mut a = [4, 1234];
        apply(&mut a, |x| {
            std::thread::sleep(std::time::Duration::from_millis(10));
            x.to_string().len() as u32
        });
        assert_eq!(a, [1, 4]);
    });
    let printed = process.run(&[if has_opencl() { OPENCL } else { CPU }]);
    let is_told =
        |one: &str| ["serial", "reports.rs:", "call this function"].iter().all(|part| one.contains(part));
    assert!(matches!(warnings(&printed)[..], [one] if is_told(one)), "{printed}");
}

#[test]
fn a_supposed_time_loop_that_launches_nothing_earns_one_warning() {
    fn idle(_: &mut [u32]) {
        std::thread::sleep(std::time::Duration::from_millis(15));
    }
    #[offload]
    fn simulate(a: &mut [u32], steps: usize) {
        for _ in 0..steps {
            idle(a);
        }
    }
    let printed = Process::of(|| (0..2).for_each(|_| simulate(&mut [0], 1))).run(&[CPU]);
    assert!(
        matches!(warnings(&printed)[..], [one] if one.contains("reports.rs:") && one.contains("serially")),
        "{printed}"
    );
}

#[test]
fn many_tiny_launches_earn_one_warning() {
    let process = Process::of(|| (0..2500).for_each(|_| bump(&mut [0; 4])));
    let printed = process.run(&[CPU]);
    assert!(matches!(warnings(&printed)[..], [one] if one.contains("tiny")), "{printed}");
    assert_eq!(process.run(&[SEQ]), "");
}

#[test]
fn inspect_lists_each_instantiation_once_and_runs_it() {
    #[offload]
    fn halve<T: Real>(x: &mut [T]) {
        for i in 0..x.len() {
            x[i] *= T::of(0.5);
        }
    }
    on("seq", || {
        let (mut single, mut double) = ([4.0f32], [4.0f64]);
        let kernels = hetdsl::inspect(|| (halve(&mut single), halve(&mut double), halve(&mut single)));
        assert_eq!((single, double), ([1.0], [2.0]));
        let [first, second] = &kernels[..] else { panic!("{kernels:?}") };
        assert_eq!((&*first.name, &*second.name), ("halve", "halve"));
        assert!(!first.opencl.contains("double") && second.opencl.contains("double"));
        assert!(!first.explanation.is_empty());
    });
}

#[test]
fn the_profile_is_a_table_or_a_trace() {
    let process = Process::of(|| {
        let mut a = Buffer::from(ramp(100));
        (0..3).for_each(|_| bump(&mut a));
        assert_eq!(a[0], 3);
    });
    for device in [CPU, SEQ] {
        assert_eq!(row(&process.run(&[device, PROFILE]), "bump"), (3, 0));
    }
    if has_opencl() {
        let table = process.run(&[OPENCL, PROFILE]);
        assert_eq!(
            ["bump", "to device", "to host"].map(|name| row(&table, name)),
            [(3, 0), (1, 400), (1, 4)]
        );
    }
    let path = folder("profile").join("trace.json");
    process.run(&[CPU, ("HETDSL_PROFILE", path.to_str().unwrap())]);
    let trace = std::fs::read_to_string(&path).unwrap();
    assert!(trace.starts_with(r#"{"traceEvents":["#) && trace.ends_with("}\n]}\n"), "{trace}");
    assert_eq!(trace.matches(r#"{"name":"bump","ph":"X""#).count(), 3);
    let printed = process.run(&[CPU, ("HETDSL_PROFILE", path.join("below").to_str().unwrap())]);
    assert!(printed.contains("cannot write"), "{printed}");
}

#[test]
fn a_host_loop_over_a_buffer_takes_few_transfers() {
    let process = Process::of(|| {
        let mut a = Buffer::filled(0, 100_000);
        bump(&mut a);
        (0..a.len()).for_each(|i| assert_eq!(a[i], 1));
        bump(&mut a);
        (0..a.len()).rev().step_by(50).for_each(|i| a[i] = 0);
        assert_eq!(total(&a), 2 * 98_000);
    });
    if has_opencl() {
        let table = process.run(&[OPENCL, PROFILE]);
        assert!(row(&table, "to host").0 < 100 && row(&table, "to device").0 < 30, "{table}");
    }
}

#[test]
fn verify_accepts_regrouped_sums_and_approximate_functions() {
    #[offload]
    fn mixed(x: &[f32], out: &mut ndarray::ArrayViewMut2<f32>, bins: &mut [f32]) -> f32 {
        let mut sum = 1.0;
        for i in 0..x.len() {
            out[[i, 0]] += x[i].exp();
            bins[i % 3] += x[i];
            sum += x[i];
        }
        sum
    }
    let process = Process::of(|| {
        let x: Vec<_> = (0..5000).map(|i| (i as f32).sin()).collect();
        let (mut out, mut bins) = (Array2::ones((5000, 2)), Buffer::filled(0.0, 3));
        let sum = mixed(&x, &mut out.slice_mut(s![..;-1, 1..]), &mut bins);
        assert_eq!((out[[4999, 0]], out[[4999, 1]]), (1.0, 2.0));
        assert!((sum - 1.0 - bins.iter().sum::<f32>()).abs() < 0.01);
    });
    assert_eq!(process.run(&[CPU, VERIFY]), "");
    if has_opencl() {
        assert!(warnings(&process.run(&[OPENCL, VERIFY])).is_empty());
    }
}

#[test]
fn verify_names_the_first_element_that_differs() {
    let process = Process::of(|| {
        let (a, mut sum) = (Buffer::from(ramp(50)), [0; 50]);
        // SAFETY: this breaks the contract only by making the device's copy wrong, as a faulty device would.
        let spoiled = unsafe {
            interop::with(|cl| {
                let (no_wait, no_event) = (None::<ocl::Event>, None::<&mut ocl::Event>);
                Ok(ocl::core::enqueue_write_buffer(
                    cl.queue(),
                    cl.read(&a)?,
                    true,
                    17,
                    &[0u32; 2],
                    no_wait,
                    no_event,
                )?)
            })
        };
        spoiled.unwrap();
        hetdsl_unchecked::add(&a, &[1; 50], &mut sum);
    });
    if has_opencl() {
        let printed = process.run(&[OPENCL, VERIFY]);
        assert!(printed.contains("`sum[17]` is 1, and the serial body gives 18"), "{printed}");
    }
}
