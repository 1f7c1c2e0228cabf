//! How flags are read, and the exit statuses for bad ones.

use crate::support::Scratch;

#[track_caller]
fn assert_refused(flags: &str, status: i32, said: &str) {
    let scratch = Scratch::new();
    let ran = scratch.shell(flags).expect(status, &[said]);
    assert!(ran.out.is_empty() && !ran.err.contains("application_") && scratch.is_empty(), "{ran:?}");
}

#[test]
fn a_missing_conflicting_or_malformed_value_is_status_255() {
    assert_refused("", 255, "--shell_command");
    assert_refused("--shell_command ' '", 255, "no command");
    assert_refused("--shell_command --num_containers 2", 255, "--shell_command");
    for (flags, said) in [
        ("--shell_script x", "cannot be used with"),
        ("--shell_command again", "multiple times"),
        ("--num_containers 0", "from 1 to 1000000"),
        ("--num_containers 1000001", "from 1 to 1000000"),
        ("--num_containers -1", "--num_containers"),
        ("--num_containers", "--num_containers"),
        ("--container_type guaranteed", "GUARANTEED"),
        ("--container_memory lots", "--container_memory"),
        ("--container_resources memory", "name=amount"),
        ("--master_resources memory=1Zi", "not a unit"),
        ("--container_retry_policy 3", "--container_retry_policy"),
        ("--container_retry_error_codes 1,x", "--container_retry_error_codes"),
        ("--container_max_retries -2", "--container_max_retries"),
        ("--shell_env =value", "variable"),
        ("--timeout 1s", "--timeout"),
        ("--nodes 2", "--nodes"),
    ] {
        assert_refused(&format!("--shell_command date {flags}"), 255, said);
    }
}

#[test]
fn any_other_error_is_status_1() {
    assert_refused("--shell_script missing.sh", 1, "cannot read missing.sh");
    for (flags, said) in [
        ("--no_such_flag", "--no_such_flag"),
        ("stray", "stray"),
        ("--container_memory 0", "--container_memory"),
        ("--master_vcores -2", "--master_vcores"),
        ("--container_resources memory=0", "above 0"),
        ("--container_resources gpu=1", "gpu"),
        ("--queue nowhere", "nowhere"),
        ("--localize_files .", "not a regular file"),
        ("--node_label_expression ssd", "label \"ssd\""),
    ] {
        assert_refused(&format!("--shell_command date {flags}"), 1, said);
    }
}

#[test]
fn an_unknown_profile_is_refused_with_the_known_ones() {
    for flag in ["master_resource_profile", "container_resource_profile"] {
        assert_refused(
            &format!("-{flag} x -shell_command date"),
            1,
            &format!("--{flag}: the cluster has no \"x\", only default, maximum, minimum"),
        );
    }
}

#[test]
fn a_flag_with_no_effect_draws_a_warning() {
    let ran = Scratch::new().shell("-jar ds.jar -shell_command true -container_max_retries 3");
    ran.expect(0, &["--jar has no effect", "--container_max_retries has no effect"]);

    let valued = "log_properties rolling_log_pattern docker_client_config domain view_acls modify_acls flow_name \
        flow_version flow_run_id";
    let switches = ["enforce_execution_type", "promote_opportunistic_after_start", "create"];
    let all: Vec<_> = valued.split(' ').map(|flag| (flag, "x")).chain(switches.map(|flag| (flag, ""))).collect();
    let line: String = all.iter().map(|(flag, value)| format!("-{flag} {value} ")).collect();
    let ran = Scratch::new().shell(&format!("{line} -shell_command true")).expect(0, &[]);
    assert!(all.iter().all(|(flag, _)| ran.err.contains(&format!("--{flag} has no effect"))), "{}", ran.err);
}

#[test]
fn help_is_a_success() {
    for flag in ["-help", "--help", "-h"] {
        assert!(Scratch::new().shell(flag).expect(0, &[]).out.contains("--max_replacements"));
    }
}

#[test]
fn flags_take_one_dash_or_two_and_values_may_begin_with_one() {
    let flags = "-shell_command=echo -shell_args x -l --all -num_containers 2 --shell_args=-debug -priority -1";
    assert_eq!(Scratch::new().shell(flags).expect(0, &[]).out, "x -l --all -debug\n".repeat(2));
}

#[test]
fn a_variable_is_trimmed_and_split_at_its_first_equals_sign() {
    let flags = r#"--shell_command 'echo "[$A][${D-unset}]"' --shell_env A=first --shell_env ' A=b=c ' --shell_env D"#;
    assert_eq!(Scratch::new().shell(flags).expect(0, &[]).out, "[b=c][]\n");
}

#[test]
fn extreme_numbers_are_lowered_or_never_reached() {
    let flags = "container_memory container_vcores master_memory timeout attempt_failures_validity_interval \
        container_retry_interval container_failures_validity_interval";
    let flags: String = flags.split(' ').map(|flag| format!(" --{flag} {}", i64::MAX)).collect();
    assert_eq!(Scratch::new().shell(&format!("--shell_command 'echo ok' {flags}")).expect(0, &[]).out, "ok\n");
}
