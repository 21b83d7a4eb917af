//! A step of first-order acoustics, as plain loops between filters. `{g}f` is `F⁻¹[g·F f]`.
//!
//! ```text
//! uj ← Bj·(Bj·uj − dt·D+j p/ρ0j)
//! ρj ← Aj·(Aj·ρj − dt·(ρ0 + 2ρ)·D−j uj)                                       ρ = Σj ρj
//! p  = c²·(ρ + τ·{|k|^(y−2)}(ρ0·Σj D−j uj) − η·{|k|^(y−1)}ρ + B/A·ρ²/(2ρ0))
//! ```
//!
//! An array with a field for each axis holds them one after another. An empty array is a term that is absent.

use hetdsl::fft::{Filter, RealFft};
use hetdsl::{Buffer, Real, offload};

/// What changes from step to step.
pub struct Fields<T> {
    pub p: Buffer<T>,
    /// For each axis, half a cell further along it.
    pub u: Buffer<T>,
    /// The density's excess, split by axis so that the absorbing layer can damp each part alone.
    pub rho: Buffer<T>,
    /// The sum of those parts.
    pub total: Buffer<T>,
    /// The results of filters: a field for each axis, and at least two.
    pub work: Buffer<T>,
}

pub struct Medium<T> {
    /// With axes of one cell in front, so that the innermost loop runs along memory.
    pub shape: [usize; 3],
    /// How many of those there are.
    pub padding: usize,
    pub dt: T,
    pub c2: Buffer<T>,
    pub rho0: Buffer<T>,
    /// 1/ρ0j, for each axis.
    pub volume: Buffer<T>,
    pub tau: Buffer<T>,
    pub eta: Buffer<T>,
    pub b_on_a: Buffer<T>,
    /// The absorbing layer's Aj and Bj, for the cells along each axis of `shape` in turn.
    pub a: Buffer<T>,
    pub b: Buffer<T>,
}

pub struct Operators<T> {
    /// D+j, for all axes at once.
    pub gradient: Filter<T>,
    /// D−j, for each axis.
    pub derivatives: Vec<Filter<T>>,
    /// |k|^(y−2)
    pub absorption: Filter<T>,
    /// |k|^(y−1)
    pub dispersion: Filter<T>,
}

/// What a source adds in one step: `strength` times `pattern`.
pub struct Drive<T> {
    pub pattern: Buffer<T>,
    pub strength: T,
}

/// `drives` are those of the density, and then of each velocity.
pub fn step<T: Real>(
    Fields { p, u, rho, total, work }: &mut Fields<T>,
    medium: &Medium<T>,
    (fft, operators): (&mut RealFft<T>, &Operators<T>),
    drives: &[Drive<T>; 4],
) {
    let cells = p.len();
    let field = |index: usize| index * cells..(index + 1) * cells;

    fft.filter(p, &operators.gradient, work.slice_mut(..u.len()));
    accelerate(u, work, medium);
    for (j, derivative) in operators.derivatives.iter().enumerate() {
        if !drives[1 + j].pattern.is_empty() {
            push(u.slice_mut(field(j)), &drives[1 + j]);
        }
        fft.filter(u.slice(field(j)), derivative, work.slice_mut(field(j)));
    }
    // The pressure is spent, so its array can hold ρ0·Σj D−j uj for now.
    compress(rho, total, p, work, medium, &drives[0]);
    if !medium.tau.is_empty() {
        fft.filter(p, &operators.absorption, work.slice_mut(field(0)));
    }
    if !medium.eta.is_empty() {
        fft.filter(total, &operators.dispersion, work.slice_mut(field(1)));
    }
    pressure(p, total, work, medium);
}

/// The conservation of momentum.
#[offload]
fn accelerate<T: Real>(u: &mut [T], gradient: &[T], medium: &Medium<T>) {
    let ([nx, ny, nz], padding, dt) = (medium.shape, medium.padding, medium.dt);
    for x in 0..nx {
        for y in 0..ny {
            for z in 0..nz {
                let (cell, along) = ((x * ny + y) * nz + z, [x, nx + y, nx + ny + z]);
                for j in 0..3 {
                    if j >= padding {
                        let (at, b) = ((j - padding) * nx * ny * nz + cell, medium.b[along[j]]);
                        u[at] = b * (b * u[at] - dt * gradient[at] * medium.volume[at]);
                    }
                }
            }
        }
    }
}

#[offload]
fn push<T: Real>(u: &mut [T], drive: &Drive<T>) {
    for cell in 0..u.len() {
        u[cell] += drive.strength * drive.pattern[cell];
    }
}

/// The conservation of mass. `expansion` has D−j uj for each axis, and `flow` gets ρ0 times their sum.
#[offload]
fn compress<T: Real>(
    rho: &mut [T],
    total: &mut [T],
    flow: &mut [T],
    expansion: &[T],
    medium: &Medium<T>,
    drive: &Drive<T>,
) {
    let ([nx, ny, nz], padding, dt) = (medium.shape, medium.padding, medium.dt);
    let (is_driven, is_nonlinear, absorbs) =
        (!drive.pattern.is_empty(), !medium.b_on_a.is_empty(), !medium.tau.is_empty());
    for x in 0..nx {
        for y in 0..ny {
            for z in 0..nz {
                let (cell, along) = ((x * ny + y) * nz + z, [x, nx + y, nx + ny + z]);
                let (mut before, mut after, mut divergence) = (T::zero(), T::zero(), T::zero());
                for j in 0..3 {
                    if j >= padding {
                        before += rho[(j - padding) * nx * ny * nz + cell];
                    }
                }
                let mass =
                    if is_nonlinear { medium.rho0[cell] + T::of(2.0) * before } else { medium.rho0[cell] };
                let source = if is_driven { drive.strength * drive.pattern[cell] } else { T::zero() };
                for j in 0..3 {
                    if j >= padding {
                        let (at, a) = ((j - padding) * nx * ny * nz + cell, medium.a[along[j]]);
                        rho[at] = a * (a * rho[at] - dt * mass * expansion[at]) + source;
                        after += rho[at];
                        divergence += expansion[at];
                    }
                }
                total[cell] = after;
                if absorbs {
                    flow[cell] = medium.rho0[cell] * divergence;
                }
            }
        }
    }
}

/// The equation of state. `filtered` has the fields that τ and η multiply.
#[offload]
fn pressure<T: Real>(p: &mut [T], total: &[T], filtered: &[T], medium: &Medium<T>) {
    let cells = p.len();
    let (absorbs, disperses, is_nonlinear) =
        (!medium.tau.is_empty(), !medium.eta.is_empty(), !medium.b_on_a.is_empty());
    for cell in 0..cells {
        let (rho, mut sum) = (total[cell], total[cell]);
        if absorbs {
            sum += medium.tau[cell] * filtered[cell];
        }
        if disperses {
            sum -= medium.eta[cell] * filtered[cells + cell];
        }
        if is_nonlinear {
            sum += medium.b_on_a[cell] * rho * rho / (T::of(2.0) * medium.rho0[cell]);
        }
        p[cell] = medium.c2[cell] * sum;
    }
}

/// The greatest magnitude, which is infinite if a value is not finite.
#[offload]
pub fn greatest<T: Real>(field: &[T]) -> T {
    let mut greatest = T::zero();
    for cell in 0..field.len() {
        greatest = greatest.max(if field[cell].is_finite() { field[cell].abs() } else { T::infinity() });
    }
    greatest
}
