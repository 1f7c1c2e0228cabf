//! Keeps `docs/architecture.md` true.

use std::{collections::BTreeMap, fmt::Write, fs, path::Path};

use worsted::records::{AllocationState, ApplicationPhase, AttemptState, LaunchState, Lifecycle, NodeState};

const ARCHITECTURE: &str = include_str!("../../docs/architecture.md");

fn diagram<S: Lifecycle + Ord>() -> String {
    let mut arrows = BTreeMap::<_, Vec<_>>::new();
    for step in S::MOVES {
        arrows.entry((step.from, step.to)).or_default().push(step.on.name());
    }
    let mut text = String::from("```mermaid\nstateDiagram-v2\n");
    for ((from, to), triggers) in arrows {
        writeln!(text, "    {from} --> {to}: {}", triggers.join(", ")).unwrap();
    }
    text + "```\n"
}

#[test]
fn the_state_diagrams_are_the_machines_tables() {
    let diagrams = [
        diagram::<ApplicationPhase>(),
        diagram::<AttemptState>(),
        diagram::<AllocationState>(),
        diagram::<NodeState>(),
        diagram::<LaunchState>(),
    ];
    let stale: Vec<_> = diagrams.iter().filter(|diagram| !ARCHITECTURE.contains(*diagram)).cloned().collect();
    assert!(stale.is_empty(), "docs/architecture.md should hold:\n{}", stale.join("\n"));
}

/// Each module of the table of layers, with its row.
fn layers() -> BTreeMap<&'static str, usize> {
    let table = ARCHITECTURE.lines().skip_while(|line| !line.starts_with("| Module")).skip(2);
    let cells = table.map_while(|line| line.split('|').nth(1));
    cells.enumerate().flat_map(|(row, cell)| cell.split('`').skip(1).step_by(2).map(move |name| (name, row))).collect()
}

/// All the code under `path`, without comments.
fn code(path: &Path) -> String {
    if path.is_dir() {
        return fs::read_dir(path).unwrap().map(|entry| code(&entry.unwrap().path())).collect();
    }
    let text = fs::read_to_string(path).unwrap();
    text.lines().filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
}

/// The top-level modules that `code` names in paths from the crate's root.
fn imports(code: &str) -> Vec<&str> {
    let mut modules = Vec::new();
    for path in code.split("crate::").skip(1) {
        let (mut depth, mut starts_item) = (0, true);
        for piece in path.split_inclusive(['{', '}', ',', ':', ';', ')']) {
            let (name, end) = piece.split_at(piece.len() - 1);
            if starts_item && !name.trim().is_empty() {
                modules.push(name.trim());
            }
            depth += i32::from(end == "{") - i32::from(end == "}");
            starts_item = depth == 1 && matches!(end, "{" | ",");
            if depth <= 0 {
                break;
            }
        }
    }
    modules
}

#[test]
fn imports_point_down_the_table_of_layers() {
    let (layers, source) = (layers(), Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    let folders = fs::read_dir(source).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir());
    // The command is a crate of its own, on top of all the others.
    for folder in folders.filter(|folder| !folder.ends_with("bin")) {
        let module = folder.file_name().unwrap().to_str().unwrap();
        let row = layers.get(module).unwrap_or_else(|| panic!("{module} is not in the table"));
        for import in imports(&code(&folder)).into_iter().filter(|import| *import != module) {
            assert!(layers.get(import).is_some_and(|below| below > row), "{module} imports {import}");
        }
    }
}
