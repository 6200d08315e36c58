//! The covariances of a linear model's coefficients, from the loss's derivatives at its optimum.
//!
//! The parameters are each output's columns of the design, and then the learned constants.

use std::str::FromStr;

use lossmith_base::{Cluster, Error, Result};
use lossmith_data::{Aligned, Dataset, Weighted};
use lossmith_model::Term;
use lossmith_objective::{Constants, Derivatives, Objective, Order, Rows};
use ndarray::{Array1, Array2, ArrayView1, Axis, Slice};

use super::Coefficient;
use super::design::Design;
use super::inverse::Inverse;
use crate::model::Model;
use crate::prepared::Prepared;
use crate::text::number;

/// Inverting takes time in proportion to the cube of the parameters.
const MOST_PARAMETERS: usize = 2048;
/// The step of a central difference, relative to the size of what moves. Truncation and rounding are then about equal.
const NUDGE: f64 = 1e-5;
/// The optimum may lie at most this many standard errors from a coefficient.
const FARTHEST: f64 = 0.25;
/// Kinks are looked for within this share of a typical row's Newton step. They count if they would add this share to the
/// curvature.
const KINK_REACH: f64 = 0.2;
const KINK_SHARE: f64 = 0.1;

/// How the covariances of coefficients are estimated. `H` is the Hessian of the weighted sum of the loss.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Covariance {
    /// `H⁻¹ B H⁻¹`, where `B` sums the squares of the rows' weighted gradients (HC0). It holds for any smooth loss, at
    /// any scale, if the rows are independent.
    #[default]
    Sandwich,
    /// `H⁻¹`, which holds if the loss is a negative log-likelihood.
    Hessian,
    /// The inverse of the expected Hessian times Pearson's dispersion, as for a GLM. The loss must be a deviance.
    Dispersion,
}

impl FromStr for Covariance {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "sandwich" => Ok(Self::Sandwich),
            "hessian" => Ok(Self::Hessian),
            "dispersion" => Ok(Self::Dispersion),
            _ => Err(refusal(format!("must be `sandwich`, `hessian` or `dispersion`, not `{text}`"))),
        }
    }
}

fn refusal(problem: impl Into<String>) -> Error {
    Error::parameter("covariance", problem.into())
}

/// The covariances of the coefficients in `list`, and the dispersion if `kind` has one.
pub(super) fn estimate(
    model: &Model,
    data: &Dataset,
    list: &[Coefficient],
    kind: Covariance,
) -> Result<(Array2<f64>, Option<f64>)> {
    let (source, objective) =
        (Weighted::new("given", data)?, Objective::new(model.loss(), model.stored().shape())?);
    source.require_rows(&Cluster::default())?;
    let data = Prepared::new(&source, &objective, model.classes(), &Cluster::default())?;
    let optimum = Optimum::new(model, &objective, &data)?;
    if objective.is_coupled() && kind != Covariance::Hessian {
        return Err(refusal(
            "the loss couples rows, so they are not independent. If it is a negative log-likelihood, use `hessian`",
        ));
    }
    let expected = (kind == Covariance::Dispersion).then(|| optimum.expected_hessians()).transpose()?;
    let (hessian, sizes) = optimum.hessian(expected.as_deref())?;
    let inverse = Inverse::new(&hessian, &sizes).ok_or_else(|| {
        Error::Data(
            "the loss is not at a minimum on these rows: it curves downwards, or is not finite".into(),
        )
    })?;
    if inverse.rank() == 0 {
        return Err(Error::Data("the loss has no curvature, and standard errors need a smooth one".into()));
    }
    if !objective.is_coupled() && optimum.has_kink()? {
        return Err(Error::Data(
            "the loss has a kink, whose curvature the Hessian does not show, and standard errors need a smooth loss. \
             Round the kink off, or use a bootstrap"
                .into(),
        ));
    }
    let dispersion = expected.map(|expected| optimum.dispersion(&expected, inverse.rank())).transpose()?;
    let contrasts = optimum.contrasts(list);
    let solved = contrasts.dot(&inverse.matrix);
    let mut covariance = match kind {
        Covariance::Sandwich => solved.dot(&optimum.squared_gradients()?).dot(&solved.t()),
        _ => solved.dot(&contrasts.t()) * dispersion.unwrap_or(1.0),
    };
    let steps = solved.dot(&optimum.project(&optimum.here.gradient, &optimum.constant_slopes())?);
    for (at, contrast) in contrasts.rows().into_iter().enumerate() {
        let rounding = 1e-6 * optimum.score_size * contrast.dot(&contrast).sqrt();
        if !inverse.is_estimable(contrast) {
            covariance.row_mut(at).fill(f64::NAN);
            covariance.column_mut(at).fill(f64::NAN);
        } else if steps[at].abs() > FARTHEST * covariance[[at, at]].abs().sqrt() + rounding {
            return Err(Error::Data(format!(
                "the model is not at the loss's optimum on these rows: a Newton step would move `{}` from {} to {}. \
                 Standard errors need the training rows with their weights, and a fit that has converged, with \
                 `n_estimators` and the penalties left out",
                list[at].name,
                number(list[at].value),
                number(list[at].value - steps[at])
            )));
        }
    }
    Ok((covariance, dispersion))
}

/// A linear model on its training rows. Flat arrays are output by output, and are not weighted.
struct Optimum<'a> {
    model: &'a Model,
    objective: &'a Objective,
    data: &'a Prepared<'a>,
    features: Vec<Aligned<'a>>,
    design: Design,
    scores: Vec<f64>,
    /// The root of their mean square.
    score_size: f64,
    here: Derivatives,
    /// For each learned constant, the derivatives by it of each row's loss and gradient.
    by_constants: Vec<Derivatives>,
}

impl<'a> Optimum<'a> {
    fn new(model: &'a Model, objective: &'a Objective, data: &'a Prepared<'a>) -> Result<Self> {
        let parameters = model.outputs() * Design::size_for(model.schema()) + model.constants().learned.len();
        if parameters > MOST_PARAMETERS {
            let problem =
                format!("standard errors are for at most {MOST_PARAMETERS} coefficients, not {parameters}");
            return Err(Error::TooLarge(problem));
        }
        let features = model.schema().align(data.features())?;
        let scores =
            model.predictor().flat_scores(data.features()).map_err(|error| data.source.renumber(error))?;
        let mut optimum = Self {
            design: Design::new(model.schema(), &features, data.rows.weights.as_deref(), &data.shard)?,
            score_size: (scores.iter().map(|score| score * score).sum::<f64>() / scores.len() as f64).sqrt(),
            model,
            objective,
            data,
            features,
            scores,
            here: Derivatives::default(),
            by_constants: Vec::new(),
        };
        optimum.here = optimum.evaluate(&data.rows, &optimum.scores, model.constants(), Order::Hessian)?;
        for (at, value) in model.constants().learned.iter().enumerate() {
            let slopes = difference(NUDGE * value.abs().max(1.0), |nudge| {
                let mut constants = model.constants().clone();
                constants.learned[at] += nudge;
                optimum.evaluate(&data.rows, &optimum.scores, &constants, Order::Gradient)
            })?;
            optimum.by_constants.push(slopes);
        }
        Ok(optimum)
    }

    fn evaluate(
        &self,
        rows: &Rows,
        scores: &[f64],
        constants: &Constants,
        order: Order,
    ) -> Result<Derivatives> {
        Ok(std::mem::take(
            self.objective.table(rows, &self.data.shard.cluster)?.evaluate(scores, constants, order)?,
        ))
    }

    /// The number of parameters before the learned constants.
    fn columns(&self) -> usize {
        self.model.outputs() * self.design.size
    }

    fn by_output<'v>(&self, flat: &'v [f64]) -> std::slice::Chunks<'v, f64> {
        flat.chunks(self.data.rows.len())
    }

    fn weighted(&self, of_rows: &[f64]) -> Vec<f64> {
        of_rows.iter().enumerate().map(|(row, value)| self.data.rows.weight(row) * value).collect()
    }

    fn constant_slopes(&self) -> Vec<&[f64]> {
        self.by_constants.iter().map(|slopes| &slopes.value[..]).collect()
    }

    /// The weighted sums by parameter, of rows' derivatives by their scores and by each constant.
    fn project(&self, by_scores: &[f64], by_constants: &[&[f64]]) -> Result<Array1<f64>> {
        let mut sums = Vec::new();
        for of_rows in self.by_output(by_scores) {
            sums.extend(self.design.project(&self.features, &self.data.shard, &self.weighted(of_rows))?);
        }
        sums.extend(by_constants.iter().map(|of_rows| self.weighted(of_rows).iter().sum::<f64>()));
        Ok(sums.into())
    }

    /// A matrix over all parameters, in which the block of outputs `j` and `k` is the weighted `XᵀDX` of `of_rows(j, k)`.
    fn blocks(&self, of_rows: impl Fn(usize, usize) -> Option<Vec<f64>>) -> Result<Array2<f64>> {
        let (size, outputs, all) =
            (self.design.size, self.model.outputs(), self.columns() + self.by_constants.len());
        let mut matrix = Array2::zeros((all, all));
        for (j, k) in (0..outputs).flat_map(|j| (j..outputs).map(move |k| (j, k))) {
            let Some(of_rows) = of_rows(j, k) else { continue };
            let gram = self.design.gram(&self.features, &self.data.shard, &self.weighted(&of_rows))?;
            for (at, value) in gram.into_iter().enumerate() {
                let (row, column) = (j * size + at / size, k * size + at % size);
                (matrix[[row, column]], matrix[[column, row]]) = (value, value);
            }
        }
        Ok(matrix)
    }

    /// The Hessian, from the rows' `expected` ones if those are given, and its diagonal as if no rows cancelled.
    fn hessian(&self, expected: Option<&[f64]>) -> Result<(Array2<f64>, Array1<f64>)> {
        let (rows, outputs, constants) = (&self.data.rows, self.model.outputs(), self.model.constants());
        let diagonals: Vec<&[f64]> = self.by_output(expected.unwrap_or(&self.here.hessian)).collect();
        let sizes = self.blocks(|j, k| (j == k).then(|| diagonals[j].iter().map(|it| it.abs()).collect()))?;
        let mut matrix = if self.objective.is_coupled() {
            self.coupled_hessian()?
        } else if outputs == 1 {
            self.blocks(|_, _| Some(diagonals[0].to_vec()))?
        } else {
            let full = self.objective.full_hessian(rows, &self.scores, constants)?;
            self.blocks(|j, k| self.by_output(&full).nth(j * outputs + k).map(<[f64]>::to_vec))?
        };
        let (mut sizes, count) = (sizes.diag().to_owned(), self.by_constants.len());
        let mut table = self.objective.table(rows, &self.data.shard.cluster)?;
        let means = table.shared_derivatives(&self.scores, constants, Order::Hessian)?.hessian;
        for (at, slopes) in self.by_constants.iter().enumerate() {
            let mut column = self.project(&slopes.gradient, &[])?.to_vec();
            column
                .extend(means[at * count..][..count].iter().map(|mean| mean * self.data.shard.total_weight));
            sizes[self.columns() + at] = column[self.columns() + at].abs();
            set_cross(&mut matrix, self.columns() + at, ArrayView1::from(&column));
        }
        Ok((matrix, sizes))
    }

    /// Whether the rows' gradients rise around their scores by more than their Hessians allow for.
    fn has_kink(&self) -> Result<bool> {
        let rows = self.data.rows.len();
        for own in (0..self.model.outputs()).map(|output| output * rows..(output + 1) * rows) {
            let total =
                |flat: &[f64]| self.weighted(&flat[own.clone()]).iter().map(|it| it.abs()).sum::<f64>();
            let curvature = total(&self.here.hessian);
            let reach = KINK_REACH * total(&self.here.gradient) / curvature;
            let moved = |by: f64| {
                let mut scores = self.scores.clone();
                scores[own.clone()].iter_mut().for_each(|score| *score += by);
                self.evaluate(&self.data.rows, &scores, self.model.constants(), Order::Hessian)
            };
            let (up, down) = (moved(reach)?, moved(-reach)?);
            let unseen = |at: usize| {
                let most = self.here.hessian[at].max(up.hessian[at]).max(down.hessian[at]);
                ((up.gradient[at] - down.gradient[at]) / (2.0 * reach) - most).max(0.0)
            };
            let unseen: Vec<f64> = own.clone().map(unseen).collect();
            let is_straight = curvature == 0.0 && reach.is_infinite();
            if is_straight || self.weighted(&unseen).iter().sum::<f64>() > KINK_SHARE * curvature {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Only the diagonal of a Hessian between rows is derived, so this takes differences of the derived gradient.
    fn coupled_hessian(&self) -> Result<Array2<f64>> {
        let (mut matrix, size, rows) = (self.blocks(|_, _| None)?, self.design.size, self.data.rows.len());
        for at in 0..self.columns() {
            let unit: Vec<f64> = (0..size).map(|column| f64::from(column == at % size)).collect();
            let changes = Term::Linear(self.design.linear(&unit)).values(&self.features, rows);
            let slopes = difference(NUDGE * self.score_size.max(1.0), |nudge| {
                let mut scores = self.scores.clone();
                scores[at / size * rows..]
                    .iter_mut()
                    .zip(&changes)
                    .for_each(|(score, by)| *score += nudge * by);
                self.evaluate(&self.data.rows, &scores, self.model.constants(), Order::Gradient)
            })?;
            set_cross(&mut matrix, at, self.project(&slopes.gradient, &[])?.view());
        }
        Ok(matrix)
    }

    /// The sum over rows of the outer product of each one's weighted gradient.
    fn squared_gradients(&self) -> Result<Array2<f64>> {
        let times = |a: &[f64], b: &[f64]| -> Vec<f64> {
            self.weighted(a).iter().zip(b).map(|(a, b)| a * b).collect()
        };
        let (by_scores, by_constants) =
            (self.by_output(&self.here.gradient).collect::<Vec<_>>(), self.constant_slopes());
        let mut matrix = self.blocks(|j, k| Some(times(by_scores[j], by_scores[k])))?;
        for (at, own) in by_constants.iter().enumerate() {
            let with_scores: Vec<f64> = by_scores.iter().flat_map(|other| times(own, other)).collect();
            let with_constants: Vec<Vec<f64>> = by_constants.iter().map(|other| times(own, other)).collect();
            let column =
                self.project(&with_scores, &with_constants.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
            set_cross(&mut matrix, self.columns() + at, column.view());
        }
        Ok(matrix)
    }

    /// Each row's Hessian if its label were its prediction. A deviance's derivatives are linear in the label, so that is
    /// their expected value.
    fn expected_hessians(&self) -> Result<Vec<f64>> {
        let no_deviance = || {
            refusal(
                "`dispersion` is for a deviance with one output, one label and no learned constant; use `sandwich`",
            )
        };
        let (model, rows) = (self.model, &self.data.rows);
        if (model.outputs(), model.link().names().len(), rows.labels.len(), self.by_constants.len())
            != (1, 1, 1, 0)
        {
            return Err(no_deviance());
        }
        let means = model.predictor().predict(self.data.features())?.column(0).to_vec();
        let at_means = Rows { labels: vec![(&means).into()], ..rows.clone() };
        let found = self.evaluate(&at_means, &self.scores, model.constants(), Order::Hessian)?;
        // A gradient that is linear in the label, and 0 at the prediction, is half as large halfway there.
        let halfway = means.iter().zip(rows.labels[0].iter()).map(|(mean, label)| mean.midpoint(*label));
        let halfway = Rows { labels: vec![halfway.collect()], ..rows.clone() };
        let halves = self.evaluate(&halfway, &self.scores, model.constants(), Order::Gradient)?.gradient;
        let [mut gap, mut size] = [0.0; 2];
        for (half, whole) in halves.iter().zip(&self.here.gradient) {
            (gap, size) = (gap + (2.0 * half - whole).abs(), size + whole.abs());
        }
        let is_deviance = gap <= 1e-6 * size && found.hessian.iter().all(|hessian| *hessian > 0.0);
        is_deviance.then_some(found.hessian).ok_or_else(no_deviance)
    }

    /// Pearson's χ² over the residual degrees of freedom.
    fn dispersion(&self, expected: &[f64], rank: usize) -> Result<f64> {
        let rows = self.data.rows.len();
        if rows <= rank {
            return Err(refusal(format!("`dispersion` needs more rows than the {rank} coefficients")));
        }
        let terms: Vec<f64> = self.here.gradient.iter().zip(expected).map(|(g, h)| g * g / h).collect();
        Ok(self.weighted(&terms).iter().sum::<f64>() / (rows - rank) as f64)
    }

    /// Each coefficient as a sum of multiples of the parameters.
    fn contrasts(&self, list: &[Coefficient]) -> Array2<f64> {
        let (size, all) = (self.design.size, self.columns() + self.by_constants.len());
        let (mut contrasts, is_relative) =
            (Array2::zeros((list.len(), all)), self.model.has_relative_scores());
        for (at, (own, mut contrast)) in list.iter().zip(contrasts.rows_mut()).enumerate() {
            let Some(output) = own.output else {
                contrast[all - (list.len() - at)] = 1.0;
                continue;
            };
            let within = Array1::from(self.design.contrast(own.feature, own.level));
            let mut add = |output: usize, sign: f64| {
                contrast
                    .slice_axis_mut(Axis(0), Slice::from(output * size..(output + 1) * size))
                    .scaled_add(sign, &within)
            };
            add(output, 1.0);
            add(0, -f64::from(is_relative));
        }
        contrasts
    }
}

/// The derivatives of the rows' values and gradients by whatever `evaluate` nudges.
fn difference(nudge: f64, evaluate: impl Fn(f64) -> Result<Derivatives>) -> Result<Derivatives> {
    let (up, down) = (evaluate(nudge)?, evaluate(-nudge)?);
    let slopes = |up: &[f64], down: &[f64]| {
        up.iter().zip(down).map(|(up, down)| (up - down) / (2.0 * nudge)).collect()
    };
    Ok(Derivatives {
        value: slopes(&up.value, &down.value),
        gradient: slopes(&up.gradient, &down.gradient),
        ..Derivatives::default()
    })
}

/// Sets the start of one row of a symmetric matrix, and of that column.
fn set_cross(matrix: &mut Array2<f64>, at: usize, values: ArrayView1<f64>) {
    for (other, &value) in values.iter().enumerate() {
        (matrix[[at, other]], matrix[[other, at]]) = (value, value);
    }
}
