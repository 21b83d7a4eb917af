//! The bandwidth limit: a copy on the current device that moves as many bytes as a benchmark must. It is
//! timed in turn with the benchmark, so caches and clocks treat both alike.

use super::case::{Kind, Setup, Version};
use crate::Result;
use crate::common::twin::{Program, read, value, write};
use hetdsl::Buffer;
use rayon::prelude::*;

const SOURCE: &str = "
kernel void copy(global const float4 *restrict from, global float4 *restrict to, const ulong n) {
    const size_t i = get_global_id(0);
    if (i < n) to[i] = from[i];
}";

/// Elements that a thread copies at a time.
const CHUNK: usize = 1 << 16;

pub fn version(setup: &Setup, bytes: f64) -> Result<Version> {
    let vectors = (bytes / 2.0 / size_of::<[f32; 4]>() as f64).ceil() as usize;
    // Untouched zero pages would all be one page, and always in the cache.
    let (from, mut to) = (Buffer::filled(1.0f32, 4 * vectors), Buffer::filled(2.0f32, 4 * vectors));
    let run: Box<dyn FnMut() -> Result<()>> = if setup.opencl.is_some() {
        let kernel = Program::build::<f32>(SOURCE, &[])?.kernel("copy")?;
        // SAFETY: the arguments match, and each item copies its own one of the buffers' `vectors`.
        Box::new(move || unsafe {
            kernel.launch([vectors], [256], [read(&from), write(&mut to), value(&vectors)])
        })
    } else {
        Box::new(move || {
            to.par_chunks_mut(CHUNK)
                .zip(from.par_chunks(CHUNK))
                .for_each(|(to, from)| to.copy_from_slice(from));
            Ok(())
        })
    };
    Ok(Version { kind: Kind::Copy, variant: String::new(), lines: None, run })
}
