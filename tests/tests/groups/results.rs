//! A group gives what one device does, whatever the schedule.

use crate::kernels::{add_neighbours, collatz, histogram, noise, relax};
use crate::support::{Process, device, folder, message_of};
use crate::{SCHEDULES, shared, with_two_devices};
use hetdsl::schedule::{self, Schedule, Take, Turn};
use hetdsl::{Buffer, Device, offload};
use ndarray::{Array2, ArrayView2, ArrayViewMut2, s};
use std::fmt::Debug;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

fn agrees<R: PartialEq + Debug>(body: impl Fn() -> R) {
    let expected = device("seq").run(&body);
    for schedule in SCHEDULES {
        assert!(shared(schedule, &body) == expected, "under {schedule}");
    }
}

#[offload]
fn statistics(x: &[f32]) -> (u64, f32, usize, bool, f32) {
    let (mut sum, mut least, mut at, mut all_small, mut greatest) =
        (17u64, f32::MAX, usize::MAX, true, -1.0f32);
    for i in 0..x.len() {
        sum += x[i] as u64;
        all_small &= x[i] < 1012.0;
        greatest = greatest.max(x[i]);
        if x[i] < least {
            least = x[i];
            at = i;
        }
    }
    (sum, least, at, all_small, greatest)
}

#[offload]
fn red_black(u: &mut [f32], n: usize, colour: usize) {
    for j in 1..n - 1 {
        for i in (1 + (j + colour) % 2..n - 1).step_by(2) {
            u[j * n + i] =
                0.25 * (u[j * n + i - 1] + u[j * n + i + 1] + u[(j - 1) * n + i] + u[(j + 1) * n + i]);
        }
    }
}

#[offload(routine)]
fn mirror(x: &[f32], i: usize) -> f32 {
    x[x.len() - 1 - i]
}

#[offload]
fn backwards(x: &[f32], y: &mut [f32]) {
    for i in (0..y.len()).rev().step_by(3) {
        y[i] = mirror(x, i) + x[i];
    }
}

#[offload]
fn add_views(mut to: ArrayViewMut2<f32>, from: ArrayView2<f32>) {
    for j in 0..to.nrows() {
        for i in 0..to.ncols() {
            to[[j, i]] += from[[j, i]];
        }
    }
}

/// The rows depend on each other, so each is a launch of its own, whose blocks share machine words.
#[offload]
fn fold_rows(a: &[i32], o: &mut [i8], n: usize, m: usize) {
    for j in 1..n {
        for i in 0..m {
            if j != m {
                let old = o[(j + 1) % n * m + i];
                o[(n - 1 - j) * m + i] = if (i + j) % 3 == 0 { a[j % a.len()] as i8 } else { old };
            }
        }
    }
}

fn every_shape() {
    agrees(|| {
        let mut o: Vec<i8> = (1..=76).collect();
        fold_rows(&[-3, -5, -7], &mut o, 19, 4);
        o
    });
    for len in [0, 1, 2, 5000] {
        agrees(|| statistics(&noise(len)[..]));
        agrees(|| {
            let mut steps = vec![0; len];
            collatz(&mut steps);
            steps
        });
    }
    agrees(|| {
        let (mut x, mut y) = (Buffer::filled(1, 999), Buffer::from_iter(0..999));
        for step in 0..12 {
            add_neighbours(&mut x, &y);
            y[step * 80] = x[998 - step];
            std::mem::swap(&mut x, &mut y);
        }
        (x, y)
    });
    agrees(|| {
        let (mut a, mut b) = (noise(40 * 90), vec![0.0; 40 * 90]);
        relax(&mut a, &mut b, 40, 90, 9);
        (a, b)
    });
    agrees(|| {
        let (mut u, mut v) = (Buffer::from(noise(64 * 64)), Buffer::filled(0.5, 4096));
        (0..9).for_each(|step| red_black(&mut u, 64, step % 2));
        backwards(u.slice(96..), v.slice_mut(..4000));
        v
    });
    agrees(|| {
        let from = Array2::from_shape_vec((60, 80), noise(4800)).unwrap();
        let mut to = Array2::ones((60, 40));
        add_views(to.view_mut(), from.slice(s![..;-1, ..;2]));
        add_views(to.slice_mut(s![..;2, ..]), from.slice(s![..30, 40..]));
        add_views(to.view_mut().reversed_axes(), from.slice(s![..40, ..60]));
        to
    });
}

#[test]
fn every_schedule_gives_one_devices_result() {
    with_two_devices(Process::of(|| every_shape()), &[]);
}

#[offload]
fn look_up(table: &[u32], indices: &[usize], out: &mut [u32]) {
    for i in 0..out.len() {
        out[i] = table[indices[i]];
    }
}

fn lowest_fault() {
    for first in [10, 400, 800] {
        let indices: Vec<_> = (0..900).map(|i| if i >= first { 100 + i } else { 0 }).collect();
        agrees(|| message_of(|| look_up(&[1; 50], &indices, &mut [0; 900][..])));
    }
}

#[test]
fn the_lowest_fault_of_any_device_is_the_one_raised() {
    with_two_devices(Process::of(|| lowest_fault()), &[]);
}

#[offload]
fn transpose(a: &[f32], b: &mut [f32], n: usize) {
    for j in 0..n {
        for i in 0..n {
            b[i * n + j] = a[j * n + i];
        }
    }
}

/// Every term is a whole number, so the sums are exact in any order.
#[offload]
fn deposit(x: &[f32], charge: &mut [[f32; 2]], peaks: &mut [i32]) {
    for i in 0..x.len() {
        let cell = x[i] as usize % charge.len();
        charge[cell][0] += x[i];
        charge[(cell + 1) % charge.len()][1] += 1.0;
        peaks[cell] = peaks[cell].max(i as i32 % 77 - 60);
    }
}

/// `order` is a permutation.
#[offload]
fn scatter(x: &[f32], order: &[usize], out: &mut [f32]) {
    #[offload(unsafe(independent))]
    for i in 0..x.len() {
        out[order[i]] += x[i];
        out[order[i]] *= 2.0;
    }
}

fn overlapping_writes() {
    agrees(|| {
        let (x, mut bins) = (Buffer::from(noise(3000)), Buffer::from_iter(0..9));
        let (mut charge, mut peaks) = (Buffer::filled([0.5; 2], 50), vec![-40; 50]);
        for _ in 0..3 {
            histogram(&x, bins.slice_mut(1..));
            deposit(&x, &mut charge, &mut peaks);
        }
        (bins, charge, peaks)
    });
    agrees(|| {
        let (order, mut out) = (Vec::from_iter((0..900).map(|i| i * 7 % 900)), Buffer::filled(1.0, 901));
        (0..2).for_each(|_| scatter(&noise(900), &order, out.slice_mut(1..)));
        let mut turned = vec![-1.0; 950];
        transpose(&out, &mut turned, 30);
        turned
    });
}

#[test]
fn histograms_and_scatters_are_merged_from_private_copies() {
    with_two_devices(Process::of(|| overlapping_writes()), &[]);
}

fn split_and_unsplit() {
    let compute = || {
        let (mut bins, mut turned, mut steps) = (vec![0; 8], vec![0.0; 40_000], vec![0; 900]);
        histogram(&noise(600), &mut bins);
        transpose(&noise(40_000), &mut turned, 200);
        collatz(&mut steps);
        (bins, turned, steps)
    };
    assert!(shared("even", compute) == device("seq").run(compute));
}

#[test]
fn the_trace_shows_who_ran_what_and_what_could_not_be_split() {
    let process = Process::of(|| split_and_unsplit());
    let path = folder("split-trace").join("trace.json");
    if with_two_devices(process, &[("HETDSL_PROFILE", path.to_str().unwrap())]).is_some() {
        let trace = std::fs::read_to_string(path).unwrap();
        let thirds = |len| [0, 1, 2].map(|n| format!(r#""first":{},"iterations":{len}"#, n * len));
        let (blocks, words) =
            ([thirds(200), thirds(300)].concat(), ["transpose (not split: the ranges", "opencl:1"]);
        for expected in blocks.iter().map(String::as_str).chain(words) {
            assert!(trace.contains(expected), "no {expected} in {trace}");
        }
    }
}

/// Gives out ten iterations at a time, and stops before the end.
struct Tens(AtomicU64);

impl Schedule for Tens {
    fn next(&self, turn: &Turn) -> Take {
        assert_eq!((turn.total, turn.workers.len()), (200, 3));
        if turn.remaining <= 50 {
            return Take::Nothing;
        }
        self.0.fetch_add(1, Relaxed);
        Take::Iterations(10)
    }
}

fn own_schedule() {
    let (tens, mut steps, mut expected) = (Arc::new(Tens(AtomicU64::new(0))), [0; 200], [0; 200]);
    schedule::with(tens.clone(), || device("cpu,opencl:0,opencl:1").run(|| collatz(&mut steps)));
    device("seq").run(|| collatz(&mut expected));
    assert_eq!((steps, tens.0.load(Relaxed)), (expected, 15));

    let error = schedule::with(schedule::parse("weighted:1,2").unwrap(), || {
        device("cpu,opencl:0,opencl:1").try_run(|| collatz(&mut steps)).unwrap_err()
    });
    assert!(error.to_string().contains("3 devices each need one"), "{error}");
}

#[test]
fn a_program_may_bring_its_own_schedule() {
    with_two_devices(Process::of(|| own_schedule()), &[]);
}

fn names() {
    let group = device(" CPU, opencl:1");
    assert_eq!(group.to_string(), "cpu,opencl:1");
    assert_eq!(group.members(), [device("cpu"), device("opencl:1")]);
    assert!(device("all").members().iter().all(|member| !member.name().starts_with("pthread")));
    for (bad, cause) in [("cpu,cpu", "twice"), ("cpu,seq", "cannot be in a group"), ("cpu,opencl:9", "found")]
    {
        assert!(bad.parse::<Device>().unwrap_err().to_string().contains(cause), "{bad}");
    }
    let error = group.try_run(|| collatz(&mut [0; 4])).unwrap_err();
    assert!(error.to_string().contains("HETDSL_SCHEDULE: `fastest` is not a schedule"), "{error}");
}

#[test]
fn groups_and_schedules_are_named_or_refused_with_the_cause() {
    with_two_devices(Process::of(|| names()), &[("HETDSL_SCHEDULE", "fastest")]);
}

fn from_many_threads() {
    let y = Buffer::from_iter(0..3000);
    let compute = || {
        let mut x = Buffer::filled(1, 3000);
        (0..20).for_each(|_| add_neighbours(&mut x, &y));
        Vec::from(x)
    };
    let expected = device("seq").run(compute);
    std::thread::scope(|scope| {
        for schedule in SCHEDULES {
            let expected = &expected;
            scope.spawn(move || assert!(shared(schedule, compute) == *expected, "under {schedule}"));
        }
    });
}

#[test]
fn threads_may_share_a_group_and_an_input() {
    with_two_devices(Process::of(|| from_many_threads()), &[]);
}
