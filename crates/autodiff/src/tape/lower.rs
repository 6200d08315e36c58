//! From graph nodes to instructions on values that are each assigned once.
//!
//! Primitives are split where their parts can be shared: `softplus(f)`, `sigmoid(f)` and `sigmoid(-f)` take
//! one exponential between them, and the last two one division.

use std::f64::consts::{LN_2, SQRT_2};

use super::instruction::{Op, Test};
use super::math::ordinary::TANH_SATURATES;
use crate::graph::{Graph, Node, NodeId};
use crate::hash::HashMap;
use crate::primitive::{Binary, Unary, has_exact_inverse};

/// Constant powers up to this are taken by multiplying.
const LARGEST_UNROLLED_POWER: f64 = 16.0;

/// The definition of a value. Operands are indices of earlier values.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Value {
    /// A number, by its bits.
    Constant(u64),
    Input(u32),
    Result(Op, Vec<usize>),
}

impl Value {
    pub fn operands(&self) -> &[usize] {
        match self {
            Self::Result(_, operands) => operands,
            Self::Constant(_) | Self::Input(_) => &[],
        }
    }
}

/// The values that `roots` need, operands first, and the index of each root among them.
pub(super) fn lower(graph: &Graph, roots: &[NodeId]) -> (Vec<Value>, Vec<usize>) {
    let mut builder = Builder::default();
    let mut lowered: HashMap<NodeId, usize> = HashMap::default();
    for id in graph.reachable(roots) {
        let value = match graph.node(id) {
            Node::Constant(number) => builder.constant(number),
            Node::Input(number) => builder.insert(Value::Input(number)),
            Node::Unary(op, a) => builder.unary(op, lowered[&a]),
            Node::Binary(op, a, b) => builder.binary(op, lowered[&a], lowered[&b]),
            Node::Select(condition, a, b) => builder.select(lowered[&condition], lowered[&a], lowered[&b]),
        };
        lowered.insert(id, value);
    }
    (builder.values, roots.iter().map(|root| lowered[root]).collect())
}

#[derive(Default)]
struct Builder {
    values: Vec<Value>,
    known: HashMap<Value, usize>,
}

impl Builder {
    fn insert(&mut self, value: Value) -> usize {
        *self.known.entry(value).or_insert_with_key(|value| {
            self.values.push(value.clone());
            self.values.len() - 1
        })
    }

    fn constant(&mut self, number: f64) -> usize {
        self.insert(Value::Constant(number.to_bits()))
    }

    fn as_constant(&self, value: usize) -> Option<f64> {
        if let Value::Constant(bits) = self.values[value] { Some(f64::from_bits(bits)) } else { None }
    }

    fn emit(&mut self, op: Op, operands: &[usize]) -> usize {
        let mut operands = operands.to_vec();
        if matches!(op, Op::Add | Op::Mul) {
            operands.sort_unstable();
        }
        self.insert(Value::Result(op, operands))
    }

    fn with_constant(&mut self, op: Op, a: usize, number: f64) -> usize {
        let number = self.constant(number);
        self.emit(op, &[a, number])
    }

    /// `op(a)` for an even function, shared between `a`, `-a` and `|a|`, and between `x - y` and `y - x`.
    fn even(&mut self, op: Op, mut a: usize) -> usize {
        while let Value::Result(Op::Neg | Op::Abs, operands) = &self.values[a] {
            a = operands[0];
        }
        if let Value::Result(Op::Sub, operands) = &self.values[a]
            && let Some(&mirrored) = self.known.get(&Value::Result(Op::Sub, vec![operands[1], operands[0]]))
        {
            a = a.min(mirrored);
        }
        self.emit(op, &[a])
    }

    fn unary(&mut self, op: Unary, a: usize) -> usize {
        match op {
            Unary::Fixed => a,
            Unary::Neg => self.emit(Op::Neg, &[a]),
            Unary::Abs => self.even(Op::Abs, a),
            Unary::Sign => self.emit(Op::Sign, &[a]),
            Unary::Floor => self.emit(Op::Floor, &[a]),
            Unary::Sqrt => self.emit(Op::Sqrt, &[a]),
            Unary::Exp => self.exp(a),
            Unary::Expm1 => self.emit(Op::Expm1, &[a]),
            Unary::Log => self.emit(Op::Log, &[a]),
            Unary::Log1p => self.emit(Op::Log1p, &[a]),
            Unary::Lgamma => self.emit(Op::LogGamma(0), &[a]),
            Unary::Polygamma(n @ 0..=1) => self.emit(Op::LogGamma(n + 1), &[a]),
            Unary::Not => {
                let (zero, one) = (self.constant(0.0), self.constant(1.0));
                self.select(a, zero, one)
            }
            Unary::Sigmoid => {
                let decay = self.even(Op::Decay, a);
                let one = self.constant(1.0);
                let total = self.emit(Op::Add, &[one, decay]);
                let larger = self.emit(Op::Div, &[one, total]);
                self.emit(Op::Sigmoid, &[a, decay, larger])
            }
            Unary::Softplus => {
                let rest = self.log1p_decay(a);
                let positive_part = self.with_constant(Op::Max, a, 0.0);
                self.emit(Op::Add, &[positive_part, rest])
            }
            Unary::Log1mExp => self.log1m_exp(a),
            Unary::Tanh => self.hyperbolic(Op::Tanh, a, Some(TANH_SATURATES)),
            Unary::LogCosh => self.hyperbolic(Op::LogCosh, a, Some(TANH_SATURATES)),
            Unary::Sinh => self.hyperbolic(Op::Sinh, a, None),
            Unary::Cosh => self.hyperbolic(Op::Cosh, a, None),
            Unary::NormalCdf => self.normal(Op::NormalCdf, a),
            Unary::LogNormalCdf => self.normal(Op::LogNormalCdf, a),
            Unary::NormalHazard => self.normal(Op::NormalHazard, a),
            Unary::NormalHazardExcess => {
                let (tail, hazard) = (self.even(Op::NormalTail, a), self.normal(Op::NormalHazard, a));
                self.emit(Op::NormalHazardExcess, &[a, tail, hazard])
            }
            Unary::Erf => {
                let scaled = self.with_constant(Op::Mul, a, SQRT_2);
                let cdf = self.normal(Op::NormalCdf, scaled);
                self.emit(Op::Erf, &[a, cdf])
            }
            Unary::Erfc => {
                let scaled = self.with_constant(Op::Mul, a, -SQRT_2);
                let cdf = self.normal(Op::NormalCdf, scaled);
                self.emit(Op::Add, &[cdf, cdf])
            }
            _ => self.emit(Op::ScalarUnary(op), &[a]),
        }
    }

    fn binary(&mut self, op: Binary, a: usize, b: usize) -> usize {
        let ordinary = |value| self.as_constant(value).is_some_and(f64::is_normal);
        match op {
            Binary::Add => self.emit(Op::Add, &[a, b]),
            Binary::Sub => self.emit(Op::Sub, &[a, b]),
            Binary::Mul => self.emit(Op::Mul, &[a, b]),
            Binary::Scale if ordinary(a) || ordinary(b) => self.emit(Op::Mul, &[a, b]),
            Binary::Scale => self.emit(Op::Scale, &[a, b]),
            Binary::Div => match self.as_constant(b).filter(|&divisor| has_exact_inverse(divisor)) {
                Some(divisor) => self.with_constant(Op::Mul, a, divisor.recip()),
                None => self.emit(Op::Div, &[a, b]),
            },
            Binary::Pow => self.power(a, b),
            Binary::Min => self.emit(Op::Min, &[a, b]),
            Binary::Max => self.emit(Op::Max, &[a, b]),
            Binary::And => self.emit(Op::And, &[a, b]),
            Binary::Or => self.emit(Op::Or, &[a, b]),
            Binary::Less => self.compare(Test::Less, [a, b], true),
            Binary::LessEqual => self.compare(Test::LessEqual, [a, b], true),
            Binary::Equal => self.compare(Test::Equal, [a, b], true),
            Binary::NotEqual => self.compare(Test::Equal, [a, b], false),
            Binary::LogAddExp => {
                let (difference, tie) = (self.emit(Op::Sub, &[a, b]), self.constant(LN_2));
                let rest = self.log1p_decay(difference);
                let rest = self.emit(Op::Choose(Test::Equal), &[a, b, tie, rest]);
                let larger = self.emit(Op::Max, &[a, b]);
                self.emit(Op::Add, &[larger, rest])
            }
            Binary::LgammaDifference => self.emit(Op::GammaDifference(0), &[a, b]),
            Binary::PolygammaDifference(n @ 0..=1) => self.emit(Op::GammaDifference(n + 1), &[a, b]),
            _ => self.emit(Op::ScalarBinary(op), &[a, b]),
        }
    }

    /// 1 where the outcome of the test is `wanted`, else 0.
    fn compare(&mut self, test: Test, [a, b]: [usize; 2], wanted: bool) -> usize {
        let (holds, fails) = (self.constant(f64::from(wanted)), self.constant(f64::from(!wanted)));
        self.emit(Op::Choose(test), &[a, b, holds, fails])
    }

    /// A condition that is itself a choice between constants lends its test, and need not be stored.
    fn select(&mut self, condition: usize, then: usize, otherwise: usize) -> usize {
        if let Value::Result(op @ Op::Choose(_), operands) = &self.values[condition]
            && let (Some(holds), Some(fails)) = (self.as_constant(operands[2]), self.as_constant(operands[3]))
        {
            let branch = |truth: f64| if truth != 0.0 { then } else { otherwise };
            return self.emit(*op, &[operands[0], operands[1], branch(holds), branch(fails)]);
        }
        let zero = self.constant(0.0);
        self.emit(Op::Choose(Test::Equal), &[condition, zero, otherwise, then])
    }

    fn exp(&mut self, a: usize) -> usize {
        let Value::Result(Op::Neg, negated) = &self.values[a] else { return self.emit(Op::Exp, &[a]) };
        match self.values[negated[0]] {
            Value::Result(Op::Abs, _) => self.even(Op::Decay, a),
            _ => self.with_constant(Op::ExpMul, negated[0], -1.0),
        }
    }

    fn log1p_decay(&mut self, a: usize) -> usize {
        let decay = self.even(Op::Decay, a);
        self.emit(Op::Log1p, &[decay])
    }

    fn log1m_exp(&mut self, a: usize) -> usize {
        let [near, far] = [(Op::Expm1, Op::Log), (Op::Exp, Op::Log1p)].map(|(inner, outer)| {
            let inner = self.emit(inner, &[a]);
            let negated = self.emit(Op::Neg, &[inner]);
            self.emit(outer, &[negated])
        });
        let threshold = self.constant(-LN_2);
        self.emit(Op::Choose(Test::Less), &[threshold, a, near, far])
    }

    fn hyperbolic(&mut self, op: Op, a: usize, saturates_at: Option<f64>) -> usize {
        let magnitude = self.even(Op::Abs, a);
        let magnitude = saturates_at.map_or(magnitude, |limit| self.with_constant(Op::Min, magnitude, limit));
        let growth = self.emit(Op::Expm1, &[magnitude]);
        self.emit(op, &[a, growth])
    }

    fn normal(&mut self, op: Op, a: usize) -> usize {
        let tail = self.even(Op::NormalTail, a);
        self.emit(op, &[a, tail])
    }

    /// Whole and half powers come from products and a square root, the rest from a shared logarithm.
    fn power(&mut self, base: usize, exponent: usize) -> usize {
        let unrolls = |power: &f64| (2.0 * power).fract() == 0.0 && power.abs() <= LARGEST_UNROLLED_POWER;
        let Some(power) = self.as_constant(exponent).filter(unrolls) else {
            let logarithm = self.emit(Op::Log, &[base]);
            return self.emit(Op::Pow, &[base, exponent, logarithm]);
        };
        let mut factors = Vec::new();
        if power.fract() != 0.0 {
            factors.push(self.emit(Op::Sqrt, &[base]));
        }
        let (mut square, mut bits) = (base, power.abs() as u32);
        while bits != 0 {
            factors.extend((bits % 2 == 1).then_some(square));
            square = self.emit(Op::Mul, &[square, square]);
            bits /= 2;
        }
        let one = self.constant(1.0);
        let mut product = factors.into_iter().reduce(|a, b| self.emit(Op::Mul, &[a, b])).unwrap_or(one);
        if power < 0.0 && power.fract() != 0.0 {
            // The square root of -0 is -0, whose inverse would have the wrong sign.
            product = self.emit(Op::Abs, &[product]);
        }
        if power < 0.0 { self.emit(Op::Div, &[one, product]) } else { product }
    }
}
