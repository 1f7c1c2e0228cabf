//! Running the Java programs beside this file.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{Child, ChildStdout, Command, Stdio},
    sync::LazyLock,
};

static CLASSES: LazyLock<String> = LazyLock::new(|| {
    let built = Command::new(here("java/build")).stderr(Stdio::inherit()).output().unwrap();
    assert!(built.status.success(), "the Java programs cannot be built");
    String::from_utf8(built.stdout).unwrap()
});

pub(crate) fn here(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/hadoop").join(name)
}

/// A command that runs in `folder`, with `conf` on its class path. Its log goes to `folder/java.log`.
pub(crate) fn command(folder: &Path, conf: &Path, level: &str) -> Command {
    // A hosts file of its own keeps it away from DNS.
    let (hosts, host) = (folder.join("hosts"), Command::new("hostname").output().unwrap().stdout);
    fs::write(&hosts, [b"127.0.0.1 localhost ", &host[..]].concat()).unwrap();
    let [folder_name, hosts] = [folder, &hosts].map(Path::display);
    let quick = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -Xmx1g";
    let options = format!("{quick} -Dlevel={level} -Djava.io.tmpdir={folder_name} -Djdk.net.hosts.file={hosts}");
    let mut command = Command::new("java");
    command.args(options.split(' ')).arg("-cp").arg(format!("{}:{}", conf.display(), *CLASSES)).current_dir(folder);
    command.env("TEST_OPTIONS", options).env("TEST_CLASSES", &*CLASSES);
    command.stderr(fs::File::create(folder.join("java.log")).unwrap());
    command
}

/// A Java program that says a line, and then waits for one.
pub(crate) struct Java {
    child: Child,
    lines: BufReader<ChildStdout>,
    log: PathBuf,
}

impl Java {
    pub(crate) fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let log = command.get_current_dir().unwrap().join("java.log");
        Self { lines: BufReader::new(child.stdout.take().unwrap()), child, log }
    }

    #[track_caller]
    pub(crate) fn hear(&mut self) -> String {
        let mut line = String::new();
        let has_ended = self.lines.read_line(&mut line).unwrap() == 0;
        assert!(!has_ended, "Java has ended:\n{}", fs::read_to_string(&self.log).unwrap_or_default());
        line.trim_end().to_owned()
    }

    pub(crate) fn say(&mut self, line: &str) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{line}").unwrap();
    }
}

impl Drop for Java {
    /// Each program halts at the end of its input, when it next reads that.
    fn drop(&mut self) {
        if std::thread::panicking() {
            let _ = self.child.kill();
        }
        let _ = self.child.wait();
    }
}
