//! What an OpenCL device says of itself.

use ocl::ffi;

const INTEL: u64 = 0x8086;
/// Questions of the extension `cl_nv_device_attribute_query`.
const COMPUTE_CAPABILITY_MAJOR_NV: u32 = 0x4000;
const KERNEL_EXEC_TIMEOUT_NV: u32 = 0x4005;

#[cfg_attr(test, derive(Default))]
pub(crate) struct Info {
    pub name: String,
    pub is_gpu: bool,
    /// Whether it is an accelerator, and so no way to the host's own cores.
    pub is_accelerator: bool,
    /// Whether it is a GPU with memory of its own.
    pub is_discrete: bool,
    /// Whether the system may end a launch that runs for more than about 2 s, as it does on a display's GPU.
    pub has_watchdog: bool,
    pub has_f64: bool,
    /// Whether its compiler takes the inline PTX of compute capability 7.0.
    pub has_ptx: bool,
    pub is_pocl: bool,
    /// Whether it has `atom_max` for 64 bits.
    pub has_long_atomics: bool,
    /// Whether `f32` division and square root can be correctly rounded.
    pub rounds_correctly: bool,
    /// Whether `f32` keeps subnormal numbers.
    pub has_subnormals: bool,
    pub compute_units: usize,
    /// Rough operations a second, from the units and the clock. Only ratios between devices mean anything.
    pub guessed_speed: f64,
    /// The most items in a work-group, whatever its shape.
    pub max_group: usize,
    pub local_bytes: usize,
    pub max_alloc: usize,
    pub memory: usize,
    pub max_param_bytes: usize,
    pub extensions: String,
    /// Names the device and its driver, for the keys of the cache.
    pub identity: String,
}

impl Info {
    /// The better device has the greater rank.
    pub fn rank(&self) -> impl Ord + use<> {
        (self.is_gpu, self.is_discrete, self.has_f64, self.guessed_speed as u64)
    }
}

/// Asks a device about itself. An answer that it refuses is empty, or 0.
pub(super) struct Query<'a>(pub &'a dyn Fn(u32) -> Vec<u8>);

impl Query<'_> {
    pub fn text(&self, name: u32) -> String {
        String::from_utf8_lossy(&self.0(name)).trim_end_matches('\0').trim().to_owned()
    }

    fn number(&self, name: u32) -> u64 {
        match *self.0(name) {
            [a, b, c, d] => u32::from_ne_bytes([a, b, c, d]).into(),
            ref bytes => bytes.try_into().map_or(0, u64::from_ne_bytes),
        }
    }

    /// Why the device cannot be used, if it cannot.
    pub fn lack(&self) -> Option<&'static str> {
        let version = self.text(ffi::CL_DEVICE_VERSION);
        let has_long = self.text(ffi::CL_DEVICE_PROFILE) != "EMBEDDED_PROFILE"
            || self.text(ffi::CL_DEVICE_EXTENSIONS).contains("cles_khr_int64");
        let lacks = [
            (self.number(ffi::CL_DEVICE_AVAILABLE) == 0, "is switched off"),
            (["OpenCL 1.0", "OpenCL 1.1"].iter().any(|old| version.starts_with(old)), "lacks OpenCL 1.2"),
            (self.number(ffi::CL_DEVICE_COMPILER_AVAILABLE) == 0, "has no OpenCL compiler"),
            (self.number(ffi::CL_DEVICE_ENDIAN_LITTLE) == 0, "is big-endian"),
            (!has_long, "has no 64-bit integers"),
        ];
        lacks.into_iter().find_map(|(holds, lack)| holds.then_some(lack))
    }

    /// Each dimension has a limit of its own, which may be far below that of the whole group.
    fn max_group(&self) -> usize {
        /// Schedules put no more items than this along the third dimension.
        const DEEPEST: usize = 64;
        let sides = self.0(ffi::CL_DEVICE_MAX_WORK_ITEM_SIZES);
        let sides = sides.as_chunks().0.iter().map(|side| usize::from_ne_bytes(*side)).take(3).enumerate();
        let binding = sides.filter_map(|(axis, side)| (axis < 2 || side < DEEPEST).then_some(side));
        binding.fold(self.number(ffi::CL_DEVICE_MAX_WORK_GROUP_SIZE) as usize, usize::min).max(1)
    }

    /// `driver` is the name and the version of the device's platform.
    pub fn info(&self, driver: [String; 2]) -> Info {
        const EXACT: u64 =
            ffi::CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT | ffi::CL_FP_ROUND_TO_NEAREST | ffi::CL_FP_INF_NAN;
        let size = |name| self.number(name) as usize;
        let (name, single) = (self.text(ffi::CL_DEVICE_NAME), self.number(ffi::CL_DEVICE_SINGLE_FP_CONFIG));
        let versions = [ffi::CL_DEVICE_VERSION, ffi::CL_DRIVER_VERSION].map(|name| self.text(name));
        let (units, extensions) =
            (size(ffi::CL_DEVICE_MAX_COMPUTE_UNITS).max(1), self.text(ffi::CL_DEVICE_EXTENSIONS));
        // Simulators claim to be of every kind.
        let is_only = |kind| self.number(ffi::CL_DEVICE_TYPE) & (kind | ffi::CL_DEVICE_TYPE_CPU) == kind;
        let is_gpu = is_only(ffi::CL_DEVICE_TYPE_GPU);
        let hertz = 1e6 * size(ffi::CL_DEVICE_MAX_CLOCK_FREQUENCY).max(1) as f64;
        let unit_speed = match self.number(ffi::CL_DEVICE_VENDOR_ID) {
            _ if !is_gpu => 4e9,
            // Intel counts much smaller units than the others do.
            INTEL => 2.0 * hertz,
            _ => 32.0 * hertz,
        };
        Info {
            identity: format!("{name}; {}; {}", driver.join("; "), versions.join("; ")),
            name,
            is_gpu,
            is_accelerator: is_only(ffi::CL_DEVICE_TYPE_ACCELERATOR),
            is_discrete: is_gpu && self.number(ffi::CL_DEVICE_HOST_UNIFIED_MEMORY) == 0,
            // Only NVIDIA's driver tells. The others' kernel modules all time out a GPU that seems to hang.
            has_watchdog: is_gpu
                && (!extensions.contains("cl_nv_device_attribute_query")
                    || self.number(KERNEL_EXEC_TIMEOUT_NV) != 0),
            has_f64: self.number(ffi::CL_DEVICE_DOUBLE_FP_CONFIG) != 0,
            has_ptx: extensions.contains("cl_nv_device_attribute_query")
                && self.number(COMPUTE_CAPABILITY_MAJOR_NV) >= 7,
            is_pocl: versions[0].contains("PoCL"),
            has_long_atomics: extensions.contains("cl_khr_int64_extended_atomics"),
            rounds_correctly: single & EXACT == EXACT,
            has_subnormals: single & ffi::CL_FP_DENORM != 0,
            compute_units: units,
            guessed_speed: units as f64 * unit_speed,
            max_group: self.max_group(),
            local_bytes: size(ffi::CL_DEVICE_LOCAL_MEM_SIZE),
            max_alloc: size(ffi::CL_DEVICE_MAX_MEM_ALLOC_SIZE),
            memory: size(ffi::CL_DEVICE_GLOBAL_MEM_SIZE),
            max_param_bytes: size(ffi::CL_DEVICE_MAX_PARAMETER_SIZE),
            extensions,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gpu(extensions: &str, answers: &[(u32, u64)]) -> Info {
        let answer = |name| match answers.iter().find(|(known, _)| *known == name) {
            Some((_, number)) => number.to_ne_bytes().into(),
            None if name == ffi::CL_DEVICE_TYPE => ffi::CL_DEVICE_TYPE_GPU.to_ne_bytes().into(),
            None if name == ffi::CL_DEVICE_EXTENSIONS => extensions.into(),
            None => Vec::new(),
        };
        Query(&answer).info(Default::default())
    }

    #[test]
    fn a_gpu_may_be_watched_unless_its_driver_denies_it() {
        let nvidia =
            |is_limited| gpu("cl_nv_device_attribute_query", &[(KERNEL_EXEC_TIMEOUT_NV, is_limited)]);
        assert!(nvidia(1).has_watchdog && !nvidia(0).has_watchdog && gpu("", &[]).has_watchdog);
        assert!(!gpu("", &[(ffi::CL_DEVICE_TYPE, ffi::CL_DEVICE_TYPE_CPU)]).has_watchdog);
    }

    #[test]
    fn intels_many_small_units_do_not_outrank_a_faster_card() {
        let card = |vendor, units| {
            gpu("", &[(ffi::CL_DEVICE_VENDOR_ID, vendor), (ffi::CL_DEVICE_MAX_COMPUTE_UNITS, units)])
        };
        assert!(card(0x10de, 30).rank() > card(INTEL, 128).rank());
    }
}
