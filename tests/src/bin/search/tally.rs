//! What became of the programs so far.

use std::collections::BTreeSet;
use std::fmt;

#[derive(Default)]
pub struct Tally {
    pub refused: usize,
    pub agreed: usize,
    /// Of those that agreed: how many launched a kernel on every device, and how many panicked as Rust does.
    pub parallel: usize,
    pub panicked: usize,
    faulty: BTreeSet<u64>,
}

impl Tally {
    /// Only a program's first fault is printed.
    pub fn fault(&mut self, seed: u64, what: &str) {
        if self.faulty.insert(seed) {
            println!("FAULT in seed {seed}: {what}");
        }
    }

    pub fn is_faulty(&self, seed: u64) -> bool {
        self.faulty.contains(&seed)
    }

    pub fn is_clean(&self) -> bool {
        self.faulty.is_empty()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { refused, agreed, parallel, panicked, faulty } = self;
        let total = refused + agreed + faulty.len();
        write!(
            f,
            "{total} programs: {agreed} agree ({parallel} launched kernels, {panicked} panicked alike), "
        )?;
        write!(f, "{refused} refused, {} faults", faulty.len())
    }
}
