//! A loss with one choice of parameters.

use lossmith_autodiff::{Curvature, Graph, NodeId};
use lossmith_losses::{Loss, Program, Shape, Source};
use lossmith_objective::{Cluster, Constants, Derivatives, Objective, ObjectiveError, Order, Rows};

use crate::batch::{Batch, Layout, Table};
use crate::error::CheckError;
use crate::probe::Landscape;

/// What is added to each learned constant for a second try, since they often start where they drop out.
const LEARNED_SHIFT: f64 = 0.375;

pub(crate) struct Setting {
    pub loss: Loss,
    pub objective: Objective,
    pub landscape: Landscape,
    pub learned_shift: f64,
    /// The landscape's graph, with each output's gradient and Hessian between kinks.
    pub graph: Graph,
    pub derivatives: [Vec<NodeId>; 2],
}

impl Setting {
    pub fn new(loss: &Loss, shape: Shape, learned_shift: f64) -> Result<Self, CheckError> {
        let objective = Objective::new(loss, shape)?;
        let program = objective.program();
        let landscape = Landscape::new(program, &learned(program, learned_shift));
        let mut graph = landscape.graph.clone();
        let scores: Vec<u32> = (0..program.outputs() as u32).collect();
        let found =
            graph.derivatives(program.value, &scores, Curvature::Diagonal).map_err(ObjectiveError::from)?;
        let derivatives =
            found.between_kinks.map_or([found.gradient, found.hessian], |it| [it.gradient, it.hessian]);
        Ok(Self { loss: loss.clone(), objective, landscape, learned_shift, graph, derivatives })
    }

    /// The same loss with its learned constants elsewhere, if it has any.
    pub fn with_other_learned(&self) -> Option<Self> {
        let shifted = || Self::new(&self.loss, self.program().shape, LEARNED_SHIFT).ok();
        if self.program().learned.is_empty() { None } else { shifted() }
    }

    pub fn program(&self) -> &Program {
        self.objective.program()
    }

    pub fn outputs(&self) -> usize {
        self.objective.outputs()
    }

    /// Whether a row's derivatives depend on the table that it is in.
    pub fn reads_table(&self) -> bool {
        self.objective.is_coupled() || self.objective.has_statistics()
    }

    pub fn batch(&self, table: &Table, layout: Layout) -> Batch {
        let (outputs, Rows { labels, columns, .. }) = (self.outputs(), self.rows(table));
        Batch {
            outputs,
            scores: match layout {
                Layout::OutputMajor => self.scores(table),
                Layout::RowMajor => {
                    table.points.iter().flat_map(|point| &point[..outputs]).copied().collect()
                }
            },
            labels: labels.into_iter().map(Into::into).collect(),
            columns: columns.into_iter().map(Into::into).collect(),
            column_names: self.program().columns.clone(),
            levels: (0..self.program().columns.len()).map(|at| self.program().level(at).cloned()).collect(),
            weights: table.weights.clone(),
            parameters: self.loss.parameters().to_vec(),
        }
    }

    fn rows(&self, table: &Table) -> Rows<'static> {
        let (first, program) = (self.outputs() + self.program().shape.labels, self.program());
        let arrays =
            |inputs: std::ops::Range<usize>| inputs.map(|input| table.column(input).into()).collect();
        let (labels, columns) = (arrays(self.outputs()..first), arrays(first..first + program.columns.len()));
        Rows { labels, columns, weights: Some(table.weights.clone().into()) }
    }

    fn scores(&self, table: &Table) -> Vec<f64> {
        (0..self.outputs()).flat_map(|k| table.column(k)).collect()
    }

    /// The learned constants and statistics of `objective`, which is this loss or a formula in its names.
    pub fn constants(&self, objective: &Objective, table: &Table) -> Result<Constants, CheckError> {
        let mut constants = Constants {
            learned: learned(objective.program(), self.learned_shift),
            ..objective.initial_constants()
        };
        objective.refresh_statistics(
            &self.rows(table),
            &self.scores(table),
            &mut constants,
            &Cluster::default(),
        )?;
        Ok(constants)
    }

    pub fn evaluate(
        &self,
        objective: &Objective,
        table: &Table,
        constants: &Constants,
        order: Order,
    ) -> Result<Derivatives, CheckError> {
        let rows = self.rows(table);
        Ok(objective
            .table(&rows, &Cluster::default())?
            .evaluate(&self.scores(table), constants, order)?
            .clone())
    }

    /// Every input of the program at one point.
    pub fn inputs(&self, point: &[f64], constants: &Constants) -> Vec<f64> {
        let rest = self.program().sources[point.len()..].iter().map(|source| match *source {
            Source::Learned(index) => constants.learned[index],
            Source::Statistic(index) => constants.statistics[index],
            _ => f64::NAN,
        });
        point.iter().copied().chain(rest).collect()
    }
}

fn learned(program: &Program, shift: f64) -> Vec<f64> {
    program.learned.iter().map(|constant| constant.start + shift).collect()
}
