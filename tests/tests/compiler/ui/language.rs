use hetdsl::offload;

fn square(x: f32) -> f32 {
    x * x
}

#[offload]
fn several(a: &mut [f32], text: &str, out: &mut Vec<f32>) {
    for i in 0..a.len() {
        println!("{i}");
        let spare = vec![0.0; 3];
        a[i] = square(a[i]) + spare[0] + "1".len() as f32;
    }
    for (i, _) in text.char_indices() {
        a[i] = 0.0;
    }
    for x in a.iter() {
        out.push(*x);
    }
}

#[offload(routine)]
fn factorial(n: u32) -> u32 {
    if n == 0 { 1 } else { n * factorial(n - 1) }
}

#[offload]
fn caller(a: &mut [u32]) {
    for x in a {
        *x = factorial(*x);
    }
}

fn main() {
    several(&mut [], "", &mut Vec::new());
    caller(&mut []);
}

#[offload(routine)]
pub fn is_even(n: u32) -> bool {
    n == 0 || is_odd(n - 1)
}

#[offload(routine)]
pub fn is_odd(n: u32) -> bool {
    n != 0 && is_even(n - 1)
}

#[offload]
pub fn iterator_in_a_variable(a: &mut [f32], b: &[f32]) {
    for i in 0..a.len() {
        let mut rest = b.iter();
        a[i] = rest.next().unwrap() + rest.sum::<f32>();
    }
}
