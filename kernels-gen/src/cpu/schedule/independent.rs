//! Finds the loops whose iterations may run side by side: the parallel levels, and inner loops that carry nothing
//! from one iteration to the next but reductions and scans.

use crate::analysis::affine::{Forms, Polynomial};
use crate::analysis::effects::{Access, Effects, accesses};
use crate::cpu::layout::Layout;
use crate::ir::{BinaryOp, Reducer};
use crate::low::{self, ArrayId, Expr, For, Intrinsic, Kernel, Label, Math, ParamId, Stmt, VarId};
use rustc_hash::FxHashSet;

/// The most iterations of one loop that ever run together.
const WIDEST: u64 = 64;

/// A loop that is independent if its parameters allow.
pub struct Candidate {
    pub label: Label,
    pub reductions: Vec<(VarId, Reducer)>,
    walks: Vec<Walk>,
}

/// A sum of products of parameters.
type Formula = Vec<(i64, Vec<ParamId>)>;

/// How a loop goes through an array that it stores to, in bytes.
struct Walk {
    stride: Formula,
    /// For each access, its distance from the first, its size, and whether it is a store.
    accesses: Vec<(Formula, u64, bool)>,
}

impl Candidate {
    pub fn holds(&self, params: &[u64]) -> bool {
        let evaluate = |formula: &Formula| {
            let product = |(factor, atoms): &(i64, Vec<ParamId>)| {
                atoms.iter().fold(*factor, |all, param| all.wrapping_mul(params[param.0] as i64))
            };
            formula.iter().map(product).fold(0, i64::wrapping_add)
        };
        self.walks.iter().all(|walk| {
            let stride = evaluate(&walk.stride).unsigned_abs();
            // Two accesses lie within one step, or else too far apart to meet within a group.
            let keep_apart = |(a, size, _): &(Formula, u64, bool), (b, other, _): &(Formula, u64, bool)| {
                let (distance, size) =
                    (evaluate(a).wrapping_sub(evaluate(b)).unsigned_abs(), *size.max(other));
                distance + size <= stride || distance >= WIDEST * stride + size
            };
            let mut stores = walk.accesses.iter().filter(|(.., is_store)| *is_store);
            (1..1 << 48).contains(&stride)
                && stores.all(|store| walk.accesses.iter().all(|other| keep_apart(store, other)))
        })
    }
}

pub fn candidates(kernel: &Kernel) -> Vec<Candidate> {
    let mut found = Vec::new();
    low::walk(&kernel.body, &mut |stmt| {
        if let Stmt::For(inner) = stmt {
            found.extend(candidate(kernel, inner));
        }
    });
    found
}

/// A float sum is left in order, so that it never falls by rounding.
fn scans_in_lanes(total: &low::Reduction) -> bool {
    matches!(total.kind, low::ReductionKind::Fold(Reducer::Min | Reducer::Max) if total.ty.is_float())
        || total.ty.is_integer()
}

fn candidate(kernel: &Kernel, inner: &For) -> Option<Candidate> {
    let effects = Effects::of(&inner.body);
    let is_in_order = |stmt: &Stmt| match stmt {
        Stmt::Scan { reduction, .. } => !scans_in_lanes(&kernel.reductions[reduction.0]),
        Stmt::For(nested) => nested.has_scan(),
        _ => matches!(stmt, Stmt::Break(label) if *label == inner.label),
    };
    if effects.jumps.iter().any(|&label| label != inner.label) || low::any(&inner.body, &is_in_order) {
        return None;
    }
    let reductions = effects
        .assigned
        .iter()
        .map(|&var| Some((var, reducer(&inner.body, var, &effects)?)))
        .collect::<Option<_>>()?;
    if inner.clauses.seq && effects.assigned.iter().any(|var| kernel.vars[var.0].ty.is_float()) {
        return None;
    }
    let mut walks = Vec::new();
    if !inner.parallel && !inner.clauses.independent && !effects.changed.is_empty() {
        let mut forms = Forms::exact(kernel, &inner.body);
        for &array in &effects.changed {
            walks.extend(walk(kernel, inner, array, &mut forms)?);
        }
    }
    Some(Candidate { label: inner.label, reductions, walks })
}

/// Gives `Some(None)` if the array only has atomics, whose order does not matter.
fn walk(kernel: &Kernel, inner: &For, array: ArrayId, forms: &mut Forms) -> Option<Option<Walk>> {
    let own: Vec<_> = accesses(&inner.body).into_iter().filter(|(place, _)| place.array == array).collect();
    if own.iter().all(|(_, access)| *access == Access::Atomic) {
        return Some(None);
    }
    let offset = |(place, _): &(&low::Place, Access)| {
        let layout = Layout::of(kernel, place);
        let terms = layout
            .indices
            .iter()
            .map(|&(index, bytes)| forms.of(index).times(&Polynomial::constant(bytes as i64)));
        terms.fold(Polynomial::constant(layout.offset as i64), |sum, term| sum.plus(&term))
    };
    let offsets: Vec<_> = own.iter().map(offset).collect();
    let (stride, rest) = offsets[0].along(forms.var(inner.counter))?;
    let mut is_fixed = forms.is_stable(&rest) && !forms.varies_with(&rest, inner.counter);
    low::walk(&inner.body, &mut |stmt| {
        is_fixed &= !stmt.defined().iter().any(|&var| forms.varies_with(&rest, var))
    });
    let formula = |form: &Polynomial| -> Option<Formula> {
        let param = |&atom| if let Expr::Param(param) = forms.meaning(atom).0 { Some(*param) } else { None };
        form.terms()
            .map(|(atoms, factor)| Some((factor, atoms.iter().map(param).collect::<Option<_>>()?)))
            .collect()
    };
    let access = |((place, access), offset): (&(&low::Place, Access), &Polynomial)| {
        Some((formula(&offset.minus(&offsets[0]))?, place.ty.bytes() as u64, *access != Access::Load))
    };
    is_fixed.then_some(Some(Walk {
        stride: formula(&stride)?,
        accesses: own.iter().zip(&offsets).map(access).collect::<Option<_>>()?,
    }))
}

/// The operation by which `body` combines terms into `total`, if it does nothing else with it.
fn reducer(body: &[Stmt], total: VarId, effects: &Effects) -> Option<Reducer> {
    let mut chain = Chain { links: [total].into_iter().collect(), reducer: None };
    let mut known = 0;
    while known < chain.links.len() {
        known = chain.links.len();
        low::walk(body, &mut |stmt| match stmt {
            Stmt::Let(var, value) | Stmt::Declare(var, value) | Stmt::Assign(var, value)
                if chain.is_in(value) =>
            {
                _ = chain.links.insert(*var)
            }
            _ => {}
        });
    }
    let mut is_sound = effects.assigned.iter().all(|var| *var == total || !chain.links.contains(var));
    low::walk(body, &mut |stmt| match stmt {
        Stmt::Let(var, value) | Stmt::Declare(var, value) | Stmt::Assign(var, value)
            if chain.links.contains(var) =>
        {
            is_sound &= chain.extends(value);
        }
        _ => stmt.exprs(&mut |expr| is_sound &= !chain.is_in(expr)),
    });
    chain.reducer.filter(|_| is_sound)
}

/// The variables that hold a total combined with some terms.
struct Chain {
    links: FxHashSet<VarId>,
    reducer: Option<Reducer>,
}

impl Chain {
    fn is_in(&self, expr: &Expr) -> bool {
        expr.any(|part| matches!(part, Expr::Var(var) if self.links.contains(var)))
    }

    /// Whether `expr` is such a value too.
    fn extends(&mut self, expr: &Expr) -> bool {
        use BinaryOp::*;
        let (reducer, parts): (_, Vec<&Expr>) = match expr {
            Expr::Var(var) => return self.links.contains(var),
            Expr::Binary(Sub, total, term) if !self.is_in(term) => (Reducer::Add, vec![total]),
            Expr::Binary(op @ (Add | Mul | BitAnd | BitOr | BitXor), left, right) => {
                let reducers =
                    [(Add, Reducer::Add), (Mul, Reducer::Mul), (BitAnd, Reducer::And), (BitOr, Reducer::Or)];
                (
                    reducers
                        .iter()
                        .find(|(known, _)| known == op)
                        .map_or(Reducer::Xor, |&(_, reducer)| reducer),
                    vec![left, right],
                )
            }
            Expr::Call(Intrinsic::Min, args) => (Reducer::Min, args.iter().collect()),
            Expr::Call(Intrinsic::Max, args) => (Reducer::Max, args.iter().collect()),
            Expr::Call(Intrinsic::Math(Math::MulAdd), args)
                if !self.is_in(&args[0]) && !self.is_in(&args[1]) =>
            {
                (Reducer::Add, vec![&args[2]])
            }
            Expr::Select(parts) => match &**parts {
                [condition, then, otherwise] if !self.is_in(condition) => {
                    return self.extends(then) && self.extends(otherwise);
                }
                // `if term > total { term } else { total }`, and its mirror images.
                [Expr::Binary(op @ (Lt | Le | Gt | Ge), left, right), term, total] if !self.is_in(term) => {
                    let is_mirrored = (&**left, &**right) == (total, term);
                    if !is_mirrored && (&**left, &**right) != (term, total) {
                        return false;
                    }
                    (
                        if matches!(op, Lt | Le) != is_mirrored { Reducer::Min } else { Reducer::Max },
                        vec![total],
                    )
                }
                _ => return false,
            },
            _ => return false,
        };
        let totals: Vec<_> = parts.into_iter().filter(|part| self.is_in(part)).collect();
        *self.reducer.get_or_insert(reducer) == reducer && totals.len() == 1 && self.extends(totals[0])
    }
}
