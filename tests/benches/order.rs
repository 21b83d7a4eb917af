//! Loops whose results depend on the order of their iterations, beside the same source as serial Rust.
//!
//! `cargo bench -p hetdsl-tests --bench order -- [--len N] [--alone] [DEVICE..]`
//!
//! Results are checked first. A time is the median of runs that take turns, with the arrays resident.
//! `solvers/peers/cub.cu` times the same work in CUB.

use clap::Parser;
use hetdsl::{Buffer, Device, offload};
use rayon::prelude::*;
use std::time::Instant;

#[derive(Parser)]
struct Options {
    #[arg(default_values = ["cpu"])]
    devices: Vec<Device>,
    /// How many numbers are scanned and compacted. A quarter as many are sorted and binned.
    #[arg(long, default_value_t = 1 << 26)]
    len: usize,
    /// Only the rows whose names start so.
    #[arg(long, num_args = 1..)]
    only: Vec<String>,
    /// Check against rayon or serial Rust, but time only the devices.
    #[arg(long)]
    alone: bool,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

const ROUNDS: usize = 5;

type Pair = (u32, u32);

#[offload(routine)]
fn noise(place: usize) -> u32 {
    let mixed = (place as u32).wrapping_mul(2_654_435_761);
    (mixed ^ mixed >> 15).wrapping_mul(2_246_822_519)
}

#[offload]
fn numbers(a: &mut [i32], out: &mut [i32]) {
    for i in 0..a.len() {
        (a[i], out[i]) = ((noise(i) >> 28) as i32 - 8, 0);
    }
}

#[offload]
fn pairs(a: &mut [Pair], out: &mut [Pair]) {
    for i in 0..a.len() {
        a[i] = (noise(i), i as u32);
        out[i] = a[i];
    }
}

#[offload]
fn scan(a: &[i32], totals: &mut [i32]) {
    let mut total = 0i32;
    for (out, &x) in totals.iter_mut().zip(a) {
        total = total.wrapping_add(x);
        *out = total;
    }
}

#[offload]
fn compact(a: &[i32], kept: &mut [i32]) {
    let mut count = 0;
    for &x in a {
        if x < 0 {
            kept[count] = x;
            count += 1;
        }
    }
}

#[offload]
fn sort(pairs: &mut [Pair]) {
    pairs.sort_by_key(|pair| pair.0);
}

#[offload]
fn bin(pairs: &[Pair], binned: &mut [Pair]) {
    let cells = pairs.len().div_ceil(8);
    let cell_of = |pair: Pair| ((u64::from(pair.0) * cells as u64) >> 32) as usize;
    let mut next = vec![0u32; cells + 1];
    for &pair in pairs {
        next[cell_of(pair) + 1] += 1;
    }
    for cell in 1..=cells {
        next[cell] += next[cell - 1];
    }
    for &pair in pairs {
        binned[next[cell_of(pair)] as usize] = pair;
        next[cell_of(pair)] += 1;
    }
}

/// Takes an input and an output.
type Work<T> = fn(&mut Buffer<T>, &mut Buffer<T>);

fn row<T>(options: &Options, name: &str, len: usize, [fill, run]: [Work<T>; 2], rayon: Option<Work<T>>)
where
    T: Copy + Default + PartialEq + Send + Sync + 'static,
{
    if !options.only.is_empty() && !options.only.iter().any(|start| name.starts_with(start)) {
        return;
    }
    let serial: Device = "seq".parse().expect("needs nothing installed");
    let baseline = rayon.map_or(("seq".into(), serial, run), |run| ("rayon".into(), serial, run));
    let versions = options.devices.iter().map(|&device| (device.to_string(), device, run));
    let versions: Vec<(String, _, _)> = [baseline].into_iter().chain(versions).collect();
    let mut arrays: Vec<_> =
        versions.iter().map(|_| [(); 2].map(|()| Buffer::filled(T::default(), len))).collect();
    let mut times = vec![Vec::new(); versions.len()];
    for round in 0..=ROUNDS {
        let turns =
            versions.iter().zip(&mut arrays).zip(&mut times).skip(usize::from(options.alone && round > 0));
        for (((_, device, run), [a, out]), times) in turns {
            device.run(|| {
                fill(a, out);
                hetdsl::wait();
                let start = Instant::now();
                run(a, out);
                hetdsl::wait();
                times.extend((round > 0).then(|| start.elapsed().as_secs_f64() * 1e3));
            });
        }
        assert!(round > 0 || arrays.iter().all(|own| own[1][..] == arrays[0][1][..]), "{name} differs");
    }
    print!("{name:12} n = {len:<11}");
    for ((version, ..), times) in versions.iter().zip(&mut times).filter(|(_, times)| !times.is_empty()) {
        times.sort_by(f64::total_cmp);
        print!("  {version} {:9.3} ms", times[ROUNDS / 2]);
    }
    println!();
}

fn main() {
    let options = Options::parse();
    // `cargo test --all-targets` runs this too, without `--bench`.
    let len = if options.bench { options.len } else { 4000 };
    let (numbers, pairs): (Work<_>, Work<_>) = (|a, out| numbers(a, out), |a, out| pairs(a, out));
    row(&options, "scan", len, [numbers, |a, out| scan(a, out)], None);
    row(&options, "compaction", len, [numbers, |a, out| compact(a, out)], None);
    row(
        &options,
        "sort",
        len / 4,
        [pairs, |_, out| sort(out)],
        Some(|_, out| out.par_sort_by_key(|pair| pair.0)),
    );
    row(&options, "binning", len / 4, [pairs, |a, out| bin(a, out)], None);
}
