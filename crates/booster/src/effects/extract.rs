//! From a model's terms to tables.

use std::collections::BTreeSet;

use lossmith_base::{Error, Result};
use lossmith_data::Schema;
use lossmith_model::{Branch, Effect, Linear, Model, Rule, Term, Tree};
use ndarray::Array2;

use super::Band;
use super::additive::{Additive, Grid, Line};

/// The most cells in the tables of one output.
const MOST_CELLS: usize = 1 << 24;

/// The features that the way to a node has split on, rising, each with its bands that come that way.
type Path = Vec<(usize, Vec<usize>)>;

fn terms(model: &Model, output: usize) -> impl Iterator<Item = &Term> {
    model.terms().iter().skip(output).step_by(model.outputs())
}

/// One output of a model, with a band between each two of a feature's thresholds.
pub(super) fn extract(model: &Model, output: usize) -> Result<Additive> {
    let mut additive = blank(model, output)?;
    for term in terms(model, output) {
        match term {
            Term::Tree(tree) => add_node(&mut additive, tree, 0, &Path::new()),
            Term::Linear(linear) => add_linear(&mut additive, linear),
        }
    }
    Ok(additive)
}

/// The bands and the tables that the terms need, with no effect in them yet.
fn blank(model: &Model, output: usize) -> Result<Additive> {
    let schema = model.schema();
    let (mut cuts, mut sets) = (vec![Vec::new(); schema.features.len()], BTreeSet::new());
    for term in terms(model, output) {
        match term {
            Term::Tree(tree) => {
                list_feature_sets(schema, tree, &mut sets)?;
                for branch in tree.branches() {
                    if let Rule::AtMost(threshold @ ..f64::INFINITY) = branch.rule {
                        cuts[branch.feature].push(threshold);
                    }
                }
            }
            Term::Linear(linear) => {
                let has_levels = |&feature: &usize| matches!(linear.effects[feature], Effect::Levels(_));
                sets.extend((0..linear.effects.len()).filter(has_levels).map(|feature| (1, vec![feature])));
            }
        }
    }
    let bands_of = |(feature, mut cuts): (usize, Vec<f64>)| {
        cuts.sort_unstable_by(f64::total_cmp);
        cuts.dedup();
        if sets.contains(&(1, vec![feature])) {
            Band::all(&schema.features[feature], &cuts)
        } else {
            Vec::new()
        }
    };
    let bands: Vec<Vec<Band>> = cuts.into_iter().enumerate().map(bands_of).collect();
    let shape =
        |features: &[usize]| (bands[features[0]].len(), features.get(1).map_or(1, |&at| bands[at].len()));
    let cells =
        sets.iter().map(|(_, features)| shape(features)).map(|(rows, columns)| rows as f64 * columns as f64);
    if cells.sum::<f64>() > MOST_CELLS as f64 {
        return Err(Error::TooLarge(format!(
            "the model's {} tables would have more than {MOST_CELLS} cells. List fewer pairs in \
             `interaction_constraints`, or lower `max_bin`",
            sets.len()
        )));
    }
    let grid = |(_, features): (_, Vec<usize>)| Grid { effects: Array2::zeros(shape(&features)), features };
    let grids = sets.into_iter().map(grid).collect();
    Ok(Additive { base: model.base_scores()[output], bands, grids, lines: Vec::new() })
}

/// Adds each feature that a tree splits on, and each pair that one of its paths does, with its size in front.
fn list_feature_sets(schema: &Schema, tree: &Tree, sets: &mut BTreeSet<(usize, Vec<usize>)>) -> Result<()> {
    let mut open = vec![(0, Vec::new())];
    while let Some((at, mut features)) = open.pop() {
        let Some(branch) = &tree.shape()[at].branch else { continue };
        if let Err(place) = features.binary_search(&branch.feature) {
            features.insert(place, branch.feature);
            if let [a, b, c] = features[..] {
                let [a, b, c] = [a, b, c].map(|feature| &schema.features[feature].name);
                return Err(Error::Data(format!(
                    "the model is not a sum of tables: one path of a tree splits on `{a}`, `{b}` and `{c}`. Train it \
                     with `max_depth` 1 or 2, or with `interaction_constraints` that list at most two features each"
                )));
            }
            sets.extend([(1, vec![branch.feature]), (features.len(), features.clone())]);
        }
        open.extend([(branch.left, features.clone()), (branch.left + 1, features)]);
    }
    Ok(())
}

/// The paths to a branch's two children.
fn divide(bands: &[Vec<Band>], branch: &Branch, path: &Path) -> [Path; 2] {
    let (bands, mut path) = (&bands[branch.feature], path.clone());
    let at = path.binary_search_by_key(&branch.feature, |(feature, _)| *feature).unwrap_or_else(|place| {
        path.insert(place, (branch.feature, (0..bands.len()).collect()));
        place
    });
    [branch.left, branch.left + 1].map(|child| {
        let mut path = path.clone();
        path[at].1.retain(|&band| branch.child(bands[band].example()) == child);
        path
    })
}

fn add_node(additive: &mut Additive, tree: &Tree, at: usize, path: &Path) {
    if let Some(branch) = &tree.shape()[at].branch {
        for (side, path) in divide(&additive.bands, branch, path).iter().enumerate() {
            add_node(additive, tree, branch.left + side, path);
        }
    } else if let Some((_, rows)) = path.first() {
        let effects = additive.effects_mut(&path.iter().map(|(feature, _)| *feature).collect::<Vec<_>>());
        let columns = path.get(1).map_or(&[0][..], |(_, columns)| columns);
        for &row in rows {
            let mut row = effects.row_mut(row);
            columns.iter().for_each(|&column| row[column] += tree.value_at(at));
        }
    } else {
        additive.base += tree.value_at(at);
    }
}

fn add_linear(additive: &mut Additive, linear: &Linear) {
    additive.base += linear.intercept;
    for (feature, effect) in linear.effects.iter().enumerate() {
        match *effect {
            Effect::Levels(_) => {
                let values: Vec<f64> = additive.bands[feature].iter().map(Band::example).collect();
                let effects = additive.effects_mut(&[feature]);
                effects.iter_mut().zip(values).for_each(|(sum, value)| *sum += effect.of(value));
            }
            Effect::Line { slope: 0.0, .. } => {}
            Effect::Line { slope, centre } => {
                let lines = &mut additive.lines;
                let at = lines.binary_search_by_key(&feature, |line| line.feature).unwrap_or_else(|place| {
                    lines.insert(place, Line { feature, slope: 0.0, missing: 0.0 });
                    place
                });
                lines[at].slope += slope;
                lines[at].missing += slope * centre;
                additive.base -= slope * centre;
            }
        }
    }
}

/// An estimate of the training weight in each of each feature's `bands`, from the covers that the trees remember. Each
/// split on a feature that no other feature's precedes rescales the bands on its two sides (iterative proportional
/// fitting), which is exact where one tree tells all the bands apart.
pub(super) fn covers(model: &Model, output: usize, bands: &[Vec<Band>]) -> Vec<Vec<f64>> {
    let mut covers: Vec<Vec<f64>> = bands.iter().map(|bands| vec![1.0; bands.len()]).collect();
    for tree in terms(model, output).filter_map(Term::as_tree) {
        let mut open = vec![(0, Path::new())];
        while let Some((at, path)) = open.pop() {
            let node = &tree.shape()[at];
            if let [(feature, own)] = &path[..] {
                let covers = &mut covers[*feature];
                let total: f64 = own.iter().map(|&band| covers[band]).sum();
                own.iter().filter(|_| total > 0.0).for_each(|&band| covers[band] *= node.cover / total);
            }
            if let Some(branch) = &node.branch {
                let children = (branch.left..).zip(divide(bands, branch, &path));
                open.extend(children.filter(|(_, path)| path.len() == 1));
            }
        }
    }
    covers
}
