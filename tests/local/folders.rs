//! What a cluster leaves in its folder.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use worsted::host::BuildError;
use worsted::local::{LocalCluster, StateFileError, StateFileProblem};
use worsted::records::Launch;

use crate::liveness::eventually;
use crate::support::Rig;

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

#[test]
fn work_goes_and_logs_stay_in_a_folder_of_any_name() {
    let parent = tempfile::tempdir().unwrap();
    let mut rig = Rig::of(LocalCluster::builder().folder(parent.path().join("it's a $new/fol;der")).build().unwrap());
    let command = r#"mkdir -p a/b; ln -s "$SCRATCH" a/link; chmod 0 a/b a; pwd > <LOG_DIR>/where"#;
    rig.file("kept", "");
    let end = rig.run(Launch::command(command));
    let work = rig.log(&end, "where");
    let work = Path::new(work.trim_end());
    assert!(work.starts_with(rig.cluster.folder()));
    eventually(|| !work.exists());

    let (root, logs) = (rig.cluster.folder().to_owned(), rig.cluster.logs().container(end.container.unwrap().id));
    drop(rig.cluster);
    assert!(rig.scratch.path().join("kept").exists() && !work.parent().unwrap().exists());
    assert_eq!([&root, &root.join("work"), &logs].map(|path| mode(path)), [0o700; 3]);
    assert_eq!([root.join("rm.state"), logs.join("process.out")].map(|path| mode(&path)), [0o600; 2]);
}

#[test]
fn a_temporary_folder_is_private_and_goes_with_the_cluster() {
    let mut rig = Rig::new();
    rig.run(Launch::command("true"));
    let root = rig.cluster.folder().to_owned();
    assert_eq!(mode(&root), 0o700);
    drop(rig);
    assert!(!root.exists());
}

#[test]
fn only_an_earlier_clusters_work_is_swept_away() {
    let folder = tempfile::tempdir().unwrap();
    let [stale, own] =
        ["work/n1/application_1700000000000_0001", "work/n1/thesis"].map(|name| folder.path().join(name));
    [&stale, &own].into_iter().try_for_each(fs::create_dir_all).unwrap();
    let _cluster = LocalCluster::builder().folder(folder.path()).build().unwrap();
    assert!(!stale.exists() && own.exists());
}

#[test]
fn a_second_cluster_in_one_folder_is_refused_and_disturbs_nothing() {
    let mut rig = Rig::new();
    let command = r#"touch mine; echo $$ >"$SCRATCH/pids"; until [ -e "$SCRATCH/go" ]; do sleep 0.02; done; cat mine"#;
    let app = rig.start(command, 1);
    let Err(BuildError::Platform(error)) = LocalCluster::builder().folder(rig.cluster.folder()).build() else {
        panic!("the folder is in use")
    };
    assert!(matches!(error.downcast_ref(), Some(StateFileError { problem: StateFileProblem::InUse, .. })));
    rig.file("go", "");
    assert!(rig.finish(app).is_success());
}

#[test]
fn a_folder_that_cannot_be_made_is_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let error = LocalCluster::builder().folder(file.path()).build().unwrap_err();
    assert!(error.to_string().contains(file.path().to_str().unwrap()), "{error}");
}
