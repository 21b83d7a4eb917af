//! The block that stands where a kernel's loop or chain stood.

use super::probe::{answers, ask_rustc, demand_of, encoded, quiet};
use crate::front::host::{Kept, Root, Site, site_number};
use crate::front::lower::captures::{HostPath, Need};
use crate::front::lower::chains::{Yield, collected, result};
use crate::front::tokens::{hidden, runtime, spelling};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::visit_mut::{self, VisitMut};

/// Replaces each placeholder. `shown` has the text that stands beside each site for reading, if any.
pub fn write_sites(body: &mut syn::Block, sites: &[Site], shown: &[Option<String>]) {
    Writer { sites, shown }.visit_block_mut(body);
}

struct Writer<'a> {
    sites: &'a [Site],
    shown: &'a [Option<String>],
}

impl VisitMut for Writer<'_> {
    fn visit_expr_mut(&mut self, expr: &mut syn::Expr) {
        let Some(number) = site_number(expr) else { return visit_mut::visit_expr_mut(self, expr) };
        let mut site = self.sites[number].clone();
        [&mut site.fallback]
            .into_iter()
            .chain(&mut site.condition)
            .for_each(|inner| self.visit_expr_mut(inner));
        let block = launch(site, number, self.shown[number].as_deref());
        *expr = syn::Expr::Verbatim(block);
    }

    fn visit_item_mut(&mut self, _: &mut syn::Item) {}
}

fn launch(mut site: Site, number: usize, shown: Option<&str>) -> TokenStream {
    let (runtime, quiet, result, collected) = (runtime(), quiet(), result(), collected());
    let [launch, value, items, args] = ["__launch", "__value", "__items", "__args"].map(hidden);
    let lends: Vec<_> = (0..site.kept.len()).map(|n| lend(&mut site, n)).collect();
    let Site {
        candidate,
        root,
        fallback,
        is_nested,
        is_demanded,
        condition,
        held_as,
        real_in_probe,
        real_in_fallback,
        ..
    } = &mut site;
    let (probe, copy) = (&mut candidate.lowered.probe, &candidate.copy);
    let gives = if let Root::Chain(gives) = *root { gives } else { Yield::Nothing };
    probe.assumptions.extend(match gives {
        Yield::Items => Some((
            quote!(#items.collects_into(#value)),
            "collect into anything but a `Vec`, a `Box` or a `Buffer`".into(),
        )),
        Yield::Array => Some((quote!(#value.is_array()), "make anything but an `Array`".into())),
        _ => None,
    });
    let (ask, answers, core) = (
        ask_rustc(probe, real_in_probe, &quote!(#value.pin(#copy);)),
        answers(probe, *is_demanded),
        encoded(&candidate.lowered),
    );
    let shown =
        shown.map(|text| format!("r##\"\n{text}\"##").parse().unwrap_or_else(|_| quote!(#text))).into_iter();
    let outputs = match gives {
        Yield::Nothing => quote!(),
        Yield::Value | Yield::Total => quote!(let mut #result = #runtime::Output::new(#value);),
        Yield::Items | Yield::Pairs => {
            quote!(let #items = #runtime::Slot::new(); let mut #collected = #runtime::Collected::new(#items);)
        }
        Yield::Array => {
            quote!(let mut #result = #runtime::Output::shape(); let mut #collected = #runtime::Collected::new(#runtime::Slot::new());)
        }
    };
    let head = quote! {
        #(#quiet const __HETDSL_OPENCL: &str = #shown;)*
        static __HETDSL_SITE: #runtime::Site = #runtime::Site::new(#core, #is_demanded, #is_nested);
        #outputs
        #ask
    };
    let lends = quote!(use #runtime::Reborrow as _; #(#lends)*);
    if *root == Root::Closure {
        let passed = Site::passed(number);
        tell_closures(fallback);
        let is_moved = crate::front::tokens::mentioned_names(copy).iter().any(|word| word == "move");
        return quote!({
            let #value = #runtime::Slot::new();
            #ask
            let mut #launch = #runtime::Args::default();
            #quiet { let #args = &mut #launch; #lends }
            #quiet let #passed = #runtime::Passed::new(#core, #answers, #is_moved, #launch);
            #value.pin(#fallback)
        });
    }
    let condition = condition.as_ref().map_or_else(|| quote!(true), |condition| quote!(#condition));
    let (is_left, fallback) =
        (quote!(#launch.is_left_to_host(#answers)), quote!(#real_in_fallback #fallback));
    let run = match gives {
        Yield::Nothing => quote!(if #is_left { #fallback }),
        Yield::Value | Yield::Total => {
            quote!(if #is_left { #result.set({ #fallback }); } ::core::mem::drop(#launch); #result.take())
        }
        Yield::Items if held_as.is_some() => {
            quote!(if #is_left { #runtime::Local::new(#value.pin({ #fallback })) } else { #collected.into_local(#value) })
        }
        Yield::Items => quote!(if #is_left { #value.pin({ #fallback }) } else { #collected.finish() }),
        Yield::Pairs => quote!(if #is_left { #value.pin({ #fallback }) } else { #collected.unzip() }),
        Yield::Array => {
            quote!(if #is_left { #value.pin({ #fallback }) } else { #value.array(#collected, #result.take()) })
        }
    };
    let mut body = quote! {
        #head
        let mut #launch = #runtime::Launch::new(&__HETDSL_SITE, #condition);
        #quiet if let ::core::option::Option::Some(#args) = #launch.args() { #lends }
        #run
    };
    if let Some(ty) = held_as {
        return quote!({ let #value = #runtime::Slot::<#ty>::new(); #body });
    }
    if matches!(gives, Yield::Items | Yield::Pairs) {
        // The type that is expected may tell the items', which is needed before the end.
        body = quote!(if false { #value.never() } else { #body });
    }
    quote!({ let #value = #runtime::Slot::new(); #body })
}

/// Has each `passed.tell(closure)` among a call's arguments expect the very type of the callee's parameter, from whose
/// bounds rustc works the closure's signature out.
fn tell_closures(expr: &mut syn::Expr) {
    let syn::Expr::Call(call) = expr else { return };
    let (runtime, callee, count) = (runtime(), hidden("__callee"), call.args.len());
    let (types, mut is_told): (Vec<_>, _) = ((0..count).map(|n| format_ident!("A{n}")).collect(), false);
    for (arg, own) in call.args.iter_mut().zip(&types) {
        if let syn::Expr::MethodCall(tell) = arg
            && tell.method == "tell"
            && spelling(&tell.receiver).starts_with("__passed")
        {
            tell.args.insert(0, syn::Expr::Verbatim(quote!({
                fn parameter<#(#types,)* R>(_: &impl FnOnce(#(#types),*) -> R) -> #runtime::Exactly<#own> { #runtime::Exactly::NEW }
                parameter(&#callee)
            })));
            is_told = true;
        }
    }
    if is_told {
        let function = std::mem::replace(&mut *call.func, syn::parse_quote!(#callee));
        *expr = syn::Expr::Verbatim(quote!(match #function { #callee => #expr }));
    }
}

/// Adds a capture to the launch's arguments. Each borrow ends with its statement. The borrow checker still sees all
/// at once in the fallback, so no two overlap.
fn lend(site: &mut Site, capture: usize) -> TokenStream {
    let (runtime, args, path) = (runtime(), hidden("__args"), site.candidate.lowered.paths[capture].clone());
    let (span, place) = (Span::mixed_site().located_at(path.root.span()), path.place());
    let is_own = path.fields.is_empty()
        && path.binding.as_ref().is_none_or(|binding| binding.mutable && binding.borrows().is_none());
    let mutable = if is_own && path.binding.is_some() || path.root.to_string().starts_with("__") {
        quote!(&mut #place)
    } else {
        quote!(#place.__hetdsl_reborrow())
    };
    let lent = match path.need {
        Need::Output => {
            let (value, ty) = (
                hidden("__value"),
                if site.root == Root::Chain(Yield::Total) {
                    quote!(registered())
                } else {
                    quote!(keyed().ty())
                },
            );
            let ty = if site.root == Root::Chain(Yield::Array) {
                quote!(#place.slot().#ty)
            } else {
                quote!(#value.#ty)
            };
            return quote!({ let #value = #ty; #args.output(&mut #place, #value); });
        }
        Need::Shared => quote!(#runtime::Loan::shared(&#place)),
        Need::Given => {
            quote!({ use #runtime::{GivenMutably as _, GivenShared as _}; #place.__hetdsl_give() })
        }
        Need::Mutable => quote!(#runtime::Loan::mutable(#mutable)),
        Need::Push => quote!(#runtime::Loan::growing(#mutable)),
    };
    let (route, [slot, answer]) =
        (route(site, &path, capture), ["__slot", "__found"].map(|name| Ident::new(name, span)));
    let demand = site.is_demanded.then(|| demand_of("ty", &slot, &quote!(#answer)));
    let is_reference = hidden("__is_reference");
    // A method call follows a reference by itself, which the runtime must be told.
    let (ask, behind) = (
        quote!(let #is_reference = #runtime::Slot::of(&#place).is_reference();),
        quote!(.behind(#is_reference)),
    );
    let (ask, behind) = (path.need != Need::Shared).then_some((ask, behind)).unzip();
    quote_spanned!(span=> { #ask let (#slot, #answer) = #runtime::lend!(#args, #lent #behind #route); #demand; })
}

/// Tells the runtime what stands between a variable and its field: a pointer, or a `Deref` of the user's, through which
/// two paths may lead to one array. That matters if the array may be kept, or if another capture shares the variable.
fn route(site: &mut Site, path: &HostPath, capture: usize) -> TokenStream {
    let (runtime, lowered) = (runtime(), &mut site.candidate.lowered);
    let siblings: Vec<_> = lowered.paths.iter().filter(|other| other.has_root_of(path)).collect();
    let is_contested = siblings.len() > 1 && siblings.iter().any(|other| other.need > Need::Shared);
    if !is_contested && site.kept[capture].is_none() {
        return quote!();
    }
    let mut steps = quote!();
    for fields in 0..path.fields.len() {
        let (slot, prefix) = (hidden(&format!("__route{capture}_{fields}")), path.prefix(fields));
        lowered.probe.slots.push(slot.clone());
        lowered.probe.before.push(syn::parse_quote!(#slot.pin_ref(&#prefix);));
        let is_plain = quote!(!#slot.bare().bare().bare().has_deref());
        steps.extend(quote!(.through(#slot.has_deref(), #is_plain)));
        lowered.probe.assumptions.extend(is_contested.then(|| {
            (is_plain, format!("use two fields of `{}`, which it reaches through a `Deref`", path.root))
        }));
    }
    let Some(Kept { guard, root, may_borrow }) = &site.kept[capture] else { return quote!() };
    let fields = &path.fields;
    quote!(.kept(#runtime::Keeping::new(&#guard, &[#root #(, #fields)*], #may_borrow)) #steps)
}
