//! The study's table and plots.

use std::path::Path;

use lossmith::report::{Plot, grid_svg};

/// The plots of single shares show those nearest to these.
const SHOWN_SHARES: [f64; 4] = [0.0, 0.15, 0.3, 0.5];

/// What one share of outliers gave.
pub struct Outcome {
    pub share: f64,
    /// For each loss, the test MAE after each tree.
    pub curves: Vec<Vec<f64>>,
    /// The training labels of the first draw.
    pub labels: Vec<f64>,
}

impl Outcome {
    fn errors(&self) -> Vec<f64> {
        self.curves.iter().filter_map(|curve| curve.last().copied()).collect()
    }

    pub fn row(&self, separator: &str) -> String {
        self.errors().iter().fold(self.share.to_string(), |row, error| format!("{row}{separator}{error:.4}"))
    }

    fn title(&self) -> String {
        format!("{:.0}% outliers", 100.0 * self.share)
    }
}

pub struct Results {
    losses: Vec<&'static str>,
    pub outcomes: Vec<Outcome>,
}

impl Results {
    pub fn new(losses: Vec<&'static str>) -> Self {
        Self { losses, outcomes: Vec::new() }
    }

    pub fn header(&self, separator: &str) -> String {
        format!("share{separator}{}", self.losses.join(separator))
    }

    pub fn write(&self, folder: &Path, clean_labels: &[f64]) -> std::io::Result<()> {
        let rows: String = self.outcomes.iter().map(|outcome| outcome.row(",") + "\n").collect();
        let shown = self.shown();
        let by_trees: Vec<Plot> = shown.iter().map(|outcome| self.by_trees(outcome)).collect();
        let labels: Vec<Plot> = shown.iter().map(|outcome| histogram(outcome, clean_labels)).collect();
        [
            ("mae.csv", format!("{}\n{rows}", self.header(","))),
            ("mae_by_share.svg", self.by_share().to_svg()),
            ("mae_by_trees.svg", grid_svg(&by_trees, 2)),
            ("labels.svg", grid_svg(&labels, 2)),
        ]
        .iter()
        .try_for_each(|(name, text)| std::fs::write(folder.join(name), text))
    }

    fn shown(&self) -> Vec<&Outcome> {
        let nearest = |share: f64| {
            self.outcomes.iter().min_by(|a, b| (a.share - share).abs().total_cmp(&(b.share - share).abs()))
        };
        let mut shown: Vec<&Outcome> = SHOWN_SHARES.into_iter().filter_map(nearest).collect();
        shown.dedup_by_key(|outcome| outcome.share);
        shown
    }

    fn by_share(&self) -> Plot {
        let plot = Plot::new("Test error by share of outliers").size(720, 420);
        let plot = plot.x_label("share of corrupted training labels").y_label("test MAE");
        let points =
            |loss: usize| self.outcomes.iter().map(move |outcome| (outcome.share, outcome.errors()[loss]));
        self.losses.iter().enumerate().fold(plot, |plot, (loss, &name)| plot.line(name, points(loss)))
    }

    fn by_trees(&self, outcome: &Outcome) -> Plot {
        let plot = Plot::new(outcome.title()).x_label("trees").y_label("test MAE").log_y();
        let curves = self.losses.iter().zip(&outcome.curves);
        curves.fold(plot, |plot, (&name, curve)| {
            plot.line(name, (1..).map(f64::from).zip(curve.iter().copied()))
        })
    }
}

fn histogram(outcome: &Outcome, clean: &[f64]) -> Plot {
    let (low, high) =
        outcome.labels.iter().fold((f64::MAX, f64::MIN), |(low, high), &y| (low.min(y), high.max(y)));
    let labels = |moved: bool| {
        outcome.labels.iter().zip(clean).filter(move |(y, clean)| (y != clean) == moved).map(|(&y, _)| y)
    };
    let plot = Plot::new(outcome.title()).x_label("training label").y_label("rows").x_range(low, high);
    plot.histogram("clean", labels(false), 60).histogram("corrupted", labels(true), 60)
}
