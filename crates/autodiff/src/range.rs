//! What can be proved about a node's values from its operations alone.

use std::f64::consts::PI;

use crate::graph::Node;
use crate::primitive::{Binary, Unary};

const INF: f64 = f64::INFINITY;

/// Bounds on the values of a node, where it is not NaN.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Range {
    pub low: f64,
    pub high: f64,
    /// It is above zero in exact arithmetic, though it may underflow.
    pub positive: bool,
    /// It is neither NaN nor infinite, short of overflow in plain arithmetic.
    pub finite: bool,
}

impl Range {
    pub const FINITE: Self = Self { finite: true, ..Self::ANY };
    const ANY: Self = Self { low: -INF, high: INF, positive: false, finite: false };
    const TRUTH: Self = Self { low: 0.0, high: 1.0, positive: false, finite: true };

    pub fn nonnegative(self) -> bool {
        self.low >= 0.0
    }

    /// Whether it is never zero, in floating point too.
    pub fn nonzero(self) -> bool {
        self.low > 0.0 || self.high < 0.0
    }

    fn new(low: f64, high: f64, finite: bool) -> Self {
        let (low, high) = (if low.is_nan() { -INF } else { low }, if high.is_nan() { INF } else { high });
        Self { low, high, positive: low > 0.0, finite }
    }

    fn positive_if(self, positive: bool) -> Self {
        Self { positive: self.positive || positive, ..self }
    }

    pub fn of(node: Node<Range>) -> Self {
        match node {
            // NaN has no values to bound, and so widens nothing that it is joined with.
            Node::Constant(value) if value.is_nan() => Self::new(INF, -INF, false),
            Node::Constant(value) => Self::new(value, value, value.is_finite()),
            Node::Input(_) => Self::ANY,
            Node::Unary(op, x) => x.unary(op),
            Node::Binary(op, a, b) => a.binary(op, b),
            Node::Select(_, a, b) => Self::new(a.low.min(b.low), a.high.max(b.high), a.finite && b.finite)
                .positive_if(a.positive && b.positive),
        }
    }

    fn unary(self, op: Unary) -> Self {
        let Self { low, high, finite, .. } = self;
        let rising = |finite| Self::new(op.apply(low), op.apply(high), finite);
        match op {
            Unary::Fixed => self,
            Unary::Not => Self::TRUTH,
            Unary::Neg => Self::new(-high, -low, finite),
            Unary::Abs => {
                Self::new(low.max(-high).max(0.0), high.max(-low), finite).positive_if(self.positive)
            }
            Unary::Sign | Unary::Floor | Unary::Atan | Unary::Tanh | Unary::Erf => rising(finite),
            Unary::Sigmoid | Unary::Softplus | Unary::NormalCdf => rising(finite).positive_if(true),
            Unary::Exp => rising(finite && high < 700.0).positive_if(true),
            Unary::Expm1 => rising(finite && high < 700.0),
            Unary::Sqrt => {
                Self::new(low.max(0.0).sqrt(), high.sqrt(), finite && low >= 0.0).positive_if(self.positive)
            }
            Unary::Log => rising(finite && low > 0.0),
            Unary::Log1p => rising(finite && low > -1.0).positive_if(self.positive),
            Unary::Sin | Unary::Cos => Self::new(-1.0, 1.0, finite),
            Unary::Cosh => Self::new(1.0, INF, false),
            Unary::LogCosh | Unary::LogI0 => Self::new(0.0, INF, finite),
            Unary::LogI0Excess => Self::new(op.apply(high), op.apply(low), finite),
            Unary::BesselRatio(0) => rising(finite).positive_if(self.positive),
            Unary::Erfc => Self::new(0.0, 2.0, finite).positive_if(true),
            Unary::LogNormalCdf => Self::new(-INF, 0.0, finite),
            Unary::NormalHazard | Unary::NormalHazardExcess => Self::new(0.0, INF, finite).positive_if(true),
            _ => Self::ANY,
        }
    }

    fn binary(self, op: Binary, b: Self) -> Self {
        let (a, finite) = (self, self.finite && b.finite);
        match op {
            Binary::Add => Self::new(a.low + b.low, a.high + b.high, finite)
                .positive_if(a.positive && b.nonnegative() || b.positive && a.nonnegative()),
            Binary::Sub => a.binary(Binary::Add, b.unary(Unary::Neg)),
            Binary::Mul | Binary::Scale => {
                let corners = [(a.low, b.low), (a.low, b.high), (a.high, b.low), (a.high, b.high)]
                    .map(|(x, y)| if x == 0.0 || y == 0.0 { 0.0 } else { x * y });
                let (low, high) =
                    corners.iter().fold((INF, -INF), |(low, high), &x| (low.min(x), high.max(x)));
                Self::new(low, high, finite).positive_if(a.positive && b.positive)
            }
            Binary::Div if b.nonnegative() => {
                let inverse = Self::new(1.0 / b.high.abs(), 1.0 / b.low.abs(), b.finite && b.low > 0.0);
                a.binary(Binary::Mul, inverse.positive_if(b.positive))
            }
            Binary::Pow => a.power(b),
            Binary::Min => {
                Self::new(a.low.min(b.low), a.high.min(b.high), finite).positive_if(a.positive && b.positive)
            }
            Binary::Max => {
                Self::new(a.low.max(b.low), a.high.max(b.high), finite).positive_if(a.positive || b.positive)
            }
            Binary::LogAddExp => Self::new(a.low.max(b.low), INF, finite),
            Binary::Atan2 => Self::new(-PI, PI, finite),
            Binary::Less
            | Binary::LessEqual
            | Binary::Equal
            | Binary::NotEqual
            | Binary::And
            | Binary::Or => Self::TRUTH,
            _ => Self::ANY,
        }
    }

    fn power(self, exponent: Self) -> Self {
        let c = exponent.low;
        let constant = c == exponent.high;
        let base = if constant && c % 2.0 == 0.0 { self.unary(Unary::Abs) } else { self };
        if !base.nonnegative() {
            return Self { finite: base.finite && constant && c > 0.0 && c.fract() == 0.0, ..Self::ANY };
        }
        let (from, to) = (base.low.abs().powf(c), base.high.abs().powf(c));
        let finite = base.finite && (c > 0.0 || base.low > 0.0);
        let range =
            if constant { Self::new(from.min(to), from.max(to), finite) } else { Self::new(0.0, INF, false) };
        range.positive_if(base.positive)
    }
}
