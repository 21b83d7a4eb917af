//! Atoms without residues in; waters, and each other atom by itself, out. The atoms may come in any order.
//!
//! A hydrogen belongs to the nearest other atom within a bond's length, and a water is an oxygen that has exactly
//! two. Three neighbours in the file are one too if no bond speaks against it, since a molecule may have been
//! wrapped into a box that the file does not give.

use super::{Record, Residue};
use crate::water::system::distance;
use std::collections::HashMap;

/// In Å: longer than a covalent bond to hydrogen, and shorter than a hydrogen bond.
const BOND: f64 = 1.4;

/// `edges` are those of a periodic box.
pub fn residues(atoms: Vec<Record>, edges: Option<[f64; 3]>) -> Vec<Residue> {
    let is_whole = |three: &[Record]| {
        let is_bonded = |oxygen: usize| {
            three.iter().all(|atom| distance(atom.position, three[oxygen].position, edges) < BOND)
        };
        oxygen_of(three).is_some_and(is_bonded)
    };
    // For each atom, one atom that stands for its residue. Most files list whole molecules, and need no search.
    let leaders: Vec<_> = if atoms.chunks(3).all(is_whole) {
        (0..atoms.len()).map(|atom| atom - atom % 3).collect()
    } else {
        leaders(&atoms, edges)
    };
    let (mut residues, mut places) = (Vec::<Residue>::new(), vec![None; atoms.len()]);
    for (atom, leader) in atoms.into_iter().zip(leaders) {
        let place = *places[leader].get_or_insert(residues.len());
        if place == residues.len() {
            residues.push(Residue { name: atom.name.clone(), atoms: Vec::new() });
        }
        residues[place].atoms.push(atom);
    }
    residues
}

/// Which of them it is, if they are one oxygen and two hydrogens.
fn oxygen_of(three: &[Record]) -> Option<usize> {
    let hydrogens = three.iter().filter(|atom| atom.element == 'H').count();
    three.iter().position(|atom| atom.element == 'O').filter(|_| hydrogens == 2 && three.len() == 3)
}

fn leaders(atoms: &[Record], edges: Option<[f64; 3]>) -> Vec<usize> {
    let owners = owners(atoms, edges);
    let mut owned = vec![0; atoms.len()];
    owners.iter().flatten().for_each(|&owner| owned[owner] += 1);
    let is_water = |owner: &usize| atoms[*owner].element == 'O' && owned[*owner] == 2;
    let mut leaders: Vec<_> =
        (0..atoms.len()).map(|atom| owners[atom].filter(is_water).unwrap_or(atom)).collect();
    let mut first = 0;
    while let Some(three) = atoms.get(first..first + 3) {
        let members = first..first + 3;
        let is_unopposed = |oxygen: &usize| {
            let own = members.clone().filter(|&atom| owners[atom] == Some(*oxygen)).count();
            own == owned[*oxygen] && own == owners[members.clone()].iter().flatten().count()
        };
        match oxygen_of(three).map(|oxygen| first + oxygen).filter(is_unopposed) {
            Some(oxygen) => {
                leaders[members].fill(oxygen);
                first += 3;
            }
            None => first += 1,
        }
    }
    leaders
}

/// For each hydrogen, the atom that it is bonded to.
fn owners(atoms: &[Record], edges: Option<[f64; 3]>) -> Vec<Option<usize>> {
    // The cell that lies `shift` cells from a position. Cells are at least a bond wide, and a box holds whole ones.
    let cell = |position: [f64; 3], shift: [i64; 3]| -> [i64; 3] {
        std::array::from_fn(|k| match edges {
            Some(edges) => {
                let count = (edges[k] / BOND).floor().max(1.0);
                let index = ((position[k] / edges[k]).rem_euclid(1.0) * count) as i64;
                (index + shift[k]).rem_euclid(count as i64)
            }
            None => (position[k] / BOND).floor() as i64 + shift[k],
        })
    };
    let mut heavy = HashMap::<_, Vec<_>>::new();
    for (index, atom) in atoms.iter().enumerate().filter(|(_, atom)| atom.element != 'H') {
        heavy.entry(cell(atom.position, [0; 3])).or_default().push(index);
    }
    let owner = |atom: &Record| {
        let cells = (0..27).map(|k| cell(atom.position, [k % 3 - 1, k / 3 % 3 - 1, k / 9 - 1]));
        let near = cells.filter_map(|cell| heavy.get(&cell)).flatten();
        let bonds = near.map(|&other| (distance(atom.position, atoms[other].position, edges), other));
        bonds.filter(|bond| bond.0 < BOND).min_by(|a, b| a.0.total_cmp(&b.0)).map(|bond| bond.1)
    };
    atoms.iter().map(|atom| if atom.element == 'H' { owner(atom) } else { None }).collect()
}
