//! An ndarray in any memory order, and updates that become atomic.

use hetdsl::offload;
use ndarray::{Array2, ArrayView2};

#[offload]
fn histogram(image: ArrayView2<'_, u8>, bins: &mut [u32]) {
    let (rows, columns) = image.dim();
    for j in 0..rows {
        for i in 0..columns {
            bins[image[[j, i]] as usize * bins.len() / 256] += 1;
        }
    }
}

fn main() {
    let image = Array2::from_shape_fn((480, 640), |(j, i)| (i * j / 1200) as u8);
    let mut bins = [0; 8];
    histogram(image.t(), &mut bins);
    println!("{bins:?}");
}
