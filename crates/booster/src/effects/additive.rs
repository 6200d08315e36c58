//! One raw score as a sum of tables. All tables of a feature have the same bands.

use ndarray::{Array1, Array2, Axis};
use rustc_hash::FxHashMap;

use super::Band;

#[derive(Clone)]
pub(super) struct Additive {
    pub base: f64,
    /// Each feature's bands. One that has any also has a grid of its own.
    pub bands: Vec<Vec<Band>>,
    /// Those of single features come first.
    pub grids: Vec<Grid>,
    pub lines: Vec<Line>,
}

/// The effects of one feature's bands, as one column, or of each two bands of a pair of features.
#[derive(Clone)]
pub(super) struct Grid {
    pub features: Vec<usize>,
    pub effects: Array2<f64>,
}

/// A linear effect: `slope` times a finite value, and otherwise `missing`.
#[derive(Clone, Copy)]
pub(super) struct Line {
    pub feature: usize,
    pub slope: f64,
    pub missing: f64,
}

impl Grid {
    pub fn axis_of(&self, feature: usize) -> Option<Axis> {
        self.features.iter().position(|&own| own == feature).map(Axis)
    }
}

impl Additive {
    /// The features that have bands.
    pub fn features(&self) -> Vec<usize> {
        (0..self.bands.len()).filter(|&feature| !self.bands[feature].is_empty()).collect()
    }

    /// The effects of one feature, or of two in rising order. They must have a grid.
    pub fn effects_mut(&mut self, features: &[usize]) -> &mut Array2<f64> {
        let key = (features.len(), features);
        let at = self.grids.partition_point(|grid| (grid.features.len(), &grid.features[..]) < key);
        &mut self.grids[at].effects
    }

    /// The grids that have a feature, each with the feature's axis.
    pub fn grids_of(&self, feature: usize) -> impl Iterator<Item = (&Grid, Axis)> {
        self.grids.iter().filter_map(move |grid| Some((grid, grid.axis_of(feature)?)))
    }

    /// Makes one band of each group, with the mean of their effects by the bands' `weights`.
    pub fn regroup(&mut self, feature: usize, groups: &[Vec<usize>], weights: &[f64]) {
        let old = &self.bands[feature];
        self.bands[feature] =
            groups.iter().map(|group| Band::union(group.iter().map(|&at| &old[at]))).collect();
        for grid in &mut self.grids {
            let Some(axis) = grid.axis_of(feature) else { continue };
            // Taken about the first band's, the mean of equal effects is exact.
            let mut means =
                grid.effects.select(axis, &groups.iter().map(|group| group[0]).collect::<Vec<_>>());
            for (group, mut mean) in groups.iter().zip(means.axis_iter_mut(axis)) {
                let total: f64 = group.iter().map(|&at| weights[at]).sum();
                let [first, others @ ..] = &group[..] else { continue };
                for &at in others {
                    let gap = &grid.effects.index_axis(axis, at) - &grid.effects.index_axis(axis, *first);
                    mean.scaled_add(weights[at] / total, &gap);
                }
            }
            grid.effects = means;
        }
    }

    /// Joins the bands that no table tells apart. Of ranges, only neighbours join.
    pub fn join_equal(&mut self, feature: usize) {
        let (mut groups, mut last_with) = (Vec::<Vec<usize>>::new(), FxHashMap::default());
        for (at, band) in self.bands[feature].iter().enumerate() {
            let effects = self.grids_of(feature).flat_map(|(grid, axis)| grid.effects.index_axis(axis, at));
            let group =
                last_with.entry(effects.map(|it| it.to_bits()).collect::<Vec<_>>()).or_insert(groups.len());
            if *group == groups.len() || (band.range.is_some() && *group + 1 != groups.len()) {
                *group = groups.len();
                groups.push(Vec::new());
            }
            groups[*group].push(at);
        }
        self.regroup(feature, &groups, &vec![1.0; self.bands[feature].len()]);
    }

    /// Makes every table 0 wherever one of its features is in its reference band, as a GLM's coding does. That band is
    /// the one with the greatest of the feature's `weights`, but for one of missing values alone.
    pub fn rebase(&mut self, weights: &[Vec<f64>]) {
        let heaviest = |(bands, weights): (&Vec<Band>, &Vec<f64>)| {
            let known = (0..bands.len()).rev().filter(|&at| !bands[at].is_only_missing());
            known.max_by(|&a, &b| weights[a].total_cmp(&weights[b])).unwrap_or_default()
        };
        let references: Vec<usize> = self.bands.iter().zip(weights).map(heaviest).collect();
        for at in (0..self.grids.len()).rev() {
            let Grid { features, effects } = &mut self.grids[at];
            if let [first, second] = features[..] {
                let column: Array1<f64> = effects.column(references[second]).to_owned();
                *effects -= &column.view().insert_axis(Axis(1));
                let row = effects.row(references[first]).to_owned();
                *effects -= &row;
                self.effects_mut(&[first]).column_mut(0).scaled_add(1.0, &column);
                self.effects_mut(&[second]).column_mut(0).scaled_add(1.0, &row);
            } else {
                let level = effects[[references[features[0]], 0]];
                *effects -= level;
                self.base += level;
            }
        }
    }
}
