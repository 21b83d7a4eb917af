//! A build without MPI, started by a launcher of jobs.

use crate::support::Process;

#[test]
fn several_ranks_are_refused_and_one_process_is_not() {
    let process = Process::of(|| {
        let outcome = hetdsl::cluster::run(|| eprintln!("ran"));
        outcome.unwrap_or_else(|error| eprintln!("{error}"));
    });
    let run = |variables: &str| {
        process.run(&variables.split(' ').map(|pair| pair.split_once('=').unwrap()).collect::<Vec<_>>())
    };
    let several = [
        "OMPI_COMM_WORLD_SIZE=2",
        "PMI_SIZE=2",
        "PMIX_RANK=1",
        "SLURM_NTASKS=4 SLURM_PROCID=3",
        "SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=0 PMIX_RANK=0",
    ];
    for variables in several {
        assert!(run(variables).contains("build it with the cargo feature `mpi`"), "{variables}");
    }
    let (batch_script, mpirun_under_srun) =
        ("SLURM_NTASKS=4 SLURM_PROCID=0", "SLURM_STEP_NUM_TASKS=2 OMPI_COMM_WORLD_SIZE=1");
    for variables in [batch_script, mpirun_under_srun, "SLURM_STEP_NUM_TASKS=1", "PMIX_RANK=0"] {
        assert_eq!(run(variables), "ran\n", "{variables}");
    }
}
