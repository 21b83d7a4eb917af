//! Decides which of a kernel's parallel loops the runtime may cut into blocks.

use crate::builtins;
use crate::ir::{By, Expr, ExprKind, For, Iter, Kernel, Stmt};

/// The runtime cuts no deeper.
const MAX_LEVELS: usize = 4;

/// The loops that may be cut, outermost first. Every block that shares an iteration of an outer loop makes
/// its item and runs its `let`s again, so cutting stops at a loop where that would borrow or change an array.
pub fn cuttable(kernel: &Kernel) -> Vec<&For> {
    let mut levels = kernel.levels();
    let last = levels.iter().position(|level| lends_mutably(&level.iter) || prelude_acts(level));
    levels.truncate(last.map_or(MAX_LEVELS, |last| MAX_LEVELS.min(last + 1)));
    levels
}

pub fn lends_mutably(iter: &Iter) -> bool {
    match iter {
        Iter::Elements { by, .. } => *by == By::Mutable,
        Iter::Chunks { mutable, .. } => *mutable,
        Iter::Range { .. } | Iter::Windows { .. } => false,
        Iter::Zip(first, second) => lends_mutably(first) || lends_mutably(second),
        Iter::Rev(inner) | Iter::Enumerate(inner) | Iter::Copied(inner) => lends_mutably(inner),
        Iter::StepBy(inner, _) | Iter::Skip(inner, _) | Iter::Take(inner, _) => lends_mutably(inner),
        Iter::Map(inner, _) | Iter::Filter(inner, _) => lends_mutably(inner),
    }
}

fn prelude_acts(level: &For) -> bool {
    level.body.stmts.iter().any(|stmt| matches!(stmt, Stmt::Let { value, .. } if value.any(acts)))
}

/// Whether this node may change something other than the kernel's own variables.
fn acts(expr: &Expr) -> bool {
    let is_capture = |place: &Expr| matches!(place.root().kind, ExprKind::Capture(_));
    match &expr.kind {
        ExprKind::Reduce { .. } | ExprKind::Accumulate { .. } | ExprKind::Best { .. } => true,
        ExprKind::Assign { place, .. } | ExprKind::Compound { place, .. } => is_capture(place),
        ExprKind::Ref { mutable, place } => *mutable && is_capture(place),
        ExprKind::Method { receiver, name, .. } => builtins::mutates(name) && is_capture(receiver),
        _ => false,
    }
}
