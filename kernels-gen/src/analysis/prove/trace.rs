//! Builds the access model of a typed kernel by running it on symbols. Symbol `n` is parameter `n`.
//!
//! Soundness rests on this file: every term must be able to take the value that the kernel computes, wrapping
//! included, and every guard must hold whenever its access happens.

use super::form::Interval;
use super::induction::{Ending, Motion};
use super::model::{Access, Bits, Effect, Model, Node, Op, Origin, Term};
use crate::ir::{BinaryOp, UnaryOp};
use crate::low::fold::integer;
use crate::low::{self, ArrayId, Expr, Intrinsic, Kernel, Label, Place, Space, Step, Stmt, VarId};
use crate::types::Scalar;
use std::collections::{BTreeMap, HashMap};

/// The model, and which of its loops each `For` became. Unreachable ones are missing. Following the variables that
/// loops move by steps takes a rehearsal of each such loop.
pub fn trace(kernel: &Kernel, follows_steps: bool) -> (Model, HashMap<Label, usize>) {
    let mut stored = vec![false; kernel.arrays.len()];
    low::walk(&kernel.body, &mut |stmt| {
        if let Stmt::Store(place, _) | Stmt::Atomic(_, place, _) = stmt {
            stored[place.array.0] = true;
        }
    });
    let mut tracer = Tracer {
        kernel,
        model: Model::default(),
        loops: HashMap::new(),
        stored,
        scopes: vec![0; kernel.arrays.len()],
        lets: vec![None; kernel.vars.len()],
        functions: HashMap::new(),
        depth: 0,
        exits: Vec::new(),
        repeats: Vec::new(),
        follows_steps,
    };
    tracer.block(&kernel.body, State::default());
    (tracer.model, tracer.loops)
}

/// A float's terms are opaque, and only tell what varies with what.
fn limits(ty: Scalar) -> Interval {
    let (low, high) = if ty.is_float() { (0, 1) } else { ty.limits() };
    Interval::new(low, high)
}

/// What is known at a point that can be reached.
#[derive(Clone, Default)]
struct State {
    variables: BTreeMap<VarId, Term>,
    guards: Vec<Term>,
}

/// What tells one opaque function from another, beside the types of its result and operand.
#[derive(PartialEq, Eq, Hash)]
enum Function {
    Leaf(Expr),
    Load(ArrayId),
    Negate,
    Binary(BinaryOp),
    Cast,
    Call(Intrinsic),
    Result(low::FunctionId, usize),
}

struct Tracer<'k> {
    kernel: &'k Kernel,
    model: Model,
    loops: HashMap<Label, usize>,
    stored: Vec<bool>,
    scopes: Vec<usize>,
    lets: Vec<Option<Term>>,
    functions: HashMap<(Function, Scalar, Scalar), usize>,
    depth: usize,
    /// The states at the `Break`s whose targets have not ended yet.
    exits: Vec<(Label, State)>,
    /// Likewise at the `Continue`s.
    repeats: Vec<(Label, State)>,
    follows_steps: bool,
}

impl Tracer<'_> {
    /// The state at the block's end, if that can be reached.
    fn block(&mut self, body: &[Stmt], state: State) -> Option<State> {
        body.iter().try_fold(state, |state, stmt| self.stmt(stmt, state))
    }

    fn stmt(&mut self, stmt: &Stmt, mut state: State) -> Option<State> {
        match stmt {
            Stmt::Let(var, value) => self.lets[var.0] = Some(self.term(value, &state)),
            Stmt::Declare(var, value) | Stmt::Assign(var, value) => {
                let value = self.term(value, &state);
                state.variables.insert(*var, value);
            }
            Stmt::DeclareArray(array) => self.scopes[array.0] = self.depth,
            Stmt::Store(place, _) => self.access(place, Effect::Write, &state),
            Stmt::Atomic(reducer, place, _) => self.access(place, Effect::Atomic(*reducer), &state),
            Stmt::Reduce(..) | Stmt::Best { .. } => {}
            Stmt::Scan { before, .. } => {
                let range = limits(self.kernel.vars[before.0].ty);
                self.lets[before.0] = Some(self.model.terms.unknown(range, self.depth));
            }
            Stmt::Call { function, args, results } => {
                let args: Vec<_> = args.iter().map(|arg| self.term(arg, &state)).collect();
                for (n, result) in results.iter().enumerate() {
                    let ty = self.kernel.vars[result.0].ty;
                    self.lets[result.0] =
                        Some(self.opaque(Function::Result(*function, n), ty, ty, args.clone()));
                }
            }
            // Leaving out overflow checks makes debug builds prove what release builds do, and as quickly.
            Stmt::Check { fault, .. } if self.kernel.faults[fault.0].is_overflow() => {}
            // What is only assumed has yet to be proved.
            Stmt::Check { fault, .. } if self.kernel.faults[fault.0].is_assumption() => {}
            Stmt::Check { holds, .. } => {
                let holds = self.term(holds, &state);
                self.model.bounds.insert(holds);
                if !state.guards.contains(&holds) {
                    state.guards.push(holds);
                }
            }
            Stmt::If { condition, then, otherwise } => {
                let holds = self.term(condition, &state);
                let branches = [(holds, then), (self.model.terms.not(holds), otherwise)];
                let [then, otherwise] = branches.map(|(condition, body)| {
                    let mut state = state.clone();
                    state.guards.push(condition);
                    self.block(body, state)
                });
                return match (then, otherwise) {
                    (Some(then), Some(otherwise)) => {
                        Some(State { variables: self.merge(holds, &then, &otherwise), guards: state.guards })
                    }
                    (then, otherwise) => then.or(otherwise),
                };
            }
            Stmt::For(inner) => {
                let count = self.term(&inner.count, &state);
                let (id, guard) = self.model.open_loop(count, self.depth);
                let guard = self.below_end(self.model.loops[id].counter, count).unwrap_or(guard);
                self.model.bounds.insert(guard);
                self.loops.insert(inner.label, id);
                self.lets[inner.counter.0] = Some(self.model.loops[id].counter);
                self.repeat(inner.label, &inner.body, Some((id, guard)), &mut state);
                self.model.close_loop(id);
            }
            Stmt::Loop(label, body) => self.repeat(*label, body, None, &mut state),
            Stmt::Block(label, body) => return self.labelled(*label, body, state),
            Stmt::Break(label) => {
                self.exits.push((*label, state));
                return None;
            }
            Stmt::Continue(label) => {
                self.repeats.push((*label, state));
                return None;
            }
        }
        Some(state)
    }

    /// `counter < count` as `start + counter < end`, which has no cases, if the count is a range's.
    fn below_end(&mut self, counter: Term, count: Term) -> Option<Term> {
        let terms = &self.model.terms;
        let Node::Wrap(range, gap) = terms[count] else { return None };
        let Node::Binary(Op::Sub, last, first) = terms[gap] else { return None };
        let Node::Binary(Op::Max, end, start) = terms[last] else { return None };
        (range == limits(Scalar::U64) && self.unwrapped(Scalar::U64, start) == first).then(|| {
            let position = self.model.terms.binary(Op::Add, start, counter);
            self.model.terms.binary(Op::Less, position, end)
        })
    }

    fn merge(&mut self, condition: Term, then: &State, otherwise: &State) -> BTreeMap<VarId, Term> {
        let in_both =
            then.variables.iter().filter_map(|(var, &a)| Some((*var, a, *otherwise.variables.get(var)?)));
        let (terms, vars) = (&mut self.model.terms, &self.kernel.vars);
        let merged = |(var, a, b): (VarId, Term, Term)| match (vars[var.0].ty, &terms[a], &terms[b]) {
            // These were `&&` and `||`, whose operands may bound a counter.
            (Scalar::Bool, _, Node::Const(0)) if a != b => (var, terms.binary(Op::Both, condition, a)),
            (Scalar::Bool, Node::Const(1), _) if a != b => (var, terms.binary(Op::Either, condition, b)),
            _ => (var, terms.select(condition, a, b)),
        };
        in_both.map(merged).collect()
    }

    /// The guards of a way out are necessary for taking it but not sufficient, so an unknown picks the way.
    fn labelled(&mut self, label: Label, body: &[Stmt], state: State) -> Option<State> {
        let before = state.guards.len();
        let end = self.block(body, state);
        let breaks: Vec<_> = self.exits.extract_if(.., |exit| exit.0 == label).map(|exit| exit.1).collect();
        breaks.into_iter().chain(end).reduce(|mut first, second| {
            let is_first = self.model.terms.unknown(Interval::BOOL, self.depth);
            let variables = self.merge(is_first, &first, &second);
            let terms = &mut self.model.terms;
            let ways = [(is_first, &first), (terms.not(is_first), &second)].map(|(picked, way)| {
                let guards = terms.all(&way.guards[before..]);
                terms.binary(Op::Both, picked, guards)
            });
            first.guards.truncate(before);
            first.guards.push(terms.binary(Op::Either, ways[0], ways[1]));
            State { variables, guards: first.guards }
        })
    }

    /// Runs a loop's body once, as any iteration: what it assigns is unknown at its start and after the loop,
    /// unless it moves by steps. A `For` has a number among the model's loops, and a guard.
    fn repeat(&mut self, label: Label, body: &[Stmt], counted: Option<(usize, Term)>, state: &mut State) {
        let (start, mut inside) = (state.variables.clone(), state.clone());
        self.depth += 1;
        self.forget(body, &mut inside);
        inside.guards.extend(counted.map(|(_, guard)| guard));
        let (motions, is_left) = self.rehearse(label, body, &start, &inside);
        let level = counted.map(|(id, _)| self.model.loops[id].clone());
        self.advance(&mut inside, &start, &motions, level.as_ref().map(|level| (level.counter, true)));
        self.block(body, inside);
        self.repeats.retain(|repeat| repeat.0 != label);
        self.depth -= 1;
        self.forget(body, state);
        self.advance(state, &start, &motions, level.map(|level| (level.count, !is_left)));
    }

    /// How the body moves each integer that is unknown `inside` it, and whether it can end its loop early.
    fn rehearse(
        &mut self,
        label: Label,
        body: &[Stmt],
        start: &BTreeMap<VarId, Term>,
        inside: &State,
    ) -> (Vec<(VarId, Motion)>, bool) {
        let mut changed = inside.variables.clone();
        changed.retain(|var, value| start[var] != *value && self.kernel.vars[var.0].ty.is_integer());
        if !self.follows_steps || changed.is_empty() {
            return (Vec::new(), true);
        }
        let marks = (self.model.accesses.len(), self.model.loops.len(), self.exits.len(), self.repeats.len());
        let end = self.block(body, inside.clone());
        self.model.accesses.truncate(marks.0);
        self.model.loops.truncate(marks.1);
        let (exits, repeats) = (self.exits.split_off(marks.2), self.repeats.split_off(marks.3));
        let is_left = exits.iter().any(|exit| exit.0 == label);
        let own = exits.into_iter().chain(repeats).filter(|jump| jump.0 == label);
        let ends: Vec<State> = own.map(|jump| jump.1).chain(end).collect();
        let motions = changed.into_iter().filter_map(|(var, before)| {
            let endings: Vec<_> =
                ends.iter().map(|end| Ending { value: end.variables[&var], guards: &end.guards }).collect();
            let range = limits(self.kernel.vars[var.0].ty);
            Some((var, self.model.terms.motion(before, &endings, Some(range), self.depth - 1)?))
        });
        (motions.collect(), is_left)
    }

    /// Says where the `motions` have taken their variables from the `start`, in so many `turns` if those are
    /// counted, and perhaps all whole.
    fn advance(
        &mut self,
        state: &mut State,
        start: &BTreeMap<VarId, Term>,
        motions: &[(VarId, Motion)],
        turns: Option<(Term, bool)>,
    ) {
        let terms = &mut self.model.terms;
        for &(var, motion) in motions {
            match turns {
                Some((turns, whole)) => {
                    state.variables.insert(var, terms.after(start[&var], motion, turns, whole, self.depth));
                }
                None => state.guards.push(terms.invariant(state.variables[&var], start[&var], motion)),
            }
        }
    }

    fn forget(&mut self, body: &[Stmt], state: &mut State) {
        low::walk(body, &mut |stmt| {
            if let Stmt::Assign(var, _) = stmt
                && let Some(value) = state.variables.get_mut(var)
            {
                *value = self.model.terms.unknown(limits(self.kernel.vars[var.0].ty), self.depth);
            }
        });
    }

    fn index(&mut self, place: &Place, state: &State) -> Vec<Term> {
        let mut index = vec![self.term(&place.index, state)];
        for step in &place.path {
            index.push(match step {
                Step::Field(field) => self.model.terms.constant(*field as i128),
                Step::Element(element) => self.term(element, state),
            });
        }
        index
    }

    fn access(&mut self, place: &Place, effect: Effect, state: &State) {
        let (array, index) = (place.array.0, self.index(place, state));
        let guards = state.guards.clone();
        self.model.accesses.push(Access { array, scope: self.scopes[array], effect, index, guards });
    }

    fn load(&mut self, place: &Place, state: &State) -> Term {
        if self.stored[place.array.0] {
            self.access(place, Effect::Read, state);
            return self.model.terms.unknown(limits(place.ty), self.depth);
        }
        let index = self.index(place, state);
        match &self.kernel.arrays[place.array.0].space {
            Space::Constant(leaves) if !place.ty.is_float() && !leaves.is_empty() => {
                let entries = leaves.iter().map(|&leaf| integer(place.ty, leaf)).collect();
                self.model.terms.add(Node::Table(entries, index[0]))
            }
            _ => self.opaque(Function::Load(place.array), place.ty, place.ty, index),
        }
    }

    fn opaque(&mut self, function: Function, ty: Scalar, operand: Scalar, args: Vec<Term>) -> Term {
        let origin = match function {
            Function::Load(array) => match self.kernel.arrays[array.0].space {
                Space::Global(capture) if capture.0 >= low::FIRST_UNSEEN => Origin::Unseen,
                _ => Origin::Data,
            },
            Function::Result(called, _) if self.kernel.functions[called.0].is_external => Origin::Unseen,
            _ => Origin::Operation,
        };
        let next = self.functions.len();
        let function = *self.functions.entry((function, ty, operand)).or_insert(next);
        self.model.terms.add(Node::Opaque { function, args, range: limits(ty), origin })
    }

    fn term(&mut self, expr: &Expr, state: &State) -> Term {
        match expr {
            Expr::Const(ty, leaf) if !ty.is_float() => self.model.terms.constant(integer(*ty, *leaf)),
            Expr::Param(param) if !self.kernel.params[param.0].ty.is_float() => {
                self.model.terms.add(Node::Symbol(param.0))
            }
            Expr::Const(..) | Expr::Param(_) => {
                let ty = self.kernel.type_of(expr);
                self.opaque(Function::Leaf(expr.clone()), ty, ty, Vec::new())
            }
            Expr::Var(var) => {
                let value = state.variables.get(var).copied().or(self.lets[var.0]);
                value.expect("a variable is defined before it is used")
            }
            Expr::Load(place) => self.load(place, state),
            Expr::Unary(op, operand) => {
                let (ty, operand) = (self.kernel.type_of(operand), self.term(operand, state));
                match ty {
                    Scalar::Bool => self.model.terms.not(operand),
                    _ if ty.is_float() => self.opaque(Function::Negate, ty, ty, vec![operand]),
                    _ => {
                        let from = self.model.terms.constant(if *op == UnaryOp::Not { -1 } else { 0 });
                        self.wrapping(Op::Sub, ty, from, operand)
                    }
                }
            }
            Expr::Binary(op, left, right) => {
                let (ty, left, right) =
                    (self.kernel.type_of(left), self.term(left, state), self.term(right, state));
                self.binary(*op, ty, left, right)
            }
            Expr::Cast(to, operand) => {
                let (from, operand) = (self.kernel.type_of(operand), self.term(operand, state));
                if from.is_float() || to.is_float() {
                    return self.opaque(Function::Cast, *to, from, vec![operand]);
                }
                if limits(*to).contains(limits(from)) { operand } else { self.wrap(*to, operand) }
            }
            Expr::Select(parts) => {
                let [condition, then, otherwise] = parts.each_ref().map(|part| self.term(part, state));
                self.model.terms.select(condition, then, otherwise)
            }
            Expr::Call(intrinsic, args) => {
                let (ty, operand) = (self.kernel.type_of(expr), self.kernel.type_of(&args[0]));
                let args = args.iter().map(|arg| self.term(arg, state)).collect();
                self.call(*intrinsic, ty, operand, args)
            }
        }
    }

    fn binary(&mut self, op: BinaryOp, ty: Scalar, left: Term, right: Term) -> Term {
        if ty.is_float() {
            let result = if op.is_comparison() { Scalar::Bool } else { ty };
            return self.opaque(Function::Binary(op), result, ty, vec![left, right]);
        }
        let terms = &mut self.model.terms;
        match op {
            BinaryOp::Add => self.wrapping(Op::Add, ty, left, right),
            BinaryOp::Sub => self.wrapping(Op::Sub, ty, left, right),
            BinaryOp::Mul => self.wrapping(Op::Mul, ty, left, right),
            BinaryOp::Div => terms.binary(Op::Div, left, right),
            BinaryOp::Rem => terms.binary(Op::Rem, left, right),
            BinaryOp::BitAnd if ty == Scalar::Bool => terms.binary(Op::Both, left, right),
            BinaryOp::BitOr if ty == Scalar::Bool => terms.binary(Op::Either, left, right),
            BinaryOp::BitAnd => terms.binary(Op::BitAnd, left, right),
            BinaryOp::BitOr => terms.binary(Op::BitOr, left, right),
            BinaryOp::BitXor => terms.binary(Op::BitXor, left, right),
            BinaryOp::Shl | BinaryOp::Shr => {
                let amount = terms.with(right, Op::RemEuclid, 8 * ty.bytes() as i128);
                let scale = terms.power_of_two(amount);
                match op {
                    BinaryOp::Shl => self.wrapping(Op::Mul, ty, left, scale),
                    _ => terms.binary(Op::DivEuclid, left, scale),
                }
            }
            _ => terms.compare(op, left, right),
        }
    }

    fn call(&mut self, intrinsic: Intrinsic, ty: Scalar, operand: Scalar, args: Vec<Term>) -> Term {
        let width = 8 * operand.bytes() as u32;
        let terms = &mut self.model.terms;
        let mut count = |bits| {
            let unsigned = terms.with(args[0], Op::RemEuclid, 1 << width);
            terms.add(Node::CountBits(bits, unsigned))
        };
        match intrinsic {
            Intrinsic::CountOnes => count(Bits::Ones),
            Intrinsic::TrailingZeros => count(Bits::TrailingZeros(width)),
            Intrinsic::LeadingZeros => {
                let (significant, width) = (count(Bits::Significant), terms.constant(width.into()));
                terms.binary(Op::Sub, width, significant)
            }
            Intrinsic::Min if !ty.is_float() => terms.binary(Op::Min, args[0], args[1]),
            Intrinsic::Max if !ty.is_float() => terms.binary(Op::Max, args[0], args[1]),
            // `saturating_sub` and its like select on this. A product could be too large to follow exactly.
            Intrinsic::Overflows(op @ (BinaryOp::Add | BinaryOp::Sub)) => {
                let exact =
                    terms.binary(if op == BinaryOp::Add { Op::Add } else { Op::Sub }, args[0], args[1]);
                let Interval { low, high } = limits(operand);
                let (below, fits) = (terms.with(exact, Op::Less, low), terms.with(exact, Op::Less, high + 1));
                let above = terms.not(fits);
                terms.binary(Op::Either, below, above)
            }
            _ => self.opaque(Function::Call(intrinsic), ty, operand, args),
        }
    }

    /// Sums and products commute with wrapping, so a chain of them is wrapped only once, at its end.
    fn wrapping(&mut self, op: Op, ty: Scalar, left: Term, right: Term) -> Term {
        let (left, right) = (self.unwrapped(ty, left), self.unwrapped(ty, right));
        let exact = self.model.terms.binary(op, left, right);
        self.wrap(ty, exact)
    }

    fn wrap(&mut self, ty: Scalar, term: Term) -> Term {
        let term = self.unwrapped(ty, term);
        self.model.terms.add(Node::Wrap(limits(ty), term))
    }

    fn unwrapped(&self, ty: Scalar, term: Term) -> Term {
        match self.model.terms[term] {
            Node::Wrap(range, inner) if range.size() >= limits(ty).size() => inner,
            _ => term,
        }
    }
}
