//! XYZ: a count, a comment, and a line for each atom, in Å. There are no residues. In extended XYZ the comment
//! gives the columns, as `Properties`, and the box, as `Lattice` and `pbc`.

use super::comment::Comment;
use super::fields::{self, Field, number};
use super::{Frame, Record};
use crate::Result;
use crate::io::text::Lines;

pub fn read(lines: &mut Lines) -> Result<Frame> {
    let count =
        fields::count(&lines.filled_line()?.unwrap_or_default()).map_err(|cause| lines.error(cause))?;
    let comment = Comment::parse(&lines.line()?.unwrap_or_default());
    let columns = Columns::of(&comment).map_err(|cause| lines.error(cause))?;
    let mut frame =
        Frame { cell: cell(&comment).transpose().map(|cell| (cell, lines.number())), ..Frame::default() };
    for index in 0..count {
        let line = fields::atom_line(lines, index, count)?;
        let (name, position) = columns
            .atom(&line)
            .map_err(|cause| lines.error(format!("atom {} of {count}: {cause}", index + 1)))?;
        frame.loose.push(Record {
            name: name.into(),
            element: element(name),
            position,
            line: lines.number(),
        });
    }
    // Another frame begins with a count. An atom here means that this frame's count was too low.
    match lines.filled_line()? {
        Some(line) if columns.atom(&line).is_ok() => {
            Err(lines.error(format!("the file gives its number of atoms as {count}, but here is another")))
        }
        _ => Ok(frame),
    }
}

/// Where on an atom's line things are, from 0.
struct Columns {
    species: usize,
    position: usize,
    /// How many there are, if the file says.
    count: Option<usize>,
}

impl Columns {
    fn of(comment: &Comment) -> Field<Self> {
        let Some(properties) = comment.get("Properties")? else {
            return Ok(Self { species: 0, position: 1, count: None });
        };
        let properties = properties.concat();
        let malformed = || {
            format!(
                "Properties must be name:type:columns in turn, as in species:S:1:pos:R:3, not `{properties}`"
            )
        };
        let parts: Vec<_> = properties.split(':').collect();
        let (triples, []) = parts.as_chunks() else { return Err(malformed()) };
        let (mut starts, mut count) = (Vec::new(), 0);
        for [name, kind, width] in triples {
            let is_known = ["S", "R", "I", "L"].iter().any(|known| kind.eq_ignore_ascii_case(known));
            let width = width.parse::<u32>().ok().filter(|_| is_known).ok_or_else(malformed)?;
            starts.push((format!("{name}:{width}").to_lowercase(), count));
            count += width as usize;
        }
        let find = |names: &[&str]| {
            names.iter().find_map(|name| Some(starts.iter().find(|(key, _)| key == name)?.1))
        };
        Ok(Self {
            species: find(&["species:1", "z:1", "numbers:1", "symbols:1"])
                .ok_or("Properties has no species:S:1 or Z:I:1")?,
            position: find(&["pos:3", "positions:3"]).ok_or("Properties has no pos:R:3")?,
            count: Some(count),
        })
    }

    fn atom<'a>(&self, line: &'a str) -> Field<(&'a str, [f64; 3])> {
        let words = fields::words(line);
        if let Some(count) = self.count.filter(|&count| count != words.len()) {
            return Err(format!("Properties gives {count} columns, and the line has {}", words.len()));
        }
        let position = fields::position(words.iter().copied().skip(self.position))?;
        Ok((words[self.species], position))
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

/// A `Lattice` is periodic unless `pbc` says otherwise.
fn cell(comment: &Comment) -> Field<Option<[[f64; 3]; 3]>> {
    let flag = |word: &String| match word.to_lowercase().trim_matches('.') {
        "t" | "true" | "1" => Ok(true),
        "f" | "false" | "0" => Ok(false),
        _ => Err(format!("pbc must hold T or F for each axis, not `{word}`")),
    };
    let periodic: Option<Vec<_>> =
        comment.get("pbc")?.map(|words| words.iter().map(flag).collect()).transpose()?;
    let lattice = match (periodic.as_deref(), comment.get("Lattice")?) {
        (Some([false] | [false, false, false]), _) | (None, None) => return Ok(None),
        (Some([true] | [true, true, true]) | None, Some(lattice)) => lattice,
        (Some([true] | [true, true, true]), None) => {
            return Err("pbc asks for a box, and there is no Lattice".into());
        }
        _ => return Err("pbc must be the same for all three axes".into()),
    };
    let numbers: Vec<_> =
        lattice.iter().map(|word| number(word, "a length in Lattice")).collect::<Field<_>>()?;
    match numbers.as_chunks() {
        (&[a, b, c], []) => Ok(Some([a, b, c])),
        _ => Err(format!("Lattice must hold 9 numbers, in quotes or brackets, and has {}", numbers.len())),
    }
}
