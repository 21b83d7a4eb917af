//! GROMACS's format: a title, a count, the atoms and the box, in nanometres.

use super::fields::{self, Field, columns, initial, number, require_no_tab};
use super::{Frame, Record};
use crate::Result;
use crate::io::text::Lines;

const ANGSTROMS_IN_A_NANOMETRE: f64 = 10.0;

pub fn read(lines: &mut Lines) -> Result<Frame> {
    let mut frame = Frame::default();
    let _title = lines.line()?;
    let count =
        fields::count(&lines.filled_line()?.unwrap_or_default()).map_err(|cause| lines.error(cause))?;
    for index in 0..count {
        let line = fields::atom_line(lines, index, count)?;
        let position = position(&line)
            .map_err(|cause| lines.error(format!("atom {} of {count}: {cause}", index + 1)))?;
        let name = columns(&line, 10..15).trim();
        let atom = Record { name: name.into(), element: initial(name), position, line: lines.number() };
        frame.push(columns(&line, 5..10), columns(&line, 0..10).into(), atom);
    }
    let line =
        lines.filled_line()?.ok_or_else(|| lines.error("the file ends without its box; 0 0 0 means none"))?;
    let cell = cell(&line)
        .map_err(|cause| lines.error(format!("after {count} atoms comes the box, but {cause}")))?;
    frame.cell = (cell != [[0.0; 3]; 3]).then_some((Ok(cell), lines.number()));
    Ok(frame)
}

/// The fields may have any width, which is the distance between their decimal points.
fn position(line: &str) -> Field<[f64; 3]> {
    require_no_tab(columns(line, 0..20))?;
    let numbers = columns(line, 20..line.len());
    let position = fields::position(numbers.split_whitespace()).or_else(|cause| {
        match numbers.match_indices('.').map(|(offset, _)| offset).collect::<Vec<_>>()[..] {
            [first, second, _, ..] => {
                fields::position_in_columns(line, 20, second - first).map_err(|_| cause)
            }
            _ => Err(cause),
        }
    });
    Ok(position?.map(|x| x * ANGSTROMS_IN_A_NANOMETRE))
}

fn cell(line: &str) -> Field<[[f64; 3]; 3]> {
    let lengths =
        line.split_whitespace().map(|word| Ok(number(word, "a length")? * ANGSTROMS_IN_A_NANOMETRE));
    match lengths.collect::<Field<Vec<_>>>()?[..] {
        [x, y, z] => Ok([[x, 0.0, 0.0], [0.0, y, 0.0], [0.0, 0.0, z]]),
        [ax, by, cz, ay, az, bx, bz, cx, cy] => Ok([[ax, ay, az], [bx, by, bz], [cx, cy, cz]]),
        ref other => Err(format!("it has {} numbers instead of 3 or 9", other.len())),
    }
}
