//! ndarrays in any order, with negative strides and with gaps.

use crate::support::{moved, on_every_device, on_opencl};
use hetdsl::offload;
use ndarray::{Array, Array2, Array3, ArrayView2, ArrayViewMut2, ShapeBuilder, s};

#[offload]
fn accumulate(a: ArrayView2<i32>, mut out: ArrayViewMut2<i32>, times: usize) {
    let (rows, columns) = out.dim();
    for _ in 0..times {
        for j in 0..rows {
            for i in 0..columns {
                out[[j, i]] += a[[j, i]];
            }
        }
    }
}

fn numbered(shape: impl ShapeBuilder<Dim = ndarray::Ix2>) -> Array2<i32> {
    Array::from_shape_fn(shape, |(j, i)| (100 * j + i) as i32)
}

#[test]
fn every_pair_of_layouts_agrees_with_ndarray_and_leaves_the_gaps_alone() {
    let cuts = [s![..4, ..6], s![..4;-1, ..6;-1], s![..;2, ..;-2], s![4..;-1, 1..;2], s![2..6, 3..9]];
    let parents = [numbered((8, 12)), numbered((8, 12).f())];
    on_every_device(|| {
        let layouts = || parents.iter().flat_map(|parent| cuts.iter().map(move |cut| (parent, cut)));
        for ((source, from), (target, to)) in layouts().flat_map(|a| layouts().map(move |b| (a, b))) {
            let (mut got, mut expected) = (target.clone(), target.clone());
            accumulate(source.slice(from), got.slice_mut(to), 2);
            expected.slice_mut(to).scaled_add(2, &source.slice(from));
            assert_eq!(got, expected);
        }
    });
}

#[test]
fn reversed_broadcast_thin_and_empty_arrays_work() {
    on_every_device(|| {
        let (row, cube) = (numbered((1, 5)), Array3::from_elem((3, 4, 5), 1));
        let mut out = Array2::zeros((3, 5));
        accumulate(row.broadcast((3, 5)).unwrap(), out.slice_mut(s![..;-1, ..;-1]), 1);
        accumulate(cube.slice(s![.., 2, ..]), out.view_mut(), 1);
        accumulate(row.slice(s![.., 2..]).t(), out.slice_mut(s![.., 4..]), 1);
        accumulate(row.view(), out.slice_mut(s![..0, ..;-2]), 1);
        assert_eq!(out, ndarray::array![[5, 4, 3, 2, 3], [5, 4, 3, 2, 4], [5, 4, 3, 2, 5]]);
    });
}

#[test]
fn interleaved_views_of_one_array_do_not_disturb_each_other() {
    on_every_device(|| {
        let mut both = numbered((2, 4));
        let (even, odd) = both.multi_slice_mut((s![.., ..;2], s![.., 1..;2]));
        accumulate(even.view(), odd, 3);
        assert_eq!(both, ndarray::array![[0, 1, 2, 9], [100, 401, 102, 409]]);
    });
}

#[test]
fn only_a_views_own_elements_move_and_only_once() {
    on_opencl(|| {
        let (a, mut out) = (numbered((50, 2)), numbered((50, 1000)));
        assert_eq!(moved(|| accumulate(a.view(), out.slice_mut(s![.., ..;500]), 5)), (800, 400));
    });
}

#[test]
fn writing_a_shared_array_leaves_its_other_owner_unchanged() {
    #[offload]
    fn negate(a: &mut ndarray::ArcArray1<i32>) {
        for i in 0..a.len() {
            a[i] = -a[i];
        }
    }
    on_every_device(|| {
        let original = ndarray::rcarr1(&[1, 2]);
        let mut copy = original.clone();
        negate(&mut copy);
        assert_eq!((original.to_vec(), copy.to_vec()), (vec![1, 2], vec![-1, -2]));
    });
}
