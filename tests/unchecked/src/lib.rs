//! Small kernels for the runtime's tests. The workspace builds them without debug assertions, so that their launches
//! do not wait, as in a release build.

use hetdsl::offload;

#[offload]
pub fn bump(a: &mut [u32]) {
    for i in 0..a.len() {
        a[i] += 1;
    }
}

#[offload]
pub fn add(a: &[u32], b: &[u32], sum: &mut [u32]) {
    for i in 0..sum.len() {
        sum[i] = a[i] + b[i];
    }
}

#[offload]
pub fn total(a: &[u32]) -> u64 {
    let mut total = 0;
    for i in 0..a.len() {
        total += a[i] as u64;
    }
    total
}

#[offload]
pub fn gather(a: &[u32], at: &[usize], out: &mut [u32]) {
    for i in 0..out.len() {
        out[i] = a[at[i]];
    }
}

/// The line of `gather`'s body.
pub const GATHER_LINE: u32 = line!() - 5;

pub fn ramp(len: usize) -> Vec<u32> {
    (0..len as u32).collect()
}
