//! The default schedule: blocks sized from each device's rate, which shrink toward the end of the loop.

use super::turn::{Take, Turn, Worker, at_least_one};
use crate::split::balance::{COMPARABLE, HANDOVER, NEGLIGIBLE};

/// A block that takes fewer seconds than this loses much of them to being handed out.
const SHORTEST: f64 = 5.0 * HANDOVER;

pub(super) fn next(turn: &Turn) -> Take {
    let (own, total, remaining) = (&turn.workers[turn.worker], turn.total as f64, turn.remaining as f64);
    if turn.remaining == 0 {
        let lags = |other: &Worker| other.busy_for * (1.0 - 2.0 * other.rate / own.rate) > SHORTEST;
        return if turn.workers.iter().any(lags) { Take::Straggler } else { Take::Nothing };
    }
    let best = turn.workers.iter().fold(own, |best, other| if other.rate > best.rate { other } else { best });
    let alone = best.busy_for + remaining / best.rate;
    // Iterations may differ in cost, so a launch that has begun in blocks is not judged short before its tail.
    let is_midway = turn.remaining < turn.total && remaining > total / 16.0;
    let handovers = HANDOVER * (2.0 + alone / SHORTEST).min(30.0);
    let helps = |other: &Worker| {
        let gain = alone * other.rate / (other.rate + best.rate);
        let pays = other.rate >= NEGLIGIBLE * best.rate && other.rate * alone > 1.0;
        let is_unknown = !(other.is_timed && best.is_timed) && other.rate >= COMPARABLE * best.rate;
        !std::ptr::eq(other, best) && (is_unknown || pays && (is_midway || gain > handovers))
    };
    if !turn.workers.iter().any(helps) && std::ptr::eq(own, best) {
        return Take::Iterations(turn.remaining);
    }
    if !helps(own) && !std::ptr::eq(own, best) {
        return Take::Nothing;
    }
    let share = turn.share();
    if !own.is_timed {
        return at_least_one(share * total / 32.0);
    }
    let shortest = own.rate * SHORTEST.max(total / turn.rate_of_all() / 100.0);
    if turn.is_even && turn.workers.iter().all(|worker| worker.is_timed) {
        // A rate then foretells a block's time, so a few long blocks will do. Each has a tail in which cores idle.
        let in_hand: f64 = turn.workers.iter().map(|worker| worker.rate * worker.busy_for).sum();
        let fair = share * (remaining + in_hand);
        return at_least_one((0.7 * fair).max(shortest.min(fair)).max(own.rate * SHORTEST));
    }
    let longest = (share * total / 6.0).max(shortest.min(2.0 * own.done as f64));
    at_least_one((share * remaining / 3.0).max(shortest).min(longest))
}
