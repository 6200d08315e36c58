//! A [proptest] strategy over the points where derivatives tend to be wrong.

use lossmith_losses::Loss;
use proptest::prelude::*;

use crate::batch::Table;
use crate::checker::{Checker, tables};
use crate::comparison::{Comparison, Precision, Truth};
use crate::error::CheckError;
use crate::probe::{DataRows, complexity};

/// A score and a label in the domain of a loss, with the true derivatives there.
#[derive(Clone, Debug)]
pub struct Probe {
    /// The raw score.
    pub f: f64,
    /// The label.
    pub y: f64,
    truths: [Truth; 2],
}

impl Probe {
    /// The true gradient.
    pub fn gradient(&self) -> f64 {
        self.truths[0].value
    }

    /// The true Hessian.
    pub fn hessian(&self) -> f64 {
        self.truths[1].value
    }

    /// Whether both are the true derivatives, up to rounding in `f32` and the conventions at a kink.
    pub fn accepts(&self, (gradient, hessian): (f64, f64)) -> bool {
        let holds = |truth, claimed| {
            Comparison { trial: 0, row: 0, output: 0, truth, claimed }.holds(Precision::SINGLE)
        };
        holds(self.truths[0], gradient) && holds(self.truths[1], hessian)
    }
}

/// Draws from the checker's own probes and from points scattered around them, and shrinks towards round
/// numbers. The loss must have one score and one label, and its rows must stand alone.
///
/// ```
/// use lossmith_losses::Loss;
/// use proptest::prelude::*;
///
/// let probes = lossmith_check::strategy::probes(&Loss::new("poisson")?)?;
/// proptest!(|(at in probes)| prop_assert!(at.accepts((at.f.exp() - at.y, at.f.exp()))));
/// # Ok::<(), lossmith_check::CheckError>(())
/// ```
pub fn probes(loss: &Loss) -> Result<impl Strategy<Value = Probe> + use<>, CheckError> {
    let setting = Checker::new(loss).given()?;
    if setting.reads_table() || setting.outputs() + setting.program().shape.labels + loss.columns().len() != 2
    {
        return Err(CheckError::Shape("the strategy needs a loss of one score and one label alone".into()));
    }
    let data = DataRows::new(loss, setting.program(), &[&setting.landscape], &[]);
    let mut points =
        tables(&setting, &data, &[], &[&setting.landscape]).pop().ok_or(CheckError::NoPoints)?.points;
    points.sort_by(|a, b| complexity(a).total_cmp(&complexity(b)));
    let shift = prop_oneof![Just(0.0), -0.5..0.5_f64];
    Ok((prop::sample::select(points), shift).prop_filter_map(
        "the loss is not finite there",
        move |(point, shift)| {
            let (f, y) = (point[0] + shift * (1.0 + point[0].abs()), point[1]);
            let table = Table::new(vec![vec![f, y]]);
            let truths =
                setting.truths(&table, &setting.constants(&setting.objective, &table).ok()?).ok()?[0];
            let finite =
                setting.landscape.is_finite(&[f, y]) && truths.iter().all(|truth| truth.value.is_finite());
            finite.then_some(Probe { f, y, truths })
        },
    ))
}
