//! Whether a raw score multiplies a prediction, and if so, what each row's exposure is.

use lossmith_base::Result;
use lossmith_data::{Features, loss_column, offset_scores};
use lossmith_losses::Link;
use lossmith_objective::Constants;

use crate::model::Model;

/// The scores at which a link is tried. They reach far, so that a cap or a floor on the prediction shows.
const TRIED_SCORES: [f64; 7] = [-30.0, -7.0, -0.6, 0.3, 2.0, 11.0, 30.0];

/// A prediction that is proportional to `exp(slope * f)`, where `f` is one raw score.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct LogLink {
    /// The prediction's position among the link's names.
    pub prediction: usize,
    pub slope: f64,
}

impl LogLink {
    /// The first prediction that `output` multiplies, whatever the other scores and the columns are.
    pub fn find(link: &Link, constants: &Constants, outputs: usize, output: usize) -> Option<Self> {
        // The predictions at one score of `output`, with the rest at made-up values that `setting` chooses.
        let predict = |setting: f64, score: f64| {
            let made_up = |at: usize| 0.6 + 0.3 * (setting * (at + 1) as f64).sin();
            let scores: Vec<f64> =
                (0..outputs).map(|at| if at == output { score } else { made_up(at) }).collect();
            let values: Vec<[f64; 1]> = (0..link.columns().len()).map(|at| [made_up(outputs + at)]).collect();
            link.apply(&scores, &values.iter().map(|value| &value[..]).collect::<Vec<_>>(), constants)
        };
        let logarithms = |setting: f64, score: f64| -> Vec<f64> {
            let ratios = predict(setting, score).into_iter().zip(predict(setting, 0.0));
            ratios.map(|(moved, at_zero)| (moved / at_zero).ln()).collect()
        };
        let trials: Vec<(f64, Vec<f64>)> = [1.0, 4.0]
            .into_iter()
            .flat_map(|setting| TRIED_SCORES.map(|score| (score, logarithms(setting, score))))
            .collect();
        logarithms(1.0, 1.0).into_iter().enumerate().find_map(|(prediction, slope)| {
            let agrees =
                |(score, found): &(f64, Vec<f64>)| (found[prediction] / (slope * score) - 1.0).abs() < 1e-9;
            // A slope that is whole but for rounding, as that of `exp(f)`, is taken as whole.
            let slope = if (slope - slope.round()).abs() < 1e-12 { slope.round() } else { slope };
            trials.iter().all(agrees).then_some(Self { prediction, slope })
        })
    }
}

/// The factor by which each row's flat `offset` and its `columns` multiply its first prediction, beside a row whose offset
/// is 0 and whose columns are 1. It is `None` if there are neither, or if that factor depends on the scores.
pub(crate) fn exposure(
    link: &Link,
    constants: &Constants,
    (rows, outputs): (usize, usize),
    offset: Option<Vec<f64>>,
    columns: &[&[f64]],
) -> Option<Vec<f64>> {
    if (offset.is_none() && columns.is_empty()) || link.reads_groups() {
        return None;
    }
    let offset = offset.unwrap_or_else(|| vec![0.0; rows * outputs]);
    let factors = |score: f64| -> Vec<f64> {
        let unit = link.apply(&vec![score; outputs], &vec![&[1.0][..]; columns.len()], constants)[0];
        let scores: Vec<f64> = offset.iter().map(|offset| offset + score).collect();
        link.apply(&scores, columns, constants)[..rows].iter().map(|own| own / unit).collect()
    };
    let exposure = factors(0.6);
    let agrees = |score: f64| {
        factors(score).iter().zip(&exposure).all(|(other, own)| (other - own).abs() <= 1e-9 * own)
    };
    [-2.0, 11.0].into_iter().all(agrees).then_some(exposure)
}

/// A prediction for one unit of exposure. It is rounded to single precision, so that the rounding of the offset does not
/// tell rows of the same rate apart.
pub(crate) fn rate(prediction: f64, exposure: f64) -> f64 {
    if exposure > 0.0 { f64::from((prediction / exposure) as f32) } else { 0.0 }
}

impl Model {
    /// Each row's exposure, if the model takes one as an offset under a log link, or as a factor in `predict`.
    pub fn exposure(&self, features: &Features) -> Result<Option<Vec<f64>>> {
        let read = |&at: &usize| loss_column(features, self.program(), at, false);
        let columns = self.link().columns().iter().map(read).collect::<Result<Vec<_>>>()?;
        let columns: Vec<&[f64]> = columns.iter().map(|column| &**column).collect();
        let (shape, offset) = (
            (features.rows(), self.outputs()),
            offset_scores(features, self.outputs(), self.stored().offset_outputs)?,
        );
        Ok(exposure(self.link(), self.constants(), shape, offset, &columns))
    }
}
