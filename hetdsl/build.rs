//! Satisfies `ocl`'s request to link OpenCL with an empty library, so that programs build and start on
//! machines that have none. `src/opencl/loader.rs` defines the functions instead.

use std::{env, fs, path::Path};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // OpenCL is a part of macOS, and is linked as a framework.
    if env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "macos") {
        return;
    }
    let out = env::var("OUT_DIR").expect("cargo sets OUT_DIR");
    let msvc = env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|abi| abi == "msvc");
    let name = if msvc { "OpenCL.lib" } else { "libOpenCL.a" };
    fs::write(Path::new(&out).join(name), "!<arch>\n").expect("OUT_DIR is writable");
    println!("cargo::rustc-link-search=native={out}");
}
