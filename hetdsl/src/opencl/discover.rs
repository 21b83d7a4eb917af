//! Lists the machine's OpenCL devices, once, without opening any; and says why if there are none.

use super::Gpu;
use crate::Error;
use ocl::ffi;
use std::ptr::null_mut;
use std::sync::OnceLock;

/// A device that has been found. Opening one takes a GPU's driver a good part of a second.
pub(crate) struct Adapter {
    pub index: usize,
    pub info: Info,
    pub(super) platform: ocl::Platform,
    pub(super) device: ocl::Device,
    opened: OnceLock<Result<Gpu, Error>>,
}

#[cfg_attr(test, derive(Default))]
pub(crate) struct Info {
    pub name: String,
    pub is_gpu: bool,
    pub has_f64: bool,
    /// Whether `f32` division and square root can be correctly rounded.
    pub rounds_correctly: bool,
    /// Whether `f32` keeps subnormal numbers.
    pub has_subnormals: bool,
    pub compute_units: usize,
    pub megahertz: usize,
    /// The most items in a work-group.
    pub max_group: usize,
    pub local_bytes: usize,
    pub max_alloc: usize,
    pub memory: usize,
    pub max_param_bytes: usize,
    pub extensions: String,
    /// Names the device and its driver, for the keys of the cache.
    pub identity: String,
}

static FOUND: OnceLock<Result<Vec<Adapter>, String>> = OnceLock::new();

pub(crate) fn adapters() -> &'static [Adapter] {
    FOUND.get_or_init(discover).as_deref().unwrap_or_default()
}

pub(crate) fn is_discovered() -> bool {
    FOUND.get().is_some()
}

/// The devices that are in use. This alone does not look for any.
pub(crate) fn opened() -> impl Iterator<Item = &'static Gpu> {
    FOUND.get().into_iter().flatten().flatten().filter_map(|adapter| adapter.opened.get()?.as_ref().ok())
}

/// The fastest GPU, going by its units and clock, or else the fastest device of another kind.
pub(crate) fn best() -> Option<&'static Adapter> {
    adapters()
        .iter()
        .rev()
        .max_by_key(|Adapter { info, .. }| (info.is_gpu, info.compute_units * info.megahertz))
}

/// Why a device that the user expects may not have been found.
pub(crate) fn why_none() -> String {
    let cause = match FOUND.get_or_init(discover) {
        Err(cause) => cause,
        Ok(_) => "a device is listed only if its OpenCL driver is installed and registered",
    };
    let has_nvidia = adapters().iter().any(|adapter| adapter.info.identity.contains("NVIDIA"));
    let advice = if !cfg!(target_os = "linux") {
        "install the vendor's driver"
    } else if !has_nvidia && std::path::Path::new("/dev/nvidiactl").exists() {
        "this machine has an NVIDIA driver: if it is not registered, write `libnvidia-opencl.so.1` to \
         /etc/OpenCL/vendors/nvidia.icd"
    } else {
        "install the loader (ocl-icd) and the vendor's driver, which registers itself with a file in \
         /etc/OpenCL/vendors, or in $OCL_ICD_VENDORS if that is set"
    };
    format!("{cause}; {advice}")
}

impl Adapter {
    pub fn open(&'static self) -> Result<&'static Gpu, Error> {
        self.opened.get_or_init(|| Gpu::open(self)).as_ref().map_err(|error| {
            Error::new(format!("opencl:{} ({}) could not be opened: {error}", self.index, self.info.name))
        })
    }
}

fn discover() -> Result<Vec<Adapter>, String> {
    #[cfg(not(target_os = "macos"))]
    super::loader::load()?;
    // `ocl` would retry for ten seconds where there is no platform.
    let mut count = 0;
    // SAFETY: only the count is asked for.
    if unsafe { ffi::clGetPlatformIDs(0, null_mut(), &mut count) } != ffi::CL_SUCCESS || count == 0 {
        return Err("the OpenCL loader found no registered driver".into());
    }
    let mut found = Vec::new();
    for platform in ocl::core::get_platform_ids().map_err(|error| Error::from(error).to_string())? {
        let platform = ocl::Platform::new(platform);
        // A driver whose hardware is absent fails here, and must not hide the others.
        for device in ocl::Device::list(platform, Some(ocl::DeviceType::ALL)).unwrap_or_default() {
            if let Some(info) = query(platform, device) {
                found.push(Adapter { index: found.len(), info, platform, device, opened: OnceLock::new() });
            }
        }
    }
    if found.is_empty() {
        Err("the registered OpenCL drivers found no usable device".into())
    } else {
        Ok(found)
    }
}

/// Gives nothing for a device that is switched off, has no compiler, or orders bytes unlike the host.
fn query(platform: ocl::Platform, device: ocl::Device) -> Option<Info> {
    let raw = |name| device.info_raw(name).unwrap_or_default();
    let text = |name| String::from_utf8_lossy(&raw(name)).trim_end_matches('\0').trim().to_owned();
    let number = |name| match *raw(name) {
        [a, b, c, d] => u32::from_ne_bytes([a, b, c, d]).into(),
        ref bytes => bytes.try_into().map_or(0, u64::from_ne_bytes),
    };
    let size = |name| number(name) as usize;
    let needs = [ffi::CL_DEVICE_AVAILABLE, ffi::CL_DEVICE_COMPILER_AVAILABLE, ffi::CL_DEVICE_ENDIAN_LITTLE];
    if needs.into_iter().any(|name| number(name) == 0) {
        return None;
    }
    let (name, single) = (text(ffi::CL_DEVICE_NAME), number(ffi::CL_DEVICE_SINGLE_FP_CONFIG));
    let versions = [platform.version().ok()?, text(ffi::CL_DEVICE_VERSION), text(ffi::CL_DRIVER_VERSION)];
    Some(Info {
        identity: format!("{name}; {}; {}", platform.name().ok()?, versions.join("; ")),
        name,
        // Simulators claim to be of every kind.
        is_gpu: number(ffi::CL_DEVICE_TYPE) & (ffi::CL_DEVICE_TYPE_GPU | ffi::CL_DEVICE_TYPE_CPU)
            == ffi::CL_DEVICE_TYPE_GPU,
        has_f64: number(ffi::CL_DEVICE_DOUBLE_FP_CONFIG) != 0,
        rounds_correctly: single & ffi::CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0,
        has_subnormals: single & ffi::CL_FP_DENORM != 0,
        compute_units: size(ffi::CL_DEVICE_MAX_COMPUTE_UNITS),
        megahertz: size(ffi::CL_DEVICE_MAX_CLOCK_FREQUENCY),
        max_group: size(ffi::CL_DEVICE_MAX_WORK_GROUP_SIZE),
        local_bytes: size(ffi::CL_DEVICE_LOCAL_MEM_SIZE),
        max_alloc: size(ffi::CL_DEVICE_MAX_MEM_ALLOC_SIZE),
        memory: size(ffi::CL_DEVICE_GLOBAL_MEM_SIZE),
        max_param_bytes: size(ffi::CL_DEVICE_MAX_PARAMETER_SIZE),
        extensions: text(ffi::CL_DEVICE_EXTENSIONS),
    })
}
