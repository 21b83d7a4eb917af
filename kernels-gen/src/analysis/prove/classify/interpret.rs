//! Builds the access model of an untyped kernel, by running it on symbols.
//!
//! It sees no types, so it takes numbers for integers that never wrap. What it cannot follow it guesses about
//! hopefully: a wrong guess is caught at launch.

use super::value::{Closure, Function, Place, Root, Value};
use crate::analysis::prove::model::{Effect, Model, Node, Op, Term};
use crate::ir::{At, BinaryOp, Block, Expr, ExprKind, Kernel, Label, Pat, Stmt, UnaryOp, Var};
use std::collections::{BTreeMap, HashMap};

pub struct Interpreter<'k> {
    pub kernel: &'k Kernel,
    pub model: Model,
    /// Where each of the model's accesses is.
    pub sites: Vec<At>,
    /// Which of the model's loops each `for` became.
    pub loops: HashMap<Label, usize>,
    pub symbols: Vec<(Function, Vec<Term>)>,
    pub functions: Vec<Function>,
    pub fields: Vec<String>,
    /// The indices used in constant tables and local arrays.
    pub table_indices: Vec<Term>,
    /// The unknowns that stand for every index of a sub-slice.
    pub sweeps: Vec<Term>,
    pub guards: Vec<Term>,
    pub depth: usize,
    pub values: Vec<Option<Value<'k>>>,
    /// The variables that may be assigned, which are kept apart so that a branch need copy only them.
    pub variables: BTreeMap<Var, Value<'k>>,
    /// Whether control has left by a jump or a panic.
    pub gone: bool,
    /// Whether loops are rehearsed, to find the variables that they move by steps.
    pub follows_steps: bool,
}

impl<'k> Interpreter<'k> {
    pub fn run(kernel: &'k Kernel, follows_steps: bool) -> Self {
        let mut interpreter = Self {
            kernel,
            model: Model::default(),
            sites: Vec::new(),
            loops: HashMap::new(),
            symbols: Vec::new(),
            functions: Vec::new(),
            fields: Vec::new(),
            table_indices: Vec::new(),
            sweeps: Vec::new(),
            guards: Vec::new(),
            depth: 0,
            values: vec![None; kernel.names.vars.len()],
            variables: BTreeMap::new(),
            gone: false,
            follows_steps,
        };
        interpreter.for_loop(&kernel.nest);
        interpreter
    }

    pub fn value(&mut self, expr: &'k Expr) -> Value<'k> {
        let value = self.evaluate(expr);
        self.read(value)
    }

    pub fn number(&mut self, expr: &'k Expr) -> Term {
        let value = self.evaluate(expr);
        self.term(value)
    }

    pub fn values(&mut self, exprs: &'k [Expr]) -> Vec<Value<'k>> {
        exprs.iter().map(|expr| self.value(expr)).collect()
    }

    /// A place expression is not read.
    pub fn evaluate(&mut self, expr: &'k Expr) -> Value<'k> {
        use ExprKind as K;
        let root =
            |root| Place { root, index: Vec::new(), window: None, column: None, mutable: false, at: expr.at };
        let spelling = |hole: crate::ir::Hole| self.kernel.names.holes[hole.index()].clone();
        match &expr.kind {
            K::Bool(value) => Value::Term(self.model.terms.constant((*value).into())),
            K::Int { value, .. } => Value::Term(self.model.terms.constant(*value)),
            K::Const { value, .. } => Value::Ref(root(Root::Const(spelling(*value)))),
            K::Capture(capture) => Value::Ref(root(Root::Capture(*capture))),
            K::Var(var) => match self.variables.get(var).or(self.values[var.index()].as_ref()).cloned() {
                Some(Value::Ref(place)) => Value::Ref(Place { at: expr.at, ..place }),
                value => value.unwrap_or_else(|| Value::Term(self.unknown())),
            },
            K::Tuple(items) | K::Array(items) => Value::list(self.values(items)),
            K::Struct { fields, rest: None, .. } => {
                Value::Parts(fields.iter().map(|(name, field)| (name.clone(), self.value(field))).collect())
            }
            K::Some(inner) | K::Try { value: inner, .. } => self.value(inner),
            K::Cast { operand, .. } => Value::Term(self.number(operand)),
            K::Field(base, name) => {
                let base = self.evaluate(base).dereferenced();
                self.field(base, name)
            }
            K::Index(base, index) => {
                let (base, index) = (self.evaluate(base), self.value(index));
                self.index(base, index, expr.at)
            }
            K::Slice { base, start, end, inclusive } => {
                let base = self.evaluate(base);
                let zero = self.model.terms.constant(0);
                let start = start.as_ref().map_or(zero, |start| self.number(start));
                let end = if let Some(end) = end { self.number(end) } else { self.size(&base, "len") };
                let len = self.distance(start, end, *inclusive);
                self.window(base, start, len, expr.at)
            }
            K::Ref { mutable, place } => {
                let value = self.evaluate(place);
                if *mutable {
                    self.forget(place);
                }
                value.borrowed(*mutable)
            }
            K::Deref(inner) => self.evaluate(inner).dereferenced(),
            K::Unary { op, operand, .. } => {
                let operand = self.number(operand);
                Value::Term(self.unary(*op, operand))
            }
            K::Binary { op, left, right, .. } => {
                let (left, right) = (self.number(left), self.number(right));
                Value::Term(self.binary(*op, left, right))
            }
            K::Assign { place, value } => {
                let value = self.value(value);
                self.assign(place, value)
            }
            K::Compound { op, place, value, .. } => {
                let right = self.number(value);
                let left = if matches!(place.kind, K::Var(_)) { self.number(place) } else { self.unknown() };
                let value = Value::Term(self.binary(*op, left, right));
                self.assign(place, value)
            }
            K::Call { args, callee, .. } => {
                let (routine, args) = (Function::Routine(spelling(*callee)), self.values(args));
                self.call_unseen(routine, args)
            }
            K::Method { receiver, name, args, .. } => self.method(receiver, name, args, expr.at),
            K::Associated { name, args, .. } => self.associated(name, args, expr.at),
            K::Closure { .. } => Value::Closure(Closure(expr)),
            K::Apply { closure, args } => {
                let (closure, args) = (self.values[closure.index()].clone(), self.values(args));
                let closure = closure.unwrap_or_else(|| Value::Term(self.unknown()));
                self.call(closure, args)
            }
            K::FromFn { make, .. } => {
                let make = self.value(make);
                let len = self.apply(Function::Other("len".to_owned()), Vec::new());
                self.counted(len, expr, &|this, counter| {
                    let item = this.call(make.clone(), vec![Value::Term(counter)]);
                    this.escape(item);
                });
                Value::Term(self.unknown())
            }
            K::Consume { iter, consumer, .. } => self.consume(iter, consumer, expr),
            _ => self.control(expr),
        }
    }

    /// For what is not followed: its operands are evaluated, and may be written through.
    pub fn unfollowed(&mut self, expr: &'k Expr) -> Value<'k> {
        let mut operands = Vec::new();
        expr.children(&mut |child| {
            let operand = self.value(child);
            operands.extend(self.escape(operand));
        });
        operands.push(self.unknown());
        Value::Term(self.apply(Function::Other(String::new()), operands))
    }

    pub fn call_unseen(&mut self, function: Function, args: Vec<Value<'k>>) -> Value<'k> {
        let args = args.into_iter().flat_map(|arg| self.escape(arg)).collect();
        Value::Term(self.apply(function, args))
    }

    pub fn index(&mut self, base: Value<'k>, index: Value<'k>, at: At) -> Value<'k> {
        match index {
            Value::Parts(axes) => axes.into_iter().fold(base, |base, (_, axis)| self.index(base, axis, at)),
            index => {
                let index = self.term(index);
                self.element(base, index, at)
            }
        }
    }

    pub fn distance(&mut self, start: Term, end: Term, inclusive: bool) -> Term {
        let distance = self.model.terms.binary(Op::Sub, end, start);
        self.model.terms.with(distance, Op::Add, inclusive.into())
    }

    /// `!` is taken for a condition's unless it is plainly a mask's: that is, of a sum or a literal.
    fn unary(&mut self, op: UnaryOp, operand: Term) -> Term {
        let terms = &mut self.model.terms;
        let is_mask =
            matches!(terms[operand], Node::Const(_) | Node::Binary(Op::Add | Op::Sub | Op::Mul, ..));
        if op == UnaryOp::Not && !is_mask {
            return terms.not(operand);
        }
        let from = terms.constant(if op == UnaryOp::Not { -1 } else { 0 });
        terms.binary(Op::Sub, from, operand)
    }

    pub fn binary(&mut self, op: BinaryOp, left: Term, right: Term) -> Term {
        let terms = &mut self.model.terms;
        let is_test =
            |term| matches!(terms[term], Node::Binary(Op::Less | Op::Equal | Op::Both | Op::Either, ..));
        let is_condition = |term| is_test(term) || matches!(terms[term], Node::Not(inner) if is_test(inner));
        let op = match op {
            BinaryOp::BitAnd if is_condition(left) || is_condition(right) => Op::Both,
            BinaryOp::BitOr if is_condition(left) && is_condition(right) => Op::Either,
            BinaryOp::BitAnd => {
                let [left, right] = [left, right].map(|term| match self.model.terms[term] {
                    Node::Not(mask) => {
                        let ones = self.model.terms.constant(-1);
                        self.model.terms.binary(Op::Sub, ones, mask)
                    }
                    _ => term,
                });
                return self.model.terms.binary(Op::BitAnd, left, right);
            }
            BinaryOp::Add => Op::Add,
            BinaryOp::Sub => Op::Sub,
            BinaryOp::Mul => Op::Mul,
            BinaryOp::Div => Op::Div,
            BinaryOp::Rem => Op::Rem,
            BinaryOp::BitOr => Op::BitOr,
            BinaryOp::BitXor => Op::BitXor,
            BinaryOp::Shl | BinaryOp::Shr => {
                let scale = terms.power_of_two(right);
                return terms.binary(if op == BinaryOp::Shl { Op::Mul } else { Op::DivEuclid }, left, scale);
            }
            _ => return terms.compare(op, left, right),
        };
        terms.binary(op, left, right)
    }

    fn assign(&mut self, target: &'k Expr, value: Value<'k>) -> Value<'k> {
        if let ExprKind::Var(var) = target.kind {
            self.variables.insert(var, value);
        } else if let Value::Place(place) | Value::Ref(place) = self.evaluate(target)
            && self.written(&place).is_some()
        {
            self.touch(&place, Effect::Write);
        } else {
            self.forget(target);
        }
        Value::list([])
    }

    /// Gives up on a local that is changed in part, or through a reference.
    pub fn forget(&mut self, place: &Expr) {
        if let ExprKind::Var(var) = place.root().kind
            && let Some(value) = self.variables.get(&var)
            && !matches!(value, Value::Ref(place) if self.written(place).is_some())
        {
            let unknown = Value::Term(self.unknown());
            self.variables.insert(var, unknown);
        }
    }

    pub fn block(&mut self, block: &'k Block) -> Value<'k> {
        for stmt in &block.stmts {
            match stmt {
                Stmt::Let { pat, value, otherwise } => {
                    let value = self.evaluate(value);
                    let matches = self.bind(pat, value);
                    if let Some(otherwise) = otherwise {
                        self.branch(matches, |_| Value::list([]), |this| this.block(otherwise));
                    }
                }
                Stmt::Declare { var, .. } => {
                    let unknown = Value::Term(self.unknown());
                    self.variables.insert(*var, unknown);
                }
                Stmt::Expr(expr) => drop(self.value(expr)),
            }
        }
        block.tail.as_ref().map_or(Value::list([]), |tail| self.value(tail))
    }

    /// Binds the pattern's variables, and returns the condition that it matches.
    pub fn bind(&mut self, pat: &'k Pat, value: Value<'k>) -> Term {
        use crate::ir::Constant;
        let mut conditions = Vec::new();
        match pat {
            Pat::Wild => {}
            Pat::Bind { var, mutable, by_ref, sub } => {
                conditions.extend(sub.as_ref().map(|sub| self.bind(sub, value.clone())));
                let value =
                    if let Some(mutable) = by_ref { value.borrowed(*mutable) } else { self.read(value) };
                if *mutable {
                    self.variables.insert(*var, value);
                } else {
                    self.values[var.index()] = Some(value);
                }
            }
            Pat::Typed(inner, _) => return self.bind(inner, value),
            Pat::Ref { inner, .. } => return self.bind(inner, value.dereferenced()),
            Pat::Tuple { items, rest } | Pat::Array { items, rest } => {
                for (position, item) in items.iter().enumerate() {
                    let part = match rest {
                        Some(rest) if position >= *rest => Value::Term(self.term(value.clone())),
                        _ => self.field(value.clone(), &position.to_string()),
                    };
                    conditions.push(self.bind(item, part));
                }
            }
            Pat::Struct { fields, .. } => {
                for (name, field) in fields {
                    let part = self.field(value.clone(), name);
                    conditions.push(self.bind(field, part));
                }
            }
            Pat::Value(Constant::Int(wanted)) => {
                let found = self.term(value);
                conditions.push(self.model.terms.with(found, Op::Equal, *wanted));
            }
            Pat::Value(Constant::Bool(wanted)) => {
                let found = self.term(value);
                conditions.push(if *wanted { found } else { self.model.terms.not(found) });
            }
            Pat::Or(cases) => {
                let cases: Vec<Term> = cases.iter().map(|case| self.bind(case, value.clone())).collect();
                conditions.extend(cases.into_iter().reduce(|a, b| self.model.terms.binary(Op::Either, a, b)));
            }
            Pat::Some(_) | Pat::None | Pat::Value(_) | Pat::Range { .. } => {
                if let Pat::Some(inner) = pat {
                    self.bind(inner, value.clone());
                }
                self.term(value);
                conditions.push(self.unknown());
            }
        }
        self.model.terms.all(&conditions)
    }
}
