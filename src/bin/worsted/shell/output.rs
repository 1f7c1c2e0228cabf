//! Shows containers' output, on a thread of its own: a slow reader of ours must not hold up the cluster.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};
use std::{mem, panic};

use worsted::local::Logs;
use worsted::records::{ApplicationId, ContainerId};

use crate::{Failure, say};

/// The way to the thread, which shows notices of type `N`.
pub(crate) struct Printer<N> {
    sender: Sender<N>,
    thread: JoinHandle<Option<io::Error>>,
}

impl<N: Send + 'static> Printer<N> {
    pub(crate) fn spawn(logs: Option<Logs>, show: fn(&mut Output, N)) -> Result<Self, Failure> {
        let (sender, notices) = mpsc::channel();
        let mut output = Output { logs, running: BTreeSet::new(), named: None, broken: None };
        let thread = thread::Builder::new().name("printer".into()).spawn(move || {
            notices.into_iter().for_each(|notice| show(&mut output, notice));
            output.application_ended();
            output.broken
        });
        Ok(Self { sender, thread: thread.map_err(Failure::other)? })
    }

    pub(crate) fn show(&self, notice: N) {
        let _ = self.sender.send(notice);
    }

    /// Waits until all has been shown. Fails if output has been lost.
    pub(crate) fn finish(self) -> Result<(), Failure> {
        drop(self.sender);
        match self.thread.join().unwrap_or_else(|cause| panic::resume_unwind(cause)) {
            // A reader that has seen enough, such as `head`, is no error.
            Some(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(Failure::Other(format!("cannot write to standard output: {error}")))
            }
            _ => Ok(()),
        }
    }
}

pub(crate) struct Output {
    /// `None` on a real cluster, whose nodes keep them.
    pub(crate) logs: Option<Logs>,
    /// The containers that have started and whose output has not been shown.
    running: BTreeSet<ContainerId>,
    /// The application whose log folder was last named.
    named: Option<ApplicationId>,
    /// Why standard output takes no more.
    broken: Option<io::Error>,
}

impl Output {
    pub(crate) fn started(&mut self, container: ContainerId) {
        let application = container.application();
        if self.named.replace(application) != Some(application)
            && let Some(logs) = &self.logs
        {
            say(format_args!("logging to {}", logs.application(application).display()));
        }
        self.running.insert(container);
    }

    /// Shows what the containers that were killed with their application had written.
    pub(crate) fn application_ended(&mut self) {
        mem::take(&mut self.running).into_iter().for_each(|container| self.ended(container));
    }

    /// Shows what the container has written.
    pub(crate) fn ended(&mut self, container: ContainerId) {
        self.running.remove(&container);
        let Some(folder) = self.logs.as_ref().map(|logs| logs.container(container)) else { return };
        for name in [Logs::PROCESS_OUT, "stdout"] {
            if self.broken.is_none() {
                self.broken = copy(&folder.join(name), &mut io::stdout().lock()).err();
            }
        }
        for name in [Logs::PROCESS_ERR, "stderr"] {
            let _ = copy(&folder.join(name), &mut io::stderr().lock());
        }
    }
}

/// Says where an application's logs are, if it has any.
pub(crate) fn point_to(logs: Option<&Logs>, application: ApplicationId) {
    let Some(folder) = logs.map(|logs| logs.application(application)) else {
        return say(format_args!("the nodes have the logs: yarn logs -applicationId {application}"));
    };
    if folder.exists() {
        say(format_args!("the logs are in {}", folder.display()));
    }
}

/// Copies a log as it is now. A container need not have made one, and may have put anything in its place.
fn copy(log: &Path, to: &mut impl Write) -> io::Result<()> {
    let Some(length) = fs::metadata(log).ok().filter(fs::Metadata::is_file).map(|found| found.len()) else {
        return Ok(());
    };
    match File::open(log) {
        Ok(file) => io::copy(&mut file.take(length), to).and_then(|_| to.flush()),
        Err(error) => {
            say(format_args!("cannot read {}: {error}", log.display()));
            Ok(())
        }
    }
}
