//! Text files as people save them: UTF-8, or UTF-16 with its byte-order mark, and any line ending.
//! Numbered lines come out, or an error that names the file, the line and the cause.

use crate::common::memory;
use crate::{Error, Result};
use encoding_rs_io::DecodeReaderBytesBuilder;
use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

/// Longer than any line of text, so that a wrong file is refused before it fills the memory.
const LONGEST_LINE: usize = 1 << 24;
/// Lines between two looks at the free memory, and the bytes that a line may come to once it is parsed.
const LINES_UNCHECKED: usize = 1 << 16;
const BYTES_A_LINE: f64 = 256.0;
/// The largest TOML file, and the bytes that each of its own may come to once it is parsed.
const LONGEST_TEXT: usize = 1 << 24;
const BYTES_A_BYTE: f64 = 128.0;

/// A cause that lies at a line, counted from 1.
pub fn at_line(path: &Path, line: usize, cause: impl Display) -> Error {
    Error::in_file(path, format!("line {line}: {cause}"))
}

/// The lines of a file, read only as far as they are asked for.
pub struct Lines {
    /// Valid UTF-8.
    text: BufReader<Box<dyn Read>>,
    path: PathBuf,
    number: usize,
    /// Whether the last line ended in a carriage return, to which a line feed may still belong.
    after_return: bool,
}

impl Lines {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(|cause| Error::in_file(path, cause))?;
        let text =
            DecodeReaderBytesBuilder::new().encoding(Some(encoding_rs::UTF_8)).bom_override(true).build(file);
        Ok(Self { text: BufReader::new(Box::new(text)), path: path.into(), number: 0, after_return: false })
    }

    /// The number of the line that was read last.
    pub fn number(&self) -> usize {
        self.number
    }

    /// A cause that lies at the line that was read last.
    pub fn error(&self, cause: impl Display) -> Error {
        at_line(&self.path, self.number.max(1), cause)
    }

    /// The next line, without the white space at its end.
    pub fn line(&mut self) -> Result<Option<String>> {
        // std's `lines` would not end one at a lone carriage return, nor at any length.
        let (mut line, mut end) = (Vec::new(), None);
        while end.is_none() && line.len() <= LONGEST_LINE {
            let mut ahead = self.text.fill_buf().map_err(|cause| Error::in_file(&self.path, cause))?;
            let skipped =
                usize::from(std::mem::take(&mut self.after_return) && ahead.first() == Some(&b'\n'));
            if ahead.is_empty() {
                break;
            }
            ahead = &ahead[skipped..];
            let length = ahead.iter().take_while(|byte| !b"\r\n".contains(byte)).count();
            line.extend(&ahead[..length]);
            end = ahead.get(length).copied();
            self.text.consume(skipped + length + usize::from(end.is_some()));
        }
        if line.len() > LONGEST_LINE {
            return Err(at_line(&self.path, self.number + 1, "a line of text may have at most 16 MiB"));
        }
        if end.is_none() && line.is_empty() {
            return Ok(None);
        }
        self.after_return = end == Some(b'\r');
        self.number += 1;
        if self.number.is_multiple_of(LINES_UNCHECKED) {
            let lines = (self.number + LINES_UNCHECKED) as f64;
            memory::require_on_host(BYTES_A_LINE * lines).map_err(|cause| self.error(cause))?;
        }
        Ok(Some(str::from_utf8(&line).expect("the decoder gives UTF-8").trim_end().into()))
    }

    /// The next line that is not blank.
    pub fn filled_line(&mut self) -> Result<Option<String>> {
        loop {
            match self.line()? {
                Some(line) if line.is_empty() => {}
                line => return Ok(line),
            }
        }
    }

    /// All the rest, with each line ended by `\n`.
    pub fn text(mut self) -> Result<String> {
        let mut text = String::new();
        while let Some(line) = self.line()? {
            text.extend([&line, "\n"]);
            if text.len() > LONGEST_TEXT {
                return Err(Error::in_file(&self.path, "a TOML file may have at most 16 MiB"));
            }
        }
        memory::require_on_host(BYTES_A_BYTE * text.len() as f64)
            .map_err(|cause| Error::in_file(&self.path, cause))?;
        Ok(text)
    }
}

/// The line that holds the byte at `offset`.
pub fn line_of(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}
