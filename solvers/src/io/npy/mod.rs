//! NumPy's `.npy` files. Any real or boolean array is read, in either byte order and memory order, as
//! `f64` in C order. npyz and ndarray-npy parse the header with pest, which needs a C compiler
//! and some fifteen more crates, and they want the element type in advance.

mod header;

pub(super) use header::Dtype;

use crate::common::memory;
use crate::{Error, Float, Result};
use header::{Header, MAGIC};
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::Path;

/// An array in C order: the last axis varies fastest.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    /// The length of each axis; empty for a single number.
    pub shape: Vec<usize>,
    /// As many values as the product of `shape`.
    pub data: Vec<f64>,
}

/// Reads the file at `path`.
pub fn read(path: &Path) -> Result<Array> {
    let open = || -> io::Result<(u64, File)> { File::open(path).and_then(|f| Ok((f.metadata()?.len(), f))) };
    let (length, file) = open().map_err(|cause| Error::in_file(path, cause))?;
    decode(BufReader::new(file), length).map_err(|cause| Error::in_file(path, cause))
}

fn decode(mut file: impl Read + Seek, length: u64) -> std::result::Result<Array, Box<dyn std::error::Error>> {
    let Header { dtype, fortran_order, shape } = Header::read(&mut file)?;
    let count: f64 = shape.iter().map(|&n| n as f64).product();
    if shape.iter().try_fold(1usize, |count, &n| count.checked_mul(n)).is_none() {
        return Err(format!("no array can have shape {shape:?}").into());
    }
    let (needed, present) = (count * dtype.size as f64, length.saturating_sub(file.stream_position()?));
    if needed > present as f64 {
        return Err(
            format!("cut short: shape {shape:?} needs {needed} bytes of data, and it has {present}").into()
        );
    }
    memory::require_on_host(count * size_of::<f64>() as f64)?;

    let mut data = vec![0.0; count as usize];
    let mut bytes = vec![0; dtype.size];
    for position in 0..data.len() {
        file.read_exact(&mut bytes)?;
        let index = if fortran_order { c_index(position, &shape) } else { position };
        data[index] = dtype.value(&bytes);
    }
    Ok(Array { shape, data })
}

/// The place in C order of the element at `position` in Fortran order.
pub(super) fn c_index(mut position: usize, shape: &[usize]) -> usize {
    shape.iter().fold(0, |index, &n| {
        let along = position % n;
        position /= n;
        index * n + along
    })
}

/// Writes `data`, which is in C order.
///
/// # Panics
/// If its length is not the product of `shape`.
pub fn write<T: Float>(out: &mut dyn Write, shape: &[usize], data: &[T]) -> io::Result<()> {
    assert_eq!(shape.iter().product::<usize>(), data.len(), "the data does not have shape {shape:?}");
    let order = if cfg!(target_endian = "big") { '>' } else { '<' };
    let axes: String = shape.iter().map(|n| format!("{n},")).collect();
    let header =
        format!("{{'descr': '{order}f{}', 'fortran_order': False, 'shape': ({axes}), }}", size_of::<T>());
    // The format asks that the data begin at a multiple of 64 bytes.
    let preamble = MAGIC.len() + 4;
    let length = (preamble + header.len() + 1).next_multiple_of(64) - preamble;
    out.write_all(MAGIC)?;
    out.write_all(&[1, 0])?;
    out.write_all(&(length as u16).to_le_bytes())?;
    writeln!(out, "{header:width$}", width = length - 1)?;
    out.write_all(bytemuck::cast_slice(data))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(descr: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
        let header = format!("{{'descr': {descr}, 'fortran_order': {fortran}, 'shape': {shape}, }}\n");
        [MAGIC, &[1, 0, header.len() as u8, 0], header.as_bytes(), data].concat()
    }

    fn load(bytes: &[u8]) -> std::result::Result<Array, String> {
        decode(io::Cursor::new(bytes), bytes.len() as u64).map_err(|cause| cause.to_string())
    }

    #[test]
    fn what_is_written_reads_back() {
        let mut bytes = Vec::new();
        write(&mut bytes, &[1, 3], &[1.5f32, -2.0, 0.25]).unwrap();
        assert_eq!(bytes.len() % 64, 12);
        assert_eq!(load(&bytes), Ok(Array { shape: vec![1, 3], data: vec![1.5, -2.0, 0.25] }));
    }

    #[test]
    fn every_dtype_reads_in_both_byte_orders() {
        let cases: [(&str, &[u8], f64); 9] = [
            ("'|b1'", &[1], 1.0),
            ("'|i1'", &[0xfe], -2.0),
            ("'>i2'", &[0xff, 0], -256.0),
            ("'<u2'", &[0xff, 0xff], 65535.0),
            ("'<i8'", &(-7i64).to_le_bytes(), -7.0),
            ("'<f2'", &[0, 0xc1], -2.5),
            ("'>f2'", &[0, 1], 1.0 / (1 << 24) as f64),
            ("'>f4'", &0.75f32.to_be_bytes(), 0.75),
            ("'>f8'", &0.1f64.to_be_bytes(), 0.1),
        ];
        for (descr, bytes, value) in cases {
            assert_eq!(load(&file(descr, "False", "()", bytes)).unwrap().data, [value], "{descr}");
        }
    }

    #[test]
    fn fortran_order_becomes_c_order() {
        let array = load(&file("'|u1'", "True", "(2, 1, 3)", &[0, 3, 1, 4, 2, 5])).unwrap();
        assert_eq!(array.data, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]);
    }

    #[test]
    fn a_bad_file_is_refused_with_its_cause() {
        let cases = [
            (b"x,y\n1,2\n3,4\n".to_vec(), "not a .npy file"),
            (b"PK\x03\x04 and so on".to_vec(), ".npz"),
            (file("'<f8'", "False", "(4000000000, 4000000000)", &[0; 8]), "cut short"),
            (file("'<f8'", "False", "(8000000000, 4000000000, 0)", &[]), "no array"),
            (file("'<c16'", "False", "(1,)", &[0; 16]), "<c16"),
            (file("[('x', '<f8')]", "False", "(1,)", &[0; 8]), "records"),
            (file("'<f8'", "False", "(-1,)", &[]), "shape"),
        ];
        for (bytes, cause) in cases {
            let message = load(&bytes).unwrap_err();
            assert!(message.contains(cause), "{message}");
        }
    }

    #[test]
    fn a_damaged_file_is_refused_or_consistent() {
        let good = file("'<i2'", "True", "(2, 3)", &[7; 12]);
        for at in 0..good.len() {
            assert!(load(&good[..at]).is_err());
            for byte in [0, b'0', b'9', b'\'', b'(', b')', b',', 0xc3, 0xff] {
                let mut damaged = good.clone();
                damaged[at] = byte;
                if let Ok(array) = load(&damaged) {
                    assert_eq!(array.data.len(), array.shape.iter().product::<usize>());
                }
            }
        }
    }
}
