//! The real clock.

use std::time::{Duration, Instant, SystemTime};

use crate::records::Timestamp;

/// One reading of both clocks. Time is counted from there, so setting the system's clock does not move it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Clock(Timestamp, Instant);

impl Clock {
    #[expect(clippy::disallowed_methods, reason = "this is the host that says what time it is")]
    pub(crate) fn start() -> Self {
        let since_epoch = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        Self(Timestamp::ZERO + since_epoch, Instant::now())
    }

    pub(crate) fn now(self) -> Timestamp {
        self.0 + self.1.elapsed()
    }

    #[cfg(feature = "hadoop")]
    pub(crate) fn skip(&mut self, time: Duration) {
        self.0 += time;
    }

    /// How long it is until `time`.
    pub(crate) fn until(self, time: Timestamp) -> Duration {
        time.since(self.0).saturating_sub(self.1.elapsed())
    }
}
