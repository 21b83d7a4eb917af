//! A kernel's place in the user's program, and what has been worked out for each of its instantiations.

use super::Arg;
use super::history::History;
use crate::error::warn;
use crate::opencl::exec::Executor;
use kernels_gen::ir::{self, Role};
use kernels_gen::low::{self, Expr, Space, Stmt};
use kernels_gen::prove::Verifier;
use kernels_gen::types::{Description, Scalar, Shape, Type};
use std::any::Any;
use std::fmt;
use std::sync::{Arc, Once, OnceLock};

/// A fixed array of up to this many scalars is passed by value, unless its elements are assigned.
const MAX_LEAVES: usize = 32;

/// After this many values of a `constant` clause, one more instance serves all others.
const MAX_SPECIALISED: usize = 128;

pub struct Site {
    /// The [`ir::Kernel`].
    encoded: &'static [u8],
    /// Generic code shares one static among its instantiations, so they form a list.
    first: OnceLock<Box<Instance>>,
}

/// A kernel for one set of generic arguments, and one set of values of its `constant` clause.
pub(crate) struct Instance {
    /// Addresses of functions that depend on the types. Neither kind would do alone, since the compiler merges
    /// functions whose code is the same.
    key: (usize, Vec<usize>),
    /// The index and the leaves of each capture that it was linked for.
    constants: Vec<(usize, Vec<u64>)>,
    pub name: String,
    pub explanation: String,
    position: String,
    pub captures: Vec<Captured>,
    /// Or why the kernel cannot be linked.
    pub linked: Result<Linked, String>,
    pub history: History,
    warned: Once,
    pub mismatched: Once,
    next: OnceLock<Box<Instance>>,
}

pub(crate) struct Captured {
    pub name: String,
    pub role: Role,
    pub by_value: bool,
    /// Whether any bytes are a valid element.
    pub is_plain: bool,
}

pub(crate) struct Linked {
    pub kernel: Arc<low::Kernel>,
    pub verifier: Verifier,
    pub executor: Executor,
    /// The index of each global array among the kernel's arrays, and among its captures.
    pub globals: Vec<(usize, usize)>,
    pub uses_f32: bool,
    pub uses_f64: bool,
    /// Whether the outermost loop's bounds are read from an array.
    pub head_loads: bool,
    /// What `split` keeps from one launch of the kernel to the next.
    pub split_state: OnceLock<Box<dyn Any + Send + Sync>>,
}

impl Site {
    pub const fn new(encoded: &'static [u8]) -> Site {
        Site { encoded, first: OnceLock::new() }
    }

    pub(crate) fn instance(
        &'static self,
        thunk_address: usize,
        describe: &dyn Fn() -> Description,
        args: &[Arg],
    ) -> &'static Instance {
        let (mut slot, mut specialised, mut leaves) = (&self.first, 0, Vec::new());
        loop {
            let instance = slot.get_or_init(|| {
                Box::new(Instance::new(self.encoded, thunk_address, describe(), args, specialised))
            });
            if instance.key.0 == thunk_address
                && instance.key.1.iter().copied().eq(args.iter().map(fingerprint))
            {
                let still_holds = |(capture, known): &(usize, Vec<u64>)| {
                    leaves.clear();
                    args[*capture].flatten(&mut leaves);
                    leaves == *known
                };
                if instance.constants.iter().all(still_holds) {
                    return instance;
                }
                specialised += 1;
            }
            slot = &instance.next;
        }
    }
}

/// An ndarray's rank may be known only at run time. It is mixed into bits that no address of code uses.
fn fingerprint(arg: &Arg) -> usize {
    arg.kind.shape as usize ^ arg.layout.rank().rotate_right(8)
}

impl Instance {
    /// `specialised` counts the earlier instances of this instantiation.
    fn new(
        encoded: &[u8],
        thunk_address: usize,
        mut description: Description,
        args: &[Arg],
        specialised: usize,
    ) -> Instance {
        let kernel: ir::Kernel = ir::decode(encoded);
        description.captures =
            kernel.captures.iter().zip(args).map(|(capture, arg)| shape(capture.role, arg)).collect();
        let named = kernel.nest.clauses.constant.iter().map(|capture| capture.index());
        let (values, arrays): (Vec<_>, Vec<_>) =
            named.partition(|&index| matches!(description.captures[index], Shape::Value(_)));
        for &index in values.iter().filter(|_| specialised < MAX_SPECIALISED) {
            let mut leaves = Vec::new();
            args[index].flatten(&mut leaves);
            description.constants.push((index, leaves));
        }
        let captured = |((capture, shape), arg): ((&ir::Capture, &Shape), &Arg)| Captured {
            name: capture.name.clone(),
            role: capture.role,
            by_value: matches!(shape, Shape::Value(_)),
            is_plain: (arg.kind.is_plain)(),
        };
        let (line, _) = kernel.names.positions[kernel.nest.at.index()];
        let instance = Instance {
            key: (thunk_address, args.iter().map(fingerprint).collect()),
            position: format!("{}:{line}", description.file),
            captures: kernel.captures.iter().zip(&description.captures).zip(args).map(captured).collect(),
            linked: kernels_gen::link::link(&kernel, &description).map(Linked::new),
            constants: description.constants,
            name: kernel.name,
            explanation: kernel.explanation,
            history: History::default(),
            warned: Once::new(),
            mismatched: Once::new(),
            next: OnceLock::new(),
        };
        if specialised == MAX_SPECIALISED {
            instance.warn(format_args!(
                "has had {specialised} sets of `constant` values; others run as variables"
            ));
        } else if let Some(&array) = arrays.first() {
            instance
                .warn(format_args!("cannot make the array `{}` a `constant`", instance.captures[array].name));
        }
        instance
    }

    /// Only an instance's first warning is shown.
    pub fn warn(&self, predicate: fmt::Arguments) {
        self.warned.call_once(|| warn(format_args!("{self} {predicate}")));
    }

    pub fn warn_serial(&self, why: &str) {
        self.warn(format_args!("runs in serial order: {why}"));
    }
}

impl fmt::Display for Instance {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "kernel `{}` ({})", self.name, self.position)
    }
}

fn shape(role: Role, arg: &Arg) -> Shape {
    match (arg.kind.shape)(arg) {
        Shape::Slice { element, fixed: Some(len) }
            if role != Role::Written && len.saturating_mul(element.leaves().len()) <= MAX_LEAVES =>
        {
            Shape::Value(Type::Array(Arc::new(element), len))
        }
        shape => shape,
    }
}

impl Linked {
    fn new(kernel: low::Kernel) -> Linked {
        let kernel = Arc::new(kernel);
        let (mut uses_f32, mut uses_f64) = (false, false);
        low::walk(&kernel.body, &mut |stmt| {
            stmt.exprs(&mut |whole| {
                whole.walk(&mut |expr| {
                    // Any other expression has the type of one of its operands, or is an integer or a `bool`.
                    if !matches!(expr, Expr::Unary(..) | Expr::Binary(..) | Expr::Select(_)) {
                        let ty = kernel.type_of(expr);
                        uses_f32 |= ty == Scalar::F32;
                        uses_f64 |= ty == Scalar::F64;
                    }
                });
            });
        });
        let global = |(index, array): (usize, &low::Array)| match array.space {
            Space::Global(capture) => Some((index, capture.index())),
            _ => None,
        };
        Linked {
            verifier: Verifier::new(&kernel),
            executor: Executor::new(kernel.clone()),
            globals: kernel.arrays.iter().enumerate().filter_map(global).collect(),
            uses_f32,
            uses_f64,
            head_loads: kernel.body.iter().any(|stmt| matches!(stmt, Stmt::Let(_, Expr::Load(_)))),
            split_state: OnceLock::new(),
            kernel,
        }
    }
}
