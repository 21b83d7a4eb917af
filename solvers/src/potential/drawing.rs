//! Fields on a grid in, pictures out, with equipotentials. Their edge is the boundary's, however coarse the grid.

use super::grid::Grid;
use super::{Mesh, Panel, Solution, plane};
use crate::common::watch;
use crate::io::picture::{Contours, Gradient, Line, Picture, Samples, colorous};
use std::io::{self, Write};
use std::ops::Range;

const EQUIPOTENTIALS: usize = 30;
/// Along each side of the samples that are drawn.
const PIXELS: usize = 640;

pub struct Drawing<'a> {
    title: String,
    mesh: &'a Mesh,
    grid: &'a Grid,
    u: Vec<f64>,
    levels: Vec<f64>,
}

impl<'a> Drawing<'a> {
    /// `u` is the potential on the grid.
    pub fn new<T>(title: &str, solution: &Solution<'a, T>, grid: &'a Grid, u: &[f64]) -> Self {
        let [low, high] =
            [f64::min, f64::max].map(|pick| solution.u.iter().copied().reduce(pick).unwrap_or(0.0));
        // Level lines of a constant would only trace its rounding errors.
        let count = if high - low > 1e-4 * solution.mesh.units().potential { EQUIPOTENTIALS } else { 0 };
        let levels = (0..count).map(|k| low + (high - low) * (k as f64 + 0.5) / count as f64).collect();
        let title = format!("{title}, {} elements", solution.u.len());
        Self { title, mesh: solution.mesh, grid, u: spread(u, grid), levels }
    }

    pub fn potential(&self, out: &mut dyn Write) -> io::Result<()> {
        self.picture("potential", &self.u, colorous::VIRIDIS, None, |picture| {
            watch::show(picture, &[]);
            picture.write(out)
        })
    }

    /// The speed is infinite at a sharp corner, so pressures far below nearly all others are off the colour bar.
    pub fn pressure(&self, out: &mut dyn Write, cp: &[f64]) -> io::Result<()> {
        let mut finite: Vec<f64> = cp.iter().copied().filter(|cp| cp.is_finite()).collect();
        finite.sort_by(f64::total_cmp);
        let lowest = finite.get(finite.len() / 500).map(|low| finite[0].max(1.0 - 1.4 * (1.0 - low)));
        let limits = lowest.filter(|&lowest| lowest < 1.0 - 1e-9).map(|lowest| lowest..1.0);
        self.picture("pressure coefficient", &spread(cp, self.grid), colorous::MAGMA, limits, |picture| {
            picture.write(out)
        })
    }

    fn picture(
        &self,
        label: &str,
        values: &[f64],
        gradient: Gradient,
        limits: Option<Range<f64>>,
        draw: impl FnOnce(&Picture<f64>) -> io::Result<()>,
    ) -> io::Result<()> {
        let [x, y] = [0, 1].map(|axis| self.grid.range(axis)).map(|[low, high]| low..high);
        let nx = self.grid.cells[0];
        let picture = Picture {
            title: self.title.clone(),
            labels: ["x", "y", label],
            field: Samples { values: &self.cut_out(Samples { values, nx }, &x, &y), nx: PIXELS },
            x,
            y,
            gradient,
            limits,
            contours: Some(Contours { of: Samples { values: &self.u, nx }, levels: self.levels.clone() }),
            lines: self.mesh.loops.iter().map(|range| outline(&self.mesh.panels()[range.clone()])).collect(),
        };
        draw(&picture)
    }

    /// The field at each pixel of the ranges, and NaN outside the domain.
    fn cut_out(&self, field: Samples<f64>, x: &Range<f64>, y: &Range<f64>) -> Vec<f64> {
        let shares = || (0..PIXELS).map(|pixel| (pixel as f64 + 0.5) / PIXELS as f64);
        let within = |range: &Range<f64>, share: f64| range.start + share * (range.end - range.start);
        let mut pixels = Vec::new();
        for up in shares() {
            let crossings: Vec<_> = self
                .mesh
                .panels()
                .iter()
                .filter_map(|panel| plane::crossing(panel.ends(), within(y, up)))
                .collect();
            let inside = |across| crossings.iter().filter(|&&at| at > within(x, across)).count() % 2 == 1;
            pixels
                .extend(shares().map(|across| if inside(across) { field.at(across, up) } else { f64::NAN }));
        }
        pixels
    }
}

/// Carries a field two cells past the boundary, so that it can be interpolated right up to it.
fn spread(field: &[f64], &Grid { cells: [nx, ny], .. }: &Grid) -> Vec<f64> {
    let once = |field: Vec<f64>| -> Vec<f64> {
        let around = |i: usize, n: usize| i.saturating_sub(1)..n.min(i + 2);
        let mean_around = |cell: usize| {
            let neighbours = around(cell / nx, ny).flat_map(|row| &field[row * nx..][around(cell % nx, nx)]);
            let (sum, count) = neighbours
                .filter(|value| !value.is_nan())
                .fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
            sum / count
        };
        (0..field.len())
            .map(|cell| if field[cell].is_nan() { mean_around(cell) } else { field[cell] })
            .collect()
    };
    once(once(field.to_vec()))
}

/// Strokes shorter than a pixel leave gaps, so a stroke goes on until the boundary has turned by some degrees.
fn outline(panels: &[Panel]) -> Line {
    let mut turns = panels.to_vec();
    turns.dedup_by(|panel, kept| plane::distance(panel.normal(), kept.normal()) < 0.1);
    Line {
        colour: [0; 3],
        points: turns.iter().chain(&turns[..1]).map(|panel| panel.ends()[0].into()).collect(),
    }
}
