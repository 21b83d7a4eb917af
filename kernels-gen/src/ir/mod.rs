//! The core: a kernel or a routine as the macro understood it, untyped, with names resolved and sugar gone.
//!
//! Patterns, iterator chains, `while`, `match`, `&&` and `?` end in the front end. What is left is counted loops,
//! `let`, `if`, labelled blocks, calls and places. Whatever only rustc knows is a [`Hole`]. The core is embedded in
//! the user's program as bytes, and linked at run time with rustc's answers.

mod build;
mod expr;
mod print;
mod validate;

pub use expr::*;
pub use validate::validate;

use serde::{Deserialize, Serialize};

macro_rules! index {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub struct $name(pub u32);

        impl $name {
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

index! {
    /// A place in the source: an index into [`Body::positions`].
    At;
    /// A binding. Shadowing is resolved: each `let` makes new ones.
    Var;
    /// A block that `Break` can leave.
    Label;
    /// Something that rustc supplies: a type, a constant or a callee.
    Hole;
    /// Something from outside a kernel. The core counts the host variables that it names, and the low form the
    /// arrays and values that those hold.
    CaptureId;
}

/// A kernel, a routine, or a closure that is passed to another function.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Body {
    /// A kernel has its function's name, with `_2`, `_3`, .. from the second on.
    pub name: String,
    /// A region's has those of its loops too, in order.
    pub parts: Vec<String>,
    /// The host variables and fields that it uses, as they are written: `n`, `self.grid.h`.
    pub captures: Vec<String>,
    /// A method's receiver comes first. The linker borrows or dereferences it to fit `receiver`.
    pub params: Vec<Var>,
    pub receiver: Option<Receiver>,
    /// A kernel's holds one [root](For::is_root) loop, with scalar code before and after it. A region's holds several.
    pub value: Expr,
    pub fast_math: bool,
    /// The captures for each value of which a kernel is linked again.
    pub constants: Vec<CaptureId>,
    /// The captures that no other code reads, unless they borrow.
    pub unread: Vec<CaptureId>,
    /// The user's name of each [`Var`], without `r#`. A temporary's is empty.
    pub vars: Vec<String>,
    /// The line and column, both from 1, of each [`At`].
    pub positions: Vec<(u32, u32)>,
    /// How each [`Hole`] is spelled in the source: a constant's or a callee's path, or a type. May be empty.
    pub holes: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Receiver {
    Value,
    Shared,
    Mutable,
}

/// How a reduction combines. Integers wrap; `And` and `Or` also serve for `bool`. Float `Min` and `Max`
/// are Rust's, which ignore a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reducer {
    Add,
    Mul,
    And,
    Or,
    Xor,
    Min,
    Max,
}

impl Reducer {
    /// As a `reduction` clause spells it.
    pub fn symbol(self) -> &'static str {
        ["+", "*", "&", "|", "^", "min", "max"][self as usize]
    }
}

/// What `#[offload(..)]` said on a loop. Each size is a hole that holds a `usize` constant.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Clauses {
    pub seq: bool,
    pub gang: bool,
    pub vector: bool,
    /// `unsafe(independent)`: dependences between this loop's iterations are not looked for.
    pub independent: bool,
    pub collapse: Option<Hole>,
    pub vector_length: Option<Hole>,
    pub tile: Vec<Hole>,
    pub cache: Vec<Expr>,
}

impl Body {
    /// The bytes that carry it from the macro to the runtime.
    pub fn encode(&self) -> Vec<u8> {
        postcard::to_allocvec(self).expect("the core has no unserialisable part")
    }

    pub fn decode(bytes: &[u8]) -> Body {
        postcard::from_bytes(bytes).expect("the macro and the runtime use one version of kernels-gen")
    }
}
