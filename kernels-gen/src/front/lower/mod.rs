//! Lowers one body from syntax to the core.
//!
//! Lowering also rewrites the syntax that it is given, in place, into the [probe](probe), by which rustc fills the
//! core's holes.

mod call;
pub mod captures;
pub mod chains;
mod control;
mod expr;
mod macros;
mod pattern;
pub mod probe;

pub use call::RESIZING;
pub use expr::{OPERATORS, is_comparison};
pub use macros::is_standard_macro;

use super::hints::Hints;
use super::report::{Extent, MARK_SEQ, Report};
use super::scope::{Binding, Name, Scope};
use super::tokens::{as_variable, bare_type, name, named_type};
use crate::ir::{At, Body, Expr, Label, Op, Var};
use captures::HostPath;
use probe::Probe;
use proc_macro2::{Ident, LineColumn};

/// A body in the core, with what the macro alone needs of it.
#[derive(Clone, Default)]
pub struct Lowered {
    pub body: Body,
    pub probe: Probe,
    /// One for each of the body's captures.
    pub paths: Vec<HostPath>,
    /// One for each of the body's positions.
    pub extents: Vec<Extent>,
    /// The variables whose types are written.
    pub annotations: Vec<(Var, syn::Type)>,
    /// The first jump to host code. The kernel leaves it to the host to run a loop in which that is reached.
    pub exit: Option<(Extent, &'static str)>,
    /// Whether it makes a `Vec` or an ndarray, which kernels can do only in some ways.
    pub makes_arrays: bool,
    pub report: Report,
}

impl Lowered {
    /// Whether a capture is used in any way but as an operand.
    pub fn may_be_array(&self, capture: usize) -> bool {
        let is_it = |arg: &Expr| matches!(arg.op, Op::Capture(id) if id.index() == capture);
        let is_number = |expr: &Expr, n: usize| match expr.op {
            Op::Index(_) => n == 1,
            Op::Binary(..)
            | Op::Unary(..)
            | Op::Compound(..)
            | Op::Assign
            | Op::Cast(_)
            | Op::Range { .. }
            | Op::If => true,
            _ => false,
        };
        self.body
            .value
            .any(&|expr| expr.args.iter().enumerate().any(|(n, arg)| is_it(arg) && !is_number(expr, n)))
    }
}

/// Marks a loop or a chain inside a region as one of its kernels. Lowering takes the mark off.
pub fn mark_root(code: syn::Expr) -> syn::Expr {
    syn::ExprGroup {
        attrs: vec![syn::parse_quote!(#[root])],
        group_token: Default::default(),
        expr: code.into(),
    }
    .into()
}

/// Something that `break`, `continue` or `return` can leave.
#[derive(Clone)]
struct Target {
    name: Option<String>,
    end: Label,
    /// Absent for a block, a closure and a routine.
    next: Option<Label>,
    returns: bool,
}

struct Local {
    name: Name,
    var: Var,
    is_range: bool,
}

enum Meaning<'a> {
    Local(Var, bool),
    Host(&'a Binding),
    /// An item, or a variable that a macro has declared.
    Unknown,
}

pub struct Lowerer<'a> {
    /// Absent in a routine, which captures nothing.
    host: Option<&'a Scope>,
    hints: &'a Hints,
    out: Lowered,
    locals: Vec<Local>,
    /// The host's variables that have no value before the loop, and so are each iteration's own.
    unset: Vec<(Name, Var)>,
    targets: Vec<Target>,
    labels: u32,
    /// Statements for the probe, to stand before the one that is being lowered.
    pending: Vec<syn::Stmt>,
    is_unsafe: bool,
    /// The `collect`s whose types rustc knows as soon as it meets them, each with the slot of its items once it has one.
    collections: Vec<(LineColumn, Option<Ident>)>,
}

impl<'a> Lowerer<'a> {
    pub fn new(host: Option<&'a Scope>, hints: &'a Hints, name: String, at: Extent) -> Self {
        let out = Lowered { body: Body { name, ..Body::default() }, ..Lowered::default() };
        let (locals, unset, targets, pending, collections) = Default::default();
        let mut lowerer = Lowerer {
            host,
            hints,
            out,
            locals,
            unset,
            targets,
            labels: 0,
            pending,
            is_unsafe: false,
            collections,
        };
        lowerer.at(at);
        lowerer
    }

    /// A loop as a kernel.
    pub fn root_loop(mut self, repeat: &mut syn::ExprForLoop) -> Lowered {
        let value = self.for_loop(repeat, true);
        self.finish(value)
    }

    /// A chain as a kernel. Its value goes to the variable [`chains::result`], or its items to [`chains::collected`].
    pub fn root_chain(mut self, chain: &mut syn::Expr) -> Lowered {
        let value = self.consume(chain, true);
        self.finish(value)
    }

    /// A block or a loop in which some loops and chains are [marked](mark_root) as kernels.
    pub fn region(mut self, code: &mut syn::Expr, gives: bool) -> Lowered {
        let value = self.expr(code);
        let value = if gives { self.give(value) } else { value };
        self.finish(value)
    }

    /// A closure that is passed to another function.
    pub fn passed_closure(mut self, closure: &mut syn::ExprClosure) -> Lowered {
        let mut lowered = self.closure(closure);
        if let Op::Closure(params) = lowered.op {
            self.out.body.params = params;
        }
        self.finish(lowered.args.remove(0))
    }

    /// A function whose receiver, if it has one, has been made an ordinary first parameter. If it `passes_on` an
    /// array's iterator, it gives that array.
    pub fn routine(
        mut self,
        params: &mut [syn::Pat],
        types: &[syn::Type],
        body: &mut syn::Block,
        passes_on: bool,
    ) -> Lowered {
        let is_range = |(_, ty): &(&syn::Pat, &syn::Type)| {
            !matches!(bare_type(ty), syn::Type::Reference(_))
                && named_type(ty).is_some_and(|(name, _)| name == "Range")
        };
        let ranges: Vec<_> = params
            .iter()
            .zip(types)
            .filter(is_range)
            .filter_map(|(pat, _)| Some(Name::of(&as_variable(pat)?.0.ident)))
            .collect();
        if let Some(syn::Stmt::Expr(last, None)) = body.stmts.last() {
            self.expect_collection(last);
        }
        let (params, value) = self.function(params.iter_mut(), |this| {
            this.locals.iter_mut().for_each(|local| local.is_range = ranges.contains(&local.name));
            match passes_on.then(|| chains::passed_on(body)).flatten() {
                Some(source) => this.array_of(source),
                None => this.block(body),
            }
        });
        self.out.body.params = params;
        self.finish(value)
    }

    fn finish(mut self, mut value: Expr) -> Lowered {
        self.settle_captures(&mut value);
        self.out.probe.before.append(&mut self.pending);
        self.out.body.value = value;
        debug_assert!(
            !self.out.report.is_empty()
                || crate::ir::validate(&self.out.body).map_err(|fault| panic!("{fault}")).is_ok()
        );
        self.out
    }

    fn at(&mut self, extent: Extent) -> At {
        let start = extent.0.start();
        self.out.body.positions.push((start.line as u32, start.column as u32 + 1));
        self.out.extents.push(extent);
        At(self.out.extents.len() as u32 - 1)
    }

    fn located(&mut self, extent: impl Into<Extent>, expr: Expr) -> Expr {
        Expr { at: expr.at.or_else(|| Some(self.at(extent.into()))), ..expr }
    }

    /// Reports that something has no place in a kernel, and stands in for it so that lowering goes on.
    fn unsupported(&mut self, at: impl Into<Extent>, what: &str) -> Expr {
        self.refuse(at, format!("{what} cannot be used in a kernel"))
    }

    fn refuse(&mut self, at: impl Into<Extent>, reason: String) -> Expr {
        let way_out = match self.host {
            Some(_) => format!("move it out of the loop, or {MARK_SEQ}"),
            None => "move it to a function that is not a routine".into(),
        };
        self.out.report.refuse(at, reason, way_out);
        Expr::unit()
    }

    fn var(&mut self, name: &str) -> Var {
        self.out.body.vars.push(name.into());
        Var(self.out.body.vars.len() as u32 - 1)
    }

    /// Adds a `let` of a new temporary to `stmts`.
    fn hold(&mut self, value: Expr, mutable: bool, stmts: &mut Vec<Expr>) -> Var {
        let var = self.var("");
        stmts.push(Op::Let { var, mutable, kept: false }.of([value]));
        var
    }

    fn label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels - 1)
    }

    fn meaning(&self, ident: &Ident) -> Meaning<'a> {
        let locals = self.locals.iter().rev();
        let host = self.host.into_iter().flat_map(Scope::bindings);
        match Name::of(ident)
            .resolve(locals.clone().map(|local| &local.name).chain(host.clone().map(|it| &it.id.name)))
        {
            Some(n) if n < self.locals.len() => {
                locals.clone().nth(n).map(|local| Meaning::Local(local.var, local.is_range))
            }
            found => found.and_then(|n| host.clone().nth(n - self.locals.len())).map(Meaning::Host),
        }
        .unwrap_or(Meaning::Unknown)
    }

    /// Runs `lower` in a scope of its own.
    fn scoped<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let mark = self.locals.len();
        let lowered = lower(self);
        self.locals.truncate(mark);
        lowered
    }

    fn within<T>(&mut self, target: Target, lower: impl FnOnce(&mut Self) -> T) -> T {
        self.targets.push(target);
        let lowered = self.scoped(lower);
        self.targets.pop();
        lowered
    }

    /// The parameters and the value of a closure or a routine.
    fn function<'p>(
        &mut self,
        params: impl Iterator<Item = &'p mut syn::Pat>,
        body: impl FnOnce(&mut Self) -> Expr,
    ) -> (Vec<Var>, Expr) {
        let end = self.label();
        self.within(Target { name: None, end, next: None, returns: true }, |this| {
            let (mut vars, mut stmts) = (Vec::new(), Vec::new());
            for param in params {
                vars.push(this.var(""));
                stmts.extend(this.bind(param, vars[vars.len() - 1].into(), false));
            }
            stmts.push(body(this));
            (vars, Op::Block(Some(end)).with(stmts))
        })
    }
}

impl Target {
    fn of_loop(label: Option<&syn::Label>, end: Label, next: Option<Label>) -> Target {
        Target { name: label.map(|label| name(&label.name.ident)), end, next, returns: false }
    }
}
