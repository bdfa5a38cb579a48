"""A context engine for agents on long jobs.

`Conversation` wraps your `anthropic` or `openai` client. `History` and `Driver` are the same engine
with no client. `throughline.langchain` has a middleware for LangChain's `create_agent`.
"""

from throughline.conversation import AsyncConversation, Conversation
from throughline.driver import Driver, Request
from throughline.errors import (
    CannotFitError,
    ProviderError,
    StorageError,
    ThroughlineError,
    UsageError,
)
from throughline.history import History, Options, read_local_file
from throughline.values import Call, Cut, Effect, Miss, Prices, Ran, Read, Reply, Tool, Usage, Wrote

__all__ = [
    "AsyncConversation",
    "Call",
    "CannotFitError",
    "Conversation",
    "Cut",
    "Driver",
    "Effect",
    "History",
    "Miss",
    "Options",
    "Prices",
    "ProviderError",
    "Ran",
    "Read",
    "Reply",
    "Request",
    "StorageError",
    "ThroughlineError",
    "Tool",
    "Usage",
    "UsageError",
    "Wrote",
    "read_local_file",
]
