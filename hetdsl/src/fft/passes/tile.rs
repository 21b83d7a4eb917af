//! The shape of a pass, and where each of its points lies in the array and in the tile.
//!
//! Point `(i·mids + m)·cols + j` of a line is in row `i` of a matrix. The stages transform over `i`, then `m`, then
//! `j`, after which that place holds the frequency `i + rows·(m + mids·j)`.

use crate::{Buffer, Real};
use hetdsl_macros::offload;
use num_complex::Complex;

/// The numbers in a tile, in `f32` and in `f64`. One fits the 48 KB of local memory that GPUs have.
pub const TILES: [usize; 2] = [4368, 2184];
/// The same for the first pass of a real grid, so that a kernel can have two tiles.
pub const FIRST_TILES: [usize; 2] = [2304, 1152];

/// The lanes of a gang whose tile has so many numbers: about one for each butterfly of the largest radix.
pub const fn lanes(tile: usize) -> usize {
    if tile > 4096 { 256 } else { 128 }
}

/// The one of `tiles` that is for `T`.
pub const fn tile_for<T: Real>(tiles: [usize; 2]) -> usize {
    tiles[size_of::<T>() / size_of::<f64>()]
}

/// Calls a kernel with the one of `$tiles` that is for `$real`. A const argument cannot be computed from a type.
macro_rules! with_tile {
    ($tiles:expr, $($kernel:ident)::+ <$real:ty> $arguments:tt) => {
        if const { size_of::<$real>() == size_of::<f32>() } {
            $($kernel)::+::<$real, { $tiles[0] }> $arguments
        } else {
            $($kernel)::+::<$real, { $tiles[1] }> $arguments
        }
    };
}
pub(in crate::fft) use with_tile;

/// Transforms along the middle axis of an array of shape `[any, rows·mids·cols, inner]`.
#[offload]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pass {
    /// The radix of the first stage.
    pub rows: usize,
    /// The radix of the middle stage. It is 1 unless the pass is a plan's last.
    pub mids: usize,
    /// The radix of the last stage.
    pub cols: usize,
    /// The lines in a tile.
    pub width: usize,
    /// The distance between two points of a line.
    pub inner: usize,
    /// How many frequencies the earlier passes along this axis have told apart.
    pub groups: usize,
    /// Whether neighbouring lanes take the rows of neighbouring lines, even if each line is contiguous.
    pub(super) interleaves_rows: bool,
}

/// A pass with its table.
pub struct Tiled<T> {
    /// Its shape.
    pub pass: Pass,
    /// A factor for each point, for after the first stage; one for each point of a row, for after the middle stage;
    /// and `groups` lines of factors, by which the lines of the array are first multiplied in turn.
    pub roots: Buffer<Complex<T>>,
}

/// The ways to cut a line into strands.
#[offload]
#[derive(Clone, Copy)]
pub enum Kind {
    /// For the first stage.
    Column,
    /// For the middle stage.
    Middle,
    /// For the last stage. Its points are frequencies.
    Row,
    /// One of the frequencies that are kept of real cells.
    Stored,
}

/// A gang's work in one pass: the lines from `block·width` on, of an array that has so many `lines`.
#[offload]
#[derive(Clone, Copy)]
pub struct Gang {
    pub(super) pass: Pass,
    pub(super) block: usize,
    pub(super) lines: usize,
}

/// A lane's work in one stage: the points `index + k·stride`, for `k` below `len`, of a `line` of a gang's tile.
#[offload]
#[derive(Clone, Copy)]
pub struct Strand {
    pub(super) gang: Gang,
    pub(super) line: usize,
    pub(super) index: usize,
    stride: usize,
    /// How many points it has.
    pub len: usize,
}

#[offload]
impl Pass {
    /// The length of a line.
    pub fn points(self) -> usize {
        self.rows * self.mids * self.cols
    }

    /// How many frequencies of a real line are stored.
    pub fn kept(self) -> usize {
        self.points() / 2 + 1
    }

    /// Whether neighbouring lanes take neighbouring points of one line, rather than neighbouring lines.
    pub fn is_lengthwise(self) -> bool {
        self.inner < 8
    }

    /// How many gangs cover an array of `size` numbers.
    pub fn blocks(self, size: usize) -> usize {
        (size / self.points()).div_ceil(self.width)
    }

    /// One of those.
    pub fn gang(self, block: usize, size: usize) -> Gang {
        Gang { pass: self, block, lines: size / self.points() }
    }

    /// How many strands of a kind a line has, and how many points each has.
    fn cut(self, kind: Kind) -> (usize, usize) {
        match kind {
            Kind::Column => (self.mids * self.cols, self.rows),
            Kind::Middle => (self.rows * self.cols, self.mids),
            Kind::Row => (self.rows * self.mids, self.cols),
            Kind::Stored => (self.kept(), 1),
        }
    }

    /// A place in the tile. Strides are padded to be odd, so that lanes use different banks.
    pub(super) fn slot(self, line: usize, row: usize, column: usize) -> usize {
        let pitch = (self.mids * self.cols) | 1;
        if self.is_lengthwise() {
            line * ((self.rows * pitch) | self.interleaves_rows as usize) + row * pitch + column
        } else {
            (row * pitch + column) * self.width + line
        }
    }
}

#[offload]
impl Gang {
    /// How many strands of a kind its tile has.
    pub fn strands(self, kind: Kind) -> usize {
        self.pass.width * self.pass.cut(kind).0
    }

    /// One of those.
    pub fn strand(self, kind: Kind, item: usize) -> Strand {
        let (pass, (count, len)) = (self.pass, self.pass.cut(kind));
        let is_along = pass.is_lengthwise() && !(pass.interleaves_rows && matches!(kind, Kind::Row));
        let (line, index) =
            if is_along { (item / count, item % count) } else { (item % pass.width, item / pass.width) };
        Strand { gang: self, line, index, stride: count, len }
    }
}

#[offload]
impl Strand {
    /// Its `k`-th point, counted along its line.
    pub fn point(self, k: usize) -> usize {
        self.index + k * self.stride
    }

    /// Its line, counted through the whole array.
    pub(super) fn array_line(self) -> usize {
        self.gang.block * self.gang.pass.width + self.line
    }

    /// Whether the array has its line. The last tile may reach past the array's end.
    pub fn is_inside(self) -> bool {
        self.array_line() < self.gang.lines
    }

    /// Where the array has its `k`-th point.
    pub fn place(self, k: usize) -> usize {
        let (line, pass) = (self.array_line(), self.gang.pass);
        (line / pass.inner * pass.points() + self.point(k)) * pass.inner + line % pass.inner
    }

    /// [`Spectrum::entry`] of that point, in a plan's last pass. A line lies along one axis, so the other axes'
    /// entries are found once for all its points.
    pub fn entry(self, spectrum: Spectrum, axis: usize, k: usize) -> usize {
        let varies = spectrum.entry(axis, 0) != spectrum.entry(axis, 1);
        spectrum.entry(axis, self.place(if varies { k } else { 0 }))
    }
}

/// A spectrum in C order. Values that belong to an axis are kept in one table, axis after axis.
#[offload]
#[derive(Clone, Copy, Debug)]
pub struct Spectrum {
    /// How many frequencies it stores along each axis.
    pub shape: [usize; 3],
}

impl Spectrum {
    /// The spectrum that has these frequencies along each axis.
    pub fn of(frequencies: &[Vec<usize>]) -> Self {
        Self { shape: std::array::from_fn(|axis| frequencies.get(axis).map_or(1, Vec::len)) }
    }
}

#[offload]
impl Spectrum {
    /// How many waves it has.
    pub fn size(self) -> usize {
        self.shape[0] * self.shape[1] * self.shape[2]
    }

    /// Where such a table has the value of `wave` along `axis`.
    pub fn entry(self, axis: usize, wave: usize) -> usize {
        let [nx, ny, nz] = self.shape;
        match axis {
            0 => wave / (ny * nz),
            1 => nx + wave / nz % ny,
            _ => nx + ny + wave % nz,
        }
    }
}
