//! Jobs of several MPI ranks: the solvers, and a user's own loops.

use hetdsl::{Buffer, cluster, offload};
use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::path::Path;
use std::process::{Command, Output};

const HETSOLVE: &str = env!("CARGO_BIN_EXE_hetsolve");

/// A job that hangs is ended, and fails its test.
fn mpirun(ranks: usize, program: impl AsRef<Path>) -> Command {
    let mut command = Command::new("mpirun");
    command.args([
        "--oversubscribe",
        "--allow-run-as-root",
        "--timeout",
        "120",
        "--mca",
        "btl",
        "self,vader",
        "-n",
    ]);
    command.arg(ranks.to_string()).arg(program.as_ref()).env_remove("HETDSL_DEVICE");
    command
}

fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into()
}

/// Runs hetsolve, alone if there is one rank, and gives these files of its results.
fn solve(ranks: usize, arguments: &str, files: &[&str]) -> Vec<Vec<u8>> {
    let out = tempfile::tempdir().unwrap();
    let mut command = if ranks == 1 { Command::new(HETSOLVE) } else { mpirun(ranks, HETSOLVE) };
    let output =
        command.args(arguments.split(' ')).arg("--json").arg("--out").arg(out.path()).output().unwrap();
    assert!(output.status.success(), "{}", stderr(&output));
    let summary: serde_json::Value = serde_json::from_slice(&output.stdout).expect("one rank prints");
    assert_eq!(summary["ranks"], ranks);
    files.iter().map(|file| std::fs::read(out.path().join(file)).unwrap()).collect()
}

#[test]
fn two_three_and_four_ranks_give_one_processs_results() {
    let cases = [
        ("cavity --nx 32 --ny 41 --re 50 --steps 120 --device cpu", &["ux.npy", "uy.npy"][..]),
        ("cavity --nx 45 --ny 19 --re 50 --steps 21 --device cpu --streaming in-place", &["ux.npy"]),
        ("mandelbrot --width 70 --iterations 50 --device cpu", &["iterations.npy"]),
    ];
    for (arguments, files) in cases {
        let alone = solve(1, arguments, files);
        (2..=4)
            .for_each(|ranks| assert!(solve(ranks, arguments, files) == alone, "{ranks} ranks: {arguments}"));
    }
}

#[test]
fn a_checkpoint_goes_from_one_number_of_ranks_to_another() {
    let folder = tempfile::tempdir().unwrap();
    let (case, file) = ("cavity --nx 24 --re 50 --device cpu", folder.path().join("state"));
    solve(3, &format!("{case} --steps 50 --checkpoint-every 0 --checkpoint {}", file.display()), &[]);
    let resumed = solve(2, &format!("{case} --steps 90 --resume {}", file.display()), &["ux.npy"]);
    assert!(resumed == solve(1, &format!("{case} --steps 90"), &["ux.npy"]));
}

/// `ulimit -d` counts the memory that a process may write.
#[test]
#[cfg(target_os = "linux")]
fn ranks_save_and_resume_a_cavity_that_none_of_them_could_hold() {
    let folder = tempfile::tempdir().unwrap();
    // The two arrays of populations take 173 MB.
    let run = |ranks, flags: &str, cap: &str| {
        let case = "cavity --nx 1000 --ny 1200 --re 5000 --precision f64 --device cpu --out .";
        let mut command = mpirun(ranks, "sh");
        command.args(["-c", &format!("ulimit -d {cap}; exec \"$0\" {case} {flags}"), HETSOLVE]);
        command.env("RAYON_NUM_THREADS", "1").current_dir(&folder).output().unwrap()
    };
    let saved = |name| std::fs::read(folder.path().join(name)).unwrap();
    assert!(stderr(&run(1, "--steps 2", "165000")).contains("not enough memory"));
    for (ranks, flags, cap) in [
        (4, "--steps 2 --checkpoint shared", "165000"),
        (3, "--steps 4 --checkpoint shared --resume shared", "165000"),
        (1, "--steps 4 --checkpoint alone", "unlimited"),
    ] {
        let output = run(ranks, flags, cap);
        assert!(output.status.success(), "{flags}: {}", stderr(&output));
    }
    assert!(saved("shared") == saved("alone"));
}

#[test]
fn a_bad_input_is_reported_once_and_ends_the_job() {
    let out = tempfile::tempdir().unwrap();
    for (arguments, cause) in [("cavity --nx 0", "--nx"), ("water", "one process")] {
        let output =
            mpirun(3, HETSOLVE).args(arguments.split(' ')).arg("--out").arg(out.path()).output().unwrap();
        let printed = stderr(&output);
        assert_eq!((output.status.code(), printed.matches("error: ").count()), (Some(2), 1), "{printed}");
        assert!(printed.contains(cause), "{printed}");
    }
}

/// In the test's own process, runs that test again as a job. In each of the job's, calls `body` and exits.
fn job(test: &str, ranks: usize, device: &str, body: impl FnOnce()) -> Output {
    if std::env::var_os("OMPI_COMM_WORLD_SIZE").is_some() {
        cluster::run(body).unwrap();
        std::process::exit(0);
    }
    let mut command = mpirun(ranks, std::env::current_exe().unwrap());
    command.args(["--exact", test, "--nocapture"]).env("HETDSL_DEVICE", device).output().unwrap()
}

#[offload]
fn start(u: &mut [u32]) {
    for k in 0..u.len() {
        u[k] = (k as u32).wrapping_mul(2_654_435_761) >> 8;
    }
}

/// A periodic stencil, two rows deep on one side.
#[offload]
fn mix(from: &[u32], to: &mut [u32], nx: usize, ny: usize) -> (u64, usize) {
    let (mut sum, mut least, mut at) = (1, u32::MAX, 0);
    for j in 0..ny {
        for i in 0..nx {
            let value = from[(j + 2) % ny * nx + i] / 2 + from[(j + ny - 1) % ny * nx + (i + 1) % nx] / 3;
            to[j * nx + i] = value;
            sum += value as u64;
            if value < least {
                least = value;
                at = j * nx + i;
            }
        }
    }
    (sum, at)
}

#[offload]
fn histogram(u: &[u32]) -> Vec<u32> {
    let mut bins = vec![0u32; 7];
    for k in 0..u.len() {
        bins[u[k] as usize % 7] += 1;
    }
    bins
}

#[offload]
fn transpose(from: &[u32], to: &mut [u32], nx: usize, ny: usize) {
    for j in 0..ny {
        for i in 0..nx {
            to[i * ny + j] = from[j * nx + i];
        }
    }
}

fn simulate() -> impl PartialEq {
    let (nx, ny) = (5, 61);
    let (mut now, mut next, mut seen) = (Buffer::filled(0, nx * ny), Buffer::filled(0, nx * ny), Vec::new());
    start(&mut now);
    for step in 0..12 {
        seen.push((mix(&now, &mut next, nx, ny), next[step * 25]));
        next[300 - step] += 1000;
        if step % 2 == 0 { now.copy_from_slice(&next) } else { std::mem::swap(&mut now, &mut next) }
    }
    transpose(&now, &mut next, nx, ny);
    mix(&next, &mut now, nx, ny);
    // The halos that this sends are then out of date.
    mix(&now, &mut next, nx, ny);
    cluster::edit_parts(&mut now, |first, part| {
        part.iter_mut().zip(first as u32..).for_each(|(u, k)| *u += k)
    });
    let mut borrowed = vec![0; nx * ny];
    mix(&now, &mut borrowed, nx, ny);
    (seen, histogram(&now), borrowed, Vec::from(now))
}

#[test]
fn a_users_loops_give_every_rank_plain_rusts_results() {
    let body = || {
        assert!(simulate() == "seq".parse::<hetdsl::Device>().unwrap().run(simulate));
        assert_eq!(cluster::broadcast((cluster::rank(), 0.5f32)), (0, 0.5));
    };
    let has_opencl = "opencl".parse::<hetdsl::Device>().is_ok() || std::env::var_os("CI").is_some();
    let on_opencl = [(2, "opencl"), (2, "cpu,opencl")].into_iter().filter(|_| has_opencl);
    for (ranks, device) in [(2, "cpu"), (3, "cpu"), (4, "cpu")].into_iter().chain(on_opencl) {
        let output = job("a_users_loops_give_every_rank_plain_rusts_results", ranks, device, body);
        assert!(output.status.success(), "{ranks} on {device}: {}", stderr(&output));
    }
}

#[offload]
fn shift(from: &[u32], to: &mut [u32]) {
    for k in 1..to.len() {
        to[k] = from[k - 1];
    }
}

/// Counts each thread's bytes, as a measure of a rank's bookkeeping that no other process disturbs.
struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

thread_local! {
    static ALLOCATED: Cell<usize> = const { Cell::new(0) };
}

// SAFETY: it is the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get() + layout.size());
        // SAFETY: by the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, first: *mut u8, layout: Layout) {
        // SAFETY: by the caller's promise.
        unsafe { System.dealloc(first, layout) }
    }
}

#[test]
fn a_step_costs_a_rank_no_more_among_many_than_among_few() {
    let body = || {
        let len = 64 * cluster::size();
        let (mut a, mut b) = (Buffer::filled(0, len), Buffer::filled(0, len));
        let step = |_| {
            let before = ALLOCATED.get();
            shift(&a, &mut b);
            std::mem::swap(&mut a, &mut b);
            ALLOCATED.get() - before
        };
        // The list of messages under way is of any length, so some steps cost more.
        let least = (0..20).map(step).skip(10).min().unwrap();
        if cluster::rank() == 1 {
            eprintln!("bytes={least};");
        }
    };
    let [few, many] = [3, 8].map(|ranks| {
        let printed =
            stderr(&job("a_step_costs_a_rank_no_more_among_many_than_among_few", ranks, "cpu", body));
        let bytes = printed.split_once("bytes=").and_then(|(_, rest)| rest.split_once(';'));
        bytes.unwrap_or_else(|| panic!("{printed}")).0.parse::<usize>().unwrap()
    });
    assert!(many <= few + few / 8, "{few} and {many}");
}

fn resident_bytes() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    1024 * line.trim().trim_end_matches(" kB").parse::<usize>().unwrap()
}

#[test]
#[cfg(target_os = "linux")]
fn a_rank_holds_only_its_slab() {
    let body = || {
        let (len, before) = (1 << 24, resident_bytes());
        let (mut a, mut b) = (Buffer::filled(0, len), Buffer::filled(0, len));
        start(&mut a);
        shift(&a, &mut b);
        let share = (resident_bytes() - before) as f64 / (2 * 4 * len) as f64;
        assert!((0.25..0.4).contains(&share), "{share}");
        assert_eq!(b[len / 2], a[len / 2 - 1]);
        // This is more than the node has.
        let mut vast = Buffer::filled(7, 1 << 38);
        shift(a.slice(..900), vast.slice_mut(1 << 37..(1 << 37) + 900));
        assert_eq!((vast[(1 << 37) + 899], vast[5]), (a[898], 7));
    };
    let output = job("a_rank_holds_only_its_slab", 4, "cpu", body);
    assert!(output.status.success(), "{}", stderr(&output));
}

#[test]
fn a_rank_that_dies_or_panics_ends_the_job() {
    let body = || {
        let (mut a, mut b) = (Buffer::filled(0, 90), Buffer::filled(0, 90));
        start(&mut a);
        match cluster::size() {
            2 if cluster::rank() == 1 => std::process::abort(),
            // Only the last rank's slab is out of bounds, and catching the panic must not leave the others waiting.
            3 => drop(std::panic::catch_unwind(move || shift(a.slice(..80), &mut b))),
            _ => drop(a.to_vec()),
        }
        cluster::broadcast(0u8);
    };
    for (ranks, words) in [(2, "signal 6"), (3, "rank 2 ends the job")] {
        let output = job("a_rank_that_dies_or_panics_ends_the_job", ranks, "cpu", body);
        assert!(!output.status.success() && stderr(&output).contains(words), "{}", stderr(&output));
    }
}

/// What a program's own use of MPI comes to, in Open MPI's terms.
fn send_or_receive(byte: &mut u8) {
    type Handle = *const u8;
    unsafe extern "C" {
        static ompi_mpi_comm_world: u8;
        static ompi_mpi_byte: u8;
        fn MPI_Send(from: *const u8, count: i32, ty: Handle, peer: i32, tag: i32, ranks: Handle) -> i32;
        fn MPI_Recv(
            to: *mut u8,
            count: i32,
            ty: Handle,
            peer: i32,
            tag: i32,
            ranks: Handle,
            status: usize,
        ) -> i32;
    }
    let (world, ty) = (&raw const ompi_mpi_comm_world, &raw const ompi_mpi_byte);
    // SAFETY: MPI is running, and the message is one byte.
    let status = unsafe {
        if cluster::rank() == 0 {
            MPI_Send(byte, 1, ty, 1, 0, world)
        } else {
            MPI_Recv(byte, 1, ty, 0, 0, world, 0)
        }
    };
    assert_eq!(status, 0);
}

#[test]
fn a_programs_own_message_is_not_taken_for_a_halo() {
    let body = || {
        let (mut a, mut b, mut message) = (Buffer::filled(0, 90), Buffer::filled(0, 90), 0);
        start(&mut a);
        if cluster::rank() == 0 {
            message = 77;
            send_or_receive(&mut message);
        }
        shift(&a, &mut b);
        if cluster::rank() == 1 {
            send_or_receive(&mut message);
        }
        assert_eq!((message, &b[1..]), (77, &a[..89]));
    };
    let output = job("a_programs_own_message_is_not_taken_for_a_halo", 2, "cpu", body);
    assert!(output.status.success(), "{}", stderr(&output));
}

#[test]
fn tasks_that_mpi_does_not_join_are_refused() {
    let out = tempfile::tempdir().unwrap();
    let mut command = Command::new(HETSOLVE);
    command.args(["mandelbrot", "--width", "8", "--out"]).arg(out.path());
    let output = command.env("SLURM_STEP_NUM_TASKS", "4").env("SLURM_PROCID", "0").output().unwrap();
    assert!(!output.status.success() && stderr(&output).contains("MPI sees no other"), "{}", stderr(&output));
}
