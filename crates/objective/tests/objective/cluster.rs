//! Workers as threads, against one machine.

use std::ops::Range;
use std::sync::{Arc, Barrier, Mutex};

use lossmith_base::{Exchange, ExchangeError};
use lossmith_objective::{Cluster, Order, Rows};

use crate::support::{assert_close, objective, scores, table};

struct Worker {
    rank: usize,
    shared: Arc<(Barrier, Mutex<Vec<Vec<u8>>>)>,
}

impl Exchange for Worker {
    fn gather(&self, mine: Vec<u8>) -> Result<Vec<Vec<u8>>, ExchangeError> {
        let (barrier, messages) = &*self.shared;
        messages.lock().unwrap()[self.rank] = mine;
        barrier.wait();
        let all = messages.lock().unwrap().clone();
        barrier.wait();
        Ok(all)
    }

    fn rank(&self) -> usize {
        self.rank
    }
}

/// Uneven, and one is empty.
const PARTS: [Range<usize>; 3] = [0..10, 10..10, 10..60];

fn on_workers<T: Send>(rows: &Rows, work: impl Fn(&Rows, Range<usize>, &Cluster) -> T + Sync) -> Vec<T> {
    let shared = Arc::new((Barrier::new(PARTS.len()), Mutex::new(vec![Vec::new(); PARTS.len()])));
    let run = |rank: usize| {
        let part = |array: &[f64]| array[PARTS[rank].clone()].to_vec().into();
        let mine = Rows {
            labels: rows.labels.iter().map(|array| part(array)).collect(),
            columns: rows.columns.iter().map(|array| part(array)).collect(),
            weights: rows.weights.as_deref().map(part),
        };
        work(
            &mine,
            PARTS[rank].clone(),
            &Cluster::new(Arc::new(Worker { rank, shared: Arc::clone(&shared) })),
        )
    };
    std::thread::scope(|scope| {
        let workers = [0, 1, 2].map(|rank| scope.spawn(move || run(rank)));
        workers.map(|worker| worker.join().unwrap()).into()
    })
}

#[test]
fn sums_statistics_and_local_groups_match_one_machine() {
    let objective = objective("quantile(f - y, 0.8) * f + mean((mean(f, by=group) - mean(f * y))^2)^2");
    let (mut rows, scores) = (table(&objective, 60, 1, true), scores(60, 2));
    rows.columns[0] = (0..60).map(|row| f64::from(row / 5)).collect();
    let work = |rows: &Rows, range: Range<usize>, cluster: &Cluster| {
        let (scores, mut constants) = (&scores[range], objective.initial_constants());
        objective.refresh_statistics(rows, scores, &mut constants, cluster).unwrap();
        let mut table = objective.table(rows, cluster).unwrap();
        let hessian = table.evaluate(scores, &constants, Order::Hessian).unwrap().hessian.clone();
        (table.mean_loss(scores, &constants).unwrap(), constants, hessian)
    };
    let (mean, constants, hessian) = work(&rows, 0..60, &Cluster::default());
    for (found, range) in on_workers(&rows, work).into_iter().zip(PARTS) {
        assert_close(&[found.0], &[mean], 1e-13, "mean loss");
        assert_eq!(found.1, constants);
        assert_close(&found.2, &hessian[range], 1e-12, "Hessian");
    }
}

#[test]
fn every_worker_refuses_what_spans_workers() {
    for (formula, advice) in
        [("mean(f, by=group)^2", "Partition the table"), ("sum(f, at_least=y)^2", "one worker")]
    {
        let objective = objective(formula);
        let refusal =
            |rows: &Rows, _, cluster: &Cluster| objective.table(rows, cluster).unwrap_err().to_string();
        for message in on_workers(&table(&objective, 60, 1, false), refusal) {
            assert!(message.contains(advice), "{message}");
        }
    }
}
