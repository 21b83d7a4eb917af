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

mod code;
mod nest;
mod opencl;
mod partials;
mod passes;
mod schedule;

pub use code::Input;
pub use nest::Nest;
pub use nest::inner_loops::{InnerLoops, Verdicts};
pub use nest::sizes::{Effort, Sizes};
pub use opencl::{Argument, Program, decode_fault};
pub use partials::{combine_rows, payloads, row_len};
pub use schedule::{Machine, Schedule, choose, finish};

use crate::analysis::range::{Analyser, Ranges};
use crate::low::Kernel;

/// `schedule` must be one that [`choose()`] gave for this nest. It may come back with fewer work-groups.
pub fn compile(nest: &Nest, schedule: &mut Schedule, machine: &Machine) -> Program {
    let Nest { code, body, .. } = &mut passes::run(nest.clone(), schedule, machine);
    opencl::print(code, body, schedule)
}

/// The text that a large GPU would be given for this launch.
pub fn source(kernel: &Kernel, analyser: &Analyser, params: &[u64], ranges: &Ranges) -> String {
    let effort = Effort::for_launch(ranges);
    let verdicts = InnerLoops::new(kernel).prove(kernel, params, ranges, effort);
    let nest = Nest::new(kernel, analyser, ranges, &verdicts);
    let mut schedules = choose(&nest, &Sizes::new(ranges, effort), &Machine::TYPICAL);
    compile(&nest, &mut schedules[0], &Machine::TYPICAL).text
}
