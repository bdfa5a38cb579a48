//! Walks bash's syntax tree. Every match is exhaustive, so that a new kind of node cannot go unchecked.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use brush_parser::ast::{
    self, AndOr, CommandPrefixOrSuffixItem as Item, CompoundCommand, IoRedirect,
};
use brush_parser::{ParserOptions, Token, parse_tokens, uncached_tokenize_str};

use super::words::Word;
use super::{Command, Nature, ParsedScript, Touch};
use crate::guard::rulebook::FileUse;

/// Scripts within scripts: substitutions, `eval` and `sh -c`.
const DEEPEST: u32 = 12;
/// Each token or bracket may take the parser one level deeper, and its stack has room for this many.
const MOST_PARTS: usize = 3000;
const HARMLESS_FILES: [&str; 4] = ["/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr"];

pub struct Walk {
    pub script: ParsedScript,
    pub home: PathBuf,
    /// The directories that the shell may be in at this point. `None` is one that cannot be known.
    pub here: Vec<Option<PathBuf>>,
    /// Where the last command went, if it was a `cd` and succeeded.
    pub moved_to: Option<Vec<Option<PathBuf>>>,
    /// A function's body runs wherever the shell is when it is called.
    pub has_functions: bool,
    pub depth: u32,
}

pub fn options() -> ParserOptions {
    ParserOptions {
        enable_extended_globbing: false,
        tilde_expansion_at_word_start: false,
        ..ParserOptions::default()
    }
}

fn program(text: &str) -> Result<ast::Program> {
    ensure!(
        text.matches(['(', '{', '[']).count() <= MOST_PARTS,
        "it has too many brackets"
    );
    ensure!(
        !misleads_tokenizer(text),
        "it has a substitution or a continued line after `<<`"
    );
    // Without a last newline, the tokenizer never gets past a here-document whose tag is empty.
    let end = if text.contains("<<") && !text.ends_with('\\') {
        "\n"
    } else {
        ""
    };
    let tokens = uncached_tokenize_str(&[text, end].concat(), &options().tokenizer_options())?;
    ensure!(tokens.len() <= MOST_PARTS, "it has too many words");
    for pair in tokens.windows(2) {
        if let [Token::Word(word, before), Token::Operator(operator, after)] = pair
            && operator.starts_with(['<', '>'])
            && before.end.index == after.start.index
        {
            // The parser panics on the one, and takes the other for an argument where bash assigns to it.
            let is_huge =
                word.bytes().all(|byte| byte.is_ascii_digit()) && word.parse::<i32>().is_err();
            let is_named = word.starts_with('{') && word.ends_with('}');
            ensure!(!is_huge && !is_named, "{word} is no plain file descriptor");
        }
    }
    Ok(parse_tokens(&tokens, &options())?)
}

/// The tokenizer loses its place in a substitution near the start of a here-document, and may panic or never end.
fn misleads_tokenizer(text: &str) -> bool {
    let text = text.replace(" <<< ", " ");
    let is_odd = |(at, _): (usize, &str)| {
        let line = text[at..].split('\n').next().unwrap_or_default();
        let substitutes = |text: &str| ["$(", "${", "$["].iter().any(|start| text.contains(start));
        let has_tag = line
            .trim_start_matches(['<', '-', ' '])
            .starts_with(|c: char| c.is_alphanumeric() || "_'\"\\".contains(c));
        substitutes(line) || line.ends_with('\\') || (!has_tag && substitutes(&text[..at]))
    };
    text.match_indices("<<").any(is_odd)
}

impl Walk {
    pub fn over(text: &str, cwd: PathBuf, home: PathBuf) -> ParsedScript {
        let (script, here) = (ParsedScript::default(), vec![Some(cwd)]);
        let mut walk = Self {
            script,
            home,
            here,
            moved_to: None,
            has_functions: false,
            depth: 0,
        };
        walk.source(text);
        if walk.has_functions && walk.here.len() > 1 {
            walk.give_up("it has both a function and a change of directory");
        }
        walk.script.text = text.to_owned();
        walk.script
    }

    pub fn give_up(&mut self, problem: impl Into<String>) {
        self.script.unclear.get_or_insert(problem.into());
    }

    /// Text that the current shell runs.
    pub fn source(&mut self, text: &str) {
        if self.depth == DEEPEST {
            return self.give_up("it is nested too deeply");
        }
        self.depth += 1;
        match program(text) {
            Ok(program) => program
                .complete_commands
                .iter()
                .for_each(|list| self.list(list)),
            Err(error) => self.give_up(error.to_string()),
        }
        self.depth -= 1;
    }

    /// Runs `inner` as a subshell would, so that its changes of directory end with it.
    pub fn apart(&mut self, inner: impl FnOnce(&mut Self)) {
        let here = self.here.clone();
        inner(self);
        if self.has_functions && self.here != here {
            self.give_up("it has both a function and a change of directory");
        }
        (self.here, self.moved_to) = (here, None);
    }

    pub fn may_also_be_in(&mut self, dirs: Vec<Option<PathBuf>>) {
        const MOST_DIRS: usize = 16;
        for dir in dirs {
            let dir = dir.filter(|_| self.here.len() < MOST_DIRS);
            if !self.here.contains(&dir) {
                self.here.push(dir);
            }
        }
    }

    /// Syntax that can run or change anything, though it names no program.
    pub fn construct(&mut self, text: &str) {
        let written = text.trim().to_owned();
        let (spellings, aliases, touches) = (vec![written.clone()], Vec::new(), Vec::new());
        self.script.commands.push(Command {
            written,
            spellings,
            aliases,
            known_start: None,
            nature: Nature::Other,
            touches,
        });
    }

    fn list(&mut self, list: &ast::CompoundList) {
        for ast::CompoundListItem(chain, _) in &list.0 {
            // After `cd dir &&` the shell can only be in `dir`, until an `||` or the end of the chain.
            let mut left = Vec::new();
            let rest = chain.additional.iter().map(|next| match next {
                AndOr::And(pipeline) => (pipeline, true),
                AndOr::Or(pipeline) => (pipeline, false),
            });
            for (pipeline, on_success) in [(&chain.first, true)].into_iter().chain(rest) {
                if !on_success {
                    self.may_also_be_in(std::mem::take(&mut left));
                }
                self.moved_to = None;
                pipeline
                    .seq
                    .iter()
                    .for_each(|command| self.command(command));
                let is_plain = on_success
                    && !pipeline.bang
                    && matches!(pipeline.seq[..], [ast::Command::Simple(_)]);
                if let Some(dirs) = self.moved_to.take().filter(|_| is_plain) {
                    left.extend(std::mem::replace(&mut self.here, dirs));
                }
            }
            self.may_also_be_in(left);
        }
    }

    fn command(&mut self, command: &ast::Command) {
        match command {
            ast::Command::Simple(simple) => self.simple(simple),
            ast::Command::Compound(compound, redirects) => {
                self.redirects(redirects);
                self.compound(compound);
            }
            ast::Command::Function(ast::FunctionDefinition { fname, body }) => {
                self.has_functions = true;
                self.construct(&format!("{}()", fname.value));
                self.redirects(&body.1);
                self.compound(&body.0);
            }
            ast::Command::ExtendedTest(test, redirects) => {
                self.redirects(redirects);
                self.test(&test.expr);
            }
        }
    }

    fn compound(&mut self, compound: &CompoundCommand) {
        match compound {
            CompoundCommand::BraceGroup(group) => self.list(&group.list),
            CompoundCommand::Subshell(subshell) => self.apart(|walk| walk.list(&subshell.list)),
            CompoundCommand::Arithmetic(command) => self.arithmetic(&command.expr.value),
            CompoundCommand::ArithmeticForClause(clause) => {
                let parts = [&clause.initializer, &clause.condition, &clause.updater];
                parts
                    .into_iter()
                    .flatten()
                    .for_each(|part| self.arithmetic(&part.value));
                self.repeat(&[&clause.body.list]);
            }
            CompoundCommand::ForClause(clause) => {
                clause
                    .values
                    .iter()
                    .flatten()
                    .for_each(|value| drop(self.word(&value.value)));
                if !is_own_variable(&clause.variable_name) {
                    self.construct(&format!("for {}", clause.variable_name));
                }
                self.repeat(&[&clause.body.list]);
            }
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                self.repeat(&[&clause.0, &clause.1.list]);
            }
            CompoundCommand::CaseClause(clause) => {
                self.word(&clause.value.value);
                for case in &clause.cases {
                    case.patterns
                        .iter()
                        .for_each(|pattern| drop(self.word(&pattern.value)));
                    case.cmd.iter().for_each(|list| self.list(list));
                }
            }
            CompoundCommand::IfClause(clause) => {
                let elses = clause
                    .elses
                    .iter()
                    .flatten()
                    .flat_map(|other| other.condition.iter().chain([&other.body]));
                [&clause.condition, &clause.then]
                    .into_iter()
                    .chain(elses)
                    .for_each(|list| self.list(list));
            }
            CompoundCommand::Coprocess(coprocess) => {
                self.construct("coproc");
                coprocess
                    .name
                    .iter()
                    .for_each(|name| drop(self.word(&name.value)));
                self.apart(|walk| walk.command(&coprocess.body));
            }
        }
    }

    /// A loop that changes directory starts its later rounds from somewhere unknown.
    fn repeat(&mut self, lists: &[&ast::CompoundList]) {
        let before = self.here.len();
        lists.iter().for_each(|list| self.list(list));
        if self.here.len() > before && !self.here.contains(&None) {
            self.here.push(None);
            lists.iter().for_each(|list| self.list(list));
        }
    }

    fn test(&mut self, test: &ast::ExtendedTestExpr) {
        use ast::ExtendedTestExpr::{And, BinaryTest, Not, Or, Parenthesized, UnaryTest};
        match test {
            And(left, right) | Or(left, right) => {
                [left, right].into_iter().for_each(|side| self.test(side))
            }
            Not(inner) | Parenthesized(inner) => self.test(inner),
            // A variable's name may have a subscript, which is arithmetic.
            UnaryTest(predicate, word)
                if ["-v", "-R"].contains(&predicate.to_string().as_str()) =>
            {
                self.arithmetic(&word.value);
            }
            UnaryTest(_, word) => drop(self.word(&word.value)),
            BinaryTest(predicate, left, right) => {
                let compares_numbers = ["-eq", "-ne", "-lt", "-le", "-gt", "-ge"]
                    .contains(&predicate.to_string().as_str());
                for side in [left, right] {
                    if compares_numbers {
                        self.arithmetic(&side.value)
                    } else {
                        drop(self.word(&side.value))
                    }
                }
            }
        }
    }

    fn simple(&mut self, simple: &ast::SimpleCommand) {
        let (mut assignments, mut words) = (Vec::new(), Vec::new());
        for item in simple.prefix.iter().flat_map(|prefix| &prefix.0) {
            assignments.extend(self.item(item));
        }
        words.extend(
            simple
                .word_or_name
                .iter()
                .flat_map(|name| self.word(&name.value)),
        );
        for item in simple.suffix.iter().flat_map(|suffix| &suffix.0) {
            words.extend(self.item(item));
        }
        if words.is_empty() {
            let affects_others = |word: &&Word| {
                !word
                    .written
                    .split_once('=')
                    .is_some_and(|(name, _)| is_own_variable(name))
            };
            assignments
                .iter()
                .filter(affects_others)
                .for_each(|word| self.construct(&word.written));
        } else {
            self.invocation(&assignments, words, false);
        }
    }

    fn item(&mut self, item: &Item) -> Vec<Word> {
        match item {
            Item::Word(word) => self.word(&word.value),
            Item::AssignmentWord(assignment, word) => {
                if ["CDPATH=", "GLOBIGNORE="]
                    .iter()
                    .any(|name| word.value.starts_with(name))
                {
                    self.give_up("it changes what paths mean");
                }
                if matches!(assignment.value, ast::AssignmentValue::Array(_)) {
                    self.construct(&word.value);
                }
                self.word(&word.value)
            }
            Item::IoRedirect(redirect) => {
                self.redirect(redirect);
                Vec::new()
            }
            Item::ProcessSubstitution(kind, subshell) => {
                self.apart(|walk| walk.list(&subshell.list));
                vec![Word {
                    written: format!("{kind}{subshell}"),
                    value: Some("/dev/null".to_owned()),
                }]
            }
        }
    }

    fn redirects(&mut self, list: &Option<ast::RedirectList>) {
        list.iter()
            .flat_map(|list| &list.0)
            .for_each(|redirect| self.redirect(redirect));
    }

    fn redirect(&mut self, redirect: &IoRedirect) {
        use ast::IoFileRedirectKind::{DuplicateInput, Read};
        use ast::IoFileRedirectTarget::{Duplicate, Fd, Filename, ProcessSubstitution};
        let (word, usage) = match redirect {
            IoRedirect::HereString(_, word) => return drop(self.word(&word.value)),
            IoRedirect::HereDocument(_, here) if here.requires_expansion => {
                return self.here_document(&here.doc.value);
            }
            IoRedirect::HereDocument(..) | IoRedirect::File(_, _, Fd(_)) => return,
            IoRedirect::File(_, _, ProcessSubstitution(_, subshell)) => {
                return self.apart(|w| w.list(&subshell.list));
            }
            IoRedirect::File(_, _, Duplicate(word))
                if word.value.chars().all(|c| c.is_ascii_digit() || c == '-') =>
            {
                return;
            }
            IoRedirect::File(_, Read | DuplicateInput, Filename(word) | Duplicate(word)) => {
                (word, FileUse::Read)
            }
            IoRedirect::File(_, _, Filename(word) | Duplicate(word))
            | IoRedirect::OutputAndError(word, _) => (word, FileUse::Write),
        };
        for word in self.word(&word.value) {
            // Bash takes some names under /dev for network connections.
            if word
                .value
                .as_ref()
                .is_none_or(|name| name.starts_with("/dev/tcp/") || name.starts_with("/dev/udp/"))
            {
                self.construct(&format!(
                    "{} {}",
                    if usage == FileUse::Read { '<' } else { '>' },
                    word.written
                ));
            }
            let touches = self.touches(&word, usage, false);
            self.script.redirects.extend(touches);
        }
    }

    /// The file that `word` names, from each directory that the shell may be in.
    pub fn touches(&self, word: &Word, usage: FileUse, recursive: bool) -> Vec<Touch> {
        if word
            .value
            .as_deref()
            .is_some_and(|name| HARMLESS_FILES.contains(&name))
        {
            return Vec::new();
        }
        let touch = |path| Touch {
            path,
            written: word.text().to_owned(),
            usage,
            recursive,
        };
        self.places(word).into_iter().map(touch).collect()
    }

    pub fn places(&self, word: &Word) -> Vec<Option<PathBuf>> {
        match &word.value {
            // These lead to the shell's own directory and files, which are not this process's.
            Some(name)
                if ["/proc/self/", "/proc/thread-self/", "/dev/fd/"]
                    .iter()
                    .any(|own| name.contains(own)) =>
            {
                vec![None]
            }
            Some(name) if name.starts_with('/') => vec![Some(name.into())],
            Some(name) => self
                .here
                .iter()
                .map(|dir| Some(dir.as_ref()?.join(name)))
                .collect(),
            None => vec![None],
        }
    }
}

/// Whether setting it changes nothing but the script. Those that the shell and programs heed are in capitals.
fn is_own_variable(name: &str) -> bool {
    name.chars()
        .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_')
        && !name.ends_with("_proxy")
        && !name.starts_with("npm_config")
}
