//! Runs that stop and go on. `data/*-v1.checkpoint` were saved by the first release, and must never be made anew.

use crate::support::{Finished, damaged, data, hetsolve, hetsolve_with, opencl};
use hetsolve::io::npy;
use hetsolve::{Checkpoints, Options, cavity};
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// The case of `cavity-v1.checkpoint`, which is at step 45. The lid crosses it in 40.
const CAVITY: &str = "cavity --nx 4 --ny 3 --re 7.3 --collision trt --json";

#[track_caller]
pub fn assert_same(found: &Finished, expected: &Finished, files: &[&str], keys: &[&str]) {
    let summaries = [found.json(), expected.json()];
    keys.iter().for_each(|key| assert_eq!(summaries[0][key], summaries[1][key], "{key}"));
    files.iter().for_each(|file| assert!(found.bytes(file) == expected.bytes(file), "{file}"));
}

#[test]
fn a_cavity_goes_on_with_any_streaming_on_any_device() {
    let folder = tempfile::tempdir().unwrap();
    let file = &*folder.path().join("new folder/état");
    let elsewhere =
        opencl().map_or("--device seq".into(), |cl| format!("--device {cl} --kernels hand-written"));
    hetsolve_with(&format!("{CAVITY} --steps 45 --streaming in-place --checkpoint {{}}"), &[file]).stdout();
    hetsolve_with(&format!("{CAVITY} --steps 62 {elsewhere} --resume {{}} --checkpoint {{}}"), &[file; 2])
        .stdout();
    let resumed = hetsolve_with(&format!("{CAVITY} --streaming in-place --resume {{}}"), &[file]);
    assert_eq!(resumed.json()["resumed_at"], 62);
    assert_same(&resumed, &hetsolve(CAVITY), &["ux.npy", "uy.npy"], &["steps", "change"]);
    assert_eq!(fs::read_dir(file.parent().unwrap()).unwrap().count(), 1);
}

/// Sends a signal to the command soon after its first checkpoint, and gives what it then leaves.
pub fn signal_after_a_checkpoint(signal: &str, arguments: &[&str], file: &Path) -> std::process::Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hetsolve"));
    command.args(arguments).args(["--checkpoint-every", "0", "--checkpoint"]).arg(file);
    let mut child = command
        .current_dir(file.parent().unwrap())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let start = Instant::now();
    while !file.exists() && start.elapsed().as_secs() < 120 && child.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(2));
    }
    Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).status().unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(!output.status.success(), "the run was too short to be stopped");
    output
}

/// On the CPU the medium varies, so that the sub-steps are part of the state.
#[test]
fn a_treatment_that_is_stopped_within_a_phase_goes_on_to_the_same_bits() {
    let on_opencl = opencl().map(|device| (device.to_string(), "KILL", "0.01"));
    for (device, signal, perfusion) in
        [("cpu".into(), "KILL", "0.01"), ("cpu".into(), "TERM", "'rod.npy'")].into_iter().chain(on_opencl)
    {
        let folder = tempfile::tempdir().unwrap();
        let [case, file] = ["case.toml", "state"].map(|name| folder.path().join(name));
        let text = fs::read_to_string(data("rod.toml"))
            .unwrap()
            .replace("coeff = 0.01", &format!("coeff = {perfusion}"));
        fs::write(&case, text.replace("steps = 20", "steps = 4100").replace("dt = 0.5", "dt = 0.01"))
            .unwrap();
        fs::copy(data("rod.npy"), folder.path().join("rod.npy")).unwrap();
        signal_after_a_checkpoint(signal, &["bioheat", "case.toml", "--device", &device], &file);
        let words = format!("bioheat {{}} --device {device} --json");
        let resumed = hetsolve_with(&format!("{words} --resume {{}}"), &[&case, &file]);
        let arrays = ["T.npy", "T_peak.npy", "cem43.npy", "sensor_data.npy"];
        assert_same(
            &resumed,
            &hetsolve_with(&words, &[&case]),
            &arrays,
            &["steps", "substeps", "lesion_cells"],
        );
        assert!(resumed.json()["resumed_at"].as_u64() > Some(0));
    }
}

#[test]
fn ctrl_c_and_sigterm_save_the_step_that_they_stop_at() {
    for (signal, status) in [("INT", 130), ("TERM", 143)] {
        let folder = tempfile::tempdir().unwrap();
        let (file, arguments) = (folder.path().join("state"), CAVITY.split(' ').chain(["--steps", "1e15"]));
        let output = signal_after_a_checkpoint(signal, &arguments.collect::<Vec<_>>(), &file);
        crate::support::assert_fails(&output, status, "add --resume");
        let message = String::from_utf8(output.stderr).unwrap();
        let step: u64 = message.split_once("at step ").unwrap().1.split_once(';').unwrap().0.parse().unwrap();
        let resumed = hetsolve_with(&format!("{CAVITY} --steps {} --resume {{}}", step + 1), &[&file]);
        assert_eq!(resumed.json()["resumed_at"], step);
    }
}

/// The `.npy` files are what the first release gave without stopping. Each run is saved anew on its way, and keeps
/// that release's lid speed, mask, axes, boundary and whole steps through this too.
#[test]
fn a_run_keeps_the_defaults_that_it_began_with() {
    let cases = [
        (
            "cavity --obstacles {} --re 1 --steps 80",
            "orange.png",
            "orange",
            "ux",
            ["only dark pixels", "relaxation time"],
        ),
        ("bioheat {}", "block.toml", "block", "T", ["without sub-steps", "names no boundary"]),
    ];
    for (words, input, name, field, causes) in cases {
        let folder = tempfile::tempdir().unwrap();
        let (file, input) = (folder.path().join("state"), data(input));
        let expected = npy::read(&data(&format!("{name}-v1-{field}.npy"))).unwrap().data;
        for from in [data(&format!("{name}-v1.checkpoint")), file.clone()] {
            let run =
                hetsolve_with(&format!("{words} --resume {{}} --checkpoint {{}}"), &[&input, &from, &file]);
            assert!(causes.iter().all(|cause| run.warnings().contains(cause)), "{}", run.warnings());
            let found = run.array(&format!("{field}.npy")).data;
            assert!(
                found.len() == expected.len()
                    && found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 2e-5),
                "{name}"
            );
        }
    }
}

#[test]
fn the_first_versions_checkpoints_still_open() {
    let close = |found: &Finished, expected: &Finished, file: &str| {
        let (found, expected) = (found.array(file).data, expected.array(file).data);
        assert_eq!(found.len(), expected.len());
        assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5 * b.abs().max(1.0)), "{file}");
    };
    let words = format!("{CAVITY} --steps 50");
    let resumed = hetsolve_with(&format!("{words} --resume {{}}"), &[&data("cavity-v1.checkpoint")]);
    assert_eq!(resumed.json()["resumed_at"], 45);
    close(&resumed, &hetsolve(&words), "ux.npy");

    // It was saved at the end of a case that had only the first phase.
    let (case, words) = (data("rod.toml"), "bioheat {} --precision f64 --json");
    let resumed = hetsolve_with(&format!("{words} --resume {{}}"), &[&case, &data("bioheat-v1.checkpoint")]);
    assert_eq!(resumed.json()["resumed_at"], 20);
    let whole = hetsolve_with(words, &[&case]);
    ["T.npy", "cem43.npy", "sensor_data.npy"].iter().for_each(|file| close(&resumed, &whole, file));
}

#[test]
fn a_checkpoint_that_does_not_fit_is_refused_with_its_cause() {
    let (cavity, bioheat) = (data("cavity-v1.checkpoint"), data("bioheat-v1.checkpoint"));
    let cases = [
        (CAVITY.replace("7.3", "7.4"), &cavity, "`re` is 7.3 in it and 7.4 here"),
        (CAVITY.replace("trt", "bgk"), &cavity, "`collision`"),
        (format!("{CAVITY} --precision f64"), &cavity, "use --precision f32"),
        (format!("{CAVITY} --steps 44"), &cavity, "already at step 45"),
        (CAVITY.into(), &bioheat, "is of `bioheat`"),
        (CAVITY.into(), &data("rod.toml"), "not a hetsolve checkpoint"),
        ("bioheat --shape 6 --precision f64".into(), &bioheat, "another case"),
    ];
    for (words, file, cause) in cases {
        hetsolve_with(&format!("{words} --resume {{}}"), &[file]).assert_fails(2, cause);
    }
}

#[test]
fn no_file_is_replaced_unless_it_is_resumed() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("precious");
    fs::write(&file, "ten hours").unwrap();
    hetsolve_with(&format!("{CAVITY} --checkpoint {{}}"), &[&file]).assert_fails(2, "would be lost");
    hetsolve_with(&format!("{CAVITY} --checkpoint {{}}"), &[&file.join("below")])
        .assert_fails(2, "cannot save");
    assert_eq!(fs::read(file).unwrap(), b"ten hours");
}

#[test]
fn any_damage_is_noticed() {
    let folder = tempfile::tempdir().unwrap();
    let (good, file) = (fs::read(data("cavity-v1.checkpoint")).unwrap(), folder.path().join("state"));
    let checkpoints = Checkpoints { resume: Some(file.clone()), ..Default::default() };
    // Not its case, so that a file which does pass the checksum is refused too.
    let params = cavity::Params { nx: Some(2), checkpoints, ..Default::default() };
    let options: Options = serde_json::from_str(r#"{"device": "seq"}"#).unwrap();
    let complaint = |bytes: &[u8]| {
        fs::write(&file, bytes).unwrap();
        let error = hetsolve::run(&params, &options, folder.path()).unwrap_err();
        assert_eq!(error.exit_code(), 2, "{error}");
        error.to_string()
    };
    assert!(complaint(&good).contains("another case"));
    assert!(complaint(b"hetsolve checkpoint 2\nwho knows").contains("needs a newer hetsolve"));
    assert!((20..good.len()).step_by(7).all(|length| complaint(&good[..length]).contains("cut short")));
    for (seed, bytes) in (0..300).map(|seed| (seed, damaged(&good, seed))).filter(|(_, bytes)| *bytes != good)
    {
        assert!(!complaint(&bytes).contains("another case"), "seed {seed}");
        // With its checksum mended, the damage reaches the parser.
        let body = &bytes[..bytes.len().saturating_sub(4)];
        complaint(&[body, &crc32fast::hash(body).to_le_bytes()].concat());
    }
}
