//! Reductions. Each is a variable, of which every lane has its own while a loop with lanes runs.

use super::value::Value;
use super::{Binding, Entry, Vectoriser};
use crate::cpu::code::Term;
use crate::cpu::schedule::Lanes;
use crate::ir::{BinaryOp, Reducer};
use crate::low::{self, Expr, For, ReductionId, ReductionKind, Stmt, VarId, fold};
use crate::types::Scalar;
use std::collections::BTreeSet;

/// A variable of which the lanes have their own, how those are combined, and the variable outside the loop.
pub struct Total<'a> {
    var: VarId,
    reducer: Option<Reducer>,
    outside: Binding<'a>,
    /// Its lanes in the strips that are not merged.
    strips: Vec<crate::cpu::code::Variable>,
}

impl<'a> Vectoriser<'a> {
    pub(super) fn total(&self, reduction: ReductionId) -> VarId {
        VarId(self.kernel.vars.len() + reduction.0)
    }

    /// A `U64` that is zero until a key is replaced. In lanes it is then one more than the iteration that did so.
    fn found(&self, key: ReductionId) -> VarId {
        VarId(self.total(key).0 + self.kernel.reductions.len())
    }

    /// The reductions' variables with their types, and the words that hold them between calls.
    fn stored(&self) -> Vec<(VarId, Scalar, usize)> {
        let both = |(n, reduction): (usize, &low::Reduction)| {
            let (id, header) = (ReductionId(n), self.header);
            [
                (self.total(id), reduction.ty, header.reductions + n),
                (self.found(id), Scalar::U64, header.found + n),
            ]
        };
        self.kernel.reductions.iter().enumerate().flat_map(both).collect()
    }

    pub(super) fn load_reductions(&mut self) {
        for (var, ty, word) in self.stored() {
            self.declare(var, &[self.code.load(self.word(word), ty).into()]);
        }
    }

    pub(super) fn store_reductions(&self) {
        let changed = self.reduced(self.body.stmts);
        for (var, _, word) in self.stored().into_iter().filter(|(var, ..)| changed.contains(var)) {
            self.store_leaf(self.word(word), self.read(var, Entry::ONLY).term);
        }
    }

    /// The reductions' variables that `body` changes.
    pub(super) fn reduced(&self, body: &[Stmt]) -> BTreeSet<VarId> {
        let mut vars = BTreeSet::new();
        low::walk(body, &mut |stmt| match stmt {
            Stmt::Reduce(reduction, _) | Stmt::Scan { reduction, .. } => {
                _ = vars.insert(self.total(*reduction))
            }
            Stmt::Best { key, payload, .. } => {
                vars.extend(
                    payload
                        .iter()
                        .map(|(part, _)| self.total(*part))
                        .chain([self.total(*key), self.found(*key)]),
                );
            }
            _ => {}
        });
        vars
    }

    fn reducer(&self, reduction: ReductionId) -> Option<Reducer> {
        if let ReductionKind::Fold(reducer) = self.kernel.reductions.get(reduction.0)?.kind {
            Some(reducer)
        } else {
            None
        }
    }

    pub(super) fn folding(&self, reduction: ReductionId) -> Reducer {
        self.reducer(reduction).expect("only a fold is reduced into")
    }

    pub(super) fn reduce(&self, reduction: ReductionId, terms: &[Value<'a>]) {
        let (var, reducer) = (self.total(reduction), self.folding(reduction));
        for entry in Entry::all(self.group.strips()) {
            let (total, term) = (self.read(var, entry), entry.of(terms));
            let sum =
                (reducer == Reducer::Add).then(|| self.binary(BinaryOp::Add, total, term, false, entry));
            self.assign(var, entry, sum.unwrap_or_else(|| total.term.combine(reducer, term.term).into()));
        }
    }

    fn order(&self, key: ReductionId) -> Option<BinaryOp> {
        if let ReductionKind::Key(order) = self.kernel.reductions[key.0].kind { Some(order) } else { None }
    }

    pub(super) fn best(&self, key: ReductionId, value: &Expr, payload: &[(ReductionId, Expr)]) {
        let (keys, order) = (self.evaluate(value), self.order(key).expect("it is a key"));
        let payload: Vec<_> =
            payload.iter().map(|(part, value)| (self.total(*part), self.evaluate(value))).collect();
        for entry in Entry::all(self.group.strips()) {
            let position =
                self.group.counter.map_or(self.code.usize(0), |counter| self.read(counter, entry).term) + 1;
            let is_better = entry.of(&keys).term.binary(order, self.read(self.total(key), entry).term);
            let parts = payload.iter().map(|(var, values)| (*var, entry.of(values).term));
            for (var, term) in
                parts.chain([(self.total(key), entry.of(&keys).term), (self.found(key), position)])
            {
                self.assign(var, entry, is_better.select(term, self.read(var, entry).term).into());
            }
        }
    }

    /// Gives each lane of a group its own variable for all that the loop reduces into.
    pub(super) fn spread_reductions(&self, inner: &For, plan: &Lanes) -> Vec<Total<'a>> {
        let (code, first) = (self.code, self.kernel.vars.len());
        let own = plan.reductions.iter().map(|&(var, reducer)| (var, Some(reducer)));
        let mut shared = self.reduced(&inner.body);
        inner.scanned().for_each(|reduction| _ = shared.remove(&self.total(reduction)));
        let shared = shared.into_iter().map(|var| (var, self.reducer(ReductionId(var.0 - first))));
        let mut totals = Vec::new();
        for (var, reducer) in own.chain(shared).collect::<Vec<_>>() {
            let declare = |entry: Entry| {
                let outside = self.read(var, entry).term;
                let start = match reducer {
                    None if var.0 >= first + self.kernel.reductions.len() => outside.like(0),
                    // Meeting the starting value again changes none of these.
                    None | Some(Reducer::Min | Reducer::Max) => outside,
                    Some(reducer) => code.constant(outside.ty, fold::identity(reducer, outside.ty)),
                };
                code.declare(start.spread().resized(self.group.is_wide))
            };
            let strips: Vec<_> = Entry::all(self.group.rows * plan.strips.max(1)).map(declare).collect();
            totals.push(Total { var, reducer, outside: self.vars[var.0].clone(), strips });
        }
        totals
    }

    /// Makes the variables stand for the first `count` strips of each row.
    pub(super) fn bind_strips(&mut self, totals: &[Total<'a>], count: usize) {
        for Total { var, strips, .. } in totals {
            let variables = strips
                .chunks(strips.len() / self.group.rows)
                .flat_map(|row| &row[..count])
                .copied()
                .collect();
            self.vars[var.0] = Binding::Mutable { variables, partings: 0, is_short: false };
        }
    }

    /// Combines each row's strips of a fold into the first.
    pub(super) fn merge_strips(&self, totals: &[Total<'a>]) {
        for (strips, reducer) in totals.iter().filter_map(|total| Some((&total.strips, total.reducer?))) {
            for row in strips.chunks(strips.len() / self.group.rows) {
                let terms = row.iter().map(|&strip| self.code.get(strip));
                self.code.set(row[0], terms.reduce(|a, b| a.combine(reducer, b)).expect("a row has a strip"));
            }
        }
    }

    /// Combines the lanes' variables into those outside the loop.
    pub(super) fn collect_reductions(&mut self, totals: Vec<Total<'a>>) {
        let mut unmerged = Vec::new();
        for Total { var, reducer, outside, strips } in totals {
            let rows = std::mem::replace(&mut self.vars[var.0], outside);
            let Some(reducer) = reducer else {
                unmerged
                    .push((var, strips.into_iter().map(|strip| self.code.get(strip)).collect::<Vec<_>>()));
                continue;
            };
            for entry in Entry::all(self.group.rows) {
                let total = self.code.get(entry.of(rows.variables())).across(|a, b| a.combine(reducer, b));
                // Rows that share a variable of the loop's own have all computed the same.
                if var.0 >= self.kernel.vars.len() || entry.index < self.vars[var.0].len() {
                    self.assign(var, entry, self.read(var, entry).term.combine(reducer, total).into());
                }
            }
        }
        for key in (0..self.kernel.reductions.len()).map(ReductionId) {
            if let Some(order) =
                self.order(key).filter(|_| unmerged.iter().any(|(var, _)| *var == self.total(key)))
            {
                self.collect_best(key, order, &unmerged);
            }
        }
    }

    /// Of the lanes with the best key, takes the one that the serial order would have left.
    fn collect_best(&self, key: ReductionId, order: BinaryOp, lanes: &[(VarId, Vec<Term<'a>>)]) {
        let of = |wanted: VarId| lanes.iter().find(|(var, _)| *var == wanted).map(|(_, terms)| &terms[..]);
        let over_all = |terms: Vec<Term<'a>>, reducer| {
            let combine = |a: Term<'a>, b| a.combine(reducer, b);
            terms.into_iter().reduce(combine).expect("a group has a strip").across(combine)
        };
        let (Some(keys), Some(positions)) = (of(self.total(key)), of(self.found(key))) else { return };
        let extreme = over_all(
            keys.to_vec(),
            if matches!(order, BinaryOp::Lt | BinaryOp::Le) { Reducer::Min } else { Reducer::Max },
        );
        // Going round from 0 to the greatest number puts lanes that found nothing last.
        let (reducer, turn) =
            if matches!(order, BinaryOp::Lt | BinaryOp::Gt) { (Reducer::Min, 1) } else { (Reducer::Max, 0) };
        let ties =
            keys.iter().zip(positions).map(|(own, &position)| own.equals(extreme).select(position, 0) - turn);
        let winner = over_all(ties.collect(), reducer) + turn;
        let parts = self
            .kernel
            .reductions
            .iter()
            .enumerate()
            .filter(|(_, part)| part.kind == ReductionKind::Payload(key));
        for var in parts.map(|(n, _)| self.total(ReductionId(n))).chain([self.total(key), self.found(key)]) {
            let chosen = of(var)
                .unwrap_or_default()
                .iter()
                .zip(positions)
                .map(|(&term, position)| position.equals(winner).select(term, 0));
            if let Some(chosen) = Some(chosen.collect::<Vec<_>>()).filter(|chosen| !chosen.is_empty()) {
                let old = self.read(var, Entry::ONLY).term;
                self.assign(
                    var,
                    Entry::ONLY,
                    winner.differs(0).select(over_all(chosen, Reducer::Or), old).into(),
                );
            }
        }
    }
}
