//! Drawing with plotters.

use plotters::coord::Shift;
use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::axis::Scale;
use super::{Layer, Marks, Plot, Point};
use crate::text::shortened;

/// plotters rounds to whole units, which makes curves rough. So a pixel is drawn as this many.
const UNITS: u32 = 4;
const FONT: &str = "system-ui, sans-serif";
/// The width of an average character of a label, in pixels.
const CHAR_WIDTH: f64 = 6.8;
const LINE_HEIGHT: u32 = 18;
const INK: RGBColor = RGBColor(28, 35, 48);
const MUTED: RGBColor = RGBColor(88, 98, 115);
const GRID: RGBColor = RGBColor(230, 233, 239);

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn<T = ()> = Result<T, DrawingAreaErrorKind<std::io::Error>>;

/// Several plots in one SVG document, `columns` to a row.
pub fn grid_svg(plots: &[Plot], columns: usize) -> String {
    let columns = columns.clamp(1, plots.len().max(1));
    let rows = plots.len().div_ceil(columns).max(1);
    let cell = plots.iter().fold((1, 1), |cell, plot| (cell.0.max(plot.size.0), cell.1.max(plot.size.1)));
    let (width, height) = (cell.0 * columns as u32, cell.1 * rows as u32);
    let mut svg = String::new();
    let mut draw_all = || {
        let root = SVGBackend::with_string(&mut svg, (width * UNITS, height * UNITS)).into_drawing_area();
        root.fill(&WHITE)?;
        plots
            .iter()
            .zip(root.split_evenly((rows, columns)))
            .try_for_each(|(plot, area)| draw(plot, &area))?;
        root.present()
    };
    draw_all().expect("writing to a string cannot fail");
    let size = |scale| format!(r#"width="{}" height="{}""#, width * scale, height * scale);
    svg.replacen(&size(UNITS), &size(1), 1)
}

fn font(pixels: f64, colour: &RGBColor) -> TextStyle<'static> {
    // plotters' sizes are line heights, 1.24 times the size of the type.
    (FONT, pixels * 1.24 * f64::from(UNITS)).into_font().color(colour)
}

fn text_width(chars: usize) -> u32 {
    (chars as f64 * CHAR_WIDTH) as u32
}

fn at(x: u32, y: u32) -> (i32, i32) {
    ((x * UNITS) as i32, (y * UNITS) as i32)
}

fn draw(plot: &Plot, area: &Area) -> Drawn {
    let top = draw_heading(plot, area)?;
    let extent: Vec<Point> = plot.layers.iter().flat_map(Layer::extent).collect();
    let y = Scale::new(&plot.y, extent.iter().map(|point| point.1), (plot.size.1 as usize / 40).max(3));
    let label_room = |label: &str| if label.is_empty() { 0 } else { LINE_HEIGHT };
    let left = text_width(y.label_chars()) + 10 + label_room(&plot.y.label);
    let fit_x = |most: u32| Scale::new(&plot.x, extent.iter().map(|point| point.0), most.max(3) as usize);
    let room = plot.size.0.saturating_sub(left);
    let x = fit_x(room / (text_width(fit_x(room / 40).label_chars()) + 18).max(40));
    let heights = y.range();

    let mut chart = ChartBuilder::on(area)
        .margin(4 * UNITS)
        .margin_top((top + 8) * UNITS)
        .margin_right(18 * UNITS)
        .x_label_area_size((20 + label_room(&plot.x.label)) * UNITS)
        .y_label_area_size(left * UNITS)
        .build_cartesian_2d(x, y)?;
    let fitted = |label, pixels: u32| shortened(label, (f64::from(pixels) / CHAR_WIDTH) as usize);
    chart
        .configure_mesh()
        .bold_line_style(GRID.stroke_width(UNITS))
        .axis_style(GRID.stroke_width(UNITS))
        .set_all_tick_mark_size(3 * UNITS)
        .label_style(font(11.5, &MUTED))
        .axis_desc_style(font(12.0, &MUTED))
        .x_desc(fitted(&plot.x.label, plot.size.0))
        .y_desc(fitted(&plot.y.label, plot.size.1))
        .draw()?;

    let finite = |point: &Point| point.0.is_finite() && point.1.is_finite();
    let canvas = chart.plotting_area();
    for Layer { colour, marks, .. } in &plot.layers {
        let dashed = |ends: [Point; 2]| {
            canvas.draw(&DashedPathElement::new(ends, 5 * UNITS, 4 * UNITS, colour.stroke_width(UNITS + 1)))
        };
        match marks {
            Marks::Line(points) => points.split(|point| !finite(point)).try_for_each(|run| match run {
                [] => Ok(()),
                [point] => canvas.draw(&Circle::new(*point, 2 * UNITS, colour.filled())),
                _ => canvas.draw(&PathElement::new(run, colour.stroke_width(2 * UNITS))),
            }),
            Marks::Dots(dots) => {
                let (radius, opacity) =
                    if dots.len() > 100 { (2 * UNITS, 0.5) } else { (3 * UNITS + 2, 1.0) };
                dots.iter().filter(|dot| finite(&dot.0)).try_for_each(|(point, colour)| {
                    canvas.draw(&Circle::new(*point, radius, colour.mix(opacity).filled()))
                })
            }
            Marks::Bars(bars, opacity) => bars
                .iter()
                .try_for_each(|bar| canvas.draw(&Rectangle::new(*bar, colour.mix(*opacity).filled()))),
            Marks::Vertical(x) if x.is_finite() => dashed([(*x, heights.start), (*x, heights.end)]),
            Marks::Vertical(_) => Ok(()),
            Marks::Guide(ends) => dashed(*ends),
        }?;
    }
    Ok(())
}

/// Draws the title and, below it, the legend. Returns their height in pixels.
fn draw_heading(plot: &Plot, area: &Area) -> Drawn<u32> {
    let middle = Pos::new(HPos::Left, VPos::Center);
    let mut top = 0;
    if !plot.title.is_empty() {
        let bold =
            (FONT, 13.5 * 1.24 * f64::from(UNITS), FontStyle::Bold).into_font().color(&INK).pos(middle);
        area.draw_text(&shortened(&plot.title, plot.size.0 as usize / 8), &bold, at(6, 13))?;
        top += 24;
    }
    let mut next = None;
    for layer in plot.layers.iter().filter(|layer| !layer.name.is_empty()) {
        let name = shortened(&layer.name, 32);
        let width = 26 + text_width(name.chars().count());
        let left = next.filter(|left| left + width <= plot.size.0).unwrap_or_else(|| {
            top += LINE_HEIGHT;
            6
        });
        let y = top - LINE_HEIGHT / 2;
        area.draw(&Rectangle::new([at(left, y - 2), at(left + 12, y + 2)], layer.colour.filled()))?;
        area.draw_text(&name, &font(11.5, &MUTED).pos(middle), at(left + 16, y))?;
        next = Some(left + width);
    }
    Ok(top)
}
