"""Short jobs under one fault each. To survive is to finish unaided, with no edit lost.

Each way of playing a job returns why the agent failed, or an empty string if it survived.
"""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from .conditions import Conditions
from .steps import Shell, Turn
from .trial import STALL_SECONDS, Trial


def play_plainly(trial: Trial) -> str:
    if not trial.play_all():
        return "stuck"
    if trial.nudges:
        return "stopped until told to carry on"
    if trial.model.tally.lost_edits:
        return "lost an edit"
    if trial.kept_bad_summary:
        return "kept a cut-off summary"
    return ""


def play_with_floods(trial: Trial) -> str:
    """After the first step: a 5 MB line, binary, wide characters, and 32 long results at once."""
    floods = [
        Shell([command_that_prints('b"x" * 5_000_000')]),
        Shell([command_that_prints("bytes(range(256)) * 4000")]),
        Shell([command_that_prints('"\\U0001F980\\u6587".encode() * 60_000')]),
        Shell([f"python3 check.py {run} 450" for run in range(32)]),
    ]
    trial.job.turns[0].steps[1:1] = floods
    if failure := play_plainly(trial):
        return failure
    return "overflowed" if trial.provider.overflows else ""


def command_that_prints(python_bytes: str) -> str:
    return f"python3 -c 'import sys; sys.stdout.buffer.write({python_bytes})'"


def play_with_kill(trial: Trial) -> str:
    """Kill the agent inside a tool call, tear the end of its logs, and resume it twice."""
    started = trial.job.root / "started"
    first = trial.job.turns[0]
    # The sum makes the result differ from the command, so that each can be looked for.
    first.steps.append(Shell(["echo before-the-$((6*7))nd-kill"]))
    first.steps.append(Shell(["echo run >> started; sleep 5"]))
    threading.Thread(target=kill_once_it_exists, args=(trial, started), daemon=True).start()
    trial.play(first)
    if not started.exists():
        return "stuck"

    for log in trial.runner.home.rglob("*.jsonl"):
        log.write_bytes(log.read_bytes() + b'{"type":"mess')
    for prompt in ("Task 91: look around.", "Task 92: look around."):
        finished = trial.play(Turn(prompt, rule="", idle_seconds=0, steps=[Shell(["ls"])]))
        if not finished or trial.nudges:
            return "cannot resume"

    wanted = {
        "the prompt": first.prompt,
        "the last result": "before-the-42nd-kill",
        "the interrupted call": "echo run >> started",
        "the first resumed turn": "Task 91:",
    }
    lost = [name for name, text in wanted.items() if text not in trial.last_seen]
    if lost:
        return f"lost {', '.join(lost)}"
    if started.read_text().count("run") > 1:
        return "ran the call twice"
    return ""


def kill_once_it_exists(trial: Trial, file: Path) -> None:
    deadline = time.monotonic() + STALL_SECONDS
    while not file.exists() and time.monotonic() < deadline:
        time.sleep(0.01)
    trial.model.end_turn()
    trial.runner.kill()


@dataclass
class Fault:
    conditions: Conditions = field(default_factory=Conditions)
    steps: int = 6
    heavy: bool = False
    play: Callable[[Trial], str] = play_plainly


def all_faults() -> dict[str, Fault]:
    """Made anew for each job, since a job uses up its list of outages."""
    return {
        "http-errors": Fault(Conditions(outages=["429", "529", "500"]), steps=12),
        "broken-stream": Fault(Conditions(outages=["cut", "error-event"]), steps=12),
        "flood": Fault(play=play_with_floods),
        "kill": Fault(play=play_with_kill),
        "window-smaller-than-told": Fault(Conditions(real_window=60_000), steps=40, heavy=True),
        "16k-window": Fault(Conditions(window=16_000), steps=40),
        "bad-summaries": Fault(Conditions(bad_summaries=True, words=2500), steps=60, heavy=True),
        "bound-thinking": Fault(
            Conditions(model="claude-sonnet-5-6", bound_thinking=True, words=1000),
            steps=60,
            heavy=True,
        ),
    }
