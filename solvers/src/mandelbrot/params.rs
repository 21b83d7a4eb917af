//! What defines a picture of the Mandelbrot set, and which values make sense.

use super::escape::Window;
use crate::common::{flag_defaults, require};
use crate::io::flags;
use crate::{Float, Result};
use clap::Args;
use serde::{Deserialize, Serialize};

/// Points are numbered in half steps, in an `i32`.
const MAX_POINTS: usize = 1 << 29;

/// The picture to compute. Each field is also a flag and a JSON key.
#[derive(Args, Clone, Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Params {
    /// Pixels along the real axis
    #[arg(long, default_value_t = 1024, value_parser = flags::whole::<usize>)]
    pub width: usize,
    /// Pixels along the imaginary axis (default: width)
    #[arg(long, value_parser = flags::whole::<usize>)]
    pub height: Option<usize>,
    /// The most iterations for a point
    #[arg(long, default_value_t = 1000, value_parser = flags::whole::<u32>)]
    pub iterations: u32,
    /// The middle of the window
    #[arg(long, value_name = "RE,IM", default_value = "0,0", value_parser = point, allow_hyphen_values = true)]
    pub center: (f64, f64),
    /// Each side of the window is 4 / zoom
    #[arg(long, default_value_t = 1.0)]
    pub zoom: f64,
    /// Average K × K points in each pixel
    #[arg(long, value_name = "K", default_value_t = 1, value_parser = flags::whole::<usize>)]
    pub samples: usize,
    /// Run every iteration for every point, so that all pixels cost the same
    #[arg(long)]
    pub uniform: bool,
}

fn point(text: &str) -> std::result::Result<(f64, f64), String> {
    let expected = "expected two numbers, such as -0.75,0.1";
    let (re, im) = text.split_once(',').ok_or(expected)?;
    // The set lies within 2 of zero, so this is more likely one number with a decimal comma.
    let is_whole = |digits: &str| digits.parse::<i64>().is_ok();
    if is_whole(re)
        && is_whole(im)
        && !im.starts_with(['-', '+'])
        && (im.len() > 1 || re == "-0" && im != "0")
    {
        return Err(format!("it is ambiguous; write {re}.{im},0 or {re}.0,{im}.0"));
    }
    Ok(re.trim().parse().ok().zip(im.trim().parse().ok()).ok_or(expected)?)
}

impl Default for Params {
    fn default() -> Self {
        flag_defaults()
    }
}

impl Params {
    /// The number of rows.
    #[doc(hidden)]
    pub fn height(&self) -> usize {
        self.height.unwrap_or(self.width)
    }

    /// Checks the parameters and rounds them to `T`.
    pub(super) fn window<T: Float>(&self) -> Result<Window<T>> {
        let (&Self { width, iterations, center: (re, im), zoom, samples, .. }, height) =
            (self, self.height());
        for (flag, count) in
            [("width", width), ("height", height), ("samples", samples), ("iterations", iterations as usize)]
        {
            require!(count >= 1, "--{flag} must be at least 1");
        }
        let points = width.max(height).saturating_mul(samples);
        require!(points <= MAX_POINTS, "--width and --height, times --samples, must be at most {MAX_POINTS}");
        require!(
            u32::try_from((samples * samples).saturating_mul(iterations as usize)).is_ok(),
            "--iterations times the square of --samples must be at most {}",
            u32::MAX
        );
        require!(re.abs() <= 1e6 && im.abs() <= 1e6, "--center must be within 1e6 of zero, not {re},{im}");
        require!((1e-6..=1e30).contains(&zoom), "--zoom must be from 1e-6 to 1e30, not {zoom}");

        let half_step = |pixels: usize| 2.0 / zoom / (pixels * samples) as f64;
        let resolved = |pixels, center: f64| 4.0 * half_step(pixels) >= center.abs() * T::epsilon().into();
        require!(
            resolved(width, re) && resolved(height, im),
            "at --zoom {zoom} neighbouring points are the same number; lower --zoom{}",
            if size_of::<T>() == 4 { " or use --precision f64" } else { "" }
        );
        let (center, half_step) =
            ((T::of(re), T::of(im)), (T::of(half_step(width)), T::of(half_step(height))));
        Ok(Window { width, height, samples, center, half_step })
    }
}
