//! A coordinate file in, the water of its first frame out. Each format's reader gives residues and a box;
//! what counts as water is decided here, once.

mod bonding;
mod comment;
mod crd;
mod fields;
mod gro;
mod pdb;
mod xyz;

use super::system::{HYDROGEN_CHARGE, OXYGEN_CHARGE};
use super::{Params, System};
use crate::io::text::{Lines, at_line};
use crate::{Error, Result};
use std::collections::HashMap;
use std::path::Path;

/// No O–H bond is this long, in Å, and none this short. Files in the wrong unit or order have such bonds.
const BOND_LIMITS: (f64, f64) = (2.0, 0.5);

/// A system, and what its user should know about it.
#[derive(Clone, Debug)]
pub struct Loaded {
    /// The water.
    pub system: System,
    /// If the file does not keep each molecule's atoms together, the system's atoms in the file's order.
    pub file_order: Option<Vec<usize>>,
    /// Sentences about what was dropped or looks wrong.
    pub warnings: Vec<String>,
}

/// An atom as a file gives it.
struct Record {
    name: String,
    /// `O`, `H` or something else.
    element: char,
    /// In Å.
    position: [f64; 3],
    line: usize,
}

struct Residue {
    name: String,
    /// At least one.
    atoms: Vec<Record>,
}

#[derive(Default)]
struct Frame {
    residues: Vec<Residue>,
    /// Atoms that the format does not group into residues.
    loose: Vec<Record>,
    /// The residues that are only a part of a water so far, by their labels.
    parts: HashMap<String, usize>,
    /// Whatever tells the last residue from its neighbours in the file.
    last_label: String,
    /// The residue that got the last atom.
    last: usize,
    /// The box's three vectors in Å or why it cannot be used, and the line that gives it.
    cell: Option<(fields::Field<[[f64; 3]; 3]>, usize)>,
}

impl Frame {
    /// Adds an atom to the last residue or, if the label has changed, to a new one. A file that is sorted by element
    /// comes back to each water's label later.
    fn push(&mut self, residue: &str, label: String, atom: Record) {
        // Some programs give all residues past the format's limit one number.
        let begins_again = |last: &Residue| last.is_water() && last.atoms[0].name == atom.name;
        let goes_on =
            label == self.last_label && self.residues.get(self.last).is_some_and(|last| !begins_again(last));
        if !goes_on {
            self.last = self.parts.get(&label).copied().unwrap_or(self.residues.len());
        }
        if self.last == self.residues.len() {
            self.residues.push(Residue { name: residue.trim().into(), atoms: Vec::new() });
        }
        let atoms = &mut self.residues[self.last].atoms;
        atoms.push(atom);
        if atoms.len() < 3 && atoms.iter().all(|atom| matches!(atom.element, 'O' | 'H')) {
            self.parts.insert(label.clone(), self.last);
        } else {
            self.parts.remove(&label);
        }
        self.last_label = label;
    }
}

impl Residue {
    fn is_water(&self) -> bool {
        let count = |element| self.atoms.iter().filter(|atom| atom.element == element).count();
        self.atoms.len() == 3 && count('O') == 1 && count('H') == 2
    }
}

/// Reads a PDB, GRO, XYZ or CHARMM CRD file, told apart by their extensions. Of `params`, it heeds
/// `water_only`, `no_periodic` and `box_edges`.
pub fn read(path: &Path, params: &Params) -> Result<Loaded> {
    let lines = &mut Lines::open(path)?;
    let mut frame = match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        "pdb" | "ent" => pdb::read(lines)?,
        "gro" => gro::read(lines)?,
        "xyz" | "extxyz" => xyz::read(lines)?,
        "crd" | "cor" => crd::read(lines)?,
        "gz" | "bz2" | "xz" | "zip" => {
            return Err(Error::in_file(path, "this is compressed; unpack it first"));
        }
        _ => {
            return Err(Error::in_file(
                path,
                "unknown format; the name must end in .pdb, .gro, .xyz or .crd",
            ));
        }
    };
    let stated = match (params.given_edges()?, frame.cell) {
        (None, Some((vectors, line))) => vectors.and_then(rectangular).map(Some).map_err(|cause| {
            at_line(path, line, cause + "; --box gives another, and --no-periodic ignores it")
        }),
        (given, _) => Ok(given),
    };
    // Molecules that were wrapped into a box are whole only in it, even if the forces are to ignore it.
    frame.residues.extend(bonding::residues(frame.loose, stated.clone().unwrap_or_default()));
    let (water, others): (Vec<_>, Vec<_>) = frame.residues.into_iter().partition(Residue::is_water);
    let mut warnings = Vec::new();
    if let Some(first) = others.first() {
        let cause = format!("residues that are not exactly one O and two H: {}", describe(&others));
        match (water.is_empty(), params.water_only) {
            (true, _) => {
                return Err(at_line(path, first.atoms[0].line, format!("there is no water, only {cause}")));
            }
            (_, false) => {
                return Err(at_line(path, first.atoms[0].line, cause + "; --water-only drops them"));
            }
            (_, true) => warnings.push(format!("{}: dropped {cause}", path.display())),
        }
    }
    let atoms: Vec<_> = water.into_iter().flat_map(|residue| residue.atoms).collect();
    if atoms.is_empty() {
        return Err(Error::in_file(path, "there are no atoms"));
    }
    let edges = if params.no_periodic { None } else { stated? };
    let charges = atoms.iter().map(|atom| if atom.element == 'O' { OXYGEN_CHARGE } else { HYDROGEN_CHARGE });
    let positions = atoms.iter().map(|atom| atom.position).collect();
    let system = System { positions, charges: charges.collect(), edges };
    warnings
        .extend(odd_bonds(&system).map(|(atom, cause)| at_line(path, atoms[atom].line, cause).to_string()));
    let file_order = (!atoms.is_sorted_by_key(|atom| atom.line)).then(|| {
        let mut order: Vec<_> = (0..atoms.len()).collect();
        order.sort_unstable_by_key(|&atom| atoms[atom].line);
        order
    });
    Ok(Loaded { system, file_order, warnings })
}

/// Each kind of residue, with its count and its first few atoms.
fn describe(residues: &[Residue]) -> String {
    const MOST_KINDS: usize = 30;
    let mut kinds = std::collections::BTreeMap::new();
    for residue in residues {
        kinds.entry(&residue.name).or_insert((residue, 0)).1 += 1;
    }
    let kind = |&(Residue { name, atoms }, count): &(&Residue, usize)| match &atoms[..] {
        [_] => format!("{count} {name}"),
        few @ [..] if few.len() <= 5 => {
            format!("{count} {name} ({})", few.iter().map(|atom| &*atom.name).collect::<Vec<_>>().join(", "))
        }
        many => format!("{count} {name} ({} atoms)", many.len()),
    };
    let more = (kinds.len() > MOST_KINDS).then(|| "and more".into());
    kinds.values().take(MOST_KINDS).map(kind).chain(more).collect::<Vec<_>>().join(", ")
}

fn rectangular(vectors: [[f64; 3]; 3]) -> fields::Field<[f64; 3]> {
    let edges: [f64; 3] = std::array::from_fn(|k| vectors[k][k]);
    if (0..3).any(|k| (0..3).any(|axis| axis != k && vectors[k][axis].abs() > 1e-6 * edges[k].abs())) {
        Err("the box is triclinic, and only rectangular ones can be periodic".into())
    } else if edges.iter().all(|&edge| edge > 0.0) {
        Ok(edges)
    } else {
        Err("the box's edges must be positive".into())
    }
}

/// For bonds that are too long, and too short: the first one's hydrogen and a sentence.
fn odd_bonds(system: &System) -> impl Iterator<Item = (usize, String)> {
    let (longest, shortest) = BOND_LIMITS;
    let kinds = [("over", longest, longest..f64::INFINITY), ("under", shortest, 0.0..shortest)];
    kinds.into_iter().filter_map(|(side, limit, lengths)| {
        let bonds = system
            .bonds()
            .map(|(oxygen, hydrogen)| (hydrogen, system.distance(oxygen, hydrogen, system.edges)));
        let mut odd = bonds.filter(|(_, length)| lengths.contains(length));
        let ((hydrogen, length), count) = (odd.next()?, 1 + odd.count());
        let advice = "check the units, and give the box with --box if molecules are wrapped";
        Some((
            hydrogen,
            format!("an O–H bond is {length:.2} Å long ({count} in all are {side} {limit} Å); {advice}"),
        ))
    })
}
