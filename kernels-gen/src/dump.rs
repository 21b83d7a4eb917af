//! Shows a kernel's code after each pass, for those who work on the compiler.
//!
//! `HETDSL_DUMP=NAME` prints every kernel whose name contains `NAME` to standard error, and `HETDSL_DUMP=` all.

use std::sync::LazyLock;

/// Prints `text` under a heading, if `kernel` is wanted. Otherwise `text` is not called.
pub fn after(pass: &str, kernel: &str, text: impl FnOnce() -> String) {
    static WANTED: LazyLock<Option<String>> = LazyLock::new(|| std::env::var("HETDSL_DUMP").ok());
    if WANTED.as_ref().is_some_and(|wanted| kernel.contains(wanted)) {
        eprintln!("// ==== `{kernel}` after {pass}\n{}", text());
    }
}
