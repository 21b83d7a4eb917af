//! Times `hetdsl::fft` in `f32` on the current device, once its spectrum has been checked against rustfft's.
//!
//! ```sh
//! HETDSL_DEVICE=gpu cargo bench -p hetdsl --features fft --bench fft -- complex:4096,4096 real:256,256,256
//! ```
//!
//! A time is the median, over samples, of the mean of a forward and an inverse transform of resident data.
//! `solvers/peers/fft.py` runs this in turn with cuFFT.

use hetdsl::fft::{Fft, RealFft};
use hetdsl::{Buffer, Complex, Device, random::Random};
use std::error::Error;
use std::time::Instant;

const SAMPLES: usize = 9;
const SAMPLE_SECONDS: f64 = 0.02;

fn noise(cell: usize) -> Complex<f32> {
    let mut random = Random::new(0, cell as u64);
    Complex::new(random.f32() - 0.5, random.f32() - 0.5)
}

fn check(found: &[Complex<f32>], expected: &[Complex<f32>]) {
    let allowed = 1e-10 * expected.iter().map(Complex::norm_sqr).fold(0.0, f32::max);
    assert!(found.iter().zip(expected).all(|(a, b)| (a - b).norm_sqr() <= allowed), "the results differ");
}

/// The seconds for each of the two transforms in `there_and_back`.
fn time(mut there_and_back: impl FnMut()) -> f64 {
    let mut sample = |count: usize| {
        hetdsl::wait();
        let start = Instant::now();
        (0..count).for_each(|_| there_and_back());
        hetdsl::wait();
        start.elapsed().as_secs_f64() / count as f64
    };
    sample(2);
    let count = 1 + (SAMPLE_SECONDS / sample(2)) as usize;
    let mut samples = [(); SAMPLES].map(|()| sample(count));
    samples.sort_by(f64::total_cmp);
    samples[SAMPLES / 2] / 2.0
}

fn complex(shape: &[usize], cpu: Device) -> f64 {
    let cells: Vec<_> = (0..shape.iter().product()).map(noise).collect();
    let (mut fft, mut expected, mut data) = (Fft::new(shape), cells.clone(), Buffer::from(cells.clone()));
    cpu.run(|| fft.forward(&mut expected));
    fft.forward(&mut data);
    check(&data, &expected);
    fft.inverse(&mut data);
    check(&data, &cells);
    time(|| {
        fft.forward(&mut data);
        fft.inverse(&mut data);
    })
}

fn real(shape: &[usize], cpu: Device) -> f64 {
    let cells: Buffer<_> = (0..shape.iter().product()).map(|cell| noise(cell).re).collect();
    let (mut fft, mut back) = (RealFft::new(shape), Buffer::filled(0.0, cells.len()));
    let [mut expected, mut waves] = [(); 2].map(|()| Buffer::filled(Complex::ZERO, fft.spectrum_len()));
    cpu.run(|| fft.forward(&cells, &mut expected));
    fft.forward(&cells, &mut waves);
    check(&waves, &expected);
    fft.inverse(&waves, &mut back);
    let [found, wanted] = [&back, &cells].map(|cells| cells.iter().map(Complex::from).collect::<Vec<_>>());
    check(&found, &wanted);
    time(|| {
        fft.forward(&cells, &mut waves);
        fft.inverse(&waves, &mut back);
    })
}

fn main() -> Result<(), Box<dyn Error>> {
    // cargo adds `--bench`.
    let mut rows: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    if rows.is_empty() {
        rows = vec!["complex:4096,4096".into(), "real:4096,4096".into()];
    }
    println!("{}", Device::default().name());
    for row in rows {
        let (measure, shape): (fn(&[usize], Device) -> f64, _) = match row.split_once(':') {
            Some(("complex", shape)) => (complex, shape),
            Some(("real", shape)) => (real, shape),
            _ => return Err(format!("a row is complex:NX,.. or real:NX,.., not {row}").into()),
        };
        let shape = shape.split(',').map(str::parse).collect::<Result<Vec<_>, _>>()?;
        println!("{row:<24}{:>12.4} ms", 1e3 * measure(&shape, "cpu".parse()?));
    }
    Ok(())
}
