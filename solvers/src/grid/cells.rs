//! Cells by their place in C order, in which axis 0 varies slowest.

/// The index along each axis of a cell in C order.
pub fn indices(mut cell: usize, shape: &[usize]) -> [usize; 3] {
    let mut indices = [0; 3];
    for (index, n) in indices.iter_mut().zip(shape).rev() {
        (*index, cell) = (cell % n, cell / n);
    }
    indices
}

/// The place in C order of the cell with these indices.
pub fn cell(indices: [usize; 3], shape: &[usize]) -> usize {
    indices.iter().zip(shape).fold(0, |cell, (index, n)| cell * n + index)
}
