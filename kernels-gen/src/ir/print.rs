//! Prints the core for people, as something like Rust.

use super::{Body, Expr, Hole, Op, UnaryOp, Var};
use std::fmt;

impl fmt::Display for Body {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let params: Vec<_> = self.params.iter().map(|&var| self.var(var)).collect();
        writeln!(f, "fn {}({}) {}", self.name, params.join(", "), self.text(&self.value, 0))
    }
}

impl Body {
    fn var(&self, var: Var) -> String {
        format!("{}%{}", self.vars[var.index()], var.0)
    }

    fn hole(&self, hole: Hole) -> String {
        match self.holes[hole.index()].as_str() {
            "" => format!("?{}", hole.0),
            spelling => spelling.into(),
        }
    }

    fn text(&self, expr: &Expr, depth: usize) -> String {
        let inner = depth + usize::from(matches!(expr.op, Op::Block(_)));
        let args: Vec<_> = expr.args.iter().map(|arg| self.text(arg, inner)).collect();
        let list = |skipped: usize| args[skipped..].join(", ");
        match (&expr.op, &args[..]) {
            (Op::Bool(value), _) => value.to_string(),
            (Op::Int(value, _), _) => value.to_string(),
            (Op::Float(digits, _), _) => digits.clone(),
            (Op::Const(hole), _) => self.hole(*hole),
            (Op::Tuple, _) => format!("({})", list(0)),
            (Op::Array, _) => format!("[{}]", list(0)),
            (Op::Repeat(ty), _) => format!("[{}; {}]", list(0), self.hole(*ty)),
            (Op::Construct { variant, .. }, _) => format!("{variant}({})", list(0)),
            (Op::Option, []) => "None".into(),
            (Op::Option, _) => format!("Some({})", list(0)),
            (Op::Range { inclusive }, _) => args.join(if *inclusive { "..=" } else { ".." }),
            (Op::Closure(params), _) => {
                let params: Vec<_> = params.iter().map(|&var| self.var(var)).collect();
                format!("|{}| {}", params.join(", "), list(0))
            }
            (Op::Var(var), _) => self.var(*var),
            (Op::Capture(capture), _) => self.captures[capture.index()].clone(),
            (Op::Field(name), [base]) => format!("{base}.{name}"),
            (Op::Index(_), [base, index]) => format!("{base}[{index}]"),
            (Op::Deref(_), [pointer]) => format!("(*{pointer})"),
            (Op::Ref { mutable }, [place]) => format!("&{}{place}", if *mutable { "mut " } else { "" }),
            (Op::Unary(op, _), [operand]) => {
                format!("{}{operand}", if *op == UnaryOp::Neg { '-' } else { '!' })
            }
            (Op::Binary(op, _) | Op::Offset(op) | Op::Matches(op), [a, b]) => {
                format!("({a} {} {b})", op.symbol())
            }
            (Op::Compound(op, _), [place, value]) => format!("{place} {}= {value}", op.symbol()),
            (Op::Assign, [place, value]) => format!("{place} = {value}"),
            (Op::Cast(ty), [operand]) => format!("({operand} as {})", self.hole(*ty)),
            (Op::Call { name, is_method: true, .. }, [receiver, ..]) => {
                format!("{receiver}.{name}({})", list(1))
            }
            (Op::Call { name, .. }, _) => format!("{name}({})", list(0)),
            (Op::Apply, [closure, ..]) => format!("{closure}({})", list(1)),
            (Op::Let { var, mutable, .. }, _) => {
                let value = args.first().map(|value| format!(" = {value}")).unwrap_or_default();
                format!("let {}{}{value}", if *mutable { "mut " } else { "" }, self.var(*var))
            }
            (Op::Alias(var), [place]) => format!("alias {} = {place}", self.var(*var)),
            (Op::Block(label), _) => {
                let (label, indent) = (label.map(|label| format!("'{}: ", label.0)), "    ".repeat(depth));
                let lines: String = args.iter().map(|item| format!("{indent}    {item}\n")).collect();
                format!("{}{{\n{lines}{indent}}}", label.unwrap_or_default())
            }
            (Op::Break(label), [value]) => format!("break '{} {value}", label.0),
            (Op::If, [condition, branches @ ..]) => format!("if {condition} {}", branches.join(" else ")),
            (Op::While, [condition, body]) => format!("while {condition} {body}"),
            (Op::For(head), [count, body]) => {
                let keyword = if head.is_root { "kernel" } else { "for" };
                format!("{keyword} {} below {count} {body}", self.var(head.counter))
            }
            (op, _) => format!("{op:?}({})", list(0)),
        }
    }
}
