//! A permission rule used as a filter on calls, as a hook's `if` is.

use std::sync::Arc;

use anyhow::Result;

use super::access::Attempt;
use super::pattern::Anchors;
use super::permissions::Permissions;
use super::rule::{Rule, RuleKind};
use super::rulebook::Rulebook;
use super::{Mode, Verdict};
use crate::base::dirs::Dirs;

/// A call meets it if the same rule, as the only deny rule, would have stopped the call.
pub struct Condition(Rule);

impl Condition {
    pub fn parse(text: &str, dirs: &Dirs) -> Result<Self> {
        let anchors = Anchors {
            dirs,
            source: &dirs.root,
        };
        Rule::parse(text, RuleKind::Deny, &anchors).map(Self)
    }

    pub(super) async fn is_met_by(&self, attempt: &Attempt<'_>, rulebook: &Rulebook) -> bool {
        let rule = &self.0;
        // `Write(path)` is read as `Edit(path)`, which is about both tools.
        let is_about_tool =
            rule.is_about(attempt.tool) || (attempt.tool == "Write" && rule.is_about("Edit"));
        if !is_about_tool {
            return false;
        }
        let mut rulebook = rulebook.clone();
        rulebook.rules = vec![rule.clone()];
        let permissions = Permissions {
            rulebook: Arc::new(rulebook),
            mode: Mode::BypassPermissions,
            grants: Vec::new(),
            opened: Vec::new(),
        };
        attempt.verdict(permissions, false).await != Verdict::Allow
    }
}
