//! The model as text.

use std::fmt::{self, Display, Formatter};

use lossmith_data::Schema;
use lossmith_model::{Effect, Linear, Model, Rule, Term, Tree};

/// The starting scores and every term, as text with exact numbers. Below a test stand the node that a row
/// goes to if it passes, and then the one if it fails. Names are quoted, so each node is one line.
pub fn dump(model: &Model) -> impl Display {
    Dump(model)
}

struct Dump<'m>(&'m Model);

impl Display for Dump<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let (model, names) = (self.0, self.0.output_names());
        for (output, (name, start)) in names.iter().zip(model.base_scores()).enumerate() {
            write!(out, "output {name:?} starts at {start:?}")?;
            if model.uses_offset() {
                write!(out, " plus the offset")?;
            }
            match model.bounds(output) {
                (f64::NEG_INFINITY, f64::INFINITY) => writeln!(out)?,
                (low, high) => writeln!(out, ", and is kept within [{low:?}, {high:?}]")?,
            }
        }
        for (at, term) in model.terms().iter().enumerate() {
            let place = format!("{at} (round {}, output {:?})", at / names.len(), names[at % names.len()]);
            match term {
                Term::Tree(tree) => {
                    writeln!(out, "tree {place}")?;
                    write_node(out, model.schema(), tree, 0, 1)?;
                }
                Term::Linear(linear) => {
                    writeln!(out, "linear {place}")?;
                    write_linear(out, model.schema(), linear)?;
                }
            }
        }
        Ok(())
    }
}

fn write_node(out: &mut Formatter, schema: &Schema, tree: &Tree, at: usize, depth: usize) -> fmt::Result {
    let node = &tree.nodes()[at];
    write!(out, "{:indent$}{at}: ", "", indent = 2 * depth)?;
    let Some(branch) = &node.branch else {
        return writeln!(out, "leaf={:?} cover={}", node.value, node.cover);
    };
    let info = &schema.features[branch.feature];
    match &branch.rule {
        Rule::AtMost(threshold) => write!(out, "{:?} <= {threshold:?}", info.name)?,
        Rule::OneOf(levels) => {
            let levels: Vec<&String> = levels.iter().map(|&level| &info.levels[level as usize]).collect();
            write!(out, "{:?} in {levels:?}", info.name)?;
        }
    }
    let (yes, no, missing) = (branch.left, branch.left + 1, branch.child(f64::NAN));
    writeln!(out, " yes={yes} no={no} missing={missing} gain={:?} cover={}", branch.gain, node.cover)?;
    [yes, no].into_iter().try_for_each(|child| write_node(out, schema, tree, child, depth + 1))
}

fn write_linear(out: &mut Formatter, schema: &Schema, linear: &Linear) -> fmt::Result {
    writeln!(out, "  intercept={:?}", linear.intercept)?;
    schema.features.iter().zip(&linear.effects).try_for_each(|(info, effect)| match effect {
        Effect::Line { slope, centre } => {
            writeln!(out, "  {:?} slope={slope:?} centre={centre:?}", info.name)
        }
        Effect::Levels(effects) => (info.levels.iter().zip(effects)).try_for_each(|(level, effect)| {
            writeln!(out, "  {:?} == {level:?} effect={effect:?}", info.name)
        }),
    })
}
