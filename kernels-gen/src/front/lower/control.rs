//! Lowers blocks, statements, branches, loops and the jumps out of them.

use super::captures::Need;
use super::{Lowerer, Target};
use crate::front::clauses::{Clauses, is_offload};
use crate::front::report::Extent;
use crate::front::tokens::{bare, bare_mut, name, pattern_variables};
use crate::ir::{self, Expr, Label, Op};
use quote::quote_spanned;
use syn::{Expr as S, parse_quote};

impl Lowerer<'_> {
    pub(super) fn control(&mut self, expr: &mut S, need: Need, extent: Extent) -> Expr {
        match expr {
            S::Block(block) => {
                let end = self.label();
                let value = self.within(Target::of_loop(block.label.as_ref(), end, None), |this| {
                    this.block(&mut block.block)
                });
                if block.label.is_some() { Op::Block(Some(end)).of([value]) } else { value }
            }
            S::Unsafe(block) => {
                let outer = std::mem::replace(&mut self.is_unsafe, true);
                let value = match &mut block.block.stmts[..] {
                    [syn::Stmt::Expr(only, None)] => Expr::block([self.place(only, need)]),
                    _ => self.block(&mut block.block),
                };
                self.is_unsafe = outer;
                value
            }
            S::If(branch) if !has_let(&branch.cond) => {
                let (condition, then) = (self.expr(&mut branch.cond), self.block(&mut branch.then_branch));
                Op::If.with(
                    [condition, then]
                        .into_iter()
                        .chain(branch.else_branch.as_mut().map(|(_, otherwise)| self.expr(otherwise))),
                )
            }
            S::If(branch) => {
                let end = self.label();
                let taken = self.when(&mut branch.cond, &mut |this| {
                    Expr::leave(end, this.block(&mut branch.then_branch))
                });
                let otherwise = branch
                    .else_branch
                    .as_mut()
                    .map_or_else(Expr::unit, |(_, otherwise)| self.expr(otherwise));
                Op::Block(Some(end)).of([taken, otherwise])
            }
            S::Match(choice) => self.choice(choice),
            S::Loop(repeat) => self.repeat(&mut repeat.attrs, repeat.label.as_ref(), None, &mut repeat.body),
            S::While(repeat) => self.repeat(
                &mut repeat.attrs,
                repeat.label.as_ref(),
                Some(&mut repeat.cond),
                &mut repeat.body,
            ),
            S::ForLoop(repeat) => self.for_loop(repeat, false),
            S::Break(jump) => match self.loop_target(jump.label.as_ref()) {
                Some(target) => Expr::leave(
                    target.end,
                    jump.expr.as_mut().map_or_else(Expr::unit, |value| self.expr(value)),
                ),
                None => self.exit(extent, "break"),
            },
            S::Continue(jump) => match self.loop_target(jump.label.as_ref()).and_then(|target| target.next) {
                Some(next) => Expr::leave(next, Expr::unit()),
                None => self.exit(extent, "continue"),
            },
            S::Return(jump) => match self.function_end() {
                Some(end) => {
                    Expr::leave(end, jump.expr.as_mut().map_or_else(Expr::unit, |value| self.expr(value)))
                }
                None => self.exit(extent, "return"),
            },
            S::Try(attempt) => {
                let (value, mut stmts) = (self.expr(&mut attempt.expr), Vec::new());
                let option = self.hold(value, false, &mut stmts);
                let leave = match self.function_end() {
                    Some(end) => Expr::leave(end, Expr::none()),
                    None => self.exit(attempt.question_token.span.into(), "?"),
                };
                stmts.push(Expr::from(option).method("is_none", []).then(leave));
                Expr::block(
                    stmts.into_iter().chain([Op::Payload("Some".into()).of([option.into()]).field(0)]),
                )
            }
            _ => self.unsupported(extent, "this kind of expression"),
        }
    }

    /// Runs `then` if a condition holds, with the variables that its `let`s bind.
    fn when(&mut self, condition: &mut S, then: &mut dyn FnMut(&mut Self) -> Expr) -> Expr {
        self.scoped(|this| match bare_mut(condition) {
            S::Binary(syn::ExprBinary { left, op: syn::BinOp::And(_), right, .. }) => {
                this.when(left, &mut |this| this.when(right, then))
            }
            S::Let(test) => {
                let (subject, value) = (this.var(""), this.subject(&mut test.expr, [&*test.pat]));
                let (matches, bindings) = this.test(&mut test.pat, subject.into());
                Expr::block([
                    Op::Alias(subject).of([value]),
                    matches.then(Expr::block(bindings.into_iter().chain([then(this)]))),
                ])
            }
            plain => this.expr(plain).then(then(this)),
        })
    }

    /// What some patterns are matched against.
    fn subject<'p>(&mut self, expr: &mut S, patterns: impl IntoIterator<Item = &'p syn::Pat>) -> Expr {
        let is_changed = patterns
            .into_iter()
            .any(|pat| quote::ToTokens::to_token_stream(pat).to_string().contains("ref mut"));
        self.place(expr, if is_changed { Need::Mutable } else { Need::Shared })
    }

    fn choice(&mut self, choice: &mut syn::ExprMatch) -> Expr {
        let (end, subject, last) = (self.label(), self.var(""), choice.arms.len().saturating_sub(1));
        let mut stmts = vec![
            Op::Alias(subject).of([self.subject(&mut choice.expr, choice.arms.iter().map(|arm| &arm.pat))]),
        ];
        for (n, arm) in choice.arms.iter_mut().enumerate() {
            arm.comma.get_or_insert_default();
            stmts.push(self.scoped(|this| {
                let (matches, mut taken) = this.test(&mut arm.pat, subject.into());
                let mut body = |this: &mut Self| Expr::leave(end, this.expr(&mut arm.body));
                taken.push(match &mut arm.guard {
                    Some((_, guard)) if n < last => this.when(guard, &mut body),
                    _ => body(this),
                });
                // rustc has seen to it that the last arm takes whatever is left.
                if n < last { matches.then(Expr::block(taken)) } else { Expr::block(taken) }
            }));
        }
        Op::Block(Some(end)).with(stmts)
    }

    fn repeat(
        &mut self,
        attrs: &mut Vec<syn::Attribute>,
        label: Option<&syn::Label>,
        condition: Option<&mut S>,
        body: &mut syn::Block,
    ) -> Expr {
        Clauses::only_seq(attrs, &mut self.out.report);
        attrs.retain(|attr| !is_offload(attr));
        let (end, next) = (self.label(), self.label());
        let (condition, body) =
            self.within(Target::of_loop(label, end, Some(next)), |this| match condition {
                Some(condition) if has_let(condition) => {
                    let taken = this.when(condition, &mut |this| {
                        Expr::block([this.block(body), Expr::leave(next, Expr::unit())])
                    });
                    (true.into(), Expr::block([taken, Expr::leave(end, Expr::unit())]))
                }
                _ => (condition.map_or(true.into(), |condition| this.expr(condition)), this.block(body)),
            });
        Op::Block(Some(end)).of([Op::While.of([condition, Op::Block(Some(next)).of([body, Expr::unit()])])])
    }

    pub(super) fn for_loop(&mut self, repeat: &mut syn::ExprForLoop, is_root: bool) -> Expr {
        let clauses = Clauses::parse(&repeat.attrs, &mut self.out.report);
        repeat.attrs.retain(|attr| !is_offload(attr));
        if let Some(value) = clauses.constant.first().filter(|_| !is_root) {
            self.out.report.refuse(
                Extent::of(value),
                "`constant` holds for a whole kernel",
                "put it on the kernel's outermost loop",
            );
        }
        let (clauses, items) = (self.clauses(&clauses), self.sequence(&mut repeat.expr));
        let target = Target::of_loop(repeat.label.as_ref(), items.end(), Some(items.next()));
        let mut body = self.within(target, |this| {
            let bindings = this.bind(&mut repeat.pat, items.item.clone(), true);
            bindings.into_iter().chain([this.block(&mut repeat.body)]).collect::<Vec<_>>()
        });
        if is_root {
            body.splice(
                0..0,
                self.unset.drain(..).map(|(_, var)| Op::Let { var, mutable: true, kept: true }.of([])),
            );
        }
        self.located(repeat.for_token.span, items.run(Expr::block(body), clauses, is_root))
    }

    fn clauses(&mut self, clauses: &Clauses) -> ir::Clauses {
        // The user's own `unsafe`, for `forbid(unsafe_code)` to find.
        self.out.probe.after.extend(clauses.independent.map(|span| quote_spanned!(span=> unsafe {})));
        let mut size =
            |size: &S| match self.constant_beside(parse_quote!(const { let size: usize = #size; size })).op {
                Op::Const(hole) => {
                    self.out.body.holes[hole.index()] = crate::front::tokens::spelling(size);
                    hole
                }
                _ => unreachable!("it is a constant"),
            };
        ir::Clauses {
            seq: clauses.seq.is_some(),
            gang: clauses.gang.is_some(),
            vector: clauses.vector.is_some(),
            independent: clauses.independent.is_some(),
            collapse: clauses.collapse.as_ref().map(&mut size),
            vector_length: clauses.vector_length.as_ref().map(&mut size),
            tile: clauses.tile.iter().map(size).collect(),
            cache: clauses.cache.iter().filter_map(|array| self.cached(array)).collect(),
        }
    }

    fn cached(&mut self, array: &S) -> Option<Expr> {
        let capture = self.capture(array, Need::Shared);
        if capture.is_none() {
            self.out.report.refuse(Extent::of(array), "`cache` takes an array from outside the kernel", "");
        }
        capture
    }

    pub(super) fn block(&mut self, block: &mut syn::Block) -> Expr {
        let outer = std::mem::take(&mut self.pending);
        let (mut lowered, count) = (Vec::new(), block.stmts.len());
        self.scoped(|this| {
            for (n, mut stmt) in std::mem::take(&mut block.stmts).into_iter().enumerate() {
                if let syn::Stmt::Macro(syn::StmtMacro { attrs, mac, semi_token }) = stmt {
                    stmt = syn::Stmt::Expr(syn::ExprMacro { attrs, mac }.into(), semi_token);
                }
                let gives_value = n + 1 == count && matches!(stmt, syn::Stmt::Expr(_, None));
                match &mut stmt {
                    syn::Stmt::Local(local) => lowered.extend(this.binding(local)),
                    syn::Stmt::Expr(call @ S::MethodCall(_), Some(_)) => {
                        let (extent, call) = (Extent::of_expr(call), this.method(call, Need::Shared, true));
                        lowered.push(this.located(extent, call));
                    }
                    syn::Stmt::Expr(expr, _) => lowered.push(this.expr(expr)),
                    syn::Stmt::Item(_) | syn::Stmt::Macro(_) => {}
                }
                lowered.extend((n + 1 == count && !gives_value).then(Expr::unit));
                block.stmts.extend(this.pending.drain(..).chain([stmt]));
            }
        });
        self.pending = outer;
        Expr::block(lowered)
    }

    fn binding(&mut self, local: &mut syn::Local) -> Vec<Expr> {
        local.attrs.retain(|attr| !is_offload(attr));
        let Some(init) = &mut local.init else {
            let declare = |(ident, _): &(syn::Ident, bool)| {
                Op::Let { var: self.declare(ident), mutable: true, kept: true }.of([])
            };
            return pattern_variables(&local.pat).iter().map(declare).collect();
        };
        if matches!(local.pat, syn::Pat::Type(_)) {
            self.expect_collection(&init.expr);
        }
        let is_range = self.is_range(&init.expr);
        let value = self.subject(&mut init.expr, [&local.pat]);
        let Some((_, otherwise)) = &mut init.diverge else {
            let bindings = self.bind(&mut local.pat, value, true);
            self.locals.last_mut().filter(|_| is_range).into_iter().for_each(|local| local.is_range = true);
            return bindings;
        };
        let (subject, otherwise) = (self.var(""), self.expr(otherwise));
        let (matches, bindings) = self.test(&mut local.pat, subject.into());
        [Op::Alias(subject).of([value]), (!matches).then(otherwise)].into_iter().chain(bindings).collect()
    }

    fn loop_target(&self, label: Option<&syn::Lifetime>) -> Option<Target> {
        let wanted = label.map(|label| name(&label.ident));
        let fits =
            |target: &&Target| if wanted.is_some() { target.name == wanted } else { target.next.is_some() };
        self.targets.iter().rev().find(fits).cloned()
    }

    fn function_end(&self) -> Option<Label> {
        self.targets.iter().rev().find(|target| target.returns).map(|target| target.end)
    }

    fn exit(&mut self, at: Extent, keyword: &'static str) -> Expr {
        self.out.exit.get_or_insert((at, keyword));
        Op::GiveUp.of([true.into()])
    }
}

fn has_let(condition: &S) -> bool {
    match bare(condition) {
        S::Binary(syn::ExprBinary { left, op: syn::BinOp::And(_), right, .. }) => {
            has_let(left) || has_let(right)
        }
        other => matches!(other, S::Let(_)),
    }
}
