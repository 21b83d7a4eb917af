//! Loops: the parallel levels, and whether each other loop is unrolled.
//!
//! Unrolling pays where it makes the index of a fixed array constant, for then the array lives in registers
//! and a table's entries fold. Such a loop may grow large; any other is unrolled only while it stays small.

use super::flow::reached;
use super::pattern::Binding;
use super::term::{Atom, Term};
use super::value::Value;
use super::{Flow, Lesson, Linker, Stop};
use crate::ir::{self, Block, Expr, ExprKind};
use crate::low::{self, Clauses, Stmt};
use crate::types::Scalar;

/// The most iterations, and statements of one operation each, that a loop is unrolled to.
struct Budget {
    iterations: u64,
    size: usize,
}

const PROFITABLE: Budget = Budget { iterations: 64, size: 16_000 };
const PLAIN: Budget = Budget { iterations: 9, size: 250 };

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

    pub fn in_vector(&self) -> bool {
        self.vectors > 0
    }
}

impl<'a> Linker<'a> {
    /// Emits the parallel level at this depth, and those inside it.
    pub(super) fn level(&mut self, depth: usize) -> Flow<()> {
        let levels = self.kernel.levels();
        let before = depth.checked_sub(1).and_then(|outer| levels[outer].body.stmts.split_last());
        let ended = before.map_or(&[][..], |(_, lets)| lets).iter().try_for_each(|stmt| self.statement(stmt));
        if reached(ended.and_then(|()| self.for_loop(levels[depth], Some(depth))))?.is_none() {
            // The head always panics, but the levels must be there all the same.
            self.empty_levels(levels.len() - depth)?;
        }
        Ok(())
    }

    fn empty_levels(&mut self, count: usize) -> Flow<()> {
        let Some(inner) = count.checked_sub(1) else { return Ok(()) };
        self.rolled(self.usize(1), Clauses::default(), true, &mut |this, _| this.empty_levels(inner))
    }

    /// `level` is the loop's depth among the parallel levels, if it is one.
    pub(super) fn for_loop(&mut self, source: &'a ir::For, level: Option<usize>) -> Flow<Value<'a>> {
        self.at(source.at, |this| {
            let mut stops_early = false;
            source.walk(&mut |expr| {
                stops_early |= matches!(
                    expr.kind,
                    ExprKind::Break { .. } | ExprKind::Return { .. } | ExprKind::Try { .. }
                );
            });
            let items = this.sequence(&source.iter, stops_early && level.is_none())?;
            let clauses = this.clauses(&source.clauses)?;
            let covered = clauses.collapse.unwrap_or(0).max(clauses.tile.len()).max(this.loops.collapsing);
            let mapped = clauses.gang || clauses.vector || !clauses.cache.is_empty() || covered > 0;
            let vector = usize::from(clauses.vector);
            let inner_level = level.map(|depth| depth + 1).filter(|inner| *inner < this.kernel.depth);

            let body: Body = &mut |this, n| {
                let iteration = this.block(|this, next| {
                    this.frame.continues.insert(source.label, next);
                    let item = this.item(&items, n, next)?;
                    this.bind(&source.pat, &item, Binding::Let)?;
                    if let ir::Pat::Bind { var, .. } = source.pat {
                        n.hint(&format!("{}_index", this.frame.names.vars[var.index()]));
                    }
                    match inner_level {
                        Some(depth) => this.level(depth).map(|()| Value::unit()),
                        None => this.statements(&source.body),
                    }
                });
                iteration.map(drop)
            };
            let outer = std::mem::replace(&mut this.loops.collapsing, covered.saturating_sub(1));
            this.loops.vectors += vector;
            let result = this.labelled(source.label, |this| {
                if mapped || level.is_some() {
                    this.rolled(items.count, clauses, level.is_some(), body)?;
                } else {
                    this.unroll_or_loop(items.count, clauses, body)?;
                }
                Ok(Value::unit())
            });
            this.loops.vectors -= vector;
            this.loops.collapsing = outer;
            result
        })
    }

    fn clauses(&mut self, source: &ir::Clauses) -> Flow<Clauses> {
        let mut size =
            |hole: &ir::Hole| match self.constant(*hole).and_then(|size| self.scalar(&size))?.leaf() {
                Some(0) | None => self.refuse("have a `tile` or a `vector_length` of zero"),
                Some(size) => Ok(size as usize),
            };
        Ok(Clauses {
            seq: source.seq,
            gang: source.gang,
            vector: source.vector,
            independent: source.independent,
            collapse: source.collapse.flatten(),
            vector_length: source.vector_length.as_ref().map(&mut size).transpose()?,
            tile: source.tile.iter().map(size).collect::<Flow<_>>()?,
            cache: source.cache.iter().filter_map(|capture| self.global(*capture)).collect(),
        })
    }

    /// Runs `body` for each of `0..count`.
    pub(super) fn count(&mut self, count: Term<'a>, body: Body<'_, 'a>) -> Flow<()> {
        self.unroll_or_loop(count, Clauses::default(), body)
    }

    fn unroll_or_loop(&mut self, count: Term<'a>, clauses: Clauses, body: Body<'_, 'a>) -> Flow<()> {
        let lesson = Lesson::Rolled(self.frame.site(self.frame.at.0), count.leaf());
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
        lesson: Lesson,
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

    fn rolled(&mut self, count: Term<'a>, clauses: Clauses, parallel: bool, body: Body<'_, 'a>) -> Flow<()> {
        let counter = self.code.var(Scalar::U64);
        let body = self.repeated(|this| body(this, this.code.term(Scalar::U64, Atom::Var(counter))))?;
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

    pub(super) fn while_loop(
        &mut self,
        label: ir::Label,
        condition: Option<&'a Expr>,
        body: &'a Block,
    ) -> Flow<Value<'a>> {
        let lesson = Lesson::Rolled(self.frame.site(self.frame.at.0), None);
        let iteration = |this: &mut Self, unrolling: bool| {
            let known = condition
                .map_or(Ok(false), |condition| this.require(condition, this.frame.breaks[&label]))?;
            if unrolling && !known {
                return Err(Stop::Retry(lesson));
            }
            let iteration = this.block(|this, next| {
                this.frame.continues.insert(label, next);
                this.statements(body)
            });
            iteration.map(drop)
        };
        self.labelled(label, |this| {
            if condition.is_none() || this.lessons.contains(&lesson) {
                return this.forever(|this| iteration(this, false));
            }
            this.unroll(lesson, &mut |this, _| iteration(this, true).map(|()| true))?;
            Ok(Value::unit())
        })
    }
}
