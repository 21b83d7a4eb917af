//! On the host, a `Buffer` is as good as a `Vec`.

use crate::support::message_of;
use hetdsl::Buffer;
use std::collections::HashSet;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::rc::Rc;

#[test]
fn it_has_the_common_traits() {
    fn is_shareable(_: &(impl Send + Sync + UnwindSafe + RefUnwindSafe + Unpin)) {}
    let mut a: Buffer<i32> = (1..=3).collect();
    is_shareable(&a);
    for element in &mut a {
        *element *= 2;
    }
    assert_eq!(format!("{a:?}"), "[2, 4, 6]");
    assert!(Buffer::default() < a && a == a.clone());
    assert!(HashSet::from([a.clone()]).contains(&[2, 4, 6][..]));
    assert_eq!(a.into_iter().rev().collect::<Vec<_>>(), [6, 4, 2]);
}

#[test]
fn bad_indices_panic_in_a_slices_words() {
    let (vector, buffer) = (vec![0; 4], Buffer::filled(0, 4));
    let (two, nine) = std::hint::black_box((2, 9));
    macro_rules! same {
        ($($index:expr),*) => {$(
            assert_eq!(message_of(|| &buffer[$index]), message_of(|| &vector[$index]));
        )*};
    }
    same!(nine, two..nine, nine..two, nine.., ..nine, ..=nine, two..=4, 3..two, ..=usize::MAX);
    assert_eq!(message_of(|| buffer.slice(1..).slice(nine..)), message_of(|| &vector[1..][nine..]));
    assert_eq!(
        message_of(|| buffer.clone().copy_from_slice(&[1, 2])),
        message_of(|| vector.clone().copy_from_slice(&[1, 2]))
    );
}

#[test]
fn elements_that_own_something_are_dropped_once() {
    let counted = Rc::new(());
    let mut buffer = Buffer::filled(counted.clone(), 5);
    buffer.slice_mut(1..3).fill(Rc::new(()));
    assert_eq!(Rc::strong_count(&counted), 4);
    drop(buffer);
    assert_eq!(Rc::strong_count(&counted), 1);
}

#[test]
fn elements_of_no_size_are_counted() {
    let buffer = Buffer::filled((), usize::MAX);
    assert_eq!(buffer.slice(usize::MAX - 3..).iter().count(), 3);
}

#[test]
fn a_filled_buffer_is_aligned_and_becomes_a_vec() {
    let mut buffer = Buffer::filled(1.5f32, 5000);
    buffer[4999] = 2.0;
    assert_eq!(buffer.as_ptr().addr() % 64, 0);
    assert_eq!(Vec::from(buffer), [vec![1.5; 4999], vec![2.0]].concat());
}
