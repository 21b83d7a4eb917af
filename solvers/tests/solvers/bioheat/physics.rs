//! The temperatures and doses.

use super::reference::{Grid, Medium};
use super::{Study, assert_close, field, solve};
use crate::support::{device, hetsolve, parallel_versions};
use hetsolve::{Kernels, Precision};
use std::f64::consts::{PI, TAU};

const MEDIUM: &str = "[medium]\ndensity = 1000\nspecific_heat = 4000\nthermal_conductivity = 0.5\n";
const DIFFUSIVITY: f64 = 0.5 / 4e6;
const BLOOD: &str = "perfusion_coeff = 0.02\nblood_ambient_temperature = 37\n";

/// In a homogeneous medium the method is exact for any step, so each wave relaxes to where source and loss balance.
#[test]
fn a_wave_in_three_dimensions_decays_exactly_under_each_boundary() {
    const SHAPE: [usize; 3] = [6, 5, 4];
    type Mode = (fn(f64) -> f64, fn(f64, f64) -> f64, f64);
    // Each has its wave, the wave's phase in a cell of an axis of n, and the temperature about which it swings.
    let modes: [(&str, Mode); 3] = [
        ("periodic", (f64::sin, |cell, n| TAU * cell / n + 0.3, 37.0)),
        ("insulating", (f64::cos, |cell, n| PI * cell / (n - 1.0), 37.0)),
        ("conducting", (f64::sin, |cell, n| 2.0 * PI * (cell + 1.0) / (n + 1.0), 0.0)),
    ];
    for (boundary, (wave, phase, level)) in modes {
        let spacing = [1e-3, 2e-3, 1.5e-3];
        let phase = |axis: usize, cell: f64| phase(cell, SHAPE[axis] as f64);
        let k2: f64 =
            (0..3).map(|axis| ((phase(axis, 1.0) - phase(axis, 0.0)) / spacing[axis]).powi(2)).sum();
        let swing = |size: f64, level: f64| {
            field(SHAPE, |cell| {
                level + size * (0..3).map(|axis| wave(phase(axis, cell[axis]))).product::<f64>()
            })
        };
        let study = Study::new(format!(
            "[grid]\nshape = {SHAPE:?}\nspacing = {spacing:?}\nboundary = '{boundary}'\n{MEDIUM}perfusion_coeff = 0.02\n\
             blood_ambient_temperature = {level}\n[source]\nT0 = 'T0.npy'\nQ = 'Q.npy'\n[[phase]]\nsteps = 3\ndt = 2"
        ));
        let solved = study
            .with("T0.npy", &SHAPE, &swing(5.0, level))
            .with("Q.npy", &SHAPE, &swing(4e5, 0.0))
            .run()
            .unwrap();
        let decay = DIFFUSIVITY * k2 + 0.02;
        let balance = 4e5 / 4e6 / decay;
        let expected = swing(balance + (5.0 - balance) * (-6.0 * decay).exp(), level);
        assert_close(&solved.array("T").data, &expected, 1e-12, 0.0, boundary);
    }
}

/// Between walls at 0 °C, T = Ta·(1 − cosh(x/d)/cosh(L/d)), where d = √(D/P) and the walls are at ±L.
#[test]
fn blood_warms_a_slab_between_cold_walls() {
    let study = Study::new(format!(
        "[grid]\nshape = [199, 1]\nspacing = [1e-4, 1e3]\nboundary = 'conducting'\n{MEDIUM}{BLOOD}\
         [source]\nT0 = 20\n[phase]\nsteps = 1\ndt = 1e5"
    ));
    let depth = (DIFFUSIVITY / 0.02).sqrt();
    let expected = field([199, 1, 1], |[x, ..]| {
        37.0 * (1.0 - ((x - 99.0) * 1e-4 / depth).cosh() / (0.01 / depth).cosh())
    });
    assert_close(&study.run().unwrap().array("T").data, &expected, 0.01, 0.0, "the slab");
}

#[test]
fn the_dose_follows_its_definition() {
    let celsius = [36.9, 37.5, 41.0, 43.0, 44.0, 51.0];
    let study = Study::new(
        "[grid]\nshape = 6\nspacing = 1\n[medium]\ndiffusion_coeff = 0\n[source]\nT0 = 'T0.npy'\n[phase]\nsteps = 2\ndt = 30",
    );
    let solved = study.with("T0.npy", &[6], &celsius).run().unwrap();
    assert_close(
        &solved.array("cem43").data,
        &[0.0, 0.25f64.powf(5.5), 0.0625, 1.0, 2.0, 256.0],
        0.0,
        1e-12,
        "cem43",
    );
    assert_eq!(solved.summary.keys()["lesion_cells"], 1);
}

/// The middle axis is a prime too large for a butterfly, and every coefficient varies.
#[test]
fn every_version_agrees_with_an_independent_reference() {
    const SHAPE: [usize; 3] = [6, 17, 4];
    let noise = |seed: u64, low: f64, high: f64| {
        let mut random = fastrand::Rng::with_seed(seed);
        Grid::from_shape_simple_fn(SHAPE, || low + (high - low) * random.f64())
    };
    let (density, heat, mut temperature) =
        (noise(1, 900.0, 1200.0), noise(2, 0.0, 4e6), noise(3, 35.0, 46.0));
    let (p1, p2, perfusion) = (1.0 / (&density * 3600.0), noise(4, 0.3, 0.6), noise(5, 0.01, 0.05));
    let medium = Medium {
        spacing: [1e-3, 7e-4, 1.3e-3],
        diffusion_reference: (&p1 * &p2).mean().unwrap(),
        perfusion_reference: perfusion.fold(f64::MAX, |low, &p| low.min(p)),
        arterial: noise(6, 36.0, 38.0),
        p1,
        p2,
        perfusion,
    };
    let sensors = [[4, 2, 0], [1, 9, 0], [0, 0, 3]];
    let mask = Grid::from_shape_fn(SHAPE, |place| f64::from(sensors.contains(&place.into())));
    let case = format!(
        "[grid]\nshape = {SHAPE:?}\nspacing = {:?}\nboundary = 'periodic'\n[medium]\ndensity = 'density.npy'\nspecific_heat = 3600\n\
         thermal_conductivity = 'K.npy'\nperfusion_coeff = 'P.npy'\nblood_ambient_temperature = 'Ta.npy'\n\
         diffusion_coeff_ref = 'mean'\nperfusion_coeff_ref = 'min'\n[source]\nT0 = 'T0.npy'\nQ = 'Q.npy'\n\
         [sensor]\nmask = 'mask.npy'\n[[phase]]\nsteps = 2\ndt = 0.4\n[[phase]]\nsteps = 1\ndt = 0.7\nsource_on = false",
        medium.spacing
    );
    let arrays = [
        ("density", &density),
        ("K", &medium.p2),
        ("P", &medium.perfusion),
        ("Ta", &medium.arterial),
        ("T0", &temperature),
        ("Q", &heat),
        ("mask", &mask),
    ];
    let study = arrays.iter().fold(Study::new(case), |study, (name, values)| {
        study.with(&format!("{name}.npy"), &SHAPE, values.as_slice().unwrap())
    });

    let (mut dose, mut record, off) = (Grid::zeros(SHAPE), [[0.0; 3]; 3], Grid::zeros(SHAPE));
    for (step, (heat, dt)) in [(&heat, 0.4), (&heat, 0.4), (&off, 0.7)].into_iter().enumerate() {
        medium.step(&mut temperature, &mut dose, heat, dt);
        (0..3).for_each(|sensor| record[sensor][step] = temperature[sensors[sensor]]);
    }
    let serial = ((device("seq"), Kernels::SingleSource), Precision::F32, 2e-5);
    for (version, precision, tolerance) in
        parallel_versions().into_iter().map(|version| (version, Precision::F64, 1e-12)).chain([serial])
    {
        let (solved, what) =
            (solve(&study.path("case.toml"), version, precision, Some(1)).unwrap(), format!("{version:?}"));
        assert_close(&solved.array("T").data, temperature.as_slice().unwrap(), tolerance, 0.0, &what);
        assert_close(&solved.array("cem43").data, dose.as_slice().unwrap(), 0.0, tolerance, &what);
        assert_close(&solved.array("sensor_data").data, record.as_flattened(), tolerance, 0.0, &what);
    }
}

/// In `f32`, on a grid with passes between the first and the last, and with a process's traffic to itself.
#[test]
fn the_built_in_case_stays_on_the_device() {
    let run = |flags: &str| hetsolve(&format!("bioheat --shape 3,272 --steps 8 --json {flags}"));
    let expected = run("").array("T.npy");
    assert!(expected.data.iter().any(|&celsius| celsius > 38.0));
    let Some(device) = crate::support::opencl() else { return };
    let found = run(&format!("--device {device}"));
    assert!(found.json()["bus_bytes"].as_u64().unwrap() < 4 * 3 * 272);
    assert_close(&found.array("T.npy").data, &expected.data, 2e-5, 0.0, "T");
}

#[test]
fn too_long_a_step_is_cut_unless_that_is_forbidden() {
    let study = Study::new(
        "[grid]\nshape = 32\nspacing = 5e-4\nboundary = 'periodic'\n[medium]\ndiffusion_coeff = 'D.npy'\ndiffusion_coeff_ref = 1e-8\n\
         [source]\nT0 = 'T0.npy'\n[phase]\nsteps = 100\ndt = 1",
    );
    let study = study
        .with("D.npy", &[32], &field([32, 1, 1], |[x, ..]| if x < 16.0 { 1e-7 } else { 2e-7 }))
        .with("T0.npy", &[32], &field([32, 1, 1], |[x, ..]| 37.0 + x % 3.0));
    assert_close(&study.command("").array("T.npy").data, &[37.0 + 31.0 / 32.0; 32], 0.01, 0.0, "T");
    let run = study.command("--substeps 1");
    let limit = -(1.0f64 - 2.0 * 1e-8 / 2e-7).ln() / (1e-8 * (PI / 5e-4).powi(2));
    run.assert_fails(1, &format!("warning: time steps over {limit:.3e} s"));
    run.assert_fails(1, "without --substeps");
}
