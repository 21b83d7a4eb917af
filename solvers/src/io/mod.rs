//! The files that solvers read and write. Each writer takes any [`std::io::Write`].

mod folder;
pub mod hdf5;
pub mod npy;
pub mod picture;
pub(crate) mod text;
pub mod vtk;

pub use folder::Folder;
