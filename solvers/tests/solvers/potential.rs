//! The boundary elements: against exact solutions, on every device, and through the command.

use crate::support::{device, hetsolve, hetsolve_with, opencl, parallel_versions, with_file};
use hetsolve::Kernels;
use hetsolve::potential::{Condition, Mesh, Method, Panel, Params, Problem, Solution, solve};
use std::f64::consts::TAU;
use std::path::Path;

fn problem(text: &str) -> Problem {
    Problem::parse(text, Path::new("test.toml")).unwrap()
}

fn serial<'a>(mesh: &'a Mesh, params: &Params) -> Solution<'a, f64> {
    device("seq").run(|| solve(mesh, params, Kernels::SingleSource)).unwrap()
}

fn field(mesh: &Mesh, points: &[[f64; 2]]) -> Vec<[f64; 3]> {
    device("seq").run(|| serial(mesh, &Params::default()).at(points))
}

fn largest_gap(a: &[f64], b: &[f64]) -> f64 {
    assert!(a.len() == b.len() && a.iter().chain(b).all(|x| x.is_finite()));
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max)
}

/// eˣ cos y and its gradient.
fn harmonic([x, y]: [f64; 2]) -> [f64; 3] {
    [x.exp() * y.cos(), x.exp() * y.cos(), -x.exp() * y.sin()]
}

fn harmonic_q(panel: &Panel) -> Condition {
    let ([_, ux, uy], [nx, ny]) = (harmonic(panel.middle()), panel.normal());
    Condition::Q(ux * nx + uy * ny)
}

#[test]
fn the_flux_past_a_cylinder_is_rayleighs() {
    let summary = hetsolve("potential --grid 4 --json").json();
    assert!((summary["flux"].as_f64().unwrap() - 0.93911).abs() < 5e-6, "{summary}");
    assert!(summary["residual"].as_f64().unwrap() <= 1e-10 && summary["iterations"].as_u64().unwrap() <= 45);
}

#[test]
fn every_version_agrees() {
    let (mesh, points) = (Problem::default().mesh(101).unwrap(), [[0.2, 0.3], [0.5, 0.62], [0.99, 0.9]]);
    let (expected, inside) = (serial(&mesh, &Params::default()), field(&mesh, &points));
    for (device, kernels) in parallel_versions() {
        for matrix_free in [false, kernels == Kernels::SingleSource] {
            let params = Params { matrix_free, ..Params::default() };
            let found = device.run(|| solve::<f64>(&mesh, &params, kernels)).unwrap();
            assert!(largest_gap(&found.u, &expected.u).max(largest_gap(&found.q, &expected.q)) < 1e-8);
            assert!(
                largest_gap(device.run(|| found.at(&points)).as_flattened(), inside.as_flattened()) < 1e-8
            );
        }
        let single = device.run(|| solve::<f32>(&mesh, &Params::default(), kernels)).unwrap();
        assert!(single.residual <= 1e-5 && largest_gap(&single.u, &expected.u) < 1e-3);
    }
}

#[test]
fn damped_jacobi_reaches_the_same_solution() {
    let mesh = Problem::default().mesh(60).unwrap();
    let jacobi = serial(&mesh, &Params { solver: Method::Jacobi, ..Params::default() });
    assert!(jacobi.residual <= 1e-10 && largest_gap(&jacobi.q, &serial(&mesh, &Params::default()).q) < 1e-7);
}

#[test]
fn a_harmonic_function_converges_at_second_order() {
    let ring = problem(
        "[[circle]]\ncenter = [0, 0]\nradius = 1\nu = 0\n[[circle]]\ncenter = [0.2, 0]\nradius = 0.25\nq = 0",
    );
    let points = [[-0.5, 0.1], [0.3, 0.6], [0.6, -0.3]];
    let [coarse, fine] = [90, 180].map(|elements| {
        let mut mesh = ring.mesh(elements).unwrap();
        mesh.set_conditions(|panel| match panel.condition {
            Condition::U(_) => Condition::U(harmonic(panel.middle())[0]),
            Condition::Q(_) => harmonic_q(panel),
        });
        largest_gap(field(&mesh, &points).as_flattened(), points.map(harmonic).as_flattened())
    });
    assert!(fine < 2e-3 && (coarse / fine).log2() > 1.8, "{coarse:e}, {fine:e}");
}

#[test]
fn the_gradient_holds_up_to_the_boundary_and_is_nan_beyond() {
    let mut mesh = problem("[[circle]]\ncenter = [0, 0]\nradius = 1\nu = 0").mesh(200).unwrap();
    mesh.set_conditions(|panel| Condition::U(harmonic(panel.middle())[0]));
    let ring = |radius: f64| {
        (0..50).map(|k| [radius * f64::from(k).cos(), radius * f64::from(k).sin()]).collect::<Vec<_>>()
    };
    let exact: Vec<_> = ring(0.997).into_iter().map(harmonic).collect();
    assert!(largest_gap(field(&mesh, &ring(0.997)).as_flattened(), exact.as_flattened()) < 0.05);
    assert!(field(&mesh, &ring(1.001)).as_flattened().iter().all(|value| value.is_nan()));
}

#[test]
fn motzs_singular_problem_converges_to_its_series() {
    // The leading coefficients of the published series.
    let d = [
        401.1624537452,
        87.6559201951,
        17.2379150794,
        -8.0712152597,
        1.440272717,
        0.3310548859,
        0.2754373445,
    ];
    let series = |[x, y]: [f64; 2]| -> f64 {
        (0..d.len())
            .map(|n| (d[n], n as f64 + 0.5))
            .map(|(d, power)| d * x.hypot(y).powf(power) * (power * y.atan2(x)).cos())
            .sum()
    };
    let motz = problem(include_str!("../../problems/motz.toml"));
    let [coarse, fine] = [100, 400].map(|elements| {
        let found: Vec<_> =
            field(&motz.mesh(elements).unwrap(), &motz.probes).iter().map(|values| values[0]).collect();
        largest_gap(&found, &motz.probes.iter().copied().map(series).collect::<Vec<_>>())
    });
    // The singularity leaves first order.
    assert!(fine < 0.5 && coarse > 3.0 * fine, "{coarse}, {fine}");
}

#[test]
fn no_size_of_the_domain_is_singular() {
    // The kernel's own singular size is an outer radius of 1.
    for outer in [1e-9, 1.0, 1e9] {
        let circle = |name, radius: f64, u| {
            format!("[[circle]]\nname = '{name}'\ncenter = [{outer:e}, 0]\nradius = {radius:e}\nu = {u}\n")
        };
        let mesh =
            problem(&(circle("shield", outer, 2) + &circle("core", outer / 2.0, 3))).mesh(120).unwrap();
        let flux = serial(&mesh, &Params::default()).fluxes()["core"];
        assert!((flux * 2f64.ln() / TAU - 1.0).abs() < 2e-3, "{outer}: {flux}");
    }
}

fn command(text: &str, flags: &str) -> crate::support::Finished {
    with_file("toml", text.as_bytes(), |path| {
        hetsolve_with(&format!("potential {{}} --grid 4 --json {flags}"), &[path])
    })
}

#[test]
fn small_features_get_enough_elements() {
    let shield = "[[circle]]\ncenter = [0, 0]\nradius = 1\nu = 0\n";
    let wire = |x: f64, radius: f64| {
        let exact = TAU / ((1.0 + radius * radius - x * x) / (2.0 * radius)).acosh();
        (format!("[[circle]]\nname = 'core'\ncenter = [{x}, 0]\nradius = {radius}\nu = 1"), exact)
    };
    // A square's logarithmic capacity is 0.59017 of its side.
    let square = "[[polygon]]\nname = 'core'\npoints = [[0, 0], [1e-5, 0], [1e-5, 1e-5], [0, 1e-5]]\nu = 1";
    for (core, exact) in [wire(0.0, 1e-5), wire(0.9999, 1e-5), (square.into(), -TAU / 0.59017e-5f64.ln())] {
        let flux = command(&[shield, &core].concat(), "").json()["fluxes"]["core"].as_f64().unwrap();
        assert!((flux / exact - 1.0).abs() < 4e-4, "{core}: {flux} for {exact}");
    }
}

#[test]
fn a_large_offset_costs_no_accuracy() {
    let line = |name, points, given| format!("[[line]]\nname = '{name}'\npoints = {points}\n{given}\n");
    let text = [
        line("a", "[[0, 0], [0, 1]]", "u = 300"),
        line("b", "[[1, 0], [1, 1]]", "u = 300.01"),
        line("wall", "[[0, 0], [1, 0]]", "q = 0"),
        line("wall", "[[0, 1], [1, 1]]", "q = 0"),
    ];
    let run = command(&text.concat(), "--elements 300 --precision f32");
    let fluxes = ["a", "b"].map(|name| run.json()["fluxes"][name].as_f64().unwrap());
    assert!(largest_gap(&fluxes, &[-0.01, 0.01]) < 1e-5, "{fluxes:?}");
    assert!(
        largest_gap(&run.array("potential.npy").data[4..8], &[300.00125, 300.00375, 300.00625, 300.00875])
            < 2e-6
    );
    assert!(largest_gap(&run.array("ux.npy").data, &[0.01; 16]) < 2e-5);
}

#[test]
fn with_only_q_given_u_has_mean_zero() {
    let mut mesh = problem("[[circle]]\ncenter = [0, 0]\nradius = 1\nq = 0").mesh(100).unwrap();
    assert_eq!(serial(&mesh, &Params::default()).u, [0.0; 100]);
    mesh.set_conditions(harmonic_q);
    // Over a circle, a harmonic function's mean is its value at the centre.
    let exact: Vec<_> = mesh.panels().iter().map(|panel| harmonic(panel.middle())[0] - 1.0).collect();
    for solver in [Method::Gmres, Method::Jacobi] {
        assert!(largest_gap(&serial(&mesh, &Params { solver, ..Params::default() }).u, &exact) < 3e-3);
    }
}

#[test]
fn the_command_writes_its_files() {
    let run = hetsolve("potential --elements 52 --grid 20 --precision f32 --json");
    assert_eq!(run.json()["tolerance"], 1e-5);
    assert_eq!((&run.json()["solver"], &run.json()["method"]), (&"potential".into(), &"gmres".into()));
    assert!(run.warnings().contains("`cylinder` has only 1"));
    let boundary = String::from_utf8(run.bytes("boundary.csv")).unwrap();
    assert!(boundary.starts_with("x,y,u,q\n") && boundary.lines().count() == 53);
    let [u, ux, uy, cp] = ["potential.npy", "ux.npy", "uy.npy", "cp.npy"].map(|name| run.array(name));
    assert_eq!(u.shape, [20, 20]);
    let (above, within) = (15 * 20 + 10, 10 * 20 + 10);
    assert!(ux.data[above] > 1.0 && (u.data[above] - 0.53).abs() < 0.01 && u.data[within].is_nan());
    assert!((cp.data[above] + ux.data[above].powi(2) + uy.data[above].powi(2) - 1.0).abs() < 1e-5);
    assert!(
        run.bytes("potential.png").starts_with(b"\x89PNG")
            && run.bytes("potential.vtk").starts_with(b"# vtk")
    );
}

#[test]
fn a_run_that_cannot_succeed_says_what_to_change() {
    for (flags, status, cause) in [
        ("--elements 5", 2, "at least 7 elements"),
        ("--elements 4000000000", 2, "not enough memory"),
        ("--tolerance 0", 2, "--tolerance must be"),
        ("--grid 1", 2, "--grid must be"),
        ("absent.toml", 2, "absent.toml"),
        ("--elements 50 --max-iterations 3", 1, "raise --max-iterations"),
        ("--elements 50 --precision f32 --tolerance 1e-12", 1, "use --precision f64"),
        ("--elements 50 --precision f32 --tolerance 1e-12 --solver jacobi", 1, "stalled"),
    ] {
        hetsolve(&format!("potential {flags}")).assert_fails(status, cause);
    }
}

#[test]
fn the_comparisons_versions_agree() {
    let device = opencl().map_or("cpu".into(), |device| device.to_string());
    let run = hetsolve(&format!(
        "compare potential water water-cells --quick --size 134 --skip copy --device {device} --json"
    ));
    for row in run.json()["rows"].as_array().unwrap() {
        assert_eq!(row["seconds"]["hand_written"].is_f64(), device != "cpu");
    }
}
