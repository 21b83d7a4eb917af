//! A problem's curves and a number of elements in; where each side and each circle is cut out.
//!
//! Unless the curves have shares, elements are spread by the root of each side's length, and made finer near small
//! features: a thin wire, a short electrode, a narrow gap. The field there varies over the distance to the feature,
//! so an element is at most a tenth of that.

use super::plane::{self, Point, Segment};
use super::problem::{Problem, Shape};
use crate::Result;
use std::collections::BinaryHeap;
use std::f64::consts::TAU;

/// The elements of a boundary that has no small features. Any other number scales all parts of the mesh alike.
const USUAL_ELEMENTS: usize = 1025;
/// The most that are taken unasked. Their matrix is 512 MiB in `f64`.
const MOST_UNASKED: usize = 1 << 13;
/// Elements along a stretch as long as its distance from a feature.
const FINENESS: f64 = 10.0;
/// A vertex is no corner if the boundary turns by less than 20° there.
const STRAIGHT_ON: f64 = -0.94;

/// A side of a line or a polygon, or a whole circle.
#[derive(Clone, Copy)]
enum Piece {
    Side(Segment),
    Circle(Point, f64),
}

impl Piece {
    /// The point at `share` of the way along.
    fn at(self, share: f64) -> Point {
        match self {
            Self::Side(ends) => plane::along(ends, share),
            Self::Circle([x, y], radius) => {
                [x + radius * (TAU * share).cos(), y + radius * (TAU * share).sin()]
            }
        }
    }

    fn length(self) -> f64 {
        match self {
            Self::Side([a, b]) => plane::distance(a, b),
            Self::Circle(_, radius) => TAU * radius,
        }
    }

    fn nearest(self, point: Point) -> Point {
        match self {
            Self::Side(ends) => plane::nearest(ends, point),
            Self::Circle([x, y], _) => self.at((point[1] - y).atan2(point[0] - x) / TAU),
        }
    }

    fn distance(self, point: Point) -> f64 {
        plane::distance(self.nearest(point), point)
    }
}

/// A place near which the field varies over a length `size`.
#[derive(Clone, Copy)]
struct Feature {
    place: Point,
    size: f64,
}

/// The elements that a piece wants, summed along it: pairs of a share of its length and the elements up to there.
struct Demand(Vec<(f64, f64)>);

impl Demand {
    /// `even` is what the piece would get with no feature near.
    fn new(piece: Piece, even: f64, features: &[Feature]) -> Self {
        let wanted =
            |feature: &Feature, distance: f64| FINENESS * piece.length() / distance.max(feature.size);
        let near: Vec<_> =
            features.iter().filter(|feature| wanted(feature, piece.distance(feature.place)) > even).collect();
        if near.is_empty() {
            return Self(vec![(0.0, 0.0), (1.0, even)]);
        }
        let (mut sums, mut share, mut sum) = (vec![(0.0, 0.0)], 0.0, 0.0);
        while share < 1.0 {
            let point = piece.at(share);
            let density = near
                .iter()
                .map(|feature| wanted(feature, plane::distance(point, feature.place)))
                .fold(even, f64::max);
            let next = f64::min(share + 0.25 / density, 1.0);
            (share, sum) = (next, sum + density * (next - share));
            sums.push((share, sum));
        }
        Self(sums)
    }

    fn total(&self) -> f64 {
        self.0[self.0.len() - 1].1
    }

    /// The `count` + 1 shares of its length that part it into stretches of equal demand.
    fn cuts(&self, count: usize) -> Vec<f64> {
        let cut = |k: usize| {
            let part = k as f64 / count as f64;
            if self.0.len() == 2 || k == count {
                return part;
            }
            let sum = part * self.total();
            let next = self.0.partition_point(|entry| entry.1 < sum).clamp(1, self.0.len() - 1);
            let ((from, below), (to, above)) = (self.0[next - 1], self.0[next]);
            from + (to - from) * (sum - below) / (above - below)
        };
        (0..=count).map(cut).collect()
    }
}

/// The number of elements for a problem that names none.
pub fn suitable_elements(problem: &Problem) -> usize {
    let (pieces, demands) = demands(problem);
    let wanted: f64 = demands.iter().map(Demand::total).sum();
    (wanted.round() as usize).clamp(USUAL_ELEMENTS, MOST_UNASKED).max(pieces.iter().map(least).sum())
}

/// The cuts of each side of a chain and of each circle, in order, for `total` elements in all.
pub fn cuts(problem: &Problem, total: usize) -> Result<Vec<Vec<f64>>> {
    let (pieces, demands) = demands(problem);
    let mut counts: Vec<_> = pieces.iter().map(least).collect();
    let least: usize = counts.iter().sum();
    if total < least {
        return Err(problem
            .error(format!("this boundary needs at least {least} elements, not {total}; raise --elements")));
    }
    // Each further element goes where there are fewest for the demand. Positive floats sort as their bits do.
    let claim = |piece: usize, count: usize| ((demands[piece].total() / count as f64).to_bits(), piece);
    let mut claims: BinaryHeap<_> =
        counts.iter().enumerate().map(|(piece, &count)| claim(piece, count)).collect();
    for _ in least..total {
        let mut first = claims.peek_mut().expect("a problem has a curve");
        counts[first.1] += 1;
        *first = claim(first.1, counts[first.1]);
    }
    Ok(demands.iter().zip(counts).map(|(demand, count)| demand.cuts(count)).collect())
}

fn least(piece: &Piece) -> usize {
    if matches!(piece, Piece::Circle(..)) { 3 } else { 1 }
}

fn demands(problem: &Problem) -> (Vec<Piece>, Vec<Demand>) {
    let (mut pieces, mut weights) = (Vec::new(), Vec::new());
    for curve in &problem.curves {
        let first = pieces.len();
        match curve.shape {
            Shape::Chain(ref points) => {
                pieces.extend(points.windows(2).map(|ends| Piece::Side([ends[0], ends[1]])))
            }
            Shape::Circle { center, radius } => pieces.push(Piece::Circle(center, radius)),
        }
        // By the root of its length, a short side gets fewer elements than a long one, but finer ones. A circle
        // counts as four sides.
        let own = pieces[first..]
            .iter()
            .map(|piece| piece.length().sqrt() * if least(piece) == 1 { 1.0 } else { 2.0 });
        let sum: f64 = own.clone().sum();
        weights.extend(own.map(|weight| curve.share.map_or(weight, |share| share * (weight / sum))));
    }
    // The search is quadratic, and so many sides are short ones already.
    let is_graded = problem.curves[0].share.is_none() && pieces.len() <= MOST_UNASKED;
    let features = if is_graded { features(problem, &pieces) } else { Vec::new() };
    let scale = USUAL_ELEMENTS as f64 / weights.iter().sum::<f64>();
    let demands = pieces
        .iter()
        .zip(weights)
        .map(|(&piece, weight)| Demand::new(piece, scale * weight, &features))
        .collect();
    (pieces, demands)
}

fn features(problem: &Problem, pieces: &[Piece]) -> Vec<Feature> {
    let gap = problem.gap();
    let mut features = Vec::new();
    for place in corners(problem, gap) {
        let clearance = pieces.iter().map(|piece| piece.distance(place)).filter(|&distance| distance > gap);
        // The field is singular at a corner, so elements go on shrinking within its clearance.
        features.extend(clearance.reduce(f64::min).map(|clearance| Feature { place, size: clearance / 4.0 }));
    }
    for curve in &problem.curves {
        match curve.shape {
            Shape::Chain(ref points) if points.first() == points.last() => {
                let bounds = plane::bounds(points.iter().copied());
                features.push(Feature { place: plane::along(bounds, 0.5), size: plane::size(bounds) / 2.0 });
            }
            Shape::Chain(_) => {}
            Shape::Circle { center, radius } => {
                features.push(Feature { place: center, size: radius });
                // Where a circle nearly touches something, the gap doubles within about √(gap·radius).
                for place in pieces.iter().map(|piece| piece.nearest(center)) {
                    let clearance = (plane::distance(place, center) - radius).abs();
                    let is_narrow = gap < clearance && clearance < radius / 4.0;
                    features.extend(is_narrow.then(|| Feature { place, size: (clearance * radius).sqrt() }));
                }
            }
        }
    }
    // Below its coordinates' rounding, a walk past a feature would make no headway.
    let resolved = |Feature { place: [x, y], size }| Feature {
        place: [x, y],
        size: size.max(gap).max(1e-14 * x.hypot(y)),
    };
    features.into_iter().map(resolved).collect()
}

/// The vertices at which the boundary turns sharply, or what is given on it jumps.
fn corners(problem: &Problem, gap: f64) -> Vec<Point> {
    let mut ends = Vec::new();
    for curve in &problem.curves {
        let Shape::Chain(points) = &curve.shape else { continue };
        for (own, other) in (1..points.len()).flat_map(|k| [(k - 1, k), (k, k - 1)]) {
            let (place, length) = (points[own], plane::distance(points[own], points[other]));
            let direction = [0, 1].map(|axis| (points[other][axis] - place[axis]) / length);
            ends.push((place, direction, (curve.fixed, curve.values[own])));
        }
    }
    let goes_on = |&&(place, [dx, dy], given): &&(Point, Point, _)| {
        ends.iter().any(|&(other, [ex, ey], theirs)| {
            theirs == given && dx * ex + dy * ey < STRAIGHT_ON && plane::distance(place, other) <= gap
        })
    };
    ends.iter().filter(|end| !goes_on(end)).map(|end| end.0).collect()
}
