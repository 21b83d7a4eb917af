//! Which loops become kernels, and what may stand in their heads.

use hetdsl::{inspect, offload};
use hetdsl_tests::on_every_device;
use std::collections::BTreeMap;

fn kernels(run: impl FnOnce()) -> Vec<String> {
    inspect(run).into_iter().map(|kernel| kernel.name).collect()
}

#[offload]
fn dot(x: &[i64], y: &[i64]) -> i64 {
    x.iter().zip(y).map(|(a, b)| a * b).sum()
}

#[offload]
fn history(x: &[i64], out: &mut [i64]) -> i64 {
    let mut total = 0;
    for t in 0..out.len() {
        out[t] = dot(&x[t..], x);
        total += out[t];
    }
    total
}

#[test]
fn a_loop_that_calls_an_offloaded_function_stays_on_the_host() {
    on_every_device(|| assert_eq!(history(&[1, 2, 3], &mut [0; 2]), 14 + 8));
    assert_eq!(kernels(|| _ = history(&[1, 2, 3], &mut [0; 1])), ["dot"]);
}

#[offload]
fn idle(a: &[i32], names: &BTreeMap<&str, i32>, log: &mut String) -> Option<usize> {
    for (name, value) in names {
        log.push_str(&format!("{name}={value} "));
    }
    let mut root = 1.0f64;
    for _ in 0..20 {
        root = 0.5 * (root + 4.0 / root);
    }
    for i in 0..a.len() {
        if f64::from(a[i]) > root {
            log.push_str("found");
            return Some(i);
        }
    }
    None
}

#[test]
fn a_loop_with_no_work_for_a_device_stays_on_the_host() {
    let mut log = String::new();
    let launched = kernels(|| assert_eq!(idle(&[1, 2, 3], &BTreeMap::from([("x", 1)]), &mut log), Some(2)));
    assert_eq!((launched.len(), log.as_str()), (0, "x=1 found"));
}

#[offload]
fn prefix(a: &mut [u32], width: usize) {
    #[offload(seq)]
    for i in 1..a.len() {
        a[i] += a[i - 1];
    }
    for j in 0..a.len() / width {
        #[offload(parallel)]
        for i in 0..width {
            a[j * width + i] *= 2;
        }
    }
}

#[test]
fn clauses_choose_the_loop() {
    on_every_device(|| {
        let mut a = [1; 4];
        prefix(&mut a, 2);
        assert_eq!(a, [2, 4, 6, 8]);
    });
    assert!(!inspect(|| prefix(&mut [1; 4], 2))[0].explanation.contains("collapsed"));
}

struct Grid {
    name: String,
    cells: Vec<f32>,
}

impl Grid {
    fn interior(&self) -> usize {
        self.name.len()
    }
}

#[offload]
fn heads(grid: &mut Grid, limits: &[usize], shift: usize) -> f32 {
    let at = |i: usize| i + shift;
    let weight = move |i| at(i) as f32;
    for i in limits[0]..grid.interior() {
        grid.cells[at(i)] = weight(i);
    }
    let (inner, mut total) = (1..limits[1], 0.0);
    for i in inner.clone().rev() {
        total += grid.cells[i];
    }
    for x in grid.cells.iter().filter(|x| **x > 2.0).map(|x| x * 100.0) {
        total += x;
    }
    for x in grid.cells.as_mut_slice().iter_mut().skip(inner.end) {
        *x = -1.0;
    }
    total
}

#[test]
fn host_code_in_a_head_and_host_closures_in_a_body_are_no_obstacle() {
    let grid = || Grid { name: "abc".into(), cells: vec![0.0; 5] };
    on_every_device(|| {
        let mut grid = grid();
        assert_eq!(heads(&mut grid, &[1, 4], 1), 305.0);
        assert_eq!(grid.cells, [0.0, 0.0, 2.0, 3.0, -1.0]);
    });
    assert_eq!(kernels(|| _ = heads(&mut grid(), &[1, 4], 1)), ["heads", "heads_2", "heads_3", "heads_4"]);
}

#[offload]
fn centre(points: &[[f64; 3]]) -> [f64; 3] {
    let mut sum = [0.0; 3];
    for point in points {
        for c in 0..3 {
            sum[c] += point[c];
        }
    }
    sum
}

#[test]
fn a_sum_into_a_fixed_array_keeps_the_outer_loop() {
    let points = [[1.0, 2.0, 3.0]; 50];
    on_every_device(|| assert_eq!(centre(&points), [50.0, 100.0, 150.0]));
    assert!(inspect(|| _ = centre(&points))[0].explanation.contains("reduces `sum_2`"));
}

#[offload]
fn in_closure(a: &mut [u8], large: usize) {
    let mut clear = || {
        const VALUE: u8 = 3;
        #[offload(if(a.len() > large))]
        for x in a.iter_mut() {
            *x = VALUE;
        }
    };
    clear();
}

#[test]
fn a_loop_in_a_host_closure_is_a_kernel() {
    on_every_device(|| {
        let mut a = [0; 2];
        in_closure(&mut a, 1);
        assert_eq!(a, [3; 2]);
    });
    assert_eq!(kernels(|| in_closure(&mut [0], 5)), ["in_closure"]);
}
