"""Requests and replies in a form that is the same for every wire format."""

import hashlib
import json
import math
import re
from dataclasses import dataclass, field
from typing import Any, Literal

Json = dict[str, Any]
Wire = Literal["messages", "chat", "responses"]
BlockKind = Literal["schema", "text", "thinking", "call", "result"]

TTL_SECONDS = {"5m": 300, "1h": 3600}
ASCII_BYTES_PER_TOKEN = 3.5
# What a provider's own framing adds to each block of a prompt, and to each call in a reply.
BLOCK_FRAMING_TOKENS = 3
CALL_FRAMING_TOKENS = 10
LONE_SURROGATE = re.compile("[\ud800-\udfff]")


class Malformed(Exception):
    """A request that the real service answers with a 400."""


def dump(value: Any) -> str:
    """JSON with no spaces, so that an agent's way of printing it does not change its bill."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def count_tokens(text: str) -> int:
    """One tokenizer for every agent. A character outside ASCII is a token by itself."""
    ascii_bytes = len(text.encode("ascii", "ignore"))
    other_characters = len(text) - ascii_bytes
    return math.ceil(ascii_bytes / ASCII_BYTES_PER_TOKEN) + other_characters


def cache_lifetime(cache_control: Json | None) -> int:
    """The seconds that a cache breakpoint asks for, or 0 where there is no breakpoint."""
    if not cache_control:
        return 0
    return TTL_SECONDS[cache_control.get("ttl", "5m")]


@dataclass
class Block:
    """One piece of a prompt: a tool's schema, some text, a thought, a call or a result."""

    role: str  # tools, system, user or assistant
    kind: BlockKind
    text: str
    ident: str = ""  # a call's id, or a thinking block's signature
    ttl: int = 0  # seconds, if the block is a cache breakpoint
    tokens: int = 0
    prefix: str = ""  # a digest of this block and all before it


@dataclass
class Request:
    wire: Wire
    body: Json
    tools: dict[str, Json] = field(default_factory=dict)  # each tool's schema, by name
    blocks: list[Block] = field(default_factory=list)
    declared_purpose: str = ""

    @property
    def tokens(self) -> int:
        return sum(block.tokens for block in self.blocks)

    @property
    def text(self) -> str:
        """All that the model is shown."""
        return "\n".join(block.text for block in self.blocks)

    def add(
        self,
        role: str,
        kind: BlockKind,
        text: str,
        ident: str = "",
        cache_control: Json | None = None,
    ) -> None:
        if LONE_SURROGATE.search(text):
            raise Malformed("The request body is not valid JSON: no low surrogate in string")
        before = self.blocks[-1].prefix if self.blocks else ""
        prefix = hashlib.sha1("\0".join((before, role, kind, ident, text)).encode()).hexdigest()
        tokens = count_tokens(text) + BLOCK_FRAMING_TOKENS
        ttl = cache_lifetime(cache_control)
        self.blocks.append(Block(role, kind, text, ident, ttl, tokens, prefix))


@dataclass
class Call:
    tool: str
    arguments: Json
    ident: str = ""


@dataclass
class Reply:
    text: str
    calls: list[Call] = field(default_factory=list)
    thinking: str = ""
    signature: str = ""
    cut_off: bool = False

    @property
    def tokens(self) -> int:
        total = count_tokens(self.thinking + self.text)
        for call in self.calls:
            total += count_tokens(dump(call.arguments)) + CALL_FRAMING_TOKENS
        return total


def written_reply(written: Json, ident_prefix: str) -> Reply:
    """Read a reply that a player wrote: {"text": ..., "calls": [{"name": ..., "input": ...}]}."""
    calls = []
    for index, call in enumerate(written.get("calls", [])):
        calls.append(Call(call["name"], call["input"], f"{ident_prefix}_{index}"))
    return Reply(written.get("text", ""), calls)


@dataclass
class Usage:
    """The tokens of one exchange, by the price that each is billed at."""

    fresh: int = 0
    read: int = 0
    written: int = 0
    written_1h: int = 0
    output: int = 0

    @property
    def prompt(self) -> int:
        return self.fresh + self.read + self.written + self.written_1h
