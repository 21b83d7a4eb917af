//! The GPU back end: from a [`low::Kernel`](Kernel) and the [`Ranges`] of a launch to OpenCL C 1.2.
//!
//! Each room uses only those above it. `docs/optimiser.md` describes the transformations.
//!
//! | Room | Its job |
//! | --- | --- |
//! | `code` | The code of a work-item, and what builds, copies and tidies it |
//! | `nest` | A kernel as a box of iterations, without what the range analysis has settled |
//! | `schedule` | The ways to lay a nest out over work-groups, and the choice among them |
//! | `opencl` | The printer |
//! | `passes` | What carries a schedule out |
//! | `program` | The result, and the numbers that each launch of it needs |

mod code;
mod nest;
mod opencl;
mod passes;
mod program;
mod schedule;

pub use code::rows::payloads;
pub use code::{Alignment, Input, Scratch, WIDEST};
pub use nest::Nest;
pub use nest::inner_loops::{InnerLoops, Verdicts};
pub use nest::sizes::{Effort, Sizes};
pub use opencl::{Argument, FaultFormat};
pub use program::{Entry, Launch, Layout, Program};
pub use schedule::{Choices, Machine, Plan, choose};

use crate::analysis::range::{Analyser, Ranges};
use crate::low::{ArrayId, Kernel};

/// `plan` must be one that [`choose()`] gave for this machine.
pub fn compile(plan: Plan, machine: &Machine) -> Program {
    let (mut code, mut kernels) = plan.into_kernels(machine);
    for (index, (nest, schedule)) in kernels.iter_mut().enumerate() {
        std::mem::swap(&mut nest.code, &mut code);
        passes::run(nest, schedule, machine, index);
        std::mem::swap(&mut nest.code, &mut code);
    }
    passes::run_on_functions(&mut code, &kernels[0].1);
    let bodies: Vec<_> =
        kernels.iter().map(|(nest, schedule)| (&nest.body[..], schedule.local_size())).collect();
    let opencl::Printed { text, signatures, faults } = opencl::print(&mut code, &bodies, machine);
    let entries = kernels.into_iter().zip(signatures).map(|((nest, schedule), (name, arguments))| {
        let has_effects = code::changed_arrays(&nest.body).into_iter().any(|array| code.is_global(array));
        Entry {
            name,
            arguments,
            has_effects,
            schedule,
            extents: nest.levels.into_iter().map(|level| level.most).collect(),
        }
    });
    Program { text, entries: entries.collect(), faults, code }
}

/// The text that a large GPU would be given for this launch, if each array started an allocation.
pub fn source(kernel: &Kernel, analyser: &Analyser, params: &[u64], ranges: &Ranges) -> String {
    let (effort, arrays) = (Effort::for_launch(ranges), (0..kernel.arrays.len()).map(ArrayId).collect());
    let verdicts = InnerLoops::new(kernel).prove(kernel, params, ranges, effort);
    let sizes = Sizes::new(ranges, effort, || Alignment::new(kernel, params, ranges, arrays));
    let nest = Nest::new(kernel, analyser, ranges, &sizes, &verdicts);
    compile(choose(&nest, &sizes, &Machine::TYPICAL).plans.swap_remove(0), &Machine::TYPICAL).text
}
