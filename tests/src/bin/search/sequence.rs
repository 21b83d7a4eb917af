//! Random programs of many short loops that depend on each other, in all the spellings that kernels know, with host
//! code between them.
//!
//! In a template `$A`, `$B` and `$C` are three different arrays of `u32`, `$S` and `$T` are two different variables,
//! `$R` is a range within the arrays, `$E` a value at the position `i`, and `$K` a small number.

use fastrand::Rng;

/// Those that neighbours may fuse with.
const LIGHT: &[&str] = &[
    "for i in $R { $A[i] = $E; }",
    "for i in $R { $A[i] = $A[i].wrapping_add($E); }",
    "for i in 0..len { $A[i] = $E; }",
    "for i in 0..len { $A[i] ^= $B[i].wrapping_mul($S); }",
    "for i in 1..len - 1 { $A[i] = $B[i - 1] ^ $B[i + 1].wrapping_add($S); }",
    "for i in 0..len { $A[i] = $B[len - 1 - i]; }",
    "for i in 0..len / 3 { $A[3 * i + 2] = $E; $A[3 * i + $K % 3] ^= $A[3 * i + 1]; $A[3 * i + 1] = $A[3 * i + $K % 2]; }",
    "for i in 0..len / 2 { let (p, q) = ($A[2 * i], $B[2 * i + 1]); $A[2 * i + 1] = p ^ $S; $A[2 * i] = q; }",
    "for i in 0..len { $A[i] = $B[$C[i] as usize % len]; }",
    "for j in 0..n + 3 { for k in 0..m + 3 { let i = j * (m + 3) + k; $A[i] = $E; } }",
    "for j in 1..n + 3 { for k in 0..m + 3 { let i = j * (m + 3) + k; $A[i] = $B[i - (m + 3)] ^ $E; } }",
    "for j in 0..n + 3 { for k in 1..m + 2 { let i = j * (m + 3) + k; $A[i] ^= $B[i - 1]; } }",
    "for i in $R { $S = $S.wrapping_add($B[i] ^ $T); }",
    "for i in 0..len { $S = $S.max($B[i] >> $K); }",
    "for i in 0..len { if $B[i] % 3 == 0 { continue; } $A[i] = $K; $S ^= $B[i]; }",
    "for (p, q) in $A.iter_mut().zip($B.iter()) { *p = p.wrapping_sub(*q) ^ $S; }",
    "$A.iter_mut().enumerate().for_each(|(i, p)| *p ^= $B[i].rotate_left($S % 32));",
    "$A.par_iter_mut().zip($B.par_iter()).for_each(|(p, q)| *p = q.wrapping_add($T));",
    "$S = $B.iter().fold($T, |all, q| all.wrapping_add(*q));",
    "let part = $B.iter().zip($C.iter()).map(|(p, q)| p ^ q).fold(0, |all, q| all ^ q); $S ^= part;",
    "let mut part = 0; for i in $R { part |= $B[i] & $C[i]; } let $T0 = part ^ $T; for i in 0..len { $A[i] ^= $T0; }",
    "let mut spare = vec![$K; len]; for i in $R { spare[i] = $E; } for i in 0..len { $A[i] = spare[i] ^ $S; }",
    "let mut spare = vec![0; len]; for i in $R { spare[i] = $E; } for i in 1..len - 1 { $A[i] = spare[i - 1] ^ spare[i + 1]; }",
    "let mut spare = vec![$K; len]; for j in 0..n + 3 { for k in 0..m + 3 { let i = j * (m + 3) + k; spare[i] = $E; } } for j in 1..n + 2 { for k in 1..m + 3 { let i = j * (m + 3) + k; $A[i] ^= spare[i - 1].wrapping_sub(spare[i + m + 3]); } }",
    "for i in 0..len { $C[i] = $B[i] >> $K; } for i in 0..len { $A[i] = if i > 0 { $C[i - 1] } else { $S } ^ $C[i]; }",
    "for j in 0..n + 3 { for k in 0..m + 3 { $A[k * (n + 3) + j] = $B[j * (m + 3) + k] ^ $S; } }",
    "let made: Vec<u32> = (0..len).map(|i| $E).collect(); for i in $R { $A[i] ^= made[i]; }",
    "let made = $B.iter().zip($C.iter()).map(|(p, q)| p ^ q ^ $S).collect::<Vec<_>>(); let more: Vec<_> = made.iter().enumerate().map(|(i, p)| p.wrapping_add($E)).collect(); for (p, (q, r)) in $A.iter_mut().zip(made.iter().zip(&more)) { *p ^= q & r; }",
    "let made: Vec<u32> = ($R).map(|i| $E).collect(); $S ^= $T; let more: Vec<u32> = made.iter().map(|p| p ^ $S).collect(); $T ^= more.iter().fold(0, |all, q| all ^ q); $S ^= more.len() as u32;",
    "let few = $B.iter().filter(|q| **q % 3 == 0).count(); for i in 0..few { $A[i] = $E; }",
    "$S = $B.iter().fold($S, |all, q| all ^ q); for i in $S as usize % 3..len { $A[i] ^= $C[$S as usize % len]; }",
    "for i in 0..len { $A[i] = $E; } $S ^= $A[$K]; for i in 0..len { $B[i] ^= $S; }",
    "$S = $S ^ ($T >> $K);",
    "($S, $T) = ($T, $S);",
    "$S = $K;",
];

const HEAVY: &[&str] = &[
    "for i in 1..len { $A[i] = $A[i].wrapping_add($A[i - 1]); }",
    "for i in (0..len).rev() { $A[i] = $S; $S ^= $B[i]; }",
    "for i in $R { $S = $S.max($B[i]); $A[i] = $S; }",
    "for i in $R { $S = $S.wrapping_add($B[i]); $T ^= $S; if $T % 3 == 0 { $A[i] = $T; } }",
    "{ let mut top = $K as f32; for i in $R { let q = ($B[i] % 9) as f32 + i as f32; if q > top { top = q; $S = $C[i]; } $A[i] = $S ^ top as u32; } }",
    "{ let (mut low, mut high) = ($K % 2, len); for i in 0..len / 2 { if $B[i] % 3 == 0 { $A[low] = $C[i]; low += 1; } else { high -= 1; $A[high] = $C[i]; } } $S = (low ^ high) as u32; }",
    "{ let (mut low, mut high) = (0, n); for i in 0..len / 2 { if $B[i] % 3 == 0 { $A[low] = $S; low += 1; } else { $A[high] = $C[i]; high += 1; } } }",
    "{ let mut next = 0; for i in 0..len { if $B[i] % 4 == $K % 4 { $A[next] = $B[i]; next += 1; } } $S = next as u32; }",
    "{ let kept: Vec<u32> = $B.iter().filter(|q| **q % 3 == 0).map(|q| q ^ $S).collect(); $T = $T.wrapping_add(kept.len() as u32) ^ kept.last().unwrap_or(&1); }",
    "{ let mut next = $K % 2; for i in $R { if $A[i] % 3 != 0 { $A[next] = $A[i] ^ 1; next += 1; } } $S = next as u32; }",
    "$S = $B.iter().map(|q| q ^ $T).reduce(|all, q| all.wrapping_add(q >> ($K % 2))).unwrap();",
    "$A.sort();",
    "$A.sort_by_key(|p| u64::from(p % 5) << ($K * 8) | u64::from(p >> 30));",
    "for i in 1..n + m { for k in 0..i { $S ^= $A[k].rotate_left(1); } $A[i] = $S; }",
    "$A[$K..].sort_by_key(|p| (p % 3, *p as i8));",
    "$A.sort_unstable_by(|p, q| (q >> 4).cmp(&(p >> 4)));",
    "{ let mut next = vec![0, $K, len / 2]; for i in 0..len / 2 { let bin = $B[i] as usize % 3; $A[next[bin]] = $B[i]; next[bin] += 1; } $S = next[1] as u32; }",
    "$S = $B.iter().position(|q| q % 64 == $K).unwrap_or(7) as u32;",
    "$S = $B.iter().copied().max().unwrap() ^ $C.iter().enumerate().min_by_key(|p| p.1 % 9).unwrap().0 as u32;",
    "{ let mut best = $K; for i in $R { if $B[i] % 16 >= $B[best] % 16 { best = i; } } $S = best as u32; }",
    "if $B.iter().all(|q| q % 1000 != $K) { $S ^= 1; }",
    "for i in 0..len { $A[$B[i] as usize % 5] ^= $C[i]; }",
    "for j in 0..n + 3 { for k in 0..m + 3 { $A[k] ^= $B[j * (m + 3) + k]; } }",
    "for i in 0..n + 5 { for k in i + 1..n + $K { let w = $B[i] ^ $B[k]; $A[i] = $A[i].wrapping_add(w); $A[k] = $A[k].wrapping_sub(w); } }",
    "for i in 0..len / 3 { for k in 0..3 { $A[k] = $A[k].wrapping_add($B[3 * i + k]); } }",
    "for (p, w) in $A.iter_mut().zip($B.windows(5)) { let mut w: [u32; 5] = w.try_into().unwrap(); w.sort_by_key(|q| q % 4); *p = w[$K % 5] ^ w.partition_point(|q| q % 4 < 2) as u32; }",
    "for row in $A.chunks_mut(m + 3) { row.sort_by_key(|p| std::cmp::Reverse(p % 7)); }",
    "for i in $R { $A[$B[i] as usize % len] = $S; }",
    "for row in $B.chunks_exact(m + 3) { let all = row.iter().fold(0, |all, q| all ^ q); for k in 0..m + 3 { $A[k] = $A[k].wrapping_add(all & row[k]); } }",
    "for (out, row) in $A.chunks_mut(m + 3).zip($B.chunks(3)) { for (q, other) in row.iter().zip($C[$K..].chunks(m + 3)) { for (p, r) in out.iter_mut().zip(other) { *p ^= q & r; } } }",
    "for jj in (0..n + 3).step_by(4) { for kk in (0..m + 3).step_by($K + 2) { for j in jj..(jj + 4).min(n + 3) { for k in kk..(kk + $K + 2).min(m + 3) { let at = j * ($K % 2) * (m + 3) + k; $A[at] = $A[at].rotate_left(1) ^ $B[k * (n + 3) + j]; } } } }",
    "for (row, q) in $B.chunks(m + 3).zip($C.iter()) { for (p, r) in $A.iter_mut().zip(row) { *p ^= q & r; } }",
    "for (k, p) in $A.iter_mut().enumerate().take(m + $K) { *p = $B.iter().skip(k).step_by(m + 3).zip($C.iter()).fold(0, |all, (q, r)| all ^ q & r); }",
    "{ let mut wide = vec![$K; 32 * n + $K / 5]; for i in 0..wide.len() { if i % 32 == $K { continue; } wide[i] = $B[i / 32] ^ $C[i % 32 % len]; } $S ^= wide.iter().fold(0, |all: u32, q| all.rotate_left(1) ^ q); }",
    "for j in 0..n { for k in 0..m { $A[k] = $A[k].rotate_left(1) ^ $B[j]; } }",
    "for (row, p) in $B.chunks(m + 3).zip($A.iter_mut()) { *p = row.iter().fold(0, |all, q| all ^ q); }",
    "for j in 0..n + 3 { $A[j] = 0; } for k in 0..m + 3 { for j in 0..n + 3 { $A[j] ^= $B[j * (m + 3) + k] & $C[k]; } }",
];

const HOST: &[&str] = &[
    "$A[$K] = $B[len - 1] ^ $S;",
    "$A.swap(0, $K);",
    "$A.copy_from_slice(&$B[..]);",
    "leave_if!($S % 7 == 0, ($S, $T));",
    "$T ^= peek!($B);",
    "if $B[$K] % 5 == 0 { return ($T, $B[0]); }",
    "{ let alias = &mut $A[1..]; for i in 0..len - 1 { alias[i] ^= $S; } for i in 0..len { $B[i] ^= $A[i]; } }",
    "{ let mix = |p: u32| p ^ $B[0]; for i in 0..len { $A[i] = mix($A[i]); } for i in 0..len { $B[i] ^= $S; } }",
    "{ let len = len / 2; for i in 0..len { let $S = $B[i]; $A[i] = $S; } }",
];

/// These may panic.
const RISKY: &[&str] = &[
    "for j in 0..n + 3 { for e in 0..$C[j] as usize % 3 { let at = $C[j + e] as usize % (len - m); for k in 0..m + 3 { $A[j * (m + 3) + k] ^= $B[at + k]; } } }",
    "for i in 0..len { $A[i] = $B[i] / ($C[i] % 400); }",
    "for i in 0..len { $A[i] = $B[i + $K / 5]; }",
];

const VALUES: &[&str] =
    &["$B[i]", "($B[i] ^ $C[i])", "$B[i].wrapping_mul($S)", "(i as u32).wrapping_add($T)", "$B[i].min($S)"];
const RANGES: &[&str] = &[
    "0..len",
    "0..len",
    "1..len",
    "0..len - 1",
    "2..len - 1",
    "0..$B.len()",
    "0..n",
    "0..$T as usize % len",
];

pub fn generate(seed: u64) -> String {
    let random = &mut Rng::with_seed(seed);
    let mut body = statements(random);
    if random.bool() {
        let head =
            random.choice(["for _ in 0..n % 4", "for _ in 0..3", "for step in 0..2u32"]).unwrap_or_default();
        let counted = if head.contains("step") { "s ^= step;\n" } else { "" };
        body += &format!("{head} {{\n{counted}{}}}\n", statements(random));
    }
    let wrap = if random.u8(..3) == 0 { "Buffer::from" } else { "" };
    format!(
        "use rayon::prelude::*;
macro_rules! leave_if {{ ($test:expr, $value:expr) => {{ if $test {{ return $value; }} }}; }}
macro_rules! peek {{ ($array:expr) => {{ $array[1] }}; }}
struct Held {{ w: Vec<u32> }}
#[offload]
fn run(n: usize, m: usize, x: &mut [u32], y: &mut [u32], z: &mut [u32], held: &mut Held) -> (u32, u32) {{
let len = x.len();
let (mut s, mut t) = (n as u32, 5u32);
{body}(s, t)
}}

pub fn entry(input: &mut Input) -> String {{
    let [x, mut y, mut z, w] = [(); 4].map(|()| input.array::<u32>().split_off(4));
    let (mut x, mut held) = ({wrap}(x), Held {{ w }});
    let result = run(input.n, input.m, &mut x, &mut y, &mut z, &mut held);
    format!(\"result {{result:?}}\\nx {{:?}}\\ny {{y:?}}\\nz {{z:?}}\\nw {{:?}}\", &x[..], held.w)
}}
"
    )
}

fn statements(random: &mut Rng) -> String {
    let is_light = random.bool();
    let statement = |_| {
        let list = match random.u8(..16) {
            0 => RISKY,
            1..4 if !is_light => HOST,
            4..9 if !is_light => HEAVY,
            _ => LIGHT,
        };
        let (mut arrays, mut scalars) = (["x", "y", "z", "held.w"], ["s", "t"]);
        random.shuffle(&mut arrays);
        random.shuffle(&mut scalars);
        let mut pick = |list: &[&'static str]| list[random.usize(..list.len())];
        let text = pick(list)
            .replace("$E", pick(VALUES))
            .replace("$R", pick(RANGES))
            .replace("$K", pick(&["0", "1", "2", "5"]));
        let names = [
            ("$T0", "mixed"),
            ("$A", arrays[0]),
            ("$B", arrays[1]),
            ("$C", arrays[2]),
            ("$S", scalars[0]),
            ("$T", scalars[1]),
        ];
        names.iter().fold(text, |text, (hole, name)| text.replace(hole, name)) + "\n"
    };
    let count = if is_light { 5 } else { 4 };
    (0..count).map(statement).collect()
}
