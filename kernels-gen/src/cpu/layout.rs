//! Where a place is in its array's memory.

use crate::low::{Expr, Kernel, Place, Step};
use crate::types::Type;

/// `offset + Σ index * bytes`.
pub struct Layout<'a> {
    pub offset: usize,
    pub indices: Vec<(&'a Expr, usize)>,
}

impl<'a> Layout<'a> {
    pub fn of(kernel: &Kernel, place: &'a Place) -> Self {
        let mut ty = &kernel.arrays[place.array.0].element;
        let mut layout = Layout { offset: 0, indices: vec![(&place.index, ty.size())] };
        for step in &place.path {
            match (step, ty) {
                (Step::Field(field), Type::Record(record)) => {
                    layout.offset += record.fields[*field].offset;
                    ty = &record.fields[*field].ty;
                }
                (Step::Element(index), Type::Array(element, _)) => {
                    layout.indices.push((index, element.size()));
                    ty = element;
                }
                _ => unreachable!("{step:?} does not lead into {ty:?}"),
            }
        }
        layout
    }
}
