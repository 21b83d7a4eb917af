//! Structs, tuples, enums and `bool`s in arrays, laid out as rustc chose.

use hetdsl::offload;
use hetdsl_tests::agree;
use ndarray::{Array2, Array3, ArrayView2, ArrayViewMut1, s};

#[offload]
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum Phase {
    Solid = -2,
    Liquid = 5,
    Gas,
}

#[offload]
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(align(32))]
struct Aligned(u8, f32);

#[offload]
#[derive(Clone, Copy, Debug, PartialEq)]
struct Cell {
    alive: bool,
    mass: f64,
    counts: [u16; 3],
    phase: Phase,
    pair: (u8, i64, bool),
    inner: Aligned,
    next: Option<u32>,
}

#[offload]
fn update(old: &[Cell], new: &mut [Cell], flags: &mut [bool], model: Cell) {
    for i in 0..old.len() {
        let mut cell = if old[i] == model { Cell { mass: -1.0, ..model } } else { old[i] };
        cell.counts[i % 3] += cell.phase as u16 % 7;
        cell.pair = (cell.inner.0, -cell.pair.1, !cell.alive);
        cell.phase = if cell.phase < Phase::Liquid { Phase::Gas } else { Phase::Solid };
        new[i] = cell;
        new[i].counts[(i + 1) % 3] = old[i].counts[i % 3];
        new[i].inner.1 += model.inner.1;
        new[i].next = old[i].next.xor(cell.alive.then_some(8));
        flags[i] ^= cell.alive;
    }
}

#[test]
fn padded_and_reordered_fields() {
    let cell = |n: u8| Cell {
        alive: n % 3 == 1,
        mass: f64::from(n) / 3.0,
        counts: [1, n.into(), 3],
        phase: [Phase::Solid, Phase::Liquid, Phase::Gas][usize::from(n / 2 % 3)],
        pair: (n, i64::from(n) << 40, true),
        inner: Aligned(n + 1, 0.5),
        next: (n & 1 == 0).then_some(n.into()),
    };
    agree(|| {
        let (mut new, mut flags) = ([cell(0); 13], [true; 13]);
        update(&(0..13).map(cell).collect::<Vec<_>>(), &mut new, &mut flags, cell(4));
        (new, flags)
    });
}

#[test]
fn options_with_a_tag_and_with_a_niche() {
    type Options = (Option<bool>, Option<Phase>, Option<f64>, Option<(u8, u32)>, Option<()>);
    let run = pointwise!(|(flag, phase, number, pair, unit): Options| -> Options {
        let phase_after = if flag == Some(true) { None } else { phase.or(Some(Phase::Liquid)) };
        let pair_after = if unit.is_some() { pair.map(|(a, b)| (a + 1, b)) } else { None };
        (
            phase.map(|phase| phase == Phase::Gas),
            phase_after,
            number.map(|x| x * 2.0),
            pair_after,
            flag.map(|_| ()),
        )
    });
    let inputs = [
        (None, None, None, None, None),
        (Some(true), Some(Phase::Gas), Some(1.5), Some((1, 2)), Some(())),
        (Some(false), Some(Phase::Solid), None, Some((3, 4)), None),
    ];
    agree(|| run(&inputs));
}

#[offload]
fn contract(cube: &Array3<i32>, weights: ArrayView2<i32>, mut out: ArrayViewMut1<i32>) {
    for k in 0..out.len() {
        let (_, rows, _) = cube.dim();
        let mut sum = (weights.ndim() + weights.shape()[0]) as i32;
        for j in 0..rows {
            for i in 0..weights.ncols() {
                sum += cube[(k, j, i)] * weights[[j, i]];
            }
        }
        let (row, column) = (weights.row(k % weights.nrows()), weights.column(1));
        let mixed = weights.iter().fold(0, |hash, weight| (hash * 3 + weight) % 1009);
        out[k] = sum + row.iter().sum::<i32>() * column[2] + weights.get([k, k]).copied().unwrap_or(mixed);
    }
}

#[test]
fn ndarrays_in_any_memory_order() {
    let cube = Array3::from_shape_fn((4, 3, 6), |(i, j, k)| (i * 31 + j * 7 + k) as i32).reversed_axes();
    let weights = Array2::from_shape_fn((4, 6), |(i, j)| (i * i + j) as i32);
    agree(|| {
        let mut out = Array2::zeros((6, 2));
        contract(&cube, weights.slice(s![..;-1, ..;2]).t(), out.slice_mut(s![..;-1, 1]));
        out
    });
}
