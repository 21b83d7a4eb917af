//! The host variables in scope at a point of an `#[offload]` function, and what their declarations reveal.

use super::tokens::{as_ident, name, pattern_variables};
use proc_macro2::Ident;
use std::rc::Rc;

/// A variable's name as `macro_rules!` hygiene sees it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Name {
    pub text: String,
    /// Which expansion wrote it. A span shows this only in its `Debug` form, `#7 bytes(..)`.
    context: String,
}

impl Name {
    pub fn of(ident: &Ident) -> Name {
        let span = format!("{:?}", ident.span());
        let context =
            span.strip_prefix('#').and_then(|rest| rest.split(' ').next()).unwrap_or_default().into();
        Name { text: name(ident), context }
    }

    /// The position of the first of `candidates`, innermost first, that this name means. Procedural macros make
    /// contexts that hide nothing, so a name with no exact match goes by its text.
    pub fn resolve<'n>(&self, mut candidates: impl Iterator<Item = &'n Name> + Clone) -> Option<usize> {
        let exact = candidates.clone().position(|other| other == self);
        exact.or_else(|| candidates.position(|other| other.text == self.text))
    }
}

/// Identifies a binding across passes over copies of one function.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct BindingId {
    pub name: Name,
    pub position: (usize, usize),
}

impl BindingId {
    pub fn of(ident: &Ident) -> BindingId {
        let start = ident.span().start();
        BindingId { name: Name::of(ident), position: (start.line, start.column) }
    }
}

#[derive(Clone)]
pub struct Binding {
    pub id: BindingId,
    pub ident: Ident,
    pub kind: Kind,
    pub mutable: bool,
    pub form: Form,
    /// Its written type, or a guess with `_` for what is unknown.
    pub ty: Option<Rc<syn::Type>>,
}

#[derive(Clone)]
pub enum Kind {
    /// `&[T]` or `&mut [T]`.
    Slice {
        mutable: bool,
    },
    Vec,
    /// `a..b`.
    Range,
    Closure(Rc<Closure>),
    /// Declared without a value, and not mentioned by host code since.
    Unset,
    Other,
}

pub struct Closure {
    pub expr: syn::ExprClosure,
    /// The bindings that its free names had where it was written.
    pub free: Vec<(String, Option<BindingId>)>,
}

/// What the variable holds in the generated code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// What the user wrote.
    Plain,
    /// The runtime's stand-in, whose data may be on a device: a `&Slice<T>` or a `Local<T>`.
    Handle,
    /// A reference to the user's `Vec`, in a kernel's serial copy.
    Borrowed,
}

impl Binding {
    pub fn new(ident: &Ident, mutable: bool) -> Binding {
        Binding {
            id: BindingId::of(ident),
            ident: ident.clone(),
            kind: Kind::Other,
            mutable,
            form: Form::Plain,
            ty: None,
        }
    }

    pub fn name(&self) -> &str {
        &self.id.name.text
    }

    pub fn is_array(&self) -> bool {
        matches!(self.kind, Kind::Slice { .. } | Kind::Vec)
    }

    /// Whether it is a reference, and if so a mutable one, as far as its declaration shows.
    pub fn borrows(&self) -> Option<bool> {
        match self.ty.as_deref().map(super::tokens::bare_type) {
            Some(syn::Type::Reference(reference)) => Some(reference.mutability.is_some()),
            _ => None,
        }
    }

    /// Whether it is surely a number or a `bool`.
    pub fn is_scalar(&self) -> bool {
        matches!(self.ty.as_deref(), Some(syn::Type::Path(ty)) if super::tokens::is_primitive(&super::tokens::last_name(&ty.path)))
    }
}

#[derive(Clone, Default)]
pub struct Scope {
    bindings: Vec<Binding>,
}

impl Scope {
    /// Innermost first.
    pub fn bindings(&self) -> impl Iterator<Item = &Binding> + Clone {
        self.bindings.iter().rev()
    }

    pub fn lookup(&self, ident: &Ident) -> Option<&Binding> {
        self.bindings().nth(Name::of(ident).resolve(self.bindings().map(|binding| &binding.id.name))?)
    }

    /// The innermost binding with this spelling, for a name that was found among tokens.
    pub fn spelled(&self, name: &str) -> Option<&Binding> {
        self.bindings().find(|binding| binding.name() == name)
    }

    /// The binding that `expr` names, if it is a bare variable.
    pub fn variable(&self, expr: &syn::Expr) -> Option<&Binding> {
        self.lookup(as_ident(expr)?)
    }

    pub fn bind(&mut self, binding: Binding) {
        self.bindings.push(binding);
    }

    /// Binds a pattern's variables, of which nothing is known.
    pub fn bind_pattern(&mut self, pat: &syn::Pat) {
        self.bindings
            .extend(pattern_variables(pat).iter().map(|(ident, mutable)| Binding::new(ident, *mutable)));
    }

    /// Notes that host code may have given a variable its first value.
    pub fn touch(&mut self, name: &str) {
        for binding in self.bindings.iter_mut().filter(|binding| binding.name() == name) {
            if matches!(binding.kind, Kind::Unset) {
                binding.kind = Kind::Other;
            }
        }
    }

    /// A mark to give to [`Scope::leave`] at the end of a block.
    pub fn enter(&self) -> usize {
        self.bindings.len()
    }

    pub fn leave(&mut self, mark: usize) {
        self.bindings.truncate(mark);
    }

    /// Whether `id` was bound before `mark` was taken.
    pub fn bound_before(&self, id: &BindingId, mark: usize) -> bool {
        self.bindings[..mark].iter().any(|binding| binding.id == *id)
    }
}
