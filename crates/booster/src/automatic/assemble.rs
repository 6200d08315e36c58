//! The mean of several runs, as one ordinary model.

use lossmith_model::{Stored, Term};

use super::judge::Snapshot;
use crate::train::{Fit, Problem, after};

/// A run, as it was at a snapshot.
pub(super) struct Member<'m> {
    pub fit: &'m Fit<'m>,
    pub snapshot: &'m Snapshot,
}

/// Whole rounds that have one weight in the mean.
struct Run<'m> {
    terms: &'m [Term],
    is_start: bool,
    rate: f64,
    weight: f64,
}

impl Run<'_> {
    /// A gain is that of a full step. It becomes that of the step which was taken, so that runs at any rates add up.
    fn share_of(&self, round: &[Term]) -> Vec<Term> {
        let (mut terms, rate) = (Vec::<Term>::with_capacity(round.len()), self.rate.min(1.0));
        for (at, term) in round.iter().enumerate() {
            let mut term = term.clone();
            term.scale(self.weight);
            if let Term::Tree(tree) = &mut term {
                let is_shared =
                    at > 0 && round[at - 1].as_tree().is_some_and(|before| before.shares_shape_with(tree));
                match terms.last().and_then(Term::as_tree).filter(|_| is_shared) {
                    Some(before) => *tree = before.with_leaf_values(&tree.leaf_values()),
                    None => tree.scale_gains(self.weight * rate * (2.0 - rate)),
                }
            }
            terms.push(term);
        }
        terms
    }
}

/// The mean of the members' raw scores. One may be listed several times.
///
/// Their linear starts come first. Their own rounds are then dealt in step, so that the model's first rounds are
/// the mean of theirs.
pub(super) fn mean_model(problem: &Problem, members: &[Member]) -> Stored {
    let (outputs, share) = (problem.objective.outputs(), 1.0 / members.len() as f64);
    let inherited = problem.inherited.as_ref().map_or(0, |head| head.terms.len());
    // What members have in common is merged.
    let mut runs: Vec<Run> = Vec::new();
    for Member { fit, snapshot } in members {
        let linear = Run {
            terms: fit.head.map_or(&[], |head| &head.terms[inherited..]),
            is_start: true,
            rate: 1.0,
            weight: share,
        };
        let (terms, rate) =
            (&fit.model.terms[..snapshot.rounds * outputs], fit.monitor.history.params.rate());
        for run in [linear, Run { terms, is_start: false, rate, weight: share }] {
            match runs.iter_mut().find(|known| std::ptr::eq(known.terms, run.terms)) {
                Some(known) => known.weight += share,
                None => runs.push(run),
            }
        }
    }
    // Each round, with how far its run has come there.
    let mut rounds: Vec<(f64, &[Term], &Run)> = Vec::new();
    for run in &runs {
        let progress =
            |round: usize| f64::from(!run.is_start) * ((round + 1) * outputs) as f64 / run.terms.len() as f64;
        rounds.extend(
            run.terms.chunks(outputs).enumerate().map(|(round, terms)| (progress(round), terms, run)),
        );
    }
    rounds.sort_by(|a, b| a.0.total_cmp(&b.0));
    let terms = rounds.iter().flat_map(|&(_, terms, run)| run.share_of(terms));

    let first = &members[0].fit.model;
    // Written about the first member's, so that equal base scores stay exact.
    let base_score = |output: usize| {
        let beyond = |member: &Member| member.fit.model.base_scores[output] - first.base_scores[output];
        first.base_scores[output] + share * members.iter().map(beyond).sum::<f64>()
    };
    let mut model = Stored {
        base_scores: (0..outputs).map(base_score).collect(),
        scoring_statistics: first.scoring_statistics.clone(),
        jitter: first.jitter,
        terms: terms.collect(),
        ..problem.blank.clone()
    };
    Snapshot::mean(&members.iter().map(|member| member.snapshot).collect::<Vec<_>>()).apply_to(&mut model);
    after(problem.inherited.as_ref(), model)
}
