//! Finds the rows that several of a gang's loops touch, element by element, as those of a softmax do. Each lane can
//! keep its part of such a row in registers, so that it crosses memory once.

use crate::gpu::code::flow::{self, Definitions, substitute};
use crate::gpu::code::{self, Access, For, Stmt, has_checks};
use crate::gpu::nest::Nest;
use crate::low::{Expr, Label, Place, Step};

pub struct KeptRow<'a> {
    /// With a closed index, in terms of the counter of the first of `loops`.
    pub place: Place,
    /// Those that touch it, in order. They stand directly in the body, and have one count, which has a bound.
    pub loops: Vec<&'a For>,
    /// The accesses, as the loops spell them.
    pub places: Vec<&'a Place>,
    /// Whether it is read before it is written.
    pub is_loaded: bool,
    /// The last loop to write it.
    pub stored_by: Option<Label>,
}

pub fn kept_rows<'a>(nest: &'a Nest, shared: &[Label]) -> Vec<KeptRow<'a>> {
    let (code, definitions, mut forms) =
        (&nest.code, Definitions::new(&nest.body), flow::forms(&nest.code, &[]));
    // Each row, and whether every element of it is sure to be stored to.
    let mut rows: Vec<(KeptRow, bool)> = Vec::new();
    let loops = nest
        .body
        .iter()
        .filter_map(Stmt::as_for)
        .filter(|inner| shared.contains(&inner.label) && inner.trips.most.is_some());
    for inner in loops.filter(|_| !has_checks(&nest.body)) {
        let Some(count) = definitions.close(&inner.end) else { continue };
        for (part, (place, access)) in inner
            .body
            .iter()
            .flat_map(|part| code::accesses(part.alone()).into_iter().map(move |access| (part, access)))
        {
            let is_foreign = |part: &Expr| matches!(part, Expr::Var(var) if *var != inner.counter && definitions.loops.contains_key(var));
            let is_fixed =
                !place.path.iter().any(|step| matches!(step, Step::Element(at) if at.leaf().is_none()));
            let is_fit = |index: &Expr| {
                code.is_global(place.array)
                    && access != Access::Atomic
                    && is_fixed
                    && index.mentions(inner.counter)
                    && !index.any(is_foreign)
            };
            let Some(index) = definitions.close(&place.index).filter(is_fit) else { continue };
            let is_sure = part.blocks().next().is_none();
            let known = rows.iter().position(|(row, _)| {
                let (first, known) = (row.loops[0], &row.place);
                let (own_count, own) = (
                    definitions.close(&first.end),
                    substitute(&index, &[(inner.counter, Expr::Var(first.counter))]),
                );
                (known.array, &known.path, code.ty(first.counter))
                    == (place.array, &place.path, code.ty(inner.counter))
                    && own_count.is_some_and(|own| forms.of(&own) == forms.of(&count))
                    && forms.of(&own) == forms.of(&known.index)
            });
            if known.is_none() && is_sure {
                let (place, is_loaded) = (Place { index, ..place.clone() }, access == Access::Load);
                rows.push((
                    KeptRow { place, loops: vec![inner], places: Vec::new(), is_loaded, stored_by: None },
                    false,
                ));
            }
            let Some(at) = known.or(is_sure.then(|| rows.len() - 1)) else { continue };
            let (row, is_owned) = &mut rows[at];
            row.loops.push(inner);
            row.loops.dedup_by_key(|inner| inner.label);
            row.places.push(place);
            if access == Access::Store {
                (row.stored_by, *is_owned) = (Some(inner.label), *is_owned || is_sure);
            }
        }
    }
    let (all, written) = (code::accesses(&nest.body), code::changed_arrays(&nest.body));
    rows.retain(|(row, is_owned)| {
        let is_alone =
            || all.iter().filter(|(place, _)| place.array == row.place.array).count() == row.places.len();
        row.loops.len() > 1 && (!written.contains(&row.place.array) || *is_owned && is_alone())
    });
    rows.into_iter().map(|(row, _)| row).collect()
}
