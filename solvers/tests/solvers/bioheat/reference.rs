//! The method as its equations state it, on full complex spectra by the definition of the transform. It shares
//! nothing with the solver and makes none of its savings.

use hetdsl::Complex;
use ndarray::{Array1, Array3, Axis};
use std::f64::consts::TAU;

pub type Grid = Array3<f64>;
pub type Waves = Array3<Complex<f64>>;

pub struct Medium {
    pub spacing: [f64; 3],
    pub p1: Grid,
    pub p2: Grid,
    pub perfusion: Grid,
    pub arterial: Grid,
    pub diffusion_reference: f64,
    pub perfusion_reference: f64,
}

fn transform(mut waves: Waves, sign: f64) -> Waves {
    for axis in 0..3 {
        for mut line in waves.lanes_mut(Axis(axis)) {
            let n = line.len();
            let term = |k: usize, j: usize| line[j] * Complex::cis(sign * TAU * (j * k) as f64 / n as f64);
            let sums = Array1::from_shape_fn(n, |k| (0..n).map(|j| term(k, j)).sum());
            line.assign(&sums);
        }
    }
    waves
}

/// F⁻¹[factor·F field]
pub fn filtered(factor: &Waves, field: &Grid) -> Grid {
    transform(factor * transform(field.mapv(Complex::from), -1.0), 1.0).mapv(|z| z.re / field.len() as f64)
}

impl Medium {
    pub fn step(&self, temperature: &mut Grid, dose: &mut Grid, heat: &Grid, dt: f64) {
        let shape: [usize; 3] = temperature.dim().into();
        let k = |axis: usize, index: usize| {
            let (n, index) = (shape[axis] as f64, index as f64);
            TAU * (if 2.0 * index < n { index } else { index - n }) / (n * self.spacing[axis])
        };
        let kappa = Waves::from_shape_fn(shape, |(x, y, z)| {
            let squared = k(0, x).powi(2) + k(1, y).powi(2) + k(2, z).powi(2);
            let z = dt * (self.diffusion_reference * squared + self.perfusion_reference);
            Complex::from(-(-z).exp_m1() / z)
        });
        let mut rate = &self.p1 * filtered(&kappa, heat)
            - &self.perfusion * filtered(&kappa, &(&*temperature - &self.arterial));
        for axis in 0..3 {
            let g = Waves::from_shape_fn(shape, |place| {
                let index = <[usize; 3]>::from(place)[axis];
                let slope = if 2 * index == shape[axis] { 0.0 } else { k(axis, index) };
                Complex::new(0.0, slope) * kappa[place].sqrt()
            });
            rate += &(&self.p1 * filtered(&g, &(&self.p2 * filtered(&g, temperature))));
        }
        *temperature += &(rate * dt);
        dose.zip_mut_with(temperature, |dose, &celsius| match celsius {
            43.0.. => *dose += dt / 60.0 * 0.5f64.powf(43.0 - celsius),
            37.0.. => *dose += dt / 60.0 * 0.25f64.powf(43.0 - celsius),
            _ => {}
        });
    }
}
