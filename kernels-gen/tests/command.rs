//! The `kernels-gen` command.
#![cfg(feature = "front")]

use std::process::Command;

/// The exit status, the output and the errors for a file with this text.
fn run(name: &str, source: &str, flags: &[&str]) -> (Option<i32>, String, String) {
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR"));
    if !source.is_empty() {
        std::fs::write(folder.join(name), source).unwrap();
    }
    let output = Command::new(env!("CARGO_BIN_EXE_kernels-gen"))
        .current_dir(folder)
        .args(flags)
        .arg(name)
        .output()
        .unwrap();
    (
        output.status.code(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

const STEPS: &str = "\u{feff}mod inner {\r
    impl Rod {\r
        #[offload]\r
        fn heat(&self, a: &mut [f32], steps: usize) {\r
            for _ in 0..steps {\r
                for i in 0..a.len() { a[i] *= self.rate; }\r
            }\r
        }\r
    }\r
}\r
";

#[test]
fn prints_kernels_with_holes() {
    let (status, output, _) = run("kernels.rs", STEPS, &[]);
    assert_eq!(status, Some(0));
    assert!(
        output.contains("kernel void heat(") && output.contains("const $self_rate_t self_rate"),
        "{output}"
    );
}

#[test]
fn explains_each_loop() {
    let (_, output, _) = run("explain.rs", STEPS, &["--explain"]);
    let lines: Vec<_> = output.lines().collect();
    assert!(lines[0].starts_with("explain.rs:5: on the host: it encloses a kernel"), "{output}");
    assert!(lines[1].starts_with("explain.rs:6: a kernel"), "{output}");
}

#[test]
fn reports_refusals_and_bad_input() {
    let (status, _, errors) = run("refused.rs", &STEPS.replace("self.rate", "a[i - 1]"), &[]);
    assert!(
        status == Some(1) && errors.starts_with("refused.rs:6:39: error: this loop has a dependence"),
        "{errors}"
    );
    let (status, _, errors) = run("broken.rs", "fn f() { let }", &[]);
    assert!(status == Some(2) && errors.contains("broken.rs:1:14: not valid Rust"), "{errors}");
    let (status, _, errors) = run("missing.rs", "", &[]);
    assert!(status == Some(2) && errors.contains("cannot read missing.rs"), "{errors}");
}
