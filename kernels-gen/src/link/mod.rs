//! Links a kernel's IR with rustc's answers, and gives its typed, scalar form.
//!
//! The linker is a partial evaluator. It runs the IR on symbolic values: whatever is known (types,
//! callees, constants, which array a reference points into) is used up, and whatever is not is left behind as
//! code, one operation a statement. The passes in `tidy` then turn that back into what a person would write.

mod branch;
mod call;
mod capture;
mod code;
mod consume;
mod expr;
mod fault;
mod flow;
mod iter;
mod join;
mod loops;
mod methods;
mod operator;
mod pattern;
mod place;
mod reduce;
mod slot;
mod storage;
mod term;
mod tidy;
mod value;

use crate::types::{Description, Filling, Scalar, Type};
use crate::{ir, low};
use code::Code;
use std::collections::{HashMap, HashSet};
use term::Term;
use value::Value;

/// The error names the construct that cannot run in a kernel, and its place in the source.
pub fn link(kernel: &ir::Kernel, description: &Description) -> Result<low::Kernel, String> {
    let mut lessons = HashSet::new();
    loop {
        let code = Code::default();
        let mut linker = Linker::new(&code, kernel, description, &lessons);
        match linker.nest() {
            Ok(()) | Err(Stop::Diverged) => return Ok(tidy::tidy(code.finish(linker.out))),
            Err(Stop::Refused(why)) => return Err(why),
            Err(Stop::Retry(lesson)) => assert!(lessons.insert(lesson), "{lesson:?} was ignored"),
        }
    }
}

/// Why evaluation gave no value.
enum Stop {
    /// Control never gets here: the code so far ends in a jump or a panic.
    Diverged,
    /// An earlier guess was wrong, so the link starts again.
    Retry(Lesson),
    Refused(String),
}

type Flow<T> = Result<T, Stop>;

/// The linker guesses that a short loop is worth unrolling and that an array can be split into scalars, since
/// it learns otherwise only after it has emitted code on that footing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Lesson {
    /// The loop that runs here, this many times if that is known, stays a loop.
    Rolled(Site, Option<u64>),
    /// The arrays of this variable are indexed by something that is not constant.
    InMemory(Site),
}

/// Names a piece of the source in the same way in each attempt: a body's address, and an index in it.
type Site = (usize, u32);

/// One call of a routine, or the kernel itself.
struct Frame<'a> {
    names: &'a ir::Names,
    description: &'a Description,
    vars: Vec<Value<'a>>,
    /// Where `break` or `return` goes, and where `continue` does.
    breaks: HashMap<ir::Label, flow::Target>,
    continues: HashMap<ir::Label, flow::Target>,
    /// The expression that faults and refusals are blamed on.
    at: ir::At,
}

struct Linker<'a> {
    code: &'a Code,
    kernel: &'a ir::Kernel,
    lessons: &'a HashSet<Lesson>,
    /// The kernel's tables. Its variables and its body are in `code` until the end.
    out: low::Kernel,
    captures: Vec<Value<'a>>,
    frame: Frame<'a>,
    paths: flow::Paths<'a>,
    loops: loops::Nesting,
    slots: Vec<slot::Slot<'a>>,
}

impl<'a> Frame<'a> {
    fn new(names: &'a ir::Names, description: &'a Description, at: ir::At) -> Self {
        let vars = vec![Value::Undefined; names.vars.len()];
        Frame { names, description, vars, breaks: HashMap::new(), continues: HashMap::new(), at }
    }

    fn site(&self, index: u32) -> Site {
        (std::ptr::from_ref(self.description).addr(), index)
    }

    fn filling(&self, hole: ir::Hole) -> &'a Filling {
        &self.description.holes[hole.index()]
    }

    /// Absent if the type holds a reference.
    fn ty(&self, hole: ir::Hole) -> Option<&'a Type> {
        match self.filling(hole) {
            Filling::Type(ty) | Filling::Value(ty, _) => Some(ty),
            _ => None,
        }
    }
}

impl<'a> Linker<'a> {
    fn new(
        code: &'a Code,
        kernel: &'a ir::Kernel,
        description: &'a Description,
        lessons: &'a HashSet<Lesson>,
    ) -> Self {
        let out = low::Kernel {
            name: kernel.name.clone(),
            params: Vec::new(),
            arrays: Vec::new(),
            vars: Vec::new(),
            reductions: Vec::new(),
            faults: Vec::new(),
            functions: Vec::new(),
            body: Vec::new(),
            depth: kernel.depth,
            fast_math: kernel.fast_math,
        };
        Linker {
            code,
            kernel,
            lessons,
            out,
            captures: Vec::new(),
            frame: Frame::new(&kernel.names, description, kernel.nest.at),
            paths: flow::Paths::default(),
            loops: loops::Nesting::default(),
            slots: Vec::new(),
        }
    }

    fn nest(&mut self) -> Flow<()> {
        self.declare_captures();
        self.level(0)
    }

    fn refuse<T>(&self, what: impl std::fmt::Display) -> Flow<T> {
        let (line, _) = self.frame.names.positions[self.frame.at.index()];
        Err(Stop::Refused(format!("{}:{line}: a kernel cannot {what}", self.frame.description.file)))
    }

    fn usize(&self, value: usize) -> Term<'a> {
        self.code.constant(Scalar::U64, value as u64)
    }

    fn bool(&self, value: bool) -> Term<'a> {
        self.code.constant(Scalar::Bool, value.into())
    }
}
