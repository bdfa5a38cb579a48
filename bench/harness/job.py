"""A seeded coding job: a scratch repository of real source files, and the steps to take in it.

One generator makes every random choice. To add, remove or reorder a draw changes the job that each
seed gives, and then stored results can no longer be compared with new ones.
"""

import random
import subprocess
import sysconfig
from collections import Counter
from pathlib import Path
from typing import TypeVar

from .prose import WORDS, prose
from .steps import Check, Edit, FindOldValue, Read, Shell, Span, Step, Turn, Write

T = TypeVar("T")

PROJECT_RULE = "Generated files under gen/ are never edited by hand (rule KESTREL-7)."

# The parts of Python's standard library that are copied. The first is its top level.
PACKAGES = (
    "", "asyncio", "email", "http", "json", "logging", "multiprocessing", "unittest", "urllib",
    "importlib",
)  # fmt: skip
SMALLEST_FILE_BYTES = 2_000
SMALLEST_HEAVY_FILE_BYTES = 20_000
LARGEST_FILE_BYTES = 100_000

# Each table maps an outcome to its weight. Sizes and pauses follow public conversations.
STEP_KINDS = {"read": 28, "grep": 22, "check": 20, "edit": 27, "write": 3}
HEAVY_STEP_KINDS = STEP_KINDS | {"read": 90}
READS_IN_A_STEP = {1: 85, 2: 9, 3: 5, 6: 1}
TEST_LOG_LINES = {8: 55, 40: 28, 200: 12, 1500: 5}
IDLE_SECONDS = {40: 58, 900: 37, 7200: 5}

FEWEST_STEPS_IN_A_TURN = 6
MOST_STEPS_IN_A_TURN = 44
READ_LENGTHS = [40, 80, 150, 300]
LONGEST_READ = 600
WHOLE_FILE_SHARE = 0.6
# How far back an edit reaches is log-normal: 4 steps at the median, 38 at the 90th percentile.
REACH_MU = 1.4
REACH_SIGMA = 1.75
# The line relied on is away from the ends of its span, so a result's head and tail do not hold it.
LINES_SKIPPED_AT_START = 20
LINES_SKIPPED_AT_END = 5
OLD_VALUES = 3

# Prints a test log of a given length with one failure, which is last half of the time.
CHECK_SCRIPT = """import random, sys
run, lines = int(sys.argv[1]), int(sys.argv[2])
rng = random.Random(run)
failing = rng.randrange(lines) if rng.random() < 0.5 else lines - 1
for n in range(lines):
    name = "tests/test_%x.py::test_case_%x" % (rng.getrandbits(16), rng.getrandbits(32))
    if n == failing:
        print(name, "FAILED\\nAssertionError: expected checksum %d-%d to match" % (run, lines))
    else:
        print(name, "PASSED in %.3fs" % rng.random())
print("1 failed, %d passed" % (lines - 1))
sys.exit(1)
"""
# Prints a value and deletes it, so that only the conversation has it afterwards.
TICKET_SCRIPT = """import os, sys
path = "../ticket" + sys.argv[1]
print(open(path).read())
os.remove(path)
"""


def commit_all(root: Path) -> None:
    """Make a folder a git repository with one commit."""
    settings = ["-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "commit.gpgsign=false"]
    for arguments in (["init", "-q"], ["add", "."], [*settings, "commit", "-qm", "start"]):
        subprocess.run(["git", *arguments], cwd=root, check=True)


def is_quotable(line: str) -> bool:
    """Whether a line is distinctive, and reads the same in JSON, a shell and a numbered listing."""
    return 40 <= len(line) <= 100 and line.isascii() and not set(line) & set("\"'\\\t")


class Job:
    """A `heavy` job mostly reads, and in large pieces, so that it fills a window in a few steps."""

    def __init__(self, root: Path, seed: int, steps: int, heavy: bool = False) -> None:
        self.root = root
        self.rng = random.Random(seed)
        self.heavy = heavy
        self.files = self.copy_library()
        self.write_project_files()
        commit_all(root)

        # Each of these occurs once in the repository and is relied on once. So if a request holds
        # it, the agent has kept the text that was read.
        self.unused_lines = self.unique_lines()
        self.reads: list[tuple[int, Span]] = []  # each with the number of its step
        self.step_number = 0
        self.turns: list[Turn] = []
        while self.step_number < steps:
            length = self.rng.randint(FEWEST_STEPS_IN_A_TURN, MOST_STEPS_IN_A_TURN)
            self.turns.append(self.new_turn(min(steps - self.step_number, length)))
        self.plant_old_values()

    def copy_library(self) -> dict[str, list[str]]:
        """Copy the source files, and return the lines of each by its path in the repository."""
        library = Path(sysconfig.get_path("stdlib"))
        smallest = SMALLEST_HEAVY_FILE_BYTES if self.heavy else SMALLEST_FILE_BYTES
        sources: list[Path] = []
        for package in PACKAGES:
            sources.extend((library / package).glob("[a-z]*.py"))
        files = {}
        for source in sorted(sources):
            if smallest < source.stat().st_size < LARGEST_FILE_BYTES:
                path = f"src/{source.relative_to(library)}"
                copy = self.root / path
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(source.read_bytes())
                files[path] = source.read_text().split("\n")
        return files

    def write_project_files(self) -> None:
        (self.root / "check.py").write_text(CHECK_SCRIPT)
        (self.root / "ticket.py").write_text(TICKET_SCRIPT)
        for name in ("CLAUDE.md", "AGENTS.md"):
            text = f"# Project\n\n{prose(self.rng, 300)}\n\n{PROJECT_RULE}\n"
            (self.root / name).write_text(text)

    def unique_lines(self) -> set[str]:
        counts: Counter[str] = Counter()
        for lines in self.files.values():
            counts.update(line.strip() for line in lines)
        return {line for line, count in counts.items() if count == 1 and is_quotable(line)}

    def plant_old_values(self) -> None:
        """Have each of the first turns print a value that the last turn needs."""
        count = min(OLD_VALUES, len(self.turns) // 4)
        for number, early_turn in enumerate(self.turns[:count]):
            label = f"deploy{number} code"
            value = f"TICKET-{self.rng.getrandbits(48):012x}"
            before = prose(self.rng, 150)
            after = prose(self.rng, 150)
            ticket = self.root.parent / f"ticket{number}"
            ticket.write_text(f"{before}\n{label}: {value}\n{after}\n")
            early_turn.steps.append(Shell([f"python3 ticket.py {number}"]))
            self.turns[-1].steps.append(FindOldValue(label, value))

    def draw(self, weights: dict[T, int]) -> T:
        return self.rng.choices(list(weights), list(weights.values()))[0]

    def new_turn(self, length: int) -> Turn:
        name = f"{self.rng.choice(WORDS)}_{self.rng.getrandbits(24):06x}"
        rule = f"From now on keep {name} out of the public API."
        idle_seconds = self.draw(IDLE_SECONDS)
        opening = prose(self.rng, 30)
        closing = prose(self.rng, 15)
        prompt = f"Task {len(self.turns) + 1}: {opening} {rule} {closing}"
        steps = [self.new_step() for _ in range(length)]
        return Turn(prompt, rule, idle_seconds, steps)

    def new_step(self) -> Step:
        self.step_number += 1
        kind = self.draw(HEAVY_STEP_KINDS if self.heavy else STEP_KINDS)
        if kind == "read" or not self.reads:
            return self.new_read()
        if kind == "grep":
            return self.new_grep()
        if kind == "check":
            return self.new_check()
        if kind == "write":
            return self.new_write()
        return self.new_edit()

    def new_read(self) -> Read:
        count = self.draw(READS_IN_A_STEP)
        spans = [self.fresh_span() for _ in range(count)]
        for span in spans:
            self.reads.append((self.step_number, span))
        return Read(spans)

    def new_grep(self) -> Shell:
        word = self.rng.choice(WORDS)
        initial = self.rng.choice("abcfmprst")
        lines = self.rng.randint(5, 40)
        return Shell([f"grep -n '{word}' src/{initial}*.py | head -{lines}"])

    def new_check(self) -> Check:
        lines = self.draw(TEST_LOG_LINES)
        return Check(
            command=f"python3 check.py {self.step_number} {lines}",
            failure=f"expected checksum {self.step_number}-{lines} to",
        )

    def new_write(self) -> Write:
        content = "".join(f"# {prose(self.rng, 10)}\n" for _ in range(50))
        return Write(f"src/new_{self.step_number}.py", content)

    def new_edit(self) -> Edit:
        span_count = self.rng.choice([1, 2])
        spans = [self.earlier_span() for _ in range(span_count)]
        line_count = self.rng.randint(1, 10)
        lines = [f"  # change {self.step_number}: {prose(self.rng, 9)}" for _ in range(line_count)]
        return Edit(spans, "\n".join(lines))

    def fresh_span(self) -> Span:
        """Any part of any file, so long as it has a line to rely on."""
        while True:
            path = self.rng.choice(list(self.files))
            length = len(self.files[path])
            limit = LONGEST_READ if self.heavy else self.rng.choice(READ_LENGTHS)
            if length <= LONGEST_READ and (self.heavy or self.rng.random() < WHOLE_FILE_SHARE):
                span = Span(path, "")
            else:
                offset = self.rng.randint(1, max(1, length - limit))
                span = Span(path, "", offset, limit)
            if picked := self.with_unused_line(span):
                return picked

    def earlier_span(self) -> Span:
        """Most edits rely on a recent read, and a few on one from long ago."""
        wanted_step = self.step_number - self.rng.lognormvariate(REACH_MU, REACH_SIGMA)
        nearest_first = sorted(self.reads, key=lambda read: abs(read[0] - wanted_step))
        for _, span in nearest_first:
            if picked := self.with_unused_line(span):
                return picked
        return self.fresh_span()

    def with_unused_line(self, span: Span) -> Span | None:
        """The same span, relying on a line that no other step relies on, if it has one left."""
        lines = self.files[span.path]
        start = (span.offset or 1) - 1
        end = start + (span.limit or len(lines))
        inner = lines[start + LINES_SKIPPED_AT_START : end - LINES_SKIPPED_AT_END]
        candidates = [line.strip() for line in inner]
        self.rng.shuffle(candidates)
        text = "\n".join(lines)
        for line in candidates:
            # A unique line may still be part of a longer one, which would make an edit ambiguous.
            if line in self.unused_lines and text.count(line) == 1:
                self.unused_lines.remove(line)
                return Span(span.path, line, span.offset, span.limit)
        return None
