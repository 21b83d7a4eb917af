//! The `constant` clause: a link for each value, and the same results as without it.

use crate::support::{has_opencl, on};
use hetdsl::offload;

#[offload]
#[derive(Clone, Copy)]
struct Ring {
    size: usize,
    shift: usize,
}

#[offload]
fn rotate(out: &mut [usize], ring: Ring, scale: usize) {
    #[offload(constant(ring))]
    for i in 0..out.len() {
        out[i] = (i + ring.shift) % ring.size * scale;
    }
}

fn check(size: usize, scale: usize) {
    let mut out = [0; 40];
    rotate(&mut out, Ring { size, shift: 5 }, scale);
    assert_eq!(out, std::array::from_fn(|i| (i + 5) % size * scale));
}

#[test]
fn each_value_has_its_own_kernel_until_there_are_too_many() {
    let text = |size| hetdsl::inspect(|| check(size, 3)).remove(0).opencl;
    on("cpu", || {
        for size in [7, 13, 7] {
            assert!(
                text(size).contains(&format!("% {size}u")) && text(size).contains("scale"),
                "{}",
                text(size)
            );
        }
    });
    if has_opencl() {
        on("opencl", || [(7, 2), (13, 2), (7, 9)].into_iter().for_each(|(size, scale)| check(size, scale)));
    }
    on("cpu", || {
        (1..200).for_each(|size| check(size, 2));
        assert!(text(199).contains("ring_size") && !text(13).contains("ring_size"));
    });
}
