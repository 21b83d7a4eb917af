//! What defines a force calculation, and which values make sense.

use super::System;
use super::pairs::Model;
use crate::common::{flag_defaults, require};
use crate::io::flags;
use crate::{Error, Float, Result};
use clap::{Args, ValueEnum};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// The system and the model. Each field is also a flag and a JSON key.
#[derive(Args, Clone, Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Params {
    /// A PDB, GRO, XYZ or CHARMM CRD file (default: build a box)
    #[serde(serialize_with = "flags::readable")]
    pub file: Option<PathBuf>,
    /// Build a periodic box of this many atoms, at water's density
    #[arg(long, value_name = "N", default_value_t = 10_125, conflicts_with = "file", value_parser = flags::whole::<usize>)]
    pub atoms: usize,
    /// The range of all forces, in Å
    #[arg(long, default_value_t = 10.0)]
    pub cutoff: f64,
    /// How the pairs within range are found
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    pub method: Method,
    /// Oxygen's Lennard-Jones diameter, in Å
    #[arg(long, default_value_t = 3.1507)]
    pub sigma: f64,
    /// The depth of its Lennard-Jones well, in kcal/mol
    #[arg(long, default_value_t = 0.1521)]
    pub epsilon: f64,
    /// Count the pairs within a molecule too
    #[arg(long)]
    pub no_exclusions: bool,
    /// The edges of a periodic box in Å, or one for a cube, in place of the file's
    #[arg(id = "box", long, value_name = "X,Y,Z", value_delimiter = ',', conflicts_with = "no_periodic")]
    #[serde(rename = "box")]
    pub box_edges: Vec<f64>,
    /// Ignore the box
    #[arg(long)]
    pub no_periodic: bool,
    /// Drop the file's residues that are not water
    #[arg(long)]
    pub water_only: bool,
}

/// A way to find the pairs within the cut-off. Both find the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Method {
    /// Try every pair, in O(N²)
    #[default]
    AllPairs,
    /// Sort the atoms into cells, in O(N)
    Cells,
}

impl Default for Params {
    fn default() -> Self {
        flag_defaults()
    }
}

impl Params {
    /// The box that `--box` gives.
    pub(super) fn given_edges(&self) -> Result<Option<[f64; 3]>> {
        let edges = match self.box_edges[..] {
            [] => return Ok(None),
            [edge] => [edge; 3],
            [x, y, z] => [x, y, z],
            ref other => {
                return Err(Error::Input(format!("--box takes one edge or three, not {}", other.len())));
            }
        };
        require!(
            edges.iter().all(|edge| (1e-3..=1e9).contains(edge)),
            "--box must be from 0.001 to 1e9 Å, not {edges:?}"
        );
        Ok(Some(edges))
    }

    /// The box that is in force.
    pub(super) fn edges(&self, system: &System) -> Option<[f64; 3]> {
        system.edges.filter(|_| !self.no_periodic)
    }

    /// Checks the parameters against the system, and rounds them to `T`.
    pub(super) fn model<T: Float>(&self, system: &System) -> Result<Model<T>> {
        let &Self { cutoff, sigma, epsilon, .. } = self;
        require!((1e-3..=1e9).contains(&cutoff), "--cutoff must be from 0.001 to 1e9 Å, not {cutoff}");
        require!((0.0..=100.0).contains(&sigma), "--sigma must be from 0 to 100 Å, not {sigma}");
        require!((0.0..=1e6).contains(&epsilon), "--epsilon must be from 0 to 1e6 kcal/mol, not {epsilon}");
        let edges = self.edges(system).unwrap_or([f64::INFINITY; 3]);
        let shortest = edges.into_iter().fold(f64::INFINITY, f64::min);
        require!(
            // An edge that was read in nanometres may be a rounding error short of its value in Å.
            2.0 * cutoff <= shortest * (1.0 + 1e-12),
            "a cut-off of {cutoff} Å is over half the box, whose shortest edge is {shortest:.3} Å; \
             use --cutoff {} or less, or --no-periodic",
            (shortest * 50.0).floor() / 100.0
        );
        Ok(Model {
            edges: edges.map(T::of),
            cutoff_squared: T::of(cutoff.powi(2)),
            inverse_cutoff_squared: T::of(cutoff.powi(-2)),
            sigma_squared: T::of(sigma.powi(2)),
            epsilon: T::of(epsilon),
            excluded: if self.no_exclusions { 1 } else { 3 },
        })
    }
}
