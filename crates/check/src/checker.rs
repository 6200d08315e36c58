//! The check from start to end.

use std::array::from_fn;

use lossmith_losses::{Loss, OneOrMany, Shape};
use lossmith_objective::{Objective, Rows};

use crate::batch::{Batch, Claim, Layout, Point, Reads, Table};
use crate::candidate::{Candidate, totals};
use crate::derive::derive;
use crate::error::CheckError;
use crate::findings::{finding, notes};
use crate::flags::flags;
use crate::parameters::{Subject, variations};
use crate::probe::{self, DataRows, Landscape};
use crate::report::{Report, Verdict};
use crate::setting::Setting;
use crate::trial::{Compared, Trials, append};
use crate::weights::{run_weighted, weight_fault};
use crate::witness::testify;

/// At most this many of the caller's rows are probed, and so many of them at every score.
const MOST_OWN_ROWS: usize = 20_000;
const MOST_OWN_SWEPT: usize = 40;

/// Checks derivatives of one loss.
#[derive(Clone, Debug)]
pub struct Checker {
    loss: Loss,
    labels: Option<usize>,
    classes: Option<usize>,
    rows: Option<Rows<'static>>,
    scores: Option<Vec<f64>>,
    keep_parameters: bool,
    exact: bool,
    layout: Layout,
}

impl Checker {
    /// A checker with the [example shape](Loss::example_shape) for this loss.
    pub fn new(loss: &Loss) -> Self {
        Self {
            loss: loss.clone(),
            labels: None,
            classes: None,
            rows: None,
            scores: None,
            keep_parameters: false,
            exact: false,
            layout: Layout::OutputMajor,
        }
    }

    /// Sets the number of labels.
    #[must_use]
    pub fn labels(self, labels: usize) -> Self {
        Self { labels: Some(labels), loss: self.loss.for_labels(labels), ..self }
    }

    /// Sets the number of classes.
    #[must_use]
    pub fn classes(self, classes: usize) -> Self {
        Self { classes: Some(classes), ..self }
    }

    /// Also probes the caller's own labels and columns, one array for each, and the rows' own raw scores if
    /// they are given, one output after another.
    #[must_use]
    pub fn rows(self, labels: Vec<Vec<f64>>, columns: Vec<Vec<f64>>, scores: Option<Vec<f64>>) -> Self {
        let count = labels.len();
        let [labels, columns] = [labels, columns].map(|arrays| arrays.into_iter().map(Into::into).collect());
        Self { rows: Some(Rows { labels, columns, weights: None }), scores, ..self.labels(count) }
    }

    /// Checks formulas only with the parameters that the loss has now.
    #[must_use]
    pub fn keep_parameters(self) -> Self {
        Self { keep_parameters: true, ..self }
    }

    /// Lets no surrogate pass: a report is then `ok` only if every derivative is exact.
    #[must_use]
    pub fn exact(self) -> Self {
        Self { exact: true, ..self }
    }

    /// Lays scores and derivatives out row by row, as XGBoost and NumPy do, in place of one output after another.
    #[must_use]
    pub fn row_major(self) -> Self {
        Self { layout: Layout::RowMajor, ..self }
    }

    /// Checks formulas, which may use the names that the loss defines. With several outputs each is a vector,
    /// and the Hessian is its diagonal.
    pub fn formulas(&self, gradient: &str, hessian: Option<&str>) -> Result<Report, CheckError> {
        let mut settings = vec![self.given()?];
        if !self.keep_parameters {
            let names: Vec<String> = self.loss.parameters().iter().map(|it| it.name.clone()).collect();
            let formulas = totals(&self.loss, gradient, hessian)?;
            settings.extend(variations(&settings[0], &names, Subject::Formulas(&formulas)));
            settings.extend(settings[0].with_other_learned());
        }
        self.check(&settings, Candidate::formulas(&settings, gradient, hessian)?, false)
    }

    /// Checks a function from a raw score and a label to the gradient and the Hessian.
    pub fn function(&self, derivatives: impl Fn(f64, f64) -> (f64, f64)) -> Result<Report, CheckError> {
        self.arrays(derivatives)
    }

    /// As [`function`](Self::function), where the scores or the labels are an array. The gradient and the Hessian's
    /// diagonal have the type of the scores. The arrays give the number of labels and classes, unless those are set.
    pub fn arrays<F, Y, const OUTPUTS: usize, const LABELS: usize>(
        &self,
        derivatives: impl Fn(F, Y) -> (F, F),
    ) -> Result<Report, CheckError>
    where
        F: OneOrMany<f64, OUTPUTS>,
        Y: OneOrMany<f64, LABELS>,
    {
        let mut checker = self.clone();
        if self.labels.is_none() && LABELS > 1 {
            checker = checker.labels(LABELS);
        }
        if self.classes.is_none() && OUTPUTS > 1 && self.loss.needs_classes() {
            checker = checker.classes(OUTPUTS);
        }
        checker.callback(&Reads::default(), |batch| {
            batch.require_shape(OUTPUTS, LABELS)?;
            let (shape, mut gradient) = ((batch.weights.len(), OUTPUTS), vec![0.0; batch.scores.len()]);
            let mut hessian = gradient.clone();
            for row in 0..shape.0 {
                let at: [usize; OUTPUTS] = from_fn(|output| self.layout.index((row, output), shape));
                let (f, y) = (at.map(|at| batch.scores[at]), from_fn(|label| batch.labels[label][row]));
                let (first, second) = derivatives(F::from_array(f), Y::from_array(y));
                for ((at, first), second) in at.into_iter().zip(first.into_array()).zip(second.into_array()) {
                    (gradient[at], hessian[at]) = (first, second);
                }
            }
            Ok(Claim { gradient, hessian: Some(hessian) })
        })
    }

    /// Checks a function of many rows at once, such as a custom objective of XGBoost or LightGBM.
    pub fn callback(
        &self,
        reads: &Reads,
        mut callback: impl FnMut(&Batch) -> Result<Claim, CheckError>,
    ) -> Result<Report, CheckError> {
        let mut settings = vec![self.given()?];
        settings.extend(variations(&settings[0], &reads.parameters, Subject::Callback));
        self.check(&settings, Candidate::Callback(&mut callback, self.layout), reads.weights)
    }

    /// The loss as it is.
    pub(crate) fn given(&self) -> Result<Setting, CheckError> {
        Setting::new(&self.loss, self.shape(), 0.0)
    }

    fn shape(&self) -> Shape {
        let greatest =
            |rows: &Rows| rows.labels.first().map(|labels| labels.iter().copied().fold(1.0, f64::max));
        let seen = self.rows.as_ref().and_then(greatest).filter(|_| self.loss.needs_classes());
        self.loss
            .example_shape(self.labels, self.classes.or(seen.map(|class| (class as usize).saturating_add(1))))
    }

    fn check<'a>(
        &self,
        settings: &'a [Setting],
        candidate: Candidate<'a>,
        weighted: bool,
    ) -> Result<Report, CheckError> {
        let mut trials = Trials::new(settings, candidate);
        let (mut compared, mut data) = (Compared::default(), Vec::new());
        let own = self.own_points(&settings[0].objective)?;
        let mut flags = flags(&settings[0], &mut trials.candidate)?;
        // The caller's own rows show whether it is a flag.
        flags.retain(|&input| own.iter().all(|point| point[input] == 0.0 || point[input] == 1.0));
        for (index, setting) in settings.iter().enumerate() {
            let others = trials.candidate.landscapes(index);
            let landscapes: Vec<&Landscape> = [&setting.landscape].into_iter().chain(&others).collect();
            data.push(DataRows::new(&setting.loss, setting.program(), &landscapes, &flags));
            // Parameters for which the loss loses its minimum, such as a quantile above 1, are not meant.
            if data[0].is_bounded(&settings[0].landscape) && !data[index].is_bounded(&setting.landscape) {
                continue;
            }
            for table in tables(setting, &data[index], &own, &landscapes) {
                append(&mut compared, trials.run(index, table)?);
            }
        }
        if compared[0].is_empty() {
            return Err(CheckError::NoPoints);
        }
        let points = trials.done.iter().map(|trial| trial.table.points.len()).sum();
        let orders = if trials.done[0].claim.hessian.is_some() { 2 } else { 1 };
        let with_weights = if weighted { Some(run_weighted(&mut trials)?) } else { None };
        let mut findings = Vec::new();
        for order in 0..orders {
            let plain = finding(&mut trials, &compared, order, &data)?;
            let fault = with_weights.as_ref().filter(|_| plain.verdict != Verdict::Wrong);
            findings.push(
                fault
                    .and_then(|all| weight_fault(&trials, &compared[order], &all[order], order))
                    .unwrap_or(plain),
            );
        }
        let worst = findings.iter().map(|finding| finding.verdict).max();
        let mut notes = notes(&trials, &compared, &data[0], &flags);
        let is_refused = self.exact && worst == Some(Verdict::Surrogate);
        notes.extend(
            is_refused.then(|| "the exact Hessian was asked for, so a surrogate does not pass".into()),
        );
        Ok(Report {
            ok: worst != Some(Verdict::Wrong) && !is_refused,
            gradient: findings.remove(0),
            hessian: findings.pop(),
            formulas: derive(&self.loss, settings[0].program().shape)?,
            points,
            finite_differences: testify(&trials, &compared),
            notes,
        })
    }

    /// The caller's rows, with their own scores or with 0.
    fn own_points(&self, objective: &Objective) -> Result<Vec<Point>, CheckError> {
        let Some(rows) = &self.rows else { return Ok(Vec::new()) };
        objective.validate(rows)?;
        let (outputs, needed) = (objective.outputs(), rows.len() * objective.outputs());
        if let Some(found) = self.scores.as_ref().map(Vec::len).filter(|&found| found != needed) {
            return Err(CheckError::Shape(format!("the rows need {needed} scores, but there are {found}")));
        }
        let point = |row: usize| {
            let at = move |output| self.layout.index((row, output), (rows.len(), outputs));
            let scores =
                (0..outputs).map(|output| self.scores.as_ref().map_or(0.0, |scores| scores[at(output)]));
            let columns = &rows.columns[..objective.program().columns.len()];
            scores.chain(rows.labels.iter().chain(columns).map(|array| array[row])).collect()
        };
        // The first rows keep groups whole, and a stride reaches every part of a sorted table.
        let stride = if objective.is_coupled() { 1 } else { rows.len().div_ceil(MOST_OWN_ROWS).max(1) };
        Ok((0..rows.len()).step_by(stride).take(MOST_OWN_ROWS).map(point).collect())
    }
}

/// The tables to probe one setting with.
pub(crate) fn tables(
    setting: &Setting,
    data: &DataRows,
    own: &[Point],
    landscapes: &[&Landscape],
) -> Vec<Table> {
    let program = setting.program();
    if setting.objective.is_coupled() {
        let own = (!own.is_empty()).then(|| Table::new(probe::untied(own, program.outputs())));
        return probe::tables(program, data, landscapes).into_iter().chain(own).collect();
    }
    let swept = own.iter().step_by(own.len() / MOST_OWN_SWEPT + 1);
    let mut points = probe::points(&data.rows.iter().chain(swept).cloned().collect::<Vec<_>>(), landscapes);
    points.extend(own.iter().filter(|point| setting.landscape.is_finite(point)).cloned());
    if setting.objective.has_statistics() {
        points = probe::for_quantiles(points, &program.statistics.iter().map(|it| it.q).collect::<Vec<_>>());
    }
    // Where the two are equal, a transposed result has the right shape.
    if points.len() == program.outputs() {
        points.extend(points.first().cloned());
    }
    if points.is_empty() { Vec::new() } else { vec![Table::new(points)] }
}
