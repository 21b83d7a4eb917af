//! What generated code implements for each routine.

use super::describer::{Describer, Filling};

/// One instantiation of a free routine.
pub trait Routine {
    fn describe(describer: &mut Describer) -> Filling;
}

/// A routine in the `impl` block `K`. `NAME` is the [key](kernels_gen::builtins::key) of its name, `O` is its trait,
/// and `A` pairs the types of its arguments with that of its result.
pub trait Method<const NAME: u64, O, K, A> {
    /// [`Found`](super::Found), unless the method cannot be a routine.
    type Verdict;

    fn describe(describer: &mut Describer) -> Filling;

    /// Whether an inherent method of the same name comes before this one of a trait.
    fn is_hidden() -> bool {
        false
    }
}

pub struct Name<const KEY: u64>;

/// A trait, by the key of its name, which is 0 for an inherent method.
pub struct Owner<const KEY: u64>;
