//! `HETDSL_VERIFY`: after a kernel, runs the serial body on the same input and reports the first difference.
//!
//! The program goes on with the kernel's results, so that it does what it would do unwatched.

mod compare;

use super::Arg;
use super::layout::Direction;
use super::site::Instance;
use crate::memory::Access;
use crate::{Device, variable};
use compare::Tolerance;
use kernels_gen::range::Ranges;
use std::mem::MaybeUninit;
use std::sync::LazyLock;

static IS_ON: LazyLock<bool> = LazyLock::new(|| variable("HETDSL_VERIFY").is_some_and(|value| value != "0"));

/// The packed elements of a capture. Padding makes some of the bytes uninitialised.
type Snapshot = Box<[MaybeUninit<u8>]>;

pub(crate) struct Verification {
    instance: &'static Instance,
    iterations: f64,
    /// Of each capture that is written: its input until the serial body is run, and then the kernel's output.
    saved: Vec<Snapshot>,
    serial_has_run: bool,
}

impl Verification {
    #[inline]
    pub fn begin(
        instance: &'static Instance,
        ranges: Option<&Ranges>,
        args: &[Arg],
    ) -> Option<Box<Verification>> {
        IS_ON.then(|| {
            let iterations = ranges.map_or(0.0, |ranges| ranges.work as f64);
            Box::new(Verification {
                instance,
                iterations,
                saved: outputs(args).map(snapshot).collect(),
                serial_has_run: false,
            })
        })
    }

    /// Called once the kernel has run, which readies the captures for the serial body; and again once that has
    /// run, which reports any difference.
    pub fn needs_serial_run(&mut self, args: &[Arg]) -> bool {
        self.exchange(args);
        if !std::mem::replace(&mut self.serial_has_run, true) {
            args.iter().for_each(|arg| _ = arg.on_host());
            return true;
        }
        if let Some(difference) = self.difference(args) {
            let (instance, device) = (self.instance, Device::default());
            instance.mismatched.call_once(|| {
                eprintln!("hetdsl: HETDSL_VERIFY: {instance} differs on {device}: {difference}")
            });
        }
        false
    }

    /// Swaps what is saved with what is in the captures.
    fn exchange(&mut self, args: &[Arg]) {
        for (arg, saved) in outputs(args).zip(&mut self.saved) {
            let mut earlier = std::mem::replace(saved, snapshot(arg));
            // SAFETY: the capture is borrowed mutably, and the snapshot was taken of it.
            unsafe {
                arg.layout.copy(Direction::Unpack, arg.kind.size, arg.on_host(), earlier.as_mut_ptr().cast())
            };
        }
    }

    /// With the kernel's output in the captures and the serial body's saved, describes the first difference.
    fn difference(&self, args: &[Arg]) -> Option<String> {
        let tolerance = Tolerance::new(&self.instance.linked.as_ref().ok()?.kernel, self.iterations);
        let captures = self.instance.captures.iter().zip(args).filter(|(_, arg)| arg.access == Access::Write);
        captures.zip(&self.saved).find_map(|((capture, arg), serial)| {
            let (got, expected) = (leaves(arg, &snapshot(arg)), leaves(arg, serial));
            let types = arg.element().leaves();
            let inputs = || {
                args.iter().map(|arg| compare::largest(&arg.element().leaves(), &leaves(arg, &snapshot(arg))))
            };
            let at = tolerance
                .first_difference(capture.role, &types, &got, &expected, || inputs().fold(0.0, f64::max))?;
            let (element, ty) = (at / types.len(), types[at % types.len()]);
            let index = match (arg.layout.index_of(element).as_slice(), (arg.kind.shape)(arg)) {
                (_, crate::probe::Shape::Value(_)) => String::new(),
                ([index], _) => format!("[{index}]"),
                (indices, _) => format!("[{indices:?}]"),
            };
            let scalar =
                if types.len() > 1 { format!("scalar {} of ", at % types.len()) } else { String::new() };
            let [got, expected] =
                [got[at], expected[at]].map(|leaf| crate::opencl::fault::format("{0:?}", &[ty], &[leaf]));
            Some(format!("{scalar}`{}{index}` is {got}, and the serial body gives {expected}", capture.name))
        })
    }
}

fn outputs<'a, 'b>(args: &'a [Arg<'b>]) -> impl Iterator<Item = &'a Arg<'b>> {
    args.iter().filter(|arg| arg.access == Access::Write)
}

fn snapshot(arg: &Arg) -> Snapshot {
    let mut packed = Box::new_uninit_slice(arg.layout.span() * arg.kind.size);
    // SAFETY: the host holds the capture, and there is room for it.
    unsafe { arg.layout.copy(Direction::Pack, arg.kind.size, arg.on_host(), packed.as_mut_ptr().cast()) };
    packed
}

fn leaves(arg: &Arg, snapshot: &Snapshot) -> Vec<u64> {
    let mut leaves = Vec::new();
    for element in snapshot.chunks_exact(arg.kind.size.max(1)) {
        // SAFETY: these are the bytes of an element.
        unsafe { (arg.kind.flatten)(element.as_ptr().cast(), &mut leaves) };
    }
    leaves
}
