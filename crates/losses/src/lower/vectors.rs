//! Operations on the vectors of one row.

use lossmith_autodiff::{Binary, Node, NodeId, Unary};

use super::array::Array;
use super::builder::{Builder, Reads};
use super::{Callee, Lowered, Lowering, MAX_OUTPUTS, Stop};

/// `[a, b, c]`: a vector of numbers, or a matrix of equally long vectors.
pub(super) fn list(elements: &[&Array]) -> Lowered<Array> {
    let first = elements.first().ok_or("a list cannot be empty")?;
    check_length(elements.len())?;
    let nodes: Vec<NodeId> = elements.iter().flat_map(|element| element.nodes.iter().copied()).collect();
    if nodes.len() == elements.len() {
        return Ok(Array::vector(nodes));
    }
    if first.dims.len() > 1 || elements.iter().any(|element| element.dims != first.dims) {
        return Err("a list holds numbers, or vectors of one length; concat(...) joins vectors".into());
    }
    Ok(Array { dims: vec![elements.len(), first.len()], nodes: nodes.into(), follows_scores: false })
}

fn check_length(length: usize) -> Lowered<()> {
    let message = || format!("a vector has 1 to {MAX_OUTPUTS} elements, not {length}").into();
    (1..=MAX_OUTPUTS).contains(&length).then_some(()).ok_or_else(message)
}

pub(super) fn vector_of(value: &Array) -> Lowered<&[NodeId]> {
    if value.dims.len() > 1 {
        Err(format!("expected a vector, not {}", value.describe()).into())
    } else {
        Ok(&value.nodes)
    }
}

impl Lowering<'_> {
    pub(super) fn classes(&self) -> Lowered<usize> {
        self.builder.program.shape.classes.ok_or(Stop::NeedsClasses)
    }

    /// Applies an operation by element. Single numbers, and vectors beside a matrix, are repeated.
    pub(super) fn each(
        &mut self,
        operands: &[Array],
        mut apply: impl FnMut(&mut Builder, &[NodeId]) -> Lowered<NodeId>,
    ) -> Lowered<Array> {
        let size = |array: &&Array| (array.nodes.len(), array.dims.len(), array.follows_scores);
        let largest = operands.iter().max_by_key(size).ok_or("expected an argument")?;
        // One score beside learned thresholds stays one score; beside any other vector it is one of many.
        if self.builder.program.outputs == 1
            && operands.iter().any(|operand| operand.follows_scores)
            && !largest.nodes.iter().any(|&node| self.builder.reads(node).any(Reads::LEARNED))
        {
            self.want_outputs(largest.width(), false)?;
        }
        if let Some(misfit) = operands.iter().find(|operand| !operand.fits(largest)) {
            return Err(format!("cannot combine {} with {}", misfit.describe(), largest.describe()).into());
        }
        let mut nodes = Vec::with_capacity(largest.nodes.len());
        for index in 0..largest.nodes.len() {
            self.builder.charge(operands.len())?;
            let elements: Vec<NodeId> = operands.iter().map(|operand| operand.repeated(index)).collect();
            nodes.push(apply(&mut self.builder, &elements)?);
        }
        Ok(largest.with_nodes(nodes))
    }

    /// Reduces a vector to a number, or each row of a matrix.
    pub(super) fn reduce_rows(
        &mut self,
        value: &Array,
        reduce: impl Fn(&mut Builder, &[NodeId]) -> NodeId,
    ) -> Array {
        let nodes = value.nodes.chunks(value.width()).map(|row| reduce(&mut self.builder, row)).collect();
        Array {
            dims: value.dims[..value.dims.len().saturating_sub(1)].to_vec(),
            nodes,
            follows_scores: false,
        }
    }

    pub(super) fn total(&mut self, value: &Array) -> Array {
        self.reduce_rows(value, |builder, row| builder.reduce(Binary::Add, row))
    }

    /// `softmax`, `log_softmax` or `logsumexp`, all with the largest score taken off first.
    pub(super) fn softmax(&mut self, callee: Callee, value: &Array) -> Lowered<Array> {
        if value.follows_scores {
            match self.builder.program.shape.classes {
                Some(classes) => self.want_outputs(classes, true)?,
                None => self.softmax_place = Some(self.place.clone()),
            }
        }
        let (scores, builder) = (vector_of(value)?, &mut self.builder);
        let largest = builder.reduce(Binary::Max, scores);
        let shift = builder.add(Node::Unary(Unary::Fixed, largest));
        let shifted: Vec<NodeId> =
            scores.iter().map(|&score| builder.binary(Binary::Sub, score, shift)).collect();
        let terms: Vec<NodeId> = shifted.iter().map(|&z| builder.add(Node::Unary(Unary::Exp, z))).collect();
        let sum = builder.reduce(Binary::Add, &terms);
        let logarithm = builder.add(Node::Unary(Unary::Log, sum));
        let mut with = |op, nodes: &[NodeId], common| {
            value.with_nodes(nodes.iter().map(|&node| builder.binary(op, node, common)).collect())
        };
        Ok(match callee {
            Callee::Softmax => with(Binary::Div, &terms, sum),
            Callee::LogSoftmax => with(Binary::Sub, &shifted, logarithm),
            _ => Array::scalar(builder.binary(Binary::Add, shift, logarithm)),
        })
    }

    /// The running total; if `increasing`, with every step after the first made positive.
    pub(super) fn running_total(&mut self, value: &Array, increasing: bool) -> Lowered<Array> {
        let mut nodes = vector_of(value)?.to_vec();
        for k in 1..nodes.len() {
            let step =
                if increasing { self.builder.add(Node::Unary(Unary::Softplus, nodes[k])) } else { nodes[k] };
            nodes[k] = self.builder.binary(Binary::Add, nodes[k - 1], step);
        }
        Ok(value.with_nodes(nodes))
    }

    /// Sorts by insertion, with `min` and `max` for each exchange.
    pub(super) fn sort(&mut self, value: &Array) -> Lowered<Array> {
        let mut nodes = vector_of(value)?.to_vec();
        for end in 1..nodes.len() {
            self.builder.charge(end)?;
            for k in (0..end).rev() {
                let (a, b) = (nodes[k], nodes[k + 1]);
                [nodes[k], nodes[k + 1]] = [Binary::Min, Binary::Max].map(|op| self.builder.binary(op, a, b));
            }
        }
        Ok(value.with_nodes(nodes))
    }

    pub(super) fn concat(&mut self, parts: &[Array]) -> Lowered<Array> {
        let nodes = parts.iter().map(vector_of).collect::<Lowered<Vec<_>>>()?.concat();
        check_length(nodes.len())?;
        Ok(Array::vector(nodes))
    }

    pub(super) fn range(&mut self, length: i64) -> Lowered<Array> {
        check_length(length.max(0) as usize)?;
        Ok(Array::vector((0..length).map(|k| self.builder.constant(k as f64)).collect()))
    }

    pub(super) fn one_hot(&mut self, class: &Array) -> Lowered<Array> {
        let classes = self.range(self.classes()? as i64)?;
        self.each(&[class.clone(), classes], |builder, x| Ok(builder.binary(Binary::Equal, x[0], x[1])))
    }

    /// `base[index]`. An index that varies by row and is out of range gives NaN.
    pub(super) fn index(&mut self, base: &Array, index: &Array) -> Lowered<Array> {
        let at = index.single().ok_or_else(|| format!("an index is one number, not {}", index.describe()))?;
        let stride = base.nodes.len() / base.len();
        let nodes = if self.builder.program.graph.as_constant(at).is_some() {
            let written = self.builder.whole_number(index, "an index")?;
            let k = if written < 0 { written + base.len() as i64 } else { written };
            if base.follows_scores && k >= base.len() as i64 {
                self.want_outputs((k as usize).saturating_add(1), false)?;
            }
            if !(0..base.len() as i64).contains(&k) {
                return Err(format!("index {written} is out of range for {}", base.describe()).into());
            }
            base.nodes[k as usize * stride..][..stride].into()
        } else {
            self.indexed_by_label |= self.builder.reads(at).any(Reads::LABEL);
            if base.follows_scores && !self.settled && self.builder.reads(at).any(Reads::LABEL) {
                self.want_outputs(self.classes()?, true)?;
            }
            self.builder.charge(base.nodes.len())?;
            (0..stride)
                .map(|column| self.builder.choose(at, base.nodes[column..].iter().step_by(stride)))
                .collect()
        };
        Ok(Array { dims: base.dims.iter().skip(1).copied().collect(), nodes, follows_scores: false })
    }

    /// `base[from:to]`, where a negative end counts from the back.
    pub(super) fn slice(&mut self, base: &Array, ends: [Option<Array>; 2]) -> Lowered<Array> {
        let length = vector_of(base)?.len() as i64;
        let end = |end: &Option<Array>, default| match end {
            Some(end) => self
                .builder
                .whole_number(end, "the end of a slice")
                .map(|k| if k < 0 { k + length } else { k }),
            None => Ok(default),
        };
        let (from, to) = (end(&ends[0], 0)?, end(&ends[1], length)?);
        if base.follows_scores && to > length {
            self.want_outputs(to as usize, false)?;
        }
        if from < 0 || from >= to || to > length {
            return Err(
                format!("the slice {from}:{to} is empty or out of range for {}", base.describe()).into()
            );
        }
        Ok(Array::vector(base.nodes[from as usize..to as usize].to_vec()))
    }
}

impl Builder {
    fn choose<'a>(
        &mut self,
        index: NodeId,
        options: impl DoubleEndedIterator<Item = &'a NodeId> + ExactSizeIterator,
    ) -> NodeId {
        let missing = self.constant(f64::NAN);
        options.enumerate().rev().fold(missing, |rest, (k, &option)| {
            let k = self.constant(k as f64);
            let chosen = self.binary(Binary::Equal, index, k);
            self.add(Node::Select(chosen, option, rest))
        })
    }
}
