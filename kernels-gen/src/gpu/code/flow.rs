//! How a body's values depend on its counters: what the scheduler and the passes ask about indices.

use super::build::{add, sub};
use crate::analysis::affine::{Atom, Forms, Polynomial};
use crate::gpu::code::{self, Code, Stmt};
use crate::ir::{BinaryOp, UnaryOp};
use crate::low::{self, Expr, Intrinsic, Place, VarId};
use crate::types::Scalar;
use std::collections::{HashMap, HashSet};

/// How a value moves when a counter goes up by one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Stride {
    Fixed,
    /// For most iterations: a wrap-around or a clamp is ignored.
    Step(i64),
    Irregular,
}

impl Stride {
    /// Whether neighbouring iterations mostly touch the same cache line.
    pub fn is_near(self) -> bool {
        matches!(self, Stride::Step(-4..=4))
    }

    pub fn times(self, factor: i64) -> Self {
        match self {
            Stride::Step(step) => Stride::Step(step.saturating_mul(factor)),
            _ => self,
        }
    }

    fn join(self, other: Self, both: fn(i64, i64) -> i64) -> Self {
        match (self, other) {
            (Stride::Fixed, only) | (only, Stride::Fixed) => only,
            (Stride::Step(a), Stride::Step(b)) => Stride::Step(both(a, b)),
            _ => Stride::Irregular,
        }
    }
}

/// The strides of a body's variables along one counter. They guide choices, and prove nothing.
pub struct Strides(HashMap<VarId, Stride>);

impl Strides {
    pub fn new(body: &[Stmt], counter: VarId) -> Self {
        let mut strides = Self(HashMap::from([(counter, Stride::Step(1))]));
        code::walk(body, &mut |stmt| {
            if let Stmt::Let(var, value) | Stmt::Declare(var, value) | Stmt::Assign(var, value) = stmt {
                let stride = strides.of(&Expr::Var(*var)).join(strides.of(value), i64::max);
                strides.0.insert(*var, stride);
            } else if let Stmt::Call(_, args, results) = stmt
                && args.iter().any(|arg| strides.of(arg) != Stride::Fixed)
            {
                strides.0.extend(results.iter().map(|var| (*var, Stride::Irregular)));
            }
        });
        strides
    }

    pub fn of_place(&self, place: &Place) -> Stride {
        let mut stride = Stride::Fixed;
        place.indices(&mut |index| stride = stride.join(self.of(index), i64::saturating_add));
        stride
    }

    pub fn of(&self, expr: &Expr) -> Stride {
        let signed = |expr: &Expr| match *expr {
            Expr::Const(Scalar::U32, leaf) => Some(i64::from(leaf as i32)),
            Expr::Const(ty, leaf) if ty.is_integer() => Some(leaf as i64),
            _ => None,
        };
        let mut parts = Vec::new();
        expr.children(&mut |child| parts.push(self.of(child)));
        let any =
            if parts.iter().all(|part| *part == Stride::Fixed) { Stride::Fixed } else { Stride::Irregular };
        match expr {
            Expr::Var(var) => self.0.get(var).copied().unwrap_or(Stride::Fixed),
            Expr::Cast(..) => parts[0],
            Expr::Unary(UnaryOp::Neg, _) => parts[0].times(-1),
            Expr::Binary(BinaryOp::Add, ..) => parts[0].join(parts[1], i64::saturating_add),
            Expr::Binary(BinaryOp::Sub, ..) => parts[0].join(parts[1].times(-1), i64::saturating_add),
            Expr::Binary(BinaryOp::Mul, left, right) => match (signed(left), signed(right)) {
                (Some(factor), _) => parts[1].times(factor),
                (_, Some(factor)) => parts[0].times(factor),
                _ => any,
            },
            Expr::Binary(BinaryOp::Rem | BinaryOp::BitAnd, ..) if parts[1] == Stride::Fixed => parts[0],
            Expr::Select(_) => parts[1].join(parts[2], i64::max),
            Expr::Call(Intrinsic::Min | Intrinsic::Max, _) => parts[0].join(parts[1], i64::max),
            _ => any,
        }
    }
}

/// The largest expression that [`Definitions::close`] builds. Sharing can make one exponential.
const LARGEST: usize = 200;

/// What a body's variables stand for.
pub struct Definitions<'a> {
    lets: HashMap<VarId, &'a Expr>,
    /// The variables that change, and those that something other than an expression defines.
    opaque: HashSet<VarId>,
    /// The end of each of the body's loops, by its counter.
    pub loops: HashMap<VarId, &'a Expr>,
}

impl<'a> Definitions<'a> {
    pub fn new(body: &'a [Stmt]) -> Self {
        let mut all = Self { lets: HashMap::new(), opaque: HashSet::new(), loops: HashMap::new() };
        code::walk(body, &mut |stmt| match stmt {
            Stmt::Let(var, value) => _ = all.lets.insert(*var, value),
            Stmt::Assign(var, _) => _ = all.opaque.insert(*var),
            Stmt::For(inner) => _ = all.loops.insert(inner.counter, &inner.end),
            _ => all.opaque.extend(stmt.defined()),
        });
        all
    }

    /// The value of a variable that a `Let` defines, and any other expression as it is.
    pub fn resolve<'b>(&'b self, expr: &'b Expr) -> &'b Expr {
        match expr {
            Expr::Var(var) => self.lets.get(var).map_or(expr, |value| self.resolve(value)),
            _ => expr,
        }
    }

    /// `expr` in terms of counters and of what is defined outside the body, unless it depends on a load or
    /// on a variable that changes.
    pub fn close(&self, expr: &Expr) -> Option<Expr> {
        let mut closed = expr.clone();
        self.close_within(&mut closed, &mut 0).then_some(closed)
    }

    fn close_within(&self, expr: &mut Expr, size: &mut usize) -> bool {
        *size += 1;
        match expr {
            _ if *size > LARGEST => false,
            Expr::Load(_) => false,
            Expr::Var(var) => match self.lets.get(var) {
                Some(&value) => {
                    *expr = value.clone();
                    self.close_within(expr, size)
                }
                None => !self.opaque.contains(var),
            },
            _ => {
                let mut closed = true;
                expr.children_mut(&mut |child| closed = closed && self.close_within(child, size));
                closed
            }
        }
    }

    /// The exact factor of `counter` in a closed index, and the greatest value of the rest, if the index is
    /// a sum of multiples of counters with constant ends.
    pub fn split(&self, index: &Expr, counter: VarId) -> Option<(u64, u64)> {
        match index {
            Expr::Const(_, leaf) => Some((0, *leaf)),
            Expr::Var(var) if *var == counter => Some((1, 0)),
            Expr::Var(var) => Some((0, self.loops.get(var)?.leaf()?.saturating_sub(1))),
            Expr::Cast(Scalar::U32 | Scalar::U64, operand) => self.split(operand, counter),
            Expr::Binary(op, left, right) => {
                let (a, b) = (self.split(left, counter)?, self.split(right, counter)?);
                match (op, left.leaf().or(right.leaf())) {
                    (BinaryOp::Add, _) => Some((a.0.checked_add(b.0)?, a.1.checked_add(b.1)?)),
                    (BinaryOp::Mul, Some(factor)) => {
                        Some(((a.0 + b.0).checked_mul(factor)?, a.1.checked_mul(b.1)?))
                    }
                    _ => None,
                }
            }
            _ => None,
        }
    }
}

/// The normal forms of the integers in `body`, which prove indices equal or a constant apart.
pub fn forms(code: &Code, body: &[Stmt]) -> Forms {
    let mut definitions = Vec::new();
    code::walk(body, &mut |stmt| match stmt {
        Stmt::Let(var, value) if code.ty(*var).is_integer() => {
            definitions.push(low::Stmt::Let(*var, value.clone()))
        }
        Stmt::Declare(var, _) | Stmt::Assign(var, _) => {
            definitions.push(low::Stmt::Declare(*var, Expr::FALSE))
        }
        _ => {}
    });
    Forms::modular(&code.kernel, &definitions)
}

impl Code {
    /// The greatest of 1, 2 and 4 that divides a variable, if it is an input that is known not to be zero.
    fn divisor(&self, var: VarId) -> Option<u64> {
        let (_, input) = self.inputs.iter().find(|(known, _)| *known == var)?;
        self.alignment.inputs.iter().find(|(known, _)| known == input).map(|(_, divisor)| *divisor)
    }

    /// Whether a form is a multiple of `run`, which is 2 or 4, given that the variables in `multiples` are.
    pub fn is_multiple(&self, forms: &Forms, form: &Polynomial, run: u64, multiples: &[VarId]) -> bool {
        let divisor = |atom: &Atom| match forms.meaning(*atom) {
            (Expr::Var(var), _) if multiples.contains(var) => run,
            (Expr::Var(var), _) => self.divisor(*var).unwrap_or(1),
            // Widening keeps the low bits.
            (Expr::Cast(Scalar::U64, operand), [form])
                if self.type_of(operand).is_integer() && self.is_multiple(forms, form, run, multiples) =>
            {
                run
            }
            _ => 1,
        };
        form.terms().all(|(atoms, factor)| {
            atoms.iter().map(divisor).fold(factor as u64, u64::wrapping_mul).is_multiple_of(run)
        })
    }

    /// Whether a stride is known not to be zero, so that the steps of a loop touch different elements.
    pub fn is_nonzero(&self, forms: &Forms, stride: &Polynomial) -> bool {
        let is_nonzero =
            |atom| matches!(forms.meaning(atom).0, Expr::Var(var) if self.divisor(*var).is_some());
        matches!(stride.terms().collect::<Vec<_>>()[..], [(atoms, factor)] if match *atoms {
            [] => factor as i32 != 0,
            [atom] => factor.unsigned_abs() == 1 && is_nonzero(atom),
            _ => false,
        })
    }
}

/// Replaces variables by values.
pub fn substitute(expr: &Expr, values: &[(VarId, Expr)]) -> Expr {
    let mut expr = expr.clone();
    expr.rewrite(&mut |part| {
        if let Some((_, value)) = values.iter().find(|(var, _)| *part == Expr::Var(*var)) {
            *part = value.clone();
        }
    });
    expr.simplify();
    expr
}

/// The start and the end of a range, from the count that the linker gives it.
pub fn bounds(count: &Expr) -> Option<[Expr; 2]> {
    match count {
        // `max(end, start) - start`
        Expr::Binary(BinaryOp::Sub, greater, start) => match &**greater {
            Expr::Call(Intrinsic::Max, ends) if ends[1] == **start => {
                Some([ends[1].clone(), ends[0].clone()])
            }
            _ => None,
        },
        // `if start <= last { last - start + 1 } else { 0 }`
        Expr::Select(parts) => match &**parts {
            [Expr::Binary(BinaryOp::Le, start, last), then, Expr::Const(ty, 0)] => {
                let one = Expr::Const(*ty, 1);
                (*then == add(&sub(last, start), &one)).then(|| [(**start).clone(), add(last, &one)])
            }
            _ => None,
        },
        _ => None,
    }
}
