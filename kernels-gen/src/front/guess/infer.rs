//! Infers the types in one body, much as rustc would, from what the file shows.

use super::types::{Extent, Generics, Guess, Id, Types};
use crate::front::hints::{Callee, Function};
use crate::front::lower::Lowered;
use crate::ir::{BinaryOp, Expr, Hole, Label, Op};
use crate::types::Scalar;
use std::collections::HashMap;

/// What a hole is taken to hold.
#[derive(Clone, Default)]
pub enum Answer<'a> {
    #[default]
    Builtin,
    Type(Id),
    Constant(Id),
    /// With what its type parameters stand for.
    Routine(&'a Function, Generics),
    /// A callee from another file, which gives this.
    Unseen(Id),
    Unusable(String),
}

pub struct Inference<'i, 'a> {
    pub types: &'i mut Types<'a>,
    pub lowered: &'i Lowered,
    pub generics: &'i Generics,
    pub vars: Vec<Id>,
    pub captures: Vec<Id>,
    pub answers: Vec<Answer<'a>>,
    labels: HashMap<Label, Id>,
    /// The closures whose bodies wait until their arguments are known, each with its result.
    closures: Vec<(&'i Expr, Id)>,
}

impl<'i, 'a> Inference<'i, 'a> {
    pub fn new(
        types: &'i mut Types<'a>,
        lowered: &'i Lowered,
        generics: &'i Generics,
        captures: Vec<Id>,
    ) -> Self {
        let vars: Vec<_> = lowered.body.vars.iter().map(|_| types.free()).collect();
        for (var, ty) in &lowered.annotations {
            let written = types.written(ty, generics);
            types.unify(vars[var.index()], written);
        }
        let answers = vec![Answer::Builtin; lowered.body.holes.len()];
        Inference {
            types,
            lowered,
            generics,
            vars,
            captures,
            answers,
            labels: HashMap::new(),
            closures: Vec::new(),
        }
    }

    pub fn body(&mut self, result: Id) {
        self.unify(result, &self.lowered.body.value);
        while let Some((closure, result)) = self.closures.pop() {
            self.unify(result, &closure.args[0]);
        }
    }

    pub fn unify(&mut self, id: Id, expr: &'i Expr) -> Id {
        let found = self.of(expr);
        self.types.unify(id, found)
    }

    pub fn spelling(&self, hole: Hole) -> &'i str {
        &self.lowered.body.holes[hole.index()]
    }

    /// The type that a hole's spelling gives, or else `otherwise`.
    fn typed(&mut self, hole: Option<Hole>, otherwise: Guess) -> Id {
        let id = self.types.add(otherwise);
        let Some(hole) = hole else { return id };
        let written = self.types.spelled(self.spelling(hole), self.generics);
        self.answers[hole.index()] = Answer::Type(written);
        self.types.unify(written, id)
    }

    pub fn of(&mut self, expr: &'i Expr) -> Id {
        let mut args: Vec<_> = expr
            .args
            .iter()
            .filter(|_| !matches!(expr.op, Op::Closure(_) | Op::For(_)))
            .map(|arg| self.of(arg))
            .collect();
        let (unit, usize) = (self.types.add(Guess::Tuple(Vec::new())), self.types.scalar(Scalar::U64));
        let types = &mut *self.types;
        match &expr.op {
            Op::Bool(_) | Op::Is(_) => types.scalar(Scalar::Bool),
            Op::Int(_, None) | Op::Float(_, None) => types.add(Guess::Free(Some(Scalar::U64))),
            Op::Int(_, hole) => self.typed(*hole, Guess::Free(Some(Scalar::I32))),
            Op::Float(_, hole) => self.typed(*hole, Guess::Free(Some(Scalar::F32))),
            Op::Cast(hole) => self.typed(Some(*hole), Guess::Free(None)),
            Op::Const(hole) => self.constant(*hole),
            Op::Tuple => types.add(Guess::Tuple(args)),
            Op::Array => {
                let element = args.iter().fold(types.free(), |all, &item| types.unify(all, item));
                types.add(Guess::Array(element, Extent::Fixed(args.len())))
            }
            Op::Repeat(hole) => {
                let len = types.length(
                    &syn::parse_str(&self.lowered.body.holes[hole.index()]).unwrap_or(syn::Expr::PLACEHOLDER),
                );
                let array = types.add(Guess::Array(args[0], Extent::Fixed(len)));
                self.answers[hole.index()] = Answer::Type(array);
                array
            }
            Op::Construct { ty, variant, fields } => self.construct(*ty, variant, fields, &args),
            Op::Option => {
                args.resize_with(1, || types.free());
                types.named("Option", args)
            }
            Op::Range { .. } => {
                let ends = args.iter().zip(&expr.args).filter(|(_, end)| !matches!(end.op, Op::Tuple));
                let end = ends.fold(types.free(), |all, (&end, _)| types.unify(all, end));
                types.named("Range", [end])
            }
            Op::Closure(params) => {
                let result = types.free();
                self.closures.push((expr, result));
                types.add(Guess::Function(
                    params.iter().map(|param| self.vars[param.index()]).collect(),
                    result,
                ))
            }
            Op::Var(var) => self.vars[var.index()],
            Op::Capture(capture) => self.captures[capture.index()],
            Op::Field(name) => types.field(args[0], name),
            Op::Deref(_) | Op::Ref { .. } | Op::Bind => args[0],
            Op::Index(callee) => self.index(*callee, args[0], args[1]),
            Op::Unary(_, callee) => self.overloaded(*callee, &args).unwrap_or(args[0]),
            Op::Binary(op, callee) => self.operator(*op, *callee, &args),
            Op::Compound(op, callee) => (self.operator(*op, *callee, &args), unit).1,
            Op::Matches(_) => (types.unify(args[0], args[1]), types.scalar(Scalar::Bool)).1,
            Op::Assign | Op::Seed { .. } => (types.unify(args[0], args[1]), unit).1,
            Op::Call { name, is_method, callee, ty } => {
                let result = self.call(name, *is_method, *callee, &args);
                ty.iter().for_each(|_| {
                    _ = {
                        let written = self.typed(*ty, Guess::Free(None));
                        self.types.unify(result, written)
                    }
                });
                result
            }
            Op::Apply => self.apply(args[0], &args[1..]),
            Op::Let { var, .. } | Op::Alias(var) => {
                (args.first().map(|&value| types.unify(self.vars[var.index()], value)), unit).1
            }
            Op::Block(label) => {
                let value = args.last().copied().unwrap_or(unit);
                // A loop gives what it is left with, and not the `()` of its body.
                let is_loop = expr.args.last().is_some_and(|last| matches!(last.op, Op::While));
                label
                    .and_then(|label| self.labels.remove(&label))
                    .map_or(value, |left| if is_loop { left } else { types.unify(left, value) })
            }
            Op::Break(label) => {
                (types.unify(*self.labels.entry(*label).or_insert(args[0]), args[0]), types.free()).1
            }
            Op::If if args.len() == 3 => types.unify(args[1], args[2]),
            Op::If | Op::While => unit,
            Op::For(head) => {
                self.unify(self.vars[head.counter.index()], &expr.args[0]);
                let sizes =
                    head.clauses.tile.iter().chain(&head.clauses.collapse).chain(&head.clauses.vector_length);
                sizes.for_each(|size| self.answers[size.index()] = Answer::Constant(usize));
                (self.of(&expr.args[1]), unit).1
            }
            Op::Panic(_) | Op::GiveUp => types.free(),
            Op::Payload(variant) => self.payload(args[0], variant),
            Op::Offset(_) | Op::Steps => args.iter().fold(usize, |all, &operand| types.unify(all, operand)),
            Op::Count { .. } => usize,
            Op::Item => {
                let item = types.element(args[0]);
                types.expect(item, |_| Guess::Free(None));
                item
            }
            Op::Element => match (types.get(args[0]), &expr.args[1].op) {
                (Guess::Array(element, _), _) => element,
                (_, Op::Int(n, _)) => types.field(args[0], &n.to_string()),
                _ => types.element(args[0]),
            },
            Op::Subslice => {
                let element = types.element(args[0]);
                types.add(Guess::Array(element, Extent::Slice))
            }
        }
    }

    fn constant(&mut self, hole: Hole) -> Id {
        let spelled = self.spelling(hole).trim_end_matches("()");
        let (owner, name) =
            spelled.rsplit_once("::").map_or((None, spelled), |(owner, name)| (Some(owner), name));
        let known = self.types.hints.constant(None, name).or_else(|| self.types.hints.constant(owner, name));
        let id = match (known, spelled.split_once(" as "), owner) {
            (Some(known), ..) => self.types.spelled(&known.ty, self.generics),
            (_, Some((_, ty)), _) => self.types.spelled(ty, self.generics),
            _ if spelled.contains("cfg!") => self.types.scalar(Scalar::Bool),
            _ if spelled.contains("size_of") => self.types.scalar(Scalar::U64),
            (.., Some(owner)) => self.types.spelled(owner.trim_end_matches("::consts"), self.generics),
            _ => self.types.free(),
        };
        self.answers[hole.index()] = Answer::Constant(id);
        id
    }

    fn construct(&mut self, ty: Hole, variant: &str, fields: &[String], values: &[Id]) -> Id {
        let path = self.spelling(ty);
        let owner = path
            .rsplit_once("::")
            .map(|(owner, _)| owner)
            .filter(|owner| owner.rsplit("::").next().is_some_and(|it| it.starts_with(char::is_uppercase)));
        let id = self
            .types
            .spelled(if variant == "Some" { "Option" } else { owner.unwrap_or(path) }, self.generics);
        let whole = self.payload(id, variant);
        fields.iter().zip(values).for_each(|(name, &value)| {
            _ = {
                let field = self.types.field(whole, name);
                self.types.unify(field, value)
            }
        });
        self.answers[ty.index()] = Answer::Type(id);
        values.get(fields.len()).map_or(id, |&rest| self.types.unify(id, rest))
    }

    fn payload(&mut self, whole: Id, variant: &str) -> Id {
        match self.types.expect(whole, |types| {
            if variant == "Some" {
                Guess::Named("Option".into(), vec![types.free()])
            } else {
                Guess::Record(Vec::new())
            }
        }) {
            Guess::Named(..) => {
                let fields = self.types.fields(whole, variant);
                self.types.add(Guess::Record(fields))
            }
            _ => whole,
        }
    }

    fn index(&mut self, callee: Option<Hole>, base: Id, index: Id) -> Id {
        let extent = match self.types.get(index) {
            Guess::Tuple(parts) => Extent::Axes(parts.len()),
            Guess::Array(_, Extent::Fixed(rank)) => Extent::Axes(rank),
            _ => Extent::Slice,
        };
        let Guess::Array(element, _) = self.types.expect(base, |types| Guess::Array(types.free(), extent))
        else {
            return self.overloaded(callee, &[base, index]).unwrap_or_else(|| self.types.free());
        };
        self.make_indices(index);
        if matches!(self.types.get(index), Guess::Named(..)) {
            self.types.add(Guess::Array(element, Extent::Slice))
        } else {
            element
        }
    }

    /// Makes a `usize` of a number, or of each in a tuple, an array or a range.
    pub fn make_indices(&mut self, index: Id) {
        match self.types.expect(index, |_| Guess::Scalar(Scalar::U64)) {
            Guess::Tuple(parts) | Guess::Named(_, parts) => {
                parts.into_iter().for_each(|part| self.make_indices(part))
            }
            Guess::Array(part, _) => self.make_indices(part),
            _ => {}
        }
    }

    fn operator(&mut self, op: BinaryOp, callee: Option<Hole>, operands: &[Id]) -> Id {
        let bool = self.types.scalar(Scalar::Bool);
        if let Some(result) = self.overloaded(callee, operands) {
            return if op.is_comparison() { self.types.unify(bool, result) } else { result };
        }
        let part = |this: &Self, id| {
            if let Guess::Named(name, parts) = this.types.get(id)
                && name == "Complex"
            {
                Some(parts[0])
            } else {
                None
            }
        };
        let (left, right) = (operands[0], operands[1]);
        match (part(self, left), part(self, right)) {
            _ if op.is_comparison() => (self.types.unify(left, right), bool).1,
            _ if operands.iter().any(|&id| self.is_ndarray(id)) => {
                let [first, second] =
                    [left, right].map(|id| if self.is_ndarray(id) { self.types.element(id) } else { id });
                self.operator(op, None, &[first, second]);
                if self.is_ndarray(left) { left } else { right }
            }
            _ if matches!(op, BinaryOp::Shl | BinaryOp::Shr) => {
                operands.iter().for_each(|&id| {
                    _ = {
                        let integer = self.types.add(Guess::Free(Some(Scalar::U32)));
                        self.types.unify(integer, id)
                    }
                });
                left
            }
            (Some(part), None) => (self.types.unify(part, right), left).1,
            (None, Some(part)) => (self.types.unify(part, left), right).1,
            _ => self.types.unify(left, right),
        }
    }

    /// The result of an operator of a struct's, if that is what it is.
    fn overloaded(&mut self, callee: Option<Hole>, operands: &[Id]) -> Option<Id> {
        let (callee, custom) = (callee?, operands.iter().copied().find(|&id| self.is_custom(id))?);
        let name = self.spelling(callee);
        let is_comparison = crate::builtins::is_method(name) && name.len() == 2;
        let standard = if matches!(name, "eq" | "ne") { "PartialEq" } else { "PartialOrd" };
        if let Guess::Named(ty, _) = self.types.get(custom)
            && is_comparison
            && self.types.hints.lacks(&ty, standard)
        {
            let what = format!(
                "compare `{ty}`s, whose `{standard}` is neither derived nor in an `impl` block with `#[offload]`"
            );
            self.answers[callee.index()] = Answer::Unusable(what);
            return None;
        }
        let found = self.routine(callee, name, operands[0], operands);
        found.or_else(|| {
            (!is_comparison).then(|| {
                let result = if name.ends_with("_assign") {
                    self.types.add(Guess::Tuple(Vec::new()))
                } else if name.starts_with("index") {
                    self.types.free()
                } else {
                    custom
                };
                self.answers[callee.index()] = Answer::Unseen(result);
                result
            })
        })
    }

    fn is_ndarray(&self, id: Id) -> bool {
        matches!(self.types.get(id), Guess::Array(_, Extent::Axes(_)))
    }

    pub fn is_custom(&self, id: Id) -> bool {
        match self.types.get(id) {
            Guess::Named(name, _) => self.types.hints.type_item(&name).is_some(),
            other => matches!(other, Guess::Record(_)),
        }
    }

    /// The result of this file's method or associated function of `owner`, if it has one that takes such arguments.
    pub fn routine(&mut self, callee: Hole, name: &str, owner: Id, args: &[Id]) -> Option<Id> {
        let hints = self.types.hints;
        let candidates = hints.functions(name, false).filter(|function| function.mutates.len() == args.len());
        let fitting: Vec<_> = candidates.filter(|function| self.fits(function, owner, args)).collect();
        let function = *fitting
            .first()
            .filter(|_| fitting.len() == 1 || !matches!(self.types.get(owner), Guess::Free(_)))?;
        Some(self.enter(callee, function, Some(owner), args))
    }

    fn fits(&mut self, function: &Function, owner: Id, args: &[Id]) -> bool {
        let (generics, inputs, _) = self.types.signature(function);
        let is_like = |(a, b): (Id, Id)| match (self.types.get(a), self.types.get(b)) {
            (Guess::Free(None), _) | (_, Guess::Free(None)) => true,
            (Guess::Free(_), other) | (other, Guess::Free(_)) => {
                matches!(other, Guess::Free(_) | Guess::Scalar(_))
            }
            (Guess::Named(a, _), Guess::Named(b, _)) => a == b,
            (Guess::Scalar(a), Guess::Scalar(b)) => a == b,
            (a, b) => std::mem::discriminant(&a) == std::mem::discriminant(&b),
        };
        let is_vague =
            matches!(self.types.get(owner), Guess::Free(_)) && crate::builtins::is_method(&function.name);
        !is_vague
            && [(generics["Self"], owner)]
                .into_iter()
                .chain(inputs.into_iter().zip(args.iter().copied()))
                .all(is_like)
    }

    pub fn enter(&mut self, callee: Hole, function: &'a Function, owner: Option<Id>, args: &[Id]) -> Id {
        let (generics, inputs, result) = self.types.signature(function);
        owner
            .into_iter()
            .zip(generics.get("Self"))
            .for_each(|(owner, &own)| _ = self.types.unify(own, owner));
        inputs.into_iter().zip(args).for_each(|(param, &arg)| _ = self.types.unify(param, arg));
        self.answers[callee.index()] = match function.callee {
            Callee::Routine => Answer::Routine(function, generics),
            _ if function.block.as_ref().is_some_and(|block| block.owner == "Self") => Answer::Unseen(result),
            Callee::Offloaded => {
                Answer::Unusable(format!("call `{}`, which launches kernels itself", function.name))
            }
            Callee::Plain { .. } => {
                let way_out =
                    function.block.as_ref().map_or("mark it `#[offload(routine)]`".into(), |block| {
                        format!("put `#[offload]` on `{}` and on that `impl` block", block.owner)
                    });
                Answer::Unusable(format!("call `{}`, which is not a routine: {way_out}", function.name))
            }
        };
        result
    }

    pub fn apply(&mut self, function: Id, args: &[Id]) -> Id {
        let Guess::Function(params, result) =
            self.types.expect(function, |types| Guess::Function(args.into(), types.free()))
        else {
            return self.types.free();
        };
        params.into_iter().zip(args).for_each(|(param, &arg)| _ = self.types.unify(param, arg));
        if let Some(position) = self.closures.iter().position(|waiting| waiting.1 == result) {
            let (closure, _) = self.closures.remove(position);
            self.unify(result, &closure.args[0]);
        }
        result
    }
}

impl Types<'_> {
    /// New types for a function's type parameters and `Self`, and its inputs and result in terms of those.
    pub fn signature(&mut self, function: &Function) -> (Generics, Vec<Id>, Id) {
        let mut generics = Generics::new();
        if let Some(block) = &function.block {
            self.parameters(&syn::parse_str(&block.generics).unwrap_or_default(), &mut generics);
            let own = self.spelled(&block.self_ty, &generics);
            generics.insert("Self".into(), own);
        }
        let Ok(signature) = syn::parse_str::<syn::Signature>(&function.signature) else {
            return (generics, Vec::new(), self.free());
        };
        self.parameters(&signature.generics, &mut generics);
        let ty = |input: &syn::FnArg| {
            let (syn::FnArg::Receiver(syn::Receiver { ty, .. }) | syn::FnArg::Typed(syn::PatType { ty, .. })) =
                input;
            self.written(ty, &generics)
        };
        let inputs = signature.inputs.iter().map(ty).collect();
        let result = self.result(&signature.output, &generics);
        (generics, inputs, result)
    }
}
