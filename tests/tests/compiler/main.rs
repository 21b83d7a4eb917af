//! What the compiler says and writes: refusals, snapshots of its output, and its command line.

mod snapshots;

/// The wording and the span of every refusal. `TRYBUILD=overwrite` records them anew.
#[test]
fn refusals() {
    trybuild::TestCases::new().compile_fail("tests/compiler/ui/*.rs");
}
