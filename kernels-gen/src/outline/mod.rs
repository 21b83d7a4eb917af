//! A kernel in OpenCL C as far as syntax can take it, for `cargo expand` and `kernels-gen FILE.rs`.
//!
//! What only rustc knows is a hole that starts with `$`: a type that is not spelled out, a constant, a
//! routine. The outline is for reading. The text that a device builds is printed from the same IR once it is
//! linked, with routines inlined, checks added and a schedule chosen; `hetdsl::inspect` shows that.

mod expr;
mod flow;
mod spelled;

use crate::front::Candidate;
use crate::ir::{Expr, For, Kernel, Role, Stmt, Var};
use crate::syntax::{Syntax, Usage};
use std::collections::HashMap;

/// Words of C and OpenCL C that are ordinary names in Rust.
const RESERVED: &str = "auto case char constant default do double extern float global goto half inline int \
    kernel local long private register restrict short signed sizeof switch typedef uchar uint ulong union \
    unsigned ushort void volatile";

struct Printer<'a> {
    kernel: &'a Kernel,
    syntax: &'a Syntax,
    /// The C type of each capture, or of its elements, where the signature spells it.
    capture_types: Vec<Option<String>>,
    var_types: HashMap<Var, String>,
    /// What each variable is printed as: its name, or the place or the value that it stands for.
    vars: HashMap<Var, String>,
    closures: HashMap<Var, &'a Expr>,
    taken: Vec<String>,
}

pub fn outline(candidate: &Candidate, signature: &syn::Signature) -> String {
    let Candidate { kernel, syntax, .. } = candidate;
    let mut printer = Printer {
        kernel,
        syntax,
        capture_types: kernel
            .captures
            .iter()
            .map(|capture| spelled::parameter(signature, &capture.name))
            .collect(),
        var_types: HashMap::new(),
        vars: HashMap::new(),
        closures: HashMap::new(),
        taken: kernel.captures.iter().map(|capture| c_name(&capture.name)).collect(),
    };
    let mut body = Vec::new();
    let levels = kernel.levels();
    for (n, level) in levels.iter().enumerate() {
        printer.level(level, levels.len() - 1 - n, &mut body);
    }
    let body = braces(&body);
    let params = printer.params(&body).join(",\n    ");
    let notes = kernel.explanation.split("; ").map(|note| format!("// {note}\n")).collect::<String>();
    format!("{notes}kernel void {}(\n    {params})\n{body}\n", c_name(&kernel.name))
}

impl<'a> Printer<'a> {
    fn params(&self, body: &str) -> Vec<String> {
        let mut params = Vec::new();
        for ((capture, syntax), ty) in
            self.kernel.captures.iter().zip(&self.syntax.captures).zip(&self.capture_types)
        {
            let name = c_name(&capture.name);
            let ty = ty.clone().unwrap_or_else(|| format!("${name}_t"));
            params.push(match (capture.role, syntax.usage) {
                (Role::Read, Usage::Array) => format!("global const {ty}* restrict {name}"),
                (Role::Read, _) => format!("const {ty} {name}"),
                _ => format!("global {ty}* restrict {name}"),
            });
            if body.contains(&format!("{name}_len")) {
                params.push(format!("const ulong {name}_len"));
            }
        }
        params
    }

    /// One parallel loop, which becomes an axis of the grid.
    fn level(&mut self, level: &'a For, axis: usize, out: &mut Vec<String>) {
        let id = if level.clauses.gang { "get_group_id" } else { "get_global_id" };
        let counter = self.counter(level);
        out.push(format!("const ulong {counter} = {id}({axis});"));
        out.push(format!("if ({counter} >= {}) return;", self.count(&level.iter)));
        self.item(&level.pat, &level.iter, &counter, out);
        let own = level.body.stmts.iter().filter(|stmt| axis == 0 || matches!(stmt, Stmt::Let { .. }));
        own.for_each(|stmt| self.stmt(stmt, out));
    }

    /// A name that is not in use yet.
    fn fresh(&mut self, wanted: &str) -> String {
        let stem = c_name(wanted);
        let numbered = (2..).map(|n| format!("{stem}_{n}"));
        let mut names = std::iter::once(stem.clone()).chain(numbered);
        let name = names.find(|name| !self.taken.contains(name)).unwrap_or_default();
        self.taken.push(name.clone());
        name
    }
}

fn c_name(rust: &str) -> String {
    let name = rust.trim_start_matches(['*', '_']).replace('.', "_");
    if name.is_empty() || RESERVED.split_whitespace().any(|word| word == name) {
        format!("{name}_")
    } else {
        name
    }
}

fn braces(stmts: &[String]) -> String {
    let lines = stmts.iter().flat_map(|stmt| stmt.lines()).map(|line| format!("    {line}\n"));
    format!("{{\n{}}}", lines.collect::<String>())
}
