//! Trees that share their splits are routed once, and still predict what each does alone.

use lossmith_base::random::Key;
use lossmith_model::{Column, Effect, Features, Linear, Model, Term};
use ndarray::Array2;

use crate::support::*;

fn table(model: &Model, rows: usize) -> (Array2<f64>, Features<'static>) {
    let values = Array2::from_shape_fn((rows, FEATURES), |(row, feature)| {
        match (Key(row as u64).with(feature as u64), feature) {
            (key, _) if key.uniform() < 0.1 => f64::NAN,
            (key, 3) => below(key.with(0), LEVELS as usize) as f64,
            (key, _) => key.with(0).uniform(),
        }
    });
    let mut columns: Vec<Column> = (0..3).map(|feature| values.column(feature).to_vec().into()).collect();
    let level = |&code: &f64| (!code.is_nan()).then(|| &model.schema().features[3].levels[code as usize]);
    columns.push(Column::from_text(values.column(3).iter().map(level)));
    (values, Features::from_columns(rows, columns))
}

/// The raw scores after so many rounds, by walking one term after another.
pub fn walked(model: &Model, values: &Array2<f64>, rounds: usize) -> Array2<f64> {
    Array2::from_shape_fn((values.nrows(), model.outputs()), |(row, output)| {
        let terms = model.terms().iter().skip(output).step_by(model.outputs()).take(rounds);
        terms
            .fold(model.base_scores()[output], |sum, term| sum + term.value(|feature| values[[row, feature]]))
    })
}

#[test]
fn rows_tables_and_stages_agree_with_a_plain_walk() {
    const ROUNDS: usize = 40;
    for (outputs, has_linear, rows) in [(1, false, 300), (3, false, 5000), (3, true, 300), (7, false, 9)] {
        let trees = mixed_trees(Key(outputs as u64), ROUNDS * outputs);
        let mut terms: Vec<Term> = trees.into_iter().map(Term::Tree).collect();
        if has_linear {
            let line = Linear { intercept: 0.1, effects: vec![Effect::Line { slope: 3.0, centre: 0.5 }] };
            terms[4..6].fill(Term::Linear(line));
        }
        let model = Model::new(stored(outputs, terms)).unwrap();
        let (values, features) = table(&model, rows);
        let stages: Vec<_> = model.predictor().stages(&features, true).unwrap().map(Result::unwrap).collect();
        for rounds in [1, 2, 17, ROUNDS] {
            let expected = walked(&model, &values, rounds);
            assert_eq!(model.predictor().rounds(rounds).raw(&features).unwrap(), expected);
            assert_eq!(stages[rounds - 1], expected);
        }
        assert_eq!(model.predictor().rounds(0).raw(&features).unwrap(), walked(&model, &values, 0));
        let mut single = model.row_predictor();
        for (row, expected) in values.rows().into_iter().zip(stages[ROUNDS - 1].rows()) {
            assert_eq!(single.predict(&row.to_vec()).unwrap(), expected.to_vec());
        }
    }
}
