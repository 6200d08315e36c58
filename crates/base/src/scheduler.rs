//! Hands out a round's many short jobs so that threads stay awake, and each keeps to the same rows.
//!
//! A round on a small table is a dozen jobs of microseconds each. Waking a thread takes longer than that, and where
//! cores do not share a cache, so does moving a job's rows from one to another.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

/// How long an idle thread spins, and how long until it is left to sleep.
const SPIN: Duration = Duration::from_micros(30);
const PATIENCE: Duration = Duration::from_micros(300);
/// A thread that has had to do over this share of so many items itself goes on alone.
const MOST_OWN_SHARE: f64 = 0.85;
const ITEMS_TO_JUDGE: usize = 200;
const SHORTEST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(128);

thread_local! {
    /// Whether the other threads have work of their own, as in [`side_by_side`], or have no cores to run on.
    static IS_ALONE: Cell<bool> = const { Cell::new(false) };
    static HELP: Cell<Help> = const { Cell::new(Help::NEW) };
}

/// How much the other threads have lately helped this one. Where other processes have their cores, dividing the work
/// only adds to it, so this thread goes on alone for a while, and for longer each time.
#[derive(Clone, Copy)]
struct Help {
    items: usize,
    own_items: usize,
    alone_until: Option<Instant>,
    pause: Duration,
}

impl Help {
    const NEW: Self = Self { items: 0, own_items: 0, alone_until: None, pause: SHORTEST_PAUSE };

    fn count(self, items: usize, own_items: usize) -> Self {
        Self { items: self.items + items, own_items: self.own_items + own_items, ..self }
    }

    fn judge(self, now: Instant) -> Self {
        if self.items < ITEMS_TO_JUDGE {
            self
        } else if self.own_items as f64 > MOST_OWN_SHARE * self.items as f64 {
            Self {
                alone_until: Some(now + self.pause),
                pause: LONGEST_PAUSE.min(4 * self.pause),
                ..Self::NEW
            }
        } else {
            Self::NEW
        }
    }

    fn is_paused(self, now: Instant) -> bool {
        self.alone_until.is_some_and(|end| now < end)
    }
}

fn alone<T>(work: impl FnOnce() -> T) -> T {
    /// The thread outlives a panic.
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            IS_ALONE.set(self.0);
        }
    }
    let _restore = Restore(IS_ALONE.replace(true));
    work()
}

/// The threads among which the caller may divide its work.
pub fn threads() -> usize {
    if IS_ALONE.get() { 1 } else { rayon::current_num_threads() }
}

/// Maps long `items`, each on one thread. They are begun in their order, so the longest should come first.
pub fn side_by_side<T: Send, U: Send>(items: Vec<T>, task: impl Fn(T) -> U + Sync) -> Vec<U> {
    let (count, waiting) = (threads().min(items.len()), Mutex::new(items.into_iter().enumerate()));
    let take_part = || {
        let next = || waiting.lock().unwrap_or_else(PoisonError::into_inner).next();
        alone(|| std::iter::from_fn(next).map(|(at, item)| (at, task(item))).collect())
    };
    let mut results = on_threads(count.max(1), &take_part, &|| true);
    results.sort_unstable_by_key(|(at, _)| *at);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Runs `work`, while the pool's other threads watch for its jobs instead of going to sleep between them.
pub fn keep_awake<T>(work: impl FnOnce() -> T) -> T {
    if threads() == 1 {
        return work();
    }
    let now = Instant::now();
    HELP.set(HELP.get().judge(now));
    if HELP.get().is_paused(now) {
        return alone(work);
    }
    let (caller, done) = (rayon::current_thread_index(), Arc::new(AtomicBool::new(false)));
    // Not in a scope, which would wait for a thread that another process has pushed off its core.
    let watched = done.clone();
    rayon::spawn_broadcast(move |thread| {
        help_until(|| Some(thread.index()) == caller || watched.load(Ordering::Relaxed))
    });
    let result = work();
    done.store(true, Ordering::Relaxed);
    result
}

/// Takes on the pool's jobs until `is_over`, or until there has been none for long.
fn help_until(is_over: impl Fn() -> bool) {
    let mut last_job = Instant::now();
    while !is_over() {
        if rayon::yield_now() == Some(rayon::Yield::Executed) {
            last_job = Instant::now();
        }
        match last_job.elapsed() {
            idle if idle < SPIN => std::hint::spin_loop(),
            idle if idle < PATIENCE => std::thread::yield_now(),
            _ => break,
        }
    }
}

/// One thread's items, with their positions, which idle threads may steal. No two queues share a cache line.
#[repr(align(128))]
struct WorkQueue<T>(Mutex<Waiting<T>>);

struct Waiting<T> {
    items: VecDeque<(usize, T)>,
    /// Whether the owner has come for them.
    begun: bool,
}

impl<T> WorkQueue<T> {
    /// The owner takes from the front. Others take from the back, unless the owner is about to finish.
    fn take(&self, is_own: bool) -> Option<(usize, T)> {
        let mut queue = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        queue.begun |= is_own;
        match is_own {
            true => queue.items.pop_front(),
            false if queue.begun && queue.items.len() < 2 => None,
            false => queue.items.pop_back(),
        }
    }
}

/// Maps `items` on all threads. The first thread gets the first ones, and so on, unless it falls behind.
pub fn spread<T: Send, U: Send>(items: Vec<T>, task: impl Fn(T) -> U + Sync) -> Vec<U> {
    spread_with(items, || (), |(), item| task(item))
}

/// As [`spread`], where each thread that takes part first makes itself some `scratch`.
pub fn spread_with<T: Send, U: Send, S>(
    items: Vec<T>,
    scratch: impl Fn() -> S + Sync,
    task: impl Fn(&mut S, T) -> U + Sync,
) -> Vec<U> {
    let (len, threads) = (items.len(), threads().min(items.len()));
    if threads < 2 {
        let mut scratch = scratch();
        return items.into_iter().map(|item| task(&mut scratch, item)).collect();
    }
    let mut items = items.into_iter().enumerate();
    let queue = |thread: usize| {
        let count = (thread + 1) * len / threads - thread * len / threads;
        WorkQueue(Mutex::new(Waiting { items: items.by_ref().take(count).collect(), begun: false }))
    };
    let (queues, finished): (Vec<_>, _) = ((0..threads).map(queue).collect(), AtomicUsize::new(0));
    let caller = rayon::current_thread_index();
    HELP.set(HELP.get().count(len, 0));
    let take_part = || {
        let (own, mut made, mut results) = (rayon::current_thread_index().unwrap_or(0), None, Vec::new());
        for turn in 0..threads {
            while let Some((at, item)) = queues[(own + turn) % threads].take(turn == 0) {
                results.push((at, task(made.get_or_insert_with(&scratch), item)));
            }
        }
        finished.fetch_add(results.len(), Ordering::Relaxed);
        if caller == Some(own) {
            HELP.set(HELP.get().count(0, results.len()));
        }
        results
    };
    let mut results = on_threads(threads, &take_part, &|| finished.load(Ordering::Relaxed) == len);
    results.sort_unstable_by_key(|(at, _)| *at);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Offers `work` to so many threads, and joins their results.
fn on_threads<U: Send>(
    count: usize,
    work: &(impl Fn() -> Vec<U> + Sync),
    is_over: &(impl Fn() -> bool + Sync),
) -> Vec<U> {
    if count == 1 {
        return work();
    }
    let first = || {
        let results = on_threads(count / 2, work, is_over);
        // `join` would put this thread to sleep.
        help_until(is_over);
        results
    };
    let (mut results, more) = rayon::join(first, || on_threads(count - count / 2, work, is_over));
    results.extend(more);
    results
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::threads::with_threads;

    #[test]
    #[should_panic(expected = "the fifth item")]
    fn a_panic_in_one_task_reaches_the_caller() {
        let task = |item: usize| assert!(item != 4, "the fifth item");
        _ = with_threads(3, || Ok(keep_awake(|| spread((0..9).collect(), task))));
    }

    #[test]
    fn a_thread_that_gets_no_help_pauses_for_longer_each_time_and_forgets_once_it_does() {
        let (now, unhelped) = (Instant::now(), |help: Help| help.count(ITEMS_TO_JUDGE, ITEMS_TO_JUDGE));
        assert!(!Help::NEW.count(10, 10).judge(now).is_paused(now));
        let once = unhelped(Help::NEW).judge(now);
        assert!(once.is_paused(now) && !once.is_paused(now + SHORTEST_PAUSE));
        let twice = unhelped(once).judge(now);
        assert!(twice.is_paused(now + SHORTEST_PAUSE));
        let helped = twice.count(ITEMS_TO_JUDGE, ITEMS_TO_JUDGE / 2).judge(now);
        assert!(!helped.is_paused(now) && helped.pause == SHORTEST_PAUSE);
    }

    #[test]
    fn every_item_is_mapped_once_and_in_order() {
        for (threads, len) in [(1, 5), (2, 0), (2, 1), (2, 9), (3, 2), (5, 64)] {
            let nested =
                |item: usize| spread((0..item).collect(), |inner| inner + 1).into_iter().sum::<usize>();
            let sums =
                with_threads(threads, || Ok(keep_awake(|| spread((0..len).collect(), nested)))).unwrap();
            assert!(sums.into_iter().eq((0..len).map(|item| item * (item + 1) / 2)));
        }
    }
}
