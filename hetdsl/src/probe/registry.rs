//! What is known at run time of types and routines, for generic code whose bounds do not show it.

use super::answer::{Answer, Missing};
use super::describer::Describe;
use super::routine::{Method, Owner, Routine};
use super::slot::{Pair, Slot};
use super::types::{DeviceType, Element, Foreign, opaque};
use kernels_gen::builtins::Family;
use num_complex::Complex;
use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::{LazyLock, PoisonError, RwLock, RwLockReadGuard};

pub use inventory::submit;

/// Adds to the registry, before that is first used.
pub struct Registration(pub fn(&mut Registry));

inventory::collect!(Registration);

/// What an item falls back on where its bounds rule `f32` or `f64` out.
pub trait Unregistered: Sized {
    fn register(self, _: &mut Registry) {}
}

impl<T> Unregistered for T {}

#[derive(Default)]
pub struct Registry {
    types: HashMap<TypeId, KnownType>,
    /// By the type and the key of the name.
    methods: HashMap<(TypeId, u64), Vec<KnownMethod>>,
    functions: HashMap<TypeId, Describe>,
}

pub(crate) struct KnownType {
    pub element: Element,
    /// Those that are built in for it.
    pub families: Vec<Family>,
    /// How a launch takes a struct apart. That is the business of the code above this.
    pub lend: Option<&'static (dyn Any + Sync)>,
}

struct KnownMethod {
    owner: u64,
    /// The types of the arguments, if they choose among routines.
    inputs: Option<TypeId>,
    describe: Describe,
}

static REGISTRY: LazyLock<RwLock<Registry>> = LazyLock::new(|| {
    use Family::*;
    let mut registry = Registry::default();
    macro_rules! numbers {
        ($families:tt $($ty:ty),*) => {$(
            registry.add::<$ty>(Element::new::<$ty>(<$ty as DeviceType>::ty), $families.into(), None);
            registry.add::<&$ty>(Element::new::<&$ty>(<&$ty as DeviceType>::ty), $families.into(), None);
        )*};
    }
    numbers!([Arithmetic, Clone, PartialEq, PartialOrd, Ord, Extreme] bool, u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, char);
    numbers!([Arithmetic, Clone, PartialEq, PartialOrd, Extreme] f32, f64);
    numbers!([Arithmetic, Clone, PartialEq] Complex<f32>, Complex<f64>);
    inventory::iter::<Registration>.into_iter().for_each(|registration| registration.0(&mut registry));
    RwLock::new(registry)
});

fn registry() -> RwLockReadGuard<'static, Registry> {
    REGISTRY.read().unwrap_or_else(PoisonError::into_inner)
}

impl Registry {
    pub(crate) fn add<T>(
        &mut self,
        element: Element,
        families: Vec<Family>,
        lend: Option<&'static (dyn Any + Sync)>,
    ) {
        self.types.entry(typeid::of::<T>()).or_insert(KnownType { element, families, lend });
    }

    pub fn foreign<T: Foreign<K>, K>(&mut self) {
        self.add::<T>(Element::new::<T>(T::ty), Vec::new(), None);
    }

    pub fn routine<R: Routine, F>(&mut self, _function: F) {
        self.functions.insert(typeid::of::<F>(), R::describe);
    }

    pub fn method<
        const NAME: u64,
        const OWNER: u64,
        K,
        I,
        T: Method<NAME, Owner<OWNER>, K, Pair<I, ()>> + ?Sized,
    >(
        &mut self,
        is_exact: bool,
    ) {
        let known =
            KnownMethod { owner: OWNER, inputs: is_exact.then(typeid::of::<I>), describe: T::describe };
        self.methods.entry((typeid::of::<T>(), NAME)).or_default().push(known);
    }
}

/// Makes a type that a generic struct holds known to the struct's own generic code.
pub fn introduce<T: DeviceType>() {
    REGISTRY.write().unwrap_or_else(PoisonError::into_inner).add::<T>(
        Element::new::<T>(T::ty),
        Vec::new(),
        None,
    );
}

impl<T: ?Sized> Slot<T> {
    pub fn registered(self) -> Answer<Missing, Element> {
        let unknown = Element { describe: opaque::<T>, id: typeid::of::<T>, size: 0 };
        Answer::new(with_type(typeid::of::<T>(), |known| known.element).unwrap_or(unknown))
    }
}

pub(crate) fn with_type<R>(id: TypeId, look: impl FnOnce(&KnownType) -> R) -> Option<R> {
    registry().types.get(&id).map(look)
}

pub(super) fn has(id: TypeId, family: Family) -> bool {
    with_type(id, |known| known.families.contains(&family)).unwrap_or(false)
}

pub(crate) fn function(id: TypeId) -> Option<Describe> {
    registry().functions.get(&id).copied()
}

/// The one method of a trait that fits.
pub(super) fn method(subject: TypeId, name: u64, owner: Option<u64>, inputs: TypeId) -> Option<Describe> {
    let registry = registry();
    let fits = |known: &&KnownMethod| {
        owner.is_none_or(|owner| owner == known.owner) && known.inputs.is_none_or(|exact| exact == inputs)
    };
    let mut found = registry.methods.get(&(subject, name))?.iter().filter(fits);
    found.next().filter(|_| found.next().is_none()).map(|known| known.describe)
}
