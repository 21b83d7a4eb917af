//! Merges the loads of neighbouring elements into one wide load, and likewise stores, where they are known to be aligned.
//!
//! A load may take in elements that nothing uses, if the kernel does not write the array. They lie in the same aligned
//! bytes as one that is used, and so in the same allocation.

use crate::analysis::affine::{Forms, Polynomial};
use crate::gpu::code::build::sub;
use crate::gpu::code::{self, Access, Code, Stmt, WIDEST, flow};
use crate::low::{ArrayId, Expr, Place, VarId};
use crate::types::{Scalar, Type};
use std::collections::HashMap;

pub fn widen_accesses(code: &mut Code, body: &mut Vec<Stmt>) {
    let (mut forms, mut multiples) = (flow::forms(code, body), Vec::new());
    for inner in code::loops(body) {
        let bounds = [&inner.start, &inner.step].map(|bound| forms.of(bound));
        if bounds.iter().all(|bound| code.is_multiple(&forms, bound, 4, &multiples)) {
            multiples.push(inner.counter);
        }
    }
    let written = code::changed_arrays(body);
    Widener { code, forms, multiples, written }.block(body);
}

/// An array, and the part of an index that is not constant.
type Base = (ArrayId, Scalar, Polynomial);

/// Accesses of one kind to one aligned run of elements.
struct Run {
    base: Base,
    /// The constant part of the first element's index.
    first: i64,
    access: Access,
    /// By element, the position of its statement.
    members: Vec<Option<usize>>,
}

struct Widener<'a> {
    code: &'a mut Code,
    forms: Forms,
    /// The loops' counters that are multiples of four.
    multiples: Vec<VarId>,
    written: Vec<ArrayId>,
}

impl Widener<'_> {
    fn block(&mut self, body: &mut Vec<Stmt>) {
        body.iter_mut().flat_map(Stmt::blocks_mut).for_each(|block| self.block(block));
        let (mut before, mut after) = (HashMap::new(), HashMap::new());
        for Run { members, access, .. } in self.runs(body) {
            let mut present: Vec<_> =
                (0..).zip(&members).filter_map(|(element, at)| Some(((*at)?, element))).collect();
            present.sort_unstable();
            // A load moves up to the first of its run, and a store down to the last.
            let (at, element) = present[if access == Access::Load { 0 } else { present.len() - 1 }];
            let place = code::own_accesses(&body[at]).pop().expect("a member is an access").0.clone();
            let place = Place { index: sub(&place.index, &self.code.number(element, &place.index)), ..place };
            let vars: Vec<_> = members
                .iter()
                .map(|member| match member.map(|at| &mut body[at]) {
                    Some(Stmt::Let(var, value)) => {
                        let part = self.code.var("", place.ty);
                        self.code.kernel.vars[part.0] = self.code.kernel.vars[var.0].clone();
                        *value = Expr::Var(part);
                        part
                    }
                    Some(store) => {
                        let (Stmt::Store(_, value), part) = (&*store, self.code.var("", place.ty)) else {
                            unreachable!("a member is an access")
                        };
                        *store = Stmt::Let(part, value.clone());
                        part
                    }
                    None => self.code.var("", place.ty),
                })
                .collect();
            match access {
                Access::Load => before.insert(at, Stmt::LoadRun(vars, place)),
                _ => after.insert(at, Stmt::StoreRun(place, vars.into_iter().map(Expr::Var).collect())),
            };
        }
        for (at, stmt) in std::mem::take(body).into_iter().enumerate() {
            body.extend([before.remove(&at), Some(stmt), after.remove(&at)].into_iter().flatten());
        }
    }

    /// The runs that are worth merging, and safe to.
    fn runs(&mut self, body: &[Stmt]) -> Vec<Run> {
        let (mut open, mut closed) = (Vec::<Run>::new(), Vec::new());
        for (at, stmt) in body.iter().enumerate() {
            let is_fence = code::jumps_out(stmt.alone()) || code::has_barrier(stmt.alone());
            closed.extend(open.extract_if(.., |_| is_fence));
            for (place, access) in code::accesses(stmt.alone()) {
                let (rest, constant) = self.forms.of(&place.index).split_constant();
                let (base, is_stable) = (
                    (place.array, self.code.type_of(&place.index), rest.clone()),
                    self.forms.is_stable(&rest),
                );
                // No access may be moved past one that might be of the same element, unless both are loads.
                closed.extend(open.extract_if(.., |run| {
                    let member = usize::try_from(constant.wrapping_sub(run.first))
                        .ok()
                        .and_then(|element| run.members.get(element));
                    let is_apart = run.base == base
                        && is_stable
                        && member.is_none_or(|member| member.is_some() == (run.access == Access::Load));
                    run.base.0 == place.array
                        && (access, run.access) != (Access::Load, Access::Load)
                        && !is_apart
                }));
                let is_whole = matches!(stmt, Stmt::Let(_, Expr::Load(own)) if std::ptr::eq(&**own, place))
                    || matches!(stmt, Stmt::Store(own, _) if std::ptr::eq(own, place));
                let len = (WIDEST / place.ty.bytes()).min(4);
                let is_scalar =
                    matches!(self.code.arrays[place.array.0].element, Type::Scalar(ty) if ty != Scalar::Bool);
                let is_aligned = || {
                    self.code.alignment.arrays.contains(&place.array)
                        && self.code.is_multiple(&self.forms, &rest, len as u64, &self.multiples)
                };
                if !(is_whole && is_scalar && is_stable && is_aligned()) {
                    continue;
                }
                let element = constant.rem_euclid(len as i64);
                let first = constant - element;
                let known =
                    open.iter().position(|run| (&run.base, run.first, run.access) == (&base, first, access));
                if known.is_none() {
                    open.push(Run { base, first, access, members: vec![None; len] });
                }
                let known = known.unwrap_or(open.len() - 1);
                open[known].members[element as usize].get_or_insert(at);
                closed.extend(open.extract_if(known..=known, |run| run.members.iter().all(Option::is_some)));
            }
        }
        closed.extend(open);
        closed.retain(|run| {
            run.members.iter().flatten().count()
                >= if self.written.contains(&run.base.0) { run.members.len() } else { 2 }
        });
        closed
    }
}
