//! What the float functions need to know of a format, and the few steps that work on its bits.

use std::f64::consts::FRAC_1_SQRT_2;

/// `f32` or `f64`.
pub trait Binary: num_traits::Float + 'static {
    /// Holds the items that would otherwise be in scope on every `T: Real`.
    type Format: Format<Self>;
}

pub trait Format<F> {
    /// Stored bits of the significand.
    const MANTISSA: u32;
    const BIAS: u32;

    fn round(value: f64) -> F;

    /// 2^k, for k + [`magic`] within the normal exponents.
    fn power_of_two(shifted: F) -> F;

    /// Whether k + [`magic`] has this bit of k set.
    fn has_bit(shifted: F, bit: u32) -> bool;

    /// m and e such that a positive normal `value` is m·2^e, with m in [√½, √2).
    fn split(value: F) -> (F, F);
}

pub struct Ieee;

macro_rules! format {
    ($float:ty, $bits:ty) => {
        impl Binary for $float {
            type Format = Ieee;
        }

        impl Format<$float> for Ieee {
            const MANTISSA: u32 = <$float>::MANTISSA_DIGITS - 1;
            const BIAS: u32 = <$float>::MAX_EXP as u32 - 1;

            #[inline(always)]
            fn round(value: f64) -> $float {
                value as $float
            }

            #[inline(always)]
            fn power_of_two(shifted: $float) -> $float {
                let one = <$float>::to_bits(1.0);
                <$float>::from_bits(
                    (shifted.to_bits() << <Self as Format<$float>>::MANTISSA).wrapping_add(one),
                )
            }

            #[inline(always)]
            fn has_bit(shifted: $float, bit: u32) -> bool {
                shifted.to_bits() >> bit & 1 == 1
            }

            #[inline(always)]
            fn split(value: $float) -> ($float, $float) {
                let (mantissa, bias) = (<Self as Format<$float>>::MANTISSA, <Self as Format<$float>>::BIAS);
                let least = (FRAC_1_SQRT_2 as $float).to_bits();
                let bits = value.to_bits().wrapping_add(<$float>::to_bits(1.0) - least);
                // AVX2 cannot convert a 64-bit integer, so the exponent goes into the low bits of a float.
                let exponent = <$float>::from_bits(magic::<$float>().to_bits() + (bits >> mantissa));
                let fraction: $bits = bits & ((1 << mantissa) - 1);
                (<$float>::from_bits(fraction + least), exponent - (magic::<$float>() + bias as $float))
            }
        }
    };
}

format!(f32, u32);
format!(f64, u64);

#[inline(always)]
pub fn of<F: Binary>(value: f64) -> F {
    F::Format::round(value)
}

/// `single` for an `f32`, and `double` for an `f64`.
#[inline(always)]
pub fn by_precision<F: Binary, T>(single: T, double: T) -> T {
    if F::Format::MANTISSA < 52 { single } else { double }
}

/// Adding this to a number of moderate size rounds it to an integer, which is left in the low bits.
#[inline(always)]
pub fn magic<F: Binary>() -> F {
    of((3u64 << (F::Format::MANTISSA - 1)) as f64)
}

/// A constant, given as a sum of `f64`s, as a sum of `F`s.
#[inline(always)]
pub fn parts<F: Binary>([high, middle, low]: [f64; 3]) -> [F; 3] {
    let narrow = |value: f64| f64::from(value as f32);
    let (first, second) = (narrow(high), narrow(high - narrow(high) + middle));
    let [a, b, c] =
        by_precision::<F, _>([first, second, high - first - second + middle], [high, middle, low]);
    [of(a), of(b), of(c)]
}

/// The polynomial with these coefficients, the constant one first.
#[inline(always)]
pub fn polynomial<F: Binary>(x: F, coefficients: &[f64]) -> F {
    let mut sum = of::<F>(coefficients[coefficients.len() - 1]);
    // Written out, because a loop that is left in a lane's code stops it from vectorising.
    macro_rules! steps {
        ($($power:literal)*) => {$(
            if coefficients.len() > $power + 1 {
                sum = sum.mul_add(x, of(coefficients[$power]));
            }
        )*};
    }
    steps!(18 17 16 15 14 13 12 11 10 9 8 7 6 5 4 3 2 1 0);
    sum
}

/// 1/first!, then every `step`-th inverse factorial, each multiplied by `ratio` once more.
pub const fn inverse_factorials<const N: usize>(first: usize, step: usize, ratio: f64) -> [f64; N] {
    let (mut terms, mut factorial, mut n) = ([0.0; N], 1.0, 1);
    while n < first + N * step {
        factorial *= n as f64;
        if n >= first && (n - first).is_multiple_of(step) {
            terms[(n - first) / step] = 1.0 / factorial;
            factorial /= ratio;
        }
        n += 1;
    }
    terms
}

/// numerator/first, numerator/(first + 2), .., each multiplied by `ratio` once more.
pub const fn inverse_odds<const N: usize>(mut numerator: f64, first: usize, ratio: f64) -> [f64; N] {
    let (mut terms, mut n) = ([0.0; N], 0);
    while n < N {
        terms[n] = numerator / (first + 2 * n) as f64;
        numerator *= ratio;
        n += 1;
    }
    terms
}
