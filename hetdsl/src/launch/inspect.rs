//! Shows the kernels that a piece of code launches.
#![deny(missing_docs)]

use super::Request;
use super::site::Instance;
use crate::device::Backend;
use scopeguard::guard;
use std::cell::RefCell;

/// One kernel, as [`inspect`] found it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelInfo {
    /// Its function's name, with `_2`, `_3` and so on from that function's second kernel on.
    pub name: String,
    /// Its OpenCL C, with all types, constants and routines filled in.
    pub opencl: String,
    /// What the compiler decided about its loops, and why.
    pub explanation: String,
}

/// Each with the address of what it describes.
type Seen = Vec<(usize, KernelInfo)>;

thread_local! {
    static SEEN: RefCell<Option<Seen>> = const { RefCell::new(None) };
}

/// Runs `body` on the CPU, and lists the kernels that this thread launches meanwhile: each once, in the order of
/// their first launches. It needs no OpenCL.
///
/// ```
/// #[hetdsl::offload]
/// fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
///     for i in 0..y.len() {
///         y[i] += a * x[i];
///     }
/// }
///
/// let kernels = hetdsl::inspect(|| saxpy(2.0, &[1.0; 8], &mut [0.0; 8]));
/// assert_eq!(kernels[0].name, "saxpy");
/// println!("{}", kernels[0].opencl);
/// ```
pub fn inspect<R>(body: impl FnOnce() -> R) -> Vec<KernelInfo> {
    let _outer = guard(SEEN.replace(Some(Vec::new())), |outer| SEEN.set(outer));
    Backend::Cpu.choose_for(body);
    SEEN.take().into_iter().flatten().map(|(_, info)| info).collect()
}

pub(crate) fn note(Request { linked, ranges, .. }: Request, params: &[u64], explanation: &str) {
    let info = || KernelInfo {
        name: linked.name.into(),
        opencl: linked.executor.source(params, ranges),
        explanation: explanation.into(),
    };
    see(std::ptr::from_ref(linked).addr(), info);
}

pub(crate) fn note_refusal(instance: &Instance, why: &str) {
    let info = || KernelInfo {
        name: instance.name.into(),
        opencl: format!("// No OpenCL C: {why}\n"),
        explanation: format!("on the host: {why}"),
    };
    see(std::ptr::from_ref(instance).addr(), info);
}

fn see(address: usize, info: impl FnOnce() -> KernelInfo) {
    // A thread that is ending is not inside `inspect`.
    let _ = SEEN.try_with(|seen| {
        if let Some(seen) = &mut *seen.borrow_mut()
            && seen.iter().all(|(known, _)| *known != address)
        {
            seen.push((address, info()));
        }
    });
}
