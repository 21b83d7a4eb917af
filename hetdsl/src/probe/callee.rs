//! Chooses what an operator, a method or a call means in a kernel by the real types involved.

use super::answer::{Answer, Found, Missing};
use super::builtin::{Builtin, Ndarray, Sequence, family};
use super::describer::Callee;
use super::guard::Unopposed;
use super::registry;
use super::routine::{Method, Name, Owner, Routine};
use super::slot::{Pair, Pointer, Slot, by_tier};
use family::Family;
use kernels_gen::builtins::{Family as Kind, key};
use std::any::{TypeId, type_name};
use std::marker::PhantomData;
use std::ops::Deref;

/// What a callee's name means as a type when no routine has put a struct of that name beside itself.
pub struct PlainFunction;

impl PlainFunction {
    pub fn __hetdsl_tie<F>(_: Slot<F>, function: F) -> F {
        function
    }
}

by_tier! {
    routine:
    0 [T: Routine] T => () -> Answer<Found, Callee> { Answer::new(Callee::Routine(T::describe)) }
    1 [T] T => () -> Answer<Missing, Callee> {
        Answer::new(registry::function(typeid::of::<T>()).map_or(Callee::Missing(""), Callee::Routine))
    }
}

fn dereferenced<V, T: ?Sized>() -> Answer<V, Callee> {
    let find =
        |(name, owner)| registry::method(typeid::of::<T>(), key(name), Some(key(owner)), typeid::of::<()>());
    Answer::new(Callee::Dereferenced(
        type_name::<T>(),
        [("deref", "Deref"), ("deref_mut", "DerefMut")].map(find),
    ))
}

by_tier! {
    /// What `*` means. On a standard pointer it only follows that, and on an array it gives the elements.
    pointer:
    0 [T: Pointer] T => () -> Answer<Found, Callee> { Answer::new(Callee::Builtin) }
    1 [T: Builtin<family::Plain, ()> + ?Sized] T => () -> Answer<Found, Callee> { Answer::new(Callee::Builtin) }
    2 [T: Deref + ?Sized] T where [T::Target: Sequence] => () -> Answer<Found, Callee> { dereferenced::<_, T>() }
    3 [T: ?Sized] T => () -> Answer<Missing, Callee> {
        match dereferenced::<Missing, T>() {
            Answer(Callee::Dereferenced(ty, [None, _]), _) => Answer::new(Callee::Missing(ty)),
            described => described,
        }
    }
}

pub struct AnyOwner;

/// A call of a method of `T` that must come from `W`. Its family is `F`, its other operand is `R`, and its signature is
/// `A`. An impl that is found gives `O` and `K`.
pub struct Call<const NAME: u64, T: ?Sized, F, W, R: ?Sized, A, O, K>(
    PhantomData<(F, W, A, O, K)>,
    PhantomData<T>,
    PhantomData<R>,
);

impl<T: ?Sized> Slot<T> {
    #[inline(always)]
    pub fn callee<const NAME: u64, F, W, R: ?Sized, A, O, K>(
        self,
        _: Name<NAME>,
        _: F,
        _: W,
        _: Slot<R>,
        _: Slot<A>,
    ) -> Slot<Call<NAME, T, F, W, R, A, O, K>> {
        Slot::new()
    }
}

by_tier! {
    /// Whether a type has a built-in `clone`, or comparison with itself. The registry asks this as it is made.
    derives:
    0 [T: Builtin<F, T>, F] Pair<T, F> => () -> bool { true }
    1 [T] T => () -> bool { false }
}

/// Tells [`AnyOwner`] from an [`Owner`].
pub trait Wanted {
    const KEY: Option<u64>;
}

impl Wanted for AnyOwner {
    const KEY: Option<u64> = None;
}

impl<const KEY: u64> Wanted for Owner<KEY> {
    const KEY: Option<u64> = Some(KEY);
}

/// The families whose methods a wrapper has by dereferencing.
pub trait Inherited {}

impl Inherited for family::Plain {}
impl Inherited for family::Index {}

/// What the registry has, or else the built-in meaning if the bounds on a generic type show that to be the one.
fn looked_up<const NAME: u64, T: ?Sized, F: Family, W: Wanted, R: ?Sized, I: ?Sized>(
    bounds_vouch: bool,
) -> Answer<Missing, Callee> {
    let ids = [typeid::of::<T>(), typeid::of::<R>(), typeid::of::<I>()];
    Answer::new(look_up(NAME, F::KIND, W::KEY, ids, type_name::<T>(), bounds_vouch))
}

#[inline(never)]
fn look_up(
    name: u64,
    family: Kind,
    owner: Option<u64>,
    [subject, other, arguments]: [TypeId; 3],
    ty: &'static str,
    bounds_vouch: bool,
) -> Callee {
    let is_builtin = match family {
        Kind::Custom | Kind::Index => false,
        Kind::Plain | Kind::Float => bounds_vouch && registry::has(subject, Kind::Arithmetic),
        Kind::Arithmetic => [subject, other].iter().all(|&operand| registry::has(operand, Kind::Arithmetic)),
        derived => subject == other && registry::has(subject, derived),
    };
    let fallback = if is_builtin { Callee::Builtin } else { Callee::Missing(ty) };
    registry::method(subject, name, owner, arguments).map_or(fallback, Callee::Routine)
}

by_tier! {
    find:
    0 [const N: u64, T: Method<N, Owner<0>, K, A> + ?Sized, F, R: ?Sized, A, K] Call<N, T, F, AnyOwner, R, A, (), K> => () -> Answer<T::Verdict, Callee> {
        Answer::new(Callee::Routine(T::describe))
    }
    0 [const N: u64, const O: u64, T: Method<N, Owner<O>, K, A> + ?Sized, F, R: ?Sized, A, K] Call<N, T, F, Owner<O>, R, A, (), K> => () -> Answer<T::Verdict, Callee> {
        Answer::new(Callee::Routine(T::describe))
    }
    1 [const N: u64, T: Method<N, O, K, A> + ?Sized, F, R: ?Sized, A, O, K] Call<N, T, F, AnyOwner, R, A, O, K> => () -> Answer<T::Verdict, Callee> {
        Answer::new(if T::is_hidden() { Callee::Missing(type_name::<T>()) } else { Callee::Routine(T::describe) })
    }
    2 [const N: u64, T: Builtin<F, R> + ?Sized, F, W, R: ?Sized, A] Call<N, T, F, W, R, A, (), ()> => () -> Answer<Found, Callee> {
        Answer::new(Callee::Builtin)
    }
    3 [const N: u64, T: std::ops::Index<R> + ?Sized, W, R, A] Call<N, T, family::Index, W, R, A, (), ()> => () -> Answer<Missing, Callee> {
        Answer::new(Callee::Missing(type_name::<T>()))
    }
    3 [const N: u64, T: Ndarray + ?Sized, W, R: ndarray::ScalarOperand, A] Call<N, T, family::Arithmetic, W, R, A, (), ()> => () -> Answer<Found, Callee> {
        Answer::new(Callee::Builtin)
    }
    4 [const N: u64, T: Deref + ?Sized, F: Inherited, W, R: ?Sized, A] Call<N, T, F, W, R, A, (), ()> where [T::Target: Builtin<family::Index, ()>] => () -> Answer<Found, Callee> {
        dereferenced::<_, T>()
    }
    5 [const N: u64, T: num_traits::Float, F: Family, W: Wanted, R: ?Sized, I: ?Sized, X: ?Sized] Call<N, T, F, W, R, Pair<I, X>, (), ()> => () -> Answer<Missing, Callee> {
        looked_up::<N, T, F, W, R, I>(true)
    }
    6 [const N: u64, T: num_traits::Num, W: Wanted, R: ?Sized, I: ?Sized, X: ?Sized] Call<N, T, family::Plain, W, R, Pair<I, X>, (), ()> => () -> Answer<Missing, Callee> {
        looked_up::<N, T, family::Plain, W, R, I>(true)
    }
    7 [const N: u64, T: ?Sized, F: Family, W: Wanted, R: ?Sized, I: ?Sized, X: ?Sized] Call<N, T, F, W, R, Pair<I, X>, (), ()> => () -> Answer<Missing, Callee> {
        // These come from `ToPrimitive` and `Into`, whatever the bound is called.
        let converts = ["from", "to_f32", "to_f64", "to_usize", "to_i32", "to_i64", "to_u32", "to_u8"].iter().any(|name| key(name) == N);
        looked_up::<N, T, F, W, R, I>(converts)
    }
}

impl<V> Answer<V, Callee> {
    pub fn is_builtin(&self) -> bool {
        matches!(self.0, Callee::Builtin | Callee::Dereferenced(..))
    }

    pub fn is_routine(&self) -> bool {
        matches!(self.0, Callee::Routine(_))
    }

    /// The built-in meaning holds only under a condition.
    pub fn provided(self, holds: bool) -> Self {
        if holds || !self.is_builtin() { self } else { Answer::new(Callee::Missing("")) }
    }

    /// `outcome` has the result of the call that the [guard](super::guard) describes.
    pub fn unless_opposed<T>(self, _outcome: Slot<T>) -> Self {
        self.provided(typeid::of::<T>() == typeid::of::<Unopposed>())
    }

    /// A routine holds only if the two types are the same.
    pub fn or_builtin<A: ?Sized, B>(self, _: Slot<A>, _: Slot<B>) -> Self {
        if self.is_routine() && typeid::of::<A>() == typeid::of::<B>() {
            self
        } else {
            Answer::new(Callee::Builtin)
        }
    }

    /// A function that is no routine is built in if its full name starts so.
    pub fn or_standard<F>(self, function: Slot<F>, name: &str) -> Self {
        if self.is_routine() || !function.is_named(&[name]) { self } else { Answer::new(Callee::Builtin) }
    }
}
