//! What the user could do about the bill. Each finding rests on their own figures, and names a
//! setting only of the agent that those came from.

mod evidence;

use serde::Serialize;
use throughline_context::{Dollars, Tokens};

use self::evidence::EARLY_COMPACTION;
pub use self::evidence::Evidence;
use super::bill::sort_by_cost;
use super::log::LogWriter;
use super::sums::Sums;
use crate::base::text::counted;

const MOST_FINDINGS: usize = 3;
/// Less than this share of the bill, or than these dollars, is not worth a change of habit.
const LEAST_SHARE: f64 = 0.03;
const LEAST_DOLLARS: f64 = 0.10;
/// A summary leaves about this much, so making one before a pause would not shrink a smaller miss.
const WORTH_COMPACTING: Tokens = Tokens(50_000);

#[derive(Serialize)]
pub struct Advice {
    pub kind: AdviceKind,
    pub agent: LogWriter,
    /// What it cost, or for a full window what the step would have saved.
    pub usd: Dollars,
    pub summary: String,
    pub step: String,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum AdviceKind {
    Pauses,
    Switches,
    UnexplainedMisses,
    LargeItems,
    FixedPrompt,
    FullWindow,
}

/// The findings with the most dollars at stake, largest first.
pub fn give(sums: &Sums) -> Vec<Advice> {
    let total = sums.total.cost_usd.unwrap_or_default();
    let least = Dollars(LEAST_DOLLARS.max(total.0 * LEAST_SHARE));
    let mut findings = Vec::new();
    for (&agent, evidence) in &sums.evidence {
        let adviser = Adviser {
            agent,
            evidence,
            least,
        };
        let candidates = [
            adviser.pauses(),
            adviser.switches(),
            adviser.unexplained_misses(),
            adviser.large_items(),
            adviser.fixed_prompt(),
            adviser.full_window(),
        ];
        for mut finding in candidates.into_iter().flatten() {
            if sums.evidence.len() > 1 {
                finding.summary = format!("In {}: {}", agent.name(), finding.summary);
            }
            findings.push(finding);
        }
    }
    sort_by_cost(&mut findings, |finding| Some(finding.usd));
    findings.truncate(MOST_FINDINGS);
    findings
}

struct Adviser<'a> {
    agent: LogWriter,
    evidence: &'a Evidence,
    /// The smallest sum that is worth mentioning.
    least: Dollars,
}

impl Adviser<'_> {
    fn advise(
        &self,
        kind: AdviceKind,
        usd: Dollars,
        summary: String,
        step: String,
    ) -> Option<Advice> {
        (usd >= self.least).then_some(Advice {
            kind,
            agent: self.agent,
            usd,
            summary,
            step,
        })
    }

    fn pauses(&self) -> Option<Advice> {
        let pauses = self.evidence.pauses;
        let tokens = pauses.amount.tokens;
        let summary = format!(
            "{} outlasted the cache, so {tokens} tokens were paid for in full again.",
            counted(pauses.misses, "pause")
        );
        // Throughline chooses the lifetime by itself, and Codex has no choice.
        let hour_setting = match self.agent {
            LogWriter::ClaudeCode => Some(r#"`"promptCacheTtl": "1h"` in Claude Code's settings"#),
            LogWriter::Pi => Some("`PI_CACHE_RETENTION=long` in pi's environment"),
            LogWriter::Throughline | LogWriter::Codex => None,
        };
        let saving = self.evidence.hour_cache_saving;
        let step = match hour_setting {
            Some(setting) if saving >= self.least => format!(
                "Cache for an hour, with {setting}. \
                 After its dearer writes, that would have saved about {saving}."
            ),
            _ if tokens >= WORTH_COMPACTING.times(pauses.misses as f64) => {
                "Run `/compact` before a long break, while the cache is warm, \
                 or start a new conversation after it."
                    .to_owned()
            }
            _ => return None,
        };
        self.advise(AdviceKind::Pauses, pauses.amount.cost_usd?, summary, step)
    }

    fn switches(&self) -> Option<Advice> {
        let switches = self.evidence.switches;
        let summary = format!(
            "{} of model, thinking level or version in mid-conversation lost {} cached tokens.",
            counted(switches.misses, "change"),
            switches.amount.tokens
        );
        let step = "Make such changes at the start of a conversation, or just after `/compact`.";
        let cost = switches.amount.cost_usd?;
        self.advise(AdviceKind::Switches, cost, summary, step.to_owned())
    }

    fn unexplained_misses(&self) -> Option<Advice> {
        let misses = self.evidence.unexplained;
        let summary = format!(
            "{} missed {} cached tokens, with no pause or change in the log to explain it.",
            counted(misses.misses, "call"),
            misses.amount.tokens
        );
        let proxy = "If you use a proxy or a gateway, compare a conversation without it.";
        let step = match self.agent {
            // Our log shows that the requests were in order.
            LogWriter::Throughline => proxy.to_owned(),
            _ => format!(
                "If you changed tools, MCP servers or instructions at those calls, do so between \
                 conversations instead. {proxy}"
            ),
        };
        let cost = misses.amount.cost_usd?;
        self.advise(AdviceKind::UnexplainedMisses, cost, summary, step)
    }

    fn large_items(&self) -> Option<Advice> {
        let items = &self.evidence.large_items;
        let item = items.costliest.as_ref()?;
        // Backticks in a command would end the quotation.
        let label = item.label.replace('`', "'");
        let mut summary = format!(
            "`{label}` ({} tokens) was carried for {} calls",
            item.size, item.calls
        );
        if items.count > 1 {
            let others = counted(items.count - 1, "other large result");
            summary += &format!(" at {}, and {others} stayed for long too", item.cost);
        }
        let step = if item.is_file {
            "Point the agent at the lines that it needs, or split the file. \
             Run `/compact` once it is done with it."
        } else {
            "Have the agent filter long output, with `tail` or `grep`. \
             Run `/compact` once it is done with it."
        };
        self.advise(
            AdviceKind::LargeItems,
            items.cost,
            summary + ".",
            step.to_owned(),
        )
    }

    fn fixed_prompt(&self) -> Option<Advice> {
        let fixed = self.evidence.fixed_prompt;
        let calls = self.evidence.fixed_prompt_calls;
        let cost = fixed.cost_usd.filter(|_| calls > 0)?;
        let size = fixed.tokens.times(1.0 / calls as f64);
        let summary = format!(
            "The system prompt, tools and instructions took about {size} tokens of each of {}.",
            counted(calls, "call")
        );
        let action = match self.agent {
            LogWriter::ClaudeCode => {
                "Run `/context` to see what they hold, then turn off unused servers with `/mcp` \
                 and shorten CLAUDE.md."
            }
            LogWriter::Throughline => {
                "Run `throughline context` to see what they hold, then remove unused MCP servers \
                 and shorten the instructions."
            }
            LogWriter::Codex => {
                "Remove unused `mcp_servers` from config.toml, and shorten AGENTS.md."
            }
            LogWriter::Pi => "Remove unused extensions and skills, and shorten AGENTS.md.",
        };
        let per_thousand = Dollars(cost.0 * Tokens(1000).share_of(size));
        let step = format!("{action} Each 1k tokens less would have saved about {per_thousand}.");
        self.advise(AdviceKind::FixedPrompt, cost, summary, step)
    }

    fn full_window(&self) -> Option<Advice> {
        let limit = EARLY_COMPACTION;
        let count = limit.0;
        let summary = format!(
            "{} sent over {limit} tokens. Compacting at that size would have saved about this \
             much, after paying for the summaries.",
            counted(self.evidence.full_calls, "call")
        );
        let action = match self.agent {
            LogWriter::ClaudeCode => format!(
                "Lower Claude Code's auto-compact window: run `/autocompact {limit}`, \
                 or set `CLAUDE_CODE_AUTO_COMPACT_WINDOW={count}`."
            ),
            LogWriter::Throughline => format!("Run `/autocompact {limit}`."),
            LogWriter::Codex => {
                format!("Set `model_auto_compact_token_limit = {count}` in Codex's config.toml.")
            }
            LogWriter::Pi => format!(
                "In pi's settings, set `compaction.reserveTokens` to the model's window less {count}."
            ),
        };
        let step = format!("{action} A summary loses some detail.");
        let saving = self.evidence.compaction_saving;
        self.advise(AdviceKind::FullWindow, saving, summary, step)
    }
}
