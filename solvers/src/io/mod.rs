//! The files that solvers read and write. Each writer takes any [`std::io::Write`].

pub(crate) mod checkpoint;
pub(crate) mod entry;
pub(crate) mod flags;
mod folder;
pub mod hdf5;
pub(crate) mod mask;
pub mod npy;
pub mod picture;
pub(crate) mod text;
pub mod vtk;

pub use folder::Folder;
pub(crate) use folder::SUMMARY;
