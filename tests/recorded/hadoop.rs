//! Every recorded case gets Hadoop's answers, and the books balance after every step.

use std::{
    fs,
    path::{Path, PathBuf},
    thread,
};

use serde_json::{Value, json};
use worsted::formats::script::Player;

fn first_difference(mut player: Player, case: &str, ignored: &[&str]) -> Result<(), String> {
    for (line, step) in (1..).zip(case.lines()) {
        let seen = player.step(step).map_err(|error| format!("{line}: {error}"))?;
        let mut both = [json!(seen), serde_json::from_str::<Value>(step).unwrap()["expect"].take()];
        for observation in &mut both {
            observation.as_object_mut().unwrap().retain(|key, _| !ignored.contains(&key.as_str()));
        }
        if both[0] != both[1] {
            return Err(format!("{line}: {step}\n  got {seen}"));
        }
        player.rm().unwrap().audit().map_err(|error| format!("{line}: {error}"))?;
    }
    Ok(())
}

fn replay(folder: &str, player: fn() -> Player, ignored: &[&str], skipped: &[&str]) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases").join(folder);
    let mut paths: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| !skipped.iter().any(|name| path.ends_with(name)));
    paths.sort();
    assert!(!paths.is_empty());
    let differs = |path: &PathBuf| {
        let difference = first_difference(player(), &fs::read_to_string(path).unwrap(), ignored).err()?;
        Some(format!("{}:{difference}", path.display()))
    };
    // These are the longest tests of all, so each uses several threads.
    let differences: Vec<_> = thread::scope(|scope| {
        let shares = paths.chunks(paths.len().div_ceil(8));
        let threads =
            Vec::from_iter(shares.map(|share| scope.spawn(|| Vec::from_iter(share.iter().filter_map(differs)))));
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    assert!(
        differences.is_empty(),
        "{} of {} cases differ:\n{}",
        differences.len(),
        paths.len(),
        differences.join("\n")
    );
}

#[test]
fn named_cases_match() {
    replay("named", Player::new, &[], &[]);
}

#[test]
fn random_cases_match() {
    replay("random", Player::new, &[], &[]);
}

#[test]
fn named_cases_match_with_late_writes() {
    replay("named", Player::with_late_writes, &[], &[]);
}

#[test]
fn random_cases_match_with_late_writes() {
    // When several nodes expire in one step, late writes let them all go before any attempt's end is acted on. That
    // changes which containers FIFO refunds twice, and so the headroom.
    // They also change the order in which failed attempts leave and successors join, and so which Capacity activates.
    replay("random", Player::with_late_writes, &["headroom"], &["capacity-rough-5.jsonl"]);
}
