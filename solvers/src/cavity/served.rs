//! What the service needs to know of this solver.

use super::{Case, Flow, Params, Streaming};
use crate::io::checkpoint::Defaults;
use crate::serve::{Served, grid_fits};
use crate::{Float, Kernels, Result};

impl Served for Params {
    const SIZE: &str = "nx";
    const SOURCES: &[(&str, &str)] = &[
        ("cavity/lattice.rs", include_str!("lattice.rs")),
        ("cavity/in_place.rs", include_str!("in_place.rs")),
    ];

    fn admit<T: Float>(&self, kernels: Kernels) -> Result<()> {
        let Case { nx, ny, .. } = Case::new(self, Defaults::Current)?;
        grid_fits(&[("nx", nx), ("ny", ny)])?;
        Flow::<T>::check(self, kernels, Defaults::Current).map(drop)
    }

    fn demonstrate() -> Result<()> {
        [Streaming::TwoArrays, Streaming::InPlace].into_iter().try_for_each(|streaming| {
            Flow::<f32>::new(&Self { streaming, ..Self::default() }, Kernels::SingleSource).map(drop)
        })
    }
}
