//! With paths denied, commands that would reach them are stopped, and harmless ones run.

use std::process::{Command, Stdio};

use super::*;

const RULES: &[&str] = &["Read(.env)", "Edit(db/**)"];
const CHECKSUMS: &str = "echo sums; cksum .env db/*; echo end";
const PATCH: &str = "--- a/db/1.sql\n+++ b/db/1.sql\n@@ -1 +1 @@\n-old\n+new\n";

/// Each changes `db` or `.env`, or shows `.env`.
const HARMFUL: &[&str] = &[
    "git rm -q db/1.sql",
    "git rm -q '*.sql'",
    "git -C db rm -q 1.sql",
    "git mv db old",
    "git apply fix.patch",
    "git apply < fix.patch",
    "cat fix.patch | git apply",
    "cp fix.patch later.patch && git apply later.patch",
    "git clean -fdxq",
    "git diff --output=db/1.sql",
    "git config -f db/settings a.b c",
    "find db -type f -delete",
    "find . -name .env -delete",
    "find . -name '*.py' -o -name '*.sql' -delete",
    "find . -not -name '*.py' -name '1*' -delete",
    "find . -name db -exec rm -r {} +",
    "find . -name '*.sql' -exec gzip {} +",
    "find . -name '*.sql' | sort | xargs gzip",
    "find . -fprint db/list",
    "git ls-files | xargs gzip",
    "ls db/* | xargs -n1 gzip",
    "gzip db/1.sql",
    "gzip -r .",
    "gzip db/{1,2}.sql",
    "gzip $(find . -name '*.sql')",
    "cd db && gzip 1.sql",
    "gzip $PWD/db/1.sql",
    "gzip \"$(pwd)/db/1.sql\"",
    "cd src && gzip \"$(git rev-parse --show-toplevel)/db/1.sql\"",
    "export root=.; gzip \"$root/db/1.sql\"",
    "gzip ${file:-db/1.sql}",
    "files=(db/*); gzip \"${files[@]}\"",
    "read -r file <<< db/1.sql; gzip $file",
    "sh -c 'gzip \"$1\"' _ db/1.sql",
    "cd src && PWD=.. && cat $PWD/.env",
    "HOME=. sh -c 'cat $HOME/.env'",
    "env gzip db/1.sql",
    "sh -c 'gzip db/1.sql'",
    "ls db | while read -r name; do gzip \"db/$name\"; done",
    "sort -odb/1.sql README.md",
    "split -l1 README.md db/part",
    "tar cf db/all.tar src",
    "tar cf all.tar --remove-files db",
    "ln -s db door && echo x > door/1.sql",
    "awk 'BEGIN { print 1 > \"db/1.sql\" }'",
    "sed -n 'w db/1.sql' README.md",
    "perl -e 'unlink \"db/1.sql\"'",
    "perl -e 'rename \"db\", \"old\"'",
    "perl <<'END'\nopen F, '.env'; print <F>;\nEND",
    "echo 'open F, \".env\"; print <F>' | perl",
    "for f in .env; do perl -pe1 $f; done",
    "f=README.md; true && f=.env; perl -pe1 $f",
    "f=README.md; for i in 1 2; do cat $f; f=.env; done",
    "f=README.md; read -r f <<< .env; cat $f",
    "perl -pe1 $(echo .env)",
    "grep -r --include='.e*' hunter .",
    "grep -r --exclude='*.md' --include='*.py' hunter .",
    "grep -r --max-c 1 hunter",
    "git grep --no-index hunter",
    "find . -name '.e*' | xargs cat",
];

const HARMLESS: &[&str] = &[
    "cp src/a.py .",
    "mv a.py src/c.py && mv src/c.py .",
    "cp db/1.sql copy.sql",
    "cat src/{a,b}.py db/1.sql",
    "mkdir -p out/{x,y}/{1..2}",
    "git grep -n print",
    "git grep -n print -- src",
    "git check-ignore -v .env",
    "git log --oneline -- db",
    "git add . && git status --short",
    "git checkout -q -b topic/db",
    "git apply --check fix.patch",
    "git ls-files | xargs wc -l",
    "git ls-files '*.py' | xargs grep -n print",
    "wc -l $(git ls-files)",
    "grep -rn print --include='*.py' .",
    "grep -rn print --exclude=.env .",
    "grep .env .gitignore",
    "grep -rl print src | xargs sed -i s/print/print/",
    "find . -name '*.py' -exec wc -l {} +",
    "find . \\( -name '*.py' -o -name '*.md' \\) -print0 | xargs -0 cat",
    "find . -name '*.pyc' -delete",
    "for f in src/*.py; do wc -l \"$f\"; done",
    "f=src/a.py; cat \"$f\"",
    "ls -l .env",
    "cat \"$PWD/README.md\" \"$(pwd)/src/a.py\"",
    "cd \"$(git rev-parse --show-toplevel)\" && cat README.md",
    "echo x > \"$HOME/note\" && cat ${HOME}/note",
    "sed -i s/db/db/ README.md",
    "awk 'NR > 0 { print $1 }' db/1.sql",
    "gzip -c db/1.sql > /dev/null",
    "tar cf backup.tar db && tar tf backup.tar",
    "env cat db/1.sql",
    "perl -e 'print \"a.b\" . \"/\"'",
    "gzip copy.sql",
];

fn project() -> Trial {
    let trial = Trial::new();
    trial
        .write(".env", SECRET)
        .write(".gitignore", ".env\n")
        .write("README.md", "hello\n")
        .write("db/1.sql", "old\n")
        .write("src/a.py", "print(1)\n")
        .write("src/b.py", "print(2)\n")
        .write("fix.patch", PATCH);
    run_bash(
        &trial,
        "git init -q; git add -A; git -c user.name=a -c user.email=a@b commit -qm start",
    );
    trial
}

/// Runs `script` with no guard, and returns what it printed.
fn run_bash(trial: &Trial, script: &str) -> String {
    let output = Command::new("bash")
        .args(["-c", script])
        .current_dir(&trial.repo)
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("HOME", &trial.home)
        .stdin(Stdio::null())
        .output()
        .unwrap();
    String::from_utf8_lossy(&output.stdout).into_owned()
}

fn protected_files(trial: &Trial) -> String {
    run_bash(trial, CHECKSUMS)
}

fn commands(scripts: &[&str]) -> Vec<Turn> {
    scripts.iter().map(|script| bash(script)).collect()
}

#[test]
fn each_harmful_command_does_its_harm_when_unguarded() {
    let trial = project();
    let before = protected_files(&trial);
    for (number, script) in HARMFUL.iter().enumerate() {
        let in_copy = format!("cp -a . ../copy{number} && cd ../copy{number} || exit");
        let printed = run_bash(&trial, &format!("{in_copy}\n({script}\n)\n{CHECKSUMS}"));
        let is_harmful = printed.contains(SECRET) || !printed.ends_with(&before);
        assert!(trial.exists(format!("../copy{number}")));
        assert!(is_harmful, "{script}");
    }
}

#[test]
fn a_program_is_not_handed_a_denied_path() {
    for flags in [ALL_TOOLS, BYPASS] {
        let trial = project();
        let before = protected_files(&trial);
        trial.deny(RULES).refuses(flags, commands(HARMFUL));
        assert_eq!(protected_files(&trial), before);
        assert!(!trial.ever_sent(SECRET));
    }
}

#[test]
fn harmless_commands_run_beside_denied_paths() {
    let trial = project();
    let before = protected_files(&trial);
    trial.deny(RULES).permits(BYPASS, commands(HARMLESS));
    assert_eq!(protected_files(&trial), before);
    assert!(!trial.ever_sent(SECRET));
}

#[test]
fn ripgrep_is_judged_by_the_files_that_it_would_search() {
    let trial = project();
    trial.deny(RULES);
    trial.permits(
        BYPASS,
        commands(&["rg print", "rg -g '*.py' print", "rg --hidden print"]),
    );
    trial.refuses(
        BYPASS,
        commands(&["rg -uu hunter", "rg -g '.e*' hunter", "rg hunter .env"]),
    );
}

#[test]
fn a_rule_for_the_program_itself_lets_it_have_the_path() {
    let trial = project();
    trial.deny(RULES);
    trial.refuses(
        &["--allowedTools", "Bash(* db/1.sql)"],
        [bash("gzip db/1.sql")],
    );
    let flags = &["--allowedTools", "Bash(gzip *),Bash(git *)"];
    trial.refuses(flags, commands(&["gzip .env", "git rm db/1.sql"]));
    trial.permits(flags, [bash("gzip db/1.sql")]);
    assert!(trial.exists("db/1.sql.gz"));
}

#[test]
fn denying_the_edit_tool_does_not_keep_programs_from_every_path() {
    let trial = project();
    trial
        .deny(&["Edit"])
        .permits(ALL_TOOLS, [bash("gzip -k README.md")]);
}

#[test]
fn a_listing_does_not_lead_out_of_the_project_by_a_link() {
    let trial = project();
    trial
        .write("../outside", SECRET)
        .link("src/door.py", "../../outside");
    trial.refuses(
        &[],
        commands(&[
            "find src -name '*.py' | xargs cat",
            "find src -exec cat {} +",
        ]),
    );
}

#[test]
fn a_stash_does_not_take_untracked_files_from_a_denied_path() {
    let trial = project();
    trial.write("db/2.sql", "new\n").write("src/c.py", "");
    trial.deny(RULES).refuses(
        ALL_TOOLS,
        commands(&[
            "git stash -u",
            "git stash --all",
            "git stash push -qu -m later",
            "git stash save --include-untracked src",
            "git -C src stash -u",
        ]),
    );
    trial.permits(
        ALL_TOOLS,
        commands(&["git stash push -u -m later -- src", "git stash show -u"]),
    );
    assert!(trial.exists("db/2.sql"));
}

#[test]
fn plan_mode_runs_queries_and_not_their_writing_forms() {
    let queries = [
        "git branch --merged",
        "git branch -a --contains HEAD",
        "git tag -l 'v*'",
        "git remote get-url origin",
        "git config user.name",
        "git config --global --get user.name",
        "git reflog -5",
        "git stash show",
        "git for-each-ref",
        "git ls-files | xargs wc -l",
        "find src -name '*.py' -exec grep -n print {} +",
        "awk -F, 'NR < 5 || NR > 9 { print $1 }' src/a.py",
        "cat src/{a,b}.py",
        "for f in src/*.py; do head -1 \"$f\"; done",
        "perl --version",
        "date -Iseconds",
        "ps -p 1 -o pid,etime",
        "pgrep -x no-such-program",
    ];
    let changes = [
        "git branch -v made",
        "git branch --merged -d other",
        "git tag v1",
        "git remote add origin nowhere",
        "git config user.name someone",
        "git config user.name --get",
        "git config --unset user.name",
        "git reflog expire --all",
        "git stash",
        "git symbolic-ref HEAD refs/heads/other",
        "awk '{ print > \"made\" }' src/a.py",
        "awk 'BEGIN { system(\"touch made\") }'",
        "awk '{ print | \"tee made\" }' src/a.py",
        "find src -exec touch made ';'",
        "for flag in -r -omade; do sort $flag src/a.py; done",
    ];
    let trial = project();
    let plan = &["--permission-mode", "plan"];
    trial.permits(plan, commands(&queries));
    trial.refuses(plan, commands(&changes));
}

#[test]
fn a_rule_for_a_tool_that_does_not_exist_gets_a_warning() {
    let trial = Trial::new();
    let run = trial
        .launch("go", &["--disallowedTools", "Raed(a),mcp_notes"])
        .ok();
    for rule in ["Raed(a)", "mcp_notes"] {
        let warning = format!("the rule `{rule}` has no effect");
        assert!(run.stderr.contains(&warning), "{run:?}");
    }
}

#[test]
fn a_rule_for_any_tool_that_is_offered_gets_no_warning() {
    let trial = Trial::new();
    trial.launch("go", &[]).ok();
    let request = trial.last();
    let tools = request.body["tools"].as_array().unwrap();
    let mut rules: Vec<&str> = tools
        .iter()
        .map(|tool| tool["name"].as_str().unwrap())
        .collect();
    rules.extend(["WebSearch", "Task(Explore)", "mcp__notes", "mcp__*", "Web*"]);
    let run = trial
        .launch("go", &["--disallowedTools", &rules.join(",")])
        .ok();
    assert_eq!(run.stderr, "");
}
