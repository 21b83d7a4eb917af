//! Shows the kernels that a piece of code launches.
#![deny(missing_docs)]

use super::site::Instance;
use crate::device::Backend;
use kernels_gen::range::Ranges;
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

type Seen = Vec<(&'static Instance, KernelInfo)>;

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

pub(crate) fn note(instance: &'static Instance, ranges: Option<(&[u64], &Ranges)>) {
    // A thread that is ending is not inside `inspect`.
    let _ = SEEN.try_with(|seen| {
        if let Some(seen) = &mut *seen.borrow_mut()
            && !seen.iter().any(|(known, _)| std::ptr::eq(*known, instance))
        {
            let opencl = match (&instance.linked, ranges) {
                (Ok(linked), Some((params, ranges))) => linked.executor.source(params, ranges),
                (Ok(_), None) => "// No OpenCL C: the loop's bounds are not known before it runs.\n".into(),
                (Err(why), _) => format!("// No OpenCL C: {why}\n"),
            };
            seen.push((
                instance,
                KernelInfo { name: instance.name.clone(), opencl, explanation: instance.explanation.clone() },
            ));
        }
    });
}
