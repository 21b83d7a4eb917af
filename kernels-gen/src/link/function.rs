//! Routines that are called rather than inlined.
//!
//! Inlining lets constants fold and arrays stay in registers, but can grow a kernel exponentially in the depth of its
//! calls. So once a routine has added much to a kernel, further calls share one copy.

use super::answers::{Filling, Instance};
use super::term::{Atom, Term};
use super::value::{Kind, Value};
use super::{Flow, Linker, RetryReason, Stop};
use crate::ir::{self, CaptureId, Op};
use crate::low::tidy::Draft;
use crate::low::{self, Expr, FaultId, Function, FunctionId, ReductionId, Source, Stmt};
use crate::types::Scalar;
use std::collections::HashMap;
use std::ops::Range;
use std::rc::Rc;

/// How many statements all the copies of one routine may take, and the least size of one that is worth a call.
const MOST_INLINED: usize = 12_000;
const LEAST_CALLED: usize = 200;

#[derive(Default)]
pub struct Functions<'a> {
    /// The statements of each routine's copies so far, and of its last, by its address.
    inlined: HashMap<usize, (usize, usize)>,
    shared: Vec<Shared<'a>>,
}

struct Shared<'a> {
    /// Absent if it is only declared.
    routine: Option<&'a Instance>,
    name: String,
    params: Range<usize>,
    /// A tuple of the arguments, for its shape.
    args: Value<'a>,
    /// The result and then the arguments that it changed, whose positions are in `changed`.
    results: Value<'a>,
    changed: Vec<usize>,
    /// If it can fault, its last results are a position in this list, from 1, and the fault's values.
    faults: Vec<FaultId>,
    outputs: Vec<Expr>,
    body: Vec<Stmt>,
}

impl<'a> Linker<'a> {
    pub(super) fn call_routine(&mut self, routine: &'a Instance, args: Vec<Value<'a>>) -> Flow<Value<'a>> {
        let key = std::ptr::from_ref(routine).addr();
        let (total, last) = self.functions.inlined.get(&key).copied().unwrap_or_default();
        let is_large = total > MOST_INLINED && last > LEAST_CALLED;
        if is_large && !self.lessons.contains(&RetryReason::Inlined(key)) && args.iter().all(is_small) {
            return self.call_shared(routine, &args);
        }
        let before = self.code.size();
        let result = self.inline(routine, Rc::new([]), &args);
        let size = self.code.size() - before;
        self.functions.inlined.insert(key, (total + size, size));
        result
    }

    /// What a reference points to is passed by value, and copied back if it has changed.
    fn call_shared(&mut self, routine: &'a Instance, args: &[Value<'a>]) -> Flow<Value<'a>> {
        let values = self.copied(&Value::parts(Kind::Tuple, args.iter().cloned()))?;
        let is_it = |known: &Shared<'a>| {
            known.routine.is_some_and(|known| std::ptr::eq(known, routine)) && known.args.same_shape(&values)
        };
        let function = match self.functions.shared.iter().position(is_it) {
            Some(function) => function,
            None => self.share(routine, args, &values)?,
        };
        let results = self.emit_call(function, &values)?;
        let results = self.split(&results)?;
        for (n, value) in self.functions.shared[function].changed.clone().into_iter().zip(&results[1..]) {
            let target = self.peel(&args[n]);
            self.write(&target, value)?;
        }
        Ok(results[0].clone())
    }

    fn arguments(&mut self, like: &Value<'a>) -> (Value<'a>, Range<usize>) {
        let first = self.out.params.len();
        let args =
            like.map_terms(&mut |term| self.param("arg".into(), term.ty, CaptureId(0), Source::Argument));
        (args, first..self.out.params.len())
    }

    fn share(&mut self, routine: &'a Instance, given: &[Value<'a>], values: &Value<'a>) -> Flow<usize> {
        let (args, params) = self.arguments(values);
        let (enclosing, paths, loops) =
            (self.code.open(), std::mem::take(&mut self.paths), std::mem::take(&mut self.loops));
        let mut passed = self.split(&args)?;
        for (arg, _) in passed.iter_mut().zip(given).filter(|(_, given)| matches!(given, Value::Ref(_))) {
            *arg = self.temporary(arg, "arg")?.borrowed();
        }
        let inlined = || Stop::Retry(RetryReason::Inlined(std::ptr::from_ref(routine).addr()));
        let result = super::flow::reached(self.inline(routine, Rc::new([]), &passed))?.ok_or_else(inlined)?;
        let changed: Vec<_> = (0..passed.len()).filter(|&n| self.paths.has_assigned(&passed[n])).collect();
        let after = self.copied(&Value::parts(Kind::Tuple, changed.iter().map(|&n| passed[n].clone())))?;
        let results = Value::parts(Kind::Tuple, [vec![result], self.split(&after)?].concat());
        if !results.is_plain(&|leaf| matches!(leaf, Value::Scalar(_))) {
            return Err(inlined());
        }
        let mut code = self.code.close(enclosing);
        self.code.complete(&mut code);
        (self.paths, self.loops) = (paths, loops);
        let (body, outputs, faults) = self.return_faults(code, &results.terms());
        let name = routine.body.name.clone();
        let shared =
            Shared { routine: Some(routine), name, params, args, results, changed, faults, outputs, body };
        self.functions.shared.push(shared);
        Ok(self.functions.shared.len() - 1)
    }

    /// Makes each check in `code` a way out that tells the fault to the caller, which can then raise it.
    fn return_faults(
        &mut self,
        mut code: Vec<Stmt>,
        results: &[Term<'a>],
    ) -> (Vec<Stmt>, Vec<Expr>, Vec<FaultId>) {
        let (mut faults, mut most) = (Vec::new(), 0);
        low::walk(&code, &mut |stmt| match stmt {
            Stmt::Check { fault, values, .. } if !faults.contains(fault) => {
                faults.push(*fault);
                most = most.max(1 + values.len());
            }
            _ => {}
        });
        let types = results.iter().map(|term| term.ty).chain(std::iter::repeat_n(Scalar::U64, most));
        let cells: Vec<_> = types.map(|ty| (self.code.var(ty), ty)).collect();
        let end = self.code.label();
        low::expand(&mut code, &mut |stmt, out| {
            let Stmt::Check { holds, fault, values } = stmt else { return out.push(stmt) };
            let number = 1 + faults.iter().position(|known| *known == fault).unwrap_or(0);
            let enclosing = self.code.open();
            let types = self.out.faults[fault.0].values.iter();
            let values = types.zip(values).map(|(&ty, value)| self.code.define(ty, value).to_leaf());
            for (&(cell, _), leaf) in
                cells[results.len()..].iter().zip([self.usize(number)].into_iter().chain(values))
            {
                self.code.emit(Stmt::Assign(cell, leaf.expr()));
            }
            self.code.emit(Stmt::Break(end));
            out.push(Stmt::If { condition: holds, then: Vec::new(), otherwise: self.code.close(enclosing) });
        });
        code.extend(cells.iter().zip(results).map(|(&(cell, _), term)| Stmt::Assign(cell, term.expr())));
        let mut body: Vec<_> =
            cells.iter().map(|&(cell, ty)| Stmt::Declare(cell, Expr::Const(ty, 0))).collect();
        body.push(Stmt::Block(end, code));
        let enclosing = self.code.open();
        let outputs = cells.iter().map(|&(cell, ty)| self.code.define(ty, Expr::Var(cell)).expr()).collect();
        body.extend(self.code.close(enclosing));
        (body, outputs, faults)
    }

    fn emit_call(&mut self, function: usize, args: &Value<'a>) -> Flow<Value<'a>> {
        let Shared { results, faults, outputs, .. } = &self.functions.shared[function];
        let (mut vars, faults) = (Vec::new(), faults.clone());
        let mut result = |ty| {
            vars.push(self.code.var(ty));
            self.code.term(ty, Atom::Var(vars[vars.len() - 1]))
        };
        let value = results.map_terms(&mut |term| result(term.ty));
        let status: Vec<_> = (value.terms().len()..outputs.len()).map(|_| result(Scalar::U64)).collect();
        let args = args.terms().into_iter().map(Term::expr).collect();
        self.code.emit(Stmt::Call { function: FunctionId(function), args, results: vars });
        for (fault, number) in faults.into_iter().zip(1i128..) {
            let types = self.out.faults[fault.0].values.iter();
            let values = types.zip(&status[1..]).map(|(&ty, leaf)| leaf.of_leaf(ty).expr()).collect();
            self.code.emit(Stmt::Check { holds: status[0].ne(number).expr(), fault, values });
        }
        Ok(value)
    }

    /// A call of something that the macro cannot see. It is taken to change what it is lent mutably.
    pub(super) fn call_unseen(
        &mut self,
        name: &str,
        args: &'a [ir::Expr],
        is_method: bool,
        callee: ir::Hole,
    ) -> Flow<Value<'a>> {
        let Filling::Unseen(result) = self.frame().filling(callee) else { unreachable!("it can be seen") };
        let is_for_effect = is_method && result.leaves() == 0;
        let (mut values, mut lent) = (Vec::new(), Vec::new());
        for (n, arg) in args.iter().enumerate() {
            let place = self.peeled(arg)?;
            values.push(match place {
                Value::Slice { start, len, .. } if len.leaf().is_none() => Value::pair(start, len),
                _ if !is_small(&place) => Value::unit(),
                _ => self.copied(&place)?,
            });
            if is_small(&place) && (matches!(arg.op, Op::Ref { mutable: true }) || n == 0 && is_for_effect) {
                lent.push((place, values[n].clone()));
            }
        }
        let values = Value::parts(Kind::Tuple, values);
        let is_it = |known: &Shared<'a>| {
            known.routine.is_none() && known.name == name && known.args.same_shape(&values)
        };
        let function = self.functions.shared.iter().position(is_it).unwrap_or_else(|| {
            let (args, params) = self.arguments(&values);
            let results =
                [Value::zero(self.code, result)].into_iter().chain(lent.iter().map(|lent| lent.1.clone()));
            let results = Value::parts(Kind::Tuple, results);
            let outputs = results.terms().iter().map(|term| Expr::Const(term.ty, 0)).collect();
            let (name, changed, faults, body) = (name.into(), Vec::new(), Vec::new(), Vec::new());
            self.functions.shared.push(Shared {
                routine: None,
                name,
                params,
                args,
                results,
                changed,
                faults,
                outputs,
                body,
            });
            self.functions.shared.len() - 1
        });
        let results = self.emit_call(function, &values).and_then(|results| self.split(&results))?;
        lent.iter().zip(&results[1..]).try_for_each(|((place, _), value)| self.write(place, value))?;
        Ok(results[0].clone())
    }
}

/// Whether a value or a place, or what it points to, is a few scalars.
fn is_small(value: &Value) -> bool {
    let is_leaf = |leaf: &Value| match leaf {
        Value::Memory { ty, .. } => ty.leaves() <= super::storage::LARGE,
        _ => matches!(leaf, Value::Scalar(_) | Value::Cell(_) | Value::Entry(..)),
    };
    if let Value::Ref(target) = value { target.is_plain(&is_leaf) } else { value.is_plain(&is_leaf) }
}

impl Functions<'_> {
    /// Gives each function tables of its own, out of the kernel's.
    pub fn finish(self, kernel: &mut Draft) {
        let mut functions = Vec::new();
        for Shared { routine, name, params, outputs, mut body, .. } in self.shared {
            // The tidying keeps what is reduced, as it keeps any result.
            body.extend(outputs.into_iter().map(|output| Stmt::Reduce(ReductionId(0), output)));
            let mut draft = kernel.with_body(body);
            draft.shape();
            let mut code = draft.finish_with(params);
            let first = code.body.iter().position(|stmt| matches!(stmt, Stmt::Reduce(..)));
            let output = |stmt| if let Stmt::Reduce(_, output) = stmt { Some(output) } else { None };
            let results = code.body.drain(first.unwrap_or(code.body.len())..).filter_map(output).collect();
            code.name = name;
            functions.push(Function { code, results, is_external: routine.is_none() });
        }
        kernel.kernel.functions = functions;
    }
}
