//! Plots as SVG. This module says what a plot holds, and `draw` hands it to plotters.

mod axis;
mod draw;

use axis::Axis;
pub use draw::grid_svg;
use plotters::style::RGBColor;

/// The colours of series, in order. They stay distinct with the common kinds of colour blindness.
pub(crate) const PALETTE: [RGBColor; 8] = [
    RGBColor(37, 99, 201),
    RGBColor(226, 110, 24),
    RGBColor(14, 148, 118),
    RGBColor(190, 68, 150),
    RGBColor(86, 180, 233),
    RGBColor(201, 162, 12),
    RGBColor(110, 84, 190),
    RGBColor(90, 98, 112),
];
/// The colour of whatever is only there for reference.
pub(crate) const GREY: RGBColor = RGBColor(128, 137, 152);

type Point = (f64, f64);

#[derive(Clone, Debug)]
pub(crate) enum Marks {
    /// It breaks at each point that is not finite.
    Line(Vec<Point>),
    /// Each dot has its own colour.
    Dots(Vec<(Point, RGBColor)>),
    /// Opposite corners of each bar, and the bars' opacity.
    Bars(Vec<[Point; 2]>, f64),
    /// A dashed line at this `x`.
    Vertical(f64),
    /// A dashed line between two points.
    Guide([Point; 2]),
}

#[derive(Clone, Debug)]
struct Layer {
    name: String,
    colour: RGBColor,
    marks: Marks,
}

impl Layer {
    /// The points that the axes must take in. NaN stands for any value.
    fn extent(&self) -> Vec<Point> {
        let finite = |point: &Point| point.0.is_finite() && point.1.is_finite();
        match &self.marks {
            Marks::Line(points) => points.iter().copied().filter(finite).collect(),
            Marks::Dots(dots) => dots.iter().map(|dot| dot.0).filter(finite).collect(),
            Marks::Bars(bars, _) => bars.concat(),
            Marks::Vertical(x) => vec![(*x, f64::NAN)],
            Marks::Guide(ends) => ends.to_vec(),
        }
    }
}

/// A plot of lines, dots and histograms on one pair of axes. A series with a name appears in the legend.
///
/// ```
/// use lossmith_report::Plot;
///
/// let svg = Plot::new("Two losses")
///     .x_label("residual")
///     .line("squared", (-20..=20).map(|r| f64::from(r) / 10.0).map(|r| (r, r * r)))
///     .line("absolute", [(-2.0, 2.0), (0.0, 0.0), (2.0, 2.0)])
///     .to_svg();
/// assert!(svg.starts_with("<svg") && svg.contains("absolute"));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Plot {
    title: String,
    size: (u32, u32),
    x: Axis,
    y: Axis,
    layers: Vec<Layer>,
    series: usize,
}

impl Plot {
    /// An empty plot of 480 by 320 pixels.
    pub fn new(title: impl Into<String>) -> Self {
        let (x, y) = Default::default();
        Self { title: title.into(), size: (480, 320), x, y, layers: Vec::new(), series: 0 }
    }

    /// Sets the size in pixels.
    pub fn size(self, width: u32, height: u32) -> Self {
        Self { size: (width.clamp(200, 10_000), height.clamp(100, 10_000)), ..self }
    }

    /// Names the horizontal axis.
    pub fn x_label(mut self, label: impl Into<String>) -> Self {
        self.x.label = label.into();
        self
    }

    /// Names the vertical axis.
    pub fn y_label(mut self, label: impl Into<String>) -> Self {
        self.y.label = label.into();
        self
    }

    /// Fixes the ends of the horizontal axis. What lies beyond them is drawn at the edge.
    pub fn x_range(mut self, low: f64, high: f64) -> Self {
        self.x.ends = Some((low, high));
        self
    }

    /// Fixes the ends of the vertical axis. What lies beyond them is drawn at the edge.
    pub fn y_range(mut self, low: f64, high: f64) -> Self {
        self.y.ends = Some((low, high));
        self
    }

    /// Makes the vertical axis logarithmic.
    pub fn log_y(mut self) -> Self {
        self.y.logarithmic = true;
        self
    }

    /// Adds a line through points `(x, y)`. It breaks where one is not finite.
    pub fn line(mut self, name: impl Into<String>, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        let colour = self.next_colour();
        self.layer(name, colour, Marks::Line(points.into_iter().collect()))
    }

    /// Adds a dot at each point `(x, y)`.
    pub fn dots(mut self, name: impl Into<String>, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        let colour = self.next_colour();
        self.layer(name, colour, Marks::Dots(points.into_iter().map(|point| (point, colour)).collect()))
    }

    /// Adds the counts of `values` in equal bins. The bins span the range given earlier to [`Plot::x_range`],
    /// and values beyond it count in the end bins; without one, they span the values.
    pub fn histogram(
        mut self,
        name: impl Into<String>,
        values: impl IntoIterator<Item = f64>,
        bins: usize,
    ) -> Self {
        let values: Vec<f64> = values.into_iter().filter(|value| value.is_finite()).collect();
        let (low, high) = axis::span(self.x.ends, values.iter().copied());
        let mut counts = vec![0.0; bins.clamp(1, 10_000)];
        let (last, width) = (counts.len() - 1, (high - low) / counts.len() as f64);
        for value in values {
            counts[last.min(((value - low) / width) as usize)] += 1.0;
        }
        let edge = |bin: usize| low + width * bin as f64;
        let bars = counts.iter().enumerate().map(|(bin, &count)| [(edge(bin), 0.0), (edge(bin + 1), count)]);
        let colour = self.next_colour();
        self.layer(name, colour, Marks::Bars(bars.collect(), 0.6))
    }

    /// Adds a dashed vertical line.
    pub fn vertical(self, name: impl Into<String>, x: f64) -> Self {
        self.layer(name, GREY, Marks::Vertical(x))
    }

    /// Adds a dashed line between two points, such as the diagonal.
    pub fn guide(self, from: (f64, f64), to: (f64, f64)) -> Self {
        self.layer("", GREY, Marks::Guide([from, to]))
    }

    /// Labels the heights 0, −1, −2, … with these names, in place of numbers.
    pub fn rows(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.y.rows = names.into_iter().map(Into::into).collect();
        self.y.ends = Some((0.4 - self.y.rows.len() as f64, 0.6));
        self
    }

    /// The plot as an SVG document.
    #[must_use]
    pub fn to_svg(&self) -> String {
        grid_svg(std::slice::from_ref(self), 1)
    }

    pub(crate) fn layer(mut self, name: impl Into<String>, colour: RGBColor, marks: Marks) -> Self {
        self.layers.push(Layer { name: name.into(), colour, marks });
        self
    }

    fn next_colour(&mut self) -> RGBColor {
        self.series += 1;
        PALETTE[(self.series - 1) % PALETTE.len()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_histogram_counts_outliers_in_its_end_bins() {
        let plot =
            Plot::new("").x_range(0.0, 3.0).histogram("", [-9.0, 0.5, 1.5, 3.0, 7.0, 2.5, f64::NAN], 3);
        let Marks::Bars(bars, _) = &plot.layers[0].marks else { panic!("a histogram is bars") };
        assert_eq!(bars.iter().map(|bar| bar[1]).collect::<Vec<_>>(), [(1.0, 2.0), (2.0, 1.0), (3.0, 3.0)]);
    }

    #[test]
    fn any_numbers_can_be_drawn() {
        let extremes = [0.0, 1.0, 1.0 + f64::EPSILON, -1e308, 1e308, 5e-324, f64::NAN, f64::INFINITY];
        for (a, b) in extremes.iter().flat_map(|&a| extremes.map(|b| (a, b))) {
            let plot = Plot::new("t").line("l", [(a, a), (b, b)]).histogram("h", [a, b], 4).vertical("v", a);
            let plots = [plot.clone().log_y(), plot.clone().x_range(a, b), plot];
            assert!(grid_svg(&plots, 2).ends_with("</svg>\n"), "{a} and {b}");
        }
    }

    #[test]
    fn names_stay_text() {
        let name = "<b>&";
        let svg = Plot::new(name).x_label(name).y_label(name).rows([name]).line(name, [(0.0, 0.0)]).to_svg();
        assert_eq!((svg.matches("&lt;b&gt;&amp;").count(), svg.matches(name).count()), (5, 0));
    }
}
