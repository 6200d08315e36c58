//! The trait that differentiable functions are written against.

use std::f64::consts::{LN_2, LN_10, PI};
use std::fmt::Debug;
use std::iter::{Product, Sum};
use std::ops::Neg;

use num_traits::{NumAssignOps, NumOps, One, Zero};

use crate::operators::Operands;
use crate::primitive::{Binary, Unary};

macro_rules! unary_methods {
    ($($(#[$doc:meta])* $name:ident => $op:expr,)*) => {
        $($(#[$doc])* #[inline] fn $name(self) -> Self { self.unary($op) })*
    };
}

macro_rules! binary_methods {
    ($($(#[$doc:meta])* $name:ident => $op:expr,)*) => {
        $($(#[$doc])* #[inline] fn $name(self, other: impl Into<Self>) -> Self {
            self.binary($op, other.into())
        })*
    };
}

/// A real number: `f64`, a [`Dual`](crate::Dual) or an [`Expr`](crate::Expr).
///
/// Comparisons return 1 or 0 as a number, not a `bool`, and [`select`](Real::select) takes the place of
/// `if`. That is what lets a graph record both branches. A constant may stand on either side of an operator, and
/// `T::from(2.0)` makes one a number by itself. Every function that formulas have within one row is here.
///
/// ```
/// use lossmith_autodiff::Real;
///
/// fn late_cost<T: Real>(f: T, y: T) -> T {
///     f.less(y).select(8.0 * (y - f), (f - y).square())
/// }
///
/// assert_eq!(late_cost(1.0, 3.0), 16.0);
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a `Real`",
    note = "a function of `Real` runs on `f64`, `Dual` and `Expr`; convert other numbers to `f64`"
)]
pub trait Real:
    Copy
    + Debug
    + From<f64>
    + Zero
    + One
    + Neg<Output = Self>
    + NumOps
    + NumOps<f64>
    + NumAssignOps
    + NumAssignOps<f64>
    + Sum
    + for<'a> Sum<&'a Self>
    + Product
    + for<'a> Product<&'a Self>
    + Operands<Constant = f64>
    + Operands<Constant: NumOps<Self, Self> + NumOps<f64, f64>>
    + PartialOrd<<Self as Operands>::compare_with_less_and_choose_with_select>
{
    /// A primitive of one number.
    fn unary(self, op: Unary) -> Self;

    /// A primitive of two numbers.
    fn binary(self, op: Binary, other: Self) -> Self;

    /// `then` where `self` is not 0, else `otherwise`. The other branch has no effect on the value or on
    /// any derivative.
    #[doc(alias = "where")]
    fn select(self, then: impl Into<Self>, otherwise: impl Into<Self>) -> Self;

    /// The value, if it is known and does not vary.
    fn as_constant(self) -> Option<f64>;

    unary_methods! {
        /// The magnitude.
        abs => Unary::Abs,
        /// −1, 0 or 1.
        #[doc(alias = "signum")]
        sign => Unary::Sign,
        /// The largest whole number that is no more than this.
        floor => Unary::Floor,
        /// 1 where this is 0, else 0.
        not => Unary::Not,
        /// The same value, with derivative zero.
        fixed => Unary::Fixed,
        /// The square root.
        sqrt => Unary::Sqrt,
        /// `e^x`.
        exp => Unary::Exp,
        /// `e^x - 1`.
        #[doc(alias = "expm1")]
        exp_m1 => Unary::Expm1,
        /// The natural logarithm.
        #[doc(alias = "log")]
        ln => Unary::Log,
        /// `ln(1 + x)`.
        #[doc(alias = "log1p")]
        ln_1p => Unary::Log1p,
        /// The sine.
        sin => Unary::Sin,
        /// The cosine.
        cos => Unary::Cos,
        /// The inverse tangent.
        atan => Unary::Atan,
        /// The hyperbolic sine.
        sinh => Unary::Sinh,
        /// The hyperbolic cosine.
        cosh => Unary::Cosh,
        /// The hyperbolic tangent.
        tanh => Unary::Tanh,
        /// `1 / (1 + e^-x)`.
        #[doc(alias = "expit")]
        sigmoid => Unary::Sigmoid,
        /// `ln(1 + e^x)`.
        softplus => Unary::Softplus,
        /// `ln(cosh(x))`, which does not overflow.
        log_cosh => Unary::LogCosh,
        /// `ln(1 - e^x)`, for `x <= 0`.
        log1mexp => Unary::Log1mExp,
        /// The logarithm of the gamma function's magnitude.
        #[doc(alias = "gammaln")]
        lgamma => Unary::Lgamma,
        /// The derivative of `lgamma`.
        digamma => Unary::Polygamma(0),
        /// The derivative of `digamma`.
        trigamma => Unary::Polygamma(1),
        /// The error function.
        erf => Unary::Erf,
        /// `1 - erf(x)`.
        erfc => Unary::Erfc,
        /// The standard normal distribution function.
        normal_cdf => Unary::NormalCdf,
        /// `ln(normal_cdf(x))`, which stays accurate in the left tail.
        log_normal_cdf => Unary::LogNormalCdf,
        /// `normal_pdf(x) / normal_cdf(x)`.
        normal_hazard => Unary::NormalHazard,
        /// `normal_hazard(x) + x`, which stays accurate in the left tail.
        normal_hazard_excess => Unary::NormalHazardExcess,
        /// `ln(i0(x))`, which does not overflow.
        log_i0 => Unary::LogI0,
        /// `log_i0(x) - x`, which stays accurate for large `x`.
        log_i0_excess => Unary::LogI0Excess,
        /// `i1(x) / i0(x)`.
        bessel_ratio => Unary::BesselRatio(0),
        /// `bessel_ratio(x) - 1`, which stays accurate for large `x`.
        bessel_ratio_excess => Unary::BesselRatioExcess,
    }

    binary_methods! {
        /// This to the power of `other`.
        #[doc(alias = "pow")]
        powf => Binary::Pow,
        /// The smaller of the two.
        min => Binary::Min,
        /// The larger of the two.
        max => Binary::Max,
        /// `ln(e^self + e^other)`.
        logaddexp => Binary::LogAddExp,
        /// The angle of the point `(other, self)`, from −π to π.
        atan2 => Binary::Atan2,
        /// `lgamma(self + other) - lgamma(self)`, accurate where this is far larger than `other`.
        lgamma_difference => Binary::LgammaDifference,
        /// The product, but 0 where this is 0, even if `other` is infinite or NaN.
        scale => Binary::Scale,
        /// `self < other`, as 1 or 0.
        less => Binary::Less,
        /// `self <= other`, as 1 or 0.
        less_equal => Binary::LessEqual,
        /// `self == other`, as 1 or 0.
        equal => Binary::Equal,
        /// `self != other`, as 1 or 0.
        not_equal => Binary::NotEqual,
        /// 1 where neither is 0.
        and => Binary::And,
        /// 1 where either is not 0.
        or => Binary::Or,
    }

    /// `self > other`, as 1 or 0.
    fn greater(self, other: impl Into<Self>) -> Self {
        other.into().less(self)
    }

    /// `self >= other`, as 1 or 0.
    fn greater_equal(self, other: impl Into<Self>) -> Self {
        other.into().less_equal(self)
    }

    /// The square.
    fn square(self) -> Self {
        self.powf(2.0)
    }

    /// This to a whole power.
    fn powi(self, power: i32) -> Self {
        self.powf(f64::from(power))
    }

    /// `1 / self`.
    fn recip(self) -> Self {
        Self::one() / self
    }

    /// The nearest value from `low` to `high`.
    #[doc(alias = "clamp")]
    fn clip(self, low: impl Into<Self>, high: impl Into<Self>) -> Self {
        self.max(low).min(high)
    }

    /// `self * ln(other)`, and 0 where this is 0.
    fn xlogy(self, other: impl Into<Self>) -> Self {
        self.scale(other.into().ln())
    }

    /// `self * ln(1 + other)`, and 0 where this is 0.
    fn xlog1py(self, other: impl Into<Self>) -> Self {
        self.scale(other.into().ln_1p())
    }

    /// `max(x, 0)`.
    fn relu(self) -> Self {
        self.max(0.0)
    }

    /// The smallest whole number that is no less than this.
    fn ceil(self) -> Self {
        -(-self).floor()
    }

    /// The remainder with the sign of `other`, as a formula's `mod`. That of `%` has the sign of `self`.
    #[doc(alias = "mod")]
    fn modulo(self, other: impl Into<Self>) -> Self {
        let other = other.into();
        self - other * (self / other).floor()
    }

    /// `sqrt(self^2 + other^2)`.
    fn hypot(self, other: impl Into<Self>) -> Self {
        (self.square() + other.into().square()).sqrt()
    }

    /// The logarithm to base 2.
    fn log2(self) -> Self {
        self.ln() / LN_2
    }

    /// The logarithm to base 10.
    fn log10(self) -> Self {
        self.ln() / LN_10
    }

    /// The tangent.
    fn tan(self) -> Self {
        self.sin() / self.cos()
    }

    /// The inverse hyperbolic sine.
    fn asinh(self) -> Self {
        let size = self.abs();
        self.sign() * (size + size.square() / (1.0 + (1.0 + size.square()).sqrt())).ln_1p()
    }

    /// The inverse of `sigmoid`.
    fn logit(self) -> Self {
        self.ln() - (1.0 - self).ln()
    }

    /// `ln(sigmoid(x))`, which does not underflow.
    fn log_sigmoid(self) -> Self {
        -(-self).softplus()
    }

    /// The standard normal density.
    fn normal_pdf(self) -> Self {
        (-self.square() / 2.0).exp() / (2.0 * PI).sqrt()
    }

    /// The derivative of `digamma` of this order.
    fn polygamma(self, order: u8) -> Self {
        self.unary(Unary::Polygamma(order))
    }

    /// `(self + other).polygamma(order) - self.polygamma(order)`, accurate where this is far larger than `other`.
    fn polygamma_difference(self, order: u8, other: impl Into<Self>) -> Self {
        self.binary(Binary::PolygammaDifference(order), other.into())
    }

    /// The derivative of `bessel_ratio` of this order.
    fn bessel_ratio_derivative(self, order: u8) -> Self {
        self.unary(Unary::BesselRatio(order))
    }

    /// The modified Bessel function of the first kind, of order 0.
    fn i0(self) -> Self {
        self.log_i0().exp()
    }

    /// The modified Bessel function of the first kind, of order 1.
    fn i1(self) -> Self {
        self.bessel_ratio() * self.i0()
    }

    /// `i0(x) * e^-|x|`.
    fn i0e(self) -> Self {
        self.abs().log_i0_excess().exp()
    }

    /// `i1(x) * e^-|x|`.
    fn i1e(self) -> Self {
        self.bessel_ratio() * self.i0e()
    }

    /// The straight lines through the points `(xs[k], ys[k])`, level beyond the first and the last, as
    /// `numpy.interp`. A repeated `x` is a jump. It is NaN if the table is empty or ragged, or if `xs` falls.
    fn interp<X: Copy + Into<Self>, Y: Copy + Into<Self>>(self, xs: &[X], ys: &[Y]) -> Self {
        let points: Vec<(Self, Self)> = xs.iter().zip(ys).map(|(&x, &y)| (x.into(), y.into())).collect();
        let (Some(first), Some(last), true) = (points.first(), points.last(), xs.len() == ys.len()) else {
            return f64::NAN.into();
        };
        let pieces = points.iter().zip(&points[1..]);
        let rises = pieces.clone().map(|(from, to)| from.0.less_equal(to.0)).reduce(Self::and);
        let lines = pieces.map(|(&(x0, y0), &(x1, y1))| (x0, y0 + (y1 - y0) / (x1 - x0) * (self - x0)));
        // A NaN fails every comparison, and so ends up in a line and not at a level end.
        let inner =
            lines.reduce(|(_, earlier), (start, line)| (start, self.less(start).select(earlier, line)));
        let Some(((_, inner), rises)) = inner.zip(rises) else { return first.1 };
        rises.select(
            self.less(first.0).select(first.1, self.greater_equal(last.0).select(last.1, inner)),
            f64::NAN,
        )
    }

    /// `ln(e^a + e^b + …)` of all the scores, which does not overflow.
    fn logsumexp(scores: &[Self]) -> Self {
        let (shift, sum) = shifted_sum(scores);
        shift + sum.ln()
    }

    /// Probabilities in proportion to `e^score`.
    fn softmax<const N: usize>(scores: [Self; N]) -> [Self; N] {
        let (shift, sum) = shifted_sum(&scores);
        scores.map(|score| (score - shift).exp() / sum)
    }

    /// The logarithms of `softmax`, which do not underflow.
    fn log_softmax<const N: usize>(scores: [Self; N]) -> [Self; N] {
        let (shift, sum) = shifted_sum(&scores);
        scores.map(|score| score - shift - sum.ln())
    }

    /// The running total.
    fn cumsum<const N: usize>(mut terms: [Self; N]) -> [Self; N] {
        (1..N).for_each(|k| terms[k] = terms[k - 1] + terms[k]);
        terms
    }

    /// An increasing array: the first element, then steps of the `softplus` of the others.
    fn ordered<const N: usize>(steps: [Self; N]) -> [Self; N] {
        Self::cumsum(std::array::from_fn(|k| if k == 0 { steps[k] } else { steps[k].softplus() }))
    }

    /// The elements in increasing order.
    fn sort<const N: usize>(mut values: [Self; N]) -> [Self; N] {
        for k in (1..N).flat_map(|end| (0..end).rev()) {
            (values[k], values[k + 1]) = (values[k].min(values[k + 1]), values[k].max(values[k + 1]));
        }
        values
    }

    /// 1 at this class, and 0 at the others.
    fn one_hot<const N: usize>(self) -> [Self; N] {
        std::array::from_fn(|class| self.equal(class as f64))
    }

    /// The option at this index, as a formula's `f[y]`. It is NaN if there is none.
    fn choose<X: Copy + Into<Self>>(self, options: &[X]) -> Self {
        let from_last = options.iter().enumerate().rev();
        from_last
            .fold(f64::NAN.into(), |rest, (index, &option)| self.equal(index as f64).select(option, rest))
    }
}

/// The largest score, held constant, and the sum of `e^(score - largest)`.
fn shifted_sum<T: Real>(scores: &[T]) -> (T, T) {
    let shift = scores.iter().copied().reduce(T::max).map_or_else(T::zero, T::fixed);
    (shift, scores.iter().map(|&score| (score - shift).exp()).sum())
}

impl Real for f64 {
    #[inline(always)]
    fn unary(self, op: Unary) -> Self {
        op.apply(self)
    }

    #[inline(always)]
    fn binary(self, op: Binary, other: Self) -> Self {
        op.apply(self, other)
    }

    #[inline]
    fn select(self, then: impl Into<Self>, otherwise: impl Into<Self>) -> Self {
        if self != 0.0 { then.into() } else { otherwise.into() }
    }

    #[inline]
    fn as_constant(self) -> Option<f64> {
        Some(self)
    }
}
