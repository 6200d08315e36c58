use anyhow::{Result, bail};
use lossmith::losses::Shape;
use lossmith::objective::{Cluster, Constants, Objective, Order, Rows};
use lossmith::synthetic::Random;

use crate::input::LossArgs;
use crate::output::print;

/// The rows in each group of a loss that has groups.
const GROUP: usize = 25;

/// Makes one value of a label or a column.
type Draw = fn(&mut Random, usize) -> f64;

/// Kinds of value, tried in turn until the loss takes them.
const DRAWS: [Draw; 4] = [
    |random, _| random.uniform(0.5, 4.0),
    |random, _| f64::from(random.chance(0.5)),
    |random, _| random.uniform(0.05, 0.95),
    |random, _| random.uniform(1.0, 6.0).floor(),
];

/// Time a loss's derived gradient and Hessian on generated rows, and your own beside them
#[derive(clap::Args)]
pub struct Bench {
    #[command(flatten)]
    loss: LossArgs,
    /// Your gradient, as a formula that may use the names that the loss defines
    #[arg(long, value_name = "FORMULA", allow_hyphen_values = true, requires = "hessian")]
    gradient: Option<String>,
    /// Your Hessian, likewise
    #[arg(long, value_name = "FORMULA", allow_hyphen_values = true, requires = "gradient")]
    hessian: Option<String>,
    /// How many rows to time
    #[arg(long, default_value_t = 4096, value_parser = clap::value_parser!(u32).range(1..=10_000_000))]
    rows: u32,
}

struct Sample {
    rows: Rows<'static>,
    scores: Vec<f64>,
    constants: Constants,
}

impl Bench {
    pub fn run(self) -> Result<()> {
        let (loss, shape) = self.loss.shaped()?;
        let objective = Objective::new(&loss, shape)?;
        let sample = sample(&objective, self.rows as usize)?;
        if let (Some(gradient), Some(hessian)) = (&self.gradient, &self.hessian) {
            let own = |formula: &str| {
                anyhow::Ok(Objective::new(&loss.with_value(formula)?, objective.program().shape)?)
            };
            let Sample { rows, scores, constants } = &sample;
            return print(objective.overhead_of_formulas(
                rows,
                scores,
                constants,
                [&own(gradient)?, &own(hessian)?],
            )?);
        }
        let orders = [
            ("value", Order::Value),
            ("value and gradient", Order::Gradient),
            ("value, gradient and Hessian", Order::Hessian),
        ];
        for (what, order) in orders {
            let time = objective.time(&sample.rows, &sample.scores, &sample.constants, order)?;
            print(format_args!("{what:28}{time:8.2} ns a row"))?;
        }
        Ok(())
    }
}

/// Rows on which the loss is finite.
fn sample(objective: &Objective, len: usize) -> Result<Sample> {
    let Shape { labels, classes } = objective.program().shape;
    let random = &mut Random::new(0);
    let mut refusal = None;
    for (label, column) in DRAWS.into_iter().flat_map(|label| DRAWS.map(|column| (label, column))) {
        // Later labels are greater, as an upper bound must be.
        let labels = (0..labels).map(|k| match classes {
            Some(classes) => random.column(len, |random, _| random.uniform(0.0, classes as f64).floor()),
            None => random.column(len, |random, row| label(random, row) + 4.0 * k as f64),
        });
        let mut rows = Rows { labels: labels.map(Into::into).collect(), ..Rows::default() };
        for name in &objective.program().columns {
            let draw: Draw = if name == "group" { |_, row| (row / GROUP) as f64 } else { column };
            rows.columns.push(random.column(len, draw).into());
        }
        let scores = random.column(objective.outputs() * len, |random, _| random.uniform(0.05, 0.95));
        if let Err(error) = objective.validate(&rows) {
            refusal.get_or_insert(error);
            continue;
        }
        let mut constants = objective.initial_constants();
        objective.refresh_statistics(&rows, &scores, &mut constants, &Cluster::default())?;
        if objective.table(&rows, &Cluster::default())?.mean_loss(&scores, &constants)?.is_finite() {
            return Ok(Sample { rows, scores, constants });
        }
    }
    let cause = refusal.map_or("it is not finite on any that were tried".into(), |error| error.to_string());
    bail!("cannot generate rows for this loss: {cause}")
}
