//! Goes down the columns of a wide table a few rows at a time, so that memory is read in long runs.
//!
//! An inner loop that strides across rows, as in Aᵀx or a recurrence down each column, would take a few cache lines from
//! every page, which no prefetcher follows. So a panel of many columns advances together, a band of rows at a time, and
//! small arrays keep each column's variables in between. A column's own steps stay in their order.

use super::{Draft, Occasion, Pipeline, innermost, parts};
use crate::analysis::effects::{Effects, accesses};
use crate::cpu::Nest;
use crate::cpu::schedule::{FAR, Hints};
use crate::low::{self, Array, ArrayId, Expr, For, Label, Place, Space, Stmt, VarId};
use crate::types::Type;
use std::collections::{BTreeMap, BTreeSet};

/// The bytes of a row in a panel: the fewest that pay, and the most that gain anything.
const RUN_BYTES: [u64; 2] = [512, 4096];
/// The rows of all arrays that a prefetcher follows at once, and the most of one array.
const STREAMS: u64 = 16;
const TALLEST: u64 = 8;
const LEAST_STEPS: u64 = 64;
/// Smaller arrays stay in the cores' own caches, and their pages in its table.
const LEAST_BYTES: u64 = 4 << 20;

pub fn band(occasion: Occasion) -> Option<Pipeline> {
    let descent = Descent::of(occasion)?;
    let ((mut draft, mut whole), mut hints) = (Draft::new(occasion.nest), Hints::default());
    let level = innermost(&mut whole, occasion.nest.kernel.depth);
    descent.in_bands(&mut draft, level, (occasion.threads)() as u64, &mut hints);
    Some(Pipeline { stages: vec![(draft.finish("by bands", Stmt::For(whole)), hints)], scratch: Vec::new() })
}

/// The loops directly inside the innermost level that go down columns.
pub struct Descent {
    loops: Vec<Label>,
    /// The most arrays that one of them goes through, and the most bytes from a column to the next.
    streams: u64,
    pitch: u64,
    /// The counts of the innermost level, and of those around it together.
    columns: u64,
    tables: u64,
    is_forced: bool,
}

impl Descent {
    pub fn of(Occasion { nest, is_forced, .. }: Occasion) -> Option<Descent> {
        let Nest { kernel, profile, .. } = nest;
        let (levels, trips) = (kernel.levels(), |repeat: &For| profile.trips(repeat.label).unwrap_or(0));
        let (&level, outer) = levels.split_last()?;
        let effects = Effects::of(&level.body);
        let has_arrays = level.body.iter().any(|stmt| matches!(stmt, Stmt::DeclareArray(_)));
        // The iterations overlap.
        (!profile.premises.may_fault && !effects.reduces && effects.jumps.is_empty() && !has_arrays)
            .then_some(())?;

        let own: BTreeSet<_> = level.body.iter().flat_map(Stmt::defined).chain([&level.counter]).collect();
        let tables = outer.iter().map(|level| trips(level)).fold(1, u64::saturating_mul);
        let mut descent =
            Descent { loops: Vec::new(), streams: 1, pitch: 1, columns: trips(level), tables, is_forced };
        let mut strides = profile.strides[profile.strides.len() - accesses(&level.body).len()..].iter();
        for stmt in &level.body {
            let all: Vec<_> = accesses(std::slice::from_ref(stmt)).into_iter().zip(&mut strides).collect();
            let Stmt::For(steps) = stmt else { continue };
            let mut arrays = BTreeMap::new();
            for ((place, _), strides) in all {
                // What an outer level reads again is in the cache, and its iterations had better run together.
                if let Some((around, &[across, down])) = strides.split_at_checked(outer.len())
                    && (is_forced || down == FAR && ![0, FAR].contains(&across) && !around.contains(&0))
                {
                    arrays.insert(place.array, across.unsigned_abs());
                }
            }
            let inside = Effects::of(&steps.body);
            if let Some(&pitch) = arrays.values().max()
                && (is_forced || trips(steps) >= LEAST_STEPS)
                && inside.jumps.is_empty()
                && !steps.count.any(|part| matches!(part, Expr::Var(var) if own.contains(var)))
            {
                descent.loops.push(steps.label);
                descent.streams = descent.streams.max(arrays.len() as u64);
                descent.pitch = descent.pitch.max(pitch);
            }
        }
        let pays =
            profile.bytes >= LEAST_BYTES && descent.columns.saturating_mul(descent.pitch) >= RUN_BYTES[0];
        (!descent.loops.is_empty() && (is_forced || pays)).then_some(descent)
    }

    pub fn is_only(&self, steps: &For) -> bool {
        self.loops == [steps.label]
    }

    /// How many panels of the full width there are.
    pub fn panels(&self) -> u64 {
        (self.columns.saturating_mul(self.pitch) / RUN_BYTES[1]).max(1).saturating_mul(self.tables)
    }

    /// Makes `level` a loop over panels, of which there should be a multiple of `wanted` in all.
    pub fn in_bands(&self, draft: &mut Draft, level: &mut For, wanted: u64, hints: &mut Hints) {
        hints.has_its_rows = true;
        let across = wanted.div_ceil(self.tables.max(1));
        let [least, most] = RUN_BYTES.map(|bytes| bytes / self.pitch);
        let panels = self.columns.div_ceil(most.max(1)).max(1).next_multiple_of(across);
        let shape = match self.is_forced {
            true => [19, 3],
            false => [
                self.columns.div_ceil(panels).max(least).next_multiple_of(64),
                (STREAMS / self.streams).clamp(2, TALLEST),
            ],
        };
        let [width, height] = shape.map(Expr::usize);
        let over_panels = draft.empty_loop(true, parts(level.count.clone(), width.clone()));
        let first = Expr::Var(over_panels.counter) * width.clone();
        let For { counter, count, body, .. } = std::mem::replace(level, over_panels);
        let is_descent = |stmt: &Stmt| stmt.label().is_some_and(|label| self.loops.contains(&label));
        let count = (count - first.clone()).combine(crate::ir::Reducer::Min, width);
        let mut panel = Panel { draft, hints, counter, first, count, width: shape[0], earlier: Vec::new() };

        let mut rest = &body[..];
        for run in body.chunk_by(|before, after| !is_descent(before) && !is_descent(after)) {
            rest = &rest[run.len()..];
            let later = Effects::of(rest);
            let later = &later.read | &later.assigned;
            let stmt = match run {
                [descent @ Stmt::For(steps)] if is_descent(descent) => {
                    let bands = panel.draft.empty_loop(false, parts(steps.count.clone(), height.clone()));
                    let rows = panel.draft.part_of(
                        steps.clone(),
                        Expr::Var(bands.counter) * height.clone(),
                        height.clone(),
                    );
                    panel.hints.trips.retain(|(label, _)| *label != rows.label);
                    panel.hints.trips.push((rows.label, shape[1]));
                    Stmt::For(For { body: vec![panel.pass(vec![Stmt::For(rows)], &later)], ..bands })
                }
                _ => panel.pass(run.to_vec(), &later),
            };
            level.body.push(stmt);
        }
        let arrays = panel.earlier.iter().filter_map(|(_, source)| match source {
            Source::Kept(array) => Some(Stmt::DeclareArray(*array)),
            Source::Formula(_) => None,
        });
        level.body.splice(..0, arrays);
    }
}

/// How a pass gets a variable that an earlier one has defined.
enum Source {
    /// An index is worked out again, so that its stride stays known.
    Formula(Expr),
    Kept(ArrayId),
}

/// Builds the passes over the columns of one panel.
struct Panel<'a> {
    draft: &'a mut Draft,
    hints: &'a mut Hints,
    /// The level's old counter, its value in the first column, and the number of columns.
    counter: VarId,
    first: Expr,
    count: Expr,
    width: u64,
    earlier: Vec<(VarId, Source)>,
}

impl Panel<'_> {
    /// A loop that runs `stmts` for each column, and keeps what they leave for `later`.
    fn pass(&mut self, mut stmts: Vec<Stmt>, later: &BTreeSet<VarId>) -> Stmt {
        let mut columns = self.draft.empty_loop(false, self.count.clone());
        columns.clauses.independent = true;
        self.hints.trips.push((columns.label, self.width));
        let (effects, column) = (Effects::of(&stmts), Expr::Var(columns.counter));
        let kernel = &mut self.draft.kernel;
        let slot = |kernel: &low::Kernel, var: VarId, array| {
            Place::element(array, column.clone(), kernel.vars[var.0].ty)
        };

        let mut body = vec![Stmt::Let(self.counter, self.first.clone() + column.clone())];
        let mut stores = Vec::new();
        for (var, source) in &self.earlier {
            match *source {
                Source::Formula(ref value) => body.push(Stmt::Let(*var, value.clone())),
                Source::Kept(array) if effects.assigned.contains(var) => {
                    let place = slot(kernel, *var, array);
                    let kept = kernel.define("kept", place.load(), &mut body);
                    body.push(Stmt::Declare(*var, kept));
                    stores.push(Stmt::Store(place, Expr::Var(*var)));
                }
                Source::Kept(array) if effects.read.contains(var) => {
                    body.push(Stmt::Let(*var, slot(kernel, *var, array).load()))
                }
                Source::Kept(_) => {}
            }
        }
        let restored: Vec<_> = body.iter().flat_map(Stmt::defined).copied().collect();

        let mut opaque: BTreeSet<_> = self
            .earlier
            .iter()
            .filter(|(_, source)| matches!(source, Source::Kept(_)))
            .map(|(var, _)| *var)
            .collect();
        for (stmt, &var) in stmts.iter().flat_map(|stmt| stmt.defined().iter().map(move |var| (stmt, var))) {
            let ty = kernel.vars[var.0].ty;
            let is_opaque = |part: &Expr| {
                matches!(part, Expr::Load(_)) || matches!(part, Expr::Var(var) if opaque.contains(var))
            };
            match stmt {
                Stmt::For(_) => {}
                Stmt::Let(_, value) if !ty.is_float() && !value.any(is_opaque) => {
                    self.earlier.push((var, Source::Formula(value.clone())))
                }
                _ if opaque.insert(var) && later.contains(&var) => {
                    let space = Space::Private(self.width as usize);
                    kernel.arrays.push(Array { name: "columns".into(), element: Type::Scalar(ty), space });
                    let array = ArrayId(kernel.arrays.len() - 1);
                    stores.push(Stmt::Store(slot(kernel, var, array), Expr::Var(var)));
                    self.earlier.push((var, Source::Kept(array)));
                }
                _ => {}
            }
        }
        body.append(&mut stmts);
        body.append(&mut stores);
        rename(kernel, &mut body, restored);
        Stmt::For(For { body, ..columns })
    }
}

/// Puts new variables for `vars`, since none may be defined twice.
fn rename(kernel: &mut low::Kernel, body: &mut [Stmt], vars: Vec<VarId>) {
    let fresh = |var: VarId| (var, kernel.var(kernel.vars[var.0].name.clone(), kernel.vars[var.0].ty));
    let fresh: BTreeMap<_, _> = vars.into_iter().map(fresh).collect();
    let replace = |var: &mut VarId| *var = *fresh.get(var).unwrap_or(var);
    low::rewrite_exprs(body, &mut |part| {
        if let Expr::Var(var) = part {
            replace(var);
        }
    });
    low::walk_mut(body, &mut |stmt| {
        if let Stmt::Let(var, _) | Stmt::Declare(var, _) | Stmt::Assign(var, _) = stmt {
            replace(var);
        }
    });
}
