//! The four coordinate formats: clean, as people save them, wrong, and damaged at random.

use crate::support::{as_people_save, damaged, hetsolve_with, with_file};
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
        for contents in as_people_save(text).into_iter().chain([text.to_lowercase().into()]) {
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
            "line 6: residues that are not exactly one O and two H: 1 HOH (O, 1H, 2C)",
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
        ("xyz", XYZ.replace("T T T", "T T F"), "line 2: pbc must be the same"),
        ("xyz", XYZ.replace("T T T", "yes"), "line 2: pbc must hold T or F"),
        ("xyz", XYZ.replace("Lattice", "Cell"), "line 2: pbc asks for a box"),
        ("xyz", XYZ.replace("T T T\"", "T T T"), "is not closed"),
        ("xyz", XYZ.replace(" 0 22", " 22"), "line 2: Lattice must hold 9 numbers"),
        ("xyz", XYZ.replace("pbc", "Properties=species:S:1:pos:R pbc"), "line 2: Properties must be"),
        ("xyz", XYZ.replace("pbc", "Properties=species:S:1:velo:R:3 pbc"), "line 2: Properties has no pos"),
        (
            "xyz",
            XYZ.replace("pbc", "Properties=species:S:1:q:R:1:pos:R:3 pbc"),
            "gives 5 columns, and the line has 4",
        ),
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

fn coulomb(text: &str, flags: &str) -> f64 {
    let run = with_file("xyz", text.as_bytes(), |path| {
        hetsolve_with(&format!("water {{}} --json {flags}"), &[path])
    });
    assert_eq!(run.warnings(), "");
    (run.json()["coulomb_energy"].as_f64().unwrap() * 1e4).round() / 1e4
}

#[test]
fn the_comment_of_extended_xyz_gives_the_box() {
    let atoms = "O 1 1 1\nH 1.9572 1 1\nH 0.76 1.927 1\nO 24 1 1\nH 24.9572 1 1\nH 23.76 1.927 1";
    for (comment, flags, is_periodic) in [
        (r#"config_type=lattice_water Lattice="26 0 0 0 26 0 0 0 26""#, "", true),
        ("Lattice=[[26, 0, 0], [0, 26, 0], [0, 0, 26]] Properties=species:S:1:pos:R:3", "", true),
        (
            r#"it's "a \" pbc=F" note="Lattice=1" "Lattice" = {26 0 0 0 26 0 0 0 26} pbc=[True, true, T]"#,
            "",
            true,
        ),
        (r#"Lattice="26 0 0 0 26 0 0 0 26" pbc=[F, F, F]"#, "", false),
        ("pbc=F Lattice='26 0 0 0 26 0 0 0 26'", "", false),
        (r#"old_Lattice="26 0 0 0 26 0 0 0 26" on a lattice"#, "", false),
        ("", "--box 26", true),
        (r#"Lattice="9 1 1 0 9 0 0 0 9" pbc="T T F""#, "--box 26,30,40", true),
    ] {
        assert_eq!(
            coulomb(&format!("6\n{comment}\n{atoms}"), flags),
            if is_periodic { -2.0714 } else { 0.0 },
            "{comment}"
        );
    }
}

#[test]
fn properties_give_the_columns() {
    let atoms = [
        ("O", "1 1 1"),
        ("H", "1.957 1 1"),
        ("H", "0.76 1.927 1"),
        ("O", "3.9 1.2 1.1"),
        ("H", "4.3 1.9 1.6"),
        ("H", "4.5 0.5 0.9"),
    ];
    for (properties, line) in [
        ("species:S:1:charge:R:1:pos:R:3", "NAME 0.4 PLACE"),
        ("velo:R:3:note:S:1:pos:R:3:species:S:1", "1 2 3 \"two words\" PLACE NAME"),
    ] {
        let lines = atoms.map(|(name, place)| line.replace("NAME", name).replace("PLACE", place)).join("\n");
        assert_eq!(coulomb(&format!("6\nProperties={properties}\n{lines}"), ""), -6.3051, "{properties}");
    }
}

/// The second molecule's images are next to the first.
#[test]
fn atoms_may_come_in_any_order_and_their_forces_follow_it() {
    for (extension, text, heading) in [("xyz", XYZ.replace("0.76", "20.76"), 2), ("pdb", PDB.into(), 2)] {
        let forces = |order: [usize; 6]| {
            let lines: Vec<_> = text.lines().collect();
            let shuffled = [&lines[..heading], &order.map(|atom| lines[heading + atom])].concat().join("\n");
            let run = with_file(extension, shuffled.as_bytes(), |path| {
                hetsolve_with("water {} --precision f64", &[path])
            });
            assert_eq!(run.warnings(), "");
            run.array("forces.npy").data
        };
        let plain = forces([0, 1, 2, 3, 4, 5]);
        for order in [
            [1, 2, 0, 4, 5, 3],
            [1, 0, 2, 3, 4, 5],
            [0, 3, 1, 2, 4, 5],
            [4, 1, 0, 5, 3, 2],
            [0, 4, 2, 3, 1, 5],
        ] {
            let expected = order.iter().flat_map(|atom| &plain[3 * atom..][..3]);
            assert!(
                forces(order).iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-12 && *b != 0.0),
                "{extension}, {order:?}"
            );
        }
    }
}

#[test]
fn no_water_is_made_of_other_molecules_atoms() {
    let hydronium = "O 9 9 9\nH 9.97 9 9\nH 8.7 9.9 9\nH 8.7 8.5 9.8\n";
    let alcohol = "C 5 5 5\nO 6.4 5 5\nH 6.7 5.9 5\nH 4.6 6 5\n";
    let text = format!("{}{hydronium}{alcohol}", XYZ.replacen('6', "14", 1));
    assert_is_the_sample(&load("xyz", text, &Params { water_only: true, ..Params::default() }).unwrap());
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
