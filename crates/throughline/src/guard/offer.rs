//! How much of a command line a rule offered to the user keeps. The rule should cover the next run
//! of the same thing, and nothing of another kind.

/// They build or check a project, whatever their arguments.
const TAKE_ANY_ARGUMENTS: [&str; 22] = [
    "black",
    "cmake",
    "ctest",
    "eslint",
    "flake8",
    "gofmt",
    "jest",
    "mkdir",
    "mocha",
    "mypy",
    "phpunit",
    "prettier",
    "pylint",
    "pyright",
    "pytest",
    "rspec",
    "rubocop",
    "rustfmt",
    "shellcheck",
    "tox",
    "tsc",
    "vitest",
];
/// Their second word says what they do.
const HAVE_SUBCOMMANDS: [&str; 24] = [
    "bun",
    "bundle",
    "cargo",
    "composer",
    "deno",
    "docker",
    "dotnet",
    "gh",
    "git",
    "go",
    "gradle",
    "just",
    "kubectl",
    "make",
    "mix",
    "mvn",
    "npm",
    "pip",
    "pnpm",
    "poetry",
    "ruff",
    "terraform",
    "uv",
    "yarn",
];
/// Their second word is the script that they run.
const INTERPRETERS: [&str; 7] = ["bash", "node", "perl", "python", "python3", "ruby", "sh"];
/// The word after one of these is another program, which is judged in the same way.
const LAUNCHERS: [&[&str]; 8] = [
    &["bundle", "exec"],
    &["npm", "exec"],
    &["npx"],
    &["pnpm", "exec"],
    &["poetry", "run"],
    &["python", "-m"],
    &["python3", "-m"],
    &["uv", "run"],
];

/// The start of `line` that a rule may allow with any arguments. `None` if only the very same line
/// should be allowed.
pub fn general_start(line: &str) -> Option<String> {
    let words: Vec<&str> = line.split(' ').collect();
    let kept = words.get(..words_to_keep(&words)?)?;
    kept.iter()
        .all(|word| is_plain(word))
        .then(|| kept.join(" "))
}

fn words_to_keep(words: &[&str]) -> Option<usize> {
    if let Some(launcher) = LAUNCHERS
        .iter()
        .find(|launcher| words.starts_with(launcher))
    {
        return Some(launcher.len() + words_to_keep(&words[launcher.len()..])?);
    }
    let path = *words.first()?;
    let program = path.rsplit('/').next()?;
    if TAKE_ANY_ARGUMENTS.contains(&program) || program == "unittest" {
        return Some(1);
    }
    let is_name = |index: usize| words.get(index).is_some_and(|word| !word.starts_with('-'));
    if HAVE_SUBCOMMANDS.contains(&program) {
        // `npm run` alone would allow every script, and `docker run` every image.
        let names_another = program != "cargo" && matches!(words.get(1), Some(&("run" | "exec")));
        let count = if names_another { 3 } else { 2 };
        return (1..count).all(is_name).then_some(count);
    }
    if INTERPRETERS.contains(&program) {
        return is_name(1).then_some(2);
    }
    // A script of the project's own.
    path.starts_with("./").then_some(1)
}

/// Whether neither the shell nor a rule gives any of its characters a meaning.
fn is_plain(word: &str) -> bool {
    !word.is_empty()
        && word
            .chars()
            .all(|c| c.is_alphanumeric() || "-_./:".contains(c))
}

#[cfg(test)]
mod tests {
    use super::general_start;

    #[test]
    fn a_rule_covers_the_same_kind_of_command_and_no_more() {
        for (line, start) in [
            ("pytest -q tests/a.py", Some("pytest")),
            (".venv/bin/pytest -x", Some(".venv/bin/pytest")),
            ("python3 -m unittest -q", Some("python3 -m unittest")),
            ("python3 tools/gen.py out", Some("python3 tools/gen.py")),
            ("uv run pytest -k x", Some("uv run pytest")),
            ("npm run build --watch", Some("npm run build")),
            ("cargo test -q", Some("cargo test")),
            ("./check.sh all", Some("./check.sh")),
            ("python3 -c 'print(1)'", None),
            ("uv run python -c x", None),
            ("uv run rm x", None),
            ("npm run", None),
            ("git -C x push", None),
            ("bash $script", None),
            ("rm -r build", None),
        ] {
            assert_eq!(general_start(line).as_deref(), start, "{line}");
        }
    }
}
