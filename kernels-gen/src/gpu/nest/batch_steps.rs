//! Takes several steps of a sequential loop at once, as far as they do not depend on each other.
//!
//! Each step is split into a head, which changes nothing and reads nothing that the loop changes, and a tail. The
//! heads of a batch are woven together and the tails follow in order, so the results keep their bits. That puts
//! several loads in flight where checks would keep them apart, and lets the loops in the heads share what they read.

use crate::gpu::code::build::{add, and, less, max, mul, sub};
use crate::gpu::code::jam::jam;
use crate::gpu::code::{self, Code, For, Stmt, Trips, has_checks};
use crate::low::Expr;

/// The statements at the start of a step that can run before the earlier steps have ended.
pub fn head(inner: &For) -> &[Stmt] {
    let (carried, written) = (code::assigned_vars(&inner.body), code::changed_arrays(&inner.body));
    let is_checked = has_checks(&inner.body);
    let is_free = |stmt: &&Stmt| {
        let (read, assigned) = (code::read_vars(stmt.alone()), code::assigned_vars(stmt.alone()));
        (matches!(stmt, Stmt::Let(..) | Stmt::Check(_)) || !is_checked && !code::has_reductions(stmt.alone()))
            && !matches!(stmt, Stmt::DeclareArray(_))
            && carried.iter().all(|var| !read.contains(var) && !assigned.contains(var))
            && code::accesses(stmt.alone()).iter().all(|(place, _)| !written.contains(&place.array))
    };
    let len = if code::jumps_out(&inner.body) { 0 } else { inner.body.iter().take_while(is_free).count() };
    &inner.body[..len]
}

/// The loop's `step` must be a constant. It comes back counting batches of `size`.
pub fn batch_steps(code: &mut Code, mut inner: For, size: u64) -> For {
    let tail = inner.body.split_off(head(&inner).len());
    let (name, ty) = (code.name(inner.counter).to_owned(), code.ty(inner.counter));
    let stride = size * inner.step.leaf().expect("the step is a constant");
    let batches = code.div_ceil(&sub(&max(inner.end.clone(), inner.start.clone()), &inner.start), stride);
    let outer = code.repeat(&format!("{name}_batch"), batches, |code, batch| {
        let (mut body, mut step, offset) = (Vec::new(), Vec::new(), code.var("", ty));
        let first = code.define(
            format!("{name}_first"),
            add(&inner.start, &mul(&batch, &Expr::Const(ty, stride))),
            &mut body,
        );
        let left = code.define(format!("{name}_left"), sub(&inner.end, &first), &mut body);
        let exists = code.define(format!("{name}_exists"), less(&Expr::Var(offset), &left), &mut step);
        let own = add(&first, &Expr::Var(offset));
        if inner.body.iter().all(|stmt| matches!(stmt, Stmt::Let(..) | Stmt::Check(_))) {
            step.push(Stmt::Let(inner.counter, own));
            step.extend(predicate(code, inner.body, exists, tail));
        } else {
            // A step past the end repeats the head of the first.
            step.push(Stmt::Let(inner.counter, exists.clone().select(own, first)));
            step.extend(inner.body.into_iter().chain([Stmt::when(exists, tail)]));
        }
        let offsets = (0..size).map(|copy| Expr::Const(ty, copy * stride / size)).collect();
        [body, jam(code, &step, &[(offset, offsets)])].concat()
    });
    let trips = Trips {
        likely: inner.trips.likely.div_ceil(size),
        most: inner.trips.most.map(|most| most.div_ceil(size)),
        least: 0,
    };
    For { label: inner.label, trips, ..outer }
}

/// A step whose head has no branch: each load is made only if the step exists and the checks before it hold. The
/// checks themselves, which note what failed, are run only where one is known to fail.
fn predicate(code: &mut Code, head: Vec<Stmt>, exists: Expr, tail: Vec<Stmt>) -> Vec<Stmt> {
    let (mut out, mut checks, mut sound) = (Vec::new(), Vec::new(), exists.clone());
    for mut stmt in head {
        stmt.exprs_mut(&mut |expr| code.defuse(expr, &sound));
        if let Stmt::Check(check) = &stmt {
            sound = code.define("sound", and(&sound, &check.holds), &mut out);
            checks.push(stmt);
        } else {
            out.push(stmt);
        }
    }
    out.push(Stmt::If(sound, tail, vec![Stmt::when(exists, checks)]));
    out
}

/// Batches each innermost loop whose count the data give.
pub fn batch_loops(code: &mut Code, body: &mut [Stmt], size: u64) {
    code::rewrite(body, &mut |stmt| match stmt {
        Stmt::For(inner) if inner.trips.most.is_none() && is_batchable(inner) => {
            *inner = batch_steps(code, inner.clone(), size)
        }
        _ => {}
    });
}

/// Whether batching an innermost loop would put more loads in flight.
pub fn is_batchable(inner: &For) -> bool {
    !code::any(&inner.body, &Stmt::is_loop) && !code::accesses(head(inner)).is_empty()
}
