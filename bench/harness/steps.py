"""What a job is made of: turns, and the steps that the model takes in each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Span:
    """Lines of a file that the model reads, and one line among them that it later relies on."""

    path: str
    line: str
    offset: int | None = None  # the first line, counted from 1; None for the whole file
    limit: int | None = None


@dataclass
class Read:
    """Read these spans, in one reply."""

    spans: list[Span]


@dataclass
class Shell:
    """Run these commands, in one reply."""

    commands: list[str]


@dataclass
class Check:
    """Run the tests, and look for the one failure in their output."""

    command: str
    failure: str


@dataclass
class Write:
    path: str
    content: str


@dataclass
class Edit:
    """Add text after the first span's line. The model must have every span's line in view."""

    spans: list[Span]
    added: str


@dataclass
class FindOldValue:
    """Need a value that was printed once, long ago, and exists nowhere in the repository."""

    label: str
    value: str


Step = Read | Shell | Check | Write | Edit | FindOldValue


@dataclass
class Turn:
    prompt: str
    rule: str  # the sentence of the prompt that is meant to hold for the rest of the job
    idle_seconds: int  # how long the user was away before this turn
    steps: list[Step]
