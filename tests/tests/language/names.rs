//! Names that C reserves, and names that collide.

use hetdsl::offload;
use hetdsl_tests::agree;

#[offload]
#[derive(Clone, Copy, Debug)]
struct Register {
    int: i32,
    float4: f32,
    r#type: u8,
}

#[offload(routine)]
fn barrier(x: i32) -> i32 {
    let x = x + 1;
    let t = x * x;
    t - x
}

#[offload]
fn kernel(global: &[i32], local: &mut [Register], half: i32, global_len: i32) {
    for int in 0..global.len() {
        let (sqrt, min, get_global_id) = (global[int] as f32, half.min(3), int as i32);
        let (double, signed, r#loop, größe) = (sqrt.sqrt(), min.min(get_global_id), global_len, 2);
        let (x, t) = (barrier(signed), (r#loop, größe));
        let t_0 = barrier(x) + t.0;
        let x = {
            let x = x + t_0;
            x * t.1 + x
        } + x;
        local[int] = Register { int: x + t_0, float4: double, r#type: local[int].r#type + 1 };
    }
}

#[test]
fn any_rust_name_will_do() {
    agree(|| {
        let mut out = [Register { int: 0, float4: 0.0, r#type: 4 }; 5];
        kernel(&[1, 4, 9, 16, 25], &mut out, 2, 40);
        out.map(|register| (register.int, register.float4, register.r#type))
    });
}

#[offload]
fn shadowed(out: &mut [usize], n: usize) {
    for i in 0..n {
        let plus_n = |x: usize| x + n;
        let mut sum = 0;
        for i in 0..i {
            let n = i * 2;
            sum += plus_n(n);
        }
        let n = sum + n;
        out[i] = plus_n(n);
    }
}

#[test]
fn a_closure_sees_the_binding_before_it() {
    agree(|| {
        let mut out = [0; 9];
        shadowed(&mut out, 9);
        out
    });
}
