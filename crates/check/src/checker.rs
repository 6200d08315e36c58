//! The check from start to end.

use lossmith_autodiff::formula::number_text;
use lossmith_losses::{Loss, Shape};
use lossmith_objective::{Objective, Rows};

use crate::batch::{Batch, Claim, Point, Reads, Table};
use crate::candidate::Candidate;
use crate::comparison::{Comparison, HESSIAN, Precision};
use crate::derive::derive;
use crate::diagnose::diagnose;
use crate::error::CheckError;
use crate::probe::{self, DataRows, Kind, Landscape, complexity};
use crate::report::{Finding, Report, Verdict};
use crate::setting::Setting;
use crate::trial::{Compared, Trials, append};
use crate::verdict::judge;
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
    /// they are given, row by row.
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

    /// Checks formulas, which may use the names that the loss defines. With several outputs each is a vector,
    /// and the Hessian is its diagonal.
    pub fn formulas(&self, gradient: &str, hessian: Option<&str>) -> Result<Report, CheckError> {
        let varied = self.loss.parameters().iter().filter(|_| !self.keep_parameters);
        let settings =
            self.settings(&varied.map(|it| it.name.clone()).collect::<Vec<_>>(), !self.keep_parameters)?;
        self.check(&settings, Candidate::formulas(&settings, gradient, hessian)?, false)
    }

    /// Checks a function from a raw score and a label to the gradient and the Hessian.
    pub fn function(&self, derivatives: impl Fn(f64, f64) -> (f64, f64)) -> Result<Report, CheckError> {
        self.callback(&Reads::default(), |batch| {
            if batch.outputs != 1 || batch.labels.len() != 1 || !batch.columns.is_empty() {
                return Err(CheckError::Shape(
                    "this loss reads more than one score and one label; check it with a callback".into(),
                ));
            }
            let (gradient, hessian) =
                batch.scores.iter().zip(&batch.labels[0]).map(|(&f, &y)| derivatives(f, y)).unzip();
            Ok(Claim { gradient, hessian: Some(hessian) })
        })
    }

    /// Checks a function of many rows at once, such as a custom objective of XGBoost or LightGBM.
    pub fn callback(
        &self,
        reads: &Reads,
        mut callback: impl FnMut(&Batch) -> Result<Claim, CheckError>,
    ) -> Result<Report, CheckError> {
        self.check(
            &self.settings(&reads.parameters, false)?,
            Candidate::Callback(&mut callback),
            reads.weights,
        )
    }

    /// The loss as it is, then with other parameters.
    pub(crate) fn settings(
        &self,
        parameters: &[String],
        learned_too: bool,
    ) -> Result<Vec<Setting>, CheckError> {
        let given = Setting::new(&self.loss, self.shape(), 0.0, None)?;
        let variations = given.variations(parameters, learned_too);
        Ok([given].into_iter().chain(variations).collect())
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
        for (index, setting) in settings.iter().enumerate() {
            let others = trials.candidate.landscapes(index);
            let landscapes: Vec<&Landscape> = [&setting.landscape].into_iter().chain(&others).collect();
            data.push(DataRows::new(&setting.loss, setting.program(), &landscapes));
            for table in tables(setting, &data[index].rows, &own, &landscapes) {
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
            let plain = finding(&mut trials, &compared[order], order, &data)?;
            let fault = with_weights.as_ref().filter(|_| plain.verdict != Verdict::Wrong);
            findings.push(
                fault
                    .and_then(|all| weight_fault(&trials, &compared[order], &all[order], order))
                    .unwrap_or(plain),
            );
        }
        Ok(Report {
            ok: findings.iter().all(|finding| finding.verdict != Verdict::Wrong),
            gradient: findings.remove(0),
            hessian: findings.pop(),
            formulas: derive(&self.loss, settings[0].program().shape)?,
            points,
            finite_differences: testify(&trials, &compared),
            notes: notes(&trials, &compared, &data[0]),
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
            let scores =
                (0..outputs).map(|k| self.scores.as_ref().map_or(0.0, |scores| scores[row * outputs + k]));
            let columns = &rows.columns[..objective.program().columns.len()];
            scores.chain(rows.labels.iter().chain(columns).map(|array| array[row])).collect()
        };
        // The first rows keep groups whole, and a stride reaches every part of a sorted table.
        let stride = if objective.is_coupled() { 1 } else { rows.len().div_ceil(MOST_OWN_ROWS).max(1) };
        Ok((0..rows.len()).step_by(stride).take(MOST_OWN_ROWS).map(point).collect())
    }
}

/// Panics, with the report, unless the gradient is exact and the Hessian is exact or a surrogate.
///
/// ```
/// use lossmith_losses::Loss;
///
/// lossmith_check::assert_derivatives(&Loss::new("poisson")?, |f, y| (f.exp() - y, f.exp()));
/// # Ok::<(), lossmith_losses::LossError>(())
/// ```
#[track_caller]
pub fn assert_derivatives(loss: &Loss, derivatives: impl Fn(f64, f64) -> (f64, f64)) {
    match Checker::new(loss).function(derivatives) {
        Ok(report) => assert!(report.ok, "{report}"),
        Err(error) => panic!("the derivatives could not be checked: {error}"),
    }
}

/// The tables to probe one setting with.
pub(crate) fn tables(
    setting: &Setting,
    data: &[Point],
    own: &[Point],
    landscapes: &[&Landscape],
) -> Vec<Table> {
    let program = setting.program();
    if setting.objective.is_coupled() {
        let keys: Vec<_> = program.aggregates.iter().filter_map(|aggregate| aggregate.by).collect();
        let columns = program.graph.inputs_of(&keys).into_iter().map(|input| input as usize);
        let columns: Vec<usize> =
            columns.filter(|&input| input >= program.outputs() + program.shape.labels).collect();
        let own = (!own.is_empty()).then(|| Table::new(probe::untied(own, program.outputs())));
        return probe::tables(data, program.outputs(), &columns).into_iter().chain(own).collect();
    }
    let swept = own.iter().step_by(own.len() / MOST_OWN_SWEPT + 1);
    let mut points = probe::points(&data.iter().chain(swept).cloned().collect::<Vec<_>>(), landscapes);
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

fn finding(
    trials: &mut Trials,
    all: &[Comparison],
    order: usize,
    data: &[DataRows],
) -> Result<Finding, CheckError> {
    let judgement = judge(all, order == HESSIAN);
    let diagnosis =
        if judgement.verdict == Verdict::Wrong { diagnose(trials, all, order) } else { judgement.reason };
    let mut counterexample = None;
    if let Some(failure) = trials.simplest(all, judgement.precision) {
        let shrunk =
            trials.shrink(failure, order, &data[trials.done[failure.trial].setting], judgement.precision)?;
        counterexample = Some(trials.counterexample(&shrunk, order));
    }
    Ok(Finding { verdict: judgement.verdict, diagnosis, counterexample })
}

fn notes(trials: &Trials, compared: &Compared, data: &DataRows) -> Vec<String> {
    let (setting, mut notes) = (&trials.settings[0], Vec::new());
    for (index, kind) in data.kinds.iter().enumerate() {
        if let Kind::Only(values) = kind {
            let mut values = values.clone();
            values.sort_by(f64::total_cmp);
            let name = setting.program().describe_input((setting.outputs() + index) as u32);
            let values: Vec<String> = values.into_iter().map(number_text).collect();
            notes.push(format!("from the loss, `{name}` was taken to be one of {}", values.join(", ")));
        }
    }
    for (order, (all, name)) in compared.iter().zip(["gradient", "Hessian"]).enumerate() {
        let broken = all.iter().filter(|it| !it.claimed.is_finite() && it.holds(Precision::SINGLE));
        if let Some(it) =
            broken.min_by(|a, b| complexity(trials.point(a)).total_cmp(&complexity(trials.point(b))))
        {
            let place =
                if it.truth.kink.is_some() { "on a kink" } else { "far out, by rounding or overflow" };
            notes.push(format!("the {name} is not finite {place}, as {}", trials.counterexample(it, order)));
        }
    }
    notes
}
