//! Formats a fault's message at run time as `format!` would have at compile time.

use kernels_gen::low::fold;
use kernels_gen::types::Scalar;

/// `template` has placeholders such as `{0}`, `{1:?}` and `{0:>8.3e}`, over `leaves` of these `types`.
pub(crate) fn format(template: &str, types: &[Scalar], leaves: &[u64]) -> String {
    let mut message = String::new();
    let mut rest = template;
    while let Some(brace) = rest.find(['{', '}']) {
        message += &rest[..brace];
        rest = &rest[brace..];
        let placeholder = rest.strip_prefix('{').and_then(|inner| {
            let (inner, after) = inner.split_once('}')?;
            let (index, spec) = inner.split_once(':').unwrap_or((inner, ""));
            let index: usize = index.parse().ok()?;
            Some((Spec::parse(spec).apply(*types.get(index)?, *leaves.get(index)?), after))
        });
        let (text, after) = placeholder.unwrap_or_else(|| {
            let (brace, after) = rest.split_at(1);
            (brace.into(), after.strip_prefix(brace).unwrap_or(after))
        });
        message += &text;
        rest = after;
    }
    message + rest
}

/// `[[fill]align][+][#][0][width][.precision][kind]`
struct Spec<'a> {
    fill: char,
    align: Option<char>,
    plus: bool,
    alternate: bool,
    zeros: bool,
    width: usize,
    precision: Option<usize>,
    kind: &'a str,
}

impl Spec<'_> {
    fn parse(text: &str) -> Spec<'_> {
        let is_align = |c: &char| "<^>".contains(*c);
        let (fill, align, mut rest) = match (text.chars().next(), text.chars().nth(1).filter(is_align)) {
            (Some(fill), Some(align)) => (fill, Some(align), &text[fill.len_utf8() + 1..]),
            (Some(align), None) if is_align(&align) => (' ', Some(align), &text[1..]),
            _ => (' ', None, text),
        };
        let [plus, alternate, zeros] =
            ['+', '#', '0'].map(|flag| rest.strip_prefix(flag).map(|after| rest = after).is_some());
        let (numbers, kind) =
            rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(rest.len()));
        let (width, precision) = numbers.split_once('.').unwrap_or((numbers, ""));
        let (width, precision) = (width.parse().unwrap_or(0), precision.parse().ok());
        Spec { fill, align, plus, alternate, zeros, width, precision, kind }
    }

    fn apply(&self, ty: Scalar, leaf: u64) -> String {
        let (radix, digits) = self.digits(ty, leaf);
        let is_number = ty != Scalar::Bool;
        let (sign, digits) = match digits.strip_prefix('-') {
            Some(digits) => ("-", digits),
            None => (if self.plus && is_number && digits != "NaN" { "+" } else { "" }, &*digits),
        };
        let prefix = [sign, if self.alternate { radix } else { "" }].concat();
        let padding = self.width.saturating_sub(prefix.len() + digits.len());
        if self.zeros && is_number {
            return [&prefix, &"0".repeat(padding), digits].concat();
        }
        let before = match self.align.unwrap_or(if is_number { '>' } else { '<' }) {
            '<' => 0,
            '^' => padding / 2,
            _ => padding,
        };
        let fill = |count| self.fill.to_string().repeat(count);
        [&fill(before), &prefix, digits, &fill(padding - before)].concat()
    }

    /// What `#` would put first, and the value unpadded.
    fn digits(&self, ty: Scalar, leaf: u64) -> (&'static str, String) {
        macro_rules! decimal {
            ($value:expr) => {
                match (self.kind, self.precision) {
                    ("e", None) => format!("{:e}", $value),
                    ("E", None) => format!("{:E}", $value),
                    ("e", Some(digits)) => format!("{:.digits$e}", $value),
                    ("E", Some(digits)) => format!("{:.digits$E}", $value),
                    (_, Some(digits)) => format!("{:.digits$}", $value),
                    ("", None) => format!("{}", $value),
                    (_, None) => format!("{:?}", $value),
                }
            };
        }
        let bits = leaf & (u64::MAX >> (64 - 8 * ty.bytes()));
        match (ty, self.kind) {
            (Scalar::Bool, _) => ("", (leaf != 0).to_string()),
            (Scalar::F32, _) => ("", decimal!(f32::from_bits(leaf as u32))),
            (Scalar::F64, _) => ("", decimal!(f64::from_bits(leaf))),
            (_, "x" | "x?") => ("0x", format!("{bits:x}")),
            (_, "X" | "X?") => ("0x", format!("{bits:X}")),
            (_, "o") => ("0o", format!("{bits:o}")),
            (_, "b") => ("0b", format!("{bits:b}")),
            _ => ("", decimal!(fold::integer(ty, leaf))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn messages_are_those_of_the_format_macro() {
        let (int, single, double, flag) = (-42i16, 0.1f32, 1e21f64, true);
        let types = [Scalar::I16, Scalar::F32, Scalar::F64, Scalar::Bool];
        let leaves = [int as u64, single.to_bits().into(), double.to_bits(), 1];
        macro_rules! same {
            ($($template:literal),*) => {$(
                assert_eq!(format($template, &types, &leaves), format!($template, int, single, double, flag));
            )*};
        }
        same!(
            "{0} {1} {2} {3}",
            "{{{0:?}}} {{1}} {1:?} {2:?} }}{3:?}",
            "{0:#06x} {1:+.3} {2:.2e} {3:7}|",
            "{0:06} {1:é^9.2} {2:<30E}| {3:>6}",
            "{0:b} {1:08.2?} {2:+e} {3:-<5}"
        );
    }
}
