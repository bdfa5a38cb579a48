"""Filler text, for prompts, replies and edits whose size matters and whose meaning does not."""

import random

VOCABULARY = (
    "the parser buffer caller state index should returns before after because header limit value "
    "branch check empty error retry offset length encoding stream token cache path option default "
    "order"
)
WORDS = VOCABULARY.split()


def prose(rng: random.Random, words: int) -> str:
    return " ".join(rng.choices(WORDS, k=words)).capitalize() + "."
