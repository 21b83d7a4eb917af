//! Case files, the arrays that they name, and the files that a run writes.

use super::{Study, assert_close};
use crate::support::{as_people_save, damaged, data, hetsolve};
use hetsolve::io::hdf5;

const CASE: &str = "\
[grid]
shape = [3, 4, 5]
spacing = 1e-3
[medium]
density = 1000
specific_heat = 4_000
thermal_conductivity = 0 # W/(m·°C)
[source]
T0 = 37
Q = 4e6
[[phase]]
steps = 2.0
dt = 1
";

fn counting() -> Vec<f64> {
    (1..=60).map(f64::from).collect()
}

#[test]
fn a_case_reads_however_it_is_saved() {
    let retyped = CASE
        .replace("[medium]", "boundary = 'Periodic'\n[medium]\ndiffusion_coeff_ref = 'MAX'")
        .replace(" = ", "\t=\t");
    let latin = CASE.chars().map(|letter| letter as u8).collect();
    for text in as_people_save(CASE).into_iter().chain([retyped.into(), latin]) {
        assert_close(
            &Study::new(&text).run().unwrap().array("T").data,
            &[39.0; 60],
            1e-12,
            0.0,
            &String::from_utf8_lossy(&text),
        );
    }
}

#[test]
fn h5py_matlab_and_k_wave_layouts_read_alike() {
    let datasets = ["plain", "/medium/big_endian", "/integers", "/gzip", "/lzf"];
    let from_h5py = ["earliest.h5", "v114.h5"].into_iter().flat_map(|file| datasets.map(|name| (file, name)));
    for (file, name) in
        from_h5py.chain([("matlab.mat", "/values"), ("kwave.h5", "/values"), ("half.h5", "/values")])
    {
        let array = hdf5::read(&data(file), name).unwrap();
        assert_eq!((array.shape, array.data), (vec![3, 4, 5], counting()), "{file}:{name}");
    }
}

#[test]
fn hdf5_goes_in_and_comes_out() {
    let initial = format!("T0 = '{}:/values'", data("matlab.mat").display());
    let sensor = format!("[sensor]\nmask = '{}:/mask'", data("v114.h5").display());
    let solved = Study::new(CASE.replace("T0 = 37", &initial) + &sensor).run().unwrap();
    assert_close(&solved.array("sensor_data").data, &[60.0, 61.0, 61.0, 62.0], 1e-12, 0.0, "the sensors");
    for name in ["T", "T_peak", "cem43", "sensor_data"] {
        assert_eq!(hdf5::read(&solved.out.path().join("result.h5"), name), Ok(solved.array(name)));
    }
    let read = |name| hdf5::read(&solved.out.path().join("result.h5"), name).unwrap().data;
    assert_eq!([read("time"), read("duration")].concat(), [1.0, 2.0, 2.0]);
    assert_eq!(read("sensor_positions"), [0.002, 0.003, 0.003, 0.002, 0.003, 0.004]);
    let file = hdf5_pure::File::open(solved.out.path().join("result.h5")).unwrap();
    assert_eq!(file.root().attrs().unwrap()["spacing"], hdf5_pure::AttrValue::F64Array(vec![1e-3; 3]));
    assert_eq!(file.dataset("cem43").unwrap().attrs().unwrap()["units"].as_str(), Some("min"));
    assert!(std::fs::read(solved.out.path().join("bioheat.png")).unwrap().starts_with(b"\x89PNG"));
}

#[test]
fn a_bad_case_is_refused_with_its_line_and_cause() {
    let dataset = |name: &str| format!("T0 = '{}{name}'", data("earliest.h5").display());
    let mistakes = [
        ("density", "densty", "line 5: unknown key `densty`; did you mean `density`?"),
        ("[source]", "[sources]", "did you mean `source`?"),
        ("density = 1000\n", "", "line 4: medium needs `density`"),
        ("= 1000", "= -1", "line 5: density must be positive, not -1"),
        ("= 1000", "= nan", "density must be positive"),
        ("= 1000", "= 1000 kg", "line 5"),
        ("[3, 4, 5]", "[3, 0]", "line 2: shape must be a whole number"),
        ("[3, 4, 5]", "[2, 2, 2, 2]", "one, two or three"),
        ("[3, 4, 5]", "[1e6, 1e6, 1e18]", "not enough memory"),
        ("1e-3", "[1e-3, 1e-3]", "a list of 3"),
        ("1e-3", "1e-3\nboundary = 'open'", "\"insulating\""),
        ("2.0", "2.5", "line 12: steps"),
        ("dt = 1", "dt = 0", "line 13: dt must be a positive number"),
        ("[source]", "blood_perfusion_rate = 0.01\n[source]", "needs `blood_density`"),
        ("[source]", "perfusion_coeff = 0.01\n[source]", "needs `blood_ambient_temperature`"),
        ("[source]", "diffusion_coeff = 1e-7\n[source]", "in place of thermal_conductivity"),
        ("2.0", "2.000", "write 2000 or 2"),
        ("dt = 1", "dt = 1\nrepeat = 2", "line 12: steps belongs in one of the group's"),
        ("steps = 2.0\ndt = 1", "repeat = 1e15\nphases = [{ steps = 1, dt = 1 }]", "repeat is too large"),
        ("dt = 1", "dt = 1\nQ = 1\nsource_on = false", "line 14: Q would do nothing"),
        ("T0 = 37", &format!("T0 = '{}:/T'", data("latest.h5").display()), "h5py's default libver"),
        ("1e-3", "1e308", "from 1e-15 to 1e15"),
        ("4e6", "4e60", "between ±1e30"),
        ("T0 = 37", "T0 = '37'", "remove the quotes"),
        ("T0 = 37", "T0 = “good.npy”", "retype its quotes"),
        ("T0 = 37", "T0\u{a0}= 37", "no-break space"),
        ("T0 = 37", r#"T0 = "data\good.npy""#, "write a path with /"),
        ("T0 = 37", "T0 = 'absent.npy'", "absent.npy"),
        ("T0 = 37", "T0 = 'turned.npy'", "transpose it"),
        ("T0 = 37", "T0 = 'hole.npy'", "has NaN at [1, 2, 3]"),
        ("T0 = 37", "T0 = 'good.npy:/T0'", "not an HDF5 file"),
        ("T0 = 37", &dataset(""), "name a dataset"),
        ("T0 = 37", &dataset(":/medium/big"), "there is: big_endian"),
        ("T0 = 37", &dataset(":/complex"), "real numbers are needed"),
    ];
    let mut hole = counting();
    hole[33] = f64::NAN;
    for (right, wrong, cause) in mistakes {
        let study = Study::new(CASE.replacen(right, wrong, 1)).with("good.npy", &[3, 4, 5], &counting());
        let study = study.with("turned.npy", &[5, 4, 3], &counting()).with("hole.npy", &[3, 4, 5], &hole);
        let error = study.run().err().unwrap_or_else(|| panic!("{wrong} is accepted"));
        assert!(error.exit_code() == 2 && error.to_string().contains(cause), "{wrong}: {error}");
    }
}

#[test]
fn a_file_that_is_cut_short_is_refused() {
    let (study, whole) = (Study::new(""), std::fs::read(data("matlab.mat")).unwrap());
    for length in (0..whole.len()).step_by(97) {
        std::fs::write(study.path("cut.mat"), &whole[..length]).unwrap();
        assert!(hdf5::read(&study.path("cut.mat"), "/values").is_err(), "{length} bytes");
    }
}

#[test]
fn a_damaged_case_is_refused_with_a_line() {
    // The last key is wrong, so each case is read to its end and none is solved.
    let text = include_str!("../data/rod.toml").replace("mask = \"rod.npy\"", "mask = 1");
    let study = Study::new("").with("rod.npy", &[6], &[40.0; 6]);
    for seed in 0..600 {
        std::fs::write(study.path("case.toml"), damaged(&text, seed)).unwrap();
        if let Err(error) = study.run() {
            assert!(
                error.exit_code() == 2 && error.to_string().contains("case.toml: line"),
                "seed {seed}: {error}"
            );
        }
    }
}

#[test]
fn a_damaged_hdf5_file_is_refused_or_consistent() {
    let (study, mut random) = (Study::new(""), fastrand::Rng::with_seed(1));
    for (file, name) in [("earliest.h5", "/gzip"), ("v114.h5", "/lzf"), ("matlab.mat", "/values")] {
        let whole = std::fs::read(data(file)).unwrap();
        let used: Vec<_> = (0..whole.len()).filter(|&at| whole[at] != 0).collect();
        for _ in 0..100 {
            let mut bytes = whole.clone();
            (0..4).for_each(|_| bytes[used[random.usize(..used.len())]] = random.u8(..));
            std::fs::write(study.path(file), bytes).unwrap();
            if let Ok(array) = hdf5::read(&study.path(file), name) {
                assert_eq!(array.data.len(), array.shape.iter().product::<usize>());
            }
        }
    }
}

#[test]
fn bad_flags_are_named() {
    for (flags, cause) in [
        ("--shape 8,0", "--shape"),
        ("--shape 2,2,2,2", "--shape"),
        ("--steps 0", "--steps"),
        ("--substeps 0", "--substeps"),
        ("--shape 4000000000,4000000000,7", "not enough memory"),
        ("case.toml --shape 8", "has its own"),
        ("absent.toml", "absent.toml"),
    ] {
        hetsolve(&format!("bioheat {flags}")).assert_fails(2, cause);
    }
}
