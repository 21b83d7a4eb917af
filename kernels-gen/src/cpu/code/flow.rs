//! Builds control flow from labels and loops, and turns mutable variables into phis.

use super::{Block, BlockId, Builder, Code, End, Id, Lane, Node, Op, Relation, Term, Test, Ty};
use crate::types::Scalar;

/// The chance of something whose cost does not matter.
pub const RARELY: f64 = 1e-6;
pub const NEARLY_ALWAYS: f64 = 1.0 - RARELY;

#[derive(Default)]
pub struct State {
    pub(super) current: BlockId,
    /// The highest block from which control is sure to come to the current one.
    pub(super) anchor: BlockId,
    /// The present value of each register of each variable in scope.
    cells: Vec<Id>,
    labels: Vec<Target>,
    /// How many jumps have left the path to the current block without rejoining it.
    departures: usize,
}

/// What was so when a label was made, and the jumps to it since, each with its cells.
struct Target {
    block: BlockId,
    anchor: BlockId,
    cells: usize,
    departures: usize,
    edges: Vec<(BlockId, Vec<Id>)>,
}

/// A place further on. Variables that are declared after it is made end where it is bound.
#[derive(Clone, Copy)]
pub struct Label(usize);

#[derive(Clone, Copy)]
pub struct Variable {
    cell: usize,
    ty: Scalar,
    pub varies: bool,
    is_pair: bool,
}

impl Variable {
    fn cells(self) -> std::ops::Range<usize> {
        self.cell..self.cell + 1 + usize::from(self.is_pair)
    }
}

pub struct Loop {
    before: BlockId,
    head: BlockId,
    /// The cell of each of the head's phis.
    cells: Vec<usize>,
}

impl Code {
    fn add_block(&mut self, dominator: BlockId, heat: f64, is_rare: bool) -> BlockId {
        let parent = &self.blocks[dominator];
        let (near, far) =
            (&self.blocks[parent.shortcut], &self.blocks[self.blocks[parent.shortcut].shortcut]);
        let shortcut =
            if parent.depth - near.depth == near.depth - far.depth { near.shortcut } else { dominator };
        let (depth, phis, end) = (parent.depth + 1, Vec::new(), End::Return);
        self.blocks.push(Block { dominator, depth, shortcut, heat, is_rare, phis, end });
        self.blocks.len() - 1
    }

    /// A block that the current one leads to with this chance.
    fn successor(&mut self, chance: f64) -> BlockId {
        let Block { heat, is_rare, .. } = self.blocks[self.flow.current];
        let least = if heat > 0.0 && chance > 0.0 { 1e-200 } else { 0.0 };
        self.add_block(
            self.flow.current,
            (heat * chance).clamp(least, 1e200),
            is_rare || chance < 2.0 * RARELY,
        )
    }

    fn enter(&mut self, block: BlockId) {
        (self.flow.current, self.flow.anchor) = (block, block);
    }

    /// Ends the current block, and gives those for a true and a false `condition`.
    fn fork(&mut self, condition: Id, chance: f64) -> [BlockId; 2] {
        let (test, operands) = self.as_test(condition);
        let targets = [chance, 1.0 - chance].map(|chance| self.successor(chance.max(RARELY)));
        self.blocks[self.flow.current].end = End::Branch(test, operands, targets);
        targets
    }

    /// The test that a scalar `bool` is the answer to.
    pub(super) fn as_test(&mut self, condition: Id) -> (Test, [Option<Id>; 2]) {
        if let Node { op: Op::Compare(test), args: [a, b, ..], .. } = self.nodes[condition] {
            return (test, [a, b]);
        }
        let ty = Ty::scalar(Lane::I32);
        (Test { relation: Relation::Equal, ty, negated: true }, [Some(condition), Some(self.constant(ty, 0))])
    }

    fn add_edge(&mut self, from: BlockId, label: Label) {
        let State { labels, cells, departures, .. } = &mut self.flow;
        if self.blocks[from].heat > 0.0 {
            let target = &mut labels[label.0];
            target.edges.push((from, cells[..target.cells].to_vec()));
            *departures += 1;
        }
    }

    fn add_phi(&mut self, cell: usize, ty: Ty) {
        let phi = self.pin(Node::new(Op::Phi, ty, []));
        self.blocks[self.flow.current].phis.push(phi);
        self.flow.cells[cell] = phi;
    }

    fn bind(&mut self, label: Label) {
        self.add_edge(self.flow.current, label);
        let edges = std::mem::take(&mut self.flow.labels[label.0].edges);
        let Target { block, anchor, cells, departures, .. } = self.flow.labels[label.0];
        self.flow.departures -= edges.len();
        self.flow.cells.truncate(cells);
        match &edges[..] {
            [] => {}
            [(only, _)] if *only == self.flow.current => {}
            [(first, values), ..] => {
                let dominator = edges.iter().fold(*first, |all, (from, _)| self.common_dominator(all, *from));
                let is_rare = edges.iter().all(|(from, _)| self.blocks[*from].is_rare);
                // A lone jump from the label's own block is an `else`, and as hot as its branch says.
                let is_else = edges.len() == 1 && self.blocks[*first].dominator == block;
                let join = self.add_block(
                    dominator,
                    self.blocks[if is_else { *first } else { block }].heat,
                    is_rare,
                );
                self.enter(join);
                self.loaded.clear();
                self.flow.cells.clone_from(values);
                let differs = |cell: &usize| edges.iter().any(|(_, others)| others[*cell] != values[*cell]);
                let merged: Vec<_> = (0..cells).filter(differs).collect();
                merged.iter().for_each(|&cell| self.add_phi(cell, self.nodes[values[cell]].ty));
                for (from, values) in &edges {
                    self.blocks[*from].end =
                        End::Jump(join, merged.iter().map(|&cell| values[cell]).collect());
                }
            }
        }
        if self.flow.departures == departures && !edges.is_empty() {
            self.flow.anchor = anchor;
        }
    }
}

impl Builder {
    pub fn is_reachable(&self) -> bool {
        let code = self.code.borrow();
        code.blocks[code.flow.current].heat > 0.0
    }

    /// A variable of the type and form of `value`.
    pub fn declare(&self, value: Term) -> Variable {
        let cells = &mut self.code.borrow_mut().flow.cells;
        let cell = cells.len();
        cells.extend(value.ids());
        Variable { cell, ty: value.ty, varies: value.varies, is_pair: value.high.is_some() }
    }

    pub fn get(&self, variable: Variable) -> Term<'_> {
        let (Variable { cell, ty, varies, is_pair }, cells) = (variable, &self.code.borrow().flow.cells);
        Term { code: self, ty, varies, id: cells[cell], high: is_pair.then(|| cells[cell + 1]) }
    }

    pub fn set(&self, variable: Variable, value: Term) {
        debug_assert!(variable.varies || !value.varies, "a uniform variable is given lanes");
        let value = if variable.varies { value.spread().resized(variable.is_pair) } else { value };
        let cells = &mut self.code.borrow_mut().flow.cells;
        variable.cells().zip(value.ids()).for_each(|(cell, id)| cells[cell] = id);
    }

    /// Builds `body`, which may jump to its own end.
    pub fn block<R>(&self, body: impl FnOnce(Label) -> R) -> R {
        let label = {
            let State { current, anchor, cells, labels, departures } = &mut self.code.borrow_mut().flow;
            let (block, anchor, departures) = (*current, *anchor, *departures);
            labels.push(Target { block, anchor, cells: cells.len(), departures, edges: Vec::new() });
            Label(labels.len() - 1)
        };
        let result = body(label);
        let mut code = self.code.borrow_mut();
        code.bind(label);
        code.flow.labels.pop();
        result
    }

    pub fn jump(&self, label: Label) {
        let code = &mut *self.code.borrow_mut();
        code.add_edge(code.flow.current, label);
        let nowhere = code.successor(0.0);
        code.enter(nowhere);
    }

    pub fn jump_if(&self, condition: Term, chance: f64, label: Label) {
        match condition.leaf() {
            Some(0) => {}
            Some(_) => self.jump(label),
            None => {
                let code = &mut *self.code.borrow_mut();
                let [taken, next] = code.fork(condition.id, chance);
                code.add_edge(taken, label);
                code.enter(next);
            }
        }
    }

    /// Builds `body` to run if `condition` holds, which it does with this `chance`.
    pub fn when(&self, condition: Term, chance: f64, body: impl FnOnce()) {
        self.block(|end| {
            self.jump_if(!condition, 1.0 - chance, end);
            if self.is_reachable() {
                body();
            }
        });
    }

    /// Builds the `arm` for each truth of `condition`.
    pub fn either(&self, condition: Term, chance: f64, mut arm: impl FnMut(bool)) {
        self.block(|end| {
            self.when(condition, chance, || {
                arm(true);
                self.jump(end);
            });
            if self.is_reachable() {
                arm(false);
            }
        });
    }

    /// The value of one of two arms, which has the type and form of `blank`.
    pub fn choose<'a>(
        &'a self,
        condition: Term<'a>,
        chance: f64,
        blank: Term<'a>,
        mut arm: impl FnMut(bool) -> Term<'a>,
    ) -> Term<'a> {
        self.block(|_| {
            let result = self.declare(blank);
            self.either(condition, chance, |truth| self.set(result, arm(truth)));
            self.get(result)
        })
    }

    /// Starts a loop that is likely to run `trips` times, and assigns only `changed` of the variables in scope.
    pub fn begin_loop(&self, changed: &[Variable], trips: f64) -> Loop {
        let code = &mut *self.code.borrow_mut();
        let (before, head) = (code.flow.current, code.successor(trips.clamp(2.0, 256.0)));
        let cells: Vec<_> = changed.iter().flat_map(|variable| variable.cells()).collect();
        code.blocks[before].end = End::Jump(head, cells.iter().map(|&cell| code.flow.cells[cell]).collect());
        code.flow.current = head;
        code.loaded.clear();
        cells.iter().for_each(|&cell| code.add_phi(cell, code.nodes[code.flow.cells[cell]].ty));
        Loop { before, head, cells }
    }

    /// Ends a loop, which goes round again if `condition` holds.
    pub fn repeat_if(&self, condition: Term, looped: Loop) {
        let truth = condition.leaf();
        let code = &mut *self.code.borrow_mut();
        let [again, after] = match truth {
            Some(0) => return,
            Some(_) => [code.flow.current, code.successor(0.0)],
            None => code.fork(condition.id, 0.95),
        };
        if code.blocks[after].heat > 0.0 {
            code.blocks[after].heat = code.blocks[looped.before].heat;
        }
        let values = looped.cells.iter().map(|&cell| code.flow.cells[cell]).collect();
        code.blocks[again].end = End::Jump(looped.head, values);
        code.enter(after);
    }
}
