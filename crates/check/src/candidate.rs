//! The derivatives under test: formulas, or a callback.

use lossmith_autodiff::formula::{FormulaError, Syntax};
use lossmith_losses::{Loss, LossError, Program};
use lossmith_objective::{Objective, Order};

use crate::batch::{Batch, Claim, Layout, Table};
use crate::error::CheckError;
use crate::probe::Landscape;
use crate::setting::Setting;

pub(crate) type Callback<'a> = &'a mut dyn FnMut(&Batch) -> Result<Claim, CheckError>;

pub(crate) enum Candidate<'a> {
    /// For each setting, for the gradient and perhaps the Hessian, a formula for each output.
    Formulas(Vec<Vec<Vec<Objective>>>),
    Callback(Callback<'a>, Layout),
}

impl Candidate<'_> {
    pub fn formulas(settings: &[Setting], gradient: &str, hessian: Option<&str>) -> Result<Self, CheckError> {
        let given = &settings[0].loss;
        let compile_all = |setting| {
            named(gradient, hessian).map(|(which, text)| compile(given, setting, which, text)).collect()
        };
        settings.iter().map(compile_all).collect::<Result<_, _>>().map(Self::Formulas)
    }

    /// How its claims are laid out.
    pub fn layout(&self) -> Layout {
        if let Self::Callback(_, layout) = self { *layout } else { Layout::OutputMajor }
    }

    /// The formulas of the first few outputs. A callback has none.
    pub fn programs(&self, setting: usize) -> impl Iterator<Item = &Program> {
        let formulas = if let Self::Formulas(all) = self { &all[setting][..] } else { &[] };
        formulas.iter().flat_map(|outputs| outputs.iter().take(3)).map(Objective::program)
    }

    /// Where the formulas branch, since they may do so where the loss does not.
    pub fn landscapes(&self, setting: usize) -> Vec<Landscape> {
        self.programs(setting).map(|formula| Landscape::new(formula, &[])).collect()
    }

    pub fn claim(&mut self, index: usize, setting: &Setting, table: &Table) -> Result<Claim, CheckError> {
        let (rows, outputs) = (table.points.len(), setting.outputs());
        let claim = match self {
            Self::Callback(callback, layout) => callback(&setting.batch(table, *layout))?,
            Self::Formulas(all) => {
                let values = |formula: &Objective| {
                    let constants = setting.constants(formula, table)?;
                    Ok(setting.evaluate(formula, table, &constants, Order::Value)?.value)
                };
                let each_output = |formulas: &Vec<Objective>| -> Result<Vec<f64>, CheckError> {
                    Ok(formulas.iter().map(values).collect::<Result<Vec<_>, CheckError>>()?.concat())
                };
                Claim {
                    gradient: each_output(&all[index][0])?,
                    hessian: all[index].get(1).map(each_output).transpose()?,
                }
            }
        };
        for (which, values) in [("gradient", Some(&claim.gradient)), ("Hessian", claim.hessian.as_ref())] {
            if let Some(found) = values.map(Vec::len).filter(|&found| found != rows * outputs) {
                let needed = rows * outputs;
                return Err(CheckError::Shape(format!(
                    "the {which} has {found} numbers, but there are {needed} scores"
                )));
            }
        }
        Ok(claim)
    }
}

/// The formulas that are given, each with its name for messages.
fn named<'a>(gradient: &'a str, hessian: Option<&'a str>) -> impl Iterator<Item = (&'static str, &'a str)> {
    [("gradient", gradient)].into_iter().chain(hessian.map(|text| ("hessian", text)))
}

/// Each formula as a loss with the definitions of `given`, and the total over outputs as its value.
pub(crate) fn totals(given: &Loss, gradient: &str, hessian: Option<&str>) -> Result<Vec<Loss>, CheckError> {
    let total = |(which, text)| {
        Ok(joined(given, given, which, text)?.with_value(&format!("total({})", by_output()))?)
    };
    named(gradient, hessian).map(total).collect()
}

/// The value of a [`joined`] formula, in which a single number stands for every output.
fn by_output() -> String {
    format!("where(1, {}, f)", Loss::PREVIOUS_VALUE)
}

/// A formula after the definitions of `loss`, which is `given` with these or other parameters.
fn joined(given: &Loss, loss: &Loss, which: &'static str, text: &str) -> Result<Loss, CheckError> {
    let placed = |cause: FormulaError| CheckError::Formula { which, cause };
    let in_formula = |error| if let LossError::Formula(cause) = error { placed(cause) } else { error.into() };
    let alone = Loss::from_formula(text).map_err(in_formula)?;
    // A parameter that is only repeated, as `derive` does, follows the loss's own as that is varied.
    let mut repeated = alone.parameters().iter().filter(|parameter| given.parameters().contains(parameter));
    let own = repeated
        .try_fold(alone.clone(), |own, it| own.with_parameter_as_column(&it.name))
        .unwrap_or(alone.clone());
    let whole = loss.with_value(own.formula()).map_err(in_formula)?;
    if let Some(unknown) = whole.columns().iter().find(|name| !given.columns().contains(name)) {
        let defined = Syntax::parse(given.formula()).map_err(LossError::from)?;
        let defined = defined.statements().iter().filter_map(|statement| statement.name.as_deref());
        return Err(in_formula(
            alone.missing_column(unknown, defined.chain(given.columns().iter().map(String::as_str))),
        ));
    }
    Ok(whole)
}

/// A formula in the names of the loss, as one objective for each output.
fn compile(
    given: &Loss,
    setting: &Setting,
    which: &'static str,
    text: &str,
) -> Result<Vec<Objective>, CheckError> {
    let whole = joined(given, &setting.loss, which, text)?;
    let (shape, outputs) = (setting.program().shape, setting.outputs());
    let element = |k: usize| {
        let loss = whole.with_value(&format!("{}[{k}]", by_output()))?;
        if let Some(unknown) = loss.program(shape)?.columns.get(setting.program().columns.len()) {
            return Err(CheckError::Shape(format!("the {which} reads `{unknown}`, which the loss does not")));
        }
        Ok(Objective::new(&loss, shape)?)
    };
    let misfit = |detail: String| {
        CheckError::Shape(format!("the {which} must be one number for each of the {outputs} outputs{detail}"))
    };
    let elements: Vec<Objective> =
        (0..outputs).map(element).collect::<Result<_, _>>().map_err(|error| match error {
            CheckError::Loss(LossError::Formula(cause)) => misfit(format!(": {}", cause.message())),
            other => other,
        })?;
    if elements[0].outputs() == outputs { Ok(elements) } else { Err(misfit(String::new())) }
}
