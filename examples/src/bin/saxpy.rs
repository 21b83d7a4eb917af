//! The smallest use: one loop, on whichever device `HETDSL_DEVICE` names.

use hetdsl::offload;

#[offload]
fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
    for i in 0..y.len() {
        y[i] += a * x[i];
    }
}

fn main() {
    let x: Vec<f32> = (0..1_000_000).map(|i| i as f32).collect();
    let mut y = vec![1.0; x.len()];
    saxpy(2.0, &x, &mut y);
    println!("y[10] = {}", y[10]);

    for kernel in hetdsl::inspect(|| saxpy(2.0, &x, &mut y)) {
        println!("{}: {}\n\n{}", kernel.name, kernel.explanation, kernel.opencl);
    }
}
