//! The second line of an extended XYZ file in; its `key=value` pairs out.
//!
//! A key or a value is bare, or in double quotes with backslash escapes. A value may also be a list: in single
//! quotes, in braces, or in brackets, which nest. White space may stand round the `=`. Free text is passed over,
//! so a plain XYZ file's comment has no pairs.

use super::fields::Field;
use std::iter::Peekable;
use std::str::Chars;

pub struct Comment(Vec<(String, Option<String>)>);

impl Comment {
    pub fn parse(line: &str) -> Self {
        let (mut pairs, rest) = (Vec::new(), &mut line.chars().peekable());
        while rest.peek().is_some() {
            // A bracket or a quote in free text need not be closed, and must not hide the pairs after it.
            let key = enclosed(rest, "\"").unwrap_or_else(|| bare(rest));
            skip_spaces(rest);
            if rest.next_if_eq(&'=').is_some() {
                skip_spaces(rest);
                let is_enclosed = rest.peek().is_some_and(|&c| OPENING.contains(c));
                pairs.push((key, if is_enclosed { enclosed(rest, OPENING) } else { Some(bare(rest)) }));
            }
        }
        Self(pairs)
    }

    /// The items of a key's value, with nested lists in turn. Keys are found in any letter case.
    pub fn get(&self, key: &str) -> Field<Option<Vec<String>>> {
        let mut values =
            self.0.iter().filter(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value);
        match (values.next(), values.next()) {
            (None, _) => Ok(None),
            (_, Some(_)) => Err(format!("{key} is given twice")),
            (Some(None), _) => Err(format!("the quote or bracket after {key}= is not closed")),
            (Some(Some(value)), _) => {
                let items = value.split(|c: char| c.is_whitespace() || ",[]".contains(c));
                Ok(Some(items.filter(|item| !item.is_empty()).map(Into::into).collect()))
            }
        }
    }
}

const OPENING: &str = "\"'{[";

fn skip_spaces(rest: &mut Peekable<Chars>) {
    while rest.next_if(|c| c.is_whitespace()).is_some() {}
}

fn bare(rest: &mut Peekable<Chars>) -> String {
    std::iter::from_fn(|| rest.next_if(|&c| !c.is_whitespace() && c != '=')).collect()
}

/// What lies between one of the `opening` marks and its mate. Nothing is consumed unless there is such a pair.
fn enclosed(rest: &mut Peekable<Chars>, opening: &str) -> Option<String> {
    let mut ahead = rest.clone();
    let open = ahead.next_if(|&c| opening.contains(c))?;
    let close = match open {
        '[' => ']',
        '{' => '}',
        quote => quote,
    };
    let (mut text, mut depth, mut is_quoted) = (String::new(), 1, false);
    loop {
        let mut c = ahead.next()?;
        match c {
            '\\' => c = ahead.next()?,
            '"' if open != close => is_quoted = !is_quoted,
            _ if is_quoted => {}
            _ if c == close => depth -= 1,
            _ if c == open => depth += 1,
            _ => {}
        }
        if depth == 0 {
            *rest = ahead;
            return Some(text);
        }
        text.push(c);
    }
}
