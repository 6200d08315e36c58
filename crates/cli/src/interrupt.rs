//! Ctrl-C, and the same request from a job scheduler.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

/// The exit status that shells give a command ended by Ctrl-C.
pub const STATUS: u8 = 130;

/// A flag that the first signal raises. A second Ctrl-C ends the process at once.
pub fn watch() -> std::io::Result<Arc<AtomicBool>> {
    let raised = Arc::new(AtomicBool::new(false));
    flag::register_conditional_shutdown(SIGINT, STATUS.into(), raised.clone())?;
    for signal in [SIGINT, SIGTERM] {
        flag::register(signal, raised.clone())?;
    }
    Ok(raised)
}
