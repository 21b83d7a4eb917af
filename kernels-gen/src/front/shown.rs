//! The OpenCL C that `cargo expand` and `kernels-gen` show: the real linker's and printer's, for a large launch.

use super::attempt::Candidate;
use crate::analysis::range::Analyser;
use crate::low::{self, Kernel, Source};
use crate::transform::{self, Launch, Region};
use std::collections::HashMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Sizes to try in turn, as an integer and as a slice's length, until the kernel is independent and cannot fault.
const SIZES: [(u64, u64); 4] = [(4096, 1 << 24), (256, 1 << 24), (16, 1 << 24), (1, 1 << 24)];

pub fn opencl(candidate: &Candidate) -> String {
    let name = &candidate.lowered.body.name;
    let (nest, likely) = match &candidate.plan {
        Ok(plan) => (&plan.0, &plan.1),
        Err(doubt) => {
            return format!(
                "// `{name}` is linked at its first launch, since {doubt}. `hetdsl::inspect` shows it.\n"
            );
        }
    };
    let attempt = |(integer, len): (u64, u64)| {
        let params = |kernel: &Kernel| {
            kernel.params.iter().map(|param| plausible(param, integer, len)).collect::<Vec<_>>()
        };
        let planned = transform::plan(nest, Some(&|_, _, kernel| params(kernel))).ok();
        let region: &Region = planned.as_ref().unwrap_or(likely);
        let texts = region
            .launches()
            .map(|launch| text(launch, &params(&launch.kernel), [&nest.tables().name, name]))
            .collect::<Option<Vec<_>>>()?;
        let is_ideal = planned.is_some() && texts.iter().all(|(_, may_fault)| !may_fault);
        let rank = u8::from(planned.is_some()) + u8::from(is_ideal);
        Some((
            rank,
            format!("// For a launch in which integers are {integer} and slices have {len} elements.\n")
                + &texts.into_iter().map(|it| it.0).collect::<String>(),
        ))
    };
    let mut best: Option<(u8, String)> = None;
    for size in SIZES {
        let found = catch_unwind(AssertUnwindSafe(|| attempt(size))).ok().flatten();
        best = found.filter(|found| best.as_ref().is_none_or(|best| found.0 > best.0)).or(best);
        if best.as_ref().is_some_and(|best| best.0 == 2) {
            break;
        }
    }
    best.map_or_else(
        || format!("// The bounds of `{name}` are known only at its launch. `hetdsl::inspect` shows it.\n"),
        |best| best.1,
    )
}

fn plausible(param: &low::Param, integer: u64, len: u64) -> u64 {
    match param.source {
        Source::Len(0) if param.name.ends_with("_len") => len,
        Source::Span => len,
        Source::Len(_) => integer,
        _ if param.ty.is_float() => low::fold::round(param.ty, 0.5),
        _ => integer.min(param.ty.limits().1 as u64),
    }
}

/// Also says whether the kernel may fault. It was planned before it was given its number.
fn text(launch: &Launch, params: &[u64], [planned, name]: [&str; 2]) -> Option<(String, bool)> {
    let mut kernel = Kernel::clone(&launch.kernel);
    kernel.name = kernel.name.replacen(planned, name, 1);
    let analyser = Analyser::new(&kernel);
    let ranges = analyser.analyse(params)?;
    let is_unseen = |capture: crate::ir::CaptureId| capture.0 >= low::FIRST_UNSEEN;
    let values = kernel
        .params
        .iter()
        .filter(|param| is_unseen(param.capture) && param.source != Source::Seed)
        .map(|param| &param.name);
    let tables = kernel
        .arrays
        .iter()
        .filter(|array| matches!(array.space, low::Space::Global(capture) if is_unseen(capture)))
        .map(|array| &array.name);
    let constants = values
        .chain(tables)
        .map(|name| format!("// Only rustc knows the constant `{name}`, so it is an argument here.\n"));
    let external = kernel.functions.iter().filter(|function| function.is_external);
    let routines = external.map(|function| {
        format!("// `{}` is defined elsewhere, so it is only declared here.\n", function.code.name)
    });
    Some((
        constants.chain(routines).collect::<String>()
            + &crate::gpu::source(&kernel, &analyser, params, &ranges),
        ranges.may_fault,
    ))
}

/// Joins kernels' texts into one translation unit. Each has its own helpers and types, so one whose name is taken
/// is left out if it is the same, and is otherwise renamed.
pub fn translation_unit<'t>(texts: impl IntoIterator<Item = &'t str>) -> String {
    let (mut unit, mut defined) = (String::new(), HashMap::<&str, &str>::new());
    for (n, text) in texts.into_iter().enumerate() {
        let (mut items, mut renamed) = (String::new(), Vec::new());
        for item in top_level(text) {
            match declared_name(item).map(|name| (name, defined.get(name))) {
                Some((_, Some(known)))
                    if known.trim() == item.trim() && renamed.is_empty() && !item.contains("kernel ") =>
                {
                    continue;
                }
                Some((name, Some(_))) => renamed.push(name),
                Some((name, None)) => _ = defined.insert(name, item),
                None => {}
            }
            items += item;
        }
        unit.extend(renamed.iter().map(|name| format!("#define {name} {name}_of_kernel_{n}\n")));
        unit += &items;
        unit.extend(renamed.iter().map(|name| format!("#undef {name}\n")).chain(["\n".into()]));
    }
    unit
}

/// Each directive, comment and declaration.
fn top_level(text: &str) -> Vec<&str> {
    let (mut items, mut start, mut end, mut depth) = (Vec::new(), 0, 0, 0);
    for line in text.split_inclusive('\n') {
        end += line.len();
        depth += line.matches('{').count() as isize - line.matches('}').count() as isize;
        if depth == 0 && (line.starts_with(['#', '/']) || line.trim_end().ends_with([';', '}'])) {
            items.push(&text[std::mem::replace(&mut start, end)..end]);
        }
    }
    items
}

fn declared_name(item: &str) -> Option<&str> {
    let item = Some(item.trim()).filter(|item| !item.starts_with(['#', '/']))?;
    let head = if item.starts_with("typedef") {
        item.trim_end_matches(';')
    } else {
        // A function's attributes have a line of their own.
        let has_attributes = item.trim_start_matches("kernel ").starts_with("__attribute__");
        let signature = if has_attributes { item.split_once('\n')?.1 } else { item };
        signature.split(['(', '[', '=']).next()?
    };
    head.trim_end().rsplit(|c: char| !c.is_alphanumeric() && c != '_').next()
}
