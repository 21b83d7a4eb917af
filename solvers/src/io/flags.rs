//! The values of flags: as people type them on the way in, and as JSON can hold them on the way out.

use serde::{Serialize, Serializer};
use std::path::PathBuf;

/// A count, which may be written as `1e6` or `256.0`, as a script that computes it often does.
pub fn whole<N: TryFrom<u64>>(text: &str) -> Result<N, String> {
    let text = text.trim();
    if let Some(question) = ambiguity(text) {
        return Err(question);
    }
    let number = text.parse::<u64>().or_else(|_| match text.parse::<f64>() {
        Ok(number) if number >= u64::MAX as f64 => Err("the number is too large"),
        Ok(number) if number >= 0.0 && number.fract() == 0.0 => Ok(number as u64),
        _ => Err("expected a whole number, such as 256 or 1e6"),
    });
    number?.try_into().map_err(|_| "the number is too large".into())
}

/// What to ask about a count such as `1.000`, which in much of the world is a thousand.
pub fn ambiguity(count: &str) -> Option<String> {
    let (before, after) = count.split_once('.')?;
    let is_group = after.len() == 3 && after.bytes().all(|byte| byte.is_ascii_digit());
    let leads = before.len() <= 3 && before.parse::<u16>().is_ok() && !before.starts_with('0');
    (is_group && leads).then(|| format!("it is ambiguous; write {before}{after} or {before}"))
}

/// JSON cannot hold a path that is not UTF-8, and the other inputs must not be lost with it.
pub fn readable<S: Serializer>(path: &Option<PathBuf>, serializer: S) -> Result<S::Ok, S::Error> {
    path.as_ref().map(|path| path.to_string_lossy()).serialize(serializer)
}
