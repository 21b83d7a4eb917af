//! Finds neighbouring loops that gain from being planned together, and makes one site of each such run.
//!
//! A region's fallback is the run as it was, with a site for each loop. So a region is never refused, and whatever its
//! first launch finds against it only leaves the loops apart.

use super::closures::adopt_closures;
use super::kinds::Kinds;
use super::lifetimes::{Owners, Readers};
use super::site::{Decision, PLACEHOLDER, Root, Site, launched_by, placeholder, site_number};
use super::walk::Walk;
use crate::builtins;
use crate::front::attempt::{Context, attempt_region};
use crate::front::lower::chains::Yield;
use crate::front::lower::mark_root;
use crate::front::scope::{Binding, Scope};
use crate::front::tokens::*;
use std::ops::Range;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, Stmt, parse_quote};

pub struct Joiner<'a> {
    /// Its scope is the one at the function's start.
    pub context: Context<'a>,
    pub kinds: Kinds<'a>,
    pub readers: &'a Readers,
    pub sites: &'a mut Vec<Site>,
    pub decisions: &'a mut Vec<Decision>,
    pub scope: Scope,
    pub owners: Owners,
    /// The scope's mark at the innermost loop or closure.
    pub loop_mark: usize,
}

/// A statement that a region may hold.
struct Member {
    /// As the user wrote it, with its kernels marked.
    original: Stmt,
    sites: Vec<usize>,
    /// Whether it is a `let` that can as well come before the region.
    is_movable: bool,
    /// Whether it makes a `Vec`, which only the host can.
    allocates: bool,
    /// Whether it collects a [simple map](Site::simple_map). That is left unmarked, so that each item is worked out
    /// where a later member uses it, unless it is the last.
    is_map: bool,
}

impl Joiner<'_> {
    fn member(&self, stmt: &Stmt, takes_maps: bool) -> Option<Member> {
        let (mut original, mut sites) = (stmt.clone(), Vec::new());
        let (value, is_let) = match &mut original {
            Stmt::Local(syn::Local { attrs, init: Some(init), .. })
                if attrs.is_empty() && init.diverge.is_none() =>
            {
                (&mut *init.expr, true)
            }
            Stmt::Expr(expr, _) => (expr, false),
            _ => return None,
        };
        let (is_movable, allocates) =
            (is_let && is_harmless(value), is_let && spelling(value).contains("vec!"));
        let map = launched_by(value)
            .filter(|_| takes_maps)
            .and_then(|site| Some((site, self.sites[site].simple_map()?)));
        match map {
            Some((site, chain)) => (*value, sites) = (chain.clone(), vec![site]),
            None => (is_movable || self.restore(value, &mut sites)).then_some(())?,
        }
        Some(Member { original, sites, is_movable, allocates, is_map: map.is_some() })
    }

    /// Puts the user's own loops and chains back in an expression. Says whether the rest of it is scalar arithmetic.
    fn restore(&self, expr: &mut Expr, sites: &mut Vec<usize>) -> bool {
        if let Some(number) = launched_by(expr) {
            sites.push(number);
            let Some(original) = self.sites[number].joinable() else { return false };
            *expr = mark_root(original.clone());
            return true;
        }
        let parts: Vec<&mut Expr> = match expr {
            Expr::Lit(_) | Expr::Path(_) => Vec::new(),
            Expr::Binary(binary) if !matches!(binary.op, syn::BinOp::And(_) | syn::BinOp::Or(_)) => {
                vec![&mut binary.left, &mut binary.right]
            }
            Expr::Assign(assign) => vec![&mut assign.left, &mut assign.right],
            Expr::Paren(syn::ExprParen { expr, .. })
            | Expr::Cast(syn::ExprCast { expr, .. })
            | Expr::Unary(syn::ExprUnary { expr, .. }) => vec![expr],
            Expr::Field(field) => vec![&mut field.base],
            Expr::Tuple(tuple) => tuple.elems.iter_mut().collect(),
            Expr::Call(call) if is_constructor(call) => call.args.iter_mut().collect(),
            Expr::MethodCall(call) if is_arithmetic(&name(&call.method)) => {
                [&mut *call.receiver].into_iter().chain(&mut call.args).collect()
            }
            _ => return false,
        };
        parts.into_iter().all(|part| self.restore(part, sites))
    }

    /// Makes a region of a loop whose body is nothing but kernels and the scalars between them.
    fn time_loop(&mut self, repeat: &syn::ExprForLoop) -> Option<Expr> {
        let Expr::Range(syn::ExprRange { start: Some(start), end: Some(end), .. }) = bare(&repeat.expr)
        else {
            return None;
        };
        let members: Vec<_> = repeat
            .body
            .stmts
            .iter()
            .map(|stmt| self.member(stmt, false).filter(|it| !it.allocates))
            .collect::<Option<_>>()?;
        let sites: Vec<_> = members.iter().flat_map(|member| member.sites.clone()).collect();
        let mut original = repeat.clone();
        original.body.stmts = members.into_iter().map(|member| member.original).collect();
        let is_counted = pattern_variables(&repeat.pat)
            .iter()
            .any(|(ident, _)| mentioned_names(&original.body).contains(&name(ident)));
        let is_plain = |bound: &Expr| {
            !spelling(bound).contains(PLACEHOLDER) && self.restore(&mut bound.clone(), &mut Vec::new())
        };
        (sites.len() > 1 && !is_counted && repeat.attrs.is_empty() && is_plain(start) && is_plain(end))
            .then_some(())?;
        let (statements, scope) = (original.body.stmts.clone(), self.scope.clone());
        self.owners
            .can_be_lent_at_once(
                &[parse_quote!((#start, #end);)].into_iter().chain(statements).collect::<Vec<_>>(),
                &scope,
            )
            .then_some(())?;
        self.region(original.into(), repeat.clone().into(), &sites, &[], Root::Loop, &scope)?
    }

    /// The statements that stand for the longest region from the start of `stmts`, and how many they replace.
    fn run(&mut self, stmts: &[Stmt]) -> Option<(Vec<Stmt>, usize)> {
        let members =
            |takes_maps| stmts.iter().map_while(|stmt| self.member(stmt, takes_maps)).collect::<Vec<_>>();
        let (with_maps, without) = (members(true), members(false));
        let joined = (with_maps.len() > without.len()).then(|| self.join(stmts, with_maps));
        joined.flatten().or_else(|| self.join(stmts, without))
    }

    fn join(&mut self, stmts: &[Stmt], mut members: Vec<Member>) -> Option<(Vec<Stmt>, usize)> {
        members.first().filter(|first| !first.sites.is_empty())?;
        let has_two =
            |end: &usize| members[..*end].iter().map(|member| member.sites.len()).sum::<usize>() > 1;
        let ends =
            (1..=members.len()).rev().filter(|&end| !members[end - 1].sites.is_empty()).take_while(has_two);
        // Only a region of one kernel can make a `Vec`.
        let is_possible = |&end: &usize| {
            !members[end - 1].is_map || members[..end].iter().all(|it| it.is_map || it.sites.is_empty())
        };
        let (end, moved) = ends
            .filter(is_possible)
            .find_map(|end| Some((end, self.movable(&members[..end], &stmts[end..])?)))?;
        if std::mem::take(&mut members[end - 1].is_map) {
            let chain = value_of(&mut members[end - 1].original);
            *chain = mark_root(take(chain));
        }

        let mut scope = self.scope.clone();
        moved.iter().for_each(|&n| self.bind(&stmts[n], &mut scope));
        let kept = |all: &mut dyn Iterator<Item = Stmt>| {
            all.enumerate().filter(|(n, _)| !moved.contains(n)).map(|it| it.1).collect::<Vec<_>>()
        };
        let (mut original, mut placed) = (
            kept(&mut members[..end].iter().map(|it| it.original.clone())),
            kept(&mut stmts[..end].iter().cloned()),
        );
        let mut owners = self.owners.clone();
        moved.iter().for_each(|&n| owners.declare(&stmts[n], &scope));
        owners.can_be_lent_at_once(&original, &scope).then_some(())?;

        // The last statement's value is the region's, and the statement itself stands round the region.
        let mut last = stmts[end - 1].clone();
        let [sites, maps] = [false, true].map(|is_map| {
            members[..end]
                .iter()
                .filter(|it| it.is_map == is_map)
                .flat_map(|it| it.sites.clone())
                .collect::<Vec<_>>()
        });
        let root = match (
            launched_by(value_of(&mut last)).map(|number| self.sites[number].root),
            bare(value_of(&mut last)),
        ) {
            (Some(root), _) => root,
            (_, Expr::Assign(_)) => Root::Chain(Yield::Nothing),
            (_, Expr::Binary(binary)) if is_compound(&binary.op) => Root::Chain(Yield::Nothing),
            _ => Root::Chain(Yield::Total),
        };
        let [original, placed] = [&mut original, &mut placed].map(|stmts| {
            let value = stmts.pop().map(|mut last| take(value_of(&mut last)));
            let mut block = value.expect("a run has statements");
            preface(&mut block, std::mem::take(stmts));
            block
        });
        let Some(launch) = self.region(original, placed, &sites, &maps, root, &scope)? else {
            return Some((stmts[..end].to_vec(), end));
        };
        *value_of(&mut last) = if root == Root::Loop { launch } else { parenthesise(launch) };
        Some((moved.iter().map(|&n| stmts[n].clone()).chain([last]).collect(), end))
    }

    /// The `let`s among `members` that must come before their region, if all those can.
    fn movable(&self, members: &[Member], after: &[Stmt]) -> Option<Vec<usize>> {
        let mut later = Names(self.sites, Vec::new());
        after.iter().for_each(|stmt| later.visit_stmt_mut(&mut stmt.clone()));
        let (mut moved, mut needed) = (Vec::new(), later.1);
        for (n, member) in members.iter().enumerate().rev().skip(1) {
            let Stmt::Local(local) = &member.original else { continue };
            let declared: Vec<_> =
                pattern_variables(&local.pat).iter().map(|(ident, _)| name(ident)).collect();
            if member.allocates || declared.iter().any(|name| needed.contains(name)) {
                let earlier: Vec<_> =
                    members[..n].iter().flat_map(|member| mentioned_names(&member.original)).collect();
                let inputs = local.init.as_ref().map(|init| mentioned_names(&init.expr)).unwrap_or_default();
                let may_change = |name: &String| {
                    let is_variable = |member: &Member| {
                        spelling(&member.original).contains(&format!("mut {name}")) && !member.allocates
                    };
                    members[..n].iter().any(is_variable)
                        || self.scope.spelled(name).is_some_and(|it| it.mutable && !it.is_array())
                };
                let is_in_the_way =
                    |name: &String| earlier.contains(name) && (declared.contains(name) || may_change(name));
                (member.is_movable && !declared.iter().chain(&inputs).any(is_in_the_way)).then_some(())?;
                needed.extend(inputs);
                moved.insert(0, n);
            }
        }
        Some(moved)
    }

    /// Plans `original` as a whole, if it can. Gives the placeholder of a new site, if that gains anything.
    fn region(
        &mut self,
        mut original: Expr,
        placed: Expr,
        members: &[usize],
        maps: &[usize],
        root: Root,
        scope: &Scope,
    ) -> Option<Option<Expr>> {
        let first = self.sites[*members.iter().chain(maps).min()?].candidate.lowered.extents[0];
        let name = |&site: &usize| self.sites[site].candidate.lowered.body.name.clone();
        let names = members.iter().map(name).collect();
        let inside = mentioned_names(&original);
        Adopter(scope).visit_expr_mut(&mut original);
        let unread =
            |binding: &Binding| self.readers.is_only_read_by(binding, &inside, scope, self.loop_mark);
        let gives = !matches!(root, Root::Loop | Root::Chain(Yield::Nothing | Yield::Items));
        let candidate =
            attempt_region(original, names, gives, first, &unread, Context { scope, ..self.context })?;
        let region = candidate.region()?;
        let is_gain = region.traits.is_fused || region.traits.has_cells || !maps.is_empty();
        let spared =
            maps.iter().map(|map| format!("the items of `{}` are worked out where they are used", name(map)));
        let joining: Vec<_> = spared.chain(region.traits.joining.clone()).collect();
        let text = format!("with the {} loops from here: {}", members.len() + maps.len(), joining.join("; "));
        self.decisions.retain(|earlier| earlier.text != text);
        self.decisions.push(Decision { line: first.0.start().line, text });
        Some(is_gain.then(|| {
            self.sites.push(Site { is_nested: true, ..Site::new(candidate, root, placed) });
            placeholder(self.sites.len() - 1)
        }))
    }

    fn bind(&self, stmt: &Stmt, scope: &mut Scope) {
        if let Stmt::Local(local) = stmt {
            let value = local.init.as_ref().map(|init| &*init.expr);
            self.kinds.declared(&local.pat, value, scope).into_iter().for_each(|binding| scope.bind(binding));
        }
    }

    fn repeated(&mut self, expr: &mut Expr) {
        let outer = std::mem::replace(&mut self.loop_mark, self.scope.enter());
        self.children(expr);
        self.loop_mark = outer;
    }
}

impl Walk for Joiner<'_> {
    fn scope(&mut self) -> &mut Scope {
        &mut self.scope
    }

    fn block(&mut self, block: &mut syn::Block) {
        self.scoped(|this| {
            let mut position = 0;
            while position < block.stmts.len() {
                let (joined, count) = this
                    .run(&block.stmts[position..])
                    .unwrap_or_else(|| (vec![block.stmts[position].clone()], 1));
                let added: Range<usize> = position..position + joined.len();
                block.stmts.splice(position..position + count, joined);
                position = added.end;
                block.stmts[added].iter_mut().for_each(|stmt| this.stmt(stmt));
            }
        });
    }

    fn local(&mut self, local: &mut syn::Local) {
        self.initialiser(local);
        let (stmt, mut scope) = (Stmt::Local(local.clone()), std::mem::take(&mut self.scope));
        self.owners.declare(&stmt, &scope);
        self.bind(&stmt, &mut scope);
        self.scope = scope;
    }

    fn expr(&mut self, expr: &mut Expr) {
        match expr {
            Expr::ForLoop(repeat) => match self.time_loop(repeat) {
                Some(launch) => *expr = launch,
                None => {
                    self.owners.count(repeat);
                    self.repeated(expr);
                }
            },
            Expr::While(_) | Expr::Loop(_) | Expr::Closure(_) | Expr::Async(_) => self.repeated(expr),
            _ => self.children(expr),
        }
    }
}

fn value_of(stmt: &mut Stmt) -> &mut Expr {
    match stmt {
        Stmt::Local(syn::Local { init: Some(init), .. }) => &mut init.expr,
        Stmt::Expr(expr, _) => expr,
        _ => unreachable!("a member has a value"),
    }
}

fn is_arithmetic(method: &str) -> bool {
    builtins::is_float_method(method) || ["abs", "min", "max", "len", "nrows", "ncols"].contains(&method)
}

fn is_constructor(call: &syn::ExprCall) -> bool {
    matches!(bare(&call.func), Expr::Path(path) if is_associated(path) && ["zero", "one", "of"].contains(&&*last_name(&path.path)))
}

/// Whether an expression gives the same a little earlier, reads no element, and does not panic.
fn is_harmless(expr: &Expr) -> bool {
    match bare(expr) {
        Expr::Lit(_) | Expr::Path(_) => true,
        Expr::Unary(syn::ExprUnary { op: syn::UnOp::Neg(_), expr, .. })
        | Expr::Cast(syn::ExprCast { expr, .. }) => is_harmless(expr),
        Expr::Binary(binary) => {
            matches!(binary.op, syn::BinOp::Add(_) | syn::BinOp::Mul(_))
                && is_harmless(&binary.left)
                && is_harmless(&binary.right)
        }
        Expr::Tuple(tuple) => tuple.elems.iter().all(is_harmless),
        Expr::Call(call) => is_constructor(call) && call.args.iter().all(is_harmless),
        Expr::MethodCall(call) => call.method == "len" && as_ident(&call.receiver).is_some(),
        Expr::Macro(call) => {
            call.mac.path.is_ident("vec")
                && repetition(&call.mac)
                    .is_ok_and(|(element, len)| is_harmless(&element) && is_harmless(&len))
        }
        _ => false,
    }
}

/// The names that placed code mentions, in its sites too.
struct Names<'a>(&'a [Site], Vec<String>);

impl VisitMut for Names<'_> {
    fn visit_stmt_mut(&mut self, stmt: &mut Stmt) {
        self.1.extend(mentioned_names(stmt));
        visit_mut::visit_stmt_mut(self, stmt);
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let Some(site) = site_number(expr).map(|number| &self.0[number]) else {
            return visit_mut::visit_expr_mut(self, expr);
        };
        for inner in [&site.fallback].into_iter().chain(&site.condition) {
            self.visit_stmt_mut(&mut Stmt::Expr(inner.clone(), None));
        }
    }
}

/// Lets each of a region's kernels call the host's closures.
struct Adopter<'a>(&'a Scope);

impl VisitMut for Adopter<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Group(root) if !root.attrs.is_empty() => adopt_closures(&mut root.expr, self.0, false),
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }
}
