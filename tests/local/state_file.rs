//! The state file keeps what it acknowledged through any crash, and refuses any other damage.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;
use worsted::local::{StateFile, StateFileProblem};
use worsted::rm::Record;

/// The magic, the version and the two slots.
const HEADER: usize = 40;

type Model = BTreeMap<String, Vec<u8>>;

fn put(key: &str, value: &[u8]) -> Record {
    Record::Put { key: key.into(), value: value.into() }
}

fn model_of(file: &StateFile) -> Model {
    file.state().iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

fn applied(mut model: Model, records: &[Record]) -> Model {
    for record in records.iter().cloned() {
        match record {
            Record::Put { key, value } => model.insert(key, value),
            Record::Delete { key } => model.remove(&key),
        };
    }
    model
}

/// A path in a new folder. These tests sync thousands of times, so they use memory where the system offers it.
fn scratch() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
    let path = folder.path().join("rm.state");
    (folder, path)
}

/// Writes `batches` to a new file, and returns its bytes and its state.
fn written(path: &Path, batches: &[Vec<Record>]) -> (Vec<u8>, Model) {
    let mut file = StateFile::open(path).unwrap();
    for batch in batches {
        file.append(batch.clone()).unwrap();
    }
    (fs::read(path).unwrap(), applied(Model::new(), &batches.concat()))
}

/// Opens what a crash left, and checks that it takes more writes. Returns the state that was recovered.
fn recovered(path: &Path, bytes: &[u8]) -> Model {
    fs::write(path, bytes).unwrap();
    let mut file = StateFile::open(path).unwrap();
    let found = model_of(&file);
    file.append([put("later", b"!")]).unwrap();
    drop(file);
    assert_eq!(model_of(&StateFile::open(path).unwrap()), applied(found.clone(), &[put("later", b"!")]));
    found
}

/// Checks that a file of these bytes is refused by name and left as it is.
fn refused(path: &Path, bytes: &[u8]) -> StateFileProblem {
    fs::write(path, bytes).unwrap();
    let error = StateFile::open(path).unwrap_err();
    assert!(error.to_string().contains(path.to_str().unwrap()), "{error}");
    assert_eq!(fs::read(path).unwrap(), bytes);
    error.problem
}

fn batch() -> impl Strategy<Value = Vec<Record>> {
    let record = prop_oneof![
        3 => ("[a-cé]{0,2}", prop::collection::vec(any::<u8>(), 0..24)).prop_map(|(key, value)| put(&key, &value)),
        1 => "[a-cé]{0,2}".prop_map(|key| Record::Delete { key }),
    ];
    prop::collection::vec(record, 1..4)
}

fn history() -> impl Strategy<Value = Vec<Vec<Record>>> {
    prop::collection::vec(batch(), 0..5)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_crash_at_any_byte_of_an_append_loses_nothing_acknowledged(history in history(), last in batch()) {
        let (_folder, path) = scratch();
        let (before, acknowledged) = written(&path, &history);
        let (after, _) = written(&path, std::slice::from_ref(&last));
        let allowed: Vec<_> = (0..=last.len()).map(|n| applied(acknowledged.clone(), &last[..n])).collect();

        // First the frames are written. The file's length may have grown ahead of its contents.
        for end in before.len()..=after.len() {
            let mut torn = [&before, &after[before.len()..end]].concat();
            prop_assert!(allowed.contains(&recovered(&path, &torn)), "cut at {end}");
            torn.resize(after.len(), 0);
            prop_assert!(allowed.contains(&recovered(&path, &torn)), "zeros from {end}");
        }
        // Then a slot is, from either end.
        for cut in 0..=HEADER {
            let forwards = [&after[..cut], &before[cut..HEADER], &after[HEADER..]].concat();
            prop_assert_eq!(&recovered(&path, &forwards), &allowed[last.len()]);
            prop_assert_eq!(&recovered(&path, &[&before[..cut], &after[cut..]].concat()), &allowed[last.len()]);
        }
    }

    #[test]
    fn a_crash_at_any_byte_of_a_compaction_loses_nothing(history in history()) {
        let (folder, path) = scratch();
        let (before, acknowledged) = written(&path, &history);
        let mut witness = fs::File::open(&path).unwrap();
        StateFile::open(&path).unwrap().compact().unwrap();
        let after = fs::read(&path).unwrap();

        // The old file was not written to, so until the rename a crash leaves it whole.
        let mut old = Vec::new();
        std::io::Read::read_to_end(&mut witness, &mut old).unwrap();
        prop_assert_eq!(&old, &before);
        let temporary = folder.path().join("rm.state.tmp");
        for end in 0..=after.len() {
            fs::write(&temporary, &after[..end]).unwrap();
            prop_assert_eq!(&recovered(&path, &before), &acknowledged);
            StateFile::open(&path).unwrap().compact().unwrap();
            prop_assert!(!temporary.exists());
        }
        prop_assert_eq!(recovered(&path, &after), acknowledged);
    }

    #[test]
    fn any_cut_or_changed_byte_is_refused_and_left_alone(history in history(), flip in 1..=u8::MAX) {
        let (_folder, path) = scratch();
        let (bytes, acknowledged) = written(&path, &history);
        for at in 0..bytes.len() {
            refused(&path, &bytes[..at]);
            let mut changed = bytes.clone();
            changed[at] ^= flip;
            fs::write(&path, &changed).unwrap();
            match StateFile::open(&path) {
                // A slot's byte that changes back to its former value is just what a crash leaves.
                Ok(file) => prop_assert!((16..HEADER).contains(&at) && model_of(&file) == acknowledged),
                Err(_) => drop(refused(&path, &changed)),
            }
        }
    }
}

#[test]
fn each_kind_of_damage_is_named() {
    let (_folder, path) = scratch();
    let (bytes, _) = written(&path, &[vec![put("a", b"1")], vec![put("b", b"2")]]);
    let with = |at: usize, byte| [&bytes[..at], &[byte], &bytes[at + 1..]].concat();
    assert!(matches!(refused(&path, b""), StateFileProblem::NotAStateFile));
    assert!(matches!(refused(&path, b"<configuration></configuration>"), StateFileProblem::NotAStateFile));
    assert!(matches!(refused(&path, &with(12, 2)), StateFileProblem::UnknownVersion { found: 2 }));
    assert!(matches!(refused(&path, &bytes[..55]), StateFileProblem::Truncated { length: 55, expected: 70 }));
    assert!(matches!(refused(&path, &with(69, b'3')), StateFileProblem::Damaged { offset: 55 }));
    assert!(matches!(refused(&path, &with(17, 9)), StateFileProblem::Damaged { offset: 16 }));
    assert!(matches!(refused(&path, &with(29, 9)), StateFileProblem::Damaged { offset: 28 }));
}

#[test]
fn a_second_opener_is_refused_under_any_name_until_the_first_is_gone() {
    let (folder, path) = scratch();
    let mut first = StateFile::open(&path).unwrap();
    first.append([put("a", b"1")]).unwrap();
    first.compact().unwrap();
    let bytes = fs::read(&path).unwrap();
    let alias = folder.path().join("alias");
    symlink(&path, &alias).unwrap();
    for name in [&path, &alias] {
        let error = StateFile::open(name).unwrap_err();
        assert_eq!(error.to_string(), format!("state file {}: another ResourceManager is using it", name.display()));
    }
    assert_eq!(fs::read(&path).unwrap(), bytes);
    drop(first);
    StateFile::open(&alias).unwrap().compact().unwrap();
    assert!(alias.is_symlink());
}

#[test]
fn a_folder_or_a_missing_folder_is_an_error() {
    let (folder, _) = scratch();
    assert!(matches!(StateFile::open(folder.path()).unwrap_err().problem, StateFileProblem::NotAStateFile));
    assert!(matches!(StateFile::open(folder.path().join("no/file")).unwrap_err().problem, StateFileProblem::Io(_)));
}

#[test]
fn it_compacts_by_itself_and_stays_private() {
    let (_folder, path) = scratch();
    let mut file = StateFile::open(&path).unwrap();
    for round in 0..100 {
        file.append([put("key", &[round; 100_000])]).unwrap();
        let metadata = fs::metadata(&path).unwrap();
        assert!(metadata.len() <= 1 << 20);
        assert_eq!(metadata.permissions().mode() & 0o777, 0o600);
    }
    drop(file);
    assert_eq!(model_of(&StateFile::open(&path).unwrap())["key"], [99; 100_000]);
}

#[test]
fn an_oversized_record_changes_nothing() {
    let (_folder, path) = scratch();
    let mut file = StateFile::open(&path).unwrap();
    let error = file.append([put("a", b"1"), Record::Put { key: "b".into(), value: vec![0; 64 << 20] }]).unwrap_err();
    assert!(matches!(error.problem, StateFileProblem::RecordTooLarge { .. }));
    file.append([put("c", b"3")]).unwrap();
    assert_eq!(model_of(&file), Model::from([("c".into(), b"3".into())]));
}

#[test]
fn after_a_failed_write_it_must_be_opened_again() {
    let (folder, path) = scratch();
    let mut file = StateFile::open(&path).unwrap();
    file.append([put("a", b"1")]).unwrap();
    fs::create_dir(folder.path().join("rm.state.tmp")).unwrap();
    assert!(matches!(file.compact().unwrap_err().problem, StateFileProblem::Io(_)));
    assert!(matches!(file.append([put("b", b"2")]).unwrap_err().problem, StateFileProblem::EarlierFailure));
    drop(file);
    assert_eq!(model_of(&StateFile::open(&path).unwrap()), Model::from([("a".into(), b"1".into())]));
}
