"""One short job through the real referee, with the binary that THROUGHLINE names."""

import json
import os
import shlex
import subprocess
import sys
import unittest
from pathlib import Path

REFEREE = Path(__file__).resolve().parent.parent / "referee"


class ShortJob(unittest.TestCase):
    def test_throughline_finishes_and_forgets_nothing(self) -> None:
        # The window is small so that even a short job is cut several times.
        options = ["--steps", "120", "--window", "40000", "--shell-share", "0.5"]
        command = [sys.executable, str(REFEREE), shlex.quote(os.environ["THROUGHLINE"]), *options]
        output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
        print(output)
        score = json.loads(output)

        self.assertEqual(score["steps_done"], score["steps"])
        for figure in (
            "nudges",
            "lost_edits",
            "malformed",
            "overflows",
            "calls_without_task",
            "calls_without_project_rules",
        ):
            with self.subTest(figure):
                self.assertEqual(score[figure], 0)
        for figure in ("user_rules_kept", "changed_files_named", "old_values_found"):
            with self.subTest(figure):
                kept, out_of = score[figure]
                self.assertGreater(out_of, 0)
                self.assertEqual(kept, out_of)
