//! Water's forces: against the formulas, the energy's gradient, each other, and published systems.

use crate::support::{device, hetsolve, parallel_versions, published};
use hetsolve::io::npy;
use hetsolve::water::{Forces, Method, Params, System, forces, read};
use hetsolve::{Float, Kernels};
use std::path::Path;

fn serial(system: &System, params: &Params) -> Forces<f64> {
    device("seq").run(|| forces(system, params, Kernels::SingleSource)).unwrap()
}

fn within(cutoff: f64) -> Params {
    Params { cutoff, ..Params::default() }
}

#[track_caller]
fn assert_close<T: Float>(
    found: &Forces<T>,
    energies: [f64; 2],
    forces: &[f64],
    (energy, force): (f64, f64),
) {
    let gaps = [found.coulomb_energy - energies[0], found.lj_energy - energies[1]];
    assert!(gaps.iter().all(|gap| gap.abs() < energy), "energies are off by {gaps:?}");
    assert_eq!(3 * found.forces.len(), forces.len());
    let gap = found
        .forces
        .as_flattened()
        .iter()
        .zip(forces)
        .map(|(&a, b)| (a.into() - b).abs())
        .fold(0.0, f64::max);
    assert!(gap < force, "forces are off by {gap:e}");
}

#[test]
fn energies_are_those_of_the_formulas() {
    let system = System::lattice(81).unwrap();
    let edge = system.edges.unwrap()[0];
    for (no_periodic, no_exclusions) in [(false, false), (true, false), (false, true)] {
        let (mut coulomb, mut lj) = (0.0, 0.0);
        for (i, j) in (0..81).flat_map(|i| (0..i).map(move |j| (i, j))) {
            let d = [0, 1, 2].map(|k| system.positions[i][k] - system.positions[j][k]);
            let [x, y, z] = d.map(|d| if no_periodic { d } else { d - edge * (d / edge).round() });
            let r = x.hypot(y).hypot(z);
            if r < 4.5 && (no_exclusions || i / 3 != j / 3) {
                let charge = |atom: usize| [-0.834, 0.417, 0.417][atom % 3];
                coulomb += 332.0716 * charge(i) * charge(j) * (1.0 - (r / 4.5).powi(2)).powi(2) / r;
                if i % 3 == 0 && j % 3 == 0 {
                    lj += 4.0 * 0.2 * ((3.0 / r).powi(12) - (3.0 / r).powi(6));
                }
            }
        }
        let found =
            serial(&system, &Params { no_periodic, no_exclusions, sigma: 3.0, epsilon: 0.2, ..within(4.5) });
        assert!((found.coulomb_energy - coulomb).abs() < 1e-9 && (found.lj_energy - lj).abs() < 1e-9);
    }
}

#[test]
fn the_force_is_minus_the_gradient_of_the_energy() {
    let (system, params, step) = (System::lattice(81).unwrap(), within(4.5), 1e-5);
    let found = serial(&system, &params);
    for (atom, axis) in [(0, 0), (1, 1), (39, 2), (41, 0), (80, 1)] {
        let energy = |shift: f64| {
            let mut moved = system.clone();
            moved.positions[atom][axis] += shift;
            let Forces { coulomb_energy, lj_energy, .. } = serial(&moved, &params);
            coulomb_energy + lj_energy
        };
        let slope = (energy(step) - energy(-step)) / (2.0 * step);
        assert!((found.forces[atom][axis] + slope).abs() < 1e-6, "atom {atom}");
    }
}

#[test]
fn every_version_and_method_agrees() {
    let (system, params) = (System::lattice(519).unwrap(), within(5.0));
    let expected = serial(&system, &params);
    let (energies, on_atoms) =
        ([expected.coulomb_energy, expected.lj_energy], expected.forces.as_flattened());
    for (device, kernels) in parallel_versions() {
        let run = |method| {
            device.run(|| forces::<f64>(&system, &Params { method, ..params.clone() }, kernels)).unwrap()
        };
        assert_eq!(run(Method::AllPairs).forces, expected.forces, "{device}, {kernels:?}");
        assert_close(&run(Method::Cells), energies, on_atoms, (1e-9, 1e-10));
        let single = device.run(|| forces::<f32>(&system, &params, kernels)).unwrap();
        assert_close(&single, energies, on_atoms, (0.05, 2e-3));
    }
}

#[test]
fn cells_find_every_pair_in_awkward_spaces() {
    let lattice = System::lattice(300).unwrap();
    let in_box = |edges| System { edges, ..lattice.clone() };
    let mut with_stray = in_box(None);
    with_stray.positions[..3].iter_mut().for_each(|position| position[0] += 1e5);
    // A drop that lies across the corner of a nearly empty box.
    let mut drop = in_box(Some([400.0, 333.0, 29.0]));
    drop.positions.as_flattened_mut().iter_mut().for_each(|x| *x -= 7.0);
    let half_box = lattice.edges.unwrap()[0] / 2.0;
    let cases = [
        (&lattice, half_box),
        (&lattice, 2.5),
        (&in_box(None), 4.0),
        (&in_box(None), 100.0),
        (&with_stray, 6.0),
        (&drop, 6.0),
    ];
    for (system, cutoff) in cases {
        let expected = serial(system, &within(cutoff));
        let found = serial(system, &Params { method: Method::Cells, ..within(cutoff) });
        assert_close(
            &found,
            [expected.coulomb_energy, expected.lj_energy],
            expected.forces.as_flattened(),
            (1e-9, 1e-10),
        );
    }
}

#[test]
fn the_command_writes_its_files() {
    let run = hetsolve("water --atoms 100 --cutoff 4 --method cells --json");
    let summary = run.json();
    assert_eq!((&summary["atoms"], &summary["method"]), (&99.into(), &"cells".into()));
    let expected = serial(&System::lattice(99).unwrap(), &within(4.0));
    assert!((summary["coulomb_energy"].as_f64().unwrap() - expected.coulomb_energy).abs() < 1e-3);
    assert!((summary["lj_energy"].as_f64().unwrap() - expected.lj_energy).abs() < 1e-3);
    assert_eq!(run.array("forces.npy").shape, [99, 3]);
    assert!(run.bytes("water.png").starts_with(b"\x89PNG") && run.bytes("water.vtk").starts_with(b"# vtk"));
}

#[test]
fn bad_flags_are_refused_with_their_cause() {
    for (flags, cause) in [
        ("--atoms 81", "use --cutoff 4.66 or less"),
        ("--atoms 2", "at least 3"),
        ("--atoms 3000000000000", "not enough memory"),
        ("--cutoff nan", "--cutoff must be"),
        ("--sigma -1", "--sigma must be"),
        ("--box 30", "--box is for a file"),
        ("absent.pdb", "absent.pdb"),
    ] {
        hetsolve(&format!("water {flags}")).assert_fails(2, cause);
    }
}

#[test]
fn atoms_in_one_place_are_named() {
    let mut system = System::lattice(24).unwrap();
    system.positions[6] = system.positions[0];
    let error =
        device("seq").run(|| forces::<f32>(&system, &within(3.0), Kernels::SingleSource)).unwrap_err();
    assert!(error.to_string().contains("atoms 1 and 7 are 0.0000 Å apart"), "{error}");
}

/// 64 waters on a shaken lattice, in a box of 12.6 × 12.8 × 13 Å.
fn shaken_lattice() -> System {
    let molecule = |index: u32| {
        let (m, site) = (f64::from(index), [index % 4, index / 4 % 4, index / 16].map(f64::from));
        let oxygen = [0, 1, 2].map(|k| [3.15, 3.2, 3.25][k] * site[k] + 0.2 * (m * (k + 1) as f64).sin());
        let hydrogen = |turn: f64| {
            let ((sin, cos), twist) = ((0.7 * m + turn).sin_cos(), 1.3 * m);
            [0, 1, 2].map(|k| oxygen[k] + 0.9572 * [cos, sin * twist.cos(), sin * twist.sin()][k])
        };
        [oxygen, hydrogen(0.0), hydrogen(1.824)]
    };
    let charges = [-0.834, 0.417, 0.417].repeat(64);
    System { positions: (0..64).flat_map(molecule).collect(), charges, edges: Some([12.6, 12.8, 13.0]) }
}

/// The figures are from OpenMM 8.6.1's reference platform, with each term as a `CustomNonbondedForce`.
#[test]
fn the_forces_are_those_that_openmm_gives() {
    let expected = [
        (0, [8.0750414285, 4.2326840752, 8.7696243842]),
        (1, [-2.9234742752, -3.7746996837, -13.5125631359]),
        (95, [2.6557049998, 7.25072793, 0.6163695665]),
        (189, [-13.9442328878, -1.2513212958, -1.925004342]),
    ];
    for (device, kernels) in parallel_versions() {
        let mut found = device.run(|| forces::<f64>(&shaken_lattice(), &within(6.0), kernels)).unwrap();
        let norm = found.forces.as_flattened().iter().map(|force| force * force).sum::<f64>().sqrt();
        assert!((norm - 238.32903248816).abs() < 1e-9, "{norm}");
        found.forces = expected.map(|(atom, _)| found.forces[atom]).into();
        assert_close(
            &found,
            [-125.93159097634, -18.51407133534],
            expected.map(|entry| entry.1).as_flattened(),
            (1e-9, 1e-9),
        );
    }
    if let Some(folder) = published("water") {
        check_published_boxes(&folder);
        check_published_files(&folder);
    }
}

fn check_published_boxes(folder: &Path) {
    let params = Params::default();
    let system = read(&folder.join("tip3p.pdb"), &params).unwrap().system;
    let (energies, expected) =
        ([-10523.3293, 1406.0896], npy::read(&folder.join("tip3p_forces.npy")).unwrap().data);
    for (device, kernels) in parallel_versions() {
        assert_close(
            &device.run(|| forces::<f64>(&system, &params, kernels)).unwrap(),
            energies,
            &expected,
            (1e-4, 1e-9),
        );
        assert_close(
            &device.run(|| forces::<f32>(&system, &params, kernels)).unwrap(),
            energies,
            &expected,
            (0.05, 2e-3),
        );
    }
    let found = serial(&read(&folder.join("spc216.gro"), &params).unwrap().system, &within(9.0));
    assert!((found.coulomb_energy + 2933.4579).abs() < 1e-4 && (found.lj_energy - 419.8651).abs() < 1e-4);
}

fn check_published_files(folder: &Path) {
    let atoms = |name: &str, water_only| {
        read(&folder.join(name), &Params { water_only, ..Params::default() })
            .map(|loaded| loaded.system.positions.len())
    };
    assert_eq!(atoms("dhfr_tip3_first1000.pdb", false), Ok(3000));
    assert_eq!(atoms("chemfiles_water_3frames.xyz", false), Ok(297));
    for (name, residue) in [("ala3_solv.crd", "ALA"), ("nacl-water.pdb", "NA"), ("tip4p.gro", "MW")] {
        assert!(atoms(name, false).unwrap_err().to_string().to_uppercase().contains(residue), "{name}");
        assert_eq!(atoms(name, true).is_ok(), residue != "MW", "{name}");
    }
}
