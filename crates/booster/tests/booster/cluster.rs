//! Workers as threads, against one machine.

use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};

use lossmith_base::{Cluster, Exchange, ExchangeError};
use lossmith_booster::{
    Column, Dataset, Features, LearnerKind, Metric, Model, Monotone, Params, Partition, Result, Training,
};
use ndarray::{Array1, Array2, Axis};

use crate::support::{assert_close, assert_mentions, loss, regression, rounds, table};

/// A worker with a channel to and from each worker. When one ends, the others' exchanges fail.
struct Worker {
    rank: usize,
    senders: Vec<Sender<Vec<u8>>>,
    receivers: Mutex<Vec<Receiver<Vec<u8>>>>,
    exchanges: Arc<AtomicUsize>,
}

impl Exchange for Worker {
    fn gather(&self, mine: Vec<u8>) -> Result<Vec<Vec<u8>>, ExchangeError> {
        self.exchanges.fetch_add(usize::from(self.rank == 0), Ordering::Relaxed);
        self.senders.iter().for_each(|sender| drop(sender.send(mine.clone())));
        let receive = |from: &Receiver<_>| from.recv().map_err(|_| ExchangeError("a worker left".into()));
        self.receivers.lock().unwrap().iter().map(receive).collect()
    }

    fn rank(&self) -> usize {
        self.rank
    }
}

/// Each worker's result, and the number of exchanges.
fn on_workers<T: Send>(count: usize, work: impl Fn(usize, Cluster) -> T + Sync) -> (Vec<T>, usize) {
    let (exchanges, mut senders) = (Arc::new(AtomicUsize::new(0)), vec![Vec::new(); count]);
    let connect = |to: &mut Vec<_>| {
        let (sender, receiver) = channel();
        to.push(sender);
        receiver
    };
    let receivers: Vec<Vec<_>> = (0..count).map(|_| senders.iter_mut().map(connect).collect()).collect();
    let results = std::thread::scope(|scope| {
        let start = |(rank, (senders, receivers))| {
            let worker =
                Worker { rank, senders, receivers: Mutex::new(receivers), exchanges: exchanges.clone() };
            let work = &work;
            scope.spawn(move || work(rank, Cluster::new(Arc::new(worker))))
        };
        let threads: Vec<_> = senders.into_iter().zip(receivers).enumerate().map(start).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    (results, exchanges.load(Ordering::Relaxed))
}

/// Where the partitions end, in hundredths of the table, and the worker of each.
type Layout = &'static [(usize, usize)];

const HALVES: Layout = &[(50, 0), (100, 1)];
const INTERLEAVED: Layout = &[(13, 2), (13, 0), (41, 1), (47, 2), (90, 0), (100, 1)];
const LAYOUTS: [Layout; 5] =
    [&[(100, 0)], HALVES, &[(0, 0), (1, 1), (100, 2)], &[(100, 0), (100, 1)], INTERLEAVED];

fn workers(layout: Layout) -> usize {
    layout.iter().map(|&(_, worker)| worker + 1).max().unwrap()
}

fn share(data: &Dataset, layout: Layout, rank: usize) -> Dataset<'static> {
    let end = |index: usize| layout[index].0 * data.rows() / 100;
    let range = |index: usize| index.checked_sub(1).map_or(0, end)..end(index);
    let mine: Vec<(usize, Range<usize>)> = (0..layout.len())
        .filter(|&index| layout[index].1 == rank)
        .map(|index| (index, range(index)))
        .collect();
    let rows: Vec<usize> = mine.iter().flat_map(|(_, rows)| rows.clone()).collect();
    let partitions = mine.iter().map(|(index, rows)| Partition { index: *index, rows: rows.len() });
    data.take(&rows).unwrap().with_partitions(partitions.collect())
}

/// Each worker's result of a fit that also validates on its training rows.
fn fit_on(layout: Layout, params: &Params, text: &str, data: &Dataset) -> Vec<Result<Model>> {
    let fit = |rank, cluster| {
        let (mine, booster, loss) = (share(data, layout, rank), params.clone().build()?, loss(text));
        booster.training(&loss, &mine).validation("again", &mine).cluster(cluster).run()
    };
    on_workers(workers(layout), fit).0
}

#[track_caller]
fn assert_same_models(found: Vec<Result<Model>>, expected: &Model, data: &Dataset, what: &str) {
    let found: Vec<Model> =
        found.into_iter().map(|model| model.unwrap_or_else(|error| panic!("{what}: {error}"))).collect();
    assert!(found.iter().all(|model| model.to_json() == found[0].to_json()), "{what}: the workers differ");
    let raw = |model: &Model| model.predictor().raw(data.features()).unwrap();
    assert_close(&raw(&found[0]), &raw(expected), 1e-5, what);
    for (found, expected) in found[0].history().curves.iter().zip(&expected.history().curves) {
        assert_close(&found.values, &expected.values, 1e-5, what);
    }
}

#[track_caller]
fn assert_as_on_one_machine(params: Params, text: &str, data: &Dataset) {
    let (booster, loss) = (params.clone().build().unwrap(), loss(text));
    let expected = booster.training(&loss, data).validation("again", data).run().unwrap();
    for layout in LAYOUTS {
        assert_same_models(
            fit_on(layout, &params, text, data),
            &expected,
            data,
            &format!("{text} on {layout:?}"),
        );
    }
}

/// Sorted by the first feature, so that no two partitions are alike.
fn sorted((x, y): (Array2<f64>, Array1<f64>)) -> (Array2<f64>, Array1<f64>) {
    let mut order: Vec<usize> = (0..y.len()).collect();
    order.sort_by(|&a, &b| x[[a, 0]].total_cmp(&x[[b, 0]]));
    (x.select(Axis(0), &order), y.select(Axis(0), &order))
}

fn small() -> Params {
    rounds(5).max_depth(3).learning_rate(0.3).min_child_samples(20)
}

#[test]
fn each_kind_of_loss_gives_the_model_of_one_machine() {
    let (x, y) = sorted(table(1000, 1, |signal, random| (0.5 * signal + 0.3 * random.normal()).exp()));
    for text in [
        "squared",
        "absolute",
        "gamma",
        "squared_log",
        "adaptive_huber",
        "normal",
        "multi_quantile",
        "shape = exp(f[0]); rate = exp(f[1]); rate*y - shape*log(rate*y) + lgamma(shape)",
        "s = learn(0); (r/exp(s))^2/2 + s",
        "r^2 + 3*(mean(f) - 1)^2",
        "-mean((f - mean(f))*y)/sqrt(mean((f - mean(f))^2))",
    ] {
        assert_as_on_one_machine(small(), text, &Dataset::new(&x, &y));
    }
}

#[test]
fn each_control_gives_the_model_of_one_machine() {
    let (mut x, y) = sorted(regression(1000, 2));
    x.column_mut(1).iter_mut().take(500).for_each(|value| *value = f64::NAN);
    let weights: Vec<f64> = (0..1000).map(|row| f64::from(row % 4 * i32::from(row > 130))).collect();
    let data = Dataset::new(&x, &y).with_weights(weights).with_offset(x.column(3));
    for params in [
        small().subsample(0.6).colsample_bynode(0.5),
        small().max_depth(0).max_leaves(12),
        small().learner(LearnerKind::Linear),
        rounds(3).learner(LearnerKind::Linear).learning_rate(1.0),
        small().monotone_constraints(Monotone::ByPosition(vec![1, 0, -1, 0])),
        small().n_estimators(200).learning_rate(2.5).early_stopping_rounds(3),
    ] {
        for text in ["squared", "log_cosh"] {
            assert_as_on_one_machine(params.clone(), text, &data);
        }
    }
}

#[test]
fn sampled_splits_and_edges_do_not_depend_on_who_holds_a_row() {
    let (x, y) = sorted(regression(60_000, 3));
    assert_as_on_one_machine(rounds(3), "pseudo_huber", &Dataset::new(&x, &y));
}

#[test]
fn a_worker_may_lack_classes_and_levels() {
    let (x, y) = sorted(regression(1000, 4));
    let name = |value: f64, count: f64| Some(format!("level {}", (value * count) as u32));
    let features = || {
        let town = Column::from_text(x.column(0).iter().map(|&value| name(value, 12.0)));
        Features::named([("town", town), ("size", x.column(1).into())])
    };
    for (text, count) in [("logistic", 2.0), ("softmax", 4.0), ("ordinal", 4.0)] {
        let labels = (0..1000).map(|row| name((x[[row, 0]] + 0.05 * y[row]).clamp(0.0, 0.99), count));
        assert_as_on_one_machine(small(), text, &Dataset::new(features(), Column::from_text(labels)));
    }
}

#[test]
fn a_worker_without_values_need_not_know_that_they_are_text() {
    let text = || Column::from_text(["a", "b", "c"].repeat(10).into_iter().map(Some));
    let full = Dataset::new(Features::named([("town", text())]), text());
    let nothing = || Column::from(Vec::<f64>::new());
    let empty = Dataset::new(Features::named([("town", nothing())]), nothing());
    let booster = rounds(3).build().unwrap();
    let fit = |rank: usize, cluster| {
        let data = [&empty, &full][rank];
        booster.training(None, data).cluster(cluster).run()
    };
    assert_same_models(on_workers(2, fit).0, &booster.fit(&loss("softmax"), &full).unwrap(), &full, "text");
}

#[test]
fn groups_work_on_one_worker_each_and_are_refused_across_workers() {
    let (x, y) = table(1000, 5, |signal, _| (signal + 2.0).floor().max(0.0));
    let in_groups_of = |size: usize| {
        Dataset::new(&x, &y)
            .with_column("group", Column::from_text((0..1000).map(|row| Some((row / size).to_string()))))
    };
    for text in ["pairwise", "(mean(f, by=group) - y)^2 + r^2"] {
        assert_as_on_one_machine(small(), text, &in_groups_of(10));
    }
    for (text, advice) in
        [("pairwise", "Partition the table"), ("log(sum(exp(f), at_least=y)) - f", "one machine")]
    {
        for result in fit_on(HALVES, &small(), text, &in_groups_of(300)) {
            assert_mentions(&result.unwrap_err().to_string(), &[advice]);
        }
    }
}

#[test]
fn one_workers_bad_row_ends_all_and_is_named_by_partition() {
    let (x, mut y) = table(1000, 6, |signal, _| signal.exp());
    y[415] = -1.0;
    for text in ["poisson", "(f - log(y))^2"] {
        let errors = fit_on(INTERLEAVED, &small(), text, &Dataset::new(&x, &y));
        let errors: Vec<String> = errors.into_iter().map(|result| result.unwrap_err().to_string()).collect();
        assert_mentions(&errors[2], &["training partition 3, row 5 ", "y = -1"]);
    }
}

#[test]
fn a_checkpoint_resumes_on_other_workers() {
    let ((x, y), loss) = (sorted(regression(12_000, 7)), loss("huber"));
    let (data, booster) = (Dataset::new(&x, &y), rounds(8).subsample(0.8).build().unwrap());
    fn watch<'a>(training: Training<'a>, data: &'a Dataset) -> Training<'a> {
        training.validation("again", data).metric(Metric::Rmse)
    }
    let broken = |rank, cluster| {
        let (mine, mut latest) = (share(&data, INTERLEAVED, rank), None);
        let training = watch(booster.training(&loss, &mine), &mine).cluster(cluster).on_round(|round| {
            latest = round.checkpoint().ok();
            if (rank, round.done()) == (1, 4) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        assert!(training.run().is_err() || rank == 1);
        latest.unwrap()
    };
    let checkpoint = on_workers(3, broken).0.remove(0);
    assert_eq!(checkpoint.rounds(), 4);
    let resume = |rank, cluster| {
        let mine = share(&data, HALVES, rank);
        watch(booster.training(&loss, &mine), &mine).resume(&checkpoint).cluster(cluster).run()
    };
    let unbroken = watch(booster.training(&loss, &data), &data).run().unwrap();
    assert_same_models(on_workers(2, resume).0, &unbroken, &data, "resumed");
}

#[test]
fn a_tree_takes_one_exchange_a_level_and_a_few_more() {
    let (x, y) = regression(2000, 8);
    let exchanges = |params: Params| {
        let booster = params.build().unwrap();
        let fit = |rank, cluster| {
            let (mine, loss) = (share(&Dataset::new(&x, &y), HALVES, rank), loss("squared"));
            booster.training(&loss, &mine).cluster(cluster).run().unwrap()
        };
        on_workers(2, fit).1
    };
    for depth in [2, 6] {
        let each = (exchanges(rounds(11).max_depth(depth)) - exchanges(rounds(1).max_depth(depth))) / 10;
        assert!(each <= depth + 3, "{each} exchanges for a tree of depth {depth}");
    }
}
