//! `HETDSL_PROFILE`: times kernels, transfers and builds, and at exit prints a table or writes a Chrome trace.
//!
//! The clock is the host's, and the device is waited for around each event, so launches do not overlap here.
//! The blocks of a split launch do.

use crate::error::warn;
use crate::{at_exit, lock, variable};
use std::collections::BTreeMap;
use std::fmt::Display;
use std::io::Write;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{LazyLock, Mutex, OnceLock};
use std::time::{Duration, Instant};

/// A trace keeps this many events, which is about what viewers can open.
const MAX_EVENTS: usize = 1_000_000;

struct Profile {
    began: Instant,
    /// Where the trace goes. Without it, the table is printed.
    trace: Option<PathBuf>,
    log: Mutex<Log>,
}

#[derive(Default)]
struct Log {
    /// By device and name.
    totals: BTreeMap<(String, String), Total>,
    /// Each as JSON.
    events: Vec<String>,
    /// The device of each of the trace's rows.
    rows: Vec<String>,
}

#[derive(Default)]
struct Total {
    calls: u64,
    time: Duration,
    bytes: usize,
}

static PROFILE: LazyLock<Option<Profile>> = LazyLock::new(|| {
    let value = variable("HETDSL_PROFILE").filter(|value| value != "0")?;
    at_exit(report);
    Some(Profile {
        began: Instant::now(),
        trace: (value != "1").then(|| value.into()),
        log: Mutex::default(),
    })
});

/// This process's rank in an MPI job. Each rank but the first adds it to the name of its trace.
pub(crate) static RANK: OnceLock<usize> = OnceLock::new();

pub(crate) fn is_on() -> bool {
    PROFILE.is_some()
}

/// Records an event that ends now. Names are identifiers or fixed words, so JSON needs nothing escaped.
/// `block` has the iterations, if the event is a device's block of a split loop.
pub(crate) fn record(
    device: impl Display,
    name: &str,
    bytes: usize,
    block: Option<&Range<u64>>,
    start: Instant,
) {
    let Some(profile) = &*PROFILE else { return };
    let (time, device) = (start.elapsed(), device.to_string());
    let log = &mut *lock(&profile.log);
    if profile.trace.is_none() {
        let total = log.totals.entry((device, name.into())).or_default();
        *total = Total { calls: total.calls + 1, time: total.time + time, bytes: total.bytes + bytes };
    } else if log.events.len() < MAX_EVENTS {
        let row = log.rows.iter().position(|row| *row == device).unwrap_or_else(|| {
            log.rows.push(device);
            log.rows.len() - 1
        });
        let [start, time] = [start - profile.began, time].map(|span| span.as_secs_f64() * 1e6);
        let args = match block {
            Some(Range { start, end }) => format!(r#""first":{start},"iterations":{}"#, end - start),
            None => format!(r#""bytes":{bytes}"#),
        };
        log.events.push(format!(
            r#"{{"name":"{name}","ph":"X","pid":0,"tid":{row},"ts":{start:.3},"dur":{time:.3},"args":{{{args}}}}}"#
        ));
    }
}

/// Runs at exit, so it calls no driver.
extern "C" fn report() {
    let Some(profile) = &*PROFILE else { return };
    let log = lock(&profile.log);
    let Some(path) = &profile.trace else {
        // There is no one to tell if standard error is closed.
        let _ = std::io::stderr().write_all(log.table().as_bytes());
        return;
    };
    let mut path = path.clone();
    if let Some(rank @ 1..) = RANK.get() {
        path.as_mut_os_string().push(format!(".{rank}"));
    }
    if let Err(error) = std::fs::write(&path, log.trace()) {
        warn(format_args!("HETDSL_PROFILE: cannot write {}: {error}", path.display()));
    } else if log.events.len() == MAX_EVENTS {
        warn(format_args!("HETDSL_PROFILE: the trace holds only the first {MAX_EVENTS} events"));
    }
}

impl Log {
    fn table(&self) -> String {
        let mut totals: Vec<_> = self.totals.iter().collect();
        totals.sort_by_key(|(_, total)| std::cmp::Reverse(total.time));
        let width = totals.iter().map(|((_, name), _)| name.len()).fold(14, usize::max);
        let line = |[name, device, calls, total, mean, bytes]: [&str; 6]| {
            format!("{name:width$}  {device:9} {calls:>9} {total:>11} {mean:>11} {bytes:>14}\n")
        };
        let mut table = line(["hetdsl profile", "device", "calls", "total ms", "mean us", "bytes"]);
        for ((device, name), Total { calls, time, bytes }) in totals {
            let total = format!("{:.3}", time.as_secs_f64() * 1e3);
            let mean = format!("{:.1}", time.as_secs_f64() * 1e6 / *calls as f64);
            table += &line([name, device, &calls.to_string(), &total, &mean, &bytes.to_string()]);
        }
        table
    }

    fn trace(&self) -> String {
        let label = |(row, device)| {
            format!(r#"{{"name":"thread_name","ph":"M","pid":0,"tid":{row},"args":{{"name":"{device}"}}}}"#)
        };
        let events: Vec<_> =
            self.rows.iter().enumerate().map(label).chain(self.events.iter().cloned()).collect();
        format!("{{\"traceEvents\":[\n{}\n]}}\n", events.join(",\n"))
    }
}
