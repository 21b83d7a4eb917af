//! Puts local arrays that are read alike, such as the parts of an array of complex numbers, into one array of
//! pairs or fours, so that one wide access does for several.

use crate::gpu::code::{self, Access, Code, Home, Stmt, WIDEST};
use crate::low::{ArrayId, Expr, Step};
use crate::types::{Scalar, Type};
use std::collections::HashSet;
use std::sync::Arc;

/// The arrays must have been placed.
pub fn pack_local_arrays(code: &mut Code, body: &mut [Stmt]) {
    let mut indices = vec![HashSet::new(); code.arrays.len()];
    for (place, _) in code::accesses(body).into_iter().filter(|(_, access)| *access == Access::Load) {
        indices[place.array.0].insert(place.index.clone());
    }
    let mut local = code::changed_arrays(body);
    local.retain(|&array| matches!(code.home(array), Home::Local(_)));
    let kind = |array: &ArrayId| (code.home(*array), &code.arrays[array.0].element, &indices[array.0]);
    let alike: Vec<_> = local.chunk_by(|a, b| kind(a) == kind(b)).collect();
    let packs: Vec<_> = alike
        .into_iter()
        .flat_map(|run| run.chunks(WIDEST / code.arrays[run[0].0].element.size()))
        .filter(|parts| parts.len() > 1 && parts.len().is_power_of_two())
        .collect();
    for parts in packs {
        let first = code.arrays[parts[0].0].clone();
        let name = first.name.rsplit_once('_').map_or(&first.name[..], |(whole, _)| whole);
        let whole = code.array(name, Type::Array(Arc::new(first.element), parts.len()), first.home);
        code::rewrite_places(body, &mut |place| {
            if let Some(part) = parts.iter().position(|&part| part == place.array) {
                (place.array, place.path) =
                    (whole, vec![Step::Element(Expr::Const(Scalar::U64, part as u64))]);
            }
        });
    }
}
