//! Runs the command in a scratch folder, which is also its temporary folder.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use tempfile::TempDir;

pub(crate) struct Scratch(TempDir);

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) status: Option<i32>,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Scratch {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn is_empty(&self) -> bool {
        fs::read_dir(&self.0).unwrap().next().is_none()
    }

    /// `program`, set up so that it and any containers know this folder as `$TMPDIR`.
    pub(crate) fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.0).env("TMPDIR", self.0.path());
        command
    }

    /// `worsted shell`, with `flags` split as a shell would split them.
    pub(crate) fn command(&self, flags: &str) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_worsted"));
        command.arg("shell").args(shlex::split(flags).unwrap());
        command
    }

    pub(crate) fn shell(&self, flags: &str) -> Ran {
        self.command(flags).output().unwrap().into()
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status.code(), out: text(&output.stdout), err: text(&output.stderr) }
    }
}

impl Ran {
    /// Checks the exit status, and that standard error holds each of `said`.
    #[track_caller]
    pub(crate) fn expect(self, status: i32, said: &[&str]) -> Self {
        assert!(
            self.status == Some(status) && said.iter().all(|words| self.err.contains(words)),
            "{said:?}: {self:#?}"
        );
        self
    }

    pub(crate) fn sorted_lines(&self) -> Vec<&str> {
        let mut lines: Vec<_> = self.out.lines().collect();
        lines.sort_unstable();
        lines
    }
}
