//! Turns a request to stop into an interrupt of the cluster.

use std::time::Duration;
use std::{fs, io, process, thread};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::Failure;

/// How long the orderly way may take. It is only ever slow when nobody reads our output.
const PATIENCE: Duration = Duration::from_secs(5);

/// The first signal calls `interrupt`. A second one, or the end of our patience, ends this process with `stopped`, upon which
/// the cluster's watchdog kills whatever still runs.
pub(crate) fn on_stop(interrupt: impl FnOnce() + Send + 'static, stopped: u8) -> Result<(), Failure> {
    listen(interrupt, stopped.into()).map_err(|error| Failure::Other(format!("cannot handle signals: {error}")))
}

fn listen(interrupt: impl FnOnce() + Send + 'static, stopped: i32) -> io::Result<()> {
    let hangup = (!is_hangup_ignored()).then_some(SIGHUP);
    let mut signals = Signals::new([SIGINT, SIGTERM].into_iter().chain(hangup))?;
    thread::Builder::new().name("signals".into()).spawn(move || {
        let mut signals = signals.forever();
        signals.next();
        interrupt();
        let _ = thread::Builder::new().spawn(move || {
            thread::sleep(PATIENCE);
            process::exit(stopped)
        });
        signals.next();
        process::exit(stopped)
    })?;
    Ok(())
}

/// Whether we run under `nohup`, which a handler would defeat. Only Linux tells without `unsafe`.
fn is_hangup_ignored() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| u128::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask & (1 << (SIGHUP - 1)) != 0)
}
