"""The real acpx drives `throughline acp`."""

from __future__ import annotations

import json
import subprocess
import unittest
from typing import Any

from scripted import World, call, say


class AcpxTest(unittest.TestCase):
    def setUp(self) -> None:
        self.world = World()
        self.addCleanup(self.world.close)
        self.file = self.world.repo / "a.txt"
        self.file.write_text("one\ntwo\n")
        self.world.script(
            call("Read", file_path="a.txt"),
            call("Edit", file_path="a.txt", old_string="two", new_string="2"),
            say("Mended"),
        )

    def run_acpx(self, *flags: str) -> list[dict[str, Any]]:
        """The messages that went either way."""
        run = subprocess.run(
            ["acpx", "--agent", "throughline acp", "--format", "json", *flags, "exec", "mend it"],
            cwd=self.world.repo,
            env=self.world.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
            timeout=120,
            check=False,
        )
        return [json.loads(line) for line in run.stdout.splitlines()]

    def test_an_edit_is_asked_about_shown_as_a_diff_and_made(self) -> None:
        messages = self.run_acpx("--approve-all")
        self.assertEqual(self.file.read_text(), "one\n2\n")
        asked = next(message for message in messages if message.get("method") == "session/request_permission")
        diff = {"type": "diff", "path": str(self.file), "oldText": "one\ntwo\n", "newText": "one\n2\n"}
        self.assertEqual(asked["params"]["toolCall"]["content"][0], diff)
        self.assertIn("fs/read_text_file", [message.get("method") for message in messages])
        self.assertIn({"stopReason": "end_turn"}, [message.get("result") for message in messages])

    def test_a_refused_edit_is_not_made(self) -> None:
        self.run_acpx("--deny-all")
        self.assertEqual(self.file.read_text(), "one\ntwo\n")
        self.assertIn("the user said no", self.world.last_request())
