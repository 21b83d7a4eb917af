//! Parameters and the mask that they name in; the box, its obstacles and its fluid out.

use super::lattice::{CX, CY, Fluid, Q};
use super::reference::Reference;
use super::{Collision, Grid, Params};
use crate::common::{require, warn};
use crate::io::checkpoint::Defaults;
use crate::io::mask::{Ink, Mask};
use crate::{Error, Float, Result};
use rayon::prelude::*;
use serde_json::{Value, json};
use std::path::Path;

const DEFAULT_CELLS: usize = 128;
/// TRT's (τ_even − ½)(τ_odd − ½). At this value a straight wall lies exactly halfway between two cells.
const MAGIC: f64 = 3.0 / 16.0;
/// The usual speed of the lid: a Mach number of 0.17.
const LID: f64 = 0.1;
/// A chosen lid speed keeps the relaxation time within this. Far beyond it BGK's walls slip, and TRT is unstable.
const LONGEST_TAU: f64 = 1.0;

/// All that the flow depends on.
pub struct Case {
    pub nx: usize,
    pub ny: usize,
    pub re: f64,
    pub lid: f64,
    density: f64,
    collision: Collision,
    /// Each of its elements covers a square of cells.
    mask: Option<Mask>,
    defaults: Defaults,
}

impl Case {
    /// Allocates nothing but the mask.
    pub fn new(params: &Params, defaults: Defaults) -> Result<Self> {
        params.check()?;
        let &Params { re, lid, density, collision, .. } = params;
        let (nx, ny, mask) = match &params.obstacles {
            Some(path) => fit(path, params, defaults)?,
            None => {
                let nx = params.nx.unwrap_or(DEFAULT_CELLS);
                (nx, params.ny.unwrap_or(nx), None)
            }
        };
        require!(
            nx >= 2 && ny >= 2,
            "the mask gives {nx} × {ny} cells; raise --nx until both are at least 2"
        );
        let mut case = Self { nx, ny, re, lid, density, collision, mask, defaults };
        if lid == 0.0 {
            case.lid = if defaults == Defaults::First { LID } else { case.suitable_lid() };
        }
        Ok(case)
    }

    pub fn suitable_lid(&self) -> f64 {
        LID.min((LONGEST_TAU - 0.5) * self.re / (3.0 * self.nx as f64))
    }

    /// The least grid of at least `cells` along the lid that the mask fits.
    pub fn enlarged(&self, cells: usize) -> [usize; 2] {
        let nx = cells.next_multiple_of(self.mask.as_ref().map_or(8, |mask| mask.width));
        [nx, (nx as f64 * self.ny as f64 / self.nx as f64).round().max(2.0) as usize]
    }

    /// The steps between two tests for a steady state: those in which the lid travels the longer side L. A slow
    /// flow settles long before, by about e⁻⁵ in each L²/10ν, though sound must have time to cross it.
    pub fn interval(&self) -> u64 {
        let side = self.nx.max(self.ny) as f64;
        let viscous = side * (0.3 * side / (self.tau() - 0.5)).max(1.0 / LID);
        let steps =
            if self.defaults == Defaults::First { side / self.lid } else { viscous.min(side / self.lid) };
        // The lattice has a mode that alternates from step to step, which an even interval does not see.
        (steps.min(1e18) as u64).next_multiple_of(2)
    }

    /// The relaxation time, from ν = (τ − ½)/3 and Re = U·nx/ν.
    pub fn tau(&self) -> f64 {
        0.5 + 3.0 * self.lid * self.nx as f64 / self.re
    }

    pub fn fluid<T: Float>(&self) -> Fluid<T> {
        let tau_odd = match self.collision {
            Collision::Bgk => self.tau(),
            Collision::Trt => 0.5 + MAGIC / (self.tau() - 0.5),
        };
        let [omega_even, omega_odd, rho0, lid] =
            [1.0 / self.tau(), 1.0 / tau_odd, self.density, self.lid].map(T::of);
        Fluid { omega_even, omega_odd, rho0, lid }
    }

    pub fn has_obstacles(&self) -> bool {
        self.mask.is_some()
    }

    /// Whether each cell is solid, in rows from the bottom up.
    pub fn solid(&self) -> impl Iterator<Item = bool> {
        (0..self.ny).flat_map(move |y| (0..self.nx).map(move |x| self.is_solid(x, y)))
    }

    fn is_solid(&self, x: usize, y: usize) -> bool {
        self.mask.as_ref().is_some_and(|mask| {
            let scale = self.nx / mask.width;
            mask.marked[y / scale * mask.width + x / scale]
        })
    }

    /// The `links` of `lattice.rs`. Those between fluid and solid are closed from both ends, so a solid stays at
    /// rest. One that touches the lid goes on through it, as the side walls do, which conserves mass.
    pub fn links(&self, grid: Grid) -> Vec<u8> {
        let is_closed = |q: usize, x: usize, y: usize| {
            let (i, j) = (x.wrapping_add_signed(-CX[q]), y.wrapping_add_signed(-CY[q]));
            match (i < self.nx, j < self.ny) {
                (true, true) => self.is_solid(x, y) != self.is_solid(i, j),
                (true, false) if j == self.ny => self.is_solid(x, y) || self.is_solid(i, y),
                _ => false,
            }
        };
        let mut links = vec![0; if self.has_obstacles() { grid.pitch * self.ny } else { 0 }];
        links.par_chunks_mut(grid.pitch).enumerate().for_each(|(y, row)| {
            (0..self.nx).for_each(|x| row[x] = (1..Q).map(|q| u8::from(is_closed(q, x, y)) << (q - 1)).sum());
        });
        links
    }

    /// A published solution. There is one for an empty square cavity at Re 100, 400 and 1000.
    pub fn reference(&self) -> Option<&'static Reference> {
        Reference::at(self.re).filter(|_| self.nx == self.ny && !self.has_obstacles())
    }

    /// What a checkpoint must have been made with.
    pub fn identity(&self) -> Value {
        let &Self { nx, ny, re, lid, density, collision, .. } = self;
        let solid = || self.solid().map(u8::from).collect::<Vec<_>>();
        let obstacles = self.has_obstacles().then(|| json!({ "crc32": crc32fast::hash(&solid()) }));
        json!({
            "nx": nx, "ny": ny, "re": re, "lid": lid, "density": density,
            "collision": collision, "obstacles": obstacles,
        })
    }
}

/// Reads the mask, and gives the grid that it fits. A mask with nothing marked is no obstacle.
fn fit(path: &Path, params: &Params, defaults: Defaults) -> Result<(usize, usize, Option<Mask>)> {
    let mask = Mask::read(path, if defaults == Defaults::First { Ink::Dark } else { Ink::Any })?;
    if defaults == Defaults::First && !Mask::read(path, Ink::Any).is_ok_and(|any| any.marked == mask.marked) {
        warn(format!(
            "{}: only dark pixels are solid, as when this run began; start anew for the others",
            path.display()
        ));
    } else if !mask.marked.contains(&true) {
        warn(format!("{}: no cell is solid, so the cavity is empty", path.display()));
    }
    let Mask { width, height, .. } = mask;
    let scale = params.nx.map(|nx| nx / width).or(params.ny.map(|ny| ny / height)).unwrap_or(1);
    let (nx, ny) = (scale.saturating_mul(width), scale.saturating_mul(height));
    if params.nx.is_some_and(|given| given != nx) || params.ny.is_some_and(|given| given != ny) {
        let cause = format!(
            "the mask is {width} wide and {height} high; leave out --nx and --ny, or make them one whole multiple \
             of that"
        );
        return Err(Error::in_file(path, cause));
    }
    if !mask.marked[(height - 1) * width..].contains(&false) {
        let cause = "every cell under the lid is solid, so nothing would flow; the solid cells are what is \
                     drawn on a picture's light background, or an array's non-zero elements";
        return Err(Error::in_file(path, cause));
    }
    Ok((nx, ny, mask.marked.contains(&true).then_some(mask)))
}
