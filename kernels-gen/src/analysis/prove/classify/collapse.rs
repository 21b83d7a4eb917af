//! How many loops of a nest can be, and are worth being, flattened into one parallel index space.

use super::control::changed;
use super::interpret::Interpreter;
use super::value::{Function, Root};
use crate::analysis::prove::encode::Encoder;
use crate::analysis::prove::model::{Loop, Node, Term};
use crate::ir::{Expr, ExprKind, For, Iter, Pat, Stmt, Var};

/// A loop with a literal count up to this is better unrolled inside the work-item.
const SHORT: i128 = 32;

/// The longest chain of loops whose shape lets them collapse, whatever their dependences.
pub fn candidates<'k>(run: &Interpreter<'k>) -> Vec<&'k For> {
    let mut levels = vec![&run.kernel.nest];
    while let Some(inner) = levels[levels.len() - 1].inner() {
        let under_gang = levels.iter().any(|level| level.clauses.gang);
        let asked = levels.len() < asked_depth(&levels);
        if under_gang && !asked || !can_join(run, &levels, inner, asked) {
            break;
        }
        levels.push(inner);
    }
    levels
}

/// Leaves short loops at the bottom of the nest inside the work-item.
pub fn worthwhile(run: &Interpreter, mut levels: &[&For]) -> usize {
    while let [outer @ .., last] = levels
        && levels.len() > asked_depth(levels).max(1)
        && !last.clauses.gang
    {
        let level = loop_of(run, last);
        let terms = &run.model.terms;
        let indexes_table =
            terms.parts(run.table_indices.iter().copied(), arithmetic).contains(&level.counter);
        let all_constant =
            outer.iter().all(|outer| constant_symbols(run, loop_of(run, outer).count).is_some());
        let is_short = match constant_symbols(run, level.count) {
            None => false,
            Some(0) => {
                Encoder::new(terms, &[], 0).range(level.count).high <= SHORT
                    && (indexes_table || !all_constant)
            }
            Some(_) => indexes_table && (outer.len() > 1 || !all_constant),
        };
        if !is_short {
            break;
        }
        levels = outer;
    }
    levels.len()
}

fn arithmetic(node: &Node) -> bool {
    !matches!(node, Node::Opaque { .. } | Node::Counter { .. })
}

pub fn loop_of<'r>(run: &'r Interpreter, level: &For) -> &'r Loop {
    &run.model.loops[run.loops[&level.label]]
}

/// How many named constants a count is made of, if it is made of nothing but those and literals.
fn constant_symbols(run: &Interpreter, count: Term) -> Option<usize> {
    let terms = &run.model.terms;
    terms.parts([count], |_| true).into_iter().try_fold(0, |found, part| match terms[part] {
        Node::Symbol(symbol) => match run.symbols[symbol].0 {
            Function::Load(Root::Const(_)) | Function::Size(Root::Const(_), _) => Some(found + 1),
            _ => None,
        },
        Node::Unknown { .. } | Node::Opaque { .. } => None,
        _ => Some(found),
    })
}

/// How deep the `collapse` and `tile` clauses reach.
fn asked_depth(levels: &[&For]) -> usize {
    let reach = |(above, level): (usize, &&For)| {
        let collapse = level.clauses.collapse.map_or(0, |count| count.unwrap_or(usize::MAX));
        match collapse.max(level.clauses.tile.len()) {
            0 => 0,
            count => count.saturating_add(above),
        }
    };
    levels.iter().enumerate().map(reach).fold(0, usize::max)
}

fn can_join(run: &Interpreter, outer: &[&For], inner: &For, asked: bool) -> bool {
    let parent = outer[outer.len() - 1];
    let lets = &parent.body.stmts[..parent.body.stmts.len() - 1];
    let mut mutable = Vec::new();
    let mut blocked = inner.clauses.seq || inner.clauses.vector || !is_random_access(&inner.iter);

    // Every work-item repeats what stands between the levels.
    let mut check_head = |expr: &Expr| {
        use ExprKind as K;
        blocked |= match expr.kind {
            K::Reduce { .. } | K::Accumulate { .. } | K::Best { .. } => true,
            K::For(_) | K::While { .. } | K::Loop { .. } | K::Consume { .. } => !asked,
            _ => false,
        };
    };
    inner.iter.children(&mut |expr| expr.walk(&mut check_head));
    for stmt in lets {
        if let Stmt::Let { value, .. } = stmt {
            value.walk(&mut check_head);
        }
    }
    bound_mutably(&parent.pat, &mut mutable);
    for stmt in lets {
        if let Stmt::Let { pat, value, .. } = stmt {
            bound_mutably(pat, &mut mutable);
            blocked |= matches!(value.kind, ExprKind::Closure { .. }) && !mutable.is_empty();
        }
    }
    let is_mutable = |place: &Expr| matches!(place.root().kind, ExprKind::Var(var) if mutable.contains(&var));
    parent.walk(&mut |expr| {
        blocked |= match &expr.kind {
            ExprKind::Break { label, .. } => *label == inner.label || *label == parent.label,
            ExprKind::Continue(label) => *label == parent.label,
            ExprKind::For(deeper) => lends_mutably(&deeper.iter, &is_mutable),
            ExprKind::Consume { iter, .. } => lends_mutably(iter, &is_mutable),
            _ => changed(expr).is_some_and(is_mutable),
        };
    });
    !blocked
        && loop_of(run, parent).accesses == loop_of(run, inner).accesses
        && is_bounded(run, loop_of(run, inner).count)
}

/// Whether interval arithmetic on the launch's parameters and the outer counters bounds a count.
fn is_bounded(run: &Interpreter, count: Term) -> bool {
    let terms = &run.model.terms;
    terms.parts([count], |node| !matches!(node, Node::Counter { .. })).into_iter().all(|part| {
        match terms[part] {
            Node::Unknown { .. } | Node::Opaque { .. } => false,
            Node::Symbol(symbol) => match &run.symbols[symbol] {
                (Function::Load(Root::Capture(capture)), index) => {
                    let is_fixed = run.kernel.captures[capture.index()].is_fixed;
                    index.iter().all(|&step| matches!(terms[step], Node::Const(step) if step < 0 || is_fixed))
                }
                (Function::Routine(_), _) => false,
                (Function::Other(_), args) => args.iter().all(|&arg| is_bounded(run, arg)),
                _ => true,
            },
            _ => true,
        }
    })
}

fn sources(iter: &Iter) -> Vec<&Iter> {
    match iter {
        Iter::Rev(inner) | Iter::Enumerate(inner) | Iter::Copied(inner) => vec![inner],
        Iter::StepBy(inner, _) | Iter::Skip(inner, _) | Iter::Take(inner, _) => vec![inner],
        Iter::Map(inner, _) | Iter::Filter(inner, _) => vec![inner],
        Iter::Zip(first, second) => vec![first, second],
        Iter::Range { .. } | Iter::Elements { .. } | Iter::Windows { .. } | Iter::Chunks { .. } => Vec::new(),
    }
}

fn is_random_access(iter: &Iter) -> bool {
    !matches!(iter, Iter::Map(..) | Iter::Filter(..)) && sources(iter).into_iter().all(is_random_access)
}

fn lends_mutably(iter: &Iter, is_wanted: &impl Fn(&Expr) -> bool) -> bool {
    match iter {
        Iter::Elements { array, by: crate::ir::By::Mutable } | Iter::Chunks { array, mutable: true, .. } => {
            is_wanted(array)
        }
        _ => sources(iter).into_iter().any(|source| lends_mutably(source, is_wanted)),
    }
}

fn bound_mutably(pat: &Pat, found: &mut Vec<Var>) {
    match pat {
        Pat::Bind { var, mutable, sub, .. } => {
            found.extend(mutable.then_some(*var));
            sub.iter().for_each(|sub| bound_mutably(sub, found));
        }
        Pat::Typed(inner, _) | Pat::Some(inner) | Pat::Ref { inner, .. } => bound_mutably(inner, found),
        Pat::Tuple { items, .. } | Pat::Array { items, .. } | Pat::Or(items) => {
            items.iter().for_each(|item| bound_mutably(item, found));
        }
        Pat::Struct { fields, .. } => fields.iter().for_each(|(_, field)| bound_mutably(field, found)),
        Pat::Wild | Pat::None | Pat::Value(_) | Pat::Range { .. } => {}
    }
}
