//! Reads the value of a constant that a kernel names.

use super::answer::Answer;
use super::describer::{CAPTURES, Describe, Describer, Fill, Filling, conjure};
use super::slot::{Slot, by_tier};
use super::types::{Element, Ty};
use super::{leaves, registry};

/// A constant, or else the routine that a path names.
pub struct Constant(Result<Filling, Describe>);

impl Fill for Constant {
    fn fill(self, describer: &mut Describer) -> Filling {
        self.0.unwrap_or_else(|describe| match describe(describer) {
            Filling::Routine(routine) => Filling::Function(routine),
            other => other,
        })
    }
}

/// Gives the address of a constant's elements, and their number if it is a reference to several.
pub type Open<T> = fn(&T) -> (*const u8, Option<usize>);

/// Lends a constant to a closure.
type Reader<T> = fn(&mut dyn FnMut(&T));

by_tier! {
    /// The elements of a constant that is a table, or else the constant itself.
    table:
    0 ['a, T] &'a [T] => () -> (Slot<T>, Open<&'a [T]>) { (Slot::new(), |table| (table.as_ptr().cast(), Some(table.len()))) }
    1 ['a, T, const N: usize] &'a [T; N] => () -> (Slot<T>, Open<&'a [T; N]>) { (Slot::new(), |table| (table.as_ptr().cast(), Some(N))) }
    2 [T] T => () -> (Slot<T>, Open<T>) { (Slot::new(), |value| (std::ptr::from_ref(value).cast(), None)) }
}

impl<V> Answer<V, Element> {
    #[inline(always)]
    pub fn constant<T, F: Fn(&mut dyn FnMut(&T))>(
        self,
        open: Open<T>,
        _reader: Slot<F>,
    ) -> Answer<V, Constant> {
        Answer::new(read_through(self.0, open, |sink| {
            if let Some(reader) = conjure::<F>() {
                reader(sink)
            }
        }))
    }
}

/// One copy serves all the constants of a type.
#[inline(never)]
fn read_through<T>(element: Element, open: Open<T>, reader: Reader<T>) -> Constant {
    let mut constant = Constant(Ok(Filling::Unusable(CAPTURES.into())));
    reader(&mut |value| constant = read_constant(element, open(value)));
    constant
}

fn read_constant(element: Element, (address, len): (*const u8, Option<usize>)) -> Constant {
    let (ty, mut leaves) =
        (len.map_or(element.ty().clone(), |len| Ty::Array(element.ty().clone().into(), len)), Vec::new());
    if ty.obstacle().is_none() {
        // SAFETY: the constant is borrowed, and has this type.
        unsafe { leaves::read(&ty, address, &mut leaves) };
    }
    Constant(registry::function((element.id)()).map_or(Ok(Filling::Value(ty, leaves)), Err))
}
