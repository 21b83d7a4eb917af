//! Scans, calls and resident reductions, on kernels that are built by hand so that each form is sure to occur.

use super::{Executor, with_variant};
use crate::opencl::{self, Gpu};
use kernels_gen::ir::{BinaryOp, CaptureId, Reducer};
use kernels_gen::low::{
    Array, ArrayId, Expr, Fault, FaultId, For, Function, FunctionId, Kernel, Label, Param, ParamId, Place,
    Reduction, ReductionId, ReductionKind, Source, Space, Stmt,
};
use kernels_gen::types::{Scalar, Type};
use std::sync::Arc;

const U64: Scalar = Scalar::U64;

fn gpu() -> Option<&'static Gpu> {
    let found = opencl::best(false).map(|adapter| adapter.open().unwrap());
    assert!(found.is_some() || std::env::var_os("CI").is_none(), "CI needs an OpenCL device");
    found
}

fn param(name: &str) -> Param {
    Param { name: name.into(), ty: U64, capture: CaptureId(0), source: Source::Leaf(0) }
}

fn array(name: &str, space: Space) -> Array {
    Array { name: name.into(), element: Type::Scalar(U64), space }
}

fn at(array: usize, index: &Expr) -> Place {
    Place::element(ArrayId(array), index.clone(), U64)
}

fn load(kernel: &mut Kernel, place: Place, body: &mut Vec<Stmt>) -> Expr {
    kernel.define("", Expr::Load(place.into()), body)
}

fn scan(kernel: &mut Kernel, reduction: usize, term: Expr, body: &mut Vec<Stmt>) -> Expr {
    let before = kernel.var("before", U64);
    body.push(Stmt::Scan { before, reduction: ReductionId(reduction), term });
    Expr::Var(before)
}

/// `for i in 0..n`, over the arrays `a` and `b`, with these reductions.
fn kernel(
    folds: &[(Reducer, Option<ArrayId>)],
    body: impl FnOnce(&mut Kernel, &Expr, &mut Vec<Stmt>),
) -> Executor {
    let reduction = |&(reducer, resident): &_| Reduction {
        name: "total".into(),
        ty: U64,

        kind: ReductionKind::Fold(reducer),
        resident,
    };
    let mut kernel = Kernel {
        name: "built".into(),
        params: vec![param("n")],
        arrays: vec![array("a", Space::Global(CaptureId(0))), array("b", Space::Global(CaptureId(1)))],
        reductions: folds.iter().map(reduction).collect(),
        faults: vec![Fault {
            format: "no room for {0}".into(),
            values: vec![U64],
            file: "",
            line: 0,
            column: 0,
        }],
        depth: 1,
        ..Kernel::default()
    };
    let (i, mut stmts) = (kernel.var("i", U64), Vec::new());
    body(&mut kernel, &Expr::Var(i), &mut stmts);
    kernel.body =
        vec![Stmt::For(For { parallel: true, ..For::new(Label(0), i, Expr::Param(ParamId(0)), stmts) })];
    Executor::new(Arc::new(kernel))
}

/// Runs `n` iterations, and gives whether they faulted.
fn run(
    gpu: &'static Gpu,
    executor: &Executor,
    n: usize,
    arrays: &mut [Vec<u64>; 2],
    reductions: &mut [u64],
) -> bool {
    let memory = arrays.each_ref().map(|array| gpu.pool.allocate(8 * array.len()).unwrap());
    for (array, memory) in arrays.iter().zip(&memory) {
        // SAFETY: the array has that many bytes, and the call waits.
        unsafe {
            gpu.write(array.as_ptr().cast(), memory.mem(), 0..8 * array.len(), true, std::ptr::null_mut())
        }
        .unwrap();
    }
    let (params, find) =
        ([n as u64], |capture: CaptureId| (memory[capture.index()].mem(), 0, arrays[capture.index()].len()));
    let started =
        executor.start(gpu, &params, &executor.ranges(&params).unwrap(), reductions, None, &find).unwrap();
    let ticket = started.results(reductions).unwrap();
    for (array, memory) in arrays.iter_mut().zip(&memory) {
        // SAFETY: the array has that many bytes.
        unsafe { gpu.read(memory.mem(), 0..8 * array.len(), array.as_mut_ptr().cast()) }.unwrap();
    }
    ticket.is_some_and(|ticket| ticket.page.close().is_ok() && ticket.faults().unwrap().count() > 0)
}

fn numbers(len: usize) -> Vec<u64> {
    (0..len as u64).map(|i| i * i % 1009).collect()
}

/// Calls `check` as the device would choose for itself, and as a GPU would.
fn on_any_machine(check: impl Fn(&'static Gpu)) {
    let Some(gpu) = gpu() else { return };
    check(gpu);
    with_variant(0, || check(gpu));
}

#[test]
fn two_scans_of_which_one_is_in_place() {
    let executor = kernel(&[(Reducer::Add, None), (Reducer::Max, None)], |kernel, i, body| {
        let term = load(kernel, at(0, i), body);
        let sum = scan(kernel, 0, term.clone(), body) + term.clone();
        let sum = kernel.define("sum", sum, body);
        let peak = scan(kernel, 1, term + i.clone() / Expr::usize(7), body);
        body.extend([Stmt::Store(at(0, i), sum), Stmt::Store(at(1, i), peak)]);
    });
    on_any_machine(|gpu| {
        for n in [1, 70_001] {
            let (mut arrays, mut totals) = ([numbers(n), vec![0; n]], [5, 300]);
            let (mut expected, [mut sum, mut peak]) = (arrays.clone(), totals);
            for (i, term) in numbers(n).into_iter().enumerate() {
                sum += term;
                (expected[0][i], expected[1][i]) = (sum, peak);
                peak = peak.max(term + i as u64 / 7);
            }
            run(gpu, &executor, n, &mut arrays, &mut totals);
            assert!(arrays == expected && totals == [sum, peak], "for {n}");
        }
    });
}

#[test]
fn a_compaction_keeps_its_order_and_checks_its_room() {
    const ROOM: usize = 20_000;
    let executor = kernel(&[(Reducer::Add, None)], |kernel, i, body| {
        let value = load(kernel, at(0, i), body);
        let keep = kernel.define("keep", value.clone().binary(BinaryOp::Lt, Expr::usize(400)), body);
        let slot = scan(kernel, 0, Expr::Cast(U64, keep.clone().into()), body);
        let holds = slot.clone().binary(BinaryOp::Lt, Expr::usize(ROOM as u64));
        let check = Stmt::Check { holds, fault: FaultId(0), values: vec![i.clone()] };
        body.push(Stmt::when(keep, vec![check, Stmt::Store(at(1, &slot), value)]));
    });
    on_any_machine(|gpu| {
        let (mut arrays, mut count) = ([numbers(60_000), vec![0; ROOM]], [0]);
        assert!(!run(gpu, &executor, 40_003, &mut arrays, &mut count));
        assert!(
            arrays[1][..count[0] as usize]
                .iter()
                .eq(arrays[0][..40_003].iter().filter(|value| **value < 400))
        );
        assert!(run(gpu, &executor, 60_000, &mut arrays, &mut [0]));
    });
}

#[test]
fn a_resident_result_is_stored_after_all_have_read_the_old_one() {
    let executor = kernel(&[(Reducer::Add, Some(ArrayId(1))), (Reducer::Xor, None)], |kernel, i, body| {
        let term = load(kernel, at(0, i), body) + load(kernel, at(1, &Expr::usize(0)), body);
        body.extend((0..2).map(|reduction| Stmt::Reduce(ReductionId(reduction), term.clone())));
    });
    on_any_machine(|gpu| {
        // Enough groups for a tree of two levels, which must be ready again for the next launch.
        for n in [0, 50_000, 50_001, 3] {
            let (mut arrays, mut starts) = ([numbers(n + 1), vec![2, 100]], [7, 9]);
            run(gpu, &executor, n, &mut arrays, &mut starts);
            let terms = || numbers(n).into_iter().map(|term| term + 2);
            assert_eq!(arrays[1], [7 + terms().sum::<u64>(), 100]);
            assert_eq!(starts, [7, terms().fold(9, |all, term| all ^ term)]);
        }
    });
}

#[test]
fn functions_call_each_other_and_have_tables_and_large_arrays() {
    const LEN: u64 = 20_000;
    let x = Expr::Param(ParamId(0));
    let executor = kernel(&[], |kernel, i, body| {
        let arrays = vec![
            array("cubes", Space::Constant((0..LEN).map(|k| k * k * k).collect())),
            array("copy", Space::Private(LEN as usize)),
        ];
        let mut inner = Kernel { name: "cube".into(), params: vec![param("x")], arrays, ..Kernel::default() };
        let (k, mut step, mut own) = (inner.var("k", U64), Vec::new(), vec![Stmt::DeclareArray(ArrayId(1))]);
        let cube = load(&mut inner, at(0, &Expr::Var(k)), &mut step);
        step.push(Stmt::Store(at(1, &Expr::Var(k)), cube + x.clone()));
        own.push(Stmt::For(For::new(Label(0), k, Expr::usize(LEN), step)));
        let results = vec![load(&mut inner, at(1, &(x.clone() % Expr::usize(LEN))), &mut own)];
        kernel.functions.push(Function { code: Kernel { body: own, ..inner }, results, is_external: false });

        let mut outer = Kernel { name: "pair".into(), params: vec![param("x")], ..Kernel::default() };
        let cube = outer.var("cube", U64);
        outer.body = vec![Stmt::Call { function: FunctionId(0), args: vec![x.clone()], results: vec![cube] }];
        let results = vec![Expr::Var(cube), x.clone().binary(BinaryOp::Lt, Expr::usize(500))];
        kernel.functions.push(Function { code: outer, results, is_external: false });

        let (args, results) = (
            vec![load(kernel, at(0, i), body)],
            vec![kernel.var("cube", U64), kernel.var("is_small", Scalar::Bool)],
        );
        let store = Stmt::when(Expr::Var(results[1]), vec![Stmt::Store(at(1, i), Expr::Var(results[0]))]);
        body.extend([Stmt::Call { function: FunctionId(1), args, results }, store]);
    });
    on_any_machine(|gpu| {
        let mut arrays = [numbers(150), vec![1; 150]];
        run(gpu, &executor, 150, &mut arrays, &mut []);
        assert!(arrays[0].iter().map(|&x| if x < 500 { x * x * x + x } else { 1 }).eq(arrays[1].clone()));
    });
}
