//! The rows that kernels push to a `Vec` of `Vec`s. Their elements and their lengths come apart, in either order.

use super::loan::Append;
use crate::memory::Fresh;
use std::cell::Cell;

pub(super) struct NewRows {
    rows: *mut (),
    items: Cell<Option<Fresh>>,
    lens: Cell<Vec<usize>>,
}

impl NewRows {
    /// `rows` is the address of the `Vec`, which is borrowed mutably.
    pub fn of(rows: *mut ()) -> NewRows {
        NewRows { rows, items: Cell::default(), lens: Cell::default() }
    }

    /// For the elements, which are `T`s, and for the lengths. Each takes the address of a `NewRows`.
    pub const fn appenders<T>() -> [Append; 2] {
        // SAFETY: by the promises above.
        [
            |new, items| unsafe {
                let new = &*new.cast::<NewRows>();
                new.items.set(Some(items));
                new.append::<T>(new.lens.take());
            },
            |new, fresh| unsafe {
                let mut lens = Vec::new();
                fresh.append_to(&mut lens);
                (*new.cast::<NewRows>()).append::<T>(lens);
            },
        ]
    }

    /// Waits for whichever half is missing. Rows that are all empty need no elements, and none may come.
    unsafe fn append<T>(&self, lens: Vec<usize>) {
        let mut items = Vec::<T>::new();
        if lens.iter().any(|&len| len > 0) {
            let Some(fresh) = self.items.take() else { return self.lens.set(lens) };
            // SAFETY: they are `T`s.
            unsafe { fresh.append_to(&mut items) };
        }
        let mut items = items.into_iter();
        let rows = lens.into_iter().map(|len| items.by_ref().take(len).collect());
        // SAFETY: it is borrowed.
        unsafe { (*self.rows.cast::<Vec<Vec<T>>>()).extend(rows) };
    }
}
