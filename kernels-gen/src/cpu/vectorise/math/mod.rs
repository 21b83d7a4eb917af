//! Float functions. The common ones are made of polynomials with no branch and no table, in plain arithmetic with explicit
//! fused multiply-adds, so they give the same bits in scalars and at every vector width. The others are std's.

mod exponential;
mod format;
mod trigonometric;

use crate::cpu::code::{Callee, NEARLY_ALWAYS, Term, Unary};
use crate::low::Math;
use crate::low::Math::*;
use crate::types::Scalar;
use std::mem::offset_of;

/// A function of `args`, at least in the lanes of `mask`.
pub fn call<'a>(function: Math, args: &[Term<'a>], mask: Term<'a>) -> Term<'a> {
    let x = args[0];
    let or_library = |near, holds| patched(near, holds, mask, |mask| library(Some(function), args, mask));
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
        Asin => trigonometric::atan2(x, trigonometric::other_leg(x)),
        Acos => trigonometric::atan2(trigonometric::other_leg(x), x),
        Sin | Cos | Tan => {
            let [sin, cos] = trigonometric::sin_cos(x);
            let near = match function {
                Sin => sin,
                Cos => cos,
                _ => sin / cos,
            };
            or_library(near, trigonometric::is_moderate(x))
        }
        Sinh | Cosh => {
            let (growth, half) = (exponential::exp_m1(x.abs()), x.like(0.5));
            let near = match function {
                Sinh => (half * (growth + growth / (growth + 1))).copysign(x),
                _ => (half * growth).mul_add(growth / (growth + 1), 1),
            };
            or_library(near, x.abs().lt(80))
        }
        Hypot => {
            let (squares, y) = (x.mul_add(x, args[1] * args[1]), args[1]);
            let [least, most] = format::by_precision(x, [1e-30, 1e38], [1e-290, 1e308]);
            or_library(
                squares.unary(Unary::Sqrt),
                squares.gt(least) & squares.lt(most) | x.equals(0) & y.equals(0),
            )
        }
        _ => library(Some(function), args, mask),
    }
}

/// `%`, which is exact.
pub fn remainder<'a>(args @ [x, y]: [Term<'a>; 2], mask: Term<'a>) -> Term<'a> {
    let (dividend, divisor) = (x.abs(), y.abs());
    let times = (dividend / divisor).unary(Unary::Trunc);
    // The quotient may have been rounded up to a whole number.
    let [rest, longer] = [times, times - 1].map(|times| (-times).mul_add(divisor, dividend));
    let is_moderate = times.lt(1i128 << format::format(x).0) & divisor.lt(f64::INFINITY);
    patched(rest.lt(0).select(longer, rest).copysign(x), is_moderate, mask, |mask| library(None, &args, mask))
}

/// `near` where it `holds`, and what `far` gives for the other lanes of `mask`.
fn patched<'a>(
    near: Term<'a>,
    holds: Term<'a>,
    mask: Term<'a>,
    far: impl Fn(Term<'a>) -> Term<'a>,
) -> Term<'a> {
    let mask = if near.varies { mask & !holds } else { !holds };
    near.code.choose(!mask.any(), NEARLY_ALWAYS, near, |is_near| {
        if is_near { near } else { holds.select(near, far(mask)) }
    })
}

/// Whether an inexact function is computed in vectors, for all but extreme arguments.
pub fn is_polynomial(function: Math) -> bool {
    !LIBRARY[PATCHED..].contains(&function)
}

/// The functions that generated code may ask [`serve`] for. The first few are asked for only at extreme arguments.
const LIBRARY: [Math; 14] =
    [Sin, Cos, Tan, Sinh, Cosh, Hypot, Asinh, Acosh, Atanh, Cbrt, Exp2, Log2, Log10, Ln1p];
const PATCHED: usize = 6;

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
    let function = LIBRARY.get(request.function as usize);
    while request.lanes != 0 {
        let lane = request.lanes.trailing_zeros() as usize;
        let args = [request.args[0][lane], request.args[1][lane]];
        request.args[0][lane] = match function {
            Some(function) if request.is_single != 0 => function.of_f32(|n| args[n] as f32).into(),
            Some(function) => function.of_f64(|n| args[n]),
            None => args[0] % args[1],
        };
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
fn library<'a>(function: Option<Math>, args: &[Term<'a>], mask: Term<'a>) -> Term<'a> {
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
