//! The modules of hetdsl that are themselves written in `#[offload]` Rust.

mod fft;
mod glam;
mod nalgebra;
mod random;
