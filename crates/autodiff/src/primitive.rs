//! The operations that graphs are made of, with their names in formulas and their values on `f64`.
//!
//! `apply` is the oracle: every other evaluator is tested against it. A truth value is 1 or 0, and any
//! number but 0 counts as true.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2};

use crate::gamma_difference::{lgamma_difference, polygamma_difference};
use crate::{bessel, special};

/// A function of one number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    /// `-x`.
    Neg,
    /// `|x|`.
    Abs,
    /// −1, 0 or 1; NaN for NaN.
    Sign,
    /// The largest whole number that is no more than `x`.
    Floor,
    /// 1 where `x` is 0, else 0.
    Not,
    /// `x`, with derivative zero.
    Fixed,
    /// The square root.
    Sqrt,
    /// `e^x`.
    Exp,
    /// `e^x - 1`.
    Expm1,
    /// The natural logarithm.
    Log,
    /// `log(1 + x)`.
    Log1p,
    /// The sine.
    Sin,
    /// The cosine.
    Cos,
    /// The inverse tangent.
    Atan,
    /// The hyperbolic sine.
    Sinh,
    /// The hyperbolic cosine.
    Cosh,
    /// The hyperbolic tangent.
    Tanh,
    /// `1 / (1 + e^-x)`.
    Sigmoid,
    /// `log(1 + e^x)`.
    Softplus,
    /// `log(cosh(x))`.
    LogCosh,
    /// `log(1 - e^x)`, for `x <= 0`.
    Log1mExp,
    /// The logarithm of the gamma function's magnitude.
    Lgamma,
    /// The derivative of `lgamma` of order `n + 1`: 0 is digamma, 1 is trigamma.
    Polygamma(u8),
    /// The error function.
    Erf,
    /// `1 - erf(x)`.
    Erfc,
    /// The standard normal distribution function.
    NormalCdf,
    /// `log(normal_cdf(x))`.
    LogNormalCdf,
    /// The standard normal density over its distribution function, which is the slope of `LogNormalCdf`.
    NormalHazard,
    /// `normal_hazard(x) + x`, which stays accurate in the left tail.
    NormalHazardExcess,
    /// The logarithm of the modified Bessel function `I0`.
    LogI0,
    /// `log_i0(x) - x`, which stays accurate for large `x`.
    LogI0Excess,
    /// The derivative of order `n` of `I1/I0`. That ratio is the slope of `LogI0`.
    BesselRatio(u8),
    /// `bessel_ratio(x) - 1`, which stays accurate for large `x`.
    BesselRatioExcess,
}

/// The name of each primitive of one number. Where there are several, the first is printed.
#[rustfmt::skip]
pub(crate) const UNARY_NAMES: &[(&str, Unary)] = &[
    ("abs", Unary::Abs), ("sign", Unary::Sign), ("floor", Unary::Floor), ("fixed", Unary::Fixed),
    ("sqrt", Unary::Sqrt), ("exp", Unary::Exp), ("expm1", Unary::Expm1), ("log", Unary::Log), ("ln", Unary::Log),
    ("log1p", Unary::Log1p), ("sin", Unary::Sin), ("cos", Unary::Cos), ("atan", Unary::Atan),
    ("arctan", Unary::Atan), ("sinh", Unary::Sinh), ("cosh", Unary::Cosh), ("tanh", Unary::Tanh),
    ("sigmoid", Unary::Sigmoid), ("expit", Unary::Sigmoid), ("softplus", Unary::Softplus),
    ("log_cosh", Unary::LogCosh), ("log1mexp", Unary::Log1mExp), ("lgamma", Unary::Lgamma),
    ("gammaln", Unary::Lgamma), ("digamma", Unary::Polygamma(0)), ("trigamma", Unary::Polygamma(1)),
    ("erf", Unary::Erf), ("erfc", Unary::Erfc), ("normal_cdf", Unary::NormalCdf),
    ("log_normal_cdf", Unary::LogNormalCdf), ("normal_hazard", Unary::NormalHazard),
    ("normal_hazard_excess", Unary::NormalHazardExcess), ("log_i0", Unary::LogI0),
    ("log_i0_excess", Unary::LogI0Excess), ("bessel_ratio", Unary::BesselRatio(0)),
    ("bessel_ratio_excess", Unary::BesselRatioExcess),
];

impl Unary {
    /// The function's value.
    #[inline(always)]
    pub fn apply(self, x: f64) -> f64 {
        match self {
            Self::Neg => -x,
            Self::Abs => x.abs(),
            Self::Sign if x == 0.0 => 0.0,
            Self::Sign => x.signum(),
            Self::Floor => x.floor(),
            Self::Not => f64::from(x == 0.0),
            Self::Fixed => x,
            Self::Sqrt => x.sqrt(),
            Self::Exp => x.exp(),
            Self::Expm1 => x.exp_m1(),
            Self::Log => x.ln(),
            Self::Log1p => x.ln_1p(),
            Self::Sin => x.sin(),
            Self::Cos => x.cos(),
            Self::Atan => x.atan(),
            Self::Sinh => x.sinh(),
            Self::Cosh => x.cosh(),
            Self::Tanh => x.tanh(),
            Self::Sigmoid if x < 0.0 => x.exp() / (1.0 + x.exp()),
            Self::Sigmoid => 1.0 / (1.0 + (-x).exp()),
            Self::Softplus => x.max(0.0) + (-x.abs()).exp().ln_1p(),
            Self::LogCosh if x.abs() < 1.0 => (2.0 * (0.5 * x).sinh().powi(2)).ln_1p(),
            Self::LogCosh => x.abs() + (-2.0 * x.abs()).exp().ln_1p() - LN_2,
            Self::Log1mExp if x > -LN_2 => (-x.exp_m1()).ln(),
            Self::Log1mExp => (-x.exp()).ln_1p(),
            Self::Lgamma => libm::lgamma(x),
            Self::Polygamma(n) => special::polygamma(n.into(), x),
            Self::Erf => libm::erf(x),
            Self::Erfc => libm::erfc(x),
            Self::NormalCdf => 0.5 * libm::erfc(-x * FRAC_1_SQRT_2),
            Self::LogNormalCdf => special::log_normal_cdf(x),
            Self::NormalHazard => special::normal_hazard(x),
            Self::NormalHazardExcess => special::normal_hazard_excess(x),
            Self::LogI0 => bessel::log_i0(x),
            Self::LogI0Excess => bessel::log_i0_excess(x),
            Self::BesselRatio(n) => bessel::ratio(n, x),
            Self::BesselRatioExcess => bessel::ratio_excess(x),
        }
    }
}

/// A function of two numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    /// `a + b`.
    Add,
    /// `a - b`.
    Sub,
    /// `a * b`.
    Mul,
    /// `a / b`.
    Div,
    /// `a * b`, but 0 where `a` is 0, whatever `b` is. It keeps `0 * inf` out of derivatives.
    Scale,
    /// `a^b`. Squares and other small constant powers stay in this form, for evaluators to specialise.
    Pow,
    /// The smaller; NaN if either is.
    Min,
    /// The larger; NaN if either is.
    Max,
    /// `a < b`.
    Less,
    /// `a <= b`.
    LessEqual,
    /// `a == b`.
    Equal,
    /// `a != b`.
    NotEqual,
    /// Whether neither is 0.
    And,
    /// Whether either is not 0.
    Or,
    /// `log(e^a + e^b)`.
    LogAddExp,
    /// The angle of the point `(b, a)`, from −π to π.
    Atan2,
    /// `lgamma(a + b) - lgamma(a)`, accurate where `a` is far larger than `b`.
    LgammaDifference,
    /// `polygamma(n, a + b) - polygamma(n, a)`, accurate where `a` is far larger than `b`.
    PolygammaDifference(u8),
}

/// The name of each primitive of two numbers that is no operator.
#[rustfmt::skip]
pub(crate) const BINARY_NAMES: &[(&str, Binary)] = &[
    ("min", Binary::Min), ("minimum", Binary::Min), ("max", Binary::Max), ("maximum", Binary::Max),
    ("pow", Binary::Pow), ("power", Binary::Pow), ("logaddexp", Binary::LogAddExp), ("scale", Binary::Scale),
    ("lgamma_difference", Binary::LgammaDifference), ("atan2", Binary::Atan2), ("arctan2", Binary::Atan2),
];

impl Binary {
    /// The function's value.
    #[inline(always)]
    pub fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Sub => a - b,
            Self::Mul => a * b,
            Self::Div => a / b,
            Self::Scale if a == 0.0 => 0.0,
            Self::Scale => a * b,
            Self::Pow if b == 2.0 => a * a,
            Self::Pow => a.powf(b),
            Self::Min | Self::Max if a.is_nan() || b.is_nan() => f64::NAN,
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::Less => f64::from(a < b),
            Self::LessEqual => f64::from(a <= b),
            Self::Equal => f64::from(a == b),
            Self::NotEqual => f64::from(a != b),
            Self::And => f64::from(a != 0.0 && b != 0.0),
            Self::Or => f64::from(a != 0.0 || b != 0.0),
            // Equal infinities have no difference.
            Self::LogAddExp if a == b => a + LN_2,
            Self::LogAddExp => a.max(b) + (-(a - b).abs()).exp().ln_1p(),
            Self::Atan2 => a.atan2(b),
            Self::LgammaDifference => lgamma_difference(a, b),
            Self::PolygammaDifference(n) => polygamma_difference(n.into(), a, b),
        }
    }
}

/// Whether dividing by the number is exactly multiplying by its inverse: it is a power of two.
pub(crate) fn has_exact_inverse(number: f64) -> bool {
    number.is_normal() && number.recip().is_normal() && number.to_bits() << 12 == 0
}
