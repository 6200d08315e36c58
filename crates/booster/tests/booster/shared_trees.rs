//! One tree for several outputs, on the whole Hessian or on its diagonal.

use lossmith_base::simd::{all_levels, choose_level};
use lossmith_booster::{Dataset, Model, Monotone, MultiStrategy, Params};
use ndarray::{Array1, Array2};

use crate::support::*;

const SLOPE: &str = "(y - f[0] - f[1]*price)^2";

/// Features, prices near 10, sales, and the true slope of each row.
fn sales(rows: usize, seed: u64) -> (Array2<f64>, Vec<f64>, Array1<f64>, Array1<f64>) {
    let (x, level) = table(rows, seed, |signal, random| signal + 0.2 * random.normal());
    let (mut random, slope) = (Random(!seed), x.column(3).mapv(|x| if x < 0.5 { -0.5 } else { -1.5 }));
    let price = Array1::from_shape_simple_fn(rows, || 10.0 + random.normal());
    let y = level + &slope * (&price - 10.0);
    (x, price.to_vec(), y, slope)
}

fn shares_trees(model: &Model) -> bool {
    model.terms().chunks(model.outputs()).all(|round| {
        round.iter().all(|term| term.as_tree().unwrap().has_splits_of(round[0].as_tree().unwrap()))
    })
}

fn shared(count: usize) -> Params {
    rounds(count).multi_strategy(MultiStrategy::MultiOutputTree)
}

#[test]
fn mixing_the_outputs_does_not_change_the_fit() {
    let losses = [
        "(y - a - b*price)^2",
        "e = y - a - b*price; sqrt(1 + e^2)",
        "e = a + b*price/10; exp(e/4) - e*(y > 0)/4 + (b - y)^2/50",
    ];
    for seed in 0..12 {
        let ((x, price, y, _), mut random) = (sales(1500, seed), Random(seed + 100));
        // The second row keeps clear of the first, so that the matrix has an inverse.
        let (first, turn) = (6.3 * random.uniform(), 0.3 + 2.5 * random.uniform());
        let [[p, q], [s, t]] = [first, first + turn].map(|angle| {
            let size = (2.0 * random.normal()).exp();
            [size * angle.cos(), size * angle.sin()]
        });
        let (text, data) = (losses[seed as usize % 3], Dataset::new(&x, &y).with_column("price", price));
        let fit = |outputs: &str| {
            let text = format!("{outputs}; predict = [a, b]; {text}");
            let model = fit_with(rounds(8).max_depth(3).learning_rate(0.3), &text, &data);
            model.predictor().predict(data.features()).unwrap()
        };
        let mixed = fit(&format!("a = ({p})*f[0] + ({q})*f[1]; b = ({s})*f[0] + ({t})*f[1]"));
        assert_close(&mixed, &fit("a = f[0]; b = f[1]"), 2e-3, &format!("seed {seed}"));
    }
}

#[test]
fn a_leaf_is_the_least_squares_line_of_its_rows() {
    let (x, price, y, _) = sales(2000, 1);
    let data = Dataset::new(&x, &y).with_column("price", price.clone());
    let scores = raw(&fit_with(rounds(1).max_depth(2).learning_rate(1.0).reg_lambda(0.0), SLOPE, &data), &x);
    for leaf in scores.rows().into_iter().take(20) {
        let rows: Vec<usize> = (0..2000).filter(|&row| scores.row(row) == leaf).collect();
        let mean =
            |of: &dyn Fn(usize) -> f64| rows.iter().map(|&row| of(row)).sum::<f64>() / rows.len() as f64;
        let (mean_price, mean_y) = (mean(&|row| price[row]), mean(&|row| y[row]));
        let slope =
            mean(&|row| (price[row] - mean_price) * y[row]) / mean(&|row| (price[row] - mean_price).powi(2));
        assert!(rows.len() < 1500);
        assert_close(leaf, &[mean_y - slope * mean_price, slope], 1e-3, "the line");
    }
}

#[test]
fn a_slope_on_a_column_that_is_far_from_zero_is_found() {
    let ((x, price, y, _), (x_new, _, _, truth)) = (sales(6000, 2), sales(1000, 3));
    let data = Dataset::new(&x, &y).with_column("price", price);
    for text in [SLOPE, "abs(y - f[0] - f[1]*price)"] {
        let model = fit_with(rounds(100).max_depth(4), text, &data);
        let error = mean_absolute_error(&raw(&model, &x_new).column(1).to_owned(), &truth);
        assert!(error < 0.08 && shares_trees(&model), "{text}: {error}");
        assert_never_rises(&model, text);
    }
}

/// Labels that are each a multiple of the signal, or else each follow a feature of their own.
fn many_labels(count: usize, are_related: bool) -> Dataset<'static> {
    let mut random = Random(4);
    let x = Array2::from_shape_simple_fn((800, count), || random.uniform());
    let mut label = |at: usize| {
        let truth = |row: ndarray::ArrayView1<f64>| if are_related { signal(row) } else { 3.0 * row[at] };
        x.rows()
            .into_iter()
            .map(|row| (1 + at) as f64 * (truth(row) + 0.3 * random.normal()))
            .collect::<Vec<_>>()
    };
    let data = Dataset::new(&x, label(0));
    (1..count).fold(data, |data, at| data.with_label(label(at))).take(&Vec::from_iter(0..800)).unwrap()
}

#[test]
fn many_labels_share_their_trees_only_if_they_are_related() {
    for are_related in [true, false] {
        let (data, text) = (many_labels(40, are_related), "total((f - y)^2)");
        let model = fit_with(rounds(30).max_depth(3), text, &data);
        let apart =
            fit_with(rounds(30).max_depth(3).multi_strategy(MultiStrategy::OneOutputPerTree), text, &data);
        assert_eq!(shares_trees(&model), are_related);
        assert!(!shares_trees(&apart));
        assert!(model.mean_loss(&data).unwrap() < 1.15 * apart.mean_loss(&data).unwrap());
    }
}

#[test]
fn neither_threads_nor_instructions_nor_the_file_change_a_shared_tree() {
    lossmith_base::threads::allow_more_threads_than_cores();
    let (x, price, y, _) = sales(11_000, 5);
    let classes = y.mapv(|y| (3.0 * y).round().clamp(-6.0, 6.0));
    for (text, labels) in [(SLOPE, &y), ("softmax", &classes)] {
        let data = Dataset::new(&x, labels).with_column("price", price.clone());
        let fit = |threads: i32, level: usize| {
            choose_level(level);
            fit_with(shared(3).n_jobs(threads), text, &data)
        };
        let models = [fit(3, all_levels().len() - 1), fit(2, 1), fit(1, 0)];
        assert!(models.iter().all(|model| model.to_json() == models[0].to_json()), "{text}");
        assert!(shares_trees(&models[0]));
        assert_eq!(Model::from_bytes(models[0].to_bytes()).unwrap().to_json(), models[0].to_json());
    }
}

#[test]
fn each_output_keeps_its_own_monotone_constraint() {
    let (x, y) = table(2000, 6, |signal, random| signal + random.normal());
    let (rising, free) = (Monotone::ByPosition(vec![0, 1, 0, 0]), Monotone::ByPosition(vec![0; 4]));
    let params = rounds(40).monotone_constraints(Monotone::ByOutput(vec![rising, free]));
    let model = fit_with(params, "total((f - y)^2)", &Dataset::new(&x, &y).with_label(&y));
    // The signal is a sine in this feature.
    let line =
        Array2::from_shape_fn((50, 4), |(row, column)| if column == 1 { row as f64 / 50.0 } else { 0.5 });
    let scores = raw(&model, &line);
    assert!(scores.column(0).iter().is_sorted());
    assert!(scores[[13, 1]] > scores[[39, 1]] + 1.0);
}

#[test]
fn one_offset_goes_to_the_locations() {
    let (x, counts) =
        table(1500, 7, |signal, random| f64::from(random.uniform() < 0.7) * random.poisson(signal.exp()));
    let cases: [(&str, &[f64]); 4] = [
        ("normal", &[1.0, 0.0]),
        ("s = softplus(f[0]); abs(y - f[1])/s + log(s)", &[0.0, 1.0]),
        ("zero_inflated_poisson", &[1.0, 0.0]),
        ("multi_quantile", &[1.0; 3]),
    ];
    let offset = x.column(3).to_owned();
    for (text, expected) in cases {
        let model = fit_with(rounds(5), text, &Dataset::new(&x, &counts).with_offset(&offset));
        let model = Model::from_bytes(model.to_bytes()).unwrap();
        let scores = |shift: f64| {
            let shifted = &offset + shift;
            model.predictor().raw(Dataset::new(&x, &counts).with_offset(&shifted).features()).unwrap()
        };
        assert_close((scores(0.25) - scores(0.0)).mapv(|change| 4.0 * change).row(0), expected, 1e-9, text);
    }
    let (x, price, y, _) = sales(500, 8);
    let data = Dataset::new(&x, &y).with_column("price", price).with_offset(vec![1.0; 500]);
    assert_mentions(&refusal(SLOPE, &data), &["one column", "a column for each output"]);
}
