//! Streaming through local memory. A work-group loads its cells' populations from aligned addresses, and its lanes
//! then take each other's. Only what enters at the group's edges comes straight from the array.

use super::Grid;
use super::lattice::{CX, CY, Fluid, OPPOSITE, Q, collide, from_obstacle, from_wall, push};
use hetdsl::{Real, offload};

/// The cells of a work-group: a piece of a row, or a tile.
const ROW: usize = 256;
const WIDTH: usize = 64;
const HEIGHT: usize = 4;

/// Population `q` of the cell that lies `(dx, dy)` behind `(x, y)`.
#[offload(routine)]
fn behind<T: Real>(from: &[T], q: usize, (x, y): (usize, usize), (dx, dy): (isize, isize), grid: Grid) -> T {
    from[((q * grid.plane + y * grid.pitch + x) as isize - dy * grid.pitch as isize - dx) as usize]
}

/// The rest of a cell's step, as in `lattice.rs`, once its populations have streamed.
#[offload(routine)]
fn finish<T: Real>(
    mut f: [T; Q],
    (x, y): (usize, usize),
    from: &[T],
    to: &mut [T],
    links: &[u8],
    grid: Grid,
    fluid: Fluid<T>,
) {
    let Grid { nx, ny, pitch, plane } = grid;
    let cell = y * pitch + x;
    let closed = if links.is_empty() { 0 } else { links[cell] };
    if x == 0 || x == nx - 1 || y == 0 || y == ny - 1 || closed != 0 {
        for q in 1..Q {
            if from_wall(q, x, y, nx) || from_obstacle(q, closed) {
                f[q] = from[OPPOSITE[q] * plane + cell];
            } else if CY[q] == -1 && y == ny - 1 {
                f[q] = from[OPPOSITE[q] * plane + cell] + push(q, fluid);
            }
        }
    }
    let f = collide(f, fluid);
    for q in 0..Q {
        to[q * plane + cell] = f[q];
    }
}

/// One time step, in which populations move along x through local memory.
#[offload]
pub fn by_rows<T: Real>(from: &[T], to: &mut [T], links: &[u8], grid: Grid, fluid: Fluid<T>) {
    #[offload(gang, vector_length(256))]
    for y in 0..grid.ny {
        for piece in 0..grid.nx.div_ceil(ROW) {
            let mut row = [[T::zero(); ROW]; Q];
            #[offload(vector)]
            for i in 0..ROW {
                let x = (piece * ROW + i).min(grid.nx - 1);
                for q in 0..Q {
                    row[q][i] = behind(from, q, (x, y), (0, CY[q]), grid);
                }
            }
            #[offload(vector)]
            for i in 0..ROW {
                let x = piece * ROW + i;
                if x < grid.nx {
                    let mut f = [T::zero(); Q];
                    for q in 0..Q {
                        let source = i as isize - CX[q];
                        f[q] = if source >= 0 && source < ROW as isize {
                            row[q][source as usize]
                        } else {
                            behind(from, q, (x, y), (CX[q], CY[q]), grid)
                        };
                    }
                    finish(f, (x, y), from, to, links, grid, fluid);
                }
            }
        }
    }
}

/// One time step, in which populations move along both axes through local memory.
#[offload]
pub fn by_tiles<T: Real>(from: &[T], to: &mut [T], links: &[u8], grid: Grid, fluid: Fluid<T>) {
    #[offload(gang, vector_length(256))]
    for band in 0..grid.ny.div_ceil(HEIGHT) {
        for piece in 0..grid.nx.div_ceil(WIDTH) {
            let mut tile = [[[T::zero(); WIDTH]; HEIGHT]; Q];
            #[offload(vector, collapse(2))]
            for j in 0..HEIGHT {
                for i in 0..WIDTH {
                    let (x, y) = ((piece * WIDTH + i).min(grid.nx - 1), (band * HEIGHT + j).min(grid.ny - 1));
                    for q in 0..Q {
                        tile[q][j][i] = behind(from, q, (x, y), (0, 0), grid);
                    }
                }
            }
            #[offload(vector, collapse(2))]
            for j in 0..HEIGHT {
                for i in 0..WIDTH {
                    let (x, y) = (piece * WIDTH + i, band * HEIGHT + j);
                    if x < grid.nx && y < grid.ny {
                        let mut f = [T::zero(); Q];
                        for q in 0..Q {
                            let (column, row) = (i as isize - CX[q], j as isize - CY[q]);
                            f[q] = if column >= 0
                                && column < WIDTH as isize
                                && row >= 0
                                && row < HEIGHT as isize
                            {
                                tile[q][row as usize][column as usize]
                            } else {
                                behind(from, q, (x, y), (CX[q], CY[q]), grid)
                            };
                        }
                        finish(f, (x, y), from, to, links, grid, fluid);
                    }
                }
            }
        }
    }
}
