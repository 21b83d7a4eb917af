//! The hand-written steps between a plan's first pass and its last.

use super::{PassTwin, Role};
use crate::common::twin::{read, value, write};
use crate::{Float, Result};
use hetdsl::fft::Direction::{self, Forward, Inverse};
use hetdsl::fft::passes::{Chirp, Lines, Middle, Plan, Spectrum, Step, Tiled};
use hetdsl::{Buffer, Complex};

type Numbers<T> = Buffer<Complex<T>>;

/// The first two are in the order of [`Direction`].
const KERNELS: [&str; 4] = ["forward", "inverse", "resize", "multiply"];
const RESIZE: usize = 2;
const MULTIPLY: usize = 3;

/// The kernels of each pass in the middle of one plan.
pub struct MiddleTwin(Vec<PassTwin<4>>);

impl MiddleTwin {
    pub fn new<T: Float>(plan: &Plan<T>) -> Result<Self> {
        let passes = plan.middle.steps.iter().flat_map(|step| match step {
            Step::Tiled(tiled) => std::slice::from_ref(tiled),
            Step::Chirped(chirp) => &chirp.passes,
        });
        let spectrum = Spectrum::of(&plan.frequencies);
        let build =
            |tiled: &Tiled<T>| PassTwin::new::<T>((Role::Middle, tiled.pass, spectrum), ("", &[]), KERNELS);
        passes.map(build).collect::<Result<_>>().map(Self)
    }

    /// As [`Middle::run`].
    pub fn run<T: Float>(
        &self,
        Middle { steps, size, scratch }: &mut Middle<T>,
        spectra: &mut Numbers<T>,
        fields: usize,
        direction: Direction,
    ) -> Result<()> {
        let run = |step: &Step<T>| match step {
            Step::Tiled(tiled) => self.transform(tiled, spectra, fields * *size, direction),
            Step::Chirped(chirp) => (0..fields).try_for_each(|field| {
                self.convolve(chirp, (spectra, field * *size, *size), scratch, direction)
            }),
        };
        if direction == Forward {
            steps.iter().try_for_each(run)
        } else {
            steps.iter().rev().try_for_each(run)
        }
    }

    fn transform<T: Float>(
        &self,
        Tiled { pass, roots }: &Tiled<T>,
        data: &mut Numbers<T>,
        size: usize,
        direction: Direction,
    ) -> Result<()> {
        let twin = self.0.iter().find(|twin| twin.pass == *pass).expect("the pass is of this twin's plan");
        assert!(size.is_multiple_of(pass.points() * pass.inner) && size <= data.len());
        let lines = (size / pass.points()) as u32;
        // SAFETY: the arguments match the kernel's, and each group keeps to its own lines, which `data` holds.
        unsafe {
            twin.launch(direction as usize, pass.blocks(size), [write(data), read(roots), value(&lines)])
        }
    }

    /// Of the spectrum of `size` numbers that begins at `start`.
    fn convolve<T: Float>(
        &self,
        chirp: &Chirp<T>,
        (spectra, start, size): (&mut Numbers<T>, usize, usize),
        scratch: &mut Numbers<T>,
        direction: Direction,
    ) -> Result<()> {
        let (lines, [first, last]) = chirp.lines(size, direction);
        let (short, long, count) = (chirp.points, chirp.filter.len(), chirp.padded(size));
        self.resize((scratch, 0), (spectra, start), first, [short, long], lines)?;
        chirp.passes.iter().try_for_each(|tiled| self.transform(tiled, scratch, count, Forward))?;
        let (twin, sizes, sign) =
            (&self.0[0], [count, long, lines.inner].map(|n| n as u32), sign::<T>(lines));
        let arguments = [write(scratch), read(&chirp.filter)].into_iter().chain(sizes.iter().map(value));
        // SAFETY: the arguments match the kernel's, `scratch` holds the lines, and each item changes one number.
        unsafe { twin.launch(MULTIPLY, count.div_ceil(twin.lanes), arguments.chain([value(&sign)])) }?;
        chirp.passes.iter().rev().try_for_each(|tiled| self.transform(tiled, scratch, count, Inverse))?;
        self.resize((spectra, start), (scratch, 0), last, [long, short], lines)
    }

    /// Each array comes with the index at which its lines start.
    fn resize<T: Float>(
        &self,
        (target, target_start): (&mut Numbers<T>, usize),
        (source, source_start): (&Numbers<T>, usize),
        weights: &Numbers<T>,
        [from, to]: [usize; 2],
        lines: Lines,
    ) -> Result<()> {
        let (twin, count, sign) = (&self.0[0], lines.outer * to * lines.inner, sign::<T>(lines));
        assert!(target_start + count <= target.len() && source_start + count / to * from <= source.len());
        let sizes =
            [count, target_start, source_start, weights.len(), from, to, lines.inner].map(|n| n as u32);
        let arguments =
            [write(target), read(source), read(weights)].into_iter().chain(sizes.iter().map(value));
        // SAFETY: the arguments match the kernel's, both arrays hold the lines, and each item writes one number.
        unsafe { twin.launch(RESIZE, count.div_ceil(twin.lanes), arguments.chain([value(&sign)])) }
    }
}

/// The factor of the weights' imaginary parts.
fn sign<T: Float>(lines: Lines) -> T {
    if lines.inverse { -T::one() } else { T::one() }
}
