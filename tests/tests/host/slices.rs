//! Slice parameters, which the macro turns into handles.

use hetdsl::{Buffer, offload};
use hetdsl_tests::on_every_device;
use std::rc::Rc;
use std::sync::Arc;

#[offload]
fn bump(a: &mut [i32]) {
    for i in 0..a.len() {
        a[i] += 1;
    }
}

#[offload]
fn total(a: &[i32]) -> i32 {
    a.iter().sum()
}

#[test]
fn a_parameter_takes_any_array() {
    on_every_device(|| {
        let mut boxed: Box<[i32]> = Box::new([1, 2]);
        let mut buffer = Buffer::from(vec![1, 2, 3, 4]);
        bump(&mut boxed);
        bump(buffer.slice_mut(1..3));
        let totals =
            [total(&boxed), total(&Rc::new(vec![3])), total(&Arc::<[i32]>::from([4])), total(&&[5, 6])];
        assert_eq!((totals, total(&buffer), total(&[])), ([5, 3, 4, 11], 12, 0));
    });
}

#[test]
fn a_function_still_coerces_to_a_pointer() {
    on_every_device(|| {
        let (pointer, mut a): (fn(&mut [i32]), _) = (bump, [1]);
        pointer(&mut a);
        [&mut a[..]].into_iter().for_each(bump);
        assert_eq!(a, [3]);
    });
}

#[offload]
fn two_phase<T: hetdsl::Real>(a: &mut [T]) {
    for i in 0..a.len() {
        a[i] += T::one();
    }
    a[a.len() - 1] = a[0];
    a[1] += a[2];
    a.swap(0, a.len() - 2);
    a.rotate_left(a.len() / 2);
    a[..a.len() / 4].fill(T::of(9.0));
    let last = &mut a[a.len() - 1];
    *last *= T::of(2.0);
}

#[test]
fn a_slice_may_be_read_while_it_is_borrowed_for_writing() {
    on_every_device(|| {
        let mut a = [0.0, 1.0, 2.0, 3.0];
        two_phase(&mut a);
        assert_eq!(a, [9.0, 1.0, 3.0, 10.0]);
    });
}

#[offload]
fn tail(mut a: &mut [i32], skip: usize) -> &[i32] {
    a = &mut a[skip..];
    for x in a.iter_mut() {
        *x *= 2;
    }
    a
}

#[offload]
fn lend<'a>(a: &'a mut [i32], into: &mut Vec<&'a [i32]>) {
    bump(a);
    into.push(a);
}

#[test]
fn a_parameter_may_be_reassigned_returned_or_stored() {
    on_every_device(|| {
        let (mut buffer, mut other, mut kept) = (Buffer::from(vec![1, 2, 3]), [7], Vec::new());
        assert_eq!(tail(&mut buffer, 1), [4, 6]);
        lend(&mut other, &mut kept);
        assert_eq!(kept, [[8]]);
    });
}

fn largest<'a>(values: impl IntoIterator<Item = &'a i32> + Copy) -> i32 {
    values.into_iter().copied().max().unwrap_or(0)
}

fn first(values: &[i32]) -> &i32 {
    &values[0]
}

struct View<'a> {
    a: &'a [i32],
}

macro_rules! opaque {
    ($a:expr) => {
        <[i32]>::to_vec($a)
    };
}

#[offload]
fn host_uses(a: &mut [i32], b: &[i32], c: &mut [i32]) -> String {
    for i in 0..a.len() {
        a[i] += b[i];
        c[i] = a[i];
    }
    let (head, again): (&[i32], &[i32]) = (a, a);
    let mut all = vec![head[0], again[1], *first(&a[1..]), largest(b), View { a }.a[0]];
    all.extend(b);
    all.extend(b.to_owned());
    let [x, y]: [i32; 2] = b.try_into().unwrap();
    let sum_of = |values: &[i32]| values.iter().sum::<i32>();
    if let [first, ..] = a {
        *first = 0;
    }
    assert_eq!(b, [x, y]);
    assert!(a != b && matches!(a[..], [0, _]));
    format!("{all:?} {a:?} {:?} {} {:?}", &b[1..], sum_of(a), opaque!(c))
}

#[test]
fn host_code_sees_real_slices() {
    on_every_device(|| {
        let text = host_uses(&mut [1, 2], &[10, 20], &mut [0, 0]);
        assert_eq!(text, "[11, 22, 22, 20, 11, 10, 20, 10, 20] [0, 22] [20] 22 [11, 22]");
    });
}

#[offload]
fn ping_pong(a: &mut [i32], b: &mut [i32], steps: usize) {
    let (mut from, mut to) = (a, b);
    for _ in 0..steps {
        for i in 0..from.len() {
            to[i] = from[i] + 1;
        }
        (from, to) = (to, from);
    }
}

#[test]
fn parameters_may_be_renamed_and_exchanged() {
    on_every_device(|| {
        let (mut a, mut b) = ([0; 3], [0; 3]);
        ping_pong(&mut a, &mut b, 5);
        assert_eq!((a, b), ([4; 3], [5; 3]));
    });
}

#[offload]
fn halves(a: &mut [i32], names: &[&str], labels: &[String]) -> usize {
    let n = a.len() / 2;
    bump(&mut a[..n]);
    let back = &mut a[n..];
    bump(&mut back[1..]);
    let (left, right) = a.split_at_mut(n);
    for (x, y) in left.iter_mut().zip(right) {
        *x += *y;
    }
    names.iter().map(|name| name.len()).sum::<usize>() + labels.iter().map(|label| label.len()).sum::<usize>()
}

#[test]
fn parts_of_a_slice_go_to_other_functions() {
    on_every_device(|| {
        let mut a = [0, 10, 20, 30];
        assert_eq!(halves(&mut a, &["ab"], &["cde".into()]), 5);
        assert_eq!(a, [21, 42, 20, 31]);
    });
}

#[offload]
fn interrupted(a: &mut [i32], fail: bool) -> Result<(), String> {
    bump(a);
    assert!(!fail, "stopped");
    Err(format!("{}", a.len()))?;
    bump(a);
    Ok(())
}

#[test]
fn results_reach_the_caller_on_every_way_out() {
    on_every_device(|| {
        let mut a = [0];
        assert_eq!(interrupted(&mut a, false), Err("1".into()));
        assert!(
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| interrupted(&mut a, true))).is_err()
        );
        assert_eq!(a, [2]);
    });
}
