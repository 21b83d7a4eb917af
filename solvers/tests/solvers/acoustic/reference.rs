//! The method as its equations state it, on full complex spectra by the definition of the transform. It shares
//! nothing with the solver and makes none of its savings.

use super::{Scene, error, versions};
use crate::bioheat::reference::{Grid, Waves, filtered};
use hetdsl::Complex;
use std::f64::consts::{LOG10_E, PI, TAU};

const SHAPE: [usize; 3] = [6, 5, 8];
const SPACING: [f64; 3] = [2e-4, 2.5e-4, 1.8e-4];
const LAYERS: [(usize, f64); 3] = [(1, 2.0), (0, 2.0), (2, 1.5)];
const DT: f64 = 2e-8;
const STEPS: usize = 12;
const POWER: f64 = 1.4;
const REFERENCE: f64 = 1700.0;
/// Those of both masks, with x varying fastest.
const POINTS: [[usize; 3]; 3] = [[4, 1, 2], [2, 3, 2], [1, 0, 5]];

fn varying(least: f64, range: f64, seed: usize) -> Grid {
    Grid::from_shape_fn(SHAPE, |(x, y, z)| {
        least + range * ((seed + 7 * x + 3 * y * y + z * z * x) % 11) as f64 / 11.0
    })
}

fn wave_number(axis: usize, index: usize) -> f64 {
    let (n, index) = (SHAPE[axis] as f64, index as f64);
    TAU * (if 2.0 * index < n { index } else { index - n }) / (n * SPACING[axis])
}

fn isotropic(gain: impl Fn(f64) -> f64) -> Waves {
    let square = |place: [usize; 3]| (0..3).map(|axis| wave_number(axis, place[axis]).powi(2)).sum::<f64>();
    Waves::from_shape_fn(SHAPE, |place| gain(square(place.into()).sqrt()).into())
}

fn derivative(axis: usize, side: f64) -> Waves {
    let factor = |k: f64| Complex::new(0.0, k) * Complex::cis(side * k * SPACING[axis] / 2.0);
    let kappa =
        isotropic(
            |k| if k == 0.0 { 1.0 } else { (REFERENCE * k * DT / 2.0).sin() / (REFERENCE * k * DT / 2.0) },
        );
    kappa * Waves::from_shape_fn(SHAPE, |place| factor(wave_number(axis, <[usize; 3]>::from(place)[axis])))
}

fn layer(axis: usize, shift: f64) -> Grid {
    let (n, size, alpha) = (SHAPE[axis] as f64, LAYERS[axis].0 as f64, LAYERS[axis].1);
    Grid::from_shape_fn(SHAPE, |place| {
        let depth = match <[usize; 3]>::from(place)[axis] as f64 {
            m if m < size => (size - m - shift) / size,
            m if m >= n - size => (m - (n - size - 1.0) + shift) / size,
            _ => 0.0,
        };
        (-alpha * REFERENCE / SPACING[axis] * depth.powi(4) * DT / 2.0).exp()
    })
}

/// The pressure's signal has a row for each point and ends early. That of uz is shared.
fn pressure_sample(point: usize, step: usize) -> f64 {
    if step < 7 { 3e7 * ((1 + point) as f64 + step as f64).sin() } else { 0.0 }
}

fn velocity_sample(step: usize) -> f64 {
    10.0 * (0.7 * step as f64).cos()
}

fn source(value: impl Fn(usize) -> f64) -> Grid {
    let mut field = Grid::zeros(SHAPE);
    POINTS.iter().enumerate().for_each(|(point, &place)| field[place] = value(point));
    filtered(&isotropic(|k| (REFERENCE * k * DT / 2.0).cos()), &field)
}

/// The pressure after each step.
fn pressures([c, rho0, alpha, b_on_a]: &[Grid; 4]) -> Vec<Grid> {
    let nepers = alpha * 100.0 * (1e-6 / TAU).powf(POWER) / (20.0 * LOG10_E);
    let (tau, eta) =
        (-2.0 * &nepers * c.powf(POWER - 1.0), 2.0 * &nepers * c.powf(POWER) * (PI * POWER / 2.0).tan());
    let power = |exponent: f64| isotropic(|k| if k == 0.0 { 0.0 } else { k.powf(exponent) });
    let ([mut u, mut rho], mut p) =
        ([(); 2].map(|()| [(); 3].map(|()| Grid::zeros(SHAPE))), Grid::zeros(SHAPE));
    let step = |step: usize| {
        let mass = rho0 + 2.0 * (&rho[0] + &rho[1] + &rho[2]);
        let mut divergence = Grid::zeros(SHAPE);
        for j in 0..3 {
            let staggered = Grid::from_shape_fn(SHAPE, |place| {
                let mut next = <[usize; 3]>::from(place);
                next[j] = (next[j] + 1).min(SHAPE[j] - 1);
                (rho0[place] + rho0[next]) / 2.0
            });
            let (a, b) = (layer(j, 0.0), layer(j, 0.5));
            u[j] = &b * (&b * &u[j] - DT * filtered(&derivative(j, 1.0), &p) / staggered);
            if j == 2 {
                u[j] += &source(|point| velocity_sample(step) * 2.0 * c[POINTS[point]] * DT / SPACING[j]);
            }
            let e = filtered(&derivative(j, -1.0), &u[j]);
            rho[j] = &a * (&a * &rho[j] - DT * &mass * &e)
                + source(|point| {
                    pressure_sample(point, step) * 2.0 * DT / (3.0 * c[POINTS[point]] * SPACING[1])
                });
            divergence += &e;
        }
        let total = &rho[0] + &rho[1] + &rho[2];
        let losses = &tau * filtered(&power(POWER - 2.0), &(rho0 * divergence))
            - &eta * filtered(&power(POWER - 1.0), &total);
        p = c * c * (&total + losses + b_on_a * &total * &total / (2.0 * rho0));
        p.clone()
    };
    (0..STEPS).map(step).collect()
}

#[test]
fn every_term_in_three_dimensions_is_the_equations() {
    let medium =
        [varying(1400.0, 300.0, 0), varying(900.0, 400.0, 3), varying(0.0, 2.0, 5), varying(4.0, 6.0, 8)];
    let case = format!(
        "grid = {{ shape = {SHAPE:?}, spacing = {SPACING:?}, pml_size = {:?}, pml_alpha = {:?} }}
         time = {{ steps = {STEPS}, dt = {DT:e} }}
         source = {{ p_mask = 'mask.npy', p = 'p.npy', p_normal = 1, u_mask = 'mask.npy', uz = 'uz.npy' }}
         sensor = {{ mask = 'mask.npy', record = ['p', 'p_max', 'p_rms', 'p_final'], record_start_index = 4 }}
         [medium]
         sound_speed = '0.npy'\ndensity = '1.npy'\nalpha_coeff = '2.npy'\nBonA = '3.npy'
         alpha_power = {POWER}\nsound_speed_ref = {REFERENCE}",
        LAYERS.map(|layer| layer.0),
        LAYERS.map(|layer| layer.1),
    );
    let scene = Scene::new(&case)
        .marking("mask", &SHAPE, &POINTS.map(|[x, y, z]| (x * SHAPE[1] + y) * SHAPE[2] + z))
        .with("p", &[3, 7], |at| pressure_sample(at / 7, at % 7))
        .with("uz", &[1, 40], velocity_sample);
    let scene = medium.iter().enumerate().fold(scene, |scene, (index, field)| {
        scene.with(&index.to_string(), &SHAPE, |cell| field.as_slice().unwrap()[cell])
    });

    let fields = pressures(&medium);
    let rows = POINTS.map(|place| fields[3..].iter().map(|p| p[place]).collect::<Vec<_>>());
    let summarised = |summary: fn(&Vec<f64>) -> f64| rows.iter().map(summary).collect::<Vec<_>>();
    let expected = [
        ("p", rows.concat()),
        ("p_max", summarised(|row| row.iter().copied().fold(f64::MIN, f64::max))),
        ("p_rms", summarised(|row| (row.iter().map(|p| p * p).sum::<f64>() / row.len() as f64).sqrt())),
        ("p_final", fields[STEPS - 1].iter().copied().collect()),
    ];
    let in_f64 = versions().into_iter().map(|version| (version + " --precision f64", 1e-12));
    for (flags, tolerance) in in_f64.chain([("--precision f32".into(), 1e-5)]) {
        let run = scene.run(&flags);
        assert_eq!(run.json()["bus_bytes"], 0, "{flags}");
        for (name, values) in &expected {
            let error = error(&run.array(&format!("{name}.npy")).data, values);
            assert!(error < tolerance, "{name} is off by {error:e} with {flags}");
        }
    }
}
