//! Linear forms over bounded integer variables, and formulas made of them.

use std::ops::{Add, Mul, Neg, Sub};

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Interval {
    pub low: i128,
    pub high: i128,
}

impl Interval {
    pub const BOOL: Self = Self::new(0, 1);

    pub const fn new(low: i128, high: i128) -> Self {
        Self { low, high }
    }

    /// The least interval that holds the values, of which there is at least one.
    pub fn hull(values: impl IntoIterator<Item = i128>) -> Self {
        let empty = Self::new(i128::MAX, i128::MIN);
        values.into_iter().fold(empty, |hull, value| Self::new(hull.low.min(value), hull.high.max(value)))
    }

    /// How many integers it holds.
    pub fn size(self) -> i128 {
        self.high.saturating_sub(self.low).saturating_add(1)
    }

    pub fn contains(self, other: Self) -> bool {
        self.low <= other.low && other.high <= self.high
    }
}

/// `constant + Σ coefficient · variable`. Variables ascend, and no coefficient is zero.
///
/// The operators are for forms that are known to be small, and panic on overflow in every build.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Form {
    pub terms: Vec<(usize, i128)>,
    pub constant: i128,
}

impl From<i128> for Form {
    fn from(constant: i128) -> Self {
        Self { terms: Vec::new(), constant }
    }
}

impl Form {
    pub fn variable(variable: usize) -> Self {
        Self { terms: vec![(variable, 1)], constant: 0 }
    }

    pub fn as_constant(&self) -> Option<i128> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn coefficient(&self, variable: usize) -> i128 {
        self.terms.iter().find(|term| term.0 == variable).map_or(0, |term| term.1)
    }

    /// `a · self + b · other`, unless a number comes near to overflowing.
    pub fn combine(&self, a: i128, other: &Form, b: i128) -> Option<Form> {
        let mix = |x: i128, y: i128| {
            x.checked_mul(a)?.checked_add(y.checked_mul(b)?).filter(|sum| sum.unsigned_abs() < 1 << 125)
        };
        let mut terms = Vec::with_capacity(self.terms.len() + other.terms.len());
        let (mut left, mut right) = (&self.terms[..], &other.terms[..]);
        loop {
            let (variable, x, y);
            (variable, x, y, left, right) = match (left, right) {
                ([], []) => return Some(Form { terms, constant: mix(self.constant, other.constant)? }),
                ([l, ls @ ..], [r, rs @ ..]) if l.0 == r.0 => (l.0, l.1, r.1, ls, rs),
                ([l, ls @ ..], [r, ..]) if l.0 < r.0 => (l.0, l.1, 0, ls, right),
                ([l, ls @ ..], []) => (l.0, l.1, 0, ls, right),
                (_, [r, rs @ ..]) => (r.0, 0, r.1, left, rs),
            };
            let coefficient = mix(x, y)?;
            if coefficient != 0 {
                terms.push((variable, coefficient));
            }
        }
    }

    /// The values that it takes while each variable stays in its bounds, unless they come near to overflowing.
    pub fn range(&self, bounds: &[Interval]) -> Option<Interval> {
        let (mut low, mut high) = (self.constant, self.constant);
        for &(variable, coefficient) in &self.terms {
            let a = bounds[variable].low.checked_mul(coefficient)?;
            let b = bounds[variable].high.checked_mul(coefficient)?;
            let (least, most) = if coefficient > 0 { (a, b) } else { (b, a) };
            (low, high) = (low.checked_add(least)?, high.checked_add(most)?);
        }
        (low > -(1 << 125) && high < 1 << 125).then_some(Interval { low, high })
    }

    /// The greatest common divisor of the coefficients; 0 for a constant.
    pub fn divisor(&self) -> i128 {
        self.terms.iter().fold(0, |divisor, term| gcd(term.1, divisor))
    }
}

pub fn gcd(a: i128, b: i128) -> i128 {
    let (mut a, mut b) = (a.abs(), b.abs());
    while b > 1 {
        (a, b) = (b, a % b);
    }
    if b == 1 { 1 } else { a }
}

const SMALL: &str = "the encoder keeps its forms far from overflow";

impl Add<&Form> for &Form {
    type Output = Form;

    fn add(self, other: &Form) -> Form {
        self.combine(1, other, 1).expect(SMALL)
    }
}

impl Sub<&Form> for &Form {
    type Output = Form;

    fn sub(self, other: &Form) -> Form {
        self.combine(1, other, -1).expect(SMALL)
    }
}

impl Add<i128> for Form {
    type Output = Form;

    fn add(self, constant: i128) -> Form {
        Form { constant: self.constant.checked_add(constant).expect(SMALL), ..self }
    }
}

impl Mul<i128> for &Form {
    type Output = Form;

    fn mul(self, factor: i128) -> Form {
        self.combine(factor, &Form::default(), 0).expect(SMALL)
    }
}

impl Neg for &Form {
    type Output = Form;

    fn neg(self) -> Form {
        self * -1
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Formula {
    Zero(Form),
    NotNegative(Form),
    All(Vec<Formula>),
    Any(Vec<Formula>),
}

impl Formula {
    pub const TRUE: Self = Self::All(Vec::new());
    pub const FALSE: Self = Self::Any(Vec::new());

    pub fn is_true(&self) -> bool {
        matches!(self, Self::All(parts) if parts.is_empty())
    }

    pub fn is_false(&self) -> bool {
        matches!(self, Self::Any(parts) if parts.is_empty())
    }

    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut parts: Vec<Self> = parts.into_iter().filter(|part| !part.is_true()).collect();
        match parts.len() {
            _ if parts.iter().any(Self::is_false) => Self::FALSE,
            1 => parts.remove(0),
            _ => Self::All(parts),
        }
    }

    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut parts: Vec<Self> = parts.into_iter().filter(|part| !part.is_false()).collect();
        match parts.len() {
            _ if parts.iter().any(Self::is_true) => Self::TRUE,
            1 => parts.remove(0),
            _ => Self::Any(parts),
        }
    }

    pub fn variables(&self, visit: &mut impl FnMut(usize)) {
        match self {
            Self::Zero(form) | Self::NotNegative(form) => form.terms.iter().for_each(|term| visit(term.0)),
            Self::All(parts) | Self::Any(parts) => parts.iter().for_each(|part| part.variables(visit)),
        }
    }
}
