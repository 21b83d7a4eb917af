//! Makes a kernel reach different parts of an array through different pointers, so that a device need not have
//! memory for what lies between them. Indices still count from the array's first element.

use super::{
    Array, ArrayId, Expr, FIRST_UNSEEN, Kernel, Param, ParamId, Place, Source, Space, Stmt, VarId, expand,
    walk, walk_mut,
};
use crate::ir::{BinaryOp, CaptureId};
use crate::types::Scalar;

/// The captures of parts count from this.
pub const FIRST_PART: u32 = FIRST_UNSEEN / 2;

/// The array of each statement that loads from a global array or changes one, in order, and the statement.
pub fn sites(kernel: &Kernel) -> Vec<(ArrayId, &Stmt)> {
    let mut sites = Vec::new();
    walk(&kernel.body, &mut |stmt| match stmt {
        Stmt::Let(_, Expr::Load(place)) => sites.push((place.array, stmt)),
        Stmt::Store(place, _) | Stmt::Atomic(_, place, _) => sites.push((place.array, stmt)),
        _ => {}
    });
    sites.retain(|(array, _)| kernel.is_global(*array));
    sites
}

/// Which parts a kernel's arrays are in. Parts are numbered through all the arrays, each one's in order.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Parts {
    /// The array of each part. An array's first part keeps its capture, and part `n` has `FIRST_PART + n` otherwise.
    pub arrays: Vec<ArrayId>,
    /// For each of the kernel's [`sites`], the parts that it may reach, in order.
    pub of_sites: Vec<Vec<usize>>,
}

/// The same kernel over `parts`, with two more parameters for each: its first element, and its end.
///
/// It may be run only where an array's parts lie apart, and each site's hold all that it reaches.
pub fn parted(kernel: &Kernel, parts: &Parts) -> Kernel {
    let (mut kernel, mut places) = (kernel.clone(), Vec::new());
    for (n, &whole) in parts.arrays.iter().enumerate() {
        let mut array = whole;
        if parts.arrays[..n].contains(&whole) {
            array = ArrayId(kernel.arrays.len());
            let space = Space::Global(CaptureId(FIRST_PART + n as u32));
            kernel.arrays.push(Array { space, ..kernel.arrays[whole.0].clone() });
        }
        let [start, end] = ["start", "end"].map(|bound| {
            let name = format!("{}_{bound}", kernel.arrays[whole.0].name);
            kernel.params.push(Param {
                name,
                ty: Scalar::U64,
                capture: CaptureId(0),
                source: Source::Window,
            });
            Expr::Param(ParamId(kernel.params.len() - 1))
        });
        places.push(Part { whole, array, start, end });
    }
    let (mut body, mut of_sites) = (std::mem::take(&mut kernel.body), parts.of_sites.iter());
    expand(&mut body, &mut |mut stmt, out| {
        let is_site = place(&mut stmt).is_some_and(|place| kernel.is_global(place.array));
        let reached: Vec<_> =
            is_site.then(|| of_sites.next()).flatten().into_iter().flatten().map(|&n| &places[n]).collect();
        match (&reached[..], place(&mut stmt)) {
            ([part], Some(place)) => place.array = part.array,
            ([_, ..], Some(place)) => {
                place.index = kernel.define("index", place.index.clone(), out);
                let index = place.index.clone();
                let Stmt::Let(var, _) = stmt else {
                    return out.push(choose(&mut kernel, &reached, &index, &stmt, None));
                };
                let ty = kernel.vars[var.0].ty;
                let found = kernel.var("found", ty);
                out.extend([
                    Stmt::Declare(found, Expr::Const(ty, 0)),
                    choose(&mut kernel, &reached, &index, &stmt, Some(found)),
                ]);
                stmt = Stmt::Let(var, Expr::Var(found));
            }
            _ => {}
        }
        out.push(stmt);
    });
    walk_mut(&mut body, &mut |stmt| {
        if let Stmt::For(inner) = stmt {
            let cached = places
                .iter()
                .filter(|part| part.array != part.whole && inner.clauses.cache.contains(&part.whole));
            let cached: Vec<_> = cached.map(|part| part.array).collect();
            inner.clauses.cache.extend(cached);
        }
    });
    Kernel { body, ..kernel }
}

struct Part {
    whole: ArrayId,
    array: ArrayId,
    start: Expr,
    end: Expr,
}

fn place(stmt: &mut Stmt) -> Option<&mut Place> {
    match stmt {
        Stmt::Let(_, Expr::Load(place)) => Some(place),
        Stmt::Store(place, _) | Stmt::Atomic(_, place, _) => Some(place),
        _ => None,
    }
}

/// Makes `access` in the one of `parts` that has `index`. What it loads goes to `found`.
fn choose(kernel: &mut Kernel, parts: &[&Part], index: &Expr, access: &Stmt, found: Option<VarId>) -> Stmt {
    let is_below = |bound: &Expr| index.clone().binary(BinaryOp::Lt, bound.clone());
    let [part] = parts else {
        let (lower, upper) = parts.split_at(parts.len() / 2);
        let [then, otherwise] = [lower, upper].map(|parts| vec![choose(kernel, parts, index, access, found)]);
        return Stmt::If { condition: is_below(&upper[0].start), then, otherwise };
    };
    let (mut access, mut then) = (access.clone(), Vec::new());
    place(&mut access).into_iter().for_each(|place| place.array = part.array);
    match (access, found) {
        (Stmt::Let(_, load), Some(found)) => {
            let loaded = kernel.define("loaded", load, &mut then);
            then.push(Stmt::Assign(found, loaded));
        }
        (access, _) => then.push(access),
    }
    // This always holds. It tells the range analysis, and so a back end that loads ahead, where the part's memory is.
    Stmt::when(index.clone().binary(BinaryOp::Ge, part.start.clone()) & is_below(&part.end), then)
}
