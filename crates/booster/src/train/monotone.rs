//! Refuses a monotone constraint that the predictions would not keep.
//!
//! The learners keep it in the terms that they add. That leaves the terms of an earlier model or of the caller's own
//! learner, the offset, and the link.

use std::borrow::Cow;

use lossmith_base::random::Key;
use lossmith_base::{Error, Result};
use lossmith_data::{FeatureInfo, loss_column};
use lossmith_losses::{Link, Program};
use lossmith_model::{Bounds, Effect, Rule, Stored, Term, Tree, link_of};
use lossmith_objective::Constants;
use lossmith_trees::Constraints;

use crate::history::History;
use crate::params::Monotone;
use crate::prepared::Prepared;

/// The points from which the link is followed along each score.
const TRIALS: usize = 32;
/// Each score is followed from 2^-8 to 2^8 times its size, to either side of its start.
const OCTAVES: i32 = 8;
/// A relative change below this is rounding.
const ROUNDING: f64 = 1e-9;

pub(super) fn require_monotone(
    constraints: &Constraints,
    (model, history): (&Stored, &History),
    program: &Program,
    data: &Prepared,
) -> Result<()> {
    let Some(directions) = &constraints.directions else { return Ok(()) };
    let refuse = |problem: String| Err(Error::parameter("monotone_constraints", problem));
    let (outputs, table) = (program.outputs(), data.features());
    let is_feature = |name: &str, info: &FeatureInfo| {
        table.matching(name).is_some_and(|column| table.matching(&info.name) == Some(column))
    };
    let constrained =
        || model.schema.features.iter().zip(directions).filter(|(_, direction)| **direction != 0);

    if let Some(feature) = (0..outputs).find_map(|output| against_in_terms(model, constraints, output)) {
        let name = &model.schema.features[feature].name;
        return refuse(match model.terms.len() == history.first_round * outputs {
            true => format!(
                "the earlier model is not monotone in `{name}`, and further rounds cannot undo that. Train it with \
                 the same constraint"
            ),
            false => format!("the learner's terms are not monotone in `{name}`"),
        });
    }
    let own = |output: usize| &constraints.of_output(Some(output)).directions;
    let falls =
        |feature: usize| (0..outputs).any(|output| own(output).as_ref().is_some_and(|own| own[feature] < 0));
    let is_offset = |info| model.roles.offset_columns().any(|name| is_feature(name, info));
    if let Some((_, info)) =
        model.schema.features.iter().enumerate().find(|(at, info)| falls(*at) && is_offset(info))
    {
        return refuse(format!("`{}` is the offset too, which raises the score", info.name));
    }

    let link = link_of(program);
    // One score that ranks several classes moves the expected class, though no middle class's probability.
    let ranks_classes = outputs == 1 && model.classes.is_some() && link.names().len() > 1;
    // Whoever constrains outputs one by one means their raw scores.
    let is_by_output =
        matches!(history.params.monotone_constraints, Some(Monotone::ByOutput(_))) && outputs > 1;
    if link.is_identity() || ranks_classes || is_by_output {
        return Ok(());
    }
    let direction_of = |&at: &usize| {
        let mut found = constrained().filter(|(info, _)| is_feature(&program.columns[at], info));
        found.next().map_or(0, |(_, &direction)| direction)
    };
    let probe = Probe {
        columns: link
            .columns()
            .iter()
            .map(|&at| loss_column(table, program, at, false))
            .collect::<Result<_>>()?,
        column_directions: link.columns().iter().map(direction_of).collect(),
        constants: model.constants(),
        link: &link,
        model,
    };
    let mut found = [probe.first_not_monotone(data).map_or(f64::NEG_INFINITY, |at| -(at as f64))];
    data.shard.cluster.max(&mut found)?;
    if found[0].is_infinite() {
        return Ok(());
    }
    let name = &link.names()[-found[0] as usize];
    refuse(match (outputs, &model.classes) {
        (1, _) => format!(
            "the loss's `{name}` can both rise and fall, so it would not be monotone. Write a `predict` that moves one \
             way with `f`, and with any constrained feature that it reads"
        ),
        (_, Some(_)) => "it moves the scores of all classes one way, but a class's probability falls as another's \
                         score rises. Use `ordinal` if the classes have an order, or else one model for each class"
            .to_owned(),
        (_, None) => format!(
            "it moves all raw scores one way, but the loss's `{name}` falls as one of them rises, so it would not be \
             monotone. Give a list or a map for each output, or write the loss so that each prediction rises with \
             every score"
        ),
    })
}

/// A feature in which one of an output's trees, or the sum of its linear terms, moves against its direction.
fn against_in_terms(model: &Stored, constraints: &Constraints, output: usize) -> Option<usize> {
    let (features, directions) =
        (&model.schema.features, constraints.of_output(Some(output)).directions.as_ref()?);
    let terms = || model.terms.iter().skip(output).step_by(model.base_scores.len());
    let in_tree = |tree| against_in_tree(tree, directions, features);
    let in_linear = |feature: usize| {
        // The slope, or the rise from each level to the next.
        let mut rises = vec![0.0; features[feature].levels.len().max(1)];
        for term in terms() {
            let Term::Linear(linear) = term else { continue };
            match linear.effects.get(feature) {
                Some(Effect::Line { slope, .. }) => rises[0] += slope,
                Some(effect) => (1..rises.len()).for_each(|level| {
                    rises[level] += effect.of(level as f64) - effect.of(level as f64 - 1.0)
                }),
                None => {}
            }
        }
        rises.iter().any(|rise| rise * f64::from(directions[feature]) < 0.0)
    };
    terms().filter_map(Term::as_tree).find_map(in_tree).or_else(|| {
        let mut constrained = (0..features.len()).filter(|&feature| directions[feature] != 0);
        constrained.find(|&feature| in_linear(feature))
    })
}

/// A tree keeps a constraint if no leaf on the lower side of such a split is above one on its upper side.
fn against_in_tree(tree: &Tree, directions: &[i8], features: &[FeatureInfo]) -> Option<usize> {
    let mut ranges: Vec<(f64, f64)> =
        (0..tree.shape().len()).map(|at| (tree.value_at(at), tree.value_at(at))).collect();
    for (at, node) in tree.shape().iter().enumerate().rev() {
        let Some(branch) = &node.branch else { continue };
        let (left, right) = (ranges[branch.left], ranges[branch.left + 1]);
        ranges[at] = (left.0.min(right.0), left.1.max(right.1));
        // Whether some value that goes left is below one that goes right, and whether some is above one.
        let (is_left_lower, is_left_upper) = match &branch.rule {
            Rule::AtMost(threshold) => (*threshold < f64::INFINITY, false),
            Rule::OneOf(levels) => {
                let others = features[branch.feature].levels.len().saturating_sub(levels.len());
                let is_lower = levels.first().is_some_and(|&first| (first as usize) < others);
                (is_lower, levels.last().is_some_and(|&last| last as usize >= levels.len()))
            }
        };
        let (may_fall, may_rise) = (left.1 > right.0, left.0 < right.1);
        let is_against = match directions[branch.feature] {
            0 => false,
            1 => (is_left_lower && may_fall) || (is_left_upper && may_rise),
            _ => (is_left_lower && may_rise) || (is_left_upper && may_fall),
        };
        if is_against {
            return Some(branch.feature);
        }
    }
    None
}

/// Follows the link as a constrained feature would move it. Values show this for any spelling of a formula.
struct Probe<'a> {
    link: &'a Link,
    model: &'a Stored,
    constants: Constants,
    /// The columns that the link reads, and the direction of each that is a constrained feature too.
    columns: Vec<Cow<'a, [f64]>>,
    column_directions: Vec<i8>,
}

impl Probe<'_> {
    /// A prediction that can fall. With one score it may, if it only falls: the constraint is on the score.
    fn first_not_monotone(&self, data: &Prepared) -> Option<usize> {
        let (outputs, rows) = (self.model.base_scores.len(), self.rows(data));
        // One record for all rows: a prediction must not rise with the score in some and fall in others.
        let mut moves = vec![[false; 2]; self.link.names().len()];
        for (trial, &row) in rows.iter().enumerate() {
            let draw = |output: usize| {
                let key = Key(trial as u64).with(output as u64);
                self.score(
                    output,
                    (key.uniform() - 0.5).signum() * (7.0 * key.with(0).uniform() - 4.0).exp2(),
                )
            };
            let point: Vec<f64> =
                (0..outputs).map(draw).chain(self.columns.iter().map(|column| column[row])).collect();
            for input in 0..point.len() {
                self.follow(&point, input, &self.path(input, &rows), &mut moves);
                if let Some(at) = moves.iter().position(|&[rises, falls]| falls && (rises || outputs > 1)) {
                    return Some(at);
                }
            }
        }
        None
    }

    /// The rows that give each trial its columns: some from all over the table, and each column's extremes.
    fn rows(&self, data: &Prepared) -> Vec<usize> {
        if self.columns.is_empty() {
            return vec![0; TRIALS];
        }
        let mut rows = data.shard.sample(TRIALS);
        for column in &self.columns {
            let order = |a: &usize, b: &usize| column[*a].total_cmp(&column[*b]);
            rows.extend((0..column.len()).min_by(order).into_iter().chain((0..column.len()).max_by(order)));
        }
        rows
    }

    /// A score at this distance from its start, in units of its size.
    fn score(&self, output: usize, distance: f64) -> f64 {
        let (start, Bounds { low, high }) = (self.model.base_scores[output], self.model.bounds[output]);
        (start + distance * start.abs().max(1.0)).max(low).min(high)
    }

    /// The values that a score, or after those a column, goes through on the way to a higher score.
    fn path(&self, input: usize, rows: &[usize]) -> Vec<f64> {
        let Some(column) = input.checked_sub(self.model.base_scores.len()) else {
            let distances =
                (-2 * OCTAVES..=2 * OCTAVES).map(|half_octaves| (f64::from(half_octaves) / 2.0).exp2());
            let both_sides = distances.clone().rev().map(|distance| -distance).chain(distances);
            return both_sides.map(|distance| self.score(input, distance)).collect();
        };
        let direction = f64::from(self.column_directions[column]);
        let mut values: Vec<f64> =
            rows.iter().filter(|_| direction != 0.0).map(|&row| self.columns[column][row]).collect();
        values.sort_by(|a, b| (direction * a).total_cmp(&(direction * b)));
        values
    }

    /// Notes whether each prediction rises, and whether it falls, as one input goes along `path`.
    fn follow(&self, point: &[f64], input: usize, path: &[f64], moves: &mut [[bool; 2]]) {
        if path.is_empty() {
            return;
        }
        let mut inputs: Vec<f64> =
            point.iter().flat_map(|&value| std::iter::repeat_n(value, path.len())).collect();
        inputs[input * path.len()..][..path.len()].copy_from_slice(path);
        let (scores, columns) = inputs.split_at(self.model.base_scores.len() * path.len());
        let predictions =
            self.link.apply(scores, &columns.chunks(path.len()).collect::<Vec<_>>(), &self.constants);
        for ([rises, falls], values) in moves.iter_mut().zip(predictions.chunks(path.len())) {
            // Far out, a link may cancel to noise that is small only beside its usual values.
            let usual = Some(values[path.len() / 2].abs()).filter(|size| size.is_finite()).unwrap_or(0.0);
            for pair in values.windows(2) {
                let noise = ROUNDING * (pair[0].abs() + pair[1].abs() + usual);
                *rises |= pair[1] - pair[0] > noise;
                *falls |= pair[0] - pair[1] > noise;
            }
        }
    }
}
