//! Collects rustc's answers for one body, hole by hole, in the order in which the macro numbered them.

use super::answer::Answer;
use super::types::Element;
use kernels_gen::ir::Body;
pub use kernels_gen::link::answers::Filling;
use kernels_gen::link::answers::Instance;
use std::any::TypeId;
use std::collections::HashMap;

pub type Describe = fn(&mut Describer) -> Filling;

#[derive(Clone, Copy)]
pub enum Callee {
    Builtin,
    Routine(Describe),
    /// Built in for what a type dereferences to. These are its name, its `deref` and its `deref_mut`.
    Dereferenced(&'static str, [Option<Describe>; 2]),
    /// With the name of the type that lacks it, if there is one.
    Missing(&'static str),
}

#[derive(Default)]
pub struct Describer {
    instance: Instance,
    /// Each routine so far, by the type of the closure that fills its holes. It is absent until that has ended.
    routines: HashMap<TypeId, Option<Filling>>,
}

/// What can fill a hole.
pub trait Fill {
    fn fill(self, describer: &mut Describer) -> Filling;
}

impl Fill for Element {
    fn fill(self, _: &mut Describer) -> Filling {
        Filling::Type(self.ty().clone())
    }
}

impl Fill for Callee {
    fn fill(self, describer: &mut Describer) -> Filling {
        let Instance { body, holes, .. } = &describer.instance;
        match (self, &body.holes[holes.len()]) {
            (Callee::Builtin, _) => Filling::Builtin,
            (Callee::Routine(describe), _) => describe(describer),
            (Callee::Dereferenced(ty, routines), _) => {
                let unusable = || {
                    Filling::Unusable(format!(
                        "dereference a `{ty}`, unless it and its `Deref` have `#[offload]`"
                    ))
                };
                Filling::Dereferenced(
                    routines
                        .map(|routine| routine.map_or_else(unusable, |describe| describe(describer)))
                        .into(),
                )
            }
            (Callee::Missing(""), name) => {
                Filling::Unusable(format!("call `{name}`, which is neither built in nor a routine"))
            }
            (Callee::Missing(ty), name) => {
                Filling::Unusable(format!("call `{name}` of `{ty}`, which is neither built in nor a routine"))
            }
        }
    }
}

/// A closure that captures nothing, from its type alone.
pub(super) fn conjure<F>() -> Option<F> {
    // SAFETY: it has no bytes, and generated code has made or could make such a closure.
    (size_of::<F>() == 0).then(|| unsafe { std::mem::zeroed() })
}

pub(super) const CAPTURES: &str = "use a variable that a macro has declared, and whose name is capitalised";

/// The closure that the macro wrote to fill a body's holes, as a function whose address tells its instantiation.
pub(crate) fn filler<F: Fn(&mut Describer)>(_: &F) -> fn(&mut Describer) {
    |describer| match conjure::<F>() {
        Some(fill) => fill(describer),
        None => describer.assume(false, CAPTURES),
    }
}

impl Describer {
    pub fn source(&mut self, file: &'static str, overflow_checks: bool) {
        (self.instance.file, self.instance.overflow_checks) = (file, overflow_checks);
    }

    #[inline(always)]
    pub fn push<V>(&mut self, answer: Answer<V, impl Fill>) {
        self.add(answer.0);
    }

    /// A user's crate calls this for every hole, and would spend long on optimising copies of it.
    #[inline(never)]
    fn add(&mut self, answer: impl Fill) {
        let filling = answer.fill(self);
        self.instance.holes.push(filling);
    }

    /// `otherwise` completes "a kernel cannot".
    #[inline(never)]
    pub fn assume(&mut self, holds: bool, otherwise: &str) {
        if !holds {
            self.instance.objection.get_or_insert_with(|| otherwise.into());
        }
    }

    pub fn routine<F: Fn(&mut Describer)>(&mut self, core: &[u8], fill: F) -> Filling {
        self.once(typeid::of::<F>(), core, filler(&fill))
    }

    fn once(&mut self, key: TypeId, core: &[u8], fill: fn(&mut Describer)) -> Filling {
        if let Some(known) = self.routines.get(&key) {
            return known.clone().unwrap_or_else(|| {
                Filling::Unusable("call a routine that calls itself: devices have no stack".into())
            });
        }
        self.routines.insert(key, None);
        let filling = Filling::Routine(self.describe(core, fill).into());
        self.routines.insert(key, Some(filling.clone()));
        filling
    }

    /// The body whose core is `core`, with the answers that `fill` gives.
    pub(crate) fn describe(&mut self, core: &[u8], fill: fn(&mut Describer)) -> Instance {
        let outer = std::mem::replace(
            &mut self.instance,
            Instance { body: Body::decode(core), ..Instance::default() },
        );
        fill(self);
        std::mem::replace(&mut self.instance, outer)
    }
}
