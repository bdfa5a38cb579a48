"""What goes into a history, and what can be read from one."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from typing import Any, Literal


@dataclass(frozen=True)
class Tool:
    """A tool on offer to the model. `schema` is the JSON Schema of its input."""

    name: str
    description: str = ""
    schema: Mapping[str, Any] = field(default_factory=lambda: {"type": "object", "properties": {}})


@dataclass(frozen=True)
class Prices:
    """Dollars for a million tokens. The cache's prices default to their usual ratios to `input`."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None


@dataclass(frozen=True)
class Read:
    """The result shows lines of a file, counting from 1.

    Without `last`, it is taken to show one line of the file for each line of its own.
    """

    path: str | PathLike[str]
    first: int = 1
    last: int | None = None


@dataclass(frozen=True)
class Wrote:
    """The call changed a file. Its name is restated after every cut."""

    path: str | PathLike[str]


@dataclass(frozen=True)
class Ran:
    """The call ran a command. If it failed, it is restated after every cut until it passes."""

    command: str


Effect = Read | Wrote | Ran


@dataclass(frozen=True)
class Call:
    """The model's request to run a tool."""

    id: str
    name: str
    input: dict[str, Any]


@dataclass(frozen=True)
class Usage:
    """A provider's count of tokens, in parts that do not overlap."""

    fresh: int
    """Input that the cache had no part in."""
    cache_read: int | None
    """`None` if the provider did not say."""
    cache_written: int
    output: int


@dataclass(frozen=True)
class Reply:
    """What the model said. Each of `calls` needs a result before the next reply."""

    text: str
    calls: list[Call]
    stop: Literal["done", "cut_off", "paused", "refused"]
    usage: Usage | None


@dataclass(frozen=True)
class Cut:
    """One rewrite of the history, and the reasons for it."""

    trigger: Literal["pressure", "price", "manual", "refusal"]
    layer: Literal["snip", "micro_compact", "collapse", "summary"]
    """The heaviest layer that it used."""
    tokens_before: int
    tokens_after: int
    kept: str
    dropped: str
    why: str
    saving: float | None
    """The dollars that it was predicted to save. `None` without prices."""
    memo: str | None
    """The memo that the model wrote for it, if it wrote one."""
    abridged: list[str]
    """The first words of each message of the user's that it shortened or dropped."""


@dataclass(frozen=True)
class Miss:
    """A request that read less from the cache than the one before left there."""

    cause: Literal["expired", "cut", "model_changed", "setting_changed", "differs", "dropped"]
    why: str
    planned: bool
    """False for a break that someone should look into."""
    tokens: int
    cost: float
    """In dollars, beyond what a hit would have cost."""
