//! A rough reading of what a `for` loop does to the world outside it, which holds even where the loop is
//! not in the kernel language. It tells a loop that must be a kernel from one that belongs on the host.

use super::kinds::Kinds;
use super::walk::Walk;
use crate::builtins;
use crate::front::clauses::Clauses;
use crate::front::hints::Callee;
use crate::front::lower::RESIZING;
use crate::front::lower::chains::{is_sort, source_of};
use crate::front::report::Report;
use crate::front::scope::{Kind, Scope};
use crate::front::tokens::*;
use proc_macro2::Ident;
use quote::ToTokens;
use syn::Expr;
use syn::visit::{self, Visit};

/// The methods of slices that change them and that kernels do not know.
const REORDERING: [&str; 2] = ["rotate_left", "rotate_right"];

#[derive(Default)]
pub struct Survey {
    pub changes_array: bool,
    /// It pushes to an outer `Vec`, or changes its length in some other way.
    pub resizes: bool,
    /// It updates an outer variable in one of the ways that a reduction does.
    pub accumulates: bool,
    /// It computes an outer variable from that variable's earlier value in some other way.
    pub recurs: bool,
    pub reads_array: bool,
    /// A call of an `#[offload]` function.
    pub launches: Option<Ident>,
    /// A call of something unknown that may change outer data. It may be an `#[offload]` function.
    pub trusted: Option<Ident>,
    /// Such a call's result is not used.
    pub called_for_effect: bool,
    /// A call that changes a whole outer array, of something that surely launches nothing.
    pub hides_work: Option<Ident>,
    /// A loop inside has a clause that makes it the start of a kernel.
    pub has_pinned_loop: bool,
}

impl Survey {
    pub fn of(repeat: &syn::ExprForLoop, scope: &Scope, kinds: Kinds) -> Survey {
        let (outer, survey, tests) = (scope.enter(), Survey::default(), Vec::new());
        let mut surveyor = Surveyor {
            scope: scope.clone(),
            outer,
            kinds,
            survey,
            tests,
            skips: Vec::new(),
            lets: Vec::new(),
        };
        let mut repeat = repeat.clone();
        surveyor.for_loop(&mut repeat);
        surveyor.loop_body(&mut repeat);
        surveyor.survey
    }

    pub fn has_work(&self) -> bool {
        self.resizes || self.expects_kernel()
    }

    /// Whether running the loop in order on the host would be a surprise. One that only fills a `Vec` is often set-up.
    pub fn expects_kernel(&self) -> bool {
        self.changes_array
            || self.accumulates
            || (self.recurs && self.reads_array)
            || self.hides_work.is_some()
    }
}

struct Surveyor<'a> {
    scope: Scope,
    outer: usize,
    kinds: Kinds<'a>,
    survey: Survey,
    /// The conditions of the enclosing `if`s, as text.
    tests: Vec<String>,
    /// Those of the `continue`s so far.
    skips: Vec<String>,
    /// The variables so far that hold a comparison, with its text.
    lets: Vec<(String, String)>,
}

impl Surveyor<'_> {
    fn is_outer(&self, root: &Ident) -> bool {
        let binding = self.scope.lookup(root);
        binding.is_some_and(|binding| self.scope.bound_before(&binding.id, self.outer))
    }

    /// Whether `place` starts from an outer variable, and if so whether it is inside an array.
    fn outer_place(&self, place: &Expr) -> Option<bool> {
        place_root(place).filter(|(root, _)| self.is_outer(root)).map(|(_, indexed)| indexed)
    }

    fn is_mutable_array(&self, expr: &Expr) -> bool {
        match bare(expr) {
            Expr::Reference(reference) => {
                reference.mutability.is_some() && self.outer_place(&reference.expr).is_some()
            }
            other => {
                let kind = self.scope.variable(other).map(|binding| &binding.kind);
                matches!(kind, Some(Kind::Slice { mutable: true, .. })) && self.outer_place(other).is_some()
            }
        }
    }

    fn for_loop(&mut self, repeat: &mut syn::ExprForLoop) {
        discard_tail(&mut repeat.body);
        let changed = changed_through(&repeat.body);
        let is_written = |(item, by_value): &(Ident, bool)| !by_value && changed.contains(&name(item));
        let is_outer_array = self.outer_place(&repeat.expr).is_some()
            || self.kinds.is_chain(&repeat.expr, &self.scope)
                && !matches!(bare(&repeat.expr), Expr::Macro(_) | Expr::Call(_));
        self.survey.changes_array |= is_outer_array && pattern_variables(&repeat.pat).iter().any(is_written);
        self.head(&repeat.expr);
    }

    fn head(&mut self, head: &Expr) {
        self.survey.changes_array |= self.is_mutable_array(head);
        match bare(head) {
            Expr::Range(_) => {}
            Expr::MethodCall(call) => {
                let method = call.method.to_string();
                if self.outer_place(&call.receiver).is_some() {
                    self.survey.changes_array |= method.ends_with("_mut");
                    self.survey.reads_array |= source_of(head).is_some();
                } else {
                    self.head(&call.receiver);
                }
                call.args.iter().filter(|_| method == "zip").for_each(|other| self.head(other));
            }
            _ => self.survey.reads_array = true,
        }
    }

    fn assignment(&mut self, place: &Expr, value: Option<&Expr>) {
        if let Expr::Tuple(syn::ExprTuple { elems, .. }) | Expr::Array(syn::ExprArray { elems, .. }) =
            bare(place)
        {
            return elems.iter().for_each(|part| self.assignment(part, value));
        }
        match self.outer_place(place) {
            Some(true) => self.survey.changes_array = true,
            Some(false) if !is_pattern(place) => {
                let Some(value) = value else {
                    self.survey.accumulates = true;
                    return;
                };
                let own = text(place);
                let is_flag = matches!(bare(value), Expr::Lit(syn::ExprLit { lit: syn::Lit::Bool(_), .. }));
                let tested = self.tests.iter().chain(&self.skips).any(|test| test.contains(&own));
                self.survey.accumulates |= tested || combines(value, &own);
                self.survey.recurs |= is_flag || text(value).contains(&own);
            }
            _ => {}
        }
    }

    /// A call, which may change outer data if it is `given` some. If its result is `unused`, that is its point.
    fn call(&mut self, callee: &Ident, [free, is_method]: [bool; 2], given: bool, unused: bool) {
        let found = Some(callee.clone());
        match self
            .kinds
            .hints
            .callee(&name(callee), free)
            .filter(|_| !is_method || self.kinds.hints.has_method(&name(callee)))
        {
            Some(Callee::Offloaded) => self.survey.launches = found,
            Some(Callee::Routine | Callee::Plain { leaf: true, .. }) if given && unused && free => {
                self.survey.hides_work = found;
            }
            Some(Callee::Plain { leaf: false, .. }) | None if given => {
                self.survey.trusted = found;
                self.survey.called_for_effect |= unused;
            }
            _ => {}
        }
    }

    fn effect(&mut self, expr: &Expr, unused: bool) {
        match bare(expr) {
            Expr::Call(call) => {
                let Expr::Path(path) = bare(&call.func) else { return };
                let Some(last) = path.path.segments.last().map(|segment| &segment.ident) else { return };
                let is_standard =
                    ["std", "core", "mem"].iter().any(|root| path.path.segments[0].ident == root);
                let is_element = |arg: &Expr| match bare(arg) {
                    Expr::Reference(reference) => self.outer_place(&reference.expr) == Some(true),
                    _ => false,
                };
                let given = call.args.iter().any(|arg| self.is_mutable_array(arg))
                    && !call.args.iter().any(is_element);
                if !is_standard && !is_capitalised(&name(last)) && last != "swap" {
                    self.call(last, [!is_associated(path), false], given, unused);
                }
            }
            Expr::MethodCall(call) => {
                let (method, place) = (name(&call.method), self.outer_place(&call.receiver));
                if place == Some(false) && (method == "push" || RESIZING.contains(&&*method)) {
                    self.survey.resizes = true;
                } else if builtins::mutates(&method)
                    || is_sort(call)
                    || RESIZING.iter().chain(&REORDERING).any(|name| *name == method)
                {
                    let is_option = method == "take" || method == "replace";
                    let is_number = method.starts_with("rotate") && !unused;
                    self.survey.changes_array |= place.is_some() && !is_option && !is_number;
                } else if place == Some(true) && as_sliced(&call.receiver).is_none() {
                    let mutates = self.kinds.hints.receiver(&method).flatten();
                    self.survey.changes_array |= mutates.unwrap_or(unused);
                    self.call(&call.method, [false, true], false, false);
                } else if !builtins::is_method(&method) || unused && !call.args.is_empty() {
                    let given = call.args.iter().any(|arg| self.is_mutable_array(arg)) && method != "zip";
                    self.survey.recurs |=
                        place.is_some() && self.kinds.hints.receiver(&method).flatten() == Some(true);
                    self.call(&call.method, [false, true], given || (unused && place.is_some()), unused);
                }
            }
            _ => {}
        }
    }
}

impl Walk for Surveyor<'_> {
    fn scope(&mut self) -> &mut Scope {
        &mut self.scope
    }

    fn local(&mut self, local: &mut syn::Local) {
        use syn::BinOp::{Ge, Gt, Le, Lt};
        if let (Some((variable, _)), Some(init)) = (as_variable(&local.pat), &local.init)
            && matches!(
                bare(&init.expr),
                Expr::Binary(syn::ExprBinary { op: Lt(_) | Le(_) | Gt(_) | Ge(_), .. })
            )
        {
            self.lets.push((format!(" {} ", variable.ident), text(&init.expr)));
        }
        self.initialiser(local);
        self.scope.bind_pattern(&local.pat);
    }

    fn statement(&mut self, expr: &mut Expr) {
        self.effect(expr, true);
        self.expr(expr);
    }

    fn expr(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Assign(assign) => self.assignment(&assign.left, Some(&assign.right)),
            Expr::Binary(binary) if is_compound(&binary.op) && !is_text(&binary.right) => {
                self.assignment(&binary.left, None)
            }
            Expr::Index(_) => self.survey.reads_array |= self.outer_place(expr).is_some(),
            Expr::Reference(reference) if reference.mutability.is_some() => {
                self.survey.changes_array |= self.outer_place(&reference.expr) == Some(true);
            }
            Expr::Call(_) => self.effect(expr, false),
            Expr::MethodCall(call) => {
                self.survey.changes_array |=
                    call.method.to_string().ends_with("_mut") && self.outer_place(&call.receiver).is_some();
                self.effect(expr, false);
            }
            Expr::ForLoop(inner) => {
                self.for_loop(inner);
                self.survey.has_pinned_loop |=
                    Clauses::parse(&inner.attrs, &mut Report::default()).pins_kernel();
            }
            Expr::Macro(call) => {
                for mut arg in macro_arguments(&call.mac).unwrap_or_default() {
                    self.expr(&mut arg);
                }
            }
            Expr::If(branch) => {
                if branch.else_branch.is_none() {
                    discard_tail(&mut branch.then_branch);
                }
                let skips_rest =
                    matches!(branch.then_branch.stmts.last(), Some(syn::Stmt::Expr(Expr::Continue(_), _)));
                let test = text(&branch.cond);
                let named = self
                    .lets
                    .iter()
                    .filter(|(variable, _)| test.contains(variable))
                    .map(|(_, value)| value.as_str());
                let test = named.chain([test.as_str()]).collect::<String>();
                self.tests.push(test.clone());
                self.children(expr);
                self.tests.pop();
                self.skips.extend(skips_rest.then_some(test));
                return;
            }
            _ => {}
        }
        self.children(expr);
    }
}

/// Makes a statement of the last expression of a block whose value is `()`.
fn discard_tail(block: &mut syn::Block) {
    if let Some(syn::Stmt::Expr(_, semicolon)) = block.stmts.last_mut() {
        semicolon.get_or_insert_default();
    }
}

/// Whether this is surely something that only a `String` can have added to it.
fn is_text(expr: &Expr) -> bool {
    match bare(expr) {
        Expr::Reference(reference) => is_text(&reference.expr),
        Expr::Macro(call) => call.mac.path.is_ident("format"),
        Expr::MethodCall(call) => {
            ["to_string", "as_str", "join", "repeat"].iter().any(|name| call.method == name)
        }
        other => matches!(other, Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(_), .. })),
    }
}

/// An expression's tokens between spaces, so that one can be looked for in another.
fn text(expr: &Expr) -> String {
    let spaced =
        bare(expr).to_token_stream().to_string().replace(|c: char| !c.is_alphanumeric() && c != '_', " ");
    format!(" {} ", spaced.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// Whether `value` has the variable `own` as an operand of the one operator that it is made with.
fn combines(value: &Expr, own: &str) -> bool {
    let is_own = |operand: &Expr| field_path(operand).is_some() && text(operand) == own;
    let is_sum = |op: &syn::BinOp| matches!(op, syn::BinOp::Add(_) | syn::BinOp::Sub(_));
    match bare(value) {
        Expr::Binary(outer) => [&outer.left, &outer.right].into_iter().any(|operand| {
            let chained =
                matches!(bare(operand), Expr::Binary(inner) if is_sum(&inner.op) && is_sum(&outer.op));
            is_own(operand) || (chained && combines(operand, own))
        }),
        Expr::MethodCall(call) if !call.args.is_empty() => {
            is_own(&call.receiver) || call.args.iter().any(is_own) || combines(&call.receiver, own)
        }
        Expr::Call(call) => {
            mentioned_names(&call.func).iter().any(|f| f == "min" || f == "max")
                && call.args.iter().any(is_own)
        }
        Expr::If(branch) => text(&branch.cond).contains(own),
        _ => false,
    }
}

/// The variables through which a block changes something: `*x = ..`, `x.mass += ..`, `x.push_on();`.
fn changed_through(block: &syn::Block) -> Vec<String> {
    struct Changed(Vec<String>);
    impl Changed {
        fn note(&mut self, place: &Expr) {
            self.0.extend(place_root(place).map(|(root, _)| name(root)));
        }
    }
    impl Visit<'_> for Changed {
        fn visit_stmt(&mut self, stmt: &syn::Stmt) {
            if let syn::Stmt::Expr(Expr::MethodCall(call), Some(_)) = stmt {
                self.note(&call.receiver);
            }
            visit::visit_stmt(self, stmt);
        }

        fn visit_expr(&mut self, expr: &Expr) {
            match expr {
                Expr::Assign(assign) => self.note(&assign.left),
                Expr::Binary(binary) if is_compound(&binary.op) => self.note(&binary.left),
                Expr::Reference(borrow) if borrow.mutability.is_some() => self.note(&borrow.expr),
                _ => {}
            }
            visit::visit_expr(self, expr);
        }
    }
    let mut changed = Changed(Vec::new());
    changed.visit_block(block);
    changed.0
}
