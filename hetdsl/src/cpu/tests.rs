//! Runs hand-built kernels in every variant, with `low::fold` and std as the oracles.

use super::executor::Executor;
use super::force::with_cpu_variant;
use kernels_gen::ir::{BinaryOp, CaptureId, Reducer, UnaryOp};
use kernels_gen::low::{self, *};
use kernels_gen::types::Scalar::{self, *};
use kernels_gen::types::Type;
use std::collections::BTreeSet;
use std::sync::Arc;

const TYPES: [Scalar; 11] = [Bool, U8, U16, U32, U64, I8, I16, I32, I64, F32, F64];

/// A kernel of one loop over the first parameter, whose counter is variable 0.
struct Sketch {
    kernel: Kernel,
    body: Vec<Stmt>,
    params: Vec<u64>,
    arrays: Vec<Vec<u8>>,
}

impl Sketch {
    fn new(count: usize) -> Sketch {
        let mut sketch = Sketch {
            kernel: Kernel { depth: 1, ..Kernel::default() },
            body: vec![],
            params: vec![],
            arrays: vec![],
        };
        sketch.kernel.var("i", U64);
        sketch.param(U64, count as u64);
        sketch
    }

    fn param(&mut self, ty: Scalar, leaf: u64) -> Expr {
        self.kernel.params.push(Param {
            name: String::new(),
            ty,
            capture: CaptureId(0),
            source: Source::Leaf(0),
        });
        self.params.push(leaf);
        Expr::Param(ParamId(self.params.len() - 1))
    }

    fn element(&mut self, ty: Scalar, leaves: impl Iterator<Item = u64>) -> Place {
        self.kernel.arrays.push(Array {
            name: String::new(),
            element: Type::Scalar(ty),
            space: Space::Global(CaptureId(0)),
        });
        self.arrays.push(leaves.flat_map(|leaf| leaf.to_le_bytes().into_iter().take(ty.bytes())).collect());
        Place::element(ArrayId(self.arrays.len() - 1), Expr::Var(VarId(0)), ty)
    }

    fn input(&mut self, ty: Scalar, leaves: impl Iterator<Item = u64>) -> Expr {
        let place = self.element(ty, leaves);
        self.kernel.define("", Expr::Load(place.into()), &mut self.body)
    }

    /// Gives the array's index.
    fn output(&mut self, value: Expr) -> usize {
        let place = self.element(self.kernel.type_of(&value), (0..self.params[0]).map(|_| 0));
        self.body.push(Stmt::Store(place, value));
        self.arrays.len() - 1
    }

    /// Gives `check` the variant, the leaves of each array, and the reductions.
    fn run(mut self, starts: &[u64], mut check: impl FnMut(&str, &[Vec<u64>], &[u64])) {
        let nest =
            For { parallel: true, ..For::new(Label(1000), VarId(0), Expr::Param(ParamId(0)), self.body) };
        self.kernel.body.push(Stmt::For(nest));
        let kernel = Arc::new(self.kernel);
        let executor = Executor::new(kernel.clone());
        let once = |is_serial| {
            let (mut arrays, mut reductions) = (self.arrays.clone(), starts.to_vec());
            let addresses: Vec<_> = arrays.iter_mut().map(|array| array.as_mut_ptr()).collect();
            let prepared =
                executor.prepare(&self.params, &executor.ranges(&self.params).unwrap(), is_serial).unwrap();
            // SAFETY: each iteration touches its own element of each array, and they all have that many.
            assert!(unsafe { prepared.run(&|array| addresses[array.0], &mut reductions) }.unwrap().is_none());
            let leaves = |(bytes, array): (&Vec<u8>, &Array)| {
                let ty = array.element.leaves()[0];
                let bits = bytes
                    .chunks(ty.bytes())
                    .map(|bytes| bytes.iter().rev().fold(0, |all, &byte| all << 8 | u64::from(byte)));
                bits.map(|bits| if ty.is_signed() { fold::wrap(ty, bits.into()) } else { bits }).collect()
            };
            (arrays.iter().zip(&kernel.arrays).map(leaves).collect::<Vec<_>>(), reductions)
        };
        let (arrays, reductions) = once(true);
        check("serial", &arrays, &reductions);
        for index in 0.. {
            let ((arrays, reductions), variants) = with_cpu_variant(index, || once(false));
            check(&variants.picked[0], &arrays, &reductions);
            if index + 1 >= variants.count {
                break;
            }
        }
    }
}

/// Leaves at which some operation changes its ways.
fn edges(ty: Scalar) -> Vec<u64> {
    let powers = [0, 7, 8, 15, 24, 31, 32, 53, 63, 64].map(|power| 1i128 << power);
    let near = powers.into_iter().flat_map(|power| [power, power - 1, -power]);
    let whole = near.chain([
        3,
        -7,
        10,
        1000,
        0x1234_5678_9abc_def1,
        (1 << 63) + (1 << 39) + 1,
        -(1 << 60) - (1 << 36) - 1,
    ]);
    let fractions = [
        -0.0,
        0.5,
        -0.5,
        0.499_999_97,
        0.499_999_999_999_999_94,
        2.5,
        -1.5,
        1e-40,
        1e-310,
        1e30,
        f64::INFINITY,
        f64::NAN,
    ];
    let leaves: BTreeSet<_> = match ty.is_float() {
        true => {
            whole.map(|whole| whole as f64).chain(fractions).map(|value| fold::round(ty, value)).collect()
        }
        false => whole.map(|whole| fold::wrap(ty, whole)).collect(),
    };
    leaves.into_iter().collect()
}

fn operations(ty: Scalar, a: &Expr, b: &Expr) -> Vec<Expr> {
    use BinaryOp::*;
    let call = |intrinsic, args: &[&Expr]| Expr::Call(intrinsic, args.iter().copied().cloned().collect());
    let binary = |op| Expr::Binary(op, a.clone().into(), b.clone().into());
    let mut all = vec![Eq, Ne, Lt, Le, Gt, Ge];
    all.extend(if ty == Bool { &[][..] } else { &[Add, Sub, Mul] });
    all.extend(if ty.is_float() { &[Div, Rem][..] } else { &[BitAnd, BitOr, BitXor] });
    all.extend(if ty.is_integer() { &[Shl, Shr][..] } else { &[] });
    let mut all: Vec<_> = all.into_iter().map(binary).collect();
    all.extend([Intrinsic::Min, Intrinsic::Max].map(|intrinsic| call(intrinsic, &[a, b])));
    all.extend([Lt, Eq, Ge].map(|op| Expr::Select([binary(op), b.clone(), a.clone()].into())));
    if ty.is_integer() {
        all.extend([Add, Sub, Mul].map(|op| call(Intrinsic::Overflows(op), &[a, b])));
        let is = |expr: &Expr, value| expr.clone().binary(Eq, Expr::Const(ty, fold::wrap(ty, value)));
        let divisor = (is(b, 0) | is(b, -1) & is(a, ty.limits().0)).select(Expr::Const(ty, 1), b.clone());
        all.extend([Div, Rem].map(|op| Expr::Binary(op, a.clone().into(), divisor.clone().into())));
    }
    if ty.is_float() {
        all.extend([
            call(Intrinsic::Math(Math::Copysign), &[a, b]),
            call(Intrinsic::Math(Math::MulAdd), &[a, b, a]),
        ]);
    }
    all
}

fn functions(ty: Scalar, a: &Expr) -> Vec<Expr> {
    use Math::*;
    let bits = |bytes| if bytes == 4 { [F32, U32] } else { [F64, U64] }[usize::from(ty.is_float())];
    let mut intrinsics = match ty.is_float() {
        true => [Abs, Sqrt, Floor, Ceil, Trunc, Round, RoundTiesEven, Cbrt].map(Intrinsic::Math).to_vec(),
        false if ty == Bool => Vec::new(),
        false => vec![Intrinsic::CountOnes, Intrinsic::LeadingZeros, Intrinsic::TrailingZeros],
    };
    intrinsics.extend((ty.bytes() >= 4).then(|| Intrinsic::Reinterpret(bits(ty.bytes()))));
    let calls = intrinsics.into_iter().map(|intrinsic| Expr::Call(intrinsic, vec![a.clone()]));
    let signs = [(UnaryOp::Neg, ty != Bool), (UnaryOp::Not, !ty.is_float())]
        .into_iter()
        .filter(|(_, applies)| *applies);
    let casts = TYPES[1..].iter().map(|&to| Expr::Cast(to, a.clone().into()));
    calls.chain(signs.map(|(op, _)| Expr::Unary(op, a.clone().into()))).chain(casts).collect()
}

/// Checks each expression of the variables 1 and 2, which have these leaves.
fn check_exactly(mut sketch: Sketch, pairs: &[[u64; 2]], exprs: Vec<Expr>) {
    let outputs: Vec<_> = exprs.iter().map(|expr| sketch.output(expr.clone())).collect();
    let evaluate = |expr, pair: &[u64; 2]| {
        fold::evaluate(&sketch.kernel, expr, &sketch.params, &|var| Some(pair[var.0 - 1])).unwrap()
    };
    let expected = |expr| {
        (sketch.kernel.type_of(expr), pairs.iter().map(|pair| evaluate(expr, pair)).collect::<Vec<_>>())
    };
    let expected: Vec<_> = exprs.iter().map(expected).collect();
    sketch.run(&[], |variant, arrays, _| {
        for ((expr, (ty, expected)), &output) in exprs.iter().zip(&expected).zip(&outputs) {
            let may_be_either_zero = matches!(expr, Expr::Call(Intrinsic::Min | Intrinsic::Max, _));
            for ((&found, &expected), pair) in
                arrays[output].iter().zip(expected).zip(pairs).filter(|((a, b), _)| a != b)
            {
                let [x, y] = [found, expected].map(|leaf| fold::float(*ty, leaf));
                let is_alike = ty.is_float() && (x.is_nan() && y.is_nan() || x == y && may_be_either_zero);
                assert!(is_alike, "{variant}: {expr:?} of {pair:x?} is {expected:x}, not {found:x}");
            }
        }
    });
}

fn with_inputs(ty: Scalar, pairs: &[[u64; 2]]) -> (Sketch, [Expr; 2]) {
    let mut sketch = Sketch::new(pairs.len());
    let inputs = [0, 1].map(|side| sketch.input(ty, pairs.iter().map(|pair| pair[side])));
    (sketch, inputs)
}

#[test]
fn every_operation_gives_rusts_bits() {
    for ty in TYPES {
        let pairs: Vec<_> =
            edges(ty).into_iter().flat_map(|a| edges(ty).into_iter().map(move |b| [a, b])).collect();
        let (sketch, [a, b]) = with_inputs(ty, &pairs);
        check_exactly(sketch, &pairs, [operations(ty, &a, &b), functions(ty, &a)].concat());
    }
}

#[test]
fn operands_may_be_constant_or_the_same_in_all_lanes() {
    for ty in TYPES {
        let pairs: Vec<_> = edges(ty).into_iter().cycle().take(70).map(|leaf| [leaf; 2]).collect();
        let (mut sketch, [a, _]) = with_inputs(ty, &pairs);
        let others = [edges(ty)[edges(ty).len() - 1], edges(ty)[edges(ty).len() / 3]]
            .map(|leaf| sketch.param(ty, leaf));
        let mut exprs = [operations(ty, &a, &others[0]), operations(ty, &others[1], &a)].concat();
        let divisors = edges(ty)
            .into_iter()
            .filter(|&leaf| ty.is_integer() && leaf != 0 && fold::integer(ty, leaf) != -1);
        exprs.extend(
            divisors
                .zip([BinaryOp::Div, BinaryOp::Rem].into_iter().cycle())
                .map(|(by, op)| a.clone().binary(op, Expr::Const(ty, by))),
        );
        check_exactly(sketch, &pairs, exprs);
    }
}

/// Special values, every binade, and many points of the ranges where the functions do most of their work.
fn samples(ty: Scalar, count: usize) -> Vec<u64> {
    let mut state = 0x9E37_79B9_7F4A_7C15u64;
    let mut unit = move || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 11) as f64 / (1u64 << 53) as f64
    };
    let (binades, greatest) = if ty == F32 { (128.0, f32::MAX.into()) } else { (1024.0, f64::MAX) };
    let mut values = vec![
        f64::NAN,
        f64::INFINITY,
        greatest,
        4.0 / greatest,
        fold::float(ty, 1),
        0.0,
        0.5,
        1.0,
        2.0,
        3.0,
        88.72,
        103.9,
        709.78,
        745.1,
    ];
    for _ in 0..count {
        let near_quadrant = (unit() * 6e4).floor() * std::f64::consts::FRAC_PI_2;
        values.extend([
            2.0 * unit(),
            binades * unit(),
            near_quadrant,
            ((unit() * 2.1 - 1.1) * binades).exp2(),
        ]);
    }
    values.iter().flat_map(|&value| [value, -value]).map(|value| fold::round(ty, value)).collect()
}

/// The C library is within an ulp of the truth, and these bounds are tighter than OpenCL's by at least that much.
#[test]
fn polynomials_are_within_their_ulps_and_the_same_at_every_width() {
    use Math::*;
    let bounds = [
        (Exp, 1),
        (ExpM1, 2),
        (Ln, 1),
        (Tanh, 4),
        (Sin, 2),
        (Cos, 2),
        (Atan, 4),
        (Powf, 3),
        (Atan2, 4),
        (Tan, 4),
        (Asin, 4),
        (Acos, 4),
        (Sinh, 3),
        (Cosh, 3),
        (Hypot, 1),
    ];
    for ty in [F32, F64] {
        // Powers near the ends of the range magnify the logarithm's error most.
        let steepest =
            |x: u64| [x, fold::round(ty, if ty == F32 { 87.8 } else { 702.6 } / fold::float(ty, x).ln())];
        let crossed =
            samples(ty, 8).into_iter().flat_map(|x| samples(ty, 8).into_iter().map(move |y| [x, y]));
        let whole: Vec<_> = (1..=20)
            .flat_map(|base| (0..=5).map(move |power| [base, power].map(|n| fold::round(ty, n.into()))))
            .collect();
        let pairs: Vec<_> =
            whole.iter().copied().chain(samples(ty, 3000).into_iter().map(steepest)).chain(crossed).collect();
        let (mut sketch, inputs) = with_inputs(ty, &pairs);
        let args = |function| inputs[..1 + usize::from(matches!(function, Powf | Atan2 | Hypot))].to_vec();
        let outputs =
            bounds.map(|(function, _)| sketch.output(Expr::Call(Intrinsic::Math(function), args(function))));
        let mut first: Option<Vec<Vec<u64>>> = None;
        sketch.run(&[], |variant, arrays, _| {
            let is_nan = |leaf| fold::float(ty, leaf).is_nan();
            let mut both =
                first.get_or_insert_with(|| arrays.to_vec()).iter().flatten().zip(arrays.iter().flatten());
            assert!(
                both.all(|(&a, &b)| a == b || is_nan(a) && is_nan(b)),
                "{variant} differs from scalar code"
            );
        });
        for ((function, ulps), output) in bounds.into_iter().zip(outputs) {
            for (n, (pair, &found)) in pairs.iter().zip(&first.as_ref().unwrap()[output]).enumerate() {
                let expected = fold::call(Intrinsic::Math(function), ty, pair);
                let [x, y, ours, theirs] =
                    [pair[0], pair[1], found, expected].map(|leaf| fold::float(ty, leaf));
                let ulps = if function == Powf && n < whole.len() || theirs.is_infinite() { 0 } else { ulps };
                let is_close = if theirs.is_nan() { ours.is_nan() } else { found.abs_diff(expected) <= ulps };
                assert!(is_close, "{function:?} of {x:e} and {y:e} is {theirs:e}, not {ours:e}");
            }
        }
    }
}

fn reduction(ty: Scalar, reducer: Reducer) -> Reduction {
    Reduction { name: String::new(), ty, kind: ReductionKind::Fold(reducer), resident: None }
}

#[test]
fn a_scan_gives_each_iteration_the_total_before_it() {
    for (ty, reducer) in [
        (U8, Reducer::Add),
        (I64, Reducer::Max),
        (U32, Reducer::Xor),
        (I16, Reducer::Mul),
        (F32, Reducer::Max),
        (F64, Reducer::Min),
        (F64, Reducer::Add),
        (Bool, Reducer::Xor),
    ] {
        let terms: Vec<_> = (0..331u64).map(|n| fold::cast(U64, ty, n * n % 101 + n / 2)).collect();
        let (mut sketch, start) = (Sketch::new(terms.len()), fold::cast(U64, ty, 5));
        let (term, before) = (sketch.input(ty, terms.iter().copied()), sketch.kernel.var("", ty));
        sketch.kernel.reductions.push(reduction(ty, reducer));
        sketch.body.push(Stmt::Scan { before, reduction: ReductionId(0), term });
        let (output, mut total) = (sketch.output(Expr::Var(before)), start);
        let mut expected = Vec::new();
        for &term in &terms {
            expected.push(total);
            total = fold::reduce(reducer, ty, total, term);
        }
        sketch.run(&[start], |variant, arrays, totals| {
            assert_eq!((&arrays[output], totals), (&expected, &[total][..]), "{variant}")
        });
    }
}

/// Each function applies the one before it twice, and then takes 1 from its integer and adds ½ to its float.
#[test]
fn functions_call_each_other() {
    let mut sketch = Sketch::new(37);
    let params = [I16, F32]
        .map(|ty| Param { name: String::new(), ty, capture: CaptureId(0), source: Source::Leaf(0) })
        .to_vec();
    for level in 0..6usize {
        let mut code = Kernel { params: params.clone(), ..Kernel::default() };
        let mut values = [0, 1].map(|n| Expr::Param(ParamId(n)));
        for function in [level.checked_sub(1); 2].into_iter().flatten().map(FunctionId) {
            let results = [I16, F32].map(|ty| code.var("", ty));
            code.body.push(Stmt::Call { function, args: values.to_vec(), results: results.to_vec() });
            values = results.map(Expr::Var);
        }
        let [whole, float] = values;
        let results = vec![whole - Expr::Const(I16, 1), float + Expr::Const(F32, fold::round(F32, 0.5))];
        sketch.kernel.functions.push(low::Function { code, results, is_external: false });
    }
    let args = vec![sketch.input(I16, 0..37), sketch.param(F32, 0)];
    let results = [I16, F32].map(|ty| sketch.kernel.var("", ty));
    sketch.body.push(Stmt::Call { function: FunctionId(5), args, results: results.to_vec() });
    let [whole, float] = results.map(|var| sketch.output(Expr::Var(var)));
    sketch.run(&[], |variant, arrays, _| {
        assert_eq!(arrays[whole], (0..37).map(|n| fold::wrap(I16, n - 63)).collect::<Vec<_>>(), "{variant}");
        assert_eq!(arrays[float], [fold::round(F32, 31.5); 37], "{variant}");
    });
}
