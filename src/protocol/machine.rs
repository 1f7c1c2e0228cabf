use super::Request;
use crate::records::Timestamp;

/// A state machine that a host drives. It has no clock and does no I/O.
///
/// After any call into the machine, take its outputs and ask for its next deadline. A host that does so late sees
/// outputs late, and nothing worse. Time never runs backwards: an earlier `now` counts as the latest one given.
pub trait Machine {
    /// What the host tells the machine, such as the outcome of an output.
    type Input;
    /// What the machine wants done.
    type Output;

    /// Tells the machine that something has happened.
    fn handle_input(&mut self, now: Timestamp, input: Self::Input);

    /// The next thing that the machine wants done, in order.
    fn poll_output(&mut self) -> Option<Self::Output>;

    /// When [`handle_timeout`](Self::handle_timeout) is next needed.
    fn poll_timeout(&self) -> Option<Timestamp>;

    /// Fires every timer that is due. Nothing else fires timers.
    fn handle_timeout(&mut self, now: Timestamp);
}

/// A machine that also answers calls: a ResourceManager or a NodeManager.
pub trait Service: Machine {
    /// The calls that it serves.
    type Call: Request;

    /// Answers one call.
    fn handle_call(&mut self, now: Timestamp, call: Self::Call) -> <Self::Call as Request>::Reply;
}
