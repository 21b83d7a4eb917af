//! Drops each loop that only gives values to a gang's local array, if none of them is ever read.
//!
//! Rust makes an array be initialised, but a tile's first values are seldom used. Indices into
//! a tile seldom depend on anything but counters with constant bounds, so the accesses are simply run through.

use crate::gpu::code::{self, Access, Code, For, Home, Stmt};
use crate::low::{ArrayId, Expr, VarId, fold};

/// The most events that are run through for one array.
const BUDGET: usize = 1 << 18;

/// The arrays must have been placed.
pub fn drop_dead_initialisers(code: &Code, body: &mut Vec<Stmt>) {
    for position in (0..body.len()).rev() {
        let [array] = code::changed_arrays(body[position].alone())[..] else { continue };
        let Home::Local(len) = *code.home(array) else { continue };
        let has_effect = |stmt: &Stmt| !matches!(stmt, Stmt::For(_) | Stmt::Let(..) | Stmt::Store(..));
        let reads = code::accesses(body[position].alone()).iter().any(|(_, access)| *access != Access::Store);
        if !body[position].is_loop() || code::any(body[position].alone(), &has_effect) || reads {
            continue;
        }
        let values = vec![None; code.kernel.vars.len()];
        let mut run = Run { code, values, written: vec![false; len], budget: BUDGET };
        if run.follow(&events(code, &body[position + 1..], array), true).is_some() {
            body.remove(position);
        }
    }
}

/// What bears on one array.
enum Event<'a> {
    Define(VarId, &'a Expr),
    Read(&'a Expr),
    Write(&'a Expr),
    Branch(&'a Expr, [Vec<Event<'a>>; 2]),
    Repeat(&'a For, Vec<Event<'a>>),
    /// Events of which any may be skipped or repeated.
    Perhaps(Vec<Event<'a>>),
}

fn events<'a>(code: &Code, body: &'a [Stmt], array: ArrayId) -> Vec<Event<'a>> {
    let mut all = Vec::new();
    for (position, stmt) in body.iter().enumerate() {
        let own = code::own_accesses(stmt).into_iter();
        let reads = own.filter(|(place, access)| place.array == array && *access != Access::Store);
        all.extend(reads.map(|(place, _)| Event::Read(&place.index)));
        let inside = |block: &'a Vec<Stmt>| events(code, block, array);
        match stmt {
            Stmt::Let(var, value) if !code.ty(*var).is_float() => all.push(Event::Define(*var, value)),
            Stmt::Store(place, _) if place.array == array && place.path.is_empty() => {
                all.push(Event::Write(&place.index));
            }
            _ if code::accesses(stmt.alone()).iter().all(|(place, _)| place.array != array) => {}
            Stmt::If(condition, then, otherwise) => {
                all.push(Event::Branch(condition, [inside(otherwise), inside(then)]));
            }
            Stmt::For(inner) if !code::jumps_out(&inner.body) => {
                all.push(Event::Repeat(inner, inside(&inner.body)));
            }
            Stmt::Block(_, block) => all.extend(inside(block)),
            _ => all.extend(stmt.blocks().map(|block| Event::Perhaps(inside(block)))),
        }
        if code::jumps_out(stmt.alone()) {
            all.push(Event::Perhaps(events(code, &body[position + 1..], array)));
            break;
        }
    }
    all
}

struct Run<'a> {
    code: &'a Code,
    /// Of the variables that never change, where they are known.
    values: Vec<Option<u64>>,
    /// The elements that are sure to have been written.
    written: Vec<bool>,
    budget: usize,
}

impl Run<'_> {
    fn value(&self, expr: &Expr) -> Option<u64> {
        fold::evaluate(&self.code.kernel, expr, &[], &|var| self.values[var.0])
    }

    /// `None` unless every read is shown to be of a written element. `sure` says that the events do happen.
    fn follow(&mut self, events: &[Event], sure: bool) -> Option<()> {
        for event in events {
            self.budget = self.budget.checked_sub(1)?;
            match event {
                Event::Define(var, value) => self.values[var.0] = self.value(value),
                Event::Read(index) => {
                    _ = self.written.get(self.value(index)? as usize).filter(|done| **done)?
                }
                Event::Write(index) => {
                    if let Some(index) = self.value(index).filter(|_| sure) {
                        *self.written.get_mut(index as usize)? = true;
                    }
                }
                Event::Branch(condition, arms) => match self.value(condition) {
                    Some(holds) => self.follow(&arms[usize::from(holds != 0)], sure)?,
                    None => arms.iter().try_for_each(|arm| self.follow(arm, false))?,
                },
                Event::Repeat(inner, body) => {
                    let (start, end) = (self.value(&inner.start)?, self.value(&inner.end)?);
                    let step = self.value(&inner.step).filter(|&step| step > 0)?;
                    for turn in (start..end).step_by(step as usize) {
                        self.budget = self.budget.checked_sub(1)?;
                        self.values[inner.counter.0] = Some(turn);
                        self.follow(body, sure)?;
                    }
                }
                Event::Perhaps(events) => self.follow(events, false)?,
            }
        }
        Some(())
    }
}
