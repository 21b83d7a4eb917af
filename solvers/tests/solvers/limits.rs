//! The command under the caps that a batch job has. A cap on processor time shows that a refusal comes at once.

use crate::support::{assert_fails, with_file};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::{Command, Output};

const SMALL_MEMORY: &str = "ulimit -v 900000; ulimit -t 10";
/// With the signal ignored, writing past the cap fails as it does on a full disk.
const SMALL_DISK: &str = "trap '' XFSZ; ulimit -f 8";

fn capped(caps: &str, words: &str, folder: &Path) -> Output {
    let mut shell = Command::new("sh");
    shell.args([
        "-c",
        &format!("{caps}; exec \"$0\" {words} --device cpu --out ."),
        env!("CARGO_BIN_EXE_hetsolve"),
    ]);
    shell.env("RAYON_NUM_THREADS", "2").current_dir(folder).output().unwrap()
}

#[test]
fn a_case_past_a_cap_on_memory_is_refused_at_once() {
    let folder = tempfile::tempdir().unwrap();
    for words in [
        "cavity --nx 4000",
        "cavity --nx 4300 --streaming in-place",
        "mandelbrot --width 9000",
        "water --atoms 9e6 --method cells",
        "bioheat --shape 4000,4000",
        "acoustic --shape 4000,4000",
        "potential --grid 3000",
    ] {
        assert_fails(&capped(SMALL_MEMORY, words, folder.path()), 2, "`ulimit` leaves");
    }
    assert_fails(&capped("ulimit -d 500000", "cavity --nx 3000", folder.path()), 2, "`ulimit` leaves");
    assert!(capped(SMALL_MEMORY, "cavity --nx 8 --steps 1", folder.path()).status.success());
}

#[test]
fn sizes_whose_product_overflows_are_refused_at_once() {
    let folder = tempfile::tempdir().unwrap();
    for words in [
        "cavity --nx 4294967296 --ny 4294967296",
        "cavity --nx 2 --ny 9223372036854775808",
        "bioheat --shape 4194304,2097152,2097152",
        "acoustic --shape 4194304,2097152,2097152",
        "acoustic --shape 8 --steps 1e15",
        "water --atoms 18446744073709551615",
        "potential --elements 4294967296",
        "potential --grid 4294967296",
    ] {
        assert_fails(&capped(SMALL_MEMORY, words, folder.path()), 2, "not enough memory");
    }
}

#[test]
fn a_header_is_not_believed() {
    let array = |shape: &str| {
        let header = format!("{{'descr': '|u1', 'fortran_order': False, 'shape': {shape}, }}\n");
        [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes()].concat()
    };
    let many = "999999999999";
    for (extension, contents, length, command, cause) in [
        ("npy", array("(4294967296, 4294967296)"), 0, "cavity --obstacles", "no array"),
        ("npy", array("(100000, 100000)"), 0, "cavity --obstacles", "cut short"),
        ("npy", array("(20000, 20000)"), 500_000_000, "cavity --obstacles", "not enough memory"),
        ("npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff".into(), 2_000_000_000, "cavity --obstacles", "header"),
        ("xyz", format!("{many}\n\nO 0 0 0\n").into(), 0, "water", "ends after 1 of"),
        ("gro", format!("title\n{many}\n").into(), 0, "water", "ends after 0 of"),
        ("crd", format!("* title\n{many}\n").into(), 0, "water", "ends after 0 atoms"),
        ("toml", "#".repeat(1 << 20).into(), 2_000_000_000, "potential", "16 MiB"),
    ] {
        with_file(extension, &contents, |path| {
            // The rest of the file is a hole, which takes no room on the disk.
            let file = fs::File::options().write(true).open(path).unwrap();
            file.set_len(length.max(contents.len() as u64)).unwrap();
            let words = format!("{command} '{}'", path.display());
            assert_fails(&capped(SMALL_MEMORY, &words, path.parent().unwrap()), 2, cause);
        });
    }
}

#[test]
fn a_full_disk_leaves_the_earlier_results_and_checkpoint() {
    let folder = tempfile::tempdir().unwrap();
    let files = || -> BTreeMap<OsString, Vec<u8>> {
        let entries = fs::read_dir(&folder).unwrap().map(Result::unwrap);
        entries.map(|entry| (entry.file_name(), fs::read(entry.path()).unwrap())).collect()
    };
    let run = |caps, flags: &str| capped(caps, &format!("cavity --nx 20 --re 10 {flags}"), folder.path());
    assert!(run("true", "--steps 5 --checkpoint state").status.success());
    let before = files();
    assert_fails(&run(SMALL_DISK, "--steps 9"), 1, "cannot write");
    assert_fails(
        &run(SMALL_DISK, "--steps 9 --checkpoint state --resume state"),
        1,
        "cannot save the checkpoint",
    );
    assert!(files() == before);
}

/// The checkpoint has eleven fields, and no result more than four.
#[test]
fn a_checkpoint_that_cannot_be_saved_costs_no_results() {
    let folder = tempfile::tempdir().unwrap();
    let words = "cavity --nx 200 --steps 2 --precision f64 --checkpoint state --checkpoint-every 0";
    let output = capped("trap '' XFSZ; ulimit -f 3000", words, folder.path());
    assert_fails(&output, 0, "warning: cannot save the checkpoint");
    assert!(
        fs::read_to_string(folder.path().join("summary.json"))
            .unwrap()
            .contains("cannot save the checkpoint")
    );
    assert!(folder.path().join("ux.npy").is_file() && !folder.path().join("state").exists());
}
