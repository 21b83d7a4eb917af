//! A problem file in; its curves out, each with sound numbers and one condition. How they fit together is
//! checked when they are meshed.

use super::plane;
use crate::io::entry::{Entry, Source};
use crate::io::text::{Lines, at_line, line_of};
use crate::{Error, Result};
use std::fmt::Display;
use std::path::{Path, PathBuf};

/// Numbers are squared and summed, which must not overflow.
const LARGEST: f64 = 1e100;
/// Points closer than this share of the problem's size are one point.
const GAP: f64 = 1e-9;

/// Laplace's equation in a region of the plane, with u or its outward derivative q given on the boundary.
#[derive(Clone, Debug)]
pub struct Problem {
    /// The pictures' heading.
    pub title: String,
    /// The number of elements, if the file gives one.
    pub elements: Option<usize>,
    /// The speed at which the pressure coefficient is zero.
    pub speed: f64,
    /// Points at which the command reports the solution.
    pub probes: Vec<[f64; 2]>,
    /// In the file's order.
    pub(super) curves: Vec<Curve>,
    path: PathBuf,
}

#[derive(Clone, Debug)]
pub struct Curve {
    /// Its name in the file, or else its kind and number, such as `circle 2`.
    pub name: String,
    pub line: usize,
    pub shape: Shape,
    /// Whether `values` are u, and not q.
    pub fixed: bool,
    /// One for each point of a chain, or one for a circle.
    pub values: Vec<f64>,
    pub share: Option<f64>,
}

#[derive(Clone, Debug)]
pub enum Shape {
    /// Straight sides through points. A polygon's first point is also its last.
    Chain(Vec<[f64; 2]>),
    Circle {
        center: [f64; 2],
        radius: f64,
    },
}

const KINDS: [&str; 3] = ["line", "polygon", "circle"];

type Checked<T> = std::result::Result<T, String>;

impl Default for Problem {
    /// Flow through a unit box, round an insulated cylinder of radius 0.1.
    fn default() -> Self {
        let text = include_str!("../../problems/cylinder.toml");
        Self::parse(text, Path::new("the default problem")).expect("the default problem is valid")
    }
}

impl Problem {
    /// Reads a problem file.
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&Lines::open(path)?.text()?, path)
    }

    /// Reads the text of a problem file. `path` is only for messages.
    pub fn parse(text: &str, path: &Path) -> Result<Self> {
        let source = Source { path, text };
        let root = Entry { source, key: "the problem", value: &source.parse()? };
        let file = root.section(&[&["title", "elements", "speed", "probes"][..], &KINDS].concat())?;
        let mut tables = Vec::new();
        for list in KINDS.iter().filter_map(|kind| file.get(kind)) {
            tables.extend((1..).zip(list.items()));
        }
        tables.sort_by_key(|(_, table)| table.value.span().start);
        let (mut line, mut counted) = (1, 0);
        let curves = tables.into_iter().map(|(number, table)| {
            let offset = table.value.span().start;
            line += line_of(&text[std::mem::replace(&mut counted, offset)..offset], usize::MAX) - 1;
            curve(table, number, line)
        });
        let problem = Self {
            title: file
                .get("title")
                .map_or_else(|| Ok(path.file_stem().unwrap_or_default().to_string_lossy().into()), words)?,
            elements: file.get("elements").map(Entry::count).transpose()?,
            speed: file.get("speed").map_or(Ok(1.0), positive)?,
            probes: file.get("probes").map_or(Ok(Vec::new()), points)?,
            curves: curves.collect::<Result<_>>()?,
            path: path.into(),
        };

        let Some(first) = problem.curves.first() else {
            return Err(problem.error("there is no boundary; add a [[line]], [[polygon]] or [[circle]]"));
        };
        match problem.curves.iter().position(|curve| curve.share.is_some() != first.share.is_some()) {
            Some(odd) => Err(problem.error_in(odd, "give `share` for every curve or for none")),
            None => Ok(problem),
        }
    }

    /// The distance within which two points are one.
    pub(super) fn gap(&self) -> f64 {
        let extremes = self.curves.iter().flat_map(|curve| match curve.shape {
            Shape::Chain(ref points) => points.clone(),
            Shape::Circle { center, radius } => vec![center.map(|x| x - radius), center.map(|x| x + radius)],
        });
        GAP * plane::size(plane::bounds(extremes))
    }

    pub(super) fn error(&self, cause: impl Display) -> Error {
        Error::in_file(&self.path, cause)
    }

    pub(super) fn error_in(&self, curve: usize, cause: impl Display) -> Error {
        at_line(&self.path, self.curves[curve].line, cause)
    }
}

/// The `number`th table of its kind, which begins at `line`.
fn curve(entry: Entry, number: usize, line: usize) -> Result<Curve> {
    let (kind, table) =
        (entry.key, entry.section(&["name", "points", "center", "radius", "u", "q", "share"])?);
    let (fixed, mut values) = match (table.get("u"), table.get("q")) {
        (Some(u), None) => (true, numbers(u)?),
        (None, Some(q)) => (false, numbers(q)?),
        _ => {
            return Err(
                entry.fault(format_args!("a {kind} needs exactly one of `u` and `q`; q = 0 is a wall"))
            );
        }
    };
    let shape = match (kind, table.get("points"), table.get("center"), table.get("radius")) {
        ("circle", None, Some(center), Some(radius)) if values.len() == 1 => {
            Shape::Circle { center: point(center)?, radius: positive(radius)? }
        }
        ("circle", ..) => {
            return Err(entry.fault("a circle has a `center`, a `radius`, one value and no `points`"));
        }
        (_, Some(list), None, None) => Shape::Chain(
            chain(points(list)?, &mut values, kind == "polygon").map_err(|cause| entry.fault(cause))?,
        ),
        _ => return Err(entry.fault(format_args!("a {kind} has `points`, and no `center` or `radius`"))),
    };
    let name = table.get("name").map_or_else(|| Ok(format!("{kind} {number}")), words)?;
    Ok(Curve { name, line, shape, fixed, values, share: table.get("share").map(positive).transpose()? })
}

/// Gives each point a value, and closes a polygon.
fn chain(mut points: Vec<[f64; 2]>, values: &mut Vec<f64>, closed: bool) -> Checked<Vec<[f64; 2]>> {
    match values[..] {
        [value] => *values = vec![value; points.len()],
        _ if values.len() == points.len() => {}
        _ => {
            return Err(format!(
                "there are {} values for {} points; give one, or one for each",
                values.len(),
                points.len()
            ));
        }
    }
    if closed && points.first() != points.last() {
        points.push(points[0]);
        values.push(values[0]);
    }
    match closed {
        true if points.len() < 4 => Err("a polygon needs at least 3 points".into()),
        false if points.len() < 2 => Err("a line needs at least 2 points".into()),
        _ => Ok(points),
    }
}

fn words(entry: Entry) -> Result<String> {
    entry.text().map(Into::into).ok_or_else(|| entry.must_be("text in quotes"))
}

fn positive(entry: Entry) -> Result<f64> {
    let fitting = entry.number().filter(|value| (LARGEST.recip()..=LARGEST).contains(value));
    fitting.ok_or_else(|| entry.must_be("positive, from 1e-100 to 1e100"))
}

/// One number, or a list of them.
fn numbers(entry: Entry) -> Result<Vec<f64>> {
    let fitting = |item: Entry| {
        item.number()
            .filter(|value| value.abs() <= LARGEST)
            .ok_or_else(|| item.must_be("a number between ±1e100"))
    };
    entry.items().into_iter().map(fitting).collect()
}

fn point(entry: Entry) -> Result<[f64; 2]> {
    numbers(entry)?
        .try_into()
        .map_err(|values| entry.fault(format_args!("a point is [x, y], not {values:?}")))
}

fn points(list: Entry) -> Result<Vec<[f64; 2]>> {
    list.items().into_iter().map(point).collect()
}
