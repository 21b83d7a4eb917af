//! CHARMM's coordinate cards: title lines that begin with `*`, a count, and the atoms in Å. There is no box.

use super::fields::{self, Field, columns, initial, require_no_tab};
use super::{Frame, Record};
use crate::Result;
use crate::io::text::Lines;

pub fn read(lines: &mut Lines) -> Result<Frame> {
    let mut heading = lines.filled_line()?.unwrap_or_default();
    while heading.trim_start().starts_with('*') {
        heading = lines.filled_line()?.unwrap_or_default();
    }
    let count = fields::count(&heading)
        .map_err(|cause| lines.error(cause + "; only CHARMM's CRD is read, not Amber's"))?;
    let (mut frame, mut found) = (Frame::default(), 0);
    while let Some(line) = lines.filled_line()? {
        let ([number, residue, name], position) = card(&line).map_err(|cause| lines.error(cause))?;
        let atom = Record { name: name.into(), element: initial(name), position, line: lines.number() };
        frame.push(residue, format!("{number} {residue}"), atom);
        found += 1;
    }
    // A count of 0 stands for all that follow.
    if count != 0 && count != found {
        return Err(
            lines.error(format!("the file ends after {found} atoms, but gives their number as {count}"))
        );
    }
    Ok(frame)
}

/// The residue's number and name, the atom's name, and its position. In the narrow form of the format, large
/// numbers run together, and only their columns tell them apart.
fn card(line: &str) -> Field<([&str; 3], [f64; 3])> {
    let words: Vec<_> = line.split_whitespace().collect();
    let by_words = match words[..] {
        [_, number, residue, name, ref rest @ ..] if number.parse::<u64>().is_ok() => {
            fields::position(rest.iter().copied()).map(|position| ([number, residue, name], position))
        }
        _ => Err("expected an atom's number, its residue's number and name, its name, and x, y and z".into()),
    };
    by_words.or_else(|cause| {
        let position = require_no_tab(line)
            .and_then(|()| fields::position_in_columns(line, 20, 10))
            .map_err(|_| cause)?;
        Ok(([5..10, 11..15, 16..20].map(|range| columns(line, range).trim()), position))
    })
}
