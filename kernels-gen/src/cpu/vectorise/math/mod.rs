//! Float functions. The common ones are polynomials with no branch and no table, in plain arithmetic with explicit
//! fused multiply-adds, so they give the same bits in scalars and at every vector width. The others are std's.

mod exponential;
mod format;
mod trigonometric;

use crate::cpu::code::{Callee, NEARLY_ALWAYS, Term, Unary};
use crate::ir::BinaryOp;
use crate::low::Math::*;
use crate::low::{Intrinsic, Math, fold};
use crate::types::Scalar;
use std::mem::offset_of;

/// A function of `args`, at least in the lanes of `mask`.
pub fn call<'a>(function: Math, args: &[Term<'a>], mask: Term<'a>) -> Term<'a> {
    let x = args[0];
    match function {
        Abs => x.abs(),
        Sqrt => x.unary(Unary::Sqrt),
        Floor => x.unary(Unary::Floor),
        Ceil => x.unary(Unary::Ceil),
        Trunc => x.unary(Unary::Trunc),
        RoundTiesEven => x.unary(Unary::Nearest),
        Round => {
            (x + x.like(format::by_precision(x, 0.5f32.next_down().into(), 0.5f64.next_down())).copysign(x))
                .unary(Unary::Trunc)
        }
        Copysign => x.copysign(args[1]),
        MulAdd => x.mul_add(args[1], args[2]),
        Exp => exponential::exp(x),
        ExpM1 => exponential::exp_m1(x),
        Ln => exponential::ln(x),
        Tanh => exponential::tanh(x),
        Powf => exponential::powf(x, args[1]),
        Atan => trigonometric::atan2(x, x.like(1)),
        Atan2 => trigonometric::atan2(x, args[1]),
        Sin | Cos => {
            let (near, is_far) =
                (trigonometric::sin_cos(x)[usize::from(function == Cos)], !trigonometric::is_moderate(x));
            let mask = if x.varies { mask & is_far } else { is_far };
            x.code.choose(!mask.any(), NEARLY_ALWAYS, near, |is_near| {
                if is_near { near } else { is_far.select(library(Some(function), args, mask), near) }
            })
        }
        _ => library(Some(function), args, mask),
    }
}

/// Whether an inexact function is computed in vectors.
pub fn is_polynomial(function: Math) -> bool {
    matches!(function, Sin | Cos) || !LIBRARY.contains(&function)
}

/// The functions that generated code may ask [`serve`] for.
const LIBRARY: [Math; 16] =
    [Sin, Cos, Tan, Asin, Acos, Sinh, Cosh, Asinh, Acosh, Atanh, Cbrt, Exp2, Log2, Log10, Ln1p, Hypot];

/// An `f32` is held as the `f64` that equals it. The results replace the first arguments.
#[repr(C)]
struct Request {
    args: [[f64; 16]; 2],
    /// An index into [`LIBRARY`], or past its end for a remainder.
    function: u32,
    is_single: u32,
    /// A bit for each lane that is wanted.
    lanes: u32,
}

fn serve(request: &mut Request) {
    let (function, ty) = (
        LIBRARY.get(request.function as usize),
        if request.is_single != 0 { Scalar::F32 } else { Scalar::F64 },
    );
    while request.lanes != 0 {
        let lane = request.lanes.trailing_zeros() as usize;
        let [x, y] = [0, 1].map(|arg| fold::round(ty, request.args[arg][lane]));
        let result = match function {
            Some(&function) => fold::call(Intrinsic::Math(function), ty, &[x, y]),
            None => fold::binary(BinaryOp::Rem, ty, x, y),
        };
        request.args[0][lane] = fold::float(ty, result);
        request.lanes &= request.lanes - 1;
    }
}

#[cfg(target_arch = "x86_64")]
extern "sysv64" fn serve_natively(request: &mut Request) {
    serve(request);
}

#[cfg(not(target_arch = "x86_64"))]
extern "C" fn serve_natively(request: &mut Request) {
    serve(request);
}

/// Has std compute a function, or with none a remainder.
pub fn library<'a>(function: Option<Math>, args: &[Term<'a>], mask: Term<'a>) -> Term<'a> {
    let (code, ty, varies) = (args[0].code, args[0].ty, args.iter().any(|arg| arg.varies));
    let (request, all) = (code.buffer(size_of::<Request>()), code.bool(true));
    let function = LIBRARY.iter().position(|known| Some(*known) == function).unwrap_or(LIBRARY.len());
    let word = |value: usize| code.constant(Scalar::U32, value as u64);
    for (n, arg) in args.iter().enumerate() {
        let (address, arg) = (request.shifted((n * size_of::<[f64; 16]>()) as i64), arg.cast(Scalar::F64));
        if varies { code.store_lanes(address, arg, all) } else { code.store(address, arg) }
    }
    code.store(request.shifted(offset_of!(Request, function) as i64), word(function));
    code.store(request.shifted(offset_of!(Request, is_single) as i64), word((ty == Scalar::F32).into()));
    code.store(
        request.shifted(offset_of!(Request, lanes) as i64),
        if varies { mask.bits() } else { word(1) },
    );
    code.call(Callee::Native(serve_natively as *const () as usize), request);
    if varies { code.load_lanes(request, Scalar::F64, all) } else { code.load(request, Scalar::F64) }.cast(ty)
}
