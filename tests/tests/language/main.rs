//! Each test runs one body on every back end, and compares the results with plain Rust's.

/// Makes a function from a slice to a `Vec`, whose kernel evaluates the closure's body on each element.
macro_rules! pointwise {
    (|$argument:tt: $input:ty| -> $output:ty $body:block) => {{
        #[hetdsl::offload]
        fn pointwise(inputs: &[$input], outputs: &mut [$output]) {
            for position in 0..inputs.len() {
                let $argument = inputs[position];
                outputs[position] = $body;
            }
        }
        |inputs: &[$input]| {
            let mut outputs = vec![<$output>::default(); inputs.len()];
            pointwise(inputs, &mut outputs);
            outputs
        }
    }};
}

mod arrays;
mod complex;
mod control;
mod everyday;
mod faults;
mod floats;
mod found;
mod fusion;
mod generics;
mod integers;
mod iterators;
mod layout;
mod names;
mod options;
mod order;
mod patterns;
mod picks;
mod ranges;
mod reductions;
mod references;
mod rows;
mod scans;
mod traits;

/// Every pair of these values.
fn pairs<T: Copy>(values: &[T]) -> Vec<(T, T)> {
    values.iter().flat_map(|&x| values.iter().map(move |&y| (x, y))).collect()
}

/// Numbers below `limit` in no particular order.
fn scattered(len: usize, limit: usize) -> Vec<i32> {
    (0..len).map(|n| ((n * 2_654_435_761 + 12_345) / 128 % limit) as i32).collect()
}
