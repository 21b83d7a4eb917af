//! The values of the abstract interpreter, and what reading, writing and indexing them does to the model.

use super::interpret::Interpreter;
use crate::analysis::prove::form::Interval;
use crate::analysis::prove::model::{Access, Effect, Node, Op, Term};
use crate::ir::{At, CaptureId, Expr, Role};

/// Stands for a number about which nothing is known.
pub const ANY: Interval = Interval::new(-(1 << 60), 1 << 60);

#[derive(Clone, PartialEq)]
pub enum Value<'k> {
    /// A number, a condition, or anything whose parts are not followed.
    Term(Term),
    /// A tuple, an array or a struct, by field name or position.
    Parts(Vec<(String, Value<'k>)>),
    /// A place expression that has not been read yet.
    Place(Place),
    Ref(Place),
    Closure(Closure<'k>),
}

#[derive(Clone, Copy)]
pub struct Closure<'k>(pub &'k Expr);

impl PartialEq for Closure<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.0.at == other.0.at
    }
}

/// Something inside a capture or a constant.
#[derive(Clone, PartialEq)]
pub struct Place {
    pub root: Root,
    pub index: Vec<Term>,
    /// For a sub-slice, its start and length.
    pub window: Option<(Term, Term)>,
    /// For a column of an ndarray, the index that comes after the next.
    pub column: Option<Term>,
    pub mutable: bool,
    pub at: At,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Root {
    Capture(CaptureId),
    /// By its spelling, since each mention has its own hole.
    Const(String),
}

/// What a symbol or an opaque term stands for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Function {
    /// The value at an index, which may be empty.
    Load(Root),
    /// A length or a shape, by the method that gives it.
    Size(Root, String),
    /// How fast a constant table's entries grow with their index.
    Slope(Root),
    Routine(String),
    /// A built-in operation, a field or a float literal.
    Other(String),
    /// A condition that is the same throughout a launch, and may go either way.
    Flag,
}

impl<'k> Value<'k> {
    pub fn list(items: impl IntoIterator<Item = Value<'k>>) -> Self {
        Value::Parts(
            items.into_iter().enumerate().map(|(position, item)| (position.to_string(), item)).collect(),
        )
    }

    pub fn borrowed(self, mutable: bool) -> Self {
        match self {
            Value::Place(place) | Value::Ref(place) => Value::Ref(Place { mutable, ..place }),
            value => value,
        }
    }

    pub fn dereferenced(self) -> Self {
        match self {
            Value::Ref(place) => Value::Place(place),
            value => value,
        }
    }
}

impl<'k> Interpreter<'k> {
    pub fn unknown(&mut self) -> Term {
        self.model.terms.unknown(ANY, self.depth)
    }

    /// A function of what is fixed for a launch is itself a symbol.
    pub fn apply(&mut self, function: Function, args: Vec<Term>) -> Term {
        let is_fixed = args.iter().all(|&arg| self.model.terms.depth(arg) == 0);
        if is_fixed && function != Function::Flag {
            let symbol = position(&mut self.symbols, (function, args));
            return self.model.terms.add(Node::Symbol(symbol));
        }
        // A routine's results are presumed to be distinct, and less than any stride that goes with them.
        let one_to_one = matches!(function, Function::Routine(_));
        let range = if one_to_one { Interval::new(0, 7) } else { ANY };
        let function = position(&mut self.functions, function);
        self.model.terms.add(Node::Opaque { function, args, range, one_to_one })
    }

    pub fn written(&self, place: &Place) -> Option<CaptureId> {
        match place.root {
            Root::Capture(id) if self.kernel.captures[id.index()].role == Role::Written => Some(id),
            _ => None,
        }
    }

    pub fn touch(&mut self, place: &Place, effect: Effect) {
        let Some(capture) = self.written(place) else { return };
        let (mut index, mut guards) = (place.index.clone(), self.guards.clone());
        if place.window.is_some() || place.column.is_some() {
            let any = self.model.terms.unknown(Interval::new(0, ANY.high), self.depth);
            self.sweeps.push(any);
            index = self.narrow(place.clone(), any, &mut guards).index;
        }
        // A condition on data that the index does not use says nothing about it, and only adds cases.
        let in_index = self.data_in(&index);
        guards.retain(|&guard| {
            let data = self.data_in(&[guard]);
            data.is_empty() || data.iter().any(|term| in_index.contains(term))
        });
        self.model.accesses.push(Access { array: capture.index(), scope: 0, effect, index, guards });
        self.sites.push(place.at);
    }

    /// The parts of some terms that vary in ways that are not followed.
    fn data_in(&self, roots: &[Term]) -> Vec<Term> {
        let terms = &self.model.terms;
        let is_data = |node: &Node| matches!(node, Node::Unknown { .. } | Node::Opaque { .. });
        let mut parts = terms.parts(roots.iter().copied(), |node| !is_data(node));
        parts.retain(|&part| is_data(&terms[part]) && terms.depth(part) > 0);
        parts
    }

    /// Indexes a place once, and adds to `guards` that the index is inside its window.
    fn narrow(&mut self, mut place: Place, mut index: Term, guards: &mut Vec<Term>) -> Place {
        let terms = &mut self.model.terms;
        if let Some((start, len)) = place.window.take() {
            let negative = terms.with(index, Op::Less, 0);
            let inside = [terms.not(negative), terms.binary(Op::Less, index, len)];
            index = terms.binary(Op::Add, start, index);
            if self.written(&place).is_some() {
                guards.extend(inside);
            }
        }
        place.index.push(index);
        place.index.extend(place.column.take());
        place
    }

    fn load(&mut self, place: &Place) -> Term {
        self.touch(place, Effect::Read);
        let varying = place.index.iter().copied().find(|&index| self.model.terms.depth(index) > 0);
        match (&place.root, varying) {
            (Root::Const(_), Some(varying)) => {
                let mut fixed = place.index.clone();
                fixed.retain(|&index| self.model.terms.depth(index) == 0);
                let slope = self.apply(Function::Slope(place.root.clone()), fixed);
                self.model.terms.binary(Op::Mul, slope, varying)
            }
            _ if self.written(place).is_some() => {
                let moment = self.unknown();
                self.apply(Function::Load(place.root.clone()), vec![moment])
            }
            _ => self.apply(Function::Load(place.root.clone()), place.index.clone()),
        }
    }

    /// Reads a place. A whole capture or a sub-slice is as good as a reference, and is read where it is used.
    pub fn read(&mut self, value: Value<'k>) -> Value<'k> {
        match value {
            Value::Place(place) if place.index.is_empty() || place.window.is_some() => Value::Ref(place),
            Value::Place(place) if self.written(&place).is_none() => Value::Ref(place),
            Value::Place(place) => Value::Term(self.load(&place)),
            value => value,
        }
    }

    /// The value as an operand: references are followed.
    pub fn term(&mut self, value: Value<'k>) -> Term {
        match value {
            Value::Term(term) => term,
            Value::Place(place) | Value::Ref(place) => self.load(&place),
            Value::Parts(_) => {
                let leaves = self.leaves(value);
                self.apply(Function::Other(String::new()), leaves)
            }
            Value::Closure(_) => {
                let result = self.call(value, Vec::new());
                self.term(result)
            }
        }
    }

    fn leaves(&mut self, value: Value<'k>) -> Vec<Term> {
        match value {
            Value::Parts(parts) => parts.into_iter().flat_map(|(_, part)| self.leaves(part)).collect(),
            value => vec![self.term(value)],
        }
    }

    /// Hands a value to code that is not followed, which may write through each `&mut` in it.
    pub fn escape(&mut self, value: Value<'k>) -> Vec<Term> {
        match value {
            Value::Parts(parts) => parts.into_iter().flat_map(|(_, part)| self.escape(part)).collect(),
            Value::Ref(place) if place.mutable && self.written(&place).is_some() => {
                self.touch(&place, Effect::Write);
                vec![self.unknown()]
            }
            value => vec![self.term(value)],
        }
    }

    pub fn field(&mut self, value: Value<'k>, name: &str) -> Value<'k> {
        match value {
            Value::Place(place) => Value::Place(self.field_of(place, name)),
            Value::Ref(place) => Value::Ref(self.field_of(place, name)),
            Value::Parts(parts) => match parts.into_iter().find(|part| part.0 == name) {
                Some((_, part)) => part,
                None => Value::Term(self.unknown()),
            },
            value => {
                let whole = self.term(value);
                let terms = &mut self.model.terms;
                if let Node::Opaque { function, ref args, .. } = terms[whole]
                    && let Function::Routine(routine) = &self.functions[function]
                {
                    let (routine, args) = (Function::Routine(format!("{routine}.{name}")), args.clone());
                    return Value::Term(self.apply(routine, args));
                }
                Value::Term(self.apply(Function::Other(format!(".{name}")), vec![whole]))
            }
        }
    }

    /// A numbered field is the same step as an index, so that array patterns agree with indexing. A named one
    /// is negative.
    fn field_of(&mut self, place: Place, name: &str) -> Place {
        let step = name.parse().unwrap_or_else(|_| !(position(&mut self.fields, name.to_owned()) as i128));
        let step = self.model.terms.constant(step);
        self.narrow(place, step, &mut Vec::new())
    }

    pub fn element(&mut self, base: Value<'k>, index: Term, at: At) -> Value<'k> {
        match (base, &self.model.terms[index]) {
            (Value::Place(place) | Value::Ref(place), _) => {
                self.table_indices.extend(matches!(place.root, Root::Const(_)).then_some(index));
                let mut guards = Vec::new();
                let place = self.narrow(place, index, &mut guards);
                guards.into_iter().for_each(|guard| self.assume(guard));
                Value::Place(Place { at, ..place })
            }
            (base, &Node::Const(position)) => self.field(base, &position.to_string()),
            (Value::Parts(parts), _) => {
                self.table_indices.push(index);
                let mut items = parts.into_iter().map(|part| part.1).enumerate().rev();
                let last = items.next().map_or_else(|| Value::Term(index), |item| item.1);
                items.fold(last, |rest, (position, item)| {
                    let chosen = self.model.terms.with(index, Op::Equal, position as i128);
                    self.merge(chosen, item, rest)
                })
            }
            (base, _) => {
                self.table_indices.push(index);
                let base = self.term(base);
                Value::Term(self.apply(Function::Other("[]".to_owned()), vec![base, index]))
            }
        }
    }

    pub fn size(&mut self, base: &Value<'k>, method: &str) -> Term {
        match base {
            Value::Place(place) | Value::Ref(place) => match place.window {
                Some((_, len)) => len,
                None => {
                    let nesting = place.index.len() + usize::from(place.column.is_some());
                    let name = if nesting == 0 { method.to_owned() } else { format!("{nesting}.{method}") };
                    self.apply(Function::Size(place.root.clone(), name), Vec::new())
                }
            },
            Value::Parts(parts) => self.model.terms.constant(parts.len() as i128),
            _ => self.apply(Function::Other(method.to_owned()), Vec::new()),
        }
    }

    pub fn window(&mut self, base: Value<'k>, start: Term, len: Term, at: At) -> Value<'k> {
        let (Value::Place(place) | Value::Ref(place)) = base else { return Value::Term(self.unknown()) };
        let start = place.window.map_or(start, |(outer, _)| self.model.terms.binary(Op::Add, outer, start));
        Value::Place(Place { window: Some((start, len)), at, ..place })
    }

    /// `then` if the condition holds, else `otherwise`.
    pub fn merge(&mut self, condition: Term, then: Value<'k>, otherwise: Value<'k>) -> Value<'k> {
        match (then, otherwise) {
            (Value::Parts(then), Value::Parts(otherwise)) if then.len() == otherwise.len() => {
                let merged = then.into_iter().map(|(name, part)| {
                    let other = otherwise
                        .iter()
                        .find(|other| other.0 == name)
                        .map_or(&part, |other| &other.1)
                        .clone();
                    (name, self.merge(condition, part, other))
                });
                Value::Parts(merged.collect())
            }
            (then, otherwise) => {
                let [then, otherwise] = [then, otherwise].map(|value| match self.escape(value)[..] {
                    [one] => one,
                    _ => self.unknown(),
                });
                Value::Term(self.model.terms.select(condition, then, otherwise))
            }
        }
    }
}

fn position<T: PartialEq>(known: &mut Vec<T>, item: T) -> usize {
    known.iter().position(|other| *other == item).unwrap_or_else(|| {
        known.push(item);
        known.len() - 1
    })
}
