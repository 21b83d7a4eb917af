//! `Complex` numbers. Each formula rounds in the same places as num-complex's, so the results are its bits.

use crate::ir::{BinaryOp, UnaryOp};
use crate::link::term::Term;
use crate::link::value::{Kind, Value};
use crate::link::{Flow, Linker};
use crate::low::Math;

fn complex<'a>(re: Term<'a>, im: Term<'a>) -> Value<'a> {
    Value::parts(Kind::Complex, [re, im])
}

fn polar<'a>(radius: Term<'a>, angle: Term<'a>) -> [Term<'a>; 2] {
    [radius * angle.math(Math::Cos), radius * angle.math(Math::Sin)]
}

/// The parts of a `Complex` that has been read.
fn parts<'a>(value: &Value<'a>) -> Option<[Term<'a>; 2]> {
    matches!(value, Value::Parts(Kind::Complex, _)).then(|| value.terms().try_into().ok())?
}

/// `e^(re + i im)`. The polar form would give a NaN for some infinite arguments that have a limit.
fn exp<'a>(re: Term<'a>, im: Term<'a>) -> [Term<'a>; 2] {
    let vanishes = re.eq(f64::NEG_INFINITY) & !im.is_finite();
    let stays = (re.eq(f64::INFINITY) & (im.eq(0) | !im.is_finite())) | (re.is_nan() & im.eq(0));
    let [x, y] = polar(re.math(Math::Exp), im);
    let kept = im.is_infinite().select(im.like(f64::NAN), im);
    [stays.select(re, x), stays.select(kept, y)].map(|part| vanishes.select(part.like(0), part))
}

/// The principal root, which is exact on the axes.
fn sqrt<'a>(re: Term<'a>, im: Term<'a>) -> [Term<'a>; 2] {
    let [x, y] = polar(re.math_with(Math::Hypot, im).math(Math::Sqrt), im.math_with(Math::Atan2, re) / 2);
    let (on_real, on_imaginary, left) = (im.eq(0), re.eq(0), re.is_sign_negative());
    let root = on_real.select(re.math(Math::Abs), im.math(Math::Abs) / 2).math(Math::Sqrt);
    let signed = root.math_with(Math::Copysign, im);
    [
        on_real.select(left.select(re.like(0), root), on_imaginary.select(root, x)),
        on_real.select(left.select(signed, im), on_imaginary.select(signed, y)),
    ]
}

impl<'a> Linker<'a> {
    /// An operator with a `Complex` on one side or both.
    pub(in crate::link) fn complex_arithmetic(
        &mut self,
        op: BinaryOp,
        left: &Value<'a>,
        right: &Value<'a>,
    ) -> Flow<Value<'a>> {
        use BinaryOp::*;
        let (re, im) = match (op, left, parts(left), right, parts(right)) {
            (Add | Sub, _, Some([a, b]), _, Some([c, d])) => {
                (self.arithmetic(op, a, c)?, self.arithmetic(op, b, d)?)
            }
            (Mul, _, Some([a, b]), _, Some([c, d])) => {
                (self.products(a, c, Sub, b, d)?, self.products(a, d, Add, b, c)?)
            }
            (Div, _, Some([a, b]), _, Some([c, d])) => {
                let norm = self.products(c, c, Add, d, d)?;
                let scaled = complex(self.products(a, c, Add, b, d)?, self.products(b, c, Sub, a, d)?);
                return self.complex_arithmetic(Div, &scaled, &norm.into());
            }
            (Add | Sub, _, Some([a, b]), &Value::Scalar(x), _) => (self.arithmetic(op, a, x)?, b),
            (_, _, Some([a, b]), &Value::Scalar(x), _) => {
                (self.arithmetic(op, a, x)?, self.arithmetic(op, b, x)?)
            }
            (Add, &Value::Scalar(x), _, _, Some([c, d])) => (self.arithmetic(op, x, c)?, d),
            (Sub, &Value::Scalar(x), _, _, Some([c, d])) => {
                (self.arithmetic(op, x, c)?, self.arithmetic(op, x.like(0), d)?)
            }
            (Mul, &Value::Scalar(x), _, _, Some([c, d])) => {
                (self.arithmetic(op, x, c)?, self.arithmetic(op, x, d)?)
            }
            (Div, &Value::Scalar(x), _, _, Some([c, d])) => {
                let norm = self.products(c, c, Add, d, d)?;
                let (re, im) = (self.arithmetic(Mul, x, c)?, self.arithmetic(Mul, x, d)?);
                let (re, im) = (self.arithmetic(Div, re, norm)?, self.arithmetic(Div, im, norm)?);
                (re, self.arithmetic(Sub, x.like(0), im)?)
            }
            _ => {
                return self.refuse(format_args!(
                    "use `{}` on these types, unless its `impl` has `#[offload]`",
                    op.symbol()
                ));
            }
        };
        Ok(complex(re, im))
    }

    /// `a * b <op> c * d`.
    fn products(
        &mut self,
        a: Term<'a>,
        b: Term<'a>,
        op: BinaryOp,
        c: Term<'a>,
        d: Term<'a>,
    ) -> Flow<Term<'a>> {
        let (left, right) = (self.arithmetic(BinaryOp::Mul, a, b)?, self.arithmetic(BinaryOp::Mul, c, d)?);
        self.arithmetic(op, left, right)
    }

    pub(super) fn complex_constructor(
        &mut self,
        blank: &Value<'a>,
        name: &str,
        args: &[Value<'a>],
    ) -> Flow<Value<'a>> {
        let zero = blank.terms()[0];
        let terms: Vec<_> = args.iter().flat_map(Value::terms).collect();
        let parts = match (name, &terms[..]) {
            ("new" | "from", &[re, im]) => [re, im],
            ("from", &[re]) => [re, zero],
            ("zero", []) => [zero, zero],
            ("one", []) => [zero.like(1), zero],
            ("i", []) => [zero, zero.like(1)],
            ("cis", &[angle]) => polar(zero.like(1), angle),
            ("from_polar", &[radius, angle]) => polar(radius, angle),
            _ => return self.unknown(name, "`Complex`"),
        };
        Ok(Value::parts(Kind::Complex, parts))
    }

    pub(super) fn complex_method(
        &mut self,
        z: &Value<'a>,
        name: &str,
        args: &[Value<'a>],
    ) -> Flow<Value<'a>> {
        let z = &self.read(z)?;
        let Some([re, im]) = parts(z) else { return self.unknown(name, "this `Complex`") };
        let (norm, arg) = (|| re.math_with(Math::Hypot, im), || im.math_with(Math::Atan2, re));
        let new = |parts| Value::parts(Kind::Complex, parts);
        let args = args.iter().map(|arg| self.scalar(arg)).collect::<Flow<Vec<_>>>()?;
        Ok(match (name, &args[..]) {
            ("conj", []) => Value::parts(Kind::Complex, [re.into(), self.unary(UnaryOp::Neg, &im.into())?]),
            ("norm_sqr", []) => self.products(re, re, BinaryOp::Add, im, im)?.into(),
            ("scale", &[x]) => self.complex_arithmetic(BinaryOp::Mul, z, &x.into())?,
            ("unscale", &[x]) => self.complex_arithmetic(BinaryOp::Div, z, &x.into())?,
            ("inv", []) => {
                let (norm, conjugate) =
                    (self.complex_method(z, "norm_sqr", &[])?, self.complex_method(z, "conj", &[])?);
                self.complex_arithmetic(BinaryOp::Div, &conjugate, &norm)?
            }
            ("powu", &[n]) => self.complex_power(z.clone(), n)?,
            ("powi", &[n]) => {
                let base =
                    self.either(n.lt(0), |this| this.complex_method(z, "inv", &[]), |_| Ok(z.clone()))?;
                self.complex_power(base, n.unsigned_abs())?
            }
            ("is_zero", []) => (re.eq(0) & im.eq(0)).into(),
            _ if !re.ty.is_float() => return self.unknown(name, "a `Complex` of integers"),
            ("l1_norm", []) => (re.math(Math::Abs) + im.math(Math::Abs)).into(),
            ("norm", []) => norm().into(),
            ("arg", []) => arg().into(),
            ("to_polar", []) => Value::pair(norm(), arg()),
            ("is_nan", []) => (re.is_nan() | im.is_nan()).into(),
            ("is_finite", []) => (re.is_finite() & im.is_finite()).into(),
            ("exp", []) => new(exp(re, im)),
            ("sqrt", []) => new(sqrt(re, im)),
            ("ln", []) => complex(norm().math(Math::Ln), arg()),
            ("powf", &[x]) => self.pick(
                x.eq(0),
                complex(x.like(1), x.like(0)),
                new(polar(norm().math_with(Math::Powf, x), arg() * x)),
            )?,
            ("sin", []) => {
                complex(re.math(Math::Sin) * im.math(Math::Cosh), re.math(Math::Cos) * im.math(Math::Sinh))
            }
            ("cos", []) => {
                complex(re.math(Math::Cos) * im.math(Math::Cosh), -re.math(Math::Sin) * im.math(Math::Sinh))
            }
            ("sinh", []) => {
                complex(re.math(Math::Sinh) * im.math(Math::Cos), re.math(Math::Cosh) * im.math(Math::Sin))
            }
            ("cosh", []) => {
                complex(re.math(Math::Cosh) * im.math(Math::Cos), re.math(Math::Sinh) * im.math(Math::Sin))
            }
            _ => return self.unknown(name, "a `Complex`"),
        })
    }

    /// The first factor is taken as it is, since multiplying by one would change a zero's sign.
    fn complex_power(&mut self, base: Value<'a>, exponent: Term<'a>) -> Flow<Value<'a>> {
        let (one, started) = (
            self.complex_constructor(&self.blank(&base)?, "one", &[])?,
            self.cell(self.bool(false), "started"),
        );
        self.power([one, base], exponent, &mut |this, a, b, is_product| {
            let multiplies = this.get(started) | this.bool(!is_product);
            if is_product {
                this.set(started, this.bool(true));
            }
            this.either(multiplies, |this| this.binary(BinaryOp::Mul, a, b), |this| this.read(b))
        })
    }
}
