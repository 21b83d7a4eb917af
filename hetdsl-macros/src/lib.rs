//! The `#[offload]` attribute. Use it through the `hetdsl` crate, which documents it.

use proc_macro::TokenStream;

/// Runs the loops of a function on the current device.
#[proc_macro_attribute]
pub fn offload(arguments: TokenStream, item: TokenStream) -> TokenStream {
    kernels_gen::expand(arguments.into(), item.into()).into()
}
