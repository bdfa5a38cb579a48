//! Decides whether a call may run.

use anyhow::Result;
use throughline_context::Call;

use super::Agent;
use crate::guard::Verdict;
use crate::tools::Invocation;

impl Agent {
    /// The call as it is to run, or the refusal to give the model.
    pub(super) async fn admit(&mut self, call: Call) -> Result<Result<(Call, Invocation), String>> {
        if !self.role.may_use(&call.name) {
            return Ok(Err(format!("{} is not available to this agent", call.name)));
        }
        let invocation = match Invocation::parse(&call) {
            Ok(invocation) => invocation,
            Err(error) => return Ok(Err(format!("{error:#}"))),
        };
        let access = invocation.access(&self.workspace.dirs);
        let refusal = match self.workspace.guard.check(&call.name, &call.input, &access, self.role.read_only) {
            Verdict::Allow => return Ok(Ok((call, invocation))),
            Verdict::Deny(reason) => format!("Refused: {reason}."),
            Verdict::Ask { reason, rules } => {
                format!("Refused: {reason}. --allowedTools '{}' would allow it.", rules.join(","))
            }
        };
        self.workspace.spend.borrow_mut().denials.push(call);
        Ok(Err(refusal))
    }
}
