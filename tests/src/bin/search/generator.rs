//! The generator's state: the random source, and what is in scope.

use crate::types::Type;
use fastrand::Rng;

/// Some of these are reserved in OpenCL C, and there are few, so that they shadow one another.
const NAMES: [&str; 14] =
    ["x", "y", "v", "t", "int", "float", "kernel", "global", "half", "min", "uint", "x_1", "r#in", "größe"];

/// A variable, or any other place expression.
#[derive(Clone)]
pub struct Binding {
    pub place: String,
    pub ty: Type,
    pub mutable: bool,
}

#[derive(Clone)]
pub struct Callable {
    pub name: String,
    pub params: Vec<Type>,
    pub result: Type,
}

/// Something that a statement may fold a value into.
#[derive(Clone)]
pub struct Sink {
    /// A statement with the holes of a template, for `ty`.
    pub template: String,
    pub ty: Type,
}

#[derive(Clone, Default)]
pub struct Scope {
    pub bindings: Vec<Binding>,
    /// Slices that are only read, are not empty, and have elements of this type.
    pub slices: Vec<(String, Type)>,
    pub callables: Vec<Callable>,
    pub sinks: Vec<Sink>,
    /// Whole statements that leave a loop or go on with it.
    pub jumps: Vec<String>,
    /// What a `return` gives, inside a routine.
    pub result: Option<Type>,
    /// A `u64` that each block folds its variables into, so that none is computed unseen.
    pub digest: Option<&'static str>,
    pub generic: bool,
}

pub struct Generator {
    pub random: Rng,
    pub scope: Scope,
    /// Whether this program may panic. Most do not, since a panic hides everything else.
    pub risky: bool,
    /// Whether its variables are mostly floats, as in the kernels that the back ends optimise hardest.
    numeric: bool,
    pub overflow_checks: bool,
    serial: usize,
}

impl Generator {
    pub fn new(seed: u64, overflow_checks: bool) -> Self {
        let mut random = Rng::with_seed(seed);
        let scope = Scope { generic: random.u8(..10) == 0, ..Scope::default() };
        Self {
            risky: random.u8(..6) == 0,
            numeric: random.u8(..3) == 0,
            random,
            scope,
            overflow_checks,
            serial: 0,
        }
    }

    pub fn one_in(&mut self, chances: u32) -> bool {
        self.random.u32(..chances) == 0
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        self.choose(items.to_vec()).expect("there is something to pick")
    }

    pub fn choose<T>(&mut self, items: Vec<T>) -> Option<T> {
        self.random.choice(items)
    }

    pub fn any_type(&mut self) -> Type {
        match self.random.u8(..4) {
            0 if self.numeric => Type::integer(&mut self.random),
            _ if self.numeric => Type::float(&mut self.random),
            _ => Type::any(&mut self.random, self.scope.generic),
        }
    }

    pub fn element_type(&mut self) -> Type {
        let ty = self.any_type();
        if ty.fits_arrays() { ty } else { self.element_type() }
    }

    /// A name that nothing shadows.
    pub fn unique(&mut self, stem: &str) -> String {
        self.serial += 1;
        format!("{stem}{}", self.serial)
    }

    /// Brings a variable into scope under a common name, other than those in `taken`.
    pub fn declare(&mut self, ty: &Type, mutable: bool, taken: &[String]) -> String {
        let name = self.pick(&NAMES).to_owned();
        if taken.contains(&name) {
            return self.declare(ty, mutable, taken);
        }
        self.bind(&name, ty, mutable);
        name
    }

    pub fn bind(&mut self, place: &str, ty: &Type, mutable: bool) {
        self.scope.bindings.retain(|binding| binding.place != place);
        self.scope.bindings.push(Binding { place: place.to_owned(), ty: ty.clone(), mutable });
    }

    /// Forgets afterwards whatever `inner` brings into scope.
    pub fn scoped<T>(&mut self, inner: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.scope.clone();
        let result = inner(self);
        self.scope = outer;
        result
    }

    /// A scope in which nothing outside is changed or left: a closure's, or a match guard's.
    pub fn frozen<T>(&mut self, inner: impl FnOnce(&mut Self) -> T) -> T {
        self.scoped(|this| {
            this.scope.bindings.iter_mut().for_each(|binding| binding.mutable = false);
            this.scope.sinks.clear();
            this.scope.jumps.clear();
            (this.scope.result, this.scope.digest) = (None, None);
            inner(this)
        })
    }

    /// Every binding and every part of one.
    pub fn places(&self) -> Vec<Binding> {
        let mut places = self.scope.bindings.clone();
        let mut next = 0;
        while let Some(Binding { place, ty, mutable }) = places.get(next).cloned() {
            places.extend(ty.parts().into_iter().map(|(step, ty)| Binding {
                place: format!("{place}{step}"),
                ty,
                mutable,
            }));
            next += 1;
        }
        places
    }
}
