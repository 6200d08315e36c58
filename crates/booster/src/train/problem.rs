//! What all fits of one loss on one table share, and the part of its rows that each has.

use std::sync::Arc;

use lossmith_base::threads::Interrupt;
use lossmith_base::{Error, Result};
use lossmith_data::bins::BinColumns;
use lossmith_data::{Aligned, Classes, Fold, OffsetOutputs, Splitting, Weighted, require_levels};
use lossmith_losses::{Link, Loss, Shape};
use lossmith_model::{Bounds, Opaque, Stored, Term, link_of};
use lossmith_objective::Objective;
use lossmith_trees::{BinMatrix, Constraints};

use super::Spec;
use super::class_link::with_class_link;
use crate::history::{History, Stop};
use crate::model::Model;
use crate::params::Params;
use crate::prepared::{Offset, Prepared};
use crate::step::OutputRoles;

/// A loss and its tables: checked, and binned once.
#[derive(Clone)]
pub(crate) struct Problem<'a> {
    pub spec: &'a Spec<'a>,
    pub objective: &'a Objective,
    pub link: Link,
    pub data: &'a Prepared<'a>,
    pub features: &'a [Aligned<'a>],
    /// `None` unless the learner is the one of trees.
    pub matrix: Option<&'a BinMatrix<'a>>,
    pub validation: Vec<(&'a Prepared<'a>, &'a BinColumns<'a>)>,
    pub constraints: Constraints,
    /// The model before it has a start or a round.
    pub blank: Stored,
    /// The rounds of the earlier model.
    pub inherited: Option<Head>,
    /// The checkpoint that the fit takes up.
    pub resumed: Option<(&'a Stored, &'a History)>,
    /// What the outputs stand for, where that matters.
    pub roles: OutputRoles,
    /// The learned constants that held-out rows are scored with their own values of.
    pub noise: Vec<usize>,
    /// In the first stage of a fit, what makes a checkpoint of the whole loss from one of this objective.
    pub widen: Option<&'a Widen<'a>>,
}

type Widen<'a> = dyn Fn(Stored, &History) -> Result<Stored> + Sync + 'a;

/// Rounds that a fit does not make itself, but starts from.
#[derive(Clone)]
pub(crate) struct Head {
    pub base_scores: Vec<f64>,
    pub terms: Vec<Term>,
    /// The learned constants, or `None` if the rounds were fitted to another loss.
    pub learned: Option<Vec<f64>>,
    /// The flat scores that they give in the whole training table, offset included.
    pub scores: Vec<f64>,
    /// What those scores were clipped to, before the loss saw them.
    pub bounds: Vec<Bounds>,
}

/// The rows that a fit learns from, and those that it leaves for scoring. Many fits can have the same.
pub(crate) struct Part<'a> {
    pub problem: &'a Problem<'a>,
    pub data: Prepared<'a>,
    /// The objective, rewritten for training on these rows.
    pub objective: Objective,
    pub features: Vec<Aligned<'a>>,
    pub held_out: Option<Prepared<'a>>,
}

impl<'a> Problem<'a> {
    /// Sets the problem up, and lends it to `solve`.
    pub fn solve<T>(spec: &Spec, loss: &Loss, solve: impl FnOnce(&Problem) -> Result<T>) -> Result<T> {
        let cluster = &spec.cluster;
        spec.check(loss)?;
        let source = Weighted::new("training", spec.data)?;
        source.require_rows(cluster)?;
        let classes = spec.classes(&source, loss)?;
        let formula = with_class_link(loss, classes.as_ref())?;
        let objective = objective(spec, &formula, classes.as_ref())?;
        let mut data = Prepared::new(&source, &objective, classes.as_ref(), cluster)?;
        require_each_label(&data)?;
        require_levels(data.features(), objective.program(), cluster)?;
        let schema = spec.schema(loss, data.features())?;
        let constraints = spec.params.constraints(&schema, objective.outputs())?;

        let has_offset = data.features().has_offset();
        let needs_roles = spec.allows_stages() || (has_offset && objective.outputs() > 1);
        let roles = if needs_roles { OutputRoles::find(&objective, &data)? } else { OutputRoles::default() };
        let offset_outputs = match spec.earlier.filter(|earlier| earlier.uses_offset()) {
            Some(earlier) => earlier.stored().offset_outputs,
            None if needs_roles && has_offset => roles.offset_outputs(objective.outputs()),
            None => OffsetOutputs::All,
        };
        data.offset = Offset::Columns(offset_outputs);
        let sources = spec
            .validation
            .iter()
            .map(|(name, data)| Weighted::new(name, data))
            .collect::<Result<Vec<_>>>()?;
        let prepare = |source| {
            Weighted::require_rows(source, cluster)?;
            Ok(Prepared {
                offset: data.offset.clone(),
                ..Prepared::new(source, &objective, classes.as_ref(), cluster)?
            })
        };
        let validation = sources.iter().map(prepare).collect::<Result<Vec<_>>>()?;

        let features = schema.align(data.features())?;
        let (weights, settings) = (data.rows.weights.as_deref(), spec.params.bin_settings());
        let bin =
            || BinMatrix::new(&schema, features.clone(), weights, &data.shard, settings, spec.interrupt);
        let matrix = spec.grows_trees().then(bin).transpose()?;
        let mut binned = Vec::new();
        for table in &validation {
            let bins = matrix.as_ref().map_or_else(Vec::new, |matrix| matrix.columns.bins().to_vec());
            let features = schema.align(table.features())?;
            binned.push((table, BinColumns::new(table.shard.rows, bins, features, Interrupt::default())));
        }

        let inherit = |(earlier, rounds): (&Model, usize)| {
            let is_same_loss = [loss, &formula].iter().any(|loss| loss.formula() == earlier.loss().formula());
            // A checkpoint's own constants have moved on since its fit began.
            let began_with = &earlier.history().first_learned;
            let is_kept = spec.resumes && began_with.len() == earlier.constants().learned.len();
            let learned = if is_kept { began_with } else { &earlier.constants().learned };
            let predictor = earlier.predictor().rounds(rounds).n_jobs(spec.params.n_jobs);
            Ok::<_, Error>(Head {
                base_scores: earlier.base_scores().to_vec(),
                terms: predictor.terms().to_vec(),
                learned: is_same_loss.then(|| learned.clone()),
                scores: predictor.unbounded_scores(data.features())?,
                bounds: earlier.stored().bounds.clone(),
            })
        };
        let blank = Stored {
            loss: formula.formula().to_owned(),
            loss_name: loss.name().map(str::to_owned),
            labels: data.rows.labels.len(),
            classes,
            schema,
            roles: spec.data.roles().clone(),
            uses_offset: has_offset,
            offset_outputs,
            calibration: None,
            base_scores: Vec::new(),
            bounds: Vec::new(),
            learned: Vec::new(),
            statistics: Vec::new(),
            scoring_statistics: Vec::new(),
            jitter: 0.0,
            terms: Vec::new(),
            history: Opaque::default(),
            checkpoint: None,
        };
        solve(&Problem {
            spec,
            objective: &objective,
            link: link_of(objective.program()),
            data: &data,
            features: &features,
            matrix: matrix.as_ref(),
            validation: binned.iter().map(|(table, columns)| (*table, columns)).collect(),
            constraints,
            blank,
            inherited: spec.inherited().map(inherit).transpose()?,
            resumed: spec.resumed().map(|earlier| (earlier.stored(), earlier.history())),
            roles,
            noise: Vec::new(),
            widen: None,
        })
    }

    /// Every row, to learn from.
    pub fn whole(&'a self) -> Result<Part<'a>> {
        self.part(None, None)
    }

    /// The rows of a fold of the table as it was given. Those without weight are left out.
    pub fn fold(&'a self, fold: &Fold) -> Result<Part<'a>> {
        let [train, test] = [&fold.train, &fold.test].map(|rows| self.data.source.positions(rows));
        if train.is_empty() || test.is_empty() {
            return Err(Error::Split("every weight on one side of a fold is zero".into()));
        }
        self.part(Some(train.into()), Some(test.into()))
    }

    pub fn part(&'a self, train: Option<Arc<[u32]>>, test: Option<Arc<[u32]>>) -> Result<Part<'a>> {
        let mut data = self.data.select(train)?;
        let objective = self.objective.decouple(&mut data.rows, &self.spec.cluster)?;
        Ok(Part {
            problem: self,
            objective: objective.smooth_shared_kinks()?.precompute(&mut data.rows),
            features: data.pick_features(self.features),
            held_out: test.map(|rows| self.data.select(Some(rows))).transpose()?,
            data,
        })
    }

    /// A model of this problem's objective that is not finished, as the caller gets it.
    pub fn checkpoint(&self, model: Stored, history: History) -> Result<Model> {
        Model::new(
            match self.widen {
                Some(widen) => widen(model, &history)?,
                None => model,
            },
            history,
        )
    }

    /// How the training rows are divided.
    pub fn splitting(&self) -> Result<Splitting> {
        let data = self.data.source.data().view().with_classes(self.blank.classes.clone());
        Ok(self.spec.splitting(&data, &Loss::from_formula(&self.blank.loss)?))
    }

    /// The last validation set that is not the training table itself, which people pass to see its metrics.
    pub fn judging_set(&self) -> Result<Option<usize>> {
        // By their bits, so that a missing label equals itself.
        let is_same = |a: &[f64], b: &[f64]| a.iter().map(|y| y.to_bits()).eq(b.iter().map(|y| y.to_bits()));
        let differs = |(table, _): &(&Prepared, _)| {
            f64::from(!table.rows.labels.iter().zip(&self.data.rows.labels).all(|(a, b)| is_same(a, b)))
        };
        let mut differ: Vec<f64> = self.validation.iter().map(differs).collect();
        self.spec.cluster.max(&mut differ)?;
        Ok(differ.iter().rposition(|&differs| differs > 0.0))
    }

    /// The history of a fit that has no rounds of its own yet.
    pub fn blank_history(&self, params: &Params, head: Option<&Head>) -> History {
        History {
            params: Params { n_jobs: 0, ..params.clone() },
            first_round: head.map_or(0, |head| head.terms.len() / self.objective.outputs()),
            first_learned: head.map_or_else(Vec::new, |head| {
                head.learned.clone().unwrap_or_else(|| self.objective.initial_constants().learned)
            }),
            curves: Vec::new(),
            best_iteration: None,
            best_score: None,
            stop: Stop::Finished,
            warnings: Vec::new(),
            settings: None,
        }
    }
}

impl Part<'_> {
    /// Refuses a part that has no rows to learn from, or none to score.
    pub fn require_rows(&self) -> Result<()> {
        match self.held_out.iter().chain([&self.data]).all(|side| side.shard.total_rows > 0) {
            true => Ok(()),
            false => Err(Error::Split("one side of a fold has no rows".into())),
        }
    }
}

/// Refuses one of several labels that no row has. Its prediction would be made up.
fn require_each_label(data: &Prepared) -> Result<()> {
    if data.rows.labels.len() == 1 {
        return Ok(());
    }
    let mut is_known: Vec<f64> =
        data.rows.labels.iter().map(|label| f64::from(label.iter().any(|y| !y.is_nan()))).collect();
    data.shard.cluster.max(&mut is_known)?;
    match is_known.iter().position(|&is_known| is_known == 0.0) {
        Some(at) => Err(Error::Data(format!("the label `y[{at}]` is missing in every training row"))),
        None => Ok(()),
    }
}

fn objective(spec: &Spec, loss: &Loss, classes: Option<&Classes>) -> Result<Objective> {
    let shape = Shape { labels: spec.data.labels().len(), classes: classes.map(Classes::len) };
    let objective = Objective::new(loss, shape)?;
    if let Some(earlier) = spec.earlier.filter(|earlier| earlier.outputs() != objective.outputs()) {
        let (had, has) = (earlier.outputs(), objective.outputs());
        return Err(Error::InitModel(format!(
            "the earlier model has {had} outputs, but this loss has {has}"
        )));
    }
    Ok(match spec.derivatives.clone() {
        Some(derivatives) => objective.with_derivatives(derivatives)?,
        None => objective,
    })
}
