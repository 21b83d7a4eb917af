//! What the macro assumes from syntax, rustc checks.
use hetdsl::offload;
use std::hint::black_box;

#[derive(Clone, Copy)]
struct Plain {
    x: f32,
}

#[offload]
fn element(a: &mut [Plain]) {
    for i in 0..a.len() {
        a[i].x = 0.0;
    }
}

#[offload]
fn callee(a: &mut [f32]) {
    for i in 0..a.len() {
        a[i] = black_box(1.0);
    }
}

#[offload]
fn method(a: &mut [u32]) {
    for i in 0..a.len() {
        a[i] = a[i].to_le();
    }
}

#[offload]
fn forgetful(a: &[f32]) -> f32 {
    let mut top = 0.0;
    for &x in a {
        top = if top > x { top } else { x };
    }
    top
}

fn main() {}
