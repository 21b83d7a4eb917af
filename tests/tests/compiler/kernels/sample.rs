use hetdsl::offload;

#[offload]
pub fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
    for i in 0..y.len() {
        y[i] += a * x[i];
    }
}

const WEIGHTS: [f32; 3] = [0.25, 0.5, 0.25];

#[offload(routine)]
fn wrap(i: usize, n: usize) -> usize {
    if i >= n { i - n } else { i }
}

#[offload]
pub fn smooth(from: &[f32], to: &mut [f32], n: usize, repeats: usize) -> f32 {
    let mut change = 0.0f32;
    for _ in 0..repeats {
        for j in 0..n {
            for i in 0..n {
                let mut sum = 0.0;
                for k in 0..3 {
                    sum += WEIGHTS[k] * from[j * n + wrap(wrap(i + k + n - 1, n), n)];
                }
                to[j * n + i] = sum;
                change = change.max((sum - from[j * n + i]).abs());
            }
        }
    }
    change
}
