//! One benchmark's timings, as JSON and as lines of the table.

use super::case::{Kind, Versions, Work};
use super::timing::Timing;
use serde::Serialize;
use serde_json::{Value, json};

pub struct Row {
    pub name: &'static str,
    size: usize,
    pub work: Work,
    entries: Vec<Entry>,
}

#[derive(Serialize)]
struct Entry {
    kind: Kind,
    label: String,
    lines: Option<usize>,
    seconds: Timing,
    /// Its speed over the copy's, if both ran on the same device.
    share_of_copy: Option<f64>,
}

impl Row {
    pub fn new(
        name: &'static str,
        size: usize,
        versions: Versions,
        timings: Vec<Timing>,
        opencl: bool,
    ) -> Self {
        let timed = || versions.list.iter().zip(&timings);
        let copy = timed().find(|(version, _)| version.kind == Kind::Copy).map(|(_, timing)| timing.median);
        let entries = timed().map(|(version, &seconds)| {
            let elsewhere = opencl && matches!(version.kind, Kind::Serial | Kind::Rayon);
            let share_of_copy = copy.filter(|_| !elsewhere).map(|copy| copy / seconds.median);
            Entry { kind: version.kind, label: version.label(), lines: version.lines, seconds, share_of_copy }
        });
        let mut entries: Vec<_> = entries.collect();
        entries.sort_by_key(|entry| entry.kind as u8);
        Self { name, size, work: versions.work, entries }
    }

    /// The median of the fastest version of this kind.
    pub fn seconds(&self, kind: Kind) -> Option<f64> {
        self.entries
            .iter()
            .filter(|entry| entry.kind == kind)
            .map(|entry| entry.seconds.median)
            .reduce(f64::min)
    }

    pub fn json(&self) -> Value {
        json!({
            "name": self.name,
            "size": self.size,
            "shape": self.work.shape,
            "bytes": self.work.bytes,
            "seconds": {
                "serial": self.seconds(Kind::Serial),
                "rayon": self.seconds(Kind::Rayon),
                "single_source": self.seconds(Kind::SingleSource),
                "hand_written": self.seconds(Kind::HandWritten),
                "copy": self.seconds(Kind::Copy),
            },
            "versions": self.entries,
        })
    }

    pub fn heading() -> String {
        columns(["", "median", "spread", "rate", "of copy", "× single", "lines"].map(String::from))
    }

    /// The row's title, and a line for each version.
    pub fn table(&self) -> Vec<String> {
        let (amount, unit) = self.work.amount;
        let single = self.seconds(Kind::SingleSource);
        let line = |entry: &Entry| {
            let median = entry.seconds.median;
            columns([
                format!("  {}", entry.label),
                si(median, "s"),
                format!("±{:.1}%", 100.0 * entry.seconds.spread()),
                si(amount / median, &format!("{unit}/s")),
                entry.share_of_copy.map_or(String::new(), |share| format!("{:.0}%", 100.0 * share)),
                single.map_or(String::new(), |single| format!("{:.3}", median / single)),
                entry.lines.map_or(String::new(), |lines| lines.to_string()),
            ])
        };
        let compared = self.entries.iter().filter(|entry| entry.kind != Kind::Copy).count() > 1;
        let caveat = if compared { "" } else { " (no second version to check the result against)" };
        let title = format!("{}, {}{caveat}", self.name, self.work.shape);
        [title].into_iter().chain(self.entries.iter().map(line)).collect()
    }
}

fn columns([label, median, spread, rate, share, ratio, lines]: [String; 7]) -> String {
    format!("{label:<39}{median:>10}{spread:>8}{rate:>18}{share:>9}{ratio:>10}{lines:>7}").trim_end().into()
}

/// Four digits and an SI prefix.
fn si(value: f64, unit: &str) -> String {
    let power = (value.log10() / 3.0).floor().clamp(-3.0, 4.0);
    let prefix = ["n", "µ", "m", "", "k", "M", "G", "T"][(power + 3.0) as usize];
    let scaled = value / 1000f64.powf(power);
    format!("{scaled:.0$} {prefix}{unit}", 3usize.saturating_sub(scaled.log10() as usize))
}
