//! The methods of ndarray's arrays and views. A view is a reference to another arrangement of the same elements.

use crate::ir::BinaryOp;
use crate::link::items::steps;
use crate::link::place::{offset, unflatten};
use crate::link::term::Term;
use crate::link::value::{Kind, Value};
use crate::link::{Flow, Linker};
use crate::types::Scalar;

/// A length and a stride.
type Axis<'a> = [Term<'a>; 2];

impl<'a> Linker<'a> {
    pub(super) fn ndarray_method(
        &mut self,
        array: &Value<'a>,
        name: &str,
        args: &[Value<'a>],
    ) -> Flow<Value<'a>> {
        let Value::Strided { base, origin, axes, is_standard } = array else {
            unreachable!("not an ndarray")
        };
        let lens = axes.iter().map(|[len, _]| *len);
        let view = |origin, axes, is_standard| {
            Value::Strided { base: base.clone(), origin, axes, is_standard }.borrowed()
        };
        let without = |axis: usize| [&axes[..axis], &axes[axis + 1..]].concat();
        Ok(match (name.trim_end_matches("_mut"), args, &axes[..]) {
            ("view", [], _) => array.clone().borrowed(),
            ("t" | "reversed_axes", [], _) => view(*origin, axes.iter().rev().copied().collect(), false),
            ("ndim", [], _) => self.usize(axes.len()).into(),
            ("dim", [], [[len, _]]) | ("nrows", [], [[len, _], _]) | ("ncols", [], [_, [len, _]]) => {
                (*len).into()
            }
            ("dim" | "raw_dim", [], _) => Value::parts(Kind::Tuple, lens),
            ("shape", [], _) => Value::parts(Kind::ARRAY, lens).borrowed(),
            // Whether ndarray would lay out an array that it makes from this one in logical order.
            ("is_row_major", [], _) => {
                let descends =
                    |pair: &[Axis<'a>]| pair[0][1].ge(pair[1][1]) | pair[0][0].le(1) | pair[1][0].le(1);
                let is_forward = axes.iter().map(|[_, stride]| stride.ge(0));
                axes.windows(2)
                    .map(descends)
                    .chain(is_forward)
                    .fold(self.bool(true), |all, test| all & test)
                    .into()
            }
            ("sum", [], _) => self.total(array, None)?,
            ("dot", [other], [_]) => {
                let other = self.peel(other);
                if !matches!(&other, Value::Strided { axes, .. } if axes.len() == 1) {
                    return self.unknown("dot", "anything but two vectors");
                }
                self.check(
                    self.len(array)?.eq(self.len(&other)?),
                    "assertion failed: self.len() == rhs.len()",
                    &[],
                )?;
                self.total(array, Some(&other))?
            }
            ("len_of", [axis], _) => axes[self.axis(axis, axes)?][0].into(),
            ("get", [index], _) => {
                let (indices, inside) = self.coordinates(axes, index)?;
                self.optional_element(base, inside, offset(*origin, axes, &indices))?
            }
            ("row" | "column" | "index_axis", [.., index], _) => {
                let axis = if let [axis, _] = args {
                    self.axis(axis, axes)?
                } else {
                    usize::from(name.starts_with('c'))
                };
                let index = self.scalar(index)?;
                self.check_collapse(index, axis, axes)?;
                view(
                    *origin + index.cast(Scalar::I64) * axes[axis][1],
                    without(axis),
                    *is_standard && axis == 0,
                )
            }
            // The array of the first elements of the lanes along an axis, and the lane from one of them.
            ("lane_count", [axis], _) => {
                Value::parts(Kind::Tuple, without(self.axis(axis, axes)?).iter().map(|[len, _]| *len))
            }
            ("lane", [axis, position], _) => {
                let axis = self.axis(axis, axes)?;
                let start = offset(*origin, &without(axis), &self.plain(position)?.terms());
                view(start.cast(Scalar::I64), vec![axes[axis]], *is_standard && axis + 1 == axes.len())
            }
            // Likewise for the windows of a size.
            ("window_count", [size], _) => {
                let sizes = self.copied(size)?.terms();
                let all = sizes.iter().fold(self.bool(true), |all, size| all & size.ne(0));
                self.check(all, "window-size must not be zero!", &[])?;
                Value::parts(Kind::Tuple, lens.zip(sizes).map(|(len, size)| (len + 1).excess(size)))
            }
            ("window", [size, position], _) => {
                let start = offset(*origin, axes, &self.plain(position)?.terms()).cast(Scalar::I64);
                let sizes = self.copied(size)?.terms();
                view(
                    start,
                    axes.iter().zip(sizes).map(|(&[_, stride], size)| [size, stride]).collect(),
                    false,
                )
            }
            ("slice", [cuts], _) => {
                let (mut origin, mut kept) = (*origin, Vec::new());
                for (axis, cut) in self.split(cuts)?.iter().enumerate().take(axes.len()) {
                    let (first, rest) = self.cut(axes[axis], cut)?;
                    origin = origin + first.cast(Scalar::I64) * axes[axis][1];
                    kept.extend(rest);
                }
                view(origin, kept, false)
            }
            _ => return self.unknown(name, "an ndarray"),
        })
    }

    /// The sum of an array's elements, or of their products with those of another.
    fn total(&mut self, array: &Value<'a>, weights: Option<&Value<'a>>) -> Flow<Value<'a>> {
        let like = self.element(array, self.usize(0)).and_then(|first| self.blank(&first))?;
        let total = self.temporary(&like, "total")?;
        self.count(self.len(array)?, &mut |this, n| {
            let mut term = this.element(array, n)?;
            if let Some(weights) = weights {
                term =
                    this.element(weights, n).and_then(|weight| this.binary(BinaryOp::Mul, &term, &weight))?;
            }
            this.binary(BinaryOp::Add, &total, &term).and_then(|sum| this.write(&total, &sum))
        })?;
        self.read(&total)
    }

    /// The front end's own methods, on a tuple of lengths or of indices.
    pub(super) fn shape_method(
        &mut self,
        shape: &Value<'a>,
        name: &str,
        args: &[Value<'a>],
    ) -> Flow<Value<'a>> {
        let lens = shape.terms();
        Ok(match (name, args, &lens[..]) {
            ("volume", ..) => lens.iter().fold(self.usize(1), |all, len| all * *len).into(),
            ("unflatten", [flat], _) => Value::parts(Kind::Tuple, unflatten(self.scalar(flat)?, &lens)),
            // ndarray shows a position in one dimension as a plain number.
            (.., [only]) => (*only).into(),
            _ => shape.clone(),
        })
    }

    /// The number in an `Axis`. Counting from the last axis, as lanes do, gives a number that has wrapped.
    fn axis(&mut self, axis: &Value<'a>, axes: &[Axis<'a>]) -> Flow<usize> {
        match self.copied(axis)?.terms().first().and_then(|number| number.leaf()) {
            Some(u64::MAX) if !axes.is_empty() => Ok(axes.len() - 1),
            Some(axis) if (axis as usize) < axes.len() => Ok(axis as usize),
            _ => self.refuse("use an `Axis` that is not a constant below the array's rank"),
        }
    }

    /// ndarray says more when `debug_assertions` is on.
    fn check_collapse(&mut self, index: Term<'a>, axis: usize, axes: &[Axis<'a>]) -> Flow<()> {
        let len = axes[axis][0];
        if !self.frame().instance.overflow_checks {
            return self.check(index.lt(len), "assertion failed: index < dim", &[]);
        }
        let shape: Vec<_> = (0..axes.len()).map(|n| format!("{{{}}}", n + 2)).collect();
        let message = format!(
            "collapse_axis: Index {{0}} must be less than axis length {{1}} for array with shape [{}]",
            shape.join(", ")
        );
        let values: Vec<_> = [index, len].into_iter().chain(axes.iter().map(|[len, _]| *len)).collect();
        self.check(index.lt(len), &message, &values)
    }

    /// One entry of `s![..]`: an index, or a range and a step. Gives the first position, and the axis that is left.
    fn cut(&mut self, [len, stride]: Axis<'a>, cut: &Value<'a>) -> Flow<(Term<'a>, Option<Axis<'a>>)> {
        let absolute = |index: Term<'a>| {
            let wide = index.cast(Scalar::U64);
            if index.ty.is_signed() { index.lt(0).select(len + wide, wide) } else { wide }
        };
        let (range, step) = (self.part(cut, 0)?, self.part(cut, 1)?);
        let range = self.peel(&range);
        let Some(Kind::Range(inclusive)) = self.kind(&range) else {
            let index = absolute(self.scalar(&range)?);
            self.check(index.lt(len), "assertion failed: index < dim", &[])?;
            return Ok((index, None));
        };
        let ((start, end), step) = (self.ends(&range)?, self.scalar(&step)?.cast(Scalar::I64));
        let start = start.map_or(self.usize(0), absolute);
        let end = end.map_or(len, |end| absolute(end) + i128::from(inclusive)).max(start);
        self.check(start.le(len), "Slice begin {0} is past end of axis of length {1}", &[start, len])?;
        self.check(end.le(len), "Slice end {0} is past end of axis of length {1}", &[end, len])?;
        self.check(step.ne(0), "Slice stride must not be zero", &[])?;
        let count = steps(end - start, step.unsigned_abs());
        let first = step.binary(BinaryOp::Lt, 0).select(end - 1, start);
        Ok((first, Some([count, stride * step])))
    }
}
