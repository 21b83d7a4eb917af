//! Lists the machine's OpenCL devices, once, without opening any; and says why if there are none.

use super::info::{Info, Query};
use super::queue::Queue;
use super::{Gpu, drivers};
use crate::Error;
use ocl::ffi;
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

/// A device that has been found. Opening one takes a GPU's driver a good part of a second.
pub(crate) struct Adapter {
    pub index: usize,
    pub info: Info,
    platform: ocl::Platform,
    device: ocl::Device,
    opened: OnceLock<Result<Gpu, Error>>,
}

#[derive(Default)]
struct Found {
    adapters: Vec<Adapter>,
    /// What was in the way of finding more.
    obstacles: Vec<String>,
}

static FOUND: OnceLock<Found> = OnceLock::new();

pub(crate) fn adapters() -> &'static [Adapter] {
    &FOUND.get_or_init(discover).adapters
}

pub(crate) fn is_discovered() -> bool {
    FOUND.get().is_some()
}

/// The devices that are in use. This alone does not look for any.
pub(crate) fn opened() -> impl Iterator<Item = &'static Gpu> {
    let adapters = FOUND.get().into_iter().flat_map(|found| &found.adapters);
    adapters.filter_map(|adapter| adapter.opened.get()?.as_ref().ok())
}

/// The device of the highest [`Info::rank`] among those that have the precision. Of equals, it is the first.
pub(crate) fn best(needs_f64: bool) -> Option<&'static Adapter> {
    let able = adapters().iter().filter(|adapter| adapter.info.has_f64 || !needs_f64);
    able.rev().max_by_key(|adapter| adapter.info.rank())
}

pub(crate) fn best_gpu(needs_f64: bool) -> Option<&'static Adapter> {
    best(needs_f64).filter(|adapter| adapter.info.is_gpu)
}

/// Why a device that the user expects may not have been found.
pub(crate) fn why_none() -> String {
    let has_nvidia_device = adapters().iter().any(|adapter| adapter.info.identity.contains("NVIDIA"));
    [&FOUND.get_or_init(discover).obstacles[..], &[drivers::advice(has_nvidia_device)]].concat().join("; ")
}

/// Makes `opencl:index` fail at the end of its `block`-th block of a split loop from now, counting from 1.
pub fn inject_failure(index: usize, block: usize) -> Result<(), Error> {
    adapters()[index].open().map(|gpu| gpu.blocks_until_failure.store(block, Relaxed))
}

impl Adapter {
    pub fn open(&'static self) -> Result<&'static Gpu, Error> {
        let open = || {
            let context = ocl::Context::builder().platform(self.platform).devices(self.device).build()?;
            Ok(Gpu::new(Queue::new(self.index, &self.info, ocl::Queue::new(&context, self.device, None)?)))
        };
        self.opened.get_or_init(open).as_ref().map_err(|error| {
            Error::new(format!("opencl:{} ({}) could not be opened: {error}", self.index, self.info.name))
        })
    }
}

fn discover() -> Found {
    let mut found = Found::default();
    let platforms = platforms().map_err(|obstacle| found.obstacles.push(obstacle)).unwrap_or_default();
    for platform in platforms {
        // A driver whose hardware is absent fails here, and must not hide the others.
        let devices = ocl::Device::list(platform, Some(ocl::DeviceType::ALL)).unwrap_or_default();
        if devices.is_empty() {
            let driver = platform.name().unwrap_or_default();
            found.obstacles.push(format!("the OpenCL driver `{driver}` found no hardware"));
        }
        for device in devices {
            let ask = |name| device.info_raw(name).unwrap_or_default();
            let (index, query) = (found.adapters.len(), Query(&ask));
            match query.lack() {
                Some(lack) => found.obstacles.push(format!("{} {lack}", query.text(ffi::CL_DEVICE_NAME))),
                None => {
                    let info =
                        query.info([platform.name(), platform.version()].map(Result::unwrap_or_default));
                    found.adapters.push(Adapter { index, info, platform, device, opened: OnceLock::new() });
                }
            }
        }
    }
    found
}

fn platforms() -> Result<Vec<ocl::Platform>, String> {
    // `ocl` would retry for ten seconds where there is no platform.
    let mut count = 0;
    // SAFETY: only the count is asked for.
    if unsafe { ffi::clGetPlatformIDs(0, null_mut(), &mut count) } != ffi::CL_SUCCESS || count == 0 {
        return Err(drivers::why_no_platform());
    }
    let platforms = ocl::core::get_platform_ids().map_err(|error| Error::from(error).to_string())?;
    Ok(platforms.into_iter().map(ocl::Platform::new).collect())
}

#[cfg(test)]
mod tests {
    use crate::opencl::staging::CHUNK;

    #[test]
    fn a_staged_round_trip_keeps_every_byte_and_touches_no_other() {
        let Some(adapter) = super::best(false) else {
            assert!(std::env::var_os("CI").is_none(), "CI needs an OpenCL device");
            return eprintln!("skipped: no OpenCL device");
        };
        let gpu = adapter.open().unwrap();
        for len in [CHUNK, 3 * CHUNK + 1, 9 * CHUNK - 5] {
            let sent: Vec<u8> = (0..=250).collect::<Vec<_>>().repeat(len / 251 + 1);
            let mut received = vec![255; len + 2];
            let block = gpu.pool.allocate(len + 7).unwrap();
            // SAFETY: both vectors hold `len` bytes at these addresses.
            unsafe {
                gpu.staging.upload(sent.as_ptr(), block.mem(), 7..len + 7).unwrap();
                gpu.staging.download(block.mem(), 7..len + 7, received.as_mut_ptr().add(1)).unwrap();
            }
            assert!(received[1..=len] == sent[..len]);
            assert_eq!((received[0], received[len + 1]), (255, 255));
        }
    }
}
