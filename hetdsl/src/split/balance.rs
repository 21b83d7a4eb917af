//! What has been learnt of a group's speeds on some loops, and the slabs that follow from it.
//!
//! All loops over the same resident arrays share one [`Balance`], so that they cut them at the same places.
//! Moving a cut moves data, so it is done only once the imbalance has cost more than the move will.

use crate::device::{Backend, Group};
use crate::lock;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// About the seconds that it takes to hand a device a block and to learn that it is done.
pub(super) const HANDOVER: f64 = 60e-6;
/// A device with less than this of the best one's speed gains less than splitting costs.
pub(super) const NEGLIGIBLE: f64 = 0.04;
/// A device that is guessed to have this much of the best one's speed is tried at once.
pub(super) const COMPARABLE: f64 = 0.1;
/// The launches after a change that are not timed, since they move the slabs.
const SETTLING: u32 = 2;
/// The fewest launches that are judged together.
const FEWEST_JUDGED: u32 = 4;
/// The share of its time that a loop must stand to gain from new slabs.
const WORTHWHILE: f64 = 0.05;
/// A move must have been paid for at this many bytes a second, which leaves a margin on any bus.
const MOVING_RATE: f64 = 1e9;
/// How long a device is left out before it is tried again. Each wait is eight times the last.
const FIRST_WAIT: Duration = Duration::from_secs(1);
/// The share of a device's memory that one loop's slab may fill. Other loops have arrays of their own.
const FULLEST: f64 = 0.8;
/// Rough operations a second of a core with SIMD.
const CORE: f64 = 8e9;

pub(super) struct Balance {
    pub group: &'static Group,
    /// Counts the changes of plan.
    version: AtomicU64,
    measured: Mutex<Measurements>,
}

/// Lists are by member.
struct Measurements {
    estimates: Estimates,
    /// The most work of any launch so far.
    largest: u64,
    /// The most bytes that a launch has used, and the largest share of those that each member has room for.
    bytes: usize,
    limits: Vec<f64>,
    /// Since the slabs last changed: the launches, and what each member did in those that were timed.
    launches: u32,
    timings: Vec<Timing>,
    /// The number of launches at which the slabs are next judged.
    review: u32,
    /// Whether the slabs are there only to time a member that had been left out.
    is_trial: bool,
    /// Whether any loop has run in slabs, after which only such loops move them.
    has_slabs: bool,
    last_trial: Instant,
    wait: Duration,
}

/// By member.
#[derive(Clone)]
pub(super) struct Estimates {
    /// Operations a second.
    pub speeds: Vec<f64>,
    pub is_timed: Vec<bool>,
    /// The proportions of the slabs.
    pub shares: Vec<f64>,
}

/// What a member did in a launch, leaving out a block that had to be compiled.
#[derive(Clone, Copy, Default)]
pub(super) struct Timing {
    pub work: f64,
    pub seconds: f64,
}

impl Timing {
    fn speed(&self) -> Option<f64> {
        Some(self.work / self.seconds).filter(|speed| speed.is_normal())
    }
}

/// By member, operations a second. Only their ratios matter, and only until they are measured.
fn guess_speeds(group: &Group) -> Vec<f64> {
    let cpu = CORE * rayon::current_num_threads() as f64;
    let guess = |member: &Backend| member.adapter().map_or(cpu, |adapter| adapter.info.guessed_speed);
    group.members.iter().map(guess).collect()
}

/// In proportion to the speeds that are at least `least` of the best.
fn shares(speeds: &[f64], least: f64) -> Vec<f64> {
    let best = speeds.iter().copied().fold(0.0, f64::max);
    let counted = speeds.iter().map(|speed| if *speed >= least * best { *speed } else { 0.0 });
    let sum: f64 = counted.clone().sum();
    counted.map(|speed| speed / sum).collect()
}

/// The nearest shares that keep within `limits`, or else those that exceed them all alike.
fn limited(shares: Vec<f64>, limits: &[f64]) -> Vec<f64> {
    let pairs = || shares.iter().zip(limits);
    let excess: f64 = pairs().map(|(share, limit)| (share - limit).max(0.0)).sum();
    let slack: f64 = pairs().map(|(share, limit)| (limit - share).max(0.0)).sum();
    match excess {
        0.0 => shares,
        _ if excess >= slack => limits.iter().map(|limit| limit / limits.iter().sum::<f64>()).collect(),
        _ => pairs()
            .map(|(share, limit)| share.min(*limit) + (limit - share).max(0.0) * excess / slack)
            .collect(),
    }
}

impl Balance {
    pub fn new(group: &'static Group) -> Balance {
        let speeds = guess_speeds(group);
        let (shares, members) = (shares(&speeds, COMPARABLE), speeds.len());
        let measured = Measurements {
            estimates: Estimates { speeds, is_timed: vec![false; members], shares },
            largest: u64::MAX,
            bytes: 0,
            limits: vec![1.0; members],
            launches: 0,
            timings: vec![Timing::default(); members],
            review: SETTLING + FEWEST_JUDGED,
            is_trial: false,
            has_slabs: false,
            last_trial: Instant::now(),
            wait: FIRST_WAIT,
        };
        Balance { group, version: AtomicU64::new(0), measured: Mutex::new(measured) }
    }

    pub fn version(&self) -> u64 {
        self.version.load(Relaxed)
    }

    /// What to go by in a launch of `work` operations on `bytes` of arrays.
    pub fn estimates(&self, work: u64, bytes: usize) -> Estimates {
        let measured = &mut *lock(&self.measured);
        if bytes > measured.bytes + measured.bytes / 16 {
            let limit = |member: &Backend| {
                member.adapter().map_or(1.0, |it| (FULLEST * it.info.memory as f64 / bytes as f64).min(1.0))
            };
            (measured.bytes, measured.limits) = (bytes, self.group.members.iter().map(limit).collect());
            let shares = limited(measured.estimates.shares.clone(), &measured.limits);
            if shares != measured.estimates.shares {
                self.adopt(measured, shares);
            }
        }
        if measured.largest == u64::MAX {
            measured.largest = work;
        } else if work / 8 > measured.largest {
            // What was learnt from small loops was mostly the cost of starting them.
            measured.largest = work;
            measured.estimates.speeds = guess_speeds(self.group);
            measured.estimates.is_timed.fill(false);
            self.adopt(measured, shares(&measured.estimates.speeds, COMPARABLE));
        } else if measured.last_trial.elapsed() > measured.wait {
            (measured.last_trial, measured.wait) = (Instant::now(), measured.wait.saturating_mul(8));
            self.retry(measured);
        }
        measured.estimates.clone()
    }

    /// Gives each member that has been left out a little to do.
    fn retry(&self, measured: &mut Measurements) {
        let Estimates { speeds, is_timed, shares } = &mut measured.estimates;
        let (best, mut slabs) = (speeds.iter().copied().fold(0.0, f64::max), shares.clone());
        for member in (0..speeds.len()).filter(|member| shares[*member] == 0.0) {
            slabs[member] = (speeds[member] / best / 2.0).min(NEGLIGIBLE / 2.0);
            (speeds[member], is_timed[member]) = (speeds[member].max(COMPARABLE * best), false);
        }
        if slabs != *shares {
            self.adopt(measured, slabs);
            measured.is_trial = true;
        }
    }

    fn adopt(&self, measured: &mut Measurements, shares: Vec<f64>) {
        (measured.estimates.shares, measured.is_trial) = (limited(shares, &measured.limits), false);
        (measured.launches, measured.review) = (0, SETTLING + FEWEST_JUDGED);
        measured.timings.fill(Timing::default());
        self.version.fetch_add(1, Relaxed);
    }

    /// Learns from a launch of `work` operations whose blocks were assigned by a schedule.
    pub fn learn_from_queue(&self, timings: &[Timing], work: u64) {
        let measured = &mut *lock(&self.measured);
        if measured.has_slabs && work < measured.largest / 8 {
            return;
        }
        let Estimates { speeds, is_timed, .. } = &mut measured.estimates;
        for (member, speed) in timings.iter().enumerate().filter_map(|(n, timing)| Some((n, timing.speed()?)))
        {
            // A great change is of the load, and no noise.
            let is_like = is_timed[member] && (0.5..2.0).contains(&(speed / speeds[member]));
            speeds[member] = if is_like { (speed * speeds[member]).sqrt() } else { speed };
            is_timed[member] = true;
        }
        if !measured.has_slabs {
            self.adopt(measured, shares(&measured.estimates.speeds, NEGLIGIBLE));
        }
    }

    /// Learns from a launch in slabs, whose data come to `bytes`.
    pub fn learn_from_slabs(&self, timings: &[Timing], bytes: usize) {
        let measured = &mut *lock(&self.measured);
        (measured.launches, measured.has_slabs) = (measured.launches.saturating_add(1), true);
        if measured.launches <= SETTLING {
            return;
        }
        for (sum, timing) in measured.timings.iter_mut().zip(timings) {
            *sum = Timing { work: sum.work + timing.work, seconds: sum.seconds + timing.seconds };
        }
        if measured.launches >= measured.review {
            measured.review = measured.review.saturating_mul(2);
            if let Some(better) = measured.better_shares(bytes) {
                self.adopt(measured, better);
            }
        }
    }
}

impl Measurements {
    /// New slabs, if the time that they would have saved since the last change pays for moving to them.
    fn better_shares(&mut self, bytes: usize) -> Option<Vec<f64>> {
        let Estimates { speeds, is_timed, shares: present } = &mut self.estimates;
        // A member that was left out has only a speed from other circumstances, and waits for its trial.
        let timed: Vec<_> = self.timings.iter().map(|timing| timing.speed().unwrap_or(0.0)).collect();
        for (member, speed) in timed.iter().enumerate().filter(|(_, speed)| **speed > 0.0) {
            (speeds[member], is_timed[member]) = (*speed, true);
        }
        let best = timed.iter().copied().reduce(f64::max).filter(|best| *best > 0.0)?;
        let work: f64 = self.timings.iter().map(|timing| timing.work).sum();
        let handovers = HANDOVER * f64::from(self.launches - SETTLING);
        let taken = handovers + self.timings.iter().map(|timing| timing.seconds).fold(0.0, f64::max);
        let split = handovers + work / timed.iter().filter(|speed| **speed >= NEGLIGIBLE * best).sum::<f64>();
        let (seconds, wanted) = match work / best {
            alone if alone <= split * (1.0 + NEGLIGIBLE) => (alone, shares(&timed, 1.0)),
            _ => (split, shares(&timed, NEGLIGIBLE)),
        };
        let fitting = limited(wanted.clone(), &self.limits);
        let slowest =
            fitting.iter().zip(&timed).map(|(share, speed)| share * work / speed).fold(0.0, f64::max);
        let (seconds, wanted) =
            if fitting == wanted { (seconds, wanted) } else { (handovers + slowest, fitting) };
        let moved = wanted.iter().zip(&*present).map(|(new, old)| (new - old).abs()).sum::<f64>() / 2.0;
        let pays = taken - seconds > (WORTHWHILE * taken).max(moved * bytes as f64 / MOVING_RATE);
        (pays || self.is_trial).then_some(wanted)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WORK: f64 = 1e9;

    /// The shares after many launches on two members of these speeds, and how often they changed.
    fn settle(speeds: impl Fn(usize) -> [f64; 2], bytes: usize) -> (Vec<f64>, u64) {
        let balance = Balance::new(Group::get(Group::intern(vec![Backend::Cpu; 2])));
        for launch in 0..1000 {
            let shares = balance.estimates(WORK as u64, 0).shares;
            let timing = |(share, speed)| Timing { work: share * WORK, seconds: share * WORK / speed };
            balance.learn_from_slabs(
                &shares.into_iter().zip(speeds(launch)).map(timing).collect::<Vec<_>>(),
                bytes,
            );
        }
        (lock(&balance.measured).estimates.shares.clone(), balance.version())
    }

    #[test]
    fn slabs_move_once_to_the_devices_speeds_and_noise_leaves_them_there() {
        let noise = |launch: usize| 1.0 + 0.2 * (launch % 2) as f64 - 0.1;
        let (shares, changes) = settle(|launch| [3e11 * noise(launch), 1e11], 1 << 20);
        assert!((shares[0] - 0.75).abs() < 0.01, "{shares:?}");
        assert_eq!(changes, 1);
    }

    #[test]
    fn a_much_slower_device_and_a_short_loop_leave_one_slab() {
        assert_eq!(settle(|_| [2e9, 1e11], 0).0, [0.0, 1.0]);
        assert_eq!(settle(|_| [1e14, 0.9e14], 0).0, [1.0, 0.0]);
    }

    #[test]
    fn no_device_gets_more_than_it_has_room_for_while_another_has_some_left() {
        assert_eq!(limited(vec![1.0, 0.0], &[0.75, 1.0]), [0.75, 0.25]);
        assert_eq!(limited(vec![0.9, 0.1], &[0.125, 0.375]), [0.25, 0.75]);
    }

    #[test]
    fn data_that_would_take_longer_to_move_than_is_lost_stays() {
        assert_eq!(settle(|_| [2e11, 1e11], 1 << 40), (vec![0.5, 0.5], 0));
    }
}
