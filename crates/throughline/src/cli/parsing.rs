//! Reads the command line, with the help and the checks that the flags' definitions cannot express.

use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{ArgMatches, Command, CommandFactory, FromArgMatches};

use super::Cli;

/// These make or report on a launch as its flags would set it up, so those flags are theirs too.
const ABOUT_A_LAUNCH: [&str; 4] = ["acp", "config", "context", "doctor"];
/// Only `context` looks at a stored conversation.
const CHOOSE_A_CONVERSATION: [&str; 2] = ["continue_", "resume"];
/// With `acp`, the editor chooses the conversations, their directories and the form of the output.
const LEFT_TO_THE_EDITOR: [&str; 12] = [
    "continue_",
    "fork_session",
    "include_partial_messages",
    "input_format",
    "json_schema",
    "output_format",
    "permission_prompt_tool",
    "print",
    "prompt",
    "resume",
    "session_id",
    "worktree",
];
/// In a longer name, two slips still leave no doubt about what was meant.
const LONGEST_SHORT_NAME: usize = 6;

/// Exits if the command line is wrong, or asks only for help.
pub fn parse() -> Cli {
    let mut command = Cli::command();
    // Building copies the global flags into every subcommand, which takes time that only a request
    // for help has any use for.
    if std::env::args_os().any(|word| word == "help" || word == "--help" || word == "-h") {
        command.build();
        command = command.mut_subcommands(|subcommand| {
            let name = subcommand.get_name().to_owned();
            hide_foreign_flags(subcommand, &name)
        });
    }
    let matches = command.get_matches_mut();
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let problem = problem_with_acp(&matches, &command).or_else(|| problem(&cli, &command));
    if let Some(problem) = problem {
        command.error(ErrorKind::InvalidValue, problem).exit();
    }
    cli
}

/// Every subcommand accepts the global flags, but its help lists only those that bear on it.
fn hide_foreign_flags(command: Command, subcommand: &str) -> Command {
    let command = command.mut_args(|flag| {
        let is_own = if CHOOSE_A_CONVERSATION.contains(&flag.get_id().as_str()) {
            subcommand == "context"
        } else {
            !flag.is_global_set() || ABOUT_A_LAUNCH.contains(&subcommand)
        };
        if is_own { flag } else { flag.hide(true) }
    });
    command.mut_subcommands(|inner| hide_foreign_flags(inner, subcommand))
}

fn problem_with_acp(matches: &ArgMatches, command: &Command) -> Option<String> {
    matches.subcommand_matches("acp")?;
    let given = command.get_arguments().find(|argument| {
        let id = argument.get_id().as_str();
        LEFT_TO_THE_EDITOR.contains(&id)
            && matches.value_source(id) == Some(ValueSource::CommandLine)
    })?;
    let name = match given.get_long() {
        Some(flag) => format!("--{flag}"),
        None => "a prompt".to_owned(),
    };
    Some(format!(
        "`acp` does not take {name}: the editor opens each conversation, sends the prompts and shows the answers"
    ))
}

fn problem(cli: &Cli, command: &Command) -> Option<String> {
    if let Some(conflict) = cli.conflict() {
        return Some(conflict.to_owned());
    }
    if cli.picks_conversation()
        && (cli.is_headless() || cli.fork_session || cli.subcommand.is_some())
    {
        return Some(
            "here --resume needs an id; `throughline conversations` lists them".to_owned(),
        );
    }
    let is_plainly_a_prompt = cli.print || std::env::args_os().any(|word| word == "--");
    let word = cli.prompt.as_deref().filter(|_| !is_plainly_a_prompt)?;
    // Other agents have these as subcommands.
    if word == "resume" || word == "continue" {
        return Some(format!(
            "`{word}` is not a subcommand; did you mean `--{word}`? To send it as a prompt, write `throughline -- {word}`"
        ));
    }
    let meant = subcommand_like(word, command)?;
    Some(format!(
        "`{word}` is not a subcommand; did you mean `{meant}`? To send it as a prompt, write `throughline -- {word}`"
    ))
}

fn subcommand_like<'a>(word: &str, command: &'a Command) -> Option<&'a str> {
    let word = word.to_lowercase();
    for subcommand in command.get_subcommands().filter(|one| !one.is_hide_set()) {
        for name in subcommand.get_name_and_visible_aliases() {
            let most_slips = if name.len() > LONGEST_SHORT_NAME {
                2
            } else {
                1
            };
            if strsim::damerau_levenshtein(&word, name) <= most_slips {
                return Some(name);
            }
        }
    }
    None
}
