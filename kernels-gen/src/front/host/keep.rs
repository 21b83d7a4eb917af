//! Keeps arrays that have no handle, such as ndarrays and a struct's `Vec`s, on the device between launches.
//!
//! A guard holds them. It is declared just after the variable that they are reached through, so it is dropped, and
//! writes back, before anything that owns them. While it lives, the borrow checker leaves host code only two ways to
//! them: naming that variable, or, if the variable borrows, naming one that was declared before it. So before each
//! statement that does either, the guard lets go of what the statement may reach. A macro may name any variable.

use super::site::{Kept, PLACEHOLDER, Root as SiteRoot, Site, site_number};
use super::walk::Walk;
use crate::front::hints::Hints;
use crate::front::lower::captures::Need;
use crate::front::lower::is_standard_macro;
use crate::front::scope::{Binding, BindingId, Scope};
use crate::front::tokens::*;
use proc_macro2::Ident;
use quote::{format_ident, quote};
use std::collections::HashMap;
use syn::{Expr, Stmt, parse_quote};

const MEASURES: [&str; 9] =
    ["len", "is_empty", "dim", "raw_dim", "shape", "nrows", "ncols", "len_of", "ndim"];

pub fn keep_arrays(body: &mut syn::Block, parameters: &[Binding], sites: &mut [Site], hints: &Hints) {
    let may_hold_arrays =
        |binding: &&Binding| !binding.is_array() && !binding.is_scalar() && !binding.name().starts_with("__");
    let mut roots = HashMap::<_, Root>::new();
    for site in sites.iter() {
        let lowered = &site.candidate.lowered;
        for (_, path) in lowered
            .paths
            .iter()
            .enumerate()
            .filter(|(n, path)| path.need <= Need::Mutable && lowered.may_be_array(*n))
        {
            path.binding.iter().filter(may_hold_arrays).for_each(|binding| {
                roots.entry(binding.id.clone()).or_default().paths.push(path.fields.clone())
            });
        }
    }
    if roots.is_empty() {
        return;
    }
    let mut keeper = Keeper {
        scope: Scope::default(),
        sites,
        hints,
        roots,
        guards: Vec::new(),
        parameters: parameters.len(),
        statement: Statement::default(),
        is_writing: false,
        closures: 0,
    };
    parameters.iter().for_each(|parameter| keeper.scope.bind(parameter.clone()));
    // The first walk finds which variables are swapped, and which may come to borrow from later ones.
    for is_writing in [false, true] {
        keeper.is_writing = is_writing;
        let mut first: Vec<_> = parameters.iter().filter_map(|parameter| keeper.declare(parameter)).collect();
        keeper.block(body);
        first.append(&mut body.stmts);
        (body.stmts, keeper.guards) = (first, Vec::new());
    }
}

#[derive(Default)]
struct Root {
    /// The fields through which kernels reach arrays.
    paths: Vec<Vec<String>>,
    /// The later variable that it is swapped with, whose guard serves for both.
    partner: Option<BindingId>,
    may_be_repointed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Access {
    /// It asks for a length, which reads no element if the path is the array itself.
    Measure,
    Read,
    Release,
}

/// What a statement does, apart from the blocks in it.
#[derive(Default)]
struct Statement {
    mentions: Vec<(BindingId, Vec<String>, Access)>,
    has_macro: bool,
    /// The sites in it so far, in blocks too.
    sites: Vec<usize>,
}

struct Keeper<'a> {
    scope: Scope,
    sites: &'a mut [Site],
    hints: &'a Hints,
    roots: HashMap<BindingId, Root>,
    /// The variables in scope that have a guard.
    guards: Vec<BindingId>,
    parameters: usize,
    statement: Statement,
    is_writing: bool,
    /// How many closures are round the code. That may run at any time, on any thread.
    closures: usize,
}

fn label(id: &BindingId) -> String {
    format!("{}_{}_{}", id.name.text, id.position.0, id.position.1)
}

fn guard(id: &BindingId) -> Ident {
    hidden(&format!("__keep_{}", label(id)))
}

impl Keeper<'_> {
    fn declare(&mut self, binding: &Binding) -> Option<Stmt> {
        self.roots.get(&binding.id).filter(|root| root.partner.is_none())?;
        self.guards.push(binding.id.clone());
        let (guard, runtime) = (guard(&binding.id), runtime());
        self.is_writing.then(|| parse_quote!(#[allow(non_snake_case)] let #guard = #runtime::Keep::new();))
    }

    /// The variable whose guard keeps the arrays of this one, if that is in scope.
    fn keeper_of(&self, id: &BindingId) -> Option<BindingId> {
        match &self.roots.get(id)?.partner {
            Some(partner) => self.keeper_of(partner),
            None => self.guards.contains(id).then(|| id.clone()),
        }
    }

    fn position(&self, id: &BindingId) -> usize {
        self.scope.bindings().skip_while(|binding| binding.id != *id).count()
    }

    fn mention(&mut self, root: &str, binding: Option<BindingId>, fields: Vec<String>, access: Access) {
        let named = self.scope.bindings().filter(|known| {
            binding.as_ref().map_or(known.name() == root, |id| known.id == *id) && !known.is_scalar()
        });
        let ids: Vec<_> = named.map(|known| known.id.clone()).collect();
        self.forbid_earlier_sites(|path| {
            path.binding.as_ref().is_some_and(|own| ids.contains(&own.id))
                && overlap(&path.fields, &fields)
                && access != Access::Measure
        });
        self.forbid_borrowing(&ids);
        self.statement.mentions.extend(ids.into_iter().map(|id| (id, fields.clone(), access)));
    }

    /// The guard lets go before the statement, which is too soon for a site in it that runs before the mention.
    fn forbid_earlier_sites(
        &mut self,
        is_reached: impl Fn(&crate::front::lower::captures::HostPath) -> bool,
    ) {
        for &site in &self.statement.sites {
            let Site { candidate, kept, .. } = &mut self.sites[site];
            kept.iter_mut()
                .zip(&candidate.lowered.paths)
                .filter(|(_, path)| is_reached(path))
                .for_each(|(kept, _)| *kept = None);
        }
    }

    fn forbid_borrowing(&mut self, sources: &[BindingId]) {
        let first =
            sources.iter().map(|id| self.position(id)).min().unwrap_or(usize::MAX).max(self.parameters);
        for site in self.statement.sites.clone() {
            for n in 0..self.sites[site].kept.len() {
                let is_later = self.sites[site].candidate.lowered.paths[n]
                    .binding
                    .as_ref()
                    .is_some_and(|own| self.position(&own.id) > first);
                self.sites[site].kept[n].iter_mut().for_each(|kept| kept.may_borrow &= !is_later);
            }
        }
    }

    fn access(&mut self, expr: &mut Expr, access: Access) {
        match field_path(expr) {
            Some((root, fields)) => {
                let binding = self.scope.lookup(root).map(|binding| binding.id.clone());
                self.mention(&name(root), binding, fields, access)
            }
            _ => match bare_mut(expr) {
                Expr::Index(index) => {
                    self.access(&mut index.expr, access.max(Access::Read));
                    self.expr(&mut index.index);
                }
                Expr::Field(syn::ExprField { base: inner, .. })
                | Expr::Unary(syn::ExprUnary { op: syn::UnOp::Deref(_), expr: inner, .. }) => {
                    self.access(inner, access.max(Access::Read))
                }
                other => self.expr(other),
            },
        }
    }

    fn site(&mut self, number: usize) {
        let mut site = self.sites[number].clone();
        site.condition.iter_mut().for_each(|condition| self.expr(condition));
        if site.is_nested {
            self.expr(&mut site.fallback);
        }
        let kept = |path: &crate::front::lower::captures::HostPath| {
            let id =
                &path.binding.as_ref().filter(|_| self.closures == 0 && site.root != SiteRoot::Closure)?.id;
            let keeper = self.keeper_of(id)?;
            let may_borrow = self.position(&keeper) <= self.parameters
                || !(self.roots[id].may_be_repointed || self.roots[&keeper].may_be_repointed);
            Some(Kept { guard: guard(&keeper), root: label(id), may_borrow })
        };
        site.kept = site.candidate.lowered.paths.iter().map(kept).collect();
        self.sites[number] = site;
        self.statement.sites.push(number);
    }

    /// `mem::swap` of two paths that one guard keeps only exchanges their names.
    fn swap(&mut self, stmt: &mut Stmt) -> Option<()> {
        let Stmt::Expr(Expr::Call(call), _) = stmt else { return None };
        let is_swap = matches!(bare(&call.func), Expr::Path(path) if last_name(&path.path) == "swap" && !is_associated(path));
        let side = |arg: &Expr| {
            let place = if let Expr::Reference(borrow) = bare(arg) { &borrow.expr } else { arg };
            let (root, fields) = field_path(place)?;
            Some((
                self.scope
                    .lookup(root)
                    .filter(|binding| !binding.is_array() && !binding.is_scalar())?
                    .id
                    .clone(),
                fields,
            ))
        };
        let [first, second] = Vec::from_iter(&call.args)[..] else { return None };
        let mut sides = [side(first).filter(|_| is_swap && self.closures == 0)?, side(second)?];
        sides.sort_by_key(|(id, _)| self.position(id));
        let [(early, _), (late, _)] = &sides;
        if !self.is_writing {
            sides.iter().any(|(id, _)| self.roots.contains_key(id)).then_some(())?;
            sides.iter().for_each(|(id, fields)| {
                self.roots.entry(id.clone()).or_default().paths.push(fields.clone())
            });
            let last = |id: &BindingId| {
                std::iter::successors(Some(id.clone()), |id| self.roots[id].partner.clone()).last()
            };
            let mut ends = [last(early)?, last(late)?];
            ends.sort_by_key(|id| self.position(id));
            let [early, late] = ends;
            self.roots.get_mut(&early)?.partner = Some(late).filter(|late| *late != early);
            return Some(());
        }
        let keeper = self.keeper_of(early).filter(|keeper| Some(keeper) == self.keeper_of(late).as_ref())?;
        let (guard, function, [first, second]) =
            (guard(&keeper), &call.func, sides.map(|(id, fields)| path(&id, &fields)));
        *call.func = parse_quote!(#guard.swapping(#function, #first, #second));
        Some(())
    }

    /// The calls to make before a statement.
    fn settle(&mut self, statement: &Statement, declared: &[BindingId]) -> Vec<Stmt> {
        let mut calls = Vec::new();
        for (id, fields, access) in &statement.mentions {
            let position = self.position(id);
            let is_with_later = !declared.is_empty()
                || statement.mentions.iter().any(|other| self.position(&other.0) > position);
            if let Some(root) = self.roots.get_mut(id) {
                root.may_be_repointed |= *access == Access::Release && is_with_later;
            }
            let is_kept =
                self.roots.get(id).is_some_and(|root| root.paths.iter().any(|kept| overlap(kept, fields)));
            if let Some(keeper) = self.keeper_of(id).filter(|_| is_kept) {
                let (guard, method) =
                    (guard(&keeper), format_ident!("{}", ["measure", "read", "release"][*access as usize]));
                let path = path(id, fields);
                calls.push(quote!(#guard.#method(#path);));
            }
            let borrowers =
                self.guards.iter().filter(|later| self.position(later) > position.max(self.parameters));
            calls.extend(borrowers.map(guard).map(|guard| quote!(#guard.release_borrowed();)));
        }
        if statement.has_macro {
            let locals: Vec<_> = self.scope.bindings().map(|binding| binding.id.clone()).collect();
            locals.iter().for_each(|id| {
                self.roots.get_mut(id).into_iter().for_each(|root| root.may_be_repointed = true)
            });
            calls = self.guards.iter().map(guard).map(|guard| quote!(#guard.release(&[]);)).collect();
        }
        calls.retain(|_| self.is_writing);
        calls.sort_by_key(ToString::to_string);
        calls.dedup_by_key(|call| call.to_string());
        calls.into_iter().map(|call| parse_quote!(#call)).collect()
    }

    fn macro_call(&mut self, mac: &syn::Macro) {
        let name = last_name(&mac.path);
        if !is_standard_macro(&name) || self.hints.defines_macro(&name) {
            self.forbid_earlier_sites(|_| true);
            return self.statement.has_macro = true;
        }
        let (is_borrowed, args) =
            (!matches!(&*name, "vec" | "dbg" | "write" | "writeln"), macro_arguments(mac).ok());
        match args {
            Some(args) => {
                for mut arg in args {
                    match &arg {
                        Expr::Lit(_) => mentioned_names(&arg)
                            .iter()
                            .for_each(|name| self.mention(name, None, Vec::new(), Access::Read)),
                        _ => self.access(&mut arg, if is_borrowed { Access::Read } else { Access::Release }),
                    }
                }
            }
            None => mentioned_names(&mac.tokens)
                .iter()
                .for_each(|name| self.mention(name, None, Vec::new(), Access::Release)),
        }
    }
}

fn overlap(a: &[String], b: &[String]) -> bool {
    a.iter().zip(b).all(|(a, b)| a == b)
}

fn path(id: &BindingId, fields: &[String]) -> proc_macro2::TokenStream {
    let root = label(id);
    quote!(&[#root #(, #fields)*])
}

impl Walk for Keeper<'_> {
    fn scope(&mut self) -> &mut Scope {
        &mut self.scope
    }

    fn block(&mut self, block: &mut syn::Block) {
        if self.closures > 0 {
            return self.statements(block);
        }
        let (mut outer, guards, mark) =
            (std::mem::take(&mut self.statement), self.guards.len(), self.scope.enter());
        for mut stmt in std::mem::take(&mut block.stmts) {
            let before = self.scope.enter();
            if self.swap(&mut stmt).is_none() {
                self.stmt(&mut stmt);
            }
            let (statement, count) = (std::mem::take(&mut self.statement), self.scope.enter() - before);
            let declared: Vec<_> = self.scope.bindings().take(count).cloned().collect();
            let borrowers: Vec<_> = declared
                .iter()
                .filter(|binding| !binding.is_scalar())
                .map(|binding| binding.id.clone())
                .collect();
            block.stmts.extend(self.settle(&statement, &borrowers));
            let has_value = matches!(&stmt, Stmt::Local(local) if local.init.is_some());
            block.stmts.push(stmt);
            block.stmts.extend(
                declared.iter().rev().filter(|_| has_value).filter_map(|binding| self.declare(binding)),
            );
            outer.sites.extend(statement.sites);
        }
        self.guards.truncate(guards);
        self.scope.leave(mark);
        self.statement = outer;
    }

    fn local(&mut self, local: &mut syn::Local) {
        self.initialiser(local);
        let kinds = super::kinds::Kinds { hints: self.hints, owner: "" };
        kinds
            .declared(&local.pat, local.init.as_ref().map(|init| &*init.expr), &self.scope)
            .into_iter()
            .for_each(|binding| self.scope.bind(binding));
    }

    fn expr(&mut self, expr: &mut Expr) {
        if let Some(number) = site_number(expr) {
            return self.site(number);
        }
        match expr {
            _ if field_path(expr).is_some() => self.access(expr, Access::Release),
            Expr::Index(_) => self.access(expr, Access::Read),
            Expr::Reference(borrow) => self.access(
                &mut borrow.expr,
                if borrow.mutability.is_some() { Access::Release } else { Access::Read },
            ),
            Expr::Assign(syn::ExprAssign { left, right, .. }) => {
                self.expr(right);
                match bare_mut(left) {
                    Expr::Tuple(syn::ExprTuple { elems, .. }) | Expr::Array(syn::ExprArray { elems, .. }) => {
                        elems.iter_mut().for_each(|part| self.access(part, Access::Release))
                    }
                    place => self.access(place, Access::Release),
                }
            }
            Expr::Binary(binary) if is_compound(&binary.op) => {
                self.expr(&mut binary.right);
                self.access(&mut binary.left, Access::Release);
            }
            Expr::MethodCall(call) => {
                let is_measure = MEASURES.iter().any(|known| call.method == known)
                    && (call.method == "len" || !self.hints.has_method(&name(&call.method)));
                self.access(&mut call.receiver, if is_measure { Access::Measure } else { Access::Release });
                call.args.iter_mut().for_each(|arg| self.expr(arg));
            }
            // A pattern may bind by `ref mut`.
            Expr::Match(syn::ExprMatch { expr: subject, .. })
            | Expr::Let(syn::ExprLet { expr: subject, .. })
                if place_root(subject).is_some() =>
            {
                self.access(subject, Access::Release);
                self.children(expr);
            }
            // The condition runs again after each site in the body.
            Expr::While(repeat) if self.closures == 0 && !spelling(&repeat.cond).contains("let") => {
                preface(&mut repeat.cond, []);
                self.children(expr);
                let Expr::While(repeat) = expr else { return };
                if let Expr::Block(block) = &mut *repeat.cond
                    && let [Stmt::Expr(only, None)] = &mut block.block.stmts[..]
                {
                    *repeat.cond = take(only);
                }
            }
            Expr::While(repeat) => {
                let mut again = (*repeat.cond).clone();
                self.children(expr);
                self.scoped(|this| this.expr(&mut again));
            }
            Expr::Closure(_) | Expr::Async(_) => {
                self.closures += 1;
                self.children(expr);
                self.closures -= 1;
                // A `move` closure takes all of what it names.
                if matches!(expr, Expr::Closure(syn::ExprClosure { capture: Some(_), .. }) | Expr::Async(_))
                    || spelling(expr).contains(PLACEHOLDER)
                {
                    let paths = self
                        .statement
                        .sites
                        .iter()
                        .flat_map(|&site| &self.sites[site].candidate.lowered.paths)
                        .map(|path| name(&path.root));
                    let names: Vec<_> = mentioned_names(expr).into_iter().chain(paths).collect();
                    names.iter().for_each(|name| self.mention(name, None, Vec::new(), Access::Release));
                }
            }
            Expr::Macro(call) => self.macro_call(&call.mac),
            _ => self.children(expr),
        }
    }
}
