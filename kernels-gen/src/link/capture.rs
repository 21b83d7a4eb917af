//! Turns a kernel's captures into parameters, arrays and reductions, and its constants into values.

use super::term::{Atom, Term};
use super::value::{Kind, Value};
use super::{Flow, Linker};
use crate::ir::{self, CaptureId, ExprKind, Role};
use crate::low::{self, ArrayId, ParamId, ReductionId, ReductionKind, Source, Space};
use crate::types::{Filling, Scalar, Shape, Type};

impl<'a> Linker<'a> {
    pub(super) fn declare_captures(&mut self) {
        for (n, shape) in self.frame.description.captures.iter().enumerate() {
            let value = self.capture(CaptureId(n as u32), shape);
            self.captures.push(value);
        }
        self.kernel.nest.walk(&mut |expr| {
            if let ExprKind::Best { key, order, payload, .. } = &expr.kind {
                let key = self.totals(*key)[0];
                self.out.reductions[key.0].kind = ReductionKind::Key(*order);
                for total in payload.iter().flat_map(|(capture, _)| self.totals(*capture)).collect::<Vec<_>>()
                {
                    self.out.reductions[total.0].kind = ReductionKind::Payload(key);
                }
            }
        });
    }

    /// The reductions that are the leaves of a capture.
    pub(super) fn totals(&self, capture: CaptureId) -> Vec<ReductionId> {
        let all = self.out.reductions.iter().enumerate();
        all.filter(|(_, reduction)| reduction.capture == capture).map(|(n, _)| ReductionId(n)).collect()
    }

    fn capture(&mut self, capture: CaptureId, shape: &'a Shape) -> Value<'a> {
        let ir::Capture { name, role, .. } = &self.kernel.captures[capture.index()];
        let name = &name.strip_prefix("self.").unwrap_or(name).replace('.', "_");
        match shape {
            Shape::Value(ty) => {
                let mut leaves = 0..;
                let known =
                    self.frame.description.constants.iter().find(|(index, _)| *index == capture.index());
                Value::build(ty, name, &mut |ty, name| {
                    let leaf = leaves.next().expect("the range has no end");
                    if let Some((_, values)) = known {
                        return self.code.constant(ty, values[leaf]).into();
                    }
                    let kind = match *role {
                        Role::Read | Role::Written => {
                            return self.param(name.into(), ty, capture, Source::Leaf(leaf)).into();
                        }
                        Role::Reduced(reducer) | Role::Accumulated(reducer) => ReductionKind::Fold(reducer),
                        // Put right once all captures are declared.
                        Role::Best => ReductionKind::Payload(ReductionId(0)),
                    };
                    self.out.reductions.push(low::Reduction {
                        name: name.into(),
                        ty,
                        capture,
                        leaf,
                        kind,
                        resident: None,
                    });
                    Value::Total(ReductionId(self.out.reductions.len() - 1))
                })
            }
            Shape::Slice { element, fixed } => {
                let base = Value::Whole(self.array(name, element.clone(), Space::Global(capture)), element);
                let len = match fixed {
                    Some(len) => self.usize(*len),
                    None => self.param(format!("{name}_len"), Scalar::U64, capture, Source::Len(0)),
                };
                let slice = Value::Slice { base: base.into(), start: self.usize(0), len };
                // Whether the capture was a reference is lost. Naming a fixed array that is only read may be
                // a copy, and does no harm as one; naming any other array cannot be.
                if fixed.is_some() && *role == Role::Read { slice } else { slice.borrowed() }
            }
            Shape::Strided { element, rank } => {
                let base = Value::Whole(self.array(name, element.clone(), Space::Global(capture)), element);
                let origin = self.param(format!("{name}_origin"), Scalar::I64, capture, Source::Origin);
                let axis = |n| {
                    [
                        self.param(format!("{name}_dim{n}"), Scalar::U64, capture, Source::Len(n)),
                        self.param(format!("{name}_stride{n}"), Scalar::I64, capture, Source::Stride(n)),
                    ]
                };
                Value::Strided { base: base.into(), origin, axes: (0..*rank).map(axis).collect() }.borrowed()
            }
        }
    }

    fn param(&mut self, name: String, ty: Scalar, capture: CaptureId, source: Source) -> Term<'a> {
        self.out.params.push(low::Param { name, ty, capture, source });
        self.code.term(ty, Atom::Param(ParamId(self.out.params.len() - 1)))
    }

    pub(super) fn array(&mut self, name: &str, element: Type, space: Space) -> ArrayId {
        self.out.arrays.push(low::Array { name: name.into(), element, space });
        ArrayId(self.out.arrays.len() - 1)
    }

    /// The array that stands for a capture, if it is one.
    pub(super) fn global(&self, capture: CaptureId) -> Option<ArrayId> {
        let is_it = |array: &low::Array| matches!(array.space, Space::Global(id) if id == capture);
        self.out.arrays.iter().position(is_it).map(ArrayId)
    }

    pub(super) fn constant(&self, hole: ir::Hole) -> Flow<Value<'a>> {
        let path = &self.frame.names.holes[hole.index()];
        let Filling::Value(ty, leaves) = self.frame.filling(hole) else {
            return self.refuse(format_args!("use the constant `{path}`"));
        };
        let mut leaves = leaves.iter();
        let mut leaf =
            |ty, _: &str| self.code.constant(ty, *leaves.next().expect("it has its leaves")).into();
        Ok(match (Value::build(ty, "", &mut leaf), path.rsplit([':', ' ']).next()) {
            (Value::Parts(Kind::Array(..), parts), Some(name)) => {
                Value::Parts(Kind::Array(name, None), parts)
            }
            (value, _) => value,
        })
    }
}
