//! Runs the low form directly. The host uses this for the scalar code before and after a kernel's loop.

use super::{Expr, FaultId, Function, Kernel, Label, Place, Space, Step, Stmt, fold};
use crate::ir::CaptureId;
use crate::types::{Scalar, Type};
use std::collections::HashMap;

/// One scalar of a global array.
#[derive(Clone, Copy, Debug)]
pub struct Address {
    pub capture: CaptureId,
    pub index: u64,
    /// In bytes, from the start of the element.
    pub offset: usize,
    pub ty: Scalar,
}

/// The global arrays.
pub trait Memory {
    fn load(&mut self, address: Address) -> u64;
    fn store(&mut self, address: Address, leaf: u64);
}

/// A failed check, with its values.
pub type Failure = (FaultId, Vec<u64>);

/// Runs `body`, which has no parallel constructs, with the tables of `kernel`. `vars` has each variable's leaf.
pub fn run(
    kernel: &Kernel,
    body: &[Stmt],
    params: &[u64],
    vars: &mut [u64],
    memory: &mut dyn Memory,
) -> Result<(), Failure> {
    let mut runner =
        Runner { kernel, functions: &kernel.functions, params, vars, memory, private: HashMap::new() };
    match runner.block(body) {
        Err(Exit::Fault(failure)) => Err(failure),
        _ => Ok(()),
    }
}

enum Exit {
    Break(Label),
    Continue(Label),
    Fault(Failure),
}

struct Runner<'a> {
    kernel: &'a Kernel,
    functions: &'a [Function],
    params: &'a [u64],
    vars: &'a mut [u64],
    memory: &'a mut dyn Memory,
    private: HashMap<(usize, u64), u64>,
}

impl Runner<'_> {
    fn value(&self, expr: &Expr) -> u64 {
        fold::evaluate(self.kernel, expr, self.params, &|var| Some(self.vars[var.0]))
            .expect("a load is a whole value")
    }

    fn address(&self, place: &Place, capture: CaptureId) -> Address {
        let (mut ty, mut offset) = (&self.kernel.arrays[place.array.0].element, 0);
        for step in &place.path {
            (ty, offset) = match (step, ty) {
                (Step::Field(n), Type::Record(record)) => {
                    (&record.fields[*n].ty, offset + record.fields[*n].offset)
                }
                (Step::Element(index), Type::Array(element, _)) => {
                    (&**element, offset + self.value(index) as usize * element.size())
                }
                _ => unreachable!("the path follows the type"),
            };
        }
        Address { capture, index: self.value(&place.index), offset, ty: place.ty }
    }

    fn load(&mut self, place: &Place) -> u64 {
        let index = self.value(&place.index);
        match &self.kernel.arrays[place.array.0].space {
            Space::Global(capture) => self.memory.load(self.address(place, *capture)),
            Space::Constant(leaves) => leaves[index as usize],
            Space::Private(_) => self.private.get(&(place.array.0, index)).copied().unwrap_or(0),
        }
    }

    fn block(&mut self, body: &[Stmt]) -> Result<(), Exit> {
        body.iter().try_for_each(|stmt| match self.stmt(stmt) {
            Err(Exit::Break(label)) if Some(label) == stmt.label() => Ok(()),
            other => other,
        })
    }

    fn iteration(&mut self, own: Label, body: &[Stmt]) -> Result<(), Exit> {
        match self.block(body) {
            Err(Exit::Continue(label)) if label == own => Ok(()),
            other => other,
        }
    }

    fn stmt(&mut self, stmt: &Stmt) -> Result<(), Exit> {
        match stmt {
            Stmt::Let(var, Expr::Load(place)) => self.vars[var.0] = self.load(place),
            Stmt::Let(var, value) | Stmt::Declare(var, value) | Stmt::Assign(var, value) => {
                self.vars[var.0] = self.value(value)
            }
            Stmt::DeclareArray(_) => {}
            Stmt::Store(place, value) => match self.kernel.arrays[place.array.0].space {
                Space::Global(capture) => self.memory.store(self.address(place, capture), self.value(value)),
                _ => _ = self.private.insert((place.array.0, self.value(&place.index)), self.value(value)),
            },
            Stmt::Check { holds, fault, values } if self.value(holds) == 0 => {
                return Err(Exit::Fault((*fault, values.iter().map(|value| self.value(value)).collect())));
            }
            Stmt::Check { .. } => {}
            Stmt::Call { function, args, results } => {
                let Function { code, results: outputs, .. } = &self.functions[function.0];
                let params: Vec<_> = args.iter().map(|arg| self.value(arg)).collect();
                let (functions, vars, private) =
                    (self.functions, &mut vec![0; code.vars.len()], HashMap::new());
                let mut callee =
                    Runner { kernel: code, functions, params: &params, vars, memory: self.memory, private };
                callee.block(&code.body)?;
                results.iter().zip(outputs).for_each(|(var, output)| self.vars[var.0] = callee.value(output));
            }
            Stmt::If { condition, then, otherwise } => {
                return self.block(if self.value(condition) != 0 { then } else { otherwise });
            }
            Stmt::For(inner) => {
                for counter in 0..self.value(&inner.count) {
                    self.vars[inner.counter.0] = counter;
                    self.iteration(inner.label, &inner.body)?;
                }
            }
            Stmt::Loop(label, body) => loop {
                self.iteration(*label, body)?;
            },
            Stmt::Block(_, body) => return self.block(body),
            Stmt::Break(label) => return Err(Exit::Break(*label)),
            Stmt::Continue(label) => return Err(Exit::Continue(*label)),
            Stmt::Atomic(..) | Stmt::Reduce(..) | Stmt::Best { .. } | Stmt::Scan { .. } => {
                unreachable!("only a kernel's loop has parallel constructs")
            }
        }
        Ok(())
    }
}
