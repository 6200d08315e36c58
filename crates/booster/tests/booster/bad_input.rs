//! Degenerate tables and wrong parameters.

use lossmith_booster::{Column, Dataset, Features, Monotone, Params};
use ndarray::{Array1, Array2, array};

use crate::support::*;

#[test]
fn degenerate_tables_train_or_say_why_not() {
    let (x, y) = regression(20, 1);
    let none = Array2::<f64>::zeros((0, 4));
    assert_mentions(&refusal("squared", &Dataset::new(&none, Vec::<f64>::new())), &["no rows"]);
    assert_mentions(&refusal("squared", &Dataset::new(Array2::<f64>::zeros((20, 0)), &y)), &["no features"]);
    assert_mentions(&refusal("squared", &Dataset::new(&x, vec![1.0; 19])), &["19", "20"]);
    assert_mentions(
        &refusal("squared", &Dataset::new(&x, &y).with_weights(vec![0.0; 20])),
        &["weight", "zero"],
    );
    assert_mentions(&refusal("logistic", &Dataset::new(&x, vec![1.0; 20])), &["one class"]);
    assert_mentions(
        &refusal("squared", &Dataset::new(&x, &y).with_offset(vec![f64::NAN; 20])),
        &["row 0", "offset"],
    );
    assert_mentions(
        &refusal("exposur*r^2", &Dataset::new(&x, &y).with_column("exposure", &y)),
        &["`exposur`", "`exposure`"],
    );
    assert_mentions(
        &refusal(
            "cost*r^2",
            &Dataset::new(&x, &y).with_column("cost", Column::from_text([Some("high"); 20])),
        ),
        &["`cost`", "`high`"],
    );

    for name in ["squared", "absolute", "poisson", "cauchy"] {
        assert_close(
            &fit(name, &array![[1.0]], &array![3.0]).predict(&array![[5.0]]).unwrap(),
            &[3.0],
            1e-9,
            name,
        );
    }
    for constant in [f64::NAN, 2.0] {
        let x = Array2::from_elem((20, 2), constant);
        assert_close(
            &fit("squared", &x, &y).predict(&x).unwrap(),
            &Array1::from_elem(20, y.mean().unwrap()),
            1e-6,
            "constant",
        );
    }
    let model = fit("squared", &x, &y);
    assert!(model.predict(&none).unwrap().is_empty());
    assert_mentions(&model.predict(&array![[1.0]]).unwrap_err().to_string(), &["1 features", "4"]);
    let text = Features::from_columns(1, vec![Column::from_text([Some("a")]); 4]);
    assert_mentions(&model.predict(text).unwrap_err().to_string(), &["`f0`", "text"]);
}

#[test]
fn a_wrong_parameter_is_named() {
    let message = |name: &str, text: &str| {
        let mut params = Params::default();
        params.set_text(name, text).and_then(|()| params.build()).unwrap_err().to_string()
    };
    assert_eq!(
        message("max_dept", "3"),
        "parameter `max_dept`: there is no such parameter; did you mean `max_depth`?"
    );
    assert_eq!(message("subsample", "1.5"), "parameter `subsample`: must be above 0 and at most 1, not 1.5");
    assert_mentions(&message("n_estimators", "-1"), &["`n_estimators`", "whole number"]);
    assert_mentions(&message("step", "fast"), &["`step`", "`newton`"]);
    assert_mentions(&message("monotone_constraints", "(1,2)"), &["-1, 0 or 1"]);

    let (x, y) = regression(20, 2);
    let at_fit = |params: Params| {
        params.build().unwrap().fit(&loss("squared"), &Dataset::new(&x, &y)).unwrap_err().to_string()
    };
    assert_mentions(
        &at_fit(Params::default().monotone_constraints(Monotone::ByPosition(vec![1]))),
        &["1 entries for 4 features"],
    );
    assert_mentions(&at_fit(Params::default().n_estimators(9).early_stopping_rounds(5)), &["validation set"]);
}
