//! A schedule: how a nest's iterations are laid out over work-groups and their lanes.

mod choose;
mod finish;
pub mod screens;
pub mod sectors;
mod survey;
pub mod tiles;

pub use choose::choose;
pub use finish::finish;

use crate::low::{ArrayId, Label};

/// What the scheduler needs to know of a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Machine {
    pub is_gpu: bool,
    /// Whether its compiler packs work-items into a processor's vectors, even if it is scheduled as a GPU.
    pub vectorises_items: bool,
    pub compute_units: u64,
    /// The most work-items in a work-group.
    pub max_lanes: u64,
    pub local_bytes: u64,
}

impl Machine {
    /// The most rows of partial results that the host combines itself.
    pub fn most_rows(&self) -> usize {
        16 * self.compute_units as usize
    }

    /// A large GPU, for text that is only shown.
    pub const TYPICAL: Self = Self {
        is_gpu: true,
        vectorises_items: false,
        compute_units: 128,
        max_lanes: 1024,
        local_bytes: 48 << 10,
    };
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Schedule {
    pub mapping: Mapping,
    /// One for each level, the fastest first. The first two have a dimension of the OpenCL grid each, and
    /// the rest share the third.
    pub axes: Vec<Axis>,
    pub walk: Walk,
    /// How many places before the first iteration the first axis starts, so that its blocks are aligned in memory.
    pub skew: u64,
    /// Whether each row has a skew of its own instead, which is less than `skew`.
    pub realigned: bool,
    /// How far the short innermost loops are unrolled.
    pub unroll: u64,
    /// Whether a tiled loop that seldom acts is tested a block of steps at a time.
    pub screened: bool,
    /// The arrays that each work-group accumulates into a local copy of, with that copy's length.
    pub privatised: Vec<(ArrayId, usize)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Mapping {
    /// Work-items take iterations, and share nothing.
    Items,
    /// Work-items take iterations, and stage what they read in local memory, `depth` steps of an inner loop
    /// at a time. If `ahead`, they fetch the next steps' into registers while they work.
    Tiles { depth: u64, ahead: bool },
    /// A work-group takes an iteration, and its lanes share the `vector` loops and those in `spread`.
    Gangs { lanes: u64, spread: Vec<Label>, team: Option<Team> },
}

/// The work-groups that share an iteration. They lie side by side along the first axis.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Team {
    pub size: u64,
    /// The loops that they share, in order.
    pub loops: Vec<Label>,
}

impl Team {
    pub fn stages(&self) -> u64 {
        2 * self.loops.len() as u64 + 1
    }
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
    /// The shape of a work-group.
    pub fn local_size(&self) -> [u64; 3] {
        match self.mapping {
            Mapping::Gangs { lanes, .. } => [lanes, 1, 1],
            _ => std::array::from_fn(|dimension| self.axes.get(dimension).map_or(1, |axis| axis.lanes)),
        }
    }

    pub fn team(&self) -> Option<&Team> {
        if let Mapping::Gangs { team, .. } = &self.mapping { team.as_ref() } else { None }
    }

    /// How often a launch starts the kernel.
    pub fn stages(&self) -> u64 {
        self.team().map_or(1, Team::stages)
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
        groups[0] = groups[0].saturating_mul(self.team().map_or(1, |team| team.size));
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
        x <= i32::MAX as u64 / self.local_size()[0] && y.max(z) <= MAX_OUTER_GROUPS
    }
}
