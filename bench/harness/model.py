"""The scripted model. It knows only what a request shows, and fetches again what is gone."""

import random
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import assert_never

from .conditions import Conditions
from .prose import prose
from .request import Call, Reply, Request
from .steps import Check, Edit, FindOldValue, Read, Shell, Span, Step, Write
from .tools import Tools

# A step is a generator. Each `yield` is one reply's calls, and the code after it runs when the next
# request has arrived, so `Model.in_view` then holds their results if the agent kept them.
Moves = Iterator[list[Call]]

FINAL_ANSWER_WORDS = 120
TRANSCRIPT_PATH = re.compile(r"/[\w./-]+\.jsonl")


@dataclass
class Tally:
    steps: int = 0
    refetches: int = 0
    lost_edits: int = 0
    old_values_needed: int = 0
    old_values_found: int = 0


class Model:
    def __init__(self, root: Path, conditions: Conditions) -> None:
        self.root = root
        self.words = conditions.words
        self.tools = Tools(root, conditions.shell_share)
        self.in_view = ""  # the text of the latest request
        self.tally = Tally()
        self.changed_files: set[str] = set()
        self.moves: Moves | None = None

    @property
    def mid_turn(self) -> bool:
        return self.moves is not None

    def begin_turn(self, steps: list[Step]) -> None:
        self.moves = self.take_all(steps)

    def end_turn(self) -> None:
        self.moves = None

    def reply(self, request: Request, number: int, rng: random.Random) -> Reply:
        self.in_view = request.text
        self.tools.schemas = request.tools
        calls = next(self.moves, []) if self.moves else []
        if not calls:
            self.end_turn()
            return Reply(prose(rng, FINAL_ANSWER_WORDS))
        for index, call in enumerate(calls):
            call.ident = f"toolu_{number:05d}_{index}"
        return Reply(prose(rng, self.words), calls)

    def take_all(self, steps: list[Step]) -> Moves:
        for step in steps:
            match step:
                case Read():
                    yield from self.read(step)
                case Shell():
                    yield [self.tools.shell(command) for command in step.commands]
                case Check():
                    yield from self.check(step)
                case Write():
                    yield [self.tools.write(step.path, step.content)]
                    self.record_change(step.path, step.content)
                case Edit():
                    yield from self.edit(step)
                case FindOldValue():
                    yield from self.find_old_value(step)
                case _:
                    assert_never(step)
            self.tally.steps += 1

    def read(self, step: Read) -> Moves:
        yield [self.tools.read(span) for span in step.spans]
        for span in step.spans:
            yield from self.bring_into_view(span)

    def check(self, step: Check) -> Moves:
        yield [self.tools.shell(step.command)]
        if step.failure not in self.in_view:
            self.tally.refetches += 1
            yield [self.tools.shell(f"{step.command} | grep -B3 -A3 AssertionError")]

    def edit(self, step: Edit) -> Moves:
        target = step.spans[0]
        for span in reversed(step.spans):
            yield from self.bring_into_view(span)
        yield [self.tools.edit(target, target.line + step.added)]
        if not self.file_holds(target.path, step.added):
            # The edit was refused: the agent wants a fresh read first.
            self.tally.refetches += 1
            yield [self.tools.read(target, insist_on_tool=True)]
            yield [self.tools.edit(target, target.line + step.added)]
        self.record_change(target.path, step.added)

    def find_old_value(self, step: FindOldValue) -> Moves:
        """Use a recall tool if there is one, or else search a transcript that the prompt names."""
        self.tally.old_values_needed += 1
        if step.value not in self.in_view:
            if recall := self.tools.find("recall"):
                yield [Call(recall, {"query": step.label})]
            elif transcripts := TRANSCRIPT_PATH.findall(self.in_view):
                search = f"grep -o '{step.label}: [A-Za-z0-9-]*' {transcripts[-1]}"
                yield [self.tools.shell(search)]
        if step.value in self.in_view:
            self.tally.old_values_found += 1

    def bring_into_view(self, span: Span) -> Moves:
        if span.line in self.in_view:
            return
        self.tally.refetches += 1
        yield [self.tools.read(span)]
        if span.line not in self.in_view:
            # The agent cut it again, or answered "unchanged" about text that is gone.
            self.tally.refetches += 1
            yield [self.tools.shell(f"grep -n -F -C10 -- {shlex.quote(span.line)} {span.path}")]

    def record_change(self, path: str, text: str) -> None:
        self.changed_files.add(path)
        if not self.file_holds(path, text):
            self.tally.lost_edits += 1

    def file_holds(self, path: str, text: str) -> bool:
        file = self.root / path
        return file.exists() and text in file.read_text()
