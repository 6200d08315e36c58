//! A linear model for trees to go on from: a ridge on the numbers, and a shrunken effect for each level of a category.
//!
//! Trees need many splits to follow a sum of several correlated numbers, or to tell thousands of levels apart. It is
//! fitted to any loss by a few Newton steps on the step rule's curvature, and only through the features' bins.

use lossmith_base::Result;
use lossmith_base::simd::{dot, weighted_sum};
use lossmith_base::threads::{BLOCK, pieces};
use lossmith_data::bins::{BinColumn, FeatureBins};
use lossmith_model::{Stored, Term};

use super::effect_tree::effect_tree;
use crate::batch::copy_of;
use crate::prepared::Prepared;
use crate::step::solve_positive_definite;
use crate::train::{Fit, Head, Part, add_terms};

/// The joint solve grows with the square of the numeric features.
const MOST_NUMBERS: usize = 256;
const NEWTON_STEPS: usize = 3;
/// Numbers and categories are fitted in turn this often.
const SWEEPS: usize = 5;

/// One feature in the rows of a fit.
struct Regressor {
    feature: usize,
    /// Each row's bin.
    bins: Vec<u16>,
    /// The weight of the rows in each bin.
    weights: Vec<f64>,
    /// For a number, each bin's standardised mean. Empty for a category.
    values: Vec<f64>,
    /// The bin that missing values go with.
    anchor: usize,
}

/// One output's linear model.
#[derive(Clone)]
struct Effects {
    /// The intercept, and then the slope of each number.
    slopes: Vec<f64>,
    /// For each category, the effect of each bin.
    levels: Vec<Vec<f64>>,
}

struct Design {
    numbers: Vec<Regressor>,
    categories: Vec<Regressor>,
    rows: usize,
}

/// The linear model from where `fit` starts, or `None` if there is none that lowers the loss.
pub(super) fn linear_start(mut fit: Fit) -> Result<Option<Head>> {
    let (part, problem, state) = (fit.part, fit.part.problem, &mut fit.state);
    let (design, rows) = (Design::new(part), part.data.shard.rows);
    let levels = design.categories.iter().map(|category| vec![0.0; category.weights.len()]).collect();
    let mut effects =
        vec![Effects { slopes: vec![0.0; 1 + design.numbers.len()], levels }; state.units.len()];
    let (start, mut steps) = (state.scores.to_vec(), 0);
    'newton: while steps < if part.objective.is_quadratic() { 1 } else { NEWTON_STEPS } {
        problem.spec.interrupt.check()?;
        let solve = |(output, effects): (usize, &Effects)| {
            let unit = state.units[output].gradient / state.units[output].curvature;
            let weighted = |values: &[f32], unit: f64| -> Vec<f64> {
                (0..rows)
                    .map(|row| part.data.rows.weight(row) * f64::from(values[output * rows + row]) * unit)
                    .collect()
            };
            design.solve(effects.clone(), weighted(&state.gradient, unit), &weighted(&state.curvature, 1.0))
        };
        let Some(mut trial) = effects.iter().enumerate().map(solve).collect::<Option<Vec<Effects>>>() else {
            break;
        };
        for _ in 0..4 {
            let mut scores = start.clone();
            scores.chunks_mut(rows).zip(&trial).for_each(|(scores, trial)| design.add(trial, scores));
            if state.evaluator.total_loss(&state.constants, copy_of(&scores, rows))? < state.totals.loss {
                state.scores.copy_from_slice(&scores);
                if state.refresh(&*fit.rule).is_err() {
                    break;
                }
                (effects, steps) = (trial, steps + 1);
                continue 'newton;
            }
            trial.iter_mut().zip(&effects).for_each(|(trial, before)| trial.halve_towards(before));
        }
        break;
    }
    let bins = problem.matrix.as_ref().map_or(&[][..], |matrix| matrix.columns.bins());
    let curvatures: Vec<f64> = state.units.iter().map(|units| units.curvature).collect();
    let terms = design.trees(&effects, bins, &curvatures, &part.data);
    if steps == 0 || terms.is_empty() {
        return Ok(None);
    }

    let (inherited, whole) = (problem.inherited.as_ref(), problem.data);
    let mut scores = inherited
        .map_or_else(|| whole.starting_scores(&fit.model.base_scores), |head| Ok(head.scores.clone()))?;
    add_terms(&problem.blank, &terms, problem.features, &mut scores, whole.shard.rows);
    let terms = [inherited.map_or(&[][..], |head| &head.terms), &terms].concat();
    let Stored { base_scores, learned, .. } = fit.model;
    Ok(Some(Head {
        base_scores,
        terms,
        learned: Some(learned),
        scores,
        bounds: state.evaluator.bounds.clone(),
    }))
}

impl Effects {
    fn halve_towards(&mut self, other: &Self) {
        let (own, others) = (self.levels.iter_mut().flatten(), other.levels.iter().flatten());
        own.chain(&mut self.slopes)
            .zip(others.chain(&other.slopes))
            .for_each(|(own, other)| *own = own.midpoint(*other));
    }
}

impl Regressor {
    /// `None` for a number that does not vary.
    fn new(part: &Part, feature: usize, bins: &FeatureBins, column: BinColumn) -> Option<Self> {
        let (data, table_row) =
            (&part.data, |row: usize| part.data.chosen.as_ref().map_or(row, |rows| rows[row] as usize));
        let of_rows: Vec<u16> = (0..data.shard.rows).map(|row| column.get(table_row(row))).collect();
        let mut own =
            Self { feature, bins: of_rows, weights: vec![0.0; bins.count()], values: Vec::new(), anchor: 0 };
        own.bins
            .iter()
            .enumerate()
            .for_each(|(row, &bin)| own.weights[usize::from(bin)] += data.rows.weight(row));
        if bins.is_categorical() {
            return Some(own);
        }
        let (mut means, mut values) = (vec![0.0; bins.count()], [0.0; BLOCK]);
        for block in pieces(0..data.shard.rows, BLOCK) {
            part.features[feature].read(block.clone(), &mut values[..block.len()]);
            for (row, value) in block.zip(values).filter(|(_, value)| !value.is_nan()) {
                let bin = usize::from(own.bins[row]);
                means[bin] += value * (data.rows.weight(row) / own.weights[bin]);
            }
        }
        let present: f64 = own.weights[1..].iter().sum();
        let centre = dot(&means[1..], &own.weights[1..]) / present;
        own.values = means.iter().map(|mean| mean - centre).collect();
        let spread = (own
            .values
            .iter()
            .zip(&own.weights)
            .skip(1)
            .map(|(value, weight)| weight * value * value)
            .sum::<f64>()
            / present)
            .sqrt();
        let filled = (1..bins.count()).filter(|&bin| own.weights[bin] > 0.0);
        own.anchor = filled.clone().min_by(|&a, &b| own.values[a].abs().total_cmp(&own.values[b].abs()))?;
        own.values[0] = own.values[own.anchor];
        own.values.iter_mut().for_each(|value| *value /= spread);
        (filled.count() > 1 && spread.is_normal()).then_some(own)
    }

    /// Each row's entry in a table by bin.
    fn look_up<'t>(&'t self, table: &'t [f64]) -> impl Iterator<Item = f64> + 't {
        self.bins.iter().map(|&bin| table[usize::from(bin)])
    }

    /// The sum in each bin of a number for each row.
    fn sums(&self, of_rows: &[f64]) -> Vec<f64> {
        let mut sums = vec![0.0; self.weights.len()];
        self.bins.iter().zip(of_rows).for_each(|(&bin, value)| sums[usize::from(bin)] += value);
        sums
    }
}

impl Design {
    fn new(part: &Part) -> Self {
        let (problem, mut design) =
            (part.problem, Self { numbers: Vec::new(), categories: Vec::new(), rows: part.data.shard.rows });
        let Some(columns) = problem.matrix.as_ref().map(|matrix| &matrix.columns) else { return design };
        let has_numbers = columns.bins().iter().filter(|bins| !bins.is_categorical()).count() <= MOST_NUMBERS;
        // The trees alone keep to a monotone constraint.
        let is_free = |feature: usize| {
            problem.constraints.directions.as_ref().is_none_or(|directions| directions[feature] == 0)
        };
        for (feature, bins) in columns.bins().iter().enumerate() {
            if is_free(feature) && (bins.is_categorical() || (has_numbers && !bins.is_wide())) {
                let regressor =
                    columns.with_columns(&[feature], |column| Regressor::new(part, feature, bins, column[0]));
                if bins.is_categorical() { &mut design.categories } else { &mut design.numbers }
                    .extend(regressor);
            }
        }
        design
    }

    /// Adds a linear model to one output's scores.
    fn add(&self, effects: &Effects, scores: &mut [f64]) {
        self.add_slopes(&effects.slopes, scores);
        for (category, levels) in self.categories.iter().zip(&effects.levels) {
            scores.iter_mut().zip(category.look_up(levels)).for_each(|(score, effect)| *score += effect);
        }
    }

    fn add_slopes(&self, slopes: &[f64], scores: &mut [f64]) {
        scores.iter_mut().for_each(|score| *score += slopes[0]);
        for (number, slope) in self.numbers.iter().zip(&slopes[1..]) {
            scores
                .iter_mut()
                .zip(number.look_up(&number.values))
                .for_each(|(score, value)| *score += slope * value);
        }
    }

    /// The effects that minimise the penalised quadratic which has this weighted gradient and curvature at `effects`.
    fn solve(&self, mut effects: Effects, mut gradient: Vec<f64>, curvature: &[f64]) -> Option<Effects> {
        let (size, total) = (effects.slopes.len(), curvature.iter().sum::<f64>());
        // One row's worth, which only keeps collinear numbers apart.
        let ridge = total / self.rows as f64;
        let mut matrix = self.gram(curvature);
        (1..size).for_each(|at| matrix[at * size + at] += ridge);
        let curvatures: Vec<Vec<f64>> =
            self.categories.iter().map(|category| category.sums(curvature)).collect();
        for _ in 0..if self.categories.is_empty() { 1 } else { SWEEPS } {
            let pull = |(number, slope): (&Regressor, &f64)| {
                -dot(&number.sums(&gradient), &number.values) - ridge * slope
            };
            let pulls = self.numbers.iter().zip(&effects.slopes[1..]).map(pull);
            let right: Vec<f64> = [-gradient.iter().sum::<f64>()].into_iter().chain(pulls).collect();
            let (step, mut change) = (solve_positive_definite(matrix.clone(), &right)?, vec![0.0; self.rows]);
            self.add_slopes(&step, &mut change);
            effects.slopes.iter_mut().zip(step).for_each(|(slope, step)| *slope += step);
            gradient
                .iter_mut()
                .zip(curvature)
                .zip(change)
                .for_each(|((gradient, curvature), change)| *gradient += curvature * change);

            for ((category, levels), curvatures) in
                self.categories.iter().zip(&mut effects.levels).zip(&curvatures)
            {
                let shrunk = shrunken_effects(
                    levels,
                    &category.sums(&gradient),
                    curvatures,
                    dot(&gradient, &gradient) / total,
                );
                let step: Vec<f64> = shrunk.iter().zip(&*levels).map(|(new, old)| new - old).collect();
                gradient
                    .iter_mut()
                    .zip(curvature)
                    .zip(category.look_up(&step))
                    .for_each(|((gradient, curvature), step)| *gradient += curvature * step);
                *levels = shrunk;
            }
        }
        effects.levels.iter().flatten().all(|effect| effect.is_finite()).then_some(effects)
    }

    /// The products of every two numbers, and of each with 1, weighted by the curvature.
    fn gram(&self, curvature: &[f64]) -> Vec<f64> {
        let size = 1 + self.numbers.len();
        let (mut matrix, mut columns) = (vec![0.0; size * size], vec![[0.0; BLOCK]; size]);
        for block in pieces(0..self.rows, BLOCK) {
            let (roots, others) = columns.split_first_mut().expect("there is an intercept");
            roots
                .iter_mut()
                .zip(&curvature[block.clone()])
                .for_each(|(root, curvature)| *root = curvature.sqrt());
            for (column, number) in others.iter_mut().zip(&self.numbers) {
                let rows = column.iter_mut().zip(&number.bins[block.clone()]).zip(&*roots);
                rows.for_each(|((out, &bin), root)| *out = root * number.values[usize::from(bin)]);
            }
            for (row, column) in (0..size).flat_map(|row| (0..=row).map(move |column| (row, column))) {
                matrix[row * size + column] +=
                    dot(&columns[row][..block.len()], &columns[column][..block.len()]);
                matrix[column * size + row] = matrix[row * size + column];
            }
        }
        matrix
    }

    /// A round for each feature that has an effect. The first holds the intercepts too.
    ///
    /// Correlated effects can cancel, so a tree's gain is not its own variance, but its covariance with the whole.
    fn trees(
        &self,
        outputs: &[Effects],
        bins: &[FeatureBins],
        curvatures: &[f64],
        data: &Prepared,
    ) -> Vec<Term> {
        let centred = |(effects, curvature): (&Effects, &f64)| {
            let mut scores = vec![0.0; self.rows];
            self.add(effects, &mut scores);
            let mean =
                weighted_sum(&scores, data.rows.weights.as_deref(), |score| score) / data.shard.total_weight;
            scores
                .iter()
                .enumerate()
                .map(|(row, score)| curvature * data.rows.weight(row) * (score - mean))
                .collect()
        };
        let (wholes, mut terms): (Vec<Vec<f64>>, _) =
            (outputs.iter().zip(curvatures).map(centred).collect(), Vec::new());
        for (at, regressor) in self.numbers.iter().chain(&self.categories).enumerate() {
            let table = |effects: &Effects| match at.checked_sub(self.numbers.len()) {
                Some(category) => effects.levels[category].clone(),
                None => regressor.values.iter().map(|value| effects.slopes[1 + at] * value).collect(),
            };
            let tables: Vec<Vec<f64>> = outputs.iter().map(table).collect();
            if tables.iter().flatten().all(|&effect| effect == 0.0) {
                continue;
            }
            let is_first = terms.is_empty();
            for ((mut table, effects), whole) in tables.into_iter().zip(outputs).zip(&wholes) {
                let gain = dot(&table, &regressor.sums(whole)).max(0.0);
                table.iter_mut().filter(|_| is_first).for_each(|effect| *effect += effects.slopes[0]);
                let Regressor { feature, weights, anchor, .. } = regressor;
                terms.push(Term::Tree(effect_tree(
                    *feature,
                    &bins[*feature],
                    &table,
                    weights,
                    *anchor,
                    gain,
                )));
            }
        }
        terms
    }
}

/// Each level's Newton step from no effect, shrunk by the share of it that is expected to be noise (empirical Bayes).
/// `gradients` are the levels' sums at `effects`, and `noise` is the variance of such a sum for each unit of curvature.
fn shrunken_effects(effects: &[f64], gradients: &[f64], curvatures: &[f64], noise: f64) -> Vec<f64> {
    let pull = |level: usize| curvatures[level] * effects[level] - gradients[level];
    let filled = (0..effects.len()).filter(|&level| curvatures[level] > 0.0);
    let signal: f64 = filled.map(|level| pull(level).powi(2) / curvatures[level] - noise).sum();
    let variance = signal / curvatures.iter().sum::<f64>();
    let effect = |level: usize| match variance > 0.0 && curvatures[level] > 0.0 {
        true => pull(level) / (curvatures[level] + noise / variance),
        false => 0.0,
    };
    (0..effects.len()).map(effect).collect()
}
