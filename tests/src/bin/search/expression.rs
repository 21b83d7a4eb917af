//! Random expressions of a given type. Each can stand as an operand or a receiver without more parentheses.

use crate::generator::{Binding, Generator};
use crate::templates::{self, OVERFLOWING, PANICKING};
use crate::types::{Type, USIZE};

impl Generator {
    pub fn expression(&mut self, ty: &Type, depth: u32) -> String {
        if depth == 0 {
            return self.leaf(ty);
        }
        let depth = if self.one_in(3) { self.random.u32(..depth) } else { depth - 1 };
        let is_integer = matches!(ty, Type::Integer(_));
        let special = match self.random.u8(..32) {
            0..3 => Some(self.choice(ty, depth)),
            3 | 4 => self.call(ty, depth),
            5 => Some(self.part_of_temporary(ty, depth)),
            6 | 7 => self.consumer(ty, depth),
            8 => self.side_effect(ty, depth),
            9..12 => self.element(ty, depth),
            12..14 if is_integer && self.risky => Some(self.any_of(templates::split(PANICKING), ty, depth)),
            14..18 if is_integer && self.risky => Some(self.any_of(templates::split(OVERFLOWING), ty, depth)),
            12..20 if is_integer && !self.overflow_checks => {
                Some(self.any_of(templates::split(OVERFLOWING), ty, depth))
            }
            _ => None,
        };
        special.unwrap_or_else(|| match ty {
            Type::Kind => self.leaf(ty),
            Type::Array(element, len) => self.array(element, *len, depth),
            _ => self.any_of(templates::of(ty), ty, depth),
        })
    }

    fn any_of(&mut self, templates: Vec<&str>, ty: &Type, depth: u32) -> String {
        let template = self.pick(&templates);
        self.fill(template, ty, depth)
    }

    /// Fills the holes of a template.
    pub fn fill(&mut self, template: &str, ty: &Type, depth: u32) -> String {
        let (number, integer) = (Type::number(&mut self.random), Type::integer(&mut self.random));
        let mut parts: Vec<Type> = ty.parts().into_iter().map(|part| part.1).collect();
        if let Type::Option(payload) = ty {
            parts.push((**payload).clone());
        }
        let mut pieces = template.split('$');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let (hole, rest) = piece.split_at(1);
            let operand = match hole {
                "P" => parts[0].clone(),
                "Q" => parts[parts.len() - 1].clone(),
                "B" => Type::Bool,
                "U" => Type::Integer("u32"),
                "Z" => USIZE,
                "K" => Type::Kind,
                "R" => Type::Point,
                "I" => Type::integer(&mut self.random),
                "F" => Type::float(&mut self.random),
                "X" => Type::number(&mut self.random),
                "S" => number.clone(),
                "J" => integer.clone(),
                _ => ty.clone(),
            };
            text += &match hole {
                "N" => ty.to_string(),
                "L" => self.digits(ty),
                "V" => self.leaf(&USIZE),
                _ => self.expression(&operand, depth),
            };
            text += rest;
        }
        text
    }

    /// Mostly something that varies, converted if need be, so that little is folded away.
    fn leaf(&mut self, ty: &Type) -> String {
        let (mut exact, mut others): (Vec<Binding>, _) =
            self.places().into_iter().partition(|place| place.ty == *ty);
        others.retain(|place| matches!(place.ty, Type::Integer(_) | Type::Float(_)));
        if self.one_in(7) {
            return self.literal(ty);
        }
        if ty.is_primitive() && self.one_in(5) {
            exact.clear();
        }
        if !self.one_in(4) {
            let is_fixed = |place: &Binding| ["n", "m", "s"].contains(&place.place.as_str());
            [&mut exact, &mut others].into_iter().for_each(|places| places.retain(|place| !is_fixed(place)));
        }
        match (self.choose(exact), self.choose(others), ty) {
            (Some(found), ..) => found.place,
            (_, Some(other), Type::Integer(_) | Type::Float(_)) => format!("({} as {ty})", other.place),
            (_, Some(other), Type::Real) => format!("T::of({} as f64)", other.place),
            (_, Some(other), Type::Bool) => format!("({} > {})", other.place, self.digits(&other.ty)),
            _ => self.literal(ty),
        }
    }

    fn digits(&mut self, ty: &Type) -> String {
        match ty {
            Type::Integer(_) => self.pick(&["0", "1", "2", "3", "7", "10", "0x1f", "100", "127"]).to_owned(),
            _ => self
                .pick(&[
                    "0.0",
                    "1.0",
                    "0.1",
                    "2.5",
                    "3.0",
                    "1e-7",
                    "1e10",
                    "16777217.0",
                    "0.3333333333333333",
                ])
                .to_owned(),
        }
    }

    pub fn literal(&mut self, ty: &Type) -> String {
        match ty {
            Type::Bool => self.random.bool().to_string(),
            Type::Integer(_) | Type::Float(_) => match self.random.u8(..10) {
                0 => format!("{ty}::MAX"),
                1 => format!("{ty}::MIN"),
                2 | 3 if !ty.to_string().starts_with('u') => format!("(-{}_{ty})", self.digits(ty)),
                _ => format!("{}_{ty}", self.digits(ty)),
            },
            Type::Real => format!("T::of({})", self.digits(ty)),
            Type::Kind => self.pick(&["Kind::Low", "Kind::Middle", "Kind::High"]).to_owned(),
            Type::Point if self.one_in(3) => "Point::UP".to_owned(),
            Type::Option(payload) if self.one_in(3) => format!("None::<{payload}>"),
            Type::Array(element, len) => format!("[{}; {len}]", self.leaf(element)),
            Type::Mixed => self.fill("(Mixed { flag: $B, wide: 0.5, small: $I as i8, kind: $K })", ty, 0),
            _ => self.fill(templates::of(ty)[0], ty, 0),
        }
    }

    fn array(&mut self, element: &Type, len: usize, depth: u32) -> String {
        match self.random.u8(..4) {
            0 => format!("[{}; {len}]", self.expression(element, depth)),
            1 => format!(
                "std::array::from_fn::<{element}, {len}, _>({})",
                self.closure(&[USIZE], element, depth)
            ),
            2 => {
                let from = self.any_type();
                let source = self.expression(&Type::Array(Box::new(from.clone()), len), depth);
                format!("{source}.map({})", self.closure(&[from], element, depth))
            }
            _ => format!(
                "[{}]",
                (0..len).map(|_| self.expression(element, depth)).collect::<Vec<_>>().join(", ")
            ),
        }
    }

    pub fn closure(&mut self, params: &[Type], result: &Type, depth: u32) -> String {
        self.frozen(|this| {
            let (mut names, mut typed) = (Vec::new(), Vec::new());
            for ty in params {
                let name = this.declare(ty, false, &names);
                typed.push(format!("{name}: {ty}"));
                names.push(name);
            }
            format!("|{}| {}", typed.join(", "), this.expression(result, depth))
        })
    }

    fn choice(&mut self, ty: &Type, depth: u32) -> String {
        match self.random.u8(..7) {
            0 => self.fill("(match $I % 5 { 0 => $T, 1 | 2 => $T, _ => $T })", ty, depth),
            1 => self.fill("(match $K { Kind::Middle => $T, Kind::Low | Kind::High => $T })", ty, depth),
            2 => {
                let (head, guard) =
                    (self.fill("($B, $U)", ty, depth), self.frozen(|this| this.fill("$B", ty, depth)));
                self.fill(&format!("(match {head} {{ (true, 0..=9) => $T, (_, w @ 3..) if w % 2 == 0 || {guard} => $T, _ => $T }})"), ty, depth)
            }
            3 => {
                let payload = self.any_type();
                let option = self.expression(&Type::Option(Box::new(payload.clone())), depth);
                let (name, then) =
                    self.scoped(|this| (this.declare(&payload, false, &[]), this.expression(ty, depth)));
                format!(
                    "(if let Some({name}) = {option} {{ {then} }} else {{ {} }})",
                    self.expression(ty, depth)
                )
            }
            4 => {
                let label = self.unique("'value");
                self.fill(&format!("({label}: {{ if $B {{ break {label} $T; }} $T }})"), ty, depth)
            }
            _ => self.fill("(if $B { $T } else { $T })", ty, depth),
        }
    }

    fn call(&mut self, ty: &Type, depth: u32) -> Option<String> {
        let mut callables = self.scope.callables.clone();
        let converts =
            |result: &Type| [result, ty].iter().all(|ty| matches!(ty, Type::Integer(_) | Type::Float(_)));
        callables.retain(|callable| callable.result == *ty || converts(&callable.result));
        let callable = self.choose(callables)?;
        let args: Vec<String> = callable.params.iter().map(|param| self.expression(param, depth)).collect();
        let call = format!("{}{})", callable.name, args.join(", "));
        Some(if callable.result == *ty { call } else { format!("({call} as {ty})") })
    }

    fn part_of_temporary(&mut self, ty: &Type, depth: u32) -> String {
        let part = Box::new(ty.clone());
        let (whole, template) = match self.random.u8(..4) {
            0 => (Type::Tuple(Box::new([self.any_type(), *part])), "$T.1"),
            1 => (Type::Pair(part), "$T.left"),
            2 => (Type::Option(part), "$T.unwrap_or($P)"),
            _ => (Type::Array(part, 3), "$T[$Z % 3]"),
        };
        self.fill(template, &whole, depth)
    }

    /// An index into something of this length.
    pub fn index(&mut self, len: &str, depth: u32) -> String {
        let index = self.expression(&USIZE, depth);
        if self.risky && self.one_in(3) {
            format!("{index} % ({len} + 1)")
        } else {
            format!("{index} % {len}")
        }
    }

    /// An element of a slice or of a local array, at an index that is not constant.
    fn element(&mut self, ty: &Type, depth: u32) -> Option<String> {
        let mut sources = self.scope.slices.clone();
        sources.extend(self.places().into_iter().filter_map(|place| match place.ty {
            Type::Array(element, _) => Some((place.place, *element)),
            _ => None,
        }));
        let is_number = |ty: &Type| matches!(ty, Type::Integer(_) | Type::Float(_));
        sources.retain(|(_, element)| element == ty || is_number(element) && is_number(ty));
        let (array, element) = self.choose(sources)?;
        let index = self.frozen(|this| this.index(&format!("{array}.len()"), depth));
        let read = match self.random.u8(..8) {
            0 => format!("{array}[{index}..][0]"),
            1 => format!("{array}.get(({index}) * 2).copied().unwrap_or({array}[0])"),
            _ => format!("{array}[{index}]"),
        };
        Some(if element == *ty { read } else { format!("({read} as {ty})") })
    }

    /// An iterator that is short, and the type of its items.
    pub fn iterator(&mut self, depth: u32) -> (String, Type) {
        let (counter, slice) = (Type::integer(&mut self.random), self.choose(self.scope.slices.clone()));
        let (mut chain, mut item) = match (self.random.u8(..8), slice) {
            (0, Some((slice, element))) => (format!("{slice}.iter().take(5).copied()"), element),
            (1, Some((slice, element))) => {
                (format!("{slice}[..{slice}.len().min(4)].iter().copied()"), element)
            }
            (2, _) => (self.fill("(0..3$N)", &counter, depth), counter),
            (3, _) => (self.fill("($T % 4..=$T % 7)", &counter, depth), counter),
            (4, _) => (self.fill("($N::MAX - 3..=$N::MAX)", &counter, depth), counter),
            _ => (self.fill("($T % 3..$T % 9)", &counter, depth), counter),
        };
        // An inclusive range, or one of 64-bit numbers, cannot be stepped and then reversed.
        if self.one_in(5) {
            chain += ".rev()";
        }
        chain += self.pick(&["", "", "", "", ".step_by(2)", ".skip(1)", ".take(3)"]);
        match self.random.u8(..10) {
            0 => (chain, item) = (chain + ".enumerate()", Type::Tuple(Box::new([USIZE, item]))),
            1 => (chain, item) = (chain + ".zip(2..6u8)", Type::Tuple(Box::new([item, Type::Integer("u8")]))),
            _ => {}
        }
        (chain, item)
    }

    fn consumer(&mut self, ty: &Type, depth: u32) -> Option<String> {
        let (chain, item) = self.frozen(|this| this.iterator(depth.min(1)));
        let items = std::slice::from_ref(&item);
        Some(match (self.random.u8(..4), ty) {
            (0, _) => {
                let start = self.expression(ty, depth);
                format!("{chain}.fold({start}, {})", self.closure(&[ty.clone(), item], ty, depth))
            }
            (_, Type::Bool) => {
                format!("{chain}.{}({})", self.pick(&["any", "all"]), self.closure(items, ty, depth))
            }
            (_, Type::Float(_) | Type::Real) => {
                // A sum that is known to be short keeps its order.
                format!("{chain}.take(12).map({}).sum::<{ty}>()", self.closure(items, ty, depth))
            }
            (1, Type::Integer(_)) => {
                format!("{chain}.map({} % 5).sum::<{ty}>()", self.closure(items, ty, depth))
            }
            (2, Type::Integer(_)) => {
                format!("{chain}.map({}).max().unwrap_or(1)", self.closure(items, ty, depth))
            }
            (_, Type::Integer(_)) => {
                let test = self.closure(items, &Type::Bool, depth);
                let end = self.pick(&[
                    "filter(|&kept| kept).count()",
                    "position(|found| found).unwrap_or(9)",
                    "enumerate().find(|pair| pair.1).map_or(9, |pair| pair.0)",
                    "enumerate().max_by_key(|pair| pair.1).unwrap_or_default().0",
                    "enumerate().min_by(|p, q| p.1.cmp(&q.1)).map_or(9, |pair| pair.0)",
                    "map(usize::from).reduce(|all, bit| all % 64 * 2 + bit).unwrap_or(9)",
                ]);
                format!("({chain}.map({test}).{end} as {ty})")
            }
            _ => return None,
        })
    }

    /// A block that assigns a variable on its way, which shows the order of evaluation.
    fn side_effect(&mut self, ty: &Type, depth: u32) -> Option<String> {
        let mut targets = self.scope.bindings.clone();
        targets.retain(|target| target.mutable && target.ty.is_primitive());
        let target = self.choose(targets)?;
        let value = self.expression(&target.ty, depth);
        Some(format!("({{ {} = {value}; {} }})", target.place, self.expression(ty, depth)))
    }
}
