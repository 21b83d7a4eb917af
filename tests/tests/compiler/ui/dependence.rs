use hetdsl::offload;

#[offload]
fn arrays(a: &mut [f32], to: &[usize], n: usize) {
    for i in 1..n {
        a[i] = 0.5 * a[i - 1];
    }
    for i in 0..n {
        a[to[i]] = 1.0;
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
fn scalars(a: &mut [u32]) -> (u32, u32, u32) {
    let (mut previous, mut count, mut hash) = (0, 0, 0);
    for x in a.iter_mut() {
        let old = *x;
        *x = previous;
        previous = old;
    }
    for x in a.iter_mut() {
        count += 1;
        *x = count;
    }
    for x in a.iter() {
        hash += x;
        hash *= 31;
    }
    (previous, count, hash)
}

#[offload]
fn early(a: &mut [i32]) -> Option<()> {
    for x in a.iter_mut() {
        if *x == 0 {
            break;
        }
        *x = x.checked_neg()?;
    }
    Some(())
}

#[offload(routine)]
fn set(a: &mut [i32], i: usize) {
    a[i] = 1;
}

#[offload]
fn hidden(a: &mut [i32]) {
    for i in 0..a.len() {
        set(a, i);
    }
}

fn main() {
    arrays(&mut [], &[], 0);
    scalars(&mut []);
    early(&mut []);
    hidden(&mut []);
}
