//! The Protein Data Bank's format: fixed columns, in Å. Residue names may have CHARMM's fourth letter.

use super::fields::{Field, columns, initial, number, position_in_columns, require_no_tab};
use super::{Frame, Record};
use crate::Result;
use crate::io::text::Lines;

pub fn read(lines: &mut Lines) -> Result<Frame> {
    let mut frame = Frame::default();
    while let Some(line) = lines.line()? {
        let record: String = line.trim_start().chars().take_while(char::is_ascii_alphabetic).collect();
        let outcome = match record.to_uppercase().as_str() {
            "ATOM" | "HETATM" | "CRYST" if line.starts_with(char::is_whitespace) => {
                Err("this format has fixed columns; remove the space before the record's name".into())
            }
            "ATOM" | "HETATM" => atom(&line, lines.number(), &mut frame),
            "CRYST" => cell(&line).map(|cell| frame.cell = cell.map(|cell| (Ok(cell), lines.number()))),
            "END" | "ENDMDL" | "MODEL" if !frame.residues.is_empty() => break,
            "TER" => {
                frame.last_label.clear();
                Ok(())
            }
            _ => Ok(()),
        };
        outcome.map_err(|cause| lines.error(cause))?;
    }
    Ok(frame)
}

fn atom(line: &str, number: usize, frame: &mut Frame) -> Field<()> {
    require_no_tab(line)?;
    let position =
        position_in_columns(line, 30, 8).map_err(|cause| cause + " (x, y and z fill columns 31 to 54)")?;
    let name = columns(line, 12..16).trim();
    let label = [columns(line, 17..27), columns(line, 72..76).trim()].concat();
    // Of an atom's alternative locations, the first is kept.
    let seen =
        || frame.residues.get(frame.last).is_some_and(|last| last.atoms.iter().any(|atom| atom.name == name));
    if columns(line, 16..17) == " " || label != frame.last_label || !seen() {
        let element = initial(&[name, columns(line, 76..78)].concat());
        frame.push(
            columns(line, 17..21),
            label,
            Record { name: name.into(), element, position, line: number },
        );
    }
    Ok(())
}

/// `None` for the cube of 1 Å, or of nothing, that stands in where a structure has no box.
fn cell(line: &str) -> Field<Option<[[f64; 3]; 3]>> {
    let names = ["the box's a", "the box's b", "the box's c", "the angle α", "the angle β", "the angle γ"];
    let mut words = line.split_whitespace().skip(1);
    let [a, b, c, alpha, beta, gamma] = names.map(|what| number(words.next().unwrap_or(""), what));
    let (a, b, c) = (a?, b?, c?);
    if [a, b, c] == [1.0; 3] || [a, b, c] == [0.0; 3] {
        return Ok(None);
    }
    // Only a rectangular box is used, so a slanted one need only show that it is slanted.
    let [alpha, beta, gamma] = [alpha?, beta?, gamma?].map(|angle| angle.to_radians().cos());
    Ok(Some([[a, 0.0, 0.0], [b * gamma, b, 0.0], [c * beta, c * alpha, c]]))
}
