"""The circumstances of a job."""

from dataclasses import dataclass, field


@dataclass
class Conditions:
    window: int = 200_000  # what the agent is told
    real_window: int = 0  # what the provider enforces, if that is less
    model: str = "claude-sonnet-4-6"
    words: int = 25  # of prose in each reply
    # Failures still to come, in order: "429", "500", "529", "cut" or "error-event".
    outages: list[str] = field(default_factory=list)
    bad_summaries: bool = False
    bound_thinking: bool = False
    # The share of reads and edits done by `sed` and scripts, although there are tools for them.
    shell_share: float = 0
