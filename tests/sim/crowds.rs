//! From 500 nodes or applications on, the machines read ahead. That must hold up while either come and go.

use worsted::{
    apps::shell::{ShellJob, ShellMaster},
    host::Fault,
    protocol::ClientProtocol,
    records::{ApplicationId, FinalStatus, Resource, Submission, minutes, secs},
    rm::RmConfig,
    scheduler::{Fair, FairConfig},
    sim::Cluster,
};

#[test]
fn a_crowd_of_applications_outlasts_kills_and_crashes() {
    let mut cluster = (Cluster::builder().nodes(510, Resource::new(8192, 8)).unchecked())
        .rm_config(RmConfig::default().node_expiry(secs(5)))
        .policy(|| Fair::new(FairConfig::default()).unwrap())
        .build()
        .unwrap();
    let (job, user) = (ShellJob::command("sleep 4").containers(2).build().unwrap(), cluster.user().clone());
    let mut submit = |index| {
        let (job, submission) = (job.clone(), Submission::new("crowd").queue(format!("q{}", index % 3)));
        ApplicationId::from(cluster.submit(submission, move |_| ShellMaster::new(job.clone())).unwrap())
    };
    let apps = Vec::from_iter((0..560).map(&mut submit));
    let (killed, spared) = apps.split_at(20);

    cluster.run_for(secs(4)).unwrap();
    killed.iter().for_each(|app| _ = cluster.kill_application(&user, *app).unwrap());
    cluster.inject(Fault::CrashNode("n7".into())).unwrap();
    cluster.run_for(minutes(2)).unwrap();

    for (apps, status) in [(killed, FinalStatus::Killed), (spared, FinalStatus::Succeeded)] {
        apps.iter().for_each(|app| assert_eq!(cluster.report(*app).unwrap().final_status, status, "{app}"));
    }
    assert_eq!(cluster.processes().len(), 0);
    cluster.audit().unwrap();
}
