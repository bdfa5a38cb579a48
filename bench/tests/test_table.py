"""The table must not hide a peer's lead, or a run that cannot be compared with the others."""

import tempfile
import unittest
from pathlib import Path
from typing import Any

from harness import results, table
from harness.request import Json


def both_habits(agent: str, seed: int, **figures: Any) -> list[Json]:
    plain = {
        "agent": agent,
        "seed": seed,
        "python": "3.11.7",
        "steps_done": 606,
        "steps": 606,
        "nudges": 0,
        "lost_edits": 0,
        "dollars": 20.0,
        "refetches": 20,
        "calls_without_task": 0,
        "first_prompt": 3000,
        "user_rules_kept": [4, 4],
        "changed_files_named": [4, 4],
        "old_values_found": [3, 3],
    }
    return [plain | figures | {"shell_share": habit} for habit in results.HABITS]


def table_of(jobs: list[Json], seeds: list[int]) -> str:
    return table.markdown(results.by_agent(jobs, seeds), seeds)


class Table(unittest.TestCase):
    def test_the_best_mean_is_bold_and_a_peers_lead_is_named(self) -> None:
        jobs = both_habits("throughline", 1, dollars=10) + both_habits("throughline", 2, dollars=15)
        jobs += both_habits("pi", 1, refetches=8, user_rules_kept=[0, 4]) + both_habits("pi", 2)
        text = table_of(jobs, [1, 2])
        self.assertIn("| Dollars, tools only | **12.50** | 20.00 |", text)
        self.assertIn("| Re-fetches, tools only | 20 | **14** |", text)
        self.assertIn("| User's rules in view at the end | **100%** | 50% |", text)
        self.assertIn("- Re-fetches, tools only: pi.", text)
        self.assertNotIn("- Dollars", text)

    def test_runs_that_cannot_be_compared_are_noted(self) -> None:
        jobs = both_habits("throughline", 1) + both_habits("throughline", 2, steps_done=9)
        jobs += both_habits("pi", 1, python="3.12.1")
        jobs += both_habits("codex", 1)[:1]
        text = table_of(jobs, [1, 2])
        self.assertIn("Throughline stopped early or lost an edit in 2 of its 4 jobs.", text)
        self.assertIn("pi was run only on seed 1.", text)
        self.assertIn("Codex was run only on seed 1 (tools only).", text)
        self.assertIn("| Dollars, half by shell | **20.00** | not run | **20.00** |", text)
        self.assertIn("Python 3.11.7 and 3.12.1", text)

    def test_a_job_that_is_run_again_replaces_only_its_own_result(self) -> None:
        old, other = both_habits("throughline", 1)
        new = old | {"dollars": 1}
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "results.jsonl"
            for result in (old, other, new):
                results.store(path, result)
            self.assertEqual(results.load(path), [new, other])
