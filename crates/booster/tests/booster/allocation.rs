//! Prediction of one row allocates nothing.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use lossmith_booster::{Column, Dataset, Features, LearnerKind};

use crate::support::{fit_with, rounds, table};

thread_local! {
    /// Tests run side by side, so each thread counts for itself.
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every request goes to the system's allocator unchanged, and the counter itself never allocates.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller keeps the contract of `alloc`.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the pointer came from the system's allocator, with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn counted<T>(work: impl FnOnce() -> T) -> (T, usize) {
    let before = ALLOCATIONS.get();
    (work(), ALLOCATIONS.get() - before)
}

#[test]
fn a_row_predictor_allocates_only_when_it_is_made() {
    let (x, y) = table(300, 1, |signal, _| (signal + 1.0).clamp(0.0, 2.0).round());
    let kinds: Vec<f64> = x.column(2).iter().map(|x| (x * 3.0).floor()).collect();
    let kind = Column::from_text(kinds.iter().map(|kind| Some(kind.to_string())));
    let features = Features::named([("a", x.column(0).into()), ("kind", kind)]);
    let with_offsets = |count: usize| {
        let features = features.clone().with_column("exposure", vec![2.0; 300]);
        Dataset::new((0..count).fold(features, |features, _| features.with_offset(x.column(3))), &y)
    };
    let with_column = "mu = exposure*exp(f); predict = mu; mu - y*log(mu)";
    for loss in ["huber", "softmax", "normal", "ordinal", "multi_quantile", "squared_log", with_column] {
        for learner in [LearnerKind::Tree, LearnerKind::Linear] {
            let offsets = if loss == "softmax" { 3 } else { 1 };
            let data = with_offsets(offsets);
            let model = fit_with(rounds(5).learner(learner), loss, &data);
            let expected = model.predictor().predict(data.features()).unwrap();
            let (mut predictor, to_make) = counted(|| model.row_predictor());
            assert!(to_make > 0, "the counter is not at work");
            let columns = vec![2.0; model.prediction_columns().count()];
            for (row, expected) in expected.rows().into_iter().enumerate() {
                let offset = vec![x[[row, 3]]; offsets];
                let is_right = || {
                    predictor
                        .predict_with(&[x[[row, 0]], kinds[row]], &offset, &columns)
                        .unwrap()
                        .iter()
                        .eq(expected)
                };
                assert_eq!(counted(is_right), (true, 0), "{loss}, row {row}");
            }
        }
    }
}
