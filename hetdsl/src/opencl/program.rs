//! Builds OpenCL C into a program, by way of the disk cache.

use super::exit;
use super::queue::{Queue, check};
use crate::{Error, cache};
use ocl::core::{self, ProgramBuildInfo, ProgramInfo, ProgramInfoResult};
use std::ffi::{CStr, CString};
use std::ptr::{null, null_mut};

impl Queue {
    /// The error of a failed build holds the driver's log.
    pub fn build(&self, source: &str, options: &str) -> Result<ocl::Program, Error> {
        exit::begin_compiling();
        self.load_or_compile(source, options).inspect_err(|_| exit::end_compiling(self))
    }

    fn load_or_compile(&self, source: &str, options: &str) -> Result<ocl::Program, Error> {
        let key = ["program", &self.info.identity, options, source];
        let c_string =
            |text| CString::new(text).map_err(|_| Error::new("OpenCL text cannot hold a NUL byte"));
        let options = c_string(options)?;
        if let Some(binary) = cache::load(&key)
            && let Ok(program) =
                core::create_program_with_binary(&self.context, &[self.queue.device()], &[&binary])
            && self.profiled("cached build", 0, || self.compile(&program, &options)).is_ok()
        {
            return Ok(program.into());
        }
        let program = core::create_program_with_source(&self.context, &[c_string(source)?])?;
        self.profiled("build", 0, || self.compile(&program, &options))?;
        if let Ok(ProgramInfoResult::Binaries(binaries)) =
            core::get_program_info(&program, ProgramInfo::Binaries)
            && let [binary] = &binaries[..]
        {
            cache::store(&key, binary);
        }
        Ok(program.into())
    }

    /// `ocl`'s own function reports success for a failed build whose log is empty.
    fn compile(&self, program: &core::Program, options: &CStr) -> Result<(), Error> {
        // SAFETY: the program is live, and with no callback the call returns only when the build is over.
        let status = unsafe {
            ocl::ffi::clBuildProgram(program.as_ptr(), 0, null(), options.as_ptr(), None, null_mut())
        };
        check(status, "building the OpenCL program").map_err(|error| {
            let log = core::get_program_build_info(program, self.queue.device(), ProgramBuildInfo::BuildLog);
            let log = log.map(|log| log.to_string()).unwrap_or_default();
            Error::new(format!("{error} on {}; the driver's log:\n{}", self.info.name, log.trim_end()))
        })
    }
}
