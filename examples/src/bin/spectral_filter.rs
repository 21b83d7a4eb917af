//! Cleans a noisy image by dropping its short waves, in two ways: with a loop over its spectrum, and with a filter.
//! It needs hetdsl's feature `fft`.

use hetdsl::fft::{Filter, RealFft};
use hetdsl::{Buffer, Complex, offload, random::Random};
use std::f32::consts::TAU;

/// Waves with more periods in the image than this are dropped.
const CUTOFF: usize = 8;

/// Two long waves under `noise`.
#[offload]
fn paint(image: &mut [f32], [rows, columns]: [usize; 2], noise: f32) {
    for j in 0..rows {
        for i in 0..columns {
            let (x, y, pixel) = (i as f32 / columns as f32, j as f32 / rows as f32, j * columns + i);
            let signal = (3.0 * TAU * x).sin() * (2.0 * TAU * y).cos();
            image[pixel] = signal + noise * Random::new(1, pixel as u64).normal_f32();
        }
    }
}

/// Each row of a real image's spectrum has the frequencies from 0 up. The last rows are the negative frequencies.
#[offload]
fn low_pass(waves: &mut [Complex<f32>], rows: usize) {
    let columns = waves.len() / rows;
    for j in 0..rows {
        for i in 0..columns {
            if j.min(rows - j).pow(2) + i * i > CUTOFF * CUTOFF {
                waves[j * columns + i] = Complex::ZERO;
            }
        }
    }
}

#[offload]
fn rms_difference(a: &[f32], b: &[f32]) -> f32 {
    let mut sum = 0.0;
    for i in 0..a.len() {
        sum += (a[i] - b[i]).powi(2);
    }
    f32::sqrt(sum / a.len() as f32)
}

fn main() {
    let shape = [300, 400];
    // Buffers stay on the device from one call to the next.
    let [mut truth, mut noisy, mut clean] = [(); 3].map(|()| Buffer::filled(0.0, shape[0] * shape[1]));
    paint(&mut truth, shape, 0.0);
    paint(&mut noisy, shape, 1.0);
    println!("the noisy image is off by {:.3}", rms_difference(&noisy, &truth));

    let mut fft = RealFft::new(&shape);
    let mut waves = Buffer::filled(Complex::ZERO, fft.spectrum_len());
    fft.forward(&noisy, &mut waves);
    low_pass(&mut waves, shape[0]);
    fft.inverse(&waves, &mut clean);
    println!("after the loop it is off by {:.3}", rms_difference(&clean, &truth));

    // The same in one call, which is faster because the spectrum is never stored.
    let filter =
        Filter::new(&shape, |[j, i, _]| if j * j + i * i > CUTOFF.pow(2) as f64 { 0.0 } else { 1.0 });
    fft.filter(&noisy, &filter, &mut clean);
    println!("after the filter it is off by {:.3}", rms_difference(&clean, &truth));
}
