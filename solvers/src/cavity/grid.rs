//! Where each population lies in memory: one padded plane for each direction.

/// Elements to which rows are aligned: a GPU's warp then writes whole cache lines.
const ROW_ALIGNMENT: usize = 32;
/// Elements in a page of `f32`. Addresses a page apart compete for one set of a CPU's cache.
const PAGE: usize = 1024;
/// How far into a page each plane starts after the last, to spread the nine over the sets.
const STAGGER: usize = 4 * ROW_ALIGNMENT;

/// Population q of cell (x, y) is element `q * plane + y * pitch + x`.
///
/// More than a row is spare after each plane, so streaming from beyond a wall stays inside the array.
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
}
