//! A case's `[[phase]]` tables in; its phases in order, with each group repeated, and their own sources out.

use super::Phase;
use crate::Result;
use crate::common::memory;
use crate::grid::Field;
use crate::io::entry::Entry;
use serde_json::{Value, json};

const KEYS: [&str; 6] = ["steps", "dt", "source_on", "Q", "repeat", "phases"];

pub struct Phases<'a> {
    pub list: Vec<Phase>,
    pub sources: Vec<Field>,
    has_common_source: bool,
    /// How each phase's own source was written, so that one that recurs is read once.
    known: Vec<(Value, usize)>,
    read_source: &'a dyn Fn(Entry) -> Result<Field>,
}

impl<'a> Phases<'a> {
    /// `common` is the `Q` of `[source]`.
    pub fn new(common: Option<Entry>, read_source: &'a dyn Fn(Entry) -> Result<Field>) -> Result<Self> {
        let sources = common.into_iter().map(read_source).collect::<Result<_>>()?;
        Ok(Self {
            list: Vec::new(),
            sources,
            has_common_source: common.is_some(),
            known: Vec::new(),
            read_source,
        })
    }

    /// Adds a list of phases and groups, and returns it as the summary states it.
    pub fn add(&mut self, list: Entry) -> Result<Value> {
        let tables = list.items();
        if tables.is_empty() {
            return Err(list.must_be("at least one table"));
        }
        tables.into_iter().map(|table| self.add_one(table)).collect()
    }

    fn add_one(&mut self, entry: Entry) -> Result<Value> {
        let table = entry.section(&KEYS)?;
        if table.get("repeat").or(table.get("phases")).is_some() {
            if let Some(stray) = KEYS[..4].iter().find_map(|key| table.get(key)) {
                return Err(stray.error("belongs in one of the group's `phases`, not beside `repeat`"));
            }
            let (first, repeat) = (self.list.len(), table.need("repeat")?);
            let (times, stated) = (repeat.count()?, self.add(table.need("phases")?)?);
            let once = first..self.list.len();
            memory::require_on_host(
                2.0 * (times as f64 * once.len() as f64 + first as f64) * size_of::<Phase>() as f64,
            )
            .map_err(|cause| repeat.error(format_args!("is too large: {cause}")))?;
            (1..times).for_each(|_| self.list.extend_from_within(once.clone()));
            return Ok(json!({ "repeat": times, "phases": stated }));
        }
        let (steps, dt) = (table.need("steps")?.count()?, table.need("dt")?.positive()?);
        let source_on = table.get("source_on").map_or(Ok(true), Entry::flag)?;
        let mut phase =
            Phase { steps, dt, source_on, source: (source_on && self.has_common_source).then_some(0) };
        let mut stated = json!(phase);
        if let Some(own) = table.get("Q") {
            if !source_on {
                return Err(own.error("would do nothing, since source_on is false; remove one of them"));
            }
            stated["Q"] = own.text().map_or(json!(own.number()), Into::into);
            phase.source = Some(self.source(own, &stated["Q"])?);
        }
        self.list.push(phase);
        Ok(stated)
    }

    fn source(&mut self, entry: Entry, written: &Value) -> Result<usize> {
        if let Some(&(_, index)) = self.known.iter().find(|known| known.0 == *written) {
            return Ok(index);
        }
        self.known.push((written.clone(), self.sources.len()));
        self.sources.push((self.read_source)(entry)?);
        Ok(self.sources.len() - 1)
    }
}
