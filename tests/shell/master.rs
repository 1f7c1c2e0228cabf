//! The ApplicationMaster's counters and decisions.

use worsted::{
    am::{Harness, Why},
    apps::shell::{ShellJob, ShellJobBuilder, ShellMaster, ShellNotice},
    protocol::{FinishRequest, StartError},
    records::{ExitStatus, FinalStatus, Resource, secs},
};

type Shell = Harness<ShellMaster>;

fn date(containers: u32) -> ShellJobBuilder {
    ShellJob::command("date").containers(containers)
}

fn master(job: ShellJobBuilder) -> ShellMaster {
    ShellMaster::new(job.build().unwrap())
}

/// Grants every pending task, and returns the shell ids that they start with.
fn grant_all(shell: &mut Shell) -> Vec<String> {
    let started = shell.pending().into_iter().filter_map(|task| {
        shell.grant(&task, "n1").unwrap();
        shell.launch(&task).map(|launch| launch.environment["YARN_SHELL_ID"].clone())
    });
    started.collect()
}

fn running(job: ShellJobBuilder) -> Shell {
    let mut shell = Harness::new(master(job));
    grant_all(&mut shell);
    shell
}

fn succeeded(shell: &Shell) -> bool {
    shell.outcome() == Some(&FinishRequest::new(FinalStatus::Succeeded)) && shell.exit_status() == Some(ExitStatus(0))
}

#[track_caller]
fn assert_one_of_three_failed(shell: &Shell, diagnostics: &str) {
    let message = format!(
        "Application Failure: desired = 3, completed = 3, allocated = 3, failed = 1, diagnostics = {diagnostics}"
    );
    assert_eq!(shell.outcome(), Some(&FinishRequest::new(FinalStatus::Failed).diagnostics(message)));
    assert_eq!(shell.exit_status(), Some(ExitStatus(2)));
}

#[test]
fn a_plain_run_numbers_its_containers_and_reports_progress() {
    let mut shell = Harness::new(master(date(3).env("A", "b=c")));
    assert_eq!(grant_all(&mut shell), ["1", "2", "3"]);
    let container = shell.container(&0).unwrap();
    assert_eq!((&container.resource, container.priority), (&Resource::new(10, 1), 0));
    assert_eq!(shell.launch(&0).unwrap().environment["A"], "b=c");
    assert_eq!(shell.launch(&0).unwrap().master_token, None);
    for task in 0..3 {
        shell.advance(secs(1));
        assert_eq!(shell.progress(), task as f32 / 3.0);
        shell.end(&task, 0, "").unwrap();
    }
    assert!(succeeded(&shell));
}

#[test]
fn the_size_is_lowered_to_the_maximum() {
    let shell = running(date(1).container_size(Resource::new(99_999, 2)).container_priority(4));
    let container = shell.container(&0).unwrap();
    assert_eq!((&container.resource, container.priority), (&Resource::new(8192, 2), 4));
}

#[test]
fn too_much_of_a_custom_resource_fails_the_job() {
    let job = date(3).container_size(Resource::new(10, 1).with("gpu", 2));
    let shell = Harness::with_maximum(master(job), Resource::new(8192, 4).with("gpu", 1));
    let outcome = shell.outcome().unwrap();
    assert_eq!(outcome.status, FinalStatus::Failed);
    assert_eq!(outcome.diagnostics.matches("refused: it asks for memory-mb=10,vcores=1,gpu=2").count(), 1);
}

#[test]
fn a_failure_or_a_preemption_fails_the_job_once_the_others_have_ended() {
    for status in [ExitStatus(1), ExitStatus::PREEMPTED] {
        let mut shell = running(date(3));
        shell.end(&0, 0, "unheard").unwrap();
        shell.end(&1, status, "boom").unwrap();
        assert_eq!((shell.pending(), shell.outcome()), (vec![], None));
        shell.end(&2, 0, "").unwrap();
        assert_one_of_three_failed(&shell, "boom");
    }
}

#[test]
fn a_refused_start_is_released_and_counted_once() {
    let mut shell = Harness::new(master(date(3)));
    shell.refuse_next_start(StartError::ShuttingDown);
    assert_eq!(grant_all(&mut shell), ["2", "3"]);
    assert_eq!(shell.released().len(), 1);
    shell.end(&1, 0, "").unwrap();
    shell.end(&2, 0, "").unwrap();
    assert_one_of_three_failed(&shell, "could not be started: the node is shutting down");
}

#[test]
fn only_the_end_of_the_diagnostics_is_kept() {
    let mut shell = running(date(3));
    shell.end(&0, 1, &format!("a{}", "é".repeat(65_536))).unwrap();
    shell.end(&1, 1, "z").unwrap();
    shell.end(&2, 0, "").unwrap();
    assert!(shell.outcome().unwrap().diagnostics.ends_with(&format!("= {}z", "é".repeat(65_535))));
}

#[test]
fn an_aborted_container_is_replaced_under_a_new_shell_id() {
    let mut shell = running(date(2));
    let id = shell.container(&0).unwrap().id;
    shell.notices();
    shell.end(&0, ExitStatus::ABORTED, "").unwrap();
    assert!(matches!(
        shell.notices()[..],
        [ShellNotice::Ended { container, shell_id: Some(1), why: Why::Aborted, replaced: true, .. }] if container == id
    ));
    assert_eq!(grant_all(&mut shell), ["3"]);
    shell.end(&0, 0, "").unwrap();
    shell.end(&1, 0, "").unwrap();
    assert!(succeeded(&shell));
}

#[test]
fn failures_are_replaced_up_to_the_limit_and_aborts_do_not_use_it() {
    for (last, status) in [(0, FinalStatus::Succeeded), (1, FinalStatus::Failed)] {
        let mut shell = running(date(1).replacements(2));
        for exit in [1, -100, 1] {
            shell.end(&0, exit, "").unwrap();
            assert_eq!(grant_all(&mut shell).len(), 1);
        }
        shell.end(&0, last, "").unwrap();
        assert_eq!(shell.outcome().unwrap().status, status);
    }
}

#[test]
fn a_new_attempt_asks_only_for_what_it_does_not_inherit() {
    for (keep, shell_ids) in [(true, &["1"][..]), (false, &["1", "2", "3"])] {
        let mut shell = Harness::new(master(date(3)));
        shell.grant(&0, "n1").unwrap();
        shell.grant(&1, "n1").unwrap();
        shell.restart(master(date(3)), keep);
        assert_eq!(grant_all(&mut shell), shell_ids);
        (0..3).for_each(|task| shell.end(&task, 0, "").unwrap());
        assert!(succeeded(&shell));
    }
}

#[test]
fn a_master_whose_attempt_is_gone_leaves_its_containers() {
    let mut shell = running(date(2));
    shell.kill();
    assert_eq!((shell.released(), shell.outcome(), shell.exit_status()), (&[][..], None, Some(ExitStatus(1))));
}
