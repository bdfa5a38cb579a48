//! Mistakes in the program that uses the engine.

/// The host asked for something that makes no sense at this point. It is a bug in the host.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Misuse {
    /// The context does not know what model to build requests for.
    #[error("the conversation has no model: record one first")]
    NoModel,
    /// The start of the prompt is fixed once.
    #[error("the conversation already has its tools and system prompt, which cannot change")]
    SecondSetup,
    /// A result names this call, which is not waiting for one.
    #[error("no call with the id `{0}` is waiting for a result")]
    StrayResult(String),
    /// The next reply was asked for while this call had no result.
    #[error("the call `{0}` has no result: record one, if only to say that it was interrupted")]
    UnansweredCall(String),
    /// The driver was polled again before the event of its last step was recorded.
    #[error("the event that the driver asked to record was not recorded")]
    NotRecorded,
    /// The driver was polled again before it was given the response to its request.
    #[error("the driver is still waiting for the response to its request")]
    ResponseMissing,
    /// The driver was given a response while it had no request out.
    #[error("the driver has no request waiting for a response")]
    NothingSent,
    /// The reply was made with the [`Sent`](crate::Sent) of another request.
    #[error("the reply answers another request than the one that the driver sent")]
    WrongReply,
    /// The prompt changed between a request and its reply, so the reply answers an older one.
    #[error("the conversation changed while a request was out, so its reply cannot be used")]
    ChangedInFlight,
    /// A summary was vetoed, though the last step did not announce one.
    #[error("there is no summary to veto")]
    NothingToVeto,
}
