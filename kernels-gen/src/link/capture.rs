//! Turns what a kernel captures into parameters and arrays, and hands back the values that it changes.

use super::answers::{Argument, Shape};
use super::term::{Atom, Term};
use super::ty::Ty;
use super::value::{Kind, Value};
use super::{Flow, Linker, RetryReason};
use crate::ir::CaptureId;
use crate::low::{self, ArrayId, ParamId, Place, Source, Space, Stmt};
use crate::types::{Scalar, Type};
use std::collections::HashMap;

/// A fixed array, and any other value, of more scalars than this is passed in memory.
const MOST_IN_ARRAY: usize = 32;
const MOST_IN_VALUE: usize = 128;

/// A reference leaves a kernel as its array's capture, shifted by this, and its index.
pub const REFERENCE_SHIFT: u32 = 48;

#[derive(Default)]
pub struct Inputs<'a> {
    /// The values that the kernel may change, in their cells.
    mutable: Vec<(CaptureId, String, Value<'a>)>,
    /// The arrays that it may not.
    frozen: Vec<ArrayId>,
    unseen: HashMap<&'a str, Value<'a>>,
}

impl Inputs<'_> {
    pub fn is_frozen(&self, array: ArrayId) -> bool {
        self.frozen.contains(&array)
    }
}

impl<'a> Linker<'a> {
    pub(super) fn capture(&mut self, shape: &'a Shape, name: &str) -> Flow<Value<'a>> {
        let name = &name.strip_prefix("self.").unwrap_or(name).replace('.', "_");
        let size = |this: &mut Self, id, suffix: &str, source| {
            let ty = if matches!(source, Source::Len(_)) { Scalar::U64 } else { Scalar::I64 };
            this.param(format!("{name}_{suffix}"), ty, id, source)
        };
        if let Shape::Value(arg)
        | Shape::Slice(arg, _)
        | Shape::Growing(arg, _)
        | Shape::Rows { array: arg, .. }
        | Shape::Strided { array: arg, .. } = shape
            && let Some(ty) = arg.ty.obstacle()
        {
            return Ok(Value::Opaque(ty));
        }
        let is_in_memory = |arg: &Argument| self.lessons.contains(&RetryReason::InMemory((0, arg.id.0)));
        Ok(match shape {
            Shape::Value(arg) if arg.ty.leaves() > MOST_IN_VALUE || is_in_memory(arg) => {
                let whole = self.whole(arg, name);
                self.element(&whole, self.usize(0))?
            }
            Shape::Value(arg) => self.by_value(arg, name, None)?,
            Shape::Slice(arg, Some(len)) if len * arg.ty.leaves() <= MOST_IN_ARRAY && !is_in_memory(arg) => {
                self.by_value(arg, name, Some(*len))?
            }
            Shape::Slice(arg, fixed) => {
                let len = fixed
                    .map(|len| self.usize(len))
                    .unwrap_or_else(|| size(self, arg.id, "len", Source::Len(0)));
                Value::Slice { base: self.whole(arg, name).into(), start: self.usize(0), len }
            }
            Shape::Growing(arg, count) => {
                let before = self.param(format!("{name}_len"), Scalar::U64, *count, Source::Leaf(0));
                let pushed = Value::Cell(self.cell(self.usize(0), &format!("{name}_pushed")));
                self.inputs.mutable.push((*count, name.clone(), pushed.clone()));
                Value::parts(Kind::Growing, [self.whole(arg, name), before.into(), pushed])
            }
            Shape::Strided { array, rank, is_standard } => {
                let lens: Vec<_> =
                    (0..*rank).map(|n| size(self, array.id, &format!("dim{n}"), Source::Len(n))).collect();
                let (mut axes, mut step) = (Vec::new(), self.code.constant(Scalar::I64, 1));
                for (n, &len) in lens.iter().enumerate().rev() {
                    let stride = if *is_standard {
                        step
                    } else {
                        size(self, array.id, &format!("stride{n}"), Source::Stride(n))
                    };
                    axes.insert(0, [len, stride.hint(&format!("{name}_stride{n}"))]);
                    step = step * len.cast(Scalar::I64);
                }
                let origin =
                    if *is_standard { step.like(0) } else { size(self, array.id, "origin", Source::Origin) };
                Value::Strided {
                    base: self.whole(array, name).into(),
                    origin,
                    axes,
                    is_standard: *is_standard,
                }
            }
            Shape::Rows { array, rank, lens } => {
                let mut lens = lens.map(|id| {
                    self.array(&format!("{name}_lens"), Type::Scalar(Scalar::U64), Space::Global(id))
                });
                let mut base = self.whole(array, name);
                for axis in (1..*rank).rev() {
                    let width = size(self, array.id, &format!("dim{axis}"), Source::Len(axis));
                    base = Value::Rows { base: base.into(), width, lens: lens.take() };
                }
                Value::Slice {
                    base: base.into(),
                    start: self.usize(0),
                    len: size(self, array.id, "len", Source::Len(0)),
                }
            }
            Shape::Pointer(target) => self.capture(target, name)?.borrowed(),
            Shape::Struct(fields) => {
                let parts =
                    fields.iter().map(|(field, shape)| self.capture(shape, &format!("{name}.{field}")));
                Value::Parts(Kind::Owner(fields), parts.collect::<Flow<_>>()?)
            }
            Shape::Range(ends, inclusive) => {
                let start = self.capture(&ends[0], &format!("{name}_start"))?;
                Value::parts(
                    Kind::Range(*inclusive),
                    [start, self.capture(&ends[1], &format!("{name}_end"))?],
                )
            }
            Shape::Function(routine, shapes) => {
                let captures =
                    shapes.iter().zip(&routine.body.captures).map(|(shape, name)| self.capture(shape, name));
                Value::Function(routine, captures.collect::<Flow<_>>()?)
            }
            Shape::Output(id) => Value::Output(*id),
            Shape::Opaque(ty) => Value::Opaque(ty),
        })
    }

    /// A value, or a fixed array of `len` of them, as parameters. One that may change is copied into cells.
    fn by_value(&mut self, arg: &'a Argument, name: &str, len: Option<usize>) -> Flow<Value<'a>> {
        let mut leaves = 0..;
        let mut element = |name: &str| {
            Value::build(&arg.ty, name, &mut |ty, name| {
                self.param(name.into(), ty, arg.id, Source::Leaf(leaves.next().unwrap_or(0))).into()
            })
        };
        let value = match len {
            Some(len) => Value::parts(Kind::ARRAY, (0..len).map(|n| element(&format!("{name}_{n}")))),
            None => element(name),
        };
        if !arg.is_mutable {
            return Ok(value);
        }
        let cells = self.variable(&value, name, Kind::Array("table", Some((0, arg.id.0))), true)?;
        self.inputs.mutable.push((arg.id, name.into(), cells.clone()));
        Ok(cells)
    }

    fn whole(&mut self, arg: &'a Argument, name: &str) -> Value<'a> {
        let array = self.array(name, arg.ty.in_memory(), Space::Global(arg.id));
        self.inputs.frozen.extend((!arg.is_mutable).then_some(array));
        Value::Whole(array, &arg.ty)
    }

    /// A constant whose value the macro cannot see, which text that is only shown takes as an argument.
    pub(super) fn unseen_constant(&mut self, name: &'a str, ty: &'a Ty) -> Flow<Value<'a>> {
        if let Some(known) = self.inputs.unseen.get(name) {
            return Ok(known.clone());
        }
        let id = CaptureId(low::FIRST_UNSEEN + self.inputs.unseen.len() as u32);
        let value = match ty {
            Ty::Array(element, _) => {
                let base = Value::Whole(self.array(name, element.in_memory(), Space::Global(id)), element);
                let len = self.param(format!("{name}_len"), Scalar::U64, id, Source::Len(0));
                Value::Slice { base: base.into(), start: self.usize(0), len }.borrowed()
            }
            _ => Value::build(ty, name, &mut |ty, name| {
                self.param(name.into(), ty, id, Source::Leaf(0)).into()
            }),
        };
        self.inputs.unseen.insert(name, value.clone());
        Ok(value)
    }

    pub(super) fn param(&mut self, name: String, ty: Scalar, capture: CaptureId, source: Source) -> Term<'a> {
        if let Some(&(.., leaf)) = self.known.iter().find(|known| (known.0, known.1) == (capture, source)) {
            return self.code.constant(ty, leaf);
        }
        self.out.params.push(low::Param { name, ty, capture, source });
        self.code.term(ty, Atom::Param(ParamId(self.out.params.len() - 1)))
    }

    pub(super) fn array(&mut self, name: &str, element: Type, space: Space) -> ArrayId {
        self.out.arrays.push(low::Array { name: name.into(), element, space });
        ArrayId(self.out.arrays.len() - 1)
    }

    /// Stores each cell of a captured value that the kernel may have assigned.
    pub(super) fn store_changes(&mut self) {
        for (capture, name, value) in std::mem::take(&mut self.inputs.mutable) {
            let leaf = |cell| self.paths.has_assigned(&Value::Cell(cell)).then(|| self.get(cell));
            let leaves: Vec<_> = value.cells().into_iter().map(leaf).collect();
            self.store_leaves(capture, &name, leaves);
        }
    }

    fn store_leaves(&mut self, capture: CaptureId, name: &str, leaves: Vec<Option<Term<'a>>>) {
        let array = self.array(name, Type::Scalar(Scalar::U64), Space::Global(capture));
        for (n, term) in (0..).zip(leaves).filter_map(|(n, term)| Some((n, term?))) {
            let place = Place::element(array, low::Expr::usize(n), Scalar::U64);
            self.code.emit(Stmt::Store(place, term.to_leaf().expr()));
        }
    }

    /// Hands the value of an iterator chain to the host.
    pub(super) fn store_output(&mut self, capture: CaptureId, value: &Value<'a>) -> Flow<()> {
        let mut leaves = Vec::new();
        self.flatten(value, &mut leaves)?;
        self.store_leaves(capture, "result", leaves.into_iter().map(Some).collect());
        Ok(())
    }

    fn flatten(&mut self, value: &Value<'a>, leaves: &mut Vec<Term<'a>>) -> Flow<()> {
        match self.read(value)? {
            Value::Scalar(term) => leaves.push(term),
            Value::Undefined => {}
            Value::Parts(Kind::Option, parts) => {
                // In memory an `Option` is an enum like any other, whose first variant has no leaves.
                parts.iter().try_for_each(|part| self.flatten(part, leaves))?
            }
            Value::Ref(target) => match *target {
                Value::Memory { array, index, ref path, .. } if path.is_empty() => {
                    let Space::Global(capture) = self.out.arrays[array.0].space else {
                        unreachable!("it is memory")
                    };
                    // The CPU counts an index with the gaps between the elements, and a device without.
                    if self
                        .out
                        .params
                        .iter()
                        .any(|param| (param.capture, param.source) == (capture, Source::Origin))
                    {
                        return self.refuse("give the host a reference into an ndarray that is not in logical order; use `copied`");
                    }
                    leaves.push(index | i128::from(capture.0) << REFERENCE_SHIFT);
                }
                _ => return self.refuse("give the host a reference to anything but an element"),
            },
            whole => self.split(&whole)?.iter().try_for_each(|part| self.flatten(part, leaves))?,
        }
        Ok(())
    }
}
