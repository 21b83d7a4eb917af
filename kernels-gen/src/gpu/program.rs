//! A compiled plan, and the numbers that the host works out from it for each launch.

use super::code::{Code, Home, Input};
use super::opencl::{Argument, FaultFormat};
use super::schedule::Schedule;
use crate::analysis::range::Ranges;
use crate::ir::CaptureId;
use crate::low::{ArrayId, Expr, fold};

/// OpenCL C, with what the host needs to launch it.
#[derive(Clone, Debug)]
pub struct Program {
    pub text: String,
    /// The kernels that a launch starts, in order.
    pub entries: Vec<Entry>,
    /// None if a launch cannot fault.
    pub faults: Option<FaultFormat>,
    pub(super) code: Code,
}

#[derive(Clone, Debug)]
pub struct Entry {
    /// The name of the `kernel` function.
    pub name: String,
    pub arguments: Vec<Argument>,
    /// Whether it changes any of the user's arrays.
    pub has_effects: bool,
    pub schedule: Schedule,
    /// Of its levels, in terms of inputs.
    pub(super) extents: Vec<Expr>,
}

/// What one launch, or one piece of it, is given.
pub struct Launch<'a> {
    pub params: &'a [u64],
    pub ranges: &'a Ranges,
    /// The leaves that the reductions start from.
    pub starts: &'a [u64],
    /// By parallel level, the iterations to run: from where, if it is a piece, and how many.
    pub first: &'a [u64],
    pub extents: &'a [u64],
    /// The length of each array.
    pub len: &'a dyn Fn(CaptureId) -> u64,
}

/// A launch as a program lays it out.
pub struct Layout<'a> {
    program: &'a Program,
    launch: &'a Launch<'a>,
    parity: bool,
    is_backwards: bool,
    /// For each kernel, the count of each level and the work-groups along each axis.
    shapes: Vec<[Vec<u64>; 2]>,
}

impl Program {
    /// What could not be done as the user asked.
    pub fn warnings(&self) -> &[String] {
        &self.code.warnings
    }

    /// Whether division and square root may be approximate.
    pub fn is_fast_math(&self) -> bool {
        self.code.kernel.fast_math
    }

    /// Whether it can start from the end.
    pub fn is_reversible(&self) -> bool {
        self.code.inputs.iter().any(|(_, input)| *input == Input::Backwards)
    }

    /// `parity` must change from each launch of the program to the next.
    pub fn lay_out<'a>(&'a self, launch: &'a Launch<'a>, parity: bool, is_backwards: bool) -> Layout<'a> {
        let mut layout = Layout {
            program: self,
            launch,
            parity,
            is_backwards,
            shapes: Vec::with_capacity(self.entries.len()),
        };
        for (index, entry) in self.entries.iter().enumerate() {
            let extents: Vec<_> = entry.extents.iter().map(|extent| layout.evaluate(index, extent)).collect();
            let groups = entry.schedule.groups(&extents);
            layout.shapes.push([extents, groups]);
        }
        layout
    }
}

impl Layout<'_> {
    /// The leaf of an input of the `entry`-th kernel.
    pub fn input(&self, entry: usize, input: Input) -> u64 {
        let Launch { params, ranges, starts, first, extents, len } = self.launch;
        match input {
            Input::Param(param) => params[param.0],
            Input::Head(index) => ranges.head[index].1,
            Input::Extent(level) => extents[level],
            Input::First(level) => first[level],
            Input::Start(reduction) => starts[reduction.0],
            Input::Groups(axis) => self.shapes[entry][1][axis],
            Input::AllGroups(entry) => self.shapes[entry][1].iter().product(),
            Input::Chunk(index) => {
                let ([extents, groups], axis) =
                    (&self.shapes[entry], self.program.entries[entry].schedule.axes[index]);
                extents[axis.level].div_ceil(groups[index]).next_multiple_of(axis.span())
            }
            Input::Parity => self.parity.into(),
            Input::Backwards => self.is_backwards.into(),
            Input::Zero => 0,
            Input::ReadStart(array) => ranges.footprints[array.0].read.start,
            Input::ReadLen(array) => {
                let (read, &Home::Global(capture)) =
                    (&ranges.footprints[array.0].read, self.program.code.home(array))
                else {
                    unreachable!("only captures have footprints")
                };
                read.end.min(len(capture)).saturating_sub(read.start)
            }
            Input::WrittenEnd(array) => ranges.footprints[array.0].written.end,
        }
    }

    /// How many work-items the `entry`-th kernel has in each dimension.
    pub fn global_size(&self, entry: usize) -> [usize; 3] {
        let (grid, local) =
            (Schedule::grid(&self.shapes[entry][1]), self.program.entries[entry].schedule.local_size());
        std::array::from_fn(|dimension| (grid[dimension] * local[dimension]) as usize)
    }

    pub fn scratch_bytes(&self, array: ArrayId) -> usize {
        let array = &self.program.code.arrays[array.0];
        let Home::Scratch(len, _) = &array.home else { unreachable!("it is a scratch array") };
        self.evaluate(0, len) as usize * array.element.size()
    }

    fn evaluate(&self, entry: usize, expr: &Expr) -> u64 {
        let code = &self.program.code;
        let leaf = |var| {
            let (_, input) = code.inputs.iter().find(|(known, _)| *known == var)?;
            let (leaf, ty) = (self.input(entry, *input), code.ty(var));
            Some(if ty.is_float() { leaf } else { fold::wrap(ty, leaf.into()) })
        };
        fold::evaluate(&code.kernel, expr, &[], &leaf).expect("the expression is in terms of inputs")
    }
}
