//! A loss, stabilised, differentiated and compiled.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use lossmith_autodiff::tape::Tape;
use lossmith_autodiff::{Binary, Curvature, Node, NodeId, Unary};
use lossmith_losses::{Aggregate, Loss, Program, Reduction, Shape, Source};

use crate::coupled::{self, Grouping};
use crate::import::Importer;
use crate::symbols::{Symbols, Variable};
use crate::{Constants, HandWritten, ObjectiveError, Order};

/// Derivatives recurse once for each level, and grow with the square of their number.
const MOST_NESTED_SUMS: usize = 64;

/// A loss that is ready to be evaluated with its derivatives. Clones share everything.
#[derive(Clone, Debug)]
pub struct Objective {
    program: Arc<Program>,
    pub(crate) compiled: Arc<Compiled>,
    by_hand: Option<HandWritten>,
    /// The places of the learned constants that training must not move, with their values.
    held: Vec<(usize, f64)>,
}

#[derive(Clone, Debug)]
pub(crate) struct Compiled {
    pub symbols: Symbols,
    /// The expressions that rows are grouped by.
    pub keys: Vec<NodeId>,
    /// The value, the gradient and the Hessian's diagonal. Coupled rows have only the first two here, as
    /// their Hessian depends on how the table's groups nest.
    pub roots: Vec<NodeId>,
    /// Cheaper roots for the rows that lie on no kink, and last the node that tells the others.
    pub between_kinks: Vec<NodeId>,
    /// The derivative of the whole loss by each sum over rows. [`Section`](crate::Section)s read them.
    pub multipliers: Vec<NodeId>,
    /// The distance from each smoothed kink that rows share.
    pub shared_kinks: Vec<NodeId>,
    /// The first roots, by [`Order`].
    pub tapes: [Tape; 3],
    /// The tape of [`Order::WholeHessian`], once it has been asked for.
    pub whole_hessian: OnceLock<Option<Tape>>,
    /// The operand of each round statistic.
    pub statistics: Vec<(NodeId, Tape)>,
    pub domain: Option<Tape>,
    /// How many columns the tapes read, precomputed ones included.
    pub columns: usize,
    coupled: bool,
    quadratic: bool,
}

impl Compiled {
    /// Differentiates `value`. There are no statistics and no domain yet.
    pub fn new(
        mut symbols: Symbols,
        keys: Vec<NodeId>,
        value: NodeId,
        outputs: usize,
        columns: usize,
    ) -> Result<Self, ObjectiveError> {
        let coupled = symbols.reads(value).depth > 0;
        let (mut roots, mut between_kinks, mut multipliers) = (vec![value], Vec::new(), Vec::new());
        if coupled {
            let derivation = coupled::affordable(&mut symbols, value)?;
            multipliers.extend(derivation.sums().into_iter().map(|(multiplier, _)| multiplier));
            roots.extend(derivation.gradient(outputs));
        } else {
            let scores: Vec<u32> = (0..outputs).map(|k| symbols.number(Variable::Score(k))).collect();
            let found = symbols.graph.derivatives(value, &scores, Curvature::Diagonal)?;
            roots = [vec![found.value], found.gradient, found.hessian].concat();
            if let Some(cheap) = found.between_kinks {
                between_kinks =
                    [vec![found.value], cheap.gradient, cheap.hessian, vec![cheap.on_kink]].concat();
            }
        }
        let quadratic = !coupled && outputs == 1 && is_quadratic(&mut symbols, value, roots[2]);
        let tapes = compile(&symbols, &roots, &between_kinks, outputs);
        let (statistics, domain, shared_kinks) = Default::default();
        Ok(Self {
            symbols,
            keys,
            roots,
            between_kinks,
            multipliers,
            shared_kinks,
            tapes,
            whole_hessian: OnceLock::new(),
            statistics,
            domain,
            columns,
            coupled,
            quadratic,
        })
    }
}

impl Objective {
    /// Prepares a loss for data of this shape.
    pub fn new(loss: &Loss, shape: Shape) -> Result<Self, ObjectiveError> {
        Self::of_program(loss.program(shape)?)
    }

    /// Prepares a loss that has been lowered.
    pub fn of_program(program: Program) -> Result<Self, ObjectiveError> {
        coupled::check_first_sweeps(&program)?;
        let mut importer = Importer::new(&program);
        let value = importer.import(program.value);
        let domain = program.domain.map(|domain| importer.import(domain));
        let operands: Vec<NodeId> = program.statistics.iter().map(|s| importer.import(s.operand)).collect();
        let Importer { mut symbols, keys, .. } = importer;
        if keys.len() > Grouping::MOST_KEYS {
            let limit = Grouping::MOST_KEYS;
            return Err(ObjectiveError::Unsupported(format!("a loss can group by at most {limit} columns")));
        }

        if symbols.reads(value).depth > MOST_NESTED_SUMS {
            let problem = format!("sums over rows are nested more than {MOST_NESTED_SUMS} deep");
            return Err(ObjectiveError::Unsupported(problem));
        }
        let mut compiled = Compiled::new(symbols, keys, value, program.outputs(), program.columns.len())?;
        let tape = |node| Tape::new(&compiled.symbols.graph, &[node]);
        compiled.statistics = operands.into_iter().map(|node| (node, tape(node))).collect();
        compiled.domain = domain.map(tape);
        Ok(Self { program: Arc::new(program), compiled: Arc::new(compiled), by_hand: None, held: Vec::new() })
    }

    /// Takes the gradient and Hessian from `by_hand`. The value still comes from the loss.
    pub fn with_derivatives(self, by_hand: HandWritten) -> Result<Self, ObjectiveError> {
        by_hand.check(&self)?;
        Ok(Self { by_hand: Some(by_hand), ..self })
    }

    /// The same loss with its derived gradient and Hessian.
    #[must_use]
    pub fn without_derivatives(&self) -> Self {
        Self { by_hand: None, ..self.clone() }
    }

    /// The same loss, with the learned constants at these places held at these values.
    #[must_use]
    pub fn holding(&self, held: &[(usize, f64)]) -> Self {
        Self { held: held.to_vec(), ..self.clone() }
    }

    /// The value of a learned constant that is held.
    pub fn held(&self, place: usize) -> Option<f64> {
        self.held.iter().find(|(at, _)| *at == place).map(|&(_, value)| value)
    }

    /// Whether the gradient and Hessian are hand-written.
    pub fn is_hand_written(&self) -> bool {
        self.by_hand.is_some()
    }

    /// The loss as a scalar graph, as it was written.
    pub fn program(&self) -> &Program {
        &self.program
    }

    /// How many raw scores a row has.
    pub fn outputs(&self) -> usize {
        self.program.outputs()
    }

    /// Whether a row's loss depends on other rows.
    #[inline]
    pub fn is_coupled(&self) -> bool {
        self.compiled.coupled
    }

    /// Whether the gradient is that of the value. It is not where `fixed` or `rank` hides a dependence on the scores.
    pub fn is_conservative(&self) -> bool {
        let Program { graph, sources, aggregates, value, .. } = self.program();
        let moves = |node| {
            let is_data =
                |input: &u32| matches!(sources[*input as usize], Source::Label(_) | Source::Column(_));
            !graph.inputs_of(&[node]).iter().all(is_data)
        };
        let roots: Vec<_> = aggregates.iter().map(|aggregate| aggregate.operand).chain([*value]).collect();
        let is_fixed =
            |node| matches!(graph.node(node), Node::Unary(Unary::Fixed, operand) if moves(operand));
        let is_ranked =
            |aggregate: &Aggregate| aggregate.reduction == Reduction::Rank && moves(aggregate.operand);
        !(graph.reachable(&roots).into_iter().any(is_fixed) || aggregates.iter().any(is_ranked))
    }

    /// Whether the loss has round statistics.
    pub fn has_statistics(&self) -> bool {
        !self.program.statistics.is_empty()
    }

    /// Whether each row's loss is a parabola in its one score, so that Newton's step is exact. It is false
    /// with hand-written derivatives, which may be surrogates.
    pub fn is_quadratic(&self) -> bool {
        self.compiled.quadratic && self.by_hand.is_none()
    }

    /// False if the gradient is zero for all scores and labels.
    pub fn has_slope(&self) -> bool {
        let Compiled { symbols, roots, .. } = &*self.compiled;
        self.by_hand.is_some() || roots[1..=self.outputs()].iter().any(|&slope| !symbols.is_zero(slope))
    }

    /// The learned constants at their start. Statistics are NaN until [`Objective::refresh_statistics`].
    pub fn initial_constants(&self) -> Constants {
        let start = |at| self.held(at).unwrap_or(self.program.learned[at].start);
        Constants {
            statistics: vec![f64::NAN; self.program.statistics.len()],
            learned: (0..self.program.learned.len()).map(start).collect(),
            widths: Vec::new(),
        }
    }

    /// The hand-written derivatives, if there are any and `order` needs them.
    pub(crate) fn by_hand(&self, order: Order) -> Option<&HandWritten> {
        self.by_hand.as_ref().filter(|_| order > Order::Value)
    }

    /// The tape for what `order` needs and is not written by hand.
    pub(crate) fn tape(&self, order: Order) -> &Tape {
        match order {
            Order::WholeHessian => self.whole_hessian().expect("the caller has checked that there is one"),
            _ => &self.compiled.tapes[if self.by_hand.is_some() { Order::Value } else { order } as usize],
        }
    }

    pub(crate) fn with_compiled(&self, compiled: Compiled) -> Self {
        Self { compiled: Arc::new(compiled), ..self.clone() }
    }
}

pub(crate) fn compile(
    symbols: &Symbols,
    roots: &[NodeId],
    between_kinks: &[NodeId],
    outputs: usize,
) -> [Tape; 3] {
    [1, 1 + outputs, roots.len()].map(|count| compile_some(symbols, roots, between_kinks, 0..count))
}

pub(crate) fn compile_some(
    symbols: &Symbols,
    roots: &[NodeId],
    between_kinks: &[NodeId],
    wanted: Range<usize>,
) -> Tape {
    match between_kinks.last() {
        Some(&on_kink) => {
            Tape::with_exception(&symbols.graph, &between_kinks[wanted.clone()], on_kink, &roots[wanted])
        }
        None => Tape::new(&symbols.graph, &roots[wanted]),
    }
}

/// A Hessian that is free of the score is not enough: `abs(f)` and `fixed(f)` have one too.
fn is_quadratic(symbols: &mut Symbols, value: NodeId, hessian: NodeId) -> bool {
    use Binary::{Add, Div, Mul, Pow, Scale, Sub};
    let polynomial = symbols.graph.reachable(&[value]).into_iter().all(|id| match symbols.graph.node(id) {
        Node::Input(_) | Node::Unary(Unary::Neg, _) | Node::Binary(Add | Sub | Mul | Scale, ..) => true,
        Node::Binary(Div | Pow, _, decisive) | Node::Select(decisive, ..) => !symbols.reads(decisive).scores,
        _ => !symbols.reads(id).scores,
    });
    polynomial && !symbols.reads(hessian).scores
}
