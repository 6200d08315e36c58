//! The same model at every level of SIMD.

use lossmith_base::random::Key;
use lossmith_base::simd::{all_levels, choose_level};
use lossmith_booster::{Column, Dataset, Features, Params};
use lossmith_losses::Loss;
use ndarray::Array1;

#[test]
fn every_instruction_set_trains_the_same_model() {
    // Enough rows for splits to be searched on a sample.
    let draws = |column: u64| Array1::from_shape_fn(11_003, |row| Key(column).with(row as u64).uniform());
    let (a, b, weights) = (draws(0), draws(1).mapv(|b| if b < 0.1 { f64::NAN } else { b }), draws(2));
    let city = Column::from_text(draws(3).iter().map(|draw| Some(format!("{:.0}", 40.0 * draw))));
    let y = (&a * &draws(3) * 4.0 + draws(4)).floor();
    let features = Features::named([("a", (&a).into()), ("b", (&b).into()), ("city", city)]);
    let data = Dataset::new(&features, &y).with_weights(&weights);
    for (loss, depth) in [("squared", 10), ("poisson", 4), ("quantile", 4), ("huber", 5)] {
        let booster = Params::default()
            .symmetric(loss == "huber")
            .n_estimators(3)
            .max_depth(depth)
            .n_jobs(1)
            .build()
            .unwrap();
        let fit = |level: usize| {
            choose_level(level);
            booster.fit(&Loss::new(loss).unwrap(), &data).unwrap().to_json()
        };
        let models: Vec<String> = (0..all_levels().len()).rev().map(fit).collect();
        assert!(models.iter().all(|model| *model == models[0]), "{loss}");
    }
}
