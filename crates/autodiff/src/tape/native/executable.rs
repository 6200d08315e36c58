//! Machine code in memory. Its pages are writable while they are filled and executable afterwards, never both.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use crate::tape::kernel::{Aligned, Slot};

const READ: c_int = 1;
const WRITE: c_int = 2;
const EXECUTE: c_int = 4;
const PRIVATE_AND_ANONYMOUS: c_int = 0x22;

// The standard library links these on Linux.
unsafe extern "C" {
    fn mmap(
        at: *mut c_void,
        len: usize,
        rights: c_int,
        flags: c_int,
        file: c_int,
        offset: i64,
    ) -> *mut c_void;
    fn mprotect(at: *mut c_void, len: usize, rights: c_int) -> c_int;
    fn munmap(at: *mut c_void, len: usize) -> c_int;
}

/// A mapping of `len` bytes from `start`, which this owns and never changes.
#[derive(Debug)]
pub struct Executable {
    start: *mut c_void,
    len: usize,
}

// SAFETY: the mapping belongs to no thread.
unsafe impl Send for Executable {}
// SAFETY: it is only read.
unsafe impl Sync for Executable {}

impl Executable {
    /// Maps the code, unless the system refuses.
    pub fn new(code: &[u8]) -> Option<Self> {
        // SAFETY: a new private mapping touches no existing memory.
        let start = unsafe { mmap(null_mut(), code.len(), READ | WRITE, PRIVATE_AND_ANONYMOUS, -1, 0) };
        let mapping = (start as isize != -1).then(|| Self { start, len: code.len() })?;
        // SAFETY: the mapping is writable and as long as the code, and nothing else refers to it.
        unsafe {
            start.cast::<u8>().copy_from_nonoverlapping(code.as_ptr(), code.len());
            (mprotect(start, code.len(), READ | EXECUTE) == 0).then_some(mapping)
        }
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
            std::mem::transmute::<*mut c_void, Routine>(self.start)(
                arrays.as_ptr(),
                table.as_mut_ptr(),
                first,
                last,
            )
        }
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        // SAFETY: this owns the mapping, and a call borrows it.
        unsafe { munmap(self.start, self.len) };
    }
}
