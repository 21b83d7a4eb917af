//! A white plotters canvas with a built-in font, encoded as PNG.

use plotters::coord::Shift;
use plotters::prelude::*;
use std::io::{self, Write};
use std::sync::Once;

pub const FONT: &str = "sans-serif";

pub type Area<'a> = DrawingArea<BitMapBackend<'a>, Shift>;
pub type Drawn = Result<(), Box<dyn std::error::Error + Send + Sync>>;

/// Writes what `draw` puts on a canvas of `size` pixels.
pub fn png(out: &mut dyn Write, size: (u32, u32), draw: impl FnOnce(&Area) -> Drawn) -> io::Result<()> {
    static REGISTER: Once = Once::new();
    REGISTER.call_once(|| {
        let registered = plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular());
        assert!(registered.is_ok(), "the built-in font is valid");
    });
    let mut pixels = vec![u8::MAX; 3 * size.0 as usize * size.1 as usize];
    draw(&BitMapBackend::with_buffer(&mut pixels, size).into_drawing_area()).map_err(io::Error::other)?;

    let mut encoder = png::Encoder::new(out, size.0, size.1);
    encoder.set_color(png::ColorType::Rgb);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&pixels)?;
    Ok(writer.finish()?)
}
