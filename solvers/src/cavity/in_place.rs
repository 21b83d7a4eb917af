//! Streaming within one array, by the AA pattern (Bailey, Myre, Walsh, Lilja and Saar, 2009).
//!
//! A link between two cells has two slots, one at each end. In a step each cell takes the arriving population from
//! one of them and leaves the departing one in the same slot, so no two cells meet. The cells use the far slots in
//! one step and the near ones in the next, after which the array is as two steps of `lattice.rs` would leave it.
//!
//! At a wall or an obstacle a cell must find what it left itself, so that link's slots are exchanged before and
//! after a far step. The step then needs no choice of slot: one made by `links` would be free of races only if both
//! ends agreed, which no compiler can know.

use super::Grid;
use super::lattice::{CX, CY, FORWARD, Fluid, OPPOSITE, Q, collide, from_obstacle, from_wall, push};
use hetdsl::{Buffer, Real, offload};

/// Which slot of each link a cell uses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Slots {
    Far,
    Near,
}

/// One time step, on a grid that has room for far slots beyond the walls.
pub fn step<T: Real>(
    populations: &mut Buffer<T>,
    links: &Buffer<u8>,
    slots: Slots,
    grid: Grid,
    fluid: Fluid<T>,
) {
    let bounce = |populations: &mut Buffer<T>| {
        if slots == Slots::Far {
            exchange_at_walls(&mut *populations, grid);
            if !links.is_empty() {
                exchange(populations, links, true, grid);
            }
        }
    };
    bounce(populations);
    collide_in_slots(&mut *populations, links, slots == Slots::Far, grid, fluid);
    bounce(populations);
}

/// Streams without colliding, so that a lone step can use the near slots.
pub fn stream<T: Real>(populations: &mut Buffer<T>, links: &Buffer<u8>, grid: Grid) {
    exchange(populations, links, false, grid);
}

#[offload]
fn collide_in_slots<T: Real>(populations: &mut [T], links: &[u8], far: bool, grid: Grid, fluid: Fluid<T>) {
    let Grid { nx, ny, pitch, plane } = grid;
    let has_obstacles = !links.is_empty();
    for y in 0..ny {
        for x in 0..nx {
            let cell = y * pitch + x;
            let mut f = [T::zero(); Q];
            for q in 0..Q {
                let slot = if far {
                    (q * plane) as isize - CY[q] * pitch as isize - CX[q]
                } else {
                    (OPPOSITE[q] * plane) as isize
                };
                f[q] = populations[cell + slot as usize];
            }
            if y == ny - 1 {
                let closed = if has_obstacles { links[cell] } else { 0 };
                for q in 1..Q {
                    if CY[q] == -1 && !from_wall(q, x, y, nx) && !from_obstacle(q, closed) {
                        f[q] += push(q, fluid);
                    }
                }
            }
            let f = collide(f, fluid);
            for q in 0..Q {
                let slot = if far {
                    (q * plane) as isize - CY[q] * pitch as isize - CX[q]
                } else {
                    (OPPOSITE[q] * plane) as isize
                };
                populations[cell + slot as usize] = f[OPPOSITE[q]];
            }
        }
    }
}

/// Exchanges the two slots of the link by which population `q` arrives at a cell.
#[offload(routine)]
fn exchange_slots<T: Real>(populations: &mut [T], q: usize, x: usize, y: usize, grid: Grid) {
    let Grid { pitch, plane, .. } = grid;
    let (cell, far) = (y * pitch + x, (q * plane) as isize - CY[q] * pitch as isize - CX[q]);
    populations.swap(cell + far as usize, cell + OPPOSITE[q] * plane);
}

/// Exchanges the two slots of each link that leaves the box. It goes by rows, as a step does, so that several devices
/// cut both alike.
#[offload]
fn exchange_at_walls<T: Real>(populations: &mut [T], grid: Grid) {
    let Grid { nx, ny, .. } = grid;
    let share = nx.div_ceil(ny);
    for y in 0..ny {
        // A row takes its share of the links through the floor and the lid, and then its own through the sides.
        for part in 0..=share {
            for q in 1..Q {
                let (side, end) = (if CX[q] == 1 { 0 } else { nx - 1 }, if CY[q] == 1 { 0 } else { ny - 1 });
                if part == share {
                    if CX[q] != 0 && (CY[q] == 0 || y != end) {
                        exchange_slots(populations, q, side, y, grid);
                    }
                } else if CY[q] != 0 && y * share + part < nx {
                    exchange_slots(populations, q, y * share + part, end, grid);
                }
            }
        }
    }
}

/// Exchanges the two slots of each closed link within the box, or of each open one.
#[offload]
fn exchange<T: Real>(populations: &mut [T], links: &[u8], of_closed: bool, grid: Grid) {
    let Grid { nx, ny, pitch, .. } = grid;
    let has_obstacles = !links.is_empty();
    for y in 0..ny {
        for x in 0..nx {
            let closed = if has_obstacles { links[y * pitch + x] } else { 0 };
            if closed != 0 || !of_closed {
                for pair in 0..4 {
                    let q = FORWARD[pair];
                    if from_obstacle(q, closed) == of_closed && !from_wall(q, x, y, nx) {
                        exchange_slots(populations, q, x, y, grid);
                    }
                }
            }
        }
    }
}
