//! The types that a launch takes as they are.

use super::args::{Args, Form};
use super::loan::{Append, Loan, Row, Terms};
use super::new_rows::NewRows;
use super::passed;
use crate::launch::arg::Home;
use crate::launch::borrowed::Rows;
use crate::launch::layout::Layout;
use crate::memory::{Access, Buffer, Local, Slice};
use crate::probe::{
    self, Answer, Composite, DeviceType, Element, Number, Registry, Slot, by_tier, for_tuples,
};
use kernels_gen::builtins::Family;
use ndarray::{ArrayRef, Dimension};
use num_complex::Complex;
use std::ops::{Range, RangeInclusive};
use std::rc::Rc;

pub trait Capture {
    /// The type of an array's elements, and otherwise the type itself.
    type Item;

    fn lend(loan: Loan<Self>, element: Element, args: &mut Args);
}

/// How a type that is known only at run time is lent.
type Lend = fn(Loan<()>, Element, &mut Args);

impl Registry {
    /// `derives` says whether it has a built-in `Clone`, `PartialEq`, `PartialOrd` and `Ord`.
    pub fn ty<T: Composite + Capture>(&mut self, derives: [bool; 4]) {
        use Family::*;
        let families = [Clone, PartialEq, PartialOrd, Ord, Extreme]
            .into_iter()
            .zip(derives.into_iter().chain([derives[3]]));
        let lend: &'static Lend =
            &const { (|loan, element, args| T::lend(loan.cast(), element, args)) as Lend };
        self.add::<T>(
            Element::new::<T>(T::ty),
            families.filter_map(|(family, has)| has.then_some(family)).collect(),
            Some(lend),
        );
    }
}

impl<V> Answer<V, Element> {
    #[inline(always)]
    pub fn element(&self) -> Element {
        self.0
    }
}

by_tier! {
    item:
    0 [T: Number] T => () -> Slot<T> { Slot::new() }
    1 [T: Capture + ?Sized] T => () -> Slot<T::Item> { Slot::new() }
    2 [T: ?Sized] T => () -> Slot<T> { Slot::new() }
}

by_tier! {
    lend:
    1 [T: Capture + ?Sized] T => (loan: Loan<T>, element: Element, args: &mut Args) -> () { T::lend(loan, element, args) }
    2 [T: ?Sized] T => (loan: Loan<T>, element: Element, args: &mut Args) -> () { lend_unknown(loan.cast(), element, args) }
}

/// A tuple is taken apart like a struct, if it has arrays in it.
macro_rules! owners {
    ($(($($field:tt: $ty:ident),*))*) => {
        by_tier! {
            lend:
            $(0 [$($ty: Capture<Item: DeviceType>),*] ($($ty,)*) => (loan: Loan<($($ty,)*)>, element: Element, args: &mut Args) -> () {
                if args.is_taken_apart(loan, element, &[$(stringify!($field)),*]) {
                    // SAFETY: these are fields of what is borrowed.
                    $($ty::lend(loan.field(unsafe { &raw mut (*loan.pointer()).$field }), Element::new::<$ty::Item>($ty::Item::ty), args);)*
                }
            })*
        }
    };
}
owners!((0: A, 1: B) (0: A, 1: B, 2: C) (0: A, 1: B, 2: C, 3: D));

/// Lends another crate's type, or whatever a type parameter stands for.
fn lend_unknown(loan: Loan<()>, element: Element, args: &mut Args) {
    let id = (element.id)();
    if element.size > 0 || probe::with_type(id, |_| ()).is_some() {
        let lend = probe::with_type(id, |known| (known.lend? as &dyn std::any::Any).downcast_ref::<Lend>())
            .flatten();
        return match lend {
            Some(lend) => lend(loan, element, args),
            None => args.value(loan, element),
        };
    }
    match probe::function(id) {
        Some(routine) => {
            args.push(Form::Routine(routine), loan.terms, element, loan.pointer().cast(), Layout::Row(0))
        }
        None if passed::lend(id, loan, args) => {}
        None => args.push(Form::Opaque, loan.terms, element, loan.pointer().cast(), Layout::Row(0)),
    }
}

/// What may be a row inside an array.
pub trait Nested {
    type Item;
    const ROW: Row;
}

macro_rules! rows {
    ($($ty:ty: $is_mutable:literal, $append:expr, |$row:ident| $mutable:expr;)*) => {$(
        impl<T> Nested for $ty {
            type Item = T;
            const ROW: Row = Row {
                size: size_of::<Self>(),
                is_mutable: $is_mutable,
                append: $append,
                // SAFETY: the caller has borrowed a row at this address, as it says.
                open: |address, is_mutable| unsafe {
                    let $row = address.cast::<Self>();
                    let len = (&*$row).len();
                    (if is_mutable { $mutable } else { (&*$row).as_ptr().cast_mut() }.cast(), len)
                },
            };
        }
    )*};
}

rows! {
    Vec<T>: true, Some(NewRows::appenders::<T>()), |row| (*row).as_mut_ptr();
    Box<[T]>: true, None, |row| (*row).as_mut_ptr();
    &mut [T]: true, None, |row| (*row).as_mut_ptr();
    &[T]: false, None, |row| (*row).as_ptr().cast_mut();
}

by_tier! {
    /// What is inside all levels of rows, and the levels. A type that rustc has yet to infer takes the first tier that it may.
    leaves:
    0 [T: DeviceType] T => () -> (Slot<T>, &'static [Row]) { (Slot::new(), &[]) }
    1 [A: Nested<Item: DeviceType>] A => () -> (Slot<A::Item>, &'static [Row]) { (Slot::new(), &const { [A::ROW] }) }
    2 [A: Nested<Item = Vec<Vec<T>>>, T] A => () -> (Slot<T>, &'static [Row]) { (Slot::new(), &const { [A::ROW, <Vec<Vec<T>>>::ROW, <Vec<T>>::ROW] }) }
    3 [A: Nested<Item = Vec<T>>, T] A => () -> (Slot<T>, &'static [Row]) { (Slot::new(), &const { [A::ROW, <Vec<T>>::ROW] }) }
    4 [A: Nested] A => () -> (Slot<A::Item>, &'static [Row]) { (Slot::new(), &const { [A::ROW] }) }
    5 [T: ?Sized] T => () -> (Slot<T>, &'static [Row]) { (Slot::new(), &[]) }
}

impl Args {
    #[inline(never)]
    fn slice(
        &mut self,
        terms: Terms,
        element: Element,
        (first, len): (*mut u8, usize),
        fixed: Option<usize>,
    ) {
        match terms.rows {
            _ if terms.is_growing => self.push(Form::Opaque, terms, element, first, Layout::Row(0)),
            [] => self.push(Form::Slice(fixed), terms, element, first, Layout::Row(len)),
            _ => self.rows(terms, element, (first, len)),
        }
    }

    /// Only the innermost rows may differ in length.
    fn rows(&mut self, mut terms: Terms, element: Element, outermost: (*mut u8, usize)) {
        terms.is_mutable &= terms.rows.iter().all(|level| level.is_mutable);
        let (mut rows, mut dims, mut is_ragged) = (vec![outermost], vec![outermost.1], false);
        for level in terms.rows {
            if is_ragged {
                return self.push(Form::Opaque, terms, element, outermost.0, Layout::Row(0));
            }
            // SAFETY: these are the addresses of rows of this level, which are borrowed with the array.
            let open = |(first, len): (*mut u8, usize)| {
                (0..len).map(move |n| unsafe { (level.open)(first.add(n * level.size), terms.is_mutable) })
            };
            rows = rows.into_iter().flat_map(open).collect();
            dims.push(rows.iter().map(|row| row.1).max().unwrap_or(0));
            is_ragged = rows.iter().any(|row| row.1 != rows[0].1);
        }
        let lens: Vec<_> = rows.iter().map(|row| row.1).collect();
        let Some(layout) = Layout::standard(&dims)
            .filter(|layout| layout.span() / 16 <= lens.iter().sum::<usize>() + lens.len())
        else {
            return self.push(Form::Opaque, terms, element, outermost.0, Layout::Row(0));
        };
        self.push(Form::Rows(Rows { all: rows.into(), is_ragged }), terms, element, outermost.0, layout);
        if is_ragged {
            self.numbers(Form::Slice(None), Terms::default(), &lens);
        }
    }

    #[inline]
    fn stored<T>(&mut self, terms: Terms, element: Element, slice: &Slice<T>) {
        if !terms.rows.is_empty() {
            let first = slice
                .section()
                .touch(0..slice.len(), if terms.is_mutable { Access::Write } else { Access::Read });
            let first = first.wrapping_add(slice.section().start * size_of::<T>());
            return self.rows(terms, element, (first, slice.len()));
        }
        self.slice(terms, element, (std::ptr::null_mut(), slice.len()), None);
        self.all.last_mut().into_iter().for_each(|arg| arg.home = Home::Store(slice.section()));
    }

    fn growing<V>(&mut self, loan: Loan<V>, element: Element, len: usize, append: Append) {
        let terms = Terms { rows: &[], ..loan.terms };
        match loan.terms.rows {
            [] if terms.is_mutable => {
                self.push(
                    Form::Growing(loan.pointer().cast(), append),
                    terms,
                    element,
                    std::ptr::null_mut(),
                    Layout::Row(0),
                );
                self.numbers(Form::Value, Terms::default(), &[len]);
            }
            [Row { append: Some([items, lens]), .. }] if terms.is_mutable => {
                self.push(
                    Form::Struct(&["items", "lens"]),
                    terms,
                    element,
                    std::ptr::null_mut(),
                    Layout::Row(0),
                );
                let new = Rc::new(NewRows::of(loan.pointer().cast()));
                let part = loan.field(Rc::as_ptr(&new).cast_mut()).in_rows(&[]);
                self.new_rows.push(new);
                self.growing(part, element, 0, *items);
                self.growing(part, Element::new::<usize>(usize::ty), len, *lens);
            }
            _ => self.push(Form::Opaque, terms, element, std::ptr::null_mut(), Layout::Row(0)),
        }
    }

    fn range<T>(&mut self, loan: Loan<T>, element: Element, ends: [*const u8; 2], inclusive: bool) {
        self.push(Form::Range(inclusive), loan.terms, element, loan.pointer().cast(), Layout::Row(0));
        ends.into_iter().for_each(|end| self.value(loan.field(end.cast_mut()), element));
    }
}

/// In each body, `$this` is a shared borrow of the value.
macro_rules! captures {
    ($([$($generics:tt)*] $ty:ty => $item:ty, |$this:pat_param, $loan:ident, $element:ident, $args:ident| $lend:expr;)*) => {$(
        impl<$($generics)*> Capture for $ty {
            type Item = $item;

            #[inline]
            fn lend($loan: Loan<Self>, $element: Element, $args: &mut Args) {
                // SAFETY: the variable is borrowed.
                let $this = unsafe { &*$loan.pointer() };
                $lend
            }
        }
    )*};
    ($([$($param:ident),*] $ty:ty),*) => { captures! { $([$($param),*] $ty => Self, |_, loan, element, args| args.value(loan, element);)* } };
    ($($ty:ty),*) => { captures!($([] $ty),*); };
}

macro_rules! tuple {
    ($($field:tt: $ty:ident),*) => { captures!([$($ty),*] ($($ty,)*)); };
}

captures!(bool, char, u8, u16, u32, u64, usize, i8, i16, i32, i64, isize, f32, f64, ndarray::Axis);
captures!([T] Option<T>, [T] Complex<T>);
for_tuples!(tuple);
captures! {
    [T] [T] => T, |slice, loan, element, args| args.slice(loan.terms, element, (loan.pointer().cast(), slice.len()), None);
    [T, const N: usize] [T; N] => T, |_, loan, element, args| args.slice(loan.terms, element, (loan.pointer().cast(), N), Some(N));
    [T] Slice<T> => T, |slice, loan, element, args| args.stored(loan.terms, element, slice);
    [T] Buffer<T> => T, |buffer, loan, element, args| args.stored(loan.terms, element, buffer.whole());
    [T] Vec<T> => T, |vec, loan, element, args| match loan.terms.is_growing {
        // SAFETY: the address is that of the `Vec`, and the fresh elements are `T`s.
        true => args.growing(loan, element, vec.len(), |vec, fresh| unsafe { fresh.append_to(&mut *vec.cast::<Self>()) }),
        // A `Vec`'s pointer has the rights of its allocation, however the `Vec` was borrowed.
        false => args.slice(loan.terms, element, (vec.as_ptr().cast_mut().cast(), vec.len()), None),
    };
    [T] Local<T> => T, |local, loan, element, args| match loan.terms.is_growing {
        // SAFETY: it is borrowed mutably.
        true if loan.terms.is_mutable && !loan.terms.rows.is_empty() => Vec::lend(Loan { pointer: unsafe { &mut **loan.pointer() }, terms: loan.terms }, element, args),
        // SAFETY: as for a `Vec`.
        true => args.growing(loan, element, local.len(), |local, fresh| unsafe { (*local.cast::<Self>()).append_fresh(fresh) }),
        false => args.stored(loan.terms, element, local.whole()),
    };
    [T, D: Dimension] ArrayRef<T, D> => T, |array, loan, element, args| match Layout::strided(array.shape(), array.strides()) {
        Some(layout) if loan.terms.rows.is_empty() && !loan.terms.is_growing => args.push(Form::Strided, loan.terms, element, array.as_ptr().cast_mut().cast(), layout),
        _ => args.push(Form::Opaque, loan.terms, element, std::ptr::null_mut(), Layout::Row(0)),
    };
    [T] Range<T> => T, |_, loan, element, args| {
        // SAFETY: these are fields of what is borrowed.
        args.range(loan, element, unsafe { [&raw const (*loan.pointer()).start, &raw const (*loan.pointer()).end] }.map(|end| end.cast()), false)
    };
    [T: PartialOrd] RangeInclusive<T> => T, |range, loan, element, args| {
        // One that has been run through keeps its last item as both ends.
        let is_live = !range.is_empty() || range.start() > range.end();
        args.range(Loan::shared(range).behind(loan.terms.is_pointer), element, [range.start(), range.end()].map(|end| std::ptr::from_ref(end).cast()), is_live)
    };
}
