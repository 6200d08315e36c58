//! Derivatives of the catalogue's losses, worked out on paper, for tests and benchmarks.
//!
//! Nothing here uses automatic differentiation, and training never uses anything here. Each function is
//! plain scalar Rust for a loss with its default parameters and its learned constants at their start.

#![forbid(unsafe_code)]

mod sample;
pub mod several;
pub mod single;

use fearless_simd::{Level, dispatch};
use lossmith_losses::{Loss, Shape};
use lossmith_objective::{Constants, HandWritten, Objective, Rows};

use sample::Draw;

/// The value that `adaptive_huber`'s round statistic is given.
pub const STATISTIC: f64 = 0.8;

/// Writes the output-major gradient and Hessian diagonal of all rows, given the rows and their scores.
pub type RowLoop = Box<dyn Fn(&Rows, &[f64], &mut [f64], &mut [f64]) + Send + Sync>;

/// Compiles a function of one row's `K` scores and `D` labels and columns into a loop over rows. With `WIDE` it has
/// the processor's widest instructions, as the tape has, and otherwise those of the build.
pub fn row_loop<const WIDE: bool, const K: usize, const D: usize>(
    derivatives: impl Fn([f64; K], [f64; D]) -> [(f64, f64); K] + Send + Sync + 'static,
) -> RowLoop {
    let level = Level::new();
    Box::new(move |rows, scores, gradient, hessian| {
        let len = rows.len();
        let mut arrays = rows.labels.iter().chain(&rows.columns);
        let data: [&[f64]; D] = std::array::from_fn(|_| &arrays.next().expect("a label or column")[..len]);
        let scores: [&[f64]; K] = std::array::from_fn(|k| &scores[k * len..][..len]);
        let [gradient, hessian] = [gradient, hessian].map(|mut rest| {
            std::array::from_fn::<_, K, _>(|_| rest.split_off_mut(..len).expect("room for every output"))
        });
        if WIDE {
            dispatch!(level, _simd => each_row(len, scores, data, gradient, hessian, &derivatives));
        } else {
            each_row(len, scores, data, gradient, hessian, &derivatives);
        }
    })
}

#[inline(always)]
fn each_row<'a, 'o, const K: usize, const D: usize>(
    len: usize,
    mut scores: [&'a [f64]; K],
    mut data: [&'a [f64]; D],
    mut gradient: [&'o mut [f64]; K],
    mut hessian: [&'o mut [f64]; K],
    derivatives: &impl Fn([f64; K], [f64; D]) -> [(f64, f64); K],
) {
    // Once it knows the lengths, the compiler drops the bounds checks, which would hinder vectorising.
    scores.iter_mut().chain(&mut data).for_each(|array| *array = &array[..len]);
    gradient.iter_mut().chain(&mut hessian).for_each(|array| *array = &mut std::mem::take(array)[..len]);
    for row in 0..len {
        let found =
            derivatives(std::array::from_fn(|k| scores[k][row]), std::array::from_fn(|d| data[d][row]));
        for k in 0..K {
            (gradient[k][row], hessian[k][row]) = found[k];
        }
    }
}

/// The gradient and Hessian of a loss with one score and one label, as a function of those.
pub type Single = fn(f64, f64) -> (f64, f64);

/// A catalogue loss with its analytic derivatives.
pub struct Reference {
    /// The loss's name in the catalogue.
    pub name: &'static str,
    /// The shape that the derivatives are for.
    pub shape: Shape,
    /// The derivatives of all rows.
    pub derivatives: RowLoop,
    /// The derivatives of one row, where the loss has one score and one label.
    pub single: Option<Single>,
    /// The same, for training.
    pub hand_written: Option<HandWritten>,
    outputs: usize,
    scores: Draw,
    /// One for each label, and then one for each column.
    data: Vec<Draw>,
}

impl std::fmt::Debug for Reference {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.debug_struct("Reference")
            .field("name", &self.name)
            .field("shape", &self.shape)
            .finish_non_exhaustive()
    }
}

impl Reference {
    /// The catalogue's loss.
    pub fn loss(&self) -> Loss {
        Loss::new(self.name).expect("a catalogue name").for_labels(self.shape.labels)
    }

    /// The loss with derived derivatives, and the constants that the analytic ones assume.
    pub fn objective(&self) -> (Objective, Constants) {
        let objective = Objective::new(&self.loss(), self.shape).expect("a shape that fits");
        let mut constants = objective.initial_constants();
        constants.statistics.fill(STATISTIC);
        (objective, constants)
    }

    /// Seeded rows within the loss's domain, and output-major scores for them.
    pub fn sample(&self, len: usize, seed: u64) -> (Rows<'static>, Vec<f64>) {
        let mut state = seed;
        let mut labels: Vec<_> = self.data.iter().map(|draw| draw.take(len, &mut state).into()).collect();
        let columns = labels.split_off(self.shape.labels);
        (Rows { labels, columns, weights: None }, self.scores.take(self.outputs * len, &mut state))
    }

    fn several<const K: usize, const D: usize>(
        name: &'static str,
        data: [Draw; D],
        derivatives: impl Fn([f64; K], [f64; D]) -> [(f64, f64); K] + Send + Sync + 'static,
    ) -> Self {
        let classes = if let Draw::Classes(count) = data[0] { Some(count) } else { None };
        Self {
            name,
            shape: Shape { labels: 1, classes },
            derivatives: row_loop::<true, K, D>(derivatives),
            single: None,
            hand_written: None,
            outputs: K,
            scores: Draw::Real,
            data: data.to_vec(),
        }
    }
}

/// Every catalogue loss whose rows are not coupled.
pub fn references() -> Vec<Reference> {
    use Draw::{Classes, Count, Positive, Real};
    macro_rules! single {
        ($name:ident, $labels:expr) => {
            Reference {
                single: Some(single::$name),
                hand_written: Some(HandWritten::new(single::$name)),
                ..Reference::several(stringify!($name), [$labels], |[f], [y]| [single::$name(f, y)])
            }
        };
    }
    vec![
        single!(squared, Real),
        single!(absolute, Real),
        single!(quantile, Real),
        single!(expectile, Real),
        single!(huber, Real),
        single!(adaptive_huber, Real),
        single!(pseudo_huber, Real),
        single!(log_cosh, Real),
        single!(fair, Real),
        single!(cauchy, Real),
        single!(tukey, Real),
        single!(asymmetric_squared, Real),
        single!(mape, Positive),
        single!(smape, Real),
        Reference { scores: Positive, ..single!(squared_log, Count) },
        single!(poisson, Count),
        single!(gamma, Positive),
        single!(tweedie, Count),
        single!(logistic, Classes(2)),
        single!(focal, Classes(2)),
        single!(hinge, Classes(2)),
        single!(exponential, Classes(2)),
        single!(negative_binomial, Count),
        single!(ordinal, Classes(single::ORDINAL_CUTS.len() - 1)),
        Reference::several("softmax", [Classes(5)], several::softmax::<5>),
        Reference {
            shape: Shape { labels: 2, classes: None },
            ..Reference::several("multi_squared", [Real, Real], several::multi_squared)
        },
        Reference {
            shape: Shape { labels: 2, classes: None },
            ..Reference::several("multi_logistic", [Classes(2), Classes(2)], several::multi_logistic)
        },
        Reference::several("multi_quantile", [Real], several::multi_quantile),
        Reference::several("normal", [Real], several::normal),
        Reference::several("student_t", [Real], several::student_t),
        Reference::several("zero_inflated_poisson", [Count], several::zero_inflated_poisson),
        Reference::several("zero_inflated_lognormal", [Count], several::zero_inflated_lognormal),
        Reference::several("aft", [Positive, Classes(2)], several::aft),
    ]
}

#[cfg(test)]
mod tests;
