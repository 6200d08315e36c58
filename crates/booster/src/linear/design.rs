//! The design matrix of a linear model: 1, each number standardised, and an indicator of each level. It is never stored.

use std::ops::Range;
use std::sync::OnceLock;

use lossmith_base::Result;
use lossmith_base::simd::dot;
use lossmith_base::threads::{BLOCK, pieces, spans};
use lossmith_data::{Aligned, FeatureInfo, FeatureKind, Schema, Shard};
use lossmith_model::{Effect, Linear};
use lossmith_trees::Slopes;
use rayon::prelude::*;

/// The spans whose sums are held at once.
const SPANS_AT_ONCE: usize = 32;

/// The columns of each feature. The intercept's is column 0.
pub(super) struct Design {
    pub regressors: Vec<Regressor>,
    /// The number of columns.
    pub size: usize,
}

pub(super) struct Regressor {
    pub columns: Range<usize>,
    /// `None` for a category.
    pub standard: Option<Standard>,
}

/// A number enters as `(value - centre) * unit`. The unit of a constant column is 0.
#[derive(Clone, Copy)]
pub(super) struct Standard {
    pub centre: f64,
    pub unit: f64,
}

impl Standard {
    pub fn of(self, value: f64) -> f64 {
        Effect::Line { slope: self.unit, centre: self.centre }.of(value)
    }
}

fn width(info: &FeatureInfo) -> usize {
    if info.kind == FeatureKind::Category { info.levels.len() } else { 1 }
}

impl Design {
    pub fn size_for(schema: &Schema) -> usize {
        1 + schema.features.iter().map(width).sum::<usize>()
    }

    pub fn new(
        schema: &Schema,
        features: &[Aligned],
        weights: Option<&[f64]>,
        shard: &Shard,
    ) -> Result<Self> {
        let mean_of = |column: &Aligned, term: &(dyn Fn(f64) -> f64 + Sync)| {
            let sums = sum_blocks(shard, 2, |rows, sums| {
                let values = &mut [0.0; BLOCK][..rows.len()];
                column.read(rows.clone(), values);
                for (row, &value) in rows.zip(&*values).filter(|(_, value)| value.is_finite()) {
                    let weight = weights.map_or(1.0, |weights| weights[row]);
                    sums[0] += weight;
                    sums[1] += weight * term(value);
                }
            });
            sums.map(|sums| if sums[0] > 0.0 { sums[1] / sums[0] } else { 0.0 })
        };
        let standard = |column: &Aligned| -> Result<Standard> {
            let centre = mean_of(column, &|value| value)?;
            let spread = mean_of(column, &|value| (value - centre).powi(2))?.sqrt();
            // A spread at the level of rounding belongs to a constant column.
            let varies = spread > 1e-14 * centre.abs() && spread.is_finite();
            Ok(Standard { centre, unit: if varies { 1.0 / spread } else { 0.0 } })
        };
        let mut design = Self { regressors: Vec::new(), size: 1 };
        for (info, column) in schema.features.iter().zip(features) {
            let standard = (info.kind != FeatureKind::Category).then(|| standard(column)).transpose()?;
            design.regressors.push(Regressor { columns: design.size..design.size + width(info), standard });
            design.size += width(info);
        }
        Ok(design)
    }

    /// The term that has these coefficients.
    pub fn linear(&self, coefficients: &[f64]) -> Linear {
        let effect = |Regressor { columns, standard }: &Regressor| match *standard {
            Some(Standard { centre, unit }) => {
                Effect::Line { slope: coefficients[columns.start] * unit, centre }
            }
            None => Effect::Levels(coefficients[columns.clone()].to_vec()),
        };
        Linear { intercept: coefficients[0], effects: self.regressors.iter().map(effect).collect() }
    }

    /// A coefficient in the features' own units, as a sum of multiples of the columns' coefficients. Without a feature
    /// it is the intercept, which is the score of a row whose numbers are 0 and whose levels are the first.
    pub fn contrast(&self, feature: Option<usize>, level: Option<usize>) -> Vec<f64> {
        let mut contrast = vec![0.0; self.size];
        match feature.map(|feature| &self.regressors[feature]) {
            Some(Regressor { columns, standard: Some(standard) }) => contrast[columns.start] = standard.unit,
            Some(Regressor { columns, standard: None }) => {
                (contrast[columns.start], contrast[columns.start + level.unwrap_or(0)]) = (-1.0, 1.0);
            }
            None => {
                contrast[0] = 1.0;
                for Regressor { columns, standard } in
                    self.regressors.iter().filter(|it| !it.columns.is_empty())
                {
                    contrast[columns.start] = standard.map_or(1.0, |standard| standard.of(0.0));
                }
            }
        }
        contrast
    }

    /// `Xᵀv`, where `v` has a number for each row.
    pub fn project(&self, features: &[Aligned], shard: &Shard, of_rows: &[f64]) -> Result<Vec<f64>> {
        sum_blocks(shard, self.size, |rows, sums| {
            self.read(features, rows.clone()).iter().for_each(|part| part.add(&of_rows[rows.clone()], sums))
        })
    }

    /// The diagonal of [`Design::gram`].
    pub fn gram_diagonal(&self, features: &[Aligned], shard: &Shard, of_rows: &[f64]) -> Result<Vec<f64>> {
        sum_blocks(shard, self.size, |rows, sums| {
            for part in self.read(features, rows.clone()) {
                let scaled = part.values.iter().zip(&of_rows[rows.clone()]).map(|(a, b)| a * b);
                part.add(&scaled.collect::<Vec<_>>(), sums);
            }
        })
    }

    /// `XᵀDX`, row by row, where the diagonal `D` has a number for each row.
    pub fn gram(&self, features: &[Aligned], shard: &Shard, of_rows: &[f64]) -> Result<Vec<f64>> {
        let size = self.size;
        let mut matrix = sum_blocks(shard, size * size, |rows, sums| {
            let (parts, of_rows) = (self.read(features, rows.clone()), &of_rows[rows]);
            for (at, part) in parts.iter().enumerate() {
                let scaled: Vec<f64> = part.values.iter().zip(of_rows).map(|(a, b)| a * b).collect();
                for other in &parts[at..] {
                    if part.levels.is_empty() {
                        other.add(&scaled, &mut sums[part.first * size..]);
                        continue;
                    }
                    for (row, (scaled, value)) in scaled.iter().zip(&other.values).enumerate() {
                        sums[part.column(row) * size + other.column(row)] += scaled * value;
                    }
                }
            }
        })?;
        for (row, column) in (0..size).flat_map(|row| (0..row).map(move |column| (row, column))) {
            matrix[row * size + column] = matrix[column * size + row];
        }
        Ok(matrix)
    }

    fn read(&self, features: &[Aligned], rows: Range<usize>) -> Vec<Part> {
        let mut parts = vec![Part { first: 0, levels: Vec::new(), values: vec![1.0; rows.len()] }];
        for (Regressor { columns, standard }, feature) in self.regressors.iter().zip(features) {
            let (mut values, mut levels) = (vec![0.0; rows.len()], Vec::new());
            feature.read(rows.clone(), &mut values);
            match standard {
                Some(standard) => values.iter_mut().for_each(|value| *value = standard.of(*value)),
                None => {
                    levels = values.iter().map(|&level| level as usize).collect();
                    values.iter_mut().for_each(|value| *value = f64::from(!value.is_nan()));
                }
            }
            parts.extend((!columns.is_empty()).then_some(Part { first: columns.start, levels, values }));
        }
        parts
    }
}

/// One feature in a block of rows, each of which has one entry among the feature's columns.
struct Part {
    first: usize,
    /// Empty for a number. A missing level is level 0 with a value of 0.
    levels: Vec<usize>,
    values: Vec<f64>,
}

impl Part {
    fn column(&self, row: usize) -> usize {
        self.first + self.levels.get(row).unwrap_or(&0)
    }

    /// Adds each column's product with `of_rows` to its sum.
    fn add(&self, of_rows: &[f64], sums: &mut [f64]) {
        if self.levels.is_empty() {
            sums[self.first] += dot(&self.values, of_rows);
        }
        for ((level, value), factor) in self.levels.iter().zip(&self.values).zip(of_rows) {
            sums[self.first + level] += value * factor;
        }
    }
}

/// Adds up `len` sums over all blocks and workers, in an order that does not depend on the threads.
fn sum_blocks(
    shard: &Shard,
    len: usize,
    visit: impl Fn(Range<usize>, &mut [f64]) + Sync,
) -> Result<Vec<f64>> {
    let visit_span = |span: &Range<usize>| {
        let mut sums = vec![0.0; len];
        pieces(span.clone(), BLOCK).for_each(|rows| visit(rows, &mut sums));
        sums
    };
    let mut total = vec![0.0; len];
    for spans in spans(shard.rows).chunks(SPANS_AT_ONCE) {
        for sums in spans.par_iter().map(visit_span).collect::<Vec<_>>() {
            total.iter_mut().zip(sums).for_each(|(total, sum)| *total += sum);
        }
    }
    shard.cluster.sum(&mut total)?;
    Ok(total)
}

/// A learner's design, which its first round finds.
#[derive(Default)]
pub(super) struct KeptDesign(OnceLock<Design>);

impl KeptDesign {
    pub fn get(&self, slopes: &Slopes) -> Result<&Design> {
        if let Some(design) = self.0.get() {
            return Ok(design);
        }
        let design = Design::new(slopes.schema, slopes.features, slopes.table_weights, slopes.shard)?;
        Ok(self.0.get_or_init(|| design))
    }
}
