//! Decides for each loop and chain whether it is a kernel, stays on the host, or is refused.

use super::closures::adopt_closures;
use super::head::{self, Hoisted};
use super::kinds::Kinds;
use super::lifetimes::{Owners, Readers};
use super::passed::pass_closures;
use super::regions::Joiner;
use super::site::{Decision, Outcome, Root, Site, placeholder};
use super::survey::Survey;
use super::walk::Walk;
use super::worth::{is_short, is_worth_launching, spares_atomics, uses_item};
use crate::front::attempt::{Attempt, Candidate, Context, anchor, attempt};
use crate::front::clauses::{Clauses, Strip, is_offload};
use crate::front::hints::{Hints, has_free_types};
use crate::front::lower::captures::Need;
use crate::front::lower::chains;
use crate::front::lower::is_standard_macro;
use crate::front::report::Report;
use crate::front::scope::{Binding, Kind, Scope};
use crate::front::tokens::*;
use crate::ir::{CaptureId, Op};
use proc_macro2::Span;
use quote::quote_spanned;
use std::collections::HashSet;
use syn::{Expr, parse_quote};

/// Replaces kernels by placeholders. Also returns the names of the variables that a device may be given.
pub fn place_kernels(
    body: &mut syn::Block,
    signature: &syn::Signature,
    parameters: &[Binding],
    fast_math: bool,
    hints: &Hints,
) -> (Outcome, HashSet<String>) {
    let own = hints.own(signature);
    let block = own.and_then(|own| own.block.as_deref());
    let is_generic = has_free_types(&signature.generics)
        || mentioned_names(&signature.inputs).iter().any(|word| word == "impl")
        || block.map_or(own.is_none() && signature.receiver().is_some(), |block| block.has_type_parameters);
    let (kinds, readers) = (
        Kinds { hints, owner: block.map_or("", |block| &block.owner) },
        &Readers::of(body, parameters.len()),
    );
    let mut placer = Placer {
        kinds,
        signature,
        fast_math,
        is_generic,
        has_unsafe: signature.unsafety.is_some() || mentioned_names(body).iter().any(|word| word == "unsafe"),
        readers,
        scope: Scope::default(),
        state: State::default(),
        loop_mark: 0,
        is_watched: false,
    };
    parameters.iter().for_each(|parameter| placer.scope.bind(parameter.clone()));
    placer.block(body);
    let (State { mut sites, mut decisions, report, wanted }, scope) = (placer.state, placer.scope);
    let mut kernels: Vec<_> = sites
        .iter_mut()
        .filter(|site| site.root != Root::Closure)
        .map(|site| &mut site.candidate.lowered.body)
        .collect();
    kernels.sort_by_key(|body| body.positions[0]);
    kernels.into_iter().zip(1..).skip(1).for_each(|(body, n)| body.name += &format!("_{n}"));
    if report.is_empty() && sites.len() > 1 {
        let (context, owners) =
            (Context { scope: &scope, hints, signature, fast_math }, Owners::of_parameters(parameters));
        Joiner {
            context,
            kinds,
            readers,
            sites: &mut sites,
            decisions: &mut decisions,
            scope: scope.clone(),
            owners,
            loop_mark: 0,
        }
        .block(body);
    }
    decisions.sort_by_key(|decision| decision.line);
    (Outcome { sites, decisions, report }, wanted)
}

/// All that is undone when a way of treating a loop is given up.
#[derive(Clone, Default)]
struct State {
    sites: Vec<Site>,
    decisions: Vec<Decision>,
    report: Report,
    wanted: HashSet<String>,
}

struct Placer<'a> {
    kinds: Kinds<'a>,
    signature: &'a syn::Signature,
    fast_math: bool,
    /// Whether a type may be one that rustc cannot show to be fit for kernels.
    is_generic: bool,
    has_unsafe: bool,
    readers: &'a Readers,
    scope: Scope,
    state: State,
    /// The scope's mark at the innermost host loop or closure.
    loop_mark: usize,
    /// Whether what is being walked is already timed, or is meant to be serial.
    is_watched: bool,
}

/// A loop or a chain with its head's host code moved out.
struct Trial {
    hoisted: Hoisted,
    root: Expr,
    outcome: Attempt,
}

impl Placer<'_> {
    fn context(&self) -> Context<'_> {
        Context {
            scope: &self.scope,
            hints: self.kinds.hints,
            signature: self.signature,
            fast_math: self.fast_math,
        }
    }

    fn try_kernel(&mut self, expr: &Expr, clauses: &Clauses, demanded: bool) -> Trial {
        let mut root = expr.clone();
        let hoisted = head::hoist(&mut root, &self.scope, self.kinds, self.state.sites.len());
        let outcome = self.scoped(|this| {
            hoisted.bind(&mut this.scope, this.kinds);
            let mut copy = root.clone();
            adopt_closures(&mut copy, &this.scope, demanded);
            attempt(copy, clauses, this.context())
        });
        Trial { hoisted, root, outcome }
    }

    fn for_loop(&mut self, expr: &mut Expr) {
        let Expr::ForLoop(repeat) = expr else { return };
        let (span, mut faulty_clauses) = (repeat.for_token.span, Report::default());
        let clauses = Clauses::parse(&repeat.attrs, &mut faulty_clauses);
        if clauses.seq.is_some() {
            self.state.report.append(faulty_clauses);
            self.decide(span, "on the host: it is marked `seq`".into());
            return self.host_loop(expr);
        }
        let survey = Survey::of(repeat, &self.scope, self.kinds);
        let demanded = clauses.demands_kernel() || !faulty_clauses.is_empty();
        match &survey.launches {
            Some(callee) if !demanded => {
                return self.on_host(expr, &format!("it calls the `#[offload]` function `{callee}`"));
            }
            _ if survey.called_for_effect && !uses_item(repeat) && !demanded => {
                return self.on_host(expr, "it repeats a call that may launch kernels");
            }
            _ if survey.has_pinned_loop && !demanded => {
                return self.on_host(expr, "a clause makes a loop inside it the kernel");
            }
            _ => {}
        }
        let is_due = demanded || survey.expects_kernel() && survey.trusted.is_none();
        let Trial { hoisted, root, outcome } = self.try_kernel(expr, &clauses, is_due);
        let obstacles = match outcome {
            Attempt::Refused(report) if demanded => return self.state.report.append(report),
            Attempt::Kernel(candidate) if demanded || is_worth_launching(&candidate, expr, &survey) => {
                let is_demanded = is_due
                    && !self.is_generic
                    && !hoisted.may_be_iterator
                    && !candidate.lowered.makes_arrays
                    && !self.may_call_other_crate(&candidate);
                let site = Site {
                    is_demanded,
                    condition: clauses.condition,
                    ..Site::new(*candidate, Root::Loop, root)
                };
                return self.place_loop(expr, hoisted, site, demanded);
            }
            Attempt::Refused(obstacles) => obstacles,
            _ => Report::default(),
        };
        let why = match (obstacles.refusals.first(), &survey.trusted) {
            (Some(first), _) => first.reason.clone(),
            (_, Some(callee)) => format!("`{callee}` is taken for a function that launches kernels"),
            _ => "it changes no array and reduces nothing".into(),
        };
        let (before, mut hosted) = (self.state.clone(), expr.clone());
        self.on_host(&mut hosted, &why);
        if is_due
            && !obstacles.is_empty()
            && !self.encloses_kernel(&before, !survey.changes_array || why.contains("depend"))
            && self.state.report.refusals.len() == before.report.refusals.len()
        {
            self.state = before;
            self.decide(span, "refused".into());
            return self.state.report.append(obstacles);
        }
        *expr = hosted;
    }

    /// Whether a loop or a chain has become a kernel since `before`. A chain that only gives a value counts where the
    /// loop round it `is_ordered` anyway, and not where that has work of its own which it would leave to the host.
    fn encloses_kernel(&self, before: &State, is_ordered: bool) -> bool {
        self.state.sites[before.sites.len()..].iter().any(|site| match site.root {
            Root::Loop | Root::Chain(chains::Yield::Nothing) => true,
            Root::Chain(_) => is_ordered,
            Root::Closure => false,
        })
    }

    /// Whether it calls a function that may launch kernels of its own, for all that this crate shows.
    fn may_call_other_crate(&self, candidate: &Candidate) -> bool {
        let mut is_so = false;
        candidate.lowered.body.value.walk(&mut |expr| match &expr.op {
            Op::Call { name, is_method, .. } if candidate.unseen.iter().any(|path| path.ends_with(name)) => {
                is_so |= self.kinds.hints.may_launch(name).unwrap_or(!is_method)
            }
            _ => {}
        });
        is_so
    }

    /// Where the kernel may turn out not to hold, the loops inside it are kernels in its fallback. One that needs
    /// atomics gives way to them if they do not.
    fn place_loop(&mut self, expr: &mut Expr, hoisted: Hoisted, mut site: Site, demanded: bool) {
        let traits = site.candidate.region().map(|region| region.traits.clone());
        let makes_arrays = site.candidate.lowered.makes_arrays;
        let is_doubtful = makes_arrays
            || traits.as_ref().is_none_or(|traits| {
                traits.is_transformed || traits.is_unsure || !traits.contended.is_empty()
            });
        if !demanded && (is_doubtful || !site.is_demanded && !self.is_generic) {
            let (before, mut hosted) = (self.state.clone(), site.fallback.clone());
            self.scoped(|this| {
                hoisted.bind(&mut this.scope, this.kinds);
                this.watched(|this| this.host_loop(&mut hosted));
            });
            let (inner, is_refused) = (
                &self.state.sites[before.sites.len()..],
                self.state.report.refusals.len() > before.report.refusals.len(),
            );
            if !is_refused && traits.is_some_and(|traits| spares_atomics(&traits.contended, inner)) {
                self.decide(
                    anchor(expr),
                    "on the host: it encloses a kernel, and would need atomics to be one itself".into(),
                );
                return *expr = self.hoisted(hoisted, hosted);
            }
            site.is_nested = !is_refused
                && inner
                    .iter()
                    .any(|inner| (inner.root == Root::Loop || makes_arrays) && !is_short(&inner.fallback));
            if site.is_nested {
                // One that the macro could not even link is most likely a time loop.
                site.is_demanded &= site.candidate.plan.is_ok();
                (site.fallback, self.state.decisions) = (hosted, before.decisions);
            } else {
                self.state = before;
            }
        }
        self.place(expr, hoisted, site);
    }

    fn place(&mut self, expr: &mut Expr, hoisted: Hoisted, mut site: Site) {
        self.decide(anchor(expr), site.candidate.explanation());
        site.condition.iter_mut().for_each(|condition| self.expr(condition));
        let (lowered, inside) = (&mut site.candidate.lowered, mentioned_names(expr));
        self.state.wanted.extend(lowered.paths.iter().map(|path| name(&path.root)));
        for (id, path) in (0..).zip(&lowered.paths).filter(|(_, path)| path.fields.is_empty()) {
            let is_unread =
                |binding| self.readers.is_only_read_by(binding, &inside, &self.scope, self.loop_mark);
            lowered.body.unread.extend(path.binding.as_ref().is_some_and(is_unread).then_some(CaptureId(id)));
        }
        site.fallback.strip_clauses();
        site.original = Some(expr.clone());
        let is_statement = site.root == Root::Loop;
        self.state.sites.push(site);
        let launch = self.hoisted(hoisted, placeholder(self.state.sites.len() - 1));
        *expr = if is_statement { launch } else { parenthesise(launch) };
    }

    fn hoisted(&mut self, mut hoisted: Hoisted, inner: Expr) -> Expr {
        hoisted.values.iter_mut().for_each(|(_, value)| self.expr(value));
        hoisted.around(inner)
    }

    /// Keeps a loop on the host. If no kernel is found in it, the runtime warns should it take long.
    fn on_host(&mut self, expr: &mut Expr, why: &str) {
        let (span, before, mut plain) = (anchor(expr), self.state.clone(), expr.clone());
        self.watched(|this| this.host_loop(&mut plain));
        if self.state.sites.len() > before.sites.len() {
            // Its other loops are timed each by itself.
            if !self.is_watched {
                self.state = before;
                self.host_loop(expr);
            } else {
                *expr = plain;
            }
            return self
                .decide(span, format!("on the host: it encloses a kernel, and is none itself: {why}"));
        }
        *expr = plain;
        self.decide(span, format!("on the host: {why}"));
        if let Some(watch) = self.watch(span, why).filter(|_| {
            !mentioned_names(expr).iter().any(|word| word == "await") && !spelling(expr).contains(".await")
        }) {
            let guard = hidden("__watch");
            preface(expr, [parse_quote!(let #guard = #watch;)]);
        }
    }

    fn watch(&self, span: Span, why: &str) -> Option<Expr> {
        let (runtime, start, file) = (runtime(), span.start(), quote_spanned!(span=> ::core::file!()));
        let (line, column) = (start.line as u32, start.column as u32 + 1);
        let watch = || parse_quote!(#runtime::Watch::new({ static __HETDSL_LOOP: #runtime::HostLoop = #runtime::HostLoop::new(#file, #line, #column, #why); &__HETDSL_LOOP }));
        (!self.is_watched).then(watch)
    }

    fn watched(&mut self, walk: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.is_watched, true);
        walk(self);
        self.is_watched = outer;
    }

    fn host_loop(&mut self, expr: &mut Expr) {
        let (Expr::ForLoop(syn::ExprForLoop { attrs, .. })
        | Expr::While(syn::ExprWhile { attrs, .. })
        | Expr::Loop(syn::ExprLoop { attrs, .. })) = expr
        else {
            return;
        };
        let is_watched = self.is_watched || Clauses::parse(attrs, &mut Report::default()).seq.is_some();
        attrs.retain(|attr| !is_offload(attr));
        let outer = (
            std::mem::replace(&mut self.loop_mark, self.scope.enter()),
            std::mem::replace(&mut self.is_watched, is_watched),
        );
        self.children(expr);
        (self.loop_mark, self.is_watched) = outer;
    }

    /// A chain is host code unless it is found to be a kernel, and so is never refused.
    fn chain(&mut self, expr: &mut Expr, gives: chains::Yield) {
        let Trial { hoisted, root, outcome } = self.try_kernel(expr, &Clauses::default(), false);
        let why = match outcome {
            _ if is_short(expr) => return self.children(expr),
            Attempt::Kernel(candidate) if !changes_copy(&candidate, &root) => {
                return self.place(expr, hoisted, Site::new(*candidate, Root::Chain(gives), root));
            }
            Attempt::Kernel(_) => "its `move` closure changes a copy".into(),
            Attempt::Idle => "it changes no array and reduces nothing".into(),
            Attempt::Refused(report) => report.refusals[0].reason.clone(),
        };
        self.host_expression(expr, &why);
    }

    fn host_expression(&mut self, expr: &mut Expr, why: &str) {
        let (span, is_parallel) =
            (anchor(expr), mentioned_names(expr).is_empty() || spelling(expr).contains("par_"));
        self.decide(span, format!("on the host: {why}"));
        self.watched(|this| this.children(expr));
        // What rayon runs is not serial.
        if let Some(watch) =
            self.watch(span, why).filter(|_| !is_parallel && !spelling(expr).contains(".await"))
        {
            pass_through(expr, parse_quote!(#watch.over()));
        }
    }

    fn decide(&mut self, span: Span, text: String) {
        self.state.decisions.push(Decision { line: span.start().line, text });
    }

    fn offer<'e>(&mut self, args: impl IntoIterator<Item = &'e Expr>) {
        let root = |arg: &Expr| match bare(arg) {
            Expr::Reference(reference) => place_root(&reference.expr).map(|(root, _)| name(root)),
            other => as_ident(other).map(name),
        };
        self.state.wanted.extend(args.into_iter().filter_map(root));
    }

    /// Walks the whole of a statement, or of a variable's value. `attrs` may say that it is meant to be serial.
    fn whole(&mut self, expr: &mut Expr, attrs: &mut Vec<syn::Attribute>) {
        if Clauses::parse(attrs, &mut self.state.report).seq.is_some() {
            attrs.retain(|attr| !is_offload(attr));
            self.decide(anchor(expr), "on the host: it is marked `seq`".into());
            mentioned_names(expr).iter().for_each(|name| self.scope.touch(name));
            return expr.strip_clauses();
        }
        let sites = self.state.sites.len();
        self.expr(expr);
        if self.state.sites.len() == sites {
            pass_closures(expr, &self.scope, self.kinds.hints, self.has_unsafe, &mut self.state.sites);
            let paths = self.state.sites[sites..].iter().flat_map(|site| &site.candidate.lowered.paths);
            self.state.wanted.extend(paths.map(|path| name(&path.root)));
        }
    }
}

impl Walk for Placer<'_> {
    fn scope(&mut self) -> &mut Scope {
        &mut self.scope
    }

    fn local(&mut self, local: &mut syn::Local) {
        let mut bindings =
            self.kinds.declared(&local.pat, local.init.as_ref().map(|init| &*init.expr), &self.scope);
        // Another name for an array may be given to a device in its place.
        if bindings.iter().any(|binding| matches!(binding.kind, Kind::Slice { .. })) {
            self.state.wanted.extend(mentioned_names(local));
        }
        match &mut local.init {
            Some(init) => {
                self.whole(&mut init.expr, &mut local.attrs);
                init.diverge.iter_mut().for_each(|(_, otherwise)| self.expr(otherwise));
            }
            None => bindings.iter_mut().for_each(|binding| binding.kind = Kind::Unset),
        }
        bindings.into_iter().for_each(|binding| self.scope.bind(binding));
    }

    fn statement(&mut self, expr: &mut Expr) {
        let mut attrs = match expr {
            Expr::MethodCall(syn::ExprMethodCall { attrs, .. })
            | Expr::Macro(syn::ExprMacro { attrs, .. }) => std::mem::take(attrs),
            _ => Vec::new(),
        };
        self.whole(expr, &mut attrs);
        if let Expr::MethodCall(syn::ExprMethodCall { attrs: own, .. })
        | Expr::Macro(syn::ExprMacro { attrs: own, .. }) = expr
        {
            *own = attrs;
        }
    }

    fn tail(&mut self, expr: &mut Expr) {
        self.statement(expr);
    }

    fn expr(&mut self, expr: &mut Expr) {
        if let Expr::MethodCall(syn::ExprMethodCall { receiver, method, args, .. }) = expr
            && method == "mapv_into"
        {
            if self.kinds.hints.has_method("mapv_into") {
                return self.children(expr);
            }
            let (array, inplace) = (hidden("__mapped"), syn::Ident::new("mapv_inplace", method.span()));
            *expr = parse_quote!((match #receiver { mut #array => { #array.#inplace(#args); #array } }));
        }
        let is_chain = |expr: &Expr| self.kinds.is_chain(expr, &self.scope);
        if let Some(gives) =
            chains::root_yield(expr, &is_chain, &|array| self.kinds.is_ndarray(array, &self.scope))
                .filter(|_| !matches!(expr, Expr::Paren(_) | Expr::Group(_)))
        {
            return self.chain(expr, gives);
        }
        match expr {
            Expr::ForLoop(_) => return self.for_loop(expr),
            Expr::While(syn::ExprWhile { attrs, .. }) | Expr::Loop(syn::ExprLoop { attrs, .. }) => {
                Clauses::only_seq(attrs, &mut self.state.report);
                let is_marked = attrs.iter().any(is_offload);
                return if is_marked {
                    self.host_loop(expr)
                } else {
                    self.on_host(expr, "only a `for` loop can be a kernel")
                };
            }
            Expr::Binary(binary)
                if [&binary.left, &binary.right]
                    .iter()
                    .any(|side| self.kinds.is_ndarray(side, &self.scope)) =>
            {
                return self.host_expression(
                    expr,
                    "an operator between whole arrays is ndarray's own; write it with `Zip` or as a loop",
                );
            }
            Expr::MethodCall(call)
                if chains::is_consumer(call)
                    && call.method != "len"
                    && matches!(bare(&call.receiver), Expr::MethodCall(_))
                    && call.args.is_empty() != (call.method == "for_each" || call.method == "fold") =>
            {
                let why = format!("the iterator `{}` cannot be used in a kernel", unknown_link(call));
                return self.host_expression(expr, &why);
            }
            Expr::Closure(_) | Expr::Async(_) => {
                let outer = std::mem::replace(&mut self.loop_mark, self.scope.enter());
                self.children(expr);
                return self.loop_mark = outer;
            }
            Expr::Path(path) => self.scope.touch(&last_name(&path.path)),
            Expr::Macro(call) => self.macro_call(&call.mac),
            Expr::Call(call) => self.offer(&call.args),
            Expr::MethodCall(call) => {
                self.offer(&call.args);
                if call.method == "fill" || call.method == "copy_from_slice" {
                    self.offer([&reference((*call.receiver).clone(), false)]);
                }
            }
            _ => {}
        }
        self.children(expr);
    }
}

impl Placer<'_> {
    /// A macro that is given a capitalised name may declare a variable of that name.
    fn macro_call(&mut self, mac: &syn::Macro) {
        mentioned_names(&mac.tokens).iter().for_each(|name| self.scope.touch(name));
        if is_standard_macro(&last_name(&mac.path)) {
            return;
        }
        for token in mac.tokens.clone() {
            if let proc_macro2::TokenTree::Ident(ident) = token
                && is_capitalised(&name(&ident))
                && self.scope.lookup(&ident).is_none()
                && self.kinds.hints.constant(None, &name(&ident)).is_none()
                && self.signature.generics.const_params().all(|param| param.ident != ident)
                && mac.tokens.to_string().contains(&format!("{ident} ="))
            {
                self.scope.bind(Binding::new(&ident, false));
            }
        }
    }
}

/// The method at which a chain stops being one that kernels know.
fn unknown_link(call: &syn::ExprMethodCall) -> &syn::Ident {
    match bare(&call.receiver) {
        Expr::MethodCall(before) if chains::is_adapter(before).is_some() => unknown_link(before),
        Expr::MethodCall(before) => &before.method,
        _ => &call.method,
    }
}

/// Whether a chain has a `move` closure, and changes something that may have been copied into it.
fn changes_copy(candidate: &Candidate, root: &Expr) -> bool {
    let is_copied = |path: &&crate::front::lower::captures::HostPath| {
        path.need >= Need::Mutable && path.binding.as_ref().is_some_and(|it| it.borrows().is_none())
    };
    let mut moved = Vec::new();
    struct Moved<'m>(&'m mut Vec<String>);
    impl syn::visit::Visit<'_> for Moved<'_> {
        fn visit_expr_closure(&mut self, closure: &syn::ExprClosure) {
            self.0.extend(closure.capture.iter().flat_map(|_| mentioned_names(&closure.body)));
            syn::visit::visit_expr_closure(self, closure);
        }
    }
    syn::visit::Visit::visit_expr(&mut Moved(&mut moved), root);
    candidate.lowered.paths.iter().filter(is_copied).any(|path| moved.contains(&name(&path.root)))
}
