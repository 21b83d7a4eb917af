//! The disk cache saves builds, and can cost nothing but time.

use crate::support::{Process, folder, has_opencl};
use std::path::Path;
use std::{env, fs};

/// Two kernels whose own text is the same, but whose callees differ.
macro_rules! version {
    ($name:ident, $factor:literal) => {
        mod $name {
            #[hetdsl::offload(routine)]
            fn scaled(x: u32) -> u32 {
                x.wrapping_mul($factor)
            }

            #[hetdsl::offload]
            pub fn scale(a: &mut [u32]) {
                for i in 0..a.len() {
                    a[i] = scaled(a[i]);
                }
            }
        }
    };
}

version!(before, 2);
version!(after, 3);

fn scales_rightly() -> bool {
    let mut a = [1, 2];
    if env::var_os("CHANGED").is_some() {
        after::scale(&mut a);
        a == [3, 6]
    } else {
        before::scale(&mut a);
        a == [2, 4]
    }
}

/// Whether the run had to build from source.
fn builds(process: &Process, cache: &Path, more: &[(&str, &str)]) -> bool {
    let cache = ("HETDSL_CACHE_DIR", cache.to_str().unwrap());
    let printed =
        process.run(&[&[("HETDSL_DEVICE", "opencl"), ("HETDSL_PROFILE", "1"), cache], more].concat());
    printed.lines().any(|line| line.starts_with("build "))
}

#[test]
fn a_second_run_builds_nothing_unless_a_callee_changed_or_the_entry_is_damaged() {
    let process = Process::of(|| assert!(scales_rightly()));
    if !has_opencl() {
        return;
    }
    let cache = folder("cache");
    assert!(builds(&process, &cache, &[]));
    assert!(!builds(&process, &cache, &[]));
    let damages: [fn(&mut Vec<u8>); 2] = [|bytes| *bytes.last_mut().unwrap() ^= 1, |bytes| bytes.truncate(3)];
    for damage in damages {
        for path in fs::read_dir(&cache).unwrap().map(|entry| entry.unwrap().path()) {
            let mut bytes = fs::read(&path).unwrap();
            damage(&mut bytes);
            fs::write(path, bytes).unwrap();
        }
        assert!(builds(&process, &cache, &[]));
    }
    assert!(builds(&process, &cache, &[("CHANGED", "1")]));
    assert!(!builds(&process, &cache, &[]));
}

#[test]
fn a_cache_that_is_raced_for_or_cannot_be_written_does_no_harm() {
    let process = Process::of(|| assert!(scales_rightly()));
    if !has_opencl() {
        return;
    }
    let cache = folder("raced-cache");
    std::thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(|| builds(&process, &cache, &[]))));
    assert!(!builds(&process, &cache, &[]));
    // Unlike permissions, a file in the way stops the superuser too.
    fs::write(cache.join("file"), "").unwrap();
    assert!(builds(&process, &cache.join("file/cache"), &[]));
}
