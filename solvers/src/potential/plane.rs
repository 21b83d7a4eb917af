//! Points and segments in the plane: distances, crossings and winding.

pub type Point = [f64; 2];
pub type Segment = [Point; 2];

pub fn distance(a: Point, b: Point) -> f64 {
    (a[0] - b[0]).hypot(a[1] - b[1])
}

/// The point at `share` of the way along.
pub fn along([a, b]: Segment, share: f64) -> Point {
    [0, 1].map(|k| a[k] + share * (b[k] - a[k]))
}

/// Twice the area of the triangle, which is positive if `point` is on the segment's left.
pub fn cross([a, b]: Segment, point: Point) -> f64 {
    (b[0] - a[0]) * (point[1] - a[1]) - (b[1] - a[1]) * (point[0] - a[0])
}

/// The lowest and the highest coordinates.
pub fn bounds(points: impl IntoIterator<Item = Point>) -> [Point; 2] {
    let widen = |[low, high]: [Point; 2], p: Point| {
        [[0, 1].map(|k| low[k].min(p[k])), [0, 1].map(|k| high[k].max(p[k]))]
    };
    points.into_iter().fold([[f64::INFINITY; 2], [f64::NEG_INFINITY; 2]], widen)
}

/// The longer side of those bounds.
pub fn size([low, high]: [Point; 2]) -> f64 {
    (high[0] - low[0]).max(high[1] - low[1])
}

/// The segment's point that is nearest to `point`.
pub fn nearest(segment @ [a, b]: Segment, point: Point) -> Point {
    let share =
        ((point[0] - a[0]) * (b[0] - a[0]) + (point[1] - a[1]) * (b[1] - a[1])) / distance(a, b).powi(2);
    along(segment, share.clamp(0.0, 1.0))
}

/// Whether `point` is within `gap` of the segment.
pub fn touches(segment: Segment, point: Point, gap: f64) -> bool {
    distance(point, nearest(segment, point)) <= gap
}

/// A point at which two segments cross, or come within `gap`.
pub fn meeting(one: Segment, other: Segment, gap: f64) -> Option<Point> {
    let end_on = |ends: Segment, segment| ends.into_iter().find(|&end| touches(segment, end, gap));
    // Ends that are nearly on the other's line are left to `touches`, since rounding decides their side.
    let straddle = |ends: Segment, line: Segment| {
        let [from, to] = ends.map(|end| cross(line, end) / distance(line[0], line[1]));
        (from.min(to) < -gap && from.max(to) > gap).then(|| along(ends, from / (from - to)))
    };
    end_on(one, other).or(end_on(other, one)).or(straddle(one, other).and(straddle(other, one)))
}

/// The x at which the segment passes height `y`. Where two segments meet at that height, one of them does.
pub fn crossing(segment @ [a, b]: Segment, y: f64) -> Option<f64> {
    ((a[1] > y) != (b[1] > y)).then(|| along(segment, (y - a[1]) / (b[1] - a[1]))[0])
}

/// Whether the closed loop of `segments` goes round the point.
pub fn encloses(segments: impl Iterator<Item = Segment>, [x, y]: Point) -> bool {
    segments.filter(|&segment| crossing(segment, y).is_some_and(|at| at > x)).count() % 2 == 1
}
