//! Compiles `libopencl/` to the library that `ocl` asks to link, so that programs build and start on machines
//! without OpenCL.

use std::{env, path::Path, process::Command};

fn main() {
    println!("cargo::rerun-if-changed=libopencl");
    let variable = |name| env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"));
    // OpenCL is a part of macOS, and is linked as a framework. Miri links nothing.
    if variable("CARGO_CFG_TARGET_OS") == "macos" || env::var_os("CARGO_CFG_MIRI").is_some() {
        return;
    }
    let out = variable("OUT_DIR");
    let name = if variable("CARGO_CFG_TARGET_ENV") == "msvc" { "OpenCL.lib" } else { "libOpenCL.a" };
    // An rlib is an ordinary static library. Optimising leaves no call into `core`.
    let status = Command::new(variable("RUSTC"))
        .args(["libopencl/lib.rs", "--crate-name=libopencl", "--crate-type=rlib", "--edition=2024"])
        .args([
            "-Copt-level=2",
            "-Cpanic=abort",
            "-Ccodegen-units=1",
            "-Cembed-bitcode=no",
            "--cap-lints=allow",
        ])
        .args(["--target", &variable("TARGET"), "-o"])
        .arg(Path::new(&out).join(name))
        .status();
    assert!(status.expect("rustc can be run").success(), "libopencl does not compile");
    println!("cargo::rustc-link-search=native={out}");
}
