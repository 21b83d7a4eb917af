//! Plans a sort, which the linker gives as a loop that moves each element to the [rank](Intrinsic::Rank) of its key.

use super::edit::{duplicate, rewrite_places};
use super::planner::Planner;
use super::radix::{Column, Word, word};
use crate::analysis::effects::{Effects, accesses};
use crate::ir::BinaryOp;
use crate::low::tidy::Draft;
use crate::low::{self, Expr, For, Intrinsic, Place, Stmt};
use crate::types::Scalar;

pub fn is_rank(stmt: &Stmt) -> bool {
    matches!(stmt, Stmt::Let(_, Expr::Call(Intrinsic::Rank, _)))
}

impl Planner<'_> {
    /// Absent if working out a key does more than that.
    pub(super) fn plan_sort(&mut self, root: &For) -> Option<()> {
        let (head, [Stmt::Let(rank, Expr::Call(_, args)), moves @ ..]) =
            root.body.split_at(root.body.iter().position(is_rank)?)
        else {
            return None;
        };
        let (array, item) = (*Effects::of(moves).changed.first()?, Expr::Var(root.counter));
        Effects::of(head).changes_nothing().then_some(())?;
        let element = self.draft.kernel.arrays[array.0].element.clone();
        let copy = self.scratch("unsorted".into(), element, root.count.clone());
        let in_copy =
            |place: &Place, index: &Expr| Place { array: copy, index: index.clone(), ..place.clone() };

        let mut keys = For { body: head.to_vec(), ..root.clone() };
        low::expand(&mut keys.body, &mut |stmt, out| {
            let kept = match &stmt {
                Stmt::Let(var, Expr::Load(place)) if place.array == array => {
                    Some(Stmt::Store(in_copy(place, &item), Expr::Var(*var)))
                }
                _ => None,
            };
            out.extend([stmt].into_iter().chain(kept));
        });
        self.speculate(&mut keys.body, true)?;
        let words: Vec<_> = self
            .packed(&args[1..])
            .into_iter()
            .map(|word| self.note_word(root, word, &mut keys.body))
            .collect();
        self.emit(keys, Some("keys")).ok()?;
        let order = self.order_by(&words, &root.count)?;
        if args[0] == Expr::FALSE {
            let parts: Vec<_> = accesses(moves).into_iter().map(|access| in_copy(access.0, &item)).collect();
            self.leave_ties_to_host(&words, order, &parts, &root.count)?;
        }

        let mut body = head.to_vec();
        rewrite_places(&mut body, &mut |place| {
            *place = if place.array == array { in_copy(place, &item) } else { place.clone() }
        });
        low::expand(&mut body, &mut |stmt, out| {
            out.extend((!matches!(stmt, Stmt::Check { .. })).then_some(stmt))
        });
        let mut sorted = self.repeat(&root.count, |this, place, out| {
            let from = this.fetch_index(order, place, out);
            let whole = [&[Stmt::Let(root.counter, from), Stmt::Let(*rank, place.clone())], &body[..], moves]
                .concat();
            out.extend(duplicate(&mut this.draft, &whole));
        });
        sorted.clauses = Default::default();
        self.tidy(&mut sorted, Draft::sweep);
        self.notes.push("sorts by a radix sort".into());
        self.emit(sorted, None).ok()
    }

    /// The unsigned parts of a key in as few words of 32 bits as they fit, in order.
    fn packed(&self, parts: &[Expr]) -> Vec<Expr> {
        let (kernel, mut words) = (&self.draft.kernel, Vec::<(Expr, u64)>::new());
        for part in parts {
            let (bits, low) =
                (8 * kernel.type_of(part).bytes() as u64, kernel.cast(Scalar::U32, part.clone()));
            match words.last_mut() {
                Some((all, used)) if *used + bits <= 32 => {
                    (*all, *used) = (all.clone() << word(bits) | low, *used + bits)
                }
                _ if bits > 32 => {
                    words.extend([(kernel.cast(Scalar::U32, part.clone() >> word(32)), 32), (low, 32)])
                }
                _ => words.push((low, bits)),
            }
        }
        words.into_iter().map(|(all, _)| all).collect()
    }

    /// Only Rust's own unstable sort knows what it does with elements that differ but have equal keys.
    fn leave_ties_to_host(
        &mut self,
        words: &[Word],
        order: Column,
        parts: &[Place],
        count: &Expr,
    ) -> Option<()> {
        parts.iter().all(Place::has_constant_path).then_some(())?;
        let check = self.repeat(count, |this, place, body| {
            let mut pair = Vec::new();
            let items = [place.clone() - Expr::usize(1), place.clone()]
                .map(|place| this.fetch_index(order, &place, &mut pair));
            let mut agree = |parts: Vec<Place>| {
                parts.into_iter().fold(Expr::TRUE, |all, part| {
                    let [first, second] = items.clone().map(|index| {
                        let value = this.draft.define(Place { index, ..part.clone() }.load(), &mut pair);
                        let bits = Intrinsic::Reinterpret(crate::link::ty::unsigned(part.ty.bytes()));
                        if part.ty.is_float() { Expr::Call(bits, vec![value]) } else { value }
                    });
                    all & first.binary(BinaryOp::Eq, second)
                })
            };
            let (is_tie, is_same) =
                (agree(words.iter().map(|word| word.column.at(place)).collect()), agree(parts.to_vec()));
            pair.push(this.give_up_unless(!is_tie | is_same));
            body.push(Stmt::when(place.clone().binary(BinaryOp::Gt, Expr::usize(0)), pair));
        });
        self.emit(check, Some("ties")).ok()
    }
}
