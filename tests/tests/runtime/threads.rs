//! Many threads at once, from start-up on.

use crate::support::{Process, device, folder, has_opencl, on_opencl};
use hetdsl::{Buffer, Device, offload};
use hetdsl_unchecked::{add, bump, ramp, total};
use std::sync::Barrier;
use std::thread;

#[test]
fn threads_race_to_the_first_launch_and_share_a_buffer() {
    let process = Process::of(|| {
        let (shared, start) = (Buffer::from(ramp(500)), Barrier::new(8));
        let work = |id: u32| {
            start.wait();
            let (mut own, mut sum) = (Buffer::filled(id, 500), vec![0; 500]);
            for round in 1..=20 {
                bump(&mut own);
                add(&shared, &own, &mut sum);
                assert_eq!((sum[499], own[3]), (499 + id + round, id + round));
            }
        };
        thread::scope(|scope| (0..8).for_each(|id| _ = scope.spawn(move || work(id))));
    });
    process.run(&[("HETDSL_DEVICE", "cpu")]);
    if has_opencl() {
        process.run(&[("HETDSL_DEVICE", "opencl")]);
    }
}

#[test]
fn threads_fetch_one_buffer_in_pieces_while_others_launch_on_it() {
    on_opencl(|| {
        let mut shared = Buffer::from(ramp(20_000));
        bump(&mut shared);
        let shared = &shared;
        thread::scope(|scope| {
            for name in ["cpu", "opencl", "opencl"] {
                scope.spawn(move || assert_eq!(device(name).run(|| total(shared)), 20_000 * 20_001 / 2));
            }
            for step in 1..4 {
                scope.spawn(move || {
                    (0..20_000).rev().step_by(step).for_each(|i| assert_eq!(shared[i], i as u32 + 1))
                });
            }
        });
    });
}

#[test]
fn run_is_for_one_thread_and_set_default_for_all() {
    let elsewhere = || thread::spawn(Device::default).join().unwrap();
    let process = Process::of(|| {
        device("seq").run(|| {
            assert_eq!((Device::default(), elsewhere()), (device("seq"), device("auto")));
            device("cpu").set_default();
            assert_eq!((Device::default(), elsewhere()), (device("seq"), device("cpu")));
        });
        crate::support::panic_of(|| device("seq").run(|| panic!()));
        assert_eq!(Device::default(), device("cpu"));
    });
    process.run(&[]);
}

#[offload]
fn waves(a: &mut [f32]) {
    for i in 0..a.len() {
        a[i] = (i as f32).sin().exp();
    }
}

#[offload]
fn logarithms(a: &mut [f32]) {
    for x in a {
        *x = x.ln().cos();
    }
}

#[test]
fn a_program_may_end_while_a_rayon_threads_launches_are_under_way() {
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> i32;
    }
    /// It runs after the driver's own handlers, and gives the driver's threads the time to trip over what those did.
    extern "C" fn linger() {
        thread::sleep(std::time::Duration::from_millis(500));
    }
    let process = Process::of(|| {
        atexit(linger);
        let launch = || {
            let mut a = Buffer::filled(0.0, 1 << 20);
            waves(&mut a);
            (0..20).for_each(|_| logarithms(&mut a));
        };
        rayon::join(launch, || ());
    });
    if has_opencl() {
        // A driver has most left to do when nothing is cached.
        let cache = folder("exit");
        let cache = cache.to_str().unwrap();
        let variables = [("HETDSL_DEVICE", "opencl"), ("HETDSL_CACHE_DIR", cache), ("POCL_CACHE_DIR", cache)];
        for _ in ["cold", "warm"] {
            process.run(&variables);
        }
    }
}
