//! The pieces of a line that all four formats have. An error is a cause, to which the caller adds the line.

use crate::io::text::Lines;
use std::ops::Range;

pub type Field<T> = Result<T, String>;

/// The largest coordinate, in the file's unit. Beyond it even `f64` would blur a bond.
const LARGEST: f64 = 1e9;

/// The characters in `range`, as far as the line has them.
pub fn columns(line: &str, range: Range<usize>) -> &str {
    let offset = |column| line.char_indices().nth(column).map_or(line.len(), |(offset, _)| offset);
    &line[offset(range.start)..offset(range.end)]
}

/// A tab would shift the columns after it by an amount that only its author's editor knows.
pub fn require_no_tab(text: &str) -> Field<()> {
    if text.contains('\t') {
        Err("this format has fixed columns; replace the tabs with spaces".into())
    } else {
        Ok(())
    }
}

/// A length or an angle. Fortran's `1.5D+01` is one too.
pub fn number(text: &str, what: &str) -> Field<f64> {
    match text.trim().replace(['D', 'd'], "e").parse::<f64>() {
        Ok(value) if value.abs() <= LARGEST => Ok(value),
        Ok(_) => Err(format!("{what} is `{}`, which is not between ±{LARGEST:e}", text.trim())),
        Err(_) if text.trim().is_empty() => Err(format!("{what} is missing")),
        Err(_) => Err(format!("{what} is `{}`, which is not a number such as -1.25", text.trim())),
    }
}

/// The first three of `texts` as x, y and z.
pub fn position<'a>(texts: impl IntoIterator<Item = &'a str>) -> Field<[f64; 3]> {
    let mut texts = texts.into_iter();
    let mut next = |axis| number(texts.next().unwrap_or(""), axis);
    Ok([next("x")?, next("y")?, next("z")?])
}

/// x, y and z in three fields of `width` from column `first`. Large values leave no space between them.
pub fn position_in_columns(line: &str, first: usize, width: usize) -> Field<[f64; 3]> {
    let position = position([0, 1, 2].map(|k| columns(line, first + k * width..first + (k + 1) * width)))?;
    let end = first + 3 * width;
    if line.chars().count() < end {
        Err(format!("the line is cut short; z ends in column {end}"))
    } else {
        Ok(position)
    }
}

/// The words of a line, where what stands in double quotes is one.
pub fn words(line: &str) -> Vec<&str> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let parts = |c: char| {
        is_quoted ^= c == '"' && !is_escaped;
        is_escaped = c == '\\' && !is_escaped;
        c.is_whitespace() && !is_quoted
    };
    line.split(parts).filter(|word| !word.is_empty()).map(|word| word.trim_matches('"')).collect()
}

/// The number of atoms, which is a line's first word.
pub fn count(line: &str) -> Field<usize> {
    let word = line.split_whitespace().next().unwrap_or("");
    word.parse().map_err(|_| match word {
        "" => "the file ends before its number of atoms".into(),
        _ => format!("expected the number of atoms, found `{}`", columns(word, 0..40)),
    })
}

/// The line of atom `index`, of the `count` that the file promised.
pub fn atom_line(lines: &mut Lines, index: usize, count: usize) -> crate::Result<String> {
    lines
        .filled_line()?
        .ok_or_else(|| lines.error(format!("the file ends after {index} of its {count} atoms")))
}

/// An atom name's first letter, which in a water is its element: `OW`, `OH2`, `HW1`, `1H`.
pub fn initial(name: &str) -> char {
    name.chars().find(|c| c.is_alphabetic()).map_or('?', |c| c.to_ascii_uppercase())
}
