//! Where each population lies in memory: one padded plane for each direction.

use hetdsl::offload;
use std::ops::Range;

/// Elements to which rows are aligned: a GPU's warp then writes whole cache lines.
const ROW_ALIGNMENT: usize = 32;
/// Elements in a page of `f32`. Addresses a page apart compete for one set of a CPU's cache.
const PAGE: usize = 1024;
/// How far into a page each plane starts after the last, to spread the nine over the sets.
const STAGGER: usize = 4 * ROW_ALIGNMENT;

/// Population q of cell (x, y) is element `q * plane + y * pitch + x`.
///
/// More than a row is spare after each plane, so streaming from beyond a wall stays inside the array.
#[offload]
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    pub nx: usize,
    pub ny: usize,
    pub pitch: usize,
    pub plane: usize,
}

impl Grid {
    pub fn new(nx: usize, ny: usize) -> Self {
        let pitch = nx.next_multiple_of(ROW_ALIGNMENT);
        Self { nx, ny, pitch, plane: (pitch * (ny + 1)).next_multiple_of(PAGE) + STAGGER }
    }

    /// A grid in which what lies one cell beyond a wall is no other cell's, and may be written.
    pub fn with_margin(nx: usize, ny: usize) -> Self {
        Self { nx, ny, ..Self::new(nx + 1, ny + 1) }
    }

    /// The rows of each of `planes` planes in turn, without their padding.
    pub fn rows(self, planes: usize) -> impl Iterator<Item = Range<usize>> {
        let starts =
            (0..planes).flat_map(move |q| (0..self.ny).map(move |y| q * self.plane + y * self.pitch));
        starts.map(move |start| start..start + self.nx)
    }
}
