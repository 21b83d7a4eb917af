//! Where an array's elements lie in host memory, and where they lie on a device.
//!
//! On a device an ndarray is *packed*: its axes keep their order and direction, but any gaps are closed. What lies
//! in a gap may be another view's, so it is neither read nor written.

use std::ptr::copy_nonoverlapping;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Layout {
    /// This many adjacent elements.
    Row(usize),
    Strided {
        rank: usize,
        dims: [usize; Layout::MOST_AXES],
        strides: [isize; Layout::MOST_AXES],
    },
}

#[derive(Clone, Copy)]
pub(crate) enum Direction {
    Pack,
    Unpack,
}

impl Layout {
    /// As many as ndarray has types for.
    pub const MOST_AXES: usize = 6;

    pub fn strided(lens: &[usize], steps: &[isize]) -> Option<Layout> {
        let (rank, mut dims, mut strides) = (lens.len(), [0; Layout::MOST_AXES], [0; Layout::MOST_AXES]);
        dims.get_mut(..rank)?.copy_from_slice(lens);
        strides[..rank].copy_from_slice(steps);
        Some(Layout::Strided { rank, dims, strides })
    }

    /// Elements in logical order, with no gaps.
    pub fn standard(dims: &[usize]) -> Option<Layout> {
        dims.iter().try_fold(1isize, |all, &len| all.checked_mul(len.try_into().ok()?))?;
        Layout::strided(
            dims,
            &(1..=dims.len())
                .map(|inner| dims[inner..].iter().product::<usize>() as isize)
                .collect::<Vec<_>>(),
        )
    }

    pub fn is_standard(&self) -> bool {
        let step = |stride: usize, axis| {
            (self.dim(axis) <= 1 || self.host_stride(axis) == stride as isize)
                .then(|| stride * self.dim(axis))
        };
        (0..self.rank()).rev().try_fold(1, step).is_some()
    }

    pub fn rank(&self) -> usize {
        match self {
            Layout::Row(_) => 1,
            Layout::Strided { rank, .. } => *rank,
        }
    }

    pub fn dim(&self, axis: usize) -> usize {
        match self {
            Layout::Row(len) => *len,
            Layout::Strided { dims, .. } => dims[axis],
        }
    }

    pub fn host_stride(&self, axis: usize) -> isize {
        match self {
            Layout::Row(_) => 1,
            Layout::Strided { strides, .. } => strides[axis],
        }
    }

    /// The axes along which the address changes: not those of one element, nor those that are broadcast.
    fn moving(&self) -> impl Iterator<Item = usize> {
        (0..self.rank()).filter(|axis| self.dim(*axis) > 1 && self.host_stride(*axis) != 0)
    }

    /// Orders axes from the innermost out.
    fn depth(&self, axis: usize) -> (usize, usize) {
        (self.host_stride(axis).unsigned_abs(), axis)
    }

    /// The stride when packed.
    pub fn stride(&self, axis: usize) -> isize {
        if self.dim(axis) <= 1 {
            return self.host_stride(axis);
        }
        let inner = self.moving().filter(|other| self.depth(*other) < self.depth(axis));
        self.host_stride(axis).signum() * inner.map(|other| self.dim(other)).product::<usize>() as isize
    }

    /// The number of elements when packed.
    pub fn span(&self) -> usize {
        if let Layout::Row(len) = self {
            return *len;
        }
        let is_empty = (0..self.rank()).any(|axis| self.dim(axis) == 0);
        if is_empty { 0 } else { self.moving().map(|axis| self.dim(axis)).product() }
    }

    /// The index of the first element when packed.
    pub fn origin(&self) -> usize {
        self.moving().map(|axis| (self.dim(axis) - 1) * self.stride(axis).min(0).unsigned_abs()).sum()
    }

    /// The index of the first element, counted from the lowest address in host memory.
    pub fn host_origin(&self) -> usize {
        self.moving().map(|axis| (self.dim(axis) - 1) * self.host_stride(axis).min(0).unsigned_abs()).sum()
    }

    /// How many elements lie between the host's lowest and highest, gaps included.
    pub fn host_span(&self) -> usize {
        let reach = self.moving().map(|axis| (self.dim(axis) - 1) * self.host_stride(axis).unsigned_abs());
        if self.span() == 0 { 0 } else { 1 + reach.sum::<usize>() }
    }

    /// How far the element at `packed` is from the host's first.
    pub fn host_offset(&self, packed: usize) -> isize {
        match self {
            Layout::Row(_) => packed as isize,
            _ => self
                .index_of(packed)
                .into_iter()
                .enumerate()
                .map(|(axis, index)| index as isize * self.host_stride(axis))
                .sum(),
        }
    }

    /// Whether packing changes nothing, so that host memory can be copied as it is.
    pub fn is_packed(&self) -> bool {
        self.span() == 0 || self.moving().all(|axis| self.stride(axis) == self.host_stride(axis))
    }

    /// The index that a user would write for the element at `packed`.
    pub fn index_of(&self, packed: usize) -> Vec<usize> {
        let along = |axis| {
            let steps = packed.checked_div(self.stride(axis).unsigned_abs()).unwrap_or(0) % self.dim(axis);
            if self.stride(axis) < 0 { self.dim(axis) - 1 - steps } else { steps }
        };
        (0..self.rank()).map(along).collect()
    }

    /// Copies the elements, of `size` bytes, between the host array that begins at `first` and `packed`.
    ///
    /// # Safety
    /// `first` must lead to an array of this layout and `packed` to room for `span` elements. The one that is
    /// copied to must be writable.
    pub unsafe fn copy(&self, direction: Direction, size: usize, first: *mut u8, packed: *mut u8) {
        if self.span() == 0 {
            return;
        }
        let mut axes: Vec<_> = self.moving().collect();
        axes.sort_by_key(|axis| std::cmp::Reverse(self.depth(*axis)));
        // The innermost axes that have no gaps are copied as one run.
        let mut run = size;
        while let Some(axis) = axes.pop_if(|axis| self.host_stride(*axis) * size as isize == run as isize) {
            run *= self.dim(axis);
        }
        let step =
            |axis| (self.dim(axis), [self.host_stride(axis), self.stride(axis)].map(|s| s * size as isize));
        let steps: Vec<_> = axes.into_iter().map(step).collect();
        for_each_run(&steps, [first, packed.wrapping_add(self.origin() * size)], &|[host, packed]| {
            match direction {
                // SAFETY: by the caller's promise, since the run is made of the array's elements.
                Direction::Pack => unsafe { copy_nonoverlapping(host, packed, run) },
                // SAFETY: as above.
                Direction::Unpack => unsafe { copy_nonoverlapping(packed, host, run) },
            }
        });
    }
}

/// Walks two addresses together. Each step is an axis's length, and its stride in bytes for each address.
fn for_each_run(steps: &[(usize, [isize; 2])], addresses: [*mut u8; 2], visit: &impl Fn([*mut u8; 2])) {
    let Some(((dim, strides), inner)) = steps.split_first() else { return visit(addresses) };
    for index in 0..*dim as isize {
        for_each_run(inner, [0, 1].map(|side| addresses[side].wrapping_offset(index * strides[side])), visit);
    }
}
