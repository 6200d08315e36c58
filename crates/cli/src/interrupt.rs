//! Ctrl-C, and the same request from a job scheduler.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;

/// The exit status that shells give a command ended by Ctrl-C.
pub const STATUS: u8 = 130;

/// Signals this close together are one request: `timeout` and other wrappers send theirs twice.
const ECHO: Duration = Duration::from_millis(300);

/// A flag that the first signal raises. A second Ctrl-C ends the process at once.
pub fn watch() -> std::io::Result<Arc<AtomicBool>> {
    let [raised, insistent] = [(); 2].map(|()| Arc::new(AtomicBool::new(false)));
    flag::register_conditional_shutdown(SIGINT, STATUS.into(), insistent.clone())?;
    for signal in [SIGINT, SIGTERM] {
        flag::register(signal, raised.clone())?;
    }
    let watched = raised.clone();
    thread::Builder::new().spawn(move || {
        while !watched.load(Ordering::Relaxed) {
            thread::sleep(ECHO);
        }
        thread::sleep(ECHO);
        insistent.store(true, Ordering::SeqCst);
    })?;
    Ok(raised)
}

/// Makes a write past the limit on a file's size an error, as a full disk is. By default it kills the process.
pub fn survive_file_size_limit() {
    #[cfg(unix)]
    let _ = flag::register(signal_hook::consts::SIGXFSZ, Arc::default());
}
