//! Switches for those who work on the back end. Tests run every kind of code that it could generate, at any size.

use crate::Error;
use kernels_gen::cpu::{self, Hints, Isa, Nest, Way};
use std::cell::{Cell, RefCell};
use std::sync::LazyLock;

thread_local! {
    /// `HETDSL_CPU_VARIANT` does for a whole program what [`with_cpu_variant`] does for a closure.
    static WANTED: Cell<Option<usize>> = Cell::new(std::env::var("HETDSL_CPU_VARIANT").ok().and_then(|text| text.parse().ok()));
    static SEEN: RefCell<Variants> = RefCell::default();
}

/// What the launches under [`with_cpu_variant`] had to choose from.
#[derive(Clone, Debug, Default)]
pub struct Variants {
    /// The most that one of them had.
    pub count: usize,
    /// What each of them ran.
    pub picked: Vec<String>,
}

pub(super) struct Forced {
    /// Whether all integer parameters are constants, or none.
    pub specialises: bool,
    count: usize,
    description: String,
}

/// Runs `body` with each of this thread's CPU launches as its `index`-th variant, counted round and round.
pub fn with_cpu_variant<R>(index: usize, body: impl FnOnce() -> R) -> (R, Variants) {
    let _outer = scopeguard::guard(WANTED.replace(Some(index)), |outer| WANTED.set(outer));
    SEEN.take();
    (body(), SEEN.take())
}

pub(super) fn variant() -> Option<usize> {
    WANTED.get()
}

pub(super) fn note(forced: &Forced) {
    SEEN.with_borrow_mut(|seen| {
        seen.count = seen.count.max(forced.count);
        if !seen.picked.contains(&forced.description) {
            seen.picked.push(forced.description.clone());
        }
    });
}

/// Those that this processor has, the best first. `HETDSL_ISA` leaves only the one that it names.
pub(super) fn instruction_sets() -> Result<&'static [Isa], Error> {
    static ALL: LazyLock<Vec<Isa>> = LazyLock::new(|| {
        let is_wanted = |isa: &Isa| {
            crate::variable("HETDSL_ISA").is_none_or(|name| name.eq_ignore_ascii_case(format!("{isa:?}")))
        };
        Isa::available().into_iter().filter(is_wanted).collect()
    });
    let lack =
        "hetdsl generates code for AVX-512, AVX2 with FMA and AArch64, and this processor has none of them";
    if ALL.is_empty() { Err(Error::new(lack)) } else { Ok(&ALL) }
}

/// A variant is an instruction set, a schedule or a pipeline, and a way with constants.
pub(super) fn pick(
    nest: Nest,
    sets: &[Isa],
    hints: Option<&Hints>,
    index: usize,
) -> (Isa, Way, Option<Forced>) {
    let (isa, rest) = (sets[index % sets.len()], index / sets.len());
    let (specialises, mut ways) = (rest.is_multiple_of(2), cpu::every_way(Nest { isa, ..nest }, hints));
    let (count, way) = (2 * sets.len() * ways.len(), ways.swap_remove(rest / 2 % ways.len()));
    let what = match &way {
        Way::Direct(choice) => format!("{:?}", choice.schedule),
        Way::Staged(pipeline) => {
            format!("{:?}", Vec::from_iter(pipeline.stages.iter().map(|(kernel, _)| &kernel.name)))
        }
    };
    let description = format!("{isa:?}, {} constants, {what}", if specialises { "with" } else { "without" });
    (isa, way, Some(Forced { specialises, count, description }))
}
