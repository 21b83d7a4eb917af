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
fn prints_real_kernels() {
    let (status, output, _) = run("kernels.rs", STEPS, &[]);
    assert_eq!(status, Some(0));
    assert!(output.contains("void heat_kernel(") && output.contains("float rate"), "{output}");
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
    let (status, _, errors) = run("refused.rs", &STEPS.replace("self.rate", "a[i - 1].sin()"), &[]);
    assert!(
        status == Some(1) && errors.starts_with("refused.rs:6:39: error: this loop has a dependence"),
        "{errors}"
    );
    let (status, _, errors) = run("broken.rs", "fn f() { let }", &[]);
    assert!(status == Some(2) && errors.contains("broken.rs:1:14: not valid Rust"), "{errors}");
    let (status, _, errors) = run("missing.rs", "", &[]);
    assert!(status == Some(2) && errors.contains("cannot read missing.rs"), "{errors}");
}

#[test]
fn clang_accepts_what_it_prints() {
    let source = "
        const STEPS: [usize; 2] = [3, 1];
        #[offload] fn first(a: &mut [f32], at: &[usize]) { for i in 0..a.len() { a[i] = other::f(STEPS[at[i]]); } }
        #[offload] fn second(a: &[f64]) -> f64 { a.iter().map(|x| x * other::SCALE).sum() }
        mod again { #[offload] fn second(a: &[f32]) -> f32 { a.iter().sum() } }";
    let unit = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("unit.cl");
    let (_, output, _) = run("unit.rs", source, &[]);
    assert_eq!(output.matches("\nkernel ").count(), 3, "{output}");
    std::fs::write(&unit, output).unwrap();
    match Command::new("clang").args(["-x", "cl", "-fsyntax-only"]).arg(unit).output() {
        Ok(checked) => assert!(checked.status.success(), "{}", String::from_utf8_lossy(&checked.stderr)),
        Err(_) if std::env::var_os("CI").is_none() => eprintln!("skipped: it needs clang"),
        Err(error) => panic!("CI needs clang: {error}"),
    }
}
