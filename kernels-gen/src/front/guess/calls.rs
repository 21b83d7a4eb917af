//! Guesses which function a call means, and the types of the built-in ones.

use super::infer::{Answer, Inference};
use super::types::{Extent, Guess, Id, scalar_named};
use crate::builtins;
use crate::ir::Hole;
use crate::link::ty::{Ty, unsigned};
use crate::types::Scalar;

impl Inference<'_, '_> {
    pub fn call(&mut self, name: &str, is_method: bool, callee: Option<Hole>, args: &[Id]) -> Id {
        let Some(hole) = callee.filter(|_| name != "elements" && name != "::sum") else {
            return self.builtin(name, args);
        };
        let (hints, path) = (self.types.hints, self.spelling(hole));
        let owner = match path.rsplit_once("::").map(|(owner, _)| owner.trim_end_matches("::")) {
            _ if is_method => Some(args[0]),
            Some(owner)
                if owner.rsplit("::").next().is_some_and(|last| {
                    last.starts_with(char::is_uppercase) || scalar_named(last).is_some()
                }) =>
            {
                Some(self.types.spelled(owner, self.generics))
            }
            _ => None,
        };
        let found = match owner {
            Some(owner) => self.routine(hole, name, owner, args),
            None => hints
                .functions(name.trim_start_matches(':'), true)
                .next()
                .map(|function| self.enter(hole, function, None, args)),
        };
        let is_custom = owner.is_some_and(|owner| self.is_custom(owner))
            && builtins::family(name) as u8 <= builtins::Family::Float as u8;
        let is_unknown = owner.is_some_and(|owner| self.is_unknown(owner));
        let is_constructor = builtins::is_constructor(name) && (name != "new" || !is_unknown);
        let is_builtin = builtins::is_method(name) && (!is_unknown || !is_vague(name));
        match (found, owner) {
            (Some(result), _) => result,
            (_, Some(owner)) if !is_custom && !is_method && is_constructor => {
                self.constructor(name, owner, args)
            }
            (_, Some(owner)) if !is_custom && is_builtin && !args.is_empty() => {
                self.types.unify(owner, args[0]);
                self.builtin(name, args)
            }
            _ if name.starts_with("::") => self.builtin(name, args),
            _ => {
                let result =
                    owner.filter(|_| name == "new" && !is_method).unwrap_or_else(|| self.types.free());
                self.answers[hole.index()] = Answer::Unseen(result);
                result
            }
        }
    }

    fn is_unknown(&self, id: Id) -> bool {
        matches!(self.types.get(id), Guess::Free(None))
    }

    fn constructor(&mut self, name: &str, owner: Id, args: &[Id]) -> Id {
        let argument = match (name, self.types.get(owner)) {
            ("of", _) => self.types.scalar(Scalar::F64),
            ("new" | "cis" | "from_polar", Guess::Named(_, parts)) => parts[0],
            ("from", Guess::Free(_)) => return self.types.named("Option", [owner]),
            _ => match name.strip_prefix("from_").and_then(scalar_named) {
                Some(source) => {
                    return (self.expect_all(args, source), self.types.named("Option", [owner])).1;
                }
                None => return owner,
            },
        };
        args.iter().for_each(|&arg| _ = self.types.unify(argument, arg));
        owner
    }

    fn expect_all(&mut self, ids: &[Id], scalar: Scalar) {
        ids.iter().for_each(|&id| _ = self.types.expect(id, |_| Guess::Scalar(scalar)));
    }

    fn builtin(&mut self, name: &str, args: &[Id]) -> Id {
        let Some((&this, rest)) = args.split_first() else { return self.types.free() };
        let (bool, usize) = (self.types.scalar(Scalar::Bool), self.types.scalar(Scalar::U64));
        match (name.trim_end_matches("_mut"), self.types.get(this)) {
            (
                "clone" | "key" | "::identity" | "::black_box" | "::take" | "unflatten" | "as_ref" | "as"
                | "copied" | "cloned",
                _,
            ) => this,
            ("into" | "as_" | "fitted" | "::transmute_copy", _) => self.types.free(),
            ("::sum", _) => rest[1],
            ("collected", _) => {
                let element = self.apply(rest[0], &[usize]);
                self.types.add(Guess::Array(element, Extent::Slice))
            }
            ("insertion_sort", _) => {
                let element = self.types.element(this);
                self.apply(rest[0], &[element; 2]);
                self.tuple(0)
            }
            ("::Axis", _) => (self.make_indices(this), self.types.add(Guess::Tuple(vec![usize]))).1,
            ("::from_fn", _) => {
                let element = self.apply(this, &[usize]);
                self.types.add(Guess::Array(element, Extent::Slice))
            }
            ("as_shape", known) => {
                self.make_indices(this);
                self.tuple(match known {
                    Guess::Tuple(parts) => parts.len(),
                    Guess::Array(_, Extent::Fixed(len)) => len,
                    _ => 1,
                })
            }
            ("volume" | "rank", _) => usize,
            ("pattern", Guess::Tuple(parts)) => {
                if parts.len() == 1 {
                    parts[0]
                } else {
                    this
                }
            }
            ("then" | "then_some", Guess::Scalar(Scalar::Bool) | Guess::Free(_)) => {
                let payload = if name == "then" { self.apply(rest[0], &[]) } else { rest[0] };
                self.types.named("Option", [payload])
            }
            ("eq" | "ne" | "lt" | "le" | "gt" | "ge", _) => (self.types.unify(this, rest[0]), bool).1,
            ("cmp" | "total_cmp" | "partial_cmp", _) => {
                let ordering = (self.types.unify(this, rest[0]), self.types.named("Ordering", [])).1;
                if name == "partial_cmp" { self.types.named("Option", [ordering]) } else { ordering }
            }
            ("contains", _) => (self.types.element(this), bool).1,
            (_, Guess::Named(kind, parts)) if kind == "Option" => self.of_option(name, this, parts[0], rest),
            (
                "unwrap" | "unwrap_or" | "unwrap_or_else" | "is_some" | "is_none" | "map_or",
                Guess::Free(_),
            ) => {
                let payload = self.types.inner(this, |payload| Guess::Named("Option".into(), vec![payload]));
                self.of_option(name, this, payload, rest)
            }
            (_, Guess::Named(kind, parts)) if kind == "Complex" => match name {
                "norm" | "norm_sqr" | "arg" | "l1_norm" => parts[0],
                "to_polar" => self.types.add(Guess::Tuple(vec![parts[0]; 2])),
                "scale" | "unscale" | "powf" => (self.types.unify(parts[0], rest[0]), this).1,
                _ => self.of_number(name, this, rest),
            },
            (_, Guess::Array(..)) => self.of_array(name, this, rest),
            (stem, Guess::Free(None)) if builtins::is_ndarray_method(stem) || is_of_arrays(stem) => {
                self.of_array(name, this, rest)
            }
            ("len", _) => usize,
            ("start" | "end", Guess::Named(_, parts)) => parts[0],
            _ => self.of_number(name, this, rest),
        }
    }

    fn tuple(&mut self, rank: usize) -> Id {
        let usize = self.types.scalar(Scalar::U64);
        self.types.add(Guess::Tuple(vec![usize; rank]))
    }

    fn of_option(&mut self, name: &str, this: Id, payload: Id, args: &[Id]) -> Id {
        let applied = |this: &mut Self| this.apply(args[args.len() - 1], &[payload]);
        match name {
            "is_some_and" | "is_none_or" | "and_then" => applied(self),
            "is_some" | "is_none" => self.types.scalar(Scalar::Bool),
            "unwrap" | "flatten" => payload,
            "unwrap_or" => self.types.unify(payload, args[0]),
            "unwrap_or_else" => {
                let other = self.apply(args[0], &[]);
                self.types.unify(payload, other)
            }
            "map" => {
                let changed = applied(self);
                self.types.named("Option", [changed])
            }
            "map_or" => {
                let changed = applied(self);
                self.types.unify(changed, args[0])
            }
            "map_or_else" => applied(self),
            "filter" => (applied(self), this).1,
            "and" => args[0],
            "or" | "xor" | "min" | "max" => self.types.unify(this, args[0]),
            _ => this,
        }
    }

    fn of_array(&mut self, name: &str, this: Id, args: &[Id]) -> Id {
        let name = name.trim_end_matches("_mut");
        let fallback = if builtins::is_ndarray_method(name) || name.starts_with("mapv") {
            Extent::Axes(2)
        } else {
            Extent::Slice
        };
        let element = self.types.inner(this, |element| Guess::Array(element, fallback));
        let rank = if let Guess::Array(_, Extent::Axes(rank)) = self.types.get(this) { rank } else { 1 };
        let (usize, slice) =
            (self.types.scalar(Scalar::U64), self.types.add(Guess::Array(element, Extent::Slice)));
        if !matches!(name, "fill" | "push" | "copy_from_slice" | "dot" | "slice" | "assign" | "powf" | "powi")
            && !name.starts_with("map")
        {
            args.iter().for_each(|&index| self.make_indices(index));
        }
        let guess = match name {
            "len" | "ndim" | "nrows" | "ncols" | "len_of" => return usize,
            "dim" if rank == 1 => return usize,
            "dim" | "raw_dim" | "window_count" => return self.tuple(rank),
            "lane_count" => return self.tuple(rank.saturating_sub(1)),
            "get_unchecked" | "uget" | "sum" | "dot" => return element,
            "is_empty" | "is_row_major" => Guess::Scalar(Scalar::Bool),
            "shape" => Guess::Array(usize, Extent::Slice),
            "get" | "first" | "last" => {
                let is_range =
                    args.first().is_some_and(|&index| matches!(self.types.get(index), Guess::Named(..)));
                Guess::Named("Option".into(), vec![if is_range { slice } else { element }])
            }
            "split_first" | "split_last" => {
                Guess::Named("Option".into(), vec![self.types.add(Guess::Tuple(vec![element, slice]))])
            }
            "split_at" => Guess::Tuple(vec![slice; 2]),
            "row" | "column" | "index_axis" => Guess::Array(element, Extent::Axes(rank.saturating_sub(1))),
            "lane" => Guess::Array(element, Extent::Axes(1)),
            "slice" => {
                let cuts = self
                    .types
                    .fields(args[0], "")
                    .into_iter()
                    .map(|(_, cut)| self.types.field(cut, "0"))
                    .collect::<Vec<_>>();
                Guess::Array(
                    element,
                    Extent::Axes(
                        cuts.into_iter()
                            .filter(|&cut| matches!(self.types.get(cut), Guess::Named(..)))
                            .count(),
                    ),
                )
            }
            "mean" => Guess::Named("Option".into(), vec![element]),
            "map" | "mapv" | "mapv_into" => Guess::Array(
                self.apply(args[0], &[element]),
                if let Guess::Array(_, extent) = self.types.get(this) { extent } else { fallback },
            ),
            "fill" | "push" => (self.types.unify(element, args[0]), Guess::Tuple(Vec::new())).1,
            _ => return this,
        };
        self.types.add(guess)
    }

    fn of_number(&mut self, name: &str, this: Id, args: &[Id]) -> Id {
        let fallback = if builtins::is_float_method(name) {
            Some(Scalar::F32)
        } else {
            builtins::is_integer_method(name).then_some(Scalar::U64)
        };
        let class = self.types.add(Guess::Free(fallback));
        self.types.unify(class, this);
        match name.rsplit('_').next().unwrap_or(name) {
            "powi" => self.expect_all(args, Scalar::I32),
            "pow" | "powu" | "shl" | "shr" | "left" | "right" => self.expect_all(args, Scalar::U32),
            "signed" => {}
            _ => args.iter().for_each(|&arg| _ = self.types.unify(this, arg)),
        }
        let bytes = if let Ty::Scalar(scalar) = self.types.linked(this) { scalar.bytes() } else { 4 };
        let (bool, byte) = (self.types.scalar(Scalar::Bool), self.types.scalar(Scalar::U8));
        let guess = match name {
            _ if name.starts_with("is_") => return bool,
            _ if name.starts_with("checked_") => Guess::Named("Option".into(), vec![this]),
            _ if name.starts_with("overflowing_") => Guess::Tuple(vec![this, bool]),
            _ if name.ends_with("_ones") || name.ends_with("_zeros") || name.starts_with("ilog") => {
                Guess::Scalar(Scalar::U32)
            }
            "to_bits" | "unsigned_abs" | "abs_diff" | "cast_unsigned" => Guess::Scalar(unsigned(bytes)),
            "cast_signed" | "total_key" => {
                Guess::Scalar([Scalar::I8, Scalar::I16, Scalar::I32, Scalar::I64][bytes.ilog2() as usize])
            }
            "to_le_bytes" | "to_be_bytes" => Guess::Array(byte, Extent::Fixed(bytes)),
            "sin_cos" => Guess::Tuple(vec![this; 2]),
            _ => match name.strip_prefix("to_").and_then(scalar_named) {
                Some(target) => Guess::Named("Option".into(), vec![self.types.scalar(target)]),
                None => return this,
            },
        };
        self.types.add(guess)
    }
}

fn is_of_arrays(method: &str) -> bool {
    "elements len is_empty get first last split_at split_first split_last fill swap push copy_from_slice reverse get_unchecked lane lane_count window window_count \
        is_row_major as_slice mapv".split_whitespace().any(|known| known == method)
}

/// Whether other crates' types commonly have a method of this built-in one's name.
fn is_vague(method: &str) -> bool {
    matches!(
        method,
        "dot"
            | "norm"
            | "norm_sqr"
            | "scale"
            | "conj"
            | "inv"
            | "sum"
            | "take"
            | "replace"
            | "map"
            | "mean"
            | "to_owned"
    )
}
