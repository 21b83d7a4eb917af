//! How a kernel's iterations are grouped, and the choice among the ways to do so.

mod choose;
mod estimate;
mod independent;
mod survey;
mod traffic;

pub use choose::{Choice, LEAST_REGROUPED, LIGHT, choose, every_choice};
pub use survey::{FAR, Hints, Premises, Profile, Surveyor};

use crate::ir::Reducer;
use crate::low::{ArrayId, Label, VarId};

/// The default runs one scalar iteration after another, in the serial order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Schedule {
    /// None of these loops is inside another.
    pub lanes: Vec<Lanes>,
    /// A loop around those, and how many of its iterations run together as the rows of a group.
    pub rows: Option<(Label, usize)>,
    /// Loops that run in order, and how many copies of its body each has.
    pub unrolled: Vec<(Label, usize)>,
    /// How many of the outer levels run only within bounds from the frame.
    pub cuts: usize,
    /// The arrays into which other threads may be combining too.
    pub shared: Vec<ArrayId>,
    /// The arrays that whole groups store to past the caches, where they are aligned.
    pub streamed: Vec<ArrayId>,
}

/// A loop whose iterations run in the lanes of vectors.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lanes {
    pub label: Label,
    /// The strips in each row of a whole group. With none, all iterations run as a loop's last ones do, under masks.
    pub strips: usize,
    /// The variables from outside that it reduces into.
    pub reductions: Vec<(VarId, Reducer)>,
    /// An array whose stores whole groups should start on cache lines.
    pub aligned: Option<ArrayId>,
    pub prefetches: bool,
}
