//! Lines of code, counted in the sources that are built in. Blank lines and comments do not count, nor
//! does the host code that launches a twin.

/// All the lines of `source`.
pub fn file(source: &str) -> usize {
    source.lines().filter(|line| is_code(line)).count()
}

/// The lines of the top-level Rust functions `names`, without their attributes.
///
/// # Panics
/// If one is not there.
pub fn functions(source: &str, names: &[&str]) -> usize {
    let count = |name: &&str| {
        let begins = |line: &str| ["(", "<"].iter().any(|next| line.contains(&format!("fn {name}{next}")));
        let rest: Vec<_> =
            source.lines().skip_while(|line| !begins(line)).filter(|line| is_code(line)).collect();
        1 + rest.iter().position(|&line| line == "}").unwrap_or_else(|| panic!("no function `{name}`"))
    };
    names.iter().map(count).sum()
}

fn is_code(line: &str) -> bool {
    !line.trim().is_empty() && !line.trim().starts_with("//")
}
