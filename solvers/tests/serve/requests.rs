//! What the service says of itself, and what it refuses at once.

use crate::service::{Answer, PATIENCE, Service, hetsolve, quick};
use serde_json::{Value, json};
use std::io::Read;
use std::net::TcpStream;

pub const SOLVERS: [&str; 6] = ["cavity", "potential", "mandelbrot", "water", "bioheat", "acoustic"];

/// Requests, each with the field to blame and a part of the message.
pub fn bad_requests() -> Vec<(Value, &'static str, &'static str)> {
    let cavity = |key: &str, value: Value| json!({ "solver": "cavity", key: value });
    vec![
        (json!({}), "solver", "one of cavity"),
        (json!({ "solver": "cavty" }), "solver", "did you mean `cavity`?"),
        (json!({ "solver": "compare" }), "solver", "no solver"),
        (cavity("stpes", json!(1)), "stpes", "did you mean `steps`?"),
        (cavity("colour", json!(1)), "colour", "no key"),
        (cavity("nx", json!("64")), "nx", "whole number"),
        (cavity("nx", json!(-1)), "nx", "whole number"),
        (cavity("nx", json!(2.5)), "nx", "whole number"),
        (cavity("nx", json!(1)), "nx", "at least 2"),
        (cavity("ny", json!(1)), "ny", "at least 2"),
        (cavity("nx", json!(5000)), "nx", "25000000 cells"),
        (cavity("ny", json!(u64::MAX)), "ny", "at most 16384"),
        (cavity("re", json!(-3)), "re", "re must be"),
        (cavity("precision", json!("f16")), "precision", "one of f32, f64"),
        (cavity("device", json!("opencl:99")), "device", "no device"),
        (cavity("device", json!("cpu --out here")), "device", "not the name of a device"),
        (cavity("device", json!("cpu\0")), "device", "a string"),
        (cavity("kernels", json!("hand-written")), "device", "OpenCL"),
        (cavity("streaming", json!("sideways")), "streaming", "local-rows"),
        (cavity("obstacles", json!("a.png")), "obstacles", "is a path"),
        (cavity("resume", json!("here")), "resume", "is a path"),
        (cavity("checkpoint_every", json!(1)), "checkpoint_every", "only for the command line"),
        (cavity("schedule", json!("blocks:0")), "schedule", "blocks"),
        (cavity("out", json!("here")), "out", "is a path"),
        (cavity("report_to", json!("here")), "report_to", ""),
        (json!({ "solver": "cavity", "steps": 5, "tolerance": 0.1 }), "steps", "not both"),
        (json!({ "solver": "potential", "problem": "a.toml" }), "problem", "is a path"),
        (json!({ "solver": "potential", "elements": 3 }), "elements", "at least"),
        (json!({ "solver": "potential", "elements": 20000 }), "elements", "at most 16384"),
        (json!({ "solver": "potential", "grid": 5000 }), "grid", "cells"),
        (json!({ "solver": "potential", "max_iterations": 0 }), "max-iterations", "at least 1"),
        (
            json!({ "solver": "potential", "max_iterations": 5, "max-iterations": 5 }),
            "max-iterations",
            "twice",
        ),
        (json!({ "solver": "mandelbrot", "center": [1] }), "center", "two numbers"),
        (json!({ "solver": "mandelbrot", "center": [1, 1], "zoom": 1e9 }), "zoom", "the same number"),
        (json!({ "solver": "mandelbrot", "iterations": 1e10 }), "iterations", "1"),
        (json!({ "solver": "mandelbrot", "uniform": 1 }), "uniform", "true or false"),
        (json!({ "solver": "water", "file": "a.pdb" }), "file", "is a path"),
        (json!({ "solver": "water", "atoms": 81 }), "cutoff", "over half the box"),
        (json!({ "solver": "water", "atoms": 1e9 }), "atoms", "at most"),
        (json!({ "solver": "bioheat", "case": "a.toml" }), "case", "is a path"),
        (json!({ "solver": "bioheat", "shape": [2, 2, 2, 2] }), "shape", "one, two or three"),
        (json!({ "solver": "bioheat", "shape": "512,512,512" }), "shape", "cells"),
        (json!({ "solver": "bioheat", "shape": [[2]] }), "shape", "a list"),
    ]
}

#[track_caller]
pub fn assert_refused(service: &Service, (request, field, cause): &(Value, &str, &str)) {
    let problem = service.post(request).expect(422);
    assert_eq!(problem["field"], *field, "{request}: {problem}");
    assert!(problem["error"].as_str().unwrap().contains(cause), "{request}: {problem}");
}

#[test]
fn a_bad_request_names_its_field_and_makes_no_job() {
    let service = Service::start("");
    bad_requests().iter().for_each(|case| assert_refused(&service, case));
    for body in ["", "{", "[]", "{\"solver\": \"cavity\", \"re\": 1e999}", &"[".repeat(9000)] {
        service.send("POST /simulation", body).expect(400);
    }
    service.send("POST /simulation\nContent-Type: text/plain", &quick().to_string()).expect(415);
    service.send("POST /simulation", &" ".repeat(16385)).expect(413);
    // The body is not waited for.
    service.send("POST /simulation\nContent-Length: 1000000000", "").expect(413);
    service.send("PUT /simulation", "").expect(405);
    for path in ["/nowhere", "/simulation/0", "/simulation/%ff/events", "/kernels/compare"] {
        service.get(path).expect(404);
    }
    assert_eq!(service.get("/simulation").expect(200), json!([]));
}

#[test]
fn a_client_that_stalls_is_let_go_and_holds_up_no_one() {
    let service = Service::start("");
    let mut silent = TcpStream::connect(&service.address).unwrap();
    silent.set_read_timeout(Some(PATIENCE)).unwrap();
    let unfinished = service.open("POST /simulation\nContent-Length: 100", "{");
    service.get("/hardware").expect(200);
    Answer::read(unfinished).expect(408);
    silent.read_to_end(&mut Vec::new()).unwrap();
}

#[test]
fn the_schemas_have_the_command_lines_flags_and_no_path() {
    let service = Service::start("");
    let document = service.get("/openapi.json").expect(200);
    for solver in SOLVERS {
        let keys = document["components"]["schemas"][solver]["properties"].as_object().unwrap();
        let help = String::from_utf8(hetsolve().args([solver, "-h"]).output().unwrap().stdout).unwrap();
        let mut offered = 1;
        for line in help.lines().filter_map(|line| line.trim_start().strip_prefix("--")) {
            let flag = line.split(' ').next().unwrap();
            let key = if flag == "solver" { "method" } else { flag };
            let is_path = ["<DIR", "<FILE", "<PATH", "<MASK"].iter().any(|name| line.contains(name));
            if let Some(schema) = keys.get(key) {
                assert!(!is_path, "{line}");
                assert!(help.contains(schema["description"].as_str().unwrap()), "{schema}");
                offered += 1;
            } else {
                let problem = service.post(&json!({ "solver": solver, key: "here" })).expect(422);
                assert!(!is_path || problem["error"].as_str().unwrap().contains("is a path"), "{problem}");
            }
        }
        assert_eq!(offered, keys.len());

        // Each stated default is accepted as a value.
        let mut request: Value = keys.iter().map(|(key, schema)| (key, schema["default"].clone())).collect();
        request["solver"] = json!(solver);
        service.cancel(&service.submit(&request));
    }
    let center = &document["components"]["schemas"]["mandelbrot"]["properties"]["center"];
    assert_eq!((&center["type"], &center["default"]), (&json!("array"), &json!([0, 0])));
    for reference in document.to_string().split("\"$ref\":\"#").skip(1) {
        assert!(document.pointer(reference.split('"').next().unwrap()).is_some(), "{reference:.60}");
    }
}

#[test]
fn hardware_is_what_the_command_lists() {
    let listed: Value =
        serde_json::from_slice(&hetsolve().args(["devices", "--json"]).output().unwrap().stdout).unwrap();
    let served = Service::start("").get("/hardware").expect(200);
    let specs = |hardware: &Value| -> Value {
        hardware["devices"].as_array().unwrap().iter().map(|device| device["spec"].clone()).collect()
    };
    assert_eq!((specs(&served), &served["platforms"]), (specs(&listed), &listed["platforms"]));
    assert_eq!(served["devices"][0]["spec"], "cpu");
}

#[test]
fn each_solver_shows_its_loops_beside_their_opencl() {
    let service = Service::start("");
    for solver in SOLVERS {
        for kernel in service.get(&format!("/kernels/{solver}")).expect(200).as_array().unwrap() {
            let [name, file, rust, opencl] =
                ["name", "file", "rust", "opencl"].map(|key| kernel[key].as_str().unwrap());
            assert_eq!(
                rust,
                std::fs::read_to_string(format!("{}/src/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap()
            );
            let [first, last] = [0, 1].map(|k| kernel["lines"][k].as_u64().unwrap() as usize);
            let function = rust.lines().collect::<Vec<_>>()[first - 1..last].join("\n");
            assert!(function.contains("#[offload") && function.contains("for "), "{name}: {function}");
            assert!(opencl.contains("kernel ") && opencl.contains(name), "{name}: {opencl}");
        }
    }
}

#[test]
fn each_solvers_kernels_hold_their_arithmetic() {
    let service = Service::start("");
    let opencl = |solver: &str, name: &str| {
        let kernels = service.get(&format!("/kernels/{solver}")).expect(200);
        let kernel = kernels.as_array().unwrap().iter().find(|kernel| kernel["name"] == name);
        kernel.unwrap_or_else(|| panic!("{solver} has no {name}"))["opencl"].as_str().unwrap().to_owned()
    };
    for (solver, name, marks) in [
        ("cavity", "stream_and_collide", &["1.5f", "omega_even", "omega_odd"][..]),
        ("mandelbrot", "escape_counts", &["fma(", "4.0f", "3.9f", "limit"]),
        ("potential", "assemble", &["atan2", "log1p"]),
        ("water", "all_pairs", &["332.07", "sqrt"]),
        ("bioheat", "heat", &["exp2", "43.0f"]),
        ("acoustic", "pressure", &["medium_tau", "medium_b_on_a"]),
    ] {
        let text = opencl(solver, name);
        assert!(marks.iter().all(|mark| text.contains(mark)), "{marks:?} are not all in: {text}");
    }
}

#[test]
fn a_refusal_names_every_bad_key() {
    let request = json!({ "solver": "cavity", "nx": 1, "re": -5, "steps": "many", "density": 2 });
    let refusal = Service::start("").post(&request).expect(422);
    let mut fields: Vec<_> = refusal["others"]
        .as_array()
        .unwrap()
        .iter()
        .chain([&refusal])
        .map(|problem| problem["field"].as_str())
        .collect();
    fields.sort();
    assert_eq!(fields, ["nx", "re", "steps"].map(Some));
}
