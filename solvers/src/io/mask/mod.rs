//! Which cells of a rectangle are marked, from a picture or an array.

mod drawing;

pub use drawing::Ink;

use super::npy;
use crate::common::memory;
use crate::{Error, Result};
use png::{Decoder, Transformations};
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

/// At least one cell.
pub struct Mask {
    pub width: usize,
    pub height: usize,
    /// In rows from the bottom up.
    pub marked: Vec<bool>,
}

impl Mask {
    /// Reads what is drawn in a PNG, the right way up, or the non-zero elements of a `.npy` array whose row 0 is at
    /// the bottom. The contents tell which it is.
    pub fn read(path: &Path, ink: Ink) -> Result<Self> {
        let mut start = Vec::new();
        let peeked = File::open(path).and_then(|file| file.take(4).read_to_end(&mut start));
        peeked.map_err(|cause| Error::in_file(path, cause))?;
        let mask = match start[..] {
            [0x89, b'P', b'N', b'G'] => from_png(path, ink),
            [0x93, ..] | [b'P', b'K', ..] => from_array(npy::read(path)?),
            _ => Err("a mask must be a PNG picture or a .npy array, and this is neither".into()),
        };
        mask.map_err(|cause| Error::in_file(path, cause))
    }
}

type Decoded = std::result::Result<Mask, Box<dyn std::error::Error>>;

fn from_array(npy::Array { shape, data }: npy::Array) -> Decoded {
    let &[height @ (1..), width @ (1..)] = &shape[..] else {
        return Err(format!("a mask must have rows and columns, and this has shape {shape:?}").into());
    };
    if let Some(at) = data.iter().position(|value| value.is_nan()) {
        return Err(format!("element [{}, {}] is NaN; use 0 and 1", at / width, at % width).into());
    }
    Ok(Mask { width, height, marked: data.iter().map(|&value| value != 0.0).collect() })
}

fn from_png(path: &Path, ink: Ink) -> Decoded {
    let damaged = |cause| format!("the PNG is damaged: {cause}");
    let mut decoder = Decoder::new(BufReader::new(File::open(path)?));
    decoder.set_transformations(Transformations::normalize_to_color8());
    let (width, height) = decoder.read_header_info().map_err(damaged)?.size();
    let (width, height) = (width as usize, height as usize);
    // Up to four channels, the colours as seen, their strengths, an order of them, and the mask.
    memory::require_on_host(18.0 * width as f64 * height as f64)?;
    let mut reader = decoder.read_info().map_err(damaged)?;
    let mut pixels = vec![0; reader.output_buffer_size().ok_or("the picture is too large")?];
    let frame = reader.next_frame(&mut pixels).map_err(damaged)?;
    if (frame.width as usize, frame.height as usize) != (width, height) {
        return Err("the animation's first frame does not fill it; save a still picture".into());
    }
    let channels = frame.color_type.samples();
    let marked = drawing::marked(&pixels[..width * height * channels], channels, width, ink)?;
    Ok(Mask { width, height, marked: marked.chunks(width).rev().flatten().copied().collect() })
}
