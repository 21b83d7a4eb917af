//! How generated code asks rustc for the types, constants and callees that the macro cannot see.

mod device_type;

pub use device_type::*;
