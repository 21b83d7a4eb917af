//! Checks what the linker takes for granted of the core: operand counts, and that names are in scope.

use super::{Body, Expr, Label, Op, Var};

/// The error names the first expression that is malformed.
pub fn validate(body: &Body) -> Result<(), String> {
    Scope { body, vars: body.params.clone(), labels: Vec::new() }.check(&body.value)
}

struct Scope<'a> {
    body: &'a Body,
    vars: Vec<Var>,
    labels: Vec<Label>,
}

impl Scope<'_> {
    fn check(&mut self, expr: &Expr) -> Result<(), String> {
        let is_known = match &expr.op {
            Op::Var(var) => self.vars.contains(var),
            Op::Capture(capture) => capture.index() < self.body.captures.len(),
            Op::Break(label) => self.labels.contains(label),
            _ => true,
        };
        if !is_known || !operands(&expr.op).contains(&expr.args.len()) {
            return Err(format!("{:?} with {} operands, in\n{}", expr.op, expr.args.len(), self.body));
        }
        let (vars, labels) = (self.vars.len(), self.labels.len());
        match &expr.op {
            Op::Closure(params) => self.vars.extend(params),
            Op::For(head) => self.vars.push(head.counter),
            Op::Block(label) => self.labels.extend(label),
            _ => {}
        }
        expr.args.iter().try_for_each(|arg| self.check(arg))?;
        self.vars.truncate(vars);
        self.labels.truncate(labels);
        if let Op::Let { var, .. } | Op::Alias(var) = expr.op {
            self.vars.push(var);
        }
        Ok(())
    }
}

fn operands(op: &Op) -> std::ops::RangeInclusive<usize> {
    use Op::*;
    match op {
        Bool(_) | Int(..) | Float(..) | Const(_) | Var(_) | Capture(_) => 0..=0,
        Option | Let { .. } => 0..=1,
        Repeat(_) | Closure(_) | Field(_) | Deref(_) | Ref { .. } | Unary(..) | Cast(_) | Alias(_) => 1..=1,
        Break(_) | Is(_) | Payload(_) | Count { .. } | GiveUp => 1..=1,
        Range { .. } | Index(_) | Binary(..) | Compound(..) | Assign | While | For(_) | Matches(_) => 2..=2,
        Offset(_) | Steps | Item | Element | Seed { .. } => 2..=2,
        If => 2..=3,
        Subslice => 3..=3,
        Construct { fields, .. } => fields.len()..=fields.len() + 1,
        Apply | Bind | Call { is_method: true, .. } => 1..=usize::MAX,
        Tuple | Array | Call { .. } | Block(_) | Panic(_) => 0..=usize::MAX,
    }
}
