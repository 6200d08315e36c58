//! One claimed derivative beside the true one, and how far rounding alone can part them.

/// The two values of an `order`, which also indexes each pair of things for the two derivatives.
pub(crate) const GRADIENT: usize = 0;
pub(crate) const HESSIAN: usize = 1;

/// The relative rounding error of the arithmetic that a claim may have been computed in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Precision(f64);

impl Precision {
    /// With room for special functions, which lose a digit or two.
    pub const DOUBLE: Self = Self(1e-14);
    pub const SINGLE: Self = Self(6e-8);
}

/// What is known of the true derivative at one point.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Truth {
    pub value: f64,
    /// The size of the terms that any formula for it is likely to add up.
    pub terms: f64,
    /// The factor by which `1 - p` magnifies rounding, where the loss has a probability `p`.
    pub saturation: f64,
    /// Whether a textbook formula may overflow here.
    pub overflow: bool,
    /// Whether the labels are an interval with an infinite bound, where a textbook formula gives `0 * inf`.
    pub is_open: bool,
    /// On a kink, the values that any convention may give.
    pub kink: Option<(f64, f64)>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Comparison {
    /// The index of the trial, and the row and output in its table.
    pub trial: usize,
    pub row: usize,
    pub output: usize,
    pub truth: Truth,
    pub claimed: f64,
}

impl Comparison {
    /// Whether the claim is the true derivative.
    pub fn holds(&self, precision: Precision) -> bool {
        self.is_near(self.truth.value, 1.0, precision)
    }

    /// Whether the claim is `expected`, which was made from `factor` times the true derivative.
    pub fn is_near(&self, expected: f64, factor: f64, precision: Precision) -> bool {
        let tolerance = self.tolerance(expected, factor, precision);
        let within = |(low, high): (f64, f64)| {
            let (a, b) = (factor * low, factor * high);
            !(self.claimed < a.min(b) - tolerance || self.claimed > a.max(b) + tolerance)
        };
        (self.claimed - expected).abs() <= tolerance
            || self.truth.kink.is_some_and(within)
            || self.breaks_down(precision)
    }

    pub fn tolerance(&self, expected: f64, factor: f64, Precision(unit): Precision) -> f64 {
        let Truth { terms, saturation, .. } = self.truth;
        // Far enough out, `1 - p` is exactly 0 and magnifies nothing.
        let magnified = if saturation * unit < 100.0 { saturation } else { 1.0 };
        unit * (8.0 * terms * factor.abs() + 16.0 * (1.0 + magnified) * expected.abs())
    }

    /// Whether the claim is what a correct formula gives once it has overflowed or saturated.
    pub fn breaks_down(&self, Precision(unit): Precision) -> bool {
        let extreme = self.truth.overflow || self.truth.saturation * unit > 0.1;
        if self.claimed.is_finite() { extreme && self.claimed == 0.0 } else { extreme || self.truth.is_open }
    }

    /// Whether the true value is known to three digits, so that a ratio to it means something.
    pub fn is_clear(&self, precision: Precision) -> bool {
        let Truth { value, kink, overflow, .. } = self.truth;
        let sharp = self.tolerance(value, 1.0, precision) < 1e-3 * value.abs();
        sharp && kink.is_none() && !overflow && self.truth.saturation < 1e3
    }
}

/// The median of what `measure` gives over the clear comparisons.
pub(crate) fn typical(
    all: &[Comparison],
    precision: Precision,
    measure: impl Fn(&Comparison) -> f64,
) -> Option<f64> {
    let clear = all.iter().filter(|it| it.is_clear(precision));
    let mut values: Vec<f64> = clear.map(measure).filter(|value| value.is_finite()).collect();
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}

/// The constant by which every claim is a multiple of the true value, if there is one.
pub(crate) fn common_factor(all: &[Comparison], precision: Precision) -> Option<f64> {
    let factor = typical(all, precision, |it| it.claimed / it.truth.value)?;
    // The factor itself is known only as well as one claim is.
    let matches = |it: &Comparison| {
        let expected = factor * it.truth.value;
        it.is_near(expected, factor, precision) || (it.claimed - expected).abs() <= 1e-5 * expected.abs()
    };
    all.iter().all(matches).then_some(factor)
}
