//! The record in which a launch's work-items leave the earliest of their faults, without a lock.
//!
//! The fault's number and values are cut into pieces. Each word of the record holds one, below the complement of the
//! iteration's rank, and is written by an atomic maximum. So all words end up with the pieces of the lowest rank.

use crate::low::FaultId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FaultFormat {
    /// The fault's number, and the most values that one has.
    pub(super) leaves: usize,
    /// Whether the words have 64 bits or 32. A quarter of each is its piece.
    pub(super) is_wide: bool,
}

impl FaultFormat {
    /// How many zeroed `u64`s a launch needs.
    pub fn words(self) -> usize {
        4 * self.leaves
    }

    /// The fault that a record holds, with the leaves of its values, which may be followed by zeros.
    pub fn decode(self, record: &[u64]) -> Option<(FaultId, Vec<u64>)> {
        let pieces =
            |word: &u64| if self.is_wide { word & 0xffff } else { word & 0xff | word >> 24 & 0xff00 };
        let mut leaves = record
            .chunks_exact(4)
            .map(|words| words.iter().rev().fold(0, |leaf, word| leaf << 16 | pieces(word)));
        let fault = leaves.next()?.checked_sub(1)?;
        Some((FaultId(fault as usize), leaves.collect()))
    }

    /// A function of the record, the iteration's rank, and the leaves.
    pub(super) fn function(self) -> String {
        let names: Vec<_> = std::iter::once("fault".to_owned())
            .chain((1..self.leaves).map(|index| format!("value{index}")))
            .collect();
        let (word, maximum, bits, record) = match self.is_wide {
            true => ("ulong", "atom_max", 16, "record"),
            false => ("uint", "atomic_max", 8, "(global uint *)record"),
        };
        let (params, pieces, mask) = (names.join(", ulong "), 64 / bits, (1 << bits) - 1);
        format!(
            "// Every word ranks its piece by the iteration, so all end up with the earliest one's, without a lock.
static void report_fault(global ulong *record, ulong rank, ulong {params}) {{
    const ulong leaves[] = {{{}}};
    #pragma unroll 1
    for (uint at = 0; at < {}; at++) {{
        const {word} word = ~rank << {bits} | (leaves[at / {pieces}] >> at % {pieces} * {bits} & {mask:#x});
        if ({maximum}({record} + at, word) > word) return;
    }}
}}",
            names.join(", "),
            pieces * self.leaves
        )
    }
}
