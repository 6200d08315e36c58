//! Machine code in memory. Its pages are writable while they are filled and executable afterwards, never both.

use memmap2::{Mmap, MmapMut};

use crate::tape::kernel::{Aligned, Slot};

#[derive(Debug)]
pub struct Executable(Mmap);

impl Executable {
    /// Maps the code, unless the system refuses.
    pub fn new(code: &[u8]) -> Option<Self> {
        let mut pages = MmapMut::map_anon(code.len()).ok()?;
        pages.copy_from_slice(code);
        pages.make_exec().ok().map(Self)
    }

    /// Runs passes from the row `first` while they start no later than `last`. Returns the row that it stopped at.
    ///
    /// # Safety
    /// The code must be a routine for this processor. `arrays` and `table` must be those that it was compiled for,
    /// and each array that is not uniform must hold a whole pass from `last`, which must not be below `first`.
    #[inline]
    pub unsafe fn call(&self, arrays: &[Slot], table: &mut [Aligned], first: usize, last: usize) -> usize {
        type Routine = unsafe extern "sysv64" fn(*const Slot, *mut Aligned, usize, usize) -> usize;
        debug_assert!(first <= last);
        // SAFETY: the caller's promise.
        unsafe {
            let routine = std::mem::transmute::<*const u8, Routine>(self.0.as_ptr());
            routine(arrays.as_ptr(), table.as_mut_ptr(), first, last)
        }
    }
}
