//! The order in which to merge a feature's bands: Ward's method, among neighbours.

use ndarray::Axis;

use super::additive::Additive;

/// Among more unordered bands than this, only those that are neighbours by their mean effect are compared.
const MOST_COMPARED: usize = 64;

/// Every merge down to one band, the cheapest first.
pub(super) struct Merges(Vec<Merge>);

/// Each side is named by its first band.
struct Merge {
    kept: usize,
    gone: usize,
    /// What it adds to the weighted sum of the squared changes of the scores.
    cost: f64,
}

struct Group {
    first: usize,
    weight: f64,
    /// The mean effect, and then the departures from it in each pair, scaled so that squared distances are costs.
    centre: Vec<f64>,
}

impl Merges {
    /// `weights` are those of each feature's bands, and are positive. Features are taken to be independent.
    pub fn new(additive: &Additive, feature: usize, is_ordered: bool, weights: &[Vec<f64>]) -> Self {
        let bands = &additive.bands[feature];
        let group = |band: usize| Group {
            first: band,
            weight: weights[feature][band],
            centre: centre(additive, feature, band, weights),
        };
        let (mut groups, mut merges): (Vec<Group>, _) = ((0..bands.len()).map(group).collect(), Vec::new());
        if !is_ordered {
            groups.sort_by(|a, b| a.centre[0].total_cmp(&b.centre[0]));
        }
        while let last @ 1.. = groups.len() - 1 {
            // Missing values have no place in an order, and may join any band.
            let joins_any = |at: usize| match is_ordered {
                true => at == last && bands[groups[at].first].is_only_missing(),
                false => groups.len() <= MOST_COMPARED,
            };
            let pairs =
                (1..=last).flat_map(|b| (if joins_any(b) { 0 } else { b - 1 }..b).map(move |a| (a, b)));
            let costs = pairs.map(|(a, b)| (cost(&groups[a], &groups[b]), a, b));
            let (cost, a, b) = costs.min_by(|x, y| x.0.total_cmp(&y.0)).expect("there are two groups");
            let (gone, kept) = (groups.remove(b), &mut groups[a]);
            merges.push(Merge { kept: kept.first.min(gone.first), gone: kept.first.max(gone.first), cost });
            kept.first = kept.first.min(gone.first);
            kept.weight += gone.weight;
            let share = gone.weight / kept.weight;
            kept.centre.iter_mut().zip(gone.centre).for_each(|(own, other)| *own += share * (other - *own));
        }
        Self(merges)
    }

    pub fn costs(&self) -> impl Iterator<Item = f64> {
        self.0.iter().map(|merge| merge.cost)
    }

    /// The bands in at most `most` groups, and in fewer for as long as a merge costs no more than `price`.
    pub fn groups(&self, most: usize, price: f64) -> Vec<Vec<usize>> {
        let mut groups: Vec<Vec<usize>> = (0..=self.0.len()).map(|band| vec![band]).collect();
        for (done, merge) in self.0.iter().enumerate() {
            if groups.len() - done <= most && merge.cost > price {
                break;
            }
            let gone = std::mem::take(&mut groups[merge.gone]);
            groups[merge.kept].extend(gone);
        }
        groups.retain(|group| !group.is_empty());
        groups
    }
}

fn cost(a: &Group, b: &Group) -> f64 {
    let distance: f64 = a.centre.iter().zip(&b.centre).map(|(a, b)| (a - b).powi(2)).sum();
    distance * a.weight * b.weight / (a.weight + b.weight)
}

fn centre(additive: &Additive, feature: usize, band: usize, weights: &[Vec<f64>]) -> Vec<f64> {
    let mut centre = vec![0.0];
    for (grid, Axis(axis)) in additive.grids_of(feature) {
        let effects = grid.effects.index_axis(Axis(axis), band);
        let others = grid.features.get(1 - axis).map_or(&[1.0][..], |&other| &weights[other]);
        let total: f64 = others.iter().sum();
        let mean: f64 = effects.iter().zip(others).map(|(effect, weight)| effect * weight / total).sum();
        centre[0] += mean;
        if others.len() > 1 {
            centre
                .extend(effects.iter().zip(others).map(|(it, weight)| (it - mean) * (weight / total).sqrt()));
        }
    }
    centre
}
