"""Keeps the engine's log in the agent's own messages.

Each reply carries a stamp: the records made since the reply before. So the log goes wherever the
messages go, through any checkpointer or none, and a thread can be forked or rewound. A stamp counts
only while the messages up to it are the ones that it was made from.
"""

import hashlib
import json
import uuid
from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage

KEY = "throughline"


class Stamps:
    """The stamps that still count in a list of messages."""

    def __init__(self, messages: Sequence[BaseMessage]) -> None:
        self.records: list[str] = []
        self.last_id: str | None = None
        self._digest = hashlib.sha256()
        covered = 0
        for index, message in enumerate(messages):
            self._digest.update(_content(message))
            stamp = message.response_metadata.get(KEY)
            if stamp and stamp["after"] == self.last_id and stamp["of"] == self._digest.hexdigest():
                self.records += stamp["records"]
                self.last_id = stamp["id"]
                covered = index + 1
        self.uncovered = messages[covered:]
        """The messages that the records know nothing of."""

    def add(self, reply: AIMessage, records: list[str]) -> str:
        """Stamps the message that follows the others, and returns the stamp's id."""
        digest = self._digest.copy()
        digest.update(_content(reply))
        stamp_id = uuid.uuid4().hex
        reply.response_metadata[KEY] = {
            "id": stamp_id,
            "after": self.last_id,
            "of": digest.hexdigest(),
            "records": records,
        }
        return stamp_id


def _content(message: BaseMessage) -> bytes:
    """What the engine takes from a message, in a form that outlasts being stored."""
    content: object = message.content
    if isinstance(message, AIMessage):
        calls = [[call["id"], call["name"], call["args"]] for call in message.tool_calls]
        content = [str(message.text), calls]
    if not isinstance(content, str):
        content = json.dumps(content, sort_keys=True, default=str)
    return f"{message.type} {len(content)} {content}".encode(errors="replace")
