#![forbid(unsafe_code)]
use hetdsl::offload;

#[offload]
fn scatter(a: &mut [f32], to: &[usize]) {
    #[offload(unsafe(independent))]
    for i in 0..to.len() {
        a[to[i]] = 1.0;
    }
}

fn main() {
    scatter(&mut [], &[]);
}
