//! Arrays in HDF5 files, MATLAB's v7.3 files among them, with no system library.

use super::checkpoint::Defaults;
use super::npy::{self, Array, Dtype};
use crate::common::{memory, warn};
use crate::{Error, Float, Precision, Result};
use hdf5_pure::{AttrValue, DType, Dataset, Datatype, DatatypeByteOrder, File, FileBuilder, FormatError};
use std::io::{self, Write};
use std::path::Path;

const RESAVE: &str = "save it as float64, with gzip or no compression and h5py's default libver";

/// Reads a dataset of numbers or booleans. One that MATLAB or k-Wave saved has the axes that it had there: both
/// store them reversed.
pub fn read(path: &Path, dataset: &str) -> Result<Array> {
    read_with(path, dataset, Defaults::Current)
}

/// The first release took k-Wave's axes as they are stored, and so do the runs that it began.
pub(crate) fn read_with(path: &Path, dataset: &str, defaults: Defaults) -> Result<Array> {
    decode(path, dataset, defaults).map_err(|cause| match cause.downcast_ref() {
        Some(hdf5_pure::Error::Format(FormatError::InvalidLayoutVersion(version))) => Error::in_file(
            path,
            format!("{dataset} has version {version} of HDF5's layout, which cannot be read; {RESAVE}"),
        ),
        _ => Error::in_file(path, cause),
    })
}

fn decode(
    path: &Path,
    name: &str,
    defaults: Defaults,
) -> std::result::Result<Array, Box<dyn std::error::Error>> {
    if !hdf5_pure::is_hdf5(path)? {
        let advice = match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("mat") => "; save it with -v7.3",
            Some("npz") => "; save the array by itself with numpy.save",
            _ => "",
        };
        return Err(format!("not an HDF5 file{advice}").into());
    }
    let file = File::open_streaming(path)?;
    let dataset = file.dataset(name).map_err(|cause| {
        let (folder, _) = name.rsplit_once('/').unwrap_or_default();
        let group = file.group(folder).unwrap_or_else(|_| file.root());
        let folders = group.groups().unwrap_or_default().into_iter().map(|name| name + "/");
        let present: Vec<_> = group.datasets().unwrap_or_default().into_iter().chain(folders).collect();
        let present =
            if present.is_empty() { String::new() } else { format!("; there is: {}", present.join(", ")) };
        format!("cannot open the dataset {name} ({cause}); links are not followed{present}")
    })?;
    use DType::{Enum, F32, F64, I8, I16, I32, I64, Other, U8, U16, U32, U64};
    match dataset.dtype()? {
        F32 | F64 | I8 | I16 | I32 | I64 | U8 | U16 | U32 | U64 | Enum(_) | Other(_) => {}
        other => return Err(format!("{name} holds {other}, and real numbers are needed").into()),
    }
    let mut shape =
        dataset.shape()?.into_iter().map(usize::try_from).collect::<std::result::Result<Vec<_>, _>>()?;
    // The stored bytes, the numbers, and those again in another order; and a chunk, which may be larger.
    let chunk: f64 = dataset.chunk_shape()?.map_or(0.0, |chunk| chunk.iter().map(|&n| n as f64).product());
    let values: f64 = shape.iter().map(|&n| n as f64).product();
    if values == 0.0 || values.is_nan() {
        return Err(format!("{name} is empty").into());
    }
    memory::require_on_host(3.0 * size_of::<f64>() as f64 * (values + chunk))?;
    let stored = numbers(&dataset).map_err(|cause| format!("cannot read {name} ({cause}); {RESAVE}"))?;
    if stored.len() != shape.iter().product::<usize>() {
        return Err(format!("{name} has {} values, which its shape {shape:?} does not", stored.len()).into());
    }
    let attributes = dataset.attrs().unwrap_or_default();
    if attributes.contains_key("MATLAB_empty") {
        return Err(format!("{name} is empty").into());
    }
    let is_k_waves = attributes.contains_key("domain_type") && attributes.contains_key("data_type");
    if is_k_waves && attributes["domain_type"].as_str() == Some("complex") {
        return Err(format!("{name} is complex, and real numbers are needed").into());
    }
    if is_k_waves && defaults == Defaults::First {
        warn(format!(
            "{}: the axes of {name} are reversed, as when this run began; start anew",
            path.display()
        ));
    }
    if !attributes.contains_key("MATLAB_class") && (!is_k_waves || defaults == Defaults::First) {
        return Ok(Array { shape, data: stored });
    }
    shape.reverse();
    let mut data = vec![0.0; stored.len()];
    stored.into_iter().enumerate().for_each(|(position, value)| data[npy::c_index(position, &shape)] = value);
    Ok(Array { shape, data })
}

/// The library has no half precision. Other floats are decoded here too, since it is built without optimisation.
fn numbers(dataset: &Dataset) -> std::result::Result<Vec<f64>, hdf5_pure::Error> {
    let Datatype::FloatingPoint { size, byte_order, layout } = dataset.datatype()? else {
        return dataset.read_f64();
    };
    let order = if byte_order == DatatypeByteOrder::BigEndian { '>' } else { '<' };
    let is_ieee = matches!((size, layout.exponent_size), (2, 5) | (4, 8) | (8, 11));
    match Dtype::parse(&format!("{order}f{size}")).filter(|_| is_ieee) {
        Some(dtype) => {
            Ok(dataset.read_raw()?.chunks_exact(dtype.size).map(|bytes| dtype.value(bytes)).collect())
        }
        None => dataset.read_f64(),
    }
}

/// A file on its way out.
pub struct Writer(FileBuilder);

impl Writer {
    /// `spacing` becomes an attribute of the file, in metres.
    pub fn new(spacing: &[f64]) -> Self {
        let mut file = FileBuilder::new();
        file.set_attr("spacing", AttrValue::F64Array(spacing.into()));
        file.set_attr("spacing_units", AttrValue::AsciiString("m".into()));
        Self(file)
    }

    /// Adds a dataset, whose values are in C order.
    pub fn add<T: Float>(&mut self, name: &str, units: &str, shape: &[usize], values: &[T]) {
        let datatype = if T::PRECISION == Precision::F32 {
            hdf5_pure::make_f32_type()
        } else {
            hdf5_pure::make_f64_type()
        };
        // Those types are little-endian, as is every target of hetdsl.
        let dataset = self.0.create_dataset(name).with_raw_data(
            datatype,
            bytemuck::cast_slice(values).to_vec(),
            values.len() as u64,
        );
        dataset.with_shape(&shape.iter().map(|&n| n as u64).collect::<Vec<_>>());
        dataset.set_attr("units", AttrValue::AsciiString(units.into()));
    }

    /// Writes the file.
    pub fn finish(self, out: &mut dyn Write) -> io::Result<()> {
        self.0.finish_to(out).map_err(io::Error::other)
    }
}
