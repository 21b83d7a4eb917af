//! A problem's curves and a number of elements in; closed loops of straight sides out, the outer one first,
//! each with the domain on its left. A boundary that is open, crosses itself or bounds no one region is refused.

use super::plane::{self, Point, Segment};
use super::problem::{Curve, Problem, Shape};
use super::spacing;
use crate::Result;
use std::f64::consts::TAU;

/// A straight piece of the boundary: a side of a line or a polygon, or one element of a circle.
pub struct Side {
    pub ends: Segment,
    /// The given u or q at each end.
    pub values: [f64; 2],
    /// The ends of its elements, as shares of its length from 0 to 1.
    pub cuts: Vec<f64>,
    /// The length of the curve that it stands for, over its own.
    pub stretch: f64,
    pub curve: usize,
}

pub fn loops(problem: &Problem, elements: usize) -> Result<Vec<Vec<Side>>> {
    let (gap, mut cuts) = (problem.gap(), spacing::cuts(problem, elements)?.into_iter());
    let chains: Vec<_> =
        problem.curves.iter().enumerate().map(|(index, curve)| sides(curve, index, &mut cuts)).collect();
    if let Some(side) =
        chains.iter().flatten().find(|side| plane::distance(side.ends[0], side.ends[1]) <= gap)
    {
        let cause = format!(
            "a side at {} has no length; remove the repeated point, or enlarge the curve",
            show(side.ends[0])
        );
        return Err(problem.error_in(side.curve, cause));
    }
    let loops = join(problem, chains, gap)?;
    require_no_crossing(problem, &loops, gap)?;
    nest(problem, loops)
}

fn sides(
    Curve { shape, values, .. }: &Curve,
    curve: usize,
    cuts: &mut impl Iterator<Item = Vec<f64>>,
) -> Vec<Side> {
    match *shape {
        Shape::Chain(ref points) => (1..points.len())
            .zip(cuts)
            .map(|(k, cuts)| Side {
                ends: [points[k - 1], points[k]],
                values: [values[k - 1], values[k]],
                cuts,
                stretch: 1.0,
                curve,
            })
            .collect(),
        Shape::Circle { center: [x, y], radius } => {
            let corner = |share: f64| {
                [x + radius * (TAU * share.fract()).cos(), y + radius * (TAU * share.fract()).sin()]
            };
            let chord = |ends: &[f64]| {
                let half_angle = TAU * (ends[1] - ends[0]) / 2.0;
                Side {
                    ends: [corner(ends[0]), corner(ends[1])],
                    values: [values[0]; 2],
                    cuts: vec![0.0, 1.0],
                    stretch: half_angle / half_angle.sin(),
                    curve,
                }
            };
            cuts.next().expect("each circle has cuts").windows(2).map(chord).collect()
        }
    }
}

fn reverse(chain: &mut [Side]) {
    chain.reverse();
    for side in chain {
        side.ends.reverse();
        side.values.reverse();
        side.cuts = side.cuts.iter().rev().map(|share| 1.0 - share).collect();
    }
}

fn ends(chain: &[Side]) -> Segment {
    [chain[0].ends[0], chain[chain.len() - 1].ends[1]]
}

/// Joins chains end to end, in any order and direction.
fn join(problem: &Problem, chains: Vec<Vec<Side>>, gap: f64) -> Result<Vec<Vec<Side>>> {
    let meet = |a, b| plane::distance(a, b) <= gap;
    let is_closed = |chain: &Vec<Side>| meet(ends(chain)[0], ends(chain)[1]);
    let (mut loops, mut open): (Vec<_>, Vec<_>) = chains.into_iter().partition(is_closed);
    while let Some(mut chain) = open.pop() {
        while !is_closed(&chain) {
            let end = ends(&chain)[1];
            let Some(next) = open.iter().position(|other| ends(other).iter().any(|&tip| meet(tip, end)))
            else {
                let tips = open.iter().flat_map(|other| ends(other));
                let nearest = tips.fold(ends(&chain)[0], |a, b| {
                    if plane::distance(a, end) < plane::distance(b, end) { a } else { b }
                });
                let cause = format!(
                    "the boundary is open: no line goes on from {}; the nearest free end is {}",
                    show(end),
                    show(nearest)
                );
                return Err(problem.error_in(chain[chain.len() - 1].curve, cause));
            };
            let mut next = open.remove(next);
            if !meet(ends(&next)[0], end) {
                reverse(&mut next);
            }
            chain.extend(next);
        }
        loops.push(chain);
    }
    Ok(loops)
}

/// Sweeps along x, so that each side is tried only against those that overlap it there.
fn require_no_crossing(problem: &Problem, loops: &[Vec<Side>], gap: f64) -> Result<()> {
    let mut sides = Vec::new();
    for sides_of_loop in loops {
        let following = sides_of_loop.iter().cycle().skip(1);
        sides.extend(
            sides_of_loop.iter().zip(following).map(|(side, next)| (plane::bounds(side.ends), side, next)),
        );
    }
    sides.sort_by(|(a, ..), (b, ..)| a[0][0].total_cmp(&b[0][0]));
    for (k, &([low, high], one, after_one)) in sides.iter().enumerate() {
        let overlapping = sides[k + 1..].iter().take_while(|(bounds, ..)| bounds[0][0] <= high[0] + gap);
        for &(_, other, after_other) in
            overlapping.filter(|(bounds, ..)| bounds[0][1] <= high[1] + gap && low[1] <= bounds[1][1] + gap)
        {
            let meeting = if std::ptr::eq(after_one, other) {
                folds_back(one.ends, other.ends, gap)
            } else if std::ptr::eq(after_other, one) {
                folds_back(other.ends, one.ends, gap)
            } else {
                plane::meeting(one.ends, other.ends, gap)
            };
            if let Some(point) = meeting {
                let (first, second) = (one.curve.min(other.curve), one.curve.max(other.curve));
                let Curve { name, line, .. } = &problem.curves[first];
                let whom = if first == second { "itself".into() } else { format!("`{name}` (line {line})") };
                let chords = if one.stretch.max(other.stretch) > 1.0 {
                    "; if the true circle does not, raise --elements"
                } else {
                    ""
                };
                let name = &problem.curves[second].name;
                let cause =
                    format!("the boundary crosses itself: `{name}` meets {whom} at {}{chords}", show(point));
                return Err(problem.error_in(second, cause));
            }
        }
    }
    Ok(())
}

/// Sides that follow each other share a corner, and must share no more.
fn folds_back(first: Segment, second: Segment, gap: f64) -> Option<Point> {
    (plane::touches(first, second[1], gap) || plane::touches(second, first[0], gap)).then_some(second[0])
}

/// Puts the outer loop first and anticlockwise, and the holes clockwise.
fn nest(problem: &Problem, mut loops: Vec<Vec<Side>>) -> Result<Vec<Vec<Side>>> {
    let area =
        |sides: &[Side]| sides.iter().map(|side| plane::cross(side.ends, sides[0].ends[0])).sum::<f64>();
    loops.sort_by_cached_key(|sides| std::cmp::Reverse(area(sides).abs().to_bits()));
    for (k, hole) in loops.iter().enumerate().skip(1) {
        let encloses =
            |larger: &&Vec<Side>| plane::encloses(larger.iter().map(|side| side.ends), hole[0].ends[0]);
        let name = |sides: &[Side]| &problem.curves[sides[0].curve].name;
        let place = match loops[1..k].iter().find(encloses) {
            Some(other) => format!("inside the hole `{}`", name(other)),
            None if encloses(&&loops[0]) => continue,
            None => format!("outside `{}`", name(&loops[0])),
        };
        let cause = format!(
            "`{}` lies {place}; the domain must be one region, within one outer boundary",
            name(hole)
        );
        return Err(problem.error_in(hole[0].curve, cause));
    }
    for (k, sides) in loops.iter_mut().enumerate() {
        if (area(sides) > 0.0) != (k == 0) {
            reverse(sides);
        }
    }
    Ok(loops)
}

/// With enough digits to tell points apart that are not one, and too few to show rounding.
fn show(point: Point) -> String {
    let [x, y] = point.map(|x| format!("{x:.11e}").parse().unwrap_or(x));
    format!("({x}, {y})")
}
