//! A schedule: how a nest's iterations are laid out over work-groups and their lanes.

mod choose;
mod cost;
mod gangs;
mod items;
pub mod kept_rows;
mod plan;
mod propose;
pub mod screens;
pub mod sectors;
mod survey;
pub mod tiles;
mod tilings;
mod traffic;

pub use choose::{Choices, choose};
pub use plan::Plan;

use crate::low::{ArrayId, Label};

/// The lanes that a GPU runs in step.
pub const WARP: u64 = 32;
/// How many work-items keep one of a GPU's compute units busy.
const RESIDENT: u64 = 2048;
/// The most bytes of arrays that a work-item keeps in private memory, which on a processor is a thread's stack.
pub const PRIVATE_BYTES: usize = 4 << 10;

/// What the back end needs to know of a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Machine {
    pub is_gpu: bool,
    /// Whether its compiler packs work-items into a processor's vectors, even if it is scheduled as a GPU.
    pub vectorises_items: bool,
    /// Whether its compiler gives up on most work-items, but packs the iterations of a loop when it is told to.
    pub vectorises_loops: bool,
    /// Whether its compiler takes inline PTX, which has float atomics and shuffles.
    pub has_ptx: bool,
    /// Whether it has `atom_max` for 64 bits.
    pub has_long_atomics: bool,
    /// Whether what one launch leaves in its cache is still there for the next.
    pub has_cache: bool,
    pub compute_units: u64,
    /// The most work-items in a work-group.
    pub max_lanes: u64,
    pub local_bytes: u64,
    /// The global memory that a launch may take for arrays that fit nowhere else.
    pub spill_bytes: u64,
}

impl Machine {
    /// A large GPU, for text that is only shown.
    pub const TYPICAL: Self = Self {
        is_gpu: true,
        vectorises_items: false,
        vectorises_loops: false,
        has_ptx: false,
        has_long_atomics: true,
        has_cache: false,
        compute_units: 128,
        max_lanes: 1024,
        local_bytes: 48 << 10,
        spill_bytes: 1 << 30,
    };

    /// How many ranks a fault's record can tell apart. A word of it holds a rank, and a quarter of it some data.
    pub fn ranks(&self) -> u64 {
        1 << if self.has_long_atomics { 48 } else { 24 }
    }

    /// How many work-groups of this size run at once.
    pub fn resident_groups(&self, lanes: u64) -> u64 {
        self.compute_units * if self.is_gpu { (RESIDENT / lanes).clamp(1, 16) } else { 8 }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Schedule {
    pub mapping: Mapping,
    /// One for each level, the fastest first. The first two have a dimension of the OpenCL grid each, and
    /// the rest share the third.
    pub axes: Vec<Axis>,
    pub walk: Walk,
    /// How many of an item's copies along the first axis are neighbours, so that one wide access serves them.
    pub run: u64,
    /// How many places before the first iteration the first axis starts, so that its blocks are aligned in memory.
    pub skew: u64,
    /// Whether each row has a skew of its own instead, which is less than `skew`.
    pub realigned: bool,
    /// How far the short innermost loops are unrolled.
    pub unroll: u64,
    /// How many steps a lane takes at once of a shared loop, or under `Items` of a loop that the data bound.
    pub batch: u64,
    /// Whether a tiled loop that seldom acts is tested a block of steps at a time.
    pub screened: bool,
    /// Whether the device's compiler is told to vectorise a work-item's walk along the last level.
    pub vectorised: bool,
    /// The arrays that each work-group accumulates into a local copy of, with that copy's length.
    pub privatised: Vec<(ArrayId, usize)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Mapping {
    /// Work-items take iterations, and share nothing.
    Items,
    Tiles(Staging),
    Gangs(Gang),
    /// Work-items take iterations, and each work-group scans a run of them. It starts from what the groups before
    /// it have left in `totals`, unless it is alone.
    Scan {
        totals: Option<ArrayId>,
    },
}

/// Work-items take iterations, and pass what they read, or write, through local memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Staging {
    /// How many steps of an inner loop are staged at a time.
    pub depth: u64,
    /// Whether the next steps' data are fetched into registers while the items work.
    pub ahead: bool,
    /// How many lanes a group has for each one that works. The others only copy.
    pub copiers: u64,
}

/// Several lanes take each iteration. A work-group holds as many gangs as its first axis has lanes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Gang {
    pub width: u64,
    /// The loops that the lanes share, besides the `vector` loops.
    pub shared: Vec<Label>,
    /// Whether rows that several of those loops touch stay in the lanes' registers.
    pub keeps_rows: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Axis {
    pub level: usize,
    pub lanes: u64,
    /// How many iterations each work-item takes at once.
    pub copies: u64,
}

impl Axis {
    /// How many iterations a work-group takes at once.
    pub fn span(&self) -> u64 {
        self.lanes * self.copies
    }
}

/// How the work-groups cover the blocks of iterations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Walk {
    /// One block each.
    Direct,
    /// At most this many groups take the blocks in turn, so that neighbours read neighbouring memory.
    Strided(u64),
    /// At most this many groups take a run of blocks each, which suits a processor with its own cache.
    Chunked(u64),
}

/// The most work-groups that every device takes in the second and third dimensions.
pub const MAX_OUTER_GROUPS: u64 = 65_535;

impl Schedule {
    /// One block for each work-group, and nothing on top of the mapping.
    pub fn plain(mapping: Mapping, axes: Vec<Axis>) -> Self {
        Self {
            mapping,
            axes,
            walk: Walk::Direct,
            run: 1,
            skew: 0,
            realigned: false,
            unroll: 1,
            vectorised: false,
            batch: 1,
            screened: false,
            privatised: Vec::new(),
        }
    }

    /// The shape of a work-group.
    pub fn local_size(&self) -> [u64; 3] {
        let [x, y, z] =
            std::array::from_fn(|dimension| self.axes.get(dimension).map_or(1, |axis| axis.lanes));
        match &self.mapping {
            Mapping::Gangs(gang) => [gang.width, x, 1],
            Mapping::Tiles(staging) => [x, y, staging.copiers],
            Mapping::Items | Mapping::Scan { .. } => [x, y, z],
        }
    }

    pub fn gang(&self) -> Option<&Gang> {
        if let Mapping::Gangs(gang) = &self.mapping { Some(gang) } else { None }
    }

    /// How many iterations a work-group takes at once.
    pub fn span(&self) -> u64 {
        self.axes.iter().map(Axis::span).product()
    }

    /// How many of them each work-item takes.
    pub fn copies(&self) -> u64 {
        self.axes.iter().map(|axis| axis.copies).product()
    }

    /// Starts no more than about this many work-groups.
    pub fn limit_groups(&mut self, most: u64) {
        self.walk = match self.walk {
            Walk::Direct => Walk::Strided(most),
            Walk::Strided(groups) => Walk::Strided(groups.min(most)),
            Walk::Chunked(groups) => Walk::Chunked(groups.min(most)),
        };
    }

    pub fn skew_of(&self, axis: usize) -> u64 {
        if axis == 0 { self.skew } else { 0 }
    }

    pub fn lanes(&self) -> u64 {
        self.local_size().iter().product()
    }

    /// How many work-groups lie along each axis, for a launch with these extents.
    pub fn groups(&self, extents: &[u64]) -> Vec<u64> {
        let mut left = match self.walk {
            Walk::Direct => u64::MAX,
            Walk::Strided(most) | Walk::Chunked(most) => most,
        };
        let blocks = |(index, axis): (usize, &Axis)| {
            extents[axis.level].saturating_add(self.skew_of(index)).div_ceil(axis.span()).max(1)
        };
        let mut groups: Vec<_> = self.axes.iter().enumerate().map(blocks).collect();
        let mut order: Vec<_> = groups.iter_mut().collect();
        if matches!(self.walk, Walk::Chunked(_)) {
            order.reverse();
        }
        for blocks in order {
            *blocks = left.min(*blocks);
            left /= *blocks;
        }
        groups
    }

    /// The number of work-groups in each dimension of the OpenCL grid.
    pub fn grid(groups: &[u64]) -> [u64; 3] {
        [
            groups[0],
            groups.get(1).copied().unwrap_or(1),
            groups.iter().skip(2).fold(1, |all, more| more.saturating_mul(all)),
        ]
    }

    /// Whether every device can start a work-group for each block.
    pub fn fits_grid(&self, extents: &[u64]) -> bool {
        let [x, y, z] = Self::grid(&self.groups(extents));
        x <= i32::MAX as u64 / self.lanes() && y.max(z) <= MAX_OUTER_GROUPS
    }
}
