//! Calls of routines, closures and built-in functions.

use super::answers::{Filling, Instance};
use super::ty::Ty;
use super::value::{Kind, Value};
use super::{Flow, Frame, Linker};
use crate::ir::{self, Expr, Hole, Op, Receiver};
use crate::types::Scalar;
use std::rc::Rc;

impl<'a> Linker<'a> {
    pub(super) fn call(&mut self, expr: &'a Expr) -> Flow<Value<'a>> {
        let Op::Call { name, is_method, callee, ty } = &expr.op else {
            let (closure, args) = (self.place(&expr.args[0])?, self.eval_all(&expr.args[1..])?);
            return self.apply(&closure, &args);
        };
        if let Some(hole) = callee.filter(|hole| matches!(self.frame().filling(*hole), Filling::Unseen(_))) {
            return self.call_unseen(name, &expr.args, *is_method, hole);
        }
        match (self.callee(*callee)?, &expr.args[..]) {
            (Some(routine), _) if routine.body.params.len() != expr.args.len() => self
                .refuse(format_args!("order all items by a `{}` that is written by hand", routine.body.name)),
            (Some(routine), [receiver, args @ ..]) if *is_method => {
                let receiver = match routine.body.receiver {
                    Some(Receiver::Mutable) => {
                        self.mutable_place(receiver).map(|place| self.peel(&place).borrowed())
                    }
                    Some(Receiver::Shared) => self.peeled(receiver).map(Value::borrowed),
                    _ => self.peeled(receiver).and_then(|place| self.read(&place)),
                }?;
                let args = [vec![receiver], self.eval_all(args)?].concat();
                self.call_routine(routine, args)
            }
            (Some(routine), args) => self.eval_all(args).and_then(|args| self.call_routine(routine, args)),
            (None, [receiver, args @ ..]) if *is_method => {
                self.method_call(receiver, name, args, [*callee, *ty])
            }
            (None, [Expr { op: Op::Cast(_), args, .. }])
                if name == "of" && self.frame().ty(*ty) == Some(&Ty::Scalar(Scalar::F32)) =>
            {
                self.term(&args[0]).and_then(|number| self.single_by_way_of_double(number))
            }
            (None, args) => self.eval_all(args).and_then(|args| self.associated(name, &args, *ty)),
        }
    }

    /// Absent if the operation is built in.
    pub(super) fn callee(&self, hole: Option<Hole>) -> Flow<Option<&'a Instance>> {
        match hole.map(|hole| self.frame().filling(hole)) {
            Some(Filling::Routine(routine)) => Ok(Some(routine)),
            Some(Filling::Unusable(what)) => self.refuse_callee(what),
            _ => Ok(None),
        }
    }

    /// What a built-in operation acts on, if that is behind a `Deref` of the user's. A launch has already followed that
    /// of a variable which is not `#[offload]`.
    pub(super) fn behind_deref(
        &mut self,
        place: Value<'a>,
        callee: Option<Hole>,
        mutable: bool,
    ) -> Flow<Value<'a>> {
        let Some(Filling::Dereferenced(routines)) = callee.map(|hole| self.frame().filling(hole)) else {
            return Ok(place);
        };
        match (self.kind(&place), &routines[usize::from(mutable)]) {
            (Some(Kind::Array(..) | Kind::Growing), _) => Ok(place),
            (Some(Kind::Struct(_) | Kind::Owner(_) | Kind::Enum(_)), Filling::Routine(routine)) => {
                let pointer = self.call_routine(routine, vec![place.borrowed()])?;
                Ok(self.target(&pointer).unwrap_or(pointer))
            }
            (_, Filling::Unusable(what)) => self.cannot(&place, what),
            _ => self.cannot(&place, "dereference this value"),
        }
    }

    pub(super) fn inline(
        &mut self,
        routine: &'a Instance,
        captures: Rc<[Value<'a>]>,
        args: &[Value<'a>],
    ) -> Flow<Value<'a>> {
        self.frames.push(Frame::new(routine, captures));
        let result = self.enter(self.frames.len() - 1, &routine.body.params, args, &routine.body.value);
        self.frames.pop();
        result
    }

    pub(super) fn apply(&mut self, function: &Value<'a>, args: &[Value<'a>]) -> Flow<Value<'a>> {
        match self.peel(function) {
            Value::Closure(Expr { op: Op::Closure(params), args: body, .. }, frame) if frame < self.frames.len() => {
                self.enter(frame, params, args, &body[0])
            }
            Value::Function(routine, captures) => self.inline(routine, captures, args),
            Value::Opaque(_) => self.refuse(
                "call this function: it is neither a routine nor a closure that an `#[offload]` function passed",
            ),
            _ => self.refuse("call this value"),
        }
    }

    fn enter(
        &mut self,
        frame: usize,
        params: &[ir::Var],
        args: &[Value<'a>],
        body: &'a Expr,
    ) -> Flow<Value<'a>> {
        let caller = std::mem::replace(&mut self.current, frame);
        let bind = |this: &mut Self| {
            params.iter().zip(args).try_for_each(|(&var, arg)| this.declare(var, false, arg, false))
        };
        let bound = self.admit().and_then(|()| bind(self));
        let result = bound.and_then(|()| self.eval(body));
        self.current = caller;
        result
    }
}
