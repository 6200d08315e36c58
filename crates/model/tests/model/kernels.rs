//! Each way of routing rows gives exactly the scores of a plain walk, at every level of SIMD.

use lossmith_base::random::Key;
use lossmith_base::simd::{all_levels, choose_level};
use lossmith_data::SparseValues;
use lossmith_data::bins::last_alike;
use lossmith_model::{Branch, Column, Features, Model, Node, Rule, Term, Tree};
use ndarray::Array2;

use crate::prediction::walked;
use crate::support::*;

/// A random model and table. Values and thresholds are whole numbers, so many rows lie right at a threshold.
#[derive(Clone, Copy)]
struct Case {
    rows: usize,
    features: usize,
    /// The distinct values of a number.
    values: usize,
    /// The levels of feature 0, or 0 if it is a number too.
    levels: u32,
    /// Whether thresholds lie between single-precision numbers, as those of training mostly do.
    are_between_singles: bool,
    outputs: usize,
    rounds: usize,
    /// The sizes that the trees have in turn.
    splits: &'static [usize],
    most_depth: usize,
    /// Whether the outputs of a round have the same splits.
    is_shared: bool,
}

const USUAL: Case = Case {
    rows: 700,
    features: 11,
    values: 250,
    levels: 0,
    are_between_singles: true,
    outputs: 1,
    rounds: 23,
    splits: &[63, 0, 1, 7, 8, 30],
    most_depth: 40,
    is_shared: false,
};

impl Case {
    fn number(&self, key: Key) -> f64 {
        below(key, self.values) as f64 - (self.values / 3) as f64
    }

    fn tree(&self, key: Key, splits: usize) -> Tree {
        let leaf = Node { branch: None, value: 0.0, cover: 1.0 };
        let (mut nodes, mut open) = (vec![leaf.clone()], vec![(0, 0)]);
        for key in (0..splits as u64).map(|split| key.with(split)) {
            let (feature, left) = (below(key.with(0), self.features), nodes.len());
            let is_set = feature == 0 && self.levels > 0;
            let rule = match self.number(key.with(1)) {
                _ if is_set => {
                    Rule::OneOf((0..self.levels).filter(|&at| key.with(at.into()).uniform() < 0.5).collect())
                }
                _ if key.with(2).uniform() < 0.03 => Rule::AtMost(f64::INFINITY),
                number => Rule::AtMost(if self.are_between_singles { last_alike(number) } else { number }),
            };
            let (at, depth) = open.swap_remove(below(key.with(3), open.len()));
            let missing_left = !is_set && key.with(4).uniform() < 0.5;
            nodes[at].branch = Some(Branch { feature, rule, missing_left, left, gain: 1.0 });
            nodes.extend([leaf.clone(), leaf.clone()]);
            if depth + 1 < self.most_depth {
                open.extend([(left, depth + 1), (left + 1, depth + 1)]);
            }
        }
        Tree::try_from(nodes).unwrap()
    }

    fn model(&self) -> Model {
        let term = |at: usize| {
            let shape = if self.is_shared { at / self.outputs } else { at };
            let tree = self.tree(Key(shape as u64), self.splits[shape % self.splits.len()]);
            Term::Tree(with_values(&tree, Key(at as u64)))
        };
        let mut stored = stored(self.outputs, (0..self.rounds * self.outputs).map(term).collect());
        let info = |at: usize| feature(&format!("f{at}"), if at == 0 { self.levels } else { 0 });
        stored.schema.features = (0..self.features).map(info).collect();
        Model::new(stored).unwrap()
    }

    fn table(&self) -> Array2<f64> {
        Array2::from_shape_fn((self.rows, self.features), |(row, feature)| {
            let key = Key(row as u64).with(feature as u64);
            match key.uniform() {
                ..0.1 => f64::NAN,
                _ if feature == 0 && self.levels > 0 => below(key.with(0), self.levels as usize) as f64,
                ..0.12 => f64::INFINITY.copysign(key.with(0).uniform() - 0.5),
                ..0.3 => 0.0,
                _ => self.number(key.with(0)),
            }
        })
    }

    fn check(self) {
        let (model, table) = (self.model(), self.table());
        let (expected, early) =
            (walked(&model, &table, self.rounds), walked(&model, &table, self.rounds / 2));
        let mut columns = Features::from(&table).into_columns();
        if self.levels > 0 {
            let level =
                |&code: &f64| model.schema().features[0].levels.get(code as usize).filter(|_| !code.is_nan());
            columns[0] = Column::from_text(table.column(0).iter().map(level));
        }
        let listed = || table.indexed_iter().filter(|(_, value)| **value != 0.0);
        let (indices, values): (Vec<u32>, Vec<f64>) =
            listed().map(|((_, at), value)| (at as u32, *value)).unzip();
        let rows: Vec<usize> = listed().map(|((row, _), _)| row).collect();
        let starts: Vec<usize> = (0..=self.rows).map(|row| rows.partition_point(|&own| own < row)).collect();
        let sparse =
            Features::from_csr_in_place(self.features, &starts, &indices, SparseValues::F64(&values));
        let tables =
            [Some(Features::from_columns(self.rows, columns)), sparse.ok().filter(|_| self.levels == 0)];

        lossmith_base::threads::allow_more_threads_than_cores();
        for level in (0..all_levels().len()).rev() {
            choose_level(level);
            // A copy of the model has to compile its trees anew.
            let model = Model::new(model.stored().clone()).unwrap();
            let predictor = model.predictor().n_jobs([3, 1][level % 2]);
            for features in tables.iter().flatten() {
                assert!(predictor.raw(features).unwrap() == expected);
                assert!(predictor.rounds(self.rounds / 2).raw(features).unwrap() == early);
                let few = predictor.rounds(self.rounds / 2).raw(&features.slice(0..5).unwrap()).unwrap();
                assert!(few == early.slice(ndarray::s![..5, ..]));
            }
            let mut single = model.row_predictor();
            for (row, expected) in table.rows().into_iter().zip(expected.rows()).take(100) {
                assert_eq!(single.raw(&row.to_vec(), &[]).unwrap(), expected.to_vec());
            }
        }
    }
}

#[test]
fn few_and_many_thresholds_in_either_precision() {
    for values in [3, 30, 250, 3000] {
        for are_between_singles in [true, false] {
            Case { values, are_between_singles, features: 9, splits: &[63, 0, 1, 7, 8, 250, 250], ..USUAL }
                .check();
        }
    }
}

#[test]
fn trees_of_one_slice_of_several_and_of_too_many() {
    let splits = &[254, 255, 256, 5, 507, 508, 1400, 1600, 2];
    Case { splits, rounds: 9, rows: 2300, ..USUAL }.check();
    Case { splits: &splits[..7], rounds: 7, outputs: 3, is_shared: true, ..USUAL }.check();
    Case { splits, rounds: 9, outputs: 2, is_shared: true, ..USUAL }.check();
}

#[test]
fn sets_of_levels() {
    for levels in [2, 255, 256] {
        Case { levels, features: 3, outputs: 2, ..USUAL }.check();
    }
}

#[test]
fn many_shallow_trees() {
    for (outputs, features, most_depth, splits) in
        [(1, 3, 6, &[63, 0, 20][..]), (3, 40, 7, &[127, 9]), (5, 128, 2, &[3]), (2, 5, 1, &[0, 0, 1])]
    {
        Case { outputs, features, most_depth, splits, rounds: 135, rows: 600, ..USUAL }.check();
    }
}

#[test]
fn far_more_features_than_a_row_is_asked_for() {
    for levels in [0, 9] {
        Case { levels, features: 900, rows: 100, rounds: 20, most_depth: 6, splits: &[63, 0, 4], ..USUAL }
            .check();
    }
}
