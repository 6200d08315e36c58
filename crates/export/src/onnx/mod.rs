//! ONNX: the sum of the trees and linear terms, the offset, the bounds, and the `predict` transform.

mod builder;
mod expand;
mod formula;
mod linear;
mod proto;
mod trees;

use lossmith_losses::Source;
use lossmith_model::{FeatureKind, Model};
use prost::Message;

use self::builder::{Builder, ML_DOMAIN, Value};
use self::formula::Operand;
use self::proto::Tensor;
use crate::classes::Probabilities;
use crate::precision::needs_doubles;
use crate::transform::{Standard, Transform};
use crate::{ExportOptions, Exported, metadata};

/// The versions of ONNX 1.16, which brought the `TreeEnsemble` operator.
const IR_VERSION: i64 = 10;
const OPERATOR_SETS: [(&str, i64); 2] = [("", 21), (ML_DOMAIN, 5)];

const FEATURES: &str = "features";
const OFFSET: &str = "offset";
const PREDICTION: &str = "prediction";

pub(crate) fn export(model: &Model, options: ExportOptions) -> Result<Exported, String> {
    let mut notes = Vec::new();
    let reason = needs_doubles(model, options.raw).filter(|_| !options.double);
    notes.extend(
        reason.iter().map(|reason| format!("inputs and output are doubles, not floats, because {reason}")),
    );
    if model.schema().features.iter().any(|info| info.kind == FeatureKind::Category) {
        notes.push(
            "pass a category as its level's position, as listed in the metadata `lossmith_features`".into(),
        );
    }

    let mut builder = Builder::new(options.double || reason.is_some());
    let scores = raw_scores(&mut builder, model, options);
    let (mut result, columns) = match Transform::of(model, options.raw) {
        Transform::Standard(standard) => (apply_standard(&mut builder, standard, scores)?, model.outputs()),
        Transform::Formula(graph, roots) => {
            let mut inputs = vec![Operand::Known(f64::NAN); model.program().sources.len()];
            for number in graph.inputs_of(&roots) {
                inputs[number as usize] = formula_input(&mut builder, model, scores, number as usize)?;
            }
            let mut columns = Vec::new();
            for result in formula::emit(&mut builder, &graph, &roots, &inputs)? {
                columns.push(result.into_column(&mut builder, scores));
            }
            (builder.across("Concat", &columns), columns.len())
        }
    };
    if let Some(probabilities) = Probabilities::of(model, options) {
        result = to_probabilities(&mut builder, &probabilities, result);
    }

    let entry = |(key, value): (&str, String)| proto::Entry { key: key.into(), value };
    let file = proto::Model {
        ir_version: IR_VERSION,
        producer_name: "lossmith".into(),
        producer_version: env!("CARGO_PKG_VERSION").into(),
        graph: builder.finish(result, PREDICTION, columns),
        opset_import: OPERATOR_SETS
            .map(|(domain, version)| proto::OperatorSet { domain: domain.into(), version })
            .into(),
        metadata_props: metadata(model, &model.schema().features, options).into_iter().map(entry).collect(),
    };
    if file.encoded_len() > i32::MAX as usize {
        return Err("the model is larger than the 2 GB that an ONNX file can hold".into());
    }
    Ok(Exported { bytes: file.encode_to_vec(), notes })
}

fn raw_scores(builder: &mut Builder, model: &Model, options: ExportOptions) -> Value {
    let features = builder.input(FEATURES, model.schema().features.len());
    let mut parts = vec![builder.constant(Tensor::doubles(model.base_scores().to_vec()))];
    parts.extend(model.uses_offset().then(|| builder.input(OFFSET, model.outputs())));
    parts.push(trees::emit(builder, model, features).unwrap_or_else(|| builder.zeros(features)));
    parts.extend(linear::emit(builder, model, features));
    // ONNX Runtime would drop an `Add` of a constant that is 0 as a float.
    let mut scores = builder.op("Sum", &parts);

    let (lows, highs): (Vec<f64>, Vec<f64>) = (0..model.outputs()).map(|output| model.bounds(output)).unzip();
    for (op, bounds) in [("Max", lows), ("Min", highs)] {
        if !options.unbounded && bounds.iter().any(|bound| bound.is_finite()) {
            let bounds = builder.constant(Tensor::doubles(bounds));
            scores = builder.op(op, &[scores, bounds]);
        }
    }
    scores
}

fn apply_standard(builder: &mut Builder, standard: Standard, scores: Value) -> Result<Value, String> {
    Ok(match standard {
        Standard::Identity => scores,
        Standard::Exp => builder.op("Exp", &[scores]),
        Standard::Softmax => builder.across("Softmax", &[scores]),
        Standard::Sigmoid => formula::unary(builder, lossmith_autodiff::Unary::Sigmoid, scores)?,
    })
}

/// As [`Model::probabilities`], and then in the sorted order of the classes.
fn to_probabilities(builder: &mut Builder, probabilities: &Probabilities, mut values: Value) -> Value {
    let Probabilities { order, is_single, needs_scaling } = probabilities;
    if *needs_scaling && *is_single {
        let (zero, one) = (builder.number(0.0), builder.number(1.0));
        values = builder.op("Max", &[values, zero]);
        values = builder.op("Min", &[values, one]);
    } else if *needs_scaling {
        let (least, across) =
            (builder.number(f64::MIN_POSITIVE), builder.constant(Tensor::integers(vec![1])));
        values = builder.op("Max", &[values, least]);
        let totals = builder.op("ReduceSum", &[values, across]);
        values = builder.op("Div", &[values, totals]);
    }
    match (probabilities.is_reordered(), is_single) {
        (false, _) => values,
        (true, false) => builder.columns(values, order.iter().copied()),
        (true, true) => {
            let one = builder.number(1.0);
            builder.op("Sub", &[one, values])
        }
    }
}

/// What stands for one input of the loss's program. A column becomes an input of the graph.
fn formula_input(
    builder: &mut Builder,
    model: &Model,
    scores: Value,
    number: usize,
) -> Result<Operand, String> {
    let program = model.program();
    Ok(match program.sources[number] {
        Source::Score(output) => Operand::Varying(builder.columns(scores, [output])),
        Source::Learned(at) => Operand::Known(model.constants().learned[at]),
        Source::Statistic(at) => Operand::Known(model.constants().statistics[at]),
        Source::Column(at) => Operand::Varying(match program.columns[at].as_str() {
            name @ (FEATURES | OFFSET | PREDICTION) => builder.input(&format!("`{name}`"), 1),
            name => builder.input(name, 1),
        }),
        Source::Label(_) | Source::Aggregate(_) | Source::Other(_) => {
            return Err("the loss's `predict` reads labels or other rows".into());
        }
    })
}
