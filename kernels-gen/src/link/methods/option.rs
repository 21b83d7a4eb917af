//! The methods of `Option`, and those of `bool` that make one.

use crate::link::value::Value;
use crate::link::{Flow, Linker};

impl<'a> Linker<'a> {
    pub(super) fn then(&mut self, flag: &Value<'a>, name: &str, make: &Value<'a>) -> Flow<Value<'a>> {
        let flag = self.scalar(flag)?;
        if name == "then_some" {
            return Ok(Value::option(flag, make.clone()));
        }
        self.either(
            flag,
            |this| this.apply(make, &[]).map(|payload| this.some(payload)),
            |this| Ok(this.none()),
        )
    }

    fn some(&self, payload: Value<'a>) -> Value<'a> {
        Value::option(self.bool(true), payload)
    }

    pub(super) fn option_method(
        &mut self,
        option: &Value<'a>,
        name: &str,
        args: &[Value<'a>],
    ) -> Flow<Value<'a>> {
        let (is_some, payload) = (self.is_some(option)?, self.part(option, 1)?);
        let apply = |this: &mut Self, closure| this.apply(closure, std::slice::from_ref(&payload));
        let none = |this: &mut Self| Ok(this.none());
        match (name, args) {
            ("is_some", []) => Ok(is_some.into()),
            ("is_none", []) => Ok((!is_some).into()),
            ("is_some_and", [test]) => {
                self.either(is_some, |this| apply(this, test), |this| Ok(this.bool(false).into()))
            }
            ("is_none_or", [test]) => {
                self.either(is_some, |this| apply(this, test), |this| Ok(this.bool(true).into()))
            }
            ("as_ref" | "as_mut", []) => Ok(Value::option(is_some, payload.borrowed())),
            ("copied" | "cloned", []) => {
                self.either(is_some, |this| this.plain(&payload).map(|it| this.some(it)), none)
            }
            ("unwrap", []) => {
                self.check(is_some, "called `Option::unwrap()` on a `None` value", &[]).map(|()| payload)
            }
            ("unwrap_or", [default]) => self.pick(is_some, payload, default.clone()),
            ("unwrap_or_else", [make]) => self.either(is_some, |_| Ok(payload), |this| this.apply(make, &[])),

            ("map", [change]) => {
                self.either(is_some, |this| apply(this, change).map(|it| this.some(it)), none)
            }
            ("map_or", [default, change]) => {
                self.either(is_some, |this| apply(this, change), |_| Ok(default.clone()))
            }
            ("map_or_else", [make, change]) => {
                self.either(is_some, |this| apply(this, change), |this| this.apply(make, &[]))
            }
            ("and_then", [change]) => self.either(is_some, |this| apply(this, change), none),
            ("and", [other]) => self.pick(is_some, other.clone(), self.none()),
            ("flatten", []) => self.pick(is_some, payload, self.none()),
            ("or", [other]) => self.pick(is_some, option.clone(), other.clone()),
            ("or_else", [make]) => self.either(is_some, |_| Ok(option.clone()), |this| this.apply(make, &[])),
            ("filter", [test]) => {
                let kept = self.and(is_some, |this| {
                    this.apply(test, &[payload.clone().borrowed()]).and_then(|kept| this.scalar(&kept))
                })?;
                Ok(Value::option(kept, payload))
            }
            ("xor", [other]) => {
                let (other_is_some, other) = (self.is_some(other)?, self.part(other, 1)?);
                Ok(Value::option(is_some.ne(other_is_some), self.pick(is_some, payload, other)?))
            }
            ("zip", [other]) => {
                Ok(Value::option(is_some & self.is_some(other)?, Value::pair(payload, self.part(other, 1)?)))
            }
            ("take" | "replace", _) => {
                let new = args.first().map_or_else(|| self.none(), |payload| self.some(payload.clone()));
                let old = self.read(option)?;
                self.write(option, &new).map(|()| old)
            }
            _ => self.unknown(name, "an `Option`"),
        }
    }
}
