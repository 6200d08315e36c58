//! A model in which at most two features meet, as a base and one table for each feature or pair.

mod additive;
mod band;
mod banding;
mod cells;
mod extract;
mod records;
mod terms;
mod ward;

pub use band::Band;
pub use banding::Banding;
use lossmith_base::Result;
use lossmith_base::threads::{thread_count, with_threads};
use lossmith_data::{Dataset, Weighted};
use ndarray::{Array2, arr2};

use self::additive::{Grid, Line};
use self::cells::Sample;
use self::extract::{covers, extract};
use crate::log_link::LogLink;
use crate::model::Model;

/// A model as tables. A row's raw score is its offset, plus the base, plus its effect in each table, kept within the
/// model's [bounds](lossmith_model::Model::bounds).
///
/// Each feature's heaviest band is its reference, where all its tables are 0.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Effects {
    /// The model whose scores the tables give. After banding it is a new one.
    pub model: Model,
    /// Each output's base.
    pub bases: Vec<f64>,
    /// The tables, output by output: linear effects, then single features, then pairs.
    pub tables: Vec<EffectTable>,
    /// The mean loss of `model` on the rows, if any were given.
    pub loss: Option<f64>,
    /// How far banding raised that loss.
    pub cost: f64,
    links: Vec<Option<LogLink>>,
}

/// What one feature, or a pair of features, adds to one raw score.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct EffectTable {
    /// The raw score.
    pub output: usize,
    /// The positions of the one or two features.
    pub features: Vec<usize>,
    /// The bands of each.
    pub bands: Vec<Vec<Band>>,
    /// A row for each band of the first feature, and a column for each of the second, or else one column.
    pub effects: Array2<f64>,
    /// If rows were given, their weight in each cell, times their [exposure](Model::exposure) if there is one.
    pub weights: Option<Array2<f64>>,
}

impl Model {
    /// The tables that give this model's scores. No path of a tree may split on more than two features.
    pub fn effects(&self) -> Result<Effects> {
        Effects::new(self.clone(), None)
    }

    /// The same with the weight of the rows in each cell, and with neighbouring steps merged as far as `banding` says.
    pub fn effects_on(&self, data: &Dataset, banding: Banding) -> Result<Effects> {
        let before = self.mean_loss(data)?;
        let (model, after) = if banding == Banding::default() {
            (self.clone(), before)
        } else {
            let model = with_threads(thread_count(0), || banding::banded(self, data, banding, before))?;
            let loss = model.mean_loss(data)?;
            (model, loss)
        };
        let source = Weighted::new("given", data)?;
        let effects = Effects::new(model, Some(&Sample::new(self, &source)?))?;
        Ok(Effects { loss: Some(after), cost: after - before, ..effects })
    }
}

impl Effects {
    fn new(model: Model, sample: Option<&Sample>) -> Result<Self> {
        let (mut bases, mut tables, mut links) = (Vec::new(), Vec::new(), Vec::new());
        for output in 0..model.outputs() {
            let mut additive = extract(&model, output)?;
            additive.features().into_iter().for_each(|feature| additive.join_equal(feature));
            let placed = sample.map(|sample| (sample.cells(&additive), &sample.weights));
            additive.rebase(&match &placed {
                Some((cells, weights)) => cells.band_sums(&additive, weights),
                None => covers(&model, output, &additive.bands),
            });
            tables.extend(additive.lines.iter().map(|line| line_table(output, line, sample)));
            for grid in additive.grids {
                let weights =
                    placed.as_ref().map(|(cells, weights)| cells.sums(&grid, weights.iter().copied()));
                let Grid { features, effects } = grid;
                let bands = features.iter().map(|&feature| additive.bands[feature].clone()).collect();
                tables.push(EffectTable { output, features, bands, effects, weights });
            }
            bases.push(additive.base);
            links.push(LogLink::find(model.link(), model.constants(), model.outputs(), output));
        }
        Ok(Self { model, bases, tables, loss: None, cost: 0.0, links })
    }

    /// The name of the prediction that an output's effects multiply, if it has a log link.
    pub fn multiplied(&self, output: usize) -> Option<&str> {
        self.links[output].map(|link| self.model.link().names()[link.prediction].as_str())
    }

    /// Under a log link, the factor by which an effect on this output multiplies the prediction.
    pub fn relativity(&self, output: usize, effect: f64) -> Option<f64> {
        self.links[output].map(|link| (link.slope * effect).exp())
    }

    /// A table's name, such as `age`, `age (linear)` or `age:power`. With several outputs, the output's is in front.
    pub fn name(&self, table: &EffectTable) -> String {
        let features = &self.model.schema().features;
        let mut name = table.features.iter().map(|&at| &*features[at].name).collect::<Vec<_>>().join(":");
        if table.bands[0][0].per_unit {
            name += " (linear)";
        }
        if self.model.outputs() > 1 {
            format!("{}: {name}", self.model.output_names()[table.output])
        } else {
            name
        }
    }
}

fn line_table(output: usize, line: &Line, sample: Option<&Sample>) -> EffectTable {
    let weights = sample.map(|sample| {
        let (values, mut sums) = (sample.values(line.feature), Array2::zeros((2, 1)));
        let rows = values.iter().zip(&sample.weights);
        rows.for_each(|(value, weight)| sums[[usize::from(!value.is_finite()), 0]] += weight);
        sums
    });
    let effects = arr2(&[[line.slope], [line.missing]]);
    EffectTable { output, features: vec![line.feature], bands: vec![Band::of_line()], effects, weights }
}
