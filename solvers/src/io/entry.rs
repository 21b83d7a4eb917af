//! Reads the values of a TOML file so that every complaint names the file, the line and the key.

use crate::io::flags;
use crate::io::text::{at_line, line_of};
use crate::{Error, Result};
use std::fmt::Display;
use std::path::Path;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// A file's name and text.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub path: &'a Path,
    pub text: &'a str,
}

impl<'a> Source<'a> {
    pub fn parse(self) -> Result<Spanned<DeValue<'a>>> {
        match DeTable::parse(self.text) {
            Ok(table) => Ok(Spanned::new(table.span(), DeValue::Table(table.into_inner()))),
            Err(cause) => Err(toml_error(&cause, self.text, self.path)),
        }
    }

    fn error(self, offset: usize, cause: impl Display) -> Error {
        at_line(self.path, line_of(self.text, offset), cause)
    }
}

/// A value, with the key that it stands under.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub source: Source<'a>,
    pub key: &'a str,
    pub value: &'a Spanned<DeValue<'a>>,
}

impl<'a> Entry<'a> {
    /// `complaint` continues a sentence that begins with the key.
    pub fn error(self, complaint: impl Display) -> Error {
        self.fault(format_args!("{} {complaint}", self.key))
    }

    /// A cause that lies at this value, said without its key.
    pub fn fault(self, cause: impl Display) -> Error {
        self.source.error(self.value.span().start, cause)
    }

    pub fn must_be(self, wanted: &str) -> Error {
        let written = self.source.text.get(self.value.span()).and_then(|text| text.lines().next());
        let hint = if self.is_quoted_number() { "; remove the quotes" } else { "" };
        self.error(format_args!("must be {wanted}, not {}{hint}", written.unwrap_or("that")))
    }

    pub fn is_quoted_number(self) -> bool {
        self.text().is_some_and(|text| text.trim().parse::<f64>().is_ok())
    }

    /// An integer or a float.
    pub fn number(self) -> Option<f64> {
        match self.value.get_ref() {
            DeValue::Integer(n) => i64::from_str_radix(n.as_str(), n.radix()).ok().map(|n| n as f64),
            DeValue::Float(x) => x.as_str().parse().ok(),
            _ => None,
        }
    }

    pub fn text(self) -> Option<&'a str> {
        self.value.get_ref().as_str()
    }

    /// One of a few words, in any letter case.
    pub fn word(self) -> Option<String> {
        self.text().map(|text| text.trim().to_lowercase())
    }

    /// A length or a time. Within these bounds, squares and their inverses fit an `f32`.
    pub fn positive(self) -> Result<f64> {
        let fitting = self.number().filter(|x| (1e-15..=1e15).contains(x));
        fitting.ok_or_else(|| self.must_be("a positive number, from 1e-15 to 1e15"))
    }

    /// A whole number, however it is written.
    pub fn count(self) -> Result<usize> {
        if let Some(question) = self.source.text.get(self.value.span()).and_then(flags::ambiguity) {
            return Err(self.error(format_args!("must be a whole number, and {question}")));
        }
        let whole = self.number().filter(|x| *x >= 1.0 && x.fract() == 0.0);
        whole.map(|x| x as usize).ok_or_else(|| self.must_be("a whole number from 1 up"))
    }

    pub fn flag(self) -> Result<bool> {
        self.value.get_ref().as_bool().ok_or_else(|| self.must_be("true or false"))
    }

    /// The items of a list. Any other value is taken for a list of one.
    pub fn items(self) -> Vec<Self> {
        match self.value.get_ref().as_array() {
            Some(items) => items.iter().map(|value| Self { value, ..self }).collect(),
            None => vec![self],
        }
    }

    /// The value with all that it holds.
    #[cfg(feature = "serve")]
    pub fn json(self) -> serde_json::Value {
        match self.value.get_ref() {
            DeValue::Table(table) => table
                .iter()
                .map(|(key, value)| (key.get_ref().to_string(), Self { value, ..self }.json()))
                .collect(),
            DeValue::Array(_) => self.items().into_iter().map(Self::json).collect(),
            DeValue::Boolean(flag) => (*flag).into(),
            DeValue::Integer(_) => self.number().map(|whole| whole as i64).into(),
            DeValue::Float(_) => self.number().into(),
            _ => self.text().into(),
        }
    }

    /// A table whose keys are all among `known`.
    pub fn section(self, known: &[&str]) -> Result<Section<'a>> {
        let table = self.value.get_ref().as_table().ok_or_else(|| self.must_be("a table"))?;
        let Some(unknown) = table.keys().find(|key| !known.contains(&key.get_ref().as_ref())) else {
            return Ok(Section { entry: self, table });
        };
        Err(self.source.error(unknown.span().start, unknown_key(unknown.get_ref(), known)))
    }
}

#[derive(Clone, Copy)]
pub struct Section<'a> {
    pub entry: Entry<'a>,
    table: &'a DeTable<'a>,
}

impl<'a> Section<'a> {
    pub fn get(self, key: &'a str) -> Option<Entry<'a>> {
        self.table.get(key).map(|value| Entry { source: self.entry.source, key, value })
    }

    pub fn need(self, key: &'a str) -> Result<Entry<'a>> {
        self.get(key).ok_or_else(|| self.entry.error(format_args!("needs `{key}`")))
    }
}

/// What the TOML parser found wrong in `text`, with the line and the likely reason.
fn toml_error(error: &toml::de::Error, text: &str, path: &Path) -> Error {
    let Some(span) = error.span() else { return Error::in_file(path, error.message()) };
    let number = line_of(text, span.start);
    let line = text.lines().nth(number - 1).unwrap_or("").trim_matches([' ', '\t']);
    // Text pasted from a web page or a word processor looks right in an editor.
    let hint = match line {
        _ if line.contains(|c: char| c.is_whitespace() && !c.is_ascii()) => {
            "; the line has a no-break space, so retype it"
        }
        _ if line.contains(['“', '”', '‘', '’', '−']) => {
            "; retype its quotes and minus signs as plain \" and -"
        }
        _ if line.contains('\\') => "; write a path with / between its folders",
        _ => "",
    };
    let quoted: String = line.chars().take(60).collect();
    at_line(path, number, format!("{}, in `{quoted}`{hint}", error.message()))
}

/// The complaint about a key that is not among those `known`, with the nearest spelling.
fn unknown_key(key: &str, known: &[&str]) -> String {
    let nearest =
        known.iter().min_by_key(|known| strsim::osa_distance(&key.to_lowercase(), &known.to_lowercase()));
    let guess = nearest.map(|nearest| format!("; did you mean `{nearest}`?")).unwrap_or_default();
    format!("unknown key `{key}`{guess} The keys here are {}", known.join(", "))
}
