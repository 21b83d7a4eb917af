//! A set of water molecules, and the box of them that is built when no file is given.

use crate::Result;
use crate::common::{memory, require};
use std::f64::consts::TAU;

pub const OXYGEN_CHARGE: f64 = -0.834;
pub const HYDROGEN_CHARGE: f64 = 0.417;
const BOND: f64 = 0.9572;
const ANGLE_IN_DEGREES: f64 = 104.52;
/// Molecules in 1 Å³, at 0.997 g/cm³.
const DENSITY: f64 = 0.03333;
/// Atoms are numbered in a `u32`, with room to spare.
pub const MAX_ATOMS: usize = 1 << 30;
/// In a [`System`].
pub const BYTES_AN_ATOM: usize = size_of::<[f64; 4]>();

/// Water molecules. Each run of three atoms is one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct System {
    /// Each atom's position, in Å.
    pub positions: Vec<[f64; 3]>,
    /// Each atom's charge. Those with a negative one are oxygens.
    pub charges: Vec<f64>,
    /// The edges of a rectangular periodic box, in Å. Atoms may lie outside it.
    pub edges: Option<[f64; 3]>,
}

impl System {
    /// A cube at water's density, with molecules on a lattice and turned at random, the same way every time.
    /// `atoms` is rounded down to whole molecules.
    pub fn lattice(atoms: usize) -> Result<Self> {
        require!(atoms >= 3, "--atoms must be at least 3, for one molecule");
        memory::require_on_host(BYTES_AN_ATOM as f64 * atoms as f64)?;
        require!(atoms <= MAX_ATOMS, "--atoms must be at most {MAX_ATOMS}");
        let molecules = atoms / 3;
        let edge = (molecules as f64 / DENSITY).cbrt();
        let side = (molecules as f64 - 0.5).cbrt().ceil() as usize;
        let mut random = fastrand::Rng::with_seed(1);
        let positions = (0..molecules).flat_map(|molecule| {
            // Spare sites are spread evenly.
            let site = molecule * side.pow(3) / molecules;
            let indices = [site % side, site / side % side, site / (side * side)];
            molecule_at(indices.map(|index| (index as f64 + 0.5) * edge / side as f64), &mut random)
        });
        let charges = [OXYGEN_CHARGE, HYDROGEN_CHARGE, HYDROGEN_CHARGE].repeat(molecules);
        Ok(Self { positions: positions.collect(), charges, edges: Some([edge; 3]) })
    }

    /// The lowest and the highest coordinates.
    pub(super) fn bounds(&self) -> [[f64; 3]; 2] {
        let along = |k: usize| self.positions.iter().map(move |position| position[k]);
        [f64::min, f64::max].map(|pick| std::array::from_fn(|k| along(k).reduce(pick).unwrap_or(0.0)))
    }

    /// The distance between two atoms, or their nearest images in a box of `edges`.
    pub(super) fn distance(&self, i: usize, j: usize, edges: Option<[f64; 3]>) -> f64 {
        distance(self.positions[i], self.positions[j], edges)
    }

    /// Each O–H bond, as the numbers of its oxygen and its hydrogen.
    pub(super) fn bonds(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.charges.len()).filter(|&i| self.charges[i] < 0.0).flat_map(|oxygen| {
            let first = oxygen - oxygen % 3;
            (first..first + 3).filter(move |&i| i != oxygen).map(move |hydrogen| (oxygen, hydrogen))
        })
    }
}

fn molecule_at(oxygen: [f64; 3], random: &mut fastrand::Rng) -> [[f64; 3]; 3] {
    let (z, (sin, cos)) = (2.0 * random.f64() - 1.0, (TAU * random.f64()).sin_cos());
    let (rho, (twist_sin, twist_cos)) = ((1.0 - z * z).sqrt(), (TAU * random.f64()).sin_cos());
    let bisector = [rho * cos, rho * sin, z];
    let across =
        [twist_cos * z * cos - twist_sin * sin, twist_cos * z * sin + twist_sin * cos, -twist_cos * rho];
    let (aside, ahead) = (ANGLE_IN_DEGREES / 2.0).to_radians().sin_cos();
    let hydrogen =
        |aside: f64| std::array::from_fn(|k| oxygen[k] + BOND * (ahead * bisector[k] + aside * across[k]));
    [oxygen, hydrogen(aside), hydrogen(-aside)]
}

/// The distance between two points, or their nearest images in a box of `edges`.
pub fn distance(a: [f64; 3], b: [f64; 3], edges: Option<[f64; 3]>) -> f64 {
    let along = |k: usize| {
        let d = a[k] - b[k];
        edges.map_or(d, |edges| d - edges[k] * (d / edges[k]).round())
    };
    (0..3).map(|k| along(k).powi(2)).sum::<f64>().sqrt()
}
