//! The scalars of one launch: reads them off its captures, runs the host's code on them, and stores what has changed.

use super::arg::Arg;
use super::lend::{Args, Form};
use crate::memory::Access;
use crate::probe::{Ty, leaves};
use kernels_gen::ir::CaptureId;
use kernels_gen::link::REFERENCE_SHIFT;
use kernels_gen::low::run::{self, Address, Failure, Memory};
use kernels_gen::low::{Kernel, Source, Stmt};

/// Stands for the length of an array that the launch has yet to make.
const UNMADE: u64 = 1 << 40;

/// Each thread reuses one set, so that a launch allocates nothing.
#[derive(Default)]
pub(crate) struct Values {
    /// The leaves of the nodes that are passed by value. `starts` says where each node's begin, if they are.
    leaves: Vec<u64>,
    starts: Vec<Option<usize>>,
    changed: Vec<usize>,
    /// The parameters and the variables of the host's code.
    params: Vec<u64>,
    pub vars: Vec<u64>,
}

/// Appends the leaves of a value, or of a short array.
#[track_caller]
pub(crate) fn read_leaves(arg: &Arg, all: &mut Vec<u64>) {
    let first = arg.on_host();
    for address in (0..arg.layout.span()).map(|index| first.wrapping_add(index * arg.element.size)) {
        // SAFETY: the address is that of an element, which the host may read.
        unsafe { leaves::read(arg.element.ty(), address, all) };
    }
}

impl Values {
    pub fn read(&mut self, args: &Args, by_value: &[bool]) {
        self.leaves.clear();
        self.starts.clear();
        self.changed.clear();
        for ((node, arg), &is_read) in args.nodes.iter().zip(&args.all).zip(by_value) {
            let is_output = matches!(node.form, Form::Output(_));
            self.starts.push((is_read || is_output).then_some(self.leaves.len()));
            if is_output {
                self.leaves.resize(self.leaves.len() + arg.element.ty().leaves(), 0);
            } else if is_read {
                read_leaves(arg, &mut self.leaves);
            }
        }
    }

    #[inline]
    pub fn param(&self, args: &Args, capture: CaptureId, source: Source) -> u64 {
        let layout = || &args.all[capture.index()].layout;
        match source {
            Source::Leaf(leaf) => self.leaves[self.starts[capture.index()].expect("it has been read") + leaf],
            Source::Host(var) => self.vars[var.0],
            Source::Len(axis) => layout().dim(axis) as u64,
            Source::Stride(axis) => layout().stride(axis) as u64,
            Source::Origin => layout().origin() as u64,
            Source::Span => args
                .all
                .get(capture.index())
                .filter(|arg| !arg.address.is_null() || arg.section().is_some())
                .map_or(UNMADE, |arg| arg.layout.span() as u64),
            Source::Seed | Source::Window | Source::Argument => 0,
        }
    }

    /// The parameters of the host's code.
    pub fn params(&self) -> &[u64] {
        &self.params
    }

    pub fn gather(&self, args: &Args, kernel: &Kernel, params: &mut Vec<u64>) {
        params.clear();
        params.extend(kernel.params.iter().map(|param| self.param(args, param.capture, param.source)));
    }

    /// Starts the host's code afresh. It changes nothing but variables.
    pub fn set_up(&mut self, args: &Args, host: &Kernel, setup: &[Stmt]) -> Result<(), Failure> {
        let mut params = std::mem::take(&mut self.params);
        self.vars.clear();
        self.vars.resize(host.vars.len(), 0);
        self.gather(args, host, &mut params);
        self.params = params;
        self.run(args, host, setup)
    }

    pub fn run(&mut self, args: &Args, host: &Kernel, code: &[Stmt]) -> Result<(), Failure> {
        let Values { leaves, starts, changed, params, vars } = self;
        if code.is_empty() {
            Ok(())
        } else {
            run::run(host, code, params, vars, &mut HostMemory { args, leaves, starts, changed })
        }
    }

    pub fn evaluate(&self, host: &Kernel, expr: &kernels_gen::low::Expr) -> u64 {
        kernels_gen::low::fold::evaluate(host, expr, &self.params, &|var| Some(self.vars[var.0]))
            .expect("it loads nothing")
    }

    /// Gives the host the values that its code has stored.
    #[track_caller]
    pub fn write_back(&self, args: &Args) {
        let resolve = |leaf: u64| {
            let (array, index) = ((leaf >> REFERENCE_SHIFT) as usize, leaf % (1 << REFERENCE_SHIFT));
            let access = if args.nodes[array].terms.is_mutable { Access::Write } else { Access::Read };
            args.all[array].element_on_host(index, access).expect("a reference is to an element")
        };
        for (position, (node, arg)) in args.nodes.iter().zip(&args.all).enumerate() {
            let is_due = matches!(node.form, Form::Output(_))
                || node.terms.is_mutable && self.changed.contains(&position);
            let Some(start) = self.starts[position].filter(|_| is_due) else { continue };
            let (mut leaves, ty): (_, &Ty) = (self.leaves[start..].iter().copied(), arg.element.ty());
            // SAFETY: each address is that of an element, which is borrowed mutably, and kernels make only valid values.
            unsafe {
                (0..arg.layout.span()).for_each(|index| {
                    leaves::write(ty, arg.address.add(index * arg.element.size), &mut leaves, &resolve)
                });
                if let Form::Output(is_set) = node.form {
                    is_set.write(true);
                }
            }
        }
    }
}

/// A value is an array of its leaves. An element that is out of bounds is one that the loop would not have reached.
struct HostMemory<'a> {
    args: &'a Args,
    leaves: &'a mut [u64],
    starts: &'a [Option<usize>],
    changed: &'a mut Vec<usize>,
}

impl Memory for HostMemory<'_> {
    fn load(&mut self, Address { capture, index, offset, ty }: Address) -> u64 {
        let element = self.args.all[capture.index()].element_on_host(index, Access::Read);
        // SAFETY: the scalar lies there in the element.
        element.map_or(0, |element| unsafe { leaves::read_scalar(ty, element.add(offset)) })
    }

    fn store(&mut self, Address { capture, index, offset, ty }: Address, leaf: u64) {
        if let Some(&Some(start)) = self.starts.get(capture.index()) {
            self.changed.push(capture.index());
            return self.leaves[start + index as usize] = leaf;
        }
        let element = self.args.all[capture.index()].element_on_host(index, Access::Write);
        // SAFETY: as above, and the linker stores only to what is borrowed mutably.
        element
            .into_iter()
            .for_each(|element| unsafe { leaves::write_scalar(ty, element.add(offset), leaf) });
    }
}
