//! The four coordinate formats: clean, as people save them, wrong, and damaged at random.

use crate::support::{as_people_save, damaged, with_file};
use hetsolve::Result;
use hetsolve::water::{Loaded, Params, read};

const PDB: &str = "\
REMARK two waters
CRYST1   20.000   21.000   22.000  90.00  90.00  90.00 P 1           1
ATOM      1  OH2 TIP3A   1       1.000   2.000   3.000  1.00  0.00
ATOM      2  H1  TIP3A   1       1.950   2.000   3.000  1.00  0.00
ATOM      3  H2  TIP3A   1       0.760   2.930   3.000  1.00  0.00
HETATM    4  O   HOH A   2    -104.000-105.000-106.000  1.00  0.00           O
HETATM    5 1H   HOH A   2    -104.950-105.000-106.000  1.00  0.00           H
HETATM    6 2H   HOH A   2    -103.760-105.930-106.000  1.00  0.00           H
END
";
const GRO: &str = "\
two waters
    6
    1SOL     OW    1   0.100   0.200   0.300  0.1000  0.2000  0.3000
    1SOL    HW1    2   0.195   0.200   0.300  0.1000  0.2000  0.3000
    1SOL    HW2    3   0.076   0.293   0.300  0.1000  0.2000  0.3000
    2SOL     OW    4-10.4000-10.5000-10.6000
    2SOL    HW1    5-10.4950-10.5000-10.6000
    2SOL    HW2    6-10.3760-10.5930-10.6000
   2   2.1   2.2
";
const XYZ: &str = "\
6
Lattice=\"20 0 0 0 21 0 0 0 22\" pbc=\"T T T\"
O 1 2 3
H\t1.95\t2\t3
H 0.76 0.293D+01 3
8 -104 -105 -106
1 -104.95 -105 -106
1 -103.76 -105.93 -106
";
const CRD: &str = "\
* two waters
*
    6
    1    1 TIP3 OH2    1.00000   2.00000   3.00000 W    1      0.00000
    2    1 TIP3 H1     1.95000   2.00000   3.00000 W    1      0.00000
    3    1 TIP3 H2     0.76000   2.93000   3.00000 W    1      0.00000
    4    2 TIP3 OH2 -104.00000-105.00000-106.00000 W    2      0.00000
    5    2 TIP3 H1  -104.95000-105.00000-106.00000 W    2      0.00000
    6    2 TIP3 H2  -103.76000-105.93000-106.00000 W    2      0.00000
";
const SAMPLES: [(&str, &str); 4] = [("pdb", PDB), ("GRO", GRO), ("xyz", XYZ), ("crd", CRD)];
const POSITIONS: [[f64; 3]; 6] = [
    [1.0, 2.0, 3.0],
    [1.95, 2.0, 3.0],
    [0.76, 2.93, 3.0],
    [-104.0, -105.0, -106.0],
    [-104.95, -105.0, -106.0],
    [-103.76, -105.93, -106.0],
];

fn load(extension: &str, contents: impl AsRef<[u8]>, params: &Params) -> Result<Loaded> {
    with_file(extension, contents.as_ref(), |path| read(path, params))
}

#[track_caller]
fn assert_is_the_sample(Loaded { system, .. }: &Loaded) {
    assert_eq!(system.charges, [-0.834, 0.417, 0.417].repeat(2));
    assert!(
        system
            .positions
            .as_flattened()
            .iter()
            .zip(POSITIONS.as_flattened())
            .all(|(a, b)| (a - b).abs() < 1e-12)
    );
}

#[test]
fn all_formats_give_the_same_system_however_they_are_saved() {
    for (extension, text) in SAMPLES {
        for contents in as_people_save(text).into_iter().chain([text.to_lowercase()]) {
            let loaded = load(extension, &contents, &Params::default()).unwrap();
            assert_is_the_sample(&loaded);
            assert_eq!(loaded.system.edges, (extension != "crd").then_some([20.0, 21.0, 22.0]));
            assert!(loaded.warnings.is_empty());
        }
    }
}

#[test]
fn only_the_first_frame_is_read() {
    for (extension, text) in &SAMPLES[..3] {
        assert_is_the_sample(&load(extension, text.repeat(3), &Params::default()).unwrap());
    }
}

#[test]
fn a_wrong_file_names_its_line_and_cause() {
    let first_lines = |text: &str, count| text.split_inclusive('\n').take(count).collect::<String>();
    for (extension, text, cause) in [
        ("pdb", PDB.replace("1.950", "1,950"), "line 4: x is `1,950`"),
        ("pdb", PDB.replace("  0.760", "    nan"), "line 5: x is `nan`"),
        ("pdb", PDB.replace("      3  H2", "\t3  H2"), "line 5: this format has fixed columns"),
        ("pdb", PDB.replace("90.00 P", "60.00 P"), "line 2: the box is triclinic"),
        (
            "pdb",
            PDB.replace("2H  ", "2C  "),
            "line 6: residues that are not exactly O, H, H: 1 HOH (O, 1H, 2C)",
        ),
        ("pdb", PDB[..PDB.rfind("6.000").unwrap()].into(), "line 8: the line is cut short"),
        ("pdb", String::new(), "there are no atoms"),
        ("gro", first_lines(GRO, 6), "line 6: the file ends after 4 of its 6 atoms"),
        ("gro", first_lines(GRO, 8), "line 8: the file ends without its box"),
        ("gro", GRO.replace("    6\n", "    3\n"), "line 6: after 3 atoms comes the box"),
        ("gro", GRO.replace("2.2\n", "-2.2\n"), "line 9: the box's edges must be positive"),
        ("xyz", XYZ.replacen('6', "3", 1), "line 6: the file gives its number of atoms as 3"),
        ("xyz", XYZ.replacen('6', "six", 1), "line 1: expected the number of atoms"),
        ("xyz", XYZ.replace("H 0.76", "Hg 0.76"), "1 Hg"),
        ("xyz", XYZ.chars().flat_map(|c| [c, '\0']).collect(), "line 1: this is binary or UTF-16"),
        ("crd", first_lines(CRD, 6), "line 6: the file ends after 3 atoms"),
        ("mol2", String::new(), "unknown format"),
    ] {
        let error = load(extension, text, &Params::default()).unwrap_err();
        let message = error.to_string();
        assert!(
            error.exit_code() == 2 && message.contains(cause) && message.contains(extension),
            "{message}"
        );
    }
}

#[test]
fn flags_drop_other_residues_and_ignore_a_slanted_box() {
    let ion = "HETATM    7 NA    NA A   3       9.000   9.000   9.000\nEND";
    let text = PDB.replace("END", ion).replace("90.00 P", "60.00 P");
    let loaded =
        load("pdb", text, &Params { water_only: true, no_periodic: true, ..Params::default() }).unwrap();
    assert_is_the_sample(&loaded);
    assert!(loaded.system.edges.is_none() && loaded.warnings[0].ends_with("1 NA"));
}

#[test]
fn a_long_bond_is_warned_of_unless_it_crosses_the_box() {
    let warnings = |x| load("xyz", XYZ.replace("0.76", x), &Params::default()).unwrap().warnings;
    assert!(warnings("20.76").is_empty());
    assert!(warnings("5")[0].contains("line 5: an O–H bond is 4.11 Å long"));
}

#[test]
fn a_damaged_file_gives_whole_molecules_or_an_error() {
    for (extension, text) in SAMPLES {
        for seed in 0..500 {
            match load(
                extension,
                damaged(text, seed),
                &Params { water_only: seed % 2 == 0, ..Params::default() },
            ) {
                Ok(Loaded { system, .. }) => {
                    let neutral =
                        |molecule: &[f64]| molecule.len() == 3 && molecule.iter().sum::<f64>() == 0.0;
                    assert!(system.charges.chunks(3).all(neutral), "{extension}, seed {seed}");
                    assert!(
                        system.positions.as_flattened().iter().all(|x| x.is_finite()),
                        "{extension}, seed {seed}"
                    );
                }
                Err(error) => assert!(error.to_string().contains(extension), "seed {seed}: {error}"),
            }
        }
    }
}
