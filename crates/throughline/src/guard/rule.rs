//! One permission rule in Claude Code's syntax: `Tool` or `Tool(specifier)`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use reqwest::Url;
use serde_json::Value;

use super::pattern::{Anchors, PathPattern, wildcard};

const OWN_TOOLS: [&str; 19] = [
    "Agent",
    "AskUserQuestion",
    "Bash",
    "CallTool",
    "Edit",
    "EnterPlanMode",
    "ExitPlanMode",
    "Glob",
    "Grep",
    "Read",
    "Recall",
    "Skill",
    "TaskOutput",
    "TaskStop",
    "TodoWrite",
    "ToolSearch",
    "WebFetch",
    "WebSearch",
    "Write",
];
/// Settings are shared with Claude Code, so a rule about a tool that only it has is no mistake.
const CLAUDE_CODE_TOOLS: [&str; 24] = [
    "BashOutput",
    "CronCreate",
    "CronDelete",
    "CronList",
    "EnterWorktree",
    "ExitWorktree",
    "KillBash",
    "KillShell",
    "ListMcpResourcesTool",
    "LS",
    "LSP",
    "Monitor",
    "MultiEdit",
    "NotebookEdit",
    "NotebookRead",
    "PowerShell",
    "ReadMcpResourceTool",
    "SendMessage",
    "SlashCommand",
    "TaskCreate",
    "TaskGet",
    "TaskList",
    "TaskUpdate",
    "TodoRead",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuleKind {
    Allow,
    Ask,
    Deny,
}

/// Where a rule comes from.
#[derive(Clone, Debug, PartialEq)]
pub enum RuleOrigin {
    /// It was given for a part or the whole of one conversation.
    Conversation,
    /// The user answered "always".
    Saved,
    CommandLine,
    SettingsFile(PathBuf),
}

#[derive(Clone, Debug)]
pub struct Rule {
    pub kind: RuleKind,
    pub origin: RuleOrigin,
    /// As it was written.
    pub text: String,
    /// In lower case, under its present name.
    tool: String,
    /// Empty if the rule is about every use of the tool.
    specifier: String,
    subject: RuleSubject,
}

#[derive(Clone, Debug)]
enum RuleSubject {
    Text,
    Path(PathPattern),
    Host { name: String, port: Option<u16> },
}

impl Rule {
    pub fn parse(text: &str, kind: RuleKind, anchors: &Anchors) -> Result<Self> {
        let text = text.trim();
        let (tool, specifier) = split(text)?;
        let tool = present_name(tool, specifier);
        let server = tool
            .strip_prefix("mcp__")
            .and_then(|rest| rest.split_once("__"));
        let names_one_server = server.is_some_and(|(name, _)| !name.contains('*'));
        ensure!(
            kind != RuleKind::Allow || !tool.contains('*') || names_one_server,
            "an allow rule must name its tool or MCP server"
        );
        let subject = match tool.as_str() {
            _ if specifier.is_empty() => RuleSubject::Text,
            "read" | "edit" => RuleSubject::Path(PathPattern::new(
                specifier,
                kind != RuleKind::Allow,
                anchors,
            )?),
            "webfetch" if !specifier.starts_with("url:") => host(specifier)?,
            _ => RuleSubject::Text,
        };
        Ok(Self {
            kind,
            origin: RuleOrigin::Conversation,
            text: text.to_owned(),
            tool,
            specifier: specifier.to_owned(),
            subject,
        })
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        self.kind == other.kind && self.text == other.text && self.origin == other.origin
    }

    pub fn is_about(&self, tool: &str) -> bool {
        let tool = tool.to_lowercase();
        let is_server = self
            .tool
            .strip_prefix("mcp__")
            .is_some_and(|name| !name.contains("__"));
        wildcard(&self.tool, &tool) || (is_server && wildcard(&format!("{}__*", self.tool), &tool))
    }

    /// Whether its tool exists. An MCP tool is taken on trust, since servers come and go.
    pub fn is_about_a_known_tool(&self) -> bool {
        let may_be_mcp = match self.tool.split_once('*') {
            Some((start, _)) => start.starts_with("mcp__") || "mcp__".starts_with(start),
            None => self.tool.starts_with("mcp__"),
        };
        let mut known = OWN_TOOLS.iter().chain(&CLAUDE_CODE_TOOLS);
        may_be_mcp || known.any(|tool| self.is_about(tool))
    }

    /// Whether it is about every use of `tool`.
    pub fn covers(&self, tool: &str) -> bool {
        self.specifier.is_empty() && self.is_about(tool)
    }

    /// `Tool(parameter:value)`, which can only restrict.
    pub fn matches_input(&self, tool: &str, input: &Value) -> bool {
        let Some((name, pattern)) = self.specifier.split_once(':') else {
            return false;
        };
        let value = input
            .get(name.trim())
            .map(|value| value.as_str().map_or(value.to_string(), str::to_owned));
        self.kind != RuleKind::Allow
            && self.is_about(tool)
            && value.is_some_and(|v| wildcard(pattern.trim(), &v))
    }

    /// For a command or a skill with its arguments. `ls *` and `ls:*` match `ls` and `ls -l`, but
    /// not `lsof`.
    pub fn matches_line(&self, tool: &str, line: &str) -> bool {
        let line = line.trim();
        let start = self
            .specifier
            .strip_suffix(":*")
            .or(self.specifier.strip_suffix(" *"));
        self.is_about(tool)
            && match start {
                Some(start) => wildcard(start, line) || wildcard(&format!("{start} *"), line),
                None => self.specifier.is_empty() || wildcard(&self.specifier, line),
            }
    }

    /// Whether it starts with a program's name, as `Bash(make *)` does and `Bash(* --help)` does
    /// not.
    pub fn names_program(&self) -> bool {
        let start = self.specifier.trim_end_matches('*').trim_end_matches(':');
        let program = start.split(' ').next().unwrap_or_default();
        !program.is_empty() && !program.replace("\\*", "").contains('*')
    }

    /// Whether it spells out this whole command line, operators and all.
    pub fn spells(&self, script: &str) -> bool {
        self.is_about("Bash") && self.specifier == script.trim()
    }

    /// Whether it could match a command of which only the first words, `known`, are known.
    pub fn could_match_command(&self, known: &str) -> bool {
        let rest = self
            .specifier
            .strip_prefix(known)
            .and_then(|rest| rest.strip_prefix(' '));
        self.is_about("Bash") && (known.is_empty() || rest.is_some())
    }

    pub fn matches_agent(&self, kind: &str) -> bool {
        self.is_about("Agent") && wildcard(&self.specifier.to_lowercase(), &kind.to_lowercase())
    }

    /// Whether it is about some of the files that `tool`, which is `Read` or `Edit`, may touch.
    pub fn is_about_paths(&self, tool: &str) -> bool {
        matches!(self.subject, RuleSubject::Path(_)) && self.tool.eq_ignore_ascii_case(tool)
    }

    pub fn matches_path(&self, tool: &str, path: &Path) -> bool {
        self.is_about_paths(tool)
            && matches!(&self.subject, RuleSubject::Path(pattern) if pattern.matches(path))
    }

    pub fn matches_url(&self, url: &Url) -> bool {
        let RuleSubject::Host { name, port } = &self.subject else {
            return false;
        };
        wildcard(name, host_name(url))
            && port.is_none_or(|port| url.port_or_known_default() == Some(port))
    }

    /// Whether it matches `url` without the help of a wildcard.
    pub fn names_host(&self, url: &Url) -> bool {
        self.matches_url(url) && !self.specifier.contains('*')
    }
}

/// A rule's tool and its specifier, which is empty if the rule is about every use.
fn split(text: &str) -> Result<(&str, &str)> {
    let mut tool = text;
    let mut specifier = "";
    if let Some((before, rest)) = text.split_once('(') {
        tool = before.trim();
        specifier = rest
            .strip_suffix(')')
            .context("it does not end with `)`")?
            .trim();
        ensure!(
            !specifier.is_empty(),
            "there is nothing between its parentheses"
        );
    }
    let is_name = tool
        .chars()
        .all(|c| c.is_alphanumeric() || "_-.*".contains(c));
    ensure!(
        is_name && !tool.is_empty(),
        "a rule is Tool or Tool(specifier)"
    );
    Ok((tool, if specifier == "*" { "" } else { specifier }))
}

/// The tool in lower case. A rule with a path is about reading or editing, whichever tool it names.
fn present_name(tool: &str, specifier: &str) -> String {
    let has_path = !specifier.is_empty();
    match tool.to_lowercase().as_str() {
        "task" => "agent".to_owned(),
        "grep" | "glob" if has_path => "read".to_owned(),
        "write" | "multiedit" | "notebookedit" if has_path => "edit".to_owned(),
        other => other.to_owned(),
    }
}

fn host(specifier: &str) -> Result<RuleSubject> {
    let domain = specifier
        .strip_prefix("domain:")
        .unwrap_or(specifier)
        .trim();
    // Parsed as a URL, so that case, punycode and the spellings of an address compare as they do in
    // one.
    let url = Url::parse(&format!("http://{domain}"))
        .ok()
        .filter(|_| !domain.contains(['/', '@']));
    let url = url.context("name a host, as in WebFetch(domain:example.com)")?;
    Ok(RuleSubject::Host {
        name: host_name(&url).to_owned(),
        port: url.port().or(domain.ends_with(":80").then_some(80)),
    })
}

pub fn host_name(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_end_matches('.')
}
