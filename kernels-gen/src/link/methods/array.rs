//! The methods of fixed arrays, slices and ndarrays.

use crate::analysis::effects::Effects;
use crate::ir::BinaryOp;
use crate::link::flow::reached;
use crate::link::place::subslice;
use crate::link::term::Term;
use crate::link::value::{Kind, Value};
use crate::link::{Flow, Linker};

impl<'a> Linker<'a> {
    pub(super) fn array_method(
        &mut self,
        array: &Value<'a>,
        name: &str,
        args: &[Value<'a>],
    ) -> Flow<Value<'a>> {
        if let Value::Choice(selector, options) = array {
            return self
                .branch(*selector, options, &mut |this, option| this.array_method(option, name, args));
        }
        let (len, is_ndarray) = (self.len(array)?, matches!(array, Value::Strided { .. }));
        let done = |()| Value::unit();
        match (name.trim_end_matches("_mut"), args) {
            ("len", []) => Ok(len.into()),
            ("is_empty", []) => Ok(len.eq(0).into()),
            ("first", []) => self.optional_element(array, len.ne(0), self.usize(0)),
            ("last", []) => self.optional_element(array, len.ne(0), len - 1),
            ("fill", [value]) => {
                let mut fill =
                    |this: &mut Self, n| this.element(array, n).and_then(|place| this.write(&place, value));
                self.count(len, &mut fill).map(done)
            }
            ("swap", [i, j]) => {
                let (first, second) = (self.index(array, i)?, self.index(array, j)?);
                self.swap(&first, &second).map(done)
            }
            ("get_unchecked" | "uget", [index]) => self.index(array, index).map(Value::borrowed),
            _ if is_ndarray => self.ndarray_method(array, name, args),
            ("raw_dim", []) => Ok(Value::parts(Kind::Tuple, [len])),
            ("is_row_major", []) => Ok(self.bool(true).into()),
            ("as_slice" | "as_mut_slice", []) => Ok(array.clone().borrowed()),
            ("get", [range]) if matches!(self.kind(range), Some(Kind::Range(_))) => {
                let inclusive = matches!(self.kind(range), Some(Kind::Range(true)));
                let (start, end) = self.ends(range)?;
                let (start, last) = (start.unwrap_or(self.usize(0)), end.unwrap_or(len));
                let (inside, end) = if inclusive { (last.lt(len), last + 1) } else { (last.le(len), last) };
                Ok(Value::option(inside & start.le(end), subslice(array, start, end - start).borrowed()))
            }
            ("get", [index]) => {
                self.scalar(index).and_then(|index| self.optional_element(array, index.lt(len), index))
            }
            ("split_at", [middle]) => {
                let middle = self.scalar(middle)?;
                self.check(middle.le(len), "mid > len", &[])?;
                let (left, right) =
                    (subslice(array, self.usize(0), middle), subslice(array, middle, len - middle));
                Ok(Value::pair(left.borrowed(), right.borrowed()))
            }
            (end @ ("split_first" | "split_last"), []) => {
                let (own, start) = if end == "split_first" { (self.usize(0), 1) } else { (len - 1, 0) };
                let item = reached(self.element(array, own))?.map_or(Value::Undefined, Value::borrowed);
                Ok(Value::option(
                    len.ne(0),
                    Value::pair(item, subslice(array, self.usize(start), len - 1).borrowed()),
                ))
            }
            ("insertion_sort", [is_less, longest]) => {
                let longest = self.scalar(longest)?;
                self.assume(len.le(longest))?;
                self.insertion_sort(array, is_less).map(done)
            }
            ("copy_from_slice", [source]) => {
                let source = self.peel(source);
                let given = self.len(&source)?;
                let message = "copy_from_slice: source slice length ({0}) does not match destination slice length ({1})";
                self.check(given.eq(len), message, &[given, len])?;
                self.write(array, &source.borrowed()).map(done)
            }
            ("reverse", []) => {
                let mut swap = |this: &mut Self, n| {
                    let (first, second) = (this.element(array, n)?, this.element(array, len - 1 - n)?);
                    this.swap(&first, &second)
                };
                self.count(len / 2, &mut swap).map(done)
            }
            ("contains", [wanted]) => self.block(|this, end| {
                this.count(len, &mut |this, n| {
                    let found =
                        this.element(array, n).and_then(|item| this.compare(BinaryOp::Eq, &item, wanted))?;
                    this.leave_if(found, end, this.bool(true).into())
                })?;
                Ok(this.bool(false).into())
            }),
            ("map", [change]) => {
                let items = self.read(array).and_then(|copy| self.split(&copy))?;
                Ok(Value::Parts(
                    Kind::ARRAY,
                    items.into_iter().map(|item| self.apply(change, &[item])).collect::<Flow<_>>()?,
                ))
            }
            _ => self.unknown(name, "an array or a slice"),
        }
    }

    /// Each element is compared all the way to the front, so that nothing branches. Once it has its place, no pair
    /// before it is out of order.
    fn insertion_sort(&mut self, array: &Value<'a>, is_less: &Value<'a>) -> Flow<()> {
        let len = self.len(array)?;
        self.count(len, &mut |this, newest| {
            this.count(newest, &mut |this, passed| {
                let places =
                    [this.element(array, newest - passed - 1)?, this.element(array, newest - passed)?];
                let (earlier, later) = (this.read(&places[0])?, this.read(&places[1])?);
                let enclosing = this.code.open();
                let is_less = this.apply(is_less, &[later.clone().borrowed(), earlier.clone().borrowed()]);
                let comparison = this.code.close(enclosing);
                if !Effects::of(&comparison).changes_nothing() {
                    return this.refuse("sort with a closure that changes something");
                }
                this.code.splice(comparison);
                let is_less = this.scalar(&is_less?)?;
                let ordered = [
                    this.pick(is_less, later.clone(), earlier.clone())?,
                    this.pick(is_less, earlier, later)?,
                ];
                places.iter().zip(&ordered).try_for_each(|(place, item)| this.write(place, item))
            })
        })
    }

    /// A reference to the element at `index` if it is `present`.
    pub(super) fn optional_element(
        &mut self,
        array: &Value<'a>,
        present: Term<'a>,
        index: Term<'a>,
    ) -> Flow<Value<'a>> {
        let element = reached(self.element(array, index))?;
        Ok(Value::option(present, element.map_or(Value::Undefined, Value::borrowed)))
    }

    /// A `Vec` of `Vec`s that is pushed to is two: one of all the new elements, and one of the new rows' lengths.
    pub(super) fn push_row(&mut self, rows: &Value<'a>, row: &Value<'a>) -> Flow<()> {
        let (items, lens) = (self.part(rows, 0)?, self.part(rows, 1)?);
        if !row.is_whole() {
            return self.cannot(row, "push a row that it has not collected");
        }
        self.will_read(row);
        let len = self.len(row)?;
        self.count(len, &mut |this, n| {
            this.element(row, n).and_then(|item| this.growing_method(&items, "push", &[item])).map(drop)
        })?;
        self.growing_method(&lens, "push", &[len.into()]).map(drop)
    }

    pub(super) fn growing_method(
        &mut self,
        vec: &Value<'a>,
        name: &str,
        args: &[Value<'a>],
    ) -> Flow<Value<'a>> {
        let Value::Parts(_, parts) = vec else { return self.cannot(vec, "push to this `Vec`") };
        let (before, pushed) = (self.scalar(&parts[1])?, self.scalar(&parts[2])?);
        match (name, args) {
            ("len", []) => Ok((before + pushed).into()),
            ("is_empty", []) => Ok((before + pushed).eq(0).into()),
            ("push", [item]) if self.target(item).is_none() => {
                self.element(&parts[0], pushed).and_then(|place| self.write(&place, item))?;
                self.write(&parts[2], &(pushed + 1).into()).map(|()| Value::unit())
            }
            _ => self.cannot(vec, ""),
        }
    }
}
