//! The source's layout: imports run one way, between files and between folders.

mod circles;
mod imports;

use imports::{Import, Sources};
use std::path::Path;

/// Checks the crate in `folder`, which counts from the workspace. Each of `upward` is an import that runs the wrong
/// way and is let stand, as the paths of two files without `.rs` or `/mod.rs`.
fn assert_no_circles(folder: &str, upward: &[(&str, &str)]) {
    let mut imports = Sources::read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(folder)).imports();
    assert!(!imports.is_empty(), "{folder} has no imports");
    for (from, to) in upward {
        let import = Import { from: from.to_string(), to: to.to_string() };
        assert!(imports.remove(&import), "{from} no longer imports {to}; take it off the list");
    }
    let circles = circles::find(&imports);
    assert!(circles.is_empty(), "{folder} has import circles:\n{}", circles.join("\n"));
}

#[test]
fn the_runtime_has_no_import_circles() {
    let upward = [
        ("cpu/lanes/traffic", "cpu/lanes"),
        ("cpu/lanes/traffic", "cpu/lanes/varying"),
        ("cpu/lanes/signs", "cpu/lanes/mask"),
        ("cpu/head", "cpu/lanes/journal"),
        ("probe/callee", "probe/describer"),
        ("probe/callee", "memory/buffer"),
        ("probe/callee", "memory/local"),
        ("probe/callee", "memory/slice"),
        ("probe/device_type", "launch/arg"),
        ("probe/device_type", "launch/capture"),
    ];
    assert_no_circles("hetdsl/src", &upward);
}

fn circles_of(files: &[(&str, &str)]) -> Vec<String> {
    let mut sources = Sources::default();
    files.iter().for_each(|(path, text)| sources.add(path, text));
    circles::find(&sources.imports())
}

#[test]
fn a_circle_is_found_through_re_exports_globs_and_macros() {
    let root = ("", "pub use a::*; pub use b::B as Renamed;");
    for import in
        ["use crate::A;", "use super::a::{self};", "fn f(_: crate::A) {}", "m!(|| { crate::a::A });"]
    {
        let b = format!("pub struct B; {import}");
        let circles = circles_of(&[root, ("a", "pub struct A(crate::Renamed);"), ("b", &b)]);
        assert_eq!(circles, ["a -> b, b -> a"], "{import}");
    }
}

#[test]
fn folders_form_a_circle_even_where_their_files_do_not() {
    let (high, low) = (("a/high", "use crate::b::B;"), ("a/low", "pub struct Low;"));
    let circles = circles_of(&[("", ""), ("a", ""), high, low, ("b", "pub struct B(crate::a::low::Low);")]);
    assert_eq!(circles, ["a/high -> b, b -> a/low"]);
}

#[test]
fn a_module_imports_what_it_uses_and_not_what_it_only_re_exports() {
    let child = ("a", "pub struct A(super::Root);");
    assert!(circles_of(&[("", "pub use a::A; pub struct Root;"), child]).is_empty());
    assert_eq!(circles_of(&[("", "pub use a::A; pub struct Root(A);"), child]).len(), 1);
}
