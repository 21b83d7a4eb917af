//! A kernel's parameters, and the first lines of its body, which find its part of each buffer.

use super::Printer;
use super::types::stored;
use crate::gpu::code::{self, Home, Input, Scratch, Stmt};
use crate::ir::CaptureId;
use crate::low::ArrayId;
use crate::types::Scalar;

/// What the host passes to a kernel.
#[derive(Clone, Debug, PartialEq)]
pub enum Argument {
    /// A buffer, and then a `long`: the element at which the array starts.
    Array(CaptureId),
    /// A buffer that holds these bytes: a table that is not in constant memory.
    Table(Vec<u8>),
    /// A buffer with this many bytes for each work-group.
    Spill(usize),
    /// A buffer that is the same for all the kernels of a launch.
    Scratch(ArrayId, Scratch),
    /// A buffer, and then a `ulong`: the word at which the launch's record starts.
    FaultLog,
    Scalar(Input, Scalar),
}

impl Printer<'_> {
    /// Each parameter's declaration, with what the host passes for it.
    pub fn signature(&mut self, body: &[Stmt]) -> Vec<(String, Argument)> {
        let (written, mut parameters) = (code::changed_arrays(body), Vec::new());
        for id in self.outer_arrays(body) {
            let (array, is_written) = (
                &self.code.arrays[id.0],
                written.contains(&id) || matches!(self.code.home(id), Home::Spilled(_)),
            );
            let size = array.element.size();
            let argument = match &array.home {
                _ if self.constants.contains(&id) => continue,
                Home::Private(_) => continue,
                Home::Local(len) => {
                    let (element, name) =
                        (self.types.element(&array.element, &mut self.names), self.names.take(&array.name));
                    self.line(&format!(
                        "local {element} {name}[{}] __attribute__((aligned(16)));",
                        len.max(&1)
                    ));
                    self.arrays.insert(id, name);
                    continue;
                }
                Home::Global(capture) => Argument::Array(*capture),
                Home::Constant(leaves) => Argument::Table(
                    leaves.iter().flat_map(|leaf| leaf.to_le_bytes().into_iter().take(size)).collect(),
                ),
                Home::Spilled(len) => Argument::Spill(len * size),
                Home::Scratch(_, purpose) => Argument::Scratch(id, *purpose),
            };
            // Under `restrict`, compilers assume that nothing changes the array during a barrier.
            let is_shared = matches!(array.home, Home::Scratch(_, Scratch::Mailbox | Scratch::Counters))
                || spans_barrier(body, id);
            let mut declaration = self.pointer(id, is_written, !(is_written && is_shared));
            let name = self.array_name(id);
            if let Home::Spilled(len) = array.home {
                let group = "(get_group_id(2) * get_num_groups(1) + get_group_id(1)) * get_num_groups(0) + get_group_id(0)";
                self.line(&format!("{name} += ({group}) * {len};"));
            } else if let Home::Global(_) = array.home {
                declaration += &self.offset(&name, "long");
            }
            parameters.push((declaration, argument));
        }
        let read = code::read_vars(body);
        for &(var, input) in self.code.inputs.iter().filter(|(var, _)| read.contains(var)) {
            let (name, ty) = (self.names.take(self.code.name(var)), self.code.ty(var));
            parameters.push((format!("{} {name}", stored(ty)), Argument::Scalar(input, ty)));
            self.vars.insert(var, name);
        }
        if code::any(body, &|stmt| matches!(stmt, Stmt::Report(_))) {
            let name = self.names.take("fault_log");
            parameters.push((
                format!("global ulong *restrict {name}{}", self.offset(&name, "ulong")),
                Argument::FaultLog,
            ));
            self.fault_log = name;
        }
        parameters
    }

    /// Names an array in global memory, and gives the declaration of a pointer to it.
    pub fn pointer(&mut self, id: ArrayId, is_written: bool, is_restricted: bool) -> String {
        let array = &self.code.arrays[id.0];
        let (element, name) =
            (self.types.element(&array.element, &mut self.names), self.names.take(&array.name));
        self.arrays.insert(id, name.clone());
        format!(
            "global {}{element} *{}{name}",
            if is_written { "" } else { "const " },
            if is_restricted { "restrict " } else { "" }
        )
    }

    /// Moves a pointer on by one more parameter, and gives that one's declaration.
    fn offset(&mut self, pointer: &str, ty: &str) -> String {
        let offset = self.names.take(&format!("{pointer}_offset"));
        self.line(&format!("{pointer} += {offset};"));
        format!(", {ty} {offset}")
    }
}

/// Whether `array` may be touched on both sides of a barrier that orders global memory.
fn spans_barrier(body: &[Stmt], array: ArrayId) -> bool {
    let waits = |stmt: &Stmt| code::any(stmt.alone(), &|stmt| matches!(stmt, Stmt::Barrier { global: true }));
    body.iter().any(|stmt| waits(stmt) && code::touches(stmt.alone(), array))
        || body.split(waits).filter(|run| code::touches(run, array)).count() > 1
}
