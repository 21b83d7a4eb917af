//! Lifts array accesses out of their stretches.
//!
//! In a stretch, each lane's bounds check would be a branch out of the loop, and each store might overlap a
//! load. Out of it, adjacent elements take one check and one copy to or from a `Varying`.

use super::facts::{Borrow, root};
use super::group::{Class, Group};
use crate::cpu::tree::{self, node, take, unit};
use crate::ir::{Expr, ExprKind as K, Stmt, Var};
use proc_macro2::TokenStream;
use quote::quote;

impl Group<'_> {
    /// What is left of `element`, an `Index`, for the current stretch.
    pub fn load(&mut self, mut element: Expr) -> Expr {
        let at = element.at;
        if let Some((array, path)) = self.local_element(&element).filter(|_| !has_literal_index(&element)) {
            self.flush();
            self.stored.insert(array);
            let (cpu, mask, array) = (self.name("__cpu"), self.mask(), self.lanes_of(array));
            let value = path
                .iter()
                .fold(quote!(#array), |array, index| quote!(#cpu::Indexed::element(&#array, &#mask, #index)));
            let var = self.loaded();
            let lanes = self.lanes_of(var);
            self.emit(quote!(#lanes = #value;));
            return node(K::Var(var), at);
        }
        let K::Index(base, index) = &mut element.kind else { unreachable!("not an element") };
        if !self.is_array(base) {
            if matches!(index.kind, K::Int { .. }) {
                **base = self.value(take(base));
            }
            return element;
        }
        let index = self.position(take(index));
        self.read(base, &index)
    }

    /// What is left of an assignment for the current stretch.
    pub fn store(&mut self, mut assignment: Expr) -> Expr {
        let at = assignment.at;
        let compound = matches!(assignment.kind, K::Compound { .. });
        let (K::Assign { place, value } | K::Compound { place, value, .. }) = &mut assignment.kind else {
            unreachable!("not an assignment")
        };
        **value = self.value(take(value));
        let local = self.local_element(place).filter(|_| !has_literal_index(place));
        let lifted = local.is_some() || matches!(&place.kind, K::Index(base, _) if self.is_array(base));
        if !lifted || self.facts.value(value).borrow != Borrow::Data {
            return assignment;
        }
        let mut new = self.mutable(take(value));
        let mut target = take(place);
        if let (K::Index(_, index), None) = (&mut target.kind, &local) {
            **index = self.position(take(index));
        }
        if compound {
            let old = match (&target.kind, &local) {
                (K::Index(base, index), None) => self.read(base, index),
                _ => self.load(target.clone()),
            };
            **value = node(K::Var(new), at);
            new = self.mutable(old);
            **place = node(K::Var(new), at);
            self.push(Stmt::Expr(assignment));
        }
        self.stored.insert(new);
        self.flush();
        match (local, &target.kind) {
            (Some((array, path)), _) => {
                self.stored.insert(array);
                let (array, mask, new) = (self.lanes_of(array), self.mask(), self.lanes_of(new));
                self.emit(quote!(#array #(.element_mut(#path))* .blend(&#mask, &#new);));
            }
            (None, K::Index(base, index)) => self.write(base, index, new),
            _ => unreachable!("not an element"),
        }
        unit(at)
    }

    /// The variable and the indices, if `place` is the same element of an array that each lane has to itself.
    fn local_element(&self, place: &Expr) -> Option<(Var, Vec<TokenStream>)> {
        match &place.kind {
            K::Var(var) if matches!(self.classes.get(var), Some(Class::Varying { .. })) => {
                (self.facts.var(*var).borrow == Borrow::Data).then(|| (*var, Vec::new()))
            }
            K::Index(base, index) if self.is_invariant(index) => {
                let (var, mut path) = self.local_element(base)?;
                path.push(self.printer.expr(index));
                Some((var, path))
            }
            _ => None,
        }
    }

    /// Whether `base` is one array for all lanes, whenever it is evaluated.
    fn is_array(&self, base: &Expr) -> bool {
        let mut fixed = match &base.kind {
            K::Var(var) => return self.classes.get(var) == Some(&Class::Uniform),
            K::Capture(_) | K::Const { .. } => return true,
            K::Field(inner, _) | K::Deref(inner) | K::Index(inner, _) | K::Slice { base: inner, .. } => {
                self.is_array(inner)
            }
            _ => return false,
        };
        let mut is_inner = true;
        base.children(&mut |child| fixed &= std::mem::take(&mut is_inner) || self.is_invariant(child));
        fixed
    }

    /// Evaluates an index. It comes back linear, uniform, or as a variable that has a `Varying`.
    fn position(&mut self, index: Expr) -> Expr {
        let index = self.value(index);
        if self.is_linear_index(&index) || self.is_invariant(&index) {
            return index;
        }
        let (at, scattered) = (index.at, self.is_scattered(&index));
        let var = self.mutable(index);
        self.classes.insert(var, Class::Varying { scattered });
        self.stored.insert(var);
        self.flush();
        node(K::Var(var), at)
    }

    fn is_linear_index(&self, index: &Expr) -> bool {
        match &index.kind {
            K::Array(axes) | K::Tuple(axes) => {
                let varying: Vec<_> = axes.iter().filter(|axis| !self.is_invariant(axis)).collect();
                matches!(varying[..], [axis] if self.linearity(axis) == Some(true))
            }
            _ => self.linearity(index).is_some(),
        }
    }

    fn loaded(&mut self) -> Var {
        let var = self.fresh.var();
        self.declare(var);
        var
    }

    fn read(&mut self, base: &Expr, index: &Expr) -> Expr {
        let constant = !self.facts.changes(base) && self.facts.value(base.root()).borrow == Borrow::Data;
        let element = self.element(base, index);
        let text = element.to_string();
        if let Some(&(_, var)) = self.loads.iter().find(|(loaded, _)| *loaded == text) {
            return node(K::Var(var), index.at);
        }
        self.order_after_pending(base);
        let var = self.loaded();
        self.loads.extend(constant.then_some((text, var)));
        let (lanes, [found, each, groups]) =
            (self.lanes_of(var), ["__found", "__each", "__groups"].map(|name| self.name(name)));
        self.transfer(
            base,
            index,
            false,
            quote!(#found.load(&mut #lanes, #constant, #groups)),
            quote!(#lanes.set(#each, #element)),
        );
        node(K::Var(var), index.at)
    }

    fn write(&mut self, base: &Expr, index: &Expr, value: Var) {
        let (lanes, [found, each, groups]) =
            (self.lanes_of(value), ["__found", "__each", "__groups"].map(|name| self.name(name)));
        let journalled = root(base).is_some_and(|root| self.journalled.contains(&root));
        let element = self.element(base, index);
        let one = quote!(#lanes.store_lane(#each, &raw mut #element, #journalled, #groups));
        self.transfer(base, index, true, quote!(#found.store(&#lanes, #journalled, #groups)), one);
    }

    /// The element of the lane named `__each`.
    fn element(&mut self, base: &Expr, index: &Expr) -> TokenStream {
        let each = self.name("__each");
        let position = self.in_lane(index, quote!(#each));
        self.printer.index(base, position, index.at)
    }

    /// Runs `all` if the running lanes' elements are adjacent, and otherwise `one` for each lane.
    fn transfer(&mut self, base: &Expr, index: &Expr, writes: bool, all: TokenStream, one: TokenStream) {
        let [cpu, lanes, found, each] =
            ["__cpu", "__running", "__found", "__each"].map(|name| self.name(name));
        let mask = self.mask();
        let consecutive = match tree::mentions(index)[..] {
            _ if self.is_linear_index(index) => Some(quote!(true)),
            [var] if self.classes.get(&var) == Some(&Class::Varying { scattered: false }) => {
                let indices = self.lanes_of(var);
                Some(quote!(#indices.is_consecutive(#lanes)))
            }
            _ => None,
        };
        self.cost.helps = true;
        let Some(consecutive) = consecutive else {
            self.cost.serial += self.weight;
            return self.emit(quote!(for #each in #cpu::Mask::each(&#mask) { #one; }));
        };
        self.cost.adjacent += self.weight;
        let ends = [0usize, 1].map(|end| self.in_lane(index, quote!(#lanes.ends()[#end])));
        let find = match (self.printer.shared(base), self.printer.place(base)) {
            (Some(shared), _) => quote!(#shared.find),
            (None, array) if writes => quote!(#array.__hetdsl_find_mut),
            (None, array) => quote!(#array.__hetdsl_find),
        };
        self.emit(quote! {
            let #lanes = #cpu::Mask::bits(&#mask);
            match if #consecutive { let __ends = [#(#ends),*]; #find(#lanes, __ends) } else { ::core::option::Option::None } {
                ::core::option::Option::Some(#found) => #all,
                ::core::option::Option::None => for #each in #lanes.rarely() { #one; },
            }
        });
    }
}

/// The optimiser keeps such an element in a register, with no help.
fn has_literal_index(element: &Expr) -> bool {
    match &element.kind {
        K::Index(base, index) => matches!(index.kind, K::Int { .. }) && has_literal_index(base),
        _ => true,
    }
}
