//! Decides which of a kernel's parallel loops the runtime may cut into blocks, and in what shape.

use super::lanes::{Choice, LANES};
use super::print::Printer;
use super::tree;
use crate::builtins;
use crate::ir::{By, Expr, ExprKind, For, Iter, Kernel, Role, Stmt, Var};
use proc_macro2::TokenStream;
use quote::quote;

/// Rows and columns. A `tile` clause is sized for a GPU's work-group, so it only asks for these.
const SCALAR_TILE: [usize; 2] = [64, 16];
const LANE_TILE: [usize; 2] = [32, 2 * LANES];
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

/// The runtime's `Nest`.
pub fn shape(printer: &Printer, levels: &[&For], choice: &Choice) -> TokenStream {
    let grain = |level: &&For| if choice.loops.contains_key(&level.label) { LANES } else { 1 };
    let grains: Vec<_> = levels.iter().map(grain).collect();
    // A `Best` breaks ties by the order of its iterations.
    let ordered = printer.kernel.captures.iter().any(|capture| capture.role == Role::Best);
    let asked = choice.transposes || !levels[0].clauses.tile.is_empty();
    let tile = match grains[..] {
        [1, _] if ordered => None,
        [1, LANES] if asked || shares_columns(levels[0], levels[1]) => Some(LANE_TILE),
        [1, 1] if asked => Some(SCALAR_TILE),
        _ => None,
    };
    let tile = match tile {
        Some([rows, columns]) => quote!(::core::option::Option::Some([#rows, #columns])),
        None => quote!(::core::option::Option::None),
    };
    let (cpu, accumulates) = (printer.name("__cpu"), !printer.accumulations.is_empty());
    quote!(#cpu::Nest { grains: &[#(#grains),*], tile: #tile, accumulates: #accumulates })
}

/// Whether a loop inside `columns` walks, for each column, elements that are the same in every row.
fn shares_columns(rows: &For, columns: &For) -> bool {
    let whole = tree::node(ExprKind::For(Box::new(rows.clone())), rows.at);
    let [of_row, of_column] = [rows, columns].map(|level| derived(&whole, level));
    let mut shares = false;
    columns.walk(&mut |expr| {
        let ExprKind::For(inner) = &expr.kind else { return };
        let of_inner = derived(&whole, inner);
        shares |= expr.any(|access| {
            let uses = |vars: &[Var]| tree::mentions(access).iter().any(|var| vars.contains(var));
            let is_element = matches!(access.kind, ExprKind::Index(..))
                && matches!(access.root().kind, ExprKind::Capture(_));
            is_element && uses(&of_inner) && uses(&of_column) && !uses(&of_row)
        });
    });
    shares
}

/// The variables of `level`'s item, and those that `let`s in `whole` compute from them.
fn derived(whole: &Expr, level: &For) -> Vec<Var> {
    let mut vars = tree::bindings(&level.pat);
    whole.walk(&mut |expr| {
        let ExprKind::For(nest) = &expr.kind else { return };
        for stmt in &nest.body.stmts {
            if let Stmt::Let { pat, value, .. } = stmt
                && tree::mentions(value).iter().any(|var| vars.contains(var))
            {
                vars.extend(tree::bindings(pat));
            }
        }
    });
    vars
}

fn lends_mutably(iter: &Iter) -> bool {
    tree::sources(iter).iter().any(|&(array, by)| by == By::Mutable || array.any(acts))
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
