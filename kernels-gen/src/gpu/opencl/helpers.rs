//! The small functions that a program defines for what OpenCL C lacks or leaves open. Where NVIDIA's instructions are
//! quicker, a helper has a second form in inline PTX.

use super::FaultFormat;
use super::types::{scalar, stored, unsigned};
use crate::ir::{BinaryOp, Reducer};
use crate::types::Scalar;
use std::collections::{BTreeMap, BTreeSet};

/// The helpers that have been asked for, by name.
pub struct Helpers {
    has_ptx: bool,
    functions: BTreeMap<String, String>,
    pub extensions: BTreeSet<&'static str>,
}

impl Helpers {
    pub fn new(has_ptx: bool) -> Self {
        Self { has_ptx, functions: BTreeMap::new(), extensions: BTreeSet::new() }
    }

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
        self.extensions.extend((ty.bytes() == 8).then_some("cl_khr_int64_base_atomics"));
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
        let shortcut = if self.has_ptx && ty.is_float() && reducer == Reducer::Add {
            hardware_addition(ty, space)
        } else {
            String::new()
        };
        let text = format!(
            "static void {name}({space} {own} *place, {own} value) {{
{shortcut}    volatile {space} {word} *word = {find}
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

    pub fn report(&mut self, format: FaultFormat) -> String {
        self.extensions.extend(format.is_wide.then_some("cl_khr_int64_extended_atomics"));
        self.define("report_fault".to_owned(), format.function())
    }

    /// A function of a value and the bits in which the other lane's index differs. Only PTX has one.
    pub fn shuffle(&mut self, ty: Scalar) -> String {
        let word = "static uint shuffle_bits(uint bits, uint distance) {
    asm volatile(\"shfl.sync.bfly.b32 %0, %0, %1, 31, -1;\" : \"+r\"(bits) : \"r\"(distance));
    return bits;
}";
        self.define("shuffle_bits".to_owned(), word.to_owned());
        let own = scalar(ty);
        let value = match ty.bytes() {
            8 => format!(
                "as_{own}((uint2)(shuffle_bits(as_uint2(x).x, distance), shuffle_bits(as_uint2(x).y, distance)))"
            ),
            4 => format!("as_{own}(shuffle_bits(as_uint(x), distance))"),
            _ => "shuffle_bits(x, distance)".to_owned(),
        };
        let name = format!("shuffle_of_{own}");
        let text = format!("static {own} {name}({own} x, uint distance) {{\n    return {value};\n}}");
        self.define(name, text)
    }

    /// A function of a pointer into a mailbox and a value. In OpenCL 1.2 only atomics pass from one work-group to
    /// another, and one that has read its own value back has certainly arrived.
    pub fn post(&mut self) -> String {
        let body = match self.has_ptx {
            true => "*(volatile global ulong *)place = value;",
            false => {
                "while (atomic_xchg((global uint *)place, (uint)value) != (uint)value) {}
    while (atomic_xchg((global uint *)place + 1, (uint)(value >> 32)) != (uint)(value >> 32)) {}"
            }
        };
        self.define(
            "mailbox_post".to_owned(),
            format!("static void mailbox_post(global ulong *place, ulong value) {{\n    {body}\n}}"),
        )
    }

    /// A function of a pointer into a mailbox.
    pub fn collect(&mut self) -> String {
        let value = match self.has_ptx {
            true => "*(volatile global ulong *)place",
            false => "upsample(atomic_or((global uint *)place + 1, 0), atomic_or((global uint *)place, 0))",
        };
        self.define(
            "mailbox_collect".to_owned(),
            format!("static ulong mailbox_collect(global ulong *place) {{\n    return {value};\n}}"),
        )
    }

    /// A function of a pointer to a counter. NVIDIA's `mem_fence` reaches no further than the work-group.
    pub fn ticket(&mut self) -> String {
        let fence = if self.has_ptx {
            "asm volatile(\"fence.acq_rel.gpu;\" ::: \"memory\");"
        } else {
            "mem_fence(CLK_GLOBAL_MEM_FENCE);"
        };
        let text = format!(
            "static uint take_ticket(global uint *counter) {{\n    {fence}\n    const uint ticket = atomic_inc(counter);\n    {fence}\n    return ticket;\n}}"
        );
        self.define("take_ticket".to_owned(), text)
    }
}

/// The lines that make a float atomic addition with the hardware's instruction, and return if that was exact.
///
/// For an `f32` in global memory it flushes subnormal operands and sums to zero. Beside a value of at least 2^-100 a
/// subnormal is lost in rounding anyway, and no sum with such a value is subnormal.
fn hardware_addition(ty: Scalar, space: &str) -> String {
    let (bits, class) = if ty == Scalar::F32 { (32, 'f') } else { (64, 'd') };
    let is_exact = if ty == Scalar::F32 && space == "global" { "fabs(value) >= 0x1p-100f" } else { "true" };
    let space = if space == "local" { "shared" } else { space };
    format!(
        "    if ({is_exact}) {{
        asm volatile(\"red.{space}.add.f{bits} [%0], %1;\" :: \"l\"((ulong)place), \"{class}\"(value));
        return;
    }}\n"
    )
}
