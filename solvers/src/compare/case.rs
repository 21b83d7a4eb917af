//! How a benchmark describes itself: the work, and the versions that do it. A [`Case`] gives each version
//! a state of its own and checks its result against the first version's before it may be timed.
//!
//! To add a row, write a function like those in `micro/` and list it in `BENCHMARKS`.

use crate::common::target::OpenCl;
use crate::{Error, Result};
use clap::ValueEnum;
use hetdsl::Device;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use std::cell::RefCell;
use std::rc::Rc;

/// One core needs about ten seconds for this many operations; more would hold up the whole table.
const HOST_OPERATIONS: f64 = 2e10;

/// Who wrote a version, and for what.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// Plain Rust on one thread
    Serial,
    /// A plain rayon loop
    Rayon,
    /// The offloaded loops
    SingleSource,
    /// OpenCL C
    HandWritten,
    /// A copy of as many bytes, which is the limit for memory-bound work
    Copy,
}

/// What the user asked of one row.
pub struct Setup<'a> {
    /// The benchmark's extent: its elements, its side or its atoms.
    pub size: usize,
    pub opencl: Option<OpenCl>,
    pub skip: &'a [Kind],
}

impl Setup<'_> {
    pub fn wants(&self, kind: Kind) -> bool {
        let is_alone = Device::default().members().len() == 1;
        let can_run = match kind {
            Kind::HandWritten => self.opencl.is_some() && is_alone,
            Kind::Copy => self.opencl.is_none() || is_alone,
            _ => true,
        };
        can_run && !self.skip.contains(&kind)
    }

    /// Checks the memory for arrays, in bytes, that are `shared` and that `each` version has to itself.
    pub fn require_memory(&self, shared: &[f64], each: &[f64]) -> Result<()> {
        // Twins come in several variants, and the copy has arrays as large as the shared ones.
        let kinds = [Kind::Serial, Kind::Rayon, Kind::SingleSource, Kind::HandWritten, Kind::Copy];
        let states = kinds.iter().filter(|&&kind| self.wants(kind)).count() + 2;
        let arrays = [shared, &each.repeat(states), shared].concat();
        let on_gpu = self.opencl.is_some_and(|device| device.is_gpu);
        crate::common::memory::require(&arrays, if on_gpu { arrays.iter().sum() } else { 0.0 })
    }
}

/// What every version does.
#[derive(Clone)]
pub struct Work {
    /// The problem in words, such as `4096² f32`.
    pub shape: String,
    /// What its rate counts, such as `(2e9, "B")`.
    pub amount: (f64, &'static str),
    /// The bytes that it must read and write, if memory bounds it.
    pub bytes: Option<f64>,
    /// Roughly its arithmetic operations, if those bound it.
    pub operations: f64,
    /// The largest [`difference`] at which results agree.
    pub tolerance: f64,
    /// Further runs before results are compared, where one run shows too little.
    pub extra_runs: usize,
    /// How often a run does the work. Times are reported for once.
    pub repeats: usize,
}

impl Default for Work {
    fn default() -> Self {
        let (shape, amount) = (String::new(), (1.0, "run"));
        Self { shape, amount, bytes: None, operations: 0.0, tolerance: 0.0, extra_runs: 0, repeats: 1 }
    }
}

impl Work {
    /// Work that only moves `bytes`, and whose versions agree exactly.
    pub fn streaming(shape: String, bytes: f64) -> Self {
        Self { shape, amount: (bytes, "B"), bytes: Some(bytes), ..Self::default() }
    }
}

/// A version that is ready to be timed.
pub struct Version {
    pub kind: Kind,
    /// What tells it from others of its kind.
    pub variant: String,
    pub lines: Option<usize>,
    /// Does the work once; it need not wait for the device.
    pub run: Box<dyn FnMut() -> Result<()>>,
}

/// A benchmark's checked versions.
pub struct Versions {
    pub work: Work,
    pub list: Vec<Version>,
}

type Run<S> = Box<dyn FnMut(&mut S) -> Result<()>>;

/// Collects the versions of a benchmark whose state is an `S`.
pub struct Case<'a, S> {
    setup: &'a Setup<'a>,
    versions: Versions,
    fresh: Box<dyn Fn() -> Result<S> + 'a>,
    differ: fn(&S, &S) -> f64,
    first: Option<Rc<RefCell<S>>>,
}

impl<'a, S: 'static> Case<'a, S> {
    /// `fresh` makes a state for a version to run on, and `differ` compares the results in two.
    pub fn new(
        setup: &'a Setup,
        work: Work,
        fresh: impl Fn() -> Result<S> + 'a,
        differ: fn(&S, &S) -> f64,
    ) -> Self {
        Self {
            setup,
            versions: Versions { work, list: Vec::new() },
            fresh: Box::new(fresh),
            differ,
            first: None,
        }
    }

    /// Adds the serial version. It runs on the `seq` device, so it may be the single source itself.
    pub fn serial(&mut self, lines: usize, mut run: impl FnMut(&mut S) + 'static) -> Result<()> {
        let seq: Device = "seq".parse()?;
        self.add_plain(Kind::Serial, lines, Box::new(move |state| seq.run(|| run(state))))
    }

    pub fn rayon(&mut self, lines: usize, run: impl FnMut(&mut S) + 'static) -> Result<()> {
        self.add_plain(Kind::Rayon, lines, Box::new(run))
    }

    pub fn single_source(&mut self, lines: usize, run: impl FnMut(&mut S) + 'static) -> Result<()> {
        self.add_plain(Kind::SingleSource, lines, Box::new(run))
    }

    /// Adds `run` as the single source and as the serial version.
    pub fn offloaded(&mut self, lines: usize, run: impl FnMut(&mut S) + Clone + 'static) -> Result<()> {
        self.serial(lines, run.clone())?;
        self.single_source(lines, run)
    }

    /// Adds a twin. `build` compiles it, and is called only on an OpenCL device.
    pub fn hand_written<F: FnMut(&mut S) -> Result<()> + 'static>(
        &mut self,
        variant: &str,
        lines: usize,
        build: impl FnOnce() -> Result<F>,
    ) -> Result<()> {
        self.add(Kind::HandWritten, variant, lines, build)
    }

    /// Adds a twin that shares the work among the current group's devices by itself.
    pub fn hand_split(
        &mut self,
        variant: &str,
        lines: usize,
        run: impl FnMut(&mut S) -> Result<()> + 'static,
    ) -> Result<()> {
        if self.setup.skip.contains(&Kind::HandWritten) {
            return Ok(());
        }
        self.admit(Kind::HandWritten, variant, lines, Box::new(run))
    }

    pub fn finish(self) -> Versions {
        self.versions
    }

    fn add_plain(&mut self, kind: Kind, lines: usize, mut run: Box<dyn FnMut(&mut S)>) -> Result<()> {
        let infallible = move |state: &mut S| {
            run(state);
            Ok(())
        };
        self.add(kind, "", lines, || Ok(infallible))
    }

    /// Adds a version of any kind. `build` is called only if that kind is wanted.
    pub fn add<F: FnMut(&mut S) -> Result<()> + 'static>(
        &mut self,
        kind: Kind,
        variant: &str,
        lines: usize,
        build: impl FnOnce() -> Result<F>,
    ) -> Result<()> {
        if self.wants(kind) { self.admit(kind, variant, lines, Box::new(build()?)) } else { Ok(()) }
    }

    fn wants(&self, kind: Kind) -> bool {
        let work = &self.versions.work;
        let too_slow = match kind {
            Kind::Serial => work.operations > HOST_OPERATIONS,
            Kind::Rayon => work.operations > HOST_OPERATIONS * rayon::current_num_threads() as f64,
            _ => false,
        };
        !too_slow && self.setup.wants(kind)
    }

    /// Checks a version against the first. It takes a box, so that it is compiled once and not for each version.
    fn admit(&mut self, kind: Kind, variant: &str, lines: usize, mut run: Run<S>) -> Result<()> {
        let Versions { work, list } = &mut self.versions;
        let mut state = (self.fresh)()?;
        (0..=work.extra_runs).try_for_each(|_| run(&mut state))?;

        let state = Rc::new(RefCell::new(state));
        let first = self.first.get_or_insert_with(|| state.clone()).clone();
        let run = Box::new({
            let state = state.clone();
            move || run(&mut state.borrow_mut())
        });
        list.push(Version { kind, variant: variant.into(), lines: Some(lines), run });
        let [reference, .., version] = &list[..] else { return Ok(()) };
        match (self.differ)(&first.borrow(), &state.borrow()) {
            gap if gap <= work.tolerance => Ok(()),
            gap => Err(Error::Run(format!(
                "{} and {} differ by {gap:.2e}, where {:e} is allowed",
                reference.label(),
                version.label(),
                work.tolerance
            ))),
        }
    }
}

impl Version {
    pub fn label(&self) -> String {
        let kind = self.kind.to_possible_value().expect("no kind is hidden");
        [kind.get_name(), &self.variant].join(" ").trim_end().into()
    }
}

/// The largest difference between two results, over the first's largest magnitude. NaN is infinitely far.
pub fn difference<T: Copy + Sync + Into<f64>>(expected: &[T], found: &[T]) -> f64 {
    assert_eq!(expected.len(), found.len(), "results have one shape");
    let gap_and_scale = |(&a, &b): (&T, &T)| {
        let gap = (a.into() - b.into()).abs();
        (if gap.is_nan() { f64::INFINITY } else { gap }, a.into().abs())
    };
    let larger = |a: (f64, f64), b: (f64, f64)| (a.0.max(b.0), a.1.max(b.1));
    let (gap, scale) = expected.par_iter().zip(found).map(gap_and_scale).reduce(|| (0.0, 0.0), larger);
    gap / scale.max(f64::MIN_POSITIVE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_with_a_wrong_result_is_not_timed() {
        let setup = Setup { size: 1, opencl: None, skip: &[] };
        for wrong in [2.001, f64::NAN] {
            let work = Work { tolerance: 1e-6, ..Work::default() };
            let mut case = Case::new(&setup, work, || Ok(0.0), |a, b| difference(&[*a], &[*b]));
            case.offloaded(1, |x| *x = 2.0).unwrap();
            let message = case.rayon(1, move |x| *x = wrong).unwrap_err().to_string();
            assert!(message.starts_with("serial and rayon differ"), "{message}");
        }
    }
}
