//! Drops a load whose element an earlier load has fetched, as neighbouring copies of a stencil's do.
//!
//! Indices are compared as polynomials, since the device's compiler does not see that `(j + 1) * n + i - n`
//! is `j * n + i`.

use crate::analysis::affine::Forms;
use crate::gpu::code::{self, Code, Stmt, flow};
use crate::low::{ArrayId, Expr};
use std::collections::HashMap;

pub fn reuse_loads(code: &Code, body: &mut [Stmt]) {
    let (mut forms, written) = (flow::forms(code, body), code::changed_arrays(body));
    reuse_in(code, body, &mut forms, &written);
}

/// Each block is taken by itself.
fn reuse_in(code: &Code, body: &mut [Stmt], forms: &mut Forms, written: &[ArrayId]) {
    let mut loaded = HashMap::new();
    for stmt in body {
        stmt.blocks_mut().for_each(|block| reuse_in(code, block, forms, written));
        let Stmt::Let(var, Expr::Load(place)) = stmt else { continue };
        let mut indices = Vec::new();
        place.indices(&mut |index| indices.push((code.type_of(index), forms.of(index))));
        if code.is_global(place.array)
            && !written.contains(&place.array)
            && indices.iter().all(|(_, form)| forms.is_stable(form))
        {
            let first = *loaded.entry((place.array, place.path.clone(), indices)).or_insert(*var);
            if first != *var {
                *stmt = Stmt::Let(*var, Expr::Var(first));
            }
        }
    }
}
