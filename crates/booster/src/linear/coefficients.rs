//! A linear model's coefficients, coded as statistical packages code them.

use lossmith_base::threads::{thread_count, with_threads};
use lossmith_base::{Error, Result};
use lossmith_data::{Dataset, FeatureKind};
use lossmith_model::{Effect, Term, unlinked};
use ndarray::Array2;

use super::covariance::{Covariance, estimate};
use crate::model::Model;
use crate::text::exact;

/// A linear model's coefficients.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Coefficients {
    /// For each output, the intercept and then each feature's. The loss's learned constants come last.
    pub list: Vec<Coefficient>,
    /// Their covariances, if rows were given. They are NaN for a coefficient that the rows do not determine.
    pub covariance: Option<Array2<f64>>,
    /// Pearson's estimate of the dispersion, under [`Covariance::Dispersion`].
    pub dispersion: Option<f64>,
    output_names: Vec<String>,
}

/// One coefficient. A category has one for each level but its first, from which the others are counted.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Coefficient {
    /// Such as `(intercept)`, `age` or `city=Ulm`.
    pub name: String,
    /// The raw score that it adds to, or `None` for a learned constant.
    pub output: Option<usize>,
    /// The feature's position, unless it is an intercept or a learned constant.
    pub feature: Option<usize>,
    /// The level's position, if the feature is a category.
    pub level: Option<usize>,
    /// Its value.
    pub value: f64,
}

impl Coefficients {
    /// Each coefficient's standard error, if rows were given.
    pub fn standard_errors(&self) -> Option<Vec<f64>> {
        self.covariance.as_ref().map(|matrix| matrix.diag().iter().map(|variance| variance.sqrt()).collect())
    }

    /// A header, and then a row of text for each coefficient.
    pub fn records(&self) -> Vec<Vec<String>> {
        let errors = self.standard_errors();
        let wanted = usize::from(self.output_names.len() == 1)..if errors.is_some() { 4 } else { 3 };
        let record = |(at, own): (usize, &Coefficient)| {
            let output = own.output.map_or_else(String::new, |output| self.output_names[output].clone());
            let error = errors.as_ref().map(|errors| errors[at]).filter(|error| !error.is_nan());
            [output, own.name.clone(), exact(own.value), error.map_or_else(String::new, exact)]
        };
        let header = ["output", "name", "coefficient", "standard_error"].map(String::from);
        let records = [header].into_iter().chain(self.list.iter().enumerate().map(record));
        records.map(|record| record[wanted.clone()].to_vec()).collect()
    }
}

impl Model {
    /// The coefficients of a model that has only linear terms. Where adding one number to all scores changes no
    /// prediction, as under `softmax`, each output's are counted from the first output's.
    pub fn coefficients(&self) -> Result<Coefficients> {
        let mut list = Vec::new();
        for output in 0..self.outputs() {
            list.extend(self.coefficients_of(output)?);
        }
        if self.has_relative_scores() {
            let first: Vec<f64> = list[..list.len() / self.outputs()].iter().map(|own| own.value).collect();
            list.iter_mut().zip(first.iter().cycle()).for_each(|(own, first)| own.value -= first);
        }
        for (learned, &value) in self.program().learned.iter().zip(&self.constants().learned) {
            list.push(Coefficient {
                name: learned.name.clone(),
                output: None,
                feature: None,
                level: None,
                value,
            });
        }
        Ok(Coefficients { list, covariance: None, dispersion: None, output_names: self.output_names() })
    }

    /// The same with their covariances. The model must be at the loss's optimum on `data`, which is its training table.
    pub fn coefficients_on(&self, data: &Dataset, kind: Covariance) -> Result<Coefficients> {
        let found = self.coefficients()?;
        let (covariance, dispersion) =
            with_threads(thread_count(0), || estimate(self, data, &found.list, kind))?;
        Ok(Coefficients { covariance: Some(covariance), dispersion, ..found })
    }

    fn coefficients_of(&self, output: usize) -> Result<Vec<Coefficient>> {
        let new = |name: String, feature, level| Coefficient {
            name,
            output: Some(output),
            feature,
            level,
            value: 0.0,
        };
        let mut list = vec![new("(intercept)".into(), None, None)];
        for (feature, info) in self.schema().features.iter().enumerate() {
            let of_level = |(level, name)| new(format!("{}={name}", info.name), Some(feature), Some(level));
            match info.kind {
                FeatureKind::Category => list.extend(info.levels.iter().enumerate().skip(1).map(of_level)),
                _ => list.push(new(info.name.clone(), Some(feature), None)),
            }
        }
        list[0].value = self.base_scores()[output];
        for term in self.terms().iter().skip(output).step_by(self.outputs()) {
            let Term::Linear(linear) = term else {
                let problem =
                    "the model has trees, and only one whose `learner` is `linear` has coefficients";
                return Err(Error::Data(problem.into()));
            };
            // The intercept is the score of a row whose numbers are 0, and whose levels are the first.
            list[0].value += linear.value(|_| 0.0);
            for own in &mut list {
                own.value += match own.feature.and_then(|feature| linear.effects.get(feature)) {
                    Some(Effect::Line { slope, .. }) => *slope,
                    Some(levels) => levels.of(own.level.unwrap_or(0) as f64) - levels.of(0.0),
                    None => 0.0,
                };
            }
        }
        Ok(list)
    }

    /// Whether only the differences between a row's scores matter to its predictions.
    pub(super) fn has_relative_scores(&self) -> bool {
        let columns = vec![&[1.0][..]; self.link().columns().len()];
        let is_same_after = |shift: f64, shifted: usize| {
            let [before, after] = [0.0, shift].map(|shift| {
                let score =
                    |output: usize| (output as f64).sin() + if output < shifted { shift } else { 0.0 };
                self.link().apply(
                    &(0..self.outputs()).map(score).collect::<Vec<_>>(),
                    &columns,
                    self.constants(),
                )
            });
            unlinked::agree(&after, &before)
        };
        [-1.7, 2.3].into_iter().all(|shift| is_same_after(shift, self.outputs()) && !is_same_after(shift, 1))
    }
}
