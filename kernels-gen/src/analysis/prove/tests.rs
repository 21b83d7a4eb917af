//! The Omega test and the encoder against brute force.

use super::encode::{Encoder, Side};
use super::form::{Form, Formula, Interval};
use super::model::{Node, Op, Term, Terms};
use super::omega::{Budget, System};

struct Random(u64);

impl Random {
    fn between(&mut self, low: i128, high: i128) -> i128 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        low + i128::from(self.0 >> 33) % (high - low + 1)
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.between(0, items.len() as i128 - 1) as usize]
    }
}

fn points(bounds: &[Interval]) -> Vec<Vec<i128>> {
    bounds.iter().fold(vec![Vec::new()], |points, range| {
        points
            .iter()
            .flat_map(|point| (range.low..=range.high).map(|x| [&point[..], &[x]].concat()))
            .collect()
    })
}

fn holds(formula: &Formula, point: &[i128]) -> bool {
    let value = |form: &Form| form.terms.iter().map(|&(v, a)| a * point[v]).sum::<i128>() + form.constant;
    match formula {
        Formula::Zero(form) => value(form) == 0,
        Formula::NotNegative(form) => value(form) >= 0,
        Formula::All(parts) => parts.iter().all(|part| holds(part, point)),
        Formula::Any(parts) => parts.iter().any(|part| holds(part, point)),
    }
}

fn refuted(bounds: &[Interval], facts: &[&Formula]) -> bool {
    let (mut system, mut choices) = (System::new(bounds.to_vec()), Vec::new());
    facts.iter().for_each(|fact| system.assume(fact, &mut choices));
    system.refutes(&choices, &mut Budget(20_000))
}

fn form(coefficients: &[i128], constant: i128) -> Form {
    Form { terms: coefficients.iter().copied().enumerate().filter(|term| term.1 != 0).collect(), constant }
}

#[test]
fn omega_agrees_with_brute_force() {
    let (mut random, mut empty, cases) = (Random(1), 0, 1000);
    for _ in 0..cases {
        let variables = random.between(2, 4);
        let bounds: Vec<_> =
            (0..variables).map(|_| Interval::new(random.between(-4, 0), random.between(0, 4))).collect();
        let largest = random.pick(&[2, 7, 30]);
        let atom = |random: &mut Random| {
            let coefficients: Vec<_> = (0..variables).map(|_| random.between(-largest, largest)).collect();
            let row = form(&coefficients, random.between(-2 * largest, 2 * largest));
            match random.between(0, 4) {
                0 => Formula::Zero(row),
                1 => Formula::All(vec![
                    Formula::NotNegative(-&row + random.between(0, largest)),
                    Formula::NotNegative(row),
                ]),
                _ => Formula::NotNegative(row),
            }
        };
        let mut parts: Vec<_> = (0..random.between(1, 3)).map(|_| atom(&mut random)).collect();
        parts.push(Formula::Any(vec![atom(&mut random), atom(&mut random)]));
        let formula = Formula::All(parts);
        let is_empty = !points(&bounds).iter().any(|point| holds(&formula, point));
        assert_eq!(refuted(&bounds, &[&formula]), is_empty, "{formula:?} in {bounds:?}");
        empty += usize::from(is_empty);
    }
    assert!(empty > cases / 5 && empty < cases * 4 / 5, "{empty} of {cases} is a lopsided test");
}

/// Pugh's example has real solutions but no integer one, and it stays so when it is sheared along a long axis.
#[test]
fn omega_looks_between_the_shadows() {
    let wide = [Interval::new(-1 << 40, 1 << 40); 3];
    let between = |coefficients: [i128; 3], low: i128, high: i128| {
        let row = form(&coefficients, 0);
        Formula::all([Formula::NotNegative(row.clone() + -low), Formula::NotNegative(-&row + high)])
    };
    assert!(refuted(&wide, &[&between([11, 13, 24], 27, 45), &between([7, -9, -2], -10, 4)]));
    assert!(!refuted(&wide, &[&between([11, 13, 24], 27, 48), &between([7, -9, -2], -10, 4)]));
}

/// A random term over `leaves`, with its value when they take `point`.
fn random_term(random: &mut Random, terms: &mut Terms, leaves: &[(Term, i128)], depth: u32) -> (Term, i128) {
    if depth == 0 {
        let constant = random.pick(&[-8, -3, -1, 0, 1, 2, 3, 4, 5, 6, 8, 12, 255, 1 << 40, u64::MAX.into()]);
        return if random.between(0, 2) == 0 {
            (terms.constant(constant), constant)
        } else {
            random.pick(leaves)
        };
    }
    let mut operand = |random: &mut Random| {
        let depth = random.between(0, (depth - 1).into()) as u32;
        random_term(random, terms, leaves, depth)
    };
    let ((left, a), (right, b), (third, c)) = (operand(random), operand(random), operand(random));
    let (op, value) = match random.between(0, 14) {
        0 => (Op::Sub, a - b),
        1 => (Op::Mul, a.wrapping_mul(b)),
        2 if b != 0 => (Op::Div, a / b),
        3 if b != 0 => (Op::Rem, a % b),
        4 if b != 0 => (Op::DivEuclid, a.div_euclid(b)),
        5 if b != 0 => (Op::RemEuclid, a.rem_euclid(b)),
        6 => (Op::BitAnd, a & b),
        7 => (Op::BitOr, a | b),
        8 => (Op::BitXor, a ^ b),
        9 => (Op::Min, a.min(b)),
        10 => (Op::Max, a.max(b)),
        11 => (Op::Equal, (a == b).into()),
        12 => {
            let less = terms.binary(Op::Less, left, right);
            return (terms.select(less, third, left), if a < b { c } else { a });
        }
        13 => return (terms.power_of_two(left), 1 << a.clamp(0, 63)),
        _ => (Op::Add, a + b),
    };
    let (low, size) = random.pick(&[(0, 1 << 8), (-1 << 7, 1 << 8), (0, 1 << 64), (-1 << 63, 1 << 64)]);
    let exact = terms.binary(op, left, right);
    (
        terms.add(Node::Wrap(Interval::new(low, low + size - 1), exact)),
        value.wrapping_sub(low).rem_euclid(size) + low,
    )
}

#[test]
fn an_encoding_admits_the_true_value_and_seldom_another() {
    let (mut random, mut exact, cases) = (Random(2), 0, 1000);
    for _ in 0..cases {
        let mut terms = Terms::default();
        let leaves = [(); 2].map(|()| {
            let range = Interval::new(random.pick(&[-100, -3, 0, 0, 2]), random.pick(&[3, 9, 1000]));
            (terms.unknown(range, 0), random.between(range.low, range.high))
        });
        let (term, value) = random_term(&mut random, &mut terms, &leaves, 3);
        let mut encoder = Encoder::new(&terms, &[], 0);
        let mut admits = |value| {
            let wanted = leaves.into_iter().chain([(term, value)]);
            let wanted = Formula::All(
                wanted.map(|(term, value)| Formula::Zero(encoder.form(term, Side::First) + -value)).collect(),
            );
            let space = &encoder.space;
            let mut facts = space.reach(&[&wanted], &mut vec![false; space.bounds.len()]);
            facts.push(&wanted);
            !refuted(&space.bounds, &facts)
        };
        assert!(
            admits(value),
            "{:?}",
            terms.parts([term], |_| true).iter().map(|&part| (part, &terms[part])).collect::<Vec<_>>()
        );
        exact += usize::from(!admits(value ^ 1));
    }
    assert!(exact > cases * 3 / 4, "only {exact} of {cases} were exact");
}
