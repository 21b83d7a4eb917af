//! What the compiler says and writes: refusals, and snapshots of its output.

mod snapshots;

/// The wording and the span of every refusal. `TRYBUILD=overwrite` records them anew.
#[test]
fn refusals() {
    let cases = trybuild::TestCases::new();
    cases.compile_fail("tests/compiler/ui/*.rs");
    // rustc words a part of these, and its wording changes from release to release.
    if rustversion::cfg!(stable(1.95)) {
        cases.compile_fail("tests/compiler/ui/rustc/*.rs");
    } else {
        eprintln!("skipped the refusals that rustc words: they are recorded with Rust 1.95");
    }
}
