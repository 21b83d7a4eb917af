//! The device that a run uses, and what sizes and twins need to know about it.

use super::{Error, Kernels, Precision, Result, require};
use hetdsl::Device;
use hetdsl::interop::{self, ocl};
use hetdsl::schedule::{self, Schedule};
use ocl::enums::{DeviceInfo, DeviceInfoResult};
use std::sync::Arc;

/// The schedule that `flag` names, or else `HETDSL_SCHEDULE`, checked to suit the device.
pub fn schedule(flag: Option<&str>, device: Device) -> Result<Arc<dyn Schedule>> {
    let (source, name) = match (flag, variable("HETDSL_SCHEDULE")) {
        (Some(name), _) => ("--schedule", name.into()),
        (None, name) => ("HETDSL_SCHEDULE", name.unwrap_or("dynamic".into())),
    };
    let schedule = schedule::parse(&name).map_err(|cause| Error::Input(format!("{source}: {cause}")))?;
    let devices = device.members().len();
    let weights = schedule.weights(devices).map_or(devices, |weights| weights.len());
    require!(
        devices == 1 || weights == devices,
        "{source} has {weights} weights, and `{device}` {devices} devices"
    );
    Ok(schedule)
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The member of a group that is likely to do the most: its first GPU, or else the CPU, or else its first.
pub fn lead(device: Device) -> Device {
    let rank =
        |member: &Device| member.run(OpenCl::named).map_or(1, |facts| if facts.is_gpu { 0 } else { 2 });
    match device.members() {
        members if members.len() == 1 => device,
        members => members.into_iter().min_by_key(rank).unwrap_or(device),
    }
}

/// The device that `spec` names, or else `HETDSL_DEVICE`, checked to be able to do what is asked.
///
/// A solver's data stays on its device, so a GPU always pays for the transfers. `auto` is therefore
/// settled here, once, which lets the memory be checked and the summary name the hardware.
pub fn choose(spec: Option<&str>, precision: Precision, kernels: Kernels) -> Result<Device> {
    let named = |spec: &str| spec.parse::<Device>().map_err(|cause| Error::Input(cause.to_string()));
    let has_precision = |device: &Device| {
        precision == Precision::F32 || device.run(OpenCl::named).is_none_or(|facts| facts.has_f64)
    };
    let from_environment = variable("HETDSL_DEVICE");
    // Among several GPUs, one that has the precision is better than one that is faster.
    let best = |kind: &str| match precision {
        Precision::F64 => named(&format!("{kind}:f64")).or_else(|_| named(kind)),
        Precision::F32 => named(kind),
    };
    let spec = spec.or(from_environment.as_deref()).unwrap_or("auto");
    let device = match (&*spec.trim().to_ascii_lowercase(), kernels) {
        ("auto", Kernels::SingleSource) => {
            best("gpu").ok().filter(has_precision).map_or_else(|| named("cpu"), Ok)?
        }
        ("auto", Kernels::HandWritten) => {
            best("opencl").map_err(|error| error.about("the hand-written kernels"))?
        }
        (kind @ ("gpu" | "opencl"), _) => best(kind)?,
        _ => named(spec)?,
    };
    require!(has_precision(&device), "{} has no f64; use --precision f32 or --device cpu", device.name());
    require!(
        kernels == Kernels::SingleSource || device.run(OpenCl::named).is_some(),
        "the hand-written kernels are OpenCL C, for one device, and `{device}` is not one; use --device opencl or gpu"
    );
    Ok(device)
}

/// Facts about an OpenCL device.
#[derive(Clone, Copy, Debug, Default)]
pub struct OpenCl {
    pub is_gpu: bool,
    pub has_f64: bool,
    pub rounds_correctly: bool,
    pub compute_units: usize,
    pub memory: u64,
    pub max_allocation: u64,
}

impl OpenCl {
    /// `None` if the current device, or the leading member of the current group, is not an OpenCL one.
    pub fn current() -> Option<Self> {
        match lead(Device::default()) {
            own if own == Device::default() => Self::named(),
            member => member.run(Self::named),
        }
    }

    /// Like [`OpenCl::current`], but `None` for any group.
    fn named() -> Option<Self> {
        // Under `auto`, interop would open a device that kernels may never use.
        if Device::default().name() == "auto" {
            return None;
        }
        // SAFETY: no buffer is touched and nothing is enqueued.
        let device = unsafe { interop::with(|cl| Ok(cl.queue().device())) }.ok()?;
        let mut facts = Self::default();
        let questions = [
            DeviceInfo::Type,
            DeviceInfo::Extensions,
            DeviceInfo::SingleFpConfig,
            DeviceInfo::MaxComputeUnits,
            DeviceInfo::GlobalMemSize,
            DeviceInfo::MaxMemAllocSize,
        ];
        for question in questions {
            match device.info(question).ok()? {
                DeviceInfoResult::Type(kind) => facts.is_gpu = !kind.contains(ocl::DeviceType::CPU),
                DeviceInfoResult::Extensions(names) => facts.has_f64 = names.contains("cl_khr_fp64"),
                DeviceInfoResult::SingleFpConfig(config) => {
                    facts.rounds_correctly =
                        config.contains(ocl::flags::DeviceFpConfig::CORRECTLY_ROUNDED_DIVIDE_SQRT);
                }
                DeviceInfoResult::MaxComputeUnits(units) => facts.compute_units = units as usize,
                DeviceInfoResult::GlobalMemSize(bytes) => facts.memory = bytes,
                DeviceInfoResult::MaxMemAllocSize(bytes) => facts.max_allocation = bytes,
                _ => return None,
            }
        }
        Some(facts)
    }
}
