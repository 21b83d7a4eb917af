//! Makes one value of those that a block is left with.
//!
//! Scalars that differ pass through variables that each exit assigns. So do the indices inside references;
//! references into different arrays become a [`Value::Choice`].

use super::Linker;
use super::code::Code;
use super::term::{Atom, Term};
use super::value::{Kind, Value};
use crate::low::{Expr, Label, Stmt, VarId};
use crate::types::Scalar;

struct Join<'a> {
    code: &'a Code,
    /// Variables from this one on are not in scope after the block.
    first_inside: VarId,
    /// What each exit must do before it leaves.
    assignments: Vec<Vec<Stmt>>,
}

/// Something from each of some exits, by their positions.
type Exits<T> = Vec<(usize, T)>;

impl<'a> Linker<'a> {
    /// Emits the block, whose n-th `Break` leaves with the n-th of `exits`, and gives its value.
    pub(super) fn join(
        &self,
        label: Label,
        mut body: Vec<Stmt>,
        exits: &[Value<'a>],
        first_inside: VarId,
    ) -> Value<'a> {
        let mut join = Join { code: self.code, first_inside, assignments: vec![Vec::new(); exits.len()] };
        let first_cell = self.code.next_var();
        let value = join.values(exits.iter().cloned().enumerate().collect());
        if self.code.next_var() != first_cell {
            assign_before_breaks(&mut body, label, &mut join.assignments.into_iter());
        }
        self.code.emit(Stmt::Block(label, body));
        value.map_terms(&mut |term| match term.atom {
            Atom::Var(cell) if cell >= first_cell => self.get(cell),
            _ => term,
        })
    }
}

impl<'a> Join<'a> {
    fn values(&mut self, mut exits: Exits<Value<'a>>) -> Value<'a> {
        exits.retain(|(_, value)| !matches!(value, Value::Undefined));
        // The payload of a `None` need not be passed on, unless nothing else tells its type.
        let is_none = |value: &Value<'a>| matches!(value, Value::Parts(Kind::Option, parts) if matches!(parts[0], Value::Scalar(tag) if tag.is(0)));
        let all_none = exits.iter().all(|(_, value)| is_none(value));
        let parts = |value: &Value<'a>| match value {
            Value::Parts(_, parts) if is_none(value) && !all_none => {
                Some(vec![parts[0].clone(), Value::Undefined])
            }
            Value::Parts(_, parts) => Some(parts.to_vec()),
            Value::Repeat(element, len) => Some(vec![(**element).clone(); *len]),
            _ => None,
        };
        let split: Option<Exits<_>> =
            exits.iter().map(|(exit, value)| Some((*exit, parts(value)?))).collect();
        match (exits.first(), split) {
            (None, _) => Value::Undefined,
            (Some((_, first)), Some(split)) => {
                let kind = if let Value::Parts(kind, _) = first { *kind } else { Kind::ARRAY };
                let kind = if matches!(kind, Kind::Array(..)) { Kind::ARRAY } else { kind };
                let column = |n: usize| split.iter().map(|(exit, parts)| (*exit, parts[n].clone())).collect();
                Value::parts(kind, (0..split[0].1.len()).map(|n| self.values(column(n))))
            }
            (Some((_, Value::Ref(_))), _) => {
                let target = |value| if let Value::Ref(place) = value { Value::clone(&place) } else { value };
                self.places(exits.into_iter().map(|(exit, value)| (exit, target(value))).collect()).borrowed()
            }
            _ => self.places(exits),
        }
    }

    fn places(&mut self, exits: Exits<Value<'a>>) -> Value<'a> {
        let mut groups: Vec<Exits<Value<'a>>> = Vec::new();
        let mut selectors = Vec::new();
        for (exit, place) in exits {
            let group = groups.iter().position(|group| group[0].1.same_shape(&place)).unwrap_or(groups.len());
            groups.resize(groups.len().max(group + 1), Vec::new());
            groups[group].push((exit, place));
            selectors.push((exit, self.code.constant(Scalar::U64, group as u64)));
        }
        let options: Vec<_> = groups.iter().map(|group| self.alike(group)).collect();
        match &options[..] {
            [only] => only.clone(),
            _ => Value::Choice(self.terms(selectors), options.into()),
        }
    }

    /// Joins values of one shape.
    fn alike(&mut self, exits: &Exits<Value<'a>>) -> Value<'a> {
        let mut columns: Exits<_> =
            exits.iter().map(|(exit, value)| (*exit, value.terms().into_iter())).collect();
        exits[0].1.map_terms(&mut |_| {
            self.terms(columns.iter_mut().filter_map(|(exit, terms)| Some((*exit, terms.next()?))).collect())
        })
    }

    fn terms(&mut self, exits: Exits<Term<'a>>) -> Term<'a> {
        let first = exits[0].1;
        let in_scope = !matches!(first.atom, Atom::Var(var) if var >= self.first_inside);
        if in_scope && exits.iter().all(|(_, term)| term.atom == first.atom) {
            return first;
        }
        let cell = self.code.var(first.ty);
        self.code.emit(Stmt::Declare(cell, Expr::Const(first.ty, 0)));
        for (exit, term) in exits {
            self.assignments[exit].push(Stmt::Assign(cell, term.expr()));
        }
        self.code.term(first.ty, Atom::Var(cell))
    }
}

fn assign_before_breaks(body: &mut Vec<Stmt>, label: Label, exits: &mut dyn Iterator<Item = Vec<Stmt>>) {
    for mut stmt in std::mem::take(body) {
        stmt.blocks_mut().for_each(|block| assign_before_breaks(block, label, exits));
        if matches!(stmt, Stmt::Break(target) if target == label) {
            body.extend(exits.next().expect("each exit emitted one `Break`"));
        }
        body.push(stmt);
    }
}
