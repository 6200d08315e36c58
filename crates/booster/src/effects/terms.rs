//! From tables back to a model's terms: one tree for each table.

use lossmith_data::{FeatureKind, Schema};
use lossmith_model::{Branch, Effect, Linear, Node, Rule, Term, Tree};
use ndarray::Array2;

use super::Band;
use super::additive::{Additive, Grid, Line};
use super::cells::Cells;

/// The terms that add up to all but the base. The rows' `weights` give the covers, and their `curvatures` the gains.
pub(super) fn terms(
    additive: &Additive,
    schema: &Schema,
    cells: &Cells,
    weights: &[f64],
    curvatures: &[f64],
) -> Vec<Term> {
    let of_grid = |grid: &Grid| {
        let [covers, curvatures] =
            [weights, curvatures].map(|of_rows| cells.sums(grid, of_rows.iter().copied()));
        Term::Tree(tree(grid, &additive.bands, &covers, &curvatures))
    };
    let linear = (!additive.lines.is_empty()).then(|| Term::Linear(linear(&additive.lines, schema)));
    linear.into_iter().chain(additive.grids.iter().map(of_grid)).collect()
}

fn linear(lines: &[Line], schema: &Schema) -> Linear {
    let nothing = |kind| match kind {
        FeatureKind::Category => Effect::Levels(Vec::new()),
        _ => Effect::Line { slope: 0.0, centre: 0.0 },
    };
    let mut linear =
        Linear { intercept: 0.0, effects: schema.features.iter().map(|info| nothing(info.kind)).collect() };
    for line in lines.iter().filter(|line| line.slope != 0.0) {
        linear.effects[line.feature] = Effect::Line { slope: line.slope, centre: line.missing / line.slope };
        linear.intercept += line.missing;
    }
    linear
}

/// Halves the bands of the grid's first feature until one is left, and then those of its second.
fn tree(grid: &Grid, bands: &[Vec<Band>], covers: &Array2<f64>, curvatures: &Array2<f64>) -> Tree {
    type Part = [Vec<usize>; 2];
    let sum = |[rows, columns]: &Part, of: &Array2<f64>| -> f64 {
        rows.iter().flat_map(|&row| columns.iter().map(move |&column| of[[row, column]])).sum()
    };
    let totals = &grid.effects * curvatures;
    let square = |part: &Part| sum(part, &totals).powi(2) / sum(part, curvatures).max(f64::MIN_POSITIVE);
    let (rows, columns) = grid.effects.dim();
    let (mut queue, mut nodes): (Vec<Part>, _) =
        (vec![[rows, columns].map(|len| (0..len).collect())], Vec::new());
    while let Some(part) = queue.get_mut(nodes.len()).map(std::mem::take) {
        let cover = sum(&part, covers);
        let Some(axis) = part.iter().position(|bands| bands.len() > 1) else {
            nodes.push(Node { branch: None, value: grid.effects[[part[0][0], part[1][0]]], cover });
            continue;
        };
        let (feature, mut sides) = (grid.features[axis], [part.clone(), part.clone()]);
        sides[1][axis] = sides[0][axis].split_off(part[axis].len() / 2);
        let of_side = |side: &Part| Band::union(side[axis].iter().map(|&at| &bands[feature][at]));
        let mut left = of_side(&sides[0]);
        if left.range.is_none() && left.missing {
            // A rule on levels sends missing values right.
            sides.swap(0, 1);
            left = of_side(&sides[0]);
        }
        let rule = left.range.map_or(Rule::OneOf(left.levels), |(_, up_to)| Rule::AtMost(up_to));
        let gain = (square(&sides[0]) + square(&sides[1]) - square(&part)).max(0.0);
        let branch = Branch { feature, rule, missing_left: left.missing, left: queue.len(), gain };
        nodes.push(Node { branch: Some(branch), value: 0.0, cover });
        queue.extend(sides);
    }
    Tree::try_from(nodes).expect("halving gives a sound tree")
}
