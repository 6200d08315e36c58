//! Losses written as values, and a catalogue of them.

mod program;

pub use program::{Aggregate, Learned, Prediction, Program, Reduction, Shape, Source, Statistic};
