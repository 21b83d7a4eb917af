//! Lets iterations meet in an array if they all store the same there and read none of it, as in `seen[k[i]] = 1`.

use super::edit::Definitions;
use super::planner::Planner;
use crate::analysis::effects::Effects;
use crate::analysis::prove::{Conflict, Why};
use crate::low::{self, For, Stmt};

impl Planner<'_> {
    pub(super) fn store_alike(&mut self, root: For, conflicts: &[Conflict]) -> Option<()> {
        let (definitions, loaded) =
            (Definitions::of(&[Stmt::For(root.clone())]), Effects::of(&root.body).loaded);
        for &Conflict { array, why } in conflicts {
            let mut marks = Vec::new();
            low::walk(&root.body, &mut |stmt| match stmt {
                Stmt::Store(place, value) if place.array == array => {
                    marks.push(definitions.lift(value, &[]).filter(|_| place.path.is_empty()))
                }
                _ => {}
            });
            let mark = marks.first()?.as_ref()?;
            let is_alike = marks.iter().all(|other| other.as_ref() == Some(mark));
            (is_alike && why == Why::FromData && self.is_global(array) && !loaded.contains(&array))
                .then_some(())?;
            self.vouched.push(array);
            self.notes.push(format!(
                "all that it stores to `{}` is the same",
                self.draft.kernel.arrays[array.0].name
            ));
        }
        self.launch(root).ok()
    }
}
