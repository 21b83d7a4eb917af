use hetdsl::offload;

#[offload]
fn faulty(a: &mut [f32], n: usize) -> f32 {
    #[offload(vector_lenght(64))]
    for i in 0..n {
        a[i] = 0.0;
    }
    #[offload(independent, tile)]
    for i in 0..n {
        a[i] = 0.0;
    }
    #[offload(collapse(2))]
    for i in 0..n {
        a[i] = 0.0;
    }
    #[offload(seq, parallel)]
    for i in 0..n {
        a[i] = 0.0;
    }
    let mut top = 0.0f32;
    #[offload(reduction(+: top))]
    for i in 0..n {
        top = top.max(a[i]);
    }
    #[offload(parallel)]
    while top > 1.0 {
        top /= 2.0;
    }
    top
}

#[offload(fastmath)]
fn misspelt() {}

fn main() {
    faulty(&mut [], 0);
    misspelt();
}
