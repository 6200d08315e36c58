//! Metrics that depend on the order of the predictions alone. Tied predictions share their places.

use rayon::prelude::*;

/// The positive and the negative weight at each distinct prediction, from the lowest.
/// `positive` is the share of each row that counts as positive.
pub(super) fn ties(
    predictions: &[f64],
    positive: impl Fn(usize) -> f64,
    weight: impl Fn(usize) -> f64,
) -> Vec<[f64; 2]> {
    sums_by_prediction(predictions, |row| [weight(row) * positive(row), weight(row) * (1.0 - positive(row))])
}

/// The sums of each row's two `terms` at each distinct prediction, from the lowest.
fn sums_by_prediction(predictions: &[f64], terms: impl Fn(usize) -> [f64; 2]) -> Vec<[f64; 2]> {
    let mut order: Vec<(f64, usize)> = predictions.iter().copied().zip(0..).collect();
    order.par_sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    let add = |sums: [f64; 2], &(_, row): &(f64, usize)| {
        let [first, second] = terms(row);
        [sums[0] + first, sums[1] + second]
    };
    order.chunk_by(|a, b| a.0 == b.0).map(|tied| tied.iter().fold([0.0; 2], add)).collect()
}

/// The chance that a positive row is ranked above a negative one, or `None` without both kinds.
pub(super) fn auc(ties: &[[f64; 2]]) -> Option<f64> {
    let (mut negatives, mut positives, mut won) = (0.0, 0.0, 0.0);
    for [up, down] in ties {
        won += up * (negatives + down / 2.0);
        (negatives, positives) = (negatives + down, positives + up);
    }
    (negatives > 0.0 && positives > 0.0).then(|| won / (negatives * positives))
}

/// The mean over positive rows of the precision among the rows ranked at least as high, or `None` without any.
pub(super) fn average_precision(ties: &[[f64; 2]]) -> Option<f64> {
    let (mut negatives, mut positives, mut sum) = (0.0, 0.0, 0.0);
    for [up, down] in ties.iter().rev() {
        (negatives, positives) = (negatives + down, positives + up);
        sum += up * positives / (positives + negatives);
    }
    (positives > 0.0).then(|| sum / positives)
}

/// The Gini index of the Lorenz curve that `rates` give, or `None` if the labels or the exposures add up to nothing.
/// `amounts` are a row's weighted label and exposure.
pub(super) fn gini(rates: &[f64], amounts: impl Fn(usize) -> [f64; 2]) -> Option<f64> {
    let (mut labels, mut exposures, mut area) = (0.0, 0.0, 0.0);
    for [label, exposure] in sums_by_prediction(rates, amounts) {
        area += exposure * (labels + label / 2.0);
        (labels, exposures) = (labels + label, exposures + exposure);
    }
    (labels > 0.0 && exposures > 0.0).then(|| 1.0 - 2.0 * area / (labels * exposures))
}

/// The sum of the groups' NDCG with gains of `2^label - 1`, and the sum of their weights. A group weighs as its mean
/// row does, and one with nothing relevant scores 1.
pub(super) fn ndcg(
    predictions: &[f64],
    labels: &[f64],
    groups: &[f64],
    weight: impl Fn(usize) -> f64,
    places: usize,
) -> [f64; 2] {
    let mut order: Vec<usize> = (0..predictions.len()).collect();
    order.par_sort_by(|&a, &b| {
        groups[a].total_cmp(&groups[b]).then(predictions[b].total_cmp(&predictions[a]))
    });
    let discount = |place: usize| if place < places { 1.0 / (place as f64 + 2.0).log2() } else { 0.0 };
    let gain = |row: &usize| labels[*row].exp2() - 1.0;
    let mut sums = [0.0; 2];
    for group in order.chunk_by(|&a, &b| groups[a] == groups[b]) {
        let (mut place, mut found) = (0, 0.0);
        for tied in group.chunk_by(|&a, &b| predictions[a] == predictions[b]) {
            found += tied.iter().map(gain).sum::<f64>() / tied.len() as f64
                * (place..place + tied.len()).map(discount).sum::<f64>();
            place += tied.len();
        }
        let mut gains: Vec<f64> = group.iter().map(gain).collect();
        gains.sort_by(|a, b| b.total_cmp(a));
        let ideal: f64 = gains.iter().enumerate().map(|(place, gain)| gain * discount(place)).sum();
        let weight = group.iter().map(|&row| weight(row)).sum::<f64>() / group.len() as f64;
        sums = [sums[0] + weight * if ideal > 0.0 { found / ideal } else { 1.0 }, sums[1] + weight];
    }
    sums
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn auc_counts_ties_as_half() {
        // Of the four pairs, the positive row wins three and ties one.
        assert_eq!(auc(&ties(&[0.1, 0.5, 0.5, 0.9], |row| f64::from(row >= 2), |_| 1.0)), Some(3.5 / 4.0));
        assert_eq!(auc(&ties(&[0.1, 0.5], |_| 1.0, |_| 1.0)), None);
    }

    #[test]
    fn ndcg_of_a_reversed_pair_and_a_perfect_one() {
        let [sum, groups] =
            ndcg(&[2.0, 5.0, 1.0, 4.0], &[0.0, 3.0, 1.0, 0.0], &[7.0, 8.0, 7.0, 8.0], |_| 1.0, 10);
        assert_eq!((sum, groups), (1.0 / 3f64.log2() + 1.0, 2.0));
    }
}
