//! The decision procedure: for known values of the symbols, can two iterations of a loop meet in a pair of
//! accesses? The question is then linear integer arithmetic with constant coefficients.

use super::encode::{Encoder, Side};
use super::form::{Form, Formula};
use super::model::{Loop, Model, Pair};
use super::omega::{Budget, System};

pub struct Decider<'a> {
    model: &'a Model,
    level: &'a Loop,
    encoder: Encoder<'a>,
    /// The work allowed for each question.
    budget: usize,
    /// For each access and side, the guards that the bounds do not already imply.
    guards: Vec<[Option<Vec<Formula>>; 2]>,
}

impl<'a> Decider<'a> {
    pub fn new(model: &'a Model, level: &'a Loop, symbols: &'a [i128], budget: usize) -> Self {
        let encoder = Encoder::new(&model.terms, symbols, level.depth);
        Self { model, level, encoder, budget, guards: vec![[None, None]; model.accesses.len()] }
    }

    /// Whether it is proved that different iterations never reach one element through this pair.
    pub fn keeps_apart(&mut self, pair: Pair) -> bool {
        let accesses = &self.model.accesses;
        let mut meet = Vec::new();
        for (&first, &second) in accesses[pair.write].index.iter().zip(&accesses[pair.other].index) {
            let (first, second) =
                (self.encoder.form(first, Side::First), self.encoder.form(second, Side::Second));
            meet.push(self.encoder.space.equal(&first, &second));
        }
        self.refutes(pair, Formula::all(meet))
    }

    /// Whether it is proved that no two iterations both make this access.
    pub fn happens_once(&mut self, access: usize) -> bool {
        self.refutes(Pair { write: access, other: access }, Formula::TRUE)
    }

    fn refutes(&mut self, pair: Pair, meet: Formula) -> bool {
        if meet.is_false() {
            return true;
        }
        let [first, second] =
            [Side::First, Side::Second].map(|side| self.encoder.form(self.level.counter, side));
        self.encode_guards(pair.write, Side::First);
        self.encode_guards(pair.other, Side::Second);
        let space = &self.encoder.space;
        let distinct = if pair.write == pair.other {
            space.less(&first, &second)
        } else {
            space.differ(&first, &second)
        };

        let mut marked = vec![false; space.bounds.len()];
        let mut facts = vec![&meet];
        facts.extend(space.reach(&[&meet], &mut marked));
        let presumed = self.presumptions(marked.clone());
        facts.extend([&presumed, &distinct]);
        facts.extend(space.reach(&[&presumed, &distinct], &mut marked));

        // Most guards are about other arrays and only add cases, so those that mention nothing new go first.
        let guards =
            [&self.guards[pair.write][0], &self.guards[pair.other][1]].into_iter().flatten().flatten();
        let (near, far): (Vec<&Formula>, Vec<&Formula>) = guards.partition(|guard| {
            let mut known = true;
            guard.variables(&mut |variable| known &= marked[variable]);
            known
        });
        facts.extend(near);
        if self.contradict(&facts) {
            return true;
        }
        facts.extend(&far);
        facts.extend(space.reach(&far, &mut marked));
        !far.is_empty() && self.contradict(&facts)
    }

    fn encode_guards(&mut self, access: usize, side: Side) {
        self.guards[access][side as usize].get_or_insert_with(|| {
            let mut pending: Vec<Formula> = self.model.accesses[access]
                .guards
                .iter()
                .map(|&guard| self.encoder.formula(guard, side, true))
                .collect();
            let mut guards = Vec::new();
            while let Some(guard) = pending.pop() {
                match guard {
                    Formula::All(parts) => pending.extend(parts),
                    _ => guards.push(guard),
                }
            }
            guards
        });
    }

    /// That the one-to-one functions among the marked variables give equal results only for equal arguments.
    fn presumptions(&self, mut marked: Vec<bool>) -> Formula {
        let space = &self.encoder.space;
        // Arguments are encoded before their function, so one pass backwards finds the nested ones.
        for outer in self.encoder.applications.iter().rev() {
            if marked[outer.result] {
                outer
                    .args
                    .iter()
                    .for_each(|arg| drop(space.reach(&[&Formula::Zero(arg.clone())], &mut marked)));
            }
        }
        let used: Vec<_> = self.encoder.applications.iter().filter(|used| marked[used.result]).collect();
        let pairs = used.iter().enumerate().flat_map(|(count, a)| used[..count].iter().map(move |b| (a, b)));
        Formula::all(pairs.filter(|(a, b)| a.function == b.function).map(|(a, b)| {
            let same = Formula::all(a.args.iter().zip(&b.args).map(|(a, b)| space.equal(a, b)));
            Formula::any([same, space.differ(&Form::variable(a.result), &Form::variable(b.result))])
        }))
    }

    fn contradict(&self, facts: &[&Formula]) -> bool {
        let (mut system, mut choices) = (System::new(self.encoder.space.bounds.clone()), Vec::new());
        facts.iter().for_each(|fact| system.assume(fact, &mut choices));
        choices.sort_by_key(|cases| !cases.is_empty());
        system.refutes(&choices, &mut Budget(self.budget))
    }
}
