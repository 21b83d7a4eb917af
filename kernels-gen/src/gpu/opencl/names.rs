//! Turns the user's names into C identifiers. Nothing else in the back end decides a spelling.

/// C's and OpenCL C's keywords and types, macros in lower case, and the functions that printed code calls.
const RESERVED: &str = "auto break case const continue default do else enum extern for goto if inline register \
    restrict return signed sizeof static struct switch typedef union unsigned void volatile while asm typeof \
    true false global local constant private generic kernel read_only write_only read_write uniform pipe \
    complex imaginary vec_step kernel_exec defined linux unix main printf NULL NAN INFINITY MAXFLOAT \
    barrier min max fmin fmax fmod fabs sqrt rsqrt cbrt floor ceil trunc round rint exp exp2 expm1 log log2 \
    log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh atan2 hypot pow copysign fma isnan \
    popcount clz mul_hi add_sat sub_sat upsample report_fault take_ticket";

/// Each is a type, alone or followed by a vector's width or a matrix's shape.
const TYPES: &str = "bool char uchar short ushort int uint long ulong ulonglong half float double quad";

/// The families of the built-in functions and macros, and of the printer's own helpers.
const PREFIXES: &str = "as_ convert_ get_ atom_ atomic_ cl_ CL_ CLK_ M_ FP_ FLT_ DBL_ HALF_ HUGE_ LLVM_ POCL_ \
    CLANG_ IMG_ MAX_WORK_ checked_ mailbox_ shuffle_";
const SUFFIXES: &str = "_t _MAX _MIN _BIT";

/// The names that are in scope.
#[derive(Default)]
pub struct Names {
    taken: Vec<String>,
}

impl Names {
    /// A name like `wanted` that is free, and stays taken until its scope is left.
    pub fn take(&mut self, wanted: &str) -> String {
        let plain = identifier(wanted);
        let numbered = (2..).map(|number| format!("{}_{number}", plain.trim_end_matches('_')));
        let name = std::iter::once(plain.clone()).chain(numbered).find(|name| !self.taken.contains(name));
        self.taken.extend(name);
        self.taken[self.taken.len() - 1].clone()
    }

    pub fn enter(&self) -> usize {
        self.taken.len()
    }

    pub fn leave(&mut self, scope: usize) {
        self.taken.truncate(scope);
    }
}

fn identifier(wanted: &str) -> String {
    let mut name = String::new();
    for letter in wanted.strip_prefix("self.").unwrap_or(wanted).chars() {
        match letter {
            _ if letter.is_ascii_alphanumeric() => name.push(letter),
            _ if letter.is_alphanumeric() => name += &format!("u{:04x}", u32::from(letter)),
            // C keeps leading and doubled underscores for itself.
            _ if name.is_empty() || name.ends_with('_') => {}
            _ => name.push('_'),
        }
    }
    let name = name.trim_end_matches('_');
    let bare = name.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == 'x');
    let listed = |list: &str, test: &dyn Fn(&str) -> bool| list.split_whitespace().any(test);
    let reserved = listed(RESERVED, &|word| name == word)
        || listed(TYPES, &|word| bare == word)
        || listed(PREFIXES, &|word| name.starts_with(word))
        || listed(SUFFIXES, &|word| name.ends_with(word));
    match name.chars().next() {
        None => "t".to_owned(),
        Some('0'..='9') => format!("f{name}"),
        Some(_) if reserved => format!("{name}_"),
        Some(_) => name.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_legal_and_distinct() {
        let mut names = Names::default();
        let wanted =
            ["x", "x", "x_2", "local", "float4", "self.grid.h", "__x", "0", "θ", "", "INT_MAX", "local"];
        let given = [
            "x", "x_2", "x_2_2", "local_", "float4_", "grid_h", "x_3", "f0", "u03b8", "t", "INT_MAX_",
            "local_2",
        ];
        assert_eq!(wanted.map(|name| names.take(name)), given);
    }
}
