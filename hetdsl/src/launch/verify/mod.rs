//! `HETDSL_VERIFY`: after a kernel, runs the serial body on the same input and reports the first difference.
//!
//! The program goes on with the kernel's results, so that it does what it would do unwatched.

mod compare;

use super::layout::Direction;
use super::lend::{Args, Form};
use super::site::{Instance, Plan};
use super::{Arg, Home};
use crate::memory::Access;
use crate::probe::leaves;
use crate::{Device, variable};
use compare::Tolerance;
use std::mem::MaybeUninit;
use std::sync::LazyLock;

pub(crate) static IS_ON: LazyLock<bool> =
    LazyLock::new(|| variable("HETDSL_VERIFY").is_some_and(|value| value != "0"));

/// The packed elements of a capture. Padding makes some of the bytes uninitialised.
type Snapshot = Box<[MaybeUninit<u8>]>;

pub(crate) struct Verification {
    instance: &'static Instance,
    plan: &'static Plan,
    outputs: Vec<Compared>,
    /// The largest float that the kernel was given, and a bound on the terms of a sum.
    largest_input: f64,
    terms: f64,
}

struct Compared {
    name: String,
    arg: Arg,
    is_value: bool,
    /// Its input until the serial body is run, and then the kernel's output. A chain's value has no input.
    saved: Option<Snapshot>,
}

impl Verification {
    /// The serial body cannot be run again on a `Vec` that has been pushed to, or on rows that were packed.
    #[inline]
    pub fn begin(
        instance: &'static Instance,
        plan: &'static Plan,
        args: &Args,
        work: impl FnOnce() -> u64,
    ) -> Option<Verification> {
        (*IS_ON && args.nodes.iter().all(|node| !matches!(node.form, Form::Growing(..) | Form::Rows(_))))
            .then_some(())?;
        let (mut outputs, mut largest_input) = (Vec::new(), 0f64);
        for (position, (node, arg)) in args.nodes.iter().zip(&args.all).enumerate() {
            let is_output = matches!(node.form, Form::Output(_));
            if !(is_output || matches!(node.form, Form::Value | Form::Slice(_) | Form::Strided))
                || arg.element.ty().obstacle().is_some()
            {
                continue;
            }
            let saved = (!is_output).then(|| snapshot(arg));
            largest_input = saved.iter().fold(largest_input, |most, saved| {
                most.max(compare::largest(&leaves::types(arg.element.ty()), &read(arg, saved)))
            });
            // No array is kept while the serial body runs.
            let arg = Arg {
                access: Access::Write,
                home: if matches!(arg.home, Home::Kept(_)) { Home::Host } else { arg.home },
                ..*arg
            };
            let is_value = is_output || matches!(node.form, Form::Value);
            let is_seen = instance.unread.iter().all(|unread| unread.index() != position);
            outputs.extend((node.terms.is_mutable && is_seen).then(|| Compared {
                name: instance.name_of(position, args),
                arg,
                is_value,
                saved,
            }));
        }
        Some(Verification { instance, plan, outputs, largest_input, terms: work() as f64 })
    }

    /// Swaps what is saved with what is in the captures. After the kernel, that readies them for the serial body.
    pub fn exchange(&mut self) {
        for Compared { arg, saved, .. } in &mut self.outputs {
            if let Some(mut earlier) = saved.replace(snapshot(arg)) {
                // SAFETY: the capture is borrowed mutably, and the snapshot was taken of it.
                unsafe {
                    arg.layout.copy(
                        Direction::Unpack,
                        arg.element.size,
                        arg.on_host(),
                        earlier.as_mut_ptr().cast(),
                    )
                };
            }
        }
    }

    /// After the serial body, puts the kernel's results back and reports the first difference.
    pub fn conclude(&mut self) {
        self.exchange();
        if let Some(difference) = self.outputs.iter().find_map(|output| self.difference(output)) {
            let (instance, device) = (self.instance, Device::default());
            instance.mismatched.call_once(|| {
                eprintln!("hetdsl: HETDSL_VERIFY: {instance} differs on {device}: {difference}")
            });
        }
    }

    fn difference(&self, Compared { name, arg, is_value, saved }: &Compared) -> Option<String> {
        let (got, expected, types) =
            (read(arg, &snapshot(arg)), read(arg, saved.as_ref()?), leaves::types(arg.element.ty()));
        let tolerance = Tolerance::new(&self.plan.region, self.terms, self.largest_input);
        let at = tolerance.first_difference(*is_value, &types, &got, &expected)?;
        let (element, ty) = (at / types.len(), types[at % types.len()]);
        let index = match arg.layout.index_of(element).as_slice() {
            _ if *is_value => String::new(),
            [index] => format!("[{index}]"),
            indices => format!("[{indices:?}]"),
        };
        let scalar = if types.len() > 1 { format!("scalar {} of ", at % types.len()) } else { String::new() };
        let [got, expected] =
            [got[at], expected[at]].map(|leaf| crate::opencl::fault::format("{0:?}", &[ty], &[leaf]));
        Some(format!("{scalar}`{name}{index}` is {got}, and the serial body gives {expected}"))
    }
}

fn snapshot(arg: &Arg) -> Snapshot {
    let mut packed = Box::new_uninit_slice(arg.layout.span() * arg.element.size);
    // SAFETY: the host holds the capture, and there is room for it.
    unsafe { arg.layout.copy(Direction::Pack, arg.element.size, arg.on_host(), packed.as_mut_ptr().cast()) };
    packed
}

fn read(arg: &Arg, snapshot: &Snapshot) -> Vec<u64> {
    let (mut all, ty) = (Vec::new(), arg.element.ty());
    // SAFETY: these are the bytes of an element.
    snapshot
        .chunks_exact(arg.element.size.max(1))
        .for_each(|element| unsafe { leaves::read(ty, element.as_ptr().cast(), &mut all) });
    all
}
