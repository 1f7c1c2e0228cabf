//! Reading scripts, tidy or not.

use std::io::{self, BufReader, Read};

use worsted::formats::script::{MAX_LINE_BYTES, Player, ScriptError, StepError};

const CLUSTER: &str = r#"{"op":"cluster","scheduler":"fifo"}"#;
const NODE: &str = r#"{"op":"add_node","node":"n1","resource":[8192,8]}"#;

fn play(script: impl AsRef<[u8]>) -> (String, Result<(), ScriptError>) {
    let mut output = Vec::new();
    let result = Player::new().play(script.as_ref(), &mut output);
    (String::from_utf8(output).unwrap(), result)
}

/// A player whose application `a` has the master `a/1`, on `n1`.
fn running() -> Player {
    let mut player = Player::new();
    let steps = [r#"{"op":"submit","app":"a","master":[1024]}"#, r#"{"op":"heartbeat","node":"n1"}"#];
    for step in [CLUSTER, NODE].into_iter().chain(steps) {
        player.step(step).unwrap();
    }
    player
}

#[test]
fn byte_order_marks_line_endings_and_blank_lines_do_not_matter() {
    for script in [
        format!("{CLUSTER}\n{NODE}\n"),
        format!("{CLUSTER}\n{NODE}"),
        format!("\u{feff}{CLUSTER}\r\n\u{feff}{NODE}\r\n"),
        format!("\n  {CLUSTER}\t\n \r\n\n{NODE}\n\n"),
    ] {
        let (output, result) = play(&script);
        assert_eq!((output.as_str(), result.is_ok()), ("{}\n{\"action\":\"NORMAL\"}\n", true), "{script:?}");
    }
}

#[test]
fn an_error_names_its_line_and_comes_after_the_earlier_answers() {
    let (output, result) = play(format!("{CLUSTER}\n\n{{\"op\":\"heartbeat\",\"node\":\"n2\"}}\n{NODE}\n"));
    assert_eq!(output, "{}\n");
    assert_eq!(result.unwrap_err().to_string(), "line 3: the node \"n2\" has not been added");
}

#[test]
fn a_malformed_step_says_what_is_wrong() {
    for (step, complaint) in [
        ("op: cluster", "expected value at column 1"),
        (r#"{"op":"restart"} {"op":"restart"}"#, "trailing characters at column 18"),
        (r#"[{"op":"restart"}]"#, "one JSON object"),
        (r#"{"node":"n1"}"#, "missing field `op`"),
        (r#"{"op":"reboot"}"#, "unknown variant `reboot`"),
        (r#"{"op":"restart","node":"n1"}"#, "unknown field `node`"),
        (r#"{"op":"heartbeat","node":"n1","helthy":false}"#, "unknown field `helthy`"),
        (r#"{"op":"allocate","app":"a","asks":[{"resource":[1],"count":1,"host":"n1"}]}"#, "unknown field `host`"),
        (r#"{"op":"allocate","app":"a","asks":[{"resource":[1]}]}"#, "missing field `count`"),
        (r#"{"op":"advance","ms":-1}"#, "`-1`"),
        (r#"{"op":"advance","ms":"5"}"#, "string \"5\""),
        (r#"{"op":"finish","app":"a","status":"DONE"}"#, "unknown variant `DONE`"),
        (r#"{"op":"submit","app":"b","master":[1,1,1]}"#, "3 amounts, but the cluster has 2 types"),
        (r#"{"op":"kill","app":"b"}"#, "\"b\" has not been submitted"),
        (r#"{"op":"allocate","app":"a","release":["a/2"]}"#, "\"a/2\" has not been granted"),
        (&"[".repeat(100_000), "one JSON object"),
    ] {
        let error = running().step(step).unwrap_err().to_string();
        assert!(error.contains(complaint), "{error:?} lacks {complaint:?}");
    }
}

#[test]
fn the_first_step_must_be_a_cluster() {
    assert_eq!(Player::new().step(NODE), Err(StepError::NoCluster));
}

#[test]
fn a_step_that_cannot_be_played_has_no_effect() {
    let mut player = running();
    player.step(r#"{"op":"heartbeat","node":"n1","started":["a/1"]}"#).unwrap();
    player.step(r#"{"op":"heartbeat","node":"n1","exited":[["a/1",1],["a/7",1]]}"#).unwrap_err();
    player.step(r#"{"op":"cluster","scheduler":"lottery"}"#).unwrap_err();
    player.step(r#"{"op":"heartbeat","node":"n1"}"#).unwrap();
    assert!(player.step(r#"{"op":"report","app":"a"}"#).unwrap().to_string().starts_with(r#"{"attempt":1,"#));
}

#[test]
fn a_refused_application_has_no_attempt_to_speak_for() {
    let mut player = running();
    let mut observe = |step| player.step(step).map(|seen| seen.to_string());
    let refused = observe(r#"{"op":"submit","app":"b","master":[9999]}"#);
    assert_eq!(refused.unwrap(), r#"{"error":"InvalidResourceRequestException"}"#);
    assert_eq!(observe(r#"{"op":"report","app":"b"}"#).unwrap(), r#"{"error":"ApplicationNotFoundException"}"#);
    assert_eq!(observe(r#"{"op":"register","app":"b"}"#), Err(StepError::NoAttempt("b".into())));
}

#[test]
fn a_script_may_advance_to_the_end_of_time() {
    let mut player = running();
    let advance = format!(r#"{{"op":"advance","ms":{}}}"#, u64::MAX);
    for step in [&advance, &advance, r#"{"op":"restart"}"#, &advance, NODE] {
        player.step(step).unwrap();
    }
    assert_eq!(player.rm().unwrap().audit(), Ok(()));
}

#[test]
fn other_encodings_and_endless_lines_are_refused() {
    let utf16: Vec<u8> = format!("\u{feff}{CLUSTER}\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert!(matches!(play(utf16).1, Err(ScriptError::Step { line: 1, cause: StepError::Encoding })));

    let endless = Player::new().play(BufReader::new(io::repeat(b' ')), io::sink());
    assert!(matches!(endless, Err(ScriptError::Step { line: 1, cause: StepError::TooLong })));
    let longest = io::repeat(b' ').take((MAX_LINE_BYTES - CLUSTER.len()) as u64).chain(CLUSTER.as_bytes());
    assert!(Player::new().play(BufReader::new(longest), io::sink()).is_ok());
}

#[test]
fn a_failed_write_stops_the_script() {
    let result = Player::new().play(CLUSTER.as_bytes(), &mut [0u8; 0][..]);
    assert!(matches!(result, Err(ScriptError::Write(_))));
}
