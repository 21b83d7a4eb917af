//! A case's medium and fields on the current device, and the step that advances them.

use super::case::{Case, Layer};
use super::multipliers::{Multipliers, smoothing};
use super::physics::{self, Drive, Fields, Medium, Operators};
use super::twin::Twin;
use crate::grid::{Field, tabulated};
use crate::{Float, Kernels, Result};
use hetdsl::Buffer;
use hetdsl::fft::RealFft;

pub struct Wave<T> {
    pub fields: Fields<T>,
    /// For the next step.
    pub drives: [Drive<T>; 4],
    pub fft: RealFft<T>,
    medium: Medium<T>,
    operators: Operators<T>,
    twin: Option<Twin<T>>,
}

impl<T: Float> Wave<T> {
    /// At rest, and not driven.
    pub fn new(case: &Case, kernels: Kernels) -> Result<Self> {
        let (cells, axes) = (case.cells(), case.shape.len());
        let zeros = |fields: usize| Buffer::filled(T::zero(), fields * cells);
        let (medium, multipliers) = (medium(case), Multipliers::new(case, case.dt));
        let twin = (kernels == Kernels::HandWritten).then(|| Twin::new(&case.shape, &medium, multipliers));
        Ok(Self {
            fields: Fields {
                p: zeros(1),
                u: zeros(axes),
                rho: zeros(axes),
                total: zeros(1),
                work: zeros(axes.max(2)),
            },
            drives: [(); 4].map(|()| Drive { pattern: Buffer::default(), strength: T::zero() }),
            fft: RealFft::new(&case.shape),
            operators: multipliers.operators(&case.shape),
            twin: twin.transpose()?,
            medium,
        })
    }

    /// Makes its steps `dt` long.
    pub fn retime(&mut self, case: &Case, dt: f64) {
        let multipliers = Multipliers::new(case, dt);
        (self.medium.dt, [self.medium.a, self.medium.b]) = (T::of(dt), damping(case, dt));
        self.operators = multipliers.operators(&case.shape);
        self.twin.iter_mut().for_each(|twin| twin.retime(&case.shape, multipliers));
    }

    /// It does not wait for the device.
    pub fn step(&mut self) -> Result<()> {
        match &mut self.twin {
            Some(twin) => twin.step(&mut self.fields, &self.medium, &self.drives)?,
            None => {
                physics::step(&mut self.fields, &self.medium, (&mut self.fft, &self.operators), &self.drives)
            }
        }
        Ok(())
    }

    pub fn silence(&mut self) {
        let Fields { p, u, rho, .. } = &mut self.fields;
        [p, u, rho].into_iter().for_each(|field| field.fill(T::zero()));
    }

    /// Sets the pressure, and the density that goes with it.
    pub fn press(&mut self, case: &Case, pressure: &(dyn Fn(usize) -> f64 + Sync)) {
        let (cells, axes, speed) = (case.cells(), case.shape.len(), &case.material.sound_speed);
        let part = |cell: usize| pressure(cell) / (axes as f64 * speed.at(cell).powi(2));
        (self.fields.p, self.fields.rho) =
            (tabulated(cells, pressure), tabulated(axes * cells, &|at| part(at % cells)));
    }

    /// The first step of a case with an initial pressure. The velocity is that of half a step earlier, such that it
    /// passes through zero now.
    pub fn release(&mut self, case: &Case, p0: &Field) {
        let cells = case.cells();
        if case.smooth_p0 {
            let rough = tabulated(cells, &|cell| p0.at(cell));
            let mut smooth = Buffer::filled(T::zero(), cells);
            self.fft.filter(&rough, &smoothing(&case.shape), &mut smooth);
            let peak = physics::greatest(&smooth).into();
            let (scale, smooth) =
                (if peak > 0.0 { p0.max().max(-p0.min()) / peak } else { 1.0 }, &smooth[..]);
            self.press(case, &|cell| scale * smooth[cell].into());
        } else {
            self.press(case, &|cell| p0.at(cell));
        }
        let Fields { p, u, .. } = &mut self.fields;
        self.fft.filter(p, &self.operators.gradient, u);
        let (gradient, volume) = (&u[..], &self.medium.volume[..]);
        *u = tabulated(gradient.len(), &|at| case.dt / 2.0 * gradient[at].into() * volume[at].into());
    }
}

fn medium<T: Float>(case: &Case) -> Medium<T> {
    let (cells, axes, material) = (case.cells(), case.shape.len(), &case.material);
    let (speed, density, law) = (&material.sound_speed, &material.density, material.absorption.as_ref());
    let field = |value: &(dyn Fn(usize) -> f64 + Sync)| tabulated(cells, value);
    let volume = |at: usize| {
        let (axis, cell) = (at / cells, at % cells);
        let (n, stride) = (case.shape[axis], case.shape[axis + 1..].iter().product::<usize>());
        let next = if cell / stride % n + 1 < n { cell + stride } else { cell };
        2.0 / (density.at(cell) + density.at(next))
    };
    let [a, b] = damping(case, case.dt);
    Medium {
        shape: std::array::from_fn(|axis| (axis + axes).checked_sub(3).map_or(1, |own| case.shape[own])),
        padding: 3 - axes,
        dt: T::of(case.dt),
        c2: field(&|cell| speed.at(cell).powi(2)),
        rho0: field(&|cell| density.at(cell)),
        volume: tabulated(axes * cells, &volume),
        tau: law.map(|law| field(&|cell| law.tau(speed, cell))).unwrap_or_default(),
        eta: law
            .filter(|law| law.disperses())
            .map(|law| field(&|cell| law.eta(speed, cell)))
            .unwrap_or_default(),
        b_on_a: material.b_on_a.as_ref().map(|ratio| field(&|cell| ratio.at(cell))).unwrap_or_default(),
        a,
        b,
    }
}

/// [`Medium::a`] and [`Medium::b`].
fn damping<T: Float>(case: &Case, dt: f64) -> [Buffer<T>; 2] {
    [0.0, 0.5].map(|shift| {
        let along = |((&n, &dx), &layer): ((&usize, &f64), &Layer)| {
            let rate = layer.alpha * case.material.reference_speed / dx;
            (0..n).map(move |m| T::of((-rate * layer.depth(m, n, shift).powi(4) * dt / 2.0).exp()))
        };
        let axes = case.shape.iter().zip(&case.spacing).zip(&case.layers);
        std::iter::repeat_n(T::one(), 3 - case.shape.len()).chain(axes.flat_map(along)).collect()
    })
}
