//! The CPU back end: from a linked kernel to machine code, at run time.
//!
//! | Step | In → out |
//! | --- | --- |
//! | [`Surveyor::profile`] | a launch → the few facts and rounded sizes that the rest may depend on |
//! | `rewrite` | a kernel → some kernels that do its work faster, if there are any |
//! | `schedule` | a kernel → its schedule: which loops run in lanes, and how many iterations together |
//! | `vectorise` | a kernel and a schedule → the vector IR of `code` |
//! | `emit` | that → bytes |

mod code;
mod diverge;
mod emit;
mod frame;
mod isa;
mod layout;
mod rewrite;
mod schedule;
mod vectorise;

pub use frame::Header;
pub use isa::{Isa, Memory};
pub use rewrite::Pipeline;
pub use schedule::{Choice, Hints, Premises, Profile, Schedule, Surveyor};

use crate::analysis::range::Claim;
use crate::low::{Expr, Kernel, Stmt, VarId};

/// A kernel, and what is known of the launches that its code is for.
#[derive(Clone, Copy)]
pub struct Nest<'a> {
    pub kernel: &'a Kernel,
    pub isa: Isa,
    pub memory: Memory,
    pub profile: &'a Profile,
    pub knows: &'a dyn Fn(&Claim) -> bool,
}

/// The nest's own code, or that of a function.
struct Body<'a> {
    stmts: &'a [Stmt],
    /// The variables whose values follow the parameters in the frame.
    head: &'a [VarId],
    /// For each parameter and each of those variables, its value if the code may take that for granted.
    constants: &'a [Option<u64>],
    /// What is left in the frame afterwards.
    results: &'a [Expr],
}

/// A function in a [`Program`], which takes the address of a frame. That must be a multiple of 64.
#[derive(Clone, Copy, Debug)]
pub struct Routine {
    /// Its offset in the program.
    pub entry: usize,
    pub header: Header,
    /// The bytes of the frame below that address, and from it on.
    pub below: usize,
    pub above: usize,
}

/// Code that runs at any address that is a multiple of 4,096, in this process.
pub struct Program {
    pub bytes: Vec<u8>,
    pub kernel: Routine,
}

/// How to run a kernel.
pub enum Way<P = Pipeline> {
    Direct(Choice),
    Staged(P),
}

/// A kernel that has `hints` is a stage. `threads` says how many there are.
pub fn fastest_way(nest: Nest, hints: Option<&Hints>, threads: fn() -> usize) -> Way {
    let choice = schedule::choose(nest, hints.unwrap_or(&Hints::default()));
    rewrite::rewrite(nest, hints, &choice, threads).map_or(Way::Direct(choice), Way::Staged)
}

/// Each kind of way that is legal, whether or not it pays. For tests.
pub fn every_way(nest: Nest, hints: Option<&Hints>) -> Vec<Way> {
    let pipelines = rewrite::every_rewrite(nest, hints);
    let choices = schedule::every_choice(nest, hints.unwrap_or(&Hints::default()));
    choices.into_iter().map(Way::Direct).chain(pipelines.into_iter().map(Way::Staged)).collect()
}

/// The variables that the kernel's head defines. The host works them out, as it does for the range analysis.
pub fn head(kernel: &Kernel) -> Vec<VarId> {
    kernel
        .body
        .iter()
        .filter_map(|stmt| if let Stmt::Let(var, _) = stmt { Some(*var) } else { None })
        .collect()
}

/// `constants` has an entry for each input of the frame. Gives `None` if the code would be too large to address.
pub fn compile(nest: Nest, schedule: &Schedule, constants: &[Option<u64>]) -> Option<Program> {
    crate::dump::after("choosing for the CPU", &nest.kernel.name, || format!("{schedule:?}\n{constants:?}"));
    let (mut bytes, mut routines) = (Vec::new(), Vec::new());
    let mut add = |nest: Nest, schedule: &Schedule, body: Body, routines: &[Routine]| {
        let header = Header::new(nest.kernel, nest.kernel.params.len() + body.head.len(), body.results.len());
        let builder = code::Builder::new(nest.isa, 8 * header.words);
        vectorise::vectorise(&builder, nest, schedule, &body, header, routines);
        let mut code = builder.finish();
        let entry = emit::emit(&mut code, &mut bytes)?;
        Some(Routine { entry, header, below: code.below, above: code.above }).filter(|_| code.above < 1 << 30)
    };
    for function in &nest.kernel.functions {
        let own = Nest { kernel: &function.code, profile: &Profile::default(), knows: &|_| false, ..nest };
        let body = Body { stmts: &function.code.body, head: &[], constants: &[], results: &function.results };
        routines.push(add(own, &Schedule::default(), body, &routines)?);
    }
    let stmts = &nest.kernel.body[nest.kernel.body.len() - 1..];
    let kernel =
        add(nest, schedule, Body { stmts, head: &head(nest.kernel), constants, results: &[] }, &routines)?;
    crate::dump::after("emitting, in hexadecimal", &nest.kernel.name, || {
        bytes.iter().map(|byte| format!("{byte:02x}")).collect()
    });
    Some(Program { bytes, kernel })
}
