//! `--substeps 1` against k-Wave 1.4.1's kWaveDiffusion. A heterogeneous medium is also checked against the
//! equations, in `physics.rs`.

use super::{Study, assert_close, field, solve};
use crate::support::{device, parallel_versions, published};
use hetsolve::io::npy;
use hetsolve::{Kernels, Precision};
use std::path::Path;

const LIVER: &str = "density = 1079\nspecific_heat = 3540\nthermal_conductivity = 0.52\n";
const BLOOD: &str = "blood_density = 1060\nblood_specific_heat = 3617\nblood_perfusion_rate = 0.01\n\
                     blood_ambient_temperature = 37\n";

/// A Gaussian's height, its middle, and the squares of its widths in cells.
type Bump = (f64, [f64; 2], [f64; 2]);

/// Checks k-Wave's hottest cell, first cell, mean temperature and greatest dose.
fn check(
    shape: [usize; 2],
    grid: &str,
    medium: &str,
    phases: &str,
    [warmth, heat]: [Bump; 2],
    expected: [f64; 4],
) {
    let bump = |level: f64, (height, middle, widths): Bump| {
        let exponent =
            |cell: [f64; 3]| (0..2).map(|k| (cell[k] - middle[k]).powi(2) / widths[k]).sum::<f64>();
        field([shape[0], shape[1], 1], |cell| level + height * (-exponent(cell)).exp())
    };
    let study = Study::new(format!(
        "phase = {phases}\n[grid]\nshape = {shape:?}\n{grid}\n[medium]\n{medium}[source]\nT0 = 'T0.npy'\nQ = 'Q.npy'"
    ));
    let study = study.with("T0.npy", &shape, &bump(37.0, warmth)).with("Q.npy", &shape, &bump(0.0, heat));
    let solved =
        solve(&study.path("case.toml"), (device("cpu"), Kernels::SingleSource), Precision::F64, Some(1))
            .unwrap();
    let (celsius, greatest) =
        (solved.array("T").data, |values: &[f64]| values.iter().copied().fold(0.0, f64::max));
    let mean = celsius.iter().sum::<f64>() / celsius.len() as f64;
    assert_close(&[greatest(&celsius), celsius[0], mean], &expected[..3], 1e-9, 0.0, grid);
    assert_close(&[greatest(&solved.array("cem43").data)], &expected[3..], 0.0, 1e-8, grid);
}

#[test]
fn the_results_are_k_waves() {
    let (perfused, none) = ([LIVER, BLOOD].concat(), (0.0, [0.0; 2], [1.0; 2]));
    check(
        [33, 24],
        "spacing = 1e-3\nboundary = 'conducting'",
        LIVER,
        "{ steps = 100, dt = 0.5 }",
        [none, (8e5, [18.0, 12.0], [16.0; 2])],
        [43.05194345988, 1.66840231483, 25.60328928093, 1.604305564e-1],
    );
    check(
        [33, 24],
        "spacing = 1e-3\nboundary = 'insulating'",
        &perfused,
        "{ steps = 100, dt = 0.5 }",
        [(3.0, [28.0, 21.0], [9.0; 2]), (8e5, [3.0, 4.0], [16.0; 2])],
        [42.4369591564, 41.31460296311, 37.51763564152, 7.476031819e-2],
    );
    check(
        [48, 40],
        "spacing = 1e-3\nboundary = 'periodic'",
        &perfused,
        "{ steps = 120, dt = 0.5 }",
        [(2.0, [18.0, 25.0], [9.0; 2]), (8e5, [26.0, 17.0], [16.0; 2])],
        [42.43998837782, 37.00000047648, 37.26327180902, 1.107767404e-1],
    );
    check(
        [40, 36],
        "spacing = 5e-4\nboundary = 'periodic'",
        "density = 1020\nspecific_heat = 3600\nthermal_conductivity = 0.5\n",
        "[{ steps = 100, dt = 0.1 }, { steps = 100, dt = 0.2, source_on = false }]",
        [none, (1.4e7, [20.0, 18.0], [36.0, 9.0])],
        [46.12325888506, 37.00316262832, 38.49721470228, 6.411147356e3],
    );
    if let Some(cases) = published("bioheat") {
        std::fs::read_dir(cases).unwrap().for_each(|entry| check_whole_fields(&entry.unwrap().path()));
    }
}

/// A debug build keeps to the CPU, to `f64` and to the small cases.
fn check_whole_fields(folder: &Path) {
    let tolerances = [(Precision::F64, 1e-9, 1e-6), (Precision::F32, 5e-4, 1e-4)];
    let (runs, cells) = if cfg!(debug_assertions) { (1, 1500) } else { (usize::MAX, usize::MAX) };
    let expected =
        |name: &str| npy::read(&folder.join(format!("expected/{name}.npy"))).map(|array| array.data);
    if expected("T").unwrap().len() > cells {
        return;
    }
    let all =
        parallel_versions().into_iter().flat_map(|version| tolerances.map(|tolerance| (version, tolerance)));
    for (version, (precision, kelvin, share)) in all.take(runs) {
        let solved = solve(&folder.join("case.toml"), version, precision, Some(1)).unwrap();
        let what = format!("{} on {version:?} in {precision:?}", folder.display());
        assert_close(&solved.array("T").data, &expected("T").unwrap(), kelvin, 0.0, &what);
        assert_close(&solved.array("cem43").data, &expected("cem43").unwrap(), 1e-3, share, &what);
        assert_close(
            &solved.array("sensor_data").data,
            &expected("sensor_data").unwrap_or_default(),
            kelvin,
            0.0,
            &what,
        );
    }
}
