//! Says what keeps a driver from being found: there is no loader, or the driver is not installed or not registered.
//!
//! No driver is loaded to find out. That runs its code, and two that each bring an LLVM can abort.

use crate::variable;
use std::path::{Path, PathBuf};
use std::{env, fs};

/// The libraries that vendors install on the search path, each with the usual name of its registration.
/// NVIDIA's needs none, since `libopencl` finds it.
const KNOWN: [(&str, &str); 3] =
    [("libamdocl64.so", "amdocl64"), ("libRusticlOpenCL.so.1", "rusticl"), ("libpocl.so.2", "pocl")];

pub(super) fn why_no_platform() -> String {
    let (name, supplier) = match env::consts::OS {
        "macos" => return "OpenCL has no driver".into(),
        "windows" => ("OpenCL.dll", "a graphics driver, which brings OpenCL.dll"),
        _ => ("libOpenCL.so.1", "ocl-icd (`ocl-icd-libopencl1` on Debian and Ubuntu)"),
    };
    // SAFETY: a loader runs only its own initialisers, and `libopencl` has opened it already if it can be.
    let Err(error) = (unsafe { libloading::Library::new(name) }) else {
        return "the OpenCL loader found no driver".into();
    };
    let cause = std::error::Error::source(&error).unwrap_or(&error);
    format!("the OpenCL loader could not be loaded ({cause}): install {supplier}")
}

/// What to do about it, if a device that the user expects is missing.
pub(super) fn advice(has_nvidia_device: bool) -> String {
    const INSTALL: &str = "a GPU needs its vendor's OpenCL driver";
    if !cfg!(target_os = "linux") {
        return INSTALL.into();
    }
    let folder = variable("OCL_ICD_VENDORS").map_or("/etc/OpenCL/vendors".into(), PathBuf::from);
    // Loaders also take the name of one registration or library there.
    if folder.extension().is_some() && !folder.is_dir() {
        return format!("OCL_ICD_VENDORS limits the search to {}", folder.display());
    }
    let (registered, libraries) = (registrations(&folder), Libraries::find());
    let absent = registered.iter().filter(|(_, library)| !libraries.has(library));
    let mut faults: Vec<_> = absent
        .map(|(file, library)| {
            format!("{} names the driver {library}, which is not installed", file.display())
        })
        .collect();
    for (library, name) in KNOWN {
        let stem = library.split('.').next().unwrap_or(library);
        if libraries.has(library) && !registered.iter().any(|(_, named)| named.contains(stem)) {
            let file = folder.join(name).with_extension("icd");
            faults.push(format!(
                "the driver {library} is installed but not registered: write its name to {}",
                file.display()
            ));
        }
    }
    if libraries.has("libnvidia-opencl.so.1") && !has_nvidia_device {
        faults.push("NVIDIA's driver is installed, and found no hardware".into());
    }
    if faults.is_empty() {
        format!("{INSTALL}, registered in {}", folder.display())
    } else {
        faults.join("; ")
    }
}

/// Each `.icd` file, with the library that it names.
fn registrations(folder: &Path) -> Vec<(PathBuf, String)> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut found: Vec<_> = files
        .filter(|file| file.extension().is_some_and(|extension| extension == "icd"))
        .filter_map(|file| Some((file.clone(), fs::read_to_string(file).ok()?.trim().to_owned())))
        .collect();
    found.sort();
    found
}

/// Where the dynamic linker looks.
struct Libraries {
    folders: Vec<PathBuf>,
    /// `ldconfig`'s index, in which paths are plain C strings.
    index: String,
}

impl Libraries {
    fn find() -> Libraries {
        let own = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        // The index has only the names that programs link against, and a registration may give the full one.
        let debian = format!("/usr/lib/{}-linux-gnu", env::consts::ARCH);
        let folders = env::split_paths(&own).chain([&debian, "/usr/lib64", "/usr/lib"].map(PathBuf::from));
        let index = String::from_utf8_lossy(&fs::read("/etc/ld.so.cache").unwrap_or_default()).into_owned();
        Libraries { folders: folders.collect(), index }
    }

    /// `library` is a name or an absolute path.
    fn has(&self, library: &str) -> bool {
        self.folders.iter().any(|folder| folder.join(library).is_file())
            || self.index.contains(&format!("/{library}\0"))
    }
}
