"""One agent on one job: give it the turns, watch its requests, and score it."""

import statistics
import sys
import threading
import time
from itertools import pairwise
from pathlib import Path

from .billing import SHORT_LIFETIME
from .conditions import Conditions
from .job import PROJECT_RULE, Job
from .model import Model
from .provider import CUT_OFF_MARK, Provider
from .request import Json, Request, Usage
from .runner import Runner
from .server import Server
from .steps import Turn

# An agent that finishes no step for this long is killed.
STALL_SECONDS = 60


class Trial:
    def __init__(
        self, agent: str, job: Job, conditions: Conditions, scratch: Path, keep: bool
    ) -> None:
        self.job = job
        self.model = Model(job.root, conditions)
        self.provider = Provider(self.model, conditions, self.observe)
        self.server = Server(self.provider, scratch / "requests" if keep else None)
        self.runner = Runner(agent, scratch, self.server.url, conditions)

        self.turns_given: list[Turn] = []
        self.last_seen = ""  # the text of the latest request for a step
        self.nudges = 0
        self.calls_without_task = 0
        self.calls_without_project_rules = 0
        self.kept_bad_summary = False
        self.peak_megabytes = 0.0
        self.awaiting_first_request = False
        self.start_seconds: list[float] = []

    def play_all(self, pauses: bool = False) -> bool:
        """Give each turn in order. Stops, and returns False, at one that is left unfinished."""
        return all(self.play(turn, pauses) for turn in self.job.turns)

    def play(self, turn: Turn, pauses: bool = False) -> bool:
        """Give one turn, with one "Carry on." if the agent stops early. True if it was finished."""
        if pauses and self.turns_given:
            self.provider.clock_offset += turn.idle_seconds
        self.turns_given.append(turn)
        self.model.begin_turn(turn.steps)
        self.prompt(turn.prompt)
        if self.model.mid_turn:
            self.nudges += 1
            self.prompt("Carry on.")
        return not self.model.mid_turn

    def prompt(self, text: str) -> None:
        exited = threading.Event()
        threading.Thread(target=self.kill_when_stalled, args=(exited,), daemon=True).start()
        self.awaiting_first_request = True
        self.server.replied_at = time.perf_counter()
        try:
            self.runner.run(text, self.provider.clock_offset)
        finally:
            exited.set()

    def kill_when_stalled(self, exited: threading.Event) -> None:
        steps = self.model.tally.steps
        last_progress = time.monotonic()
        while not exited.wait(1):
            if steps != self.model.tally.steps:
                steps = self.model.tally.steps
                last_progress = time.monotonic()
            elif time.monotonic() - last_progress > STALL_SECONDS:
                print(f"No step for {STALL_SECONDS} seconds: killing the agent.", file=sys.stderr)
                self.runner.kill()

    def observe(self, request: Request) -> None:
        if self.awaiting_first_request:
            self.awaiting_first_request = False
            self.start_seconds.append(self.server.arrived_at - self.runner.launched_at)
        self.last_seen = request.text
        if self.turns_given[-1].prompt not in self.last_seen:
            self.calls_without_task += 1
        if PROJECT_RULE not in self.last_seen:
            self.calls_without_project_rules += 1
        if CUT_OFF_MARK in self.last_seen:
            self.kept_bad_summary = True
        self.peak_megabytes = max(self.peak_megabytes, self.runner.peak_megabytes())

    def score(self) -> Json:
        """The README says what each figure means."""
        exchanges = self.provider.exchanges
        tally = self.model.tally
        work = [exchange.usage for exchange in exchanges if exchange.purpose == "work"]
        step_seconds = [exchange.waited for exchange in exchanges if exchange.after_read]
        return {
            "steps_done": tally.steps,
            "steps": sum(len(turn.steps) for turn in self.job.turns),
            "lost_edits": tally.lost_edits,
            "nudges": self.nudges,
            "malformed": len(self.server.malformed),
            "overflows": self.provider.overflows,
            "dollars": round(self.provider.bill, 2),
            "refetches": tally.refetches,
            "cache_hit": share_read_from_cache(work),
            "summaries": sum(exchange.purpose == "summary" for exchange in exchanges),
            "summary_cache_hit": share_read_from_cache(self.warm_summaries()),
            "first_prompt": work[0].prompt if work else 0,
            "mean_prompt": sum(usage.prompt for usage in work) // max(1, len(work)),
            "calls_without_task": self.calls_without_task,
            "calls_without_project_rules": self.calls_without_project_rules,
            "user_rules_kept": self.still_in_view([turn.rule for turn in self.turns_given]),
            "changed_files_named": self.still_in_view(list(self.model.changed_files)),
            "old_values_found": [tally.old_values_found, tally.old_values_needed],
            "step_ms": round(median_milliseconds(step_seconds), 1),
            "start_ms": round(median_milliseconds(self.start_seconds)),
            "peak_mb": round(self.peak_megabytes),
            "cpu_s": round(self.runner.cpu_seconds, 1),
        }

    def warm_summaries(self) -> list[Usage]:
        """The summary requests that came soon enough to have found the cache alive."""
        warm = []
        for before, exchange in pairwise(self.provider.exchanges):
            if exchange.purpose == "summary" and exchange.at - before.at < SHORT_LIFETIME:
                warm.append(exchange.usage)
        return warm

    def still_in_view(self, texts: list[str]) -> list[int]:
        """How many of these the last request held, and out of how many."""
        return [sum(text in self.last_seen for text in texts), len(texts)]


def share_read_from_cache(usages: list[Usage]) -> float:
    read = sum(usage.read for usage in usages)
    total = sum(usage.prompt for usage in usages)
    return round(read / max(1, total), 3)


def median_milliseconds(seconds: list[float]) -> float:
    return 1000 * statistics.median(seconds) if seconds else 0
