//! The comparison as a bar chart: each version's speed over that of the fastest in its row.

use super::case::Kind;
use super::row::Row;
use crate::io::picture::canvas::{self, FONT};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use std::io::{self, Write};

/// Okabe and Ito's colours, which readers with any colour vision tell apart.
const BARS: [(Kind, &str, RGBColor); 4] = [
    (Kind::Serial, "serial", RGBColor(153, 153, 153)),
    (Kind::Rayon, "plain rayon", RGBColor(0, 158, 115)),
    (Kind::SingleSource, "single source", RGBColor(0, 114, 178)),
    (Kind::HandWritten, "hand-written", RGBColor(230, 159, 0)),
];
const ROW_HEIGHT: u32 = 60;
const NAMES_WIDTH: i32 = 260;

pub fn write(out: &mut dyn Write, device: &str, rows: &[Row]) -> io::Result<()> {
    canvas::png(out, (960, 140 + ROW_HEIGHT * rows.len() as u32), |root| {
        let font = |size, across| TextStyle::from((FONT, size)).pos(Pos::new(across, VPos::Center));
        root.draw_text(device, &font(20, HPos::Center), (480, 22))?;
        let mut chart = ChartBuilder::on(root)
            .margin_top(80)
            .margin_left(NAMES_WIDTH)
            .margin_right(20)
            .margin_bottom(10)
            .x_label_area_size(46)
            .build_cartesian_2d(0.0..110.0, rows.len() as f64..0.0)?;
        chart
            .configure_mesh()
            .disable_y_mesh()
            .x_max_light_lines(0)
            .x_label_formatter(&|percent| format!("{percent:.0}"))
            .x_desc("speed, as a percentage of the fastest version's")
            .label_style((FONT, 17))
            .draw()?;

        for (left, (_, name, colour)) in (NAMES_WIDTH..).step_by(160).zip(BARS) {
            root.draw(&Rectangle::new([(left, 50), (left + 14, 64)], colour.filled()))?;
            root.draw_text(name, &font(15, HPos::Left), (left + 20, 57))?;
        }
        for (index, row) in rows.iter().enumerate() {
            let (left, middle) = chart.backend_coord(&(0.0, index as f64 + 0.5));
            let name = format!("{}, {}", row.name, row.work.shape);
            root.draw_text(&name, &font(15, HPos::Right), (left - 10, middle))?;
            let bars: Vec<_> = BARS.iter().filter_map(|bar| Some((row.seconds(bar.0)?, bar.2))).collect();
            let fastest = bars.iter().map(|bar| bar.0).fold(f64::INFINITY, f64::min);
            for (place, (seconds, colour)) in bars.iter().enumerate() {
                let top = index as f64 + 0.5 + 0.21 * (place as f64 - bars.len() as f64 / 2.0);
                let percent = 100.0 * fastest / seconds;
                let area = chart.plotting_area();
                area.draw(&Rectangle::new([(0.0, top), (percent, top + 0.19)], colour.filled()))?;
                area.draw(&Text::new(format!(" {percent:.1}"), (percent, top + 0.1), font(12, HPos::Left)))?;
            }
        }
        Ok(())
    })
}
