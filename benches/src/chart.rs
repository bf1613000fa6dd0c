//! SVG charts, written into `docs/charts/` when results are published.

use plotters::{coord::Shift, prelude::*, style::text_anchor::*};

const OURS: RGBColor = RGBColor(0, 114, 178);
/// From Okabe and Ito's palette, whose colours stay apart for colour-blind readers.
const COLOURS: [RGBColor; 8] = [
    OURS,
    RGBColor(86, 180, 233),
    RGBColor(213, 94, 0),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(150, 150, 150),
    BLACK,
];

fn draw(name: &str, height: u32, paint: impl FnOnce(&DrawingArea<SVGBackend<'_>, Shift>)) {
    let Some(folder) = crate::report::docs().map(|docs| docs.join("charts")) else { return };
    std::fs::create_dir_all(&folder).unwrap();
    let path = folder.join(format!("{name}.svg"));
    let area = SVGBackend::new(&path, (820, height)).into_drawing_area();
    area.fill(&WHITE).unwrap();
    paint(&area);
    area.present().unwrap();
}

pub fn bars(name: &str, title: &str, unit: &str, bars: &[(&str, f64)]) {
    let rows = bars.len() as f64;
    let max = bars.iter().map(|bar| bar.1).fold(0.0, f64::max);
    draw(name, 100 + 30 * bars.len() as u32, |area| {
        let mut builder = ChartBuilder::on(area);
        builder
            .caption(title, ("sans-serif", 22))
            .margin(12)
            .margin_left(250)
            .x_label_area_size(45);
        let mut chart = builder.build_cartesian_2d(0.0..max * 1.1, 0.0..rows).unwrap();
        let mut mesh = chart.configure_mesh();
        mesh.disable_y_mesh()
            .light_line_style(TRANSPARENT)
            .label_style(("sans-serif", 16))
            .x_label_formatter(&|x| format!("{x}"));
        mesh.x_desc(unit).draw().unwrap();
        for (row, &(label, value)) in bars.iter().enumerate() {
            let y = rows - row as f64 - 0.5;
            let colour = if label.starts_with("rimeid") { OURS } else { RGBColor(160, 160, 160) };
            chart
                .draw_series([Rectangle::new(
                    [(0.0, y - 0.35), (value, y + 0.35)],
                    colour.filled(),
                )])
                .unwrap();
            for (text, x, shift, side) in [
                (label.to_owned(), 0.0, -8, HPos::Right),
                (format!("{value:.1}"), value, 6, HPos::Left),
            ] {
                let (x, y) = chart.backend_coord(&(x, y));
                let style = TextStyle::from(("sans-serif", 17)).pos(Pos::new(side, VPos::Center));
                area.draw_text(&text, &style, (x + shift, y)).unwrap();
            }
        }
    });
}

/// Lines over evenly spaced steps, with the legend to the right. With `log`, values are spaced by
/// their ratio.
pub fn lines(
    name: &str,
    [title, x_unit, y_unit]: [&str; 3],
    steps: &[String],
    series: &[(&str, Vec<f64>)],
    log: bool,
) {
    let scale = |value: f64| if log { value.log10() } else { value };
    let values = || series.iter().flat_map(|(_, values)| values.iter().copied().map(scale));
    let max = values().fold(f64::MIN, f64::max);
    let range =
        if log { values().fold(f64::MAX, f64::min).floor()..max.ceil() } else { 0.0..max * 1.05 };
    draw(name, 400, |area| {
        let mut builder = ChartBuilder::on(area);
        builder
            .caption(title, ("sans-serif", 22))
            .margin(12)
            .margin_right(230)
            .x_label_area_size(45)
            .y_label_area_size(75);
        let y_labels = if log { (range.end - range.start) as usize + 1 } else { 8 };
        let mut chart = builder.build_cartesian_2d(0..steps.len() - 1, range).unwrap();
        let y_label = |&y: &f64| {
            format!("{}", if log { (10_f64.powf(y) * 1000.0).round() / 1000.0 } else { y })
        };
        let x_label = |&step: &usize| steps[step].clone();
        let mut mesh = chart.configure_mesh();
        mesh.light_line_style(TRANSPARENT)
            .label_style(("sans-serif", 16))
            .x_labels(steps.len())
            .y_labels(y_labels);
        mesh.x_label_formatter(&x_label)
            .y_label_formatter(&y_label)
            .x_desc(x_unit)
            .y_desc(y_unit)
            .draw()
            .unwrap();
        for (((label, values), colour), y) in series.iter().zip(COLOURS).zip((70..).step_by(26)) {
            let points = values.iter().copied().map(scale).enumerate();
            chart.draw_series(LineSeries::new(points, colour.stroke_width(3))).unwrap();
            area.draw(&PathElement::new([(615, y), (640, y)], colour.stroke_width(3))).unwrap();
            let style = TextStyle::from(("sans-serif", 16)).pos(Pos::new(HPos::Left, VPos::Center));
            area.draw_text(label, &style, (648, y)).unwrap();
        }
    });
}
