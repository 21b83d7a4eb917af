//! Tells from the environment whether this process is one of a job's ranks.

use std::fmt;

/// The variables that give the number of ranks, and those that give this process's rank.
///
/// `SLURM_NTASKS` is left out: a batch script has it too, and runs as one process.
const SIZES: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];
const RANKS: [&str; 3] = ["PMIX_RANK", "PMI_RANK", "SLURM_PROCID"];

/// The variable by which a launcher was noticed, and its value.
#[derive(Clone, Copy)]
pub(super) struct Launcher(&'static str, usize);

impl Launcher {
    pub fn detect() -> Option<Launcher> {
        let read = |name| Some(Launcher(name, std::env::var(name).ok()?.trim().parse().ok()?));
        let signs = || SIZES.into_iter().chain(RANKS).filter_map(read);
        // MPI's own count comes first, since `mpirun` may itself run under `srun`.
        let count = signs().find(|sign| sign.is_mpi() && SIZES.contains(&sign.0));
        count
            .or_else(|| signs().find(|sign| sign.has_others()))
            .or_else(|| signs().find(|sign| sign.is_mpi()))
    }

    /// Slurm also starts processes that have nothing to do with MPI.
    fn is_mpi(self) -> bool {
        !self.0.starts_with("SLURM")
    }

    /// Whether there are sure to be other ranks.
    pub fn has_others(self) -> bool {
        self.1 > usize::from(SIZES.contains(&self.0))
    }
}

impl fmt::Display for Launcher {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "this program was started as one of several ranks ({}={})", self.0, self.1)
    }
}
