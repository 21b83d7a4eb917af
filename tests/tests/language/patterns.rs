//! Patterns in `let`, `match`, `if let` and parameters.

use crate::{pairs, scattered};
use hetdsl::offload;
use hetdsl_tests::agree;

const LIMIT: i32 = 7;

#[offload]
#[derive(Clone, Copy, Debug)]
struct Point {
    x: i32,
    y: i32,
}

#[test]
fn the_first_arm_that_matches_is_taken() {
    let run = pointwise!(|(x, y): (i32, i32)| -> ([i32; 4], bool) {
        let number = match x {
            i32::MIN..0 => -1,
            0 | LIMIT => 0,
            small @ 1..=3 if small != y => small,
            8.. => 9,
            _ => 5,
        };
        let either = match (x, y) {
            (0, other) | (other, 0) => other,
            (a, b) if a == b => 100,
            (.., last) => -last,
        };
        let shape = match (Point { x, y }) {
            Point { x: 2, y } => y,
            Point { y: ..0, .. } => 1,
            whole @ Point { x, .. } => whole.y * x,
        };
        let float = match [x as f32 * 0.5, 1.0, y as f32] {
            [0.0, ..] => 0,
            [_, _, 1.0..=2.5] => 1,
            [first, .., last] => (first + last) as i32,
        };
        ([number, either, shape, float], matches!((x > y, y), (true, 1 | 2) | (false, -3)))
    });
    agree(|| run(&pairs(&[-3, 0, 1, 2, 5, 7, 12])));
}

#[offload(routine)]
fn cross(&Point { x, y }: &Point, (a, b): (i32, i32)) -> i32 {
    x * b - y * a
}

#[offload]
fn bind(points: &mut [(Point, Option<i32>)], numbers: &[i32]) {
    for i in 0..points.len() {
        let (Point { x, y }, tag) = &mut points[i];
        std::mem::swap(x, y);
        if let Some(count) = tag
            && *count > 2
        {
            *count += *x;
        }
        let (ref mut point, Some(mut left)) = points[i] else { continue };
        while let 1.. = left {
            left -= 4;
            point.x += cross(point, (left, 1)) % 10;
        }
        point.y += match &numbers[..i % 4] {
            [] => 0,
            [only] => *only,
            &[first, .., last] => first * last,
        };
    }
}

#[test]
fn bindings_through_references_change_the_original() {
    let numbers = scattered(40, 20);
    agree(|| {
        let mut points: Vec<_> =
            numbers.iter().map(|&n| (Point { x: n, y: 3 }, (n % 3 > 0).then_some(n))).collect();
        bind(&mut points, &numbers);
        points
    });
}
