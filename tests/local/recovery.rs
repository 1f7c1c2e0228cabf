//! A new cluster carries on from an earlier one's folder.

use std::fs;
use std::path::Path;

use worsted::am::{ApplicationMaster, Ask, Context, Ended};
use worsted::local::LocalCluster;
use worsted::records::{ApplicationState, Container, FinalStatus, Launch, LocalResource, Resource, Submission, Text};

use crate::support::{LIMIT, Once, Rig};

fn cluster_in(folder: &Path) -> LocalCluster {
    LocalCluster::builder().folder(folder).build().unwrap()
}

/// The first attempt saves a note and idles. A later one publishes the note, and has a container check it.
#[derive(Default)]
struct Relay {
    source: Text,
}

impl ApplicationMaster for Relay {
    type Task = ();
    type Message = ();
    type Notice = ();

    fn on_start(&mut self, cx: &mut Context<Self>) {
        match cx.saved().map(<[u8]>::to_vec) {
            None => cx.save("baton"),
            Some(note) => cx.publish("note", note),
        }
        cx.notify(());
    }

    fn on_published(&mut self, cx: &mut Context<Self>, _: &str, source: Result<Text, Text>) {
        self.source = source.unwrap();
        cx.request((), Ask::new(Resource::new(1024, 1)));
    }

    fn on_granted(&mut self, cx: &mut Context<Self>, (): (), container: &Container) {
        let note = LocalResource::file(self.source.as_str());
        cx.start(container.id, Launch::command("grep -x baton note").local_resource("note", note));
    }

    fn on_ended(&mut self, cx: &mut Context<Self>, (): (), end: Ended) {
        cx.finish(if end.is_success() { FinalStatus::Succeeded } else { FinalStatus::Failed }, end.diagnostics);
    }
}

#[test]
fn an_unfinished_application_goes_on_with_its_saved_state() {
    let folder = tempfile::tempdir().unwrap();
    let mut first = cluster_in(folder.path());
    let app = first.submit(Submission::new("relay"), |_| Relay::default()).unwrap();
    first.run_until(LIMIT, |cluster| !cluster.notices(app).is_empty()).unwrap();
    drop(first);

    let mut second = cluster_in(folder.path());
    assert_eq!(second.recovered(), [app.id()]);
    second.host(app.id(), |_| Relay::default());
    let report = second.wait(app, LIMIT).unwrap();
    assert_eq!(report.final_status, FinalStatus::Succeeded, "{report:?}");
    drop(second);
    assert_eq!(fs::read_dir(folder.path().join("apps")).unwrap().count(), 0);

    let mut third = cluster_in(folder.path());
    assert_eq!((third.recovered(), third.report(app).unwrap().state), (vec![], ApplicationState::Finished));
}

#[test]
fn clusters_in_quick_succession_never_share_an_application_id() {
    let folder = tempfile::tempdir().unwrap();
    let submit = |_| cluster_in(folder.path()).submit(Submission::new("a"), |_| Relay::default()).unwrap().id();
    let ids: std::collections::BTreeSet<_> = (0..10).map(submit).collect();
    assert_eq!(ids.len(), 10);
}

#[test]
fn a_process_runs_on_through_a_restart_of_the_resource_manager() {
    let mut rig = Rig::new();
    let app = rig.start(r#"echo $$ >>"$SCRATCH/pids"; until [ -e "$SCRATCH/go" ]; do sleep 0.02; done"#, 1);
    rig.cluster.restart_rm().unwrap();
    rig.file("go", "");
    assert!(rig.finish(app).is_success());
    assert_eq!(crate::liveness::pids(&rig.path("pids")).len(), 1);
}

/// `version-1.state` is from three runs of `worsted shell --cluster_dir`: `--appname good` succeeded, `--appname bad`
/// failed, and `--appname cut` died by SIGKILL. Every later release must read it, so it is never to be made again.
#[test]
fn a_version_1_file_is_recovered() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("rm.state"), include_bytes!("version-1.state")).unwrap();
    let mut cluster = cluster_in(folder.path());
    let [good, bad, cut] =
        GOLDEN_IDS.map(|id| cluster.report(id.parse::<worsted::records::ApplicationId>().unwrap()).unwrap());
    assert_eq!((&*good.name, good.final_status), ("good", FinalStatus::Succeeded));
    assert_eq!((&*bad.name, bad.final_status), ("bad", FinalStatus::Failed));
    assert!(bad.diagnostics.contains("exit code 3"), "{bad:?}");
    assert_eq!((&*cut.name, cluster.recovered()), ("cut", vec![cut.id]));
    cluster.host(cut.id, |_| Once(Launch::command("true")));
    assert_eq!(cluster.wait(cut.id, LIMIT).unwrap().final_status, FinalStatus::Succeeded);
}

const GOLDEN_IDS: [&str; 3] =
    ["application_1798679292281_0001", "application_1798679292319_0001", "application_1798679292339_0001"];
