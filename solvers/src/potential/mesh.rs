//! A problem and a number of elements in, the elements out: in the user's units, and scaled for the kernels.

use super::integrals::Element;
use super::plane::{self, Point};
use super::problem::Shape;
use super::{Problem, outline};
use crate::common::{memory, require, warn};
use crate::{Float, Result};
use hetdsl::Buffer;
use std::ops::Range;

/// A product with the matrix of this many elements takes minutes on a large GPU.
const MAX_ELEMENTS: usize = 1 << 22;
/// With q given everywhere, inflow and outflow may differ by this share, as rounded inputs do.
const IMBALANCE: f64 = 1e-3;
/// With fewer chords than this, a circle's flux is off by about a per cent.
const FEWEST_CHORDS: usize = 16;

/// What is given on an element.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Condition {
    /// The potential.
    U(f64),
    /// Its derivative along the outward normal.
    Q(f64),
}

/// One straight element of the boundary, with the domain on its left.
#[derive(Clone, Copy, Debug)]
pub struct Panel {
    ends: [Point; 2],
    /// The length of the curve that it stands for.
    arc: f64,
    pub(super) curve: usize,
    /// What is given on it.
    pub condition: Condition,
}

impl Panel {
    /// Where it begins and ends.
    pub fn ends(&self) -> [[f64; 2]; 2] {
        self.ends
    }

    /// Where its equation holds.
    pub fn middle(&self) -> [f64; 2] {
        plane::along(self.ends, 0.5)
    }

    /// The distance between its ends.
    pub fn length(&self) -> f64 {
        plane::distance(self.ends[0], self.ends[1])
    }

    /// The unit vector out of the domain.
    pub fn normal(&self) -> [f64; 2] {
        let [from, to] = self.ends;
        [to[1] - from[1], from[0] - to[0]].map(|d| d / self.length())
    }
}

/// A checked boundary, cut into elements.
#[derive(Clone, Debug)]
pub struct Mesh {
    panels: Vec<Panel>,
    /// The panels of each closed loop, the outer one first.
    pub(super) loops: Vec<Range<usize>>,
    /// Each curve's name.
    pub(super) names: Vec<String>,
}

impl Problem {
    /// Cuts the boundary into exactly `elements` elements. It is an error if the boundary is open, crosses
    /// itself or does not bound one region, or if q is given everywhere and its integral is not zero.
    pub fn mesh(&self, elements: usize) -> Result<Mesh> {
        if elements > MAX_ELEMENTS {
            memory::require(&[4.0 * (elements as f64).powi(2)], 0.0)?;
        }
        require!(elements <= MAX_ELEMENTS, "--elements must be at most {MAX_ELEMENTS}");
        let names = self.curves.iter().map(|curve| curve.name.clone()).collect();
        let mut mesh = Mesh { panels: Vec::new(), loops: Vec::new(), names };
        for sides in outline::loops(self, elements)? {
            let first = mesh.panels.len();
            for outline::Side { ends, values: [from, to], cuts, stretch, curve } in sides {
                let condition = if self.curves[curve].fixed { Condition::U } else { Condition::Q };
                mesh.panels.extend(cuts.windows(2).map(|cut| {
                    let arc = stretch * plane::distance(ends[0], ends[1]) * (cut[1] - cut[0]);
                    let condition = condition(from + (cut[0] + cut[1]) / 2.0 * (to - from));
                    Panel {
                        ends: [cut[0], cut[1]].map(|share| plane::along(ends, share)),
                        arc,
                        curve,
                        condition,
                    }
                }));
            }
            mesh.loops.push(first..mesh.panels.len());
        }
        mesh.require_balance().map_err(|error| self.error(error))?;
        let mut counts = vec![0; self.curves.len()];
        mesh.panels.iter().for_each(|panel| counts[panel.curve] += 1);
        let circles =
            self.curves.iter().zip(counts).filter(|(curve, _)| matches!(curve.shape, Shape::Circle { .. }));
        if let Some((curve, count @ ..FEWEST_CHORDS)) = circles.min_by_key(|circle| circle.1) {
            warn(format!("`{}` has only {count} elements; raise --elements or its share", curve.name));
        }
        Ok(mesh)
    }
}

/// The units that the kernels work in.
///
/// With ln r for a kernel, the system is singular at the one size of a shape for which its logarithmic capacity
/// is 1. Whatever fits in a unit square has a capacity under 0.6.
#[derive(Clone, Copy)]
pub struct Units {
    origin: Point,
    pub length: f64,
    pub potential: f64,
    /// Taken from every u, which changes no q. What is left is about as large as its own variation.
    pub offset: f64,
}

impl Units {
    pub fn point<T: Float>(self, point: Point) -> [T; 2] {
        [0, 1].map(|k| T::of((point[k] - self.origin[k]) / self.length))
    }

    pub fn gradient(self) -> f64 {
        self.potential / self.length
    }

    fn element<T: Float>(self, panel: &Panel) -> Element<T> {
        let (fixed, given) = match panel.condition {
            Condition::U(u) => (true, (u - self.offset) / self.potential),
            Condition::Q(q) => (false, q / self.gradient()),
        };
        let ([nx, ny], length) = (panel.normal().map(T::of), T::of(panel.length() / self.length));
        Element { middle: self.point(panel.middle()), tangent: [-ny, nx], length, fixed, given: T::of(given) }
    }
}

impl Mesh {
    /// The elements, loop by loop, the outer one first.
    pub fn panels(&self) -> &[Panel] {
        &self.panels
    }

    /// Replaces each element's condition, for values that a file cannot express.
    pub fn set_conditions(&mut self, condition: impl Fn(&Panel) -> Condition) {
        self.panels.iter_mut().for_each(|panel| panel.condition = condition(panel));
    }

    /// The lowest and the highest coordinates.
    pub fn bounds(&self) -> [[f64; 2]; 2] {
        plane::bounds(self.panels.iter().map(|panel| panel.ends[0]))
    }

    /// Whether only q is given, which leaves a constant in u open.
    pub fn is_floating(&self) -> bool {
        self.panels.iter().all(|panel| matches!(panel.condition, Condition::Q(_)))
    }

    pub(super) fn perimeter(&self) -> f64 {
        self.panels.iter().map(Panel::length).sum()
    }

    pub(super) fn units(&self) -> Units {
        let (bounds, length) = (self.bounds(), plane::size(self.bounds()));
        let given = self.panels.iter().filter_map(|panel| match panel.condition {
            Condition::U(u) => Some(u),
            Condition::Q(_) => None,
        });
        let [low, high] = [f64::min, f64::max].map(|pick| given.clone().reduce(pick).unwrap_or(0.0));
        let offset = 0f64.clamp(low, high);
        let magnitude = |panel: &Panel| match panel.condition {
            Condition::U(u) => (u - offset).abs(),
            Condition::Q(q) => q.abs() * length,
        };
        let largest = self.panels.iter().map(magnitude).fold(0.0, f64::max);
        Units {
            origin: plane::along(bounds, 0.5),
            length,
            potential: if largest > 0.0 { largest } else { 1.0 },
            offset,
        }
    }

    /// The elements as the kernels take them.
    pub(super) fn elements<T: Float>(&self) -> Buffer<Element<T>> {
        let units = self.units();
        self.panels.iter().map(|panel| units.element(panel)).collect::<Vec<_>>().into()
    }

    pub(super) fn require_balance(&self) -> Result<()> {
        let (mut inward, mut outward) = (0.0, 0.0);
        for panel in &self.panels {
            let Condition::Q(q) = panel.condition else { return Ok(()) };
            *(if q < 0.0 { &mut inward } else { &mut outward }) += q.abs() * panel.arc;
        }
        require!(
            f64::abs(outward - inward) <= IMBALANCE * f64::max(outward, inward),
            "there is no solution: only q is given, so its integral must be zero, but {inward:.6} flows in and \
             {outward:.6} out; balance them, or give u somewhere"
        );
        Ok(())
    }
}
