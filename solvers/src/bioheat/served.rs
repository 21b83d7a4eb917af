//! What the service needs to know of this solver.

use super::engine::{Fields, Waves};
use super::physics::Terms;
use super::{Params, opencl};
use crate::serve::{Served, grid_fits};
use crate::{Float, Kernels, Precision, Result};
use hetdsl::Buffer;

impl Served for Params {
    const SIZE: &str = "shape";
    const SOURCES: &[(&str, &str)] = &[
        ("bioheat/opencl/waves.rs", include_str!("opencl/waves.rs")),
        ("bioheat/opencl/cells.rs", include_str!("opencl/cells.rs")),
    ];

    fn admit<T: Float>(&self, _: Kernels) -> Result<()> {
        grid_fits(&self.shape.iter().map(|&length| ("shape", length)).collect::<Vec<_>>())?;
        match T::PRECISION {
            Precision::F32 => self.checked_shape::<f32>().map(drop),
            Precision::F64 => self.checked_shape::<f64>().map(drop),
        }
    }

    /// A run on the CPU would use rustfft, so this takes a step of the OpenCL engine, whose loops run anywhere.
    fn demonstrate() -> Result<()> {
        let (shape, terms) = ([16, 16], Terms { axes: 2, loss: true });
        let mut engine = opencl::engine::<f32>(&shape, terms, Kernels::SingleSource)?;
        let waves = Waves::new(&shape, &[1.0; 2], &engine.frequencies());
        let [excess, dose, peak, settled, p1, p2, perfusion, source] =
            [(); 8].map(|()| Buffer::filled(0.0, shape.iter().product()));
        engine.step(
            &mut Fields {
                excess,
                dose,
                peak,
                settled,
                p1,
                p2,
                perfusion,
                source,
                base: 37.0,
                dt: 0.25,
                minutes: 0.25 / 60.0,
            },
            &waves,
            terms,
        )
    }
}
