//! Problem files for the boundary elements: the examples, as people save them, wrong, and damaged at random.

use crate::support::{as_people_save, damaged, with_file};
use hetsolve::Result;
use hetsolve::potential::{Condition, Mesh, Problem};

const EXAMPLES: [&str; 4] = [
    include_str!("../../problems/channel.toml"),
    include_str!("../../problems/coaxial.toml"),
    include_str!("../../problems/cylinder.toml"),
    include_str!("../../problems/motz.toml"),
];

fn mesh(contents: impl AsRef<[u8]>, elements: usize) -> Result<Mesh> {
    with_file("toml", contents.as_ref(), |path| Problem::read(path)?.mesh(elements))
}

/// Positive if the domain is on the left.
fn area(mesh: &Mesh) -> f64 {
    mesh.panels().iter().map(|panel| panel.middle()[0] * panel.normal()[0] * panel.length()).sum()
}

#[test]
fn examples_give_the_same_mesh_however_they_are_saved() {
    for text in EXAMPLES {
        let clean = mesh(text, 97).unwrap();
        assert_eq!(clean.panels().len(), 97);
        for contents in as_people_save(text)
            .into_iter()
            .chain([text.replace(" = ", "\t=\t").replace("0]", "0.0]").into()])
        {
            assert_eq!(format!("{:?}", mesh(contents, 97).unwrap()), format!("{clean:?}"));
        }
    }
}

#[test]
fn the_default_problem_has_a_fifth_of_the_elements_on_each_curve() {
    let mesh = Problem::default().mesh(1025).unwrap();
    let lengths: Vec<_> = mesh.panels().iter().map(|panel| panel.length()).collect();
    assert!(lengths[..820].iter().all(|length| (length * 205.0 - 1.0).abs() < 1e-9));
    assert!(
        lengths[820..]
            .iter()
            .all(|length| (length - 0.2 * (std::f64::consts::PI / 205.0).sin()).abs() < 1e-12)
    );
}

#[test]
fn curves_may_run_either_way_and_come_in_any_order() {
    for hole in ["[1, 1], [2, 1], [2, 2], [1, 2]", "[1, 2], [2, 2], [2, 1], [1, 1], [1, 2]"] {
        for (bottom, values) in [("[0, 0], [4, 0]", "[0, 4]"), ("[4, 0], [0, 0]", "[4, 0]")] {
            for rest in ["[4, 0], [4, 3], [0, 3], [0, 0]", "[0, 0], [0, 3], [4, 3], [4, 0]"] {
                let text = format!(
                    "[[polygon]]\npoints = [{hole}]\nq = 0\n[[line]]\npoints = [{bottom}]\nu = {values}\n\
                     [[line]]\npoints = [{rest}]\nq = 0"
                );
                let mesh = mesh(text, 40).unwrap();
                assert!((area(&mesh) - 11.0).abs() < 1e-12);
                for panel in mesh.panels().iter().filter(|panel| panel.middle()[1] == 0.0) {
                    assert!(
                        matches!(panel.condition, Condition::U(u) if (u - panel.middle()[0]).abs() < 1e-12)
                    );
                }
            }
        }
    }
}

#[test]
fn a_wrong_file_names_its_line_and_cause() {
    let polygon = |points: &str| format!("[[polygon]]\npoints = [{points}]\nu = 1\n");
    let circle = |x: f64, radius: f64| format!("[[circle]]\ncenter = [{x}, 2]\nradius = {radius}\nq = 0\n");
    let square = polygon("[0, 0], [4, 0], [4, 4], [0, 4]");
    for (text, cause) in [
        (square.replace("polygon", "line"), "line 1: the boundary is open: no line goes on from (0, 4)"),
        (
            polygon("[0, 0], [4, 4], [4, 0], [0, 4]"),
            "line 1: the boundary crosses itself: `polygon 1` meets itself at (2, 2)",
        ),
        (polygon("[0, 0], [4, 0], [2, 0]"), "crosses itself"),
        (polygon("[0, 0], [4, 0], [4, 0], [0, 4]"), "a side at (4, 0) has no length"),
        (polygon("[0, 0], [4, 0]"), "at least 3 points"),
        (polygon("[0, 0], [4, 0, 1], [0, 4]"), "a point is [x, y]"),
        (polygon("[0, 0], [4, nan], [0, 4]"), "line 2: points must be a number between ±1e100, not nan"),
        (
            square.clone() + &circle(4.0, 1.0),
            "line 4: the boundary crosses itself: `circle 1` meets `polygon 1` (line 1)",
        ),
        (square.clone() + &circle(9.0, 1.0), "line 4: `circle 1` lies outside `polygon 1`"),
        (
            square.clone() + &circle(2.0, 1.0) + &circle(2.0, 0.5),
            "line 8: `circle 2` lies inside the hole `circle 1`",
        ),
        (square.clone() + &circle(2.0, -1.0), "line 6: radius must be positive"),
        (square.clone() + &circle(2.0, 1.0) + "share = 1", "line 4: give `share` for every curve"),
        (
            circle(2.0, 1.0).replace("center", "centre"),
            "line 2: unknown key `centre`; did you mean `center`?",
        ),
        (square.replace("polygon", "Polygon"), "line 1: unknown key `Polygon`; did you mean `polygon`?"),
        (square.replace("u = 1", "q = 1"), "its integral must be zero"),
        (square.replace("u = 1", "u = [1, 2]"), "2 values for 4 points"),
        (
            square.replace("u = 1", "u = \"1\""),
            "line 3: u must be a number between ±1e100, not \"1\"; remove the quotes",
        ),
        (square.clone() + "q = 0", "line 1: a polygon needs exactly one of `u` and `q`"),
        (format!("elements = 2.5\n{square}"), "line 1: elements must be a whole number"),
        (square.replace("u = 1", "u\u{a0}= 1"), "no-break space"),
        (String::new(), "there is no boundary"),
    ] {
        let error = mesh(text, 60).unwrap_err();
        let message = error.to_string();
        assert!(error.exit_code() == 2 && message.contains(cause) && message.contains(".toml"), "{message}");
    }
}

#[test]
fn a_damaged_file_gives_a_region_or_an_error() {
    for text in EXAMPLES {
        for seed in 0..500 {
            match mesh(damaged(text, seed), 40) {
                Ok(mesh) => assert!(mesh.panels().len() == 40 && area(&mesh) > 0.0, "seed {seed}"),
                Err(error) => assert!(error.to_string().contains(".toml"), "seed {seed}: {error}"),
            }
        }
    }
}
