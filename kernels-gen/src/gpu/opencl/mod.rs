//! Prints a work-item's finished code as an OpenCL C program, and lists the arguments of its kernel.

mod expr;
mod helpers;
mod names;
mod stmt;
mod types;

pub use helpers::decode_fault;

use super::code::{self, Code, Home, Input, Stmt, tidy};
use super::schedule::Schedule;
use crate::ir::CaptureId;
use crate::low::{ArrayId, Label, VarId};
use crate::types::Scalar;
use helpers::{Helpers, PIECES};
use names::Names;
use std::collections::{BTreeSet, HashMap};
use types::{Types, stored};

/// The most bytes of tables that go in constant memory, half of what every device has.
const CONSTANT_BYTES: usize = 32 << 10;
/// The most tables that do, since each may count as a constant argument, of which every device takes this many.
const CONSTANT_TABLES: usize = 8;

/// A kernel as OpenCL C, with what the host needs to launch it.
#[derive(Clone, Debug)]
pub struct Program {
    /// The name of the `kernel` function.
    pub name: String,
    pub text: String,
    pub arguments: Vec<Argument>,
    /// How many zeroed `u64`s a launch needs for its fault, or 0 if it cannot have one.
    pub fault_words: usize,
    /// What could not be done as the user asked.
    pub warnings: Vec<String>,
    /// Whether division and square root may be approximate.
    pub fast_math: bool,
}

/// What the host passes to a kernel.
#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    /// A buffer, and then a `long`: the element at which the array starts.
    Array(CaptureId),
    /// A buffer that holds these bytes: a table that is too large for constant memory.
    Table(Vec<u8>),
    /// A buffer with this many bytes for each work-group.
    Scratch(usize),
    /// A buffer with a row of `u64`s for each work-group.
    Partials,
    /// A buffer, and then a `ulong`: the word at which the launch's record starts.
    FaultLog,
    Scalar(Input, Scalar),
}

struct Printer<'a> {
    code: &'a Code,
    names: Names,
    vars: HashMap<VarId, String>,
    arrays: HashMap<ArrayId, String>,
    /// For each type, the variables `old` and `value` of an atomic update.
    operands: HashMap<Scalar, [VarId; 2]>,
    label_names: Names,
    /// The C labels that have been jumped to and not yet placed.
    targets: HashMap<Label, String>,
    fault_log: String,
    helpers: Helpers,
    types: Types,
    tables: String,
    parameters: Vec<String>,
    arguments: Vec<Argument>,
    body: String,
    depth: usize,
}

pub fn print(code: &mut Code, body: &[Stmt], schedule: &Schedule) -> Program {
    let (operands, mut fault_words) = (operands(code, body), 0);
    code::walk(body, &mut |stmt| {
        if let Stmt::Report(values) = stmt {
            fault_words = PIECES * (values.len() - 1)
        }
    });
    let mut printer = Printer::new(code, operands);
    // The suffix keeps clear of built-in functions such as `dot` and `step`.
    let name = printer.names.take(&format!("{}_kernel", code.kernel.name));
    let arrays: BTreeSet<_> = code::accesses(body).into_iter().map(|(place, _)| place.array).collect();
    let (written, mut table_bytes) = (code::changed_arrays(body), Vec::new());
    for array in arrays {
        let pointer = match written.contains(&array) {
            // Under `restrict`, compilers assume that nothing changes the array during a barrier.
            true if spans_barrier(body, array) => ["global", "*"],
            true => ["global", "*restrict "],
            false => ["global const", "*restrict "],
        };
        printer.array(array, pointer, &mut table_bytes);
    }
    printer.inputs(body);
    if fault_words > 0 {
        printer.fault_log =
            printer.buffer("global ulong *restrict ", "fault_log", "ulong", Argument::FaultLog);
    }
    printer.depth = 0;
    printer.block(body, stmt::Nearest::default());
    let text = printer.program(&name, schedule.local_size());
    let (warnings, fast_math) = (code.warnings.clone(), code.kernel.fast_math);
    Program { name, text, arguments: printer.arguments, fault_words, warnings, fast_math }
}

/// The statements alone, at any point of the pipeline. What a later pass removes is shown as a call.
pub fn sketch(code: &Code, body: &[Stmt]) -> String {
    let code = &mut code.clone();
    let operands = operands(code, body);
    let mut printer = Printer::new(code, operands);
    printer.depth = 0;
    printer.block(body, stmt::Nearest::default());
    printer.body
}

fn operands(code: &mut Code, body: &[Stmt]) -> HashMap<Scalar, [VarId; 2]> {
    let atomics = code::accesses(body).into_iter().filter(|(_, access)| *access == code::Access::Atomic);
    atomics.map(|(place, _)| (place.ty, ["old", "value"].map(|name| code.var(name, place.ty)))).collect()
}

/// Whether `array` may be touched on both sides of a barrier that orders global memory.
fn spans_barrier(body: &[Stmt], array: ArrayId) -> bool {
    let touches = |body: &[Stmt]| code::accesses(body).iter().any(|(place, _)| place.array == array);
    let waits = |stmt: &Stmt| code::any(stmt.alone(), &|stmt| matches!(stmt, Stmt::Barrier { global: true }));
    body.iter().any(|stmt| waits(stmt) && touches(stmt.alone()))
        || body.split(waits).filter(|run| touches(run)).count() > 1
}

impl<'a> Printer<'a> {
    fn new(code: &'a Code, operands: HashMap<Scalar, [VarId; 2]>) -> Self {
        let vars = operands.values().flatten().map(|&var| (var, code.name(var).to_owned())).collect();
        let (names, arrays, label_names, targets, fault_log, helpers) = Default::default();
        let (types, tables, parameters, arguments, body) = Default::default();
        Self {
            code,
            names,
            vars,
            arrays,
            operands,
            label_names,
            targets,
            fault_log,
            helpers,
            types,
            tables,
            parameters,
            arguments,
            body,
            depth: 1,
        }
    }

    /// Only a sketch meets a variable or an array that has not been declared.
    fn var(&mut self, var: VarId) -> String {
        self.vars.entry(var).or_insert_with(|| self.code.name(var).to_owned()).clone()
    }

    fn array_name(&mut self, array: ArrayId) -> String {
        self.arrays.entry(array).or_insert_with(|| self.code.arrays[array.0].name.clone()).clone()
    }

    /// Declares a buffer that is used from an offset, and gives its name.
    fn buffer(&mut self, pointer: &str, name: &str, offset_type: &str, argument: Argument) -> String {
        let name = self.names.take(name);
        let offset = self.names.take(&format!("{name}_offset"));
        self.parameters.push(format!("{pointer}{name}, {offset_type} {offset}"));
        self.arguments.push(argument);
        self.line(&format!("{name} += {offset};"));
        name
    }

    /// Declares an array, unless a statement does. A pointer to it has these words around its type.
    fn array(&mut self, id: ArrayId, [before, after]: [&str; 2], table_bytes: &mut Vec<usize>) {
        let array = &self.code.arrays[id.0];
        let element = self.types.element(&array.element, &mut self.names);
        let pointer = format!("{before} {element} {after}");
        let size = array.element.size();
        let name = match array.home {
            Home::Private(_) => return,
            Home::Global(capture) => self.buffer(&pointer, &array.name, "long", Argument::Array(capture)),
            Home::Constant(_) => self.names.take(&format!("{}_table", array.name)),
            _ => self.names.take(&array.name),
        };
        let argument = match &array.home {
            Home::Local(len) => {
                self.line(&format!("local {element} {name}[{}] __attribute__((aligned(16)));", len.max(&1)));
                None
            }
            Home::Spilled(len) => {
                let group = "(get_group_id(2) * get_num_groups(1) + get_group_id(1)) * get_num_groups(0) + get_group_id(0)";
                self.line(&format!("{name} += ({group}) * {len};"));
                Some(Argument::Scratch(len * size))
            }
            Home::Constant(leaves)
                if table_bytes.len() == CONSTANT_TABLES
                    || table_bytes.iter().sum::<usize>() + leaves.len() * size > CONSTANT_BYTES =>
            {
                Some(Argument::Table(
                    leaves.iter().flat_map(|leaf| leaf.to_le_bytes().into_iter().take(size)).collect(),
                ))
            }
            Home::Constant(leaves) => {
                table_bytes.push(leaves.len() * size);
                self.table(&element, &name, array.element.leaves()[0], leaves);
                None
            }
            Home::Relay(len) => Some(Argument::Scratch(len * size)),
            Home::Partials => Some(Argument::Partials),
            Home::Global(_) | Home::Private(_) => None,
        };
        if let Some(argument) = argument {
            self.parameters.push(format!("{pointer}{name}"));
            self.arguments.push(argument);
        }
        self.arrays.insert(id, name);
    }

    fn table(&mut self, element: &str, name: &str, ty: Scalar, leaves: &[u64]) {
        let values: Vec<_> = leaves
            .iter()
            .chain(leaves.is_empty().then_some(&0))
            .map(|&leaf| expr::literal(ty, leaf))
            .collect();
        let rows: String = values.chunks(8).map(|row| format!("    {},\n", row.join(", "))).collect();
        self.tables += &format!("constant {element} {name}[{}] = {{\n{rows}}};\n\n", values.len());
    }

    fn inputs(&mut self, body: &[Stmt]) {
        let uses = tidy::uses(self.code, body);
        for &(var, input) in self.code.inputs.iter().filter(|(var, _)| uses[var.0] > 0) {
            let (name, ty) = (self.names.take(self.code.name(var)), self.code.ty(var));
            self.parameters.push(format!("{} {name}", stored(ty)));
            self.arguments.push(Argument::Scalar(input, ty));
            self.vars.insert(var, name);
        }
    }

    fn program(&self, name: &str, [x, y, z]: [u64; 3]) -> String {
        let rest = format!(
            "{}{}{}kernel __attribute__((reqd_work_group_size({x}, {y}, {z})))\nvoid {name}(\n    {}\n) {{\n{}}}\n",
            self.types.text,
            self.tables,
            self.helpers.text(),
            self.parameters.join(",\n    "),
            self.body
        );
        let mut text = "#pragma OPENCL FP_CONTRACT OFF\n".to_owned();
        if rest.split(|letter: char| !letter.is_alphanumeric() && letter != '_').any(|word| word == "double")
        {
            text += "#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n";
        }
        if self.helpers.needs_long_atomics {
            text += "#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable\n";
        }
        format!("{text}\n{rest}")
    }
}
