//! The scalar functions of the formula language.

use std::f64::consts::{LN_2, LN_10, PI};

use lossmith_suggest::did_you_mean;

use crate::bessel;
use crate::graph::{Graph, Node, NodeId};
use crate::primitive::{BINARY_NAMES, Binary, UNARY_NAMES, Unary};

/// The functions that are no primitives: each one's name, parameters and definition.
const DEFINED: &[(&str, &[&str], &str)] = &[
    ("clip", &["x", "low", "high"], "min(max(x, low), high)"),
    ("xlogy", &["x", "y"], "scale(x, log(y))"),
    ("xlog1py", &["x", "y"], "scale(x, log1p(y))"),
    ("square", &["x"], "x^2"),
    ("relu", &["x"], "max(x, 0)"),
    ("ceil", &["x"], "-floor(-x)"),
    ("mod", &["a", "b"], "a - b*floor(a/b)"),
    ("hypot", &["a", "b"], "sqrt(a^2 + b^2)"),
    ("tan", &["x"], "sin(x)/cos(x)"),
    ("logit", &["p"], "log(p) - log(1 - p)"),
    ("log_sigmoid", &["x"], "-softplus(-x)"),
    ("asinh", &["x"], "a = abs(x); sign(x)*log1p(a + a^2/(1 + sqrt(1 + a^2)))"),
    ("normal_pdf", &["x"], "exp(-x^2/2)/sqrt(2*pi)"),
    ("i0", &["x"], "exp(log_i0(x))"),
    ("i1", &["x"], "bessel_ratio(x)*i0(x)"),
    ("i0e", &["x"], "exp(log_i0_excess(abs(x)))"),
    ("i1e", &["x"], "bessel_ratio(x)*i0e(x)"),
];

/// The highest order of `polygamma` that a formula may ask for.
const MAX_ORDER: u8 = 32;

/// The value of `pi`, `inf` or `nan`.
pub fn named_constant(name: &str) -> Option<f64> {
    match name {
        "pi" => Some(PI),
        "inf" => Some(f64::INFINITY),
        "nan" => Some(f64::NAN),
        _ => None,
    }
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    Unary(Unary),
    Binary(Binary),
    Defined(&'static [&'static str], &'static str),
    /// A logarithm, with the natural logarithm of its base.
    Logarithm(f64),
    Where,
    Polygamma,
    PolygammaDifference,
    BesselRatioDerivative,
}

/// A scalar function that formulas can call.
#[derive(Clone, Copy, Debug)]
pub struct Function {
    name: &'static str,
    kind: Kind,
}

impl Function {
    fn all() -> impl Iterator<Item = Self> {
        let special = [
            ("where", Kind::Where),
            ("log2", Kind::Logarithm(LN_2)),
            ("log10", Kind::Logarithm(LN_10)),
            ("polygamma", Kind::Polygamma),
            ("polygamma_difference", Kind::PolygammaDifference),
            ("bessel_ratio_derivative", Kind::BesselRatioDerivative),
        ];
        (special.into_iter())
            .chain(UNARY_NAMES.iter().map(|&(name, op)| (name, Kind::Unary(op))))
            .chain(BINARY_NAMES.iter().map(|&(name, op)| (name, Kind::Binary(op))))
            .chain(DEFINED.iter().map(|&(name, parameters, body)| (name, Kind::Defined(parameters, body))))
            .map(|(name, kind)| Self { name, kind })
    }

    /// The function of this name, or a message that suggests the nearest of these and of `others`.
    pub fn find(name: &str, others: &[&str]) -> Result<Self, String> {
        Self::all().find(|function| function.name == name).ok_or_else(|| {
            let known = Self::all().map(|function| function.name).chain(others.iter().copied());
            format!("unknown function `{name}`{}", did_you_mean(name, known))
        })
    }

    /// The primitive, if this is `min` or `max`, which take any number of arguments.
    pub fn extreme(self) -> Option<Binary> {
        if let Kind::Binary(op @ (Binary::Min | Binary::Max)) = self.kind { Some(op) } else { None }
    }

    /// Says what is wrong with a call that has this many arguments.
    pub fn check_arguments(self, count: usize) -> Result<(), String> {
        let expected = match self.kind {
            _ if self.extreme().is_some() && count > 0 => count,
            Kind::Unary(_) | Kind::Logarithm(_) => 1,
            Kind::Binary(_) | Kind::Polygamma | Kind::BesselRatioDerivative => 2,
            Kind::Where | Kind::PolygammaDifference => 3,
            Kind::Defined(parameters, _) => parameters.len(),
        };
        let plural = if expected == 1 { "" } else { "s" };
        let message = || format!("`{}` takes {expected} argument{plural}, not {count}", self.name);
        (count == expected).then_some(()).ok_or_else(message)
    }

    /// Adds a call to `graph`.
    pub fn apply(self, graph: &mut Graph, arguments: &[NodeId]) -> Result<NodeId, String> {
        self.check_arguments(arguments.len())?;
        let first = arguments[0];
        let order = |highest: u8| match graph.as_constant(first) {
            Some(n) if n.fract() == 0.0 && (0.0..=highest.into()).contains(&n) => Ok(n as u8),
            _ => Err(format!("the order of `{}` must be a whole number from 0 to {highest}", self.name)),
        };
        let node = match self.kind {
            Kind::Unary(op) => Node::Unary(op, first),
            Kind::Where => Node::Select(first, arguments[1], arguments[2]),
            Kind::Polygamma => Node::Unary(Unary::Polygamma(order(MAX_ORDER)?), arguments[1]),
            Kind::BesselRatioDerivative => {
                Node::Unary(Unary::BesselRatio(order(bessel::HIGHEST_ORDER)?), arguments[1])
            }
            Kind::PolygammaDifference => {
                Node::Binary(Binary::PolygammaDifference(order(MAX_ORDER)?), arguments[1], arguments[2])
            }
            Kind::Logarithm(base) => {
                Node::Binary(Binary::Div, graph.fold(Node::Unary(Unary::Log, first)), graph.constant(base))
            }
            Kind::Binary(op) => {
                return Ok(arguments[1..].iter().fold(first, |a, &b| graph.fold(Node::Binary(op, a, b))));
            }
            Kind::Defined(parameters, body) => {
                let (definition, root) = Graph::parse(body, parameters).map_err(|error| error.to_string())?;
                return Ok(graph.substitute(&definition, &[root], |_, number| arguments[number as usize])[0]);
            }
        };
        Ok(graph.fold(node))
    }
}
