//! Blocking sockets on which no peer can keep us waiting.

use std::{
    io::{self, ErrorKind, Read, Write},
    net::TcpStream,
    time::{Duration, Instant},
};

/// The time that is left for something.
#[derive(Clone, Copy, Debug)]
pub(super) struct Deadline {
    began: Instant,
    limit: Duration,
}

impl Deadline {
    #[expect(clippy::disallowed_methods, reason = "the network runs on the real clock")]
    pub(super) fn after(limit: Duration) -> Self {
        Self { began: Instant::now(), limit }
    }

    /// `None` once it has passed.
    pub(super) fn left(self) -> Option<Duration> {
        Some(self.limit.saturating_sub(self.began.elapsed())).filter(|left| !left.is_zero())
    }

    /// `stream`, with all of its reads and writes due by this deadline, however slowly the bytes trickle.
    pub(super) const fn on(self, stream: &TcpStream) -> Timed<'_> {
        Timed { stream, deadline: self }
    }
}

pub(super) struct Timed<'a> {
    stream: &'a TcpStream,
    deadline: Deadline,
}

impl Timed<'_> {
    fn left(&self) -> io::Result<Option<Duration>> {
        self.deadline.left().map(Some).ok_or_else(|| ErrorKind::TimedOut.into())
    }
}

impl Read for Timed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.set_read_timeout(self.left()?)?;
        self.stream.read(buffer)
    }
}

impl Write for Timed<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.set_write_timeout(self.left()?)?;
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Bytes from the operating system's random source.
pub(super) fn random<const N: usize>() -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(io::Error::other)?;
    Ok(bytes)
}

/// A text for one login alone.
pub(super) fn nonce() -> io::Result<String> {
    Ok(format!("{:032x}", u128::from_le_bytes(random()?)))
}
