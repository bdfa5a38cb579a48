//! Tests of the guard on its own: properties of rules, and of the shell parser against bash itself.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::pattern::{Anchors, wildcard};
use super::rule::RuleKind;
use super::*;
use crate::base::dirs::Dirs;
use crate::project::settings::Settings;

/// Stray syntax. Nothing here can spell a path out of the scratch directory, or a loop.
const FRAGMENTS: &[&str] = &[
    " ",
    "\n",
    "\t",
    "\r",
    "\\",
    "\\\n",
    "'",
    "\"",
    "`",
    "#",
    " #",
    "$",
    "$(",
    "$((",
    "${x",
    "${x:-",
    "$[",
    "$'",
    "(",
    ")",
    "))",
    "{",
    "{ ",
    "}",
    "[",
    "]",
    "[[ ",
    " ]]",
    ";",
    ";;",
    "&",
    "|",
    "<",
    ">",
    "<(",
    "<<",
    "<<E\n",
    "<<-E\n",
    "<<'E'\n",
    "\nE\n",
    "E",
    "=",
    "x=",
    "!",
    "*",
    ",",
    "é",
    "2",
    "99999999999",
    "echo ",
    "case a in a)",
    " esac",
    "mkdir made",
];
const LEAVES: &[&str] = &[
    "mkdir made",
    "echo a",
    "true",
    "false",
    "x=mkdir",
    "read x <<< mkdir",
    "{mkdir,made}",
];
/// Each `@` stands for a script.
const FORMS: &[&str] = &[
    "@; @",
    "@ && @",
    "@ || @",
    "@ | @",
    "@\n@",
    "(@)",
    "{ @; }",
    "! @",
    "time @",
    "echo $(@)",
    "echo \"$(@)\"",
    "echo `@`",
    "echo \"`@`\"",
    "echo '@'",
    "echo \"@\"",
    "echo $'@'",
    "echo # @\n",
    "echo ${x:-$(@)}",
    "x=$(@)",
    "echo $(($(@)))",
    "cat <(@)",
    "cat <<E\n$(@)\nE\n",
    "cat <<E\n@\nE\n",
    "cat <<'E'\n$(@)\nE\n",
    "cat <<< $(@)",
    "if @; then @; fi",
    "case a in a) @;; esac",
    "for x in a; do @; done",
    "[[ $(@) ]]",
    "eval '@'",
    "x=echo; @; $x made",
    "x=mkdir; @ && x=echo; $x made",
    "x=echo; for y in a b; do $x made; @; done",
    "for x in echo mkdir; do @; $x made; done",
    "echo {a,b}; @",
    "echo made | xargs -I{} @",
];

fn config() -> ProptestConfig {
    let chosen = std::env::var_os("PROPTEST_CASES").is_some();
    let usual = ProptestConfig {
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    if chosen {
        usual
    } else {
        ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            ..usual
        }
    }
}

/// A well-formed script, then up to three fragments dropped into it anywhere.
fn scripts() -> impl Strategy<Value = String> {
    let leaf = select(LEAVES).prop_map(str::to_owned);
    let formed = leaf.prop_recursive(3, 8, 2, |inner| {
        let fill =
            |(form, a, b): (&str, String, String)| form.replacen('@', &a, 1).replacen('@', &b, 1);
        (select(FORMS), inner.clone(), inner).prop_map(fill)
    });
    let strays = prop::collection::vec((any::<prop::sample::Index>(), select(FRAGMENTS)), 0..4);
    (formed, strays).prop_map(|(mut script, strays)| {
        for (place, fragment) in strays {
            script.insert_str(
                script.floor_char_boundary(place.index(script.len() + 1)),
                fragment,
            );
        }
        script
    })
}

fn dirs(cwd: &Path) -> Dirs {
    let [home, data, config, claude, managed] =
        ["home", "data", "config", "claude", "managed"].map(|n| cwd.join(n));
    Dirs {
        cwd: cwd.to_owned(),
        root: cwd.to_owned(),
        project: cwd.to_owned(),
        home,
        data,
        config,
        claude,
        managed,
    }
}

fn verdict(cwd: &Path, permissions: Value, access: Access) -> Verdict {
    let settings =
        Settings::load(&dirs(cwd), json!({"permissions": permissions}), None, true).unwrap();
    let tool = if matches!(access, Access::Shell { .. }) {
        "Bash"
    } else {
        "Write"
    };
    let guard = Guard::new(GuardConfig::load(&dirs(cwd), &settings).unwrap());
    block_on(guard.check(tool, &json!({}), &access, false))
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_time().build().unwrap().block_on(future)
}

fn run(script: &str, cwd: &Path) {
    let mut bash = Command::new("bash");
    bash.args(["-c", "--", script])
        .current_dir(cwd)
        .env_clear()
        .env("PATH", "/usr/bin:/bin")
        .stdin(Stdio::null());
    bash.output().unwrap();
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn bash_does_nothing_that_the_verdict_rules_out(script in scripts()) {
        let dir = tempfile::tempdir().unwrap();
        let cwd = dir.path().canonicalize().unwrap();
        let allowed = |permissions| verdict(&cwd, permissions, shell_in(&cwd, &script)) == Verdict::Allow;
        let only_reads = allowed(json!({"defaultMode": "plan", "allow": ["Bash"]}));
        // A function could call itself without end.
        let has_function = script.replace([' ', '\t'], "").contains("()");
        if only_reads || (!has_function && allowed(json!({"allow": ["Bash"], "deny": ["Bash(mkdir *)"]}))) {
            run(&script, &cwd);
            prop_assert!(!cwd.join("made").is_dir());
            prop_assert!(!only_reads || fs::read_dir(&cwd).unwrap().next().is_none());
        }
    }

    #[test]
    fn braces_expand_as_they_do_in_bash(word in "[{}{},,a12]{1,5}(\\{(a|1\\.\\.3|a,|\\{a,2\\},1)\\}){0,2}") {
        let script = format!("printf '%s ' {word}");
        let parsed = block_on(shell::parse(&script, Path::new("/project"), Path::new("/home")));
        if let [command] = &parsed.commands[..] && command.known_start.is_none() {
            let ours = command.spellings.last().unwrap().trim_start_matches("printf %s ");
            let printed = Command::new("bash").args(["-c", &script]).env_clear().output().unwrap().stdout;
            prop_assert_eq!(ours.trim(), str::from_utf8(&printed).unwrap().trim());
        }
    }

    #[test]
    fn the_rules_that_a_question_offers_answer_it(script in scripts()) {
        let cwd = Path::new("/project");
        let access = shell_in(cwd, &script);
        if let Verdict::Ask { rules, .. } = verdict(cwd, json!({}), access.clone()) {
            prop_assert_eq!(verdict(cwd, json!({"allow": rules}), access), Verdict::Allow, "{:?}", rules);
        }
    }

    #[test]
    fn the_parser_finishes_on_any_jumble(fragments in prop::collection::vec(select(FRAGMENTS), 0..12)) {
        let script = block_on(shell::parse(&fragments.concat(), Path::new("/project"), Path::new("/home")));
        prop_assert_ne!(script.unclear.as_deref(), Some(shell::UNFINISHED));
    }

    #[test]
    fn a_wildcard_is_the_regular_expression_that_it_abbreviates(pattern in r"([ab é]|\*|\\\*){0,6}", text in "[ab é*]{0,8}") {
        let expression = pattern.replace('*', ".*").replace(r"\.*", r"\*");
        prop_assert_eq!(wildcard(&pattern, &text), regex::Regex::new(&format!("^{expression}$")).unwrap().is_match(&text));
    }

    #[test]
    fn any_rule_is_an_error_or_can_be_matched(
        rule in r"(Read|Edit|Bash|WebFetch|mcp__a|\*|)(\((domain:|~/|//|\./)?[a/.*?:\[\]{},\\ é()-]{0,8}\)?)?",
        text in "[a/.é ]{0,8}",
    ) {
        let dirs = dirs(Path::new("/project"));
        for kind in [RuleKind::Allow, RuleKind::Deny] {
            if let Ok(parsed) = Rule::parse(&rule, kind, &Anchors { dirs: &dirs, source: &dirs.root }) {
                let file = parsed.matches_path("Edit", &dirs.cwd.join(&text));
                let line = parsed.matches_line("Bash", &text);
                prop_assert!(!file || rule.starts_with("Edit("));
                prop_assert!(!line || rule.starts_with(['B', '*']));
            }
        }
    }

    #[test]
    fn a_pattern_denies_at_least_what_it_allows(pattern in r"(~/|//|/|\./)?((a|b|\*|\*\*|a\*|\.\.)/){0,2}(a|\*|\*\*|\*b)/?", path in "((a|b|ab|home|\\.\\.)/){0,3}(a|b|ab)") {
        let cwd = Path::new("/project");
        let rule = [format!("Edit({pattern})")];
        if verdict(cwd, json!({"allow": rule}), Access::Write(cwd.join(&path))) == Verdict::Allow {
            let denied = verdict(cwd, json!({"allow": rule, "deny": rule}), Access::Write(cwd.join(&path)));
            prop_assert!(matches!(denied, Verdict::Deny(_)), "{denied:?}");
        }
    }
}

#[test]
fn two_conversations_share_no_mode_grant_approval_or_prelude() {
    let dirs = dirs(Path::new("/project"));
    let settings = Settings::load(&dirs, json!({}), None, true).unwrap();
    let config = GuardConfig::load(&dirs, &settings).unwrap();
    let one = Guard::new(Rc::clone(&config));
    let other = Guard::new(config);
    let may_make = |guard: &Guard| {
        let access = shell_in(Path::new("/project"), "make");
        block_on(guard.check("Bash", &json!({}), &access, false)) == Verdict::Allow
    };

    one.grant(&["Bash(make)".to_owned()]);
    assert!(may_make(&one));
    assert!(!may_make(&other));

    let outside = Path::new("/elsewhere/file");
    one.admitted(&Access::Read(outside.to_owned()));
    assert!(one.read_filter().allows(outside));
    assert!(!other.read_filter().allows(outside));

    one.set_mode(Mode::Plan);
    assert_eq!(other.mode(), Mode::Default);

    let has_prelude = |guard: &Guard| {
        let command = guard.shell("true").unwrap();
        command.get_envs().any(|(name, _)| name == "BASH_ENV")
    };
    one.start_shells_with(Some("/prelude".into()));
    assert!(has_prelude(&one));
    assert!(!has_prelude(&other));
}

#[test]
fn checking_a_command_leaves_the_thread_free() {
    let dirs = dirs(Path::new("/project"));
    let settings = Settings::load(&dirs, json!({}), None, true).unwrap();
    let guard = Guard::new(GuardConfig::load(&dirs, &settings).unwrap());
    let access = shell_in(Path::new("/project"), &"echo a; ".repeat(900));
    let input = json!({});
    let finished_first = block_on(async {
        tokio::select! {
            biased;
            _ = guard.check("Bash", &input, &access, false) => "the check",
            () = std::future::ready(()) => "the other task",
        }
    });
    assert_eq!(finished_first, "the other task");
}

fn shell_in(dir: &Path, script: &str) -> Access {
    Access::Shell {
        script: script.to_owned(),
        dir: dir.to_owned(),
    }
}
