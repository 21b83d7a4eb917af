//! Whether a grid resolves its flow and, where it does not, the flags that will.

use super::{Case, Velocity};
use crate::common::warn;
use crate::{Error, Float};

/// Both collisions are stable up to about Re = 14·nx, and accurate at this many.
const CELL_REYNOLDS: f64 = 8.0;
/// Boundary layers are about 1/√Re thick. With one cell across them the centre lines are some 0.05 off, with two
/// 0.02, and with three 0.01.
const CELLS_IN_A_LAYER: [f64; 3] = [1.0, 2.0, 3.0];
/// A sound flow zigzags by up to 0.13 of the lid's speed, at the lid's corners. The jolt of the start adds to that
/// until the lid has crossed the cavity.
const ZIGZAG: f64 = 0.2;
const ZIGZAG_AT_THE_START: f64 = 0.5;
/// The transits of the lid in which the boundary layers form.
const FORMING: f64 = 10.0;
/// Past this relaxation time the walls slip by a visible share of a cell.
const SLIPPING_TAU: f64 = 2.0;

/// Warns of a case whose result will be rough, before it is computed.
pub fn warn_ahead(case: &Case) {
    if case.tau() > SLIPPING_TAU {
        warn(format!(
            "at a lid speed of {} the relaxation time is {:.1}, too long for a right flow; start anew without --lid",
            case.lid,
            case.tau()
        ));
    } else if cells_in_a_layer(case) < CELLS_IN_A_LAYER[1] {
        warn(format!(
            "{} cells are too few for an accurate flow at Re {}; {}",
            case.nx,
            case.re,
            advice(case)
        ));
    }
}

/// Fails if the flow after `steps` is the lattice's and not the fluid's.
pub fn require_resolved<T: Float>(
    case: &Case,
    velocity: Velocity<T>,
    steps: u64,
    is_steady: bool,
) -> crate::Result<()> {
    let transits = steps as f64 * case.lid / case.nx as f64;
    let zigzag = zigzag(velocity.ux, case.nx).max(zigzag(velocity.uy, case.nx));
    // A flow that creeps cannot be unstable, and goes round small obstacles as sharply as they are drawn.
    let may_be_noise = case.re > 4.0 * case.nx as f64 || case.tau() > SLIPPING_TAU;
    if may_be_noise && zigzag > if transits < 1.0 { ZIGZAG_AT_THE_START } else { ZIGZAG } {
        Err(failure(
            case,
            &format!("the flow is noise, which zigzags by {zigzag:.2} of the lid's speed from cell to cell"),
        ))
    } else if cells_in_a_layer(case) < CELLS_IN_A_LAYER[0] && (is_steady || transits >= FORMING) {
        Err(failure(case, "the flow's boundary layers are thinner than a cell"))
    } else {
        Ok(())
    }
}

pub fn failure(case: &Case, what: &str) -> Error {
    Error::Run(format!("{what}, at a relaxation time of {:.4}; {}", case.tau(), advice(case)))
}

fn cells_in_a_layer(case: &Case) -> f64 {
    case.nx as f64 / case.re.sqrt()
}

fn advice(case: &Case) -> String {
    let needed = (case.re / CELL_REYNOLDS).max(CELLS_IN_A_LAYER[2] * case.re.sqrt()).ceil() as usize;
    let has_odd_lid = case.lid != case.suitable_lid();
    if has_odd_lid && needed <= case.nx {
        return "start anew without --lid".into();
    }
    // If the grid would do for an empty square, this cavity has narrower places.
    let [nx, ny] = case.enlarged(if needed > case.nx { needed } else { 2 * case.nx });
    format!("use --nx {nx} --ny {ny}{}, or lower --re", if has_odd_lid { " without --lid" } else { "" })
}

/// The largest swing that repeats down, up and down again over four cells of a row or a column.
fn zigzag<T: Float>(field: &[T], nx: usize) -> f64 {
    let swing = |cell: usize, stride: usize| {
        let [a, b, c]: [f64; 3] =
            [0, 1, 2].map(|k| (field[cell + (k + 1) * stride] - field[cell + k * stride]).into());
        if a * b < 0.0 && b * c < 0.0 { a.abs().min(b.abs()).min(c.abs()) } else { 0.0 }
    };
    let along_rows = (0..field.len()).step_by(nx).flat_map(|row| row..row + nx.saturating_sub(3));
    let along_columns = (0..field.len().saturating_sub(3 * nx)).map(|cell| swing(cell, nx));
    along_rows.map(|cell| swing(cell, 1)).chain(along_columns).fold(0.0, f64::max)
}
