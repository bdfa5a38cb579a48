"""A prompt cache that follows the providers' published rules, and one tariff for every agent."""

from dataclasses import dataclass
from itertools import accumulate

from .request import TTL_SECONDS, Request, Usage, dump

DOLLARS_PER_TOKEN = 3e-6
# Prices, as multiples of a fresh input token's.
READ_PRICE = 0.1
WRITE_PRICE = 1.25
WRITE_1H_PRICE = 2
OUTPUT_PRICE = 5

SHORT_LIFETIME = TTL_SECONDS["5m"]
# Anthropic looks for a cached prefix this many blocks back from each breakpoint.
LOOK_BACK_BLOCKS = 20
MIN_CACHEABLE_TOKENS = 1024
# A change to any of these loses the cached messages, but not the tools or the system prompt.
SETTINGS_IN_KEY = ("tool_choice", "thinking", "output_config", "reasoning")


def dollars(usage: Usage) -> float:
    weighted = (
        usage.fresh
        + READ_PRICE * usage.read
        + WRITE_PRICE * usage.written
        + WRITE_1H_PRICE * usage.written_1h
        + OUTPUT_PRICE * usage.output
    )
    return weighted * DOLLARS_PER_TOKEN


@dataclass
class Entry:
    expires_at: float
    lifetime: int


class PromptCache:
    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}

    def charge(self, request: Request, now: float) -> Usage:
        """Split a request's prompt into read, written and fresh tokens, and update the cache."""
        keys = prefix_keys(request)
        tokens_through = list(accumulate(block.tokens for block in request.blocks))
        lifetimes = breakpoints(request)
        usage = Usage()

        hits = [index for index in searched_blocks(request) if self.live_entry(keys[index], now)]
        if hits:
            longest = max(hits)
            usage.read = tokens_through[longest]
            self.renew(keys[longest], now)

        for index, lifetime in lifetimes.items():
            if tokens_through[index] < MIN_CACHEABLE_TOKENS:
                continue
            added = max(0, tokens_through[index] - usage.prompt)
            if lifetime > SHORT_LIFETIME:
                usage.written_1h += added
            else:
                usage.written += added
            # Only a paid write buys the long lifetime.
            self.renew(keys[index], now, lifetime if added else SHORT_LIFETIME)

        usage.fresh = tokens_through[-1] - usage.prompt
        return usage

    def live_entry(self, key: str, now: float) -> Entry | None:
        entry = self.entries.get(key)
        if entry and entry.expires_at > now:
            return entry
        return None

    def renew(self, key: str, now: float, lifetime: int = 0) -> None:
        """Start an entry's lifetime again. A live entry keeps its own, if that is longer."""
        if entry := self.live_entry(key, now):
            lifetime = max(lifetime, entry.lifetime)
        self.entries[key] = Entry(now + lifetime, lifetime)


def prefix_keys(request: Request) -> list[str]:
    """For each block, the cache key of the prompt up to and including it."""
    settings = dump([request.body.get(name) for name in SETTINGS_IN_KEY])
    keys = []
    for block in request.blocks:
        key = request.body["model"] + block.prefix
        if block.role not in ("tools", "system"):
            key += settings
        keys.append(key)
    return keys


def breakpoints(request: Request) -> dict[int, int]:
    """The blocks at which a prefix is written to the cache, each with its lifetime."""
    if request.wire != "messages":
        # OpenAI caches every prefix without being asked.
        return dict.fromkeys(range(len(request.blocks)), SHORT_LIFETIME)
    return {index: block.ttl for index, block in enumerate(request.blocks) if block.ttl}


def searched_blocks(request: Request) -> set[int]:
    """The blocks at which the provider looks for a cached prefix."""
    if request.wire != "messages":
        return set(range(len(request.blocks)))
    searched: set[int] = set()
    for index in breakpoints(request):
        first = max(0, index - LOOK_BACK_BLOCKS + 1)
        searched.update(range(first, index + 1))
    return searched
