//! A job's life: its results, the ways in which it ends, and the service's own end.

use crate::service::{Answer, Service, endless, eventually, hetsolve, parent, quick, signal};
use serde_json::{Value, json};
use std::io::Read;

#[test]
fn each_solver_gives_the_command_lines_results() {
    let service = Service::start("");
    let document = service.get("/openapi.json").expect(200);
    let documented = |schema: &str, value: &Value| {
        let properties = |name: &str| &document["components"]["schemas"][name]["properties"];
        let is_known =
            |key: &String| properties(schema).get(key).or(properties("Samples").get(key)).is_some();
        assert!(value.as_object().unwrap().keys().all(is_known), "{schema}");
    };
    let cases = [
        (
            json!({ "nx": 20, "ny": 12, "re": 10, "steps": 3e2, "device": "all", "schedule": "even" }),
            "cavity --nx 20 --ny 12 --re 10 --steps 300 --device all --schedule even",
            "ux.npy",
        ),
        (
            json!({ "elements": 85, "grid": 8, "method": "jacobi", "matrix_free": true, "tolerance": 1e-3 }),
            "potential --elements 85 --grid 8 --solver jacobi --matrix-free --tolerance 1e-3",
            "boundary.csv",
        ),
        (
            json!({ "width": 700, "height": 3, "center": [-0.5, 0.1], "precision": "f64", "iterations": 20 }),
            "mandelbrot --width 700 --height 3 --center -0.5,0.1 --precision f64 --iterations 20",
            "iterations.npy",
        ),
        (
            json!({ "atoms": 82, "no-periodic": true, "device": "seq" }),
            "water --atoms 82 --no-periodic --device seq",
            "forces.npy",
        ),
        (json!({ "shape": [24, 16], "steps": 20 }), "bioheat --shape 24,16 --steps 20", "T.npy"),
        (json!({ "shape": [24, 16], "steps": 20 }), "acoustic --shape 24,16 --steps 20", "p_final.npy"),
    ];
    for (mut request, words, file) in cases {
        request["solver"] = json!(words.split(' ').next());
        let (job, out) = (service.submit(&request), tempfile::tempdir().unwrap());
        assert!(
            hetsolve().args(words.split(' ')).arg("--out").arg(out.path()).output().unwrap().status.success()
        );
        let end = service.outcome(&job);
        assert_eq!((&end["state"], &end["progress"]), (&json!("done"), &json!(1.0)), "{end}");
        assert_eq!(end["files"].as_array().unwrap().len(), std::fs::read_dir(&out).unwrap().count());
        assert_eq!(
            end["warnings"][0].is_string(),
            words.starts_with("water"),
            "82 atoms are not whole molecules"
        );
        assert_eq!(
            service.get(&format!("{job}/files/{file}")).body,
            std::fs::read(out.path().join(file)).unwrap()
        );
        let summary = service.get(&format!("{job}/summary")).expect(200);
        assert!(
            summary["seconds"].is_f64() && end["rate"].as_str().unwrap().starts_with(char::is_numeric),
            "{end}"
        );
        assert!(!format!("{end}{summary}").contains("hetsolve-"), "no path of the service's is told");

        let field = service.get(&format!("{job}/field")).expect(200);
        let [nx, ny] = ["nx", "ny"].map(|side| field[side].as_u64().unwrap() as usize);
        assert!(nx <= 640 && field["values"].as_array().unwrap().len() == nx * ny);
        documented("Job", &end);
        documented("Field", &field);
        for name in ["nothing", "..%2Ffield.json"] {
            service.get(&format!("{job}/files/{name}")).expect(404);
        }
    }
}

#[test]
fn a_field_develops_and_watching_changes_no_result() {
    let service = Service::start("");
    let job = service.submit(&json!({ "solver": "cavity", "nx": 24, "re": 100, "tolerance": 1e-3 }));
    let events = service.events(&job);
    assert!(events.iter().any(|event| event["note"].as_str().unwrap().contains("MLUPS")));
    assert!(events.last().unwrap()["frames"].as_u64() > Some(1));
    let curves = &service.get(&format!("{job}/field")).expect(200)["curves"];
    assert_eq!(curves[0]["published"]["authors"], "Ghia, Ghia and Shin");

    let out = tempfile::tempdir().unwrap();
    let alone = hetsolve()
        .args("cavity --nx 24 --re 100 --tolerance 1e-3 --json --out".split(' '))
        .arg(out.path())
        .output();
    let alone: Value = serde_json::from_slice(&alone.unwrap().stdout).unwrap();
    let watched = service.get(&format!("{job}/summary")).expect(200);
    assert_eq!((&watched["steps"], &watched["change"]), (&alone["steps"], &alone["change"]));
}

#[test]
fn a_cancel_stops_every_solver_even_inside_a_kernel() {
    let service = Service::start("");
    for request in [
        endless(),
        json!({ "solver": "potential", "elements": 16384, "method": "jacobi", "matrix-free": true }),
        json!({ "solver": "mandelbrot", "iterations": 4e9, "uniform": true }),
        json!({ "solver": "water", "atoms": 300_000, "device": "seq" }),
        json!({ "solver": "bioheat", "shape": [16], "steps": 1e15 }),
    ] {
        let job = service.submit(&request);
        let worker = service.worker();
        std::thread::sleep(std::time::Duration::from_millis(300));
        service.get(&format!("{job}/summary")).expect(409);
        assert_eq!(service.cancel(&job)["state"], "cancelled", "{request}");
        assert_eq!(parent(worker), None);
        assert_eq!(service.send(&format!("DELETE {job}"), "").status, 204);
        service.get(&job).expect(404);
    }
    assert_eq!(std::fs::read_dir(service.folder().unwrap()).unwrap().count(), 0);
}

#[test]
fn the_service_outlives_a_job_that_diverges_or_crashes() {
    let service = Service::start("");
    let crashing = service.submit(&endless());
    let diverging = service.submit(&json!({ "solver": "cavity", "nx": 16, "re": 1e6, "lid": 0.5 }));
    let sound = service.submit(&quick());
    signal(service.worker(), "KILL");
    for (job, cause) in [(crashing, "crashed"), (diverging, "diverged")] {
        let end = service.outcome(&job);
        assert!(end["state"] == "failed" && end["error"].as_str().unwrap().contains(cause), "{end}");
    }
    assert_eq!(service.outcome(&sound)["state"], "done");
    assert_eq!(service.cancel(&sound)["state"], "done", "a late cancel loses nothing");
}

#[test]
fn a_job_is_stopped_at_the_time_limit() {
    let service = Service::start("--time-limit 1");
    let end = service.outcome(&service.submit(&endless()));
    assert!(end["error"].as_str().unwrap().contains("time limit of 1 s"), "{end}");
}

#[test]
fn the_queue_the_streams_and_the_kept_jobs_have_their_stated_limits() {
    let service = Service::start("");
    let limits = &service.get("/openapi.json").expect(200)["info"]["x-limits"];
    let [queued, streams, kept] =
        ["queued_jobs", "event_streams", "kept_jobs"].map(|key| limits[key].as_u64().unwrap() as usize);
    let first = service.submit(&endless());
    service.worker();
    let queue: Vec<_> = (0..queued).map(|_| service.submit(&quick())).collect();
    let refusal = service.post(&quick());
    assert!(refusal.expect(429)["error"].is_string() && refusal.header("retry-after").is_some());
    service.cancel(&queue[0]);
    assert_eq!(service.get(&queue[2]).expect(200)["ahead"], 2);
    service.get(&format!("{}/field", queue[2])).expect(409);

    let listen = || {
        let (mut stream, mut start) = (service.open(&format!("GET {}/events", queue[2]), ""), [0; 12]);
        stream.read_exact(&mut start).unwrap();
        start.ends_with(b"200").then_some(stream)
    };
    let open: Vec<_> = (0..streams).map(|_| listen().unwrap()).collect();
    assert!(listen().is_none());
    drop(open);
    eventually("a stream to be freed", listen);

    (0..kept).for_each(|_| _ = service.cancel(&service.submit(&quick())));
    service.get(&queue[0]).expect(404);
    assert_eq!(service.get(&first).expect(200)["state"], "running");
    assert_eq!(std::fs::read_dir(service.folder().unwrap()).unwrap().count(), kept + queued);
}

#[test]
fn stopping_ends_the_jobs_and_removes_the_files() {
    for name in ["INT", "TERM"] {
        let mut service = Service::start("");
        let job = service.submit(&endless());
        let (worker, stream) = (service.worker(), service.open(&format!("GET {job}/events"), ""));
        stream.peek(&mut [0]).unwrap();
        assert!(service.stop(name).success());
        assert_eq!(Answer::read(stream).events().last().unwrap()["state"], "cancelled");
        assert_eq!((parent(worker), service.folder()), (None, None));
    }
}

#[test]
fn a_job_does_not_outlive_a_service_that_is_killed() {
    let mut service = Service::start("");
    service.submit(&endless());
    let worker = service.worker();
    service.stop("KILL");
    eventually("the job to end", || parent(worker).is_none().then_some(()));
}
