//! Large working arrays.

use std::ops::{Deref, DerefMut};

use bytemuck::Pod;

const CACHE_LINE: usize = 64;

/// A zeroed array that starts on a cache line, so that no vector load straddles two.
#[derive(Clone, Debug, Default)]
pub(crate) struct Slab<T> {
    items: Vec<T>,
    skip: usize,
}

impl<T: Pod> Slab<T> {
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

/// Rows are read in scattered order, and with small pages most of those reads would miss the address cache too.
fn prefer_huge_pages<T>(items: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = items.as_mut_ptr().cast::<u8>();
    let skip = start.align_offset(HUGE_PAGE);
    let len = size_of_val(items).saturating_sub(skip) / HUGE_PAGE * HUGE_PAGE;
    if len > 0 {
        #[cfg(target_os = "linux")]
        // SAFETY: the range lies within `items`, and this advice changes no contents. A refusal does no harm.
        unsafe {
            libc::madvise(start.wrapping_add(skip).cast(), len, libc::MADV_HUGEPAGE);
        }
    }
}
