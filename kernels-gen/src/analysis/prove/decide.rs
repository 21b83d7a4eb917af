//! The decision procedure: for known values of the symbols, can two iterations of a loop meet in a pair of
//! accesses? The question is then linear integer arithmetic with constant coefficients.

use super::encode::{Encoder, Side};
use super::form::Formula;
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
    /// The same question in the loops' positions, if that is another one.
    by_position: Option<Box<Decider<'a>>>,
}

impl<'a> Decider<'a> {
    pub fn new(model: &'a Model, level: &'a Loop, symbols: &'a [i128], budget: usize) -> Self {
        let with = |by_position: Option<Box<Self>>| {
            let encoder = Encoder::new(&model.terms, symbols, level.depth);
            Self {
                model,
                level,
                encoder,
                budget,
                guards: vec![[None, None]; model.accesses.len()],
                by_position,
            }
        };
        let has_starts = model.loops.iter().any(|inner| model.terms.start(inner.count).is_some());
        let mut other = has_starts.then(|| Box::new(with(None)));
        other.iter_mut().for_each(|other| other.encoder.by_position = true);
        with(other)
    }

    /// Whether it is proved that different iterations never reach one element through this pair.
    pub fn keeps_apart(&mut self, pair: Pair) -> bool {
        if self.by_position.as_mut().is_some_and(|other| other.keeps_apart(pair)) {
            return true;
        }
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
    #[cfg(feature = "front")]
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
        facts.push(&distinct);
        facts.extend(space.reach(&[&distinct], &mut marked));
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

    fn contradict(&self, facts: &[&Formula]) -> bool {
        let (mut system, mut choices) = (System::new(self.encoder.space.bounds.clone()), Vec::new());
        facts.iter().for_each(|fact| system.assume(fact, &mut choices));
        choices.sort_by_key(|cases| !cases.is_empty());
        system.refutes(&choices, &mut Budget(self.budget))
    }
}
