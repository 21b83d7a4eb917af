//! Writes the Rust that joins an item's core to the runtime and to what rustc knows.

mod methods;
mod probe;
mod routine;
mod site;
mod types;

pub use methods::routines_of_impl;
pub use routine::{Options, foreign_routine, free_routine};
pub use site::write_sites;
pub use types::{Alias, enumeration, foreign_record, record};
