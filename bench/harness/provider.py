"""The stand-in provider: it checks, answers and bills each request, and injects faults."""

import hashlib
import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from .billing import PromptCache, dollars
from .conditions import Conditions
from .prose import prose
from .request import Malformed, Reply, Request, Usage, dump
from .summaries import Purpose, purpose_of, summary

CUT_OFF_MARK = "[[unfinished summary]]"
REQUESTS_PER_OUTAGE = 3
THINKING_WORDS = 40
LONGEST_SUMMARY_WORDS = 1000
# A summary for a small window is shorter: one word for this many tokens of the window.
WINDOW_TOKENS_PER_SUMMARY_WORD = 100
HTTP_OUTAGES = {
    "429": ("rate_limit_error", "This request would exceed the rate limit of tokens per minute."),
    "500": ("api_error", "Overloaded"),
    "529": ("overloaded_error", "Overloaded"),
}


class Player(Protocol):
    """Whatever plays the model in the steps of a job. The provider writes the summaries."""

    def reply(self, request: Request, number: int, rng: random.Random) -> Reply: ...


class Refusal(Exception):
    def __init__(self, status: int, kind: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.kind = kind
        self.message = message


@dataclass
class Answer:
    reply: Reply
    usage: Usage
    outage: str  # how the stream is to break, if it is


@dataclass
class Exchange:
    purpose: Purpose
    usage: Usage
    waited: float  # seconds since the previous reply
    after_read: bool  # whether that reply asked for one read, so the wait was the agent's own
    at: float  # on the agent's clock


class Provider:
    def __init__(
        self,
        player: Player,
        conditions: Conditions,
        observe: Callable[[Request], None] | None = None,
    ) -> None:
        """`observe` is shown each request for a step of the job, retries included."""
        self.player = player
        self.conditions = conditions
        self.observe = observe
        self.cache = PromptCache()
        self.rng = random.Random(0)
        self.exchanges: list[Exchange] = []
        self.overflows = 0
        self.clock_offset = 0  # seconds that the user's pauses have added to the real time
        self.asked_for_read = False
        # A reply whose stream broke. The retry gets it again, so the model does not skip a step.
        self.undelivered: Reply | None = None

    @property
    def bill(self) -> float:
        return sum(dollars(exchange.usage) for exchange in self.exchanges)

    def answer(self, request: Request, number: int, waited: float) -> Answer:
        purpose = purpose_of(request)
        history = check_thinking(request) if self.conditions.bound_thinking else ""
        self.check_size(request)
        outage = self.next_outage(purpose, number)
        if outage in HTTP_OUTAGES:
            raise Refusal(int(outage), *HTTP_OUTAGES[outage])

        after_read = False
        if request.body.get("max_tokens") == 0:
            # A request for no output only keeps the cache warm.
            purpose = "side"
            reply = Reply("", cut_off=True)
        elif purpose == "work":
            after_read = self.asked_for_read
            if self.observe:
                self.observe(request)
            reply = self.undelivered or self.take_step(request, number, history)
            self.undelivered = reply if outage else None
        elif purpose == "summary":
            reply = self.summarise(request)
        else:
            reply = Reply("Scripted title")

        now = time.time() + self.clock_offset
        usage = self.cache.charge(request, now)
        usage.output = reply.tokens
        self.exchanges.append(Exchange(purpose, usage, waited, after_read, now))
        return Answer(reply, usage, outage)

    def check_size(self, request: Request) -> None:
        limit = self.conditions.real_window or self.conditions.window
        if request.tokens <= limit:
            return
        self.overflows += 1
        if request.wire == "messages":
            message = f"prompt is too long: {request.tokens} tokens > {limit} maximum"
        else:
            message = (
                "Your input exceeds the context window of this model. "
                "Please adjust your input and try again."
            )
        raise Refusal(400, "context_length_exceeded", message)

    def next_outage(self, purpose: Purpose, number: int) -> str:
        if self.conditions.outages and purpose == "work" and number % REQUESTS_PER_OUTAGE == 0:
            return self.conditions.outages.pop(0)
        return ""

    def take_step(self, request: Request, number: int, history: str) -> Reply:
        reply = self.player.reply(request, number, self.rng)
        self.asked_for_read = is_one_read(reply)
        if history and request.wire == "messages":
            reply.thinking = prose(self.rng, THINKING_WORDS)
            reply.signature = history
        return reply

    def summarise(self, request: Request) -> Reply:
        words = min(LONGEST_SUMMARY_WORDS, self.conditions.window // WINDOW_TOKENS_PER_SUMMARY_WORD)
        text = summary(request, self.rng, words)
        if not self.conditions.bad_summaries:
            return Reply(text)
        # Bad summaries are cut off and empty by turns.
        earlier = sum(exchange.purpose == "summary" for exchange in self.exchanges)
        if earlier % 2 == 0:
            return Reply(CUT_OFF_MARK + text[:300], cut_off=True)
        return Reply("")


def is_one_read(reply: Reply) -> bool:
    if len(reply.calls) != 1:
        return False
    call = reply.calls[0]
    return call.tool.lower() == "read" or "sed -n" in dump(call.arguments)


def check_thinking(request: Request) -> str:
    """A thinking block is valid only after the history that produced it.

    Returns a digest of the request's history, to be the signature of the next thinking block.
    """
    thinking = request.body.get("thinking") or {}
    binding = thinking.get("block_binding") or {}
    drops_mismatches = binding.get("prefix_mismatch_behavior") == "drop_block"
    history = ""
    for block in request.blocks:
        if block.kind != "thinking":
            extended = history + block.role + block.ident + block.text
            history = hashlib.sha1(extended.encode()).hexdigest()
        elif block.ident != history and not drops_mismatches:
            raise Malformed(
                "messages.1.content.0: Invalid `signature` in `thinking` block. The block is bound "
                "to a different conversation. Remove the block, or set "
                '`thinking.block_binding.prefix_mismatch_behavior` to "drop_block".'
            )
    return history
