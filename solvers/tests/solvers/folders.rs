//! What a run may replace in its folder, and what it may not.

use crate::support::{assert_fails, data, hetsolve_in};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::Path;

fn files(folder: &Path) -> BTreeMap<OsString, Option<Vec<u8>>> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries.map(|entry| (entry.file_name(), fs::read(entry.path()).ok())).collect()
}

#[test]
fn no_input_is_overwritten() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, rod) = (folder.path(), fs::read_to_string(data("rod.toml")).unwrap());
    fs::create_dir(folder.join("below")).unwrap();
    for (from, to) in [
        ("rod.npy", "T.npy"),
        ("orange.png", "cavity.png"),
        ("v114.h5", "result.h5"),
        ("rod.toml", "state.partial"),
    ] {
        fs::copy(data(from), folder.join(to)).unwrap();
    }
    fs::write(folder.join("array.toml"), rod.replace("rod.npy", "below/../T.npy")).unwrap();
    fs::write(
        folder.join("dataset.toml"),
        rod.replace("[6]", "[3, 4, 5]").replace("rod.npy", "result.h5:/plain"),
    )
    .unwrap();
    let before = files(folder);
    for (words, cause) in [
        ("bioheat array.toml --out .", "the result T.npy would overwrite"),
        ("bioheat dataset.toml --out below/..", "the result result.h5 would overwrite"),
        ("cavity --obstacles cavity.png --out .", "the result cavity.png would overwrite"),
        ("cavity --checkpoint ux.npy --out .", "the result ux.npy would overwrite"),
        ("bioheat state.partial --checkpoint state --out below", "would be lost"),
    ] {
        assert_fails(&hetsolve_in(folder, words), 2, cause);
        assert!(files(folder) == before, "{words}");
    }
}

#[test]
fn a_folder_holds_one_solvers_results() {
    let folder = tempfile::tempdir().unwrap();
    let run = |words: &str| hetsolve_in(folder.path(), &format!("{words} --out ."));
    let potential = "potential --elements 100 --grid 4";
    for _ in 0..2 {
        assert!(run("cavity --nx 8 --re 10 --steps 5").status.success());
    }
    let before = files(folder.path());
    assert_fails(&run(potential), 2, "holds the results of `cavity`");
    assert!(files(folder.path()) == before);

    // As the first release left it.
    fs::write(folder.path().join("summary.json"), r#"{"solver": "gmres"}"#).unwrap();
    assert_fails(&run("mandelbrot"), 2, "holds the results of `potential`");
    assert!(run(potential).status.success());
}
