//! Which statistic of the labels a loss estimates.
//!
//! On one set of labels many statistics are nearly equal. So the labels are reweighted in several ways, and a statistic
//! is named only if it equals the loss's best constant every time.

use lossmith_base::Result;
use lossmith_data::{Dataset, Weighted};

use super::Subject;
use crate::prepared::Prepared;
use crate::step::sample::quantiles;
use crate::text::{number, percent};

/// The shares of the weight that are given in turn to the higher labels.
const SHARES: [f64; 5] = [0.5, 0.1, 0.9, 0.3, 0.7];
/// Labels that tie leave a quantile's level open, and each further reweighting halves its range.
const MOST_TRIALS: usize = 48;
/// Two values are equal if they differ by this share of the range of the best constants.
const TOLERANCE: f64 = 1e-4;

/// What one prediction estimates.
pub(super) struct Estimand {
    pub words: String,
    /// Takes the prediction to the labels' units, for a loss whose link is not declared.
    pub to_labels: Function,
}

/// The sample under one set of weights, and the best constant's predictions there.
struct Trial {
    weights: Vec<f64>,
    predictions: Vec<f64>,
}

pub(super) fn identify(subject: &Subject, data: &Dataset, sample: &Prepared) -> Result<Vec<Estimand>> {
    let (labels, count) = (&sample.rows.labels, subject.link.names().len());
    let own: Vec<f64> = (0..sample.shard.rows).map(|row| sample.rows.weight(row)).collect();
    let highest = labels[0].iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let lower = labels[0].iter().copied().filter(|&label| label < highest).fold(f64::NEG_INFINITY, f64::max);
    let pivot = quantiles(labels[0].iter().map(|&label| (label, 1.0)), [0.5]).pop().unwrap_or(0.0).min(lower);
    let trial = |weights: Vec<f64>| {
        let data = data.view().with_weights(weights.clone());
        let source = Weighted::new("sampled", &data)?;
        let predictions = subject.best_constant(&subject.prepare(&source)?, None)?.predictions;
        Ok(Trial { weights, predictions })
    };
    let tilted = |share: f64| -> Result<Trial> {
        let is_high = |row: usize| labels[0][row] > pivot;
        let mut sums = [0.0; 2];
        own.iter().enumerate().for_each(|(row, weight)| sums[usize::from(is_high(row))] += weight);
        let factor = |row: usize| if is_high(row) { share / sums[1] } else { (1.0 - share) / sums[0] };
        trial(own.iter().enumerate().map(|(row, weight)| weight * factor(row)).collect())
    };
    // A reweighting can take the loss's minimum away, and then says nothing.
    let mut trials: Vec<Trial> =
        trial(own.clone()).into_iter().chain(SHARES.into_iter().flat_map(tilted)).collect();

    let mut found = Vec::new();
    for at in 0..count {
        let labels = &*labels[at % labels.len()];
        let class = subject.classes.as_ref().map(|classes| if classes.len() == count { at } else { 1 });
        let unlinks: [(&str, Function); 3] = [
            ("", |value| value),
            ("the logarithm of ", f64::exp),
            ("the log-odds of ", |value| 1.0 / (1.0 + (-value).exp())),
        ];
        let named = unlinks.into_iter().find_map(|(prefix, to_labels)| {
            while let Some([low, high]) = Evidence::new(labels, &trials, at, to_labels).levels(|_| 1.0)
                && high - low > 0.002
                && trials.len() < MOST_TRIALS
                && let Ok(another) = tilted(1.0 - low.midpoint(high))
            {
                trials.push(another);
            }
            let evidence = Evidence::new(labels, &trials, at, to_labels);
            if let Some([low, high]) = evidence.levels(|_| 1.0).filter(|_| evidence.is_binary()) {
                let (positive, threshold) = (subject.label_name(1.0), percent(1.0 - roundest(low, high)));
                return Some(Estimand {
                    words: format!("whether the probability of {positive} is over {threshold}"),
                    to_labels,
                });
            }
            let probability =
                class.filter(|&class| evidence.is(|mean| mean(&|y| f64::from(y == class as f64))));
            let probability =
                probability.map(|class| format!("the probability of {}", subject.label_name(class as f64)));
            Some(Estimand {
                words: format!("{prefix}{}", probability.or_else(|| evidence.name())?),
                to_labels,
            })
        });
        let otherwise =
            || Estimand { words: describe(subject, labels, &trials, at), to_labels: |value| value };
        found.push(named.unwrap_or_else(otherwise));
    }
    Ok(found)
}

/// The weighted mean of a function of the label.
type Mean<'m> = &'m dyn Fn(&dyn Fn(f64) -> f64) -> f64;

/// A statistic that is made of such means.
type Moment<'m> = &'m dyn Fn(Mean) -> f64;
pub(super) type Function = fn(f64) -> f64;

/// One prediction's best constant in each trial.
struct Evidence<'e> {
    labels: &'e [f64],
    trials: &'e [Trial],
    values: Vec<f64>,
    tolerance: f64,
}

impl<'e> Evidence<'e> {
    fn new(labels: &'e [f64], trials: &'e [Trial], at: usize, to_labels: Function) -> Self {
        let values: Vec<f64> = trials.iter().map(|trial| to_labels(trial.predictions[at])).collect();
        let (low, high) = lossmith_base::simd::min_max(&values);
        // A constant that no reweighting moves is equal to anything that stays put, so that nothing is shown.
        let tolerance = Some(TOLERANCE * (high - low))
            .filter(|tolerance| tolerance.is_normal() && values.len() > 2)
            .unwrap_or(f64::NAN);
        Self { labels, trials, values, tolerance }
    }

    fn is_binary(&self) -> bool {
        self.labels.iter().all(|&label| label == 0.0 || label == 1.0 || label.is_nan())
    }

    fn mean(&self, trial: usize, of: &dyn Fn(f64) -> f64) -> f64 {
        let known =
            || self.labels.iter().zip(&self.trials[trial].weights).filter(|(label, _)| !label.is_nan());
        known().map(|(&label, weight)| weight * of(label)).sum::<f64>()
            / known().map(|(_, weight)| weight).sum::<f64>()
    }

    /// Whether the best constant is this statistic in every trial.
    fn is(&self, statistic: impl Fn(Mean) -> f64) -> bool {
        let is_equal = |(trial, value): (usize, &f64)| {
            (statistic(&|of| self.mean(trial, of)) - value).abs() <= self.tolerance
        };
        self.tolerance > 0.0 && self.values.iter().enumerate().all(is_equal)
    }

    /// The range of levels at which every best constant is a quantile, when each label is also weighted by `weight`.
    fn levels(&self, weight: Function) -> Option<[f64; 2]> {
        let mut levels = [0.0, 1.0];
        for (trial, value) in self.values.iter().enumerate() {
            let share = |limit: f64| {
                self.mean(trial, &|y| weight(y) * f64::from(y <= limit)) / self.mean(trial, &weight)
            };
            let [below, up_to] = [value - self.tolerance, value + self.tolerance].map(share);
            levels = [below.max(levels[0]), up_to.min(levels[1])];
            // Between two labels a constant is a quantile only by a tie, which a near miss would pass for.
            if !(levels[0] <= levels[1] + 1e-9 && up_to > 0.0 && below < 1.0) {
                return None;
            }
        }
        (self.tolerance > 0.0).then_some(levels)
    }

    /// The level at which every best constant is an expectile.
    fn expectile(&self) -> Option<f64> {
        let level = |(trial, value): (usize, &f64)| {
            self.mean(trial, &|y| (value - y).max(0.0)) / self.mean(trial, &|y| (value - y).abs())
        };
        let levels: Vec<f64> = self.values.iter().enumerate().map(level).collect();
        let is_common =
            levels.iter().all(|level| (level - levels[0]).abs() < TOLERANCE * level.min(1.0 - level));
        (is_common && self.tolerance > 0.0).then(|| levels[0])
    }

    fn name(&self) -> Option<String> {
        let variance = |mean: Mean| {
            let centre = mean(&|y| y);
            mean(&|y| (y - centre).powi(2))
        };
        let moments: [(&str, Moment); 9] = [
            ("the mean", &|mean| mean(&|y| y)),
            ("the geometric mean", &|mean| mean(&f64::ln).exp()),
            ("the geometric mean of 1 + y, less 1", &|mean| mean(&f64::ln_1p).exp_m1()),
            ("the harmonic mean", &|mean| mean(&f64::recip).recip()),
            ("the mean, with each label weighted by 1/y^2", &|mean| {
                mean(&f64::recip) / mean(&|y| y.powi(-2))
            }),
            ("the square of the mean of sqrt(y)", &|mean| mean(&f64::sqrt).powi(2)),
            ("the root mean square", &|mean| mean(&|y| y * y).sqrt()),
            ("the standard deviation", &|mean| variance(mean).sqrt()),
            ("the variance", &variance),
        ];
        let weightings: [(&str, Function); 3] = [
            ("", |_| 1.0),
            (", with each label weighted by 1/|y|", |y| y.abs().recip()),
            (", with each label weighted by |y|", f64::abs),
        ];
        let quantile = |(suffix, weight): (&str, Function)| {
            let [low, high] = self.levels(weight)?;
            Some(match roundest(low, high) {
                _ if high - low > 0.05 => {
                    format!("a quantile from {} to {}{suffix}", percent(low), percent(high))
                }
                0.5 => format!("the median{suffix}"),
                level => format!("the {} quantile{suffix}", percent(level)),
            })
        };
        (moments.into_iter().find(|(_, statistic)| self.is(statistic)).map(|(name, _)| name.to_owned()))
            .or_else(|| weightings.into_iter().find_map(quantile))
            .or_else(|| Some(format!("the {} expectile", percent(self.expectile()?))))
    }
}

/// The number with the fewest decimals from `low` to `high`.
fn roundest(low: f64, high: f64) -> f64 {
    let rounded =
        [2.0, 10.0, 20.0, 100.0].into_iter().map(|steps| (low.midpoint(high) * steps).round() / steps);
    rounded
        .into_iter()
        .find(|&level| level > 0.0 && level < 1.0 && (low - 1e-9..=high + 1e-9).contains(&level))
        .unwrap_or(low.midpoint(high))
}

/// What can be said of a prediction that is no usual statistic.
fn describe(subject: &Subject, labels: &[f64], trials: &[Trial], at: usize) -> String {
    let evidence = Evidence::new(labels, trials, at, |value| value);
    let (least, greatest) = lossmith_base::simd::min_max(labels);
    if least >= greatest {
        return "that cannot be told from labels which are all equal".into();
    }
    if evidence.is_binary() && trials.len() > SHARES.len() {
        let [even, rare, common] = [1, 2, 3].map(|trial| number(evidence.values[trial]));
        let positive = subject.label_name(1.0);
        return format!(
            "no probability: where 10%, 50% and 90% of rows have {positive}, it is {rare}, {even} and {common}"
        );
    }
    let share = evidence.values.first().map_or(0.0, |&value| evidence.mean(0, &|y| f64::from(y <= value)));
    match at == 0
        && subject.classes.is_none()
        && !subject.objective.is_coupled()
        && share > 0.0
        && share < 1.0
    {
        true => format!(
            "no usual statistic; on these labels it is their {} quantile",
            percent((100.0 * share).round() / 100.0)
        ),
        false => "no usual statistic".into(),
    }
}
