//! Prints the finished code of work-items as an OpenCL C program, and lists the arguments of its kernels.

mod expr;
mod faults;
mod helpers;
mod names;
mod signature;
mod stmt;
mod types;

pub use faults::FaultFormat;
pub use signature::Argument;

use super::code::{self, Access, Code, Function, Home, Stmt};
use super::schedule::Machine;
use crate::low::{ArrayId, Label, VarId};
use crate::types::Scalar;
use helpers::Helpers;
use names::Names;
use std::collections::{BTreeSet, HashMap};
use types::{Types, scalar};

/// The most bytes of tables that go in constant memory, half of what every device has.
const CONSTANT_BYTES: usize = 32 << 10;
/// The most tables that do, since each may count as a constant argument, of which every device takes this many.
const CONSTANT_TABLES: usize = 8;

pub struct Printed {
    pub text: String,
    /// The name and the arguments of each kernel.
    pub signatures: Vec<(String, Vec<Argument>)>,
    /// None if no kernel can fault.
    pub faults: Option<FaultFormat>,
}

struct Printer<'a> {
    code: &'a Code,
    names: Names,
    vars: HashMap<VarId, String>,
    arrays: HashMap<ArrayId, String>,
    /// The tables that are declared at the file's scope.
    constants: Vec<ArrayId>,
    /// Each function's name, and the arrays that it is lent besides its arguments.
    functions: Vec<(String, BTreeSet<ArrayId>)>,
    /// For each type, the variables `old` and `value` of an atomic update.
    operands: HashMap<Scalar, [VarId; 2]>,
    label_names: Names,
    /// The C labels that have been jumped to and not yet placed.
    targets: HashMap<Label, String>,
    faults: Option<FaultFormat>,
    fault_log: String,
    /// The pointers through which the function in hand gives its results, if it has several.
    results: Vec<String>,
    helpers: Helpers,
    types: Types,
    body: String,
    depth: usize,
}

/// Each kernel is given as its code and the shape of its work-groups.
pub fn print(code: &mut Code, kernels: &[(&[Stmt], [u64; 3])], machine: &Machine) -> Printed {
    let functions = code.functions.clone();
    let bodies: Vec<_> = kernels
        .iter()
        .map(|(body, _)| *body)
        .chain(functions.iter().map(|function| &function.body[..]))
        .collect();
    let operands = operands(code, &bodies);
    let mut printer = Printer::new(code, operands, &bodies, machine);
    // The suffix keeps clear of built-in functions such as `dot` and `step`.
    let names: Vec<_> =
        kernels.iter().map(|_| printer.names.take(&format!("{}_kernel", code.kernel.name))).collect();
    let arrays: BTreeSet<_> =
        bodies.iter().flat_map(|body| code::accesses(body)).map(|(place, _)| place.array).collect();
    let tables = printer.declare_types_and_tables(&arrays);
    let mut definitions: Vec<_> = functions.iter().map(|function| printer.function(function)).collect();
    let mut signatures = Vec::new();
    for (name, &(body, [x, y, z])) in names.into_iter().zip(kernels) {
        let scope = printer.names.enter();
        let (parameters, arguments): (Vec<_>, _) = printer.signature(body).into_iter().unzip();
        let body = printer.take_block(body);
        printer.names.leave(scope);
        let parameters = parameters.join(",\n    ");
        definitions.push(format!("kernel __attribute__((reqd_work_group_size({x}, {y}, {z})))\nvoid {name}(\n    {parameters}\n) {{\n{body}}}\n"));
        signatures.push((name, arguments));
    }
    let mut text = "#pragma OPENCL FP_CONTRACT OFF\n".to_owned();
    let doubles = printer.types.has_doubles.then_some("cl_khr_fp64");
    for extension in doubles.into_iter().chain(printer.helpers.extensions.iter().copied()) {
        text += &format!("#pragma OPENCL EXTENSION {extension} : enable\n");
    }
    let text =
        format!("{text}\n{}{tables}{}{}", printer.types.text, printer.helpers.text(), definitions.join("\n"));
    Printed { text, signatures, faults: printer.faults }
}

/// The statements alone, at any point of the pipeline. What a later pass removes is shown as a call.
pub fn sketch(code: &Code, body: &[Stmt]) -> String {
    let code = &mut code.clone();
    let operands = operands(code, &[body]);
    let mut printer = Printer::new(code, operands, &[body], &Machine::TYPICAL);
    printer.functions =
        code.functions.iter().map(|function| (function.name.clone(), BTreeSet::new())).collect();
    printer.take_block(body)
}

fn operands(code: &mut Code, bodies: &[&[Stmt]]) -> HashMap<Scalar, [VarId; 2]> {
    let atomics =
        bodies.iter().flat_map(|body| code::accesses(body)).filter(|(_, access)| *access == Access::Atomic);
    atomics.map(|(place, _)| (place.ty, ["old", "value"].map(|name| code.var(name, place.ty)))).collect()
}

impl<'a> Printer<'a> {
    fn new(
        code: &'a Code,
        operands: HashMap<Scalar, [VarId; 2]>,
        bodies: &[&[Stmt]],
        machine: &Machine,
    ) -> Self {
        let signatures = code.functions.iter().flat_map(|function| {
            function.params.iter().map(|param| code.ty(*param)).chain(function.results.clone())
        });
        let (mut has_doubles, mut leaves) = (signatures.into_iter().any(|ty| ty == Scalar::F64), None);
        for body in bodies {
            code::walk_exprs(body, &mut |expr| has_doubles |= code.type_of(expr) == Scalar::F64);
            code::walk(body, &mut |stmt| {
                leaves =
                    leaves.max(if let Stmt::Report(values) = stmt { Some(values.len() - 1) } else { None })
            });
        }
        let faults = leaves.map(|leaves| FaultFormat { leaves, is_wide: machine.has_long_atomics });
        let (helpers, types) = (Helpers::new(machine.has_ptx), Types::new(has_doubles));
        let (names, vars, arrays, constants, functions, label_names, targets, fault_log, results, body) =
            Default::default();
        Self {
            code,
            names,
            vars,
            arrays,
            constants,
            functions,
            operands,
            label_names,
            targets,
            faults,
            fault_log,
            results,
            helpers,
            types,
            body,
            depth: 1,
        }
    }

    /// The lines so far, and those of `body`.
    fn take_block(&mut self, body: &[Stmt]) -> String {
        self.depth = 0;
        self.block(body, stmt::Nearest::default());
        self.depth = 1;
        std::mem::take(&mut self.body)
    }

    /// Gives the tables that go in constant memory. Not every compiler takes a NaN or an infinity for a constant.
    fn declare_types_and_tables(&mut self, arrays: &BTreeSet<ArrayId>) -> String {
        let (mut text, mut room) = (String::new(), CONSTANT_BYTES);
        for &id in arrays {
            let array = &self.code.arrays[id.0];
            let element = self.types.element(&array.element, &mut self.names);
            let Home::Constant(leaves) = &array.home else { continue };
            let (ty, bytes) = (array.element.leaves()[0], leaves.len() * array.element.size());
            let is_finite = |&leaf: &u64| !ty.is_float() || crate::low::fold::float(ty, leaf).is_finite();
            if self.constants.len() < CONSTANT_TABLES && bytes <= room && leaves.iter().all(is_finite) {
                let name = self.names.take(&format!("{}_table", array.name));
                let values: Vec<_> = leaves
                    .iter()
                    .chain(leaves.is_empty().then_some(&0))
                    .map(|&leaf| expr::literal(ty, leaf))
                    .collect();
                let rows: String = values.chunks(8).map(|row| format!("    {},\n", row.join(", "))).collect();
                text += &format!("constant {element} {name}[{}] = {{\n{rows}}};\n\n", values.len());
                room -= bytes;
                self.arrays.insert(id, name);
                self.constants.push(id);
            }
        }
        text
    }

    /// Functions are not inlined because the text would grow too much, and so the device's compiler must not either.
    fn function(&mut self, function: &Function) -> String {
        let (name, mut lent) =
            (self.names.take(&format!("{}_routine", function.name)), self.outer_arrays(&function.body));
        lent.retain(|array| !self.constants.contains(array));
        let scope = self.names.enter();
        let mut parameters: Vec<_> = function.params.iter().map(|&param| self.declare(param)).collect();
        for &array in &lent {
            let pointer = self.pointer(array, matches!(self.code.home(array), Home::Spilled(_)), false);
            parameters.push(pointer);
        }
        let outputs = if function.results.len() > 1 { &function.results[..] } else { &[] };
        self.results = outputs.iter().map(|_| self.names.take("result")).collect();
        parameters
            .extend(outputs.iter().zip(&self.results).map(|(ty, name)| format!("{} *{name}", scalar(*ty))));
        let result = if let [only] = function.results[..] { scalar(only) } else { "void" };
        let head = format!(
            "{result} {name}({})",
            if parameters.is_empty() { "void".to_owned() } else { parameters.join(", ") }
        );
        let body = self.take_block(&function.body);
        self.names.leave(scope);
        self.functions.push((name, lent));
        match function.body.is_empty() {
            true => format!(
                "// `{}` is defined elsewhere. It is filled in at the first launch.\n{head};\n",
                function.name
            ),
            false => format!("__attribute__((noinline))\nstatic {head} {{\n{body}}}\n"),
        }
    }

    /// The arrays that `body` and the functions that it calls touch, apart from the private ones.
    fn outer_arrays(&self, body: &[Stmt]) -> BTreeSet<ArrayId> {
        let mut arrays: BTreeSet<_> =
            code::accesses(body).into_iter().map(|(place, _)| place.array).collect();
        code::walk(body, &mut |stmt| {
            if let Stmt::Call(function, ..) = stmt {
                arrays.extend(&self.functions[function.0].1);
            }
        });
        arrays.retain(|array| !matches!(self.code.home(*array), Home::Private(_)));
        arrays
    }

    /// Only a sketch, or the update of an atomic, meets a variable or an array that has not been declared.
    fn var(&mut self, var: VarId) -> String {
        self.vars.entry(var).or_insert_with(|| self.code.name(var).to_owned()).clone()
    }

    fn array_name(&mut self, array: ArrayId) -> String {
        self.arrays.entry(array).or_insert_with(|| self.code.arrays[array.0].name.clone()).clone()
    }
}
