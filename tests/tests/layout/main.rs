//! The source's layout: imports run one way, between files and between folders.

mod circles;
mod imports;

use imports::{Import, Sources};
use std::collections::BTreeSet;
use std::path::Path;

/// The imports of the crate in `folder`, which counts from the workspace.
fn imports_of(folder: &str) -> BTreeSet<Import> {
    let imports = Sources::read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(folder)).imports();
    assert!(!imports.is_empty(), "{folder} has no imports");
    imports
}

fn assert_no_circles(imports: &BTreeSet<Import>) {
    let circles = circles::find(imports);
    assert!(circles.is_empty(), "there are import circles:\n{}", circles.join("\n"));
}

#[test]
fn the_runtimes_files_have_no_import_circles() {
    assert_no_circles(&imports_of("hetdsl/src"));
}

/// Inside a room, the files that implement one type's methods may need each other.
#[test]
fn the_compilers_rooms_have_no_import_circles() {
    let room = |path: &str| path.split('/').next().map(String::from);
    let mut imports = imports_of("kernels-gen/src");
    imports.retain(|Import { from, to }| room(from) != room(to));
    assert_no_circles(&imports);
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
