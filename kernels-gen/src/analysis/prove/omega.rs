//! Whether linear constraints on bounded integers have no solution: Pugh's Omega test (CACM 35(8), 1992).
//!
//! Only "no solution" is ever relied on. So a constraint whose numbers would overflow is dropped, which can only
//! add solutions, and when the budget is spent the answer is that there may be one.

use super::form::{Form, Formula, Interval, gcd};

/// How many more constraints may be looked at.
pub struct Budget(pub usize);

impl Budget {
    fn spend(&mut self, work: usize) -> bool {
        self.0 = self.0.saturating_sub(work);
        self.0 > 0
    }
}

/// Eliminations can square the number of constraints. One that would make more than this drops them instead.
const MOST_PAIRS: usize = 1024;

struct Contradiction;

#[derive(Clone, Debug)]
pub struct System {
    bounds: Vec<Interval>,
    zero: Vec<Form>,
    not_negative: Vec<Form>,
}

impl System {
    pub fn new(bounds: Vec<Interval>) -> Self {
        Self { bounds, zero: Vec::new(), not_negative: Vec::new() }
    }

    /// Adds what the formula demands outright, and lists its alternatives in `choices`.
    pub fn assume<'f>(&mut self, formula: &'f Formula, choices: &mut Vec<&'f [Formula]>) {
        match formula {
            Formula::Zero(form) => self.zero.push(form.clone()),
            Formula::NotNegative(form) => self.not_negative.push(form.clone()),
            Formula::All(parts) => parts.iter().for_each(|part| self.assume(part, choices)),
            Formula::Any(cases) => choices.push(cases),
        }
    }

    /// Whether there is no solution whichever case of each choice is taken. A choice is split only once the
    /// ones before it have failed to settle the matter.
    pub fn refutes(mut self, choices: &[&[Formula]], budget: &mut Budget) -> bool {
        let Some((cases, rest)) = choices.split_first() else { return self.prove_empty(budget) };
        if self.tighten().is_err() || self.clone().prove_empty(budget) {
            return true;
        }
        budget.spend(1)
            && cases.iter().all(|case| {
                let (mut system, mut choices) = (self.clone(), Vec::new());
                system.assume(case, &mut choices);
                choices.extend(rest);
                system.refutes(&choices, budget)
            })
    }

    /// Bounds on each variable in any solution, found cheaply. `None` if there is no solution.
    pub fn narrowed(mut self) -> Option<Vec<Interval>> {
        self.tighten().ok().map(|()| self.bounds)
    }

    fn prove_empty(mut self, budget: &mut Budget) -> bool {
        loop {
            if !budget.spend(1 + self.zero.len() + self.not_negative.len()) {
                return false;
            }
            if self.tighten().is_err() {
                return true;
            }
            if !self.zero.is_empty() {
                match self.split_digits() {
                    Err(Contradiction) => return true,
                    Ok(true) => {}
                    Ok(false) => self.reduce_equality(),
                }
                continue;
            }
            if self.merge_parallel().is_err() {
                return true;
            }
            if self.zero.is_empty() {
                match self.cheapest_variable() {
                    None => return false,
                    Some((variable, true)) => self = self.shadow(variable, false),
                    Some((variable, false)) => return self.prove_empty_inexactly(variable, budget),
                }
            }
        }
    }

    /// Normalises the constraints, narrows the bounds by them, and drops those that the bounds imply.
    fn tighten(&mut self) -> Result<(), Contradiction> {
        // Narrowing can creep one unit at a time; elimination finishes what a few rounds leave.
        for _ in 0..4 {
            let mut narrowed = false;
            for (rows, is_equality) in [(&mut self.not_negative, false), (&mut self.zero, true)] {
                let mut row = 0;
                while row < rows.len() {
                    if tighten_row(&mut rows[row], is_equality, &mut self.bounds, &mut narrowed)? {
                        row += 1;
                    } else {
                        rows.swap_remove(row);
                    }
                }
            }
            if !narrowed {
                break;
            }
        }
        Ok(())
    }

    /// Splits an equality such as `n·a + b = 0` with `|b| < n` into its digits. This settles most flattened
    /// indices at once, and keeps their large coefficients out of the eliminations.
    fn split_digits(&mut self) -> Result<bool, Contradiction> {
        for row in 0..self.zero.len() {
            let mut terms = self.zero[row].terms.clone();
            terms.sort_unstable_by_key(|term| term.1.abs());
            let mut low = Form { terms, constant: self.zero[row].constant };
            let mut radix = 0;
            while let Some((_, coefficient)) = low.terms.pop() {
                radix = gcd(coefficient, radix);
                if radix == 1 || low.terms.is_empty() {
                    break;
                }
                let Some(range) = low.range(&self.bounds) else { continue };
                let multiple = range.high - range.high.rem_euclid(radix);
                if multiple < range.low {
                    return Err(Contradiction);
                }
                if multiple - radix < range.low {
                    low.terms.sort_unstable();
                    low.constant -= multiple;
                    let high = self.zero.swap_remove(row).combine(1, &low, -1);
                    self.zero.extend(high.into_iter().chain([low]));
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Removes a variable by an equality in which its coefficient is ±1, or else takes a step of Euclid's
    /// algorithm towards such a coefficient. Wide variables go first, since narrow ones are the digits.
    fn reduce_equality(&mut self) {
        let terms =
            self.zero.iter().enumerate().flat_map(|(row, form)| form.terms.iter().map(move |t| (row, *t)));
        let best = terms.min_by_key(|&(_, (variable, a))| (a.abs(), -self.bounds[variable].size()));
        let (row, (variable, pivot)) = best.expect("tightening leaves no constant row");
        let definition = if pivot.abs() == 1 {
            &self.zero.swap_remove(row) * pivot
        } else {
            let quotients = self.zero[row].terms.iter().map(|&(other, a)| (other, a / pivot));
            let mut change = Form { terms: quotients.filter(|term| term.1 != 0).collect(), constant: 0 };
            let Some(range) = change.range(&self.bounds) else {
                self.zero.swap_remove(row);
                return;
            };
            change.terms.push((self.bounds.len(), -1));
            self.bounds.push(range);
            change
        };
        self.not_negative.extend(self.bound_rows(variable));
        for rows in [&mut self.zero, &mut self.not_negative] {
            rows.retain_mut(|row| match row.coefficient(variable) {
                0 => true,
                a => row.combine(1, &definition, -a).map(|replaced| *row = replaced).is_some(),
            });
        }
    }

    fn bound_rows(&self, variable: usize) -> [Form; 2] {
        let Interval { low, high } = self.bounds[variable];
        [
            Form { terms: vec![(variable, 1)], constant: -low },
            Form { terms: vec![(variable, -1)], constant: high },
        ]
    }

    /// Keeps the strongest of parallel inequalities, and finds opposite ones that leave one value or none.
    fn merge_parallel(&mut self) -> Result<(), Contradiction> {
        self.not_negative.sort_unstable();
        self.not_negative.dedup_by(|weaker, stronger| weaker.terms == stronger.terms);
        for row in self.not_negative.iter().filter(|row| row.terms[0].1 > 0) {
            let opposite = -row;
            if let Ok(found) = self.not_negative.binary_search_by(|other| other.terms.cmp(&opposite.terms)) {
                match row.constant + self.not_negative[found].constant {
                    ..0 => return Err(Contradiction),
                    0 => self.zero.push(opposite),
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// The variable to eliminate next, and whether its shadow is exact.
    fn cheapest_variable(&self) -> Option<(usize, bool)> {
        // For the lower and the upper bounds of each variable: how many, and the largest coefficient.
        let mut sides = vec![[(0, 0); 2]; self.bounds.len()];
        for &(variable, a) in self.not_negative.iter().flat_map(|row| &row.terms) {
            let (count, largest) = &mut sides[variable][usize::from(a < 0)];
            (*count, *largest) = (*count + 1, a.abs().max(*largest));
        }
        let used = sides.iter().enumerate().filter(|(_, [lower, upper])| lower.0 + upper.0 > 0);
        let costs =
            used.map(|(variable, [lower, upper])| (lower.1.min(upper.1).max(1), lower.0 * upper.0, variable));
        costs.min().map(|(coefficient, _, variable)| (variable, coefficient == 1))
    }

    /// Eliminates a variable. Every solution lies over the real shadow, and a solution lies over every point
    /// of the dark one.
    fn shadow(mut self, variable: usize, dark: bool) -> Self {
        let (mut lower, mut upper) = (Vec::new(), Vec::new());
        for row in std::mem::take(&mut self.not_negative).into_iter().chain(self.bound_rows(variable)) {
            match row.coefficient(variable) {
                0 => self.not_negative.push(row),
                a @ 1.. => lower.push((a, row)),
                b => upper.push((-b, row)),
            }
        }
        if lower.len() * upper.len() > MOST_PAIRS {
            return self;
        }
        for (a, low) in &lower {
            self.not_negative.extend(upper.iter().filter_map(|(b, high)| {
                let margin = if dark { (a - 1).checked_mul(b - 1)? } else { 0 };
                low.combine(*b, high, *a)?.combine(1, &margin.into(), -1)
            }));
        }
        self
    }

    /// Between the two shadows, a solution must lie close to one of the variable's lower bounds. Where those
    /// splinters are many, halving the narrowest variable is quicker.
    fn prove_empty_inexactly(self, variable: usize, budget: &mut Budget) -> bool {
        if self.clone().shadow(variable, false).prove_empty(budget) {
            return true;
        }
        if !self.clone().shadow(variable, true).prove_empty(budget) {
            return false;
        }
        let largest = self.not_negative.iter().map(|row| -row.coefficient(variable)).fold(1, i128::max);
        // ⌊(largest·a − largest − a) / largest⌋ + 1 for a lower bound with coefficient a.
        let splinters = |row: &Form| match row.coefficient(variable) {
            a @ 2.. => a - (a + largest - 1) / largest,
            _ => 0,
        };
        let used = self.not_negative.iter().flat_map(|row| &row.terms).map(|term| term.0);
        let open = used.filter(|&other| self.bounds[other].size() > 1);
        let narrowest = open.min_by_key(|&other| self.bounds[other].size()).unwrap_or(variable);
        let Interval { low, high } = self.bounds[narrowest];
        if low < high && self.not_negative.iter().map(splinters).fold(0, i128::saturating_add) > high - low {
            let middle = low + (high - low) / 2;
            return [Interval::new(low, middle), Interval::new(middle + 1, high)].into_iter().all(|half| {
                let mut system = self.clone();
                system.bounds[narrowest] = half;
                system.prove_empty(budget)
            });
        }
        self.not_negative.iter().all(|row| {
            (0..splinters(row)).all(|distance| {
                let mut system = self.clone();
                system.zero.push(row.clone() + -distance);
                system.prove_empty(budget)
            })
        })
    }
}

/// Returns whether the row still says more than the bounds do. A row that is kept has a variable.
fn tighten_row(
    row: &mut Form,
    is_equality: bool,
    bounds: &mut [Interval],
    narrowed: &mut bool,
) -> Result<bool, Contradiction> {
    if row.range(bounds).is_none() {
        return Ok(false);
    }
    if row.terms.iter().any(|term| bounds[term.0].low == bounds[term.0].high) {
        let (fixed, free) = row.terms.iter().partition(|term| bounds[term.0].low == bounds[term.0].high);
        let Some(value) = Form { terms: fixed, constant: row.constant }.range(bounds) else {
            return Ok(false);
        };
        *row = Form { terms: free, constant: value.low };
    }
    let divisor = row.divisor();
    if divisor > 1 {
        if is_equality && row.constant % divisor != 0 {
            return Err(Contradiction);
        }
        row.terms.iter_mut().for_each(|term| term.1 /= divisor);
        row.constant = row.constant.div_euclid(divisor);
    }
    let Some(range) = row.range(bounds) else { return Ok(false) };
    if range.high < 0 || is_equality && range.low > 0 {
        return Err(Contradiction);
    }
    if range.low >= 0 && (!is_equality || range.high == 0) {
        return Ok(false);
    }
    for &(variable, a) in &row.terms {
        let Interval { low, high } = bounds[variable];
        // How far the variable can move from the end that makes the row largest, and from the other end.
        let down = range.high / a.abs();
        let up = if is_equality { -range.low / a.abs() } else { high - low };
        let (from_high, from_low) = if a > 0 { (down, up) } else { (up, down) };
        let new = Interval::new(low.max(high - from_high), high.min(low + from_low));
        if new.low > new.high {
            return Err(Contradiction);
        }
        *narrowed |= new.low != low || new.high != high;
        bounds[variable] = new;
    }
    Ok(true)
}
