//! Finds the host variables and fields that a kernel uses, and how each must be borrowed.

use super::{Lowerer, Meaning};
use crate::front::scope::{Binding, Kind, Name};
use crate::front::tokens::{as_dereference, bare, field_path, is_capitalised, name, place_root};
use crate::ir::{CaptureId, Expr, Op};
use proc_macro2::{Ident, TokenStream};
use quote::quote;

/// In the order of what the kernel may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    Shared,
    /// It is given away by value, so it is changed through only if it is a mutable reference or view.
    Given,
    Mutable,
    /// It is a `Vec` that is pushed to.
    Push,
    /// It takes a chain's value.
    Output,
}

/// A host variable or a chain of its fields.
#[derive(Clone)]
pub struct HostPath {
    pub root: Ident,
    pub fields: Vec<String>,
    pub need: Need,
    /// Whether the loop may move it.
    pub is_given: bool,
    /// Absent if a macro has declared it.
    pub binding: Option<Binding>,
}

impl HostPath {
    pub fn name(&self) -> String {
        [vec![name(&self.root)], self.fields.clone()].concat().join(".")
    }

    /// The place of its first `fields` fields.
    pub fn prefix(&self, fields: usize) -> TokenStream {
        let member = |field: &String| match field.parse() {
            Ok(index) => syn::Member::Unnamed(syn::Index { index, span: self.root.span() }),
            Err(_) => syn::Member::Named(Ident::new_raw(field, self.root.span())),
        };
        let (root, members) = (&self.root, self.fields[..fields].iter().map(member));
        quote!(#root #(.#members)*)
    }

    pub fn place(&self) -> TokenStream {
        self.prefix(self.fields.len())
    }

    pub fn has_root_of(&self, other: &HostPath) -> bool {
        Name::of(&self.root) == Name::of(&other.root)
    }

    fn encloses(&self, part: &HostPath) -> bool {
        self.has_root_of(part) && part.fields.starts_with(&self.fields)
    }
}

impl Lowerer<'_> {
    /// What `expr` names, if it is a host variable or a chain of fields of one.
    pub(super) fn capture(&mut self, expr: &syn::Expr, need: Need) -> Option<Expr> {
        let (root, fields) =
            field_path(expr).filter(|_| as_dereference(expr).is_none() && self.host.is_some())?;
        let binding = match self.meaning(root) {
            Meaning::Host(Binding { kind: Kind::Unset, .. }) if matches!(bare(expr), syn::Expr::Field(_)) => {
                return None;
            }
            Meaning::Host(binding @ Binding { kind: Kind::Unset, .. }) => return Some(self.unset(binding)),
            Meaning::Host(binding) => Some(binding.clone()),
            Meaning::Unknown if !is_capitalised(&name(root)) && !self.is_item(root) => None,
            _ => return None,
        };
        let is_shared =
            binding.as_ref().is_some_and(|binding| binding.borrows() == Some(false) && !binding.mutable);
        let (is_given, need) = (need == Need::Given, if is_shared { Need::Shared } else { need });
        Some(self.add_capture(HostPath { root: root.clone(), fields, need, is_given, binding }))
    }

    /// Whether a place lies in a host array that its declaration allows to be changed.
    pub(super) fn is_in_mutable_array(&self, place: &syn::Expr) -> bool {
        matches!(place_root(place), Some((root, true))
            if matches!(self.meaning(root), Meaning::Host(binding) if binding.borrows().unwrap_or(binding.mutable)))
    }

    pub(super) fn add_capture(&mut self, path: HostPath) -> Expr {
        self.out.paths.push(path);
        Op::Capture(CaptureId(self.out.paths.len() as u32 - 1)).of([])
    }

    fn is_item(&self, ident: &Ident) -> bool {
        self.hints.constant(None, &name(ident)).is_some()
            || self.hints.functions(&name(ident), true).next().is_some()
    }

    fn unset(&mut self, binding: &Binding) -> Expr {
        let known = self.unset.iter().find(|known| known.0 == binding.id.name).map(|known| known.1);
        let declare = || {
            let var = self.var(binding.name());
            self.out.annotations.extend(binding.ty.as_deref().map(|ty| (var, ty.clone())));
            self.unset.push((binding.id.name.clone(), var));
            var
        };
        known.unwrap_or_else(declare).into()
    }

    /// Makes one capture of each path's uses, and of those of its fields.
    pub(super) fn settle_captures(&mut self, value: &mut Expr) {
        let (uses, mut paths) = (std::mem::take(&mut self.out.paths), Vec::<HostPath>::new());
        let mut settled = Vec::new();
        for used in &uses {
            let outermost = uses
                .iter()
                .filter(|whole| whole.encloses(used))
                .min_by_key(|whole| whole.fields.len())
                .unwrap_or(used);
            let id = paths.iter().position(|known| known.encloses(outermost)).unwrap_or(paths.len());
            paths.extend((id == paths.len()).then(|| outermost.clone()));
            let rest = &used.fields[outermost.fields.len()..];
            // Only the `Vec` itself can be pushed to.
            paths[id].need =
                paths[id].need.max(if rest.is_empty() { used.need } else { used.need.min(Need::Mutable) });
            paths[id].is_given |= used.is_given;
            settled.push(rest.iter().fold(Op::Capture(CaptureId(id as u32)).of([]), Expr::field));
        }
        fn replace(expr: &mut Expr, settled: &[Expr]) {
            match &mut expr.op {
                Op::Capture(id) => return *expr = Expr { at: expr.at, ..settled[id.index()].clone() },
                Op::For(head) => head.clauses.cache.iter_mut().for_each(|array| replace(array, settled)),
                _ => {}
            }
            expr.args.iter_mut().for_each(|arg| replace(arg, settled));
        }
        replace(value, &settled);
        self.out.body.captures =
            paths.iter().map(|path| path.name().trim_start_matches("__").into()).collect();
        self.out.paths = paths;
    }
}
