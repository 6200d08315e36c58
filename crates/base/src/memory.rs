//! Large working arrays, and their reuse.

use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use bytemuck::Pod;

const CACHE_LINE: usize = 64;

/// A zeroed array that starts on a cache line, so that no vector load straddles two.
#[derive(Clone, Debug, Default)]
pub struct Slab<T> {
    items: Vec<T>,
    skip: usize,
}

impl<T: Pod> Slab<T> {
    /// So many zeros.
    pub fn zeroed(len: usize) -> Self {
        let mut items: Vec<T> = bytemuck::zeroed_vec(len + CACHE_LINE);
        let skip = items.as_ptr().align_offset(CACHE_LINE).min(CACHE_LINE);
        items.truncate(skip + len);
        prefer_huge_pages(&mut items);
        Self { items, skip }
    }
}

impl<T: Pod> From<Vec<T>> for Slab<T> {
    fn from(items: Vec<T>) -> Self {
        let mut slab = Self::zeroed(items.len());
        slab.copy_from_slice(&items);
        slab
    }
}

impl<T> Deref for Slab<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.items[self.skip..]
    }
}

impl<T> DerefMut for Slab<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.items[self.skip..]
    }
}

/// Buffers that are free to be used again. A thread gets those that it had last, which are still in its cache.
pub struct Spares<T>(Vec<Shelf<T>>);

/// No two threads' locks share a cache line.
#[repr(align(128))]
struct Shelf<T>(Mutex<Vec<T>>);

impl<T: Default> Default for Spares<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Default> Spares<T> {
    /// An empty shelf for each thread of the current pool.
    pub fn new() -> Self {
        Self((0..rayon::current_num_threads()).map(|_| Shelf(Mutex::default())).collect())
    }

    /// A free buffer, or else a new one.
    pub fn take(&self) -> T {
        self.shelves().find_map(|mut shelf| shelf.pop()).unwrap_or_default()
    }

    /// Gives a buffer back.
    pub fn put(&self, buffer: T) {
        self.shelves().next().expect("a pool has a thread").push(buffer);
    }

    /// Every thread's shelf, starting with this one's.
    fn shelves(&self) -> impl Iterator<Item = MutexGuard<'_, Vec<T>>> {
        let (before, from_own) = self.0.split_at(rayon::current_thread_index().unwrap_or(0) % self.0.len());
        from_own.iter().chain(before).map(|shelf| shelf.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

/// Rows are read in scattered order, and with small pages most of those reads would miss the address cache too.
fn prefer_huge_pages<T>(items: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = items.as_mut_ptr().cast::<u8>();
    let skip = start.align_offset(HUGE_PAGE);
    let len = size_of_val(items).saturating_sub(skip) / HUGE_PAGE * HUGE_PAGE;
    if len > 0 {
        debug_assert!(skip + len <= size_of_val(items));
        #[cfg(target_os = "linux")]
        // SAFETY: the range lies within `items`, and this advice changes no contents. A refusal does no harm.
        unsafe {
            libc::madvise(start.wrapping_add(skip).cast(), len, libc::MADV_HUGEPAGE);
        }
    }
}
