use std::{
    fmt,
    sync::{Arc, Mutex, PoisonError},
};

use super::{Request, Service, Transport};
use crate::records::Timestamp;

/// A cloneable handle by which several threads call one machine. It implements the machine's protocols.
///
/// ```
/// use std::{sync::mpsc, thread};
/// use worsted::protocol::{ClientProtocol, Machine, Shared};
/// use worsted::records::Timestamp;
/// use worsted::rm::{ResourceManager, RmConfig};
/// use worsted::{scheduler::Fifo, token::Secret};
///
/// let clock = || Timestamp::from_millis(1_000);
/// let rm = ResourceManager::new(RmConfig::default(), Fifo::new(), Secret::from_seed(1), clock())?;
/// let (wake, woken) = mpsc::channel();
/// let rm = Shared::new(rm, clock, move || _ = wake.send(()));
///
/// let mut handle = rm.clone();
/// let client = thread::spawn(move || handle.new_application("alice"));
/// woken.recv()?;
/// let outputs: Vec<_> = rm.with(|rm, _now| std::iter::from_fn(|| rm.poll_output()).collect());
/// assert_eq!(client.join().unwrap()?.id.number(), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Shared<M>(Arc<Inner<M>>);

struct Inner<M> {
    machine: Mutex<M>,
    clock: Box<dyn Fn() -> Timestamp + Send + Sync>,
    wake: Box<dyn Fn() + Send + Sync>,
}

impl<M> Shared<M> {
    /// Shares `machine`. Calls take their time from `clock`. After each, and outside the lock, `wake` tells the
    /// host's own thread to look for outputs and for a new deadline.
    pub fn new(
        machine: M,
        clock: impl Fn() -> Timestamp + Send + Sync + 'static,
        wake: impl Fn() + Send + Sync + 'static,
    ) -> Self {
        Self(Arc::new(Inner { machine: Mutex::new(machine), clock: Box::new(clock), wake: Box::new(wake) }))
    }

    /// Runs `drive` on the machine with the present time. It holds the lock, so it must not use another handle.
    pub fn with<T>(&self, drive: impl FnOnce(&mut M, Timestamp) -> T) -> T {
        // A panic in one thread's `drive` does not take the machine from the others.
        let mut machine = self.0.machine.lock().unwrap_or_else(PoisonError::into_inner);
        drive(&mut machine, (self.0.clock)())
    }
}

impl<M: Service> Transport<M::Call> for Shared<M> {
    fn send(&mut self, call: M::Call) -> <M::Call as Request>::Reply {
        let reply = self.with(|machine, now| machine.handle_call(now, call));
        (self.0.wake)();
        reply
    }
}

impl<M> Clone for Shared<M> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<M> fmt::Debug for Shared<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Shared").finish_non_exhaustive()
    }
}
