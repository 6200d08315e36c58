//! Builds an ONNX graph one operator at a time. Between its inputs and its output, all numbers are doubles.

use std::collections::HashMap;

use super::proto::{self, Attribute, Tensor, ValueInfo, element};

/// The domain of the tree operator.
pub(super) const ML_DOMAIN: &str = "ai.onnx.ml";

/// A tensor in the graph.
#[derive(Clone, Copy, Debug)]
pub(super) struct Value(usize);

pub(super) struct Builder {
    graph: proto::Graph,
    /// The element type of inputs and output.
    outer: i32,
    names: Vec<String>,
    /// By their bits.
    numbers: HashMap<u64, Value>,
}

impl Builder {
    pub fn new(double: bool) -> Self {
        let graph = proto::Graph { name: "lossmith".into(), ..Default::default() };
        let outer = if double { element::DOUBLE } else { element::FLOAT };
        Self { graph, outer, names: Vec::new(), numbers: HashMap::new() }
    }

    fn named(&mut self, name: String) -> Value {
        self.names.push(name);
        Value(self.names.len() - 1)
    }

    /// No column of a formula has a backtick in its name, so these names are free.
    fn unnamed(&mut self) -> Value {
        self.named(format!("`{}", self.names.len()))
    }

    pub fn input(&mut self, name: &str, columns: usize) -> Value {
        self.graph.input.push(ValueInfo::table(name, self.outer, columns));
        let given = self.named(name.into());
        self.cast(given, element::DOUBLE)
    }

    pub fn constant(&mut self, mut tensor: Tensor) -> Value {
        let value = self.unnamed();
        tensor.name.clone_from(&self.names[value.0]);
        self.graph.initializer.push(tensor);
        value
    }

    pub fn number(&mut self, number: f64) -> Value {
        let known = self.numbers.get(&number.to_bits()).copied();
        let value = known.unwrap_or_else(|| self.constant(Tensor::doubles(vec![number]).scalar()));
        self.numbers.insert(number.to_bits(), value);
        value
    }

    pub fn op(&mut self, op: &str, inputs: &[Value]) -> Value {
        self.op_with("", op, inputs, Vec::new())
    }

    pub fn op_with(&mut self, domain: &str, op: &str, inputs: &[Value], attribute: Vec<Attribute>) -> Value {
        let value = self.unnamed();
        self.graph.node.push(proto::Node {
            input: inputs.iter().map(|input| self.names[input.0].clone()).collect(),
            output: vec![self.names[value.0].clone()],
            op_type: op.into(),
            attribute,
            domain: domain.into(),
        });
        value
    }

    pub fn cast(&mut self, value: Value, element: i32) -> Value {
        self.op_with("", "Cast", &[value], vec![Attribute::int("to", element)])
    }

    /// An operator that works across each row's columns.
    pub fn across(&mut self, op: &str, inputs: &[Value]) -> Value {
        self.op_with("", op, inputs, vec![Attribute::int("axis", 1)])
    }

    /// Some columns of a table, as a table.
    pub fn columns(&mut self, table: Value, columns: impl IntoIterator<Item = usize>) -> Value {
        let columns = self.constant(Tensor::integers(columns.into_iter().map(|at| at as i64).collect()));
        self.across("Gather", &[table, columns])
    }

    /// A column of zeros, with as many rows as the table.
    pub fn zeros(&mut self, table: Value) -> Value {
        let rows = self.op_with("", "Shape", &[table], vec![Attribute::int("end", 1)]);
        let one = self.constant(Tensor::integers(vec![1]));
        let shape = self.op_with("", "Concat", &[rows, one], vec![Attribute::int("axis", 0)]);
        self.op_with(
            "",
            "ConstantOfShape",
            &[shape],
            vec![Attribute::tensor("value", Tensor::doubles(vec![0.0]))],
        )
    }

    pub fn finish(mut self, result: Value, name: &str, columns: usize) -> proto::Graph {
        self.cast(result, self.outer);
        self.graph.node.last_mut().expect("a cast was just added").output = vec![name.into()];
        self.graph.output.push(ValueInfo::table(name, self.outer, columns));
        self.graph
    }
}
