//! The methods of ndarray's arrays and views. A view is a reference to another arrangement of the same elements.

use crate::ir::BinaryOp;
use crate::link::items::steps;
use crate::link::place::{offset, unflatten};
use crate::link::term::Term;
use crate::link::value::{Kind, Value};
use crate::link::{Flow, Linker};
use crate::low::Expr;
use crate::types::Scalar;

/// A length and a stride.
type Axis<'a> = [Term<'a>; 2];

/// An array's axes, as an `Axis` divides them.
struct Chosen<'a> {
    number: Term<'a>,
    own: Axis<'a>,
    others: Vec<Axis<'a>>,
}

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
            ("mean", [], _) => {
                let (len, total) = (self.len(array)?, self.total(array, None)?);
                let total = self.scalar(&total)?;
                if !total.ty.is_float() {
                    return self.unknown(name, "an ndarray of integers");
                }
                Value::option(len.ne(0), total / len.cast(total.ty))
            }
            ("assign", [source], _) => self.update(array, None, source).map(|()| Value::unit())?,
            ("to_owned", [], _) => {
                self.elementwise(vec![array.clone()], |this, items| this.number_in_array(&items[0]))?
            }
            // Of a view, `mapv_into` changes the elements where they are.
            ("map" | "mapv" | "mapv_into", [change], _)
                if name != "mapv_into" || array.newest_lazy().is_some() =>
            {
                let by_reference = name == "map";
                self.elementwise(vec![array.clone(), change.clone()], move |this, items| {
                    let item = if by_reference {
                        items[0].clone().borrowed()
                    } else {
                        this.number_in_array(&items[0])?
                    };
                    this.apply(&items[1], &[item])
                })?
            }
            (
                "abs" | "cos" | "exp" | "ln" | "pow2" | "powf" | "powi" | "recip" | "sin" | "sqrt" | "tanh",
                ..,
            ) => {
                let name = name.to_owned();
                self.elementwise(
                    [std::slice::from_ref(array), args].concat(),
                    move |this, items| match &items[0] {
                        x @ Value::Scalar(_) if name == "pow2" => this.binary(BinaryOp::Mul, x, x),
                        x @ Value::Scalar(_) => this.method(x, &name, &items[1..], None),
                        _ => this.unknown(&name, "an ndarray of anything but floats"),
                    },
                )?
            }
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
            ("len_of", [axis], _) => self.axis(axis, axes)?.own[0].into(),
            ("get", [index], _) => {
                let (indices, inside) = self.coordinates(axes, index)?;
                self.optional_element(base, inside, offset(*origin, axes, &indices))?
            }
            ("row" | "column" | "index_axis", [.., index], _) => {
                let implied = self.usize(name.starts_with('c').into()).into();
                let Chosen { number, own: [len, stride], others } =
                    self.axis(if let [axis, _] = args { axis } else { &implied }, axes)?;
                let index = self.scalar(index)?;
                self.check_collapse(index, len, axes)?;
                view(*origin + index.cast(Scalar::I64) * stride, others, *is_standard && number.is(0))
            }
            // The array of the first elements of the lanes along an axis, and the lane from one of them.
            ("lane_count", [axis], _) => {
                Value::parts(Kind::Tuple, self.axis(axis, axes)?.others.iter().map(|[len, _]| *len))
            }
            ("lane", [axis, position], _) => {
                let Chosen { number, own, others } = self.axis(axis, axes)?;
                let start = offset(*origin, &others, &self.plain(position)?.terms());
                view(start.cast(Scalar::I64), vec![own], *is_standard && number.is(others.len() as i128))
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
        let enclosing = self.code.open();
        let first = self.element(array, self.code.define(Scalar::U64, Expr::usize(0)));
        self.code.close(enclosing);
        let like = self.blank(&first?)?;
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

    /// A negative number, which only the front end writes, counts from the last axis.
    fn axis(&mut self, axis: &Value<'a>, axes: &[Axis<'a>]) -> Flow<Chosen<'a>> {
        let (Some(&number), Some(&first)) = (self.copied(axis)?.terms().first(), axes.first()) else {
            return self.cannot(axis, "use this `Axis`");
        };
        let rank = self.usize(axes.len());
        let number = if number.is(-1) { rank - 1 } else { number };
        self.check(
            number.lt(rank),
            "index out of bounds: the len is {0} but the index is {1}",
            &[rank, number],
        )?;
        let choose = |test: Term<'a>, then: Axis<'a>, otherwise: Axis<'a>| {
            [0, 1].map(|n| test.select(then[n], otherwise[n]))
        };
        let own = axes.iter().zip(0i128..).fold(first, |own, (&axis, n)| choose(number.eq(n), axis, own));
        let others =
            axes.windows(2).zip(0i128..).map(|(pair, n)| choose(number.gt(n), pair[0], pair[1])).collect();
        Ok(Chosen { number, own, others })
    }

    /// ndarray says more when `debug_assertions` is on.
    fn check_collapse(&mut self, index: Term<'a>, len: Term<'a>, axes: &[Axis<'a>]) -> Flow<()> {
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
