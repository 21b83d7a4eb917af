//! Emits the checks that stand for Rust's panics.

use super::term::Term;
use super::value::{Kind, Value};
use super::{Flow, Linker, Stop};
use crate::ir::CaptureId;
use crate::low::{Fault, FaultId, Source, Stmt};
use crate::types::Scalar;

impl<'a> Linker<'a> {
    /// Panics unless `holds`. `format` is Rust's own message, over `values`.
    pub(super) fn check(&mut self, holds: Term<'a>, format: &str, values: &[Term<'a>]) -> Flow<()> {
        if holds.is(1) {
            return Ok(());
        }
        let (line, column) = self.frame().instance.body.positions[self.frame().at.index()];
        let types: Vec<_> = values.iter().map(|value| value.ty).collect();
        let file = self.frame().instance.file;
        let faults = &mut self.out.faults;
        let same = |known: &Fault| {
            known.format == format
                && (known.is_assumption()
                    || (known.line, known.column, known.file, &known.values) == (line, column, file, &types))
        };
        let fault = FaultId(faults.iter().position(same).unwrap_or(faults.len()));
        if fault.0 == faults.len() {
            faults.push(Fault { format: format.into(), values: types, file, line, column });
        }
        let values = values.iter().map(|value| value.expr()).collect();
        self.code.emit(Stmt::Check { holds: holds.expr(), fault, values });
        if holds.is(0) { Err(Stop::Diverged) } else { Ok(()) }
    }

    /// The kernel runs only at launches where this is proved.
    pub(super) fn assume(&mut self, holds: Term<'a>) -> Flow<()> {
        self.check(holds, Fault::ASSUMPTION, &[])
    }

    pub(super) fn note(&mut self, text: &str, values: &[Term<'a>]) -> Flow<()> {
        let never = self.param("never".into(), Scalar::Bool, CaptureId(u32::MAX), Source::Seed);
        self.check(!never, text, values)
    }

    /// Panics if `overflows()`, where this body has overflow checks.
    pub(super) fn check_overflow(&mut self, verb: &str, overflows: impl FnOnce() -> Term<'a>) -> Flow<()> {
        if !self.frame().instance.overflow_checks {
            return Ok(());
        }
        self.check(!overflows(), &format!("attempt to {verb} with overflow"), &[])
    }

    /// Panics with a user's message. A fault carries only scalars, so the punctuation of an aggregate moves
    /// into the format.
    pub(super) fn panic(&mut self, format: &str, args: &[Value<'a>]) -> Flow<Value<'a>> {
        let args = self.copied(&Value::parts(Kind::Tuple, args.iter().cloned()))?;
        if let Some((is_some, cases)) = self.undecided(&args) {
            let [some, none] = cases.map(|args| {
                move |this: &mut Self| this.split(&args).and_then(|args| this.panic(format, &args))
            });
            return self.either(is_some, some, none);
        }
        let mut args = self.split(&args)?;
        let is_variant =
            |arg: &Value| matches!(arg, Value::Parts(Kind::Code(code), _) if !code.variants.is_empty());
        if let Some(n) = args.iter().position(|arg| is_variant(arg) && !arg.is_constant())
            && let Value::Parts(kind @ Kind::Code(code), parts) = args[n].clone()
        {
            let number = self.scalar(&parts[0])?;
            for &(_, discriminant) in &code.variants {
                args[n] = Value::parts(kind, [number.like(discriminant)]);
                self.when(number.eq(discriminant), |this| this.panic(format, &args).map(drop))?;
            }
            return self
                .check(self.bool(false), "a value of an enum is not valid", &[])
                .map(|()| Value::Undefined);
        }
        let (mut flat, mut values, mut rest) = (String::new(), Vec::new(), format);
        while let Some((text, after)) = rest.split_once('{') {
            flat += text;
            if let Some(after) = after.strip_prefix('{') {
                flat += "{{";
                rest = after;
                continue;
            }
            let (inside, after) = after.split_once('}').expect("rustc has checked the format");
            let (position, spec) = inside.split_at(inside.find(':').unwrap_or(inside.len()));
            let position: usize = position.parse().expect("the front end numbers every argument");
            flat += &self.placeholder(&args[position], spec, &mut values)?;
            rest = after;
        }
        self.check(self.bool(false), &(flat + rest), &values).map(|()| Value::Undefined)
    }

    /// The flag of the first `Option` in a value that may be either, and the value as it is in each case.
    fn undecided(&self, value: &Value<'a>) -> Option<(Term<'a>, [Value<'a>; 2])> {
        let Value::Parts(kind, parts) = value else { return None };
        match (kind, &parts[..]) {
            (Kind::Option, [Value::Scalar(flag), payload]) if flag.leaf().is_none() => {
                Some((*flag, [true, false].map(|is_some| Value::option(self.bool(is_some), payload.clone()))))
            }
            (Kind::Option, [Value::Scalar(flag), _]) if flag.is(0) => None,
            _ => parts.iter().enumerate().find_map(|(n, part)| {
                let (flag, cases) = self.undecided(part)?;
                Some((
                    flag,
                    cases.map(|case| Value::parts(*kind, [&parts[..n], &[case], &parts[n + 1..]].concat())),
                ))
            }),
        }
    }

    fn placeholder(&mut self, arg: &Value<'a>, spec: &str, values: &mut Vec<Term<'a>>) -> Flow<String> {
        let arg = self.plain(arg)?;
        if let Value::Scalar(term) = arg {
            values.push(term);
            return Ok(format!("{{{}{spec}}}", values.len() - 1));
        }
        let kind = self.kind(&arg);
        if let Some(Kind::Code(code)) = kind {
            let number = self.scalar(&arg)?;
            let variant =
                code.variants.iter().find(|variant| number.leaf().is_some() && number.is(variant.1));
            return variant
                .map_or_else(|| self.placeholder(&number.into(), spec, values), |it| Ok(it.0.into()));
        }
        if !spec.ends_with('?') {
            return self.refuse("show this value in a panic's message; show its numbers instead");
        }
        if kind == Some(Kind::Option) {
            let (is_some, payload) = (self.is_some(&arg)?, self.part(&arg, 1)?);
            return Ok(if is_some.is(0) {
                "None".into()
            } else {
                format!("Some({})", self.placeholder(&payload, spec, values)?)
            });
        }
        let mut parts = Vec::new();
        for part in self.split(&arg)? {
            parts.push(self.placeholder(&part, spec, values)?);
        }
        Ok(match kind {
            Some(Kind::Tuple) => format!("({}{})", parts.join(", "), if parts.len() == 1 { "," } else { "" }),
            Some(Kind::Complex) => format!("Complex {{{{ re: {}, im: {} }}}}", parts[0], parts[1]),
            Some(Kind::Struct(record)) if record.fields.iter().any(|field| field.name == "0") => {
                format!("{}({})", record.name, parts.join(", "))
            }
            Some(Kind::Struct(record)) => {
                let fields =
                    record.fields.iter().zip(parts).map(|(field, part)| format!("{}: {part}", field.name));
                format!("{} {{{{ {} }}}}", record.name, fields.collect::<Vec<_>>().join(", "))
            }
            _ => format!("[{}]", parts.join(", ")),
        })
    }
}
