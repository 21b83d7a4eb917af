//! Ordinary cases with no flags: other materials, small steps, boundaries and long treatments.

use super::{Study, assert_close, field};
use crate::support::{Finished, opencl};
use hetsolve::io::hdf5;

/// Heat capacity for a cubic metre, and conductivity.
type Material = (f64, f64);
const TISSUE: Material = (1050.0 * 3600.0, 0.5);
const STEEL: Material = (8000.0 * 500.0, 16.0);
const AIR: Material = (1.2 * 1005.0, 0.026);
const FAT: Material = (911.0 * 2348.0, 0.21);

const HEATING: &str = "phase = { steps = 40, dt = 0.5 }";

/// A rod of 32 mm, of tissue except for `other` in its first `millimetres`. `rest` goes on in `[grid]`.
fn rod(cells: usize, (other, millimetres): (Material, usize), phases: &str, rest: &str) -> Study {
    let medium = match other {
        TISSUE => "density = 3.78e6\nthermal_conductivity = 0.5",
        _ => "density = 'C.npy'\nthermal_conductivity = 'K.npy'",
    };
    let dx = 0.032 / cells as f64;
    let material = |cell: usize| if 32 * cell < millimetres * cells { other } else { TISSUE };
    let (capacity, conductivity): (Vec<_>, Vec<_>) = (0..cells).map(material).unzip();
    Study::new(format!(
        "{phases}\n[medium]\n{medium}\nspecific_heat = 1\n[source]\nT0 = 'T0.npy'\nQ = 'Q.npy'\n\
         [grid]\nshape = {cells}\nspacing = {dx}\n{rest}"
    ))
    .with("C.npy", &[cells], &capacity)
    .with("K.npy", &[cells], &conductivity)
    .with("T0.npy", &[], &[37.0])
    .with(
        "Q.npy",
        &[cells],
        &field([cells, 1, 1], |[x, ..]| 6e6 * (-((x * dx - 0.018) / 0.0015).powi(2)).exp()),
    )
}

fn number(run: &Finished, key: &str) -> f64 {
    run.json()[key].as_f64().unwrap()
}

#[test]
fn steel_or_air_far_away_changes_nothing_at_the_focus() {
    for (cells, other) in [(64, TISSUE), (64, STEEL), (32, AIR)] {
        let run = rod(cells, (other, 2), HEATING, "").command("");
        assert!((number(&run, "max_temperature") - 55.74).abs() < 0.07, "{}", run.stdout());
        assert_eq!((number(&run, "lesion_cells"), run.warnings()), (1.0, String::new()));
        assert_eq!(number(&run, "substeps") == 1.0, other == TISSUE);
    }
    let whole_steps = rod(64, (STEEL, 2), HEATING, "").command("--substeps 1");
    assert!((number(&whole_steps, "max_temperature") - 53.48).abs() < 0.01);
    let unstable =
        rod(32, (AIR, 2), "phase = { steps = 2, dt = 0.1 }", "boundary = 'periodic'").command("--substeps 1");
    assert!(unstable.warnings().contains("may be unstable"));
}

#[test]
fn steel_far_away_changes_nothing_at_a_source_one_cell_wide() {
    let needle = field([64, 1, 1], |[x, ..]| if x == 34.0 { 2e7 } else { 0.0 });
    let study = |other| rod(64, (other, 2), HEATING, "").with("Q.npy", &[64], &needle);
    let expected = study(TISSUE).command("").array("T.npy").data;
    for device in ["cpu".into()].into_iter().chain(opencl().map(|device| device.to_string())) {
        assert_close(
            &study(STEEL).command(&format!("--device {device}")).array("T.npy").data,
            &expected,
            0.1,
            0.0,
            &device,
        );
    }
}

/// The steel is hot at first and touches the focus, and a sensor reads every cell.
#[test]
fn every_step_is_within_a_hundredth_of_the_rise() {
    let phases = "phase = [{ steps = 5, dt = 2 }, { repeat = 4, phases = [{ steps = 1, dt = 0.1 }, \
                  { steps = 2, dt = 0.5, source_on = false }] }, { steps = 2, dt = 9, source_on = false }]";
    let study = rod(32, (STEEL, 17), phases, "boundary = 'insulating'\n[sensor]\nmask = 'K.npy'");
    let study = study.with("T0.npy", &[32], &field([32, 1, 1], |[x, ..]| if x < 17.0 { 47.0 } else { 37.0 }));
    let [found, expected] = ["", "--substeps 1000 --precision f64"]
        .map(|flags| study.command(flags).array("sensor_data.npy").data);
    assert_close(&found, &expected, 0.1, 0.0, "the sensors");
}

/// The step is longer than the rod takes to settle. The focus lies on the steel's edge. With the fat, any few sub-steps
/// agree with each other, on a temperature that is a third off. It is also over 273 °C, so that its mirror image lies below
/// absolute zero.
#[test]
fn long_steps_reach_the_right_steady_state() {
    for (other, dt, enough) in [((STEEL, 18), 400, 65536), ((FAT, 8), 60000, 32768)] {
        let study = rod(15, other, &format!("phase = {{ steps = 1, dt = {dt} }}"), "boundary = 'conducting'");
        let expected = study.command(&format!("--substeps {enough} --precision f64")).array("T.npy").data;
        let rise = expected.iter().fold(0.0, |rise: f64, celsius| rise.max((celsius - 37.0).abs()));
        assert_close(
            &study.command("").array("T.npy").data,
            &expected,
            0.01 * rise,
            0.0,
            &format!("{other:?}"),
        );
    }
}

#[test]
fn small_increments_survive_single_precision() {
    let run = |source: &str, phase: &str| {
        let medium = "diffusion_coeff = 1.3e-7\nperfusion_coeff = 1e-9\nblood_ambient_temperature = 37";
        Study::new(format!(
            "[grid]\nshape = 2\nspacing = 1e-3\n[medium]\n{medium}\n[source]\n{source}\n[phase]\n{phase}"
        ))
        .command("")
    };
    let warming = run("T0 = 70\nQ = 0.018", "steps = 20000\ndt = 1e-4");
    assert_close(&warming.array("T.npy").data, &[70.036; 2], 5e-5, 0.0, "T");
    // Once it is 2¹⁵ minutes, a dose no longer feels a step of 0.001 in `f32`.
    let resting = run(
        "T0 = 43\nQ = 6e-9",
        "repeat = 1\nphases = [{ steps = 1, dt = 1966080 }, { steps = 20000, dt = 0.06 }]",
    );
    assert_close(&resting.array("cem43.npy").data, &[32788.0; 2], 0.1, 0.0, "the dose");
}

/// A bath of 20 °C and of another material lies at one end.
#[test]
fn a_case_whose_heat_would_cross_its_edge_must_name_a_boundary() {
    let bath = |rest| {
        let study = rod(64, (FAT, 8), "phase = { steps = 300, dt = 0.1 }", rest).with("Q.npy", &[], &[0.0]);
        study
            .with("T0.npy", &[64], &field([64, 1, 1], |[x, ..]| if x < 16.0 { 20.0 } else { 37.0 }))
            .command("")
    };
    bath("").assert_fails(2, "names no boundary");
    assert_close(
        &bath("boundary = 'insulating'").array("T.npy").data[56..],
        &[37.0; 8],
        0.02,
        0.0,
        "the far end",
    );
    assert!(bath("boundary = 'periodic'").array("T.npy").data[63] < 32.0);
    let long = "phase = [{ steps = 40, dt = 0.5 }, { steps = 100, dt = 5, source_on = false }]";
    rod(64, (TISSUE, 0), long, "").command("").assert_fails(2, "names no boundary");
}

#[test]
fn insulating_and_conducting_boundaries_hold_in_any_medium() {
    let layers = |boundary: &str, heat: f64| {
        let study =
            rod(64, (FAT, 8), "phase = { steps = 4, dt = 3000 }", &format!("boundary = '{boundary}'"));
        let warm = field([64, 1, 1], |[x, ..]| if x < 16.0 { 50.0 } else { 37.0 });
        study.with("Q.npy", &[], &[heat]).with("T0.npy", &[64], &warm).run().unwrap().array("T").data
    };
    // The wall goes through the outermost cell, which so counts half.
    let (fat, tissue) = (15.5 * FAT.0, 47.5 * TISSUE.0);
    let mean = (50.0 * fat + 37.0 * tissue) / (fat + tissue);
    assert_close(&layers("insulating", 0.0), &[mean; 64], 1e-3, 0.0, "no heat leaves");

    // Between walls at 0 °C, K·T′ = Q·(x₀ − x), where x₀ brings T back to 0 at the far wall.
    let (interface, wall) = (16.5 * 5e-4, 65.0 * 5e-4);
    let integral = |of: fn(f64) -> f64, x: f64| {
        of(x.min(interface)) / FAT.1 + (of(x.max(interface)) - of(interface)) / TISSUE.1
    };
    let (first, second) = (|x| integral(|x| x, x), |x| integral(|x| x * x / 2.0, x));
    let steady = |x| 1e5 * (second(wall) / first(wall) * first(x) - second(x));
    assert_close(
        &layers("conducting", 1e5),
        &field([64, 1, 1], |[x, ..]| steady((x + 1.0) * 5e-4)),
        0.3,
        0.0,
        "the walls",
    );
}

#[test]
fn the_peak_outlasts_the_cooling() {
    let phases = "phase = [{ steps = 40, dt = 0.5 }, { steps = 200, dt = 0.5, source_on = false }]";
    let run = rod(64, (TISSUE, 0), phases, "").command("");
    assert_close(
        &["peak_temperature", "max_temperature"].map(|key| number(&run, key)),
        &[55.74, 43.13],
        0.005,
        0.0,
        "the keys",
    );
    assert_eq!(run.array("T_peak.npy").data[36], number(&run, "peak_temperature"));
    assert!(
        run.array("T_peak.npy").data.iter().zip(run.array("T.npy").data).all(|(&peak, last)| peak >= last)
    );
}

#[test]
fn a_repeated_group_is_its_phases_written_out() {
    let pulse = "{ steps = 1, dt = 0.05 }, { steps = 1, dt = 0.15, source_on = false },";
    let written =
        [format!("phase = [{}]", pulse.repeat(400)), format!("[[phase]]\nrepeat = 400\nphases = [{pulse}]")];
    let [flat, grouped] = written.map(|phases| rod(64, (TISSUE, 0), &phases, "").command(""));
    assert_eq!((flat.warnings(), flat.bytes("T.npy")), (String::new(), grouped.bytes("T.npy")));
    let times = hdf5::read(&grouped.path("result.h5"), "time").unwrap().data;
    assert_close(
        &[times[0], times[1], times[2], times[799]],
        &[0.05, 0.2, 0.25, 80.0],
        1e-9,
        0.0,
        "the times",
    );
}

#[test]
fn a_phase_may_have_its_own_source() {
    let study = Study::new(
        "phase = [{ steps = 1, dt = 1, Q = 'left.npy' }, { steps = 2, dt = 1 }, { steps = 3, dt = 1, Q = 0.5 }]\n\
         [grid]\nshape = 2\nspacing = 1\n[medium]\ndiffusion_coeff = 0\n[source]\nT0 = 37\nQ = 'right.npy'",
    );
    let solved =
        study.with("left.npy", &[2], &[1.0, 0.0]).with("right.npy", &[2], &[0.0, 4.0]).run().unwrap();
    assert_close(&solved.array("T").data, &[39.5, 46.5], 1e-12, 0.0, "T");
}
