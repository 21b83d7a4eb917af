use hetdsl::offload;

#[offload]
fn arrays(a: &mut [f32], to: &[usize], n: usize) {
    for i in 1..n {
        a[i] = a[i - 1].sin();
    }
    for i in 0..n {
        a[to[i]] = i as f32;
    }
    for i in 0..n {
        a[i / 2] = i as f32;
    }
    for i in 0..n {
        a[0] = i as f32;
    }
    for i in 0..n {
        a[i * i % n] = 1.0;
    }
}

#[offload]
fn scalars(a: &mut [u32]) -> (u32, u32) {
    let (mut previous, mut hash) = (0, 0);
    for x in a.iter_mut() {
        let old = *x;
        *x = previous;
        previous = old;
    }
    for x in a.iter() {
        hash += x;
        hash *= 31;
    }
    (previous, hash)
}

#[offload]
fn early(a: &mut [i32]) -> Option<()> {
    for x in a.iter_mut() {
        if *x == 0 {
            break;
        }
        *x = -*x;
    }
    for x in a.iter_mut() {
        *x = x.checked_neg()?;
    }
    Some(())
}

fn main() {
    arrays(&mut [], &[], 0);
    scalars(&mut []);
    early(&mut []);
}
