//! Gives stores to one launch's arrays in plain host memory, and leaves them with their guards if they may be kept.

use super::arg::{Arg, Home};
use super::borrowed::Borrowed;
use super::keep::{Entry, KEPT, Keeping, release};
use super::lend::{Args, Form};
use super::site::Linked;
use crate::memory::Access;
use std::rc::Rc;

/// The stores of one launch's arrays. Dropping it writes back those that no guard holds.
#[derive(Default)]
pub(crate) struct Held(Vec<Rc<Borrowed>>);

impl Held {
    /// Finds the stores that the arrays already have. If they `may_move`, those that a guard may keep get new ones.
    pub fn arrays(args: &mut Args, may_move: bool) -> Held {
        let (mut held, has_any) =
            (Held::default(), KEPT.try_with(|kept| !kept.borrow().is_empty()).unwrap_or(false));
        for node in 0..args.nodes.len() {
            let (arg, terms) = (args.all[node], args.nodes[node].terms);
            let rows = match &args.nodes[node].form {
                Form::Rows(rows) => Some(rows.clone()),
                Form::Slice(None) | Form::Strided if has_any || may_move && terms.keeping.is_some() => None,
                Form::Value | Form::Slice(_) if has_any => {
                    // It may be a part of an array that is kept.
                    release(|entry| {
                        (terms.is_mutable || entry.array.is_changed())
                            && entry.array.meets(arg.location(), None)
                    });
                    continue;
                }
                _ => continue,
            };
            let is_it = |entry: &Entry| {
                matches!(arg.home, Home::Host) && entry.array.is(arg.location(), rows.as_ref())
            };
            if has_any {
                release(|entry| {
                    !is_it(entry)
                        && (terms.is_mutable || entry.array.is_changed())
                        && entry.array.meets(arg.location(), rows.as_ref())
                });
            }
            let known = KEPT
                .try_with(|kept| {
                    kept.borrow().iter().find(|entry| is_it(entry)).map(|entry| entry.array.clone())
                })
                .ok()
                .flatten();
            let keeping = terms
                .keeping
                .filter(|keeping| keeping.may_borrow || !terms.is_borrowed)
                .filter(|_| matches!(arg.home, Home::Host));
            if known.is_none() && rows.is_none() && !(may_move && keeping.is_some()) {
                continue;
            }
            let array = known.unwrap_or_else(|| {
                // SAFETY: the guard, or else this, lets go of the array before the host can reach it.
                let array = Rc::new(unsafe { Borrowed::new(arg.location(), rows.clone()) });
                if let Some(Keeping { guard, path, .. }) = keeping {
                    let entry = Entry {
                        guard,
                        path: [path, &args.fields_to(node)].concat(),
                        is_borrowed: terms.is_borrowed,
                        array: array.clone(),
                    };
                    // SAFETY: the guard is declared round the launch.
                    unsafe { &*guard }.is_used.set(true);
                    _ = KEPT.try_with(|kept| kept.borrow_mut().push(entry));
                }
                array
            });
            args.all[node].home = held.hold(array, &arg, terms.is_mutable);
        }
        held
    }

    fn hold(&mut self, array: Rc<Borrowed>, arg: &Arg, is_mutable: bool) -> Home {
        let access = if is_mutable { Access::Write } else { Access::Read };
        array.renew(arg.address, access);
        // SAFETY: the launch is over before this is dropped.
        let borrowed = unsafe { &*Rc::as_ptr(&array) };
        self.0.push(array);
        if !borrowed.has_rows() {
            return Home::Kept(borrowed);
        }
        // Rows lie apart, so even the CPU works on the packed copy.
        borrowed.load(access);
        Home::Store(borrowed.section())
    }

    /// `args`, with a store for each of the kernel's arrays.
    ///
    /// # Safety
    /// The arrays must stay borrowed until this is dropped, and be used only through the result.
    pub unsafe fn globals(&mut self, linked: &Linked, args: &[Arg]) -> Vec<Arg> {
        let mut args = args.to_vec();
        for &(_, capture) in &linked.globals {
            let arg = args[capture];
            if matches!(arg.home, Home::Host) {
                let same = self.0.iter().find(|array| array.is(arg.location(), None)).cloned();
                // SAFETY: by the caller's promise.
                let array = same.unwrap_or_else(|| Rc::new(unsafe { Borrowed::new(arg.location(), None) }));
                args[capture].home = self.hold(array, &arg, arg.access == Access::Write);
            }
        }
        args
    }
}
