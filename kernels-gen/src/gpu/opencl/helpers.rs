//! The small functions that a program defines for what OpenCL C lacks or leaves open, and the host's reading
//! of what the one for faults writes.

use super::types::{scalar, stored, unsigned};
use crate::ir::{BinaryOp, Reducer};
use crate::low::FaultId;
use crate::types::Scalar;
use std::collections::BTreeMap;

/// A leaf is reported in this many pieces of 16 bits, each in a word beside the iteration's rank.
pub const PIECES: usize = 4;

/// The helpers that have been asked for, by name.
#[derive(Default)]
pub struct Helpers {
    functions: BTreeMap<String, String>,
    pub needs_long_atomics: bool,
}

impl Helpers {
    pub fn text(&self) -> String {
        self.functions.values().map(|function| format!("{function}\n\n")).collect()
    }

    fn define(&mut self, name: String, text: String) -> String {
        self.functions.insert(name.clone(), text);
        name
    }

    /// Rust's `as` from a float to an integer. Not every device's saturating conversion takes NaN to zero.
    pub fn saturate(&mut self, from: Scalar, to: Scalar) -> String {
        let (from, to) = (scalar(from), scalar(to));
        let name = format!("convert_{from}_to_{to}");
        let text =
            format!("static {to} {name}({from} x) {{\n    return isnan(x) ? 0 : convert_{to}_sat(x);\n}}");
        self.define(name, text)
    }

    pub fn overflows(&mut self, op: BinaryOp, ty: Scalar) -> String {
        let (own, wide) = (scalar(ty), scalar(if ty.bytes() == 8 { Scalar::U64 } else { Scalar::U32 }));
        let wrapped = format!("({own})(({wide})a {} ({wide})b)", op.symbol());
        let (verb, test) = match op {
            // Oclgrind's `add_sat` is wrong for `MIN + MIN`.
            BinaryOp::Add if ty.is_signed() => ("add", format!("b < 0 ? {wrapped} > a : {wrapped} < a")),
            BinaryOp::Add => ("add", format!("{wrapped} < a")),
            BinaryOp::Sub => ("sub", format!("sub_sat(a, b) != {wrapped}")),
            _ if ty.is_signed() => ("mul", format!("mul_hi(a, b) != {wrapped} >> {}", 8 * ty.bytes() - 1)),
            _ => ("mul", "mul_hi(a, b) != 0".to_owned()),
        };
        let name = format!("checked_{verb}_{own}_overflows");
        let text = format!("static bool {name}({own} a, {own} b) {{\n    return {test};\n}}");
        self.define(name, text)
    }

    /// A function of a pointer and a value. `update` is the new value in terms of `old` and `value`.
    pub fn atomic(&mut self, reducer: Reducer, ty: Scalar, space: &str, update: &str) -> String {
        let verb = format!("{reducer:?}").to_lowercase();
        self.needs_long_atomics |= ty.bytes() == 8;
        match (ty, reducer) {
            (_, Reducer::Mul) => {}
            (Scalar::U32 | Scalar::I32, _) => return format!("atomic_{verb}"),
            (Scalar::U64 | Scalar::I64, Reducer::Add) => return "atom_add".to_owned(),
            _ => {}
        }
        let (own, bits) = (stored(ty), scalar(unsigned(ty)));
        let (word, exchange) =
            if ty.bytes() == 8 { ("ulong", "atom_cmpxchg") } else { ("uint", "atomic_cmpxchg") };
        let (find, old, new) = match ty.bytes() {
            4 | 8 => (
                format!("(volatile {space} {word} *)place;"),
                format!("as_{own}(expected)"),
                format!("as_{word}({update})"),
            ),
            bytes => (
                format!(
                    "(volatile {space} uint *)(({space} uchar *)place - ((size_t)place & 3));\n    const uint shift = 8 * ((size_t)place & 3);"
                ),
                format!("({own})(expected >> shift)"),
                format!(
                    "(expected & ~({:#x}u << shift)) | (uint)({bits})({update}) << shift",
                    (1 << (8 * bytes)) - 1
                ),
            ),
        };
        let name = format!("atomic_{verb}_{space}_{own}");
        let text = format!(
            "static void {name}({space} {own} *place, {own} value) {{
    volatile {space} {word} *word = {find}
    {word} expected, found = 0;
    do {{
        expected = found;
        const {own} old = {old};
        found = {exchange}(word, expected, {new});
    }} while (found != expected);
}}"
        );
        self.define(name, text)
    }

    /// A function of the log, the iteration's rank, the fault's number and its `values` values.
    pub fn report(&mut self, values: usize) -> String {
        let names: Vec<_> = (0..values).map(|index| format!("value{index}")).collect();
        let params: String = names.iter().map(|name| format!(", ulong {name}")).collect();
        let (list, words) =
            (names.iter().map(|name| format!(", {name}")).collect::<String>(), PIECES * (values + 1));
        let text = format!(
            "// Every word ranks its piece by the iteration, so all end up with the earliest one's, without a lock.
// A device without 64-bit atomics keeps the first fault to arrive.
#ifdef cl_khr_int64_extended_atomics
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#endif
static void report_fault(global ulong *words, ulong rank, ulong fault{params}) {{
    const ulong leaves[] = {{fault{list}}};
#ifndef cl_khr_int64_extended_atomics
    if (atomic_or((global uint *)words + 1, 1) != 0) return;
#endif
    for (uint at = 0; at < {words}; at++) {{
        const ulong word = ~rank << 16 | (leaves[at / {PIECES}] >> at % {PIECES} * 16 & 0xffff);
#ifdef cl_khr_int64_extended_atomics
        atom_max(words + at, word);
#else
        words[at] = word | 1ul << 32;
#endif
    }}
}}"
        );
        self.define("report_fault".to_owned(), text)
    }
}

/// The fault that a launch's words record, with the leaves of its values, which may be followed by zeros.
pub fn decode_fault(words: &[u64]) -> Option<(FaultId, Vec<u64>)> {
    let mut leaves = words
        .chunks_exact(PIECES)
        .map(|pieces| pieces.iter().rev().fold(0, |leaf, word| leaf << 16 | word & 0xffff));
    let fault = leaves.next()?.checked_sub(1)?;
    Some((FaultId(fault as usize), leaves.collect()))
}
