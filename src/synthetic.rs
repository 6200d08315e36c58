//! Generated data, for trying a loss without a file.

use crate::{Column, Dataset, Features};

/// Seeded random numbers.
#[derive(Clone, Debug)]
pub struct Random(fastrand::Rng);

impl Random {
    /// The same seed gives the same numbers.
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    /// A number from `low` up to `high`.
    pub fn uniform(&mut self, low: f64, high: f64) -> f64 {
        low + (high - low) * self.0.f64()
    }

    /// True with this probability.
    pub fn chance(&mut self, probability: f64) -> bool {
        self.0.f64() < probability
    }

    /// A waiting time with mean 1.
    pub fn exponential(&mut self) -> f64 {
        -(1.0 - self.0.f64()).ln()
    }

    /// A normal number, by the Box-Muller transform.
    pub fn normal(&mut self, mean: f64, deviation: f64) -> f64 {
        mean + deviation * (2.0 * self.exponential()).sqrt() * self.uniform(0.0, std::f64::consts::TAU).cos()
    }

    /// A column of `rows` values, each made from its row's index.
    pub fn column(&mut self, rows: usize, mut value: impl FnMut(&mut Self, usize) -> f64) -> Vec<f64> {
        (0..rows).map(|row| value(self, row)).collect()
    }
}

/// House prices in thousands, from `area`, `age`, `distance` and `district`. The noise grows with the price.
pub fn houses(rows: usize, seed: u64) -> Dataset<'static> {
    const DISTRICTS: [(&str, f64); 4] =
        [("east", 0.85), ("north", 1.0), ("harbour", 1.3), ("old town", 1.15)];
    let mut random = Random::new(seed);
    let area = random.column(rows, |random, _| random.uniform(30.0, 220.0).round());
    let age = random.column(rows, |random, _| random.uniform(0.0, 100.0).round());
    let distance = random.column(rows, |random, _| random.uniform(0.0, 25.0));
    let district: Vec<_> = (0..rows).map(|_| DISTRICTS[random.0.usize(..DISTRICTS.len())]).collect();
    let price = random.column(rows, |random, row| {
        let location = district[row].1 * (1.0 + 0.6 * (-distance[row] / 5.0).exp());
        let condition = if age[row] < 10.0 { 1.2 } else { 1.0 - age[row] / 500.0 };
        (60.0 + 2.2 * area[row]) * location * condition * random.normal(1.0, 0.06)
    });
    let district = Column::from_text(district.iter().map(|(name, _)| Some(name)));
    let columns =
        [("area", area.into()), ("age", age.into()), ("distance", distance.into()), ("district", district)];
    Dataset::new(Features::named(columns), price)
}

/// Moves a share of the labels up or down by Normal(5, 1) standard deviations of the labels.
pub fn with_outliers(labels: &[f64], share: f64, seed: u64) -> Vec<f64> {
    let count = labels.len() as f64;
    let mean = labels.iter().sum::<f64>() / count;
    let deviation = (labels.iter().map(|label| (label - mean).powi(2)).sum::<f64>() / count).sqrt();
    let (mut random, mut moved) = (Random::new(seed), labels.to_vec());
    let mut rows: Vec<usize> = (0..labels.len()).collect();
    random.0.shuffle(&mut rows);
    for &row in rows.iter().take((share * count).round() as usize) {
        let sign = if random.chance(0.5) { 1.0 } else { -1.0 };
        moved[row] += sign * random.normal(5.0, 1.0) * deviation;
    }
    moved
}
