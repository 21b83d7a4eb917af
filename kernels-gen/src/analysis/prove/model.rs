//! What a nest does to its arrays: each access, with its index and the conditions under which it happens.
//!
//! Terms denote unbounded integers, and a condition is 0 or 1.

use super::form::Interval;
use crate::ir::Reducer;
use std::collections::{BTreeSet, HashMap};
use std::ops::{Index, Range};

/// Equal nodes are one term.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Term(usize);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    Const(i128),
    /// Fixed for a launch, and known when a question is decided.
    Symbol(usize),
    /// Counts the iterations of `Model::loops[id]` from 0.
    Counter {
        id: usize,
        count: Term,
    },
    /// Any value in the range, perhaps another each time that it is computed.
    Unknown {
        id: usize,
        range: Interval,
    },
    /// A pure function that the prover does not follow.
    Opaque {
        function: usize,
        args: Vec<Term>,
        range: Interval,
        origin: Origin,
    },
    Binary(Op, Term, Term),
    Not(Term),
    Select(Term, Term, Term),
    /// The value that is congruent to the term in an integer type's range.
    Wrap(Interval, Term),
    /// The entry nearest to the index.
    Table(Vec<i128>, Term),
    /// How many bits of a term that is not negative are of this kind.
    CountBits(Bits, Term),
}

/// What an opaque value is made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    Operation,
    /// The contents of an array that the kernel does not change.
    Data,
    /// A routine or a constant that the macro cannot see.
    Unseen,
}

/// Bitwise operators see two's complement without end. Division by zero gives any value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Add,
    Sub,
    Mul,
    /// `Div` and `Rem` round towards zero, and these two as `div_euclid` does.
    DivEuclid,
    RemEuclid,
    Div,
    Rem,
    BitAnd,
    BitOr,
    BitXor,
    Min,
    Max,
    Less,
    Equal,
    Both,
    Either,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bits {
    Ones,
    /// Up to and including the highest one.
    Significant,
    /// Below the lowest one, and at most this many.
    TrailingZeros(u32),
}

#[derive(Default)]
pub struct Terms {
    nodes: Vec<(Node, usize)>,
    known: HashMap<Node, Term>,
}

impl Index<Term> for Terms {
    type Output = Node;

    fn index(&self, term: Term) -> &Node {
        &self.nodes[term.0].0
    }
}

impl Term {
    pub fn index(self) -> usize {
        self.0
    }
}

impl Node {
    fn operands(&self) -> Vec<Term> {
        match *self {
            Node::Const(_) | Node::Symbol(_) | Node::Unknown { .. } => Vec::new(),
            Node::Counter { count: one, .. }
            | Node::Not(one)
            | Node::Wrap(_, one)
            | Node::Table(_, one)
            | Node::CountBits(_, one) => vec![one],
            Node::Opaque { ref args, .. } => args.clone(),
            Node::Binary(_, left, right) => vec![left, right],
            Node::Select(condition, then, otherwise) => vec![condition, then, otherwise],
        }
    }
}

impl Terms {
    pub fn count(&self) -> usize {
        self.nodes.len()
    }

    /// How many loops, from the outermost, the term may vary with. Two iterations of a loop agree on every
    /// term that is no deeper than the loop's `depth`.
    pub fn depth(&self, term: Term) -> usize {
        self.nodes[term.0].1
    }

    pub fn add(&mut self, node: Node) -> Term {
        self.add_at(node, 0)
    }

    fn add_at(&mut self, node: Node, depth: usize) -> Term {
        if let Some(&term) = self.known.get(&node) {
            return term;
        }
        let depth = node.operands().into_iter().map(|operand| self.depth(operand)).fold(depth, usize::max);
        let term = Term(self.nodes.len());
        self.nodes.push((node.clone(), depth));
        self.known.insert(node, term);
        term
    }

    pub fn constant(&mut self, value: i128) -> Term {
        self.add(Node::Const(value))
    }

    pub fn unknown(&mut self, range: Interval, depth: usize) -> Term {
        self.add_at(Node::Unknown { id: self.nodes.len(), range }, depth)
    }

    pub fn binary(&mut self, op: Op, left: Term, right: Term) -> Term {
        match (op, &self[left], &self[right]) {
            (Op::Add | Op::Sub, _, Node::Const(0)) | (Op::Mul, _, Node::Const(1)) => left,
            (Op::Add, Node::Const(0), _) | (Op::Mul | Op::Both, Node::Const(1), _) => right,
            _ => self.add(Node::Binary(op, left, right)),
        }
    }

    /// `term op value`.
    pub fn with(&mut self, term: Term, op: Op, value: i128) -> Term {
        let value = self.constant(value);
        self.binary(op, term, value)
    }

    pub fn not(&mut self, condition: Term) -> Term {
        self.add(Node::Not(condition))
    }

    pub fn all(&mut self, conditions: &[Term]) -> Term {
        let always = self.constant(1);
        conditions.iter().fold(always, |all, &condition| self.binary(Op::Both, all, condition))
    }

    pub fn select(&mut self, condition: Term, then: Term, otherwise: Term) -> Term {
        if then == otherwise { then } else { self.add(Node::Select(condition, then, otherwise)) }
    }

    pub fn power_of_two(&mut self, exponent: Term) -> Term {
        match self[exponent] {
            Node::Const(exponent) => self.constant(1 << exponent.clamp(0, 63)),
            _ => self.add(Node::Table((0..64).map(|bit| 1 << bit).collect(), exponent)),
        }
    }

    /// One of Rust's six comparisons.
    pub fn compare(&mut self, op: crate::ir::BinaryOp, left: Term, right: Term) -> Term {
        use crate::ir::BinaryOp::{Eq, Ge, Gt, Le, Lt, Ne};
        let strict = match op {
            Lt | Ge => self.binary(Op::Less, left, right),
            Gt | Le => self.binary(Op::Less, right, left),
            _ => self.binary(Op::Equal, left, right),
        };
        debug_assert!(matches!(op, Eq | Ne | Lt | Le | Gt | Ge));
        if matches!(op, Ne | Le | Ge) { self.not(strict) } else { strict }
    }

    /// What seems to be the start of the range that has this count, if that varies.
    pub fn start(&self, count: Term) -> Option<Term> {
        match self[count] {
            Node::Wrap(_, inner) | Node::Select(_, inner, _) | Node::Binary(Op::Add, inner, _) => {
                self.start(inner)
            }
            Node::Binary(Op::Sub, _, start) => Some(start).filter(|&start| self.depth(start) > 0),
            _ => None,
        }
    }

    /// The roots and all that they are made of, looking inside only the nodes that `enter` accepts.
    pub fn parts(&self, roots: impl IntoIterator<Item = Term>, enter: impl Fn(&Node) -> bool) -> Vec<Term> {
        let mut seen = vec![false; self.nodes.len()];
        let mut pending: Vec<Term> = roots.into_iter().collect();
        let mut parts = Vec::new();
        while let Some(term) = pending.pop() {
            if !std::mem::replace(&mut seen[term.0], true) {
                parts.push(term);
                if enter(&self[term]) {
                    pending.extend(self[term].operands());
                }
            }
        }
        parts
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Read,
    Write,
    Atomic(Reducer),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Access {
    pub array: usize,
    /// How many loops enclose the array's declaration. Each iteration of those has its own array.
    pub scope: usize,
    pub effect: Effect,
    /// From the element inwards; a field is a constant. It covers all that a longer index would reach.
    pub index: Vec<Term>,
    /// Conditions that hold whenever the access happens.
    pub guards: Vec<Term>,
}

#[derive(Clone, Debug)]
pub struct Loop {
    pub counter: Term,
    pub count: Term,
    /// How many loops enclose this one.
    pub depth: usize,
    /// Those of `Model::accesses` that its body makes.
    pub accesses: Range<usize>,
}

/// Two of `Model::accesses`, perhaps the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pair {
    pub write: usize,
    pub other: usize,
}

impl Pair {
    pub fn accesses(pairs: &[Pair]) -> BTreeSet<usize> {
        pairs.iter().flat_map(|pair| [pair.write, pair.other]).collect()
    }
}

#[derive(Default)]
pub struct Model {
    pub terms: Terms,
    pub accesses: Vec<Access>,
    pub loops: Vec<Loop>,
    /// The guards that come from loops' counts and from checks, and not from the user's conditions.
    pub bounds: BTreeSet<Term>,
}

impl Model {
    /// Starts a loop, and returns its number and the guard of its body.
    pub fn open_loop(&mut self, count: Term, depth: usize) -> (usize, Term) {
        let (id, start) = (self.loops.len(), self.accesses.len());
        let counter = self.terms.add_at(Node::Counter { id, count }, depth + 1);
        self.loops.push(Loop { counter, count, depth, accesses: start..start });
        (id, self.terms.binary(Op::Less, counter, count))
    }

    pub fn close_loop(&mut self, id: usize) {
        self.loops[id].accesses.end = self.accesses.len();
    }

    /// The pairs of a write in the loop and one of `others` whose form alone does not keep different iterations
    /// apart.
    pub fn suspects(&self, level: &Loop, others: Range<usize>) -> Vec<Pair> {
        let mut pairs = Vec::new();
        for write in level.accesses.clone() {
            let first = &self.accesses[write];
            if first.effect == Effect::Read || first.scope > level.depth {
                continue;
            }
            for other in others.clone() {
                let second = &self.accesses[other];
                let listed = second.effect != Effect::Read && (level.accesses.start..write).contains(&other);
                let commute = first.effect == second.effect && first.effect != Effect::Write;
                let apart = |(&a, &b): (&Term, &Term)| match (&self.terms[a], &self.terms[b]) {
                    (Node::Const(a), Node::Const(b)) => a != b,
                    _ => a == b && self.is_shifted_counter(a, level),
                };
                if first.array == second.array
                    && !listed
                    && !commute
                    && !first.index.iter().zip(&second.index).any(apart)
                {
                    pairs.push(Pair { write, other });
                }
            }
        }
        pairs
    }

    /// Whether the term is ± the counter plus something fixed. A counter is below 2⁶⁴, so wrapping at that
    /// width keeps such a term one-to-one.
    fn is_shifted_counter(&self, term: Term, level: &Loop) -> bool {
        let fixed = |term| self.terms.depth(term) <= level.depth;
        match self.terms[term] {
            Node::Wrap(range, inner) => range.size() == 1 << 64 && self.is_shifted_counter(inner, level),
            Node::Binary(Op::Add | Op::Sub, left, right) => {
                fixed(left) && self.is_shifted_counter(right, level)
                    || fixed(right) && self.is_shifted_counter(left, level)
            }
            _ => term == level.counter,
        }
    }

    /// The indices and guards of the accesses in `pairs`.
    pub fn terms_of(&self, pairs: &[Pair]) -> Vec<Term> {
        let accesses = Pair::accesses(pairs).into_iter().map(|access| &self.accesses[access]);
        accesses.flat_map(|access| access.index.iter().chain(&access.guards)).copied().collect()
    }
}
