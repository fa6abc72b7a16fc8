//! The rules about modules in docs/architecture.md.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const PLATFORM_WORDS: &[&str] = &[
    "nix::",
    "libc::",
    "::unix",
    "os::fd",
    "cfg(unix",
    "cfg(windows",
    "::windows",
    "windows_sys",
    "UnixStream",
    "UnixListener",
    "Pid",
    "0o",
    "\"/tmp",
    "\"/dev/",
    "\"/proc",
    "unsafe",
];

/// The row of each module in the table, counted from the top.
fn rows() -> BTreeMap<String, usize> {
    let page = fs::read_to_string(format!("{ROOT}/docs/architecture.md")).unwrap();
    let table = page.lines().skip_while(|line| *line != "| Module | Job |").skip(2);
    let cells = table.map_while(|line| line.split('|').nth(1)).zip(0..);
    cells
        .flat_map(|(cell, row)| cell.split('`').skip(1).step_by(2).map(move |name| (name.into(), row)))
        .collect()
}

fn files(path: PathBuf) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(&path) else { return vec![path] };
    entries.flat_map(|entry| files(entry.unwrap().path())).collect()
}

/// Each file under src/, with its top-level module, and its code without comment lines.
fn sources() -> impl Iterator<Item = (PathBuf, String, String)> {
    let src = Path::new(ROOT).join("src");
    files(src.clone()).into_iter().filter(|path| path.extension().is_some_and(|it| it == "rs")).map(
        move |path| {
            let module =
                path.strip_prefix(&src).unwrap().iter().next().unwrap().to_str().unwrap().replace(".rs", "");
            let text = fs::read_to_string(&path).unwrap();
            (path, module, text.lines().filter(|line| !line.trim_start().starts_with("//")).collect())
        },
    )
}

/// The modules that `code` names, as `crate::a` or `crate::{a, b}`.
fn imports(code: &str) -> impl Iterator<Item = &str> {
    let paths = code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(group) => group.split('}').next().unwrap().split_terminator(',').collect(),
        None => vec![rest],
    });
    paths.map(|path| path.trim_start().split(|it: char| !it.is_alphanumeric() && it != '_').next().unwrap())
}

#[test]
fn modules_import_only_from_the_rows_below_their_own() {
    let (rows, mut modules) = (rows(), BTreeSet::new());
    for (path, module, code) in sources().filter(|(_, module, _)| module != "main") {
        let row = |name: &str| rows.get(name).unwrap_or_else(|| panic!("the table has no `{name}`"));
        for import in imports(&code).filter(|&name| name != module) {
            assert!(row(import) > row(&module), "{} imports `{import}`", path.display());
        }
        modules.insert(module);
    }
    assert_eq!(modules, rows.into_keys().collect());
}

#[test]
fn only_os_names_anything_of_a_platform() {
    let os = Path::new(ROOT).join("src/base/os");
    for (path, _, code) in sources().filter(|(path, _, _)| !path.starts_with(&os)) {
        let found: Vec<_> = PLATFORM_WORDS.iter().filter(|&word| code.contains(word)).collect();
        assert!(found.is_empty(), "{} has {found:?}", path.display());
    }
}
