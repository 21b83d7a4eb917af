//! From a kernel and its schedule to the vector IR, in the manner of ISPC.
//!
//! Iterations run in *groups*. A group is some rows, which are consecutive iterations of an outer loop, by some
//! strips, which are consecutive iterations of the loop that has lanes. Each statement is built for all of a group
//! before the next, so what its rows or strips share is computed once, and their latencies overlap. Outside a loop with
//! lanes, a strip is one scalar iteration.

mod access;
mod control;
mod expr;
mod fault;
mod interleave;
mod lanes;
mod loops;
mod math;
mod reduce;
mod scan;
mod traffic;
mod value;

use super::code::{Address, Builder, Callee, Label, Region, Term, Variable};
use super::diverge::{Divergence, Target};
pub use math::is_polynomial;

use super::{Body, Header, Nest, Routine, Schedule};
use crate::analysis::range::Claim;
use crate::low::{Expr, Kernel, Stmt, VarId};
use crate::types::Scalar;
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use value::{Value, is_long};

/// `routines` are the functions that the body may call.
pub(super) fn vectorise(
    code: &Builder,
    nest: Nest,
    schedule: &Schedule,
    body: &Body,
    header: Header,
    routines: &[Routine],
) {
    let kernel = nest.kernel;
    code.block(|exit| {
        let mut vectoriser = Vectoriser {
            code,
            nest,
            body,
            kernel,
            schedule,
            header,
            routines,
            routine_frames: code.allocate(
                routines.iter().map(|routine| routine.below + routine.above).max().unwrap_or(0),
                Region::Frame,
            ),
            exit,
            vars: vec![Binding::Fixed(Vec::new()); kernel.vars.len() + 2 * kernel.reductions.len()],
            arrays: Vec::new(),
            fitting: RefCell::default(),
            group: Group { rows: 1, ..Group::default() },
            targets: Vec::new(),
        };
        vectoriser.run();
    });
}

/// One of the `count` values that an expression has in a group.
#[derive(Clone, Copy)]
struct Entry {
    index: usize,
    count: usize,
}

impl Entry {
    const ONLY: Entry = Entry { index: 0, count: 1 };

    fn all(count: usize) -> impl Iterator<Item = Entry> {
        (0..count).map(move |index| Entry { index, count })
    }

    /// What stands for it in a list that is no longer.
    fn of<T: Copy>(self, list: &[T]) -> T {
        list[self.index * list.len() / self.count]
    }
}

#[derive(Clone)]
enum Binding<'a> {
    Fixed(Vec<Value<'a>>),
    Mutable {
        variables: Vec<Variable>,
        /// [`Group::partings`] at the declaration. While there are more, only active lanes may change.
        partings: usize,
        /// Whether it is a 64-bit integer whose lanes are held in 32 bits.
        is_short: bool,
    },
}

impl Binding<'_> {
    fn len(&self) -> usize {
        match self {
            Binding::Fixed(values) => values.len(),
            Binding::Mutable { variables, .. } => variables.len(),
        }
    }

    fn variables(&self) -> &[Variable] {
        if let Binding::Mutable { variables, .. } = self { variables } else { &[] }
    }
}

#[derive(Clone, Default)]
struct Group<'a> {
    rows: usize,
    by_row: Divergence,
    by_lane: Divergence,
    /// The active lanes of each strip, row by row. There are none outside a loop with lanes.
    masks: Vec<Variable>,
    /// The counter of the loop with lanes.
    counter: Option<VarId>,
    /// Whether masks are kept in the form that 64-bit lanes take.
    is_wide: bool,
    /// How many of the constructs around the statement may be holding lanes back.
    partings: usize,
    /// Whether no lane at all may be active, since no branch has ruled that out.
    may_be_idle: bool,
    /// How many counted loops inside the one with lanes are around the statement.
    loops: usize,
    /// If the group prefetches, the lines that it has done so for.
    prefetched: Option<RefCell<Vec<Address<'a>>>>,
}

impl Group<'_> {
    fn strips(&self) -> usize {
        self.masks.len().max(self.rows)
    }
}

struct Vectoriser<'a> {
    code: &'a Builder,
    nest: Nest<'a>,
    body: &'a Body<'a>,
    kernel: &'a Kernel,
    schedule: &'a Schedule,
    header: Header,
    routines: &'a [Routine],
    routine_frames: Address<'a>,
    /// The end of the code.
    exit: Label,
    /// The kernel's variables, then its reductions, and then whether each has been found.
    vars: Vec<Binding<'a>>,
    arrays: Vec<access::Storage<'a>>,
    /// By an expression's address, whether an `i32` would hold it.
    fitting: RefCell<FxHashMap<usize, bool>>,
    group: Group<'a>,
    /// For each target around the statement, its label and the lanes that wait there.
    targets: Vec<(Target, Label, Vec<Variable>)>,
}

impl<'a> Vectoriser<'a> {
    fn run(&mut self) {
        self.arrays = self.locate_arrays();
        for (n, &var) in self.body.head.iter().enumerate() {
            let value = self.input(self.kernel.params.len() + n, self.kernel.vars[var.0].ty);
            self.vars[var.0] = Binding::Fixed(vec![value.into()]);
        }
        self.load_reductions();
        self.body.stmts.iter().for_each(|stmt| self.statement(stmt, self.exit));
        self.store_reductions();
        for (n, result) in self.body.results.iter().enumerate() {
            self.store_leaf(self.word(self.header.values + n), self.value(result, Entry::ONLY).term);
        }
    }

    fn word(&self, index: usize) -> Address<'a> {
        self.code.frame(Region::Frame).shifted(8 * index as i64)
    }

    /// A word of the header that the code does not change.
    fn fixed_word(&self, index: usize, ty: Scalar) -> Term<'a> {
        self.code.load_anywhere(self.code.frame(Region::Constant).shifted(8 * index as i64), ty)
    }

    fn input(&self, index: usize, ty: Scalar) -> Term<'a> {
        let constant = self.body.constants.get(index).copied().flatten();
        constant.map_or_else(
            || self.fixed_word(self.header.inputs + index, ty),
            |leaf| self.code.constant(ty, leaf),
        )
    }

    fn store_leaf(&self, address: Address<'a>, value: Term<'a>) {
        let bits = if value.ty == Scalar::F32 { value.reinterpret(Scalar::U32) } else { value };
        self.code.store(address, if bits.ty == Scalar::F64 { bits } else { bits.cast(Scalar::U64) });
    }

    fn read(&self, var: VarId, entry: Entry) -> Value<'a> {
        match &self.vars[var.0] {
            Binding::Fixed(values) => entry.of(values),
            Binding::Mutable { variables, is_short: true, .. } => {
                Value::extending(self.code.get(entry.of(variables)), self.kernel.vars[var.0].ty).fitting()
            }
            Binding::Mutable { variables, .. } => self.code.get(entry.of(variables)).into(),
        }
    }

    fn declare(&mut self, var: VarId, values: &[Value<'a>]) {
        let Group { rows, by_row, by_lane, partings, .. } = &self.group;
        let varies = by_lane.var_varies(var);
        let count = if varies {
            self.group.strips()
        } else if by_row.var_varies(var) {
            *rows
        } else {
            1
        };
        let is_short = varies && is_long(values[0].term.ty) && (self.nest.knows)(&Claim::Stays(var));
        let declare = |entry: Entry| {
            let term = if is_short { entry.of(values).low } else { entry.of(values).term };
            self.code.declare(if varies { term.spread().resized(self.group.is_wide) } else { term })
        };
        self.vars[var.0] = Binding::Mutable {
            variables: Entry::all(count).map(declare).collect(),
            partings: *partings,
            is_short,
        };
    }

    fn assign(&self, var: VarId, entry: Entry, value: Value<'a>) {
        let Binding::Mutable { variables, partings, is_short } = &self.vars[var.0] else {
            unreachable!("{var:?} is fixed")
        };
        let (variable, term) = (entry.of(variables), if *is_short { value.low } else { value.term });
        let is_partial = variable.varies && self.group.partings > *partings;
        self.code.set(
            variable,
            if is_partial { self.mask_of(entry).select(term, self.code.get(variable)) } else { term },
        );
    }

    /// The lanes for which an entry stands: those of one strip, or those that are active in any of several.
    fn mask_of(&self, Entry { index, count }: Entry) -> Term<'a> {
        let masks =
            self.group.masks.chunks((self.group.masks.len() / count).max(1)).nth(index).unwrap_or_default();
        masks.iter().map(|&mask| self.code.get(mask)).reduce(|a, b| a | b).unwrap_or(self.code.bool(true))
    }

    /// Whether an entry stands for any iteration. If not, its scalars may be anything.
    fn is_active(&self, entry: Entry) -> Term<'a> {
        let mask = self.mask_of(entry);
        if !self.group.may_be_idle && mask == self.mask_of(Entry::ONLY) {
            self.code.bool(true)
        } else {
            mask.any()
        }
    }

    /// `end` is the end of the statement's block.
    fn statement(&mut self, stmt: &'a Stmt, end: Label) {
        match stmt {
            Stmt::Let(var, value) => self.vars[var.0] = Binding::Fixed(self.evaluate(value)),
            Stmt::Declare(var, value) => self.declare(*var, &self.evaluate(value)),
            Stmt::Assign(var, value) => {
                let values = self.evaluate(value);
                Entry::all(self.vars[var.0].len())
                    .for_each(|entry| self.assign(*var, entry, entry.of(&values)));
            }
            Stmt::DeclareArray(array) => self.declare_array(*array),
            Stmt::Store(place, value) => self.store(place, &self.evaluate(value)),
            Stmt::Atomic(reducer, place, value) => self.atomic(*reducer, place, &self.evaluate(value)),
            Stmt::Reduce(reduction, value) => self.reduce(*reduction, &self.evaluate(value)),
            Stmt::Best { key, value, payload } => self.best(*key, value, payload),
            Stmt::Scan { before, reduction, term } => self.scan(*before, *reduction, term),
            Stmt::Call { function, args, results } => self.call(self.routines[function.0], args, results),
            Stmt::Check { holds, fault, values } => self.check(stmt, holds, *fault, values, end),
            Stmt::If { condition, then, otherwise } => self.branch(stmt, condition, [then, otherwise]),
            Stmt::For(inner) => self.with_totals(inner, |this| this.for_loop(stmt, inner)),
            Stmt::Loop(label, body) => self.endless_loop(*label, body),
            Stmt::Block(label, body) => self.target(Target::After(*label), body, |this, _| this.block(body)),
            Stmt::Break(label) => self.jump(Target::After(*label)),
            Stmt::Continue(label) => self.jump(Target::Next(*label)),
        }
    }

    /// A function is scalar code, so lanes call it one at a time.
    fn call(&mut self, routine: Routine, args: &[Expr], results: &[VarId]) {
        let (code, args): (_, Vec<_>) = (self.code, args.iter().map(|arg| self.evaluate(arg)).collect());
        let types: Vec<_> = results.iter().map(|var| self.kernel.vars[var.0].ty).collect();
        let word = |index: usize| self.routine_frames.shifted((routine.below + 8 * index) as i64);
        let call = |args: &[Term<'a>]| {
            args.iter()
                .enumerate()
                .for_each(|(n, &arg)| self.store_leaf(word(routine.header.inputs + n), arg));
            code.call(Callee::Generated(routine.entry), word(0));
            types.iter().enumerate().map(|(n, &ty)| code.load(word(routine.header.values + n), ty)).collect()
        };
        let call_for = |entry: Entry| {
            let args: Vec<_> = args.iter().map(|values| entry.of(values).term).collect();
            match args.iter().any(|arg| arg.varies) {
                true => code.each_lane(self.mask_of(entry), &args, &types, false, call),
                false => self.if_active(entry, &types, || call(&args)),
            }
        };
        let outcomes: Vec<_> =
            Entry::all(args.iter().map(Vec::len).fold(1, usize::max)).map(call_for).collect();
        for (n, var) in results.iter().enumerate() {
            self.vars[var.0] = Binding::Fixed(outcomes.iter().map(|terms| terms[n].into()).collect());
        }
    }

    /// The scalars of these types from `compute`, which is safe only if the entry is active.
    fn if_active(
        &self,
        entry: Entry,
        types: &[Scalar],
        compute: impl FnOnce() -> Vec<Term<'a>>,
    ) -> Vec<Term<'a>> {
        let code = self.code;
        code.block(|_| {
            let variables: Vec<_> = types.iter().map(|&ty| code.declare(code.constant(ty, 0))).collect();
            code.when(self.is_active(entry), 0.9, || {
                variables.iter().zip(compute()).for_each(|(&variable, term)| code.set(variable, term))
            });
            variables.into_iter().map(|variable| code.get(variable)).collect()
        })
    }
}
