//! `h[f(i)] += x`, where iterations may hit the same element.
//!
//! A block updates a private copy where the array is small beside the work, which keeps float sums
//! repeatable and threads apart. Otherwise it updates the array atomically.

use super::{Blocks, Footprint, Number, Part, Reducer, Term};

/// The most memory that all the private copies of one array may take.
const PRIVATE_BYTES: usize = 64 << 20;
/// Copies of this size are made however little work there is.
const SMALL_BYTES: usize = 16 << 10;

/// One block's updates from one statement. `P` is the scalar that the statement changes, which may be a field
/// of the array's elements; the copy has a bin for every `P` that would fit in the array's memory.
pub struct Bins<P> {
    op: Reducer,
    first: *mut P,
    mode: Mode<P>,
}

enum Mode<P> {
    /// The launch has one block.
    Direct,
    Private(Vec<P>),
    Atomic,
}

// SAFETY: the pointer is used only by the unsafe methods, whose callers keep their threads apart.
unsafe impl<P: Send> Send for Bins<P> {}

impl<P: Part> Bins<P> {
    pub fn new(op: Reducer, array: impl Footprint, blocks: &Blocks) -> Self {
        let footprint = array.footprint();
        let bytes = footprint.end.addr() - footprint.start.addr();
        let affordable = PRIVATE_BYTES.min((blocks.work() as usize).saturating_mul(size_of::<P>()));
        let mode = if blocks.count() == 1 {
            Mode::Direct
        } else if bytes <= SMALL_BYTES.max(affordable / blocks.count()) {
            Mode::Private(vec![P::identity(op); bytes / size_of::<P>()])
        } else {
            Mode::Atomic
        };
        Self { op, first: footprint.start.cast(), mode }
    }

    /// Combines `value`, or with `subtract` its negation, into `place`. `op` is the one given to `new`.
    ///
    /// # Safety
    /// `place` lies in the array, which only `Bins` touch until the launch ends.
    #[inline(always)]
    pub unsafe fn add<T: Number<Part = P>>(
        &mut self,
        op: Reducer,
        subtract: bool,
        value: impl Term<T>,
        place: *mut T,
    ) {
        let term = if subtract { value.term().negated() } else { value.term() };
        term.parts(|offset, part| {
            let place = place.cast::<P>().wrapping_add(offset);
            match &mut self.mode {
                // SAFETY: no other thread runs this launch.
                Mode::Direct => unsafe { *place = P::combine(op, *place, part) },
                Mode::Private(bins) => {
                    let bin = &mut bins[(place.addr() - self.first.addr()) / size_of::<P>()];
                    *bin = P::combine(op, *bin, part);
                }
                // SAFETY: every block of the launch chose this mode.
                Mode::Atomic => unsafe { P::combine_atomically(op, place, part) },
            }
        });
    }

    /// Combines the private copy into the array.
    ///
    /// # Safety
    /// Nothing else touches the array meanwhile.
    pub unsafe fn merge(self) {
        let Mode::Private(bins) = self.mode else { return };
        for (index, bin) in bins.into_iter().enumerate().filter(|(_, bin)| !bin.is_identity(self.op)) {
            // SAFETY: a bin leaves the identity only by `add`, so a `P` of the array lies here.
            let place = unsafe { &mut *self.first.add(index) };
            *place = P::combine(self.op, *place, bin);
        }
    }
}
