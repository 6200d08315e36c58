//! Small tables, for a loss whose rows are coupled.

use lossmith_losses::Program;

use super::{DataRows, Landscape, Scatter, single, some_of};
use crate::batch::{Point, Table};

/// The sizes of the tables of small whole numbers. Small ones make simple counterexamples.
const SIZES: [usize; 8] = [24, 12, 6, 6, 4, 4, 3, 2];
/// The size of the other tables, and the most of them for labels and columns, and for scores.
const SIZE: usize = 6;
const MOST_TABLES: usize = 32;
/// Every derivative of a table is as blurred as its largest, so larger numbers are used only to reach a branch.
const MODEST: f64 = 10.0;

/// `landscapes` are the loss's, then those of formulas to check.
pub(crate) fn tables(program: &Program, data: &DataRows, landscapes: &[&Landscape]) -> Vec<Table> {
    let (outputs, first_column) = (program.outputs(), program.outputs() + program.shape.labels);
    let keys: Vec<_> = program.aggregates.iter().filter_map(|aggregate| aggregate.by).collect();
    let mut keys: Vec<usize> =
        program.graph.inputs_of(&keys).into_iter().map(|input| input as usize).collect();
    keys.retain(|&input| input >= first_column && program.level(input - first_column).is_none());

    let is_modest = |row: &&Point| row[outputs..].iter().all(|value| (0.0..=MODEST).contains(value));
    let is_plain =
        |row: &&Point| row[outputs..].iter().all(|it| (0.0..=3.0).contains(it) && it.fract() == 0.0);
    let (drawn, searched) = data.rows.split_at(data.drawn.min(data.rows.len()));
    let (plain, others): (Vec<&Point>, Vec<_>) = drawn.iter().filter(is_modest).partition(is_plain);
    let others: Vec<&Point> = others.into_iter().chain(searched).collect();
    let pools = [plain, others.clone(), data.rows.iter().collect()];
    let Some(pool) =
        pools.iter().find(|pool| pool.len() > 1).or(pools.last().filter(|pool| !pool.is_empty()))
    else {
        return Vec::new();
    };

    let mut scatter = Scatter(2);
    let mut table = |size: usize, own: &[&Point]| {
        let point = |row: usize| {
            let mut point = own.get(row).copied().unwrap_or_else(|| pool[scatter.below(pool.len())]).clone();
            // No two scores tie, and none with a label, since ranks and kinks then depend on a convention.
            point[..outputs].fill_with(|| scatter.score() + (row + 1) as f64 / 256.0);
            keys.iter().for_each(|&key| point[key] = (row * (size / 6 + 1) / size) as f64);
            data.levels.reconcile(&mut point);
            point
        };
        Table::new((0..size).map(point).collect())
    };
    let mut tables: Vec<Table> = SIZES.map(|size| table(size, &[])).into();
    tables.extend(others.chunks(SIZE / 2).take(MOST_TABLES).map(|own| table(SIZE, own)));
    let base = table(SIZE, &[]);
    for (output, score) in beside_branches(&base.points[0], landscapes).into_iter().take(MOST_TABLES) {
        let mut moved = base.clone();
        moved.points[0][output] = score;
        tables.push(moved);
    }
    tables
}

/// Outputs and their scores, well to each side of every branch that one row decides by itself.
fn beside_branches(point: &[f64], landscapes: &[&Landscape]) -> Vec<(usize, f64)> {
    let mut found = Vec::new();
    for (landscape, output) in landscapes.iter().flat_map(|it| some_of(it.outputs).map(move |k| (it, k))) {
        for (root, _) in landscape.roots(point, output, &landscape.branches.iter().collect::<Vec<_>>()) {
            let step = 0.0137 * root.abs().max(1.0);
            let sides = [-step, step].map(|step| (output, single(root + step)));
            found.extend(sides.into_iter().filter(|side| !found.contains(side)).collect::<Vec<_>>());
        }
    }
    found
}
