//! The variables of a question, and integer operations on linear forms over them.
//!
//! Each operation gives a form that can take the true result, by defining new variables where it must. The
//! exception is a sum or a product too large to follow, of which only the value modulo 2⁶⁴ is kept: in a typed
//! kernel every such operation is wrapped to at most 64 bits before anything else looks at it.

use super::form::{Form, Formula, Interval};
use super::model::Op;
use super::omega::System;
use std::collections::BTreeMap;

/// No form that an operation returns is heavier, which leaves room to add a few without overflow.
const HEAVIEST: i128 = 1 << 110;
/// A factor, a divisor or an index with no more values than this is followed case by case.
const MOST_CASES: i128 = 64;

#[derive(Default)]
pub struct Space {
    pub bounds: Vec<Interval>,
    /// For each variable, its entry in `definitions`.
    defined_by: Vec<Option<usize>>,
    definitions: Vec<Formula>,
    /// Variables whose few values are far apart, such as powers of two.
    sparse: Vec<(usize, Vec<i128>)>,
    /// Dividend and divisor, quotient and remainder.
    divisions: BTreeMap<(Form, i128), (Form, Form)>,
}

impl Space {
    pub fn fresh(&mut self, range: Interval) -> Form {
        if range.size() == 1 {
            return range.low.into();
        }
        self.bounds.push(range);
        self.defined_by.push(None);
        Form::variable(self.bounds.len() - 1)
    }

    /// A counter below `count`, as a new variable less `start`.
    pub fn counter_from(&mut self, start: &Form, count: &Form) -> Form {
        let (starts, ends) = (self.range(start), self.range(&(start + count)));
        let position = self.fresh(Interval::new(starts.low, starts.high.max(ends.high - 1)));
        self.define(&[&position], self.at_most(start, &position));
        &position - start
    }

    /// Attaches a definition to forms that `fresh` returned.
    fn define(&mut self, fresh: &[&Form], definition: Formula) {
        for &(variable, _) in fresh.iter().flat_map(|form| &form.terms) {
            self.defined_by[variable] = Some(self.definitions.len());
        }
        self.definitions.push(definition);
    }

    /// Marks the variables that the formulas depend on, and returns the definitions of those newly marked.
    pub fn reach(&self, formulas: &[&Formula], marked: &mut [bool]) -> Vec<&Formula> {
        let mut found: Vec<usize> = Vec::new();
        let mut visit = |formula: &Formula, found: &mut Vec<usize>| {
            formula.variables(&mut |variable| {
                if !std::mem::replace(&mut marked[variable], true) {
                    found.extend(self.defined_by[variable].filter(|definition| !found.contains(definition)));
                }
            });
        };
        formulas.iter().for_each(|formula| visit(formula, &mut found));
        let mut next = 0;
        while let Some(&definition) = found.get(next) {
            visit(&self.definitions[definition], &mut found);
            next += 1;
        }
        found.into_iter().map(|definition| &self.definitions[definition]).collect()
    }

    pub fn range(&self, form: &Form) -> Interval {
        form.range(&self.bounds).expect("forms are kept light")
    }

    /// A bound on the size of the form's value, of its coefficients and of every partial sum.
    fn weight(&self, form: &Form) -> i128 {
        form.terms.iter().fold(form.constant.abs(), |weight, &(variable, coefficient)| {
            let Interval { low, high } = self.bounds[variable];
            weight.saturating_add(coefficient.abs().saturating_mul(high.max(-low)))
        })
    }

    fn any_residue(&mut self) -> Form {
        self.fresh(Interval::new(0, u64::MAX.into()))
    }

    pub fn at_most(&self, left: &Form, right: &Form) -> Formula {
        let gap = right - left;
        match self.range(&gap) {
            Interval { low: 0.., .. } => Formula::TRUE,
            Interval { high: ..0, .. } => Formula::FALSE,
            _ => Formula::NotNegative(gap),
        }
    }

    pub fn less(&self, left: &Form, right: &Form) -> Formula {
        self.at_most(&(left.clone() + 1), right)
    }

    pub fn equal(&self, left: &Form, right: &Form) -> Formula {
        let gap = right - left;
        match self.range(&gap) {
            Interval { low: 0, high: 0 } => Formula::TRUE,
            Interval { low: 1.., .. } | Interval { high: ..0, .. } => Formula::FALSE,
            _ => Formula::Zero(gap),
        }
    }

    pub fn differ(&self, left: &Form, right: &Form) -> Formula {
        Formula::any([self.less(left, right), self.less(right, left)])
    }

    /// The value of whichever case holds; one always does. Each is bounded under its own condition, so that
    /// `if x > 0 { x - 1 } else { n - 1 }` is known to be below `n` without a split.
    pub fn choose(&mut self, cases: Vec<(Formula, Form)>) -> Form {
        let bounded = |(when, value): (Formula, Form)| Some((self.range_given(&when, &value)?, when, value));
        let mut cases: Vec<_> = cases.into_iter().filter_map(bounded).collect();
        if cases.len() <= 1 {
            return cases.pop().map(|(_, _, value)| value).unwrap_or_default();
        }
        let result = self.fresh(Interval::hull(cases.iter().flat_map(|(range, ..)| [range.low, range.high])));
        let values: Option<Vec<i128>> = cases.iter().map(|(_, _, value)| value.as_constant()).collect();
        self.sparse.extend(result.terms.first().map(|term| term.0).zip(values));
        let cases =
            cases.into_iter().map(|(_, when, value)| Formula::all([when, self.equal(&result, &value)]));
        self.define(&[&result], Formula::any(cases));
        result
    }

    /// `None` if the condition cannot hold.
    fn range_given(&self, condition: &Formula, form: &Form) -> Option<Interval> {
        if condition.is_false() {
            return None;
        }
        if form.terms.is_empty() {
            return Some(self.range(form));
        }
        let mut system = System::new(self.bounds.clone());
        let mention = Formula::Zero(form.clone());
        let definitions = self.reach(&[condition, &mention], &mut vec![false; self.bounds.len()]);
        for formula in [condition].into_iter().chain(definitions) {
            system.assume(formula, &mut Vec::new());
        }
        form.range(&system.narrowed()?)
    }

    /// All the values that a form may take, if they are few.
    fn values(&self, form: &Form) -> Option<Vec<i128>> {
        let range = self.range(form);
        let &[(variable, scale)] = &form.terms[..] else {
            return (range.size() <= MOST_CASES).then(|| (range.low..=range.high).collect());
        };
        let Interval { low, high } = self.bounds[variable];
        let values = match self.sparse.iter().find(|(sparse, _)| *sparse == variable) {
            Some((_, values)) => values.clone(),
            None if high - low < MOST_CASES => (low..=high).collect(),
            None => return None,
        };
        Some(values.into_iter().map(|value| scale * value + form.constant).collect())
    }

    /// Applies an operation that needs a constant to each value of `operand`, if it has few.
    fn by_cases(&mut self, operand: &Form, mut apply: impl FnMut(&mut Self, i128) -> Form) -> Option<Form> {
        if let Some(value) = operand.as_constant() {
            return Some(apply(self, value));
        }
        let mut values = self.values(operand)?;
        values.sort_unstable();
        values.dedup();
        let cases = values
            .into_iter()
            .map(|value| (self.equal(operand, &value.into()), apply(self, value)))
            .collect();
        Some(self.choose(cases))
    }

    pub fn look_up(&mut self, entries: &[i128], index: &Form) -> Form {
        let last = entries.len() as i128 - 1;
        let index = self.binary(Op::Max, index, &0.into());
        let index = self.binary(Op::Min, &index, &last.into());
        let found = self.by_cases(&index, |_, index| entries[index.clamp(0, last) as usize].into());
        found.unwrap_or_else(|| self.fresh(Interval::hull(entries.iter().copied())))
    }

    pub fn wrap(&mut self, form: &Form, range: Interval) -> Form {
        if range.contains(self.range(form)) {
            return form.clone();
        }
        // Adding `usize::MAX` is subtracting 1.
        let modulus = range.size();
        let nearest = |value: i128| (value + modulus / 2).rem_euclid(modulus) - modulus / 2;
        let terms = form.terms.iter().map(|&(variable, a)| (variable, nearest(a))).filter(|term| term.1 != 0);
        let reduced = Form { terms: terms.collect(), constant: nearest(form.constant) - range.low };
        self.divide(&reduced, modulus).1 + range.low
    }

    /// Euclidean quotient and remainder by a positive constant.
    fn divide(&mut self, dividend: &Form, divisor: i128) -> (Form, Form) {
        let (whole, rest): (Vec<_>, _) = dividend.terms.iter().partition(|term| term.1 % divisor == 0);
        let whole =
            Form { terms: whole.iter().map(|&(variable, a)| (variable, a / divisor)).collect(), constant: 0 };
        let key = (Form { terms: rest, constant: dividend.constant }, divisor);
        let range = self.range(&key.0);
        let quotients = Interval::new(range.low.div_euclid(divisor), range.high.div_euclid(divisor));
        if quotients.size() == 1 {
            return (whole + quotients.low, key.0 + -quotients.low * divisor);
        }
        if let Some((quotient, remainder)) = self.divisions.get(&key) {
            return (&whole + quotient, remainder.clone());
        }
        let (quotient, remainder) = (self.fresh(quotients), self.fresh(Interval::new(0, divisor - 1)));
        self.define(&[&quotient, &remainder], Formula::Zero(&(&(&quotient * divisor) + &remainder) - &key.0));
        self.divisions.insert(key, (quotient.clone(), remainder.clone()));
        (&whole + &quotient, remainder)
    }

    /// Any operator but a comparison or a connective.
    pub fn binary(&mut self, op: Op, left: &Form, right: &Form) -> Form {
        let result = match op {
            Op::Add => left + right,
            Op::Sub => left - right,
            Op::Mul => self.multiply(left, right),
            Op::Div | Op::Rem | Op::DivEuclid | Op::RemEuclid => self.division(op, left, right),
            Op::BitAnd => self.and(left, right),
            Op::BitOr | Op::BitXor => self.or(op, left, right),
            Op::Min | Op::Max => {
                let (first, second) = if op == Op::Min { (left, right) } else { (right, left) };
                self.choose(vec![
                    (self.at_most(left, right), first.clone()),
                    (self.less(right, left), second.clone()),
                ])
            }
            Op::Less | Op::Equal | Op::Both | Op::Either => unreachable!("conditions become formulas"),
        };
        if self.weight(&result) <= HEAVIEST {
            return result;
        }
        let range = self.range(&result);
        if Interval::new(-HEAVIEST, HEAVIEST).contains(range) {
            self.fresh(range)
        } else {
            self.any_residue()
        }
    }

    fn multiply(&mut self, left: &Form, right: &Form) -> Form {
        if self.weight(left).saturating_mul(self.weight(right)) > HEAVIEST {
            return self.any_residue();
        }
        let (a, b) = (self.range(left), self.range(right));
        let (narrow, wide) = if a.size() <= b.size() { (left, right) } else { (right, left) };
        self.by_cases(narrow, |_, factor| wide * factor)
            .or_else(|| self.by_cases(wide, |_, factor| narrow * factor))
            .unwrap_or_else(|| {
                self.fresh(Interval::hull([a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high]))
            })
    }

    fn division(&mut self, op: Op, dividend: &Form, divisor: &Form) -> Form {
        let wants_quotient = matches!(op, Op::Div | Op::DivEuclid);
        let exact = self.by_cases(divisor, |space, divisor| {
            let euclid = |space: &mut Self, dividend: &Form| {
                let (quotient, remainder) = space.divide(dividend, divisor.abs().max(1));
                if wants_quotient { &quotient * divisor.signum() } else { remainder }
            };
            let (value, negative) = (euclid(space, dividend), space.less(dividend, &0.into()));
            if matches!(op, Op::DivEuclid | Op::RemEuclid) || negative.is_false() {
                return value;
            }
            let mirrored = -&euclid(space, &-dividend);
            space.choose(vec![(space.at_most(&0.into(), dividend), value), (negative, mirrored)])
        });
        exact.unwrap_or_else(|| {
            let (a, b) = (self.range(dividend), self.range(divisor));
            let most = if wants_quotient { a.high.max(-a.low) } else { (b.high.max(-b.low) - 1).max(0) };
            let signed = op != Op::RemEuclid && (a.low < 0 || wants_quotient && b.low < 0);
            self.fresh(Interval::new(if signed { -most } else { 0 }, most))
        })
    }

    /// The bits that may be set in a form's value.
    fn possible_bits(&self, form: &Form) -> i128 {
        let up_to = |high: i128| (1 << (i128::BITS - high.leading_zeros())) - 1;
        let range = self.range(form);
        let shared_zeros = (form.divisor() | form.constant).trailing_zeros().min(120);
        let coarse = if range.low < 0 { -1 } else { up_to(range.high) } & (-1 << shared_zeros);
        // Summands that share no bit make no carry.
        let mut bits = form.constant;
        for &(variable, a) in &form.terms {
            let Interval { low, high } = self.bounds[variable];
            if a < 0 || low < 0 || bits & up_to(a * high) & (-1 << a.trailing_zeros()) != 0 {
                return coarse;
            }
            bits |= up_to(a * high) & (-1 << a.trailing_zeros());
        }
        bits
    }

    fn and(&mut self, left: &Form, right: &Form) -> Form {
        self.exact_and(left, right).unwrap_or_else(|| {
            self.any_bits(self.possible_bits(left) & self.possible_bits(right), left, right)
        })
    }

    /// `|` and `^` are the sum less the common bits, once or twice.
    fn or(&mut self, op: Op, left: &Form, right: &Form) -> Form {
        let bits = self.possible_bits(left) | self.possible_bits(right);
        let Some(common) = self.exact_and(left, right) else { return self.any_bits(bits, left, right) };
        let value = &(left + right) - &(&common * if op == Op::BitOr { 1 } else { 2 });
        if bits < 0 || Interval::new(0, bits).contains(self.range(&value)) {
            return value;
        }
        let result = self.fresh(Interval::new(0, bits));
        self.define(&[&result], Formula::Zero(&result - &value));
        result
    }

    /// A result of a bitwise operator of which only the possible bits are known.
    fn any_bits(&mut self, bits: i128, left: &Form, right: &Form) -> Form {
        let (a, b) = (self.range(left), self.range(right));
        let largest = a.high.max(b.high).max(!a.low).max(!b.low);
        let limit = 1 << (i128::BITS - largest.leading_zeros());
        self.fresh(if bits < 0 { Interval::new(-limit, limit - 1) } else { Interval::new(0, bits) })
    }

    fn exact_and(&mut self, left: &Form, right: &Form) -> Option<Form> {
        if self.possible_bits(left) & self.possible_bits(right) == 0 {
            return Some(Form::default());
        }
        let (value, mask) = if left.terms.is_empty() { (right, left) } else { (left, right) };
        self.by_cases(mask, |space, mask| space.mask(value, mask))
    }

    /// Peels the value into runs of bits from the lowest, and keeps those where the mask has ones.
    fn mask(&mut self, value: &Form, mut mask: i128) -> Form {
        let (mut kept, mut rest, mut place) = (Form::default(), value.clone(), 1);
        while mask != 0 && mask != -1 {
            let run = mask.trailing_zeros().max(mask.trailing_ones());
            let (high, low) = self.divide(&rest, 1 << run);
            kept = &kept + &(&low * (place * (mask & 1)));
            (rest, mask, place) = (high, mask >> run, place << run);
        }
        if mask == 0 { kept } else { &kept + &(&rest * place) }
    }
}
