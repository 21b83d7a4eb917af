//! Whatever is passed for a slice, and whatever the host does to it between kernels, no copy is stale.

use crate::support::{device, has_opencl, on, on_every_device};
use hetdsl::{Buffer, Device, offload};
use hetdsl_unchecked::{add, bump, ramp, total};
use std::rc::Rc;
use std::sync::{Arc, Mutex};

#[test]
fn every_kind_of_array_is_taken() {
    on_every_device(|| {
        let (shared, counted) = (Arc::new(Buffer::from([1, 2])), Rc::<[u32]>::from([10, 20]));
        let (mut boxed, mut fixed, locked) = (Box::<[u32]>::from([0, 0]), [0; 2], Mutex::new(vec![0; 2]));
        add(&shared, &counted, &mut boxed);
        add(&boxed, &boxed, &mut fixed);
        add(&fixed, &*shared, &mut locked.lock().unwrap());
        assert_eq!(locked.into_inner().unwrap(), [23, 46]);
    });
}

#[test]
fn empty_arrays_are_fine() {
    on_every_device(|| {
        let (mut empty, mut full) = (Buffer::filled(1, 0), Buffer::filled(1, 3));
        bump(&mut empty);
        bump(&mut []);
        bump(full.slice_mut(3..));
        assert_eq!((total(&empty), total(&[]), total(&full)), (0, 0, 3));
    });
}

#[test]
fn memory_at_the_same_address_is_not_taken_for_the_same_data() {
    on_every_device(|| {
        let mut a = vec![1; 100];
        assert_eq!(total(&a), 100);
        a.fill(2);
        assert_eq!(total(&a), 200);
    });
}

#[test]
fn a_local_vec_may_be_resized_between_kernels() {
    #[offload]
    fn grow(rounds: usize) -> Vec<u32> {
        let mut a = vec![0u32; 2];
        for _ in 0..rounds {
            bump(&mut a);
            a.push(10);
            a.shrink_to_fit();
            a[0] += 100;
        }
        bump(&mut a);
        a
    }
    on_every_device(|| assert_eq!(grow(3), [304, 4, 13, 12, 11]));
}

#[test]
fn an_early_return_and_a_panic_both_write_back() {
    #[offload]
    fn bump_and_leave(a: &mut [u32], panics: bool) -> Option<u32> {
        bump(a);
        assert!(!panics);
        None?
    }
    on_every_device(|| {
        let mut a = [0; 5];
        assert_eq!(bump_and_leave(&mut a, false), None);
        crate::support::panic_of(|| bump_and_leave(&mut a, true));
        assert_eq!(a, [2; 5]);
    });
}

#[test]
fn elements_of_any_size_are_filled() {
    #[offload]
    fn copy<const N: usize>(from: &[[u16; N]], to: &mut [[u16; N]]) {
        for i in 0..to.len() {
            to[i] = from[i];
        }
    }
    fn check<const N: usize>() {
        let value = std::array::from_fn(|i| i as u16 + 1);
        let (from, mut to) = (Buffer::filled(value, 37), vec![[0; N]; 35]);
        copy(from.slice(2..), &mut to);
        assert_eq!(to, [value; 35]);
    }
    on_every_device(|| _ = (check::<3>(), check::<4>()));
}

#[test]
fn large_fills_and_copies_on_the_host_reach_every_element_and_no_other() {
    const LEN: usize = 2_200_003;
    on("cpu", || {
        let (sevens, mut copy) = (Buffer::filled(7, LEN), vec![0; LEN + 2]);
        assert_eq!(total(&sevens), 7 * LEN as u64);
        let mut target = Buffer::from(copy.clone());
        target.slice_mut(1..=LEN).copy_from_slice(&sevens);
        copy[1..=LEN].copy_from_slice(&sevens);
        assert!(target == copy);
    });
}

/// Applies seeded random operations to two buffers, on all of `devices` in turn, and to two `Vec`s.
pub fn agrees_with_vectors(devices: &[Device]) {
    const LEN: usize = 700;
    let mut state = 0x2545_f491_4f6c_dd1d_u64;
    let mut below = |bound: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize % bound
    };
    let (mut a, mut b) = (Buffer::from(ramp(LEN)), Buffer::filled(5, LEN));
    let (mut x, mut y) = (ramp(LEN), vec![5; LEN]);
    for step in 0..1500 {
        let len = below(LEN + 1);
        let [to, from] = [(); 2].map(|()| below(LEN - len + 1)).map(|start| start..start + len);
        let (i, j, value) = (below(LEN), below(LEN), below(1000) as u32);
        devices[below(devices.len())].run(|| match below(10) {
            0 | 1 => {
                bump(a.slice_mut(to.clone()));
                x[to].iter_mut().for_each(|element| *element += 1);
            }
            2 => _ = (a.slice_mut(to.clone()).fill(value), x[to].fill(value)),
            3 => {
                a.slice_mut(to.clone()).copy_from_slice(b.slice(from.clone()));
                x[to].copy_from_slice(&y[from]);
            }
            4 => _ = (a.swap(i, j), x.swap(i, j), a[j] += value, x[j] += value),
            5 => _ = (std::mem::swap(&mut a, &mut b), std::mem::swap(&mut x, &mut y)),
            6 => (i..LEN).step_by(j + 1).take(20).for_each(|k| (a[k], x[k]) = (b[k], y[k])),
            7 => assert_eq!(a[to.clone()], x[to], "step {step}"),
            _ => assert_eq!(total(a.slice(to.clone())), x[to].iter().map(|v| *v as u64).sum(), "step {step}"),
        });
    }
    assert_eq!((Vec::from(a), Vec::from(b)), (x, y));
}

#[test]
fn random_operations_on_the_host_and_a_device_agree_with_vectors() {
    let names = if has_opencl() { &["cpu", "opencl", "opencl", "opencl"][..] } else { &["cpu", "seq"] };
    on("cpu", || agrees_with_vectors(&names.iter().map(|name| device(name)).collect::<Vec<_>>()));
}
