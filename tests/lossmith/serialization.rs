//! Models and losses through serde.

use lossmith::{Loss, Model, Params, synthetic};
use serde_json::{Value, json};

fn train(loss: &str) -> Model {
    let booster = Params::default().n_estimators(4).max_depth(3).build().unwrap();
    booster.fit(&Loss::new(loss).unwrap(), &synthetic::houses(300, 0)).unwrap()
}

#[test]
fn a_round_trip_keeps_the_whole_model() {
    for name in ["normal", "(sqrt(f) - sqrt(y))^2", "negative_binomial"] {
        let pair = (Loss::new(name).unwrap(), train(name));
        // The second format is binary, and does not describe itself.
        let copies: [(Loss, Model); 2] = [
            serde_json::from_str(&serde_json::to_string(&pair).unwrap()).unwrap(),
            postcard::from_bytes(&postcard::to_allocvec(&pair).unwrap()).unwrap(),
        ];
        for (loss, model) in copies {
            assert_eq!((loss.name(), &loss), (pair.0.name(), &pair.0));
            assert!(model.to_json() == pair.1.to_json(), "{name}");
        }
    }
}

#[test]
fn serde_and_the_json_file_read_each_other() {
    let model = train("huber");
    let from_file: Model = serde_json::from_str(&model.to_json()).unwrap();
    let from_serde = Model::from_json(serde_json::to_string_pretty(&model).unwrap()).unwrap();
    let houses = synthetic::houses(50, 1);
    for copy in [from_file, from_serde] {
        assert_eq!(copy.predict(houses.features()).unwrap(), model.predict(houses.features()).unwrap());
        assert_eq!(copy.history(), model.history());
    }
}

#[test]
fn a_damaged_model_is_refused_as_its_file_would_be() {
    let whole = serde_json::to_value(train("squared")).unwrap();
    for (place, value) in [
        ("/version", json!(99)),
        ("/model/loss", json!("(f - y")),
        ("/model/base_scores", json!([1.0, 2.0])),
        ("/model/schema/features", json!([])),
        ("/model/history/first_round", json!(1000)),
    ] {
        let mut damaged: Value = whole.clone();
        *damaged.pointer_mut(place).unwrap() = value;
        let expected = Model::from_json(damaged.to_string()).unwrap_err().to_string();
        let binary = postcard::to_allocvec(damaged.to_string().as_bytes()).unwrap();
        assert!(postcard::from_bytes::<Model>(&binary).is_err(), "{place}");
        assert_eq!(serde_json::from_value::<Model>(damaged).unwrap_err().to_string(), expected);
    }
}
