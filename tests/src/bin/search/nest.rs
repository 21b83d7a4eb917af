//! Random loop nests over the outputs `o` and `p`. Some have real dependences, and some only for certain sizes.

use crate::generator::{Binding, Generator};
use crate::types::{Type, USIZE};

/// Loop heads, outermost first, that define a different `k` in each iteration.
const SHAPES: &[&[&str]] = &[
    &["for k in 0..n {"],
    &["for k in 0..o.len() - 1 {"],
    &["for k in (m..=n).rev() {"],
    &["for k in (1..n * m).step_by(m) {"],
    &["for k in (0..n).step_by(3).rev() {"],
    &["for i in -2..n as i32 { let k = (i + 2) as usize;"],
    &["for i in 250..=u8::MAX { let k = usize::from(i - 250);"],
    &["for i in 0..n { let k = (i + m) % n;"],
    &["for i in 0..n * m { let k = i % m * n + i / m;"],
    &["for j in 0..n {", "for i in 0..m { let k = j * m + i;"],
    &["for j in 0..n {", "for i in 0..m { let k = i * n + j;"],
    &["for j in 1..n { let row = j * (m + 2);", "for i in (0..=m).rev() { let k = row + i;"],
    &["for j in 0..n {", "for i in j % 2..m.min(j) { let k = j * m + i;"],
    &["for j in 0..n {", "for i in (j % 2..m).step_by(2) { let k = j * m + i;"],
    &["for j in 0..n as u32 {", "for i in 0..3u32 { let k = (j * 3 + i) as usize;"],
    &["for l in 0..n / 2 {", "for j in 0..m {", "for i in 0..2 { let k = (l * m + j) * 2 + i;"],
];

/// Loop heads that give `k`, and the place that their iteration owns.
const ITERATED: &[(&[&str], &str)] = &[
    (&["for (k, own) in o[1..].iter_mut().enumerate() {"], "(*own)"),
    (&["for (own, k) in o[m..].iter_mut().rev().zip(0..n) {"], "(*own)"),
    (&["for (k, (own, pair)) in o.iter_mut().zip(a.windows(2)).enumerate() { let next = pair[1];"], "(*own)"),
    (&["for (k, row) in o[1..].chunks_exact_mut(m).enumerate() {"], "row[m - 1]"),
    (
        &[
            "for (j, row) in o[1..].chunks_mut(m).enumerate() {",
            "for (i, own) in row.iter_mut().enumerate() { let k = j + i;",
        ],
        "(*own)",
    ),
    (&["for k in 0..n { let row = &mut o[k * m..][..m];", "for i in 0..m {"], "row[i]"),
    (&["for j in 0..n {", "for i in 0..m { let k = j + i;"], "grid[[j, i]]"),
    (&["for i in 0..grid.ncols() {", "for k in 0..grid.nrows() {"], "grid[(k, i)]"),
    (&["for ((j, i), own) in grid.indexed_iter_mut() { let k = j + i;"], "(*own)"),
    (&["for (k, mut row) in grid.outer_iter_mut().enumerate() {"], "row[m - 1]"),
    (
        &[
            "for (k, mut lane) in grid.lanes_mut(ndarray::Axis(m % 2)).into_iter().enumerate() {",
            "for own in &mut lane {",
        ],
        "(*own)",
    ),
    (&["for (own, k) in std::iter::zip(o.iter_mut(), (0..m).cycle()) {"], "(*own)"),
];

/// Chains up to the body of their closure, in which `own` is the item's place. Those of rayon can change nothing else.
const CHAINS: &[&str] = &[
    "o[1..].iter_mut().enumerate().for_each(|(k, own)| {",
    "o[m..].iter_mut().zip(0..n).filter(|item| item.1 % 3 > 0).for_each(|(own, k)| {",
    "o[1..].par_iter_mut().enumerate().for_each(|(k, own)| {",
    "o[1..].par_chunks_mut(m).enumerate().for_each(|(k, row)| { let own = &mut row[0];",
    "ndarray::Zip::indexed(&mut *grid).for_each(|(j, i), own| { let k = j + i;",
    "ndarray::Zip::indexed(grid.rows_mut()).for_each(|k, mut row| { let own = &mut row[m - 1];",
];

/// Statements that make arrays in a kernel, or update a row whole. They give `made`, and `$I` may use `i`.
const MADE: &[&str] = &[
    "let all: Vec<u8> = (0..m).map(|i| ($I % 8) as u8).collect(); let made = all[k % m] ^ all.iter().fold(0, |x, y| x ^ y);",
    "let all = (0..k % 5).map(|i| ($I % 8) as i16).collect::<Vec<_>>(); let made = all.iter().rev().max().map_or(9, |x| *x) as u8;",
    "let all = grid.row(k).map(|_| { let i = m; ($I % 8) as f32 }); let made = (&all * 2.0 - all.mapv(|x| x.abs())).sum() as u8;",
    "let all = grid.row(k).map(|_| { let i = k; ($I % 8) as i64 }); let made = all.dot(&(1 - &all)) as u8;",
];

const CLAUSES: &[&str] = &["parallel", "seq", "if(n > 20)", "gang", "vector_length(32)", "cache(a)"];
const NEST_CLAUSES: &[&str] = &["collapse(2)", "tile(4, 8)", "tile(WIDTH, WIDTH)", "gang, collapse(2)"];

/// The element types of `a`, `b`, `o` and `p`. `grid` has those of `o`.
pub struct Elements {
    pub a: Type,
    pub b: Type,
    pub o: Type,
    pub p: Type,
}

impl Generator {
    pub fn nest(&mut self, elements: &Elements) -> String {
        self.scoped(|this| match this.random.u8(..27) {
            0..4 => this.entangled(elements),
            4 => this.gang(elements),
            5 => this.contraction(elements),
            20..22 => this.running(elements),
            22..26 => this.chain(elements),
            26.. => this.made(elements),
            6..10 => {
                this.scope.digest = Some("digest");
                let (heads, own) = this.pick(ITERATED);
                this.loops(heads, elements, &[(own, &elements.o)])
            }
            _ => {
                let heads = this.pick(SHAPES);
                this.scope.digest = Some("digests[k]");
                let outputs = [("o[k]", &elements.o), ("p[k]", &elements.p)];
                let used = this.random.usize(1..=2);
                this.loops(heads, elements, &outputs[..used])
            }
        })
    }

    fn loops(&mut self, heads: &[&str], elements: &Elements, outputs: &[(&str, &Type)]) -> String {
        let clause = match self.random.u8(..10) {
            0 => format!("#[offload({})]\n", self.pick(CLAUSES)),
            1 | 2 if heads.len() > 1 => format!("#[offload({})]\n", self.pick(NEST_CLAUSES)),
            _ => String::new(),
        };
        let (innermost, outer) = heads.split_last().expect("a nest has a loop");
        let label = self.unique("'item");
        self.scope.jumps = vec![format!("continue {label};")];
        self.bind("k", &USIZE, false);
        self.bind("a[k]", &elements.a, false);
        self.bind("b[k]", &elements.b, false);
        let neighbour =
            self.pick(&["b[k + 1]", "b[(k + 1) % (n + 1)]", "b[k.saturating_sub(m)]", "b[k / 2]"]);
        self.bind(neighbour, &elements.b, false);
        let body = self.body(outputs);
        let outer: String = outer.iter().flat_map(|head| [head, "\n"]).collect();
        format!("{clause}{outer}{label}: {innermost}\n{body}{}", "}\n".repeat(heads.len()))
    }

    fn chain(&mut self, elements: &Elements) -> String {
        let head = self.pick(CHAINS);
        self.bind("k", &USIZE, false);
        self.bind("a[k]", &elements.a, false);
        self.bind("b[k + 1]", &elements.b, false);
        let body = |this: &mut Self| {
            this.scope.jumps = vec!["return;".into()];
            this.body(&[("(*own)", &elements.o)])
        };
        self.scope.digest = Some("digest");
        let body = if head.contains("par_") { self.frozen(body) } else { body(self) };
        format!("{{\nuse rayon::prelude::*;\n{head}\n{body}}});\n}}\n")
    }

    fn made(&mut self, elements: &Elements) -> String {
        let template = self.pick(MADE);
        self.bind("k", &USIZE, false);
        let made = self.frozen(|this| {
            this.bind("i", &USIZE, false);
            this.bind("b[k + i]", &elements.b, false);
            this.fill(template, &USIZE, 1)
        });
        self.bind("made", &Type::Integer("u8"), false);
        format!(
            "for k in 0..n {{\n{made}\ndigests[k] = made.into();\n{}}}\n",
            self.body(&[("o[k]", &elements.o)])
        )
    }

    /// Some statements, and then a change to each output and each reduction.
    fn body(&mut self, outputs: &[(&str, &Type)]) -> String {
        outputs.iter().for_each(|(place, ty)| self.bind(place, ty, true));
        let count = self.random.usize(1..5);
        let mut body = self.statements(count, 2);
        for (place, ty) in outputs {
            body += &(self.change(&Binding { place: (*place).to_owned(), ty: (*ty).clone(), mutable: true })
                + "\n");
        }
        for sink in self.scope.sinks.clone() {
            body += &(self.fill(&sink.template, &sink.ty, 1) + "\n");
        }
        body
    }

    /// Reads and writes `o` at random indices, in a way that shows any change in the order of the iterations.
    fn entangled(&mut self, elements: &Elements) -> String {
        let outer =
            self.pick(&["0..n", "1..n", "m..n", "(0..n).step_by(2)", "(0..n / 2).rev()", "0..m.min(n)"]);
        let inner = self.pick(&["0..1", "0..1", "0..m", "0..m", "1..m", "0..m.min(j)", "0..2", "j % 2..m"]);
        let written = self.subscript();
        let read = if self.one_in(3) {
            format!("{written} + {}", self.pick(&["0", "1", "m", "n"]))
        } else {
            self.subscript()
        };
        let guard = self.pick(&["true", "true", "j % 2 == 0", "i < j", "(i + j) % 2 == 1", "j != m"]);
        ["i", "j"].into_iter().for_each(|counter| self.bind(counter, &USIZE, false));
        self.bind("a[j]", &elements.a, false);
        let change = match self.random.u8(..4) {
            0 => format!("o.swap({written}, {read});"),
            1 => format!("o[{written}] = {};", self.expression(&elements.o, 1)),
            _ => format!(
                "let old = o[{read}];\no[{written}] = if (i + j) % 3 == 0 {{ {} }} else {{ old }};",
                self.expression(&elements.o, 1)
            ),
        };
        format!("for j in {outer} {{\nfor i in {inner} {{\nif {guard} {{\n{change}\n}}\n}}\n}}\n")
    }

    /// Moves an index along `o` by steps, which for some sizes takes it into another iteration's elements.
    fn running(&mut self, elements: &Elements) -> String {
        let (up, down) = ("c = c.wrapping_add(step);", "c = c.wrapping_sub(step);");
        let (start, head, advance) = self.pick(&[
            ("j * m", "for i in 0..m {", up),
            ("j * m", "for i in 1..m {", up),
            ("j", "for i in 0..m {", up),
            ("j * m + m - 1", "for i in 1..m {", down),
            ("j * m", "while (c as usize) < j * m + m { let i = c as usize;", up),
            ("j * m", "while c < (j * m + m - 1) as _ { let i = c as usize;", up),
            ("j", "while c < (n * m) as _ { let i = c as usize;", up),
            ("j * m + m - 1", "while c > (j * m) as _ { let i = c as usize;", down),
        ]);
        let (ty, step) = (self.pick(&["usize", "usize", "i32", "u8"]), self.pick(&["1", "1", "1", "2", "n"]));
        ["i", "j"].into_iter().for_each(|counter| self.bind(counter, &USIZE, false));
        self.bind("a[j]", &elements.a, false);
        let (test, value) = (self.expression(&Type::Bool, 1), self.expression(&elements.o, 1));
        let store = format!("if (i + j) % 3 > 0 {{ o[c as usize] = {value}; }}");
        let body = match self.random.u8(..5) {
            0 => format!("{advance}\n{store}"),
            1 => format!("{store}\nif {test} {{ {advance} }}"),
            2 => format!("if {test} {{ break; }}\n{store}\n{advance}"),
            3 => format!("if {test} {{ continue; }}\n{store}\n{advance}"),
            _ => format!("{store}\n{advance}"),
        };
        let last = self.pick(&["", "", "o[c as usize] = o[j * m];"]);
        format!(
            "for j in 0..n {{\nlet (mut c, step, mut fuel) = (({start}) as {ty}, {step} as {ty}, 9);\n{head}\n\
             fuel -= 1;\nif fuel == 0 {{ break; }}\n{body}\n}}\n{last}\n}}\n"
        )
    }

    fn subscript(&mut self) -> String {
        let rows = [
            "j * m",
            "j * m",
            "j * (m + 1)",
            "j * 2",
            "j",
            "(n - 1 - j) * m",
            "(j + 1) % n * m",
            "j / 2 * m",
            "(j ^ 1) * m",
            "(j * 64) as u8 as usize % (n * m)",
            "(j << 1 & 30)",
            "j.min(m) * m",
        ];
        let columns = ["i", "i", "i", "i + 1", "(i + 1) % m", "i / 2", "m - i % m", "i * 2 % m", "0"];
        match self.random.u8(..8) {
            0 => "i % m * n + j".to_owned(),
            _ => format!("{} + {}", self.pick(&rows), self.pick(&columns)),
        }
    }

    /// An inner sum along a row or over what all iterations share, which the back ends spread out or tile.
    fn contraction(&mut self, elements: &Elements) -> String {
        let (heads, own, left, right) = self.pick(&[
            ("for j in 0..n { let i = 0usize;", "j", "j * m + l", "l"),
            ("for j in 0..n { let i = 0usize;", "j", "l * n + j", "l + 1"),
            ("for j in 0..n {\nfor i in 0..m.min(n) {", "j * m + i", "j * m + l", "l * m.min(n) + i"),
            (
                "#[offload(tile(8, 8))]\nfor j in 0..n {\nfor i in 0..m.min(n) {",
                "j * m + i",
                "j * m + l",
                "l * n + i",
            ),
        ]);
        ["i", "j"].into_iter().for_each(|counter| self.bind(counter, &USIZE, false));
        let (ty, step) = self.pick(&[
            (Type::Float("f32"), "sum += ($I % 8) as f32 * ($I % 8) as f32;"),
            (Type::Float("f64"), "if $B { sum -= ($I % 8) as f64; }"),
            (Type::Integer("i32"), "sum = sum.wrapping_add($T.wrapping_mul($T));"),
            (Type::Integer("u16"), "sum = sum.max($T);"),
        ]);
        let step = self.frozen(|this| {
            this.scope.bindings.clear();
            this.bind(&format!("a[{left}]"), &elements.a, false);
            [left, right].into_iter().for_each(|index| this.bind(&format!("b[{index}]"), &elements.b, false));
            this.fill(step, &ty, 1)
        });
        self.bind("sum", &ty, false);
        let finish = self.body(&[(&format!("o[{own}]"), &elements.o)]);
        let ends = "}\n".repeat(heads.matches('{').count());
        format!(
            "{heads}\nlet mut sum = 1 as {ty};\nfor l in 0..m {{ {step} }}\ndigests[{own}] = sum as i64 as u64;\n{finish}{ends}"
        )
    }

    /// A gang that stages a row in a shared array, and reads it back in another order.
    fn gang(&mut self, elements: &Elements) -> String {
        let (size, lanes) = (
            self.pick(&["WIDTH", "3usize", "40usize"]),
            self.pick(&["", ", vector_length(4)", ", vector_length(64)"]),
        );
        self.bind("j", &USIZE, false);
        self.bind("a[j]", &elements.a, false);
        let (staged, sinks) = (self.any_type(), std::mem::take(&mut self.scope.sinks));
        let start = self.literal(&staged);
        let uniform = self.variable();
        self.bind("i", &USIZE, false);
        let stage = self.frozen(|this| this.body(&[("tile[i]", &staged)]));
        self.bind(&format!("tile[(i + 1) % {size}]"), &staged, false);
        let finish = self.frozen(|this| {
            (this.scope.sinks, this.scope.digest) = (sinks, Some("digests[j * m + i]"));
            this.body(&[("o[j * m + i]", &elements.o)])
        });
        format!(
            "#[offload(gang{lanes})]\nfor j in 0..n {{\nlet mut tile = [{start}; {size}];\n{uniform}\n\
             #[offload(vector)]\nfor i in 0..{size} {{\n{stage}}}\n#[offload(vector)]\nfor i in 0..m {{\n{finish}}}\n}}\n"
        )
    }
}
