//! Evaluates expressions, in Rust's order.

use super::answers::Filling;
use super::term::{Atom, Term};
use super::ty::Ty;
use super::value::{Kind, Value};
use super::{Flow, Linker, MOST_OPERATIONS};
use crate::ir::{self, Expr, Hole, Op};
use crate::types::Scalar;

impl<'a> Linker<'a> {
    pub(super) fn eval(&mut self, expr: &'a Expr) -> Flow<Value<'a>> {
        self.at(expr, |this| {
            let place = this.locate(expr)?;
            if expr.is_place() { this.read(&place) } else { Ok(place) }
        })
    }

    /// The place that an expression names, or else its value.
    pub(super) fn place(&mut self, expr: &'a Expr) -> Flow<Value<'a>> {
        self.at(expr, |this| this.locate(expr))
    }

    /// Like [`Self::place`], but a value is put where it can be changed.
    pub(super) fn mutable_place(&mut self, expr: &'a Expr) -> Flow<Value<'a>> {
        match self.place(expr)? {
            place if expr.is_place() || matches!(place, Value::Ref(_)) => Ok(place),
            value => self.temporary(&value, "temporary"),
        }
    }

    pub(super) fn peeled(&mut self, expr: &'a Expr) -> Flow<Value<'a>> {
        self.place(expr).map(|place| self.peel(&place))
    }

    pub(super) fn term(&mut self, expr: &'a Expr) -> Flow<Term<'a>> {
        let place = self.place(expr)?;
        self.scalar(&place)
    }

    pub(super) fn eval_all(&mut self, exprs: &'a [Expr]) -> Flow<Vec<Value<'a>>> {
        exprs.iter().map(|expr| self.eval(expr)).collect()
    }

    fn at<T>(&mut self, expr: &Expr, run: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.frame().at;
        self.frame_mut().at = expr.at.unwrap_or(outer);
        let result = run(self);
        self.frame_mut().at = outer;
        result
    }

    /// Each arm is a call, so that the frame of this function, which recurses deeply, is small.
    fn locate(&mut self, expr: &'a Expr) -> Flow<Value<'a>> {
        use Op::*;
        self.operations += 1;
        match expr.op {
            _ if self.operations > MOST_OPERATIONS => self.refuse(format_args!(
                "have more than {MOST_OPERATIONS} operations once its routines are inlined and its short loops \
                 unrolled; a routine that takes and returns no reference to an array is not inlined if it is large"
            )),
            Unary(_, Some(hole)) | Binary(_, Some(hole)) | Compound(_, Some(hole)) | Index(Some(hole))
                if matches!(self.frame().filling(hole), Filling::Unseen(_)) =>
            {
                self.call_unseen(self.frame().spelling(hole), &expr.args, matches!(expr.op, Compound(..)), hole)
            }
            Var(var) => Ok(self.frame().vars[var.index()].clone()),
            Capture(capture) => Ok(self.frame().captures[capture.index()].clone()),
            Const(hole) => self.constant(hole),
            Bool(_) | Int(..) | Float(..) | Cast(_) => self.number(expr),
            Tuple | Array | Repeat(_) | Construct { .. } | Option | Range { .. } | Closure(_) => self.aggregate(expr),
            Field(_) | Index(_) | Deref(_) | Ref { .. } | Bind => self.projection(expr),
            Unary(..) | Binary(..) | Compound(..) | Assign | Matches(_) | Offset(_) => self.operation(expr),
            Call { .. } | Apply => self.call(expr),
            Let { .. } | Alias(_) | Seed { .. } => self.binding(expr).map(|()| Value::unit()),
            Block(_) | Break(_) | If | Panic(_) | GiveUp => self.control(expr),
            While => self.while_loop(&expr.args[0], &expr.args[1]),
            For(ref head) => self.for_loop(head, &expr.args[0], &expr.args[1]),
            Is(_) | Payload(_) => self.variant(expr),
            Steps | Count { .. } | Item | Element | Subslice => self.items(expr),
        }
    }

    fn projection(&mut self, expr: &'a Expr) -> Flow<Value<'a>> {
        match (&expr.op, &expr.args[..]) {
            (Op::Field(name), [base]) => self.place(base).and_then(|base| self.field(&base, name)),
            (Op::Index(callee), [base, index]) => {
                let (base, index) = (self.peeled(base)?, self.eval(index)?);
                match self.callee(*callee)? {
                    Some(routine) => {
                        let part = self.call_routine(routine, vec![base.borrowed(), index])?;
                        Ok(self.target(&part).unwrap_or(part))
                    }
                    None => {
                        let mutable =
                            callee.is_some_and(|hole| self.frame().spelling(hole).ends_with("_mut"));
                        self.behind_deref(base, *callee, mutable).and_then(|array| self.index(&array, &index))
                    }
                }
            }
            (Op::Deref(callee), [pointer]) => {
                let (pointer, _) = (self.place(pointer)?, self.callee(*callee)?);
                let mutable = callee.is_some_and(|hole| self.frame().spelling(hole).ends_with("_mut"));
                let place = self.target(&pointer).unwrap_or(pointer);
                self.behind_deref(place, *callee, mutable)
            }
            (Op::Ref { mutable: true }, [place]) => self.mutable_place(place).map(Value::borrowed),
            (Op::Ref { .. }, [place]) => self.place(place).map(Value::borrowed),
            (Op::Bind, [place, enclosing @ ..]) => {
                let mut is_borrowed = false;
                for whole in enclosing {
                    is_borrowed |= self.place(whole).map(|whole| self.target(&whole))?.is_some();
                }
                if is_borrowed { self.place(place).map(Value::borrowed) } else { self.eval(place) }
            }
            _ => unreachable!("not a projection"),
        }
    }

    fn number(&mut self, expr: &'a Expr) -> Flow<Value<'a>> {
        let hole = match expr.op {
            Op::Bool(value) => return Ok(self.bool(value).into()),
            Op::Int(_, hole) | Op::Float(_, hole) => hole,
            Op::Cast(hole) => Some(hole),
            _ => unreachable!("not a number"),
        };
        match hole.map_or(Some(const { &Ty::Scalar(Scalar::U64) }), |hole| self.frame().ty(Some(hole))) {
            Some(Ty::Scalar(ty)) => self.number_as(expr, *ty).map(Value::from),
            Some(Ty::Code(code)) => Ok(Value::parts(Kind::Code(code), [self.number_as(expr, code.scalar)?])),
            _ => self.refuse("use a number of this type"),
        }
    }

    fn number_as(&mut self, expr: &'a Expr, ty: Scalar) -> Flow<Term<'a>> {
        let Op::Float(digits, _) = &expr.op else {
            return match expr.op {
                Op::Int(value, _) => Ok(self.code.number(ty, value)),
                _ => Ok(self.term(&expr.args[0])?.cast(ty)),
            };
        };
        let leaf = match ty {
            Scalar::F32 => digits.parse().map(|value: f32| value.to_bits().into()),
            _ => digits.parse().map(f64::to_bits),
        };
        leaf.map(|leaf| self.code.constant(ty, leaf))
            .or_else(|_| self.refuse(format_args!("read the literal `{digits}`")))
    }

    fn constant(&mut self, hole: Hole) -> Flow<Value<'a>> {
        let path = self.frame().spelling(hole);
        let name = path.rsplit([':', ' ']).next().unwrap_or(path);
        match self.frame().filling(hole) {
            Filling::Value(ty, leaves) if ty.obstacle().is_none() => {
                let mut leaves = leaves.iter();
                let mut leaf = |ty, _: &str| self.code.constant(ty, *leaves.next().unwrap_or(&0)).into();
                Ok(match Value::build(ty, "", &mut leaf) {
                    Value::Parts(Kind::Array(..), parts) => Value::Parts(Kind::Array(name, None), parts),
                    value => value,
                })
            }
            Filling::Unseen(ty) => self.unseen_constant(name, ty),
            Filling::Routine(routine) => self.call_routine(routine, Vec::new()),
            Filling::Function(routine) => Ok(Value::Function(routine, std::rc::Rc::new([]))),
            Filling::Unusable(what) => self.refuse_callee(what),
            _ => self.refuse(format_args!("use the constant `{path}`")),
        }
    }

    fn aggregate(&mut self, expr: &'a Expr) -> Flow<Value<'a>> {
        let args = &expr.args[..];
        Ok(match &expr.op {
            Op::Tuple => Value::parts(Kind::Tuple, self.eval_all(args)?),
            Op::Array => Value::parts(Kind::ARRAY, self.eval_all(args)?),
            Op::Range { inclusive } => Value::parts(Kind::Range(*inclusive), self.eval_all(args)?),
            Op::Repeat(ty) => match (&args[0].op, self.frame().ty(Some(*ty))) {
                // A `None` knows its payload's type only from the array's.
                (Op::Option, Some(array)) if args[0].args.is_empty() => Value::zero(self.code, array),
                _ => Value::Repeat(self.eval(&args[0])?.into(), self.array_len(Some(*ty))?),
            },
            Op::Option if args.is_empty() => self.none(),
            Op::Option => Value::option(self.bool(true), self.eval(&args[0])?),
            Op::Closure(_) => Value::Closure(expr, self.current),
            Op::Construct { ty, variant, fields } => {
                let given = self.eval_all(&args[..fields.len()])?;
                let rest = args.get(fields.len()).map_or(Ok(Value::Undefined), |rest| self.place(rest))?;
                self.construct(
                    *ty,
                    variant,
                    &|this, name| match fields.iter().position(|known| known == name) {
                        Some(n) => Ok(given[n].clone()),
                        None => this.field(&rest, name).and_then(|part| this.read(&part)),
                    },
                )?
            }
            _ => unreachable!("not an aggregate"),
        })
    }

    pub(super) fn array_len(&self, ty: Option<Hole>) -> Flow<usize> {
        match self.frame().ty(ty) {
            Some(Ty::Array(_, len)) => Ok(*len),
            _ => self.refuse("make an array of this type"),
        }
    }

    fn operation(&mut self, expr: &'a Expr) -> Flow<Value<'a>> {
        match (&expr.op, &expr.args[..]) {
            (Op::Unary(op, callee), [operand]) => match (self.eval(operand)?, self.callee(*callee)?) {
                (operand, Some(routine)) => self.call_routine(routine, vec![operand]),
                (operand, None) => self.unary(*op, &operand),
            },
            (Op::Binary(op, callee), operands) => match (self.eval_all(operands)?, self.callee(*callee)?) {
                (operands, Some(routine)) => self.call_routine(routine, operands),
                (operands, None) => self.binary(*op, &operands[0], &operands[1]),
            },
            (Op::Compound(op, callee), [place, value]) => {
                if let Some(routine) = self.callee(*callee)? {
                    let args = vec![self.place(place)?.borrowed(), self.eval(value)?];
                    return self.call_routine(routine, args);
                }
                let (value, place) = (self.eval(value)?, self.peeled(place)?);
                if matches!(place, Value::Strided { .. }) {
                    return self.update(&place, Some(*op), &value).map(|()| Value::unit());
                }
                let result = self.binary(*op, &place, &value)?;
                self.write(&place, &result).map(|()| Value::unit())
            }
            (Op::Assign, [place, value]) => {
                let (value, place) = (self.eval(value)?, self.place(place)?);
                self.write(&place, &value).map(|()| Value::unit())
            }
            (Op::Matches(op), [value, pattern]) => {
                let value = self.peeled(value)?;
                if let Op::Int(_, None) | Op::Float(_, None) = pattern.op {
                    let number = self.scalar(&value)?;
                    return Ok(number.binary(*op, self.number_as(pattern, number.ty)?).into());
                }
                self.eval(pattern).and_then(|constant| self.binary(*op, &value, &constant))
            }
            (Op::Offset(op), [left, right]) => Ok(self.term(left)?.binary(*op, self.term(right)?).into()),
            _ => unreachable!("not an operation"),
        }
    }

    pub(super) fn swap(&mut self, first: &Value<'a>, second: &Value<'a>) -> Flow<()> {
        let (old_first, old_second) = (self.read(first)?, self.read(second)?);
        self.write(first, &old_second)?;
        self.write(second, &old_first)
    }

    fn binding(&mut self, expr: &'a Expr) -> Flow<()> {
        match (&expr.op, &expr.args[..]) {
            (Op::Let { var, .. }, []) => self.declare(*var, true, &Value::Undefined, true),
            (Op::Let { var, mutable, kept }, [value]) => {
                self.eval(value).and_then(|value| self.declare(*var, *mutable, &value, *kept))
            }
            (Op::Alias(var), [place]) => {
                self.place(place).map(|place| self.frame_mut().vars[var.index()] = place)
            }
            (Op::Seed { is_first }, [variable, value]) => {
                let (value, variable) = (self.eval(value)?, self.place(variable)?);
                self.seed(&variable, &value, *is_first)
            }
            _ => unreachable!("not a binding"),
        }
    }

    /// A variable that is `kept` stays in the output even where it is used only once.
    pub(super) fn declare(&mut self, var: ir::Var, mutable: bool, value: &Value<'a>, kept: bool) -> Flow<()> {
        let name = &self.frame().instance.body.vars[var.index()];
        if !mutable && !name.is_empty() {
            self.name(value, name, kept);
        }
        let array = Kind::Array(name, Some(self.frame().site(var.0)));
        self.frame_mut().vars[var.index()] = self.variable(value, name, array, mutable)?;
        Ok(())
    }

    fn name(&self, value: &Value<'a>, name: &str, kept: bool) {
        match value {
            Value::Scalar(Term { atom: Atom::Var(var), .. }) if kept => self.code.name(*var, name),
            Value::Scalar(term) => _ = term.hint(name),
            Value::Parts(kind, parts) if !value.is_constant() => {
                parts.iter().enumerate().for_each(|(n, part)| self.name(part, &kind.name(name, n), kept));
            }
            Value::Ref(target) => match **target {
                Value::Slice { start, len, .. } => {
                    _ = (start.hint(&format!("{name}_start")), len.hint(&format!("{name}_len")))
                }
                Value::Memory { index, .. } => _ = index.hint(&format!("{name}_index")),
                _ => {}
            },
            _ => {}
        }
    }

    fn control(&mut self, expr: &'a Expr) -> Flow<Value<'a>> {
        let sequence = |this: &mut Self| {
            let Some((last, before)) = expr.args.split_last() else { return Ok(Value::unit()) };
            before.iter().try_for_each(|item| this.place(item).map(drop))?;
            this.eval(last)
        };
        match (&expr.op, &expr.args[..]) {
            (Op::Block(None), _) => sequence(self),
            (Op::Block(Some(label)), _) => self.block(|this, end| {
                this.frame_mut().blocks.insert(*label, end);
                sequence(this)
            }),
            (Op::Break(label), [value]) => {
                self.eval(value).and_then(|value| self.leave(self.frame().blocks[label], value))
            }
            (Op::If, [condition, then]) => {
                let condition = self.term(condition)?;
                self.when(condition, |this| this.place(then).map(drop)).map(|()| Value::unit())
            }
            (Op::If, [condition, then, otherwise]) => {
                let condition = self.term(condition)?;
                self.either(condition, |this| this.eval(then), |this| this.eval(otherwise))
            }
            (Op::Panic(format), args) => self.eval_all(args).and_then(|args| self.panic(format, &args)),
            (Op::GiveUp, [condition]) => {
                let condition = self.term(condition)?;
                self.check(!condition, crate::low::Fault::GIVES_UP, &[]).map(|()| Value::unit())
            }
            _ => unreachable!("not control flow"),
        }
    }

    /// `left && right()`.
    pub(super) fn and(
        &mut self,
        left: Term<'a>,
        right: impl FnOnce(&mut Self) -> Flow<Term<'a>>,
    ) -> Flow<Term<'a>> {
        let both =
            self.either(left, |this| right(this).map(Value::from), |this| Ok(this.bool(false).into()))?;
        self.scalar(&both)
    }
}
