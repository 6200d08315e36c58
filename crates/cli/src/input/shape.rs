//! The numbers of labels and classes, for commands that take a loss and no table.

use lossmith::Loss;
use lossmith::losses::Shape;

use crate::output::say;

#[derive(clap::Args)]
pub struct ShapeArgs {
    /// The number of classes, for a loss that depends on it [default: 3]
    #[arg(long, value_name = "K", value_parser = clap::value_parser!(u16).range(2..))]
    classes: Option<u16>,
    /// The number of labels [default: the fewest that the loss takes]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    labels: Option<u16>,
}

impl ShapeArgs {
    /// The form of the loss for these numbers, and its shape.
    pub fn fit(&self, loss: &Loss) -> (Loss, Shape) {
        let loss = loss.for_labels(self.labels.map_or(1, usize::from));
        let shape = loss.example_shape(self.labels.map(usize::from), self.classes.map(usize::from));
        if let Some(classes) = shape.classes.filter(|_| self.classes.is_none()) {
            say(format_args!("for {classes} classes; change that with --classes"));
        }
        (loss, shape)
    }
}
