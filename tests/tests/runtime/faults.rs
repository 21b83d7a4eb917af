//! The panic of an asynchronous launch follows the data, and is raised once.

use crate::support::{Process, device, has_opencl, message_of, on_every_device, on_opencl, panic_of};
use hetdsl::{Buffer, offload};
use hetdsl_unchecked::{GATHER_LINE, add, bump, gather, total};

/// A buffer that a kernel is writing, which will index a table of three with `index`.
fn doomed(index: usize) -> Buffer<u32> {
    let mut out = Buffer::filled(0, 2);
    gather(&[1, 2, 3], &[0, index], &mut out);
    out
}

fn out_of_bounds(index: usize) -> String {
    format!("index out of bounds: the len is 3 but the index is {index}")
}

#[test]
fn it_is_raised_at_the_next_look_and_only_then() {
    on_opencl(|| {
        let (out, mut other) = (doomed(7), Buffer::filled(0, 2));
        bump(&mut other);
        assert_eq!((other[0], out.len()), (1, 2));
        assert_eq!(message_of(|| out[0]), out_of_bounds(7));
        assert_eq!(out.to_vec().len(), 2);
    });
}

#[test]
fn it_is_raised_at_wait_at_drop_and_at_the_end_of_run() {
    on_opencl(|| {
        let _waited = doomed(4);
        assert_eq!(message_of(hetdsl::wait), out_of_bounds(4));
        assert_eq!(message_of(|| drop(doomed(5))), out_of_bounds(5));
        let mut kept = None;
        assert_eq!(message_of(|| device("opencl").try_run(|| kept = Some(doomed(6)))), out_of_bounds(6));
    });
}

#[test]
fn it_follows_what_is_computed_or_copied_from_the_output() {
    on_opencl(|| {
        let (mut sum, mut copy) = (Buffer::filled(0, 2), Buffer::filled(0, 2));
        let first = doomed(8);
        add(&first, &[1, 1], &mut sum);
        copy.copy_from_slice(&sum);
        assert_eq!(message_of(|| copy[1]), out_of_bounds(8));

        let second = doomed(9);
        assert_eq!(message_of(|| total(&second)), out_of_bounds(9));

        let third = doomed(10);
        assert_eq!(message_of(|| device("cpu").run(|| total(&third))), out_of_bounds(10));
    });
}

#[test]
fn it_outlives_overwriting_and_many_later_faults() {
    on_opencl(|| {
        let (mut out, at) = (doomed(11), Buffer::from([99, 99]));
        out.fill(0);
        (0..500).for_each(|_| gather(&[1, 2, 3], &at, &mut out));
        assert_eq!(message_of(|| out[0]), out_of_bounds(11));
    });
}

#[test]
fn each_buffer_has_its_own() {
    on_opencl(|| {
        let buffers: Vec<_> = (3..200).map(doomed).collect();
        for (index, buffer) in (3..200).zip(&buffers).rev() {
            assert_eq!(message_of(|| buffer[0]), out_of_bounds(index));
        }
    });
}

#[test]
fn it_goes_with_the_buffer_to_another_thread_and_to_no_one_else() {
    on_opencl(|| {
        let opencl = device("opencl");
        let out = doomed(12);
        let bystander = move || opencl.run(|| (hetdsl::wait(), total(&[1, 2])).1);
        assert_eq!(std::thread::spawn(bystander).join().unwrap(), 3);
        let payload = std::thread::spawn(move || out[0]).join().unwrap_err();
        assert_eq!(payload.downcast_ref(), Some(&out_of_bounds(12)));
    });
}

#[test]
fn a_call_raises_the_first_of_its_faults() {
    #[offload]
    fn both(first: &mut [u32], second: &mut [u32]) {
        gather(&[1, 2, 3], &[13], first);
        gather(&[1, 2, 3], &[14], second);
    }
    on_every_device(|| assert_eq!(message_of(|| both(&mut [0], &mut [0])), out_of_bounds(13)));
}

#[test]
#[cfg(debug_assertions)]
fn a_debug_build_raises_it_at_the_loop() {
    #[offload]
    fn look_up(table: &[u32], at: &mut [u32]) {
        for x in at {
            *x = table[*x as usize];
        }
    }
    on_every_device(|| {
        let mut at = Buffer::from([0, 16]);
        assert_eq!(message_of(|| look_up(&[1, 2, 3], &mut at)), out_of_bounds(16));
    });
}

#[test]
fn a_literal_message_is_a_str() {
    #[offload]
    fn invert(a: &mut [u32]) {
        for i in 0..a.len() {
            a[i] = 100 / a[i];
        }
    }
    on_every_device(|| {
        assert_eq!(panic_of(|| invert(&mut [1, 0])).downcast_ref(), Some(&"attempt to divide by zero"));
    });
}

#[test]
fn its_source_line_is_shown_even_while_another_panic_unwinds() {
    let process = Process::of(|| {
        panic_of(|| {
            let _out = doomed(15);
            panic!("something else")
        });
    });
    if has_opencl() {
        let printed = process.run(&[("HETDSL_DEVICE", "opencl")]);
        assert!(printed.contains(&format!("lib.rs:{GATHER_LINE}:")), "{printed}");
        assert!(printed.contains(&out_of_bounds(15)), "{printed}");
    }
}
