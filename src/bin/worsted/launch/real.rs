//! Runs a framework with real processes, and follows the edits to its file.

use std::fs;
use std::path::Path;
use std::time::Duration;

use worsted::apps::launcher::{Description, ExitType, Framework, Notice, Outcome, TaskState, Update};
use worsted::hadoop::YarnConfig;
use worsted::local::{LocalCluster, Logs};
use worsted::records::{millis, secs};

use super::file::DescriptionFile;
use super::layout::Layout;
use super::runner::{Progress, Runner};
use super::{Flags, summarise};
use crate::shell::embedded;
use crate::shell::output::{self, Output, Printer};
use crate::{Failure, say, yarn};

/// How often the file is looked at.
const LOOK: Duration = millis(100);
/// The exit status if a signal has to end this process.
const STOPPED: u8 = ExitType::NonTransient.process_status();

#[allow(clippy::large_enum_variant, reason = "nearly all are notices")]
enum Line {
    Notice(Notice),
    Own(String),
}

struct Launch {
    file: DescriptionFile,
    /// `None` on a real cluster.
    layout: Option<Layout>,
    logs: Option<Logs>,
    printer: Printer<Line>,
    /// What was last said of the description's fit to the cluster.
    notes: Vec<String>,
}

pub(super) fn run(
    flags: &Flags,
    folder: &Path,
    file: DescriptionFile,
    layout: Layout,
    framework: &Framework,
) -> Result<Outcome, Failure> {
    let builder = layout.apply(LocalCluster::builder()).folder(folder);
    let cluster = embedded::start(builder, STOPPED)?;
    let mut launch = Launch::new(file, Some(layout), Some(cluster.logs()))?;
    let run = cluster.launch(launch.prepare(framework, cluster.folder())?);
    launch.run(Runner::Local(cluster, run), flags)
}

pub(super) fn run_on_yarn(
    flags: &Flags,
    config: YarnConfig,
    file: DescriptionFile,
    framework: &Framework,
) -> Result<Outcome, Failure> {
    let missing = || Failure::Usage("a real cluster needs --shared_dir, a folder that its nodes share".into());
    let folder = std::path::absolute(flags.shared_dir.as_ref().ok_or_else(missing)?).map_err(Failure::other)?;
    let yarn = yarn::connect(config.shared_folder(&folder), STOPPED)?;
    let mut launch = Launch::new(file, None, None)?;
    let run = yarn.launch(launch.prepare(framework, &folder)?).map_err(Failure::other)?;
    launch.run(Runner::Yarn(yarn, run), flags)
}

impl Launch {
    fn new(file: DescriptionFile, layout: Option<Layout>, logs: Option<Logs>) -> Result<Self, Failure> {
        Ok(Self { file, layout, printer: Printer::spawn(logs.clone(), show)?, logs, notes: Vec::new() })
    }

    /// The framework as it is to run, with its tasks' store in `folder`.
    fn prepare(&mut self, framework: &Framework, folder: &Path) -> Result<Framework, Failure> {
        let root = folder.join("store").to_string_lossy().into_owned();
        let framework = framework.clone().configure(|settings| settings.store_root = root.into());
        let store = framework.user_store();
        fs::create_dir_all(&store).map_err(|error| Failure::Other(format!("cannot make {store}: {error}")))?;
        self.adapt(&framework, framework.description().clone()).map_err(Failure::Other)
    }

    fn run(mut self, mut run: Runner, flags: &Flags) -> Result<Outcome, Failure> {
        let outcome = self.see_through(&mut run, flags.time_limit.map(secs));
        let (framework, application) = (run.framework().clone(), run.finish());
        let printed = self.printer.finish();
        let outcome = outcome?;
        summarise(&framework, &outcome);
        application.into_iter().for_each(|application| output::point_to(self.logs.as_ref(), application));
        printed.map(|()| outcome)
    }

    fn see_through(&mut self, run: &mut Runner, limit: Option<Duration>) -> Result<Outcome, Failure> {
        let mut deadline = limit.map(|limit| run.now() + limit);
        loop {
            match run.advance(LOOK, |notice| self.printer.show(Line::Notice(notice)))? {
                Progress::Over(outcome) => return Ok(outcome),
                Progress::Running => {}
                Progress::Interrupted => self.stop(run, "on a signal"),
            }
            if deadline.take_if(|deadline| run.now() >= *deadline).is_some() {
                self.stop(run, "at the --time_limit");
            }
            if self.file.is_edited() {
                let words = self.take_edit(run).unwrap_or_else(|fault| format!("the edit is not taken: {fault}"));
                self.printer.show(Line::Own(words));
            }
        }
    }

    fn stop(&self, run: &mut Runner, when: &str) {
        self.printer.show(Line::Own(format!("stopping {when}")));
        run.stop();
    }

    /// Returns what has come of the edit, in words.
    fn take_edit(&mut self, run: &mut Runner) -> Result<String, String> {
        let description = self.file.read(&|line| self.printer.show(Line::Own(line)))?;
        let edited = self.adapt(run.framework(), description)?;
        let update = run.update(edited);
        let description = run.framework().description();
        let numbers: Vec<_> =
            description.task_roles.iter().map(|(name, role)| format!("{name} {}", role.task_number)).collect();
        let resized = format!("the edit is taken, and the numbers of tasks are: {}", numbers.join(", "));
        Ok(match update {
            Update::Resized => resized,
            Update::OnlyResized => format!("{resized}; its other changes need a new version, which starts all afresh"),
            Update::Upgraded => format!("the edit is taken: starting afresh with version {}", description.version),
            Update::Stopped => "the edit is taken: stopping, as the executionType is STOP".to_owned(),
        })
    }

    fn adapt(&mut self, framework: &Framework, mut description: Description) -> Result<Framework, String> {
        let tell = |line| self.printer.show(Line::Own(line));
        self.file.anchor(&mut description)?;
        if let Some(layout) = &self.layout {
            layout.check(&description)?;
            let notes = layout.adapt(&mut description);
            notes.iter().filter(|note| !self.notes.contains(note)).cloned().for_each(tell);
            self.notes = notes;
        }
        framework.with_description(description).map_err(|error| error.to_string())
    }
}

fn show(output: &mut Output, line: Line) {
    let notice = match line {
        Line::Own(words) => return say(words),
        Line::Notice(notice) => notice,
    };
    let mut logs = String::new();
    match &notice {
        Notice::Task(_, status) => match (status.state, &status.placement, &status.exit) {
            (TaskState::ContainerLaunched, Some(place), _) => output.started(place.container),
            (TaskState::ContainerCompleted, Some(place), Some(exit)) => {
                output.ended(place.container);
                let folder = output.logs.as_ref().map(|logs| logs.container(place.container));
                if let Some(folder) = folder.filter(|folder| !exit.is_success() && folder.exists()) {
                    logs = format!(" (logs: {})", folder.display());
                }
            }
            _ => {}
        },
        Notice::Retrying(..) => output.application_ended(),
        Notice::Removed(_, status) => status.live().into_iter().for_each(|place| output.ended(place.container)),
        _ => {}
    }
    say(format_args!("{notice}{logs}"));
}
