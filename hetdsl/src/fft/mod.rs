//! Fourier transforms of real and complex grids with one to three axes, of any size, on the current device.
//!
//! They follow NumPy's `fftn` and `rfftn`: arrays are in C order, the forward transform has the factors
//! exp(−2πi·k·n/N), and the inverse divides by the number of cells. Like an `#[offload]` function, they take a
//! [`Buffer`](crate::Buffer) wherever they take a slice, and then leave the data on its device.
//!
//! ```
//! use hetdsl::Complex;
//! use hetdsl::fft::{Filter, RealFft};
//! use std::f64::consts::TAU;
//!
//! // The derivative of a sine, on a period of length 2π.
//! let sine: Vec<f64> = (0..30).map(|i| (TAU * i as f64 / 30.0).sin()).collect();
//! let derivative = Filter::new(&[30], |_| 1.0).along(0..1, |_, k| Complex::new(0.0, k));
//! let mut cosine = vec![0.0; 30];
//! RealFft::new(&[30]).filter(&sine, &derivative, &mut cosine);
//! assert!((cosine[15] + 1.0).abs() < 1e-12);
//! ```
//!
//! On an OpenCL device the transform is the `#[offload]` Rust in [`passes`], and on the CPU it is rustfft, driven by
//! [`lines`]. Those two modules are for programs that fold their own work into a pass. They follow the
//! implementation, and may change in any release.

mod direction;
mod engines;
mod filter;
mod in_kernels;
pub mod lines;
mod on_cpu;
pub mod passes;
mod transforms;

pub use direction::Direction;
pub use filter::Filter;
pub use transforms::{Fft, RealFft};

#[cfg(test)]
mod tests;
