//! Walks bash's syntax tree. Every match is exhaustive, so that a new kind of node cannot go
//! unchecked.

use std::mem;
use std::path::PathBuf;

use brush_parser::ast::{self, AndOr, CompoundCommand, SeparatorOperator};

use super::invocation::{self, Piped};
use super::location::ShellLocation;
use super::programs::mentions;
use super::variables::{self, KnownVariables};
use super::word::Word;
use super::{Nature, ParsedScript, SimpleCommand, Touch, expansion, parser};
use crate::guard::file_set::FileSet;

/// How deeply substitutions, `eval` and `sh -c` may nest. People seldom pass three.
const DEEPEST: u32 = 12;
/// How many rounds of `for` loops are followed one by one in a script. Nested loops multiply.
const MOST_ROUNDS: usize = 500;
const FUNCTION_AND_CD: &str = "it has both a function and a change of directory";

/// What is known of the shell at one point in a script, and what has been found so far.
pub struct Walk {
    pub script: ParsedScript,
    pub location: ShellLocation,
    pub variables: KnownVariables,
    /// Where the last command went, if it was a `cd` and succeeded.
    pub moved_to: Option<Vec<Option<PathBuf>>>,
    /// What the last command printed.
    pub printed: Piped,
    /// The paths that have gone into a variable, a pipe or a substitution. Any of them may turn up
    /// in a later word whose value is unknown.
    pub passed_on: Vec<Touch>,
    /// Whether what is printed here goes into a pipe or a substitution.
    pub is_captured: bool,
    /// Whether what is here is sure to run once, in the script's own shell.
    pub is_certain: bool,
    /// A function's body runs wherever the shell is when it is called.
    has_functions: bool,
    depth: u32,
    rounds: usize,
}

impl Walk {
    pub fn over(text: &str, location: ShellLocation) -> ParsedScript {
        let mut walk = Self {
            script: ParsedScript::default(),
            location,
            variables: KnownVariables::of_outermost_shell(),
            moved_to: None,
            printed: Piped::default(),
            passed_on: Vec::new(),
            is_captured: false,
            is_certain: true,
            has_functions: false,
            depth: 0,
            rounds: 0,
        };
        walk.source(text);
        if walk.has_functions && walk.location.dirs.len() > 1 {
            walk.give_up(FUNCTION_AND_CD);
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
        let lists = match parser::program(text) {
            Ok(program) => program.complete_commands,
            Err(error) => return self.give_up(error.to_string()),
        };
        self.depth += 1;
        for list in &lists {
            self.list(list);
        }
        self.depth -= 1;
        if lists.len() != 1 {
            self.printed = Piped::default();
        }
    }

    /// Runs `inner` as a subshell would, so that its changes of directory end with it.
    pub fn in_subshell(&mut self, inner: impl FnOnce(&mut Self)) {
        let location = self.location.clone();
        let was_certain = mem::replace(&mut self.is_certain, false);
        inner(self);
        if self.has_functions && self.location != location {
            self.give_up(FUNCTION_AND_CD);
        }
        self.location = location;
        self.is_certain = was_certain;
        self.moved_to = None;
    }

    /// Walks `$(script)`. Returns the files that it lists, if it prints nothing else.
    pub fn substitution(&mut self, script: &str) -> Option<Vec<FileSet>> {
        let was_captured = mem::replace(&mut self.is_captured, true);
        self.printed = Piped::default();
        self.in_subshell(|walk| walk.source(script));
        self.is_captured = was_captured;
        self.printed.listed.take()
    }

    /// Walks `<(list)` or `>(list)`.
    pub fn process_substitution(&mut self, list: &ast::CompoundList) {
        let was_captured = mem::replace(&mut self.is_captured, true);
        self.in_subshell(|walk| walk.list(list));
        self.is_captured = was_captured;
    }

    /// Syntax that can run anything or set any variable, though it names no program.
    pub fn opaque(&mut self, text: &str) {
        self.variables.give_up();
        self.needs_permission(text);
    }

    /// Syntax that names no program, and yet does more than read.
    pub fn needs_permission(&mut self, text: &str) {
        let written = text.trim().to_owned();
        self.script.commands.push(SimpleCommand {
            spellings: vec![written.clone()],
            written,
            aliases: Vec::new(),
            known_start: None,
            nature: Nature::Other,
            touches: Vec::new(),
        });
    }

    /// Notes that the paths in `word` have gone into a variable, a pipe or a substitution.
    pub fn pass_on(&mut self, word: &Word) {
        let paths = mentions::in_argument(word, &self.location);
        self.passed_on.extend(paths);
    }

    fn list(&mut self, list: &ast::CompoundList) {
        let was_certain = self.is_certain;
        for ast::CompoundListItem(chain, separator) in &list.0 {
            self.is_certain = was_certain && matches!(separator, SeparatorOperator::Sequence);
            self.chain(chain);
        }
        self.is_certain = was_certain;
        if !matches!(&list.0[..], [only] if only.0.additional.is_empty()) {
            self.printed = Piped::default();
        }
    }

    /// Pipelines joined by `&&` and `||`.
    fn chain(&mut self, chain: &ast::AndOrList) {
        // After `cd dir &&` the shell can only be in `dir`, until an `||` or the end of the chain.
        let mut left_behind = Vec::new();
        self.pipeline(&chain.first);
        self.follow_cd(&chain.first, &mut left_behind);
        self.is_certain = false;
        for next in &chain.additional {
            match next {
                AndOr::And(pipeline) => {
                    self.pipeline(pipeline);
                    self.follow_cd(pipeline, &mut left_behind);
                }
                AndOr::Or(pipeline) => {
                    self.location.may_also_be_in(mem::take(&mut left_behind));
                    self.pipeline(pipeline);
                }
            }
        }
        self.location.may_also_be_in(left_behind);
    }

    /// If `pipeline` was a lone `cd`, takes the shell to be where that went.
    fn follow_cd(&mut self, pipeline: &ast::Pipeline, left_behind: &mut Vec<Option<PathBuf>>) {
        let is_lone = !pipeline.bang && matches!(pipeline.seq[..], [ast::Command::Simple(_)]);
        if let Some(dirs) = self.moved_to.take()
            && is_lone
        {
            left_behind.extend(mem::replace(&mut self.location.dirs, dirs));
        }
    }

    fn pipeline(&mut self, pipeline: &ast::Pipeline) {
        let was_captured = self.is_captured;
        self.moved_to = None;
        self.is_certain &= pipeline.seq.len() == 1;
        self.printed = Piped::default();
        for (index, command) in pipeline.seq.iter().enumerate() {
            self.is_captured = was_captured || index + 1 < pipeline.seq.len();
            self.command(command);
        }
        self.is_captured = was_captured;
    }

    fn command(&mut self, command: &ast::Command) {
        let input = mem::take(&mut self.printed);
        match command {
            ast::Command::Simple(simple) => return invocation::simple(self, simple, input),
            ast::Command::Compound(compound, redirects) => {
                self.redirects(redirects.as_ref());
                self.compound(compound);
            }
            ast::Command::Function(ast::FunctionDefinition { fname, body }) => {
                self.has_functions = true;
                self.opaque(&format!("{}()", fname.value));
                self.redirects(body.1.as_ref());
                self.compound(&body.0);
            }
            ast::Command::ExtendedTest(test, redirects) => {
                self.redirects(redirects.as_ref());
                self.test(&test.expr);
            }
        }
        self.printed = Piped::default();
    }

    fn redirects(&mut self, list: Option<&ast::RedirectList>) {
        for redirect in list.iter().flat_map(|list| &list.0) {
            invocation::redirect(self, redirect, &mut Piped::default());
        }
    }

    fn compound(&mut self, compound: &CompoundCommand) {
        self.is_certain = false;
        match compound {
            CompoundCommand::BraceGroup(group) => self.list(&group.list),
            CompoundCommand::Subshell(inner) => self.in_subshell(|walk| walk.list(&inner.list)),
            CompoundCommand::Arithmetic(command) => {
                expansion::arithmetic(self, &command.expr.value)
            }
            CompoundCommand::ArithmeticForClause(clause) => {
                let parts = [&clause.initializer, &clause.condition, &clause.updater];
                for part in parts.into_iter().flatten() {
                    expansion::arithmetic(self, &part.value);
                }
                self.repeat(&[&clause.body.list]);
            }
            CompoundCommand::ForClause(clause) => self.for_loop(clause),
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                self.repeat(&[&clause.0, &clause.1.list]);
            }
            CompoundCommand::CaseClause(clause) => {
                expansion::words(self, &clause.value.value);
                for case in &clause.cases {
                    for pattern in &case.patterns {
                        expansion::words(self, &pattern.value);
                    }
                    if let Some(list) = &case.cmd {
                        self.list(list);
                    }
                }
            }
            CompoundCommand::IfClause(clause) => {
                self.list(&clause.condition);
                self.list(&clause.then);
                for other in clause.elses.iter().flatten() {
                    if let Some(condition) = &other.condition {
                        self.list(condition);
                    }
                    self.list(&other.body);
                }
            }
            CompoundCommand::Coprocess(coprocess) => {
                self.opaque("coproc");
                if let Some(name) = &coprocess.name {
                    expansion::words(self, &name.value);
                }
                self.in_subshell(|walk| walk.command(&coprocess.body));
            }
        }
    }

    /// If the values are known, the body is walked once for each.
    fn for_loop(&mut self, clause: &ast::ForClauseCommand) {
        let name = &clause.variable_name;
        let mut words = Vec::new();
        for value in clause.values.iter().flatten() {
            words.extend(expansion::words(self, &value.value));
        }
        for word in &words {
            self.pass_on(word);
        }
        if !variables::is_scripts_own(name) {
            self.needs_permission(&format!("for {name}"));
        }
        let are_known = !words.is_empty() && words.iter().all(|word| word.value.is_some());
        if are_known && self.rounds + words.len() <= MOST_ROUNDS {
            self.rounds += words.len();
            for word in words {
                self.variables.set(name, word.value);
                self.list(&clause.body.list);
            }
            self.variables.set(name, None);
        } else {
            self.variables.set(name, None);
            self.repeat(&[&clause.body.list]);
        }
    }

    /// A loop that changes directory or a variable starts its later rounds from the unknown.
    fn repeat(&mut self, lists: &[&ast::CompoundList]) {
        loop {
            let dirs_before = self.location.dirs.len();
            let variables_before = self.variables.clone();
            for list in lists {
                self.list(list);
            }
            let dirs = &mut self.location.dirs;
            if dirs.len() > dirs_before && !dirs.contains(&None) {
                dirs.push(None);
            } else if self.variables == variables_before {
                // A round can only make variables unknown, so this is reached.
                return;
            }
        }
    }

    fn test(&mut self, test: &ast::ExtendedTestExpr) {
        use ast::ExtendedTestExpr::{And, BinaryTest, Not, Or, Parenthesized, UnaryTest};
        match test {
            And(left, right) | Or(left, right) => {
                self.test(left);
                self.test(right);
            }
            Not(inner) | Parenthesized(inner) => self.test(inner),
            UnaryTest(predicate, operand) => {
                // A variable's name may have a subscript, which is arithmetic.
                let names_variable = matches!(predicate.to_string().as_str(), "-v" | "-R");
                self.test_operand(&operand.value, names_variable);
            }
            BinaryTest(predicate, left, right) => {
                let compares_numbers = matches!(
                    predicate.to_string().as_str(),
                    "-eq" | "-ne" | "-lt" | "-le" | "-gt" | "-ge"
                );
                self.test_operand(&left.value, compares_numbers);
                self.test_operand(&right.value, compares_numbers);
            }
        }
    }

    fn test_operand(&mut self, written: &str, is_arithmetic: bool) {
        if is_arithmetic {
            expansion::arithmetic(self, written);
        } else {
            expansion::words(self, written);
        }
    }
}
