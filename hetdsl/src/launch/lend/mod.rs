//! How generated code hands host variables to a launch, with their types erased.
//!
//! [`lend!`](crate::__private::lend) follows a variable's pointers to a [`Capture`], asks for the type of its elements,
//! and adds it to the [`Args`]. A struct that owns arrays adds itself and then each field.

mod args;
mod capture;
mod loan;
mod new_rows;
mod output;
mod passed;
mod peel;

pub use args::Args;
pub(crate) use args::Form;
pub use capture::Capture;
pub use loan::{GivenMutably, GivenShared, Loan, Reborrow};
pub use output::{Collected, Output};
pub use passed::{Exactly, Passed};

/// Adds a [`Loan`] to some [`Args`]. Gives the slot of its elements' type, and the answer about that.
#[doc(hidden)]
#[macro_export]
macro_rules! __lend {
    ($args:expr, $loan:expr) => {{
        let loan = $loan;
        let loan = loan.slot().keyed().peel(loan);
        let loan = loan.slot().keyed().peel(loan);
        let loan = loan.slot().keyed().peel(loan);
        let (item, rows) = loan.slot().item().leaves();
        let answer = item.keyed().ty();
        loan.slot().lend(loan.in_rows(rows), answer.element(), $args);
        (item, answer)
    }};
}
