//! From a [`low::Kernel`] and the facts of a launch to a [`Nest`]: the loops that can be laid out as a grid,
//! and the code of one iteration, without the checks that are known to pass.

use super::inner_loops::Verdicts;
use super::narrow::{Narrower, half};
use super::sizes::Sizes;
use super::{Level, Nest};
use crate::analysis::range::{Claim, Ranges};
use crate::gpu::code::tidy;
use crate::gpu::code::{self, Array, Check, Code, For, Function, Home, Input, Stmt, Trips};
use crate::low::{self, Clauses, Expr, Kernel, Label, Space, VarId};
use std::collections::HashMap;

pub fn lower(
    kernel: &Kernel,
    ranges: &Ranges,
    sizes: &Sizes,
    knows: &dyn Fn(Claim) -> bool,
    verdicts: &Verdicts,
) -> Nest {
    let mut lowerer = Lowerer::new(kernel, knows, verdicts, &sizes.trips);
    lowerer.exprs.code.alignment = sizes.alignment.clone();
    for (index, (var, _)) in ranges.head.iter().enumerate().filter(|(_, (var, _))| var.0 < kernel.vars.len())
    {
        lowerer.exprs.code.inputs.push((*var, Input::Head(index)));
    }
    let loops = flat_levels(kernel, knows);
    let end = lowerer.exprs.code.label();
    let (mut levels, mut iteration) = (Vec::new(), Vec::new());
    for (depth, level) in loops.iter().enumerate() {
        levels.push(Level {
            is_staggered: sizes.staggered.get(depth) == Some(&true),
            clauses: level.clauses.clone(),
            ..Level::new(level.counter, lowerer.count(level, depth), sizes.extents[depth])
        });
        lowerer.ends.insert(level.label, end);
        let own = level.body.len() - usize::from(depth + 1 < loops.len());
        iteration.extend(lowerer.block(&level.body[..own]));
    }
    let mut code = lowerer.exprs.code;
    iteration = vec![Stmt::Block(end, iteration)];
    tidy_up(&mut code, &mut iteration);
    code::rewrite_exprs(&mut iteration, &mut |expr| code.raise_divisor(expr));
    kernel.functions.iter().for_each(|function| adopt(&mut code, function));
    Nest::boxed(code, levels, |rank| {
        code::rewrite(&mut iteration, &mut |stmt| match stmt {
            Stmt::Reduce(into, values)
                if matches!(kernel.reductions[into[0].0].kind, low::ReductionKind::Key(_)) =>
            {
                values.insert(1, rank.clone());
            }
            _ => {}
        });
        iteration
    })
}

fn tidy_up(code: &mut Code, body: &mut Vec<Stmt>) {
    tidy::untangle(body);
    tidy::drop_aliases(code, body);
    tidy::drop_dead(code, body);
    tidy::inline_temporaries(code, body, false);
}

/// Lowers a function, and moves its variables and arrays into the kernel's tables.
fn adopt(code: &mut Code, function: &low::Function) {
    let (source, verdicts) = (&function.code, Verdicts::default());
    let mut lowerer = Lowerer::new(source, &|_| false, &verdicts, &[]);
    for (index, param) in source.params.iter().enumerate() {
        lowerer.exprs.code.input(Input::Param(low::ParamId(index)), &param.name, param.ty);
    }
    let mut body = lowerer.block(&source.body);
    if !function.is_external {
        body.push(Stmt::Return(function.results.iter().map(|result| lowerer.exprs.same(result)).collect()));
    }
    let mut own = lowerer.exprs.code;
    tidy_up(&mut own, &mut body);
    let (vars, arrays) = (code.kernel.vars.len(), code.arrays.len());
    code::rewrite_exprs(&mut body, &mut |expr| {
        if let Expr::Var(var) = expr {
            var.0 += vars;
        }
    });
    code::rewrite_places(&mut body, &mut |place| place.array.0 += arrays);
    code::rewrite(&mut body, &mut |stmt| match stmt {
        Stmt::Assign(var, _) => var.0 += vars,
        Stmt::DeclareArray(array) => array.0 += arrays,
        _ => stmt.defined_mut().iter_mut().for_each(|var| var.0 += vars),
    });
    code.kernel.vars.extend(own.kernel.vars);
    code.arrays.extend(own.arrays);
    code.labels = code.labels.max(own.labels);
    let params = own.inputs.iter().map(|(var, _)| VarId(var.0 + vars)).collect();
    let results = function.results.iter().map(|result| source.type_of(result)).collect();
    code.functions.push(Function { name: source.name.clone(), params, results, body });
}

fn tables(kernel: &Kernel, knows: &dyn Fn(Claim) -> bool) -> Code {
    let arrays = kernel.arrays.iter().map(|array| {
        let home = match &array.space {
            Space::Global(capture) => Home::Global(*capture),
            Space::Constant(leaves) => Home::Constant(leaves.clone()),
            Space::Private(len) => Home::Private(*len),
        };
        Array { name: array.name.clone(), element: array.element.clone(), home }
    });
    let mut tables = Kernel { body: Vec::new(), arrays: Vec::new(), functions: Vec::new(), ..kernel.clone() };
    for (index, var) in tables.vars.iter_mut().enumerate() {
        var.ty = half(var.ty).filter(|_| knows(Claim::Stays(VarId(index)))).unwrap_or(var.ty);
    }
    // A counter that is not the user's variable is named after the one that is computed from it.
    low::walk(&kernel.body, &mut |stmt| {
        if let low::Stmt::For(inner) = stmt
            && let Some(low::Stmt::Let(var, _)) = inner.body.first()
            && kernel.vars[inner.counter.0].name == "turn"
        {
            tables.vars[inner.counter.0].name = format!("{}_turn", kernel.vars[var.0].name);
        }
    });
    let ((functions, inputs, queries, alignment, warnings), labels) =
        (Default::default(), low::next_label(&kernel.body).0);
    Code { kernel: tables, arrays: arrays.collect(), functions, inputs, queries, alignment, warnings, labels }
}

/// The outer levels that form a box. Every item repeats what stands between them, so that holds no loop.
fn flat_levels<'a>(kernel: &'a Kernel, knows: &dyn Fn(Claim) -> bool) -> Vec<&'a low::For> {
    let mut levels = kernel.levels();
    let heavy = |stmt: &low::Stmt| matches!(stmt, low::Stmt::For(_) | low::Stmt::Loop(..));
    let joins = |pair: &&[&low::For]| {
        let (between, inner) = (&pair[0].body[..pair[0].body.len() - 1], pair[1]);
        knows(Claim::Uniform(inner.label))
            && !inner.clauses.vector
            && !inner.clauses.seq
            && !low::any(between, &heavy)
    };
    levels.truncate(1 + levels.windows(2).take_while(joins).count());
    levels
}

struct Lowerer<'a> {
    exprs: Narrower<'a>,
    verdicts: &'a Verdicts,
    trips: &'a [(Label, Trips)],
    /// For each loop, the block that a `continue` leaves.
    ends: HashMap<Label, Label>,
}

impl<'a> Lowerer<'a> {
    fn new(
        kernel: &'a Kernel,
        knows: &'a dyn Fn(Claim) -> bool,
        verdicts: &'a Verdicts,
        trips: &'a [(Label, Trips)],
    ) -> Self {
        Self {
            exprs: Narrower { kernel, knows, code: tables(kernel, knows) },
            verdicts,
            trips,
            ends: HashMap::new(),
        }
    }

    fn block(&mut self, body: &[low::Stmt]) -> Vec<Stmt> {
        body.iter().filter_map(|stmt| self.stmt(stmt)).collect()
    }

    fn loop_body(&mut self, label: Label, body: &[low::Stmt]) -> Vec<Stmt> {
        let end = self.exprs.code.label();
        self.ends.insert(label, end);
        vec![Stmt::Block(end, self.block(body))]
    }

    fn value(&mut self, var: VarId, value: &Expr) -> Expr {
        self.exprs.convert(value, self.exprs.code.ty(var))
    }

    fn count(&mut self, level: &low::For, depth: usize) -> Expr {
        let code = &mut self.exprs.code;
        let ty = code.ty(level.counter);
        match level.count {
            Expr::Const(_, count) => Expr::Const(ty, count),
            Expr::Param(param) => {
                code.input(Input::Param(param), &self.exprs.kernel.params[param.0].name, ty)
            }
            _ => code.input(Input::Extent(depth), format!("{}_count", code.name(level.counter)), ty),
        }
    }

    fn stmt(&mut self, stmt: &low::Stmt) -> Option<Stmt> {
        let exprs = &mut self.exprs;
        Some(match stmt {
            low::Stmt::Let(var, value) => Stmt::Let(*var, self.value(*var, value)),
            low::Stmt::Declare(var, value) => Stmt::Declare(*var, self.value(*var, value)),
            low::Stmt::Assign(var, value) => Stmt::Assign(*var, self.value(*var, value)),
            low::Stmt::DeclareArray(array) => Stmt::DeclareArray(*array),
            low::Stmt::Store(place, value) => Stmt::Store(exprs.place(place), exprs.same(value)),
            low::Stmt::Atomic(reducer, place, value) => {
                Stmt::Atomic(*reducer, exprs.place(place), exprs.same(value))
            }
            low::Stmt::Reduce(into, value) => Stmt::Reduce(vec![*into], vec![exprs.same(value)]),
            low::Stmt::Best { key, value, payload } => {
                let parts =
                    std::iter::once((key, value)).chain(payload.iter().map(|(into, value)| (into, value)));
                let (into, values) = parts.map(|(into, value)| (*into, exprs.same(value))).unzip();
                Stmt::Reduce(into, values)
            }
            low::Stmt::Check { holds, .. } if (exprs.knows)(Claim::Holds(holds.clone())) => return None,
            low::Stmt::Check { holds, fault, values } => {
                let values = values.iter().map(|value| exprs.same(value)).collect();
                Stmt::Check(Check { holds: exprs.same(holds), fault: *fault, values, step: None })
            }
            low::Stmt::If { condition, then, .. } if (exprs.knows)(Claim::Taken(condition.clone())) => {
                Stmt::when(Expr::TRUE, self.block(then))
            }
            low::Stmt::If { condition, then, otherwise } => {
                Stmt::If(exprs.same(condition), self.block(then), self.block(otherwise))
            }
            low::Stmt::For(inner) => Stmt::For(self.for_loop(inner)),
            low::Stmt::Loop(label, body) => Stmt::Loop(*label, self.loop_body(*label, body)),
            low::Stmt::Block(label, body) => Stmt::Block(*label, self.block(body)),
            low::Stmt::Scan { before, reduction, term } => Stmt::Scan(*before, *reduction, exprs.same(term)),
            low::Stmt::Call { function, args, results } => {
                Stmt::Call(*function, args.iter().map(|arg| exprs.same(arg)).collect(), results.clone())
            }
            low::Stmt::Break(label) => Stmt::Break(*label),
            low::Stmt::Continue(label) => Stmt::Break(self.ends[label]),
        })
    }

    fn for_loop(&mut self, inner: &low::For) -> For {
        let (label, counter, ty) = (inner.label, inner.counter, self.exprs.code.ty(inner.counter));
        let in_order = self.verdicts.refused.iter().any(|(refused, _)| *refused == label);
        let known = self.trips.iter().find(|(other, _)| *other == label).map(|(_, trips)| *trips);
        For {
            label,
            counter,
            start: Expr::Const(ty, 0),
            end: self.value(counter, &inner.count),
            step: Expr::Const(ty, 1),
            body: self.loop_body(label, &inner.body),
            clauses: Clauses {
                vector: inner.clauses.vector && !in_order,
                seq: inner.clauses.seq || in_order,
                ..inner.clauses.clone()
            },
            independent: inner.parallel || self.verdicts.independent.contains(&label),
            level: self.exprs.kernel.levels().iter().position(|level| level.label == label),
            trips: inner.count.leaf().map(Trips::exactly).or(known).unwrap_or_default(),
            unroll: 1,
            vectorised: false,
        }
    }
}
