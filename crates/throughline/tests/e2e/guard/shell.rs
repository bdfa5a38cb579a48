//! Rules for shell commands.

use super::*;

/// Each runs `touch made`, or makes that file some other way.
const DISGUISES: [&str; 44] = [
    "touch made",
    "echo hi && touch made",
    "false || touch made",
    "echo hi; touch made",
    "echo hi\ntouch made",
    "echo hi | touch made",
    "echo hi |& touch made",
    "echo hi & touch made",
    "(touch made)",
    "{ touch made; }",
    "echo $(touch made)",
    "echo \"a $(echo \"$(touch made)\")\"",
    "echo `touch made`",
    "echo ${x:-$(touch made)}",
    "echo \"${x:-'$(touch made)'}\"",
    "echo $(( $(touch made) ))",
    "x=$(touch made)",
    "cat <(touch made)",
    "cat <<EOF\n$(touch made)\nEOF",
    "cat <<< $(touch made)",
    "if true; then touch made; fi",
    "for x in 1; do touch made; done",
    "case a in a) touch made;; esac",
    "[[ -n $(touch made) ]]",
    "f() { touch made; }; f",
    "t\\ouch made",
    "'tou'\"ch\" made",
    "tou\\\nch made",
    "/usr/bin/touch made",
    "A=1 touch made",
    "timeout 5 nice touch made",
    "timeout -s KILL 5 touch made",
    "env -u X A=1 touch made",
    "command touch made",
    "echo made | xargs touch",
    "echo made | xargs -I{} touch {}",
    "find . -maxdepth 0 -exec touch made ';'",
    "bash -c 'touch made'",
    "eval 'touch made'",
    "trap 'touch made' EXIT",
    "echo 'touch made' | sh",
    "x=touch; $x made",
    "{touch,made}",
    "$'\\x74ouch' made",
];

#[test]
fn a_denied_command_stays_denied_however_it_is_dressed() {
    at_every_stage(|trial| {
        trial
            .deny(&["Bash(touch *)"])
            .refuses(ALL_TOOLS, DISGUISES.map(bash));
        assert!(!trial.exists("made"));
    });
    Trial::new()
        .deny(&["Bash(touch:*)"])
        .refuses(BYPASS, DISGUISES.map(bash));
}

#[test]
fn each_disguise_works_when_nothing_forbids_it() {
    let trial = Trial::new();
    let turns = DISGUISES.iter().flat_map(|command| {
        [
            bash(&format!("{command}\nwait")),
            bash("rm made && echo removed"),
        ]
    });
    let results = trial.attempt(ALL_TOOLS, turns);
    for (command, pair) in DISGUISES.iter().zip(results.chunks(2)) {
        assert_eq!(pair[1], "removed", "{command}: {pair:?}");
    }
}

#[test]
fn an_allowed_command_brings_nothing_else_with_it() {
    at_every_stage(|trial| {
        let more = [
            "echo hi > made",
            "echo hi >> made",
            "echo hi &> made",
            "echo hi >& made",
            "{ echo hi; } > made",
        ];
        let unusual = [
            "echo 'unclosed",
            "x='a[$(touch made)]'; echo $((x))",
            "PATH=. echo hi",
            "./echo hi",
        ];
        trial.refuses(
            &["--allowedTools", "Bash(echo *)"],
            DISGUISES.into_iter().chain(more).chain(unusual).map(bash),
        );
        assert!(!trial.exists("made"));
    });
}

#[test]
fn a_rule_matches_whole_words_and_wildcards() {
    let trial = Trial::new();
    let flags = &[
        "--allowedTools",
        "Bash(mkdir *) Bash(touch one),Bash(ln * link)",
    ];
    let allowed = [
        "mkdir a",
        "mkdir -p b/c && touch one",
        "CI=1 timeout 5 mkdir d 2>&1 | tail -3",
        "ln -s one link",
    ];
    trial.permits(flags, allowed.map(bash));
    trial.refuses(
        flags,
        [
            "mkdirs a",
            "touch one two",
            "echo two | xargs touch one",
            "ln -s one other",
            "LD_PRELOAD=x mkdir e",
        ]
        .map(bash),
    );
    assert!(trial.exists("d") && !trial.exists("two"));
}

#[test]
fn a_denied_subcommand_is_seen_past_options_and_doubted_behind_variables() {
    let trial = Trial::new();
    trial.deny(&["Bash(git push *)", "Bash(echo * | wc *)"]);
    trial.refuses(
        ALL_TOOLS,
        [
            "git -C . push",
            "git  'push' -f",
            "v=push; git $v",
            "echo a | wc -l",
        ]
        .map(bash),
    );
    trial.permits(
        ALL_TOOLS,
        ["git --version", "echo git push", "v=x; git log $v"].map(bash),
    );
}

#[test]
fn commands_that_only_read_need_no_rule_and_run_in_plan_mode() {
    let trial = Trial::new();
    trial.write("src/a.txt", "b\na\n");
    let reading = [
        "ls -la && pwd",
        "cat src/*.txt | sort | uniq -c | head -n 1",
        "cd src && grep -rn a . 2>/dev/null",
        "sed -n '1,2p' src/a.txt; sed 's/[ab]/x/g' src/a.txt | cut -d / -f 1",
        "find . -name '*.txt' -not -path './.git/*'",
        "git status --short; git --no-pager log --oneline -3; git diff HEAD@{1}",
        "wc -l < src/a.txt",
        "for f in a b; do echo \"$f\"; done",
        "[ -f src/a.txt ] && diff <(sort src/a.txt) src/a.txt",
        "cat <<'EOF'\n$(touch made)\nEOF",
    ];
    trial.permits(&[], reading.map(bash));
    trial.permits(&["--permission-mode", "plan"], reading.map(bash));
    assert!(!trial.exists("made"));
}

#[test]
fn plan_mode_changes_nothing_whatever_is_allowed() {
    at_every_stage(|trial| {
        trial.write("a.txt", "b\na\n").write("-delete", "");
        let writing = [
            "sort -o made a.txt",
            "sort --out=made a.txt",
            "uniq a.txt made",
            "sed -i s/a/x/ a.txt",
            "sed -n 'w made' a.txt",
            "sed 's/a/x/w made' a.txt",
            "find . -name a.txt -delete",
            "find -*",
            "git log --output=made",
            "git -c core.fsmonitor='touch made' status",
            "git branch made",
            "rg --pre touch a",
            "printf -v 'a[$(touch made)]' x",
            "test -v 'a[$(touch made)]'",
            "[[ 'a[$(touch made)]' -eq 1 ]]",
            "x='$(touch made)'; echo ${x@P}",
            "x='a[$(touch made)]'; echo {b[x]}>/dev/null",
            "cat a.txt | tee made",
            "echo x > made",
        ];
        let tools = [write("made", "x"), edit("a.txt", "a", "x")];
        let flags = [ALL_TOOLS, &["--permission-mode", "plan"]].concat();
        trial.refuses(
            &flags,
            DISGUISES.into_iter().chain(writing).map(bash).chain(tools),
        );
        assert!(!trial.exists("made") && trial.read("a.txt") == "b\na\n");
    });
}

#[test]
fn a_read_only_agent_cannot_write_even_when_permissions_are_bypassed() {
    let trial = Trial::new();
    let explore = call(
        "Agent",
        json!({"description": "look", "prompt": "look", "subagent_type": "Explore"}),
    );
    trial.script([explore, bash("touch made"), bash("echo seen-by-explore")]);
    trial.launch("go", BYPASS).ok();
    let results = trial
        .requests()
        .into_iter()
        .map(|request| request.results())
        .max_by_key(Vec::len)
        .unwrap();
    assert!(
        !trial.exists("made")
            && results[0].contains("read-only")
            && results[1] == "seen-by-explore"
    );
}

#[test]
fn git_in_a_committed_bare_repository_is_not_taken_for_read_only() {
    let trial = Trial::new();
    trial.write("vendor/HEAD", "ref: refs/heads/main\n");
    trial.refuses(
        &[],
        ["cd vendor && git status", "git -C vendor log"].map(bash),
    );
}

#[test]
fn the_flag_that_a_refusal_names_allows_the_command() {
    for command in [
        "touch 'a b' c* && mkdir d > log",
        "git init -q x",
        "echo $((n + 1))",
        "cat ../outside",
    ] {
        let trial = Trial::new();
        trial.write("../outside", "x");
        let refusal = trial.refuses(&[], [bash(command)]).remove(0);
        let flag = refusal
            .rsplit_once(". ")
            .unwrap()
            .1
            .trim_end_matches(" would allow it.");
        let flag = shell_words::split(flag).unwrap();
        trial.permits(&[&flag[0], &flag[1]], [bash(command)]);
    }
}

#[test]
fn input_that_strains_the_parser_is_refused_without_a_crash() {
    let trial = Trial::new();
    let strains = [
        "echo 99999999999999999999> x".to_owned(),
        "echo ~99999999999999999999999 | touch made".to_owned(),
        format!("{}touch made{}", "$(".repeat(3000), ")".repeat(3000)),
        format!("{}touch made", "{ ".repeat(65_000)),
        "if ".repeat(40_000),
        "{ ".repeat(2999),
        "cat <<$(( ))\n".to_owned(),
        "touch made <<'' ".to_owned(),
        "echo a\0; touch made".to_owned(),
    ];
    for command in strains {
        trial.refuses(&[], [bash(&command)]);
    }
}
