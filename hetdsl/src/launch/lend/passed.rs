//! Closures that one `#[offload]` function passes to another, whose kernels know only the closure's type.

use super::args::{Args, Form};
use super::loan::Loan;
use crate::launch::layout::Layout;
use crate::probe::{Describer, Slot, bytes_of, filler};
use std::any::TypeId;
use std::cell::{Cell, RefCell};
use std::marker::PhantomData;
use std::rc::Rc;

/// While this lives, kernels on its thread can call the closure that went through [`Self::pass`].
pub struct Passed {
    /// A node for the closure, and then its captures.
    args: Option<Rc<Args>>,
    is_listed: Cell<bool>,
}

struct Listed {
    id: TypeId,
    /// Tell it from another value of its type, which has other captures.
    bytes: Vec<u8>,
    args: Rc<Args>,
}

thread_local! {
    static LISTED: RefCell<Vec<Listed>> = const { RefCell::new(Vec::new()) };
}

impl Passed {
    pub fn new(core: &'static [u8], fill: impl Fn(&mut Describer), is_moved: bool, captures: Args) -> Passed {
        let (mut args, element) = (Args::default(), Slot::<()>::new().keyed().ty().element());
        args.push(
            Form::Closure(core, filler(&fill), captures.roots().len() - 1),
            Default::default(),
            element,
            std::ptr::null_mut(),
            Layout::Row(0),
        );
        args.extend(&captures);
        let mut is_usable = true;
        for node in 1..args.nodes.len() {
            let (arg, terms) = (args.all[node], args.nodes[node].terms);
            args.nodes[node].terms.is_mutable = false;
            match args.nodes[node].form {
                // A `move` closure takes these from where they are now.
                Form::Value | Form::Slice(Some(_)) => {
                    // SAFETY: the variable is still there.
                    args.all[node].address =
                        unsafe { args.copy(arg.address, arg.layout.span() * arg.element.size) };
                }
                Form::Slice(None) | Form::Strided | Form::Rows(_) => {
                    is_usable &= terms.is_borrowed || !is_moved
                }
                _ => {}
            }
        }
        Passed { args: is_usable.then(|| args.into()), is_listed: Cell::new(false) }
    }
}

impl Args {
    fn extend(&mut self, other: &Args) {
        self.nodes.extend_from_slice(&other.nodes);
        self.all.extend_from_slice(&other.all);
        self.copies.extend_from_slice(&other.copies);
    }
}

impl Drop for Passed {
    fn drop(&mut self) {
        if let Some(args) = self.args.as_ref().filter(|_| self.is_listed.get()) {
            LISTED.with_borrow_mut(|listed| listed.retain(|known| !Rc::ptr_eq(&known.args, args)));
        }
    }
}

/// Stands for a type, and is invariant so that rustc takes the two for one before it knows either.
pub struct Exactly<F>(PhantomData<fn(F) -> F>);

impl<F> Exactly<F> {
    pub const NEW: Self = Exactly(PhantomData);
}

impl Passed {
    pub fn tell<F>(&self, _: Exactly<F>, closure: F) -> F {
        self.pass(closure)
    }

    pub fn pass<F>(&self, closure: F) -> F {
        self.pass_named(&closure);
        closure
    }

    pub fn pass_named<'f, F>(&self, closure: &'f F) -> &'f F {
        if let Some(args) = self.args.clone() {
            let listed = Listed { id: typeid::of::<F>(), bytes: bytes_of(closure), args };
            self.is_listed.set(LISTED.try_with(|all| all.borrow_mut().push(listed)).is_ok());
        }
        closure
    }
}

/// Says whether the value is such a closure.
pub(super) fn lend(id: TypeId, loan: Loan<()>, args: &mut Args) -> bool {
    let is_it = |listed: &&Listed| {
        // SAFETY: the value has the listed one's type, and so its size.
        let own = || unsafe {
            &*std::ptr::slice_from_raw_parts(
                loan.pointer().cast::<std::mem::MaybeUninit<u8>>(),
                listed.bytes.len(),
            )
        };
        listed.id == id && bytes_of(own()) == listed.bytes
    };
    LISTED
        .try_with(|listed| listed.borrow().iter().rfind(is_it).map(|listed| args.extend(&listed.args)))
        .is_ok_and(|found| found.is_some())
}
