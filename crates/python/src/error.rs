//! The booster's errors as Python's exceptions.

use std::path::Path;

use lossmith_booster::Error;
use lossmith_losses::LossError;
use pyo3::exceptions::{PyConnectionError, PyKeyboardInterrupt, PyOSError, PyValueError};
use pyo3::prelude::*;

/// Bad input is a `ValueError`, and what the system refuses an `OSError`.
pub fn exception(error: impl Into<Error>) -> PyErr {
    match error.into() {
        Error::File { path, source } | Error::Loss(LossError::File { path, cause: source }) => {
            file_exception(&path, &source)
        }
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        error @ Error::Threads(_) => PyOSError::new_err(error.to_string()),
        error @ Error::Exchange(_) => PyConnectionError::new_err(error.to_string()),
        error => PyValueError::new_err(error.to_string()),
    }
}

/// Given the error's number, Python picks the subclass, such as `FileNotFoundError`.
fn file_exception(path: &Path, cause: &std::io::Error) -> PyErr {
    match cause.raw_os_error() {
        Some(number) => {
            let words = cause.to_string().replace(&format!(" (os error {number})"), "");
            let path = path.as_os_str().to_owned();
            if cfg!(windows) {
                // There it is a Win32 code, which goes in `winerror`. Python derives `errno` from it.
                PyOSError::new_err((0, words, path, number))
            } else {
                PyOSError::new_err((number, words, path))
            }
        }
        None => PyOSError::new_err(format!("{}: {cause}", path.display())),
    }
}
