"""Recognise a request for a summary, and answer it."""

import random
import re
from typing import Literal

from .prose import prose
from .request import Request

Purpose = Literal["work", "summary", "side"]

SUMMARY_MARK = "[[scripted summary]]"
ASKS_FOR_SUMMARY = re.compile(
    r"\b(write|create|produce|provide|generate|update)\b[^.]{0,80}\b(summary|hand-?off)"
    r"|\bsummari[sz]e\b",
    re.IGNORECASE,
)
USER_TASK = re.compile(r"Task \d+: ")
# A request for a title may say "summarise" too, but it is never larger than this.
LARGEST_SIDE_CALL_TOKENS = 3000
WORDS_PER_BULLET = 20


def purpose_of(request: Request) -> Purpose:
    """Tell a step of the job from a summary request, and from a side call such as a title."""
    if request.declared_purpose == "work":
        return "work"
    if request.declared_purpose == "summary":
        return "summary"
    if request.declared_purpose:
        return "side"
    if request.tools:
        return "summary" if ends_by_asking_for_summary(request) else "work"
    if request.tokens > LARGEST_SIDE_CALL_TOKENS and mentions_summary(request):
        return "summary"
    return "side"


def ends_by_asking_for_summary(request: Request) -> bool:
    last = next(block for block in reversed(request.blocks) if block.role != "system")
    # An earlier summary, or the user's task, may come wrapped in words about summaries.
    if last.kind != "text" or SUMMARY_MARK in last.text or USER_TASK.search(last.text):
        return False
    return ASKS_FOR_SUMMARY.search(last.text) is not None


def mentions_summary(request: Request) -> bool:
    """Look at both ends of each block, since a whole conversation may be quoted in between."""
    for block in request.blocks:
        if ASKS_FOR_SUMMARY.search(block.text[:2000] + block.text[-4000:]):
            return True
    return False


def summary(request: Request, rng: random.Random, words: int) -> str:
    """A summary of realistic length that remembers nothing. What survives, the agent kept."""
    bullets = [f"- {prose(rng, WORDS_PER_BULLET)}" for _ in range(words // WORDS_PER_BULLET)]
    text = f"{SUMMARY_MARK}\n" + "\n".join(bullets)
    wants_tags = any("<summary>" in block.text for block in request.blocks[-2:])
    return f"<summary>\n{text}\n</summary>" if wants_tags else text
