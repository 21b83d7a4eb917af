//! Method calls for the abstract interpreter, which knows them only by name.

use super::control::may_mutate;
use super::interpret::Interpreter;
use super::value::{Function, Place, Value};
use crate::analysis::prove::model::{Effect, Node, Op, Term};
use crate::builtins;
use crate::ir::{At, BinaryOp, Expr};

impl<'k> Interpreter<'k> {
    pub fn method(&mut self, receiver: &'k Expr, name: &str, args: &'k [Expr], at: At) -> Value<'k> {
        let (base, args) = (self.evaluate(receiver), self.values(args));
        let mutable = may_mutate(name);
        if mutable {
            self.forget(receiver);
        }
        if let Some(result) = self.of_array(&base, name, &args, at) {
            return result.borrowed(mutable);
        }
        // Only a shared reference shows that an unknown method leaves its receiver alone.
        let shared = matches!(&base, Value::Ref(place) if !place.mutable && !place.index.is_empty());
        let mut operands = vec![base.borrowed(mutable && !shared)];
        operands.extend(args);
        self.of_values(name, operands)
    }

    pub fn associated(&mut self, name: &str, args: &'k [Expr], at: At) -> Value<'k> {
        match args {
            [only] if name == "from" => self.value(only),
            [receiver, rest @ ..] if builtins::is_method(name) => self.method(receiver, name, rest, at),
            _ => {
                let args = self.values(args);
                self.of_values(name, args)
            }
        }
    }

    /// The methods that measure an array or select part of it.
    fn of_array(&mut self, base: &Value<'k>, name: &str, args: &[Value<'k>], at: At) -> Option<Value<'k>> {
        let zero = self.model.terms.constant(0);
        Some(match (name.strip_suffix("_mut").unwrap_or(name), args) {
            ("len" | "is_empty" | "nrows" | "ncols" | "ndim" | "dim" | "shape", []) => {
                Value::Term(self.size(base, name))
            }
            ("as_slice" | "as_mut_slice" | "as_ref" | "as" | "view", []) => base.clone(),
            ("get" | "row", [index]) => self.index(base.clone(), index.clone(), at),
            ("first", []) => self.element(base.clone(), zero, at),
            ("last", []) => {
                let len = self.size(base, "len");
                let last = self.model.terms.with(len, Op::Sub, 1);
                self.element(base.clone(), last, at)
            }
            ("column", [index]) => {
                let (Value::Place(place) | Value::Ref(place)) = base else { return None };
                Value::Place(Place { column: Some(self.term(index.clone())), ..place.clone() })
            }
            ("split_at", [middle]) => {
                let (middle, len) = (self.term(middle.clone()), self.size(base, "len"));
                let halves = [(zero, middle), (middle, self.distance(middle, len, false))];
                Value::list(halves.map(|(start, len)| {
                    let half = self.window(base.clone(), start, len, at);
                    half.borrowed(name != "split_at")
                }))
            }
            ("swap", [_, _]) => {
                for index in args {
                    if let Value::Place(place) = self.index(base.clone(), index.clone(), at) {
                        self.touch(&place, Effect::Read);
                        self.touch(&place, Effect::Write);
                    }
                }
                Value::list([])
            }
            _ => return None,
        })
    }

    fn of_values(&mut self, name: &str, mut operands: Vec<Value<'k>>) -> Value<'k> {
        match (name, &operands[..]) {
            ("unwrap", [_]) => return operands.remove(0),
            ("clone" | "copied" | "cloned" | "into", [_]) => {
                let place = operands.remove(0).dereferenced();
                return self.read(place);
            }
            _ if !builtins::is_method(name) => {
                return self.call_unseen(Function::Routine(name.to_owned()), operands);
            }
            _ => {}
        }
        let operands: Vec<Term> = operands.into_iter().flat_map(|operand| self.escape(operand)).collect();
        let exact = self.of_integers(name, &operands);
        Value::Term(exact.unwrap_or_else(|| self.apply(Function::Other(name.to_owned()), operands)))
    }

    fn of_integers(&mut self, name: &str, operands: &[Term]) -> Option<Term> {
        let plain = ["wrapping_", "checked_"].iter().find_map(|prefix| name.strip_prefix(prefix));
        let terms = &mut self.model.terms;
        Some(match (plain.unwrap_or(name), operands) {
            ("cast_signed" | "cast_unsigned", &[a]) => a,
            ("abs" | "unsigned_abs", &[a]) => {
                let negated = terms.with(a, Op::Mul, -1);
                terms.binary(Op::Max, a, negated)
            }
            ("min", &[a, b]) => terms.binary(Op::Min, a, b),
            ("max", &[a, b]) => terms.binary(Op::Max, a, b),
            ("clamp", &[a, low, high]) => {
                let raised = terms.binary(Op::Max, a, low);
                terms.binary(Op::Min, raised, high)
            }
            ("add" | "add_signed" | "saturating_add" | "saturating_add_signed", &[a, b]) => {
                terms.binary(Op::Add, a, b)
            }
            ("sub", &[a, b]) => terms.binary(Op::Sub, a, b),
            ("mul" | "saturating_mul", &[a, b]) => terms.binary(Op::Mul, a, b),
            ("div", &[a, b]) => terms.binary(Op::Div, a, b),
            ("rem", &[a, b]) => terms.binary(Op::Rem, a, b),
            ("div_euclid", &[a, b]) => terms.binary(Op::DivEuclid, a, b),
            ("rem_euclid", &[a, b]) => terms.binary(Op::RemEuclid, a, b),
            ("pow", &[a, b]) if terms[b] == Node::Const(2) => terms.binary(Op::Mul, a, a),
            ("pow", &[a, b]) if terms[a] == Node::Const(2) => terms.power_of_two(b),
            ("saturating_sub", &[a, b]) => {
                let difference = terms.binary(Op::Sub, a, b);
                terms.with(difference, Op::Max, 0)
            }
            ("abs_diff", &[a, b]) => {
                let (up, down) = (terms.binary(Op::Sub, a, b), terms.binary(Op::Sub, b, a));
                terms.binary(Op::Max, up, down)
            }
            ("is_multiple_of", &[a, b]) => {
                let remainder = terms.binary(Op::RemEuclid, a, b);
                terms.with(remainder, Op::Equal, 0)
            }
            ("shl", &[a, b]) => self.binary(BinaryOp::Shl, a, b),
            ("shr", &[a, b]) => self.binary(BinaryOp::Shr, a, b),
            ("div_ceil", &[a, b]) => self.div_ceil(a, b),
            _ => return None,
        })
    }
}
