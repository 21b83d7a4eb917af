//! An iterator as the loops that would give its items.

use crate::front::lower::Lowerer;
use crate::ir::{BinaryOp, Clauses, Expr, For, Label, Op, Var};

pub struct Sequence {
    /// What runs once, before the loops.
    pub setup: Vec<Expr>,
    /// Outermost first. There are several after `flatten` and its kin.
    pub levels: Vec<Level>,
    /// To be evaluated once, after the innermost level's steps.
    pub item: Expr,
    /// How many items come before this one, if that follows from the position.
    pub ordinal: Option<Expr>,
    /// Whether there is an item at each position, and it may be left out or made in any order.
    pub is_random: bool,
    /// Whether a step depends on those before it.
    pub has_state: bool,
    /// Whether the count and the position are tuples, as for an ndarray's elements.
    pub is_shaped: bool,
    /// What makes the items that have been cut off its end. Rust does so before it takes any from the back.
    pub cut_off: Vec<Expr>,
    /// How many positions at its start are passed only to be skipped, which Rust does not do from the back.
    pub skipped: Option<Expr>,
}

pub struct Level {
    pub count: Expr,
    pub position: Var,
    pub steps: Vec<Expr>,
    /// The blocks that are left to skip an item, and to end the loop.
    next: Label,
    end: Label,
}

impl Sequence {
    pub fn end(&self) -> Label {
        self.levels[0].end
    }

    pub fn next(&self) -> Label {
        self.levels[self.levels.len() - 1].next
    }

    pub fn count(&self) -> Expr {
        self.levels[0].count.clone()
    }

    pub fn position(&self) -> Var {
        self.levels[0].position
    }

    pub fn steps(&mut self) -> &mut Vec<Expr> {
        &mut self.levels.last_mut().expect("a sequence has a level").steps
    }

    /// Whether there is exactly one item at each position.
    pub fn is_dense(&self) -> bool {
        matches!(self.ordinal, Some(Expr { op: Op::Var(var), .. }) if var == self.position())
    }

    pub fn skip_if(&mut self, condition: Expr) {
        let skip = condition.then(Expr::leave(self.next(), Expr::unit()));
        self.steps().push(skip);
        (self.ordinal, self.is_random) = (None, false);
    }

    pub fn stop_if(&mut self, condition: Expr) {
        let stop = condition.then(Expr::leave(self.end(), Expr::unit()));
        self.steps().push(stop);
        (self.is_random, self.has_state) = (false, true);
    }

    /// The items as a `Vec`, if there is one at each position.
    pub fn collected(mut self) -> Option<Expr> {
        (self.is_dense() && !self.has_state).then_some(())?;
        let Level { count, position, steps, .. } = self.levels.remove(0);
        let item = Op::Closure(vec![position]).of([Expr::block(steps.into_iter().chain([self.item]))]);
        Some(Expr::block(self.setup.into_iter().chain([count.method("collected", [item])])))
    }

    /// The loops, which run `body` for each item. The outermost takes the clauses.
    pub fn run(mut self, body: Expr, mut clauses: Clauses, is_root: bool) -> Expr {
        let end = self.end();
        let stops = |expr: &Expr| {
            expr.any(&|part| {
                matches!(part.op, Op::Break(label) if label == end) || matches!(part.op, Op::GiveUp)
            })
        };
        if stops(&body) || self.levels.iter().flat_map(|level| &level.steps).any(stops) {
            self.setup.iter_mut().for_each(may_stop_early);
        }
        let nest = self.levels.into_iter().enumerate().rev().fold(body, |inner, (depth, level)| {
            let clauses = if depth == 0 { std::mem::take(&mut clauses) } else { Clauses::default() };
            let head = For { counter: level.position, clauses, is_root: is_root && depth == 0 };
            let iteration =
                Op::Block(Some(level.next)).with(level.steps.into_iter().chain([inner, Expr::unit()]));
            Op::Block(Some(level.end)).of([Op::For(head.into()).of([level.count, iteration])])
        });
        Expr::block(self.setup.into_iter().chain([nest]))
    }
}

fn may_stop_early(expr: &mut Expr) {
    if let Op::Count { stops_early } = &mut expr.op {
        *stops_early = true;
    }
    expr.args.iter_mut().for_each(may_stop_early);
}

impl Lowerer<'_> {
    /// `count` items, which `item` gives from their positions.
    pub(super) fn counted(
        &mut self,
        mut setup: Vec<Expr>,
        count: Expr,
        item: impl FnOnce(Expr) -> Expr,
    ) -> Sequence {
        let (count, position) = (self.hold(count, false, &mut setup).into(), self.var(""));
        let levels =
            vec![Level { count, position, steps: Vec::new(), next: self.label(), end: self.label() }];
        let (item, ordinal) = (item(position.into()), Some(position.into()));
        let (cut_off, skipped) = Default::default();
        Sequence {
            setup,
            levels,
            item,
            ordinal,
            is_random: true,
            has_state: false,
            is_shaped: false,
            cut_off,
            skipped,
        }
    }

    /// Evaluates the item, so that it can be used more than once.
    pub(super) fn held_item(&mut self, items: &mut Sequence) -> Expr {
        let item = std::mem::take(&mut items.item);
        items.item = self.hold(item, false, items.steps()).into();
        items.item.clone()
    }

    /// Gives a level a new count, and the position that it had from the new one.
    pub(super) fn reindex(&mut self, level: &mut Level, count: Expr, old: impl FnOnce(Expr) -> Expr) {
        let position = self.var("");
        level.steps.insert(
            0,
            Op::Let { var: level.position, mutable: false, kept: false }.of([old(position.into())]),
        );
        (level.count, level.position) = (count, position);
    }

    /// [`Self::reindex`] for a sequence that has an item at each position.
    pub(super) fn select(&mut self, items: &mut Sequence, count: Expr, old: impl FnOnce(Expr) -> Expr) {
        let count = self.hold(count, false, &mut items.setup);
        self.reindex(&mut items.levels[0], count.into(), old);
        items.ordinal = Some(items.position().into());
    }

    /// Makes the position a plain number.
    pub(super) fn flat(&mut self, mut items: Sequence) -> Sequence {
        if std::mem::take(&mut items.is_shaped) {
            let (shape, ordinal) = (items.count(), items.ordinal.take());
            self.select(&mut items, shape.clone().method("volume", []), |flat| {
                shape.method("unflatten", [flat])
            });
            items.ordinal = ordinal.and(items.ordinal);
        }
        items
    }

    /// How many items come before this one. It is counted if it does not follow from the position.
    pub(super) fn ordinal(&mut self, items: &mut Sequence) -> Expr {
        items.ordinal.clone().unwrap_or_else(|| {
            let counter = self.hold(0.into(), true, &mut items.setup);
            let before = self.hold(counter.into(), false, items.steps());
            items.steps().push(Expr::from(counter).assign(before + 1));
            items.has_state = true;
            items.ordinal.insert(before.into()).clone()
        })
    }

    /// Notes that only the first so many items of a dense sequence are `kept`, if making the others may be noticed.
    pub(super) fn cut(&mut self, items: &mut Sequence, kept: Expr) {
        if !items.is_random {
            let (count, position) =
                (items.count(), Op::Let { var: items.position(), mutable: false, kept: false });
            // If none is kept, none is asked for.
            let kept = kept.clone().compare(BinaryOp::Eq, 0).choose(count.clone(), kept);
            let mut rest = self
                .counted(Vec::new(), count.clone().method("saturating_sub", [kept]), |back| count - 1 - back);
            let steps =
                [position.of([std::mem::take(&mut rest.item)])].into_iter().chain(items.steps().clone());
            items.cut_off.push(rest.run(Expr::block(steps), Clauses::default(), false));
        }
    }

    /// Takes the first `count` items.
    pub(super) fn limit(&mut self, items: &mut Sequence, count: Expr) {
        if items.is_dense() && !items.has_state {
            return self.select(items, items.count().method("min", [count]), |position| position);
        }
        // The item after the last is not made.
        let left = self.hold(count, true, &mut items.setup);
        for level in 0..items.levels.len() {
            let stop = Expr::from(left).compare(BinaryOp::Eq, 0).then(Expr::leave(items.end(), Expr::unit()));
            items.levels[level].steps.insert(0, stop);
        }
        items.steps().push(Expr::from(left).assign(left - 1));
        (items.is_random, items.has_state) = (false, true);
    }
}
