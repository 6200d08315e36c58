use std::time::Instant;

use anyhow::Result;
use lossmith::synthetic::{houses, with_outliers};
use lossmith::{Dataset, Loss, Metric, Params};

use crate::output::print;
use crate::text;

const ROWS: usize = 10_000;
const OUTLIER_SHARE: f64 = 0.2;
const LOSSES: [(&str, &str); 3] =
    [("L2", "squared"), ("L1", "absolute"), ("typed formula", "log(1 + ((f - y)/40)^2)")];

/// Compare three losses on generated house prices with outliers
#[derive(clap::Args)]
pub struct Demo {}

impl Demo {
    pub fn run(self) -> Result<()> {
        let (clean, test) = (houses(ROWS, 1), houses(ROWS / 2, 2));
        let train =
            Dataset::new(clean.features(), with_outliers(&clean.labels()[0].numbers(), OUTLIER_SHARE, 3));
        let booster = Params::default().n_estimators(200).max_depth(4).build()?;
        let mut rows = vec![["", "--loss", "test MAE", "seconds"].map(String::from).to_vec()];
        for (title, loss) in LOSSES {
            let started = Instant::now();
            let model = booster.fit(&Loss::new(loss)?, &train)?;
            let seconds = started.elapsed().as_secs_f64();
            let error = model.evaluate(&test, &[Metric::Mae])?[0];
            rows.push(vec![title.into(), loss.into(), format!("{error:.2}"), format!("{seconds:.2}")]);
        }
        print(format_args!(
            "Trained on {ROWS} generated house prices, {:.0}% of them moved far up or down. Tested on clean prices.\n\n\
             {}\n\n\
             Each loss is only a value; lossmith derived its gradient and Hessian. Next:\n  \
             lossmith derive '{formula}'\n  \
             lossmith train houses.csv --target price --loss '{formula}' -o model.json",
            100.0 * OUTLIER_SHARE,
            text::table(&rows),
            formula = LOSSES[2].1,
        ))
    }
}
