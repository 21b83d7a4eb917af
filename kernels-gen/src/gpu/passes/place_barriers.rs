//! Places the barriers: one before each statement that touches a shared array in a way that conflicts with
//! what other lanes may still be doing.
//!
//! No barrier or shuffle is left under an `if`. The gangs of a group may disagree about it, and some OpenCL compilers get
//! it wrong even when all lanes agree.

use crate::gpu::code::{self, Access, Code, Home, Stmt, has_barrier};
use crate::low::{ArrayId, Expr, Place};

/// The lanes of a group may depend on each other through local memory, and through the global arrays in `watched`.
pub fn place_barriers(code: &mut Code, body: &mut Vec<Stmt>, watched: &[ArrayId]) {
    let mut shared = code::changed_arrays(body);
    shared.retain(|array| {
        watched.contains(array) || matches!(code.home(*array), Home::Local(_) | Home::Spilled(_))
    });
    let mut placer = Placer { code, shared, global: false };
    placer.block(body, &mut Vec::new());
    let global = placer.global;
    code::expand(body, &mut |stmt, out| match stmt {
        Stmt::Barrier { .. } => out.push(Stmt::Barrier { global }),
        Stmt::Phase(inner) => out.extend(inner),
        Stmt::If(condition, then, otherwise) if has_barrier(&then) || has_barrier(&otherwise) => {
            let taken = code.define("taken", condition, out);
            unguard(code, &taken, then, out);
            unguard(code, &!taken, otherwise, out);
        }
        _ => out.push(stmt),
    });
}

/// An array, and whether it is written.
type Touch = (ArrayId, bool);

struct Placer<'a> {
    code: &'a Code,
    shared: Vec<ArrayId>,
    /// Whether a barrier has to order global memory too.
    global: bool,
}

impl Placer<'_> {
    fn touches(&self, accesses: Vec<(&Place, Access)>) -> Vec<Touch> {
        // Nothing but atomics touches a global array that is accumulated into.
        let ordered =
            |array, access| access != Access::Atomic || !matches!(self.code.home(array), Home::Global(_));
        let shared = accesses
            .into_iter()
            .filter(|(place, access)| self.shared.contains(&place.array) && ordered(place.array, *access));
        let mut touches: Vec<_> =
            shared.map(|(place, access)| (place.array, access != Access::Load)).collect();
        touches.sort_unstable();
        touches.dedup();
        touches
    }

    /// `pending` is what may have happened since the last barrier.
    fn block(&mut self, body: &mut Vec<Stmt>, pending: &mut Vec<Touch>) {
        for mut stmt in std::mem::take(body) {
            let all = self.touches(code::accesses(stmt.alone()));
            let own = if matches!(stmt, Stmt::Phase(_)) {
                all.clone()
            } else {
                self.touches(code::own_accesses(&stmt))
            };
            let conflicts = |earlier: &[Touch], &(array, writes): &Touch| {
                earlier.iter().any(|&(other, wrote)| other == array && (writes || wrote))
            };
            if own.iter().any(|touch| conflicts(pending, touch)) {
                // What is pending stops being tracked, so this barrier must order all of it.
                self.global |=
                    pending.iter().any(|(array, _)| !matches!(self.code.home(*array), Home::Local(_)));
                body.push(Stmt::Barrier { global: false });
                pending.clear();
            }
            pending.extend(own);
            if !matches!(stmt, Stmt::Phase(_)) && !all.is_empty() {
                // A loop's body may follow itself, and any block may be left early or skipped.
                let before = if stmt.is_loop() { [&pending[..], &all].concat() } else { pending.clone() };
                stmt.blocks_mut().for_each(|block| self.block(block, &mut before.clone()));
                pending.extend(all);
            }
            body.push(stmt);
        }
    }
}

/// Appends what `if taken { body }` does, with the barriers outside the condition.
fn unguard(code: &mut Code, taken: &Expr, body: Vec<Stmt>, out: &mut Vec<Stmt>) {
    let mut run = Vec::new();
    for mut stmt in body {
        match &mut stmt {
            Stmt::Let(var, value) | Stmt::Declare(var, value) if !code.is_harmless(value) => {
                *value = taken.clone().select(value.clone(), Expr::Const(code.ty(*var), 0));
            }
            Stmt::Call(..) => {
                run.extend(code.declare_results(stmt, out));
                continue;
            }
            Stmt::Let(..)
            | Stmt::Declare(..)
            | Stmt::DeclareArray(_)
            | Stmt::Barrier { .. }
            | Stmt::Shuffle(..) => {}
            Stmt::For(inner) if has_barrier(&inner.body) => {
                inner.end = taken.clone().select(inner.end.clone(), inner.start.clone());
            }
            Stmt::Loop(label, inner) | Stmt::Block(label, inner) if has_barrier(inner) => {
                inner.insert(0, Stmt::when(!taken.clone(), vec![Stmt::Break(*label)]));
            }
            _ => {
                run.push(stmt);
                continue;
            }
        }
        out.extend([Stmt::when(taken.clone(), std::mem::take(&mut run)), stmt]);
    }
    out.push(Stmt::when(taken.clone(), run));
}
