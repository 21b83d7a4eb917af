//! A picture's pixels in; which of them are drawn on its background out.
//!
//! The background is the lightest colour, as seen on white. A pixel's strength is its largest difference from that
//! in red, green or blue. Dark pixels are always drawn. Any other is drawn if it has over half the strength of the
//! shape whose edge it is on, so a smoothed edge counts as where it was meant, in any colour.

use std::cmp::Reverse;

/// A shape with less than this share of the picture's greatest strength is a speck, as JPEG leaves them.
const FAINTEST_SHARE: f64 = 0.125;
/// A strength, of 255, that cannot be seen.
const INVISIBLE: u8 = 4;

/// Which pixels count as drawn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ink {
    Any,
    /// As the first release had it, for the runs that it began.
    Dark,
}

/// `pixels` has rows of `width` from the top down, with `channels` bytes each: grey or RGB, and perhaps alpha.
pub fn marked(pixels: &[u8], channels: usize, width: usize, ink: Ink) -> Result<Vec<bool>, String> {
    let raw = || pixels.chunks(channels);
    let mut marked: Vec<_> = raw().map(|pixel| darkness(pixel) > 0.5).collect();
    if ink == Ink::Dark || !marked.contains(&false) {
        return Ok(marked);
    }
    let paper = on_white(raw().min_by(|a, b| darkness(a).total_cmp(&darkness(b))).expect("there is a pixel"));
    let strength =
        |pixel| on_white(pixel).into_iter().zip(paper).map(|(a, b)| a.abs_diff(b)).fold(0, u8::max);
    let strengths: Vec<_> = raw().map(strength).collect();
    let faintest = FAINTEST_SHARE * f64::from(strengths.iter().copied().fold(0, u8::max));
    let faintest = INVISIBLE.max(faintest as u8);
    let peaks = peaks(&strengths, width);
    let is_light_shape = |k: usize| !marked[k] && peaks[k] > faintest && strengths[k] > peaks[k] / 2;
    let light: Vec<_> = (0..marked.len()).filter(|&k| is_light_shape(k)).collect();

    if 2 * light.len() > marked.len() && marked.contains(&true) {
        let (k, [r, g, b]) = (light[0], on_white(&pixels[light[0] * channels..][..channels]));
        return Err(format!(
            "most of the picture is neither dark nor its lightest colour, so it could be solid or fluid, as is \
             #{r:02x}{g:02x}{b:02x} at x = {}, y = {}; draw the solid black and the fluid white",
            k % width,
            k / width
        ));
    }
    light.into_iter().for_each(|k| marked[k] = true);
    if !marked.contains(&true) && raw().any(|pixel| pixel != &pixels[..channels]) {
        return Err(
            "what is drawn cannot be told from the background, as seen on white; draw it darker".into()
        );
    }
    Ok(marked)
}

/// For each pixel on a slope, the greatest strength that a climb from it reaches. Any other keeps its own.
fn peaks(strengths: &[u8], width: usize) -> Vec<u8> {
    let mut order: Vec<_> = (0..strengths.len()).filter(|&k| strengths[k] > 0).collect();
    order.sort_unstable_by_key(|&k| Reverse(strengths[k]));
    let mut peaks = strengths.to_vec();
    for k in order {
        for (stride, index, length) in [(1, k % width, width), (width, k / width, strengths.len() / width)] {
            let (before, after) = ((index > 0).then(|| k - stride), (index + 1 < length).then(|| k + stride));
            // A pale shape may touch a dark one, so a slope needs a paler pixel, or the picture's edge, behind it.
            for (behind, ahead) in [(before, after), (after, before)] {
                let falls = behind.is_none_or(|behind| strengths[behind] < strengths[k]);
                if let Some(ahead) = ahead.filter(|&ahead| falls && strengths[ahead] > strengths[k]) {
                    peaks[k] = peaks[k].max(peaks[ahead]);
                }
            }
        }
    }
    peaks
}

fn opacity(pixel: &[u8]) -> f64 {
    if pixel.len().is_multiple_of(2) { f64::from(pixel[pixel.len() - 1]) / 255.0 } else { 1.0 }
}

/// From 0 for white to 1 for black.
fn darkness(pixel: &[u8]) -> f64 {
    let level = |channel: usize| f64::from(pixel[channel]) / 255.0;
    let luma =
        if pixel.len() < 3 { level(0) } else { 0.299 * level(0) + 0.587 * level(1) + 0.114 * level(2) };
    (1.0 - luma) * opacity(pixel)
}

fn on_white(pixel: &[u8]) -> [u8; 3] {
    let level = |channel: usize| pixel[if pixel.len() < 3 { 0 } else { channel }];
    [0, 1, 2].map(|channel| u8::MAX - (f64::from(u8::MAX - level(channel)) * opacity(pixel)).round() as u8)
}
