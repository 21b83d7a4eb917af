//! Flow round obstacles, and the masks that give them.

use super::{agreed, reference, velocity};
use crate::support::{damaged, device, hetsolve_with, with_file};
use hetsolve::Kernels;
use hetsolve::cavity::{Collision, Flow, Params};
use hetsolve::io::npy;
use png::{BitDepth, ColorType};

/// A block, a lone cell, a diagonal, a closed pocket, and solids at each wall and at the lid.
const DRAWING: [&str; 9] = [
    "#....##......",
    ".....#.......",
    "..#........##",
    ".......###...",
    "#......#.#...",
    "...#...###...",
    "....#........",
    ".....#.....#.",
    "##....#....##",
];

fn solid(drawing: &[&str]) -> Vec<bool> {
    drawing.iter().rev().flat_map(|row| row.chars().map(|cell| cell == '#')).collect()
}

fn array(drawing: &[&str]) -> Vec<u8> {
    let (mut bytes, values) = (Vec::new(), solid(drawing).into_iter().map(f32::from).collect::<Vec<_>>());
    npy::write(&mut bytes, &[drawing.len(), drawing[0].len()], &values).unwrap();
    bytes
}

fn picture(colours: ColorType, depth: BitDepth, [solid, fluid]: [&[u8]; 2]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, 13, 9);
    encoder.set_color(colours);
    encoder.set_depth(depth);
    if colours == ColorType::Indexed {
        encoder.set_palette(&[250, 250, 240, 0, 0, 90][..]);
    }
    let pixels: Vec<_> =
        DRAWING.concat().chars().map(|cell| if cell == '#' { solid } else { fluid }).collect();
    encoder.write_header().unwrap().write_image_data(&pixels.concat()).unwrap();
    bytes
}

fn with_mask<R>(contents: &[u8], params: Params, body: impl FnOnce(&Params) -> R) -> R {
    with_file("mask", contents, |path| body(&Params { obstacles: Some(path.into()), re: 13.0, ..params }))
}

fn serial(params: &Params) -> Vec<f64> {
    device("seq").run(|| velocity(params, Kernels::SingleSource, 31))
}

#[test]
fn every_version_matches_an_independent_reference() {
    let (bgk, trt) = (Params::default(), Params { collision: Collision::Trt, ..Params::default() });
    let bgk = with_mask(&array(&DRAWING), bgk, serial);
    let trt = with_mask(&array(&DRAWING), trt, |params| agreed::<f64>(params, 31));
    for (found, taus) in [(bgk, [0.8, 0.8]), (trt, [0.8, 0.5 + 3.0 / 16.0 / 0.3])] {
        let expected = reference::velocity(&solid(&DRAWING), 13, taus, 0.1, 31);
        assert!(expected.iter().any(|&u| u > 0.3));
        assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-13), "{taus:?}");
        assert!(found.iter().zip(solid(&DRAWING)).all(|(&u, solid)| !solid || u == 0.0));
    }
}

#[test]
fn solid_columns_are_as_good_as_walls() {
    let framed = with_mask(&array(&["#....###"; 5]), Params::default(), serial);
    let inner: Vec<_> = framed.chunks(8).flat_map(|row| &row[1..5]).copied().collect();
    assert_eq!(inner, serial(&Params { nx: Some(4), ny: Some(5), re: 6.5, ..Params::default() }));
}

#[test]
fn any_kind_of_png_gives_the_arrays_flow() {
    let expected = with_mask(&array(&DRAWING), Params::default(), serial);
    let pictures = [
        picture(ColorType::Grayscale, BitDepth::Eight, [&[100], &[160]]),
        picture(ColorType::Grayscale, BitDepth::Sixteen, [&[0, 255], &[255, 0]]),
        picture(ColorType::GrayscaleAlpha, BitDepth::Eight, [&[0, 255], &[0, 0]]),
        picture(ColorType::Rgb, BitDepth::Eight, [&[255, 0, 0], &[255, 255, 0]]),
        picture(ColorType::Rgba, BitDepth::Eight, [&[0, 0, 255, 255], &[0, 0, 0, 0]]),
        picture(ColorType::Indexed, BitDepth::Eight, [&[1], &[0]]),
        picture(ColorType::Rgb, BitDepth::Eight, [&[255, 127, 39], &[255, 255, 255]]),
        picture(ColorType::Rgb, BitDepth::Eight, [&[255, 255, 0], &[255, 255, 255]]),
        picture(ColorType::Grayscale, BitDepth::Eight, [&[230], &[255]]),
        picture(ColorType::Rgba, BitDepth::Eight, [&[0, 255, 255, 90], &[0, 0, 0, 0]]),
    ];
    for (kind, bytes) in pictures.iter().enumerate() {
        assert!(with_mask(bytes, Params::default(), serial) == expected, "picture {kind}");
    }
}

/// A picture of three equal rows of these greys under a white one.
fn greys(row: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let pixels = [vec![255; row.len()], row.repeat(3)].concat();
    png::Encoder::new(&mut bytes, row.len() as u32, 4)
        .write_header()
        .unwrap()
        .write_image_data(&pixels)
        .unwrap();
    bytes
}

#[test]
fn a_pale_shape_counts_beside_a_dark_one_and_a_smoothed_edge_does_not() {
    let row = [255, 230, 160, 90, 0, 200, 200, 200, 255, 255, 245, 255, 255, 190, 255, 255, 255, 255];
    let drawing = "...#####.....#....";
    let expected =
        with_mask(&array(&[&".".repeat(18), drawing, drawing, drawing]), Params::default(), serial);
    assert!(with_mask(&greys(&row), Params::default(), serial) == expected);
}

#[test]
fn a_finer_grid_enlarges_the_mask() {
    let coarse = with_mask(&array(&["...", ".#."]), Params { ny: Some(4), ..Params::default() }, serial);
    assert_eq!(
        coarse,
        with_mask(&array(&["......", "......", "..##..", "..##.."]), Params::default(), serial)
    );
}

#[test]
fn the_command_counts_the_solid_cells_and_cites_no_empty_cavity() {
    let run = |path: &_| hetsolve_with("cavity --obstacles {} --nx 12 --re 100 --steps 5 --json", &[path]);
    let summary = with_file("npy", &array(&["..", "#."]), run).json();
    assert_eq!((&summary["ny"], &summary["solid_cells"]), (&12.into(), &36.into()));
    assert!(summary.get("reference").is_none());
}

#[test]
fn a_bad_mask_is_refused_with_its_cause() {
    let good = picture(ColorType::Grayscale, BitDepth::Eight, [&[0], &[255]]);
    let mut huge = Vec::new();
    drop(png::Encoder::new(&mut huge, 1 << 30, 1 << 30).write_header().unwrap());
    let mut line = Vec::new();
    npy::write(&mut line, &[3], &[0.0; 3]).unwrap();
    let cases = [
        (array(&DRAWING), "--nx 9", "13 wide and 9 high"),
        (array(&DRAWING), "--nx 26 --ny 9", "one whole multiple"),
        (array(&["###", "#.#"]), "", "under the lid is solid"),
        (array(&["..."]), "", "at least 2"),
        (greys(&[0, 200, 200, 200, 200, 200]), "", "could be solid or fluid"),
        (picture(ColorType::GrayscaleAlpha, BitDepth::Eight, [&[255, 255], &[0, 0]]), "", "draw it darker"),
        (line, "", "shape [3]"),
        (good[..good.len() - 20].to_vec(), "", "damaged"),
        (huge, "", "not enough memory"),
        (b"\xff\xd8\xff\xe0 a JPEG".to_vec(), "", "must be a PNG"),
    ];
    for (bytes, flags, cause) in cases {
        with_file("png", &bytes, |path| hetsolve_with(&format!("cavity --obstacles {{}} {flags}"), &[path]))
            .assert_fails(2, cause);
    }
}

#[test]
fn a_damaged_mask_is_refused_or_used() {
    let files = [array(&DRAWING), picture(ColorType::Indexed, BitDepth::Eight, [&[1], &[0]])];
    let refused = (0..400).filter(|&seed| {
        with_mask(&damaged(&files[seed % 2], seed as u64), Params::default(), |params| {
            let flow = device("seq").run(|| Flow::<f32>::new(params, Kernels::SingleSource));
            flow.inspect_err(|error| assert_eq!(error.exit_code(), 2, "seed {seed}: {error}")).is_err()
        })
    });
    assert!((100..400).contains(&refused.count()));
}
