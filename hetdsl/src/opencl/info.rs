//! What an OpenCL device says of itself.

use ocl::ffi;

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

/// Asks a device about itself. An answer that it refuses is empty, or 0.
pub(super) struct Query(pub ocl::Device);

impl Query {
    fn raw(&self, name: u32) -> Vec<u8> {
        self.0.info_raw(name).unwrap_or_default()
    }

    pub fn text(&self, name: u32) -> String {
        String::from_utf8_lossy(&self.raw(name)).trim_end_matches('\0').trim().to_owned()
    }

    fn number(&self, name: u32) -> u64 {
        match *self.raw(name) {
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
        let sides = self.raw(ffi::CL_DEVICE_MAX_WORK_ITEM_SIZES);
        let sides = sides.as_chunks().0.iter().map(|side| usize::from_ne_bytes(*side)).take(3).enumerate();
        let binding = sides.filter_map(|(axis, side)| (axis < 2 || side < DEEPEST).then_some(side));
        binding.fold(self.number(ffi::CL_DEVICE_MAX_WORK_GROUP_SIZE) as usize, usize::min).max(1)
    }

    pub fn info(&self, platform: ocl::Platform) -> Info {
        const EXACT: u64 =
            ffi::CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT | ffi::CL_FP_ROUND_TO_NEAREST | ffi::CL_FP_INF_NAN;
        let size = |name| self.number(name) as usize;
        let (name, single) = (self.text(ffi::CL_DEVICE_NAME), self.number(ffi::CL_DEVICE_SINGLE_FP_CONFIG));
        let driver = [platform.name(), platform.version()].map(Result::unwrap_or_default);
        let versions = [ffi::CL_DEVICE_VERSION, ffi::CL_DRIVER_VERSION].map(|name| self.text(name));
        Info {
            identity: format!("{name}; {}; {}", driver.join("; "), versions.join("; ")),
            name,
            // Simulators claim to be of every kind.
            is_gpu: self.number(ffi::CL_DEVICE_TYPE) & (ffi::CL_DEVICE_TYPE_GPU | ffi::CL_DEVICE_TYPE_CPU)
                == ffi::CL_DEVICE_TYPE_GPU,
            has_f64: self.number(ffi::CL_DEVICE_DOUBLE_FP_CONFIG) != 0,
            rounds_correctly: single & EXACT == EXACT,
            has_subnormals: single & ffi::CL_FP_DENORM != 0,
            compute_units: size(ffi::CL_DEVICE_MAX_COMPUTE_UNITS).max(1),
            megahertz: size(ffi::CL_DEVICE_MAX_CLOCK_FREQUENCY),
            max_group: self.max_group(),
            local_bytes: size(ffi::CL_DEVICE_LOCAL_MEM_SIZE),
            max_alloc: size(ffi::CL_DEVICE_MAX_MEM_ALLOC_SIZE),
            memory: size(ffi::CL_DEVICE_GLOBAL_MEM_SIZE),
            max_param_bytes: size(ffi::CL_DEVICE_MAX_PARAMETER_SIZE),
            extensions: self.text(ffi::CL_DEVICE_EXTENSIONS),
        }
    }
}
