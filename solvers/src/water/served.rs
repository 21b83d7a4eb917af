//! What the service needs to know of this solver.

use super::job::Job;
use super::{Method, Params, System, forces};
use crate::serve::{MAX_ATOMS, Served, at_most};
use crate::{Float, Kernels, Result};

impl Served for Params {
    const SIZE: &str = "atoms";
    const FOR_FILES: &[&str] = &["water-only", "box"];
    const SOURCES: &[(&str, &str)] =
        &[("water/pairs.rs", include_str!("pairs.rs")), ("water/cells.rs", include_str!("cells.rs"))];

    fn admit<T: Float>(&self, _: Kernels) -> Result<()> {
        at_most("atoms", self.atoms, MAX_ATOMS)?;
        Job::<T>::new(&System::lattice(self.atoms)?, self).map(drop)
    }

    fn demonstrate() -> Result<()> {
        let system = System::lattice(375)?;
        [Method::AllPairs, Method::Cells].into_iter().try_for_each(|method| {
            forces::<f32>(&system, &Self { method, cutoff: 5.0, ..Self::default() }, Kernels::SingleSource)
                .map(drop)
        })
    }
}
