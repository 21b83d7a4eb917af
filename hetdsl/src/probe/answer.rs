//! Answers, and the compile errors for those that a kernel cannot do without.

use super::slot::Slot;
use std::marker::PhantomData;

/// The verdict `V` says whether rustc has found what was asked for. If not, the runtime still may.
#[derive(Clone, Copy)]
pub struct Answer<V, A>(pub(crate) A, pub(super) PhantomData<V>);

#[derive(Clone, Copy)]
pub struct Found;

#[derive(Clone, Copy)]
pub struct Missing;

impl<V, A> Answer<V, A> {
    #[inline(always)]
    pub(crate) fn new(answer: A) -> Self {
        Answer(answer, PhantomData)
    }
}

/// A verdict on the question `Q` about `T` that lets a kernel be built. One that does not needs a trait that nothing
/// has, whose message rustc then shows.
pub trait Usable<T: ?Sized, Q> {}

impl<T: ?Sized, Q> Usable<T, Q> for Found {}

macro_rules! demands {
    ($($demand:ident $question:ident $reason:ident $message:literal $note:literal;)*) => {$(
        pub struct $question;

        #[diagnostic::on_unimplemented(message = $message, label = "used here", note = $note)]
        pub trait $reason {}

        impl<T: ?Sized + $reason> Usable<T, $question> for Missing {}

        impl<T: ?Sized> Slot<T> {
            #[inline(always)]
            pub fn $demand<V: Usable<T, $question>, A>(self, answer: Answer<V, A>) -> Answer<V, A> {
                answer
            }
        }
    )*};
}

demands! {
    demand_ty OfType FitForKernels
        "`{Self}` cannot be used in a kernel"
        "put `#[offload]` on a struct or an enum of yours; take what the loop needs out of any other type beforehand, or describe it with `#[offload(unsafe(foreign = ..))]`; or mark the loop `#[offload(seq)]`";
    demand_method OfMethod HasThisRoutine
        "this function of `{Self}` cannot be called from a kernel: it is neither built in nor a routine"
        "put `#[offload]` on its `impl` block if that is yours; otherwise call it before the loop, write it as a routine, or mark the loop `#[offload(seq)]`";
    demand_operator OfOperator HasThisOperator
        "this operator of `{Self}` cannot be used in a kernel"
        "put `#[offload]` on its `impl` block if that is yours; otherwise write it as a routine, or mark the loop `#[offload(seq)]`";
    demand_comparison OfComparison HasThisComparison
        "this comparison of `{Self}` cannot be used in a kernel"
        "derive it, or put `#[offload]` on the `impl` block that defines it";
    demand_index OfIndex HasThisIndex
        "`{Self}` cannot be indexed in this way in a kernel"
        "put `#[offload]` on the type and on its `Index` and `IndexMut` blocks if they are yours; otherwise borrow a slice of it before the loop";
    demand_iterator OfIterator IsAnArray
        "a kernel cannot loop over `{Self}`"
        "loop over a range, a slice or an ndarray, or mark the loop `#[offload(seq)]`";
    demand_routine OfRoutine IsARoutine
        "this function cannot be called from a kernel, because it is not a routine"
        "mark it `#[offload(routine)]` if it is yours; otherwise call it before the loop, or mark the loop `#[offload(seq)]`";
}
