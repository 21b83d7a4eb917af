//! Compiles a kernel for the analysis: its integer values become a graph with one node for each distinct
//! value, and its statements become the few steps that ask about them.
//!
//! Equal expressions share a node, so what a guard says of `i + 1` is known wherever `i + 1` is used. Floats,
//! loads and variables that a loop changes are unknowns.

use super::Claim;
use crate::analysis::effects::{mentions_any, tainted};
use crate::ir::{BinaryOp, UnaryOp};
use crate::low::{self, ArrayId, Expr, Intrinsic, Kernel, Label, ParamId, Place, Source, Stmt, VarId};
use crate::types::Scalar;
use std::collections::{BTreeSet, HashMap};

/// An index into [`Graph::nodes`]. A node's operands come before it.
pub type Id = usize;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Const(u64),
    /// A parameter, a variable of the head, a [`Step::Feed`]'s target, or a value that is not known.
    Input,
    /// The counter of a loop with this count.
    Counter(Id),
    Unary(UnaryOp, Id),
    Binary(BinaryOp, Id, Id),
    Cast(Id),
    Select([Id; 3]),
    Call(Intrinsic, Vec<Id>),
}

/// An element of a global array, and the number of the statement that names it among [`low::sites`].
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub site: usize,
    pub array: ArrayId,
    pub index: Id,
}

/// Claims are indices into the facts.
#[derive(Debug)]
pub enum Step {
    Check {
        holds: Id,
        claim: usize,
    },
    Fits {
        value: Id,
        claim: usize,
    },
    Read(Target),
    /// `sure` is the path within the element, if that is constant and no guard or jump can skip the store.
    Write {
        target: Target,
        sure: Option<Vec<low::Step>>,
    },
    /// One of the values that a variable may have where control flow joins.
    Feed {
        join: Id,
        value: Id,
    },
    If {
        condition: Id,
        taken: usize,
        then: Vec<Step>,
        otherwise: Vec<Step>,
    },
    /// `uniform` is the claim of a parallel level.
    For {
        label: Label,
        is_from_data: bool,
        count: Id,
        uniform: Option<usize>,
        body: Vec<Step>,
    },
    Loop(Vec<Step>),
    Block(Vec<Step>),
    Jump,
    Work(u32),
}

#[derive(Debug)]
pub struct Graph {
    /// The kernel's tables, with only the outermost loop's head as its body.
    pub head: Kernel,
    pub nodes: Vec<(Scalar, Node)>,
    pub steps: Vec<Step>,
    pub claims: HashMap<Claim, usize>,
    /// The `Uniform` claim of each parallel level.
    pub levels: Vec<usize>,
    pub params: Vec<Id>,
    pub head_vars: Vec<(VarId, Id)>,
    /// The parameters that the answer depends on.
    pub relevant: Vec<ParamId>,
}

impl Graph {
    pub fn new(kernel: &Kernel) -> Self {
        let kernel = &with_named_count(kernel);
        let (nest, head) = kernel.body.split_last().expect("a kernel has a loop");
        let mut builder = Builder::new(kernel);
        builder.params = kernel.params.iter().map(|param| builder.fresh(param.ty, Node::Input)).collect();
        let (mut steps, mut head_vars, mut relevant) = (Vec::new(), Vec::new(), BTreeSet::new());
        for stmt in head {
            if let Stmt::Let(var, _) = stmt {
                let value = builder.forget(*var);
                builder.fits(Claim::Stays(*var), value, &mut steps);
                head_vars.push((*var, value));
            }
            stmt.exprs(&mut |expr| {
                expr.walk(&mut |part| {
                    if let Expr::Param(param) = part {
                        relevant.insert(*param);
                    }
                });
            });
        }
        builder.stmt(nest, true, &mut steps);
        let needed = builder.needed();
        for (index, param) in kernel.params.iter().enumerate() {
            if matches!(param.source, Source::Stride(_)) {
                builder.claim(Claim::Unit(ParamId(index)));
            }
            if needed[builder.params[index]] {
                relevant.insert(ParamId(index));
            }
        }
        let Builder { nodes, claims, params, .. } = builder;
        let head = Kernel { body: head.to_vec(), ..kernel.clone() };
        let levels = kernel.levels().iter().map(|level| claims[&Claim::Uniform(level.label)]).collect();
        Self {
            head,
            nodes,
            steps,
            claims,
            levels,
            params,
            head_vars,
            relevant: relevant.into_iter().collect(),
        }
    }
}

/// Moves the outermost count into the head, which is evaluated exactly, floats and all.
fn with_named_count(kernel: &Kernel) -> Kernel {
    let mut kernel = kernel.clone();
    if let Some(Stmt::For(mut nest)) = kernel.body.pop() {
        let var = VarId(kernel.vars.len());
        kernel.vars.push(kernel.vars[nest.counter.0].clone());
        kernel
            .body
            .extend([Stmt::Let(var, std::mem::replace(&mut nest.count, Expr::Var(var))), Stmt::For(nest)]);
    }
    kernel
}

struct Builder<'a> {
    kernel: &'a Kernel,
    nodes: Vec<(Scalar, Node)>,
    shared: HashMap<(Scalar, Node), Id>,
    claims: HashMap<Claim, usize>,
    params: Vec<Id>,
    /// The present value of each variable.
    vars: Vec<Id>,
    /// For each enclosing block, the variables that it changes and their values after it.
    joins: HashMap<Label, Vec<(VarId, Id)>>,
    feeds: HashMap<Id, Vec<Id>>,
    /// Indices, counts and conditions.
    asked: Vec<Id>,
    /// How many accesses to global arrays there have been.
    sites: usize,
    /// The variables that depend on a load.
    data: BTreeSet<VarId>,
}

impl<'a> Builder<'a> {
    fn new(kernel: &'a Kernel) -> Self {
        let (nodes, shared, claims, params, joins, feeds, asked, sites) = Default::default();
        let vars = vec![0; kernel.vars.len()];
        let data = tainted(&kernel.body, |expr| matches!(expr, Expr::Load(_)));
        Self { kernel, nodes, shared, claims, params, vars, joins, feeds, asked, sites, data }
    }

    fn fresh(&mut self, ty: Scalar, node: Node) -> Id {
        self.nodes.push((ty, node));
        self.nodes.len() - 1
    }

    fn forget(&mut self, var: VarId) -> Id {
        self.vars[var.0] = self.fresh(self.kernel.vars[var.0].ty, Node::Input);
        self.vars[var.0]
    }

    fn claim(&mut self, claim: Claim) -> usize {
        let next = self.claims.len();
        *self.claims.entry(claim).or_insert(next)
    }

    fn fits(&mut self, claim: Claim, value: Id, out: &mut Vec<Step>) {
        if matches!(self.nodes[value].0, Scalar::U64 | Scalar::I64) {
            out.push(Step::Fits { value, claim: self.claim(claim) });
        }
    }

    fn ask(&mut self, expr: &Expr, out: &mut Vec<Step>) -> Id {
        let value = self.expr(expr, out);
        self.asked.push(value);
        value
    }

    fn expr(&mut self, expr: &Expr, out: &mut Vec<Step>) -> Id {
        let ty = self.kernel.type_of(expr);
        let value = match expr {
            Expr::Var(var) => self.vars[var.0],
            Expr::Param(param) => self.params[param.0],
            Expr::Load(place) => {
                let read = self.place(place, out).map(Step::Read);
                out.extend(read);
                self.fresh(ty, Node::Input)
            }
            _ => self.operation(expr, ty, out),
        };
        if matches!(ty, Scalar::U64 | Scalar::I64) && !matches!(expr, Expr::Const(..)) {
            self.fits(Claim::Fits(expr.clone()), value, out);
        }
        value
    }

    fn operation(&mut self, expr: &Expr, ty: Scalar, out: &mut Vec<Step>) -> Id {
        let mut operands = Vec::new();
        expr.children(&mut |child| operands.push(self.expr(child, out)));
        let opaque = ty.is_float() || operands.iter().any(|&operand| self.nodes[operand].0.is_float());
        let node = match expr {
            Expr::Const(_, leaf) => Node::Const(*leaf),
            Expr::Unary(op, _) => Node::Unary(*op, operands[0]),
            Expr::Binary(op, ..) => Node::Binary(*op, operands[0], operands[1]),
            Expr::Select(_) => Node::Select([operands[0], operands[1], operands[2]]),
            Expr::Call(intrinsic, _) => Node::Call(*intrinsic, operands),
            _ => Node::Cast(operands[0]),
        };
        let id = self.share(ty, node);
        if opaque {
            self.nodes[id].1 = Node::Input;
        }
        id
    }

    fn share(&mut self, ty: Scalar, node: Node) -> Id {
        // A range's count is `max(end, start) - start`. As a choice, it tells a loop's body that `start < end`.
        if let Node::Binary(BinaryOp::Sub, greater, start) = node
            && let Node::Call(Intrinsic::Max, ends) = &self.nodes[greater].1
            && let [end, other] = ends[..]
            && other == start
        {
            let ordered = self.share(Scalar::Bool, Node::Binary(BinaryOp::Lt, start, end));
            let sides =
                [Node::Binary(BinaryOp::Sub, end, start), Node::Const(0)].map(|side| self.share(ty, side));
            return self.share(ty, Node::Select([ordered, sides[0], sides[1]]));
        }
        *self.shared.entry((ty, node)).or_insert_with_key(|key| {
            self.nodes.push(key.clone());
            self.nodes.len() - 1
        })
    }

    /// The element, if the array is global.
    fn place(&mut self, place: &Place, out: &mut Vec<Step>) -> Option<Target> {
        let mut indices = Vec::new();
        place.indices(&mut |index| indices.push(self.ask(index, out)));
        self.kernel.is_global(place.array).then(|| {
            self.sites += 1;
            Target { site: self.sites - 1, array: place.array, index: indices[0] }
        })
    }

    /// `sure` says that every iteration of the enclosing loops gets here.
    fn block(&mut self, body: &[Stmt], mut sure: bool) -> Vec<Step> {
        let mut out = vec![Step::Work(body.iter().map(cost).sum())];
        for stmt in body {
            self.stmt(stmt, sure, &mut out);
            sure = sure && jumps_out(std::slice::from_ref(stmt)).is_empty();
        }
        out
    }

    fn stmt(&mut self, stmt: &Stmt, sure: bool, out: &mut Vec<Step>) {
        match stmt {
            Stmt::Let(var, value) | Stmt::Declare(var, value) | Stmt::Assign(var, value) => {
                self.vars[var.0] = self.expr(value, out);
                self.fits(Claim::Stays(*var), self.vars[var.0], out);
            }
            Stmt::Store(place, value) | Stmt::Atomic(_, place, value) => {
                self.expr(value, out);
                let Some(target) = self.place(place, out) else { return };
                if matches!(stmt, Stmt::Atomic(..)) {
                    out.push(Step::Read(target));
                }
                let varies =
                    |step: &_| matches!(step, low::Step::Element(at) if !matches!(at, Expr::Const(..)));
                let sure = (sure && !place.path.iter().any(varies)).then(|| place.path.clone());
                out.push(Step::Write { target, sure });
            }
            Stmt::Check { holds, values, .. } => {
                values.iter().for_each(|value| _ = self.expr(value, out));
                let claim = self.claim(Claim::Holds(holds.clone()));
                let holds = self.ask(holds, out);
                out.push(Step::Check { holds, claim });
            }
            Stmt::If { condition, then, otherwise } => {
                let (taken, condition) =
                    (self.claim(Claim::Taken(condition.clone())), self.ask(condition, out));
                let (joins, before) = (self.open_joins(stmt), self.vars.clone());
                let [then, otherwise] = [then, otherwise].map(|branch| {
                    self.vars.clone_from(&before);
                    let mut steps = self.block(branch, false);
                    self.feed(&joins, &mut steps);
                    steps
                });
                joins.iter().for_each(|&(var, join)| self.vars[var.0] = join);
                out.push(Step::If { condition, taken, then, otherwise });
            }
            Stmt::Block(label, body) => {
                let joins = self.open_joins(stmt);
                self.joins.insert(*label, joins.clone());
                let mut steps = self.block(body, sure);
                self.feed(&joins, &mut steps);
                joins.iter().for_each(|&(var, join)| self.vars[var.0] = join);
                out.push(Step::Block(steps));
            }
            Stmt::For(inner) => {
                let count = self.ask(&inner.count, out);
                let counter = self.fresh(Scalar::U64, Node::Counter(count));
                self.vars[inner.counter.0] = counter;
                self.fits(Claim::Stays(inner.counter), count, out);
                let next = |jump: &&Stmt| matches!(jump, Stmt::Continue(label) if *label == inner.label);
                let body = self.repeated(&inner.body, sure && jumps_out(&inner.body).iter().all(next));
                let uniform = inner.parallel.then(|| self.claim(Claim::Uniform(inner.label)));
                out.push(Step::For {
                    label: inner.label,
                    count,
                    is_from_data: mentions_any(&inner.count, &self.data),
                    uniform,
                    body,
                });
            }
            Stmt::Loop(_, body) => out.push(Step::Loop(self.repeated(body, false))),
            Stmt::Break(label) | Stmt::Continue(label) => {
                self.feed(&self.joins.get(label).cloned().unwrap_or_default(), out);
                out.push(Step::Jump);
            }
            Stmt::Reduce(..)
            | Stmt::Best { .. }
            | Stmt::DeclareArray(_)
            | Stmt::Scan { .. }
            | Stmt::Call { .. } => {
                stmt.exprs(&mut |value| _ = self.expr(value, out));
                for &var in stmt.defined() {
                    let value = self.forget(var);
                    self.fits(Claim::Stays(var), value, out);
                }
            }
        }
    }

    fn repeated(&mut self, body: &[Stmt], sure: bool) -> Vec<Step> {
        let changed = changed(body);
        changed.iter().for_each(|&var| _ = self.forget(var));
        let steps = self.block(body, sure);
        changed.iter().for_each(|&var| _ = self.forget(var));
        steps
    }

    fn open_joins(&mut self, stmt: &Stmt) -> Vec<(VarId, Id)> {
        let vars = self.kernel.vars.as_slice();
        let integers =
            changed(std::slice::from_ref(stmt)).into_iter().filter(|var| !vars[var.0].ty.is_float());
        integers.map(|var| (var, self.fresh(vars[var.0].ty, Node::Input))).collect()
    }

    fn feed(&mut self, joins: &[(VarId, Id)], out: &mut Vec<Step>) {
        for &(var, join) in joins {
            self.feeds.entry(join).or_default().push(self.vars[var.0]);
            out.push(Step::Feed { join, value: self.vars[var.0] });
        }
    }

    /// Which nodes an index, a count or a condition depends on.
    fn needed(&mut self) -> Vec<bool> {
        let mut needed = vec![false; self.nodes.len()];
        while let Some(id) = self.asked.pop() {
            if std::mem::replace(&mut needed[id], true) {
                continue;
            }
            match &self.nodes[id].1 {
                Node::Const(_) => {}
                Node::Input => self.asked.extend(self.feeds.get(&id).into_iter().flatten()),
                Node::Counter(operand) | Node::Unary(_, operand) | Node::Cast(operand) => {
                    self.asked.push(*operand);
                }
                Node::Binary(_, left, right) => self.asked.extend([left, right]),
                Node::Select(operands) => self.asked.extend(operands),
                Node::Call(_, operands) => self.asked.extend(operands),
            }
        }
        needed
    }
}

/// The variables from outside `body` that it assigns.
fn changed(body: &[Stmt]) -> BTreeSet<VarId> {
    let (mut assigned, mut declared) = (BTreeSet::new(), BTreeSet::new());
    low::walk(body, &mut |stmt| match stmt {
        Stmt::Assign(var, _) => _ = assigned.insert(*var),
        Stmt::Declare(var, _) => _ = declared.insert(*var),
        _ => {}
    });
    &assigned - &declared
}

fn jumps_out(body: &[Stmt]) -> Vec<&Stmt> {
    let (mut inside, mut jumps) = (Vec::new(), Vec::new());
    low::walk(body, &mut |stmt| match stmt {
        Stmt::For(low::For { label, .. }) | Stmt::Loop(label, _) | Stmt::Block(label, _) => {
            inside.push(label)
        }
        Stmt::Break(label) | Stmt::Continue(label) if !inside.contains(&label) => jumps.push(stmt),
        _ => {}
    });
    jumps
}

/// The operations of a statement, without its blocks.
fn cost(stmt: &Stmt) -> u32 {
    let mut total = u32::from(matches!(stmt, Stmt::Store(..) | Stmt::Atomic(..) | Stmt::Reduce(..)));
    if !matches!(stmt, Stmt::Check { .. }) {
        stmt.exprs(&mut |expr| {
            expr.walk(&mut |part| {
                total += match part {
                    Expr::Const(..) | Expr::Var(_) | Expr::Param(_) => 0,
                    Expr::Call(Intrinsic::Math(low::Math::Abs | low::Math::MulAdd), _) => 1,
                    Expr::Binary(BinaryOp::Div | BinaryOp::Rem, ..) => 4,
                    Expr::Call(Intrinsic::Math(_), _) => 12,
                    _ => 1,
                }
            });
        });
    }
    total
}
