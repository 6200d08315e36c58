//! Thread pools, and a division of rows that does not depend on their size.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use rayon::ThreadPool;

use crate::{Error, Result};

static MAY_EXCEED_CORES: AtomicBool = AtomicBool::new(false);

/// Lets the whole process have more threads than cores, so that tests on a small machine can try many.
pub fn allow_more_threads_than_cores() {
    MAY_EXCEED_CORES.store(true, Ordering::Relaxed);
}

/// The number of threads that `n_jobs` asks for, but no more than the process has cores. Left at 0, it obeys
/// `OMP_NUM_THREADS`, by which joblib and batch schedulers keep their workers from each taking every core.
pub fn thread_count(n_jobs: i32) -> usize {
    if n_jobs == 1 || (n_jobs > 0 && MAY_EXCEED_CORES.load(Ordering::Relaxed)) {
        return n_jobs as usize;
    }
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    if n_jobs > 0 {
        return cores.min(n_jobs as usize);
    }
    if n_jobs == 0 {
        let limit = std::env::var("OMP_NUM_THREADS").ok().and_then(|setting| outermost_threads(&setting));
        return limit.map_or(cores, |limit| limit.min(cores));
    }
    cores.saturating_sub(n_jobs.unsigned_abs() as usize - 1).max(1)
}

/// OpenMP takes a list, with one number for each level of nesting.
fn outermost_threads(setting: &str) -> Option<usize> {
    setting.split(',').next()?.trim().parse().ok().filter(|&threads| threads > 0)
}

/// A pool, and the process whose threads it has.
struct OwnedPool {
    process: u32,
    pool: Option<ThreadPool>,
}

impl Drop for OwnedPool {
    fn drop(&mut self) {
        if self.process != std::process::id() {
            // After a fork the threads are gone, and the pool's locks may be held for ever.
            std::mem::forget(self.pool.take());
        }
    }
}

thread_local! {
    /// Starting threads takes as long as predicting a thousand rows, so each caller keeps its last pool.
    static LAST_POOL: Cell<Option<OwnedPool>> = const { Cell::new(None) };
}

/// Runs `work` in a pool of the caller's own: rayon's global pool would hang in a forked process.
pub fn with_threads<T: Send>(threads: usize, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    // Kernels cannot fail, so a level that is misspelled is refused before they start.
    crate::simd::best_level()?;
    let process = std::process::id();
    let last = LAST_POOL.take().filter(|last| last.process == process).and_then(|mut last| last.pool.take());
    let pool = match last.filter(|pool| pool.current_num_threads() == threads) {
        Some(pool) => pool,
        None => rayon::ThreadPoolBuilder::new().num_threads(threads).build()?,
    };
    let result = pool.install(work);
    LAST_POOL.set(Some(OwnedPool { process, pool: Some(pool) }));
    result
}

/// The caller's flag that asks a fit to stop.
#[derive(Clone, Copy, Debug, Default)]
pub struct Interrupt<'a>(pub Option<&'a AtomicBool>);

impl Interrupt<'_> {
    /// Whether the caller has asked.
    pub fn is_raised(self) -> bool {
        self.0.is_some_and(|flag| flag.load(Ordering::Relaxed))
    }

    /// [`Error::Interrupted`] if the caller has asked.
    pub fn check(self) -> Result<()> {
        if self.is_raised() { Err(Error::Interrupted) } else { Ok(()) }
    }
}

/// Rows in a block, which stays in the first-level cache through all stages of a pass.
pub const BLOCK: usize = 512;

/// The length of the spans that threads take. Floating-point sums are made span by span and added in order,
/// and this length depends on the number of rows alone, so that results are the same at any thread count.
pub fn span_len(rows: usize) -> usize {
    let wanted = (rows / 2048).clamp(1, (rows >> 16).max(32));
    let spans = 1 << wanted.ilog2();
    rows.div_ceil(spans).max(1).next_multiple_of(64)
}

/// Cuts `range` into consecutive pieces of `len` rows.
pub fn pieces(range: Range<usize>, len: usize) -> impl Iterator<Item = Range<usize>> + Clone {
    let end = range.end;
    range.step_by(len).map(move |start| start..end.min(start + len))
}

/// The spans of a table.
pub fn spans(rows: usize) -> Vec<Range<usize>> {
    pieces(0..rows, span_len(rows)).collect()
}

/// Regroups whole columns, each with its piece length, into one list of slices for each piece of rows.
pub fn by_piece<'a, T>(
    columns: impl IntoIterator<Item = (&'a mut [T], usize)>,
    count: usize,
) -> Vec<Vec<&'a mut [T]>> {
    let mut grouped: Vec<Vec<&mut [T]>> = (0..count).map(|_| Vec::new()).collect();
    for (column, len) in columns {
        for (group, piece) in grouped.iter_mut().zip(column.chunks_mut(len)) {
            group.push(piece);
        }
    }
    grouped
}

/// For each span, its slice of every output of a flat, output-major array.
pub fn by_span<T>(flat: &mut [T], rows: usize) -> Vec<Vec<&mut [T]>> {
    let len = span_len(rows);
    by_piece(flat.chunks_mut(rows.max(1)).map(|output| (output, len)), rows.div_ceil(len))
}

/// Adds up the lists that the spans returned, in order.
pub fn add_in_order<'a>(len: usize, parts: impl Iterator<Item = &'a [f64]>) -> Vec<f64> {
    let mut total = vec![0.0; len];
    for part in parts {
        total.iter_mut().zip(part).for_each(|(total, part)| *total += part);
    }
    total
}
