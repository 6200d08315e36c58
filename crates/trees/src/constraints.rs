//! Which features a node may split on, and the order that monotone constraints impose on leaves.

use lossmith_base::random::Key;
use lossmith_model::{Rule, Tree};

use crate::Penalty;

/// Monotone and interaction constraints, by the positions of features.
#[derive(Clone, Debug, Default)]
pub struct Constraints {
    /// Each feature's direction, or `None` if all are free. Where outputs differ, it is that of the first to have one.
    pub directions: Option<Vec<i8>>,
    /// Sorted lists of the features that may share a path.
    groups: Option<Vec<Vec<usize>>>,
    /// The constraints of a tree that outputs share, and then those of each output, or of all.
    by_output: Vec<Self>,
}

/// Neighbouring levels that take one step.
struct Pool {
    gradient: f64,
    curvature: f64,
    levels: usize,
}

impl Constraints {
    /// `directions` has 1, -1 or 0 for each feature, in one list for each output or one for all. Each of the `groups`
    /// lists features that may share a path.
    pub fn new(directions: &[Vec<i8>], mut groups: Option<Vec<Vec<usize>>>) -> Self {
        groups.iter_mut().flatten().for_each(|group| group.sort_unstable());
        let one = |directions: &Vec<i8>| Self {
            directions: directions.iter().any(|&direction| direction != 0).then(|| directions.clone()),
            groups: groups.clone(),
            by_output: Vec::new(),
        };
        let by_output = [&Vec::new()].into_iter().chain(directions).map(one).collect();
        Self { by_output, ..one(&Self::first_directions(directions)) }
    }

    /// For each feature, its first direction in any of the lists.
    pub fn first_directions(lists: &[Vec<i8>]) -> Vec<i8> {
        let first = |feature: usize| lists.iter().map(|list| list[feature]).find(|&direction| direction != 0);
        (0..lists.first().map_or(0, Vec::len)).map(|feature| first(feature).unwrap_or(0)).collect()
    }

    /// The constraints on one output's trees, or on the splits of a tree that all share.
    pub fn of_output(&self, output: Option<usize>) -> &Self {
        let at = output.map_or(0, |output| if self.by_output.len() == 2 { 1 } else { 1 + output });
        self.by_output.get(at).unwrap_or(self)
    }

    /// The constraints of a model that has only these outputs.
    #[must_use]
    pub fn select(&self, outputs: &[usize]) -> Self {
        let features = self.directions.as_ref().map_or(0, Vec::len);
        let own = |&output: &usize| {
            self.of_output(Some(output)).directions.clone().unwrap_or_else(|| vec![0; features])
        };
        Self::new(&outputs.iter().map(own).collect::<Vec<_>>(), self.groups.clone())
    }

    /// The steps of an ordered category's levels that fit their sums of gradient and curvature best, among those
    /// that move in `direction`. Neighbours that would not are pooled (isotonic regression).
    pub fn level_steps(sums: &[f64], direction: f64, penalty: &Penalty) -> Vec<f64> {
        let step = |pool: &Pool| penalty.step(pool.gradient, pool.curvature);
        let mut pools: Vec<Pool> = Vec::new();
        for level in sums.chunks(2) {
            let mut pool = Pool { gradient: level[0], curvature: level[1], levels: 1 };
            let must_join = |last: &Pool, pool: &Pool| {
                direction != 0.0
                    && (last.curvature == 0.0
                        || pool.curvature == 0.0
                        || (step(pool) - step(last)) * direction < 0.0)
            };
            while let Some(last) = pools.pop_if(|last| must_join(last, &pool)) {
                pool = Pool {
                    gradient: last.gradient + pool.gradient,
                    curvature: last.curvature + pool.curvature,
                    levels: last.levels + pool.levels,
                };
            }
            pools.push(pool);
        }
        pools.iter().flat_map(|pool| std::iter::repeat_n(step(pool), pool.levels)).collect()
    }

    pub(crate) fn limits_interactions(&self) -> bool {
        self.groups.is_some()
    }

    /// Of `features`, those that may follow the ones in `path`. A feature in no list can only follow itself.
    pub(crate) fn may_follow(&self, path: &[usize], mut features: Vec<usize>) -> Vec<usize> {
        if let Some(groups) = self.groups.as_ref().filter(|_| !path.is_empty()) {
            let holds = |group: &[usize], feature: &usize| group.binary_search(feature).is_ok();
            let open: Vec<_> =
                groups.iter().filter(|group| path.iter().all(|used| holds(group, used))).collect();
            features
                .retain(|feature| path.contains(feature) || open.iter().any(|group| holds(group, feature)));
        }
        features
    }

    /// Moves leaf values as little as it can, by the given weights, until every leaf on the lower side of a
    /// constrained split is at most every leaf on its upper side. Clamping keeps the order within each side.
    pub fn enforce(&self, tree: &Tree, values: &mut [f64], weights: &[f64]) {
        let Some(directions) = &self.directions else { return };
        let mut below: Vec<Vec<usize>> = vec![Vec::new(); tree.shape().len()];
        tree.leaves().enumerate().for_each(|(leaf, at)| below[at].push(leaf));
        for (at, node) in tree.shape().iter().enumerate().rev() {
            let Some(branch) = &node.branch else { continue };
            let (mut lower, mut upper) =
                (std::mem::take(&mut below[branch.left]), std::mem::take(&mut below[branch.left + 1]));
            let lists_upper_levels =
                matches!(&branch.rule, Rule::OneOf(levels) if levels.first() != Some(&0));
            if (directions[branch.feature] < 0) != lists_upper_levels {
                std::mem::swap(&mut lower, &mut upper);
            }
            if directions[branch.feature] != 0 {
                separate(&lower, &upper, values, weights);
            }
            lower.append(&mut upper);
            below[at] = lower;
        }
    }
}

/// Finds the level at which the weight pulling up from `lower` balances that pulling down from `upper`.
fn separate(lower: &[usize], upper: &[usize], values: &mut [f64], weights: &[f64]) {
    let mut low = upper.iter().map(|&leaf| values[leaf]).fold(f64::INFINITY, f64::min);
    let mut high = lower.iter().map(|&leaf| values[leaf]).fold(f64::NEG_INFINITY, f64::max);
    if high <= low {
        return;
    }
    for _ in 0..24 {
        let level = low.midpoint(high);
        let up: f64 = lower.iter().map(|&leaf| weights[leaf] * (values[leaf] - level).max(0.0)).sum();
        let down: f64 = upper.iter().map(|&leaf| weights[leaf] * (level - values[leaf]).max(0.0)).sum();
        *(if up > down { &mut low } else { &mut high }) = level;
    }
    lower.iter().for_each(|&leaf| values[leaf] = values[leaf].min(low));
    upper.iter().for_each(|&leaf| values[leaf] = values[leaf].max(low));
}

/// A random `share` of `features`, and at least one.
pub(crate) fn sample_features(mut features: Vec<usize>, share: f64, key: Key) -> Vec<usize> {
    let keep = ((features.len() as f64 * share) as usize).max(1);
    if keep < features.len() {
        let mut drawn: Vec<_> = features.iter().map(|&feature| (key.with(feature as u64), feature)).collect();
        drawn.select_nth_unstable_by_key(keep, |&(draw, _)| draw);
        features.clear();
        features.extend(drawn[..keep].iter().map(|&(_, feature)| feature));
    }
    features
}
