//! Keeps Python from changing an array while Rust reads it in place.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::{Mutex, MutexGuard, PoisonError};

use numpy::PyUntypedArray;
use numpy::npyffi::{_PyArray_GET_ITEM_DATA, NPY_ARRAY_WRITEABLE};
use numpy::prelude::*;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyWeakrefReference;

/// By address, the number of locks on each array that was writeable before the first. Calls overlap, on several
/// threads or from a callback, and only the last to end may release an array.
static LOCKED: Mutex<BTreeMap<usize, usize>> = Mutex::new(BTreeMap::new());

/// Arrays whose memory stays where it is, each with the arrays that it is a view of.
#[derive(Default)]
pub struct Pinned(Vec<PinnedArray>);

struct PinnedArray {
    array: Py<PyUntypedArray>,
    /// NumPy does not resize an array that has a weak reference, even under `refcheck=False`.
    _weak: Py<PyWeakrefReference>,
}

impl Pinned {
    pub fn add(&mut self, array: &Bound<PyUntypedArray>) -> PyResult<()> {
        let _weak = PyWeakrefReference::new(array)?.unbind();
        self.0.push(PinnedArray { array: array.clone().unbind(), _weak });
        match array.getattr(intern!(array.py(), "base"))?.cast() {
            Ok(base) => self.add(base),
            Err(_) => Ok(()),
        }
    }

    /// Makes the arrays read-only, until the result is dropped.
    pub fn lock(&self, py: Python) -> Lock<'_> {
        let mut locked = locked();
        let mut take = |array: &Bound<PyUntypedArray>| {
            let address = array.as_ptr().addr();
            let is_ours = set_writeable(array, false) || locked.contains_key(&address);
            if is_ours {
                *locked.entry(address).or_default() += 1;
            }
            is_ours
        };
        Lock(self.0.iter().map(|pinned| &pinned.array).filter(|array| take(array.bind(py))).collect())
    }
}

/// The arrays that one call keeps read-only. Those that the caller had made so are not among them.
pub struct Lock<'a>(Vec<&'a Py<PyUntypedArray>>);

impl Drop for Lock<'_> {
    fn drop(&mut self) {
        Python::attach(|py| {
            let mut locked = locked();
            for array in &self.0 {
                match locked.entry(array.as_ptr().addr()).and_modify(|locks| *locks -= 1) {
                    Entry::Occupied(locks) if *locks.get() == 0 => {
                        locks.remove();
                        set_writeable(array.bind(py), true);
                    }
                    _ => {}
                }
            }
        });
    }
}

/// Runs `work`, which reads `arrays`, while they are read-only.
pub fn with_locked<T>(
    py: Python,
    arrays: &[&Bound<PyUntypedArray>],
    work: impl FnOnce() -> PyResult<T>,
) -> PyResult<T> {
    let mut pinned = Pinned::default();
    arrays.iter().try_for_each(|array| pinned.add(array))?;
    let _lock = pinned.lock(py);
    work()
}

fn locked() -> MutexGuard<'static, BTreeMap<usize, usize>> {
    LOCKED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Returns whether the array was writeable. NumPy's own `setflags` may refuse to undo itself, as for a view of memory
/// that it does not own.
fn set_writeable(array: &Bound<PyUntypedArray>, writeable: bool) -> bool {
    // SAFETY: this is a live array, and its flags are only touched under the GIL, which a `Bound` holds.
    let flags = unsafe { &mut (*_PyArray_GET_ITEM_DATA(array.as_array_ptr())).flags };
    let was = *flags & NPY_ARRAY_WRITEABLE != 0;
    *flags = if writeable { *flags | NPY_ARRAY_WRITEABLE } else { *flags & !NPY_ARRAY_WRITEABLE };
    was
}
