//! A launch's captures, and what the linker is told of them.

use super::loan::{Append, Loan, Terms};
use super::new_rows::NewRows;
use crate::launch::arg::{Arg, Home};
use crate::launch::borrowed::Rows;
use crate::launch::layout::Layout;
use crate::memory::Access;
use crate::probe::{self, Describe, Describer, Element, Filling, Ty};
use kernels_gen::ir::CaptureId;
use kernels_gen::link::answers::{Argument, Shape};
use std::rc::Rc;

/// A launch's captures as a forest, parents first. A node's position is its [`CaptureId`].
#[derive(Clone, Default)]
pub struct Args {
    pub(crate) nodes: Vec<Node>,
    /// One for each node, and then those that the launch makes for itself.
    pub(crate) all: Vec<Arg>,
    /// The memory of values that were made for the launch.
    pub(super) copies: Vec<Rc<[u128]>>,
    pub(super) new_rows: Vec<Rc<NewRows>>,
}

#[derive(Clone)]
pub(crate) struct Node {
    pub form: Form,
    pub terms: Terms,
}

#[derive(Clone)]
pub(crate) enum Form {
    Value,
    /// With its length, if that is part of its type.
    Slice(Option<usize>),
    Strided,
    /// If they differ in length, a slice of those follows.
    Rows(Rows),
    /// A `Vec` that may be pushed to, with its address and the means to append. Its length follows.
    Growing(*mut (), Append),
    /// With the address of the flag that says that it has been written.
    Output(*mut bool),
    Struct(&'static [&'static str]),
    /// Its two ends follow.
    Range(bool),
    Routine(Describe),
    /// Its core, what fills its holes, and how many captures follow.
    Closure(&'static [u8], fn(&mut Describer), usize),
    Opaque,
}

impl Form {
    pub(super) fn children(&self) -> usize {
        match self {
            Form::Rows(rows) => rows.is_ragged.into(),
            Form::Growing(..) => 1,
            Form::Range(_) => 2,
            Form::Struct(fields) => fields.len(),
            Form::Closure(.., captures) => *captures,
            _ => 0,
        }
    }
}

impl Args {
    pub(crate) fn clear(&mut self) {
        self.nodes.clear();
        self.all.clear();
        self.copies.clear();
        self.new_rows.clear();
    }

    #[inline(never)]
    pub(super) fn push(
        &mut self,
        form: Form,
        terms: Terms,
        element: Element,
        address: *mut u8,
        layout: Layout,
    ) {
        self.nodes.push(Node { form, terms });
        self.all.push(Arg { element, access: Access::Read, address, layout, home: Home::Host });
    }

    #[inline]
    pub fn value<T: ?Sized>(&mut self, loan: Loan<T>, element: Element) {
        self.push(Form::Value, loan.terms, element, loan.pointer().cast(), Layout::Row(1));
    }

    /// Adds a struct as a value if it is one, and says otherwise that its fields must follow.
    pub fn is_taken_apart<T>(
        &mut self,
        loan: Loan<T>,
        element: Element,
        fields: &'static [&'static str],
    ) -> bool {
        let is_value = !std::mem::needs_drop::<T>() && element.ty().obstacle().is_none();
        self.push(
            if is_value { Form::Value } else { Form::Struct(fields) },
            loan.terms,
            element,
            loan.pointer().cast(),
            Layout::Row(1),
        );
        !is_value
    }

    /// Keeps a copy of some bytes for the launch, and gives its address.
    ///
    /// # Safety
    /// They must be readable.
    pub(super) unsafe fn copy(&mut self, address: *const u8, bytes: usize) -> *mut u8 {
        let mut copy = Rc::new_uninit_slice(bytes.div_ceil(size_of::<u128>()));
        // SAFETY: there is room, and the words are only ever read as what was copied.
        unsafe {
            address.copy_to_nonoverlapping(
                Rc::get_mut(&mut copy).expect("it is new").as_mut_ptr().cast(),
                bytes,
            );
            self.copies.push(copy.assume_init());
        }
        self.copies[self.copies.len() - 1].as_ptr().cast_mut().cast()
    }

    /// Adds numbers that no variable holds.
    pub(super) fn numbers(&mut self, form: Form, terms: Terms, numbers: &[usize]) {
        // SAFETY: they are borrowed.
        let address = unsafe { self.copy(numbers.as_ptr().cast(), size_of_val(numbers)) };
        self.push(
            form,
            terms,
            Element::new::<usize>(<usize as probe::DeviceType>::ty),
            address,
            Layout::Row(numbers.len()),
        );
    }

    /// What tells apart the launches that need different links.
    pub(crate) fn fingerprint(&self) -> impl Iterator<Item = [usize; 3]> {
        self.nodes.iter().zip(&self.all).map(|(Node { form, terms }, arg)| {
            let (kind, detail) = match *form {
                Form::Value => (0, 0),
                Form::Slice(len) => (1, len.unwrap_or(usize::MAX)),
                Form::Strided => (2, 2 * arg.layout.rank() + usize::from(arg.layout.is_standard())),
                Form::Rows(ref rows) => (3, 2 * arg.layout.rank() + usize::from(rows.is_ragged)),
                Form::Routine(describe) => (4, describe as usize),
                // The compiler merges functions whose code is the same, so the core's address counts too.
                Form::Closure(core, fill, _) => (5, fill as usize ^ core.as_ptr().addr().rotate_left(32)),
                _ => (6, form.children()),
            };
            [
                4 * kind + 2 * usize::from(terms.is_mutable) + usize::from(terms.is_pointer),
                detail,
                arg.element.describe as usize,
            ]
        })
    }

    /// The position of each tree's root, and then the end.
    pub(crate) fn roots(&self) -> Vec<usize> {
        std::iter::successors(Some(0), |&root| (root < self.nodes.len()).then(|| self.end_of(root))).collect()
    }

    fn end_of(&self, node: usize) -> usize {
        (0..self.nodes[node].form.children()).fold(node + 1, |child, _| self.end_of(child))
    }

    /// The fields that lead to a node from the root of its tree.
    pub(crate) fn fields_to(&self, node: usize) -> Vec<&'static str> {
        let (mut at, mut fields) =
            (self.roots().into_iter().rfind(|&root| root <= node).unwrap_or(0), Vec::new());
        while at != node {
            let children = std::iter::successors(Some(at + 1), |&child| {
                Some(self.end_of(child)).filter(|&next| next <= node)
            });
            let (position, child) = children.enumerate().last().expect("the node is below this one");
            fields.extend(if let Form::Struct(names) = self.nodes[at].form {
                Some(names[position])
            } else {
                None
            });
            at = child;
        }
        fields
    }

    pub(crate) fn shapes(&self, describer: &mut Describer) -> Vec<Shape> {
        self.roots()
            .split_last()
            .into_iter()
            .flat_map(|(_, roots)| roots)
            .map(|&root| self.shape(root, describer))
            .collect()
    }

    fn shape(&self, node: usize, describer: &mut Describer) -> Shape {
        let (Node { form, terms }, Arg { element, layout, .. }) = (&self.nodes[node], &self.all[node]);
        let (id, next) = (CaptureId(node as u32), CaptureId(node as u32 + 1));
        let argument = || Argument { id, ty: element.ty().clone(), is_mutable: terms.is_mutable };
        let positions = std::iter::successors(Some(node + 1), |&child| {
            (child < self.nodes.len()).then(|| self.end_of(child))
        });
        let children: Vec<_> =
            positions.take(form.children()).map(|child| self.shape(child, describer)).collect();
        let opaque = || {
            Shape::Opaque(match element.ty() {
                Ty::Opaque(name) => name,
                _ if !terms.rows.is_empty() => "Vec of Vecs whose lengths differ so much",
                _ => "value of this type",
            })
        };
        let shape = match *form {
            Form::Value => Shape::Value(argument()),
            Form::Slice(len) => Shape::Slice(argument(), len),
            Form::Strided => {
                Shape::Strided { array: argument(), rank: layout.rank(), is_standard: layout.is_standard() }
            }
            Form::Rows(ref rows) => {
                Shape::Rows { array: argument(), rank: layout.rank(), lens: rows.is_ragged.then_some(next) }
            }
            Form::Growing(..) => Shape::Growing(argument(), next),
            Form::Output(_) if can_be_written(element.ty()) => Shape::Output(id),
            Form::Struct(fields) => Shape::Struct(fields.iter().copied().zip(children).collect()),
            Form::Range(inclusive) => {
                children.try_into().map_or_else(|_| opaque(), |ends| Shape::Range(Box::new(ends), inclusive))
            }
            Form::Routine(describe) => match describe(describer) {
                Filling::Routine(routine) => Shape::Function(routine, children),
                _ => opaque(),
            },
            Form::Closure(core, fill, _) => Shape::Function(describer.describe(core, fill).into(), children),
            Form::Output(_) | Form::Opaque => opaque(),
        };
        if terms.is_pointer { Shape::Pointer(shape.into()) } else { shape }
    }
}

fn can_be_written(ty: &Ty) -> bool {
    match ty {
        Ty::Opaque(_) => false,
        Ty::Array(element, _) => can_be_written(element),
        Ty::Struct(record) => record.fields.iter().all(|field| can_be_written(&field.ty)),
        Ty::Enum(choice) => choice.tag.is_some() && choice.variants.iter().all(can_be_written),
        Ty::Scalar(_) | Ty::Code(_) => true,
    }
}
