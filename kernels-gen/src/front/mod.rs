//! The front end: Rust syntax in; the core, the questions for rustc and the places of kernels out, or the reasons why not.
//!
//! | Room | Its job |
//! | --- | --- |
//! | `lower` | One body to the core, and to its probe |
//! | `guess` | What rustc is likely to answer |
//! | `attempt` | Whether one loop or chain can be a kernel |
//! | `host` | Which loops of a function become kernels, and where their data lives |

pub mod attempt;
pub mod cfg;
pub mod clauses;
pub mod groups;
mod guess;
pub mod hints;
pub mod host;
pub mod lower;
pub mod report;
pub mod routine;
pub mod scope;
pub mod shown;
pub mod tokens;
