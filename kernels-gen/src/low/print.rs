//! Prints the low form for people, as something like Rust. Names carry their numbers, since they are not unique.

use super::{Expr, Intrinsic, Kernel, Place, Step, Stmt, VarId, fold};
use crate::ir::UnaryOp;
use std::fmt::{self, Write};

impl fmt::Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for function in &self.functions {
            let results: Vec<_> = function.results.iter().map(|result| function.code.expr(result)).collect();
            writeln!(f, "{}-> ({})", function.code, results.join(", "))?;
        }
        writeln!(f, "{} {}", self.name, self.block(&self.body, 0))
    }
}

impl Kernel {
    fn name(&self, var: VarId) -> String {
        format!("{}%{}", self.vars[var.0].name, var.0)
    }

    fn list<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>) -> String {
        exprs.into_iter().map(|expr| self.expr(expr)).collect::<Vec<_>>().join(", ")
    }

    fn expr(&self, expr: &Expr) -> String {
        match expr {
            Expr::Const(ty, leaf) if ty.is_float() => format!("{:?}", fold::float(*ty, *leaf)),
            Expr::Const(ty, leaf) => fold::integer(*ty, *leaf).to_string(),
            Expr::Var(var) => self.name(*var),
            Expr::Param(param) => format!("${}", self.params[param.0].name),
            Expr::Load(place) => self.place(place),
            Expr::Unary(op, operand) => {
                format!("{}{}", if *op == UnaryOp::Neg { '-' } else { '!' }, self.expr(operand))
            }
            Expr::Binary(op, left, right) => {
                format!("({} {} {})", self.expr(left), op.symbol(), self.expr(right))
            }
            Expr::Cast(to, operand) => format!("({} as {to:?})", self.expr(operand)),
            Expr::Select(parts) => format!("select({})", self.list(&**parts)),
            Expr::Call(Intrinsic::Math(function), args) => {
                format!("{}({})", function.method(), self.list(args))
            }
            Expr::Call(intrinsic, args) => format!("{intrinsic:?}({})", self.list(args)),
        }
    }

    fn place(&self, place: &Place) -> String {
        let step = |step: &Step| match step {
            Step::Field(field) => format!(".{field}"),
            Step::Element(index) => format!("[{}]", self.expr(index)),
        };
        let path: String = place.path.iter().map(step).collect();
        format!("{}[{}]{path}", self.arrays[place.array.0].name, self.expr(&place.index))
    }

    fn block(&self, body: &[Stmt], depth: usize) -> String {
        let (mut text, indent) = (String::from("{\n"), "    ".repeat(depth));
        for stmt in body {
            let _ = writeln!(text, "{indent}    {}", self.stmt(stmt, depth + 1));
        }
        text + &indent + "}"
    }

    fn stmt(&self, stmt: &Stmt, depth: usize) -> String {
        let typed = |var: VarId| format!("{}: {:?}", self.name(var), self.vars[var.0].ty);
        match stmt {
            Stmt::Let(var, value) => format!("let {} = {}", typed(*var), self.expr(value)),
            Stmt::Declare(var, value) => format!("let mut {} = {}", typed(*var), self.expr(value)),
            Stmt::Assign(var, value) => format!("{} = {}", self.name(*var), self.expr(value)),
            Stmt::DeclareArray(array) => {
                format!("let mut {}: {:?}", self.arrays[array.0].name, self.arrays[array.0].space)
            }
            Stmt::Store(place, value) => format!("{} = {}", self.place(place), self.expr(value)),
            Stmt::Atomic(reducer, place, value) => {
                format!("atomic {} {}= {}", self.place(place), reducer.symbol(), self.expr(value))
            }
            Stmt::Reduce(reduction, term) => format!("reduce #{} with {}", reduction.0, self.expr(term)),
            Stmt::Best { key, value, payload } => {
                format!(
                    "best #{} of {} with ({})",
                    key.0,
                    self.expr(value),
                    self.list(payload.iter().map(|part| &part.1))
                )
            }
            Stmt::Scan { before, reduction, term } => {
                format!("let {} = scan #{} with {}", typed(*before), reduction.0, self.expr(term))
            }
            Stmt::Call { function, args, results } => {
                let results: Vec<_> = results.iter().map(|&result| typed(result)).collect();
                format!("let ({}) = call #{}({})", results.join(", "), function.0, self.list(args))
            }
            Stmt::Check { holds, fault, .. } => {
                format!("check {} or {:?}", self.expr(holds), self.faults[fault.0].format)
            }
            Stmt::If { condition, then, otherwise } => {
                let otherwise =
                    (!otherwise.is_empty()).then(|| format!(" else {}", self.block(otherwise, depth)));
                format!(
                    "if {} {}{}",
                    self.expr(condition),
                    self.block(then, depth),
                    otherwise.unwrap_or_default()
                )
            }
            Stmt::For(inner) => {
                let (keyword, counter) =
                    (if inner.parallel { "parallel" } else { "for" }, self.name(inner.counter));
                format!(
                    "'{}: {keyword} {counter} below {} {}",
                    inner.label.0,
                    self.expr(&inner.count),
                    self.block(&inner.body, depth)
                )
            }
            Stmt::Loop(label, body) => format!("'{}: loop {}", label.0, self.block(body, depth)),
            Stmt::Block(label, body) => format!("'{}: {}", label.0, self.block(body, depth)),
            Stmt::Break(label) => format!("break '{}", label.0),
            Stmt::Continue(label) => format!("continue '{}", label.0),
        }
    }
}
