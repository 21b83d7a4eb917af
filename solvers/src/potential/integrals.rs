//! Laplace's equation by constant boundary elements: ½u = Ĥu − Gq, where G integrates ln(r)/2π over an element
//! and Ĥ its normal derivative. Elements in; the linear system, and the field inside, out.
//!
//! Each element has one unknown: q where u is given, else u. Rows are divided by their diagonal entries.

use hetdsl::{Real, offload};
use std::f64::consts::TAU;

/// A straight element. The domain is on its left, so the outward normal is its tangent turned to the right.
#[offload]
#[derive(Clone, Copy)]
pub struct Element<T> {
    pub middle: [T; 2],
    pub tangent: [T; 2],
    pub length: T,
    /// Whether u is given, and not q.
    pub fixed: bool,
    pub given: T,
}

/// An element as a point sees it: its middle is `s` along its tangent and `h` along its normal.
#[offload]
#[derive(Clone, Copy)]
struct View<T> {
    s: T,
    h: T,
    length: T,
}

#[offload]
impl<T: Real> View<T> {
    fn new(element: Element<T>, point: [T; 2]) -> Self {
        let ([tx, ty], dx, dy) =
            (element.tangent, element.middle[0] - point[0], element.middle[1] - point[1]);
        View { s: dx * tx + dy * ty, h: dx * ty - dy * tx, length: element.length }
    }

    /// How far along the tangent the nearer end is.
    fn near(self) -> T {
        self.s.abs() - T::of(0.5) * self.length
    }

    /// The angle that the element subtends, which is 2πĤ.
    fn angle(self) -> T {
        (self.h * self.length).atan2(self.near() * (self.near() + self.length) + self.h * self.h)
    }

    /// ln(r at the farther end / r at the nearer). A difference of logarithms would lose it for a distant element.
    fn log_ratio(self) -> T {
        let near_squared = self.near() * self.near() + self.h * self.h;
        T::of(0.5) * (T::of(2.0) * self.s.abs() * self.length / near_squared).ln_1p()
    }

    /// ∫ ln r, which is 2πG.
    fn log_integral(self, angle: T, log_ratio: T) -> T {
        let far = self.near() + self.length;
        self.length * (T::of(0.5) * (far * far + self.h * self.h).ln() - T::one())
            + self.near() * log_ratio
            + self.h * angle
    }
}

/// What multiplies element `j`'s q, or else its u, in the equation at `point`; times 2π.
#[offload(routine)]
fn coefficient<T: Real>(point: [T; 2], j: Element<T>, of_q: bool, on_diagonal: bool) -> T {
    let view = View::new(j, point);
    let angle = view.angle();
    if of_q {
        view.log_integral(angle, view.log_ratio())
    } else if on_diagonal {
        T::of(TAU / 2.0)
    } else {
        -angle
    }
}

/// The entry of the matrix in row `i` and column `j`, before scaling.
///
/// Where only q is given, a constant added to u solves the problem too. A multiple `anchor` of ∮u in every
/// equation takes that freedom away.
#[offload(routine)]
fn entry<T: Real>(i: Element<T>, j: Element<T>, on_diagonal: bool, anchor: T) -> T {
    coefficient(i.middle, j, j.fixed, on_diagonal) + anchor * j.length
}

/// Moves what is given to the right-hand side.
#[offload]
pub fn right_side<T: Real>(elements: &[Element<T>], b: &mut [T], anchor: T) {
    for i in 0..b.len() {
        let row = elements[i];
        let mut sum = T::zero();
        for j in 0..elements.len() {
            let column = elements[j];
            if column.given != T::zero() {
                sum -= coefficient(row.middle, column, !column.fixed, i == j) * column.given;
            }
        }
        b[i] = sum / entry(row, row, true, anchor);
    }
}

/// What each row is multiplied by.
#[offload]
pub fn row_scales<T: Real>(elements: &[Element<T>], scales: &mut [T], anchor: T) {
    for i in 0..scales.len() {
        scales[i] = T::one() / entry(elements[i], elements[i], true, anchor);
    }
}

/// Fills `block` with the matrix's rows from `first` on.
#[offload]
pub fn assemble<T: Real>(elements: &[Element<T>], scales: &[T], block: &mut [T], first: usize, anchor: T) {
    let n = elements.len();
    for i in 0..block.len() / n {
        for j in 0..n {
            block[i * n + j] =
                scales[first + i] * entry(elements[first + i], elements[j], first + i == j, anchor);
        }
    }
}

/// y = Ax, with each entry computed as it is needed.
#[offload]
pub fn product_without_matrix<T: Real>(
    elements: &[Element<T>],
    scales: &[T],
    x: &[T],
    y: &mut [T],
    anchor: T,
) {
    for i in 0..y.len() {
        let mut sum = T::zero();
        for j in 0..x.len() {
            sum += entry(elements[i], elements[j], i == j, anchor) * x[j];
        }
        y[i] = scales[i] * sum;
    }
}

/// u, ∂u/∂x and ∂u/∂y at each point, from u, q and ∂u/∂s on each element. Outside the domain they are NaN.
///
/// ∇Ĥ is integrated by parts into ∇G turned a right angle, acting on ∂u/∂s. The steps in u between elements
/// would otherwise show as vortices near the boundary.
#[offload]
pub fn interior<T: Real>(
    elements: &[Element<T>],
    boundary: &[[T; 3]],
    points: &[[T; 2]],
    field: &mut [[T; 3]],
) {
    for i in 0..points.len() {
        let (mut winding, mut potential, mut gx, mut gy) = (T::zero(), T::zero(), T::zero(), T::zero());
        for j in 0..elements.len() {
            let ([u, q, slope], [tx, ty]) = (boundary[j], elements[j].tangent);
            let view = View::new(elements[j], points[i]);
            let (angle, log_ratio) = (view.angle(), view.log_ratio());
            winding += angle;
            potential += angle * u - view.log_integral(angle, log_ratio) * q;

            let log_ratio = log_ratio.copysign(view.s);
            let (along, out) = (log_ratio * q + angle * slope, angle * q - log_ratio * slope);
            gx += along * tx + out * ty;
            gy += along * ty - out * tx;
        }
        let scale = if winding > T::of(TAU / 2.0) { T::of(1.0 / TAU) } else { T::nan() };
        field[i] = [scale * potential, scale * gx, scale * gy];
    }
}
