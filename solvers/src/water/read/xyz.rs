//! XYZ: a count, a comment, and an element with x, y and z in Å on each line. It has no residues, so a water
//! is O, H, H on consecutive lines. The comment may give a box as extended XYZ does, by `Lattice="…"`.

use super::fields::{self, Field, number};
use super::{Frame, Record, Residue};
use crate::Result;
use crate::io::text::Lines;

pub fn read(lines: &mut Lines) -> Result<Frame> {
    let count =
        fields::count(&lines.filled_line()?.unwrap_or_default()).map_err(|cause| lines.error(cause))?;
    let cell = cell(&lines.line()?.unwrap_or_default()).map_err(|cause| lines.error(cause))?;
    let mut frame = Frame { cell: cell.map(|cell| (cell, lines.number())), ..Frame::default() };
    for index in 0..count {
        let line = fields::atom_line(lines, index, count)?;
        let mut words = line.split_whitespace();
        let name = words.next().unwrap_or("");
        let position = fields::position(words)
            .map_err(|cause| lines.error(format!("atom {} of {count}: {cause}", index + 1)))?;
        let atom = Record { name: name.into(), element: element(name), position, line: lines.number() };
        let residues = &mut frame.residues;
        residues.push(Residue { name: name.into(), atoms: vec![atom] });
        if let [.., a, b, c] = &residues[..]
            && [a, b, c].map(|one| (one.atoms.len(), one.atoms[0].element)) == [(1, 'O'), (1, 'H'), (1, 'H')]
        {
            let atoms = residues.drain(residues.len() - 3..).flat_map(|one| one.atoms).collect();
            residues.push(Residue { name: "water".into(), atoms });
        }
    }
    // Another frame begins with a count. An atom here means that this frame's count was too low.
    match lines.filled_line()? {
        Some(line) if fields::position(line.split_whitespace().skip(1)).is_ok() => {
            Err(lines.error(format!("the file gives its number of atoms as {count}, but here is another")))
        }
        _ => Ok(frame),
    }
}

/// A symbol, an atomic number or a force field's name. `He`, `Hg` and `Os` are not water's.
fn element(name: &str) -> char {
    match name.to_uppercase().as_str() {
        "8" => 'O',
        "1" => 'H',
        name => match name.trim_end_matches(|c: char| c.is_ascii_digit()) {
            "O" | "OW" | "OH" | "OT" => 'O',
            "H" | "HW" | "HT" => 'H',
            _ => '?',
        },
    }
}

fn cell(comment: &str) -> Field<Option<[[f64; 3]; 3]>> {
    let comment = comment.to_lowercase();
    let quoted = |key: &str| {
        let value = comment.split_once(key)?.1.trim_start().strip_prefix('=')?;
        value.split(['"', '\'']).nth(1).or(Some(""))
    };
    let Some(lattice) = quoted("lattice") else { return Ok(None) };
    let open_axes =
        quoted("pbc").unwrap_or("").split_whitespace().filter(|flag| flag.starts_with('f')).count();
    let numbers = lattice.split_whitespace().map(|word| number(word, "a length in Lattice"));
    match (numbers.collect::<Field<Vec<_>>>()?.as_chunks(), open_axes) {
        (_, 3) => Ok(None),
        ((&[a, b, c], []), 0) => Ok(Some([a, b, c])),
        (_, 0) => Err("Lattice must hold 9 numbers in quotes".into()),
        _ => Err("pbc must be the same for all three axes".into()),
    }
}
