//! What the macro decides before any size is known.

use kernels_gen::{Hints, compile_file};

/// The decision on each loop that has one, inner ones first, or the first refusal.
fn decide(body: &str) -> Result<Vec<String>, String> {
    let source =
        format!("#[offload] fn f(a: &mut [f32], b: &[f32], to: &[usize], n: usize, m: usize) {{ {body} }}");
    let expansion = compile_file(&source, &Hints::of_source(&source), false).unwrap().remove(0);
    match expansion.report.refusals.first() {
        Some(refusal) => Err(refusal.reason.clone()),
        None => Ok(expansion.decisions.into_iter().map(|decision| decision.text).collect()),
    }
}

#[test]
fn loops_with_real_dependences_are_refused() {
    let cases = [
        ("for i in 1..n { a[i] = a[i - 1].sin(); }", "read by another iteration"),
        ("for i in m..a.len() { a[i] = a[i - m]; }", "read by another iteration"),
        ("for i in 0..a.len() { a[i] /= a[m]; }", "read by another iteration"),
        ("for i in (0..n).rev() { a[i] = a[i + 1] * a[n]; a[i] += a[i + 2]; }", "read by another iteration"),
        ("for i in 0..n { a.swap(i, n - 1 - i); }", "dependence"),
        ("for i in 0..n { a[i] = a[(i + 1) % n]; }", "read by another iteration"),
        (
            "for j in 1..n { for i in 1..m { a[j * m + i] = a[j * m + i - 1].sin() + a[(j - 1) * m + i]; } }",
            "dependence",
        ),
        ("for i in 1..n { if m > 0 { a[i] = a[i - 1]; } }", "read by another iteration"),
        ("for i in 0..n { a[i / 2] = b[i]; }", "writes the same element"),
        ("for i in 0..n { a[i / m] = b[i]; }", "writes the same element"),
        ("for i in 0..n { if i % m == 0 { a[0] = b[i]; } }", "every iteration"),
        ("for i in 0..n { a[to[i]] = b[i]; }", "depends on data"),
        ("for i in 0..n { a[(b[i] * 2.0) as usize] = b[i]; }", "depends on data"),
        ("for i in 0..n { a[i.isqrt()] = b[i]; }", "too intricate"),
        (
            "let mut top = 0.0; for i in 0..n { if b[i] <= top { continue; } top = b[i]; }",
            "earlier iteration",
        ),
        (
            "let mut hit = false; for i in 0..n { hit = hit || { a[i] += 1.0; b[i] > 0.0 }; }",
            "earlier iteration",
        ),
        (
            "for i in 0..n { a[i] = b.iter().filter(p).zip(to.iter().filter(q)).count() as f32; }",
            "both have a `filter`",
        ),
    ];
    for (body, reason) in cases {
        let decided = decide(body);
        assert!(decided.as_ref().is_err_and(|found| found.contains(reason)), "{body}: {decided:?}");
    }
}

#[test]
fn loops_that_order_kernels_stay_on_the_host() {
    let cases = [
        "for t in 0..m { for i in 0..n { a[i] = a[i] * b[i]; } }",
        "for t in 0..m { if n > 3 { for i in 0..n { a[i] = a[i] * b[i]; } } }",
        "for t in first..last { for i in low..high { a[i] = a[i] * b[i]; } }",
        "for k in 0..n { for i in k + 1..m { a[i] -= b[i] * a[k]; } }",
        "for j in 1..n { for i in 0..m { a[j * pitch + i] = a[(j - 1) * pitch + i + 1]; } }",
        "for c in 0..2 { for i in (1 + c..n).step_by(2) { a[i] = a[i - 1] + a[i + 1]; } }",
        "for s in 0..m { let h = 1 << s; for t in 0..n / 2 { let i = t / h * 2 * h + t % h; a.swap(i, i + h); } }",
    ];
    for body in cases {
        let decided = decide(body).unwrap();
        assert!(decided.len() == 2 && decided[1].starts_with("on the host"), "{body}: {decided:?}");
    }
}

#[test]
fn a_loop_over_sources_goes_inside_the_kernel() {
    let cases = [
        "for t in 0..m { for i in 0..n { a[i] = a[i] * b[t]; } }",
        "for t in 0..m { if n > 3 { for i in 0..n { a[i] = a[i] * b[t]; } } }",
        "for t in first..last { for i in low..high { a[i] = a[i] * b[t]; } }",
    ];
    for body in cases {
        let decided = decide(body).unwrap();
        assert!(decided.len() == 1 && decided[0].contains("moved outside it"), "{body}: {decided:?}");
    }
}

#[test]
fn nests_collapse_as_far_as_is_safe_and_useful() {
    let cases = [
        ("for j in 0..n { for i in 0..m { a[j * m + i] = 0.0; } }", 2),
        ("for j in 0..n { let row = &mut a[j * n..][..n]; for i in 0..j { row[i] = 0.0; } }", 2),
        ("for j in 0..n { for i in 0..m { a[cell(row(j, n), i)] = 0.0; } }", 2),
        ("for row in a.chunks_mut(m) { for x in row { *x = 0.0; } }", 2),
        ("for y in 0..H { for x in 0..W { a[y * W + x] = 0.0; } }", 2),
        ("for z in 0..D { for y in 0..H { for x in 0..W { a[(z * H + y) * W + x] = 0.0; } } }", 3),
        ("for y in 0..H { for x in 0..W { for q in 0..9 { a[(q * H + y) * W + x] = WEIGHT[q]; } } }", 2),
        ("for j in 0..n { for c in 0..3 { a[j * 3 + c] = 0.0; } }", 1),
        ("#[offload(collapse(2))] for j in 0..n { for c in 0..3 { a[j * 3 + c] = 0.0; } }", 2),
        ("#[offload(gang)] for j in 0..n { for i in 0..m { a[j * m + i] = 0.0; } }", 1),
        ("for j in 0..n { #[offload(seq)] for i in 0..m { a[j * m + i] = 0.0; } }", 1),
        ("for j in 0..n { for i in 1..m { a[j * m + i] = a[j * m + i - 1]; } }", 1),
        ("for j in 0..n { for i in 0..to[j].min(m) { a[j * m + i] = 0.0; } }", 1),
        ("for j in 0..n { let first = a[j * m]; for i in 0..m { a[j * m + i] -= first; } }", 1),
        ("for j in 0..n { let mut s = 0.0; for i in 0..m { s += b[i]; a[j * m + i] = s; } }", 1),
        ("for j in 0..n { for i in 0..m { if b[i] < 0.0 { break; } a[j * m + i] = 0.0; } }", 1),
    ];
    for (body, depth) in cases {
        let decided = decide(body).unwrap();
        let expected = if depth == 1 { "a kernel:".to_owned() } else { format!("a kernel over {depth} ") };
        assert!(decided[0].starts_with(&expected), "{body}: {decided:?}");
    }
}

#[test]
fn sums_into_fewer_elements_are_atomic() {
    for index in ["i / m", "i >> m", "to[i]"] {
        let decided = decide(&format!("for i in 0..n {{ a[{index}] += b[i]; }}")).unwrap();
        assert!(decided[0].contains("atomically"), "{index}: {decided:?}");
    }
    for statement in ["a[(i + 1) % n] += b[i]", "a[(head + i) % m] = b[i]"] {
        let decided = decide(&format!("for i in 0..n {{ {statement}; }}")).unwrap();
        assert!(decided[0].contains("writes `a`"), "{statement}: {decided:?}");
    }
}

/// Which iterations improve on the best so far depends on their order, which a reduction does not keep.
#[test]
fn a_minimum_whose_payload_has_effects_is_no_reduction() {
    let search = |payload| {
        decide(&format!(
            "let (mut best, mut place) = (1.0, 0);
             for i in 0..n {{ if b[i] < best {{ best = b[i]; place = {payload}; }} }}"
        ))
    };
    assert!(!search("{ let mut k = to[i]; k += 1; k }").unwrap()[0].contains("scans"));
    assert!(search("{ a[i] = 1.0; i }").unwrap()[0].contains("by two scans"));
    assert!(search("{ a[0] = b[i]; i }").is_err());
}

#[test]
fn an_inner_loop_is_preferred_only_if_it_spares_the_atomics() {
    let is_atomic = |body: &str| decide(body).unwrap()[0].contains("atomically");
    assert!(is_atomic("for i in 0..n { let mut s = 0.0; for j in 0..m { s += b[j]; } a[to[i]] += s; }"));
    assert!(is_atomic(
        "for i in 0..n { for j in 0..i { for c in 0..3 { a[3 * j + c] += 1.0; a[3 * i + c] -= 1.0; } } }"
    ));
    assert!(is_atomic("for i in 0..n { counts[to[i]] += 1; for d in 0..m { a[to[i] * m + d] += b[d]; } }"));
    assert!(!is_atomic("for j in 0..n { for i in 0..m { a[i] += b[j * m + i]; } }"));
    assert!(!is_atomic("for t in 0..n { steps[0] += 1; for i in 0..m { a[i] += b[i]; } }"));
}

#[test]
fn bounds_from_a_fixed_array_collapse() {
    let nest = "for j in 0..size[1] { for i in 0..size[0] { a[j * size[0] + i] = 0.0; } }";
    assert!(decide(&format!("let size = [n, m]; {nest}")).unwrap()[0].contains("over 2 "));
    assert!(decide(&format!("let size = to; {nest}")).unwrap()[0].starts_with("a kernel:"));
}
