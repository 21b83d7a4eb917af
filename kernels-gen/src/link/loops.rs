//! Loops, and whether each is unrolled.
//!
//! Unrolling pays where it makes the index of a fixed array constant, for then the array lives in registers
//! and a table's entries fold. Such a loop may grow large; any other is unrolled only while it stays small.

use super::answers::Filling;
use super::flow::reached;
use super::term::{Atom, Term};
use super::value::{Kind, Value};
use super::{Flow, Linker, RetryReason, Stop};
use crate::ir::{self, Expr, Op};
use crate::low::{self, ArrayId, Clauses, Stmt, VarId};
use crate::types::Scalar;

/// The most iterations, and statements of one operation each, that a loop is unrolled to.
struct Budget {
    iterations: u64,
    size: usize,
}

const PROFITABLE: Budget = Budget { iterations: 64, size: 16_000 };
const PLAIN: Budget = Budget { iterations: 9, size: 250 };

/// Stands for a clause's size that the macro cannot see.
const UNSEEN_SIZE: usize = 32;

type Body<'b, 'a> = &'b mut dyn FnMut(&mut Linker<'a>, Term<'a>) -> Flow<()>;

/// What the loops around the code being emitted mean for it.
#[derive(Default)]
pub struct Nesting {
    /// How many are being unrolled.
    unrolled: u32,
    /// Which of those have made an index constant, a bit for each.
    profitable: u32,
    vectors: usize,
    /// How many more loops a `collapse` or `tile` clause covers.
    collapsing: usize,
    /// The counter of each that is rolled, and whether it is a kernel's.
    counters: Vec<(VarId, bool)>,
}

impl Nesting {
    /// A bit for each loop that is being unrolled.
    pub fn unrolling(&self) -> u32 {
        !u32::MAX.unbounded_shl(self.unrolled)
    }

    /// Notes that an array that is split into scalars has been indexed by this constant.
    pub fn profit(&mut self, index: Term) {
        self.profitable |= index.unrolled;
    }

    pub fn in_kernel(&self) -> bool {
        self.counters.iter().any(|&(_, is_root)| is_root)
    }

    /// Whether `index` is the counter of the only loop.
    pub fn is_counted_by(&self, index: Term) -> bool {
        matches!(self.counters[..], [(counter, _)] if index.atom == Atom::Var(counter))
    }

    pub fn in_vector(&self) -> bool {
        self.vectors > 0
    }
}

impl<'a> Linker<'a> {
    pub(super) fn for_loop(&mut self, head: &'a ir::For, count: &'a Expr, body: &'a Expr) -> Flow<Value<'a>> {
        let counts = self.eval(count)?;
        let is_nest = self.kind(&counts) == Some(Kind::Tuple);
        let counts = if is_nest { counts.terms() } else { vec![self.scalar(&counts)?] };
        let clauses = self.clauses(&head.clauses)?;
        let covered = clauses.collapse.unwrap_or(0).max(clauses.tile.len()).max(self.loops.collapsing);
        let is_mapped = clauses.gang || clauses.vector || !clauses.cache.is_empty() || covered > 0;
        let vector = usize::from(clauses.vector);
        let outer = std::mem::replace(&mut self.loops.collapsing, covered.saturating_sub(1));
        self.loops.vectors += vector;
        let mut iteration = |this: &mut Self, counters: &[Term<'a>]| {
            let counter = if is_nest {
                Value::parts(Kind::Tuple, counters.iter().copied())
            } else {
                counters[0].into()
            };
            this.frame_mut().vars[head.counter.index()] = counter;
            this.place(body)?;
            let name = &this.frame().instance.body.vars[head.counter.index()];
            counters.iter().for_each(|counter| _ = counter.hint(name));
            Ok(())
        };
        let (first, inner) =
            counts.split_first().map_or((self.usize(1), &[][..]), |(first, inner)| (*first, inner));
        let mut outermost =
            |this: &mut Self, n| this.nest(inner, &[n][..counts.len().min(1)], &mut iteration);
        let is_time_loop = body.any(&|part| matches!(&part.op, Op::For(inner) if inner.is_root));
        let result = if is_mapped || head.is_root || is_time_loop {
            self.rolled(first, clauses, head.is_root, &mut outermost)
        } else {
            self.unroll_or_loop(first, clauses, &mut outermost)
        };
        self.loops.vectors -= vector;
        self.loops.collapsing = outer;
        result.map(|()| Value::unit())
    }

    fn nest(
        &mut self,
        counts: &[Term<'a>],
        outer: &[Term<'a>],
        body: &mut dyn FnMut(&mut Self, &[Term<'a>]) -> Flow<()>,
    ) -> Flow<()> {
        let Some((count, inner)) = counts.split_first() else { return body(self, outer) };
        self.count(*count, &mut |this, n| this.nest(inner, &[outer, &[n]].concat(), body))
    }

    fn clauses(&mut self, source: &'a ir::Clauses) -> Flow<Clauses> {
        let cache = source.cache.iter().map(|array| self.peeled(array)).collect::<Flow<Vec<_>>>()?;
        let size = |hole: &ir::Hole| match self.frame().filling(*hole) {
            Filling::Value(_, leaves) if leaves[0] == 0 => self.refuse("have a clause whose size is zero"),
            Filling::Value(_, leaves) => Ok(leaves[0] as usize),
            _ => Ok(UNSEEN_SIZE),
        };
        Ok(Clauses {
            seq: source.seq,
            gang: source.gang,
            vector: source.vector,
            independent: source.independent,
            collapse: source.collapse.as_ref().map(size).transpose()?,
            vector_length: source.vector_length.as_ref().map(size).transpose()?,
            tile: source.tile.iter().map(size).collect::<Flow<_>>()?,
            cache: cache.iter().filter_map(array_of).collect(),
        })
    }

    /// Runs `body` for each of `0..count`.
    pub(super) fn count(&mut self, count: Term<'a>, body: Body<'_, 'a>) -> Flow<()> {
        self.unroll_or_loop(count, Clauses::default(), body)
    }

    fn unroll_or_loop(&mut self, count: Term<'a>, clauses: Clauses, body: Body<'_, 'a>) -> Flow<()> {
        let lesson = RetryReason::Rolled(self.frame().site(self.frame().at.0), count.leaf());
        match count.leaf() {
            Some(0) => Ok(()),
            Some(1) => body(self, self.usize(0)),
            Some(all) if all <= PROFITABLE.iterations && !self.lessons.contains(&lesson) => {
                self.unroll(lesson, &mut |this, n| {
                    body(this, n.owing(count.unrolled))?;
                    Ok(!n.is(i128::from(all - 1)))
                })
            }
            _ => self.rolled(count, clauses, false, body),
        }
    }

    /// Emits iterations while `body` says that there are more, or retries with `lesson` if they are not worth
    /// it.
    fn unroll(
        &mut self,
        lesson: RetryReason,
        body: &mut dyn FnMut(&mut Self, Term<'a>) -> Flow<bool>,
    ) -> Flow<()> {
        let (bit, start) = (1u32.unbounded_shl(self.loops.unrolled), self.code.size());
        self.loops.profitable &= !bit;
        self.loops.unrolled += 1;
        let mut iterations = 0;
        let (more, fits) = loop {
            let more = reached(body(self, self.usize(iterations as usize).owing(bit)))?;
            iterations += 1;
            // A `while` ends in an iteration that only tests its condition.
            let fits = |budget: &Budget| {
                iterations <= budget.iterations + u64::from(more.is_none())
                    && self.code.size() - start <= budget.size
            };
            if more != Some(true) || !fits(&PROFITABLE) {
                break (more, fits(if self.loops.profitable & bit != 0 { &PROFITABLE } else { &PLAIN }));
            }
        };
        self.loops.unrolled -= 1;
        if fits { more.map(drop).ok_or(Stop::Diverged) } else { Err(Stop::Retry(lesson)) }
    }

    pub(super) fn rolled(
        &mut self,
        count: Term<'a>,
        clauses: Clauses,
        parallel: bool,
        body: Body<'_, 'a>,
    ) -> Flow<()> {
        let counter = self.code.var(Scalar::U64);
        self.loops.counters.push((counter, parallel));
        let body = self.repeated(|this| body(this, this.code.term(Scalar::U64, Atom::Var(counter))));
        self.loops.counters.pop();
        let body = body?;
        self.code.hint(counter, "index");
        let (label, count) = (self.code.label(), count.hint("count").expr());
        self.code.emit(Stmt::For(low::For { label, counter, count, body, clauses, parallel }));
        Ok(())
    }

    /// Runs `body` until it leaves a block.
    pub(super) fn forever<T>(&mut self, body: impl FnMut(&mut Self) -> Flow<()>) -> Flow<T> {
        let body = self.repeated(body)?;
        self.code.emit(Stmt::Loop(self.code.label(), body));
        Err(Stop::Diverged)
    }

    /// A `while` is unrolled if its condition is known each time.
    pub(super) fn while_loop(&mut self, condition: &'a Expr, body: &'a Expr) -> Flow<Value<'a>> {
        let lesson = RetryReason::Rolled(self.frame().site(self.frame().at.0), None);
        self.block(|this, end| {
            let iteration = |this: &mut Self, is_unrolling: bool| {
                let holds = this.term(condition)?;
                if is_unrolling && holds.leaf().is_none() {
                    return Err(Stop::Retry(lesson));
                }
                this.leave_if(!holds, end, Value::unit())?;
                this.place(body).map(drop)
            };
            if matches!(condition.op, Op::Bool(true)) || this.lessons.contains(&lesson) {
                return this.forever(|this| iteration(this, false));
            }
            this.unroll(lesson, &mut |this, _| iteration(this, true).map(|()| true))?;
            Ok(Value::unit())
        })
    }
}

fn array_of(place: &Value) -> Option<ArrayId> {
    match place {
        Value::Whole(array, _) => Some(*array),
        Value::Slice { base, .. } | Value::Strided { base, .. } | Value::Rows { base, .. } => array_of(base),
        _ => None,
    }
}
