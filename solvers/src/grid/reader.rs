//! A case file's entries in; a grid's extents, its fields and its masks out, each checked.

use super::cells::{cell, indices};
use super::field::Field;
use crate::common::memory;
use crate::io::checkpoint::Defaults;
use crate::io::entry::{Entry, Section};
use crate::io::{hdf5, npy};
use crate::{Error, Result};
use std::cell::RefCell;
use std::path::{Path, PathBuf};

/// No quantity comes near this in SI units, and an `f32` holds it with room to spare.
pub const LARGEST: f64 = 1e30;
/// The fields, each as large as an array that is read, that may have to be derived from it at one time.
const DERIVED: f64 = 4.0;

/// The finite numbers that a quantity may take, in words and as a test.
pub type Allowed = (&'static str, fn(f64) -> bool);
pub const FINITE: Allowed = ("finite", |_| true);
pub const POSITIVE: Allowed = ("positive", |x| x > 0.0);
pub const NOT_NEGATIVE: Allowed = ("zero or positive", |x| x >= 0.0);

/// The `shape` and the `spacing` of a `[grid]`.
pub fn extents(grid: Section) -> Result<(Vec<usize>, Vec<f64>)> {
    let (lengths, steps) = (grid.need("shape")?, grid.need("spacing")?);
    let shape: Vec<_> = lengths.items().into_iter().map(Entry::count).collect::<Result<_>>()?;
    if !(1..=3).contains(&shape.len()) {
        return Err(lengths.must_be("one, two or three lengths"));
    }
    let spacing = match steps.number() {
        Some(_) => vec![steps.positive()?; shape.len()],
        None => steps.items().into_iter().map(Entry::positive).collect::<Result<_>>()?,
    };
    if spacing.len() != shape.len() {
        return Err(steps.must_be(&format!("a number, or a list of {} like the shape", shape.len())));
    }
    Ok((shape, spacing))
}

/// Reads the fields of one grid.
pub struct Reader<'a> {
    shape: &'a [usize],
    defaults: Defaults,
    files: RefCell<Vec<PathBuf>>,
}

impl<'a> Reader<'a> {
    pub fn new(shape: &'a [usize], defaults: Defaults) -> Self {
        Self { shape, defaults, files: RefCell::default() }
    }

    /// The files that the arrays came from.
    pub fn into_files(self) -> Vec<PathBuf> {
        self.files.into_inner()
    }

    /// A number or an array of the grid's shape.
    pub fn read(&self, entry: Entry, (wanted, allows): Allowed) -> Result<Field> {
        let fault = |x: f64| match x {
            _ if !x.is_finite() || !allows(x) => Some(wanted),
            _ => (x.abs() > LARGEST).then_some("between ±1e30"),
        };
        let name = match (entry.number(), entry.text()) {
            (Some(x), _) => {
                return fault(x).map_or(Ok(Field::uniform(x)), |wanted| Err(entry.must_be(wanted)));
            }
            (_, Some(name)) if !entry.is_quoted_number() && !name.trim().is_empty() => name,
            _ => return Err(entry.must_be(r#"a number, "file.npy" or "file.h5:/dataset""#)),
        };
        let npy::Array { shape, data } = self.array(entry, name)?;
        // MATLAB has no arrays of fewer than two axes.
        let squeezed = |shape: &[usize]| shape.iter().copied().filter(|&n| n != 1).collect::<Vec<_>>();
        let (found, wanted_shape) = (squeezed(&shape), squeezed(self.shape));
        if found != wanted_shape && data.len() != 1 {
            let hint = if found.iter().eq(wanted_shape.iter().rev()) {
                "; transpose it, for axis 0 is x"
            } else {
                ""
            };
            return Err(entry
                .error(format_args!("has shape {shape:?} in {name}, and the grid {:?}{hint}", self.shape)));
        }
        memory::require_on_host(DERIVED * size_of_val(&data[..]) as f64)?;
        match data.iter().enumerate().find_map(|(cell, &x)| Some((cell, fault(x)?))) {
            None => Ok(Field(data)),
            Some((cell, wanted)) => {
                let place = &indices(cell, self.shape)[..self.shape.len()];
                Err(entry
                    .error(format_args!("must be {wanted}, but {name} has {:?} at {place:?}", data[cell])))
            }
        }
    }

    /// The mask's non-zero cells, with x varying fastest.
    pub fn points(&self, entry: Entry) -> Result<Vec<usize>> {
        let mask = self.read(entry, FINITE)?;
        if mask.is_uniform() && self.shape.iter().any(|&n| n > 1) {
            return Err(entry.must_be("an array of the grid's shape"));
        }
        let mut marked: Vec<_> = (0..mask.0.len())
            .filter(|&cell| mask.0[cell] != 0.0)
            .map(|cell| indices(cell, self.shape))
            .collect();
        marked.sort_by_key(|&[x, y, z]| [z, y, x]);
        Ok(marked.into_iter().map(|indices| cell(indices, self.shape)).collect())
    }

    /// The same, for a mask that must mark something.
    pub fn some_points(&self, entry: Entry) -> Result<Vec<usize>> {
        let points = self.points(entry)?;
        if points.is_empty() { Err(entry.error("marks no cell: all its values are 0")) } else { Ok(points) }
    }

    /// The array that `name` stands for. A relative path starts from the case file's folder.
    pub fn array(&self, entry: Entry, name: &str) -> Result<npy::Array> {
        let beside = |file: &str| {
            let path = entry.source.path.with_file_name("").join(file);
            self.files.borrow_mut().push(path.clone());
            path
        };
        let extension = Path::new(name).extension().map(|extension| extension.to_ascii_lowercase());
        let array = match (extension.as_ref().and_then(|extension| extension.to_str()), name.rsplit_once(':'))
        {
            (Some("h5" | "hdf5" | "mat"), _) => {
                Err(Error::Input(format!("name a dataset, as in \"{name}:/{}\"", entry.key)))
            }
            (Some("npy"), _) | (_, None) => npy::read(&beside(name)),
            (_, Some((file, dataset))) => hdf5::read_with(&beside(file), dataset, self.defaults),
        };
        array.map_err(|cause| entry.error(format_args!("cannot be read: {cause}")))
    }
}
