//! The names of the built-in methods that kernels may call.
//!
//! The front end sees no types, so it can only refuse by name; [`link`](crate::link) gives each name its
//! meaning for the receiver's real type.

use std::collections::HashSet;
use std::sync::LazyLock;

const NUMBERS: &str = "abs as_ clamp clone cmp into is_negative is_one is_positive is_zero max min partial_cmp signum \
    div_euclid rem_euclid add sub mul div rem neg eq ne lt le gt ge \
    to_f32 to_f64 to_i8 to_i16 to_i32 to_i64 to_isize to_u8 to_u16 to_u32 to_u64 to_usize";

const INTEGERS: &str = "abs_diff cast_signed cast_unsigned checked_abs checked_add checked_add_signed \
    checked_div checked_div_euclid checked_ilog2 checked_mul checked_neg checked_pow checked_rem \
    checked_rem_euclid checked_shl checked_shr checked_sub count_ones count_zeros div_ceil ilog10 ilog2 \
    is_multiple_of is_power_of_two isqrt leading_ones leading_zeros midpoint next_multiple_of \
    next_power_of_two overflowing_add overflowing_mul overflowing_neg overflowing_sub pow reverse_bits \
    rotate_left rotate_right saturating_abs saturating_add saturating_add_signed saturating_mul \
    saturating_neg saturating_pow saturating_sub swap_bytes to_be_bytes to_le_bytes trailing_ones \
    trailing_zeros unsigned_abs wrapping_abs wrapping_add wrapping_add_signed wrapping_div wrapping_mul \
    wrapping_neg wrapping_pow wrapping_rem wrapping_shl wrapping_shr wrapping_sub";

const FLOATS: &str = "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh exp exp2 exp_m1 \
    floor fract hypot is_finite is_infinite is_nan is_normal is_sign_negative is_sign_positive is_subnormal \
    ln ln_1p log log10 log2 mul_add powf powi recip round round_ties_even sin sin_cos sinh sqrt tan tanh \
    to_bits to_degrees to_radians total_cmp trunc";

const BOOLS: &str = "then then_some";

const OPTIONS: &str = "and and_then as_mut as_ref cloned copied filter flatten is_none is_none_or is_some \
    is_some_and map map_or map_or_else or or_else unwrap unwrap_or unwrap_or_else xor zip";

const ORDERINGS: &str = "is_eq is_ge is_gt is_le is_lt is_ne then_with";

const ARRAYS: &str = "as_slice contains end first get get_unchecked is_empty last len split_at split_first \
    split_last start";

const NDARRAYS: &str = "column dim dot index_axis len_of mean ncols ndim nrows pow2 raw_dim row shape slice sum t to_owned uget view";

const COMPLEX: &str = "arg conj inv l1_norm norm norm_sqr powu scale to_polar unscale";

const MUTATING: &str = "as_mut_slice column_mut copy_from_slice fill first_mut get_mut get_unchecked_mut \
    index_axis_mut last_mut push replace reverse row_mut slice_mut split_at_mut split_first_mut split_last_mut \
    swap take uget_mut view_mut";

/// The associated functions that give one value of their type.
const VALUES: &str = "E FRAC_1_PI FRAC_PI_2 LN_10 LN_2 PI SQRT_2 TAU empty_sum epsilon i infinity max_value \
    min_positive_value min_value nan neg_infinity neg_zero one zero";

const CONVERSIONS: &str = "cis from from_be_bytes from_bits from_f32 from_f64 from_i32 from_i64 from_le_bytes \
    from_polar from_u32 from_u64 from_u8 from_usize new of";

/// The free functions, each with the start of its full name.
pub const FUNCTIONS: [(&str, &str); 10] = [
    ("swap", "core::mem::swap"),
    ("replace", "core::mem::replace"),
    ("take", "core::mem::take"),
    ("transmute_copy", "core::mem::transmute_copy"),
    ("min", "core::cmp::min"),
    ("max", "core::cmp::max"),
    ("from_fn", "core::array::from_fn"),
    ("identity", "core::convert::identity"),
    ("black_box", "core::hint::black_box"),
    ("Axis", "ndarray::"),
];

/// What a type must be for a method or an operator to have its built-in meaning.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// There is no built-in meaning.
    Custom,
    /// A built-in type.
    Plain,
    /// The same, where a generic type must be a `Float`.
    Float,
    Arithmetic,
    Index,
    /// For these four, a user's type derives the trait.
    Clone,
    PartialEq,
    PartialOrd,
    Ord,
    /// A float, or else as for `Ord`.
    Extreme,
}

fn has(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|known| known == name)
}

/// Every built-in method.
pub fn names() -> impl Iterator<Item = &'static str> {
    let families =
        [NUMBERS, INTEGERS, FLOATS, BOOLS, OPTIONS, ORDERINGS, ARRAYS, NDARRAYS, COMPLEX, MUTATING];
    families.into_iter().flat_map(str::split_whitespace)
}

/// Whether a number, a `bool`, an `Option`, a range, an array, a slice, an ndarray or a `Complex` has this method.
pub fn is_method(name: &str) -> bool {
    static NAMES: LazyLock<HashSet<&str>> = LazyLock::new(|| names().collect());
    NAMES.contains(name)
}

pub fn is_float_method(name: &str) -> bool {
    has(FLOATS, name)
}

pub fn is_integer_method(name: &str) -> bool {
    has(INTEGERS, name)
}

pub fn is_ndarray_method(name: &str) -> bool {
    has(NDARRAYS, name.trim_end_matches("_mut"))
}

/// Whether this is an associated function that returns its own type, or an `Option` of it.
pub fn is_constructor(name: &str) -> bool {
    is_value(name) || has(CONVERSIONS, name)
}

/// Whether it is one that takes no argument.
pub fn is_value(name: &str) -> bool {
    has(VALUES, name)
}

/// Whether the method changes its receiver, or returns a reference through which it can be changed.
pub fn mutates(name: &str) -> bool {
    name == "as_mut" || has(MUTATING, name)
}

/// Whether a trait of `std` or of `num_traits` gives the method to references and `Vec`s too.
pub fn is_of_trait(name: &str) -> bool {
    has(NUMBERS, name) && !has("abs signum div_euclid rem_euclid", name)
        || has("as_mut as_ref pow inv to_owned", name)
}

pub fn family(method: &str) -> Family {
    match method {
        "clone" => Family::Clone,
        "eq" | "ne" | "contains" => Family::PartialEq,
        "lt" | "le" | "gt" | "ge" | "partial_cmp" => Family::PartialOrd,
        "cmp" => Family::Ord,
        "min" | "max" | "clamp" => Family::Extreme,
        _ if is_float_method(method) => Family::Float,
        _ if is_method(method) || is_constructor(method) => Family::Plain,
        _ => Family::Custom,
    }
}

/// Stands for a name where generated code needs a const parameter. It is FNV-1a.
pub fn key(name: &str) -> u64 {
    name.bytes()
        .fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}
