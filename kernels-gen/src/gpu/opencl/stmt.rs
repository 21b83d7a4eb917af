//! Prints statements. A jump becomes `break` or `continue` where C has one for it, and otherwise a `goto`.

use super::Printer;
use super::types::scalar;
use crate::gpu::code::build::{less, load};
use crate::gpu::code::{For, Home, Scratch, Stmt};
use crate::ir::Reducer;
use crate::low::{Expr, Label, Place, VarId};

/// The innermost loop, and the block that ends its body.
#[derive(Clone, Copy, Default)]
pub struct Nearest {
    exit: Option<Label>,
    next: Option<Label>,
}

impl Printer<'_> {
    pub fn line(&mut self, text: &str) {
        self.body += &format!("{}{text}\n", "    ".repeat(self.depth));
    }

    pub fn block(&mut self, body: &[Stmt], nearest: Nearest) {
        let scope = self.names.enter();
        self.depth += 1;
        body.iter().for_each(|stmt| self.stmt(stmt, nearest));
        self.depth -= 1;
        self.names.leave(scope);
    }

    /// Names a variable, and gives the start of its declaration.
    pub fn declare(&mut self, var: VarId) -> String {
        let name = self.names.take(self.code.name(var));
        self.vars.insert(var, name.clone());
        format!("{} {name}", scalar(self.code.ty(var)))
    }

    fn stmt(&mut self, stmt: &Stmt, nearest: Nearest) {
        let simple = match stmt {
            Stmt::Let(var, value) | Stmt::Declare(var, value) => {
                let (value, constant) =
                    (self.expr(value), if matches!(stmt, Stmt::Let(..)) { "const " } else { "" });
                format!("{constant}{} = {value}", self.declare(*var))
            }
            Stmt::Assign(var, value) => self.assignment(&Expr::Var(*var), value),
            Stmt::Store(place, value)
                if matches!(self.code.home(place.array), Home::Scratch(_, Scratch::Mailbox)) =>
            {
                format!("{}(&{}, {})", self.helpers.post(), self.place(place), self.expr(value))
            }
            Stmt::LoadRun(vars, place) => {
                let (ty, place) = (
                    format!("{}{}", scalar(place.ty), vars.len()),
                    (self.place(place), self.array_name(place.array)),
                );
                let run = self.names.take(&format!("{}_run", place.1));
                self.vars.extend(vars.iter().enumerate().map(|(part, var)| (*var, format!("{run}.s{part}"))));
                format!("const {ty} {run} = *(global const {ty} *)&{}", place.0)
            }
            Stmt::StoreRun(place, values) => {
                let (ty, values) = (format!("{}{}", scalar(place.ty), values.len()), self.list(values));
                format!("*(global {ty} *)&{} = ({ty})({})", self.place(place), values.join(", "))
            }
            Stmt::Shuffle(var, value, distance) => {
                let call =
                    format!("{}({}, {distance})", self.helpers.shuffle(self.code.ty(*var)), self.expr(value));
                format!("const {} = {call}", self.declare(*var))
            }
            Stmt::Ticket(var, place) => {
                let call = format!("{}(&{})", self.helpers.ticket(), self.place(place));
                format!("const {} = {call}", self.declare(*var))
            }
            Stmt::Call(function, args, results) => self.call(function.0, args, results),
            Stmt::Return(values) if self.results.is_empty() => {
                format!("return {}", self.list(values).concat()).trim_end().to_owned()
            }
            Stmt::Return(values) => {
                let values = self.list(values);
                self.results
                    .iter()
                    .zip(values)
                    .map(|(result, value)| format!("*{result} = {value}"))
                    .collect::<Vec<_>>()
                    .join(", ")
            }
            Stmt::Store(place, value) => self.assignment(&load(place.clone()), value),
            Stmt::DeclareArray(id) => {
                let array = &self.code.arrays[id.0];
                let Home::Private(len) = array.home else { return };
                let name = self.names.take(&array.name);
                self.arrays.insert(*id, name.clone());
                format!("{} {name}[{}]", self.types.element(&array.element, &mut self.names), len.max(1))
            }
            Stmt::Atomic(reducer, place, value) => self.atomic(*reducer, place, value),
            Stmt::Break(label) if nearest.exit == Some(*label) => "break".to_owned(),
            Stmt::Break(label) if nearest.next == Some(*label) => "continue".to_owned(),
            Stmt::Break(label) => {
                let fresh = &mut self.label_names;
                format!("goto {}", self.targets.entry(*label).or_insert_with(|| fresh.take("done")))
            }
            Stmt::Report(values) => {
                let (format, mut values) =
                    (self.faults.expect("a program that reports has a format"), self.list(values));
                values.resize(1 + format.leaves, "0".to_owned());
                format!("{}({}, {})", self.helpers.report(format), self.fault_log, values.join(", "))
            }
            Stmt::Barrier { global: false } => "barrier(CLK_LOCAL_MEM_FENCE)".to_owned(),
            Stmt::Barrier { global: true } => {
                "barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)".to_owned()
            }
            Stmt::If(..) | Stmt::For(_) | Stmt::Loop(..) | Stmt::Block(..) | Stmt::Phase(_) => {
                return self.compound(stmt, nearest);
            }
            Stmt::Check(check) => format!("check({})", self.expr(&check.holds)),
            Stmt::Scan(before, _, term) => {
                format!("const {} = scan({})", self.declare(*before), self.expr(term))
            }
            Stmt::Reduce(into, values) => {
                format!("reduce({}, {})", self.code.kernel.reductions[into[0].0].name, self.expr(&values[0]))
            }
        };
        self.line(&format!("{simple};"));
    }

    fn list(&mut self, values: &[Expr]) -> Vec<String> {
        values.iter().map(|value| self.exact(value)).collect()
    }

    fn call(&mut self, function: usize, args: &[Expr], results: &[VarId]) -> String {
        let ((name, lent), mut args) = (self.functions[function].clone(), self.list(args));
        args.extend(lent.into_iter().map(|array| self.array_name(array)));
        if let [only] = results {
            return format!("const {} = {name}({})", self.declare(*only), args.join(", "));
        }
        for &result in results {
            let declaration = self.declare(result);
            self.line(&format!("{declaration};"));
            args.push(format!("&{}", self.var(result)));
        }
        format!("{name}({})", args.join(", "))
    }

    fn atomic(&mut self, reducer: Reducer, place: &Place, value: &Expr) -> String {
        let space = if matches!(self.code.home(place.array), Home::Local(_)) { "local" } else { "global" };
        let [old, operand] = self.operands[&place.ty];
        let update = self.exact(&Expr::Var(old).combine(reducer, Expr::Var(operand)));
        let function = self.helpers.atomic(reducer, place.ty, space, &update);
        format!("{function}(&{}, {})", self.place(place), self.exact(value))
    }

    fn compound(&mut self, stmt: &Stmt, nearest: Nearest) {
        let scope = self.names.enter();
        match stmt {
            Stmt::If(condition, then, otherwise) => self.branch("", condition, [then, otherwise], nearest),
            Stmt::For(inner) => {
                let head = self.for_head(inner);
                self.loop_body(&head, inner.label, &inner.body);
            }
            Stmt::Loop(label, body) => self.loop_body("for (;;) {", *label, body),
            _ => {
                self.line(if matches!(stmt, Stmt::Phase(_)) { "phase {" } else { "{" });
                stmt.blocks().for_each(|body| self.block(body, nearest));
            }
        }
        self.names.leave(scope);
        self.line("}");
        if let Some(target) = stmt.label().and_then(|label| self.targets.remove(&label)) {
            self.line(&format!("{target}:;"));
        }
    }

    fn branch(&mut self, before: &str, condition: &Expr, [then, otherwise]: [&[Stmt]; 2], nearest: Nearest) {
        let head = format!("{before}if ({}) {{", self.expr(condition));
        self.line(&head);
        self.block(then, nearest);
        match otherwise {
            [] => {}
            [Stmt::If(condition, then, otherwise)] => {
                self.branch("} else ", condition, [then, otherwise], nearest)
            }
            _ => {
                self.line("} else {");
                self.block(otherwise, nearest);
            }
        }
    }

    fn for_head(&mut self, inner: &For) -> String {
        if inner.unroll > 1 {
            self.line(&format!("#pragma unroll {}", inner.unroll));
        } else if inner.vectorised {
            self.line("#pragma clang loop vectorize(assume_safety)");
        }
        let (start, declaration) = (self.expr(&inner.start), self.declare(inner.counter));
        let (counter, test) =
            (self.vars[&inner.counter].clone(), self.expr(&less(&Expr::Var(inner.counter), &inner.end)));
        let step = if inner.step.leaf() == Some(1) {
            "++".to_owned()
        } else {
            format!(" += {}", self.expr(&inner.step))
        };
        format!("for ({declaration} = {start}; {test}; {counter}{step}) {{")
    }

    fn loop_body(&mut self, head: &str, label: Label, body: &[Stmt]) {
        self.line(head);
        match body.split_last() {
            Some((Stmt::Block(next, rest), first)) => {
                let nearest = Nearest { exit: Some(label), next: Some(*next) };
                self.block(&[first, rest].concat(), nearest);
                if let Some(target) = self.targets.remove(next) {
                    self.line(&format!("    {target}:;"));
                }
            }
            _ => self.block(body, Nearest { exit: Some(label), next: None }),
        }
    }
}
