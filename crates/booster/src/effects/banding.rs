//! A model with fewer steps, which is as close to the given one as its loss allows.
//!
//! Near the model's scores, a change costs its square times the loss's curvature. So bands are merged by Ward's method,
//! and their effects are then fitted to the model's own scores by least squares. The labels give only the curvature,
//! so that the model's shrinkage is kept.

use lossmith_base::{Cluster, Error, Result};
use lossmith_data::{Dataset, FeatureKind, Weighted};
use lossmith_model::{Stored, Term, Tree};
use lossmith_objective::{Objective, Order};
use ndarray::Axis;

use super::additive::{Additive, Grid};
use super::band::round_cuts;
use super::cells::{Cells, Sample};
use super::extract::extract;
use super::terms::terms;
use super::ward::Merges;
use crate::history::{Curve, History, Stop};
use crate::model::Model;
use crate::prepared::Prepared;
use crate::text::number;

/// A pair of features with this many bands each fills the largest tree.
const MOST_ROWS: usize = 256;
/// The weight of a band without rows, as a share of all. It makes such a band join the one that is most like it.
const LEAST_SHARE: f64 = 1e-12;

/// How far [`Model::effects_on`] merges neighbouring steps. The default merges none.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Banding {
    /// The most bands of a feature, any of missing values included.
    pub max_rows: Option<usize>,
    /// The most by which the mean loss may rise. Bands are merged for as long as it allows.
    pub max_cost: Option<f64>,
}

impl Banding {
    fn check(self) -> Result<()> {
        if let Some(rows) = self.max_rows.filter(|rows| !(2..=MOST_ROWS).contains(rows)) {
            return Err(Error::parameter("max_rows", format!("must be from 2 to {MOST_ROWS}, not {rows}")));
        }
        match self.max_cost.filter(|cost| !(0.0..f64::INFINITY).contains(cost)) {
            Some(cost) => {
                Err(Error::parameter("max_cost", format!("must be 0 or more, and finite, not {cost}")))
            }
            None => Ok(()),
        }
    }
}

/// The banded model. `loss` is the mean loss of `model` on `data`.
pub(super) fn banded(model: &Model, data: &Dataset, banding: Banding, loss: f64) -> Result<Model> {
    banding.check()?;
    let source = Weighted::new("given", data)?;
    let objective = Objective::new(model.loss(), model.stored().shape())?;
    let prepared = Prepared::new(&source, &objective, model.classes(), &Cluster::default())?;
    let bander = Bander::new(model, &objective, &prepared)?;
    let most = banding.max_rows.unwrap_or(MOST_ROWS);
    let mut best = bander.model(most, 0.0)?;
    let Some(max_cost) = banding.max_cost else { return Ok(best) };

    // Rounding alone must not count as a cost.
    let limit = loss + max_cost + 1e-12 * loss.abs();
    let least = best.mean_loss(data)?;
    if least > limit {
        let problem = format!("is below the {} that {most} rows a feature cost", number(least - loss));
        return Err(Error::parameter("max_cost", problem));
    }
    let merges = bander.outputs.iter().flat_map(|output| &output.merges);
    let mut prices: Vec<f64> = merges.flat_map(|(_, merges)| merges.costs()).collect();
    prices.sort_by(f64::total_cmp);
    let mut open = &prices[..];
    while let (cheaper, [price, dearer @ ..]) = open.split_at(open.len() / 2) {
        let trial = bander.model(most, *price)?;
        // A row that leaves the loss's domain costs too much.
        if trial.mean_loss(data).is_ok_and(|loss| loss <= limit) {
            (best, open) = (trial, dearer);
        } else {
            open = cheaper;
        }
    }
    Ok(best)
}

struct Bander<'a> {
    model: &'a Model,
    objective: &'a Objective,
    data: &'a Prepared<'a>,
    sample: Sample<'a>,
    /// The model's flat scores, before its bounds.
    scores: Vec<f64>,
    outputs: Vec<Output>,
}

/// What does not depend on how far one output's bands are merged.
struct Output {
    exact: Additive,
    /// Each row's sum of the exact tables.
    sums: Vec<f64>,
    /// Each row's weighted Hessian, or its weight where the loss is not curved upwards in every row.
    curvatures: Vec<f64>,
    /// The weighted sum of the gradients, if the curvatures are Hessians.
    slope: Option<f64>,
    /// The curvature in each band of each feature.
    band_weights: Vec<Vec<f64>>,
    merges: Vec<(usize, Merges)>,
}

impl<'a> Bander<'a> {
    fn new(model: &'a Model, objective: &'a Objective, data: &'a Prepared<'a>) -> Result<Self> {
        let (sample, rows) = (Sample::new(model, data.source)?, data.rows.len());
        let scores = model.predictor().unbounded_scores(data.features())?;
        let mut bander = Self { model, objective, data, sample, scores, outputs: Vec::new() };
        let [gradients, hessians] = bander.weighted_derivatives(bander.scores.clone())?;
        for (output, (gradients, hessians)) in gradients.chunks(rows).zip(hessians.chunks(rows)).enumerate() {
            let exact = extract(model, output)?;
            let (cells, mut sums) = (bander.sample.cells(&exact), vec![0.0; rows]);
            exact.grids.iter().for_each(|grid| cells.add(grid, 1.0, &mut sums));
            let is_curved = hessians.iter().all(|hessian| *hessian > 0.0 && hessian.is_finite());
            let curvatures = if is_curved { hessians } else { &bander.sample.weights }.to_vec();
            let (mut band_weights, total) =
                (cells.band_sums(&exact, &curvatures), curvatures.iter().sum::<f64>());
            band_weights.iter_mut().flatten().for_each(|weight| *weight += LEAST_SHARE * total);
            let merges = |feature: usize| {
                let info = &model.schema().features[feature];
                let is_ordered = info.kind != FeatureKind::Category || info.ordered;
                (feature, Merges::new(&exact, feature, is_ordered, &band_weights))
            };
            let merges = exact.features().into_iter().map(merges).collect();
            let slope = is_curved.then(|| gradients.iter().sum());
            bander.outputs.push(Output { exact, sums, curvatures, slope, band_weights, merges });
        }
        Ok(bander)
    }

    /// The flat gradients and Hessians at flat scores, times the rows' weights.
    fn weighted_derivatives(&self, mut scores: Vec<f64>) -> Result<[Vec<f64>; 2]> {
        let rows = &self.data.rows;
        self.model.stored().clamp(&mut scores);
        let mut table = self.objective.table(rows, &self.data.shard.cluster)?;
        let found = std::mem::take(table.evaluate(&scores, self.model.constants(), Order::Hessian)?);
        let weighted = |(at, value): (usize, f64)| value * rows.weight(at % rows.len());
        Ok([found.gradient, found.hessian].map(|all| all.into_iter().enumerate().map(weighted).collect()))
    }

    /// The model with at most `most` bands a feature, in which every merge up to `price` is made.
    fn model(&self, most: usize, price: f64) -> Result<Model> {
        let (model, rows, mut scores) = (self.model, self.data.rows.len(), self.scores.clone());
        let lists = model.history().params.direction_lists(model.schema())?;
        let (mut base_scores, mut columns) = (Vec::new(), Vec::new());
        for ((output, scores), directions) in
            self.outputs.iter().zip(scores.chunks_mut(rows)).zip(lists.iter().cycle())
        {
            let mut additive = output.exact.clone();
            for (feature, merges) in &output.merges {
                additive.regroup(*feature, &merges.groups(most, price), &output.band_weights[*feature]);
            }
            let cells = self.sample.cells(&additive);
            for feature in additive.features() {
                let (kind, values) = (model.schema().features[feature].kind, self.sample.values(feature));
                round_cuts(&mut additive.bands[feature], kind, &values, &cells.0[feature]);
            }
            backfit(&mut additive, &cells, output);
            additive.features().into_iter().for_each(|at| keep_monotone(&mut additive, at, directions[at]));
            scores.iter_mut().zip(&output.sums).for_each(|(score, sum)| *score -= sum);
            additive.grids.iter().for_each(|grid| cells.add(grid, 1.0, scores));
            base_scores.push(additive.base);
            columns.push(terms(&additive, model.schema(), &cells, &self.sample.weights, &output.curvatures));
        }
        // A mean of scores is not a mean of predictions. One Newton step restores the total, such as that of the claims.
        let [gradients, hessians] = self.weighted_derivatives(scores)?;
        for (at, (base, output)) in base_scores.iter_mut().zip(&self.outputs).enumerate() {
            let [slope, curvature] =
                [&gradients, &hessians].map(|all| all[at * rows..][..rows].iter().sum::<f64>());
            *base +=
                output.slope.map(|was| (was - slope) / curvature).filter(|it| it.is_finite()).unwrap_or(0.0);
        }
        self.assemble(base_scores, &columns)
    }

    /// The model that has each output's terms in `columns`. It keeps the parameters, but no record of training,
    /// and no intervals, since their errors were another model's.
    fn assemble(&self, base_scores: Vec<f64>, columns: &[Vec<Term>]) -> Result<Model> {
        let rounds = columns.iter().map(Vec::len).max().unwrap_or(0);
        let round = |at: usize| {
            columns
                .iter()
                .map(move |terms| terms.get(at).cloned().unwrap_or_else(|| Term::Tree(Tree::stump(0.0, 0.0))))
        };
        let terms = (0..rounds).flat_map(round).collect();
        let history = History {
            params: self.model.history().params.clone(),
            first_round: rounds,
            first_learned: Vec::new(),
            curves: vec![Curve { table: "train".into(), metric: "loss".into(), values: Vec::new() }],
            best_iteration: None,
            best_score: None,
            stop: Stop::Finished,
            warnings: self.model.warnings().to_vec(),
            settings: None,
        };
        Model::new(
            Stored { base_scores, terms, checkpoint: None, calibration: None, ..self.model.stored().clone() },
            history,
        )
    }
}

/// Lets each table in turn take up what merging cost a correlated one. A cell without rows keeps its effect. On freMTPL2
/// this saves 2% of the cost of banding, and further sweeps a tenth of that.
fn backfit(additive: &mut Additive, cells: &Cells, output: &Output) {
    let mut residuals = output.sums.clone();
    additive.grids.iter().for_each(|grid| cells.add(grid, -1.0, &mut residuals));
    for grid in &mut additive.grids {
        let weights = cells.sums(grid, output.curvatures.iter().copied());
        let mut effects = cells.sums(grid, residuals.iter().zip(&output.curvatures).map(|(a, b)| a * b));
        effects.zip_mut_with(&weights, |sum, &weight| *sum = if weight > 0.0 { *sum / weight } else { 0.0 });
        grid.effects += &effects;
        cells.add(&Grid { features: grid.features.clone(), effects }, -1.0, &mut residuals);
    }
}

/// Widens each step of a feature's own table until the score moves in `direction` there, whatever the other features are.
fn keep_monotone(additive: &mut Additive, feature: usize, direction: i8) {
    let steps = additive.bands[feature].iter().filter(|band| !band.is_only_missing()).count();
    let sign = f64::from(direction);
    for upper in (1..steps).filter(|_| direction != 0) {
        let least_rise = |(grid, axis): (&Grid, Axis)| {
            let rises = &grid.effects.index_axis(axis, upper) - &grid.effects.index_axis(axis, upper - 1);
            rises.fold(f64::INFINITY, |least, rise| least.min(sign * rise))
        };
        let shortfall = -additive.grids_of(feature).map(least_rise).sum::<f64>();
        if shortfall > 0.0 {
            // A little more, so that rounding in the sum of the tables cannot undo it.
            additive.effects_mut(&[feature])[[upper, 0]] += sign * shortfall * (1.0 + 1e-6);
        }
    }
}
