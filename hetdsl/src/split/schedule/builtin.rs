//! The schedules that have names.

use super::turn::at_least_one;
use super::{Schedule, Take, Turn};
use crate::Error;
use std::sync::Arc;

/// The share of a loop that `probe` times on each device.
const PROBE: f64 = 0.02;

struct Even;
struct Weighted(Vec<f64>);
struct Probe;
struct Blocks(u64);
struct Dynamic;

/// The schedule of a name.
///
/// | Name | Shares a loop |
/// | --- | --- |
/// | `even` | In equal slabs |
/// | `weighted:3,1` | In slabs of these proportions, one number for each device |
/// | `probe` | Times 2% of it on each device, and then shares the rest by those times |
/// | `blocks:N` | From a queue of N equal blocks; an idle device also gets the straggler's last |
/// | `dynamic` | In blocks sized from each device's rate, which shrink toward the end |
///
/// # Errors
/// If `text` is none of those.
pub fn parse(text: &str) -> Result<Arc<dyn Schedule>, Error> {
    let name = text.trim().to_ascii_lowercase();
    let refuse = |expected: &str| Error::new(format!("`{text}` is not a schedule: expected {expected}"));
    Ok(match name.split_once(':').unwrap_or((&name, "")) {
        ("even", "") => Arc::new(Even),
        ("probe", "") => Arc::new(Probe),
        ("dynamic", "") => Arc::new(Dynamic),
        ("blocks", count) => match count.trim().parse() {
            Ok(count @ 1..) => Arc::new(Blocks(count)),
            _ => return Err(refuse("a number of blocks, as in blocks:16")),
        },
        ("weighted", list) => {
            let weights: Vec<f64> =
                list.split(',').map(|weight| weight.trim().parse().unwrap_or(-1.0)).collect();
            if !weights.iter().all(|weight| *weight >= 0.0) || !weights.iter().sum::<f64>().is_normal() {
                return Err(refuse(
                    "a weight for each device, none negative and not all 0, as in weighted:3,1",
                ));
            }
            Arc::new(Weighted(weights))
        }
        _ => return Err(refuse("even, weighted:A,B, probe, blocks:N or dynamic")),
    })
}

impl Schedule for Even {
    fn weights(&self, devices: usize) -> Option<Vec<f64>> {
        Some(vec![1.0; devices])
    }
}

impl Schedule for Weighted {
    fn weights(&self, _: usize) -> Option<Vec<f64>> {
        Some(self.0.clone())
    }
}

impl Schedule for Probe {
    fn next(&self, turn: &Turn) -> Take {
        // A device that has been timed goes on in small blocks until the others have been.
        if turn.workers.iter().any(|worker| worker.done == 0) {
            return at_least_one(PROBE * turn.total as f64);
        }
        let in_hand: f64 = turn.workers.iter().map(|worker| worker.rate * worker.busy_for).sum();
        at_least_one(turn.share() * (turn.remaining as f64 + in_hand))
    }
}

impl Schedule for Blocks {
    fn next(&self, turn: &Turn) -> Take {
        if turn.remaining == 0 { Take::Straggler } else { Take::Iterations(turn.total.div_ceil(self.0)) }
    }
}

impl Schedule for Dynamic {}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::split::balance::HANDOVER;
    use crate::split::schedule::Worker;

    /// Runs a loop on imaginary devices of these speeds, and gives its efficiency and each one's iterations.
    fn simulate(name: &str, speeds: &[f64], costs: &[f64]) -> (f64, Vec<u64>) {
        let (schedule, total, work) = (parse(name).unwrap(), costs.len() as u64, costs.iter().sum::<f64>());
        let is_even = costs.iter().all(|cost| *cost == costs[0]);
        let device = "cpu".parse().unwrap();
        let worker = |speed| Worker {
            device,
            rate: speed * total as f64 / work,
            is_timed: true,
            done: 0,
            busy_for: 0.0,
        };
        let mut workers: Vec<_> = speeds.iter().map(worker).collect();
        let (mut now, mut next, mut ends) = (0.0, 0, vec![None; speeds.len()]);
        loop {
            for worker in 0..speeds.len() {
                let turn = Turn { worker, workers: &workers, total, remaining: total - next, is_even };
                if let (None, Take::Iterations(count @ 1..), 1..) =
                    (ends[worker], schedule.next(&turn), turn.remaining)
                {
                    let count = count.min(total - next);
                    let cost: f64 = costs[next as usize..][..count as usize].iter().sum();
                    ends[worker] = Some((now + HANDOVER + cost / speeds[worker], count));
                    workers[worker].busy_for = count as f64 / workers[worker].rate;
                    next += count;
                }
            }
            let Some(first) = ends.iter().flatten().map(|(end, _)| *end).reduce(f64::min) else { break };
            for (worker, end) in workers.iter_mut().zip(&mut ends) {
                worker.busy_for = (worker.busy_for - (first - now)).max(0.0);
                if let Some((_, count)) = end.take_if(|(end, _)| *end == first) {
                    (worker.done, worker.busy_for) = (worker.done + count, 0.0);
                }
            }
            now = first;
        }
        assert_eq!(next, total);
        (work / speeds.iter().sum::<f64>() / now, workers.iter().map(|worker| worker.done).collect())
    }

    /// Half a second of work, nearly all of it in the middle.
    fn hill() -> Vec<f64> {
        (0..2000).map(|row| 1e-5 + 1e-3 * (1.0 - (f64::from(row) / 500.0 - 2.0).abs()).max(0.0)).collect()
    }

    #[test]
    fn dynamic_keeps_unequal_devices_busy_on_an_uneven_load() {
        for speeds in [&[1.0, 1.0][..], &[1.0, 0.4], &[0.3, 1.0, 0.7]] {
            let (efficiency, _) = simulate("dynamic", speeds, &hill());
            assert!(efficiency > 0.95, "{speeds:?}: {efficiency}");
        }
    }

    #[test]
    fn dynamic_loses_little_of_an_even_load() {
        for speeds in [&[1.0, 1.0][..], &[1.0, 0.4], &[0.3, 1.0, 0.7]] {
            let (efficiency, _) = simulate("dynamic", speeds, &[3e-4; 1000]);
            assert!(efficiency > 0.98, "{speeds:?}: {efficiency}");
        }
    }

    #[test]
    fn dynamic_leaves_out_a_device_that_would_only_delay() {
        assert_eq!(simulate("dynamic", &[0.02, 1.0], &hill()).1, [0, 2000]);
        assert_eq!(simulate("dynamic", &[0.9, 1.0], &[1e-7; 100]).1, [0, 100]);
    }

    #[test]
    fn probe_shares_an_even_load_by_speed() {
        let (efficiency, done) = simulate("probe", &[3.0, 1.0], &[1e-3; 1000]);
        assert!(efficiency > 0.98 && done[0].abs_diff(750) < 10, "{efficiency} {done:?}");
    }

    #[test]
    fn a_bad_name_says_what_was_expected() {
        for bad in [
            "",
            "fast",
            "even:2",
            "blocks",
            "blocks:0",
            "weighted:",
            "weighted:0,0",
            "weighted:1,-1",
            "weighted:nan,1",
        ] {
            assert!(parse(bad).err().unwrap().to_string().contains("expected"), "{bad}");
        }
        assert_eq!(parse(" Weighted:3, 0.5").unwrap().weights(2), Some(vec![3.0, 0.5]));
    }
}
