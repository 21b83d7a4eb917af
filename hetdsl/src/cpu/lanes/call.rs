//! A call that a whole group of lanes makes to a routine.

use super::{Bits, Groups, Varying};
use std::marker::PhantomData;

/// The version for lanes of one instantiation of a routine, which takes the tuple `A` and returns `R`.
pub trait InLanes<A: Copy, R: Copy> {
    const EXISTS: bool = false;

    /// # Safety
    /// `lanes` is not empty, and those lanes of `arguments` are set.
    unsafe fn run(_arguments: &Varying<A>, _lanes: Bits, _groups: &mut Groups) -> Varying<R> {
        unreachable!("the caller has seen that there is no such version")
    }
}

/// Stands for any routine that each lane calls for itself.
pub struct LaneByLane;

impl<R: Copy> InLanes<(), R> for LaneByLane {}

/// Gathers each lane's arguments for the routine `I`.
pub struct Call<I, A: Copy>(Varying<A>, PhantomData<I>);

impl<I, A: Copy> Call<I, A> {
    pub const NEW: Self = Self(Varying::EMPTY, PhantomData);

    /// Whether the routine has a version for lanes.
    #[inline(always)]
    pub fn exists<R: Copy>(&self, _results: &Varying<R>) -> bool
    where
        I: InLanes<A, R>,
    {
        I::EXISTS
    }

    #[inline(always)]
    pub fn set(&mut self, lane: usize, (_, arguments): (PhantomData<I>, A)) {
        self.0.set(lane, arguments);
    }

    /// # Safety
    /// `lanes` is not empty, and those lanes have been set.
    #[inline(always)]
    pub unsafe fn run<R: Copy>(&self, lanes: Bits, groups: &mut Groups) -> Varying<R>
    where
        I: InLanes<A, R>,
    {
        // SAFETY: passed on to the caller.
        unsafe { I::run(&self.0, lanes, groups) }
    }
}
