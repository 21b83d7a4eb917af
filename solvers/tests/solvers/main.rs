//! The solvers as a user meets them, through the library and the command. One binary, to link once.

mod acoustic;
mod bioheat;
mod cavity;
mod checkpoints;
mod command;
mod compare;
mod folders;
mod groups;
#[cfg(target_os = "linux")]
mod limits;
mod mandelbrot;
mod potential;
mod problem_files;
mod support;
mod water;
mod water_files;
