//! The derivative of each primitive, stated once.
//!
//! The rules are written in [`Real`], so they can be differentiated in their turn. Dual numbers, forward
//! mode, reverse mode and every higher order follow from them.

use std::f64::consts::FRAC_2_SQRT_PI;

use crate::primitive::{Binary, Unary};
use crate::real::Real;

const FRAC_1_SQRT_2PI: f64 = 0.398_942_280_401_432_7;

/// How a result changes with one operand.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Slope<T> {
    /// Not at all.
    Flat,
    /// By this factor, which may be infinite. An operand that does not move still moves nothing.
    Of(T),
    /// By this factor, which is 0 where the result has levelled off. The operand then moves nothing, even
    /// at an infinite rate, as an infinite censoring bound does.
    Levelling(T),
    /// By the product of two such factors, applied in turn since the product alone may underflow.
    Twice(T, T),
}

impl<T: Real> Slope<T> {
    /// The factor itself.
    pub(crate) fn factor(self) -> T {
        match self {
            Self::Flat => T::zero(),
            Self::Of(factor) | Self::Levelling(factor) => factor,
            Self::Twice(first, second) => first * second,
        }
    }

    /// The result's rate of change, given the operand's.
    #[inline(always)]
    pub(crate) fn times(self, tangent: T) -> T {
        match self {
            Self::Flat => T::zero(),
            Self::Of(factor) => tangent.scale(factor),
            Self::Levelling(factor) => factor.scale(tangent),
            Self::Twice(first, second) => second.scale(first.scale(tangent)),
        }
    }
}

/// The slope of `value = op(x)`.
#[inline(always)]
pub(crate) fn unary_slope<T: Real>(op: Unary, x: T, value: T) -> Slope<T> {
    use Slope::{Flat, Levelling, Of};
    let hazard = || x.unary(Unary::NormalHazard);
    let excess = || x.unary(Unary::NormalHazardExcess);
    match op {
        Unary::Sign | Unary::Floor | Unary::Not | Unary::Fixed => Flat,
        Unary::Neg => Of(-T::one()),
        Unary::Abs => Of(x.sign()),
        Unary::Sqrt => Of(value.recip() * 0.5),
        Unary::Exp => Levelling(value),
        Unary::Expm1 => Levelling(x.exp()),
        Unary::Log => Of(x.recip()),
        Unary::Log1p => Of((T::one() + x).recip()),
        Unary::Sin => Of(x.cos()),
        Unary::Cos => Of(-x.sin()),
        Unary::Atan => Levelling((T::one() + x.square()).recip()),
        Unary::Sinh => Of(x.cosh()),
        Unary::Cosh => Of(x.sinh()),
        Unary::Tanh => Levelling(T::one() - value.square()),
        Unary::Sigmoid => Levelling(value * (-x).sigmoid()),
        Unary::Softplus => Levelling(x.sigmoid()),
        Unary::LogCosh => Of(x.tanh()),
        Unary::Log1mExp => Levelling(-(x - value).exp()),
        Unary::Lgamma => Of(x.unary(Unary::Polygamma(0))),
        Unary::Polygamma(n) => Of(x.unary(Unary::Polygamma(n.saturating_add(1)))),
        Unary::Erf => Levelling((-x.square()).exp() * FRAC_2_SQRT_PI),
        Unary::Erfc => Levelling((-x.square()).exp() * -FRAC_2_SQRT_PI),
        Unary::NormalCdf => Levelling((x.square() * -0.5).exp() * FRAC_1_SQRT_2PI),
        Unary::LogNormalCdf => Levelling(hazard()),
        Unary::NormalHazard => Levelling(-value.scale(excess())),
        Unary::NormalHazardExcess => Of(T::one() - hazard().scale(value)),
        Unary::LogI0 => Of(x.unary(Unary::BesselRatio(0))),
        Unary::LogI0Excess => Levelling(x.unary(Unary::BesselRatioExcess)),
        Unary::BesselRatio(n) => Levelling(x.unary(Unary::BesselRatio(n.saturating_add(1)))),
        Unary::BesselRatioExcess => Levelling(x.unary(Unary::BesselRatio(1))),
    }
}

/// The slope of `value = op(a, b)` in `a`.
#[inline(always)]
pub(crate) fn left_slope<T: Real>(op: Binary, a: T, b: T, _value: T) -> Slope<T> {
    use Slope::{Flat, Levelling, Of};
    match op {
        Binary::Add | Binary::Sub => Of(T::one()),
        Binary::Mul | Binary::Scale => Of(b),
        Binary::Div => Of(b.recip()),
        Binary::Pow => Of(b.scale(a.powf(b - 1.0))),
        Binary::Min => Levelling(a.less_equal(b)),
        Binary::Max => Levelling(b.less_equal(a)),
        Binary::LogAddExp => Levelling((a - b).sigmoid()),
        Binary::Atan2 => Levelling(over_squared_radius(b, a)),
        Binary::LgammaDifference => Of(a.binary(Binary::PolygammaDifference(0), b)),
        Binary::PolygammaDifference(n) => Of(a.binary(Binary::PolygammaDifference(n.saturating_add(1)), b)),
        Binary::Less | Binary::LessEqual | Binary::Equal | Binary::NotEqual | Binary::And | Binary::Or => {
            Flat
        }
    }
}

/// The slope of `value = op(a, b)` in `b`.
#[inline(always)]
pub(crate) fn right_slope<T: Real>(op: Binary, a: T, b: T, value: T) -> Slope<T> {
    use Slope::{Flat, Levelling, Of};
    match op {
        Binary::Add => Of(T::one()),
        Binary::Sub => Of(-T::one()),
        Binary::Mul => Of(a),
        Binary::Scale => Levelling(a),
        Binary::Div => Slope::Twice(b.recip(), -value),
        Binary::Pow => Of(value.scale(a.ln())),
        Binary::Min => Levelling(a.less_equal(b).not()),
        Binary::Max => Levelling(b.less_equal(a).not()),
        Binary::LogAddExp => Levelling((b - a).sigmoid()),
        Binary::Atan2 => Levelling(-over_squared_radius(a, b)),
        Binary::LgammaDifference => Of((a + b).unary(Unary::Polygamma(0))),
        Binary::PolygammaDifference(n) => Of((a + b).unary(Unary::Polygamma(n.saturating_add(1)))),
        Binary::Less | Binary::LessEqual | Binary::Equal | Binary::NotEqual | Binary::And | Binary::Or => {
            Flat
        }
    }
}

/// `a / (a^2 + b^2)`, and 0 at the origin, where a point has no direction to turn from.
#[inline(always)]
fn over_squared_radius<T: Real>(a: T, b: T) -> T {
    let squared_radius = a.square() + b.square();
    squared_radius.equal(0.0).select(0.0, a / squared_radius)
}

/// Whether `a < b` (or `<=`, by `op`) an instant later, when the two move at the given rates.
#[inline(always)]
pub(crate) fn compare_moving<T: Real>(op: Binary, (a, a_rate): (T, T), (b, b_rate): (T, T)) -> T {
    let parting = a.equal(b).and(a_rate.not_equal(b_rate));
    parting.select(a_rate.less(b_rate), a.binary(op, b))
}
