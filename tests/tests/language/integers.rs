//! Integer operators, casts and methods, at the edges of each type.

use crate::pairs;
use hetdsl_tests::agree;

macro_rules! edges {
    ($int:ty) => {{
        let (min, max) = (<$int>::MIN, <$int>::MAX);
        pairs(&[min, min + 1, max / 2, max / 2 + 1, max - 1, max, 0, 1, 2, 3, 7, 10, 64, 100, !0, !6])
    }};
}

macro_rules! any_sign {
    ($($name:ident: $int:ty),*) => {$(
        #[test]
        fn $name() {
            type Row = ([$int; 26], [Option<$int>; 11], [($int, bool); 4], [u32; 8], [f32; 1], [f64; 1]);
            let run = pointwise!(|(x, y): ($int, $int)| -> Row {
                let n = y as u32 % 131;
                let (divisor, positive) = (if y == 0 { 5 } else { y }, x.max(1));
                let plain = [
                    x.wrapping_add(y), x.wrapping_sub(y), x.wrapping_mul(y), x.wrapping_neg(),
                    x.wrapping_div(divisor), x.wrapping_rem(divisor), x.wrapping_shl(n), x.wrapping_shr(n),
                    x.wrapping_pow(n), x.saturating_add(y), x.saturating_sub(y), x.saturating_mul(y),
                    x.saturating_pow(n % 5), x.rotate_left(n), x.rotate_right(n), x.reverse_bits(),
                    x.swap_bytes(), x.midpoint(y), x.abs_diff(y) as $int, positive.isqrt(),
                    x.clamp(y.min(9), y.max(9)), (x << (n % 8)) >> 1, !x >> 1 ^ y & 77 | 8, (x % 3).pow(n % 6),
                    <$int>::from_be_bytes(x.to_le_bytes()), <$int>::from_le_bytes(x.to_be_bytes()),
                ];
                let checked = [
                    x.checked_add(y), x.checked_sub(y), x.checked_mul(y), x.checked_div(y), x.checked_rem(y),
                    x.checked_div_euclid(y), x.checked_rem_euclid(y), x.checked_neg(), x.checked_shl(n),
                    x.checked_shr(n), x.checked_pow(n),
                ];
                let overflowing =
                    [x.overflowing_add(y), x.overflowing_sub(y), x.overflowing_mul(y), x.overflowing_neg()];
                let counts = [
                    x.count_ones(), x.count_zeros(), x.leading_zeros(), x.leading_ones(), x.trailing_zeros(),
                    x.trailing_ones(), positive.ilog2() * 100 + positive.ilog10(), x.checked_ilog2().unwrap_or(99),
                ];
                (plain, checked, overflowing, counts, [x as f32], [x as f64])
            });
            agree(|| run(&edges!($int)));
        }
    )*};
}

any_sign!(methods_of_u8: u8, methods_of_i16: i16, methods_of_usize: usize, methods_of_i64: i64);

#[test]
fn signed_methods() {
    let run = pointwise!(|(x, y): (i16, i16)| -> ([i16; 8], [u16; 2], Option<i16>, [bool; 2]) {
        let (safe, divisor) = (x.max(-i16::MAX), if y == 0 { -3 } else { y });
        let (quotient, rest) = (safe.div_euclid(divisor), safe.rem_euclid(divisor));
        let signs = [x.is_negative(), x.is_positive()];
        let saturated = [x.saturating_abs(), x.saturating_neg()];
        let all =
            [safe.abs(), -safe, x.signum(), x.wrapping_abs(), saturated[0], saturated[1], quotient, rest];
        (all, [x.unsigned_abs(), x.cast_unsigned()], x.checked_abs(), signs)
    });
    agree(|| run(&edges!(i16)));
}

#[test]
fn unsigned_methods() {
    let run = pointwise!(|(x, y): (u32, u32)| -> ([u32; 6], Option<u32>, [bool; 2]) {
        let (divisor, signed) = (y.max(1), y.cast_signed());
        let rounded = [(x / 2).next_power_of_two(), (x / 2).next_multiple_of(divisor / 2 + 1)];
        let (wrapped, saturated) = (x.wrapping_add_signed(signed), x.saturating_add_signed(signed));
        let all = [x.div_ceil(divisor), x.rem_euclid(divisor), rounded[0], rounded[1], wrapped, saturated];
        (all, x.checked_add_signed(signed), [x.is_power_of_two(), x.is_multiple_of(y)])
    });
    agree(|| run(&edges!(u32)));
}

#[test]
fn casts_and_conversions() {
    let run = pointwise!(|(x, y): (i64, i64)| -> [i64; 10] {
        let (byte, wide): (i8, i32) = (x as i8, (y as u8).into());
        [
            byte as u64 as i64,
            byte as u8 as i64,
            byte as u16 as i64,
            x as u32 as i64,
            (x as u16 as i16 >> 3) as i64,
            (x < y) as i64 - i64::from(x == y),
            i64::from(byte) + i64::from(wide),
            (!(x as u8) / 3) as i64,
            ((x as u8).wrapping_mul(y as u8) > 100) as i64,
            std::cmp::max(x, y) / 2 - std::cmp::min(byte, 3) as i64,
        ]
    });
    agree(|| run(&edges!(i64)));
}

#[test]
fn constants_fold_as_they_would_run() {
    let run = pointwise!(|x: i32| -> ([i64; 8], [f32; 2]) {
        let (big, small, huge) = (200u8, -128i8, u64::MAX);
        let folded = [
            big.wrapping_add(big) as i64,
            (big << 1) as i64,
            (small >> 2) as i64 + small as u8 as i64,
            (-7i32 / 2 * 10 + -7i32 % 2 + x) as i64,
            (huge / 3) as i64,
            3i64.pow(20) + 99u32.isqrt() as i64,
            i64::MIN + big.leading_zeros() as i64,
            -1e30f32 as i32 as i64 + (-1f64).sqrt() as i64 + 300.7f32 as u8 as i64,
        ];
        (folded, [huge as f32, 16_777_217i32 as f32])
    });
    agree(|| run(&[0, 5]));
}
