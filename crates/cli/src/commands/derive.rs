use anyhow::Result;
use lossmith::Loss;
use lossmith::losses::Shape;
use lossmith::objective::Objective;

use crate::input::LossSettings;
use crate::output::{print, say};

/// How many classes or labels are shown where the loss takes any number.
const EXAMPLE_COUNT: usize = 3;

/// Print a loss's gradient and Hessian as formulas
#[derive(clap::Args)]
pub struct Derive {
    /// A catalogue name, a formula or a .loss file
    #[arg(allow_hyphen_values = true)]
    loss: String,
    #[command(flatten)]
    settings: LossSettings,
    /// The number of classes, for a loss that depends on it [default: 3]
    #[arg(long, value_name = "K", value_parser = clap::value_parser!(u16).range(2..))]
    classes: Option<u16>,
    /// The number of labels [default: the fewest that the loss takes]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    labels: Option<u16>,
}

impl Derive {
    pub fn run(self) -> Result<()> {
        let loss = self.settings.loss(&self.loss)?.for_labels(self.labels.map_or(1, usize::from));
        let shape = self.shape(&loss);
        if let Some(classes) = shape.classes.filter(|_| self.classes.is_none()) {
            say(format_args!("for {classes} classes; change that with --classes"));
        }
        print(Objective::new(&loss, shape)?.derivative_formulas().join("\n"))
    }

    fn shape(&self, loss: &Loss) -> Shape {
        let classes = self.classes.map(usize::from).or(loss.needs_classes().then_some(EXAMPLE_COUNT));
        let fewest = || (1..=EXAMPLE_COUNT).find(|&labels| loss.program(Shape { labels, classes }).is_ok());
        Shape { labels: self.labels.map(usize::from).or_else(fewest).unwrap_or(1), classes }
    }
}
