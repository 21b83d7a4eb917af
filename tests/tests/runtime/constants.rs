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

/// Reverses each row of a tile that is filled with -1 and then given its first `given` elements.
#[offload]
fn reverse_rows(data: &mut [i32], given: usize) {
    #[offload(gang, vector_length(32), constant(given))]
    for row in 0..data.len() / 64 {
        let mut tile = [-1; 64];
        #[offload(vector)]
        for i in 0..given {
            tile[i] = data[row * 64 + i];
        }
        #[offload(vector)]
        for i in 0..64 {
            data[row * 64 + i] = tile[63 - i];
        }
    }
}

#[test]
fn a_tile_is_filled_only_if_its_first_values_are_read() {
    for given in [64, 63] {
        let check = || {
            let mut data: Vec<i32> = (0..192).collect();
            reverse_rows(&mut data, given);
            let expected = (0..192).map(|k| if 63 - k % 64 < given as i32 { k ^ 63 } else { -1 });
            assert_eq!(data, expected.collect::<Vec<_>>());
        };
        on("cpu", || {
            let text = hetdsl::inspect(check).remove(0).opencl;
            assert_eq!(text.contains("] = -1;"), given < 64, "{text}");
        });
        if has_opencl() {
            on("opencl", check);
        }
    }
}
