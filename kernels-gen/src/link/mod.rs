//! Links a kernel's core with rustc's answers, and gives its typed, scalar form.
//!
//! The linker is a partial evaluator. It runs the core on symbolic values: whatever is known (types, callees,
//! constants, which array a reference points into) is used up, and whatever is not is left behind as code, one
//! operation a statement. What it gives is still serial: [`transform`](crate::transform) finds the parallelism.

pub mod answers;
mod call;
mod capture;
mod code;
mod enums;
mod expr;
mod fault;
mod flow;
mod function;
mod items;
mod join;
mod lazy;
mod loops;
mod methods;
mod operator;
mod place;
mod slot;
mod storage;
mod term;
pub mod ty;
mod value;

pub use capture::REFERENCE_SHIFT;

use crate::low::tidy::Draft;
use crate::types::Scalar;
use crate::{ir, low};
use answers::{Filling, Instance, Known, Shape};
use code::Code;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use term::Term;
use ty::Ty;
use value::{Site, Value};

/// The most operations that linking may evaluate, with routines inlined and short loops unrolled.
pub const MOST_OPERATIONS: usize = 4_000_000;

/// Why a kernel cannot be linked.
#[derive(Clone, Debug)]
pub struct Refusal {
    /// The expression in the kernel's own body that is, or that calls, the cause.
    pub at: ir::At,
    /// The file and line of the cause itself.
    pub position: (&'static str, u32),
    /// Completes "a kernel cannot".
    pub what: String,
    /// Whether the cause is a callee or a constant that kernels cannot use, whatever the types round it.
    pub is_of_callee: bool,
}

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}:{}: a kernel cannot {}", self.position.0, self.position.1, self.what)
    }
}

/// The body of the result is scalar code, the one loop that is marked `parallel`, and more scalar code. That ends by
/// storing each leaf that has changed in a value from the host, as if the value were an array of its leaves.
pub fn link(kernel: &Instance, captures: &[Shape], known: &[Known]) -> Result<Draft, Refusal> {
    let mut lessons = HashSet::new();
    loop {
        let code = Code::default();
        let lesson = {
            let mut linker = Linker::new(&code, kernel, known, &lessons);
            match linker.kernel(captures) {
                Ok(()) | Err(Stop::Diverged) => return Ok(linker.finish()),
                Err(Stop::Refused(refusal)) => return Err(*refusal),
                Err(Stop::Retry(lesson)) => lesson,
            }
        };
        assert!(lessons.insert(lesson), "{lesson:?} was ignored");
    }
}

/// Why evaluation gave no value.
enum Stop {
    /// Control never gets here: the code so far ends in a jump or a panic.
    Diverged,
    /// An earlier guess was wrong, so the link starts again.
    Retry(RetryReason),
    Refused(Box<Refusal>),
}

type Flow<T> = Result<T, Stop>;

/// The linker guesses that a short loop is worth unrolling and that an array can be split into scalars, since
/// it learns otherwise only after it has emitted code on that footing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum RetryReason {
    /// The loop that runs here, this many times if that is known, stays a loop.
    Rolled(Site, Option<u64>),
    /// The arrays of this variable or capture are indexed by something that is not constant.
    InMemory(Site),
    /// This routine gives a reference, so it cannot be a function of its own.
    Inlined(usize),
}

/// One call of a routine, or the kernel itself.
#[derive(Clone)]
struct Frame<'a> {
    instance: &'a Instance,
    captures: Rc<[Value<'a>]>,
    vars: Vec<Value<'a>>,
    blocks: HashMap<ir::Label, flow::Target>,
    /// The expression that faults and refusals are blamed on.
    at: ir::At,
}

struct Linker<'a> {
    code: &'a Code,
    known: &'a [Known],
    lessons: &'a HashSet<RetryReason>,
    /// The kernel's tables. Its variables and its body are in `code` until the end.
    out: low::Kernel,
    /// Those of the calls in progress. A closure goes back to the one that made it.
    frames: Vec<Frame<'a>>,
    current: usize,
    operations: usize,
    inputs: capture::Inputs<'a>,
    paths: flow::Paths<'a>,
    loops: loops::Nesting,
    lazies: lazy::Lazies<'a>,
    slots: Vec<slot::Slot<'a>>,
    functions: function::Functions<'a>,
}

impl<'a> Frame<'a> {
    fn new(instance: &'a Instance, captures: Rc<[Value<'a>]>) -> Self {
        let vars = vec![Value::Undefined; instance.body.vars.len()];
        Frame { instance, captures, vars, blocks: HashMap::new(), at: ir::At(0) }
    }

    fn site(&self, index: u32) -> Site {
        (std::ptr::from_ref(self.instance).addr(), index)
    }

    fn filling(&self, hole: ir::Hole) -> &'a Filling {
        &self.instance.holes[hole.index()]
    }

    fn spelling(&self, hole: ir::Hole) -> &'a str {
        &self.instance.body.holes[hole.index()]
    }

    /// Absent if rustc was not asked, or if the type holds a reference.
    fn ty(&self, hole: Option<ir::Hole>) -> Option<&'a Ty> {
        match self.filling(hole?) {
            Filling::Type(ty) | Filling::Value(ty, _) => Some(ty),
            _ => None,
        }
    }
}

impl<'a> Linker<'a> {
    fn new(
        code: &'a Code,
        kernel: &'a Instance,
        known: &'a [Known],
        lessons: &'a HashSet<RetryReason>,
    ) -> Self {
        let (name, fast_math) = (kernel.body.name.clone(), kernel.body.fast_math);
        Linker {
            code,
            known,
            lessons,
            out: low::Kernel { name, fast_math, depth: 1, ..Default::default() },
            frames: vec![Frame::new(kernel, Rc::new([]))],
            current: 0,
            operations: 0,
            inputs: Default::default(),
            paths: Default::default(),
            loops: Default::default(),
            lazies: Default::default(),
            slots: Vec::new(),
            functions: Default::default(),
        }
    }

    fn kernel(&mut self, captures: &'a [Shape]) -> Flow<()> {
        self.admit()?;
        let body = &self.frame().instance.body;
        let values = captures.iter().zip(&body.captures).map(|(shape, name)| self.capture(shape, name));
        self.frames[0].captures = values.collect::<Flow<_>>()?;
        self.place(&body.value)?;
        self.store_changes();
        Ok(())
    }

    fn finish(self) -> Draft {
        let mut draft = self.code.finish(self.out);
        self.functions.finish(&mut draft);
        draft.shape();
        draft
    }

    fn frame(&self) -> &Frame<'a> {
        &self.frames[self.current]
    }

    fn frame_mut(&mut self) -> &mut Frame<'a> {
        &mut self.frames[self.current]
    }

    /// Refuses a body of which something is not what the macro took it for.
    fn admit(&self) -> Flow<()> {
        self.frame().instance.objection.as_ref().map_or(Ok(()), |what| self.refuse(what))
    }

    fn refuse<T>(&self, what: impl std::fmt::Display) -> Flow<T> {
        let Frame { instance, at, .. } = self.frame();
        let position = (instance.file, instance.body.positions[at.index()].0);
        Err(Stop::Refused(
            Refusal { at: self.frames[0].at, position, what: what.to_string(), is_of_callee: false }.into(),
        ))
    }

    fn refuse_callee<T>(&self, what: &str) -> Flow<T> {
        self.refuse(what).map_err(|stop| match stop {
            Stop::Refused(refusal) => Stop::Refused(Refusal { is_of_callee: true, ..*refusal }.into()),
            other => other,
        })
    }

    fn usize(&self, value: usize) -> Term<'a> {
        self.code.constant(Scalar::U64, value as u64)
    }

    fn bool(&self, value: bool) -> Term<'a> {
        self.code.constant(Scalar::Bool, value.into())
    }
}
