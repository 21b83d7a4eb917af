//! A time loop round two kernels, one with a reduction. The grids stay on the device throughout.

use hetdsl::offload;

/// Relaxes the inside of an `n` × `n` plate to its steady temperature. Returns the number of sweeps.
#[offload]
fn relax(plate: &mut [f32], n: usize, tolerance: f32) -> usize {
    let mut next = plate.to_vec();
    let mut sweeps = 0;
    loop {
        let mut change = 0.0f32;
        for j in 1..n - 1 {
            for i in 1..n - 1 {
                let k = j * n + i;
                next[k] = 0.25 * (plate[k - 1] + plate[k + 1] + plate[k - n] + plate[k + n]);
                change = change.max((next[k] - plate[k]).abs());
            }
        }
        plate.copy_from_slice(&next);
        sweeps += 1;
        if change < tolerance {
            return sweeps;
        }
    }
}

fn main() {
    let n = 65;
    let mut plate = vec![0.0; n * n];
    plate[..n].fill(100.0);
    let sweeps = relax(&mut plate, n, 1e-3);
    println!("after {sweeps} sweeps the centre is at {:.1} °C", plate[n * n / 2]);
    println!("{:?}", hetdsl::stats());
}
