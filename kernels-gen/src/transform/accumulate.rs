//! Makes atomics of the updates of an array that a loop only combines terms into, such as a histogram.

use super::edit::{Definitions, reducer_of, substitute};
use super::exact::{digits, fits, widen, widen_update};
use super::planner::Planner;
use crate::analysis::affine::Forms;
use crate::analysis::effects::{Access, Effects, accesses, mentions_any, tainted};
use crate::analysis::prove::{Conflict, Why};
use crate::ir::{BinaryOp, Reducer};
use crate::low::tidy::Draft;
use crate::low::{self, ArrayId, Expr, FaultId, For, Place, Step, Stmt, VarId};
use crate::types::{Scalar, Type};
use std::collections::{BTreeMap, BTreeSet};

/// A loop in which each store to one array has become an atomic whose value is the whole update, as `old + x`.
pub struct Accumulations {
    root: For,
    reducer: Reducer,
    /// What stands for the element's old value, by its type.
    old: BTreeMap<Scalar, VarId>,
    /// The fault of the overflow checks that have been taken out.
    overflow: Option<FaultId>,
    /// The updates that were `if x > a[k] { a[k] = x }` in floats, which leaves a NaN alone.
    compares: bool,
}

struct Finder<'p, 'a> {
    planner: &'p mut Planner<'a>,
    array: ArrayId,
    definitions: Definitions,
    forms: Forms,
    /// What depends on a load from the array.
    dependent: BTreeSet<VarId>,
    reducers: Vec<Reducer>,
    found: Accumulations,
}

impl Accumulations {
    /// Absent unless all the updates have one operator, and the loop reads nothing else of the array.
    pub fn find(planner: &mut Planner, mut root: For, array: ArrayId) -> Option<Accumulations> {
        let mut body = std::mem::take(&mut root.body);
        let mut finder = Finder {
            definitions: Definitions::of(&body),
            forms: Forms::exact(&planner.draft.kernel, &body),
            dependent: tainted(&body, |expr| matches!(expr, Expr::Load(place) if place.array == array)),
            reducers: Vec::new(),
            found: Accumulations {
                root,
                reducer: Reducer::Add,
                old: BTreeMap::new(),
                overflow: None,
                compares: false,
            },
            planner,
            array,
        };
        finder.block(&mut body, Vec::new())?;
        let Finder { reducers, mut found, .. } = finder;
        (found.root.body, found.reducer) = (body, *reducers.first()?);
        planner.tidy(&mut found.root, Draft::sweep);
        let is_uniform = reducers.iter().all(|reducer| *reducer == found.reducer);
        (is_uniform && !Effects::of(&found.root.body).loaded.contains(&array)).then_some(found)
    }
}

impl Finder<'_, '_> {
    /// `current` has the loads that no store can have outdated.
    fn block(&mut self, body: &mut Vec<Stmt>, mut current: Vec<(VarId, Place)>) -> Option<()> {
        for mut stmt in std::mem::take(body) {
            let outdates = |stmt: &Stmt, loaded: &Place| {
                let may_meet = |(a, b): (&Step, &Step)| {
                    a == b
                        || matches!((a, b), (Step::Element(a), Step::Element(b)) if a.leaf().zip(b.leaf()).is_none())
                };
                let changes = accesses(std::slice::from_ref(stmt))
                    .into_iter()
                    .filter(|access| access.1 != Access::Load);
                changes.map(|access| access.0).any(|place| {
                    place.array == loaded.array && place.path.iter().zip(&loaded.path).all(may_meet)
                })
            };
            let before = current.clone();
            current.retain(|(_, place)| !outdates(&stmt, place));
            match &mut stmt {
                Stmt::Let(var, Expr::Load(place)) if place.array == self.array => {
                    current.push((*var, (**place).clone()))
                }
                Stmt::Store(place, value) if place.array == self.array => {
                    let update = self.update(place, value, &before)?;
                    let reducer = match update {
                        Expr::Const(Scalar::Bool, leaf) => {
                            if leaf == 0 {
                                Reducer::And
                            } else {
                                Reducer::Or
                            }
                        }
                        _ => reducer_of(&update, self.old(place.ty))??,
                    };
                    stmt = self.atomic(reducer, place, update);
                }
                Stmt::Check { holds, fault, .. }
                    if self.planner.draft.kernel.faults[fault.0].is_overflow()
                        && mentions_any(holds, &self.dependent) =>
                {
                    self.found.overflow = Some(*fault);
                    continue;
                }
                Stmt::If { condition, then, otherwise } if mentions_any(condition, &self.dependent) => {
                    otherwise.is_empty().then_some(())?;
                    stmt = self.extreme(condition, then, &before)?;
                }
                Stmt::For(_) | Stmt::Loop(..) => {
                    stmt.blocks_mut().try_for_each(|block| self.block(block, current.clone()))?
                }
                _ => stmt.blocks_mut().try_for_each(|block| self.block(block, before.clone()))?,
            }
            body.push(stmt);
        }
        Some(())
    }

    fn old(&mut self, ty: Scalar) -> VarId {
        *self.found.old.entry(ty).or_insert_with(|| self.planner.draft.var("old", ty))
    }

    fn atomic(&mut self, reducer: Reducer, place: &Place, update: Expr) -> Stmt {
        self.reducers.push(reducer);
        Stmt::Atomic(reducer, place.clone(), update)
    }

    /// `value` in terms of what `place` holds now.
    fn update(&mut self, place: &Place, value: &Expr, current: &[(VarId, Place)]) -> Option<Expr> {
        let is_computed = |var| {
            self.dependent.contains(&var)
                && !matches!(self.definitions.meaning(&Expr::Var(var)), Expr::Load(_))
        };
        let mut update = self.definitions.expand(value, &is_computed)?;
        for (var, loaded) in current {
            let load = |place: &Place| place.load();
            if self.forms.of(&load(loaded)) == self.forms.of(&load(place)) {
                update = substitute(&update, *var, &Expr::Var(self.old(place.ty)));
            }
        }
        Some(update)
    }

    /// `if x > a[k] { a[k] = x }`, where the branch may compute `x` and `k` again.
    fn extreme(&mut self, condition: &Expr, then: &[Stmt], current: &[(VarId, Place)]) -> Option<Stmt> {
        let (Stmt::Store(place, value), before) = then.split_last()? else { return None };
        (place.array == self.array
            && before
                .iter()
                .all(|stmt| matches!(stmt, Stmt::Let(_, value) if !matches!(value, Expr::Load(_)))))
        .then_some(())?;
        let (old, mut guard) = (Expr::Var(self.old(place.ty)), Expr::TRUE);
        let mut test = self.update(place, condition, current)?;
        if let Expr::Binary(BinaryOp::BitAnd, left, right) = test {
            (guard, test) = if left.any(|part| *part == old) { (*right, *left) } else { (*left, *right) };
        }
        let Expr::Binary(order, left, right) = test else { return None };
        let (order, tested) = if *right == old {
            (order, *left)
        } else if *left == old {
            (order.mirrored(), *right)
        } else {
            return None;
        };
        let reducer = match order {
            BinaryOp::Lt | BinaryOp::Le => Reducer::Min,
            BinaryOp::Gt | BinaryOp::Ge => Reducer::Max,
            _ => return None,
        };
        (self.forms.of(&tested) == self.forms.of(value) && !guard.any(|part| *part == old)).then_some(())?;
        self.found.compares |= place.ty.is_float();
        Some(Stmt::when(
            guard,
            [before, &[self.atomic(reducer, place, old.combine(reducer, value.clone()))]].concat(),
        ))
    }
}

impl Planner<'_> {
    pub(super) fn accumulate_atomically(&mut self, mut root: For, conflicts: &[Conflict]) -> Option<()> {
        let mut afterwards = Vec::new();
        for &Conflict { array, why } in conflicts {
            let found = Accumulations::find(self, root, array)
                .filter(|found| found.reducer != Reducer::Mul && self.is_global(array))?;
            let Accumulations { reducer, ref old, overflow, compares, .. } = found;
            root = found.root;
            let name = self.draft.kernel.arrays[array.0].name.clone();
            self.traits.reduced.push((name.clone(), reducer));
            self.notes.push(format!(
                "accumulates into `{name}` with `{}`, atomically or in private copies",
                reducer.symbol()
            ));
            self.traits.contended.push((name, matches!(why, Why::FromData | Why::Beyond)));
            let exact = overflow
                .map_or(Some(Vec::new()), |fault| self.shadow(&root, array, fault, &mut afterwards))?;
            let original = if compares { Some(self.copy_of(&root, array)?) } else { None };
            low::expand(&mut root.body, &mut |stmt, out| {
                let (place, update) = match &stmt {
                    Stmt::Atomic(_, place, update) if place.array == array => (place, update),
                    _ => return out.push(stmt),
                };
                let old = old.get(&place.ty).copied().unwrap_or(root.counter);
                for (digit, &wide) in
                    exact.iter().enumerate().take(digits(place.ty, reducer)).filter(|_| place.ty.is_integer())
                {
                    let term = widen_update(
                        &self.draft.kernel,
                        update,
                        old,
                        &Expr::Const(Scalar::I64, 0),
                        reducer,
                        digit,
                    );
                    out.push(Stmt::Atomic(
                        reducer,
                        Place { array: wide, ty: Scalar::I64, ..place.clone() },
                        term,
                    ));
                }
                let atomic = Stmt::Atomic(
                    reducer,
                    place.clone(),
                    substitute(update, old, &Expr::identity(reducer, place.ty)),
                );
                let Some(original) = original else { return out.push(atomic) };
                let first =
                    self.draft.define(Expr::Load(Place { array: original, ..place.clone() }.into()), out);
                out.push(Stmt::when(first.clone().binary(BinaryOp::Eq, first), vec![atomic]));
            });
        }
        self.promote_atomics(&mut root);
        self.show("accumulate_atomically", &root);
        self.launch(root).ok()?;
        afterwards.into_iter().try_for_each(|check| self.emit(check, Some("exact")).ok())
    }

    /// A loop that does something for each scalar that the loop's atomics may hit in an array.
    fn over(
        &mut self,
        root: &For,
        array: ArrayId,
        body: &dyn Fn(&mut Self, Place, &mut Vec<Stmt>),
    ) -> Option<For> {
        let (counter, mut stmts, mut paths) = (self.draft.var("index", Scalar::U64), Vec::new(), Vec::new());
        for (place, _) in accesses(&root.body).into_iter().filter(|access| access.0.array == array) {
            place.has_constant_path().then_some(())?;
            if !paths.contains(&place.path) {
                paths.push(place.path.clone());
                body(self, Place { index: Expr::Var(counter), ..place.clone() }, &mut stmts);
            }
        }
        Some(For::new(self.draft.label(), counter, self.span(array), stmts))
    }

    /// A scratch array with what `array` holds before the loop.
    pub(super) fn copy_of(&mut self, root: &For, array: ArrayId) -> Option<ArrayId> {
        let (low::Array { name, element, .. }, len) =
            (self.draft.kernel.arrays[array.0].clone(), self.span(array));
        let copy = self.scratch(format!("{name}_before"), element, len);
        let copying = self.over(root, array, &|this, place, out| {
            let value = this.draft.define(place.load(), out);
            out.push(Stmt::Store(Place { array: copy, ..place }, value));
        })?;
        self.emit(copying, Some("copy")).ok().map(|()| copy)
    }

    /// Scratch arrays for the exact totals, which start from the array's elements and are checked against them after.
    fn shadow(
        &mut self,
        root: &For,
        array: ArrayId,
        fault: FaultId,
        afterwards: &mut Vec<For>,
    ) -> Option<Vec<ArrayId>> {
        let low::Array { name, element, .. } = self.draft.kernel.arrays[array.0].clone();
        let count = element.leaves().into_iter().map(|ty| digits(ty, Reducer::Add)).max()?;
        let element = widened(&element);
        let wide: Vec<_> = (0..count)
            .map(|_| {
                let len = self.span(array);
                self.scratch(format!("{name}_exact"), element.clone(), len)
            })
            .collect();
        let twin = |place: &Place, array| Place { array, ty: Scalar::I64, ..place.clone() };
        let starting = self.over(root, array, &|this, place, out| {
            let value = this.draft.define(place.load(), out);
            for (digit, &array) in wide.iter().enumerate().filter(|_| place.ty.is_integer()) {
                out.push(Stmt::Store(
                    twin(&place, array),
                    widen(&this.draft.kernel, value.clone(), Reducer::Add, digit),
                ));
            }
        })?;
        self.emit(starting, Some("widen")).ok()?;
        afterwards.push(self.over(root, array, &|this, place, out| {
            if !place.ty.is_integer() {
                return;
            }
            let wide = &wide[..digits(place.ty, Reducer::Add)];
            let totals: Vec<_> = wide
                .iter()
                .map(|&array| this.draft.define(Expr::Load(twin(&place, array).into()), out))
                .collect();
            let wrapped = this.draft.define(Expr::Load(place.into()), out);
            out.push(fits(&this.draft.kernel, wrapped, &totals, Reducer::Add, fault));
        })?);
        Some(wide)
    }
}

/// The same arrangement of `I64`s.
fn widened(ty: &Type) -> Type {
    match ty {
        Type::Scalar(_) => Type::Scalar(Scalar::I64),
        Type::Array(element, len) => Type::Array(widened(element).into(), *len),
        Type::Record(record) => {
            let (mut wide, mut size) = ((**record).clone(), 0);
            for field in &mut wide.fields {
                (field.ty, field.offset) = (widened(&field.ty), size);
                size += field.ty.size();
            }
            Type::Record(crate::types::Record { size, align: 8, ..wide }.into())
        }
    }
}
