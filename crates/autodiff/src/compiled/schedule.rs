//! Evaluates a large graph at one point.
//!
//! A function of many inputs does the same thing many times. Its nodes are sorted by depth and then by operation,
//! so that the operation is chosen once for a whole batch, whose members do not wait for each other.

use std::cell::RefCell;
use std::sync::Mutex;

use crate::graph::{Graph, Node, NodeId};
use crate::hash::HashMap;
use crate::primitive::{Binary, Unary};
use crate::tape::{Input, Runner, Tape};

/// From this many operands, a chain such as a sum is one step. It would otherwise put each link at its own depth.
const LONG_CHAIN: u32 = 8;
/// From this many members, a batch of a costly function runs on a SIMD tape.
const LONG_BATCH: usize = 32;
/// Whole powers up to this are taken by multiplying.
const LARGEST_WHOLE_POWER: f64 = 16.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Operation {
    Constant,
    Input,
    Unary(Unary),
    Binary(Binary),
    Power(i32),
    Select,
    /// Combines any number of operands, in order.
    Chain(Binary),
}

#[derive(Debug)]
struct Batch {
    operation: Operation,
    len: u32,
    /// Where its part of [`Schedule::operands`] starts.
    first_operand: usize,
    tape: Option<Box<SharedTape>>,
}

/// A tape with a runner for whichever thread comes first, since making one takes as long as a short batch.
#[derive(Debug)]
struct SharedTape {
    tape: Tape,
    runner: Mutex<Runner>,
}

/// Some nodes of a graph, in batches. The values are the constants, and then the results of each batch.
#[derive(Debug)]
pub(super) struct Schedule {
    constants: Vec<f64>,
    batches: Vec<Batch>,
    /// The places of each step's operands among the values. A chain starts with its length, and each of its places
    /// is doubled, with 1 added if the operand is subtracted.
    operands: Vec<u32>,
    len: usize,
    roots: Vec<u32>,
}

/// A node, or a whole chain that ends in it.
struct Step {
    id: NodeId,
    operation: Operation,
    operands: Vec<(NodeId, f64)>,
}

impl Schedule {
    pub fn new(graph: &Graph, roots: &[NodeId]) -> Self {
        let mut steps = steps(graph, roots);
        let (mut depths, mut kinds) = (vec![0_u32; graph.nodes().len()], HashMap::default());
        kinds.insert(Operation::Constant, 0);
        for step in &steps {
            depths[step.id.index()] =
                step.operands.iter().map(|(id, _)| depths[id.index()] + 1).max().unwrap_or(0);
            let next = kinds.len();
            kinds.entry(step.operation).or_insert(next);
        }
        let batch_of = |step: &Step| (depths[step.id.index()], kinds[&step.operation]);
        steps.sort_by_cached_key(batch_of);
        let mut places = vec![0; graph.nodes().len()];
        steps.iter().zip(0..).for_each(|(step, place)| places[step.id.index()] = place);
        let constants: Vec<f64> = steps.iter().map_while(|step| graph.as_constant(step.id)).collect();
        let batches = steps[constants.len()..].chunk_by(|a, b| batch_of(a) == batch_of(b));
        let mut operands = Vec::new();
        let batches = batches.map(|members| Batch::new(graph, members, &places, &mut operands)).collect();
        Self {
            constants,
            batches,
            operands,
            len: steps.len(),
            roots: roots.iter().map(|root| places[root.index()]).collect(),
        }
    }

    /// The values of the roots.
    pub fn evaluate(&self, inputs: &[f64]) -> Vec<f64> {
        thread_local! {
            static VALUES: RefCell<Vec<f64>> = const { RefCell::new(Vec::new()) };
        }
        VALUES.with_borrow_mut(|values| {
            values.resize(values.len().max(self.len), 0.0);
            let mut done = self.constants.len();
            values[..done].copy_from_slice(&self.constants);
            for batch in &self.batches {
                let (known, rest) = values.split_at_mut(done);
                batch.run(
                    &self.operands[batch.first_operand..],
                    inputs,
                    known,
                    &mut rest[..batch.len as usize],
                );
                done += batch.len as usize;
            }
            self.roots.iter().map(|&place| values[place as usize]).collect()
        })
    }
}

/// What `roots` need, operands first.
fn steps(graph: &Graph, roots: &[NodeId]) -> Vec<Step> {
    let order = graph.reachable(roots);
    let mut readers = vec![0_u32; graph.nodes().len()];
    order
        .iter()
        .flat_map(|&id| graph.node(id).children())
        .chain(roots.iter().copied())
        .for_each(|id| readers[id.index()] += 1);
    let family = |id| match graph.node(id) {
        Node::Binary(Binary::Add | Binary::Sub, ..) => Some(Binary::Add),
        Node::Binary(op @ (Binary::Mul | Binary::Min | Binary::Max | Binary::And | Binary::Or), ..) => {
            Some(op)
        }
        _ => None,
    };
    // The operands of the chain that ends in each node, and the link before it.
    let mut chains: Vec<(u32, Option<NodeId>)> = vec![(0, None); readers.len()];
    for &id in order.iter().filter(|&&id| family(id).is_some()) {
        let links = graph
            .node(id)
            .children()
            .filter(|&link| family(link) == family(id) && readers[link.index()] == 1);
        let link = links.max_by_key(|link| chains[link.index()].0);
        chains[id.index()] = (link.map_or(2, |link| chains[link.index()].0 + 1), link);
    }
    let (mut steps, mut absorbed) = (Vec::new(), vec![false; readers.len()]);
    for &id in order.iter().rev() {
        if absorbed[id.index()] {
            continue;
        }
        let Some(op) = family(id).filter(|_| chains[id.index()].0 >= LONG_CHAIN) else {
            steps.push(single(graph, id));
            continue;
        };
        let (mut operands, mut at, mut sign) = (Vec::new(), Some(id), 1.0);
        while let Some((link, Node::Binary(kind, a, b))) = at.map(|link| (link, graph.node(link))) {
            (absorbed[link.index()], at) = (true, chains[link.index()].1);
            let right = (b, if kind == Binary::Sub { -sign } else { sign });
            let (rest, other) = if at == Some(b) { (right, (a, sign)) } else { ((a, sign), right) };
            operands.push(other);
            operands.extend(at.is_none().then_some(rest));
            sign = rest.1;
        }
        operands.reverse();
        steps.push(Step { id, operation: Operation::Chain(op), operands });
    }
    steps.reverse();
    steps
}

fn single(graph: &Graph, id: NodeId) -> Step {
    let mut operands: Vec<_> = graph.node(id).children().map(|child| (child, 1.0)).collect();
    let is_whole = |power: &f64| power.fract() == 0.0 && power.abs() <= LARGEST_WHOLE_POWER;
    let operation = match graph.node(id) {
        Node::Constant(_) => Operation::Constant,
        Node::Input(_) => Operation::Input,
        Node::Unary(op, _) => Operation::Unary(op),
        Node::Binary(op, _, b) => {
            match graph.as_constant(b).filter(|power| op == Binary::Pow && is_whole(power)) {
                Some(power) => {
                    operands.pop();
                    Operation::Power(power as i32)
                }
                None => Operation::Binary(op),
            }
        }
        Node::Select(..) => Operation::Select,
    };
    Step { id, operation, operands }
}

impl Batch {
    fn new(graph: &Graph, members: &[Step], places: &[u32], operands: &mut Vec<u32>) -> Self {
        let (operation, first_operand) = (members[0].operation, operands.len());
        for member in members {
            let signed = member.operands.iter().map(|&(id, sign)| (places[id.index()], sign));
            match (graph.node(member.id), operation) {
                (Node::Input(number), _) => operands.push(number),
                (_, Operation::Chain(_)) => {
                    operands.push(member.operands.len() as u32);
                    operands.extend(signed.map(|(place, sign)| 2 * place + u32::from(sign < 0.0)));
                }
                _ => operands.extend(signed.map(|(place, _)| place)),
            }
        }
        let tape = (members.len() >= LONG_BATCH).then(|| vector_form(operation)).flatten();
        Self { operation, len: members.len() as u32, first_operand, tape }
    }

    #[inline]
    fn run(&self, operands: &[u32], inputs: &[f64], known: &[f64], results: &mut [f64]) {
        use Binary::{Add, Div, Max, Mul, Scale, Sub};
        match self.operation {
            Operation::Input => each(operands, inputs, results, |[x]| x),
            Operation::Binary(Add) => each(operands, known, results, |[a, b]| a + b),
            Operation::Binary(Sub) => each(operands, known, results, |[a, b]| a - b),
            Operation::Binary(Mul) => each(operands, known, results, |[a, b]| a * b),
            Operation::Binary(Div) => each(operands, known, results, |[a, b]| a / b),
            Operation::Binary(Scale) => each(operands, known, results, |[a, b]| Scale.apply(a, b)),
            Operation::Unary(Unary::Neg) => each(operands, known, results, |[x]| -x),
            Operation::Power(2) => each(operands, known, results, |[x]| x * x),
            Operation::Power(3) => each(operands, known, results, |[x]| x * x * x),
            Operation::Power(power) => each(operands, known, results, |[x]| x.powi(power)),
            Operation::Select => each(operands, known, results, |[c, a, b]| if c != 0.0 { a } else { b }),
            Operation::Chain(Add) => chains(operands, known, results, |a, b| a + b),
            Operation::Chain(Max) => {
                chains(operands, known, results, |a, b| if a > b || a.is_nan() { a } else { b })
            }
            Operation::Chain(op) => chains(operands, known, results, |a, b| op.apply(a, b)),
            Operation::Unary(op) => match &self.tape {
                Some(tape) => on_tape(tape, operands, known, results),
                None => each(operands, known, results, |[x]| op.apply(x)),
            },
            Operation::Binary(op) => match &self.tape {
                Some(tape) => on_tape(tape, operands, known, results),
                None => each(operands, known, results, |[a, b]| op.apply(a, b)),
            },
            Operation::Constant => unreachable!("constants come before the batches"),
        }
    }
}

#[inline(always)]
fn each<const N: usize>(
    operands: &[u32],
    known: &[f64],
    results: &mut [f64],
    apply: impl Fn([f64; N]) -> f64,
) {
    for (result, places) in results.iter_mut().zip(operands.as_chunks::<N>().0) {
        *result = apply(places.map(|place| known[place as usize]));
    }
}

#[inline(always)]
fn chains(mut operands: &[u32], known: &[f64], results: &mut [f64], combine: impl Fn(f64, f64) -> f64) {
    let signed = |&place: &u32| f64::from_bits(known[place as usize / 2].to_bits() ^ u64::from(place) << 63);
    for result in results {
        let (places, rest) = operands[1..].split_at(operands[0] as usize);
        (*result, operands) = (places.iter().map(signed).reduce(&combine).unwrap_or(f64::NAN), rest);
    }
}

#[inline(never)]
fn on_tape(SharedTape { tape, runner }: &SharedTape, operands: &[u32], known: &[f64], results: &mut [f64]) {
    let (arity, len) = (tape.inputs().len(), results.len());
    let mut columns = Vec::with_capacity(arity * len);
    for k in 0..arity {
        columns.extend((0..len).map(|member| known[operands[member * arity + k] as usize]));
    }
    let input = |number: u32| Input::Rows(&columns[number as usize * len..][..len]);
    match runner.try_lock() {
        Ok(mut runner) => runner.run(len, input, [results]),
        Err(_) => tape.runner().run(len, input, [results]),
    }
}

/// A tape of the operation, if it costs more than gathering its operands.
fn vector_form(operation: Operation) -> Option<Box<SharedTape>> {
    use Unary::{Abs, Atan, Cos, Fixed, Floor, Neg, Not, Sign, Sin};
    let mut graph = Graph::new();
    let (a, b) = (graph.input(0), graph.input(1));
    let root = match operation {
        Operation::Unary(Neg | Abs | Sign | Floor | Not | Fixed | Sin | Cos | Atan) => return None,
        Operation::Unary(op) => graph.unary(op, a),
        Operation::Binary(op @ (Binary::Pow | Binary::LogAddExp | Binary::LgammaDifference)) => {
            graph.binary(op, a, b)
        }
        _ => return None,
    };
    let tape = Tape::new(&graph, &[root]);
    Some(Box::new(SharedTape { runner: Mutex::new(tape.runner()), tape }))
}
