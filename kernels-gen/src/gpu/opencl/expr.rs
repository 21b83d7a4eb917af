//! Prints expressions so that C computes what Rust does.
//!
//! C widens narrow integers to `int` and leaves signed overflow undefined, so wrapping arithmetic is done
//! unsigned and cast back. The text of an expression always has its Rust value, though perhaps as an `int`.

use super::Printer;
use super::types::{field_names, scalar, unsigned};
use crate::gpu::code::build::{and, sub};
use crate::gpu::code::{Home, Query, Scratch};
use crate::ir::{BinaryOp, UnaryOp};
use crate::low::{Expr, Intrinsic, Math, Place, Step, fold};
use crate::types::{Scalar, Type};

/// How tightly an expression binds, loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Choice,
    Or,
    And,
    Comparison,
    /// Shifts and bitwise operators, whose order in C few remember.
    Bits,
    Sum,
    Product,
    Prefix,
    Atom,
}

struct Text(Level, String);

impl Text {
    fn at_least(self, level: Level) -> String {
        if self.0 >= level { self.1 } else { format!("({})", self.1) }
    }

    fn cast(self, ty: Scalar) -> Text {
        Text(Level::Prefix, format!("({}){}", scalar(ty), self.at_least(Level::Prefix)))
    }

    fn prefixed(self, symbol: char) -> Text {
        let level = if self.1.starts_with(symbol) { Level::Atom } else { Level::Prefix };
        Text(Level::Prefix, format!("{symbol}{}", self.at_least(level)))
    }
}

fn infix(left: Text, op: BinaryOp, right: Text, logical: bool) -> Text {
    use Level::*;
    let (symbol, level, operands) = match op {
        BinaryOp::BitOr if logical => ("||", Or, [if left.0 == Or { Or } else { Comparison }, Comparison]),
        BinaryOp::BitAnd if logical => ("&&", And, [And, And]),
        BinaryOp::BitXor if logical => ("!=", Comparison, [Sum, Sum]),
        BinaryOp::Add | BinaryOp::Sub => (op.symbol(), Sum, [Sum, Product]),
        BinaryOp::Mul | BinaryOp::Div | BinaryOp::Rem => (op.symbol(), Product, [Product, Prefix]),
        _ if op.is_comparison() => (op.symbol(), Comparison, [Sum, Sum]),
        _ => (op.symbol(), Bits, [Prefix, Prefix]),
    };
    Text(level, format!("{} {symbol} {}", left.at_least(operands[0]), right.at_least(operands[1])))
}

fn call(name: &str, args: impl IntoIterator<Item = Text>) -> Text {
    Text(Level::Atom, format!("{name}({})", args.into_iter().map(|arg| arg.1).collect::<Vec<_>>().join(", ")))
}

pub fn literal(ty: Scalar, leaf: u64) -> String {
    let float = fold::float(ty, leaf);
    let sign = if float.is_sign_negative() { "-" } else { "" };
    let widen = if ty == Scalar::F64 { "(double)" } else { "" };
    match ty {
        Scalar::Bool => (leaf != 0).to_string(),
        // The bits of `NAN` are the compiler's choice.
        Scalar::F32 if float.is_nan() => format!("as_float({leaf:#x}u)"),
        Scalar::F64 if float.is_nan() => format!("as_double({leaf:#x}ul)"),
        _ if ty.is_float() && float.is_infinite() => format!("{sign}{widen}INFINITY"),
        Scalar::F32 => format!("{:?}f", float as f32),
        Scalar::F64 => format!("{float:?}"),
        Scalar::U32 if leaf == u32::MAX.into() => "UINT_MAX".to_owned(),
        Scalar::U64 if leaf == u64::MAX => "ULONG_MAX".to_owned(),
        Scalar::I32 if leaf as i32 == i32::MIN => "INT_MIN".to_owned(),
        Scalar::I64 if leaf as i64 == i64::MIN => "LONG_MIN".to_owned(),
        Scalar::U32 => format!("{leaf}u"),
        Scalar::U64 => format!("{leaf}ul"),
        Scalar::I64 => format!("{}l", leaf as i64),
        _ => fold::integer(ty, leaf).to_string(),
    }
}

/// Whether C's own operator could overflow a signed type, or leave a narrow one.
fn wraps(expr: &Expr, ty: Scalar) -> bool {
    use BinaryOp::*;
    let grows =
        matches!(expr, Expr::Binary(Add | Sub | Mul | Shl, ..) | Expr::Unary(UnaryOp::Neg | UnaryOp::Not, _));
    grows && ty.is_integer() && !matches!(ty, Scalar::U32 | Scalar::U64)
}

impl Printer<'_> {
    pub fn expr(&mut self, expr: &Expr) -> String {
        self.text(expr).1
    }

    /// An expression as a value of exactly its own type, which an overloaded function needs.
    pub fn exact(&mut self, expr: &Expr) -> String {
        self.typed(expr).1
    }

    /// `place = value`, or the shorter `place += ..`.
    pub fn assignment(&mut self, place: &Expr, value: &Expr) -> String {
        let ty = self.code.type_of(place);
        match value {
            Expr::Binary(op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul), left, right)
                if **left == *place && !wraps(value, ty) =>
            {
                format!("{} {}= {}", self.expr(place), op.symbol(), self.expr(right))
            }
            _ => format!("{} = {}", self.expr(place), self.expr(value)),
        }
    }

    pub fn place(&mut self, place: &Place) -> String {
        let mut text = format!("{}[{}]", self.array_name(place.array), self.index(&place.index));
        let mut ty = &self.code.arrays[place.array.0].element;
        for step in &place.path {
            let (part, inner) = match (step, ty) {
                (Step::Field(field), Type::Record(record)) => {
                    (field_names(record).swap_remove(*field), &record.fields[*field].ty)
                }
                (Step::Element(index), Type::Array(element, _)) => {
                    (format!("at[{}]", self.index(index)), &**element)
                }
                _ => unreachable!("the path follows the type"),
            };
            (text, ty) = (format!("{text}.{part}"), inner);
        }
        text
    }

    fn index(&mut self, index: &Expr) -> String {
        match index {
            Expr::Const(_, leaf @ 0..0x8000_0000) => leaf.to_string(),
            _ => self.expr(index),
        }
    }

    fn typed(&mut self, expr: &Expr) -> Text {
        let (ty, text) = (self.code.type_of(expr), self.text(expr));
        if ty.bytes() < 4 && !matches!(expr, Expr::Var(_) | Expr::Load(_)) { text.cast(ty) } else { text }
    }

    fn text(&mut self, expr: &Expr) -> Text {
        let ty = self.code.type_of(expr);
        match expr {
            _ if wraps(expr, ty) => self.unsigned(expr, ty).cast(ty),
            Expr::Const(_, leaf) => {
                let text = literal(ty, *leaf);
                Text(if text.starts_with(['-', '(']) { Level::Prefix } else { Level::Atom }, text)
            }
            Expr::Var(var) => match self.code.queries.iter().find(|(asked, ..)| asked == var) {
                Some(&(_, query, dimension)) => self::query(query, dimension, ty),
                None => Text(Level::Atom, self.var(*var)),
            },
            Expr::Param(_) => unreachable!("lowering turns parameters into inputs"),
            Expr::Load(place)
                if matches!(self.code.home(place.array), Home::Scratch(_, Scratch::Mailbox)) =>
            {
                Text(Level::Atom, format!("{}(&{})", self.helpers.collect(), self.place(place)))
            }
            Expr::Load(place) => Text(Level::Atom, self.place(place)),
            Expr::Unary(UnaryOp::Neg, operand) => self.text(operand).prefixed('-'),
            Expr::Unary(UnaryOp::Not, operand) => {
                self.text(operand).prefixed(if ty == Scalar::Bool { '!' } else { '~' })
            }
            Expr::Binary(BinaryOp::Rem, left, right) if ty.is_float() => {
                call("fmod", [self.text(left), self.text(right)])
            }
            Expr::Binary(BinaryOp::Div, one, root)
                if self.code.kernel.fast_math && is_one(one) && is_root(root) =>
            {
                let mut square = Vec::new();
                root.children(&mut |operand| square.push(self.text(operand)));
                call("rsqrt", square)
            }
            Expr::Binary(op @ (BinaryOp::Shl | BinaryOp::Shr), left, amount) => {
                infix(self.text(left), *op, self.amount(amount, ty), false)
            }
            // Narrowing leaves `x - 1` as `x + 4294967295u`.
            Expr::Binary(BinaryOp::Add, left, right)
                if matches!(**right, Expr::Const(Scalar::U32, 0xffff_0000..)) =>
            {
                let less = Expr::Const(ty, fold::unary(UnaryOp::Neg, ty, right.leaf().unwrap_or(0)));
                infix(self.text(left), BinaryOp::Sub, self.text(&less), false)
            }
            Expr::Binary(op, left, right) => {
                infix(self.text(left), *op, self.text(right), ty == Scalar::Bool)
            }
            Expr::Cast(_, operand) => match self.code.type_of(operand) {
                from if from.is_float() && !ty.is_float() => {
                    call(&self.helpers.saturate(from, ty), [self.text(operand)])
                }
                _ => self.text(operand).cast(ty),
            },
            Expr::Select(parts) => {
                let [condition, then, otherwise] = parts.each_ref().map(|part| self.text(part));
                Text(
                    Level::Choice,
                    format!(
                        "{} ? {} : {}",
                        condition.at_least(Level::Or),
                        then.at_least(Level::Or),
                        otherwise.1
                    ),
                )
            }
            Expr::Call(intrinsic, args) => self.intrinsic(*intrinsic, args),
        }
    }

    /// An unsigned number of at least 32 bits whose low bits are those of `expr`.
    fn unsigned(&mut self, expr: &Expr, ty: Scalar) -> Text {
        let wide = if ty.bytes() == 8 { Scalar::U64 } else { Scalar::U32 };
        match expr {
            Expr::Binary(BinaryOp::Shl, left, amount) => {
                infix(self.unsigned(left, ty), BinaryOp::Shl, self.amount(amount, ty), false)
            }
            Expr::Binary(op, left, right) if wraps(expr, ty) => {
                infix(self.unsigned(left, ty), *op, self.unsigned(right, ty), false)
            }
            Expr::Unary(op, operand) => {
                self.unsigned(operand, ty).prefixed(if *op == UnaryOp::Neg { '-' } else { '~' })
            }
            _ => self.text(&self.code.cast(wide, expr.clone())),
        }
    }

    /// OpenCL masks a shift's amount as Rust does, but by the width after promotion.
    fn amount(&mut self, amount: &Expr, ty: Scalar) -> Text {
        let mask = 8 * ty.bytes() as u64 - 1;
        match amount {
            Expr::Const(_, leaf) => Text(Level::Atom, (leaf & mask).to_string()),
            _ if ty.bytes() < 4 => {
                infix(self.text(amount), BinaryOp::BitAnd, Text(Level::Atom, mask.to_string()), false)
            }
            _ => self.text(amount),
        }
    }

    fn intrinsic(&mut self, intrinsic: Intrinsic, args: &[Expr]) -> Text {
        let ty = self.code.type_of(&args[0]);
        let name = match intrinsic {
            Intrinsic::Min | Intrinsic::Max if ty == Scalar::Bool => {
                let op = if intrinsic == Intrinsic::Min { BinaryOp::BitAnd } else { BinaryOp::BitOr };
                return infix(self.text(&args[0]), op, self.text(&args[1]), true);
            }
            Intrinsic::TrailingZeros => {
                let [x, one] = [self.code.cast(unsigned(ty), args[0].clone()), Expr::Const(unsigned(ty), 1)];
                let below = and(&Expr::Unary(UnaryOp::Not, Box::new(x.clone())), &sub(&x, &one));
                return self.intrinsic(Intrinsic::CountOnes, &[below]);
            }
            Intrinsic::CountOnes => return call("popcount", [self.typed(&args[0])]).cast(Scalar::U32),
            Intrinsic::LeadingZeros => return call("clz", [self.typed(&args[0])]).cast(Scalar::U32),
            Intrinsic::Min => (if ty.is_float() { "fmin" } else { "min" }).to_owned(),
            Intrinsic::Max => (if ty.is_float() { "fmax" } else { "max" }).to_owned(),
            Intrinsic::Overflows(op) => self.helpers.overflows(op, ty),
            Intrinsic::Reinterpret(to) => format!("as_{}", scalar(to)),
            Intrinsic::Math(function) => math(function).to_owned(),
            Intrinsic::Rank => unreachable!("a sort has been planned"),
        };
        call(&name, args.iter().map(|arg| self.typed(arg)))
    }
}

fn is_one(expr: &Expr) -> bool {
    matches!(*expr, Expr::Const(ty, leaf) if ty.is_float() && fold::float(ty, leaf) == 1.0)
}

fn is_root(expr: &Expr) -> bool {
    matches!(expr, Expr::Call(Intrinsic::Math(Math::Sqrt), _))
}

fn math(function: Math) -> &'static str {
    match function {
        Math::Abs => "fabs",
        Math::ExpM1 => "expm1",
        Math::Ln => "log",
        Math::Ln1p => "log1p",
        Math::MulAdd => "fma",
        Math::Powf => "pow",
        Math::RoundTiesEven => "rint",
        _ => function.method(),
    }
}

/// The functions give a `size_t`, whose width varies.
fn query(query: Query, dimension: usize, ty: Scalar) -> Text {
    let name = match query {
        Query::GlobalId => "get_global_id",
        Query::LocalId => "get_local_id",
        Query::GroupId => "get_group_id",
        Query::Groups => "get_num_groups",
    };
    Text(Level::Atom, format!("{name}({dimension})")).cast(ty)
}
