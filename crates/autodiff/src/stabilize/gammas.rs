//! Joins the `lgamma`s of a sum in pairs. Where their arguments are large, each has far more digits than its pair.

use super::REACH;
use super::sums::terms;
use crate::graph::Node;
use crate::primitive::{Binary, Unary};
use crate::real::Real;
use crate::term::Term;

/// Two of a sum's `lgamma`s, whose signs differ, by their positions.
struct Pair {
    upper: usize,
    lower: usize,
    /// The upper one's argument less the lower one's.
    gap: Term,
}

/// The same sum with its `lgamma`s joined, unless they already are. Terms come with their signs.
///
/// Pairs that an earlier part of the sum has made are open again, since a later term may be a better partner. In
/// `lgamma(a) - lgamma(a + b) - lgamma(a + y)` the first belongs with the last, as `b` may be large too.
pub(super) fn join(sum: &[(f64, Term)]) -> Option<Vec<(f64, Term)>> {
    let (mut others, mut gammas, mut pairs) = (Vec::new(), Vec::new(), Vec::new());
    for &(sign, term) in sum {
        match term.node() {
            Node::Unary(Unary::Lgamma, argument) => gammas.push((sign, argument)),
            Node::Binary(Binary::LgammaDifference, a, gap) => {
                pairs.push(Pair { upper: gammas.len(), lower: gammas.len() + 1, gap });
                gammas.extend([(sign, a + gap), (-sign, a)]);
            }
            _ => others.push((sign, term)),
        }
    }
    // The `lgamma` of a constant has become a number by now.
    for (sign, argument) in gammas.clone() {
        let constant =
            addends(argument).and_then(|(a, b)| a.as_constant().or(b.as_constant())).map(Term::from);
        let is_partner =
            |&(own, other): &(f64, Term)| constant.is_some_and(|c| own * other == -sign * c.lgamma());
        if let Some(at) = others.iter().position(is_partner) {
            others.remove(at);
            gammas.extend(constant.map(|constant| (-sign, constant)));
        }
    }
    let known = pairs.len();
    for (upper, &(sign, argument)) in gammas.iter().enumerate() {
        for (lower, &(_, base)) in gammas.iter().enumerate().filter(|(_, other)| other.0 == -sign) {
            pairs.extend(gap(argument, base, REACH).map(|gap| Pair { upper, lower, gap }));
        }
    }

    let mut order: Vec<usize> = (0..pairs.len()).collect();
    order.sort_by(|&a, &b| size(pairs[a].gap).total_cmp(&size(pairs[b].gap)));
    let (mut free, mut is_new): (Vec<_>, _) = (gammas.into_iter().map(Some).collect(), false);
    for at in order {
        let Pair { upper, lower, gap } = pairs[at];
        if let (Some((sign, _)), Some((_, base))) = (free[upper], free[lower]) {
            others.push((sign, base.binary(Binary::LgammaDifference, gap)));
            (free[upper], free[lower], is_new) = (None, None, is_new || at >= known);
        }
    }
    others.extend(free.into_iter().flatten().map(|(sign, argument)| (sign, argument.lgamma())));
    is_new.then_some(others)
}

/// A guess at how large a gap gets. An input, such as a count, stays small where a link grows without limit.
fn size(gap: Term) -> f64 {
    let of_term = |&(_, term): &(f64, Term)| match term.node() {
        Node::Constant(value) => value.abs(),
        Node::Input(_) => 1.0,
        _ => f64::INFINITY,
    };
    terms(gap, 4).map_or(f64::INFINITY, |terms| terms.iter().map(of_term).sum())
}

/// `sum - part` without a subtraction, if all that `part` adds up is also in `sum`.
fn gap(sum: Term, part: Term, reach: u32) -> Option<Term> {
    if sum == part {
        return Some(0.0.into());
    }
    if let (Some(sum), Some(part)) = (sum.as_constant(), part.as_constant()) {
        return (sum > part).then(|| (sum - part).into());
    }
    // Each level branches in six.
    let (reach, (a, b)) = (reach.checked_sub(16)?, addends(sum)?);
    let within = |(a, b): (Term, Term)| {
        let by_addend = || addends(part).and_then(|(c, d)| Some(gap(a, c, reach)? + gap(b, d, reach)?));
        gap(a, part, reach).map(|gap| gap + b).or_else(by_addend)
    };
    within((a, b)).or_else(|| within((b, a)))
}

/// The two parts of `a + b`, or of a constant times that.
fn addends(sum: Term) -> Option<(Term, Term)> {
    let (factor, rest) = sum.factored();
    rest.operands_of(Binary::Add).map(|(a, b)| (factor * a, factor * b))
}
