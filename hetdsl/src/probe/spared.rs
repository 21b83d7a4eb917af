//! `for x in array` without moving `array`, for a kernel's serial copy: the launch needs the array afterwards.

use ndarray::{ArrayBase, Data, Dimension};

/// Gives what `into_iter` would, but with shared references in place of mutable ones.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot loop over `{Self}`",
    note = "loop over a range or an array, or mark the loop `#[offload(seq)]` to run it in order on the host"
)]
pub trait Spared<'a> {
    type Items: Iterator;

    fn items(&'a self) -> Self::Items;
}

macro_rules! spared {
    ($([$($generics:tt)*] $ty:ty => $items:ty, |$this:ident| $make:expr $(, where $bounded:ty: $bound:path)?;)*) => {$(
        impl<'a, $($generics)*> Spared<'a> for $ty $(where $bounded: $bound)? {
            type Items = $items;

            fn items(&'a self) -> $items {
                let $this = self;
                $make
            }
        }
    )*};
}

spared! {
    [A: ?Sized + 'a] &A => <&'a A as IntoIterator>::IntoIter, |array| IntoIterator::into_iter(&**array), where &'a A: IntoIterator;
    [A: ?Sized + 'a] &mut A => <&'a A as IntoIterator>::IntoIter, |array| IntoIterator::into_iter(&**array), where &'a A: IntoIterator;
    [T: Copy, const N: usize] [T; N] => std::array::IntoIter<T, N>, |array| (*array).into_iter();
    [T: Copy + 'a] Vec<T> => std::iter::Copied<std::slice::Iter<'a, T>>, |array| array.iter().copied();
    [S: Data + 'a, D: Dimension] ArrayBase<S, D> => ndarray::iter::Iter<'a, S::Elem, D>, |array| array.iter();
}
