//! Editors and programs: ACP, the Agent SDK's protocol, and the flags that scripts use.

mod acp;
mod acp_sessions;
mod flags;
pub mod peer;
mod pictures;
mod restrictions;
mod same_requests;
mod sdk;
