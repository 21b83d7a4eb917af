//! The host side of `#[offload]` functions: ordinary Rust must go on compiling and meaning the same.
#![forbid(unsafe_code)]

mod idioms;
mod items;
mod kept;
mod loops;
mod meaning;
mod slices;
mod vecs;
