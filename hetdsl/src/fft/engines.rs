//! Chooses, at each call, whether a transform runs as kernels or in rustfft, and plans each on its first use.

use super::in_kernels::Grid;
use crate::launch::advice;
use crate::{Device, Real, opencl};
use std::time::{Duration, Instant};

/// Under `auto`, a plan looks for a GPU once it has spent this long in rustfft.
const START_UP: Duration = Duration::from_millis(20);
/// rustfft is done with a grid of fewer cells before a GPU has started on its passes.
const FEW_CELLS: usize = 1 << 14;

/// The plans for one grid. `C` is the CPU's.
pub struct Engines<T, C> {
    pub shape: Vec<usize>,
    /// As for [`Grid::new`].
    half: Option<usize>,
    in_kernels: Option<Grid<T>>,
    on_cpu: Option<C>,
    time_on_cpu: Duration,
}

pub enum Engine<'a, T, C> {
    Kernels(&'a mut Grid<T>),
    Cpu(&'a mut C),
}

impl<T: Real, C> Engines<T, C> {
    #[track_caller]
    pub fn new(shape: &[usize], is_real: bool) -> Self {
        let cells = shape.iter().try_fold(1usize, |cells, &n| cells.checked_mul(n));
        assert!(
            (1..=3).contains(&shape.len()) && cells.is_some_and(|cells| cells > 0),
            "a transform's shape must be one, two or three lengths from 1 up, not {shape:?}"
        );
        let half = is_real.then(|| shape[shape.len() - 1] / 2 + 1);
        Self { shape: shape.into(), half, in_kernels: None, on_cpu: None, time_on_cpu: Duration::ZERO }
    }

    /// The shape of the spectrum.
    pub fn spectrum(&self) -> Vec<usize> {
        let (&last, leading) = self.shape.split_last().expect("a grid has an axis");
        [leading, &[self.half.unwrap_or(last)]].concat()
    }

    /// Gives `work` the engine for the current device. `plan` makes the CPU's from the two shapes.
    pub fn run(&mut self, plan: fn(&[usize], &[usize]) -> C, work: impl FnOnce(Engine<T, C>)) {
        let current = Device::default();
        // Each pass needs the whole grid, so a group's devices would spend their time on the bus.
        let device = current.members().into_iter().find(|member| member.name() != "cpu").unwrap_or(current);
        if !self.wants_kernels(device) {
            // To a loop round it, a transform is a launch wherever it runs.
            advice::note_launch();
            if self.on_cpu.is_none() {
                self.on_cpu = Some(plan(&self.shape, &self.spectrum()));
            }
            let start = Instant::now();
            work(Engine::Cpu(self.on_cpu.as_mut().expect("it was just planned")));
            self.time_on_cpu += start.elapsed();
            return;
        }
        let grid = Engine::Kernels(self.in_kernels.get_or_insert_with(|| Grid::new(&self.shape, self.half)));
        if device == current {
            work(grid)
        } else {
            device.try_run(|| work(grid)).unwrap_or_else(|error| error.raise())
        }
    }

    fn wants_kernels(&self, device: Device) -> bool {
        match device.name() {
            "seq" | "cpu" => false,
            "auto" => {
                self.shape.iter().product::<usize>() >= FEW_CELLS
                    && (self.time_on_cpu >= START_UP || opencl::opened().next().is_some())
                    && opencl::best_gpu(size_of::<T>() == size_of::<f64>()).is_some()
            }
            _ => true,
        }
    }
}
