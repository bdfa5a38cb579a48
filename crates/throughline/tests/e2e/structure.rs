//! Checks on the shape of the source, which the compiler does not make.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

/// The binary's top-level modules. Each may import only those after it, so there can be no cycle.
const MODULES_FROM_THE_TOP: [&str; 14] = [
    "main",
    "cli",
    "demo",
    "frontends",
    "session",
    "agent",
    "host",
    "inspect",
    "tools",
    "hooks",
    "guard",
    "project",
    "transport",
    "store",
];
/// Every module may import this one, and it imports none.
const BOTTOM_MODULE: &str = "base";

/// A type whose methods are spread wider than this has usually taken on more than one job.
const MOST_FILES_WITH_METHODS: usize = 6;

struct SourceFile {
    /// From the crate's `src`.
    path: PathBuf,
    /// Without comments, and without the tests at its end.
    code: String,
}

impl SourceFile {
    fn top_level_module(&self) -> String {
        let first = self.path.iter().next().unwrap().to_str().unwrap();
        first.trim_end_matches(".rs").to_owned()
    }

    /// The top-level modules that it names through `crate::`.
    fn imported_modules(&self) -> BTreeSet<String> {
        let single = Regex::new(r"\bcrate::(\w+)").unwrap();
        let group = Regex::new(r"\bcrate::\{([^;]*)\};").unwrap();
        let inner_group = Regex::new(r"\{[^{}]*\}").unwrap();
        let mut modules = BTreeSet::new();
        for found in single.captures_iter(&self.code) {
            modules.insert(found[1].to_owned());
        }
        for found in group.captures_iter(&self.code) {
            for item in inner_group.replace_all(&found[1], "").split(',') {
                modules.insert(item.trim().split("::").next().unwrap().to_owned());
            }
        }
        modules.remove("");
        modules
    }

    /// The types that it has an inherent `impl` block for.
    fn types_given_methods(&self) -> BTreeSet<String> {
        let block = Regex::new(r"(?m)^impl(?:<[^{]*?>)? (?:\w+::)*(\w+)(?:<[^{]*>)? \{").unwrap();
        let found = block.captures_iter(&self.code);
        found
            .filter(|found| !found[0].contains(" for "))
            .map(|found| found[1].to_owned())
            .collect()
    }
}

fn sources(crate_dir: &str) -> Vec<SourceFile> {
    let src = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("..")
        .join(crate_dir)
        .join("src");
    let mut files = Vec::new();
    for entry in ignore::Walk::new(&src) {
        let path = entry.unwrap().into_path();
        let is_rust = path.extension().is_some_and(|extension| extension == "rs");
        if !is_rust || path.ends_with("tests.rs") {
            continue;
        }
        let text = fs::read_to_string(&path).unwrap();
        let before_tests = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let lines = before_tests
            .lines()
            .filter(|line| !line.trim_start().starts_with("//"));
        files.push(SourceFile {
            path: path.strip_prefix(&src).unwrap().to_owned(),
            code: lines.collect::<Vec<_>>().join("\n"),
        });
    }
    assert!(!files.is_empty(), "no source in {}", src.display());
    files
}

/// How far down the list of modules this one is.
fn depth(module: &str) -> usize {
    if module == BOTTOM_MODULE {
        return MODULES_FROM_THE_TOP.len();
    }
    let position = MODULES_FROM_THE_TOP
        .iter()
        .position(|known| *known == module);
    position.unwrap_or_else(|| panic!("give the module `{module}` its place in the list"))
}

#[test]
fn imports_among_the_top_level_modules_point_one_way() {
    let mut upward = Vec::new();
    for file in sources("throughline") {
        for imported in file.imported_modules() {
            if depth(&imported) < depth(&file.top_level_module()) {
                upward.push(format!("{} imports {imported}", file.path.display()));
            }
        }
    }
    assert_eq!(upward, Vec::<String>::new());
}

#[test]
fn front_ends_reach_a_conversation_only_through_its_session() {
    let mut reaching = Vec::new();
    for file in sources("throughline") {
        if file.top_level_module() != "frontends" {
            continue;
        }
        for imported in file.imported_modules() {
            if !["frontends", "session", BOTTOM_MODULE].contains(&imported.as_str()) {
                reaching.push(format!("{} imports {imported}", file.path.display()));
            }
        }
    }
    assert_eq!(reaching, Vec::<String>::new());
}

#[test]
fn no_type_has_methods_in_many_files() {
    for crate_dir in ["context", "throughline"] {
        let mut files_by_type: BTreeMap<String, Vec<PathBuf>> = BTreeMap::new();
        for file in sources(crate_dir) {
            for name in file.types_given_methods() {
                files_by_type
                    .entry(name)
                    .or_default()
                    .push(file.path.clone());
            }
        }
        files_by_type.retain(|_, files| files.len() > MOST_FILES_WITH_METHODS);
        assert_eq!(files_by_type, BTreeMap::new());
    }
}

#[test]
fn the_checks_see_each_way_of_writing_an_import_or_an_impl() {
    let code = "use crate::a::X;\nuse crate::{b, c::{Y, Z}};\nimpl A {}\nimpl<'a> B<'a> {}\n\
                impl super::C {}\nimpl From<A> for D<A> {}\nimpl Drop for E {}";
    let file = SourceFile {
        path: PathBuf::from("f.rs"),
        code: code.to_owned(),
    };
    assert_eq!(Vec::from_iter(file.imported_modules()), ["a", "b", "c"]);
    assert_eq!(Vec::from_iter(file.types_given_methods()), ["A", "B", "C"]);
}
