//! Problems larger than one allocation, than one device, and than all of them. `flawed.c` caps each device's memory,
//! and one allocation at a quarter of that.

use crate::kernels::{add_neighbours, histogram, noise};
use crate::support::{FLAWED, Process, device, message_of, moved};
use crate::with_two_devices;
use hetdsl::{Buffer, offload, schedule};

const MEMORY: usize = 2 << 20;
/// As many 32-bit elements as fill a device.
const FULL: usize = MEMORY / 4;

fn capped(process: Process) -> Option<String> {
    let (devices, memory) = (["pthread"; 4].join(" "), MEMORY.to_string());
    with_two_devices(
        process,
        &[("POCL_DEVICES", &devices), ("LD_PRELOAD", &FLAWED), ("FLAW_MEMORY", &memory)],
    )
}

/// The first `count` OpenCL devices, in equal slabs.
fn on<R>(count: usize, body: impl FnOnce() -> R) -> R {
    let names: Vec<_> = (0..count).map(|index| format!("opencl:{index}")).collect();
    schedule::with(schedule::parse("even").unwrap(), || device(&names.join(",")).run(body))
}

const NX: usize = 64;
const PLANES: usize = 4;

/// Each plane takes from a row above or below in another.
#[offload]
fn shift_planes(from: &[u32], to: &mut [u32], ny: usize) {
    for y in 1..ny - 1 {
        for x in 0..NX {
            for q in 0..PLANES {
                let (own, other) =
                    ((q * ny + y) * NX + x, ((q + 1) % PLANES * ny + y + 2 * (q % 2) - 1) * NX + x);
                to[own] = from[own].wrapping_mul(3) ^ from[other];
            }
        }
    }
}

fn planes() {
    for devices in 1..=4 {
        let ny = devices * FULL * 4 / 5 / (2 * PLANES * NX);
        let compute = || {
            let mut now = Buffer::from_iter(0..(PLANES * NX * ny) as u32);
            let mut next = Buffer::filled(7, now.len());
            let step = |_| {
                let (to_device, to_host) = moved(|| shift_planes(&now, &mut next, ny));
                std::mem::swap(&mut now, &mut next);
                to_device + to_host
            };
            let bytes = (0..3).map(step).last().unwrap();
            (Vec::from(now), bytes)
        };
        let (found, bytes) = on(devices, compute);
        assert!(found == device("seq").run(compute).0, "on {devices}");
        // A row of each plane crosses each cut, by way of the host.
        assert_eq!(bytes, (devices - 1) * 2 * PLANES * 4 * NX, "on {devices}");
    }
}

#[test]
fn one_to_four_devices_each_fill_four_fifths_of_their_memory_with_slabs_of_planes() {
    capped(Process::of(|| planes()));
}

/// Its planes are counted only when it runs.
#[offload]
fn mix_species(amounts: &mut [u32], species: usize, cells: usize) {
    for cell in 0..cells {
        let mut sum = 0u32;
        for s in 0..species {
            sum = sum.wrapping_add(amounts[s * cells + cell]);
        }
        for s in 0..species {
            amounts[s * cells + cell] ^= sum;
        }
    }
}

/// Any iteration may use any element of `table`, or of `counts`.
#[offload]
fn look_up(table: &[u32], counts: &mut [u32], x: &mut [u32]) {
    for i in 0..x.len() {
        x[i] = table[i * 7919 % table.len()];
        let bin = x[i] as usize % counts.len();
        counts[bin] = counts[bin].wrapping_add(1);
    }
}

fn chosen_parts() {
    let cells = 2 * FULL * 3 / 4 / 11;
    let mix = || {
        let mut amounts = Buffer::from_iter(0..11 * cells as u32);
        mix_species(&mut amounts, 11, cells);
        (moved(|| mix_species(&mut amounts, 11, cells)), amounts)
    };
    assert!(on(2, mix) == device("seq").run(mix));
    let gather = || {
        let (table, mut counts, mut x) = (Vec::from_iter(0..FULL as u32 / 2), vec![3; FULL / 3], [0; 5000]);
        look_up(&table, &mut counts, &mut x);
        (counts, x)
    };
    assert!(on(1, gather) == device("seq").run(gather));
}

#[test]
fn an_access_that_may_reach_several_allocations_chooses_by_its_index() {
    capped(Process::of(|| chosen_parts()));
}

#[offload]
fn running_total(x: &mut [u32]) -> (u32, usize) {
    let mut total = 0u32;
    for i in 0..x.len() {
        total = total.wrapping_add(x[i]);
        x[i] = total;
    }
    let (mut best, mut at) = (0, 0);
    for i in 0..x.len() {
        if x[i] % 1000 >= best {
            best = x[i] % 1000;
            at = i;
        }
    }
    (total, at)
}

/// The second loop needs the first one's result.
#[offload]
fn less_the_least(x: &mut [u32]) {
    let mut least = u32::MAX;
    for i in 0..x.len() {
        least = least.min(x[i]);
    }
    for i in 0..x.len() {
        x[i] -= least;
    }
}

fn long_arrays() {
    let compute = || {
        let (mut x, y) = (Buffer::filled(1, FULL * 2 / 5), Buffer::from_iter(5..5 + FULL as u32 * 2 / 5));
        add_neighbours(&mut x, &y);
        let bytes = moved(|| add_neighbours(&mut x, &y));
        drop(y);
        let totals = running_total(&mut x);
        let mut copy = Buffer::filled(0, x.len());
        copy.copy_from_slice(&x);
        less_the_least(&mut copy);
        ((Vec::from(copy), totals), bytes)
    };
    let (found, bytes) = on(1, compute);
    assert!(found == device("seq").run(compute).0);
    assert_eq!(bytes, (0, 0));
}

#[test]
fn arrays_longer_than_an_allocation_stay_on_the_device() {
    capped(Process::of(|| long_arrays()));
}

#[offload]
fn smooth(x: &[f32], weights: &[f32], y: &mut [f32]) {
    for i in 1..y.len() - 1 {
        y[i] = weights[x[i] as usize] * (x[i - 1] + x[i + 1]);
    }
}

#[offload]
fn double_in_chunks(x: &mut [f32], chunk: usize) {
    for start in (0..x.len()).step_by(chunk) {
        for i in start..x.len().min(start + chunk) {
            x[i] *= 2.0;
        }
    }
}

fn streams() {
    let (x, weights) = (noise(FULL * 3 / 2), noise(1013));
    let compute = || {
        let (mut y, mut bins) = (vec![0.5; x.len()], [1; 8]);
        let bytes = moved(|| smooth(&x, &weights, &mut y));
        double_in_chunks(&mut y, 1000);
        histogram(&y, &mut bins);
        ((y, bins), bytes)
    };
    let (expected, each) = (device("seq").run(compute).0, 4 * x.len());
    for devices in [1, 2] {
        let (found, (to_device, to_host)) = on(devices, compute);
        assert!(found == expected, "on {devices}");
        // The look-up may fault, so the old outputs go too.
        assert!(
            to_device < 2 * each + each / 100 && to_host == each - 8,
            "{to_device} and {to_host} on {devices}"
        );
    }
    assert!(device("cpu,opencl:0").run(compute).0 == expected);

    let mut bad = x.clone();
    (bad[FULL], bad[FULL + FULL / 3]) = (5000.0, 6000.0);
    let fault = || message_of(|| smooth(&bad, &weights, &mut vec![0.0; bad.len()]));
    assert_eq!(on(1, fault), device("seq").run(fault));
}

#[test]
fn host_arrays_larger_than_the_devices_stream_through_them_on_a_second_queue() {
    if let Some(printed) = capped(Process::of(|| streams())) {
        assert!(printed.contains("a queue without kernels was written to"), "{printed}");
    }
}

#[test]
fn all_includes_an_accelerator() {
    let process = Process::of(|| assert_eq!(device("all").to_string(), "cpu,opencl:0"));
    with_two_devices(
        process,
        &[("POCL_DEVICES", "pthread"), ("LD_PRELOAD", &FLAWED), ("FLAW_ACCELERATOR", "1")],
    );
}
