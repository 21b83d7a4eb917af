//! Random statements and routines. Every loop ends after a few rounds.

use crate::generator::{Binding, Callable, Generator, Scope};
use crate::types::Type;

const DEPTH: u32 = 2;

impl Generator {
    /// `nesting` is how many more blocks may open.
    pub fn statements(&mut self, count: usize, nesting: u32) -> String {
        let outer: Vec<String> = self.places().into_iter().map(|place| place.place).collect();
        let statements: String = (0..count).map(|_| self.statement(nesting) + "\n").collect();
        let bits =
            self.places().into_iter().filter(|place| !outer.contains(&place.place)).filter_map(|place| {
                Some(match place.ty {
                    Type::Bool | Type::Integer(_) | Type::Kind => format!("({} as u64)", place.place),
                    Type::Float(_) => format!("(definite({}).to_bits() as u64)", place.place),
                    _ => return None,
                })
            });
        match (
            self.scope.digest,
            bits.take(5).reduce(|all, bits| format!("{all}.wrapping_mul(31).wrapping_add({bits})")),
        ) {
            (Some(digest), Some(bits)) => format!("{statements}{digest} ^= {bits};\n"),
            _ => statements,
        }
    }

    /// It ends by changing something, so that what it computes is seen.
    fn block(&mut self, nesting: u32) -> String {
        let count = self.random.usize(..3);
        self.scoped(|this| {
            let statements = this.statements(count, nesting - 1);
            statements + &this.effect().unwrap_or_default()
        })
    }

    fn statement(&mut self, nesting: u32) -> String {
        let special = match self.random.u8(..24) {
            0..5 => self.effect(),
            5..8 if nesting > 0 => Some(self.branch(nesting)),
            8..12 if nesting > 0 => Some(self.scoped(|this| this.repetition(nesting))),
            12..14 => self.jump(),
            14 => Some(self.local_closure()),
            15 if self.risky => {
                Some(self.fill(r#"assert!($B || $B, "bad {} and {:?}", $I, $B);"#, &Type::Bool, 1))
            }
            16 | 17 => Some(self.pattern()),
            _ => None,
        };
        special.unwrap_or_else(|| self.variable())
    }

    pub fn variable(&mut self) -> String {
        let (ty, mutable) = (self.any_type(), self.random.bool());
        let depth = DEPTH + self.random.u32(..2);
        let value = self.expression(&ty, depth);
        let annotation = if self.one_in(4) { format!(": {ty}") } else { String::new() };
        format!(
            "let {}{}{annotation} = {value};",
            if mutable { "mut " } else { "" },
            self.declare(&ty, mutable, &[])
        )
    }

    fn pattern(&mut self) -> String {
        let (first, second) = (self.any_type(), self.any_type());
        let part = Box::new(first.clone());
        let (whole, second, pattern) = match self.random.u8(..3) {
            0 => (Type::Tuple(Box::new([*part, second.clone()])), second, "(A, mut B)"),
            1 => (Type::Array(part, 3), first.clone(), "[A, .., mut B]"),
            _ => (Type::Pair(part), first.clone(), "Pair { right: A, left: mut B }"),
        };
        let value = self.expression(&whole, DEPTH);
        let a = self.declare(&first, false, &[]);
        let b = self.declare(&second, true, std::slice::from_ref(&a));
        format!("let {} = {value};", pattern.replace('A', &a).replace('B', &b))
    }

    /// Changes a variable, an element of an output or a reduction.
    pub fn effect(&mut self) -> Option<String> {
        if self.random.bool()
            && let Some(sink) = self.choose(self.scope.sinks.clone())
        {
            return Some(self.fill(&sink.template, &sink.ty, DEPTH));
        }
        let mut targets = self.places();
        targets.retain(|target| target.mutable);
        let target = self.choose(targets)?;
        Some(self.change(&target))
    }

    pub fn change(&mut self, Binding { place, ty, .. }: &Binding) -> String {
        let wraps = self.risky || !self.overflow_checks;
        let forms: &[&str] = match ty {
            Type::Integer(_) if wraps => &["@ = $T;", "@ += $T;", "@ -= $T;", "@ *= $T;", "@ >>= $U % 70;"],
            Type::Integer(_) => {
                &["@ = $T;", "@ = @.wrapping_add($T);", "@ ^= $T;", "@ |= $T;", "@ <<= $U % 8;", "@ /= 3;"]
            }
            // These borrow their left side first, so it cannot appear on the right.
            Type::Real | Type::Complex(_) => {
                &["@ = $T;", "{ let by = $T; @ += by; }", "{ let by = $T; @ /= by; }"]
            }
            Type::Float(_) => &["@ = $T;", "@ += $T;", "@ -= $T;", "@ *= $T;", "@ /= $T;"],
            Type::Bool => &["@ = $T;", "@ ^= $T;", "@ &= $T;", "@ |= $T;"],
            Type::Mixed => &["@ = $T;", "{ let by = $I as i8; @.step(by); }"],
            Type::Option(_) => &["@ = $T;", "{ let new = $P; if let Some(old) = &mut @ { *old = new; } }"],
            Type::Array(..) => &[
                "@ = $T;",
                "{ let at = $Z % @.len(); @[at] = $P; }",
                "{ let at = $Z % @.len(); @.swap(0, at); }",
                "{ let new = $P; for old in @.iter_mut().skip(1) { *old = new; } }",
                "@.reverse();",
            ],
            Type::Pair(_) => &["@ = $T;", "(@.left, @.right) = (@.right, $P);"],
            _ => &["@ = $T;", "{ let mut other = $T; std::mem::swap(&mut @, &mut other); }"],
        };
        let template = self.pick(forms).replace('@', place);
        self.fill(&template, ty, DEPTH)
    }

    fn branch(&mut self, nesting: u32) -> String {
        let (first, second) = (self.block(nesting), self.block(nesting));
        let condition = self.expression(&Type::Bool, DEPTH);
        match self.random.u8(..4) {
            0 => format!("if {condition} {{\n{first}\n}}"),
            1 => format!(
                "match {} {{\n0 => {{ {first} }}\n1..=2 => {{ {second} }}\n_ => {{}}\n}}",
                self.fill("$I % 4", &Type::Bool, 1)
            ),
            _ => format!("if {condition} {{\n{first}\n}} else {{\n{second}\n}}"),
        }
    }

    fn repetition(&mut self, nesting: u32) -> String {
        let (label, round) = (self.unique("'again"), self.unique("round"));
        let limit = self.fill("$U % 5", &Type::Bool, 1);
        let (head, start) = match self.random.u8(..5) {
            0 => {
                (format!("let mut {round} = {limit};\n{label}: while {round} > 0"), format!("{round} -= 1;"))
            }
            1 => (
                format!("let mut {round} = {limit};\n{label}: loop"),
                format!("{round} += 1; if {round} > 5 {{ break; }}"),
            ),
            _ => {
                let (chain, item) = self.frozen(|this| this.iterator(1));
                let clause = if self.one_in(10) { "\n#[offload(seq)]\n" } else { "" };
                (
                    format!("{clause}{label}: for {} in {chain}", self.declare(&item, false, &[])),
                    String::new(),
                )
            }
        };
        self.scope.jumps.extend([format!("break {label};"), format!("continue {label};")]);
        format!("{head} {{\n{start}{}\n}}", self.block(nesting))
    }

    fn jump(&mut self) -> Option<String> {
        let mut jumps = self.scope.jumps.clone();
        jumps.extend(self.scope.result.clone().map(|ty| self.fill("return $T;", &ty, 1)));
        let jump = self.choose(jumps)?;
        if self.one_in(4) {
            let payload = self.any_type();
            let option = self.expression(&Type::Option(Box::new(payload.clone())), DEPTH);
            return Some(format!(
                "let Some({}) = {option} else {{ {jump} }};",
                self.declare(&payload, false, &[])
            ));
        }
        Some(format!("if {} {{ {jump} }}", self.fill("$B && $B", &Type::Bool, 1)))
    }

    /// It borrows nothing that a later statement could change.
    fn local_closure(&mut self) -> String {
        let (name, params, result) =
            (self.unique("f"), vec![self.any_type()], Type::number(&mut self.random));
        let closure = self.scoped(|this| {
            this.scope.bindings.retain(|binding| !binding.mutable && !binding.place.starts_with(['o', 'p']));
            this.closure(&params, &result, DEPTH)
        });
        self.scope.callables.push(Callable { name: format!("{name}("), params, result });
        format!("let {name} = {closure};")
    }

    /// A routine, which may call the ones before it. It may take the slice `a`, of these elements.
    pub fn routine(&mut self, slice: Option<&Type>) -> String {
        let name = self.unique("helper");
        let params: Vec<Type> = (0..self.random.usize(1..4)).map(|_| self.any_type()).collect();
        let result = if self.random.bool() { Type::number(&mut self.random) } else { self.any_type() };
        let generics = if self.scope.generic { "<T: Real>" } else { "" };
        let text = self.scoped(|this| {
            let Scope { mut callables, generic, .. } = this.scope.clone();
            callables.retain(|callable| slice.is_some() || callable.name.ends_with('('));
            let slices = slice.map(|element| ("a".to_owned(), element.clone())).into_iter().collect();
            this.scope =
                Scope { callables, generic, slices, result: Some(result.clone()), ..Scope::default() };
            let mut typed: Vec<String> =
                slice.map(|element| format!("a: &[{element}]")).into_iter().collect();
            let mut names = Vec::new();
            for ty in &params {
                let param = this.declare(ty, true, &names);
                typed.push(format!("mut {param}: {ty}"));
                names.push(param);
            }
            let count = this.random.usize(..4);
            let (body, tail) = (this.statements(count, 1), this.expression(&result, DEPTH));
            format!(
                "#[offload(routine)]\nfn {name}{generics}({}) -> {result} {{\n{body}{tail}\n}}\n",
                typed.join(", ")
            )
        });
        let name = format!(
            "{name}{}({}",
            if self.scope.generic { "::<T>" } else { "" },
            if slice.is_some() { "a, " } else { "" }
        );
        self.scope.callables.push(Callable { name, params, result });
        text
    }
}
