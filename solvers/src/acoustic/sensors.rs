//! What the sensors keep of the pressure, on the device.

use super::case::Case;
use crate::Float;
use hetdsl::{Buffer, Real, offload};

/// An array that the case does not record is empty.
pub struct Sensors<T> {
    /// In the order of memory, as are the sensors in the arrays below.
    cells: Buffer<usize>,
    /// A row for each recorded step.
    pub rows: Buffer<T>,
    pub peak: Buffer<T>,
    /// The sum of the squares, and what rounding has added to it.
    pub squares: Buffer<T>,
    pub surplus: Buffer<T>,
}

/// The sensors in the case's order.
pub struct Readings<T> {
    /// A row for each sensor.
    pub p: Vec<T>,
    pub p_max: Vec<T>,
    pub p_rms: Vec<T>,
}

impl<T: Float> Sensors<T> {
    /// Their kernels are compiled on `p`.
    pub fn new(case: &Case, p: &Buffer<T>) -> Self {
        let (mut cells, record) = (case.sensors.clone(), case.record);
        cells.sort_unstable();
        let (count, zeros) = (cells.len(), |count| Buffer::filled(T::zero(), count));
        let [peak, squares, surplus] =
            [(); 3].map(|()| zeros(if record.p_max || record.p_rms { count } else { 0 }));
        let rows = zeros(if record.p { count * case.recorded_steps() } else { 0 });
        let mut sensors = Self { cells: cells.into(), rows, peak, squares, surplus };
        sensors.listen(0, p);
        sensors.peak.fill(T::neg_infinity());
        [&mut sensors.squares, &mut sensors.surplus].into_iter().for_each(|sum| sum.fill(T::zero()));
        sensors
    }

    /// Records `p` as this `row`.
    pub fn listen(&mut self, row: usize, p: &Buffer<T>) {
        let count = self.cells.len();
        if !self.rows.is_empty() {
            sample(self.rows.slice_mut(row * count..(row + 1) * count), p, &self.cells);
        }
        if !self.peak.is_empty() {
            summarise(&mut self.peak, &mut self.squares, &mut self.surplus, p, &self.cells);
        }
    }

    pub fn readings(&self, case: &Case) -> Readings<T> {
        let (cells, steps) = (&self.cells[..], case.recorded_steps());
        let order: Vec<_> =
            case.sensors.iter().map(|cell| cells.partition_point(|other| other < cell)).collect();
        let (rows, peak, squares) = (&self.rows[..], &self.peak[..], &self.squares[..]);
        let ordered = |is_kept: bool| order.iter().copied().filter(move |_| is_kept);
        Readings {
            p: ordered(case.record.p)
                .flat_map(|at| rows[at..].iter().step_by(cells.len()).copied())
                .collect(),
            p_max: ordered(case.record.p_max).map(|at| peak[at]).collect(),
            p_rms: ordered(case.record.p_rms)
                .map(|at| T::of((squares[at].into() / steps as f64).sqrt()))
                .collect(),
        }
    }
}

#[offload]
fn sample<T: Real>(row: &mut [T], p: &[T], cells: &[usize]) {
    for sensor in 0..row.len() {
        row[sensor] = p[cells[sensor]];
    }
}

/// The squares are summed by Kahan's method, since in `f32` a long run would round the later ones away.
#[offload]
fn summarise<T: Real>(peak: &mut [T], squares: &mut [T], surplus: &mut [T], p: &[T], cells: &[usize]) {
    for sensor in 0..cells.len() {
        let value = p[cells[sensor]];
        peak[sensor] = peak[sensor].max(value);
        let term = value * value - surplus[sensor];
        let sum = squares[sensor] + term;
        surplus[sensor] = (sum - squares[sensor]) - term;
        squares[sensor] = sum;
    }
}
