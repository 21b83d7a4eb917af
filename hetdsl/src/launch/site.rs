//! A kernel's place in the user's program, and what has been worked out for it.
//!
//! A site has an [`Instance`] for each set of types. That has a [`Variant`] for each set of values that were made
//! constants, which has a [`Plan`] for each way of running it that some launch has needed.

use super::history::History;
use super::lend::{Args, Form};
use crate::blocks::Windowed;
use crate::error::warn;
use crate::opencl::exec::Executor;
use crate::probe::Describer;
use crate::{cpu, lock};
use kernels_gen::analysis::effects::Effects;
use kernels_gen::analysis::range::Analyser;
use kernels_gen::ir::CaptureId;
use kernels_gen::link::answers::{self, Known, Shape};
use kernels_gen::low::{self, Expr, Source, Space};
use kernels_gen::transform::{self, Nest, Region};
use kernels_gen::types::Scalar;
use std::fmt;
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, Mutex, Once, OnceLock};

/// A list that only grows, and is read without a lock.
pub(crate) struct List<T>(OnceLock<Box<(T, List<T>)>>);

impl<T> List<T> {
    const fn new() -> Self {
        List(OnceLock::new())
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        std::iter::successors(self.0.get(), |link| link.1.0.get()).map(|link| &link.0)
    }

    pub fn push(&self, item: T) -> &T {
        let (mut end, mut link) = (self, Some(Box::new((item, List::new()))));
        loop {
            let next = end.0.get_or_init(|| link.take().expect("it is put in once"));
            if link.is_none() {
                return &next.0;
            }
            end = &next.1;
        }
    }
}

pub struct Site {
    core: &'static [u8],
    /// Whether its author would be surprised if it were no kernel.
    pub(crate) is_demanded: bool,
    /// Whether the code that runs in its place has kernels of its own.
    pub(crate) is_nested: bool,
    /// Generic code shares one static among its instantiations.
    instances: List<Instance>,
}

pub(crate) struct Instance {
    /// Addresses of functions that depend on the types, and the shapes of the captures.
    key: (usize, Vec<[usize; 3]>),
    pub name: &'static str,
    pub position: (&'static str, u32, u32),
    pub answers: answers::Instance,
    shapes: Vec<Shape>,
    /// The nodes that a `constant` clause names.
    pub constants: Vec<usize>,
    pub unread: Vec<CaptureId>,
    growing: Vec<CaptureId>,
    nodes: usize,
    pub variants: List<Variant>,
    /// How often it has been launched, and linked anew for short counts, each up to a small limit.
    pub launches: AtomicU32,
    pub specialisations: AtomicU32,
    warned: Once,
    pub mismatched: Once,
}

pub(crate) struct Variant {
    pub known: Vec<Known>,
    /// Or why it cannot be linked. There is no reason if the loop is never reached.
    pub nest: Result<Nest, Option<String>>,
    /// For each node, whether its leaves are parameters.
    pub by_value: Vec<bool>,
    pub plans: List<Plan>,
    /// How many launches in a row have found no plan, and why.
    pub failures: Mutex<(u32, String)>,
    /// How often no short count has been found in it.
    pub vain_searches: AtomicU32,
}

pub(crate) struct Plan {
    pub region: Region,
    pub kernels: Vec<Linked>,
    /// Those of [`Region::faultless`].
    pub faultless: Vec<Analyser>,
}

/// One kernel of a plan, ready for any device.
pub(crate) struct Linked {
    pub launch: transform::Launch,
    /// For a search, it has a [window](low::windowed).
    pub kernel: Arc<low::Kernel>,
    /// Then this analyses it without.
    pub whole: Option<Analyser>,
    pub for_cores: Option<Box<Linked>>,
    pub name: &'static str,
    pub executor: Executor,
    pub on_cpu: cpu::Executor,
    /// The index of each global array among the kernel's arrays, and among the launch's arguments.
    pub globals: Vec<(usize, usize)>,
    /// The arguments that it changes.
    pub changed: Vec<usize>,
    pub uses_f32: bool,
    pub uses_f64: bool,
    pub history: History,
    windowed: OnceLock<Windowed>,
}

impl Site {
    pub const fn new(core: &'static [u8], is_demanded: bool, is_nested: bool) -> Site {
        Site { core, is_demanded, is_nested, instances: List::new() }
    }

    pub(crate) fn instance(&'static self, fill: fn(&mut Describer), args: &Args) -> &'static Instance {
        let is_it = |known: &&Instance| {
            known.key.0 == fill as usize && known.key.1.iter().copied().eq(args.fingerprint())
        };
        self.instances.iter().find(is_it).unwrap_or_else(|| {
            // Threads that come here together would each compile their own.
            static TURN: Mutex<()> = Mutex::new(());
            let (instance, _turn) = (Instance::new(self.core, fill, args), lock(&TURN));
            self.instances.iter().find(is_it).unwrap_or_else(|| self.instances.push(instance))
        })
    }
}

impl Instance {
    fn new(core: &[u8], fill: fn(&mut Describer), args: &Args) -> Instance {
        let mut describer = Describer::default();
        let (answers, roots) = (describer.describe(core, fill), args.roots());
        let nodes = |captures: &[CaptureId]| {
            captures.iter().flat_map(|id| roots[id.index()]..roots[id.index() + 1]).collect::<Vec<_>>()
        };
        // A struct's `Drop` may read its fields.
        let unread = answers.body.unread.iter().filter(|id| roots[id.index()] + 1 == roots[id.index() + 1]);
        let unread = unread.map(|id| roots[id.index()]).filter(|&node| !args.nodes[node].terms.is_borrowed);
        let growing =
            (0..args.nodes.len()).filter(|&node| matches!(args.nodes[node].form, Form::Growing(..)));
        let (id, (line, column)) = (|node| CaptureId(node as u32), answers.body.positions[0]);
        let (constants, arrays): (_, Vec<_>) =
            nodes(&answers.body.constants).into_iter().partition(|&node| {
                matches!(
                    args.nodes[node].form,
                    Form::Value | Form::Slice(Some(_)) | Form::Struct(_) | Form::Range(_)
                )
            });
        let instance = Instance {
            key: (fill as usize, args.fingerprint().collect()),
            name: answers.body.name.clone().leak(),
            position: (answers.file, line, column),
            shapes: args.shapes(&mut describer),
            constants,
            unread: unread.map(id).collect(),
            growing: growing.map(id).collect(),
            nodes: args.nodes.len(),
            answers,
            variants: List::new(),
            launches: AtomicU32::new(0),
            specialisations: AtomicU32::new(0),
            warned: Once::new(),
            mismatched: Once::new(),
        };
        arrays.first().into_iter().for_each(|&array| {
            instance
                .warn(format_args!("cannot make the array `{}` a `constant`", instance.name_of(array, args)))
        });
        instance
    }

    /// A node as the user would write it.
    pub fn name_of(&self, node: usize, args: &Args) -> String {
        let capture = args
            .roots()
            .iter()
            .rposition(|&root| root <= node)
            .and_then(|root| self.answers.body.captures.get(root));
        [vec![capture.map_or("", String::as_str)], args.fields_to(node)].concat().join(".")
    }

    pub fn link(&self, known: Vec<Known>) -> &Variant {
        let nest = kernels_gen::link::link(&self.answers, &self.shapes, &known)
            .map_err(|refusal| Some(refusal.to_string()));
        let mut nest = nest.and_then(|draft| Nest::new(draft, self.nodes).ok_or(None));
        let mut by_value = vec![false; self.nodes];
        if let Ok(nest) = &mut nest {
            (nest.unread, nest.growing) = (self.unread.clone(), self.growing.clone());
            nest.names.clone_from(&self.answers.body.parts);
            let leaves = nest.tables().params.iter().filter(|param| matches!(param.source, Source::Leaf(_)));
            leaves.for_each(|param| by_value[param.capture.index()] = true);
        }
        let (plans, (failures, vain_searches)) = (List::new(), Default::default());
        self.variants.push(Variant { known, nest, by_value, plans, failures, vain_searches })
    }

    /// Only an instance's first warning is shown.
    pub fn warn(&self, predicate: fmt::Arguments) {
        self.warned.call_once(|| warn(format_args!("{self} {predicate}")));
    }
}

impl fmt::Display for Instance {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "kernel `{}` ({}:{})", self.name, self.position.0, self.position.1)
    }
}

impl Plan {
    pub fn new(region: Region) -> Plan {
        let faultless = region.faultless.iter().map(|kernel| Analyser::new(kernel)).collect();
        Plan { kernels: region.launches().cloned().map(Linked::new).collect(), faultless, region }
    }
}

impl Linked {
    pub fn windowed(&self) -> &Windowed {
        self.windowed.get_or_init(|| Windowed::new(&self.kernel))
    }

    pub fn new(mut launch: transform::Launch) -> Linked {
        let kernel =
            if launch.until.is_some() { low::windowed(&launch.kernel).into() } else { launch.kernel.clone() };
        let (mut uses_f32, mut uses_f64) = (false, false);
        for code in kernel.functions.iter().map(|function| &function.code).chain([&*kernel]) {
            low::walk(&code.body, &mut |stmt| {
                stmt.exprs(&mut |whole| {
                    // Any other expression has the type of one of its operands, or is an integer or a `bool`.
                    whole.walk(&mut |expr| {
                        let ty = (!matches!(expr, Expr::Unary(..) | Expr::Binary(..) | Expr::Select(_)))
                            .then(|| code.type_of(expr));
                        (uses_f32, uses_f64) =
                            (uses_f32 || ty == Some(Scalar::F32), uses_f64 || ty == Some(Scalar::F64));
                    });
                });
            });
        }
        let capture = |array: usize| {
            if let Space::Global(capture) = kernel.arrays[array].space { Some(capture.index()) } else { None }
        };
        let resident = kernel.reductions.iter().filter_map(|reduction| reduction.resident);
        Linked {
            whole: launch.until.map(|_| Analyser::new(&launch.kernel)),
            for_cores: launch.for_cores.take().map(|other| Linked::new(*other).into()),
            name: kernel.name.clone().leak(),
            executor: Executor::new(kernel.clone()),
            on_cpu: cpu::Executor::new(kernel.clone()),
            globals: (0..kernel.arrays.len()).filter_map(|array| Some((array, capture(array)?))).collect(),
            changed: Effects::of(&kernel.body)
                .changed
                .into_iter()
                .chain(resident)
                .filter_map(|array| capture(array.0))
                .collect(),
            uses_f32,
            uses_f64,
            history: History::default(),
            windowed: OnceLock::new(),
            launch,
            kernel,
        }
    }
}
