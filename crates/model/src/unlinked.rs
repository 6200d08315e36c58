//! From predictions back to the scores that give them.

use std::borrow::Cow;

const MOST_DOUBLINGS: usize = 64;
const HALVINGS: usize = 64;

/// Whether two lists of predictions agree but for rounding.
pub fn agree(found: &[f64], wanted: &[f64]) -> bool {
    found.iter().zip(wanted).all(|(found, wanted)| (found - wanted).abs() <= 1e-9 * wanted.abs())
}

/// The `len` flat scores at which `link` gives what a model predicts: the model's own `scores` if they do, or else
/// an inverse of the link.
pub fn scores<'a>(
    link: impl Fn(&[f64]) -> Vec<f64>,
    len: usize,
    scores: &'a [f64],
    predictions: &'a [f64],
) -> Option<Cow<'a, [f64]>> {
    let own = scores.get(..len).map(Cow::Borrowed);
    let first = predictions.get(..len);
    let usual: [fn(f64) -> f64; 3] = [|p| p, f64::ln, |p| (p / (1.0 - p)).ln()];
    let inverted = usual.into_iter().filter_map(|inverse| Some(first?.iter().map(|&p| inverse(p)).collect()));
    let searched = first.into_iter().map(|first| invert(&link, first).into());
    own.into_iter().chain(inverted).chain(searched).find(|candidate| agree(&link(candidate), predictions))
}

/// Bisects for the score at which a monotone link gives each target. For other links the result means nothing.
pub fn invert(link: impl Fn(&[f64]) -> Vec<f64>, targets: &[f64]) -> Vec<f64> {
    let (mut lows, mut highs) = (vec![0.0; targets.len()], vec![1.0; targets.len()]);
    let rises: Vec<bool> = link(&lows).iter().zip(link(&highs)).map(|(low, high)| *low <= high).collect();
    let are_past = |scores: &[f64]| -> Vec<bool> {
        let is_past = |((found, target), &rises)| if rises { found > target } else { found < target };
        link(scores).iter().zip(targets).zip(&rises).map(is_past).collect()
    };
    for (ends, is_low) in [(&mut lows, true), (&mut highs, false)] {
        for doubling in 0..MOST_DOUBLINGS {
            let past = are_past(ends);
            if !past.contains(&is_low) {
                break;
            }
            let step = 2f64.powi(doubling as i32) * if is_low { -1.0 } else { 1.0 };
            ends.iter_mut().zip(past).filter(|(_, past)| *past == is_low).for_each(|(end, _)| *end += step);
        }
    }
    for _ in 0..HALVINGS {
        let middles: Vec<f64> = lows.iter().zip(&highs).map(|(low, high)| low.midpoint(*high)).collect();
        for (at, past) in are_past(&middles).into_iter().enumerate() {
            *(if past { &mut highs[at] } else { &mut lows[at] }) = middles[at];
        }
    }
    lows
}
